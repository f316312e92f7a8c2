"""`fst stop` and `fst answer`."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fishtools_sdk.words import joined, phrase, tr

from ..app.application import App
from ..documents.nodes import Scalar
from ..errors import refusal
from ..records.history import status_of
from ..records.run_summary import RunSummary
from ..records.text import status_word
from ..runs.assignments import assigned
from ..schema.shape import Shape
from .context import Invocation, complete_run, json_option, pass_invocation, runs_dir_option
from .streams import err, out

if TYPE_CHECKING:
    from ..watch.views import Question

# How long `stop` waits before it says what it is waiting for.
_PATIENCE_SECONDS = 3


def _why_still_going(app: App, run: RunSummary, force: bool) -> str:
    if status_of(Path(run["runDir"])) != "stopping":
        pid = app.watching.summary(run["runId"])["pid"]
        return phrase(
            "Its process is too busy to listen, and will stop when it can. To end it now: kill -9 {pid}",
            pid=pid,
        )
    if app.questions(run["runId"]):
        return phrase(
            'A clean-up step is asking a question. Use "fst answer", or --force to skip the clean-up.'
        )
    return (
        phrase("Waiting for its services to close.")
        if force
        else phrase("It is cleaning up. --force skips that.")
    )


@click.command()
@click.argument("run_id", shell_complete=complete_run)
@click.option("--force", is_flag=True, help="Skip the grace period and the clean-up steps.")
@runs_dir_option
@json_option
@pass_invocation
def stop(invocation: Invocation, run_id: str, force: bool, runs_dir: str | None, as_json: bool) -> None:
    """Cancel a run of any process of the project, and wait for its end.

    RUN_ID may be a part of an id, or "last".
    """

    async def work(app: App) -> RunSummary:
        run = app.watching.control.live(run_id)
        stopping = asyncio.ensure_future(app.stop(run["runId"], force=force))
        if not (await asyncio.wait([stopping], timeout=_PATIENCE_SECONDS))[0]:
            err.line(_why_still_going(app, run, force))
        return await stopping

    ended = invocation.use(work, runs_dir=runs_dir)
    if as_json:
        return out.json(ended)
    out.line(
        phrase(
            "{label}: {text}",
            label=joined(" ", (ended["workflow"], status_word(ended["status"]))),
            text=ended["runId"],
        )
    )


async def _values(invocation: Invocation, question: Question, assignments: Sequence[str]) -> dict[str, Any]:
    """The run's own process reads each text by its field's type."""
    texts = Shape.of_fields({field["name"]: Shape.of_type("string") for field in question["fields"]})
    values: dict[str, Any] = {
        ".".join(path): node.text for path, node in assigned(assignments, texts, "-i") if type(node) is Scalar
    }
    missing = [field for field in question["fields"] if field["required"] and field["name"] not in values]
    if missing and invocation.can_ask:
        from .asking import read_field

        err.line(question["message"])
        for field in missing:
            values[field["name"]] = await read_field(invocation.read_line, field)
    return values


@click.command()
@click.argument("run_id", shell_complete=complete_run)
@click.option("-i", "assignments", multiple=True, metavar="NAME=VALUE", help="A field. Repeat it for more.")
@click.option("--no", is_flag=True, help="Say no, which fails the step that asks.")
@click.option("--step", metavar="PATH", help="The step to answer, if several are asking.")
@runs_dir_option
@json_option
@pass_invocation
def answer(
    invocation: Invocation,
    run_id: str,
    assignments: Sequence[str],
    no: bool,
    step: str | None,
    runs_dir: str | None,
    as_json: bool,
) -> None:
    """Say yes to the question that a run is waiting on, or no.

    RUN_ID may be a part of an id, or "last". At a terminal, fields that are missing are asked for.
    """
    if no and assignments:
        raise refusal("answer.no-with-values", "--no takes no -i")

    async def work(app: App) -> dict[str, Any]:
        control = app.watching.control
        question = control.question(run := control.live(run_id), step)
        await control.answer(run, question, None if no else await _values(invocation, question, assignments))
        return {"runId": run["runId"], **question, "status": "declined" if no else "answered"}

    answered = invocation.use(work, runs_dir=runs_dir)
    if as_json:
        return out.json(answered)
    asked = answered["message"]
    out.line(tr("No to: {question}", question=asked) if no else tr("Yes to: {question}", question=asked))
