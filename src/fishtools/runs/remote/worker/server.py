"""A worker's application: it follows one coordinator's orders, and keeps its app services until they end."""

from __future__ import annotations

import asyncio
import pickle
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from ....cancellation import settle
from ....errors import Failure
from ....runtime.services import ServiceHost
from .. import wire
from ..transfer import write_piece
from .plugins import WorkerPlugins
from .run import WorkerRun

if TYPE_CHECKING:
    from ....host.activation import ScopeOutcome


class Worker:
    """`folder` is private and empty. `write` takes the bytes for the coordinator, from any thread."""

    def __init__(self, folder: Path, write: Callable[[bytes], None]) -> None:
        self._folder = folder
        self._write = write
        self._frames = wire.Frames()
        self._runs: dict[str, WorkerRun] = {}
        self._closing: dict[str, asyncio.Task[None]] = {}
        self._lanes: Any = weakref.WeakValueDictionary()
        self._plugins: WorkerPlugins | None = None
        self._services = ServiceHost(self._runs, {})

    def feed(self, chunk: bytes) -> None:
        for message, data in self._frames.feed(chunk):
            self._follow(pickle.loads(message), data)

    def _follow(self, order: wire.Order, data: bytes) -> None:
        if isinstance(order, wire.OpenRun):
            if self._plugins is None:
                self._plugins = WorkerPlugins(self._folder, order.timeouts)
                self._services.use(self._plugins)
            own = self._folder / order.run
            self._runs[order.run] = WorkerRun(
                order, own, self._plugins, self._services, self._lanes, self._write
            )
            return
        assert self._plugins
        match order:
            case wire.StartCall():
                self._runs[order.run].start(order)
            case wire.CancelCall(run, call, interrupted):
                self._runs[run].cancel(call, interrupted)
            case wire.ForceRun(run):
                self._runs[run].force()
            case wire.CloseRun(run, outcome):
                self._close_run(run, cast("ScopeOutcome", outcome))
            case wire.AddSite():
                self._runs[order.run].add_site(order)
            case wire.AddPlugin(manifest):
                self._plugins.sent[manifest["id"]] = order
            case wire.Configure(plugin):
                self._plugins.configs[plugin] = order
            case wire.PutFile():
                self._put(order, data)

    def _put(self, order: wire.PutFile, data: bytes) -> None:
        if order.run is None:
            # No later run would be sent a plugin again, so an error here ends the worker.
            write_piece(self._folder, order.piece, data, "plugin")
            return
        run = self._runs[order.run]
        try:
            write_piece(
                run.workflows if order.call is None else run.call_folder(order.call), order.piece, data, "run"
            )
        except OSError as error:
            run.fault = Failure(f"The worker cannot write its copy of {order.piece.name}: {error.strerror}")

    def _close_run(self, id: str, outcome: ScopeOutcome) -> None:
        async def close() -> None:
            await self._runs[id].close(outcome)
            del self._runs[id], self._closing[id]

        self._closing[id] = self._closing.get(id) or asyncio.create_task(close())

    def mask(self, text: str) -> str:
        return self._services.mask(text)

    async def close(self) -> list[str]:
        """End the runs whose coordinator has gone, and dispose every service. Returns what went wrong."""
        for id in self._runs:
            self._close_run(id, "cancelled")
        await settle(*self._closing.values())
        errors = await self._services.dispose(residents=True)
        return [self.mask(str(error)) for error in errors]
