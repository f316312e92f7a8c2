"""Keeps all that a step with `secret: true` gives out of the record, along with the calls inside it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from attrs import evolve

from fishtools_sdk.words import Phrase, joined, rewritten

from ..events import Event, Logged, RunEnded, RunError, ServiceChanged, StepEnded, StepRetrying, StepStarted
from .event_masking import ERROR_DATA, with_errors
from .masking import MASK, Masked, Masker


def _calls_down_to(path: str) -> list[str]:
    return [path[: mark.start()] for mark in re.finditer(r"[/\[]|$", path)]


def _parts_of(text: str) -> Iterator[str]:
    yield text
    for value in text.arguments.values() if type(text) is Phrase else ():
        yield from _parts_of(value)


def _cut(message: str, rest: str) -> str:
    """A mask takes the place of what the pattern `rest` matches. A phrase that is all before that stays one."""
    cut = rewritten(message, lambda text: re.sub(rest, rf"\1{MASK}", text))
    if type(cut) is Phrase or not (found := re.search(rest, message)):
        return cut
    kept = next((part for part in _parts_of(message) if part == message[: found.start()]), None)
    return joined(found[1], (kept, MASK)) if type(kept) is Phrase else cut


class SecretSteps:
    """A step of the pipeline that sees each event before masking does."""

    def __init__(self, masker: Masker) -> None:
        self._masker = masker
        self._paths: set[str] = set()
        # The calls that have a secret one inside. A group's output holds those of its children.
        self._groups: set[str] = set()
        # By call path and name, the secret streams of steps that are not secret as a whole.
        self._streams: set[tuple[str, str]] = set()
        # The logs, by call path and stream, whose one mask has been written.
        self._logs: set[tuple[str, str | None]] = set()
        # What is shown of each message, since the steps around a failed one repeat only that.
        self._messages: dict[str, str] = {}

    def hide(self, event: Event) -> Event | None:
        """None for an event that is left out."""
        if isinstance(event, StepStarted) and event.secret:
            self._paths.add(event.call.call_path)
            self._groups.update(_calls_down_to(event.call.call_path))
        if isinstance(event, StepStarted) and event.secret_streams:
            self._streams.update((event.call.call_path, stream) for stream in event.secret_streams)
            return evolve(event, secret_streams=None)
        if isinstance(event, Logged) and (
            self.holds(event.call_path) or (event.call_path, event.stream) in self._streams
        ):
            return self._without_text(event)
        if isinstance(event, StepEnded) and event.output is not None:
            event = self._without_output(event)
        if not isinstance(event, StepEnded | StepRetrying | RunEnded | ServiceChanged):
            return event
        altered = list(event.masked or ())
        errors = with_errors(event, lambda error, place: self._error(error, place, altered))
        return evolve(event, **errors, masked=altered) if altered else event

    def holds(self, path: str) -> bool:
        return not self._paths.isdisjoint(_calls_down_to(path))

    def _without_text(self, event: Logged) -> Logged | None:
        if event.progress:
            return evolve(event, message=MASK, masked=["message"]) if event.message else event
        if (log := (event.call_path, event.stream)) in self._logs:
            return None
        self._logs.add(log)
        return evolve(event, message=MASK + "\n" * bool(event.stream), data=None, masked=["message"])

    def _without_output(self, event: StepEnded) -> StepEnded:
        path, display = event.call.call_path, event.display
        if self.holds(path):
            # The hints would describe values that are not there.
            display = None
            # A foreach only repeats what its items gave, and a reused output is masked already.
            if type(event.output) is dict and not event.reused:
                self._masker.add_output(event.output)
        elif event.call.workflow or path not in self._groups:
            return event
        return evolve(
            event, output=self._hidden(event.output, path), display=display, masked=event.masked or []
        )

    def _hidden(self, output: Any, path: str) -> Any:
        if self.holds(path):
            if type(output) is list:
                return [self._hidden(item, path) for item in output]
            return dict.fromkeys(output, Masked(MASK)) if type(output) is dict else output
        if type(output) is dict and path in self._groups:
            return {id: self._hidden(child, f"{path}/{id}") for id, child in output.items()}
        return output

    def _error(self, error: RunError, place: str, altered: list[str]) -> RunError:
        """The first line says what went wrong, and numbers are codes. The rest may quote the output."""
        if not self.holds(error.call_path or ""):
            return error
        message = error.message
        if message not in self._messages:
            # Python's own exceptions quote whatever they were given.
            rest = r"(?s)(: |\n).+" if error.was_raised else r"(?s)(\n).+"
            self._messages[message] = _cut(message, rest)
        details = error.details
        if type(details) is dict:
            details = {
                key: value if not value or type(value) is int else MASK for key, value in details.items()
            }
        elif details:
            details = MASK
        hidden = evolve(
            error,
            message=self._messages[message],
            causes=error.causes and [MASK],
            traceback=error.traceback and MASK,
            details=details,
        )
        altered += [f"{place}.{name}" for name in ERROR_DATA if getattr(hidden, name) != getattr(error, name)]
        return hidden
