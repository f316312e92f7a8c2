"""The work of the one host that fires a project's triggers."""

from __future__ import annotations

import asyncio
import os
import time
from collections.abc import AsyncIterator, Callable, Iterable, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from fishtools_sdk import Application, Facilities

from . import clock
from .chains import Flights
from .checking import Trigger
from .firing import NO_HOST, Firing, Shared, Tick
from .ledger import Ledger
from .schedules import Span, advance
from .settings import Settings

if TYPE_CHECKING:
    from .watching import Batch

# How soon the end of another process's run is noticed, and how soon anything else, such as a clock's jump.
ENDINGS_POLL_SECONDS = 0.1
POLL_SECONDS = 0.5
RETRY_SECONDS = 2

# For each project that is reloading its config, the queues by trigger.
_kept_queues: dict[Path, dict[str, Iterable[Tick]]] = {}


class Leader:
    """`changed` is called whenever its rows or problems may have."""

    def __init__(
        self,
        triggers: list[Trigger],
        settings: Settings,
        app: Application,
        facilities: Facilities,
        changed: Callable[[], None],
    ) -> None:
        self._triggers = triggers
        self._settings = settings
        self._changed = changed
        self._wake = asyncio.Event()
        whens = [(trigger.name, trigger.when) for trigger in triggers]
        self._ledger = Ledger(facilities.state_folder(), whens, changed)
        self._ledger.keep_only(settings.triggers)
        self._shared = Shared(app, facilities, self._ledger, Flights(), settings.max_chain, self._wake.set)
        self._firings: dict[str, Firing] = {}
        self._next: dict[str, float | None] = {}
        self._address = ""
        self._faults: dict[tuple[str, ...], str] = {}

    def rows(self) -> list[dict[str, Any]]:
        return [self._row(firing) for firing in self._firings.values()]

    def _row(self, firing: Firing) -> dict[str, Any]:
        trigger, memory, coming = firing.trigger, firing.memory, self._next.get(firing.trigger.name)
        return {
            "trigger": trigger.name,
            "workflow": trigger.workflow_id,
            "when": trigger.when.replace("POST ", f"POST {self._address}", trigger.kind == "webhook"),
            "next": coming and clock.stamp(coming),
            "last": memory.last,
            "status": memory.status,
            "runId": memory.run_id,
            "skipped": memory.skipped,
            "missed": memory.missed,
        }

    def problems(self) -> list[str]:
        return [*self._faults.values(), *filter(None, [self._ledger.fault])]

    def _set_fault(self, setting: tuple[str, ...], message: str | None) -> None:
        if message:
            self._faults[setting] = str(self._shared.facilities.config().refusal(setting, message))
        else:
            self._faults.pop(setting, None)
        self._changed()

    async def lead(self, lock: IO[bytes], on_ready: Callable[[], None]) -> None:
        """Until cancelled, or until the lock's file is deleted, which would let another host lead too."""
        async with AsyncExitStack() as stack:
            stack.callback(self._close)
            kept = _kept_queues.pop(self._shared.app.root, {})
            for trigger in self._triggers:
                is_same = self._ledger.follows_reload and trigger.name not in self._ledger.fresh
                queue = kept.get(trigger.name, ()) if is_same else ()
                self._firings[trigger.name] = Firing(trigger, self._shared, queue)
            followed = {trigger.follows for trigger in self._triggers if trigger.follows}
            take_endings = self._shared.facilities.endings(
                followed | {trigger.workflow_id for trigger in self._triggers}
            )
            if not self._ledger.follows_reload:
                self._look_back(take_endings())
            for name, firing in self._firings.items():
                if schedule := firing.trigger.schedule:
                    self._next[name] = schedule.after(firing.memory.cursor)
            await self._open_sources(stack)
            self._ledger.save()
            on_ready()
            while os.fstat(lock.fileno()).st_nlink:
                self._wake.clear()
                for run in take_endings():
                    self._run_ended(run)
                for firing in self._firings.values():
                    self._tick(firing)
                    firing.start_waiting()
                waits = (moment - clock.now() for moment in self._next.values() if moment)
                timer = asyncio.get_running_loop().call_later(
                    min([ENDINGS_POLL_SECONDS if followed else POLL_SECONDS, *waits]), self._wake.set
                )
                await self._wake.wait()
                timer.cancel()

    def _close(self) -> None:
        if reloading := self._shared.facilities.accepts_runs:
            _kept_queues[self._shared.app.root] = {
                name: firing.queue for name, firing in self._firings.items()
            }
        else:
            for firing in self._firings.values():
                firing.abandon_queue()
        self._ledger.close(reloading=reloading)

    def _look_back(self, ended: Sequence[Mapping[str, Any]]) -> None:
        """Record what was due while no host led."""
        for run in ended:
            self._note_own(run)
        for name, firing in self._firings.items():
            if schedule := firing.trigger.schedule:
                span = schedule.between(firing.memory.cursor, clock.now())
                firing.memory.cursor = span.cursor
                _miss_span(firing, span, NO_HOST)
            followed = [run for run in ended if _follows(firing.trigger, run)]
            if followed and name not in self._ledger.fresh:
                times = {"from": followed[0]["startedAt"], "to": followed[-1]["startedAt"]}
                firing.miss(NO_HOST, self._tick_after(followed[-1]), len(followed), **times)

    # The clock

    def _tick(self, firing: Firing) -> None:
        schedule, memory, now = firing.trigger.schedule, firing.memory, clock.now()
        coming = self._next.get(firing.trigger.name)
        if not schedule or not coming or memory.cursor - schedule.patience <= now < coming:
            return
        due = advance(schedule, memory.cursor, now)
        memory.cursor, self._next[firing.trigger.name] = due.cursor, schedule.after(due.cursor)
        if due.missed:
            _miss_span(firing, due.missed, "the clock jumped, the host stalled, or the trigger was invalid")
        if due.tick:
            firing.offer(Tick(due.tick))
        # Before the run starts, so that the next host does not also count this tick.
        self._ledger.save()

    # Other runs

    def _note_own(self, run: Mapping[str, Any]) -> None:
        if firing := self._firings.get((run["trigger"] or {}).get("name", "")):
            firing.own_run_ended(run)

    def _run_ended(self, run: Mapping[str, Any]) -> None:
        self._note_own(run)
        for firing in self._firings.values():
            if _follows(firing.trigger, run):
                firing.offer(self._tick_after(run))

    def _tick_after(self, run: Mapping[str, Any]) -> Tick:
        depth = (run["trigger"] or {}).get("depth", 0)
        if run["parent"]:
            # A step started it, perhaps through runs that nobody follows.
            depth = self._shared.flights.depth_at(datetime.fromisoformat(run["startedAt"]).timestamp())
        ended = {"run_id": run["runId"], "run_dir": run["runDir"], "status": run["status"]}
        return Tick(clock.now(), depth + 1, ended)

    # Files and webhooks

    async def _open_sources(self, stack: AsyncExitStack) -> None:
        by_kind: dict[str, dict[str, Firing]] = {"watch": {}, "webhook": {}}
        for name, firing in self._firings.items():
            by_kind.get(firing.trigger.kind, {})[name] = firing
        if by_kind["webhook"]:
            await stack.enter_async_context(self._serving(by_kind["webhook"]))
        if by_kind["watch"]:
            await stack.enter_async_context(self._watching(by_kind["watch"]))

    @asynccontextmanager
    async def _watching(self, firings: dict[str, Firing]) -> AsyncIterator[None]:
        from .watching import Watcher

        loop, begun = asyncio.get_running_loop(), {name: asyncio.Event() for name in firings}

        def on_state(name: str, fault: str | None) -> None:
            self._set_fault(("triggers", name, "watch"), fault and f"cannot be watched: {fault}")
            begun[name].set()

        def on_batch(name: str, batch: Batch) -> None:
            if not self._ledger.closed:
                self._files_changed(firings[name], batch, lag=3 * watchers[name].step)

        def from_thread(callback: Callable[[str, Any], None], name: str, value: Any) -> None:
            with suppress(RuntimeError):
                loop.call_soon_threadsafe(callback, name, value)

        watchers = {
            name: Watcher(
                firing.trigger,
                firing.memory.cursor,
                0 if self._ledger.follows_reload else time.time(),
                partial(from_thread, on_batch, name),
                partial(from_thread, on_state, name),
            )
            for name, firing in firings.items()
        }
        try:
            for watcher in watchers.values():
                watcher.thread.start()
            # A huge tree must not hold up the other triggers.
            with suppress(TimeoutError):
                async with asyncio.timeout(RETRY_SECONDS):
                    for event in begun.values():
                        await event.wait()
            yield
        finally:
            for watcher in watchers.values():
                watcher.stop()
            for watcher in watchers.values():
                await asyncio.to_thread(watcher.thread.join, 1)

    def _files_changed(self, firing: Firing, batch: Batch, lag: float) -> None:
        firing.memory.cursor = batch.cursor
        firing.add_paths(batch.changes)
        if batch.kind == "missed":
            firing.miss(NO_HOST, Tick(batch.cursor), files=len(batch.changes))
            return self._wake.set()
        # One change from outside any run is enough to begin a new chain.
        moments = {
            (round(moment, 3), lag * (path in batch.deleted)) for path, moment in batch.changes.items()
        }
        depth = min(self._shared.flights.depth_at(moment, earlier) for moment, earlier in moments)
        firing.offer(Tick(clock.now(), depth + 1))

    @asynccontextmanager
    async def _serving(self, firings: dict[str, Firing]) -> AsyncIterator[None]:
        from .webhooks import Hooks, Server, listen

        settings, tried = self._settings, asyncio.Event()
        server = Server(Hooks(firings, self._shared.app, self._shared.flights, settings.max_body))
        host = f"[{settings.host}]" if ":" in settings.host else settings.host

        async def serve() -> None:
            while True:
                try:
                    listener = listen(settings.host, settings.port)
                    break
                except (OSError, ValueError, TypeError) as error:
                    cause = str(getattr(error, "strerror", None) or error).partition(" (while")[0]
                    self._set_fault(
                        ("port",), f"gives {host}:{settings.port}, where webhooks cannot listen: {cause}"
                    )
                finally:
                    tried.set()
                await asyncio.sleep(RETRY_SECONDS)
            with listener:
                self._address = f"http://{host}:{listener.getsockname()[1]}"
                self._set_fault(("port",), None)
                await server.serve([listener])

        serving = asyncio.create_task(serve())
        try:
            await tried.wait()
            yield
        finally:
            server.stop()
            if not self._address:
                serving.cancel()
            await asyncio.wait([serving])


def _follows(trigger: Trigger, run: Mapping[str, Any]) -> bool:
    return run["workflow"] == trigger.follows and run["status"] in trigger.entry.statuses


def _miss_span(firing: Firing, span: Span, reason: str) -> None:
    if span.count:
        details: dict[str, Any] = {"from": clock.stamp(span.first), "to": clock.stamp(span.last)}
        firing.miss(reason, Tick(span.last), span.count, **details | ({} if span.whole else {"orMore": True}))
