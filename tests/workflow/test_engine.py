import asyncio
import json

import pytest
from tests.support import notes
from tests.support.workflows import run, statuses, write_workflow

NEVER = "when: { any: [] }"
SLOW = "action: lab:work, with: { seconds: 60 }"
FAIL = "action: lab:work, with: { fail: true }"
REPORT = "{ id: tell, action: lab:work, with: { value: { $ref: run.status } } }"


def output_of(result, path):
    return next(step["output"] for step in result.record["steps"] if step["callPath"] == path)


def cancelled_once(fst, body, started, again_once=None):
    """Run a workflow, and cancel it once a call has started."""
    path = write_workflow(fst, body)

    async def cancel(app):
        running = await app.start(path)
        for call in filter(None, (started, again_once)):
            while call not in notes.calls:
                await asyncio.sleep(0.005)
            running.cancel()
        return await running.wait()

    return fst.wait(cancel)


@pytest.mark.parametrize(
    ("how", "words"),
    [
        ("exit", "sys.exit(3)"),
        ("raise", "KeyError: 'inner'"),
        ("details", "the real message"),
        ("cancelled", "CancelledError"),
        ("set", "output.value is a set"),
        ("loop", "contains itself"),
        ("key", "a key is text or a whole number"),
        ("huge", "16 MiB"),
    ],
)
def test_misbehaving_action_fails_the_run_and_leaves_a_whole_record(lab, how, words):
    result = run(
        lab,
        f"steps:\n  - {{ id: a, action: lab:misbehave, with: {{ how: {how} }} }}\n  - {{ id: b, action: lab:work }}",
    )
    assert words in result.error["message"]
    assert (result.error["callPath"], result.error["action"], statuses(result)) == (
        "a",
        "lab:misbehave",
        {"a": "failed"},
    )
    assert json.loads((result.run_dir / "result.json").read_bytes()) == result.record
    assert lab.events(result)[-1]["type"] == "run.failed"


def test_error_keeps_its_causes_and_traceback(lab):
    error = lab.call("lab:misbehave", {"how": "raise"}).error
    assert error["causes"] == ["OSError: root cause"]
    assert "lab.py" in error["traceback"]


def test_output_that_breaks_its_schema_fails(lab):
    assert (
        lab.call("lab:wrong_type").error["message"] == 'The output "count" must be a whole number, not text'
    )


def test_real_input_is_validated_again_at_the_call(lab):
    result = run(
        lab,
        """
        steps:
          - { id: a, action: std:set, with: { value: "false" } }
          - { id: b, action: lab:typed, with: { ok: { $ref: steps.a.output.value } } }
        """,
    )
    assert result.error["message"] == 'The input "ok" must be true or false, not text'


def test_lone_surrogate_survives_the_record(lab):
    result = lab.call("lab:misbehave", {"how": "odd"})
    assert result.output == lab.events(result, "step.succeeded")[0]["output"] == {"value": "\udc80"}


def test_plain_def_action_can_run_a_process(lab):
    assert lab.call("lab:from_thread").output == {"value": "42"}


def test_groups_give_the_outputs_of_the_children_that_finished(lab):
    result = run(
        lab,
        f"""
        steps:
          - id: pick
            branch:
              condition: {{ not: {{ all: [] }} }}
              then: [{{ id: yes, action: lab:work }}]
              else:
                - id: both
                  parallel:
                    steps:
                      - {{ id: d, dependsOn: [b, c], action: lab:work,
                          with: {{ value: {{ $ref: steps.a.output.value }} }} }}
                      - {{ id: a, action: lab:work, with: {{ value: 1, turns: 5 }} }}
                      - {{ id: b, dependsOn: [a], action: lab:work, {NEVER} }}
                      - {{ id: c, {FAIL}, allowFailure: true }}
        outputs: {{ $ref: steps.pick.output }}
        """,
    )
    assert result.output == {"both": {"a": {"value": 1}, "d": {"value": 1}}}
    assert statuses(result)["pick/both/b"] == "skipped"


def test_dag_has_no_barrier_between_layers(lab):
    result = run(
        lab,
        f"""
        steps:
          - id: g
            parallel:
              steps:
                - {{ id: slow, {SLOW} }}
                - {{ id: quick, action: lab:work }}
                - {{ id: end, dependsOn: [quick], stop: {{ reason: early }} }}
        """,
    )
    assert (result.status, result.reason, result.error) == ("stopped", "early", None)
    assert statuses(result) == {
        "g": "stopped",
        "g/slow": "cancelled",
        "g/quick": "succeeded",
        "g/end": "stopped",
    }


def test_first_failure_cancels_siblings_waits_for_them_and_stays_the_cause(lab):
    write_workflow(lab, f"steps: [{{ id: wait, {SLOW} }}]\nfinally: [{{ id: tidy, {FAIL} }}]", "inner")
    result = run(
        lab,
        """
        steps:
          - id: g
            parallel:
              concurrency: 2
              steps:
                - { id: slow, workflow: inner.yaml }
                - { id: bad, action: lab:work, with: { fail: true, turns: 20 } }
                - { id: queued, action: lab:work }
        """,
    )
    assert result.error["callPath"] == "g/bad"
    assert [error["callPath"] for error in result.record["otherErrors"]] == ["g/slow/tidy"]
    assert "g/queued" not in statuses(result)


def test_stop_deep_inside_ends_the_whole_run_after_every_finally(lab):
    write_workflow(
        lab,
        f"steps: [{{ id: s, stop: {{ reason: {{ $format: 'no {{run.status}}' }} }} }}]\nfinally: [{REPORT}]",
        "inner",
    )
    result = run(
        lab,
        f"""
        steps:
          - {{ id: each, workflow: inner.yaml, foreach: {{ items: [1, 2] }},
              retry: {{ attempts: 3 }}, allowFailure: true }}
          - {{ id: after, action: lab:work }}
        finally: [{REPORT}]
        """,
    )
    assert (result.status, result.reason, notes.calls) == ("stopped", "no running", ["each[0]/tell", "tell"])
    assert output_of(result, "tell") == {"value": "stopped"}


def test_foreach_keeps_item_order_and_its_concurrency(lab):
    result = run(
        lab,
        """
        steps:
          - id: each
            foreach: { items: [30, 1, 10, 0, 5], concurrency: 3 }
            action: lab:work
            with: { turns: { $ref: item }, value: { $ref: index } }
        outputs: { all: { $ref: steps.each.output }, third: { $ref: steps.each.output.2.value } }
        """,
    )
    assert result.output == {"all": [{"value": index} for index in range(5)], "third": 2}
    assert max(map(len, notes.together)) == 3


def test_items_that_are_not_a_list_fail_the_step(lab):
    result = run(
        lab,
        """
        steps:
          - { id: a, action: std:set, with: { value: abc } }
          - { id: each, action: lab:work, foreach: { items: { $ref: steps.a.output.value } } }
        """,
    )
    assert result.error["message"] == 'The foreach items of step "each" must be a list, not text'


def test_retry_is_per_item_and_backs_off(lab):
    notes.failures["each[1]"] = 2
    retry = "retry: { attempts: 3, delay: 10ms, backoff: 2 }"
    result = run(lab, f"steps: [{{ id: each, action: lab:work, foreach: {{ items: [a, b] }}, {retry} }}]")
    assert (result.status, notes.calls) == ("succeeded", ["each[0]", *["each[1]"] * 3])
    assert [(event["attempt"], event["delayMs"]) for event in lab.events(result, "step.retrying")] == [
        (1, 10),
        (2, 20),
    ]


def test_timeout_is_per_attempt(lab):
    result = run(lab, f"steps: [{{ id: a, {SLOW}, timeout: 30ms, retry: {{ attempts: 2 }} }}]")
    assert (result.error["message"], notes.calls) == ("Timed out after 0.03 s", ["a", "a"])


def test_thread_that_outlives_the_grace_period_is_abandoned_and_never_retried(lab, monkeypatch):
    monkeypatch.setattr("fishtools.cancellation.LAST_CHANCE_SECONDS", 0.05)
    result = run(
        lab,
        "steps: [{ id: a, action: lab:block, with: { seconds: 5 }, timeout: 50ms, retry: { attempts: 3 } }]",
    )
    assert "abandoned" in result.error["message"]
    assert notes.calls == ["a"]


def test_thread_that_returns_because_it_was_cancelled_has_not_succeeded(lab):
    result = cancelled_once(
        lab, "steps: [{ id: a, action: lab:block, with: { seconds: 60, polite: true } }]", "a"
    )
    assert (result.status, statuses(result)) == ("cancelled", {"a": "cancelled"})


def test_later_steps_read_the_status_of_an_allowed_failure(lab):
    result = run(
        lab, f"steps: [{{ id: a, {FAIL}, allowFailure: true }}]\noutputs: {{ a: {{ $ref: steps.a.status }} }}"
    )
    assert (result.status, result.output) == ("succeeded", {"a": "failed"})


def test_failure_in_finally_fails_a_good_run_and_never_hides_an_earlier_error(lab):
    tidy = f"finally: [{{ id: tidy, {FAIL} }}]"
    assert run(lab, f"steps: [{{ id: a, action: lab:work }}]\n{tidy}").error["callPath"] == "tidy"
    result = run(lab, f"steps: [{{ id: a, {FAIL} }}]\n{tidy}")
    assert [error["callPath"] for error in (result.error, *result.record["otherErrors"])] == ["a", "tidy"]


def test_finally_runs_after_cancellation(lab):
    result = cancelled_once(
        lab,
        f"steps: [{{ id: a, {SLOW}, allowFailure: true }}, {{ id: b, {SLOW} }}]\nfinally: [{REPORT}]",
        "a",
    )
    assert (result.status, notes.calls, output_of(result, "tell")) == (
        "cancelled",
        ["a", "tell"],
        {"value": "cancelled"},
    )


def test_second_cancellation_ends_finally_too(lab):
    result = cancelled_once(
        lab, f"steps: [{{ id: a, {SLOW} }}]\nfinally: [{{ id: tidy, {SLOW} }}]", "a", "tidy"
    )
    assert statuses(result) == {"a": "cancelled", "tidy": "cancelled"}


def test_cancellation_ends_the_wait_before_a_retry(lab):
    result = cancelled_once(lab, f"steps: [{{ id: a, {FAIL}, retry: {{ attempts: 9, delay: 1h }} }}]", "a")
    assert (result.status, notes.calls) == ("cancelled", ["a"])


def test_run_works_from_a_snapshot(lab):
    inner = write_workflow(lab, "steps: []\noutputs: { v: old }", "inner")
    write_workflow(lab, "steps: [{ id: a, workflow: inner.yaml }]\noutputs: { $ref: steps.a.output }")

    async def edit_meanwhile(app):
        running = await app.start("main")
        inner.write_text(inner.read_text().replace("old", "new"))
        return await running.wait(), await app.run("main")

    assert [result.output["v"] for result in lab.wait(edit_meanwhile)] == ["old", "new"]


def test_step_that_has_attempts_left_when_it_is_cancelled_has_not_failed(lab):
    write_workflow(lab, f"steps: [{{ id: a, {FAIL} }}]", "inner")
    path = write_workflow(lab, "steps: [{ id: sub, workflow: inner.yaml, retry: { attempts: 2 } }]")

    async def cancel_at_the_failure(app):
        running = await app.start(
            path, on_event=lambda event: event["type"] == "step.failed" and running.cancel()
        )
        return await running.wait()

    assert statuses(lab.wait(cancel_at_the_failure)) == {"sub": "cancelled", "sub/a": "failed"}
