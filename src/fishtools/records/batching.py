"""Fewer writes for text that people read, when it comes faster than they can."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from time import monotonic

_WINDOW_SECONDS = 0.05
_DIRECT_WRITES = 64
_MOST_HELD = 512


class Batching:
    """Text is written at once. Past a number of writes in one window, it waits for the window's end."""

    def __init__(self, write: Callable[[str], None]) -> None:
        self._write = write
        self._held: list[str] = []
        self._window_end = 0.0
        self._writes = 0
        self._timer: asyncio.TimerHandle | None = None

    def write(self, text: str) -> None:
        if (now := monotonic()) > self._window_end:
            self.flush()
            self._window_end, self._writes = now + _WINDOW_SECONDS, 0
        self._writes += 1
        if self._writes <= _DIRECT_WRITES:
            return self._write(text)
        self._held.append(text)
        if len(self._held) >= _MOST_HELD:
            self.flush()
        elif self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(self._window_end - now, self.flush)

    def flush(self) -> None:
        if self._timer:
            self._timer.cancel()
        held, self._held, self._timer = self._held, [], None
        if held:
            self._write("".join(held))
