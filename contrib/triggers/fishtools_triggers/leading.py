"""The work of the one host that fires a project's triggers."""

from __future__ import annotations

import asyncio
import os
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AsyncExitStack, suppress
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import IO, Any

import attrs

from fishtools_sdk import Application, Facilities, Refusal
from fishtools_sdk.words import phrase

from . import clock
from .chains import Flights
from .checking import EVERY_OTHER, Checked, Trigger
from .firing import NO_HOST, Firing, Shared, record_unrun
from .ledger import Ledger
from .schedules import Span, advance
from .settings import Settings
from .sources import RETRY_SECONDS, Sources
from .ticks import Tick

# How soon the end of another process's run is noticed, and how soon anything else, such as a clock's jump.
ENDINGS_POLL_SECONDS = 0.1
POLL_SECONDS = 0.5

Ending = Mapping[str, Any]

# For each project that is reloading its config: the queues by trigger, and the faults that have a record.
_kept_queues: dict[Path, dict[str, Iterable[Tick]]] = {}
_kept_faults: dict[Path, dict[str, str]] = {}


class Leader:
    """`changed` is called whenever its rows or problems may have."""

    def __init__(
        self,
        checked: Checked,
        settings: Settings,
        app: Application,
        facilities: Facilities,
        changed: Callable[[], None],
    ) -> None:
        self._triggers, self._invalid = checked.triggers, checked.invalid
        self._changed = changed
        self._wake = asyncio.Event()
        whens = [(trigger.name, trigger.when) for trigger in self._triggers]
        self._ledger = Ledger(facilities.state_folder(), whens, changed)
        self._ledger.keep_only(self._invalid)
        self._shared = Shared(app, facilities, self._ledger, Flights(), settings.max_chain, self._wake.set)
        self._sources = Sources(self._shared, settings, changed)
        self._firings: dict[str, Firing] = {}
        self._next: dict[str, float | None] = {}
        kept_faults = _kept_faults.pop(app.root, {})
        self._recorded_faults = kept_faults if self._ledger.follows_reload else {}

    def rows(self) -> list[dict[str, Any]]:
        rows = [self._row(firing) for firing in self._firings.values()]
        return rows + [
            dict.fromkeys(rows[0]) | {"trigger": name, "workflow": invalid.workflow, "status": "invalid"}
            for name, invalid in (self._invalid.items() if rows else ())
        ]

    def _row(self, firing: Firing) -> dict[str, Any]:
        trigger, memory = firing.trigger, firing.memory
        coming = self._next.get(trigger.name) or firing.backlog.next_due()
        return {
            "trigger": trigger.name,
            "workflow": trigger.workflow_id,
            "when": self._sources.when(trigger),
            "next": coming and clock.stamp(coming),
            "last": memory.last,
            "status": "invalid" if trigger.problems else memory.status,
            "runId": memory.run_id,
            "skipped": memory.skipped,
            "missed": memory.missed,
        }

    def problems(self) -> list[str]:
        """The problems that may come and go while it leads."""
        unfit = (str(problem) for firing in self._firings.values() for problem in firing.trigger.problems)
        faults = (fault.text for fault in self._sources.faults.values())
        return [*unfit, *faults, *filter(None, [self._ledger.fault])]

    async def lead(self, lock: IO[bytes], on_ready: Callable[[], None]) -> None:
        """Until cancelled, or until the lock's file is deleted, which would let another host lead too."""
        async with AsyncExitStack() as stack:
            stack.callback(self._close)
            followed = {trigger.follows for trigger in self._triggers if trigger.follows}
            any_with = {s for one in self._triggers if one.follows == EVERY_OTHER for s in one.entry.statuses}
            workflows = (followed - {EVERY_OTHER}) | {trigger.workflow_id for trigger in self._triggers}
            take = self._shared.facilities.endings(workflows, any_with)
            self._begin(take)
            await self._sources.open(self._firings, stack)
            mending = asyncio.create_task(self._notice_mending())
            stack.callback(mending.cancel)
            on_ready()
            while os.fstat(lock.fileno()).st_nlink:
                self._wake.clear()
                self._take_endings(take, is_late=False)
                self._record_faults()
                # Saved together, and before the runs start, so that the next host accounts for each tick once.
                with self._ledger.together():
                    for firing in self._firings.values():
                        self._tick(firing)
                        firing.start_waiting()
                waits = (moment - clock.now() for moment in self._next.values() if moment)
                loop, period = asyncio.get_running_loop(), ENDINGS_POLL_SECONDS if followed else POLL_SECONDS
                # On the clock's beat, which the host's own poll shares, so that an idle host wakes once for both.
                timer = loop.call_later(min([period - loop.time() % period, *waits]), self._wake.set)
                await self._wake.wait()
                timer.cancel()

    def _begin(self, take: Callable[..., object]) -> None:
        ledger, kept = self._ledger, _kept_queues.pop(self._shared.app.root, {})
        for trigger in self._triggers:
            is_same = ledger.follows_reload and trigger.name not in ledger.fresh
            queue = kept.get(trigger.name, ()) if is_same else ()
            self._firings[trigger.name] = Firing(trigger, self._shared, queue)
        self._take_endings(take, is_late=not ledger.follows_reload)
        with ledger.together():
            for name, firing in self._firings.items():
                if ledger.was_damaged:
                    firing.miss(
                        phrase("the triggers' saved state was damaged, so what was due is not known"),
                        None,
                        orMore=True,
                    )
                if not ledger.follows_reload:
                    _look_back(firing)
                if schedule := firing.trigger.schedule:
                    self._next[name] = schedule.after(firing.memory.cursor)
            ledger.save()

    def _close(self) -> None:
        if reloading := self._shared.facilities.accepts_runs:
            root = self._shared.app.root
            _kept_queues[root] = {name: firing.queue for name, firing in self._firings.items()}
            _kept_faults[root] = self._recorded_faults
        else:
            for firing in self._firings.values():
                firing.abandon_queue()
        self._ledger.close(reloading=reloading)

    # Triggers that cannot fire

    async def _notice_mending(self) -> None:
        while unfit := [firing for firing in self._firings.values() if firing.trigger.problems]:
            await asyncio.sleep(RETRY_SECONDS)
            for firing in unfit:
                with suppress(Refusal):
                    await firing.check_again()
            self._changed()

    def _record_faults(self) -> None:
        """Such a trigger has no ticks to refuse, so each of its faults is one refused run."""
        faults = {name: (one.workflow, one.text) for name, one in self._invalid.items()}
        for fault in self._sources.faults.values():
            # A folder that is being replaced, or a port that is being handed over, is back at once.
            if time.monotonic() - fault.since > 2 * RETRY_SECONDS:
                faults |= {one.name: (one.workflow_id, fault.text) for one in fault.triggers}
        for name, (workflow, text) in faults.items():
            if self._recorded_faults.get(name) != text:
                cause = {"name": name, "depth": 1, "time": Tick(clock.now()).stamp}
                record_unrun(self._shared, workflow, "refused", text, cause)
                self._ledger.note(name, "refused", reason=text)
        self._recorded_faults = {name: text for name, (_, text) in faults.items()}

    # The clock

    def _tick(self, firing: Firing) -> None:
        schedule, memory, now = firing.trigger.schedule, firing.memory, clock.now()
        coming = self._next.get(firing.trigger.name)
        if not schedule or not coming or memory.cursor - schedule.patience <= now < coming:
            return
        due = advance(schedule, memory.cursor, now)
        memory.cursor, self._next[firing.trigger.name] = due.cursor, schedule.after(due.cursor)
        if due.missed:
            _miss_span(
                firing, due.missed, phrase("the clock jumped, the host stalled, or the trigger was invalid")
            )
        if due.tick:
            firing.offer(Tick(due.tick))
        self._ledger.save()

    # Other runs

    def _take_endings(self, take: Callable[..., object], *, is_late: bool) -> None:
        over = [(firing, slot) for firing in self._firings.values() for slot in firing.over()]
        launches = [firing.memory.launches[slot] for firing, slot in over]
        take(partial(self._runs_ended, is_late=is_late))
        for (firing, slot), launch in zip(over, launches, strict=True):
            if firing.memory.launches.get(slot) is launch:
                firing.land(slot)

    def _runs_ended(self, ended: Sequence[Ending], *, is_late: bool) -> None:
        ledger = self._ledger
        known, ledger.taken = set(ledger.taken), [run["runId"] for run in ended]
        ended = [run for run in ended if run["runId"] not in known]
        with ledger.together():
            for run in ended:
                if firing := self._firings.get((run["trigger"] or {}).get("name", "")):
                    firing.own_run_ended(run)
            for name, firing in self._firings.items():
                followed = [run for run in ended if _follows(firing, run)]
                if not followed or (is_late and name in ledger.new):
                    continue
                if is_late and not firing.trigger.catch_up:
                    times = {"from": followed[0]["startedAt"], "to": followed[-1]["startedAt"]}
                    count = sum(run["count"] for run in followed)
                    firing.miss(NO_HOST, self._tick_after(followed[-1]), count, **times)
                    continue
                for run in followed:
                    tick, unnamed = self._tick_after(run), run["count"] - 1
                    if unnamed and firing.trigger.quiet_for(run["status"]):
                        tick = attrs.evolve(tick, earlier={"": unnamed})
                    elif unnamed:
                        firing.miss(phrase("too many runs had ended while no host was firing"), None, unnamed)
                    firing.offer(tick, is_late=is_late)
            ledger.save()

    def _tick_after(self, run: Ending) -> Tick:
        cause = run["trigger"] or {}
        depth = cause.get("depth", 0)
        if run["parent"]:
            # A step started it, perhaps through runs that nobody follows.
            depth = self._shared.flights.depth_at(datetime.fromisoformat(run["startedAt"]).timestamp())
        ended = {"run_id": run["runId"], "run_dir": run["runDir"]}
        ended |= {fact: run[fact] for fact in ("status", "workflow", "error")}
        return Tick(clock.now(), depth + 1, ended, via=cause.get("via", []))


def _follows(firing: Firing, run: Ending) -> bool:
    trigger: Trigger = firing.trigger
    if run["status"] not in trigger.entry.statuses:
        return False
    if trigger.follows != EVERY_OTHER:
        return bool(run["workflow"] == trigger.follows)
    own_runs = {firing.memory.run_id, *(launch.run_id for launch in firing.memory.launches.values())} - {None}
    stems_from_it = trigger.name in (run["trigger"] or {}).get("via", ()) or run["parent"] in own_runs
    # A single call, whose name has a colon, is no workflow.
    return run["workflow"] != trigger.workflow_id and ":" not in run["workflow"] and not stems_from_it


def _look_back(firing: Firing) -> None:
    """Deal with what was due while no host led."""
    trigger, memory = firing.trigger, firing.memory
    if trigger.schedule:
        span = trigger.schedule.between(memory.cursor, clock.now())
        memory.cursor = span.cursor
        _miss_span(firing, span, NO_HOST)
    elif memory.paths and trigger.catch_up:
        memory.owed = None
        firing.backlog.add(Tick(clock.now()))


def _miss_span(firing: Firing, span: Span, reason: str) -> None:
    if span.count:
        details: dict[str, Any] = {"from": clock.stamp(span.first), "to": clock.stamp(span.last)}
        firing.miss(reason, Tick(span.last), span.count, **details | ({} if span.whole else {"orMore": True}))
