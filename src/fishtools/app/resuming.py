"""Prepares `resume`: reads the old record, and works out what the new run takes from it."""

from __future__ import annotations

import os
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import Problem, Refused
from ..files import absolute
from ..runlog.history import History, read_events
from ..runlog.masking import Masked, Masker
from ..runlog.progress import CLOSING, Event
from ..runlog.record import EVENTS, MARKDOWN, RESULT
from ..values import same
from ..workflow.library import Library
from ..workflow.outcome import Outcome
from ..workflow.reuse import Changes, Recorded, plan_reuse
from .inputs import Given, read_inputs
from .launching import input_shape, origin_of, output_hashes
from .planning import plan_call, plan_workflow
from .plugin_set import PluginSet
from .run import Prepared

_ENVELOPE = ("seq", "time", "level", "type", "runId", "transactions")


class Resumption(NamedTuple):
    outcomes: dict[str, Outcome]
    # Copied into the new record first of all, so that it can be resumed in its turn.
    events: list[tuple[str, Event]]
    # The old run's folder now, and its `run.started`.
    folder: Path
    started: Event

    def check_config(self, config: Path | None) -> None:
        """Without its settings, the rest of the run would quietly reach other servers and files."""
        if config is None and (used := self.started.get("configFile")):
            message = f"The run {self.started['runId']} had settings from {used}"
            raise Refused(
                Problem(message, hint="Give that file again with --config, or another in its place.")
            )

    def copied_to(self, folder: Path) -> Resumption:
        """Bring along what the steps wrote in `run.dir`, and point their outputs to the copies."""

        def left_behind(parent: str, names: list[str]) -> list[str]:
            own = (EVENTS, MARKDOWN, RESULT) if Path(parent) == self.folder else ()
            return [name for name in names if name in own or not _can_copy(Path(parent, name))]

        if not self.outcomes:
            return self
        shutil.copytree(self.folder, folder, symlinks=True, ignore=left_behind, dirs_exist_ok=True)
        old = self.started["runDir"]

        def moved(text: str, _: str) -> str:
            inside = text.startswith(old) and text[len(old) : len(old) + 1] in ("", "/", os.sep)
            return type(text)(f"{folder}{text[len(old) :]}") if inside else text

        return self._replace(
            outcomes={
                path: outcome._replace(output=_map_texts(outcome.output, "", moved))
                for path, outcome in self.outcomes.items()
            },
            events=[
                (
                    kind,
                    fields | {"output": _map_texts(fields["output"], "", moved)}
                    if "output" in fields
                    else fields,
                )
                for kind, fields in self.events
            ],
        )


def _can_copy(path: Path) -> bool:
    """Sockets and pipes died with their run."""
    return path.is_symlink() or path.is_file() or path.is_dir()


class _OldRun:
    def __init__(self, folder: Path, old_root: str, root: Path) -> None:
        self.folder = folder
        self.started: Event = {}
        self.openings: dict[str, Event] = {}
        self.closings: dict[str, Event] = {}
        # For each transaction: "in doubt", "committed" or "undone".
        self.transactions: dict[str, str] = {}
        self.copied = 0

        def moved(text: str, _: str) -> str:
            inside = (text + os.sep).startswith(old_root + os.sep)
            return str(root) + text[len(old_root) :] if inside else text

        for event in read_events(folder):
            # In a project that was moved or copied, the run must not go on in the old place.
            self._take(event if old_root == str(root) else _map_texts(event, "", moved))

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
            kept = event["outcome"] in ("succeeded", "stopped")
            # A commit that failed may have gone through on one database, or lost only its answer.
            state = "committed" if kind == "service.disposed" else "in doubt"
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
                in_doubt="in doubt" in states,
                masked=[
                    tuple(place.split(".")[1:])
                    for place in closing.get("masked", ())
                    if place.startswith("output")
                ],
                items=opening.get("items"),
                side=opening.get("branch"),
                input=_unmasked(opening, "input")[0] if opening.get("kind") == "workflow" else {},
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
        return Resumption(outcomes, copies, self.folder, self.started)


def _with_masks(value: Any, path: str, masked: set[str]) -> Any:
    """Mark what was masked, so that the new record lists it too wherever it is passed on."""
    return (
        _map_texts(value, path, lambda text, at: Masked(text) if at in masked else text) if masked else value
    )


def _map_texts(value: Any, path: str, change: Callable[[str, str], str]) -> Any:
    if type(value) is dict:
        return {key: _map_texts(item, f"{path}.{key}", change) for key, item in value.items()}
    if type(value) is list:
        return [_map_texts(item, f"{path}.{index}", change) for index, item in enumerate(value)]
    return change(value, path) if isinstance(value, str) else value


def _unmasked(event: Event, field: str) -> tuple[dict[str, Any], list[tuple[str, ...]]]:
    """An event's inputs without what was masked, and the places left out. A list goes whole."""
    masked, places = event.get("masked", ()), []

    def kept(fields: dict[str, Any], path: tuple[str, ...]) -> dict[str, Any]:
        found = {}
        for name, value in fields.items():
            start = ".".join((field, *path, name, ""))
            if not any(f"{place}.".startswith(start) for place in masked):
                found[name] = value
            elif type(value) is dict:
                found[name] = kept(value, (*path, name))
            else:
                places.append((*path, name))
        return found

    return kept(event.get(field, {}), ()), places


def _without(value: Any, places: list[tuple[str, ...]]) -> Any:
    if type(value) is not dict:
        return value
    return {
        name: _without(item, [place[1:] for place in places if place[:1] == (name,)])
        for name, item in value.items()
        if (name,) not in places
    }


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
    project = plugins.catalog.project
    old = _OldRun(Path(summary["runDir"]), summary["project"], project.root)
    started = old.started
    if not os.path.isdir(started["startDir"]):
        raise Refused(f"The run {run_id} started in {started['startDir']}, which is gone")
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
    known, secret = _unmasked(started, "inputs")
    inputs = read_inputs(given, shape, start_dir, masker.add, earlier=known, ask_again=secret)
    hashes = started.get("outputHashes", {})
    changes = Changes(
        {
            name
            for name, value in _without(inputs, secret).items()
            if name not in known or not same(value, known[name])
        },
        {file for file, hash in output_hashes(planned.plan).items() if hashes.get(file, hash) != hash},
        Path(started["startDir"]),
    )
    reused, copied = plan_reuse(planned.plan, old.recorded(), start_at, changes)
    resumption = old.resumption(reused, copied)
    # Masked values are looked for even if this run has no secret of its own.
    masker.active = masker.active or any("masked" in fields for _, fields in resumption.events)
    origin = origin_of(planned, inputs, shape) | {
        "resumedFrom": run_id,
        "copiedEvents": len(resumption.events),
    }
    return Prepared(planned, inputs, masker, changes.start_dir, origin, resumption)
