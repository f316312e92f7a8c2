import json

import pytest
from tests.support import notes
from tests.support.cli import REPOSITORY
from tests.support.resuming import LEDGER, fail_at, refusal, resume
from tests.support.workflows import run, write_workflow

LOADS = """
    steps:
      - { id: load, action: ledger:load, foreach: { items: [100, 20, 3] }, with: { value: { $ref: item } } }
      - { id: gate, action: ledger:look }
      - { id: all, action: ledger:loaded }
    outputs: { all: { $ref: steps.all.output.value } }
    """
READER = """
    steps:
      - { id: load, action: ledger:load, with: { value: 1 } }
      - { id: look, action: ledger:look, with: { value: { $ref: steps.load.output.value } } }
      - { id: pay, action: ledger:pay, with: { value: { $ref: steps.look.output.value } } }
      - { id: gate, action: ledger:look }
    """


def values(result):
    return [value for _, value in result.output["all"]]


def test_work_in_a_service_that_is_gone_is_done_again(ledger):
    old = fail_at(ledger, "load[2]", LOADS)
    ledger.close()
    assert values(resume(ledger, old)) == [100, 20, 3]


def test_work_in_a_service_that_lives_is_not_done_twice_until_that_too_is_gone(ledger):
    old = fail_at(ledger, "load[2]", LOADS)
    notes.failures["gate"] = 1
    second = resume(ledger, old)
    assert notes.calls == ["load[2]", "gate"]
    ledger.close()
    assert values(resume(ledger, second)) == [100, 20, 3]


@pytest.mark.parametrize(
    ("way", "calls"),
    [({"keep": True}, ["load", "look", "gate"]), ({"start_at": "pay"}, ["load", "look", "pay", "gate"])],
)
def test_step_that_changed_things_with_a_result_that_is_made_anew_is_not_repeated_unasked(ledger, way, calls):
    old = fail_at(ledger, "gate", READER)
    ledger.close()
    assert refusal(ledger, old, 'step "pay" has done its work') == ["--from pay", "--keep"]
    resume(ledger, old, **way)
    assert notes.calls == calls


def test_work_that_partly_lasts_is_neither_repeated_nor_reused_unasked(ledger):
    old = fail_at(ledger, "load[1]", LOADS.replace("with: {", "with: { partly: true,"))
    ledger.close()
    assert refusal(ledger, old, "a part of its work in the ledger's memory") == ["--from load", "--keep"]
    notes.failures["gate"] = 1
    assert values(resume(ledger, resume(ledger, old, keep=True))) == [20, 3]


@pytest.mark.parametrize("body", ["action: ledger:load", "workflow: inner.yaml"])
def test_work_in_a_worker_s_service_is_done_again_once_the_worker_is_gone(ledger, monkeypatch, body):
    monkeypatch.setenv("PYTHONPATH", REPOSITORY)
    plugins = {"ledger": {"path": str(LEDGER)}, "pipes": {"path": f"{REPOSITORY}/tests/runs/remote/pipes.py"}}
    ledger.write("fishtools.yaml", json.dumps({"plugins": plugins}))
    write_workflow(ledger, "steps: [{ id: load, action: ledger:load }]", "inner")
    old = run(
        ledger,
        f"""
        steps:
          - {{ id: far, {body}, runOn: pipes.child }}
          - {{ id: gate, action: std:read_file, with: {{ path: gate }} }}
          - {{ id: all, action: ledger:loaded, runOn: pipes.child }}
        outputs: {{ all: {{ $ref: steps.all.output.value }} }}
        """,
    )
    assert old.error["callPath"] == "gate"
    ledger.write("gate", "")
    assert refusal(ledger, old, "on a worker, which may or may not still have it")
    assert values(resume(ledger, old, keep=True)) == [None]
    ledger.close()
    assert values(resume(ledger, old, again=True)) == [None]
