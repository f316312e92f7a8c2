"""Matches waiting calls with seats: Dask tasks that each hold a worker's thread, and some resources, for us."""

import asyncio
import operator
import os
import pkgutil
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import CancelledError
from contextlib import suppress
from typing import Any

from dask.task_spec import Task
from distributed import Client, KilledWorker

from fishtools_sdk import ActionError
from fishtools_sdk.executors import Channel
from fishtools_sdk.words import phrase

# A seat is used again and again, which is cheaper than a task for each call. After this long it is given up,
# so that the cluster's other work gets its turn.
_TENURE = 2.0
_IDLE_SECONDS = 0.05
# While its calls are this quick, a seat is sent more of them ahead, up to a limit.
_QUICK = 0.1
_MOST_AHEAD = 64
_LEAST_ASKED = 32


class Seat:
    def __init__(self, key: str, future: Any) -> None:
        self.key = key
        self.future = future
        self.channel: Channel | None = None
        self.load = 0
        self.depth = 1
        self.until = 0.0
        self.watching: asyncio.Task[None] | None = None


class Waiter:
    def __init__(self, notify: Callable[[str], None]) -> None:
        self.notify = notify
        self.seat: asyncio.Future[Seat] = asyncio.get_running_loop().create_future()


class Seats:
    """For the calls that ask for the same resources."""

    def __init__(self, client: Client, resources: dict[str, float], heartbeat: float) -> None:
        self.resources = resources
        self.asked: dict[str, Seat] = {}
        self.held: dict[str, Seat] = {}
        # Since when the cluster has had no worker that fits.
        self.starved: float | None = None
        self._client = client
        self._heartbeat = heartbeat
        self._loop = asyncio.get_running_loop()
        self._waiting: deque[Waiter] = deque()
        # The held seats with no call, and those with room for another.
        self._idle: dict[str, Seat] = {}
        self._roomy: dict[str, Seat] = {}
        self._given_up = 0
        self._matching = False
        self._tidying: asyncio.TimerHandle | None = None

    @property
    def first_waiter(self) -> Waiter | None:
        while self._waiting and self._waiting[0].seat.done():
            self._waiting.popleft()
        return self._waiting[0] if self._waiting else None

    async def take(self, notify: Callable[[str], None], *, first: bool = False) -> Seat:
        waiter = Waiter(notify)
        (self._waiting.appendleft if first else self._waiting.append)(waiter)
        self._match_soon()
        try:
            return await waiter.seat
        except asyncio.CancelledError:
            if not waiter.seat.cancelled() and not waiter.seat.exception():
                self.give_back(waiter.seat.result(), None)
            self._match_soon()
            raise

    def give_back(self, seat: Seat, seconds: float | None) -> None:
        """`seconds` is how long its call took, if that ended."""
        seat.load -= 1
        quick = seconds is not None and seconds < _QUICK
        seat.depth = min(seat.depth + 1, _MOST_AHEAD) if quick else max(seat.depth // 2, 1)
        self._file(seat)
        self._match_soon()

    def arrive(self, key: str, channel: Channel) -> None:
        seat = self.held[key] = self.asked.pop(key)
        seat.channel, seat.until, self.starved = channel, time.monotonic() + _TENURE, None
        self._file(seat)
        self._match_soon()

    def _file(self, seat: Seat) -> None:
        self._idle.pop(seat.key, None)
        self._roomy.pop(seat.key, None)
        if seat.key not in self.held:
            return
        if time.monotonic() < seat.until:
            if seat.load < seat.depth:
                (self._roomy if seat.load else self._idle)[seat.key] = seat
        elif not seat.load:
            self.release(seat)
            self._given_up += 1

    def release(self, seat: Seat) -> None:
        for table in (self.asked, self.held, self._idle, self._roomy):
            table.pop(seat.key, None)
        if seat.watching:
            seat.watching.cancel()
        seat.future.release()
        self._match_soon()

    def fail_waiters(self, message: str) -> None:
        self.starved = None
        while waiter := self.first_waiter:
            waiter.seat.set_exception(ActionError(message))
        self.release_unused()

    def ask_again(self) -> None:
        """A spare task, in case those asked for are stuck with a worker that Dask has not yet given up."""
        if len(self.asked) < 2 * min(len(self._waiting), _LEAST_ASKED):
            self._ask(1)

    def release_unused(self) -> None:
        self._tidying = None
        for seat in [] if self.first_waiter else [*self.asked.values(), *self._idle.values()]:
            self.release(seat)

    def _match_soon(self) -> None:
        if not self._matching:
            self._matching = True
            self._loop.call_soon(self._match)

    def _match(self) -> None:
        self._matching = False
        while (waiter := self.first_waiter) and (free := self._idle or self._roomy):
            seat = next(iter(free.values()))
            seat.load += 1
            self._file(seat)
            waiter.seat.set_result(seat)
        given_up, self._given_up = self._given_up, 0
        if self._waiting:
            wanted = min(len(self._waiting), max(_LEAST_ASKED, len(self.held)))
            # Seats asked for earlier may be queued on busy workers. A new one goes where a seat was just freed.
            self._ask(max(wanted - len(self.asked), min(given_up, wanted)))
            for seat in list(self.asked.values())[: -2 * wanted]:
                self.release(seat)
        elif not self._tidying and (self.asked or self._idle):
            self._tidying = self._loop.call_later(_IDLE_SECONDS, self.release_unused)

    def _ask(self, count: int) -> None:
        # By name, so that the scheduler, which reads each task, need not have Fishtools.
        hold = Task(None, pkgutil.resolve_name, "fishtools_dask.worker:hold_seat")
        for key in (f"fishtools-{os.urandom(16).hex()}" for _ in range(count)):
            try:
                future = self._client.submit(
                    operator.call,
                    hold,
                    self._client.id,
                    self._heartbeat,
                    key=key,
                    resources=self.resources or None,
                )
            except Exception as error:
                return self.fail_waiters(phrase("The Dask scheduler takes no task: {error}", error=error))
            seat = self.asked[key] = Seat(key, future)
            seat.watching = asyncio.create_task(self._watch(seat))

    async def _watch(self, seat: Seat) -> None:
        """A seat's task ends by itself only if something is wrong."""
        try:
            await seat.future
        except (KilledWorker, CancelledError):
            pass
        except Exception as error:
            self.fail_waiters(
                phrase(
                    "{value} cannot take calls ({name}: {error}). Install this version of Fishtools beside Dask"
                    " on every worker",
                    value=await self._who_failed(seat.key),
                    name=type(error).__name__,
                    error=error,
                )
            )
        self.release(seat)

    async def _who_failed(self, key: str) -> str:
        """Dask tells a client the error but not the worker, so each worker is asked what became of the task."""
        scheduler: Any = self._client.scheduler
        with suppress(OSError):
            async with asyncio.timeout(self._heartbeat):
                question = {"op": "get_story", "keys_or_stimuli": [key]}
                stories = await scheduler.broadcast(msg=question, on_error="ignore")
                for address, worker in (await scheduler.identity(n_workers=-1))["workers"].items():
                    if any("error" in entry for entry in stories.get(address, ())):
                        return phrase("The Dask worker {name}", name=worker["name"])
        return phrase("A Dask worker")
