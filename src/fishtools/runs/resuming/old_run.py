"""Reads the record of the run that is to be resumed."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any

from ...records.history import read_events
from ...records.progress import CLOSING, Event
from ...workflow.resume.recorded import Recorded, holders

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

        def moved(text: str, _: str) -> str:
            inside = (text + os.sep).startswith(old_root + os.sep)
            return str(root) + text[len(old_root) :] if inside else text

        for event in read_events(self.folder):
            # In a project that was moved or copied, the run must not go on in the old place.
            self._take(event if old_root == str(root) else map_texts(event, "", moved))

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
            undone, doubt = self._fate_of_work(closing)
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

    def _fate_of_work(self, closing: Event) -> tuple[bool, str | None]:
        """Whether any of a call's work may be gone, and why the rest may not be."""
        ends = {self._transactions.get(name, "undone") for name in closing.get("transactions", ())}
        if "in doubt" in ends:
            return True, "had a commit that failed or was cut, so its work may or may not stand"
        states = closing.get("volatile", {})
        gone = [state for id, state in states.items() if not self.is_alive(id)]
        if "undone" in ends or not gone:
            return "undone" in ends, None
        name = gone[0]["name"]
        if any(self.is_alive(state.get("worker", "")) for state in gone):
            return True, f"left its work in {name} on a worker, which may or may not still have it"
        if len(gone) < len(states) or any(state["partly"] for state in gone):
            return True, f"left a part of its work in {name}, which is gone, while the rest has lasted"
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


def map_texts(value: Any, path: str, change: Callable[[str, str], str]) -> Any:
    if type(value) is dict:
        return {key: map_texts(item, f"{path}.{key}", change) for key, item in value.items()}
    if type(value) is list:
        return [map_texts(item, f"{path}.{index}", change) for index, item in enumerate(value)]
    return change(value, path) if isinstance(value, str) else value


def unmasked(event: Event, field: str) -> tuple[dict[str, Any], list[tuple[str, ...]]]:
    """An event's inputs without what was masked, and the places left out. A list goes whole.

    So does a mapping with a masked key.
    """
    masked, places = event.get("masked", ()), []

    def kept(fields: dict[str, Any], path: tuple[str, ...]) -> dict[str, Any]:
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
