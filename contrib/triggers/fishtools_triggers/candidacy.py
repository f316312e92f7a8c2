"""Every host of a project stands to fire its triggers. The one that holds the lock does."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from fishtools_sdk import Application, Scope

from .checking import Trigger, check
from .leading import POLL_SECONDS, RETRY_SECONDS, Leader
from .ledger import log
from .settings import PLUGIN, Settings

# The time that `fst serve` has to refuse bad triggers, before the good ones fire.
_REFUSAL_SECONDS = 1


@asynccontextmanager
async def standing(settings: Settings, app: Application, scope: Scope) -> AsyncIterator[None]:
    facilities = app.facilities(PLUGIN)
    triggers, invalid = await asyncio.to_thread(check, settings, facilities.config())
    candidate = _Candidate(triggers, invalid, settings, app, scope)
    task = asyncio.create_task(candidate.stand())
    try:
        await candidate.settled.wait()
        yield
    finally:
        task.cancel()
        await asyncio.wait([task])


class _Candidate:
    def __init__(
        self,
        triggers: list[Trigger],
        invalid: dict[str, list[str]],
        settings: Settings,
        app: Application,
        scope: Scope,
    ) -> None:
        self._triggers = triggers
        self._invalid = invalid
        self._settings = settings
        self._app = app
        self._scope = scope
        self._facilities = app.facilities(PLUGIN)
        self._leader: Leader | None = None
        self._fault: str | None = None
        self._told: list[str] = []
        self._reporting: asyncio.Handle | None = None
        # Set once it leads, waits or has failed to.
        self.settled = asyncio.Event()

    async def stand(self) -> None:
        if self._invalid:
            self._settle()
            await asyncio.sleep(_REFUSAL_SECONDS)
        # A host with nothing to fire must not keep the lock from one that has.
        while self._triggers:
            try:
                await self._lead_if_free()
            except Exception as error:
                self._fault = f"Triggers are not firing, and will be tried again: {error}"
                self._settle()
                await asyncio.sleep(RETRY_SECONDS)
            else:
                await asyncio.sleep(POLL_SECONDS)
        self._settle()

    async def _lead_if_free(self) -> None:
        lock = self._facilities.try_lock("leader")
        if lock is None:
            if self._fault or not self.settled.is_set():
                self._begin()
            return
        with lock:
            self._leader = Leader(self._triggers, self._settings, self._app, self._facilities, self._changed)
            try:
                await self._leader.lead(lock, self._begin)
            finally:
                self._leader = None
                self._changed()

    def _begin(self) -> None:
        self._fault = None
        if self._leader:
            log.info("This host now fires the triggers: %s", ", ".join(one.name for one in self._triggers))
        self._settle()

    def _settle(self) -> None:
        self._report()
        self.settled.set()

    def _changed(self) -> None:
        """A hundred triggers that tick together make one report."""
        self._reporting = self._reporting or asyncio.get_running_loop().call_later(0.02, self._report)

    def _report(self) -> None:
        self._reporting = None
        problems = list(dict.fromkeys(problem for found in self._invalid.values() for problem in found))
        problems += [self._fault] if self._fault else []
        rows: list[dict[str, Any]] = []
        if self._leader and (rows := self._leader.rows()):
            problems += self._leader.problems()
            for name in self._invalid:
                broken = {
                    "trigger": name,
                    "workflow": self._settings.triggers[name].workflow,
                    "status": "invalid",
                }
                rows.append(dict.fromkeys(rows[0]) | broken)
        for problem in problems:
            if problem not in self._told:
                log.info("%s", problem)
        self._told = problems
        self._scope.report(rows, problems)
