"""The one fold from events to step states. run.md, result.json and every screen read it."""

from __future__ import annotations

from typing import Any

Event = dict[str, Any]

_STDERR_TAIL = 4000
CLOSING = {f"step.{status}": status for status in ("succeeded", "failed", "cancelled", "stopped")}


class StepState:
    __slots__ = (
        *("action", "allowed", "call_path", "depends_on", "duration_ms", "error", "index", "input", "items"),
        *("kind", "masked", "output", "reason", "reused", "status", "stderr", "display", "title", "workflow"),
        "worker",
    )

    def __init__(self, opening: Event, status: str) -> None:
        get = opening.get
        self.call_path: str = opening["callPath"]
        self.kind: str = opening["kind"]
        self.action: str | None = get("action")
        self.workflow: str | None = get("workflow")
        self.title: str = get("title", "")
        self.index: int | None = get("index")
        self.items: int | None = get("items")
        self.depends_on: list[str] | None = get("dependsOn")
        self.reused: bool = get("reused", False)
        self.worker: str | None = get("worker")
        self.status = status
        self.input: Any = None
        self.output: Any = None
        self.display: dict[str, Any] | None = None
        self.error: dict[str, Any] | None = None
        self.reason: str | None = None
        self.allowed = False
        self.masked: list[str] | None = None
        self.duration_ms: float | None = None
        self.stderr = ""

    @property
    def what(self) -> str:
        """The action, the sub-workflow or the kind of group."""
        return self.action or (f"workflow {self.workflow}" if self.workflow else self.kind)


class Progress:
    """A run as far as its events have told. Inputs are kept only on request, since they can be large."""

    def __init__(self, *, keep_inputs: bool = False) -> None:
        self.status = "running"
        self.started: Event = {}
        self.steps: dict[str, StepState] = {}
        self._keep_inputs = keep_inputs
        # A resumed run copies these first of all, before the steps that hold them have started.
        self._reused: dict[str, list[str]] = {}

    def _place_reused_under(self, holder: str) -> None:
        pending = self._reused.pop(holder, [])[::-1]
        while pending:
            path = pending.pop()
            if path in self.steps:
                self.steps[path] = self.steps.pop(path)
            pending += self._reused.pop(path, [])[::-1]

    def apply(self, event: Event) -> StepState | None:
        """Take one event. Returns the state of the step that it is about, if any."""
        kind = event["type"]
        if kind == "step.started" or kind == "step.skipped":
            opened = StepState(event, "running" if kind == "step.started" else "skipped")
            if self._keep_inputs:
                opened.input = event.get("input")
            self.steps[opened.call_path] = opened
            if opened.reused:
                holder = opened.call_path.rpartition("/" if opened.index is None else "[")[0]
                self._reused.setdefault(holder, []).append(opened.call_path)
            elif self._reused:
                self._place_reused_under(opened.call_path)
            return opened
        step = self.steps.get(event.get("callPath", ""))
        if step is None:
            if kind == "run.started":
                self.started = event
            elif kind.startswith("run."):
                self.status = kind.removeprefix("run.")
        elif status := CLOSING.get(kind):
            step.status = status
            step.duration_ms = event["durationMs"]
            step.masked = event.get("masked")
            step.output, step.display = event.get("output"), event.get("display")
            if status == "succeeded":
                step.stderr = ""
            else:
                step.error, step.reason = event.get("error"), event.get("reason")
                step.allowed = event.get("allowed", False)
        elif kind == "log" and event.get("stream") == "stderr":
            step.stderr = (step.stderr + event["message"][-_STDERR_TAIL:])[-_STDERR_TAIL:]
        elif kind == "step.dispatched":
            step.worker = event["worker"]
        elif kind == "step.retrying":
            step.stderr = ""
            if step.kind != "action":
                for path in [path for path in self.steps if path.startswith(step.call_path + "/")]:
                    del self.steps[path]
        return step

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
                parents = [parent for id in step.depends_on or () if (parent := f"{group}/{id}") in longest]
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
