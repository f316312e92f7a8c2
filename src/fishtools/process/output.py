"""A process's two streams on their way to the log."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from contextlib import suppress

from fishtools_sdk import Capture

STREAMS = ("stdout", "stderr")


class Output:
    """Feeds the captures from the loop's callbacks, and keeps any error of theirs for the caller.

    What a background child writes after `finish` goes to fresh captures, so it is still logged.
    """

    def __init__(self, capture: Callable[[str], Capture]) -> None:
        loop = asyncio.get_running_loop()
        self._new_capture = capture
        self._captures = {stream: capture(stream) for stream in STREAMS}
        self._open = set(STREAMS)
        self._finished = False
        # Every writer has closed both pipes.
        self.complete: asyncio.Future[None] = loop.create_future()
        self.broken: asyncio.Future[BaseException] = loop.create_future()

    def feed(self, stream: str, chunk: bytes) -> None:
        if self.broken.done():
            return
        try:
            if stream not in self._captures:
                self._captures[stream] = self._new_capture(stream)
            self._captures[stream].feed(chunk)
        except BaseException as error:
            # Raised from a callback, a plugin's sys.exit() would stop the whole loop.
            self.broken.set_result(error)

    def end(self, stream: str) -> None:
        self._open.discard(stream)
        if self._finished:
            self._close(stream)
        if not self._open and not self.complete.done():
            self.complete.set_result(None)

    def finish(self) -> list[str | None]:
        """The text of each stream so far."""
        self._finished = True
        return [self._close(stream) for stream in STREAMS]

    def _close(self, stream: str) -> str | None:
        capture = self._captures.pop(stream, None)
        try:
            return capture.close() if capture else None
        except BaseException as error:
            with suppress(asyncio.InvalidStateError):
                self.broken.set_result(error)
            return None
