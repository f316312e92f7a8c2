"""The structlog pipeline that writes a run's record."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import structlog

from fishtools_sdk.credentials import can_be_secret, is_secret_name, may_hold_secrets
from fishtools_sdk.files import draft_in

from .. import events
from ..errors import Failure
from ..files import replace_file
from ..locks import lock_new, open_for_writing
from ..values import dump, to_utf8
from .event_json import as_json
from .markdown import RunMarkdown
from .masking import MASK, Masked, Masker
from .progress import Event, Progress

if TYPE_CHECKING:
    from .secret_steps import SecretSteps

FORMAT_VERSION = events.FORMAT_VERSION
EVENTS, MARKDOWN, RESULT = "events.jsonl", "run.md", "result.json"

# The fields that hold users' data. Ids and statuses are never masked.
_USER_DATA = ("input", "output", "message", "data", "inputs", "reason", "trigger")
_ERROR_DATA = ("message", "causes", "traceback", "details")
_LEVELS = {
    **{f"{subject}.failed": "error" for subject in ("run", "workflow", "step", "service")},
    **{f"{subject}.cancelled": "warning" for subject in ("run", "workflow", "step")},
    "step.retrying": "warning",
}


def timestamp(seconds: float) -> str:
    return f"{time.strftime('%Y-%m-%dT%H:%M:%S', time.gmtime(seconds))}.{int(seconds % 1 * 1000):03}Z"


def new_run_id() -> str:
    return f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{os.urandom(4).hex()}"


class _Log(structlog.BoundLoggerBase):
    def emit(self, type: str, fields: dict[str, Any]) -> None:
        # An abandoned call may still be logging.
        if not self._logger.closed:
            try:
                arguments = self._process_event(type, None, fields)[0]
            except structlog.DropEvent:
                return
            self._logger.write(*arguments)


class _AppendOnly:
    """A file of whole entries: one that does not fit on the disk is taken back."""

    def __init__(self, path: Path, create: Callable[[Path], int]) -> None:
        self._path = path
        self._create = create
        self.descriptor = create(path)
        self._size = 0

    def append(self, data: bytes) -> None:
        try:
            written = os.write(self.descriptor, data)
            while written < len(data):
                written += os.write(self.descriptor, data[written:])
        except OSError:
            with suppress(OSError):
                os.ftruncate(self.descriptor, self._size)
                os.lseek(self.descriptor, self._size, os.SEEK_SET)
            raise
        self._size += written

    @contextmanager
    def redrafted(self) -> Iterator[IO[bytes]]:
        """A new file that takes this one's place if the block ends well. It has its lock before it has the name."""
        with draft_in(self._path.parent) as draft:
            spare = self._create(draft)
            try:
                with open(spare, "r+b", closefd=False) as file:
                    yield file
                    file.flush()
                    if sys.platform == "win32":
                        # Windows replaces no file that is open.
                        with open(self.descriptor, "r+b", closefd=False) as own:
                            file.seek(own.seek(0))
                            own.writelines(file)
                            own.truncate()
                    else:
                        os.fsync(spare)
                        draft.replace(self._path)
                        self.descriptor, spare = spare, self.descriptor
            finally:
                os.close(spare)


class Record:
    """Makes the run's folder. events.jsonl stays locked until `finish`, which is how others see it live."""

    def __init__(self, run_id: str, runs_dir: Path, masker: Masker) -> None:
        self.run_id = run_id
        self.folder = runs_dir / run_id
        self.masker = masker
        self.keep_secret = masker.add
        self.progress = Progress()
        self.listeners: list[Callable[[Event], None]] = []
        self.on_broken: Callable[[Failure], None] = lambda error: None
        self.closed = False
        self._markdown = RunMarkdown(self.progress)
        self._seq = 0
        self._millisecond, self._time = 0, ""
        self._last: Event = {}
        self._secret_steps: SecretSteps | None = None
        # How many secrets were known when the first event was written.
        self._known_at_start: int | None = None
        self.folder.mkdir(mode=0o700, parents=True)
        self._events = _AppendOnly(self.folder / EVENTS, lock_new)
        try:
            self._page = _AppendOnly(self.folder / MARKDOWN, open_for_writing)
        except OSError:
            os.close(self._events.descriptor)
            raise
        processors: list[Any] = [self._hide_secret_steps, self._stamp, self._mask, self._render]
        self.emit_json = _Log(self, processors, {}).emit

    def emit(self, event: events.Event) -> None:
        self.emit_json(*as_json(event))

    def _hide_secret_steps(self, _logger: object, _method: str, fields: Event) -> Event:
        if self._secret_steps is None:
            if "secret" not in fields:
                return fields
            from .secret_steps import SecretSteps

            self._secret_steps = SecretSteps(self.masker)
        self._secret_steps.hide(fields)
        return fields

    def _stamp(self, _logger: object, type: str, fields: Event) -> Event:
        self._seq += 1
        if (millisecond := time.time_ns() // 1_000_000) != self._millisecond:
            self._millisecond, self._time = millisecond, timestamp((millisecond + 0.5) / 1000)
        level = _LEVELS.get(type, "info")
        return {
            "seq": self._seq,
            "time": self._time,
            "level": level,
            "type": type,
            "runId": self.run_id,
            **fields,
        }

    def _mask(self, _logger: object, _method: str, event: Event) -> Event:
        for path in event.pop("byName", ()):
            field = "input" if "input" in event else "inputs"
            event[field] = self._by_name(event[field], path)
            event.setdefault("masked", [])
        return self._masked_whole(event) if self.masker.active or "masked" in event else event

    def _by_name(self, value: Any, path: Sequence[Any]) -> Any:
        """A copy in which the mapping at `path` has no values."""
        if path:
            copy = value.copy()
            copy[path[0]] = self._by_name(value[path[0]], path[1:])
            return copy
        if type(value) is not dict:
            return value
        for name, item in value.items():
            if type(item) is str and is_secret_name(name) and can_be_secret(item):
                self.masker.add(item)
        return dict.fromkeys(value, Masked(MASK))

    def _masked_whole(self, event: Event) -> Event:
        """What one part of an event teaches may stand in an earlier part too."""
        known = len(self.masker.secrets)
        masked = self._masked(event.copy())
        return masked if len(self.masker.secrets) == known else self._masked(event)

    def _masked(self, event: Event) -> Event:
        altered: list[str] = list(event.pop("masked", ()))
        if "stepId" in event:
            self.masker.names.add(event["stepId"])
        for key in _USER_DATA:
            # A stream is masked on its way here, where it is known what stands around each chunk.
            if key in event and "stream" not in event:
                event[key] = self.masker.data(event[key], key, altered)
        if event.get("error"):
            event["error"] = self._mask_error(event["error"], "error", altered)
        if others := event.get("otherErrors"):
            event["otherErrors"] = [
                self._mask_error(e, f"otherErrors.{at}", altered) for at, e in enumerate(others)
            ]
        if altered:
            event["masked"] = list(dict.fromkeys(altered))
        return event

    def _mask_error(self, error: dict[str, Any], path: str, altered: list[str]) -> dict[str, Any]:
        return error | {
            key: self.masker.data(error[key], f"{path}.{key}", altered) for key in _ERROR_DATA if key in error
        }

    def _render(self, _logger: object, _method: str, event: Event) -> tuple[tuple[Any, ...], dict[str, Any]]:
        line = dump(event)
        # No schema marks these, and looking in the encoded line costs next to nothing.
        if not self.masker.active and "stream" not in event and may_hold_secrets(line.decode()):
            line = dump(event := self._masked_whole(event))
        if self._known_at_start is None:
            self._known_at_start = len(self.masker.secrets)
        page = self._markdown.render(event, self.progress.apply(event))
        return (event, line + b"\n", page), {}

    def write(self, event: Event, line: bytes, page: str) -> None:
        """The end of the pipeline."""
        self._last = event
        try:
            self._events.append(line)
            if page:
                self._page.append(to_utf8(page))
        except OSError as error:
            self.on_broken(self.failure(error))
        for listener in self.listeners:
            try:
                listener(event)
            except Exception:
                # A broken screen must not cost the run or its record.
                import logging

                logging.getLogger("fishtools").exception("A listener of run %s failed", self.run_id)
                self.listeners = [other for other in self.listeners if other is not listener]

    @property
    def has_late_secrets(self) -> bool:
        return len(self.masker.secrets) > (self._known_at_start or 0)

    def mask_again(self) -> None:
        """After the closing event, take the secrets that were learnt late out of what was written before."""
        from .remasking import Remasking

        self.closed = True
        remasking = Remasking(self.folder / EVENTS, self.masker, self._masked)
        if remasking.survey():
            try:
                self._rewrite(remasking.events())
            except OSError:
                # The result and the screens can still do without them.
                self._fold(remasking.events())
                raise

    def _rewrite(self, events: Iterable[Event]) -> None:
        # A reader that has the old files open reads them to their end.
        with self._events.redrafted() as lines, self._page.redrafted() as page:

            def write(event: Event, text: str) -> None:
                lines.write(dump(event) + b"\n")
                page.write(to_utf8(text))

            self._fold(events, write)

    def _fold(self, events: Iterable[Event], write: Callable[[Event, str], None] = lambda *_: None) -> None:
        progress = Progress()
        markdown = RunMarkdown(progress)
        for event in events:
            write(event, markdown.render(event, progress.apply(event)))
        self.progress.started, self.progress.steps, self._last = progress.started, progress.steps, event

    def failure(self, error: OSError) -> Failure:
        return Failure(f"Cannot write the run record in {self.folder}: {error.strerror}")

    def summary(self) -> dict[str, Any]:
        """result.json's object, once the run's closing event is in."""
        started, closing = self.progress.started, self._last
        masked = list(closing.get("masked", ()))
        steps = []
        for position, step in enumerate(self.progress.steps.values()):
            steps.append(
                {
                    "callPath": step.call_path,
                    "status": step.status,
                    "output": step.output,
                    "durationMs": step.duration_ms,
                }
            )
            if step.worker:
                steps[-1]["worker"] = step.worker
            if step.masked:
                masked += [f"steps.{position}.{path}" for path in step.masked if path.startswith("output")]
        return {
            "formatVersion": FORMAT_VERSION,
            "runId": self.run_id,
            "runDir": str(self.folder),
            "project": started["project"],
            "workflow": started["workflow"],
            "status": self.progress.status,
            "startedAt": started["time"],
            "finishedAt": closing["time"],
            "durationMs": closing["durationMs"],
            "resumedFrom": started.get("resumedFrom"),
            "trigger": started.get("trigger"),
            "output": closing.get("output"),
            "display": closing.get("display"),
            "reason": closing.get("reason"),
            "error": closing.get("error"),
            "otherErrors": closing.get("otherErrors", []),
            "masked": masked,
            "steps": steps,
        }

    def write_result(self, summary: dict[str, Any]) -> None:
        os.fsync(self._events.descriptor)
        # One key a line, so that a listing can stop before the large values.
        lines = b",\n".join(dump(key) + b": " + dump(value) for key, value in summary.items())
        replace_file(self.folder / RESULT, b"{\n" + lines + b"\n}\n", private=True)

    def close(self) -> None:
        self.closed = True
        os.close(self._page.descriptor)
        os.close(self._events.descriptor)
