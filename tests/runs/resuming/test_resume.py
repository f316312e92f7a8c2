import asyncio
import json
import shutil

import pytest
from tests.support import notes
from tests.support.cli import fst_json
from tests.support.resuming import cut_at, fail_at, resume
from tests.support.workflows import record_text, run, statuses, write_workflow

from fishtools import Refused, open_project
from fishtools.runs.inputs import Given

THREE = """
    inputs: { type: object, properties: { n: { default: 1 } } }
    steps:
      - { id: a, action: lab:work, with: { value: { $ref: inputs.n } } }
      - { id: b, action: lab:work, foreach: { items: [x, y, z] }, with: { value: { $ref: item } } }
      - { id: c, action: lab:work, with: { value: { $ref: steps.a.output.value } } }
    finally: [{ id: tidy, action: std:set, with: { value: 1 } }]
    outputs: { b: { $ref: steps.b.output }, c: { $ref: steps.c.output.value } }
    """
TRANSACTION = """
    steps:
      - { id: table, action: sql:execute, with: { sql: CREATE TABLE t (n) } }
      - { id: kept, action: sql:execute, with: { sql: INSERT INTO t VALUES (1) } }
      - { id: undone, action: sql:execute, with: { sql: INSERT INTO t VALUES (2), transaction: true } }
      - { id: mail, action: lab:work }
      - { id: reader, action: std:set, with: { value: { $ref: steps.undone.output } } }
      - { id: last, action: lab:work }
    """


def called(lab, result):
    return [
        it["callPath"]
        for it in lab.events(result, "step.started")
        if it["kind"] == "action" and "reused" not in it
    ]


def rows(lab):
    return [row["n"] for row in lab.call("sql:query", {"sql": "SELECT n FROM t"}).output["rows"]]


def test_finished_steps_and_items_are_reused_and_finally_runs_again(lab):
    old = fail_at(lab, "b[1]", THREE, {"n": 7})
    new = resume(lab, old)
    assert called(lab, new) == ["b[1]", "b[2]", "c", "tidy"]
    assert new.output == {"b": [{"value": item} for item in "xyz"], "c": 7}
    assert list(statuses(new)) == ["a", "b", "b[0]", "b[1]", "b[2]", "c", "tidy"]
    assert new.record["resumedFrom"] == old.run_id != new.run_id
    assert [event["callPath"] for event in lab.events(new, "step.succeeded") if event.get("reused")] == [
        "a",
        "b[0]",
    ]


def test_failed_step_may_be_edited_but_a_finished_one_needs_from(lab):
    old = fail_at(lab, "c", THREE)
    write_workflow(
        lab,
        THREE.replace("{ $ref: steps.a.output.value }", "fixed").replace(
            "id: a,", "id: a, title: A, timeout: 5,"
        ),
    )
    assert resume(lab, old).output["c"] == "fixed"
    write_workflow(lab, THREE.replace("[x, y, z]", "[w]"))
    with pytest.raises(Refused, match=r'(?s)main.yaml:6  step "b" has changed.*--from b'):
        resume(lab, old)
    notes.clear()
    assert resume(lab, old, start_at="b", again=True).output["b"] == [{"value": "w"}]
    assert notes.calls == ["b[0]", "c"]


def test_input_that_a_finished_step_has_read_cannot_change_quietly(lab):
    old = fail_at(lab, "c", THREE)
    with pytest.raises(Refused, match=r'(?s)another value of the input "n".*--from a'):
        resume(lab, old, {"n": 2})
    assert resume(lab, old, {"n": 2}, start_at="a").output["c"] == 2


def test_from_reaches_into_a_sub_workflow(lab):
    write_workflow(lab, THREE, "inner")
    old = fail_at(lab, "end", "steps: [{ id: sub, workflow: inner.yaml }, { id: end, action: lab:work }]")
    assert called(lab, resume(lab, old, start_at="c")) == ["sub/c", "sub/tidy", "end"]
    with pytest.raises(Refused, match='Did you mean "end"'):
        resume(lab, old, start_at="edn")


def test_step_that_was_allowed_to_fail_keeps_its_status(lab):
    old = fail_at(
        lab,
        "b",
        "steps: [{ id: a, action: lab:work, with: { fail: true }, allowFailure: true }, { id: b, action: lab:work }]",
    )
    assert (statuses(resume(lab, old)), notes.calls) == ({"a": "failed", "b": "succeeded"}, ["b"])


@pytest.mark.parametrize("path", ["steps.g.output.login.token", "steps.g.output.login", "steps.g.output"])
def test_mask_is_never_fed_to_a_step(lab, path):
    body = f"""
        steps:
          - {{ id: g, parallel: {{ steps: [{{ id: login, action: lab:login }}] }} }}
          - {{ id: use, action: lab:work, with: {{ value: {{ $ref: {path} }} }} }}
        """
    old = fail_at(lab, "use", body)
    with pytest.raises(Refused, match="--from g"):
        resume(lab, old)
    assert resume(lab, old, start_at="g").status == "succeeded"


def test_unmasked_field_beside_a_masked_one_is_reused_and_the_mask_stays_known(lab):
    body = """
        steps:
          - id: g
            parallel: { steps: [{ id: login, action: lab:login }, { id: flaky, action: lab:work, dependsOn: [login] }] }
          - { id: use, action: lab:work, with: { value: { $ref: steps.g.output.login.user } } }
        """
    old = fail_at(lab, "g/flaky", body)
    notes.failures["use"] = 1
    second = resume(lab, old)
    assert notes.calls == ["g/flaky", "use"]
    write_workflow(lab, body.replace("login.user", "login.token"))
    with pytest.raises(Refused, match="masked"):
        resume(lab, second)


def test_secret_input_must_be_given_again(lab):
    body = """
        inputs: { type: object, properties: { password: { type: string, writeOnly: true } } }
        steps: [{ id: a, action: lab:work }, { id: b, action: lab:use, with: { password: { $ref: inputs.password } } }]
        """
    old = fail_at(lab, "a", body, {"password": "hunter2"})
    with pytest.raises(Refused, match='"password" held a secret'):
        resume(lab, old)
    new = resume(lab, old, {"password": "hunter2"})
    assert notes.calls == ["a", "hunter2"] and "hunter2" not in record_text(new)


def test_work_that_was_rolled_back_is_done_again_with_what_read_it(lab):
    old = fail_at(lab, "last", TRANSACTION)
    assert rows(lab) == [1]
    new = resume(lab, old)
    assert (rows(lab), called(lab, new)) == ([1, 2], ["undone", "reader", "last"])


def test_rolled_back_work_inside_a_finished_sub_workflow_is_done_again(lab):
    write_workflow(lab, TRANSACTION, "inner")
    new = resume(
        lab, fail_at(lab, "end", "steps: [{ id: sub, workflow: inner.yaml }, { id: end, action: lab:work }]")
    )
    assert (rows(lab), called(lab, new)) == ([1, 2], ["sub/undone", "sub/reader", "end"])


@pytest.mark.parametrize(
    ("last_event", "in_doubt"), [("service.stopping", True), ("service.disposed", False)]
)
def test_run_that_was_cut_around_its_commit_never_writes_twice(lab, last_event, in_doubt):
    old = run(lab, TRANSACTION)
    events = lab.events(old)
    end = next(at for at, event in enumerate(events) if event["type"] == last_event)
    (old.run_dir / "events.jsonl").write_text(
        "".join(json.dumps(event) + "\n" for event in events[: end + 1])
    )
    (old.run_dir / "result.json").unlink()
    if in_doubt:
        with pytest.raises(Refused, match="may or may not stand"):
            resume(lab, old)
    else:
        assert resume(lab, old).status == "succeeded"
    assert rows(lab) == [1, 2]


def test_run_that_succeeded_has_nothing_to_resume(lab):
    with pytest.raises(Refused, match="nothing to resume"):
        resume(lab, run(lab, THREE))


GATE = "{ id: gate, action: lab:work }"
NESTED = f"""
    inputs:
      type: object
      properties:
        db:
          type: object
          properties:
            host: {{ type: string, default: localhost }}
            password: {{ type: string, writeOnly: true }}
        size: {{ type: object, default: {{ x: 1, y: 2 }} }}
    steps: [{{ id: a, action: lab:work, with: {{ value: {{ $ref: inputs }} }} }}, {GATE}]
    outputs: {{ $ref: inputs }}
    """
DB = {"host": "prod", "password": "hunter2"}


@pytest.mark.parametrize(
    "given",
    [
        Given(assignments=["db.password=hunter2"]),
        {"db": {"password": "hunter2"}},
        Given(ask={"db.password": "hunter2"}.get),
    ],
)
def test_secret_inside_a_mapping_is_given_again_alone_and_its_neighbours_stay(lab, given):
    old = fail_at(lab, "gate", NESTED, {"db": DB})
    with pytest.raises(Refused, match=r"-i db\.password=VALUE"):
        resume(lab, old)
    assert resume(lab, old, given).output["db"] == DB


@pytest.mark.parametrize("assignment", ["db.host=test", "size.x=5", "size.x=true"])
def test_change_inside_a_mapping_counts_as_another_input(lab, assignment):
    old = fail_at(lab, "gate", NESTED, {"db": DB})
    with pytest.raises(Refused, match="another value of the input"):
        resume(lab, old, Given(assignments=["db.password=hunter2", assignment]))


@pytest.mark.parametrize("inputs", [[1], "text"])
def test_inputs_that_are_not_a_mapping_are_refused(lab, inputs):
    with pytest.raises(Refused, match="inputs must be a mapping"):
        lab.call("lab:work", inputs)


def test_misspelt_field_of_a_mapping_is_refused(lab):
    with pytest.raises(Refused, match=r'Did you mean "db\.host"'):
        run(lab, NESTED, Given(assignments=["db.hots=prod"]))


def test_one_field_is_laid_over_the_default_of_its_mapping(lab):
    assert run(lab, NESTED, Given(assignments=["size.x=5"])).output["size"] == {"x": 5, "y": 2}


def test_run_that_had_a_config_file_is_not_resumed_without_one(lab):
    config = lab.write("prod.yaml", "sql: { path: prod.db }")
    write_workflow(
        lab, f"steps: [{GATE}, {{ id: t, action: sql:execute, with: {{ sql: CREATE TABLE t (n) }} }}]"
    )

    async def with_config(work):
        async with open_project(lab.root, config=config) as app:
            return await work(app)

    notes.failures["gate"] = 1
    old = asyncio.run(with_config(lambda app: app.run("main")))
    with pytest.raises(Refused, match=r"(?s)prod\.yaml.*--config"):
        resume(lab, old)
    assert asyncio.run(with_config(lambda app: app.resume(old.run_id))).status == "succeeded"
    assert [path.name for path in lab.root.glob("*.db")] == ["prod.db"]


def test_files_in_the_run_s_folder_come_along_from_one_resumption_to_the_next(lab):
    body = f"""
        steps:
          - {{ id: a, action: std:write_file, with: {{ path: {{ $format: "{{run.dir}}/d/a.txt" }}, text: kept }} }}
          - {GATE}
          - {{ id: b, action: std:read_file, with: {{ path: {{ $format: "{{run.dir}}/d/a.txt" }} }} }}
        outputs: {{ text: {{ $ref: steps.b.output.text }}, path: {{ $ref: steps.a.output.path }} }}
        """
    first = fail_at(lab, "gate", body)
    notes.failures["gate"] = 1
    second = resume(lab, first)
    shutil.rmtree(first.run_dir)
    third = resume(lab, second)
    assert third.output == {"text": "kept", "path": str(third.run_dir / "d" / "a.txt")}


INNER = f"""
    inputs: {{ type: object, properties: {{ n: {{ default: 1 }} }} }}
    steps: [{{ id: a, action: lab:work, with: {{ value: {{ $ref: inputs.n }} }} }}, {GATE.replace("gate", "late")}]
    outputs: {{ n: {{ $ref: steps.a.output.value }}, kind: old }}
    """
OUTER = f"""
    steps: [{{ id: sub, workflow: inner.yaml, foreach: {{ items: [1, 2] }} }}, {GATE}]
    outputs: {{ last: {{ $ref: steps.sub.output.1 }} }}
    """


@pytest.mark.parametrize("cut", ["gate", "sub[1]/late"])
@pytest.mark.parametrize(
    ("edit", "problem", "output"),
    [
        (
            ("kind: old", "kind: new"),
            "the outputs of workflows.inner.yaml have changed",
            {"n": 1, "kind": "new"},
        ),
        (("default: 1", "default: 2"), 'another value of the input "n"', {"n": 2, "kind": "old"}),
    ],
)
def test_edit_of_a_finished_sub_workflow_s_outputs_or_defaults_needs_from(lab, cut, edit, problem, output):
    write_workflow(lab, INNER, "inner")
    old = fail_at(lab, cut, OUTER)
    write_workflow(lab, INNER.replace(*edit), "inner")
    with pytest.raises(Refused, match=problem):
        resume(lab, old)
    assert resume(lab, old, start_at="sub").output == {"last": output}


def test_outputs_of_an_unfinished_sub_workflow_may_be_edited(lab):
    write_workflow(lab, INNER, "inner")
    old = fail_at(lab, "sub[0]/late", OUTER)
    write_workflow(lab, INNER.replace("kind: old", "kind: new"), "inner")
    assert resume(lab, old).output == {"last": {"n": 1, "kind": "new"}}
    assert "sub[0]/a" not in notes.calls


def test_work_whose_commit_failed_is_not_repeated_unasked(lab):
    old = run(lab, TRANSACTION)
    events = lab.events(old)
    for event in events:
        if event["type"] == "service.disposed" and "outcome" in event:
            event["type"] = "service.failed"
    (old.run_dir / "events.jsonl").write_text("".join(json.dumps(event) + "\n" for event in events))
    (old.run_dir / "result.json").unlink()
    with pytest.raises(Refused, match=r"(?s)may or may not stand.*--from undone"):
        resume(lab, old)


def test_copied_project_resumes_in_its_own_folder(fst, tmp_path):
    body = """
        inputs: { type: object, properties: { out: { type: string, format: path } } }
        steps:
          - { id: read, action: std:read_file, with: { path: ticket } }
          - { id: write, action: std:write_file, with: { path: { $ref: inputs.out }, text: done } }
        """
    run(fst, body, {"out": "out.txt"})
    copy = shutil.copytree(fst.root, tmp_path / "copy")
    (copy / "ticket").touch()
    fst_json("resume", "last", cwd=copy)
    assert ((copy / "out.txt").read_text(), (fst.root / "out.txt").exists()) == ("done", False)


def test_allowed_failures_keep_their_outputs_and_are_not_tried_again(ledger):
    body = """
        steps:
          - { id: a, action: ledger:look, with: { value: 3, fail: true }, allowFailure: true }
          - id: b
            action: ledger:look
            foreach: { items: [false, true, false], concurrency: 1 }
            with: { value: { $ref: index }, fail: { $ref: item } }
            allowFailure: true
          - { id: gate, action: ledger:look }
        outputs: { a: { $ref: steps.a.output }, b: { $ref: steps.b.output } }
        """
    whole = {"a": {"value": 3}, "b": [{"value": 0}, None, {"value": 2}]}
    assert (resume(ledger, fail_at(ledger, "gate", body)).output, notes.calls) == (whole, ["gate"])
    cut_at(ledger, old := run(ledger, body), "step.failed", "b[1]")
    notes.clear()
    assert (resume(ledger, old).output, notes.calls) == (whole, ["b[2]", "gate"])
