"""A run as its events have told it so far, kept in the form that is quick to draw."""

from __future__ import annotations

import asyncio
import json
import os
import time
from collections import deque
from collections.abc import Iterator
from pathlib import Path

from attrs import evolve
from rich.text import Text

from fishtools_sdk.words import phrase, say, tr

from ..events import Logged, QuestionChanged, RunStopping, StepEnded, StepRetrying, StepStarted, StepWaiting
from ..records import failures
from ..records.bars import bar, in_words
from ..records.event_json import EventJson
from ..records.event_reading import from_json
from ..records.history import LIVE, status_of
from ..records.progress import Progress, StepState
from ..records.recap import recap_of
from ..records.record import EVENTS
from ..records.redraws import WholeLines
from ..records.text import display_width, duration, harmless, padded, status_word
from ..runs.run import Run
from ..values import as_text, with_readable_scripts
from ..watch.grids import Grids
from ..watch.results import CUT_OFF
from .lines import STATES, Line, PlainLine, fitted, paragraph, result, split, state, styled

_TURN_SECONDS = 0.004
_MOST_LINES = 500_000
_DETAIL_LINES = 200
_LONGEST_UNFINISHED = 2000
_LOG_STYLES = {"stderr": "yellow", "print": "bold"}
_PATH_COLUMN = 16
_BAR = "    │ "


def _end_of(text: str, width: int) -> str:
    if display_width(text) <= width:
        return text
    text = text[-width:]
    while text and display_width(text) >= width:
        text = text[1:]
    return f"…{text}"


def _margin(path: str) -> str:
    return f"{padded(_end_of(path, _PATH_COLUMN), _PATH_COLUMN)} │ "


def cost(step: StepState) -> str:
    """How long a call took, or why it took no time."""
    return tr("reused") if step.reused else tr("cached") if step.cached else duration(step.duration_ms)


def undo_outcome(status: str) -> str:
    return tr("undone") if status == "succeeded" else tr("undo {status}", status=status_word(status))


class WatchedStep:
    def __init__(self, state: StepState) -> None:
        self.state = state
        self.children: dict[str, WatchedStep] = {}
        self.prints: deque[Line] = deque(maxlen=_MOST_LINES)
        self.log: deque[Line] = deque(maxlen=_DETAIL_LINES)
        self.note = ""

    def __call__(self, width: int) -> list[Line]:
        return [styled("  ", self.row(width - 2, with_wait=False))]

    def row(self, width: int, *, with_wait: bool = True) -> Text:
        """State, call path, action with its plugin or what it waits for, and time."""
        step = self.state
        note = cost(step) or self.note
        what = step.what if step.items is None else f"{say(step.what)} × {step.items}"
        if step.batch_reached:
            batch, batches = step.batch_reached
            what = tr(
                "{count} items, batch {batch} of {batches}", count=step.items, batch=batch, batches=batches
            )
        if step.worker:
            what = tr("{told} on {worker}", told=what, worker=step.worker)
        if step.undone:
            what = tr("{step}, {undone}", step=what, undone=undo_outcome(step.undone))
        what = step.waiting if with_wait and step.waiting else what
        room = min(width - 22, 90)
        path = _end_of(step.name, room // 2)
        if step.progress:
            what = f"{bar(step.progress, min(max(room // 8, 5), 12), '█', '░')} {say(in_words(step.progress))}".lstrip()
        line = styled(
            state("waiting" if step.waiting else step.status, 10),
            fitted(path, room // 2),
            (" " + fitted(what, room - room // 2 - 1), "cyan" if step.action else "dim"),
            (" " * max(9 - display_width(note), 1) + note, "dim"),
        )
        line.truncate(width)
        return line

    def details(self, margin: str, *, raw: bool = False) -> Iterator[Line]:
        step = self.state
        if step.cache_miss and not step.reused:
            yield PlainLine(tr("ran since {reason}", reason=step.cache_miss), "dim", margin)
        for label, value, display in (
            (tr("input"), with_readable_scripts(step.input), None),
            (tr("output"), step.output, step.display),
        ):
            if value and step.kind not in ("branch", "parallel"):
                yield PlainLine(label, "dim", margin)
                yield result(value, display, margin + "  ", raw=raw)


class Watched:
    """Events come through `take`, or else are read from the folder of a run that was started elsewhere."""

    def __init__(self, folder: Path | None = None) -> None:
        self.version = 0
        # Goes up when all is read anew, since the run's end has masked its record again.
        self.edition = 0
        self.folder = folder or Path()
        self._reads_folder = folder is not None
        self._own_run: Run | None = None
        self._next_turn: asyncio.TimerHandle | None = None
        self._waiting: deque[EventJson] = deque()
        self.take = self._waiting.append
        self._start_over()

    def _start_over(self) -> None:
        self.edition += 1
        self.progress = Progress(keep_inputs=True)
        self.steps: dict[str, WatchedStep] = {}
        # Each line of the log, with its call path.
        self.log: list[tuple[str, PlainLine]] = []
        self.grids = Grids()
        self.dropped = 0
        # How far events.jsonl has been read, and which file had that name then.
        self._offset = self._inode = 0
        self._top: dict[str, WatchedStep] = {}
        # By holder: the steps that a resumed run copied before their holder had started.
        self._early: dict[str, list[str]] = {}
        self._notices: list[Line] = []
        # The recap of the last loop that had one.
        self.recap: list[Line] = []
        self._unfinished: dict[tuple[str, str], WholeLines] = {}
        self._drawn: tuple[object, list[Line]] = (None, [])

    def belong_to(self, run: Run) -> None:
        """`run` is the one whose events come through `take`."""
        self.folder, self._own_run = run.record.folder, run

    @property
    def id(self) -> str:
        return self.folder.name

    @property
    def workflow(self) -> str:
        return self.progress.started.workflow if self.progress.started else ""

    @property
    def is_live(self) -> bool:
        return self.progress.status in LIVE

    def catch_up(self) -> None:
        """Take the events that are waiting, in short turns, so that keys are answered in between."""
        if self._next_turn is None:
            self._take_a_turn()

    def _take_a_turn(self) -> None:
        self._next_turn, deadline = None, time.perf_counter() + _TURN_SECONDS
        while self._waiting or self._read_more():
            self._apply(self._waiting.popleft())
            self.version += 1
            if time.perf_counter() > deadline:
                self._next_turn = asyncio.get_running_loop().call_later(_TURN_SECONDS, self._take_a_turn)
                return

    def _read_more(self) -> bool:
        if (run := self._own_run) and run.done:
            self._own_run, self._reads_folder = None, run.record.has_late_secrets
        if not self._reads_folder:
            return False
        # Asked before reading, so that a run which ends in between is not taken for dead.
        alive = status_of(self.folder) in LIVE
        try:
            with open(self.folder / EVENTS, "rb") as file:
                if (inode := os.fstat(file.fileno()).st_ino) != self._inode:
                    self._start_over()
                    self._inode = inode
                file.seek(self._offset)
                lines = [line for line in file.readlines(1 << 17) if line.endswith(b"\n")]
            self._waiting += map(json.loads, lines)
        except (OSError, ValueError) as error:
            lines, alive = [], False
            self._notices += paragraph(
                phrase("The record cannot be read further: {error}", error=error), "red", "  "
            )
        self._offset += sum(map(len, lines))
        if not self._waiting and not alive:
            self._reads_folder = False
            if self.is_live:
                self.progress.interrupt()
            self.version += 1
        return bool(self._waiting)

    def _apply(self, entry: EventJson) -> None:
        try:
            event = from_json(entry["type"], entry)
        except (ValueError, KeyError, TypeError) as error:
            self._notices += paragraph(
                phrase("A line of the record is left out: {error}", error=error), "red", "  "
            )
            return
        step = self.progress.apply(event)
        path = step.call_path if step else ""
        if isinstance(event, Logged):
            self._logged(event)
        elif step and isinstance(event, StepStarted):
            self._place(step)
        elif step and isinstance(event, StepRetrying):
            self.steps[path].note = tr(
                "try {attempt}/{attempts}", attempt=event.attempt + 1, attempts=event.attempts
            )
            if event.polling:
                self._add(
                    path,
                    "log",
                    [
                        tr(
                            "Waiting after attempt {attempt}: {reason}",
                            attempt=event.attempt,
                            reason=step.waiting,
                        )
                    ],
                )
            else:
                self._add(
                    path,
                    "stderr",
                    [
                        tr(
                            "Attempt {attempt} failed: {message}",
                            attempt=event.attempt,
                            message=event.error.message,
                        )
                    ],
                )
        elif step and isinstance(event, StepWaiting) and step.waiting:
            self._add(path, "log", [tr("Waiting: {reason}", reason=step.waiting)])
        elif isinstance(event, QuestionChanged | RunStopping):
            self._add(path, "log", split(harmless(event.told)))
        elif isinstance(event, StepEnded):
            if step and step.items and (recap := recap_of(self.progress, step)):
                self.steps[path].prints.extend(PlainLine(line, "", _BAR) for line in recap.lines())
                self._add(path, "print", recap.lines())
                # The page of a run has little room for it, so what went wrong comes first.
                # english
                rows = sorted(recap.rows, key=lambda row: (not row.note, row.status != "not started"))
                self.recap = [PlainLine(line, "", "  ") for line in evolve(recap, rows=rows).lines()]
            for stream in ("stdout", "stderr"):
                if (lines := self._unfinished.pop((path, stream), None)) and (rest := lines.close()):
                    self._add(path, stream, split(rest))

    def _place(self, step: StepState) -> None:
        path, shown = step.call_path, WatchedStep(step)
        self.grids.note_loop(step)
        self.grids.note_step(path)
        holder = path.rpartition("/" if step.index is None else "[")[0]
        parent = self.steps.get(holder)
        self.steps[path] = (parent.children if parent else self._top)[path] = shown
        if holder and not parent:
            self._early.setdefault(holder, []).append(path)
        shown.children = {early: self._top.pop(early) for early in self._early.pop(path, ())}

    def _logged(self, event: Logged) -> None:
        path = event.call_path
        if event.progress:
            return
        if stream := event.stream:
            lines = self._unfinished.setdefault((path, stream), WholeLines(_LONGEST_UNFINISHED))
            if text := lines.feed(event.message):
                self._add(path, stream, split(text))
            return
        text = harmless(event.message)
        if event.audience == "user":
            shown = self.steps[path].prints if path in self.steps else self._notices
            shown.extend(paragraph(text, "", _BAR))
            shown.extend([result(event.data, None, _BAR)] if event.data is not None else [])
            self._add(path, "print", split(text))
        else:
            self._add(
                path, "log", split(text + (f" {as_text(event.data)}" if event.data is not None else ""))
            )

    def _add(self, path: str, stream: str, lines: list[str]) -> None:
        style, margin = _LOG_STYLES.get(stream, ""), _margin(self.progress.name_of(path))
        self.log += [(path, PlainLine(line, style, margin)) for line in lines]
        if len(self.log) > _MOST_LINES:
            self.dropped += len(self.log) - _MOST_LINES // 2
            self.log = self.log[-_MOST_LINES // 2 :]
        if stream != "print" and path in self.steps:
            self.steps[path].log += [PlainLine(line, style or "dim", _BAR) for line in lines[-_DETAIL_LINES:]]

    def unfinished_lines(self) -> list[tuple[str, PlainLine]]:
        return [
            (path, PlainLine(text, _LOG_STYLES.get(stream, ""), _margin(self.progress.name_of(path))))
            for (path, stream), lines in self._unfinished.items()
            if (text := lines.unfinished)
        ]

    def in_order(self) -> list[WatchedStep]:
        """Each step, followed by those inside it."""
        found: list[WatchedStep] = []
        pending = list(reversed(self._top.values()))
        while pending:
            found.append(step := pending.pop())
            pending += reversed(step.children.values())
        return found

    @property
    def _waits(self) -> bool:
        return self.progress.status == "running" and bool(self.progress.waiting)

    def standstill(self) -> list[Line]:
        """Why nothing happens: the workflow waits for its lock, or its process is gone."""
        if self._waits:
            return paragraph(tr("Waiting {reason}", reason=self.progress.waiting), "cyan", "  ")
        return paragraph(CUT_OFF, "yellow", "  ") if self.progress.status == "interrupted" else []

    def verdict(self) -> Text:
        status = "waiting" if self._waits else self.progress.status
        sign, colour = STATES.get(status, ("·", ""))
        told = f"{self.workflow} {say(status_word(status))}"
        if ended := self.progress.ended:
            told = tr("{verdict} in {duration}", verdict=told, duration=duration(ended.duration_ms))
        return styled((f"{sign} {told}", f"bold {colour}"))

    def ending(self) -> list[Line]:
        """Each error once, however deep it lay, or the reason for a stop."""
        ended = self.progress.ended
        lines = paragraph((ended.reason if ended else None) or "", "cyan", "  ")
        for error in ended.errors if ended else ():
            lines += paragraph(failures.trail(self.progress, self.workflow, error), "bold red", "  ")
            lines += paragraph(failures.explanation(self.progress, error), "red", "    ")
        return lines

    def output(self, margin: str, *, raw: bool = False) -> list[Line]:
        ended = self.progress.ended
        return [result(ended.output, ended.display, margin, raw=raw)] if ended and ended.output else []

    def summary(self, *, details: bool) -> list[Line]:
        """The run as the main panel shows it."""
        if self._drawn[0] != (self.version, details):
            lines: list[Line] = [styled((self.workflow, "bold"), (f"  {self.id}", "dim")), *self._notices]
            for step in self.in_order():
                lines.append(step)
                if details:
                    lines += step.details("    ")
                    lines += step.log
                    for stream in ("stdout", "stderr"):
                        if joined := self._unfinished.get((step.state.call_path, stream)):
                            lines += paragraph(joined.unfinished, _LOG_STYLES.get(stream, "dim"), _BAR)
                lines += step.prints
                lines += paragraph(step.state.waiting, "cyan", _BAR) if step.state.waiting else ()
                if step.state.allowed and step.state.error:
                    lines += paragraph(
                        phrase("Allowed to fail: {message}", message=step.state.error.message),
                        "yellow",
                        "    ",
                    )
            self._drawn = (
                (self.version, details),
                [*lines, self.verdict(), *self.ending(), *self.output("  "), ""],
            )
        return self._drawn[1]
