"""Runs a plain `def` action in a thread."""

from __future__ import annotations

import asyncio
import contextvars
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from ..cancellation import Waker


async def call_in_thread(function: Callable[..., Any], arguments: Mapping[str, object]) -> Any:
    """A thread cannot be stopped, so this outwaits a cancellation: the caller can then tell that it still runs.

    The thread is its own and a daemon: a pool would cap concurrency, and hold up the exit of the process.
    """
    loop = asyncio.get_running_loop()
    ended = Waker()
    result: Any = None
    error: BaseException | None = None

    def work() -> None:
        nonlocal result, error
        try:
            result = function(**arguments)
        except BaseException as raised:
            error = raised
        # The loop may have closed on an abandoned call.
        with suppress(RuntimeError):
            loop.call_soon_threadsafe(ended)

    threading.Thread(target=contextvars.copy_context().run, args=(work,), daemon=True).start()
    # Once for the request and once at the end of the grace period. Any later one is the loop shutting down.
    for _ in range(2):
        with suppress(asyncio.CancelledError):
            await asyncio.shield(ended.future)
            break
    await ended.future
    if error is not None:
        raise error
    return await result if asyncio.iscoroutine(result) else result
