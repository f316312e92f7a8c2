"""The grace period that cancelled work gets, and ways to wait that a cancellation does not cut short."""

from __future__ import annotations

import asyncio
from typing import Any


async def settle(*futures: asyncio.Future[Any], timeout: float | None = None, first: bool = False) -> bool:
    """Wait for futures even if this task is cancelled meanwhile. Returns whether it was."""
    loop = asyncio.get_running_loop()
    deadline = None if timeout is None else loop.time() + timeout
    enough = any if first else all
    cancelled = False
    while not enough(future.done() for future in futures):
        remaining = None if deadline is None else deadline - loop.time()
        if remaining is not None and remaining <= 0:
            break
        try:
            until = asyncio.FIRST_COMPLETED if first else asyncio.ALL_COMPLETED
            await asyncio.wait(futures, timeout=remaining, return_when=until)
        except asyncio.CancelledError:
            cancelled = True
    return cancelled


class Grace:
    """A run's grace period. `over` completes when a second signal ends it early, for good."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self.over: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    def end(self) -> None:
        if not self.over.done():
            self.over.set_result(None)

    async def wait_for(self, future: asyncio.Future[Any]) -> None:
        """Wait until the future is done or the grace period is over."""
        await settle(future, self.over, timeout=self.seconds, first=True)
