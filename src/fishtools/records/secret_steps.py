"""Keeps all that a step with `secret: true` gives out of the record, along with the calls inside it."""

from __future__ import annotations

import re
from typing import Any

from structlog import DropEvent

from .masking import MASK, Masked, Masker
from .progress import Event


def _calls_down_to(path: str) -> list[str]:
    return [path[: mark.start()] for mark in re.finditer(r"[/\[]|$", path)]


class SecretSteps:
    """It sees each event before masking does."""

    def __init__(self, masker: Masker) -> None:
        self._masker = masker
        self._paths: set[str] = set()
        # The calls that have a secret one inside. A group's output holds those of its children.
        self._groups: set[str] = set()
        # The logs that have their one mask.
        self._logs: set[tuple[str, str | None]] = set()
        # What is shown of each message, since the steps around a failed one repeat only that.
        self._messages: dict[str, str] = {}

    def hide(self, event: Event) -> None:
        path = event.get("callPath", "")
        if event.get("secret"):
            self._paths.add(path)
            self._groups.update(_calls_down_to(path))
        if "message" in event and self._holds(path):
            self._hide_log(event, path)
        elif "output" in event and path:
            self._hide_output(event, path)
        if event.get("error"):
            event["error"] = self._error(event["error"], "error", event)
        if others := event.get("otherErrors"):
            event["otherErrors"] = [self._error(e, f"otherErrors.{at}", event) for at, e in enumerate(others)]

    def _holds(self, path: str) -> bool:
        return not self._paths.isdisjoint(_calls_down_to(path))

    def _hide_log(self, event: Event, path: str) -> None:
        if (log := (path, event.get("stream"))) in self._logs:
            raise DropEvent
        self._logs.add(log)
        event.pop("data", None)
        event.update(message=MASK + "\n" * ("stream" in event), masked=["message"])

    def _hide_output(self, event: Event, path: str) -> None:
        if self._holds(path):
            # The hints would describe values that are not there.
            event.pop("display", None)
            # A foreach only repeats what its items gave, and a reused output is masked already.
            if type(event["output"]) is dict and not event.get("reused"):
                self._masker.add_output(event["output"])
        elif "workflow" in event or path not in self._groups:
            return
        event["output"] = self._hidden(event["output"], path)
        event.setdefault("masked", [])

    def _hidden(self, output: Any, path: str) -> Any:
        if self._holds(path):
            if type(output) is list:
                return [self._hidden(item, path) for item in output]
            return dict.fromkeys(output, Masked(MASK)) if type(output) is dict else output
        if type(output) is dict and path in self._groups:
            return {id: self._hidden(child, f"{path}/{id}") for id, child in output.items()}
        return output

    def _error(self, error: dict[str, Any], place: str, event: Event) -> dict[str, Any]:
        """The first line says what went wrong, and numbers are codes. The rest may quote the output."""
        if not self._holds(error.get("callPath") or ""):
            return error
        message = error["message"]
        if message not in self._messages:
            # Python's own exceptions quote whatever they were given.
            crashed = "Traceback" in (error.get("traceback") or "")
            self._messages[message] = re.sub(
                r"(?s)(: |\n).+" if crashed else r"(?s)(\n).+", rf"\1{MASK}", message
            )
        hidden: dict[str, Any] = {"message": self._messages[message]}
        if error.get("causes"):
            hidden["causes"] = [MASK]
        if error.get("traceback"):
            hidden["traceback"] = MASK
        if details := error.get("details"):
            hidden["details"] = (
                {key: value if not value or type(value) is int else MASK for key, value in details.items()}
                if type(details) is dict
                else MASK
            )
        altered = [f"{place}.{key}" for key in hidden if hidden[key] != error[key]]
        event["masked"] = [*event.get("masked", ()), *altered]
        return error | hidden
