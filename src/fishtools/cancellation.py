"""Asking work to end, the grace period that it gets, and giving up on it."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from contextvars import Context
from typing import Any

# After the grace period, how long a call has to kill what it started.
LAST_CHANCE_SECONDS = 2.0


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


class Cancel:
    """A request to end some work. The engine passes these down, so its own tasks are never interrupted."""

    __slots__ = ("_listeners", "requested")

    def __init__(self) -> None:
        self.requested = False
        self._listeners: dict[Callable[[], object], None] = {}

    def request(self) -> None:
        self.requested = True
        # Through the loop, since a deep workflow would otherwise recurse once per level.
        for listener in self._listeners:
            asyncio.get_running_loop().call_soon(listener)
        self._listeners.clear()

    def listen(self, listener: Callable[[], object]) -> None:
        if self.requested:
            listener()
        else:
            self._listeners[listener] = None

    def forget(self, listener: Callable[[], object]) -> None:
        self._listeners.pop(listener, None)

    @contextmanager
    def child(self) -> Iterator[Cancel]:
        """A request that follows this one, and can also be made alone."""
        child = Cancel()
        self.listen(child.request)
        try:
            yield child
        finally:
            self.forget(child.request)

    async def sleep(self, seconds: float) -> None:
        woken = Waker()
        timer = asyncio.get_running_loop().call_later(seconds, woken)
        self.listen(woken)
        try:
            await woken.future
        finally:
            timer.cancel()
            self.forget(woken)


class Waker:
    """A callback that completes a future, however often it is called."""

    __slots__ = ("future",)

    def __init__(self) -> None:
        self.future: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    def __call__(self, *_: object) -> None:
        if not self.future.done():
            self.future.set_result(None)


class Interrupted(Exception):
    """A call was cancelled. `error` is what its clean-up raised; `abandoned` means that it still runs."""

    def __init__(self, error: BaseException | None = None, *, abandoned: bool = False) -> None:
        self.error = error
        self.abandoned = abandoned


async def supervise(
    work: Coroutine[Any, Any, Any],
    context: Context,
    cancel: Cancel,
    grace: Grace,
    interrupting: Callable[[], None],
) -> Any:
    """Run plugin code in a task of its own. On request, cancel it and wait out the grace period.

    Once `interrupting` has been called, nothing that the work returns counts: it may be half done.
    """
    task = asyncio.create_task(_contained(work), context=context)
    try:
        # Most calls end in their first turn of the loop, and so need no listeners.
        await asyncio.sleep(0)
        if not task.done():
            await _until_done_or_requested(task, cancel)
    except asyncio.CancelledError:
        task.cancel()
        raise
    if task.done():
        result, error = task.result()
        if error is not None:
            raise error if not isinstance(error, asyncio.CancelledError) else _cancelled_itself(error)
        return result
    interrupting()
    task.cancel()
    await grace.wait_for(task)
    if not task.done():
        task.cancel()
        await settle(task, timeout=LAST_CHANCE_SECONDS)
    if not task.done():
        raise Interrupted(abandoned=True)
    if task.cancelled():
        work.close()
        raise Interrupted
    error = task.result()[1]
    raise (
        error
        if isinstance(error, Interrupted)
        else Interrupted(error if isinstance(error, Exception) else None)
    )


def at_once(function: Callable[..., Any], arguments: dict[str, object], context: Context) -> Any:
    """Run plugin code that never waits."""
    try:
        return context.run(function, **arguments)
    except (asyncio.CancelledError, GeneratorExit) as error:
        raise _cancelled_itself(error) from error


async def _contained(work: Coroutine[Any, Any, Any]) -> tuple[Any, BaseException | None]:
    # SystemExit would stop the whole loop if it left the task.
    try:
        return await work, None
    except BaseException as error:
        return None, error


async def _until_done_or_requested(task: asyncio.Task[Any], cancel: Cancel) -> None:
    woken = Waker()
    task.add_done_callback(woken)
    cancel.listen(woken)
    try:
        await woken.future
    finally:
        cancel.forget(woken)


def _cancelled_itself(error: BaseException) -> Exception:
    failure = RuntimeError("the action raised CancelledError, though the run had not cancelled it")
    failure.__cause__ = error
    return failure
