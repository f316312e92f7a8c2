"""The structlog processors between an event and a record's files, and the logger that runs them.

A processor's entry has the run's bound context, and the typed event under "event".
"""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import structlog
from structlog.typing import EventDict, Processor

from ..events import Event, Level, Logged, RunEnded, StepEnded, StepStarted
from ..large_values import LargeValues
from ..values import dump_line
from .event_json import writer_of
from .event_masking import EventMasking
from .markdown import RunMarkdown
from .masking import Masker
from .progress import Progress

if TYPE_CHECKING:
    from .output_cap import CappedOutput
    from .redrawn_outputs import RedrawnOutputs
    from .secret_steps import SecretSteps

_LEVELS: dict[str, Level] = {
    **{f"{subject}.failed": "error" for subject in ("run", "workflow", "step", "service")},
    **{f"{subject}.cancelled": "warning" for subject in ("run", "workflow", "step")},
    "step.retrying": "warning",
    "run.refused": "error",
    "run.missed": "warning",
}
_USERS_MAPPINGS = {"inputs", "input", "output"}


@lru_cache(1)
def _second(seconds: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(seconds))


def timestamp(seconds: float) -> str:
    return f"{_second(int(seconds))}.{int(seconds % 1 * 1000):03}Z"


class Sink:
    """The end of a pipeline. `write` gets what the last processor returns, at every level."""

    def __init__(self, write: Callable[..., None]) -> None:
        self.info = self.warning = self.error = write


def logger_for(sink: Sink, processors: Sequence[Processor], **context: Any) -> Any:
    """Nothing is left to structlog's global configuration, which a plugin may change."""
    return structlog.wrap_logger(sink, processors, structlog.BoundLogger, dict, False).bind(**context)


class EventLog:
    """Logs each event at its level, with the run's context and the event's type bound."""

    def __init__(self, run_id: str, sink: Sink, processors: Sequence[Processor]) -> None:
        # The stamp has its place from the start, so that it leads each line.
        self._logger = logger_for(sink, processors, seq=0, time="", level="", type="", runId=run_id)
        self._methods: dict[str, Callable[[Event], None]] = {}

    def emit(self, event: Event) -> None:
        key = event.level if type(event) is Logged else event.type
        (self._methods.get(key) or self._bind(key, event))(event)

    def _bind(self, key: str, event: Event) -> Callable[[Event], None]:
        level = event.level if type(event) is Logged else _LEVELS.get(key, "info")
        return self._methods.setdefault(key, getattr(self._logger.bind(type=event.type, level=level), level))


class Stamping:
    def __init__(self, masker: Masker) -> None:
        self._secrets = masker.secrets
        # How many secrets were known at the first event, and at the latest.
        self.first_known = self._known = 0
        self._seq = self._millisecond = 0
        self.first_time = self.last_time = ""

    def stamp(self, _sink: Sink, _level: str, entry: EventDict) -> EventDict:
        if (millisecond := time.time_ns() // 1_000_000) != self._millisecond:
            self._millisecond, self.last_time = millisecond, timestamp((millisecond + 0.5) / 1000)
            self.first_time = self.first_time or self.last_time
        entry["seq"] = self._seq = self._seq + 1
        entry["time"] = self.last_time
        if (known := len(self._secrets)) != self._known:
            self._known = known
            # If the process dies, this alone tells that the events before it were never masked again.
            if self._seq > 1:
                entry["newSecret"] = True
            else:
                self.first_known = known
        return entry


class Secrecy:
    """Keeps secrets out. Those that are learnt late need `Record.mask_again`."""

    def __init__(self, masker: Masker) -> None:
        self.masking = EventMasking(masker)
        self._masker = masker
        self._secret_steps: SecretSteps | None = None

    def hides(self, call_path: str) -> bool:
        return bool(self._secret_steps and self._secret_steps.holds(call_path))

    def mask(self, _sink: Sink, _level: str, entry: EventDict) -> EventDict:
        event = entry["event"]
        if (
            self._secret_steps is None
            and type(event) is StepStarted
            and (event.secret or event.secret_streams)
        ):
            from .secret_steps import SecretSteps

            self._secret_steps = SecretSteps(self._masker)
        if self._secret_steps and (event := self._secret_steps.hide(event)) is None:
            raise structlog.DropEvent
        entry["event"] = self.masking.as_needed(event)
        return entry


class Trimming:
    """Keeps floods of output out. It follows masking, so it cuts no secret that is known.

    `show` takes a chunk to the console alone, and `log` takes an event to the files alone.
    """

    def __init__(self, show: Callable[[Logged], None], log: Callable[[Event], None]) -> None:
        self.cap: int | None = None
        self.is_read: Callable[[str, str], bool] = lambda call_path, stream: True
        self._show, self._log = show, log
        self._capped: dict[str, CappedOutput] = {}
        self._redrawn: RedrawnOutputs | None = None

    def trim(self, _sink: Sink, _level: str, entry: EventDict) -> EventDict:
        event = entry["event"]
        if type(event) is Logged:
            if event.stream:
                self._take(event)
        elif self._capped or self._redrawn:
            if type(event) is StepEnded:
                self._end(event.call.call_path)
                entry["event"] = self._redrawn.abridge(event) if self._redrawn else event
            elif type(event) is RunEnded:
                for path in list(self._capped):
                    self._end(path)
        return entry

    def _take(self, chunk: Logged) -> None:
        if "\r" in chunk.message:
            from .redrawn_outputs import RedrawnOutputs

            self._redrawn = self._redrawn or RedrawnOutputs(self.is_read)
            self._redrawn.calls.add(chunk.call_path)
        if self.cap is None:
            return
        if chunk.call_path not in self._capped:
            from .output_cap import CappedOutput

            self._capped[chunk.call_path] = CappedOutput(chunk.call, self.cap)
        for kept in self._capped[chunk.call_path].take(chunk):
            self._log(kept)
        self._show(chunk)
        raise structlog.DropEvent

    def _end(self, path: str) -> None:
        if capped := self._capped.pop(path, None):
            for event in capped.end():
                self._log(event)


class Folding:
    def __init__(self, large: LargeValues) -> None:
        self.progress = Progress()
        self.markdown = RunMarkdown(self.progress, large=large)
        self._large = large

    def fold(self, _sink: Sink, _level: str, entry: Any) -> tuple[tuple[Any, ...], EventDict]:
        """A sink's arguments: the event, its step, its JSON, its line of events.jsonl and its part of run.md."""
        event = entry.pop("event")
        step = self.progress.apply(event)
        writer_of(event.__class__)(event, entry)
        written = entry
        if self._large.known:
            written = entry.copy()
            for key in _USERS_MAPPINGS & entry.keys():
                written[key] = self._large.spliced(entry[key])
        return (event, step, entry, dump_line(written), self.markdown.render(event, step, entry)), {}
