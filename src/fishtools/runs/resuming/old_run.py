"""Reads the record of the run that is to be resumed."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path
from typing import Any, Literal

from attrs import evolve

from ...errors import Problem, Refused, problem
from ...events import (
    CallId,
    Event,
    Logged,
    QuestionChanged,
    RunStarted,
    ServiceChanged,
    StepEnded,
    StepRetrying,
    StepStarted,
    Traces,
)
from ...records.event_json import EventJson
from ...records.event_reading import from_json
from ...records.history import read_events
from ...records.record import EVENTS
from ...records.renames import Rename, file_today, id_today
from ...values import JsonObject
from ...workflow.resume.recorded import Recorded, holders
from ..moved_paths import with_folder

# The `details` of an error that ended a call from outside.
_CUT_BY = {"timeout", "worker"}


class OldRun:
    """`is_alive` says whether a Volatile still lives where the new run will be."""

    started: RunStarted

    def __init__(self, summary: Mapping[str, Any], root: Path, is_alive: Callable[[str], bool]) -> None:
        self.id: str = summary["runId"]
        self.folder = Path(summary["runDir"])
        self.is_alive = is_alive
        self.openings: dict[str, StepStarted] = {}
        self.closings: dict[str, StepEnded] = {}
        self._step_events: list[StepStarted | StepEnded] = []
        # english
        self._transactions: dict[str, Literal["in doubt", "committed", "undone"]] = {}
        # By call path: a program that the call had left running, and that ended with the run.
        self._ended_programs: dict[str, str] = {}
        self._asking_calls: set[str] = set()
        old_root, new_root = summary["project"], str(root)
        for line in read_events(self.folder):
            if line["type"] != "log" or "processes" in line:
                # In a project that was moved or copied, the run must not go on in the old place.
                self._take(
                    self._read(line if old_root == new_root else with_folder(line, old_root, new_root))
                )

    def follow(self, renames: list[Rename], started_at: str) -> None:
        """Read the record as if its workflows had had today's ids and files."""

        def id(old: str) -> str:
            return id_today(renames, old, started_at) or old

        def by_id(entries: dict[str, list[str]] | None) -> dict[str, list[str]] | None:
            # The events of steps go on naming a called workflow by its old id.
            return entries and entries | {id(old): entry for old, entry in entries.items()}

        def file(old: str) -> str:
            return file_today(renames, old, started_at)

        then = self.started.origin
        inner = {key.rpartition("#"): hash for key, hash in (then.inner_hashes or {}).items()}
        origin = evolve(
            then,
            file=then.file and file(then.file),
            final_steps=by_id(then.final_steps),
            step_orders=by_id(then.step_orders),
            inner_hashes={f"{file(old)}#{step}": hash for (old, _, step), hash in inner.items()} or None,
        )
        self.started = evolve(self.started, workflow=id(self.started.workflow), origin=origin)

    def _read(self, line: EventJson) -> Event:
        try:
            return from_json(line["type"], line)
        except ValueError as error:
            damaged = problem("resume.record-damaged", "cannot be resumed: {reason}", reason=str(error))
            raise Refused(damaged.at(str(self.folder / EVENTS), line.get("seq"))) from None

    @property
    def copied(self) -> int:
        """How many events the run had copied from the one that it resumed."""
        return sum(event.reused for event in self._step_events)

    @property
    def tells_of_volatile_work(self) -> bool:
        """Records began to say where steps left their work when they began to list the `finally` steps."""
        return self.started.origin.final_steps is not None

    def _take(self, event: Event) -> None:
        match event:
            case RunStarted():
                self.started = event
            case StepStarted(call):
                self._step_events.append(event)
                self.openings[call.call_path] = event
                self.closings.pop(call.call_path, None)
                if event.status == "skipped":
                    self.closings[call.call_path] = StepEnded(call, "skipped", 0)
            case StepEnded(call):
                self._step_events.append(event)
                self.closings[call.call_path] = event
            case StepRetrying(call) if call.action is None:
                for inner in [inner for inner in self.openings if inner.startswith(f"{call.call_path}/")]:
                    del self.openings[inner]
                    self.closings.pop(inner, None)
            case QuestionChanged(call=CallId(call_path=path)):
                self._asking_calls.add(path)
            case Logged(processes=list(ended)):
                self._ended_programs |= {process["callPath"]: process["name"] for process in ended}
            case ServiceChanged(outcome="succeeded" | "stopped"):
                # A commit that failed may have gone through on one database, or lost only its answer.
                # english
                self._transactions[event.service] = "committed" if event.status == "disposed" else "in doubt"
            case ServiceChanged(outcome=str()):
                self._transactions[event.service] = "undone"

    def events_of(self, calls: Collection[str]) -> Iterator[StepStarted | StepEnded]:
        """The last opening and closing of each of these calls that has ended, in the record's order."""
        for event in self._step_events:
            path = event.call.call_path
            if (
                path in calls
                and path in self.closings
                and (event is self.closings[path] or event is self.openings[path])
            ):
                yield event

    def traces_of(self, path: str) -> Traces:
        closing = self.closings.get(path)
        return (closing and closing.traces) or Traces()

    def recorded(
        self, final_steps: Mapping[str, Collection[str]], is_read_only: Callable[[str], bool]
    ) -> dict[str, Recorded]:
        """`final_steps` has the ids in each workflow's `finally`."""
        found = {}
        for path, opening in self.openings.items():
            closing, action = self.closings.get(path), _called_action(opening)
            masked = (closing and closing.masked) or ()
            undone, doubt = self._fate_of_work(path)
            found[path] = Recorded(
                hash=opening.hash,
                status=closing.status if closing else None,
                finished=bool(closing and (closing.status in ("succeeded", "skipped") or closing.allowed)),
                action=action,
                can_change=action is not None and not is_read_only(action),
                undone=undone,
                doubt=doubt,
                finally_of=self._finally_of(path, final_steps) if final_steps else None,
                masked=[tuple(place.split(".")[1:]) for place in masked if place.startswith("output")],
                cached=bool(closing and closing.cached),
                items=opening.items,
                side=opening.branch,
                input=unmasked(opening)[0] if opening.kind == "workflow" else {},
                owns_undos=opening.kind == "workflow" or opening.index is not None,
                label=opening.label,
                is_secret=opening.secret,
                has_asked=path in self._asking_calls,
            )
        return found

    def _fate_of_work(self, path: str) -> tuple[bool, Problem | None]:
        """Whether any of a call's work may be gone, and why the rest may not be."""
        traces = self.traces_of(path)
        ends = {self._transactions.get(name, "undone") for name in traces.transactions or ()}
        if "in doubt" in ends:  # english
            return True, problem(
                "resume.commit-in-doubt",
                'step "{step}" had a commit that failed or was cut, so its work may or may not stand',
                step=path,
            )
        if program := self._ended_programs.get(path):
            return True, problem(
                "resume.program-ended",
                'step "{step}" left {program} running, which ended with the run',
                step=path,
                program=program,
            )
        states = traces.volatile or {}
        gone = [state for id, state in states.items() if not self.is_alive(id)]
        if "undone" in ends or not gone:
            return "undone" in ends, None
        name = gone[0]["name"]
        if any(self.is_alive(str(state.get("worker", ""))) for state in gone):
            return True, problem(
                "resume.work-on-worker",
                'step "{step}" left its work in {state} on a worker, which may or may not still have it',
                step=path,
                state=name,
            )
        if len(gone) < len(states) or any(state["partly"] for state in gone):
            return True, problem(
                "resume.work-partly-gone",
                'step "{step}" left a part of its work in {state}, which is gone, while the rest has lasted',
                step=path,
                state=name,
            )
        return True, None

    def _finally_of(self, path: str, final_steps: Mapping[str, Collection[str]]) -> str | None:
        caller, workflow = "", self.started.workflow
        for call in holders(path):
            if call.rpartition("/")[0] == caller and call.rpartition("/")[2] in final_steps.get(workflow, ()):
                return caller
            if (opening := self.openings.get(call)) and opening.kind == "workflow":
                caller, workflow = call, opening.call.workflow or ""
        return None

    @property
    def has_failures(self) -> bool:
        return any(closing.status == "failed" for closing in self.closings.values())

    def cut_midway(self) -> list[str]:
        """The calls of actions that had begun, and were not let end."""

        def was_cut(closing: StepEnded | None) -> bool:
            if closing is None or closing.status == "cancelled":
                return True
            details = closing.error and closing.error.details
            return type(details) is dict and not _CUT_BY.isdisjoint(details)

        return [
            path
            for path, opening in self.openings.items()
            if _called_action(opening) and was_cut(self.closings.get(path))
        ]


def _called_action(opening: StepStarted) -> str | None:
    """A step that was skipped, or whose input could not be made, has called nothing."""
    return None if opening.input is None else opening.call.action


def unmasked(event: RunStarted | StepStarted) -> tuple[JsonObject, list[tuple[str, ...]]]:
    """An event's inputs without what was masked, and the places left out. A list goes whole.

    So does a mapping with a masked key.
    """
    field, inputs = ("inputs", event.inputs) if isinstance(event, RunStarted) else ("input", event.input)
    masked, places = event.masked or (), []

    def kept(fields: JsonObject, path: tuple[str, ...]) -> JsonObject:
        found = {}
        for name, value in fields.items():
            start = ".".join((field, *path, name, ""))
            if not any(f"{place}.".startswith(start) for place in masked):
                found[name] = value
            elif type(value) is dict and start[:-1] not in masked:
                found[name] = kept(value, (*path, name))
            else:
                places.append((*path, name))
        return found

    return kept(inputs or {}, ()), places
