"""What plugins print or log while the workbench has the screen."""

from __future__ import annotations

import io
import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from ..app.step import log_stray_output

# Takes a text and whether it is a warning. It may be called from any thread.
Sink = Callable[[str, bool], None]

_LONGEST_LINE = 64 * 1024


class _Stream(io.RawIOBase):
    def __init__(self, name: str, sink: Sink) -> None:
        self._name = name
        self._sink = sink
        self._line = b""

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return 2

    def write(self, data: Any) -> int:
        if not log_stray_output(self._name, bytes(data)):
            # Whole lines, so that a secret is not split before it is masked.
            lines, _, self._line = (self._line + bytes(data)).rpartition(b"\n")
            self._line = self._line[:_LONGEST_LINE]
            if lines:
                self._sink(lines.decode(errors="replace"), False)
        return len(data)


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
