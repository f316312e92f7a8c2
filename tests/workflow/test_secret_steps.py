"""`secret: true`, and values that flow to a name which says secret."""

import json
import sys

import pytest
from tests.support import notes
from tests.support.workflows import problems, record_text, ref, run, write_workflow

from fishtools import Refused


def python(code, id="get", **keys):
    return {"id": id, "action": "std:exec", "with": {"argv": [sys.executable, "-c", code]}, **keys}


PRINT = "import sys; print('hun' + 'ter2'); sys.stderr.write('no' + 'ise')"


def live_run(fst, body):
    """The result, and all that a screen was told as it happened."""
    write_workflow(fst, body)
    told = []

    async def follow(app):
        started = await app.start("main", on_event=lambda event: told.append(json.dumps(event)))
        return await started.wait()

    result = fst.wait(follow)
    return result, "".join(told) + record_text(result)


def test_secret_step_s_output_is_hidden_from_the_first_byte_and_wherever_it_goes(lab):
    echo = {
        "id": "echo",
        "action": "lab:work",
        "with": {"value": [ref("steps.get.output.stdout"), 0, "0 of 10"]},
    }
    body = {"steps": [python(PRINT, secret=True), echo], "outputs": {"value": ref("steps.echo.output.value")}}
    result, shown = live_run(lab, body)
    assert result.output["value"][0].strip() == "hunter2" and "hunter2" not in shown and "noise" not in shown
    assert set(result.record["steps"][0]["output"].values()) == {"***"}
    assert result.record["output"]["value"] == ["***", 0, "0 of 10"]
    assert [event["message"] for event in lab.events(result, "log")] == ["***\n", "***\n"]
    assert [event["seq"] for event in lab.events(result)] == list(range(1, len(lab.events(result)) + 1))


def test_failed_secret_step_tells_its_exit_code_and_nothing_that_it_printed(lab):
    result, shown = live_run(
        lab, {"steps": [python(PRINT + "; sys.exit(3)", secret=True, retry={"attempts": 2})]}
    )
    assert "exited with code 3" in result.error["message"] and result.error["details"]["exit_code"] == 3
    assert "hunter2" not in shown and "noise" not in shown


def test_secret_step_s_crash_quotes_nothing(lab):
    lab.add(lab.write("crash.py", CRASH))
    group = {"id": "g", "parallel": {"steps": [{"id": "a", "action": "crash:parse", "secret": True}]}}
    result, shown = live_run(lab, {"steps": [group]})
    assert result.error["message"] == "ValueError: ***" and "hunter2" not in shown


CRASH = """
    from fishtools_sdk import Plugin, Step

    plugin = Plugin("crash")

    @plugin.action
    async def parse(step: Step) -> None:
        await step.print("hunter2", {"again": "hunter2"})
        int("hunter2")
    """
SHORT = "print(7 * 11111)"


@pytest.mark.parametrize(
    "step",
    [
        python(SHORT, secret=True, foreach={"items": [1, 2]}),
        {"id": "g", "parallel": {"steps": [python(SHORT, secret=True)]}},
        {"id": "g", "parallel": {"steps": [python(SHORT)]}, "secret": True},
        {"id": "sub", "workflow": "inner.json", "secret": True},
        {"id": "sub", "workflow": "inner.json", "secret": True, "foreach": {"items": [1]}},
    ],
)
def test_secret_covers_items_groups_and_sub_workflows(lab, step):
    write_workflow(lab, {"steps": [python(SHORT)], "outputs": ref("steps.get.output")}, "inner")
    result, shown = live_run(lab, {"steps": [step, python("print('plain', 'words')", "after")]})
    assert result.status == "succeeded" and "77777" not in shown and "plain words" in shown
    assert '"exit_code": 0' not in json.dumps(result.record["steps"][:-1])


def test_resume_repeats_a_secret_step_rather_than_hand_on_its_mask(lab):
    notes.failures["use"] = 1
    use = {"id": "use", "action": "lab:work", "with": {"value": ref("steps.get.output.exit_code")}}
    old = run(lab, {"steps": [python(PRINT, secret=True), use], "outputs": ref("steps.use.output")})
    with pytest.raises(Refused, match="held a secret"):
        lab.wait(lambda app: app.resume(old.run_id))
    assert lab.wait(lambda app: app.resume(old.run_id, start_at="get")).output == {"value": 0}


def test_resume_does_not_copy_in_clear_what_has_been_made_secret_since(lab):
    fail = {"id": "last", "action": "lab:work", "with": {"fail": True}}
    old = run(lab, {"steps": [python(PRINT), fail]})
    write_workflow(lab, {"steps": [python(PRINT, secret=True), fail]})
    with pytest.raises(Refused, match="changed"):
        lab.wait(lambda app: app.resume(old.run_id))


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ("{ id: a, action: lab:work, secret: maybe }", "true or false"),
        ("{ id: a, stop: { reason: x }, secret: true }", '"secret" does not go with "stop"'),
    ],
)
def test_misused_secret_is_refused(lab, step, message):
    assert message in problems(lab, f"steps: [{step}]")[0].message


@pytest.mark.parametrize(
    ("inputs", "is_secret"),
    [
        ({"PGPASSWORD": ref("steps.read.output.text")}, True),
        ({"Authorization": {"$format": "Bearer {steps.read.output.text}"}}, True),
        ({"max_tokens": ref("steps.read.output.text")}, False),
    ],
)
def test_value_that_flows_to_a_secret_s_name_is_one_from_where_it_is_made(fst, inputs, is_secret):
    fst.write("password", "swordfish")
    use = {"id": "use", "action": "std:exec"}
    use["with"] = {
        "argv": [sys.executable, "-c", f"import os; print(os.getenv({next(iter(inputs))!r}))"],
        "env": inputs,
    }
    result, shown = live_run(
        fst, {"steps": [{"id": "read", "action": "std:read_file", "with": {"path": "password"}}, use]}
    )
    assert result.status == "succeeded" and ("swordfish" not in shown) == is_secret
