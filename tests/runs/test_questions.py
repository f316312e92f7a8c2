"""`std:ask` and `fishtools_sdk.questions`, answered through the Python API."""

import asyncio
import getpass
from datetime import datetime

import pytest
from tests.support.asking import answered, asked

from fishtools import Refused
from fishtools_sdk.questions import NobodyToAsk, ask

RELEASE = """
steps:
  - id: go
    std:ask:
      message: Release?
      fields:
        version: { default: 3.10 }
        count: { type: integer, minimum: 1 }
        ring: { enum: [canary, all], default: canary }
        password: secret
  - run: echo ${{ steps.go.output.values.password }}
outputs:
  values: ${{ steps.go.output.values }}
"""
LOGIN = """
from fishtools_sdk import Plugin
from fishtools_sdk.questions import ask

plugin = Plugin("door")


@plugin.action
async def enter() -> dict[str, int]:
    answer = await ask("Password for ops", {"password": "secret"}, wait=False)
    return {"length": len(answer.values["password"])}
"""


def kinds(fst, result):
    return [event["type"] for event in fst.events(result) if event["type"].startswith("question.")]


def test_run_is_waiting_until_a_yes_and_the_output_says_who_gave_it_and_when(fst):
    fst.write("workflows/go.yaml", "steps: [{ id: go, std:ask: Deploy? }]")

    async def drive(app):
        run = await app.start("go")
        assert await asked(app, run) == [
            {"question": 1, "callPath": "go", "message": "Deploy?", "fields": []}
        ]
        assert app.runs()[0]["status"] == "waiting"
        with pytest.raises(Refused, match="is still running"):
            await app.resume(run.id)
        await app.answer(run.id)
        return await run.wait()

    result = fst.wait(drive)
    output = result.record["steps"][0]["output"]
    assert (result.status, output["values"], output["user"]) == ("succeeded", {}, getpass.getuser())
    assert datetime.fromisoformat(output["time"]).tzinfo
    assert kinds(fst, result) == ["question.asked", "question.answered"]
    assert f"answered by {getpass.getuser()}" in (result.run_dir / "run.md").read_text()


def test_no_fails_the_step_and_resume_asks_again(fst):
    fst.write("workflows/go.yaml", "steps: [{ std:set: 1 }, { std:ask: Deploy? }]")
    result = answered(fst, "go", no=True)
    assert result.error["message"] == f'{getpass.getuser()} said no to "Deploy?"'

    async def again(app):
        run = await app.start_resume(result.run_id)
        await asked(app, run)
        await app.answer(run.id)
        return await run.wait()

    assert fst.wait(again).status == "succeeded"


def test_question_fails_by_its_steps_timeout_and_resume_asks_again(fst):
    fst.write("workflows/go.yaml", "steps: [{ std:ask: Deploy?, timeout: 50ms }]")
    first = fst.run("go")
    for result in (first, fst.wait(lambda app: app.resume(first.run_id))):
        assert result.status == "failed" and "timed out" in result.error["message"].lower()
        assert kinds(fst, result) == ["question.asked", "question.withdrawn"]


def test_fields_take_their_types_and_defaults_and_a_secret_is_never_recorded(fst):
    fst.write("workflows/go.yaml", RELEASE)
    result = answered(fst, "go", {"count": "3", "password": "'hunter-two'"})
    assert result.output["values"] == {
        "version": "3.10",
        "count": 3,
        "ring": "canary",
        "password": "'hunter-two'",
    }
    assert [path.name for path in result.run_dir.iterdir() if "hunter" in path.read_text()] == []


@pytest.mark.parametrize("kind", ["secret", "string", "path"])
def test_the_type_of_a_field_called_password_is_not_taken_for_a_password(fst, kind):
    workflow = RELEASE.replace("password: secret", f"password: {kind}")
    fst.write("workflows/go.yaml", workflow.replace("- run: echo", f"- run: echo the {kind} is"))
    result = answered(fst, "go", {"count": "3", "password": "hunter-two"})
    assert f"the {kind} is ***" in (result.run_dir / "run.md").read_text()


@pytest.mark.parametrize(
    ("values", "fault"),
    [
        ({"count": "many"}, '"count" must be a whole number'),
        ({"count": 0}, '"count" must be bigger than or equal to 1$'),
        ({"count": None}, '"count" needs a value'),
        ({"ring": "most"}, '"ring" must be one of'),
        ({"rign": "all"}, 'Did you mean "ring"'),
    ],
)
def test_answer_that_does_not_fit_is_refused_and_the_question_stays(fst, values, fault):
    fst.write("workflows/go.yaml", RELEASE)

    async def drive(app):
        run = await app.start("go")
        questions = await asked(app, run)
        with pytest.raises(Refused, match=fault):
            await app.answer(run.id, {"count": 1, "password": "hunter-two"} | values)
        assert app.questions(run.id) == questions

    fst.wait(drive)


@pytest.mark.parametrize(
    ("fields", "reader", "fault"),
    [
        ("{ n: integre }", "1", '"fields.n" must be one of: string, integer'),
        ("{ n: { tpye: integer } }", "1", "tpye"),
        ("{ count: integer }", "steps.go.output.values.cuont", 'Did you mean "count"'),
        ("{ name: string }", "steps.go.output.values.name > 1", "text"),
    ],
)
def test_typo_in_fields_or_in_what_reads_them_is_refused_before_the_run(fst, fields, reader, fault):
    question = f"{{ id: go, std:ask: {{ message: Go?, fields: {fields} }} }}"
    fst.write("workflows/go.yaml", f'steps: [{question}, {{ std:set: "${{{{ {reader} }}}}" }}]')
    with pytest.raises(Refused, match=fault):
        fst.wait(lambda app: app.start("go"))


def test_resume_must_start_from_the_question_if_a_later_step_needs_its_secret(fst):
    fst.write("workflows/go.yaml", RELEASE.replace("run: echo", "run: test -e gate && echo"))
    failed = answered(fst, "go", {"count": 1, "password": "hunter-two"})
    fst.write("gate", "")

    async def again(app):
        with pytest.raises(Refused, match="--from go"):
            await app.start_resume(failed.run_id)
        run = await app.start_resume(failed.run_id, start_at="go")
        await asked(app, run)
        await app.answer(run.id, {"count": 1, "password": "hunter-three"})
        return await run.wait()

    assert (failed.status, fst.wait(again).output["values"]["password"]) == ("failed", "hunter-three")


def test_items_that_ask_at_once_are_answered_by_their_call_paths(fst):
    fst.write(
        "workflows/go.yaml",
        """
        steps:
          - id: each
            foreach: { items: [a, b], concurrency: 2 }
            std:ask: { message: "${{ item }}?", fields: { n: integer } }
        outputs: { given: "${{ [one.values.n for one in steps.each.output] }}" }
        """,
    )

    async def drive(app):
        run = await app.start("go")
        await asked(app, run, 2)
        with pytest.raises(Refused, match=r"2 questions open(.|\n)*each\[0\], each\[1\]"):
            await app.answer(run.id, {"n": 0})
        await app.answer(run.id, {"n": 2}, step="each[1]")
        with pytest.raises(Refused):
            await app.answer(run.id, {"n": 9}, step="each[1]")
        await asked(app, run, 1)
        assert app.runs()[0]["status"] == "waiting"
        await app.answer(run.id, {"n": 1})
        return await run.wait()

    assert fst.wait(drive).output == {"given": [1, 2]}


def test_question_that_does_not_wait_fails_at_once_unless_somebody_attends(fst):
    fst.add(fst.write("plugins/door.py", LOGIN))
    assert 'Nobody is here to answer "Password for ops"' in fst.call("door:enter").error["message"]

    async def drive(app):
        with app.attending():
            run = await app.start_call("door:enter")
        await asked(app, run)
        await app.answer(run.id, {"password": "password"})
        return await run.wait()

    assert fst.wait(drive).output == {"length": 8}


def test_nobody_can_be_asked_outside_a_run():
    with pytest.raises(NobodyToAsk, match="outside a run"):
        asyncio.run(ask("Go?"))
