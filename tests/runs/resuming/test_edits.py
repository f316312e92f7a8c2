import asyncio
import os

import pytest
from tests.support import notes
from tests.support.resuming import configure, fail_at, refusal, resume, without_digests
from tests.support.workflows import write_workflow

from fishtools import Refused, open_project


def paying(inputs="{}"):
    return f"steps: [{{ id: pay, action: ledger:pay, with: {inputs} }}, {{ id: gate, action: ledger:look }}]"


@pytest.mark.parametrize(
    ("named", "edited", "counts"),
    [
        ("job.py", "job.py", True),
        ("job.py", "helper.py", True),
        ("job.py", "data/a.txt", False),
        ("data", "data/a.txt", True),
        ("data", "data/deep/new.txt", True),
        ("data", "data/__pycache__/a.pyc", False),
    ],
)
def test_content_of_a_file_is_a_part_of_its_step(ledger, named, edited, counts):
    for name in ("job.py", "helper.py", "data/a.txt"):
        ledger.write(f"workflows/{name}", "import helper").chmod(0o644)
    old = fail_at(ledger, "gate", paying(f"{{ file: {{ $file: {named} }} }}"))
    os.utime(ledger.root / "workflows/job.py", (0, 0))
    ledger.write(f"workflows/{edited}", "import helpme")
    if counts:
        assert refusal(ledger, old, f"ran with {named}, which has changed") == ["--from pay", "--keep"]
    else:
        assert (resume(ledger, old).status, notes.calls) == ("succeeded", ["gate"])


@pytest.mark.parametrize(("size", "mode"), [(40 << 20, 0o644), (8, 0o600)])
def test_large_or_private_file_is_known_by_its_size_and_time(ledger, size, mode):
    file = ledger.write("workflows/model", "")
    os.truncate(file, size)
    file.chmod(mode)
    old = fail_at(ledger, "gate", paying("{ value: { $file: model } }"))
    os.utime(file, (0, 0))
    assert refusal(ledger, old, "model, which has changed")


@pytest.mark.parametrize(("failing", "reused"), [("sub/use", True), ("sub/gate", False)])
def test_file_given_to_a_sub_workflow_may_be_mended_until_a_step_has_used_it(ledger, failing, reused):
    inner = """
        inputs: { type: object, properties: { script: { type: string } } }
        steps:
          - { id: first, action: ledger:pay }
          - { id: use, action: ledger:pay, with: { value: { $ref: inputs.script } } }
          - { id: gate, action: ledger:look }
        """
    write_workflow(ledger, inner, "inner")
    ledger.write("workflows/job.sh", "old")
    old = fail_at(
        ledger, failing, "steps: [{ id: sub, workflow: inner.yaml, with: { script: { $file: job.sh } } }]"
    )
    ledger.write("workflows/job.sh", "new")
    if not reused:
        assert refusal(ledger, old, "job.sh, which has changed") == ["--from sub/use", "--keep"]
    resume(ledger, old, start_at=None if reused else "use")
    assert notes.calls == ["sub/use", "sub/gate"]


def test_edit_that_was_kept_is_not_asked_about_again(ledger):
    ledger.write("workflows/job.sh", "old")
    old = fail_at(ledger, "gate", paying("{ value: 1, file: { $file: job.sh } }"))
    ledger.write("workflows/job.sh", "new")
    write_workflow(ledger, paying("{ value: 2, file: { $file: job.sh } }"))
    configure(ledger, bank="production")
    notes.failures["gate"] = 1
    assert resume(ledger, resume(ledger, old, keep=True)).status == "succeeded"
    assert notes.calls == ["gate", "gate"]


URL = "postgresql://app:hunter2@staging/shop"
DSN = "host=staging dbname=shop password=hunter2"


@pytest.mark.parametrize(
    ("before", "after", "counts"),
    [
        ({"host": "staging"}, {"host": "production"}, True),
        ({"url": URL}, {"url": URL.replace("staging", "production")}, True),
        ({"url": URL}, {"url": URL.replace("shop", "other")}, True),
        ({"url": DSN}, {"url": DSN.replace("staging", "production")}, True),
        ({"password": "hunter2"}, {"password": "mended"}, False),
        ({}, {"password": "forgotten"}, False),
        ({"url": URL}, {"url": URL.replace("hunter2", "p@ss/w?rd")}, False),
        ({"url": URL.replace(":hunter2", "")}, {"url": URL}, False),
        ({"url": DSN}, {"url": DSN.replace("hunter2", "'a host=b'")}, False),
        ({"url": "https://hooks/hunter2"}, {"url": "https://hooks/mended"}, False),
        ({"host": "https://app:hunter2@api/v1"}, {"host": "https://app:mended@api/v1"}, False),
    ],
)
def test_settings_that_a_finished_step_used_may_change_only_in_their_secrets(ledger, before, after, counts):
    configure(ledger, connections={"default": before})
    old = fail_at(ledger, "gate", paying())
    configure(ledger, connections={"default": after})
    if counts:
        assert refusal(ledger, old, '"connections.default" of ledger') == ["--from pay", "--keep"]
    else:
        # So the digests hold nothing to test a guess against.
        then, now = (ledger.events(run)[0]["settingHashes"] for run in (old, resume(ledger, old)))
        assert then == now


@pytest.mark.parametrize(("mended", "counts"), [("other", False), ("bastion", True)])
def test_connection_that_no_finished_step_went_through_may_be_mended(ledger, mended, counts):
    connections = {"db": {"jump": "bastion"}, "bastion": {}, "other": {}}
    configure(ledger, connections=connections)
    old = fail_at(ledger, "gate", paying("{ connection: db }"))
    configure(ledger, connections=connections | {mended: {"host": "mended"}})
    if counts:
        assert refusal(ledger, old, '"connections.db"')
    else:
        assert resume(ledger, old).status == "succeeded"


@pytest.mark.parametrize("age", [lambda old: None, without_digests])
def test_run_begun_on_staging_is_not_resumed_on_production(ledger, age):
    write_workflow(ledger, paying())

    async def with_config(bank, work):
        config = ledger.write(f"{bank}.yaml", f"ledger: {{ bank: {bank} }}")
        async with open_project(ledger.root, config=config) as app:
            return await work(app)

    notes.failures["gate"] = 1
    old = asyncio.run(with_config("staging", lambda app: app.run("main")))
    age(old)
    with pytest.raises(Refused, match='another value of the setting "bank"'):
        asyncio.run(with_config("production", lambda app: app.resume(old.run_id)))
    assert asyncio.run(with_config("staging", lambda app: app.resume(old.run_id))).status == "succeeded"


def test_setting_that_a_finished_finally_used_calls_for_its_whole_workflow(ledger):
    inner = (
        "steps: [{ id: a, action: std:set, with: { value: 1 } }]\nfinally: [{ id: z, action: ledger:look }]"
    )
    write_workflow(ledger, inner, "inner")
    old = fail_at(
        ledger, "gate", "steps: [{ id: sub, workflow: inner.yaml }, { id: gate, action: ledger:look }]"
    )
    configure(ledger, bank="production")
    assert refusal(ledger, old, '"sub/z"') == ["--from sub", "--keep"]
