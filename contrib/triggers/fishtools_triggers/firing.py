"""What becomes of one trigger's ticks: each is started, queued, skipped, missed or refused, and recorded."""

from __future__ import annotations

import asyncio
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from contextlib import nullcontext
from typing import IO, Any

import attrs

from fishtools_sdk import Application, Facilities, Refusal, Run

from . import clock
from .chains import Flights
from .checking import Trigger
from .ledger import Ledger

MOST_AT_ONCE = 100
MOST_PATHS = 10_000
NO_HOST = "no host was firing triggers, as in maintenance or downtime"

# The entry that the history gets.
Verdict = dict[str, Any]

# Runs outlive the service that began them, and the loop holds its tasks only weakly.
_launches: set[asyncio.Task[None]] = set()


@attrs.frozen
class Tick:
    time: float
    # Its place in a chain of runs that have set each other off.
    depth: int = 1
    # The run that has ended, as `inputs_from` names its facts.
    ended: dict[str, str] = attrs.Factory(dict)
    body: dict[str, Any] = attrs.field(factory=dict, repr=False)


@attrs.frozen
class Shared:
    """What the triggers of one host have in common. `wake` is called when a run has ended."""

    app: Application
    facilities: Facilities
    ledger: Ledger
    flights: Flights
    max_chain: int
    wake: Callable[[], None]


class Firing:
    def __init__(self, trigger: Trigger, shared: Shared, queue: Iterable[Tick]) -> None:
        """`queue` is what this process had queued before a reload."""
        self.trigger = trigger
        self.memory = shared.ledger.memories[trigger.name]
        self._shared = shared
        self.queue = deque(queue)
        self._running = 0
        if len(self.queue) != self.memory.queued:
            self.queue.clear()
            self.abandon_queue()

    def _note(self, event: str, **details: Any) -> Verdict:
        self.memory.queued = len(self.queue)
        return self._shared.ledger.note(self.trigger.name, event, **details)

    def _skip(self, reason: str) -> Verdict:
        self.memory.skipped += 1
        return self._note("skipped", reason=reason)

    def miss(self, reason: str, last: Tick | None, count: int = 1, **details: Any) -> Verdict:
        """`last` is what `catch_up` will run in their place."""
        self.memory.missed += count
        if last and self.trigger.entry.catch_up:
            self.memory.owed = attrs.asdict(last)
        return self._note("missed", count=count, reason=reason, **details)

    def _miss_for_now(self, tick: Tick) -> Verdict:
        in_maintenance = self._shared.app.maintenance_mode.status()["on"]
        return self.miss(
            "the project was in maintenance" if in_maintenance else "the host was stopping", tick
        )

    def abandon_queue(self) -> None:
        """The queue is not written down, since a webhook's body may hold secrets. Its length is."""
        last = self.queue[-1] if self.queue else None
        self.queue.clear()
        if self.memory.queued:
            self.miss("they were still queued when the host's services ended", last, self.memory.queued)

    def add_paths(self, paths: Iterable[str]) -> None:
        merged, whole = {*self.memory.paths, *paths}, str(self.trigger.entry.watch)
        self.memory.paths = [whole] if len(merged) > MOST_PATHS or whole in merged else sorted(merged)

    def inputs(self, tick: Tick) -> dict[str, Any]:
        facts = {"time": clock.stamp(tick.time), "paths": self.memory.paths, **tick.ended}
        taken = {input: facts[fact] for input, fact in self.trigger.entry.inputs_from.items()}
        return tick.body | self.trigger.inputs | taken

    def offer(self, tick: Tick) -> asyncio.Future[Verdict]:
        verdict: asyncio.Future[Verdict] = asyncio.get_running_loop().create_future()
        if settled := self._turn_down(tick) or self._start_or_wait(tick, verdict):
            verdict.set_result(settled)
        return verdict

    def _turn_down(self, tick: Tick) -> Verdict | None:
        if tick.depth > self._shared.max_chain:
            return self._skip(
                f"{self._shared.max_chain} runs in a row may each have set off the next, which is the limit (max_chain)"
            )
        if self._shared.ledger.closed or not self._shared.facilities.accepts_runs:
            return self._miss_for_now(tick)
        return None

    def _start_or_wait(self, tick: Tick, verdict: asyncio.Future[Verdict]) -> Verdict | None:
        entry = self.trigger.entry
        if not self.queue and self._try_start(tick, verdict):
            return None
        if entry.overlap == "allow":
            return self._skip(f"{MOST_AT_ONCE} of its runs were going, which is the limit")
        if entry.overlap == "skip":
            return self._skip("its last run was still going")
        if self.queue and entry.watch:
            # The run that waits will be given these files too.
            tick = attrs.evolve(tick, depth=min(tick.depth, self.queue.pop().depth))
        if len(self.queue) >= entry.queue_size:
            return self._skip(f"its queue of {entry.queue_size} was full")
        self.queue.append(tick)
        return self._note("queued")

    def start_waiting(self) -> None:
        """Start what is queued or owed, if its turn has come."""
        if not (self.queue or self.memory.owed) or not self._shared.facilities.accepts_runs:
            return
        if not self.queue:
            self._try_start(Tick(**self.memory.owed or {}), None)
        elif self._try_start(self.queue[0], None):
            self.queue.popleft()
            self.memory.queued = len(self.queue)

    def _try_start(self, tick: Tick, verdict: asyncio.Future[Verdict] | None) -> bool:
        """A lock marks the run, so that overlap is also seen across a reload and between hosts."""
        lock = None
        if self.trigger.entry.overlap == "allow":
            if self._running >= MOST_AT_ONCE:
                return False
        elif (lock := self._shared.facilities.try_lock(f"run of {self.trigger.name}")) is None:
            return False
        inputs, paths = self.inputs(tick), self.memory.paths
        self._running += 1
        self.memory.owed, self.memory.paths = None, []
        # Not the service's task: starting a run may reload the config, which waits for this service to end.
        launch = asyncio.create_task(self._fly(tick, inputs, paths, lock, verdict))
        _launches.add(launch)
        launch.add_done_callback(_launches.discard)
        return True

    async def _fly(
        self,
        tick: Tick,
        inputs: dict[str, Any],
        paths: list[str],
        lock: IO[bytes] | None,
        verdict: asyncio.Future[Verdict] | None,
    ) -> None:
        try:
            with lock or nullcontext(), self._shared.flights.flying(tick.depth):
                run, settled = await self._start(tick, inputs, paths)
                if verdict and not verdict.done():
                    verdict.set_result(settled)
                if run:
                    await run.wait()
        finally:
            self._running -= 1
            self._shared.wake()

    async def _start(
        self, tick: Tick, inputs: dict[str, Any], paths: list[str]
    ) -> tuple[Run | None, Verdict]:
        trigger, memory = self.trigger, self.memory
        cause: dict[str, Any] = {"name": trigger.name, "kind": trigger.kind, "depth": tick.depth}
        cause["time"] = clock.stamp(tick.time, "milliseconds")
        cause |= {"after": tick.ended["run_id"]} if tick.ended else {}
        try:
            run = await self._shared.app.start(trigger.workflow, inputs, trigger=cause)
        except Exception as error:
            self.add_paths(paths)
            if not self._shared.facilities.accepts_runs:
                return None, self._miss_for_now(tick)
            memory.last, memory.status, memory.run_id = clock.stamp(clock.now()), "refused", None
            return None, self._note(
                "refused", reason=str(error) if isinstance(error, Refusal) else repr(error)
            )
        memory.last, memory.status, memory.run_id = clock.stamp(clock.now()), "running", run.id
        return run, self._note("started", runId=run.id)

    def own_run_ended(self, run: Mapping[str, Any]) -> None:
        started = run["startedAt"][:19] + "Z"
        # A run that began during a reload is not in the state yet.
        if self.memory.run_id == run["runId"] or started > (self.memory.last or ""):
            self.memory.last, self.memory.run_id = started, run["runId"]
            self.memory.status = run["status"]
        self._note(run["status"], runId=run["runId"])
