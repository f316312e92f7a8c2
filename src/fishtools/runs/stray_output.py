"""What plugins write to sys.stdout and sys.stderr. A step's writes go into its own log."""

from __future__ import annotations

import io
import os
import sys
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from itertools import groupby
from operator import itemgetter
from typing import Any

from .step import RunStep, current_step

_LONGEST_LINE = 64 * 1024
_MOST_WAITING = 1000


class _Stream(io.RawIOBase):
    def __init__(self, name: str, sink: Callable[[str], None]) -> None:
        self._name = name
        self._pid = os.getpid()
        self._sink: Callable[[str], None] | None = sink
        self._line = b""
        self._waiting: deque[tuple[RunStep, bytes]] = deque()
        self._is_due = False

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return 2

    def write(self, data: Any) -> int:
        step, sink = current_step.get(), self._sink
        if os.getpid() != self._pid or sink is None:
            # A plugin's fork has no loop and no record of its own, so it writes as any other process does.
            return os.write(2, data)
        if step is None:
            # Whole lines, so that a secret is not split before it is masked.
            lines, newline, self._line = (self._line + bytes(data)).rpartition(b"\n")
            self._line = self._line[:_LONGEST_LINE]
            if newline:
                sink(lines.decode(errors="replace"))
        elif threading.get_ident() == step.calls.thread:
            step.stray_output(self._name, bytes(data))
        else:
            self._hand_over(step, bytes(data))
        return len(data)

    def let_go(self) -> None:
        sink, self._sink = self._sink, None
        if sink and self._line and os.getpid() == self._pid:
            sink(self._line.decode(errors="replace"))

    def _hand_over(self, step: RunStep, chunk: bytes) -> None:
        """A thread's writes reach the loop in batches. One by one, they would leave it no time for anything else."""
        loop = step.calls.loop
        self._waiting.append((step, chunk))
        with suppress(RuntimeError):  # The loop has closed.
            if not self._is_due:
                self._is_due = True
                loop.call_soon_threadsafe(self._log_waiting)
        while len(self._waiting) > _MOST_WAITING and loop.is_running():
            time.sleep(0.002)

    def _log_waiting(self) -> None:
        self._is_due = False
        batch = [self._waiting.popleft() for _ in range(len(self._waiting))]
        for step, writes in groupby(batch, key=itemgetter(0)):
            step.stray_output(self._name, b"".join(chunk for _, chunk in writes))


def catch(sink: Callable[[str], None]) -> Callable[[], None]:
    """Replace sys.stdout and sys.stderr. `sink` gets the lines of no step, unmasked and from any thread.

    The function that is returned lets go of the sink, and later writes go to descriptor 2. Each thread keeps the
    stderr that it began with, so an idle one would otherwise keep every plugin's objects from being finalized.
    """
    raws: dict[str, Any] = {name: _Stream(name, sink) for name in ("stdout", "stderr")}
    for name, raw in raws.items():
        setattr(sys, name, io.TextIOWrapper(raw, "utf-8", "backslashreplace", write_through=True))

    def let_go() -> None:
        for raw in raws.values():
            raw.let_go()

    return let_go
