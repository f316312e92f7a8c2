"""Reads the record of the run that is to be resumed."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any

from ...errors import Problem, problem
from ...records.history import read_events
from ...records.progress import CLOSING, Event
from ...values import JsonObject
from ...workflow.resume.recorded import Recorded, holders
from ..moved_paths import with_folder

# The `details` of an error that ended a call from outside.
_CUT_BY = {"timeout", "worker"}


class OldRun:
    """`is_alive` says whether a Volatile still lives where the new run will be."""

    def __init__(self, summary: Mapping[str, Any], root: Path, is_alive: Callable[[str], bool]) -> None:
        self.id: str = summary["runId"]
        self.folder = Path(summary["runDir"])
        self.is_alive = is_alive
        self.started: Event = {}
        self.openings: dict[str, Event] = {}
        self.closings: dict[str, Event] = {}
        # For each transaction: "in doubt", "committed" or "undone".
        self._transactions: dict[str, str] = {}
        self.copied = 0
        old_root = summary["project"]
        for event in read_events(self.folder):
            # In a project that was moved or copied, the run must not go on in the old place.
            self._take(event if old_root == str(root) else with_folder(event, old_root, str(root)))

    @property
    def tells_of_volatile_work(self) -> bool:
        """Records began to say where steps left their work when they began to list the `finally` steps."""
        return "finalSteps" in self.started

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
            self._transactions[event["service"]] = state if kept else "undone"
        if kind in CLOSING or kind == "step.skipped":
            self.closings[path] = event

    def recorded(
        self, final_steps: Mapping[str, Collection[str]], is_read_only: Callable[[str], bool]
    ) -> dict[str, Recorded]:
        """`final_steps` has the ids in each workflow's `finally`."""
        found = {}
        for path, opening in self.openings.items():
            closing, action = self.closings.get(path, {}), _called_action(opening)
            status = closing["type"].removeprefix("step.") if closing else None
            undone, doubt = self._fate_of_work(path, closing)
            found[path] = Recorded(
                hash=opening["hash"],
                status=status,
                finished=status in ("succeeded", "skipped") or closing.get("allowed", False),
                action=action,
                can_change=action is not None and not is_read_only(action),
                undone=undone,
                doubt=doubt,
                finally_of=self._finally_of(path, final_steps) if final_steps else None,
                masked=[
                    tuple(place.split(".")[1:])
                    for place in closing.get("masked", ())
                    if place.startswith("output")
                ],
                items=opening.get("items"),
                side=opening.get("branch"),
                input=unmasked(opening, "input")[0] if opening.get("kind") == "workflow" else {},
            )
        return found

    def _fate_of_work(self, path: str, closing: Event) -> tuple[bool, Problem | None]:
        """Whether any of a call's work may be gone, and why the rest may not be."""
        ends = {self._transactions.get(name, "undone") for name in closing.get("transactions", ())}
        if "in doubt" in ends:
            return True, problem(
                "resume.commit-in-doubt",
                'step "{step}" had a commit that failed or was cut, so its work may or may not stand',
                step=path,
            )
        states = closing.get("volatile", {})
        gone = [state for id, state in states.items() if not self.is_alive(id)]
        if "undone" in ends or not gone:
            return "undone" in ends, None
        name = gone[0]["name"]
        if any(self.is_alive(state.get("worker", "")) for state in gone):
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
        caller, workflow = "", self.started["workflow"]
        for call in holders(path):
            if call.rpartition("/")[0] == caller and call.rpartition("/")[2] in final_steps.get(workflow, ()):
                return caller
            if (opening := self.openings.get(call, {})).get("kind") == "workflow":
                caller, workflow = call, opening["workflow"]
        return None

    def cut_midway(self) -> list[str]:
        """The calls of actions that had begun, and were not let end."""

        def was_cut(closing: Event | None) -> bool:
            if closing is None or closing["type"] == "step.cancelled":
                return True
            details = (closing.get("error") or {}).get("details")
            return type(details) is dict and not _CUT_BY.isdisjoint(details)

        return [
            path
            for path, opening in self.openings.items()
            if _called_action(opening) and was_cut(self.closings.get(path))
        ]


def _called_action(opening: Event) -> str | None:
    """A step that was skipped, or whose input could not be made, has called nothing."""
    return opening.get("action") if "input" in opening else None


def unmasked(event: Event, field: str) -> tuple[JsonObject, list[tuple[str, ...]]]:
    """An event's inputs without what was masked, and the places left out. A list goes whole.

    So does a mapping with a masked key.
    """
    masked, places = event.get("masked", ()), []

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

    return kept(event.get(field, {}), ()), places
