import pytest
from tests.support import notes
from tests.support.workflows import run, statuses, write_workflow

ITEM = "action: lab:work, with: { value: { $ref: index }, fail: { $ref: item }, turns: 3 }"
BLOCK = "action: lab:block, with: { seconds: 1.5 }, timeout: 50ms"


@pytest.mark.parametrize("concurrency", [1, 2])
def test_foreach_that_may_fail_tries_every_item_and_keeps_the_good_outputs(lab, concurrency):
    result = run(
        lab,
        f"""
        steps:
          - {{ id: each, {ITEM}, allowFailure: true,
              foreach: {{ items: [true, false, true, false], concurrency: {concurrency} }} }}
        outputs: {{ status: {{ $ref: steps.each.status }}, all: {{ $ref: steps.each.output }} }}
        """,
    )
    assert result.output == {"status": "failed", "all": [None, {"value": 1}, None, {"value": 3}]}
    assert (
        lab.events(result, "step.failed")[-1]["error"]["message"]
        == "2 of 4 items failed. each[0]: each[0] broke"
    )


def test_group_that_may_fail_runs_every_child_that_does_not_depend_on_the_failure(lab):
    result = run(
        lab,
        """
        steps:
          - id: g
            allowFailure: true
            parallel:
              concurrency: 2
              steps:
                - { id: bad, action: lab:work, with: { fail: true } }
                - { id: slow, action: lab:work, with: { value: 1, turns: 20 } }
                - { id: after, action: lab:work, dependsOn: [bad] }
                - { id: queued, action: lab:work, with: { value: 2 } }
        outputs: { $ref: steps.g.output }
        """,
    )
    assert result.output == {"slow": {"value": 1}, "queued": {"value": 2}}
    assert (
        "1 of 4 steps failed, and 1 did not start"
        in lab.events(result, "step.failed")[-1]["error"]["message"]
    )


def test_stop_inside_a_foreach_says_what_it_cut_short(lab):
    write_workflow(
        lab,
        """
        inputs: { type: object, properties: { n: { type: integer } } }
        steps:
          - { id: work, action: lab:work, with: { seconds: { $ref: inputs.n } } }
          - { id: halt, stop: { reason: enough } }
        """,
        "inner",
    )
    each = "foreach: { items: [60, 0, 1, 1, 1], concurrency: 2 }, with: { n: { $ref: item } }"
    result = run(lab, f"steps: [{{ id: each, workflow: inner.yaml, {each} }}]")
    [told] = lab.events(result, "log")
    assert (result.status, told["audience"]) == ("stopped", "user")
    assert told["message"] == 'The stop cut "each" short: of 5 items, 1 cancelled and 3 not started'


def test_plugin_can_fail_with_an_output_that_fits_its_schema(lab):
    body = """
        steps: [{ id: a, action: lab:give_up, with: { output: %s }, allowFailure: true }]
        outputs: { seen: { $ref: steps.a.output.value, default: none } }
    """
    assert run(lab, body % "{ value: 7 }").output == {"seen": 7}
    result = run(lab, body % "{ other: 7 }")
    assert result.output == {"seen": "none"}
    assert lab.events(result, "step.failed")[0]["error"]["message"].startswith(
        "given up. Its output is not kept"
    )


def test_output_of_a_failed_step_is_not_that_of_its_workflow(lab):
    write_workflow(lab, "steps: [{ id: a, action: lab:give_up, with: { output: { value: 7 } } }]", "inner")
    result = run(lab, "steps: [{ id: sub, workflow: inner.yaml, allowFailure: true }]")
    assert [step["output"] for step in result.record["steps"]] == [None, {"value": 7}]


@pytest.mark.parametrize(("asked", "waits"), [(0.03, [30, 40]), (0.001, [20, 40])])
def test_retry_waits_as_long_as_the_failure_asks(lab, asked, waits):
    retry = "retry: { attempts: 3, delay: 20ms, backoff: 2 }"
    result = run(lab, f"steps: [{{ id: a, action: lab:give_up, with: {{ retry_after: {asked} }}, {retry} }}]")
    assert [event["delayMs"] for event in lab.events(result, "step.retrying")] == waits


@pytest.mark.parametrize("then_wait", ["true", "false"])
def test_call_that_blocks_past_its_timeout_has_failed(lab, then_wait):
    step = f"action: lab:hog, with: {{ seconds: 0.2, then_wait: {then_wait} }}, timeout: 50ms"
    assert run(lab, f"steps: [{{ id: a, {step} }}]").error["message"].startswith("Timed out after 0.05 s")


def test_no_step_starts_after_its_group_has_blocked_past_its_timeout(lab):
    steps = "[{ id: a, action: lab:hog, with: { seconds: 0.2 } }, { id: b, action: lab:script, with: { text: b } }]"
    result = run(
        lab, f"steps: [{{ id: g, timeout: 50ms, branch: {{ condition: {{ all: [] }}, then: {steps} }} }}]"
    )
    assert (result.error["message"], notes.calls) == ("Timed out after 0.05 s", [])


@pytest.mark.parametrize(
    "step",
    [
        BLOCK,
        f"{BLOCK}, foreach: {{ items: [1, 2] }}",
        f"parallel: {{ steps: [{{ id: inner, {BLOCK}, allowFailure: true }}] }}",
    ],
)
def test_abandoned_thread_fails_the_run_whatever_is_allowed(lab, monkeypatch, step):
    monkeypatch.setattr("fishtools.cancellation.LAST_CHANCE_SECONDS", 0.05)
    result = run(lab, f"steps: [{{ id: a, {step}, allowFailure: true }}, {{ id: later, action: lab:work }}]")
    assert (result.status, "abandoned" in result.error["message"]) == ("failed", True)
    assert ("later" in statuses(result), len(notes.calls)) == (False, 1)
