"""Stopping and answering any live run of the project: this process's directly, another's over its channel."""

from __future__ import annotations

import asyncio
import socket
import sys
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from attrs import evolve

from .. import values as json_values
from ..dialing import Line
from ..errors import Phrase, Refused, phrase, problem, refusal, suggest
from ..records.event_json import EventJson
from ..records.history import LIVE, History, read_events, read_summary
from ..records.live import live_state
from ..records.record import EVENTS
from ..records.run_summary import RunSummary
from ..runs.facts import user_name
from .views import Question

if TYPE_CHECKING:
    from ..runtime.runtime import Runtime

_ANSWER_SECONDS = 30
_POLL_SECONDS = 0.05


class Control:
    def __init__(self, runtime: Runtime, history: History, start_dir: Path) -> None:
        self._runtime = runtime
        self._history = history
        self._start_dir = start_dir

    def live(self, run_id: str) -> RunSummary:
        run = self._history.find_own(run_id)
        if run["status"] not in LIVE:
            raise refusal("run.ended", "The run {id} has ended already", id=run["runId"])
        return run

    def can_reach(self, run: RunSummary) -> bool:
        if run["status"] not in LIVE or not self._history.owns(run):
            return False
        return run["runId"] in self._runtime.runs or not _obstacle(_opening(run))

    def request_stop(self, run: RunSummary, *, force: bool) -> None:
        """Returns at once: the request waits in the socket of a process that is busy."""
        order = {"kind": "stop", "run": run["runId"], "user": user_name(), "force": force}
        if not self._obeyed_here(order):
            with _line_to(run) as line:
                line.send(order)

    async def ended(self, run: RunSummary) -> RunSummary:
        """Wait until a run has ended."""
        while (now := read_summary(Path(run["runDir"]))) and now["status"] in LIVE:
            await asyncio.sleep(_POLL_SECONDS)
        if here := self._runtime.runs.get(run["runId"]):
            await here.wait()
        return now or run

    def questions(self, run: RunSummary) -> list[Question]:
        """The open questions, oldest first."""
        with suppress(OSError):
            if run["status"] in LIVE:
                return list(map(_question, live_state(Path(run["runDir"], EVENTS)).questions.values()))
        return []

    def question(self, run: RunSummary, which: int | str | None) -> Question:
        """By its number or its call path. With neither, the only one."""
        questions = self.questions(run)
        if not questions:
            raise refusal("question.none", "The run {id} is not waiting for an answer", id=run["runId"])
        if type(which) is int:
            if numbered := [question for question in questions if question["question"] == which]:
                return numbered[0]
            raise refusal("question.closed", "That question has been answered or withdrawn already")
        paths = [question["callPath"] for question in questions]
        if which in paths or (which is None and len(questions) == 1):
            return questions[paths.index(str(which)) if which in paths else 0]
        if which is None:
            raise refusal(
                "question.ambiguous",
                "The run {id} has {count} questions open, so name the step of one",
                id=run["runId"],
                count=len(questions),
                hint=suggest("", paths),
            )
        raise refusal(
            "question.unknown", 'The step "{step}" is not asking', step=which, hint=suggest(str(which), paths)
        )

    async def answer(self, run: RunSummary, question: Question, values: Mapping[str, Any] | None) -> None:
        """None says no."""
        try:
            given = None if values is None else json_values.plain(dict(values))
        except json_values.NotJson as error:
            raise refusal("answer.not-json", "{fault}", fault=error.at("values")) from None
        order = {
            "kind": "answer",
            "run": run["runId"],
            "question": question["question"],
            "values": given,
            "user": user_name(),
            "folder": str(self._start_dir),
        }
        if not self._obeyed_here(order):
            await self._runtime.offload(lambda: _exchange(run, order))

    def _obeyed_here(self, order: Mapping[str, Any]) -> bool:
        if order["run"] not in self._runtime.runs:
            return False
        from ..runs.control import obey

        obey(self._runtime, order)
        return True


def _opening(run: RunSummary) -> EventJson:
    return next(read_events(Path(run["runDir"])), {})


def _question(asked: EventJson) -> Question:
    return Question(
        question=asked["question"],
        callPath=asked.get("callPath", ""),
        message=asked.get("message", ""),
        fields=asked.get("fields", []),
    )


def _obstacle(opening: EventJson) -> Phrase:
    """Why the process of a run cannot be dialled, as far as its record tells."""
    if opening.get("host", here := socket.gethostname()) != here:
        return phrase("It runs on {host}. Give the command there.", host=opening["host"])
    if sys.platform == "win32":
        return phrase("On Windows, only the terminal or workbench that started a run can stop or answer it.")
    if "channel" not in opening:
        return phrase("Its process has no control channel. Stop or answer it where it was started.")
    return Phrase()


@contextmanager
def _line_to(run: RunSummary) -> Iterator[Line]:
    opening = _opening(run)
    if not (why := _obstacle(opening)):
        try:
            with closing(Line(opening["channel"], _ANSWER_SECONDS)) as line:
                yield line
            return
        except PermissionError:
            why = phrase("It belongs to {user}. Give the command as that user.", user=opening["user"])
        except TimeoutError:
            why = phrase("Its process, {pid}, is not responding. It may still do so.", pid=opening["pid"])
        except OSError:
            why = phrase("Its process, {pid}, is in another container or sandbox.", pid=opening["pid"])
    if (now := read_summary(Path(run["runDir"]))) is None or now["status"] not in LIVE:
        raise refusal("run.ended", "The run {id} has ended already", id=run["runId"])
    raise refusal("run.elsewhere", "The run {id} cannot be reached from here", id=run["runId"], hint=why)


def _exchange(run: RunSummary, order: Mapping[str, Any]) -> None:
    with _line_to(run) as line:
        line.send(order)
        if (reply := line.receive()) is None:
            raise ConnectionResetError
    if "refused" in reply:
        raise Refused(
            *(
                evolve(
                    problem("channel.refused", "{message}", message=message, hint=hint),
                    code=code,
                    path=tuple(path),
                )
                for code, message, hint, path in reply["refused"]
            )
        )
