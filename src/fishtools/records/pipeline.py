"""The structlog processors between an event and a record's files, and the logger that runs them.

A processor's entry has the bound context of the run and of the call, and the typed event under "event".
"""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import structlog
from structlog.typing import EventDict, FilteringBoundLogger, Processor

from fishtools_sdk.credentials import may_hold_secrets

from ..events import CallId, Event, Level, Logged, StepStarted
from ..values import dump
from .event_json import write_fields
from .event_masking import EventMasking
from .markdown import RunMarkdown
from .masking import Masker
from .progress import Progress

if TYPE_CHECKING:
    from .secret_steps import SecretSteps

_LEVELS: dict[str, Level] = {
    **{f"{subject}.failed": "error" for subject in ("run", "workflow", "step", "service")},
    **{f"{subject}.cancelled": "warning" for subject in ("run", "workflow", "step")},
    "step.retrying": "warning",
}


def timestamp(seconds: float) -> str:
    return f"{time.strftime('%Y-%m-%dT%H:%M:%S', time.gmtime(seconds))}.{int(seconds % 1 * 1000):03}Z"


class Sink:
    """The end of a pipeline. `write` gets what the last processor returns, at every level."""

    def __init__(self, write: Callable[..., None]) -> None:
        self.info = self.warning = self.error = write


def logger_for(sink: Sink, processors: Sequence[Processor], **context: Any) -> FilteringBoundLogger:
    """Nothing is left to structlog's global configuration, which a plugin may change."""
    wrapper = structlog.make_filtering_bound_logger(0)
    logger: FilteringBoundLogger = structlog.wrap_logger(sink, processors, wrapper, dict, False).bind(
        **context
    )
    return logger


class EventLog:
    """Logs each event at its level, with the run's context bound, and the call's if it has one."""

    def __init__(self, run_id: str, sink: Sink, processors: Sequence[Processor]) -> None:
        # The stamp has its place from the start, so that it leads each line.
        self._run = logger_for(
            sink,
            [structlog.processors.add_log_level, *processors],
            seq=0,
            time="",
            level="",
            type="",
            runId=run_id,
        )
        self._call: CallId | None = None
        self._bound = self._run

    def emit(self, event: Event, **stamp: Any) -> None:
        if (call := getattr(event, "call", None)) is not self._call:
            self._call, self._bound = call, self._run.bind(**write_fields(call, {})) if call else self._run
        type = event.type
        level = event.level if isinstance(event, Logged) else _LEVELS.get(type, "info")
        getattr(self._bound, level)(event, type=type, **stamp)


class Stamping:
    def __init__(self) -> None:
        self._seq = self._millisecond = 0
        self.first_time = self.last_time = ""

    def stamp(self, _sink: Sink, _level: str, entry: EventDict) -> EventDict:
        if (millisecond := time.time_ns() // 1_000_000) != self._millisecond:
            self._millisecond, self.last_time = millisecond, timestamp((millisecond + 0.5) / 1000)
            self.first_time = self.first_time or self.last_time
        entry["seq"] = self._seq = self._seq + 1
        entry["time"] = self.last_time
        return entry


def encode(_sink: Sink, _level: str, entry: Any) -> EventDict:
    """From here on, the entry is the `event`, its `json`, and that as a `line` of events.jsonl."""
    event = entry.pop("event")
    return {"event": event, "json": write_fields(event, entry), "line": dump(entry)}


class Secrecy:
    """The processors that keep secrets out. Those that are learnt late need `Record.mask_again`."""

    def __init__(self, masker: Masker) -> None:
        self.masking = EventMasking(masker)
        self._masker = masker
        self._secret_steps: SecretSteps | None = None

    def hide_secret_steps(self, _sink: Sink, _level: str, entry: EventDict) -> EventDict:
        event = entry["event"]
        if self._secret_steps is None and type(event) is StepStarted and event.secret:
            from .secret_steps import SecretSteps

            self._secret_steps = SecretSteps(self._masker)
        if self._secret_steps:
            entry["event"] = self._secret_steps.hide(event)
            if entry["event"] is None:
                raise structlog.DropEvent
        return entry

    def mask(self, _sink: Sink, _level: str, entry: EventDict) -> EventDict:
        entry["event"] = self.masking.as_needed(entry["event"])
        return entry

    def mask_unmarked(self, sink: Sink, level: str, entry: EventDict) -> EventDict:
        """Look for the secrets that no schema marks. In the encoded line, that costs next to nothing."""
        json = entry["json"]
        if self._masker.active or "stream" in json or not may_hold_secrets(entry["line"].decode()):
            return entry
        return encode(sink, level, json | {"event": self.masking.whole(entry["event"])})


class Folding:
    """Adds the `step` that an event is about, and the event's part of run.md as `page`."""

    def __init__(self) -> None:
        self.progress = Progress()
        self._markdown = RunMarkdown(self.progress)

    def fold(self, _sink: Sink, _level: str, entry: EventDict) -> EventDict:
        entry["step"] = self.progress.apply(entry["event"])
        return entry

    def render(self, _sink: Sink, _level: str, entry: EventDict) -> EventDict:
        entry["page"] = self._markdown.render(entry["event"], entry["step"], entry["json"])
        return entry
