"""What becomes of one trigger's ticks: each is started, queued, skipped, missed or refused, and recorded."""

from __future__ import annotations

import asyncio
import time
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import IO, Any, Literal

import attrs

from fishtools_sdk import Application, Facilities, Refusal, Run
from fishtools_sdk.words import joined, phrase

from . import clock
from .backlog import Backlog
from .chains import Flights
from .checking import EVERY_OTHER, WELL_ENDED, Trigger, with_run
from .deliveries import Deliveries
from .history_words import how_many
from .ledger import Ledger
from .ticks import Launch, Tick

__all__ = ["NO_HOST", "Firing", "Shared", "Tick", "record_unrun"]

MOST_AT_ONCE = 100
MOST_PATHS = 10_000
# Past `max_chain`, new files get so many more runs, each after a pause in which nothing else changed.
TRIAL_RUNS = 3
NO_HOST = phrase("no host was firing triggers, as in maintenance or downtime")

# The entry that the history gets.
Verdict = dict[str, Any]
Unrun = Literal["refused", "missed"]

# Runs outlive the service that began them, and the loop holds its tasks only weakly.
_launches: set[asyncio.Task[None]] = set()


@attrs.frozen
class Shared:
    """What the triggers of one host have in common. `wake` is called when a run has ended."""

    app: Application
    facilities: Facilities
    ledger: Ledger
    flights: Flights
    max_chain: int
    wake: Callable[[], None]


def record_unrun(shared: Shared, workflow: str, status: Unrun, why: str, cause: Mapping[str, Any]) -> None:
    """Triggers go on without the record, since a run may well be what frees the disk."""
    with suppress(OSError, Refusal):
        shared.facilities.record_unrun(workflow, status, why, cause)
    shared.wake()


class Firing:
    def __init__(self, trigger: Trigger, shared: Shared, queue: Iterable[Tick]) -> None:
        """`queue` is what this process had queued before a reload."""
        self.trigger = trigger
        self.memory = shared.ledger.memories[trigger.name]
        self._shared = shared
        # Ticks of the clock and of webhooks wait in the queue, and the others in the backlog.
        self.queue = deque(queue)
        self.backlog = Backlog(trigger, self.memory)
        self._flying: set[str] = set()
        self._skipped_in_a_row = 0
        # Of the last run: its files, how long it took, and when it ended.
        self._given: frozenset[str] = frozenset()
        self._took, self._ended_at = 0.0, time.monotonic()
        if len(self.queue) != self.memory.queued:
            self.queue.clear()
            self.abandon_queue()

    # What is written down

    def _cause(self, tick: Tick) -> dict[str, Any]:
        trigger = self.trigger
        cause = {"name": trigger.name, "kind": trigger.kind, "depth": tick.depth, "time": tick.stamp}
        via = [*tick.via, trigger.name] if trigger.follows == EVERY_OTHER else tick.via
        return cause | ({"after": tick.ended["run_id"]} if tick.ended else {}) | ({"via": via} if via else {})

    def _record(self, status: Unrun, why: str, tick: Tick, **details: Any) -> None:
        record_unrun(self._shared, self.trigger.workflow_id, status, why, self._cause(tick) | details)

    def _note(self, event: str, **details: Any) -> Verdict:
        self.memory.queued = len(self.queue)
        return self._shared.ledger.note(self.trigger.name, event, **details)

    def _skip(self, tick: Tick, reason: str) -> Verdict:
        self.memory.skipped += 1
        return self._note("skipped", reason=reason, tick=tick.stamp)

    def _skip_unasked(self, tick: Tick, reason: str) -> Verdict:
        """Listed, so that a run that hangs is heard of: each request, and the 1st, 2nd, 4th... tick in a row."""
        self._skipped_in_a_row += 1
        if self.trigger.kind == "webhook" or self._skipped_in_a_row.bit_count() == 1:
            row = (
                phrase(" ({count} in a row)", count=self._skipped_in_a_row)
                if self._skipped_in_a_row > 1
                else ""
            )
            self._record("missed", phrase("A tick was skipped{row}: {reason}", row=row, reason=reason), tick)
        return self._skip(tick, reason)

    def refuse(self, tick: Tick, reason: str) -> Verdict:
        self.memory.last, self.memory.status, self.memory.run_id = clock.stamp(clock.now()), "refused", None
        self._record("refused", reason, tick)
        return self._note("refused", reason=reason)

    def miss(self, reason: str, last: Tick | None, count: int = 1, **details: Any) -> Verdict:
        """`last` is what `catch_up` will run in their place."""
        self.memory.missed += count
        if last and self.trigger.catch_up:
            self.memory.owed = attrs.asdict(last)
        why = phrase("A tick was missed: {reason}", reason=reason)
        if count > 1:
            span = (
                phrase(", from {first} to {last}", first=details["from"], last=details["to"])
                if "from" in details
                else ""
            )
            ticks = how_many(count, details.get("orMore", False))
            why = phrase("{ticks} ticks were missed{span}: {reason}", ticks=ticks, span=span, reason=reason)
        self._record("missed", why, last or Tick(clock.now()), count=count)
        return self._note("missed", count=count, reason=reason, **details)

    def _miss_for_now(self, tick: Tick) -> Verdict:
        in_maintenance = self._shared.app.maintenance_mode.status()["on"]
        return self.miss(
            phrase("the project was in maintenance") if in_maintenance else phrase("the host was stopping"),
            tick,
        )

    def abandon_queue(self) -> None:
        """The queue is not written down, since a webhook's body may hold secrets. Its length is."""
        last = self.queue[-1] if self.queue else None
        self.queue.clear()
        if self.memory.queued:
            self.miss(
                phrase("they were still queued when the host's services ended"), last, self.memory.queued
            )

    def add_paths(self, paths: Iterable[str]) -> None:
        merged, whole = {*self.memory.paths, *paths}, str(self.trigger.entry.watch)
        self.memory.paths = [whole] if len(merged) > MOST_PATHS or whole in merged else sorted(merged)

    def inputs(self, tick: Tick, paths: Iterable[str] = ()) -> dict[str, Any]:
        facts = tick.facts(self.trigger.follows) | {"paths": list(paths)}
        named, picks = self.trigger.entry.inputs_from.items(), self.trigger.payload.picks
        taken = {input: facts[fact] for input, fact in named if input not in picks}
        return tick.body | self.trigger.inputs | taken

    # From a tick to its start

    def offer(self, tick: Tick, *, is_late: bool = False) -> asyncio.Future[Verdict]:
        """A tick that `is_late` came while no host led, so it waits its turn whatever `overlap` says."""
        verdict: asyncio.Future[Verdict] = asyncio.get_running_loop().create_future()
        if settled := self._place(tick, is_late, verdict):
            verdict.set_result(settled)
        return verdict

    def _place(self, tick: Tick, is_late: bool, verdict: asyncio.Future[Verdict]) -> Verdict | None:
        trigger = self.trigger
        # An alarm also tells of a chain's last run, and of the refusal that ends the chain.
        if tick.depth > self._shared.max_chain + (TRIAL_RUNS + 2) * (trigger.follows == EVERY_OTHER):
            return self._wait(tick) if trigger.kind == "watch" else self._end_chain(tick)
        if self._shared.ledger.closed or not self._shared.facilities.accepts_runs:
            if not (trigger.has_backlog and trigger.catch_up):
                return self._miss_for_now(tick)
            is_late = True
        tick = self.backlog.paced(tick)
        has_files_waiting = trigger.kind == "watch" and self.backlog.ticks
        if is_late or tick.due or has_files_waiting:
            return self._wait(tick)
        if not (self.queue or self.backlog.first_due()) and self._try_start(tick, verdict):
            return None
        if trigger.overlap == "skip":
            skip = self._skip if trigger.entry.overlap else self._skip_unasked
            return skip(tick, phrase("its last run was still going"))
        if trigger.overlap == "allow" and not trigger.has_backlog:
            return self._skip_unasked(
                tick,
                phrase(
                    "{most_at_once} of its runs were going, which is the limit", most_at_once=MOST_AT_ONCE
                ),
            )
        if len(self.queue) >= trigger.queue_size:
            return self._skip_unasked(
                tick, phrase("its queue of {queue_size} was full", queue_size=trigger.queue_size)
            )
        return self._wait(tick)

    def _wait(self, tick: Tick) -> Verdict:
        if not self.trigger.has_backlog:
            self.queue.append(tick)
        elif self.trigger.follows and not tick.due and len(self.backlog.ticks) >= self.trigger.queue_size:
            full = phrase("its queue of {queue_size} was full", queue_size=self.trigger.queue_size)
            self._record("missed", phrase("A tick was skipped: {full}", full=full), tick)
            return self._skip(tick, full)
        else:
            self.backlog.add(tick)
            self._shared.wake()
        return self._note("queued", **{"until": clock.stamp(tick.due)} if tick.due else {})

    def _end_chain(self, tick: Tick) -> Verdict:
        most = self._shared.max_chain
        reason = phrase(
            "{most} runs in a row may each have set off the next, which is the limit (max_chain)", most=most
        )
        # A refusal can be followed too, so one that follows another is not recorded.
        if tick.ended.get("status") not in ("refused", "missed"):
            self._record("refused", reason, tick)
        return self._skip(tick, reason)

    def start_waiting(self) -> None:
        """Start what is queued or owed, if its turn has come."""
        is_waiting = self.queue or self.backlog.ticks or self.memory.owed
        if not is_waiting or not self._shared.facilities.accepts_runs:
            return
        while (tick := self.backlog.first_due()) and self._may_go_on(tick) and self._try_start(tick, None):
            self.backlog.ticks.remove(tick)
        if self.queue and self._try_start(self.queue[0], None):
            self.queue.popleft()
            self.memory.queued = len(self.queue)
        elif self.memory.owed and not self.queue:
            self._try_start(Tick(**self.memory.owed), None)

    def _may_go_on(self, tick: Tick) -> bool:
        """Tells a loop from steady arrivals by a pause: any change during it begins a new chain."""
        trial = tick.depth - self._shared.max_chain
        if trial <= 0 or self.trigger.kind != "watch":
            return True
        pause = max(1, self._took, 2 * self.trigger.debounce) * 2 ** min(trial - 1, TRIAL_RUNS - 1)
        if self.memory.launches or time.monotonic() - self._ended_at < pause:
            return False
        if trial <= TRIAL_RUNS and not self._given.issuperset(self.memory.paths):
            return True
        self.backlog.ticks.remove(tick)
        self._end_chain(tick)
        return False

    def _lock(self, slot: str) -> IO[bytes] | None:
        """A lock marks each run, so that it is also seen across a reload and between hosts."""
        # english
        return self._shared.facilities.try_lock(f"run of {self.trigger.name}{slot}")

    def _try_start(self, tick: Tick, verdict: asyncio.Future[Verdict] | None) -> bool:
        slots = ["", *(f" {at}" for at in range(1, MOST_AT_ONCE if self.trigger.overlap == "allow" else 1))]
        for slot in slots:
            if slot not in self.memory.launches and (lock := self._lock(slot)):
                break
        else:
            return False
        launch = Launch(attrs.evolve(tick, body={}, delivery=None), self.memory.paths)
        launch.delivery = tick.delivery.path.name if tick.delivery else None
        self.memory.launches[slot] = launch
        self.memory.owed, self.memory.paths, self._given = None, [], frozenset(launch.paths)
        self._flying.add(slot)
        self._skipped_in_a_row = 0
        self._shared.ledger.save()
        # Not the service's task: starting a run may reload the config, which waits for this service to end.
        task = asyncio.create_task(self._fly(tick, slot, launch, lock, verdict))
        _launches.add(task)
        task.add_done_callback(_launches.discard)
        return True

    # From a start to its end

    async def _fly(
        self, tick: Tick, slot: str, launch: Launch, lock: IO[bytes], verdict: asyncio.Future[Verdict] | None
    ) -> None:
        began = time.monotonic()
        try:
            with lock, self._shared.flights.flying(tick.depth):
                run, settled = await self._start(tick, launch)
                if verdict and not verdict.done():
                    verdict.set_result(settled)
                if run:
                    launch.status = (await run.wait()).status
        finally:
            self._flying.discard(slot)
            self._ended_at = time.monotonic()
            self._took = self._ended_at - began
            self._shared.wake()

    async def check_again(self) -> None:
        """A trigger whose workflow could not run may have been mended."""
        if self.trigger.problems:
            config = self._shared.facilities.config
            self.trigger = await asyncio.to_thread(lambda: with_run(self.trigger, config()))

    async def _start(self, tick: Tick, launch: Launch) -> tuple[Run | None, Verdict]:
        memory = self.memory
        # Only now that the launch is saved, so that the next host can forget a delivery that never ran.
        if tick.delivery:
            tick.delivery.remember()
        try:
            await self.check_again()
            if self.trigger.problems:
                raise Refusal(joined("\n", self.trigger.problems))
            inputs = self.inputs(tick, launch.paths)
            run = await self._shared.app.start(self.trigger.workflow, inputs, trigger=self._cause(tick))
        except Exception as error:
            if tick.delivery:
                tick.delivery.forget()
            if self._shared.facilities.accepts_runs:
                launch.status = "refused"
                return None, self.refuse(tick, str(error) if isinstance(error, Refusal) else repr(error))
            if self.trigger.has_backlog and self.trigger.catch_up:
                return None, self._note("queued")
            launch.status = "missed"
            return None, self._miss_for_now(tick)
        # The run's first turn writes its first event. A host that dies before that has missed the tick.
        await asyncio.sleep(0)
        memory.last, memory.status, memory.run_id = clock.stamp(clock.now()), "running", run.id
        launch.run_id = run.id
        return run, self._note("started", runId=run.id)

    def over(self) -> list[str]:
        """The slots whose launches no process is busy with. Their endings, if any, can be taken now."""
        slots = []
        for slot in self.memory.launches.keys() - self._flying:
            if lock := self._lock(slot):
                lock.close()
                slots.append(slot)
        return slots

    def own_run_ended(self, run: Mapping[str, Any]) -> None:
        cause = run["trigger"]
        for slot, launch in self.memory.launches.items():
            is_its_tick = (launch.tick.stamp, launch.tick.ended.get("run_id")) == (
                cause.get("time"),
                cause.get("after"),
            )
            if launch.run_id == run["runId"] or (is_its_tick and not launch.run_id):
                self.land(slot, run["status"])
                break
        if run["status"] in ("refused", "missed"):
            return
        started = run["startedAt"][:19] + "Z"
        # A run that began during a reload is not in the state yet.
        if self.memory.run_id == run["runId"] or started > (self.memory.last or ""):
            self.memory.last, self.memory.run_id = started, run["runId"]
            self.memory.status = run["status"]
        self._note(run["status"], runId=run["runId"])

    def land(self, slot: str, status: str | None = None) -> None:
        """Files and alarms whose run came to nothing wait for another. Nothing else is ever run twice."""
        trigger, launch = self.trigger, self.memory.launches.pop(slot)
        status = status or launch.status or ("interrupted" if launch.run_id else None)
        is_alarm = trigger.follows == EVERY_OTHER and launch.tick.ended["status"] not in WELL_ENDED
        is_owed = status not in WELL_ENDED and (is_alarm or (trigger.kind == "watch" and status != "failed"))
        if is_owed and launch.paths:
            self.add_paths(launch.paths)
        was_stopped_by_hand = launch.status == "cancelled" and self._shared.facilities.accepts_runs
        if is_owed and (status in ("failed", "refused") or was_stopped_by_hand):
            self.backlog.retry(launch.tick)
        elif (is_owed or not status) and trigger.has_backlog and trigger.catch_up:
            self.backlog.add(attrs.evolve(launch.tick, due=0))
        elif not status:
            if launch.delivery:
                Deliveries(self._shared.facilities.state_folder()).saved_as(launch.delivery).forget()
            self.miss(phrase("the host died before it could start the run"), launch.tick)
        self._shared.ledger.save()
