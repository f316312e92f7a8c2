"""Answering a run's questions, as dialogs."""

from __future__ import annotations

import asyncio
from typing import Any

from fishtools_sdk.words import phrase, say

from ..errors import Refused
from ..events import QuestionField
from ..records.text import display_width, harmless
from ..values import as_text
from ..watch.views import Question
from .bench import Bench
from .dialogs import Ask, Choice, NoticeDialog, Pick
from .lines import Line, paragraph
from .page import error_lines, in_thread

_POLL_SECONDS = 0.3
# How much of a message fits above a dialog's choices.
_MOST_ROWS, _NARROWEST = 6, 60


class _Later(Exception):
    """The user left a dialog, and so left the question open."""


class Answering:
    def __init__(self, bench: Bench, run_id: str) -> None:
        self._bench = bench
        self._watching = bench.project.watching
        self._run_id = run_id

    async def answer(self, number: int | None = None) -> None:
        """Put the question with this number, or else the only one or the one that the user picks."""
        run = await in_thread(lambda: self._watching.control.live(self._run_id))
        self._run_id, questions = run["runId"], self._watching.control.questions(run)
        if number is None and len(questions) > 1:
            choices = [
                Choice(one["callPath"], one["question"], harmless(one["message"])) for one in questions
            ]
            if (
                number := await self._bench.ask(Pick(phrase("Questions"), choices), holds_keys=False)
            ) is None:
                return
        question = self._watching.control.question(run, number)
        title = " · ".join(filter(None, (run["workflow"], question["callPath"])))
        tasks = [asyncio.create_task(self._put(title, question)), asyncio.create_task(self._closed(question))]
        self._bench.typeahead.release()
        try:
            done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for task in tasks:
                task.cancel()
        for task in done:
            if not isinstance(task.exception(), _Later):
                task.result()

    async def _closed(self, question: Question) -> None:
        """Ends when somebody else has answered, or the run has stopped waiting."""
        while question in await in_thread(lambda: self._watching.questions(self._run_id)):
            await asyncio.sleep(_POLL_SECONDS)

    async def _ask(self, dialog: Ask | Pick) -> Any:
        if (answer := await self._bench.ask(dialog, holds_keys=False)) is None:
            raise _Later
        return answer

    async def _put(self, title: str, question: Question) -> None:
        fields, about = question["fields"], paragraph(message := say(question["message"]).rstrip())
        if sum(1 + display_width(line) // _NARROWEST for line in message.splitlines()) > _MOST_ROWS:
            # Nobody should approve what a dialog has cut off.
            await self._bench.ask(NoticeDialog(title, about), holds_keys=False)
        # The cursor starts on the answer that changes nothing.
        choices = [
            Choice(phrase("Fill in") if fields else phrase("Yes"), True),
            Choice(phrase("No"), False),
            Choice(phrase("Later"), None),
        ]
        if not await self._ask(Pick(title, choices, about=about, start=0 if fields else 2)):
            return await self._watching.answer(self._run_id, question["question"], None)
        values: dict[str, Any] = {}
        faults: dict[object, list[Line]] = {field["name"]: [] for field in fields}
        while True:
            for field in fields:
                if (name := field["name"]) in faults:
                    values[name] = await self._field(title, field, [*faults[name], *about], values.get(name))
            try:
                return await self._watching.answer(self._run_id, question["question"], values)
            except Refused as refused:
                faults = {
                    fault.path[0]: error_lines(Refused(fault)) for fault in refused.problems if fault.path
                }
                if not faults:
                    raise

    async def _field(self, title: str, field: QuestionField, about: list[Line], typed: Any) -> Any:
        """None stands for the default."""
        label = field["title"] or field["name"]
        title, about = f"{say(label)} · {title}", [*paragraph(field["description"], "dim"), *about]
        if offered := [True, False] if field["type"] == "boolean" else field["choices"]:
            start = offered.index(field["default"]) if field["default"] in offered else 0
            choices = [Choice(as_text(value), value) for value in offered]
            return await self._ask(Pick(title, choices, about=about, start=start))
        is_secret, default = field["type"] == "secret", field["default"]
        shown = "" if is_secret or default is None else as_text(default)
        text = await self._ask(Ask(title, "" if is_secret else typed or shown, about=about, secret=is_secret))
        # A default that is shown masked must not be sent back so.
        return None if text in ("", shown) else text
