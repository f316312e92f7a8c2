"""The one fold from events to step states. run.md, result.json and every screen read it."""

from __future__ import annotations

import re
from bisect import bisect_left
from typing import Any, assert_never

from attrs import define, evolve

from fishtools_sdk.words import phrase, term

from ..events import (
    UNDO,
    Event,
    Logged,
    QuestionChanged,
    RunEnded,
    RunError,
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
from ..values import JsonObject
from .text import one_line

# How much of the end of each stream a failure can quote from.
_TAIL = 4000
_LONGEST_LABEL = 60
_KINDS: dict[str, str] = {
    "steps": term("kind of step", "group"),
    "branch": term("kind of step", "branch"),
    "parallel": term("kind of step", "parallel"),
    "stop": term("kind of step", "stop"),
}


def short_label(label: str) -> str:
    return one_line(label, _LONGEST_LABEL)


@define(eq=False, repr=False)
class StepState:
    call_path: str
    # The call path as screens show it, with labels in place of the items' numbers.
    name: str
    status: str
    action: str | None
    workflow: str | None
    kind: str
    index: int | None
    label: str | None
    title: str
    depends_on: tuple[str, ...]
    items: int | None
    labels: list[str] | None
    batch: int | None
    reused: bool
    worker: str | None
    # Of a loop in batches: the number of the batch that it has come to, and how many there are.
    batch_reached: tuple[int, int] | None = None
    allowed: bool = False
    cached: bool = False
    unreachable: bool = False
    input: JsonObject | None = None
    output: Any = None
    display: JsonObject | None = None
    error: RunError | None = None
    reason: str | None = None
    cache_miss: str | None = None
    masked: list[str] | None = None
    duration_ms: float | None = None
    stdout: str = ""
    stderr: str = ""
    # What a running step waits for.
    waiting: str = ""
    # How the `undo` of this step, or the worst one of this item, has ended.
    undone: str | None = None
    # The latest sample of `step.progress`, while the step runs.
    progress: Logged | None = None

    def hear(self, event: Logged) -> None:
        if event.stream == "stdout":
            self.stdout = (self.stdout + event.message[-_TAIL:])[-_TAIL:]
        elif event.stream == "stderr":
            self.stderr = (self.stderr + event.message[-_TAIL:])[-_TAIL:]
        elif event.progress and self.status == "running":
            self.progress = event

    def close(self, closing: StepEnded) -> None:
        self.status, self.duration_ms, self.output = closing.status, closing.duration_ms, closing.output
        self.masked, self.display = closing.masked, closing.display
        self.cached, self.cache_miss = closing.cached, closing.cache_miss
        self.waiting, self.progress = "", None
        if closing.status == "succeeded":
            self.stdout = self.stderr = ""
        else:
            # The exceptions would keep their frames alive.
            self.error = closing.error and evolve(closing.error, chain=())
            self.reason, self.allowed = closing.reason, closing.allowed

    @property
    def what(self) -> str:
        """The action, the sub-workflow or the kind of group."""
        if self.call_path.endswith(UNDO):
            return term("kind of step", "undo")
        if self.workflow:
            return phrase("workflow {name}", name=self.workflow)
        return self.action or _KINDS.get(self.kind, self.kind)


class Progress:
    """A run as far as its events have told. Inputs are kept only on request, since they can be large."""

    def __init__(self, *, keep_inputs: bool = False) -> None:
        self.status = "running"
        self.started: RunStarted | None = None
        self.ended: RunEnded | None = None
        self.steps: dict[str, StepState] = {}
        # The open questions, by number.
        self.questions: dict[int, QuestionChanged] = {}
        # What the run's own workflow waits for, such as its lock.
        self.waiting = ""
        self._keep_inputs = keep_inputs
        # By loop in batches, the indexes of the items that are not skipped, once one of those has started.
        self._batched: dict[str, list[int]] = {}
        # By holder, the reused steps. A resumed run copies them before their holders have started.
        self._reused: dict[str, list[str]] = {}
        self.has_failures = self._has_labels = False
        # The calls that failed because a host could not be reached.
        self._unreachable: set[str] = set()

    def _place_reused_under(self, holder: str) -> None:
        pending = self._reused.pop(holder, [])[::-1]
        while pending:
            path = pending.pop()
            if path in self.steps:
                self.steps[path] = step = self.steps.pop(path)
                step.name = self.name_of(path)
            pending += self._reused.pop(path, [])[::-1]

    def apply(self, event: Event) -> StepState | None:
        """Take one event. Returns the state of the step that it is about, if any."""
        step = None
        # A class pattern is slow, and nearly all events are of these two.
        if isinstance(event, StepStarted):
            return self._open(event)
        if isinstance(event, StepEnded):
            if step := self.steps.get(event.call.call_path):
                step.close(event)
                if step.error:
                    self._note_cause(step, step.error)
                if event.call.step_id == UNDO:
                    self._note_undo(step)
            return step
        match event:
            case Logged():
                if step := self.steps.get(event.call_path):
                    step.hear(event)
            case StepDispatched():
                if step := self.steps.get(event.call.call_path):
                    step.worker = event.worker
            case StepRetrying():
                if step := self.steps.get(event.call.call_path):
                    self._start_over(step)
                    step.waiting = one_line(event.error.message) if event.polling else ""
            case StepWaiting():
                if step := self.steps.get(event.call.call_path):
                    step.waiting = one_line(event.reason)
                elif not event.call.call_path:
                    self.waiting = one_line(event.reason)
            case QuestionChanged():
                step = self._note_question(event)
            case RunStopping():
                self.status = "stopping"
            case RunStarted():
                self.started = event
            case RunEnded():
                self.ended, self.status = event, event.status
            case WorkflowStarted() | WorkflowEnded() | ServiceChanged():
                pass
            case _:
                assert_never(event)
        return step

    def interrupt(self) -> None:
        """The record ends here, so nothing in it runs or waits any more."""
        self.status, self.waiting = "interrupted", ""
        for step in self.steps.values():
            if step.status == "running":
                step.status, step.waiting, step.progress = "interrupted", "", None

    def _note_question(self, event: QuestionChanged) -> StepState | None:
        if event.status == "asked":
            self.questions[event.question] = event
        else:
            self.questions.pop(event.question, None)
        if self.status in ("running", "waiting"):
            self.status = "waiting" if self.questions else "running"
        if step := self.steps.get(event.call_path):
            step.waiting = one_line(event.message)
        return step

    def _open(self, opening: StepStarted) -> StepState:
        call = opening.call
        step = StepState(
            call.call_path,
            call.call_path,
            "running" if opening.status == "started" else "skipped",
            call.action,
            call.workflow,
            opening.kind,
            opening.index,
            opening.label,
            opening.title,
            opening.depends_on,
            opening.items,
            opening.labels,
            opening.batch,
            opening.reused,
            opening.worker,
        )
        if self._keep_inputs:
            step.input = opening.input
        self.steps[step.call_path] = step
        if self._has_labels or step.label is not None:
            self._has_labels = True
            step.name = self.name_of(step.call_path)
        if step.batch:
            self._batched[step.call_path] = []
        elif self._batched and step.index is not None and step.status == "running" and not step.reused:
            self._note_batch(step.call_path.rpartition("[")[0], step.index)
        if step.reused:
            holder = step.call_path.rpartition("/" if step.index is None else "[")[0]
            self._reused.setdefault(holder, []).append(step.call_path)
        elif self._reused:
            self._place_reused_under(step.call_path)
        return step

    def _note_batch(self, path: str, index: int) -> None:
        loop = self.steps.get(path)
        if not (loop and loop.batch):
            return
        if not (chosen := self._batched[path]):
            # Items are skipped before any starts, and fill no place in a batch.
            items = enumerate(self.steps.get(f"{path}[{at}]") for at in range(loop.items or 0))
            chosen += (at for at, item in items if not item or item.status != "skipped")
        loop.batch_reached = bisect_left(chosen, index) // loop.batch + 1, -(-len(chosen) // loop.batch)

    def name_of(self, path: str) -> str:
        """A call path as screens show it."""

        def labelled(number: re.Match[str]) -> str:
            item = self.steps.get(path[: number.end()])
            return f"[{short_label(item.label)}]" if item and item.label else number[0]

        return re.sub(r"\[\d+\]", labelled, path) if self._has_labels else path

    def unstarted_item_around(self, path: str) -> str:
        """The innermost item around a reused step that is still to start, and to give its label, or ""."""
        items = (path[: number.end()] for number in re.finditer(r"\[\d+\]", path))
        return max((item for item in items if item not in self.steps), default="", key=len)

    def _note_cause(self, step: StepState, error: RunError) -> None:
        self.has_failures = True
        if type(error.details) is dict and error.details.get("unreachable"):
            self._unreachable.add(step.call_path)
        step.unreachable = error.call_path in self._unreachable

    def _note_undo(self, undo: StepState) -> None:
        path = undo.call_path.rpartition("/")[0]
        for step in map(self.steps.get, (path, path[: path.rfind("]") + 1])):
            if step and step.undone in (None, "succeeded"):
                step.undone = undo.status

    def _start_over(self, step: StepState) -> None:
        step.stdout, step.stderr, step.progress = "", "", None
        if step.kind != "action":
            for path in [path for path in self.steps if path.startswith(step.call_path + "/")]:
                del self.steps[path]

    def trail(self, call_path: str) -> list[StepState]:
        """The steps from the entry workflow down to this one."""
        parts = call_path.split("/")
        paths = ("/".join(parts[: depth + 1]) for depth in range(len(parts)))
        return [self.steps[path] for path in paths if path in self.steps]

    def critical_path(self) -> set[str]:
        """In each DAG, the chain of dependent steps that took longest."""
        longest: dict[str, tuple[float, str | None]] = {}
        groups = {path.rpartition("/")[0] for path, step in self.steps.items() if step.depends_on}
        ends: dict[str, str] = {}
        # A step starts after its parents, so one pass in order of starting is enough.
        for path, step in self.steps.items() if groups else ():
            group = path.rpartition("/")[0]
            if group in groups and step.index is None:
                parents = [parent for id in step.depends_on if (parent := f"{group}/{id}") in longest]
                before = max(parents, key=lambda parent: longest[parent][0], default=None)
                longest[path] = (step.duration_ms or 0) + (longest[before][0] if before else 0), before
                if group not in ends or longest[path][0] >= longest[ends[group]][0]:
                    ends[group] = path
        critical = set()
        for last in ends.values():
            link: str | None = last
            while link:
                critical.add(link)
                link = longest[link][1]
        return critical
