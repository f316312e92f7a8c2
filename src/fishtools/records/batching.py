"""Fewer writes for text that people read, when it comes faster than they can."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from time import monotonic

_WINDOW_SECONDS = 0.05
_MOST_HELD = 512


class Batching:
    """Text is written at once. Past a number of writes in one window, it is written once a window, until a lull."""

    def __init__(self, write: Callable[[str], None], direct_writes: int) -> None:
        self._write = write
        self._direct_writes = direct_writes
        self._held: list[str] = []
        self._window_end = 0.0
        self._writes = 0
        self._timer: asyncio.Handle | None = None

    def write(self, text: str, more_follows: bool = False) -> None:
        """With `more_follows`, the text waits for the rest of this turn of the loop."""
        if self._timer is None:
            if (now := monotonic()) > self._window_end:
                self._window_end, self._writes = now + _WINDOW_SECONDS, 0
            self._writes += 1
            if self._writes > self._direct_writes:
                self._hold_for(self._window_end - now)
            elif more_follows:
                self._timer = asyncio.get_running_loop().call_soon(self.flush)
            else:
                return self._write(text)
        self._held.append(text)
        if len(self._held) >= _MOST_HELD:
            self._write_held()

    def _hold_for(self, seconds: float) -> None:
        self._timer = asyncio.get_running_loop().call_later(seconds, self._end_window)

    def _end_window(self) -> None:
        is_flood = bool(self._held)
        self.flush()
        if is_flood:
            self._hold_for(_WINDOW_SECONDS)

    def flush(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
            self._write_held()

    def _write_held(self) -> None:
        held, self._held = self._held, []
        if held:
            self._write("".join(held))
