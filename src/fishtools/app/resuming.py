"""Prepares `resume`: reads the old record, and works out what the new run takes from it."""

from __future__ import annotations

from pathlib import Path
from typing import Any, NamedTuple

from ..errors import Problem, Refused
from ..files import absolute
from ..runlog.history import History, read_events
from ..runlog.masking import Masked, Masker
from ..runlog.progress import CLOSING, Event
from ..workflow.library import Library
from ..workflow.outcome import Outcome
from ..workflow.reuse import Recorded, plan_reuse
from .inputs import Given, read_inputs
from .launching import input_shape, origin_of
from .planning import plan_call, plan_workflow
from .plugin_set import PluginSet
from .run import Prepared

_ENVELOPE = ("seq", "time", "level", "type", "runId", "transactions")


class Resumption(NamedTuple):
    outcomes: dict[str, Outcome]
    # Copied into the new record first of all, so that it can be resumed in its turn.
    events: list[tuple[str, Event]]


class _OldRun:
    def __init__(self, folder: Path) -> None:
        self.started: Event = {}
        self.openings: dict[str, Event] = {}
        self.closings: dict[str, Event] = {}
        # For each transaction: "committing", "committed" or "undone".
        self.transactions: dict[str, str] = {}
        self.copied = 0
        for event in read_events(folder):
            self._take(event)

    def _take(self, event: Event) -> None:
        kind, path = event["type"], event.get("callPath", "")
        self.copied += bool(event.get("reused"))
        if kind == "run.started":
            self.started = event
        elif kind in ("step.started", "step.skipped"):
            self.openings[path] = event
            self.closings.pop(path, None)
        elif kind == "step.retrying" and "action" not in event:
            for inner in [inner for inner in self.openings if inner.startswith(f"{path}/")]:
                del self.openings[inner]
                self.closings.pop(inner, None)
        elif kind.startswith("service.") and "outcome" in event:
            kept = event["outcome"] in ("succeeded", "stopped") and kind != "service.failed"
            state = "committing" if kind == "service.stopping" else "committed"
            self.transactions[event["service"]] = state if kept else "undone"
        if kind in CLOSING or kind == "step.skipped":
            self.closings[path] = event

    def recorded(self) -> dict[str, Recorded]:
        found = {}
        for path, opening in self.openings.items():
            closing = self.closings.get(path, {})
            states = {self.transactions.get(name, "undone") for name in closing.get("transactions", ())}
            found[path] = Recorded(
                hash=opening["hash"],
                finished=closing.get("type") in ("step.succeeded", "step.skipped")
                or closing.get("allowed", False),
                undone=bool(states - {"committed"}),
                in_doubt="committing" in states,
                masked=[
                    tuple(place.split(".")[1:])
                    for place in closing.get("masked", ())
                    if place.startswith("output")
                ],
                items=opening.get("items"),
                side=opening.get("branch"),
            )
        return found

    def resumption(self, reused: list[str], copied: set[str]) -> Resumption:
        outcomes = {}
        for path in reused:
            closing = self.closings[path]
            output = _with_masks(closing.get("output"), "output", set(closing.get("masked", ())))
            outcomes[path] = Outcome(closing["type"].removeprefix("step."), output, closing.get("error"))
        tables = (self.openings, self.closings)
        events = {event["seq"]: event for path in copied for table in tables if (event := table.get(path))}
        # What was cut short inside a finished step would have no closing event.
        whole = [event for _, event in sorted(events.items()) if event["callPath"] in self.closings]
        copies = [
            (e["type"], {k: v for k, v in e.items() if k not in _ENVELOPE} | {"reused": True}) for e in whole
        ]
        return Resumption(outcomes, copies)


def _with_masks(value: Any, path: str, masked: set[str]) -> Any:
    """Mark what was masked, so that the new record lists it too wherever it is passed on."""
    if not masked:
        return value
    if type(value) is dict:
        return {key: _with_masks(item, f"{path}.{key}", masked) for key, item in value.items()}
    if type(value) is list:
        return [_with_masks(item, f"{path}.{index}", masked) for index, item in enumerate(value)]
    return Masked(value) if path in masked else value


def prepare_resume(
    plugins: PluginSet, history: History, run_id: str, start_at: str | None, given: Given, start_dir: Path
) -> Prepared:
    summary = history.find(run_id)
    run_id, status = summary["runId"], summary["status"]
    if status == "running":
        raise Refused(f"The run {run_id} is still running")
    if status in ("succeeded", "stopped") and start_at is None:
        raise Refused(
            Problem(
                f"The run {run_id} {status}, so there is nothing to resume",
                hint="To repeat a part, give --from STEP.",
            )
        )
    old = _OldRun(Path(summary["runDir"]))
    started, project = old.started, plugins.catalog.project
    if old.copied < started.get("copiedEvents", 0):
        hint = f"Resume {started['resumedFrom']} again instead."
        raise Refused(Problem(f"The run {run_id} was cut before it had copied what it reuses", hint=hint))
    if started["file"]:
        library = Library(project)
        path = absolute(started["file"], project.root)
        planned = plan_workflow(
            plugins, library, library.locate(str(path) if path.exists() else started["workflow"], path)
        )
    else:
        planned = plan_call(plugins, started["workflow"])
    shape, masker = input_shape(plugins, planned), Masker()
    places = [place for place in started.get("masked", ()) if place.startswith("inputs.")]
    secret = [
        name
        for name in started["inputs"]
        if any(f"{place}.".startswith(f"inputs.{name}.") for place in places)
    ]
    known = {name: value for name, value in started["inputs"].items() if name not in secret}
    inputs = read_inputs(given, shape, start_dir, masker.add, earlier=known, ask_again=secret)
    changed = {name for name in inputs if name in known and inputs[name] != known[name]}
    changed |= inputs.keys() - started["inputs"].keys()
    reused, copied = plan_reuse(planned.plan, old.recorded(), start_at, changed)
    resumption = old.resumption(reused, copied)
    # Masked values are looked for even if this run has no secret of its own.
    masker.active = masker.active or any("masked" in fields for _, fields in resumption.events)
    origin = origin_of(planned, inputs, shape) | {
        "resumedFrom": run_id,
        "copiedEvents": len(resumption.events),
    }
    return Prepared(planned, inputs, masker, Path(started["startDir"]), origin, resumption)
