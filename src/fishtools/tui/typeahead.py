"""Keys that arrive in a burst, as over SSH, are handed on one at a time.

Textual passes keys through several queues, so Enter could overtake the text before it, and text meant for a
dialog could reach the list below it, where letters are commands.
"""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from textual import events
from textual.app import App
from textual.message_pump import MessagePump

_LONGEST_WAIT_SECONDS = 2
# A key that is held down first repeats after up to this long.
_REPEAT_SECONDS = 0.6


class Typeahead:
    def __init__(self, app: App[None], deliver: Callable[[events.Event], Awaitable[None]]) -> None:
        self._app = app
        self._deliver = deliver
        self._keys: asyncio.Queue[events.Event] = asyncio.Queue()
        self.put = self._keys.put_nowait
        # Work that the last key began, and that has neither ended nor come to wait for something slow.
        self._begun: set[object] = set()
        self._free = asyncio.Event()
        self._last: events.Event | None = None
        self._counts_once = False

    def count_once(self) -> None:
        """Drop the repeats of the key that is being handled, until a pause or another key."""
        self._counts_once = True

    def _is_repeat(self, key: events.Event) -> bool:
        last, self._last = self._last, key
        self._counts_once = (
            self._counts_once
            and isinstance(key, events.Key)
            and isinstance(last, events.Key)
            and key.key == last.key
            and key.time - last.time < _REPEAT_SECONDS
        )
        return self._counts_once

    def hold(self, work: object) -> None:
        self._begun.add(work)
        self._free.clear()

    def release(self, work: object = None) -> None:
        self._begun -= {work} if work else self._begun
        if not self._begun:
            self._free.set()

    async def drained(self) -> None:
        await self._keys.join()

    async def serve(self) -> None:
        while True:
            key = await self._keys.get()
            if not self._is_repeat(key):
                self._app.call_later(self._deliver, key)
                with suppress(TimeoutError):
                    async with asyncio.timeout(_LONGEST_WAIT_SECONDS):
                        await self._settle()
                self.release()
            self._keys.task_done()

    async def _settle(self) -> None:
        app = self._app
        screen = app.screen
        for node in (app, *(app.focused or screen).ancestors_with_self, screen):
            await self._flush(node)
        while self._begun or screen is not app.screen:
            screen = app.screen
            if self._begun:
                await self._free.wait()
            for node in (app.screen, app, app.screen):
                await self._flush(node)

    @staticmethod
    async def _flush(node: MessagePump) -> None:
        passed = asyncio.Event()
        if node.is_running and node.call_later(passed.set):
            # A screen that is being closed never gets to it.
            while node.is_running and not passed.is_set():
                # Not wait_for, which before Python 3.12 can swallow the cancel that ends `serve`.
                with suppress(TimeoutError):
                    async with asyncio.timeout(0.02):
                        await passed.wait()
