"""Runs the children of a group, or the items of a foreach, side by side."""

from __future__ import annotations

import asyncio
import heapq
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from typing import Any

from ..cancellation import Cancel
from .outcome import CANCELLED, Outcome
from .plan import Step


class _Race:
    """The first failure or stop cancels the rest, and stays the cause."""

    def __init__(self, cancel: Cancel) -> None:
        self.cancel = cancel
        self.cause: Outcome | None = None

    def end_with(self, outcome: Outcome) -> None:
        self.cause = outcome if self.cause is None else self.cause.after_cleanup(*outcome.errors)
        self.cancel.request()


async def run_graph(
    steps: Sequence[Step],
    concurrency: int,
    cancel: Cancel,
    run: Callable[[Step, Cancel], Awaitable[Outcome | None]],
) -> Outcome | None:
    """Start each step as soon as its parents are done. `run` returns None to go on, and so does this."""
    positions = {step.id: position for position, step in enumerate(steps)}
    waiting_for = [len(step.depends_on) for step in steps]
    followers: list[list[int]] = [[] for _ in steps]
    for position, step in enumerate(steps):
        for parent in step.depends_on:
            followers[positions[parent]].append(position)
    ready = [position for position, count in enumerate(waiting_for) if not count]
    workers = 0
    unfinished = len(steps)

    def hire(spare: int) -> None:
        nonlocal workers
        for _ in range(min(len(ready) - spare, concurrency - workers)):
            workers += 1
            tasks.create_task(work())

    async def work() -> None:
        nonlocal workers, unfinished
        while ready and not race.cancel.requested:
            position = heapq.heappop(ready)
            if (ending := await run(steps[position], race.cancel)) is not None:
                race.end_with(ending)
                break
            unfinished -= 1
            for follower in followers[position]:
                waiting_for[follower] -= 1
                if not waiting_for[follower]:
                    heapq.heappush(ready, follower)
            # This worker takes one of the ready steps itself.
            hire(spare=1)
        workers -= 1

    with cancel.child() as own:
        race = _Race(own)
        async with asyncio.TaskGroup() as tasks:
            hire(spare=0)
    return race.cause or (CANCELLED if unfinished else None)


async def run_items(
    count: int, concurrency: int, cancel: Cancel, run: Callable[[int, Cancel], Coroutine[Any, Any, Outcome]]
) -> Outcome:
    """Run items 0 to count - 1. The output is a list in item order."""
    outputs: list[Any] = [None] * count
    indexes = iter(range(count))
    unfinished = count

    async def work() -> None:
        nonlocal unfinished
        while not race.cancel.requested and (index := next(indexes, None)) is not None:
            outcome = await run(index, race.cancel)
            if outcome.status != "succeeded":
                return race.end_with(outcome)
            outputs[index] = outcome.output
            unfinished -= 1

    with cancel.child() as own:
        race = _Race(own)
        async with asyncio.TaskGroup() as tasks:
            for _ in range(min(count, concurrency)):
                tasks.create_task(work())
    return race.cause or (CANCELLED if unfinished else Outcome("succeeded", outputs))
