"""A run on the console: a line for each step, what is running now, and how it ended."""

from __future__ import annotations

import asyncio
import json
import os
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any, assert_never

from fishtools_sdk.words import say, tr

from ..events import (
    Event,
    Logged,
    QuestionChanged,
    RunEnded,
    RunStarted,
    RunStopping,
    ServiceChanged,
    StepDispatched,
    StepEnded,
    StepRetrying,
    StepStarted,
    StepWaiting,
    WorkflowEnded,
    WorkflowStarted,
)
from ..records.batching import Batching
from ..records.progress import Progress, StepState
from ..records.text import duration, harmless, status_word
from .rows import COLOURS, row, told_of_end
from .shown_log import ShownLog
from .streams import Stream

if TYPE_CHECKING:
    from ..process.loans import Loan
    from ..records.record import Record
    from ..records.run_summary import ResultJson
    from .status import Status

_REDRAW_SECONDS = 0.1
# A longer foreach shows only its failures and its total, unless -v is given.
_MOST_ITEMS = 20


class Console:
    """`prints` is where `step.print` goes. With `quiet`, steps that go well get no line.

    A `silent` console shows only questions, and how a run has failed.
    """

    def __init__(
        self,
        stream: Stream,
        *,
        verbose: bool = False,
        quiet: bool = False,
        silent: bool = False,
        prints: Stream | None = None,
    ) -> None:
        self._stream = stream
        self._prints = prints or stream
        self._verbose = verbose
        self._quiet = quiet and not verbose
        self._silent = silent
        self._rows = Batching(stream.write, direct_writes=8)
        self._progress = Progress()
        self._running: dict[str, float] = {}
        # Each long foreach in flight, with how many of its items have ended.
        self._long: dict[str, int] = {}
        # What each step was last said to wait for, so that a poll is told once.
        self._waits: dict[str, str] = {}
        # By item, the reused steps whose rows wait for its start, which brings its label.
        self._unnamed: dict[str, list[StepState]] = {}
        self._logs: dict[str, ShownLog] = {}
        self._status: Status | None = None
        # Whoever reads the keys has this: a question, or an interactive program.
        self.keyboard = asyncio.Lock()
        self._redraw: asyncio.TimerHandle | None = None
        self._prompt, self._prompt_shown = "", False
        self.paused = False
        # Says how to answer a question, where this terminal will not ask it.
        self.answer_hint: Callable[[QuestionChanged], str] | None = None

    def follow(self, record: Record) -> None:
        """Show a run from its first event on. The console reads the record's own fold."""
        self._progress, self._masker = record.progress, record.masker
        record.followers.append(self._show_question if self._silent else self._show)

    def _show_question(self, event: Event, step: StepState | None) -> None:
        if type(event) is QuestionChanged:
            self._question(event, step)

    @asynccontextmanager
    async def lend(self, call_path: str) -> AsyncIterator[Loan]:
        """Give stdin and the screen to an interactive program, when no other has them."""
        from .lending import lent

        has_waited = self.keyboard.locked()
        async with self.keyboard:
            if has_waited:
                # So that the step which had the screen gets its line first.
                await asyncio.sleep(_REDRAW_SECONDS)
            self.clear_status()
            if self._is_shared(call_path) and (step := self._progress.steps.get(call_path)):
                self._row("running", step.name, step.what, tr("has the keyboard"))
                self._rows.flush()
            self._log_of(call_path).is_interactive = True
            self.paused = True
            try:
                with lent(self._masker) as loan:
                    yield loan
            finally:
                self.paused = False

    def _show(self, event: Event, step: StepState | None) -> None:
        if isinstance(event, (StepStarted, StepEnded)):
            if step and step.status == "running":
                self._open(step)
            elif step and step.reused:
                self._close_reused(step)
            elif step:
                self._show_end(step)
            return
        match event:
            case Logged():
                self._log(event)
            case StepWaiting() | StepRetrying(polling=True):
                if step:
                    self._wait(step)
            case StepRetrying():
                if step:
                    from .troubles import retry_note

                    self._row("retrying", step.name, step.what, retry_note(event))
            case ServiceChanged():
                if self._verbose:
                    self._row(event.status, event.service, tr("service"), "")
            case QuestionChanged():
                self._question(event, step)
            case RunStopping():
                if event.user:
                    self.say(tr("{sentence}.", sentence=event.told))
            case RunEnded():
                for item in list(self._unnamed):
                    self._show_reused_in(item)
                self.clear_status()
                if self._redraw:
                    self._redraw.cancel()
            case RunStarted() | WorkflowStarted() | WorkflowEnded() | StepDispatched():
                pass
            case _:
                assert_never(event)

    def _show_reused_in(self, item: str) -> None:
        for step in self._unnamed.pop(item, ()):
            step.name = self._progress.name_of(step.call_path)
            self._show_end(step)

    def _open(self, step: StepState) -> None:
        if self._unnamed:
            self._show_reused_in(step.call_path)
        if step.kind in ("action", "foreach"):
            self._running[step.call_path] = time.monotonic()
        if (step.items or 0) > _MOST_ITEMS and not self._verbose:
            self._long[step.call_path] = 0
        if self._stream.is_terminal and self._redraw is None:
            self._redraw = asyncio.get_running_loop().call_later(_REDRAW_SECONDS, self._show_status)

    def _wait(self, step: StepState) -> None:
        if step.waiting and step.waiting != self._waits.get(step.call_path):
            self._row("waiting", step.name, step.what, step.waiting)
        self._waits[step.call_path] = step.waiting

    def _question(self, event: QuestionChanged, step: StepState | None) -> None:
        if event.status == "asked" and self.answer_hint:
            self._row("waiting", step.name if step else "", step.what if step else "", "")
            self.say(f"  {say(event.message)}\n  {self.answer_hint(event)}")
        elif event.user and (self.answer_hint or self._prompt):
            self._row(
                event.status,
                step.name if step else "",
                step.what if step else "",
                tr("by {user}", user=event.user),
            )

    @contextmanager
    def prompting(self, label: str) -> Iterator[None]:
        """While a line is being typed, the prompt takes the place of the status line."""
        self.clear_status()
        self._prompt, self._prompt_shown = label.rpartition("\n")[2], True
        try:
            yield
        finally:
            self._prompt, self._prompt_shown = "", False

    def _close_reused(self, step: StepState) -> None:
        if item := self._progress.unstarted_item_around(step.call_path):
            self._running.pop(step.call_path, None)
            self._unnamed.setdefault(item, []).append(step)
        else:
            self._show_end(step)

    def _show_end(self, step: StepState) -> None:
        path = step.call_path
        if self._logs and (log := self._logs.pop(path, None)):
            log.close()
        self._running.pop(path, None)
        if self._waits:
            self._waits.pop(path, None)
        hidden = self._quiet
        if self._long:
            self._long.pop(path, None)
            if step.index is not None and (whole := path.rpartition("[")[0]) in self._long:
                self._long[whole] += 1
                hidden = hidden or step.status != "failed"
            elif step.status != "failed":
                hidden = hidden or any(path.startswith(f"{whole}[") for whole in self._long)
        if not hidden:
            what, note = told_of_end(step)
            self._row(step.status, step.name, what, note)
            if step.items:
                self._recap(step)

    def _recap(self, loop: StepState) -> None:
        from ..records.recap import recap_of

        if recap := recap_of(self._progress, loop):
            self._write(self._stream, "\n" + "\n".join(recap.lines()) + "\n\n")

    def _row(self, status: str, path: str, what: str, note: str) -> None:
        if self._status or self._prompt_shown:
            self._wipe()
        self._rows.write(row(self._stream, status, path, what, note))

    def _write(self, stream: Stream, text: str) -> None:
        self.clear_status()
        stream.write(text)

    def _log(self, event: Logged) -> None:
        path, message = event.call_path, say(event.message)
        if event.audience == "user":
            text = harmless(message).removesuffix("\n")
            self._write(self._prints, (self._margin(path) if self._is_shared(path) else "") + text + "\n")
            if event.data is not None:
                from .results import drawn

                self._write(self._prints, drawn(self._prints, event.data))
        elif event.progress:
            if self._log_of(path).is_due_for_a_sample() and (step := self._progress.steps.get(path)):
                from ..records.bars import in_words

                self._row("running", step.name, step.what, in_words(event))
        elif not event.stream:
            data = f" {_json(event.data)}" if self._verbose and event.data is not None else ""
            self._log_of(path).take("log", f"{message}{data}\n", self._verbose)
        elif not (log := self._log_of(path)).is_interactive:
            log.take(event.stream, message, self._verbose or event.shown)

    def _log_of(self, path: str) -> ShownLog:
        if path not in self._logs:
            write = partial(self._print, path)
            self._logs[path] = ShownLog(write, is_terminal=self._stream.is_terminal, samples=not self._quiet)
        return self._logs[path]

    def _margin(self, path: str) -> str:
        return f"[{self._progress.name_of(path)}] "

    def margin_of(self, path: str) -> str:
        return self._margin(path) if path and self._is_shared(path) else ""

    def _is_shared(self, path: str) -> bool:
        """Where several steps run at once, or one runs for several items, a text must say whose it is."""
        return len(self._running) > 1 or "[" in path

    def _print(self, path: str, lines: str) -> None:
        is_named = self._verbose or self._is_shared(path)
        prefix = self._stream.styled(self._margin(path), dim=True) if is_named else ""
        self._write(self._stream, prefix + lines.removesuffix("\n").replace("\n", "\n" + prefix) + "\n")

    def _show_status(self) -> None:
        self._redraw = asyncio.get_running_loop().call_later(_REDRAW_SECONDS, self._show_status)
        if self._prompt:
            if not self._prompt_shown:
                self._write(self._stream, self._prompt)
                self._prompt_shown = True
            return
        if self.paused or not self._running:
            return self.clear_status()
        from .status import Status

        self._rows.flush()
        self._status = self._status or Status(self._stream)
        self._status.show(self._running, self._progress.steps, self._long, self._logs)

    def clear_status(self) -> None:
        """Make way for other text: the rows that are held back come first, and the status lines go."""
        self._rows.flush()
        self._wipe()

    def _wipe(self) -> None:
        if self._prompt_shown:
            self._prompt_shown = False
            self._stream.write("\r\x1b[K")
        if self._status:
            self._status.clear()
            self._status = None

    def say(self, text: str) -> None:
        self._write(self._stream, harmless(text) + "\n")

    def summarise(self, result: ResultJson) -> None:
        """Each error once, then where the record is."""
        stream, status = self._stream, result["status"]
        if result["error"] or result["otherErrors"]:
            from .troubles import show_errors

            show_errors(stream, self._progress, result, verbose=self._verbose)
        if (self._quiet and status == "succeeded") or (self._silent and status in ("succeeded", "stopped")):
            return
        ending = stream.styled(say(status_word(status)), fg=COLOURS.get(status), bold=True)
        name, taken = harmless(result["workflow"]), duration(result["durationMs"])
        told = tr("{workflow} {status} in {time}", workflow=name, status=ending, time=taken)
        if result["reason"]:
            told = tr("{label}: {text}", label=told, text=harmless(result["reason"]))
        stream.write(f"\n{told}\n")
        stream.line(tr("Record: {file}", file=os.path.join(result["runDir"], "run.md")))


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
