"""Answers a call from its entry, or has it run and stores its result. The same on a worker as here."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from attrs import Factory, define, evolve

from fishtools_sdk.words import phrase

from ...cancellation import Cancel
from ...events import CallId, Event, Logged, StepEnded, StepStarted, StepWaiting, Traces, notice
from ...values import encode
from ...workflow.language.outcome import CANCELLED, Outcome
from ...workflow.resume.recorded import holders
from ..context import Log
from .entries import CacheEntry, Lookup, Machine, NotStored, WatchedFiles, watched
from .listing import ListingCancelled
from .overlaps import EntryTurn
from .requests import READS_STDIN, CacheRequest, is_interactive

_SECONDS_BETWEEN_TRIES = 0.05


@define
class _Running:
    """What has happened inside a call that is being run."""

    why_not_store: str
    may_be_undone: bool
    failed: set[str] = Factory(set)
    inner: list[WatchedFiles] = Factory(list)

    def take(self, traces: Traces | None) -> None:
        if traces and traces.volatile:
            self.why_not_store = phrase("it left work in a service, which does not last")
        self.may_be_undone |= bool(traces and traces.transactions)


def _unreadable(error: OSError) -> str:
    return phrase(
        "{file} cannot be used: {reason}", file=error.filename or phrase("a file"), reason=error.strerror
    )


class CacheServer:
    """For one run on one machine. It must be told the run's events. `passing` are the folders of that run alone."""

    def __init__(self, machine: Machine, record: Log, passing: list[str]) -> None:
        self._machine, self._store = machine, machine.store
        self._record = record
        self._passing = [encode(folder)[1:-1] for folder in passing]
        self._running: dict[str, _Running] = {}
        # By call path, the entries that this run has used or stored.
        self._entries: dict[str, str] = {}
        self._unconfirmed: set[str] = set()
        self._left_running: set[str] = set()
        self._has_failures = False
        self._secrets_at_start = len(record.masker.secrets)

    def follow(self, event: Event, _state: object = None) -> None:
        if type(event) is StepStarted:
            for running in self._around(event.call.call_path):
                running.failed.discard(event.call.call_path)
                if is_interactive(event.input):
                    running.why_not_store = READS_STDIN
        elif type(event) is StepEnded:
            self._has_failures |= event.status in ("failed", "cancelled")
            for running in self._around(event.call.call_path):
                running.take(event.traces)
                if event.status in ("failed", "cancelled"):
                    running.failed.add(event.call.call_path)
        elif type(event) is Logged and event.processes:
            self._left_running.update(path for each in event.processes for path in holders(each["callPath"]))

    def _around(self, path: str) -> list[_Running]:
        outer = holders(path) if self._running else ()
        return [self._running[holder] for holder in outer if holder != path and holder in self._running]

    async def serve(
        self, request: CacheRequest, id: CallId, cancel: Cancel, work: Callable[[], Awaitable[Outcome]]
    ) -> Outcome:
        """Raises Failure if a source is not there."""
        has_waited = False
        while True:
            try:
                lookup, why, turn = await asyncio.to_thread(self._begin, request, cancel)
            except ListingCancelled:
                return CANCELLED
            except OSError as error:
                with suppress(OSError):
                    self._store.remove(request.entry)
                self._not_stored(id, _unreadable(error))
                return evolve(await work(), cache_miss=_unreadable(error))
            if not why:
                assert lookup.stored
                self._note_entry(request, id, lookup.stored.head, request.may_be_undone)
                return Outcome("succeeded", lookup.stored.head["output"], cached=True)
            if turn:
                break
            if not has_waited:
                self._record.emit(StepWaiting(id, phrase("another run is doing the same work")))
            # The pause grows with the files that each try must list.
            await cancel.sleep(_SECONDS_BETWEEN_TRIES * (10 if has_waited else 1))
            has_waited = True
        if has_waited:
            self._record.emit(StepWaiting(id, ""))
        self._record.emit(Logged(phrase("Not taken from the cache: {why}", why=why), id))
        running = self._running[id.call_path] = _Running(request.why_not_store, request.may_be_undone)
        try:
            outcome = CANCELLED if cancel.requested else await work()
            if outcome.status == "succeeded":
                running.take(outcome.traces)
                await self._store_result(request, id, lookup, turn, running, outcome.output)
        finally:
            del self._running[id.call_path]
            turn.end()
        return evolve(outcome, cache_miss=why)

    def _begin(self, request: CacheRequest, cancel: Cancel) -> tuple[Lookup, str, EntryTurn | None]:
        lookup = Lookup(self._machine, request, lambda: cancel.requested)
        why = lookup.why_run()
        if not why and lookup.stored and self._holds_secret(lookup.stored.head):
            why = phrase("its output holds a secret")
        if not why:
            lookup.note_use()
            if request.may_be_undone:
                self._mark(request.entry, self._record.run_id)
            return lookup, why, None
        if turn := EntryTurn.take(self._store.running_folder(), request.entry, lookup.work()):
            # The work that the entry stands for is about to be replaced, however this call ends.
            with suppress(OSError):
                self._store.remove(request.entry)
        return lookup, why, turn

    async def _store_result(
        self,
        request: CacheRequest,
        id: CallId,
        lookup: Lookup,
        turn: EntryTurn,
        running: _Running,
        output: Any,
    ) -> None:
        def store() -> CacheEntry:
            if running.why_not_store or running.failed:
                raise NotStored(running.why_not_store or phrase("{step} failed", step=min(running.failed)))
            if any(folder in encode(output) for folder in self._passing):
                raise NotStored(phrase("its output names a file in a folder of this run"))
            entry, files = lookup.new_entry(output, running.inner)
            if self._holds_secret(entry):
                raise NotStored(phrase("its output holds a secret"))
            entry["unconfirmed"] = self._record.run_id if running.may_be_undone else ""
            if not turn.was_shared and not self._store.write(request.entry, entry, self._public(files)):
                raise NotStored(phrase("it is larger than cache.maxMegabytes"))
            # After the write too, since a run that began meanwhile may have found nothing to remove.
            if turn.was_shared:
                self._store.remove(request.entry)
                raise NotStored(phrase("another run did this step at the same time"))
            return entry

        try:
            self._note_entry(request, id, await asyncio.to_thread(store), running.may_be_undone)
        except (NotStored, OSError) as error:
            self._not_stored(id, _unreadable(error) if isinstance(error, OSError) else str(error))
        except ListingCancelled:
            pass

    def _note_entry(self, request: CacheRequest, id: CallId, entry: CacheEntry, may_be_undone: bool) -> None:
        self._entries[id.call_path] = request.entry
        if may_be_undone:
            self._unconfirmed.add(request.entry)
        for running in self._around(id.call_path)[-1:]:
            running.inner += watched(request, entry)

    def _not_stored(self, id: CallId, why: str) -> None:
        self._record.emit(
            notice(
                phrase("The result of {call_path} is not cached: {why}", call_path=id.call_path, why=why), id
            )
        )
        for running in self._around(id.call_path):
            running.why_not_store = running.why_not_store or phrase(
                "that of {call_path} is not", call_path=id.call_path
            )

    def _holds_secret(self, entry: CacheEntry) -> bool:
        altered: list[str] = []
        self._record.masker.data(entry["output"], "output", altered)
        self._record.masker.data([list(it["files"].values()) for it in entry["inner"]], "", altered)
        return bool(altered)

    def _public(self, files: dict[str, dict[str, str]]) -> dict[str, dict[str, str]]:
        """Names only serve to say what has changed, so they are dropped if one holds a secret."""
        return {role: each for role, each in files.items() if not self._record.masker.spans("\n".join(each))}

    def _mark(self, name: str, unconfirmed: str) -> None:
        if stored := self._store.read(name):
            self._store.write(name, stored.head | {"unconfirmed": unconfirmed}, stored.details)

    async def close(self, has_succeeded: bool) -> None:
        """At the run's end it is known what was undone, which programs were ended, and what is secret."""
        has_late_secrets = len(self._record.masker.secrets) > self._secrets_at_start

        def settle(path: str, name: str) -> None:
            if path in self._left_running:
                return self._store.remove(name)
            if not (has_late_secrets or name in self._unconfirmed) or not (stored := self._store.read(name)):
                return
            if self._holds_secret(stored.head) or self._public(stored.details) != stored.details:
                self._store.remove(name)
            elif (
                has_succeeded and not self._has_failures and stored.head["unconfirmed"] == self._record.run_id
            ):
                self._mark(name, "")

        def settle_all() -> None:
            for path, name in self._entries.items():
                with suppress(OSError):
                    settle(path, name)
            self._store.prune()

        await asyncio.to_thread(settle_all)
