"""The cache of one run, on the machine that started it."""

from __future__ import annotations

import asyncio
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from attrs import evolve, frozen

from fishtools_sdk.words import phrase

from ...errors import Failure
from ...events import notice
from ...runtime.plugin_set import PluginSet
from ...workflow.language.options.cache import Cache
from ...workflow.language.outcome import Outcome
from ...workflow.language.plan import Attempt, Call, Plan
from ...workflow.placement import steps_below
from ...workflow.resume.recorded import holders
from .entries import Machine
from .plugin_parts import plugin_parts
from .requests import Basis, CacheRequest, Requests
from .serving import CacheServer
from .store import ResultStore, keyed, user_key

if TYPE_CHECKING:
    from ...records.record import Record
    from ..resuming.resumption import Resumption

FOLDER = "steps"


@frozen
class CacheOrder:
    """What a worker is told with a call. `request` is there if the call's own step has `cache`."""

    basis: Basis
    request: CacheRequest | None

    @property
    def paths(self) -> list[str]:
        """Any `$file` among these must be sent along."""
        files = self.request and self.request.files
        return [*files.sources, *files.generates, *files.carried] if files else []


def _around(paths: Iterable[str]) -> frozenset[str]:
    return frozenset(holder for path in paths for holder in holders(path) if holder != path)


@frozen
class LaunchFacts:
    """What the cache must know of how a run was started."""

    plan: Plan
    start_dir: Path
    no_cache: bool
    resumption: Resumption | None = None


def opened(plugins: PluginSet, launch: LaunchFacts, *, for_run: bool) -> tuple[Machine, Basis]:
    """Nothing is written unless it is `for_run`. Raises OSError."""
    catalog, plan, resumption = plugins.catalog, launch.plan, launch.resumption
    folder = catalog.project.state_folder(FOLDER) if for_run else catalog.project.state / FOLDER
    key, limit = user_key(folder, make=for_run), int(catalog.settings.cache_megabytes * 10**6)
    store = ResultStore(folder, key, limit)
    basis = Basis(
        key,
        limit,
        plan.entry,
        plugin_parts(plugins, plan, store, keep=for_run),
        why_run=phrase("--no-cache asks for it") if launch.no_cache else "",
    )
    if resumption:
        asked, reused = resumption.asked, (event.call.call_path for event in resumption.events)
        basis = evolve(basis, asked=asked, around_asked=_around(asked), around_reused=_around(reused))
    return Machine(store, str(launch.start_dir), catalog.environ, None, {}), basis


def files_of(plan: Plan) -> list[str]:
    return list(dict.fromkeys(file.path for file in plan.files))


class RunCache:
    def __init__(self, plugins: PluginSet, launch: LaunchFacts, record: Record) -> None:
        self._plugins = plugins
        self._launch = launch
        self._record = record
        self._files = files_of(launch.plan)
        self._requests = Requests()
        self._server: CacheServer | None = None
        self._handed_over: set[str] = set()
        self._has_cache: dict[int, bool] = {}

    @cached_property
    def _opening(self) -> asyncio.Task[Basis | None]:
        async def open() -> Basis | None:
            try:
                machine, basis = await asyncio.to_thread(opened, self._plugins, self._launch, for_run=True)
            except OSError as error:
                place = Path(error.filename or self._plugins.catalog.project.state)
                self._record.emit(
                    notice(
                        phrase(
                            "No step is cached, since {place} cannot be used: {reason}",
                            place=place,
                            reason=error.strerror,
                        )
                    )
                )
                return None
            self._server = CacheServer(machine, self._record, [str(self._record.folder)])
            self._record.followers.append(self._server.follow)
            return basis

        return asyncio.create_task(open())

    async def through(self, call: Call, given: Any, proceed: Attempt) -> Outcome:
        if not (basis := await self._opening) or not self._server:
            return await proceed(call, given)
        try:
            request = self._requests.request(call, given, basis, self._files)
            return await self._server.serve(request, call.id, call.cancel, lambda: proceed(call, given))
        except Failure as error:
            return call.failed(error)

    async def order_for(self, call: Call, inputs: Any, placement: Any) -> CacheOrder | None:
        """None if no step of the call has `cache`. `placement` is the executor and its options. Raises Failure."""
        if id(call.step) not in self._has_cache:
            self._has_cache[id(call.step)] = any(
                map(Cache.of, steps_below(call.step, call.run.plan.workflows))
            )
        if not self._has_cache[id(call.step)] or not (basis := await self._opening):
            return None
        placed = self._requests.place(call, basis)
        if placed.is_secret:
            basis = evolve(basis, why_not_store=phrase("its output is secret"))
        elif placed.may_be_undone:
            basis = evolve(
                basis, why_not_store=phrase("an undo that the worker cannot see may take its work back")
            )
        request = self._requests.request(call, inputs, basis, self._files) if Cache.of(call.step) else None
        scope = keyed(basis.key, [placed.identity, placement, placed.holds])
        if request:
            # A further attempt means that the last one's result would not do.
            again = phrase("it is being tried again") if call.path in self._handed_over else ""
            request = evolve(request, entry=scope, why_run=request.why_run or again)
            self._handed_over.add(call.path)

        def near(paths: frozenset[str]) -> frozenset[str]:
            around = set(holders(call.path))
            return frozenset(path for path in paths if path in around or path.startswith(f"{call.path}/"))

        inside = near(basis.asked), near(basis.around_asked), near(basis.around_reused)
        basis = evolve(basis, scope=scope, asked=inside[0], around_asked=inside[1], around_reused=inside[2])
        return CacheOrder(basis, request)

    async def close(self, has_succeeded: bool) -> None:
        if self._server:
            await self._server.close(has_succeeded)
