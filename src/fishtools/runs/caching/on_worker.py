"""The cache of one run on a worker, which keeps its entries in its user's cache folder."""

from __future__ import annotations

import os
import socket
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

from attrs import asdict, evolve, frozen

from fishtools_sdk.words import phrase

from ...cancellation import Cancel
from ...errors import Failure
from ...events import CallId, Event, notice
from ...pack.store import user_cache
from ...workflow.language.outcome import Outcome
from ...workflow.language.plan import Attempt, Call
from ...workflow.resume.recorded import holders
from ..context import Log
from ..moved_paths import with_paths
from ..remote.orders import OpenRun
from .entries import Machine
from .requests import Basis, Files, Requests
from .run_cache import FOLDER, CacheOrder
from .serving import CacheServer
from .store import ResultStore, keyed


@frozen
class _Visit:
    """A call that was handed over, and is running."""

    basis: Basis
    # The copies of the `$file`s in its inputs.
    files: list[str]


class WorkerCache:
    """`copies` is where the run's `$file`s are on this machine. `home` has the run's folders at home."""

    def __init__(self, record: Log, start_dir: Path, copies: Path, home: OpenRun) -> None:
        self._record = record
        self._start_dir = start_dir
        self._passing = [str(record.folder), home.run_dir]
        # Machines may share one home folder, and the workers of one machine may each start in a folder of their own.
        self._place = [socket.gethostname(), *[str(start_dir)] * (start_dir != Path(home.start_dir))]
        self._steady = lambda text: text.replace(str(copies), home.workflow_root)
        self._requests = Requests(self._steady)
        self._visits: dict[str, _Visit] = {}
        self._server: CacheServer | None = None

    def follow(self, event: Event) -> None:
        if self._server:
            self._server.follow(event)

    def _open(self, basis: Basis) -> CacheServer:
        if self._server is None:
            (folder := user_cache() / FOLDER).mkdir(0o700, parents=True, exist_ok=True)
            store = ResultStore(folder, basis.key, basis.limit)
            machine = Machine(store, str(self._start_dir), os.environ, self._steady, {})
            self._server = CacheServer(machine, self._record, self._passing)
        return self._server

    async def take_over(
        self,
        order: CacheOrder,
        moves: dict[str, str],
        id: CallId,
        cancel: Cancel,
        work: Callable[[], Awaitable[Outcome]],
    ) -> Outcome:
        """`moves` has the place here of each file of the coordinator's that the call names."""
        try:
            server = self._open(order.basis)
        except OSError as error:
            why = phrase("{file} cannot be used: {reason}", file=error.filename, reason=error.strerror)
            self._record.emit(
                notice(
                    phrase(
                        "Nothing of {call_path} is cached on the worker, since {why}",
                        call_path=id.call_path,
                        why=why,
                    ),
                    id,
                )
            )
            return await work()
        scope = keyed(order.basis.key, [order.basis.scope, *self._place])
        self._visits[id.call_path] = _Visit(evolve(order.basis, scope=scope), list(moves.values()))
        try:
            if (request := order.request) is None:
                return await work()
            files = Files(**with_paths(asdict(request.files), moves))
            return await server.serve(evolve(request, entry=scope, files=files), id, cancel, work)
        finally:
            del self._visits[id.call_path]

    async def through(self, call: Call, given: Any, proceed: Attempt) -> Outcome:
        visit = next(filter(None, map(self._visits.get, holders(call.path))), None)
        if not (visit and self._server):
            return await proceed(call, given)
        try:
            request = self._requests.request(call, given, visit.basis, visit.files)
            return await self._server.serve(request, call.id, call.cancel, lambda: proceed(call, given))
        except Failure as error:
            return call.failed(error)

    async def order_for(self, call: Call, inputs: Any, placement: Any) -> None:
        """A worker hands nothing on."""

    async def close(self, has_succeeded: bool) -> None:
        if self._server:
            await self._server.close(has_succeeded)
