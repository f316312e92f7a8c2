"""A run as rows and log lines to draw. The fold gives the states, and the plan the steps still to come."""

from __future__ import annotations

from collections.abc import Iterable
from datetime import datetime
from typing import Unpack

from attrs import asdict

from fishtools_sdk.words import phrase, say, term

from ..events import (
    UNDO,
    Event,
    Logged,
    QuestionChanged,
    RunStarted,
    RunStopping,
    ServiceChanged,
    StepEnded,
    StepRetrying,
    StepStarted,
    StepWaiting,
)
from ..records.bars import in_words, share_done
from ..records.event_json import Stamp
from ..records.progress import Progress, StepState, short_label
from ..records.recap import recap_of
from ..records.redraws import harmless_frames
from ..records.text import harmless
from ..values import encode
from ..workflow.language.kinds.workflow import CallWorkflow
from ..workflow.language.options.foreach import Foreach
from ..workflow.language.plan import Plan, Step
from .grids import Grids
from .views import BoardChanges, ProgressBar, Row, question_view

_LONGEST_DATA = 2000


class Board:
    """Without a plan, a step has a row once it starts. What was inside a finished step is forgotten."""

    def __init__(self, plan: Plan | None, after: int) -> None:
        self._plan = plan
        self._after = after
        self._progress = Progress()
        self._seq = 0
        self._began = 0
        self._rows: dict[str, Row] = {}
        self._members: dict[str, list[str]] = {}
        self._planned: dict[str, Step] = {}
        self._changed: dict[str, Row] = {}
        self._emptied: list[str] = []
        self._logs: list[list[str]] = []
        self._grids = Grids()
        self._grids_told = 0

    def take(self, events: Iterable[tuple[Stamp, Event]]) -> BoardChanges:
        """What these events change, if they come after `after`."""
        for stamp, event in events:
            self._apply(stamp, event)
        changes = BoardChanges(
            seq=max(self._seq, self._after),
            status=self._progress.status,
            waiting=self._progress.waiting,
            grids=self._grids.all() if self._grids.version != self._grids_told else None,
            questions=list(map(question_view, self._progress.questions.values())),
            emptied=self._emptied,
            steps=list(self._changed.values()),
            logs=self._logs,
        )
        self._emptied, self._changed, self._logs = [], {}, []
        self._grids_told = self._grids.version
        return changes

    def _apply(self, stamp: Stamp, event: Event) -> None:
        self._seq = stamp["seq"]
        if self._seq > self._after and (line := _log_line(event)):
            path, kind, text = line
            self._logs.append(
                [
                    stamp["time"],
                    path,
                    kind,
                    harmless_frames(text) if kind.startswith("std") else harmless(text),
                ]
            )
        if isinstance(event, Logged):
            if event.progress and event.call_path in self._rows:
                self._update(
                    event.call_path, progress=ProgressBar(share=share_done(event), text=in_words(event))
                )
            return
        state = self._progress.apply(event)
        if isinstance(event, RunStarted):
            self._began = _milliseconds(stamp)
            if self._plan:
                self._expect_workflow(self._plan.entry, "")
        elif state and isinstance(event, StepStarted):
            self._open(state, event, stamp)
        elif state and isinstance(event, StepEnded):
            if self._seq > self._after and state.items and (recap := recap_of(self._progress, state)):
                self._logs.append([stamp["time"], state.call_path, "log", "\n".join(recap.lines())])
                self._update(state.call_path, recap=asdict(recap))
            self._close(state)
        elif state and isinstance(event, StepWaiting | QuestionChanged):
            self._update(state.call_path, waiting=state.waiting)
        elif state and isinstance(event, StepRetrying):
            attempt, attempts = event.attempt + 1, event.attempts
            self._update(
                state.call_path, attempt=attempt, attempts=attempts, progress=None, waiting=state.waiting
            )
            if state.kind != "action":
                self._start_over(state.call_path)

    def _update(self, path: str, **fields: Unpack[Row]) -> None:
        if path not in self._rows:
            self._members.setdefault(fields["parent"], []).append(path)
            self._grids.note_step(path)
        self._rows[path] = self._rows.get(path, Row()) | fields
        if self._seq > self._after:
            self._changed[path] = self._rows[path]

    def _close(self, state: StepState) -> None:
        path = state.call_path
        # Only states are drawn, and outputs can be large.
        state.output = None
        self._update(path, status=state.status, durationMs=state.duration_ms, allowed=state.allowed)
        if state.cached:
            self._update(path, cached=True)
        elif state.cache_miss:
            self._update(path, cacheMiss=state.cache_miss)
        if state.unreachable:
            self._update(path, unreachable=True)
        members = self._members.get(path, ())
        if state.kind == "parallel" and any(self._rows[member]["dependsOn"] for member in members):
            for member in self._progress.critical_path().intersection(members):
                self._update(member, critical=True)
        self._forget_inside(path)

    def _forget_inside(self, parent: str) -> None:
        for path in self._members.pop(parent, ()):
            self._forget_inside(path)
            for table in (self._rows, self._planned, self._progress.steps):
                table.pop(path, None)

    def _start_over(self, parent: str) -> None:
        self._forget_inside(parent)
        if self._seq > self._after:
            self._emptied.append(parent)
            self._changed = {
                path: row for path, row in self._changed.items() if not path.startswith(f"{parent}/")
            }
        self._expect_inside(parent)

    def _open(self, state: StepState, event: StepStarted, stamp: Stamp) -> None:
        path, is_item = state.call_path, state.index is not None
        parent = path.rpartition("[" if is_item else "/")[0]
        self._update(
            path,
            callPath=path,
            parent=parent,
            kind=state.kind,
            what=state.what if event.call.step_id == UNDO else state.action or state.workflow or state.what,
            title=state.title,
            dependsOn=list(state.depends_on),
            items=state.items,
            reused=state.reused,
            status=state.status,
            startMs=_milliseconds(stamp) - self._began,
        )
        if state.label:
            self._update(path, label=short_label(state.label))
        self._grids.note_loop(state)
        if is_item and (loop := self._progress.steps.get(parent)) and loop.batch_reached:
            self._update(parent, batch=loop.batch_reached)
        if is_item and parent in self._planned:
            self._planned[path] = self._planned[parent].without(Foreach)
        step = self._planned.get(path)
        if step and state.status == "skipped":
            self._skip(path, step.children())
        elif step:
            if is_item or state.kind == "workflow":
                self._expect_inside(path)
            for inner in step.body.lists() if event.branch else ():
                self._skip(path, inner.steps if inner.side != event.branch else ())

    def _skip(self, parent: str, steps: Iterable[Step]) -> None:
        for step in steps:
            if (path := f"{parent}/{step.id}") in self._rows:
                self._update(path, status="skipped")
                self._skip(path, step.children())

    def _expect_workflow(self, key: str, parent: str) -> None:
        assert self._plan
        self._expect(self._plan.workflows[key].steps, parent, "")
        self._expect(self._plan.workflows[key].final_steps, parent, "finally")

    def _expect_inside(self, path: str) -> None:
        step = self._planned.get(path)
        # The steps inside a foreach belong to its items.
        body = step.body if step and not Foreach.of(step) else None
        if isinstance(body, CallWorkflow):
            self._expect_workflow(body.path, path)
        for inner in body.lists() if body else ():
            self._expect(inner.steps, path, inner.side)

    def _expect(self, steps: Iterable[Step], parent: str, side: str) -> None:
        assert self._plan
        for step in steps:
            path = f"{parent}/{step.id}" if parent else step.id
            kind, id = step.body.key, step.body.identify(path, step.id)
            self._planned[path] = step
            # A resumed run tells of the steps that it reuses before their sub-workflow starts.
            if path in self._rows:
                self._update(path, side=side)
                continue
            self._update(
                path,
                callPath=path,
                parent=parent,
                side=side,
                kind="foreach" if Foreach.of(step) else kind,
                what=id.action or id.workflow or (term("kind of step", "group") if kind == "steps" else kind),
                title=step.title,
                dependsOn=list(step.depends_on),
                status="pending",
            )
            # A sub-workflow's steps wait for its start: calls of calls can be exponentially many.
            if kind != "workflow":
                self._expect_inside(path)


def _milliseconds(stamp: Stamp) -> int:
    return round(datetime.fromisoformat(stamp["time"]).timestamp() * 1000)


def _log_line(event: Event) -> tuple[str, str, str] | None:
    """The call path, kind and text of an event that belongs in a log. Only a process's text may end mid-line."""
    match event:
        case Logged(stream=str(stream)):
            return event.call_path, stream, event.message
        case Logged(progress=None):
            kind = "warning" if event.level == "warning" else "print" if event.audience == "user" else "log"
            data = "" if event.data is None else f"  {_cut(encode(event.data))}"
            return event.call_path, kind, say(event.message) + data
        case QuestionChanged():
            return event.call_path, "log", event.told
        case RunStopping():
            return "", "warning", event.told
        case StepWaiting() if event.reason and event.call.call_path:
            return event.call.call_path, "log", phrase("Waiting: {reason}", reason=event.reason)
        case StepRetrying(polling=True):
            told = phrase(
                "Waiting after attempt {attempt} of {attempts}: {reason}",
                attempt=event.attempt,
                attempts=event.attempts,
                reason=event.error.message,
            )
            return event.call.call_path, "log", told
        case StepRetrying():
            told = phrase(
                "Attempt {attempt} of {attempts} failed: {reason}",
                attempt=event.attempt,
                attempts=event.attempts,
                reason=event.error.message,
            )
            return event.call.call_path, "warning", told
        # The steps around a failure only point at it.
        case StepEnded(status="failed", call=call, error=error) if (
            error and error.call_path == call.call_path
        ):
            return call.call_path, "error", error.message
        case ServiceChanged(status="failed", error=error) if error:
            return "", "error", error.message
    return None


def _cut(text: str) -> str:
    return text[:_LONGEST_DATA] + "…" * (len(text) > _LONGEST_DATA)
