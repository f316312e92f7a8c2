"""What plugins print or log while the workbench has the screen."""

from __future__ import annotations

import asyncio
import io
import logging
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import groupby
from operator import itemgetter
from typing import Any

from ..app.step import RunStep, current_step

# Takes a text and whether it is a warning. It may be called from any thread.
Sink = Callable[[str, bool], None]

_LONGEST_LINE = 64 * 1024
_MOST_WAITING = 1000


class _Stream(io.RawIOBase):
    def __init__(self, name: str, sink: Sink) -> None:
        self._name = name
        self._sink = sink
        self._line = b""
        self._loop = asyncio.get_running_loop()
        self._loop_thread = threading.get_ident()
        self._waiting: deque[tuple[RunStep, bytes]] = deque()
        self._is_due = False

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return 2

    def write(self, data: Any) -> int:
        step = current_step.get()
        if step is None:
            # Whole lines, so that a secret is not split before it is masked.
            lines, _, self._line = (self._line + bytes(data)).rpartition(b"\n")
            self._line = self._line[:_LONGEST_LINE]
            if lines:
                self._sink(lines.decode(errors="replace"), False)
        elif threading.get_ident() == self._loop_thread:
            step.stray_output(self._name, bytes(data))
        else:
            self._hand_over(step, bytes(data))
        return len(data)

    def _hand_over(self, step: RunStep, chunk: bytes) -> None:
        """A thread's writes reach the loop in batches. One by one, they would leave it no time for keys."""
        self._waiting.append((step, chunk))
        with suppress(RuntimeError):  # The loop has closed.
            if not self._is_due:
                self._is_due = True
                self._loop.call_soon_threadsafe(self._log_waiting)
        while len(self._waiting) > _MOST_WAITING and self._loop.is_running():
            time.sleep(0.002)

    def _log_waiting(self) -> None:
        self._is_due = False
        batch = [self._waiting.popleft() for _ in range(len(self._waiting))]
        for step, writes in groupby(batch, key=itemgetter(0)):
            step.stray_output(self._name, b"".join(chunk for _, chunk in writes))


class _Warnings(logging.Handler):
    def __init__(self, sink: Sink) -> None:
        super().__init__(logging.WARNING)
        self._sink = sink

    def emit(self, record: logging.LogRecord) -> None:
        self._sink(record.getMessage(), True)


@contextmanager
def caught(sink: Sink) -> Iterator[None]:
    """A step's prints go to its own log. Other prints, and the host's warnings, go to the sink."""
    before, handler, logger = (sys.stdout, sys.stderr), _Warnings(sink), logging.getLogger("fishtools")
    for name in ("stdout", "stderr"):
        raw: Any = _Stream(name, sink)
        setattr(sys, name, io.TextIOWrapper(raw, "utf-8", "backslashreplace", write_through=True))
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        sys.stdout, sys.stderr = before
