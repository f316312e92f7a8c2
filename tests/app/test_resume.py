import json

import pytest
from tests.support import notes
from tests.support.workflows import record_text, run, statuses, write_workflow

from fishtools import Refused

THREE = """
    inputs: { type: object, properties: { n: { default: 1 } } }
    steps:
      - { id: a, action: lab:work, with: { value: { $ref: inputs.n } } }
      - { id: b, action: lab:work, foreach: { items: [x, y, z] }, with: { value: { $ref: item } } }
      - { id: c, action: lab:work, with: { value: { $ref: steps.a.output.value } } }
    finally: [{ id: tidy, action: lab:work }]
    outputs: { b: { $ref: steps.b.output }, c: { $ref: steps.c.output.value } }
    """
TRANSACTION = """
    steps:
      - { id: table, action: sql:execute, with: { sql: CREATE TABLE t (n) } }
      - { id: kept, action: sql:execute, with: { sql: INSERT INTO t VALUES (1) } }
      - { id: undone, action: sql:execute, with: { sql: INSERT INTO t VALUES (2), transaction: true } }
      - { id: mail, action: lab:work }
      - { id: reader, action: lab:work, with: { value: { $ref: steps.undone.output } } }
      - { id: last, action: lab:work }
    """


def fail_at(lab, path, body, inputs=None):
    notes.failures[path] = 1
    result = run(lab, body, inputs)
    assert result.error["callPath"] == path
    notes.clear()
    return result


def resume(lab, old, inputs=None, **options):
    return lab.wait(lambda app: app.resume(old.run_id, inputs, **options))


def rows(lab):
    return [row["n"] for row in lab.call("sql:query", {"sql": "SELECT n FROM t"}).output["rows"]]


def test_finished_steps_and_items_are_reused_and_finally_runs_again(lab):
    old = fail_at(lab, "b[1]", THREE, {"n": 7})
    new = resume(lab, old)
    assert notes.calls == ["b[1]", "b[2]", "c", "tidy"]
    assert new.output == {"b": [{"value": item} for item in "xyz"], "c": 7}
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
    assert resume(lab, old, start_at="b").output["b"] == [{"value": "w"}]
    assert notes.calls == ["b[0]", "c", "tidy"]


def test_input_that_a_finished_step_has_read_cannot_change_quietly(lab):
    old = fail_at(lab, "c", THREE)
    with pytest.raises(Refused, match=r'(?s)another value of the input "n".*--from a'):
        resume(lab, old, {"n": 2})
    assert resume(lab, old, {"n": 2}, start_at="a").output["c"] == 2


def test_from_reaches_into_a_sub_workflow(lab):
    write_workflow(lab, THREE, "inner")
    old = fail_at(lab, "end", "steps: [{ id: sub, workflow: inner.yaml }, { id: end, action: lab:work }]")
    resume(lab, old, start_at="c")
    assert notes.calls == ["sub/c", "sub/tidy", "end"]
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
    resume(lab, old)
    assert (rows(lab), notes.calls) == ([1, 2], ["reader", "last"])


def test_rolled_back_work_inside_a_finished_sub_workflow_is_done_again(lab):
    write_workflow(lab, TRANSACTION, "inner")
    resume(
        lab, fail_at(lab, "end", "steps: [{ id: sub, workflow: inner.yaml }, { id: end, action: lab:work }]")
    )
    assert (rows(lab), notes.calls) == ([1, 2], ["sub/reader", "end"])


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
