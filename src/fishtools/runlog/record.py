"""The structlog pipeline that writes a run's record."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import structlog

from ..errors import Failure
from ..files import replace_file
from ..locks import lock_new, open_for_writing
from ..values import dump, to_utf8
from .markdown import RunMarkdown
from .masking import MASK, Masker
from .progress import Event, Progress

FORMAT_VERSION = 1
EVENTS, MARKDOWN, RESULT = "events.jsonl", "run.md", "result.json"

# The fields that hold users' data. Ids, keys and statuses are never masked.
_USER_DATA = ("input", "output", "message", "data", "inputs", "reason", "trigger")
# The user and password of a URL, unless the password is a mask or a variable's name.
_URL_LOGIN = re.compile(rb'://([^\s/:@"\\]*+:(?![*${])[^\s/@"\\]++)@')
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
            self._logger.write(*self._process_event(type, None, fields)[0])


class _AppendOnly:
    """A file of whole entries: one that does not fit on the disk is taken back."""

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor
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
        self.folder.mkdir(mode=0o700, parents=True)
        self._events = _AppendOnly(lock_new(self.folder / EVENTS))
        try:
            self._page = _AppendOnly(open_for_writing(self.folder / MARKDOWN))
        except OSError:
            os.close(self._events.descriptor)
            raise
        processors: list[Any] = [self._stamp, self._mask, self._render]
        self.emit = _Log(self, processors, {}).emit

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
        if not self.masker.active and "byName" not in event:
            return event
        altered: list[str] = list(event.pop("masked", ()))
        for key in _USER_DATA:
            if key in event:
                event[key] = self.masker.data(event[key], key, altered)
        # Masking has copied the input, so this does not reach the action.
        for path in event.pop("byName", ()):
            field = "input" if "input" in event else "inputs"
            hidden = event[field]
            for key in path:
                hidden = hidden[key]
            for name in hidden if type(hidden) is dict else ():
                hidden[name] = MASK
                altered.append(".".join(map(str, (field, *path, name))))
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
        if b"@" in line and (logins := _URL_LOGIN.findall(line)):
            self.masker.add([login.decode() for login in logins])
            line = dump(event := self._mask(_logger, _method, event))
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
