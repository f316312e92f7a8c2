"""A worker's application: it follows one coordinator's orders, and keeps its app services until they end."""

from __future__ import annotations

import asyncio
import pickle
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import assert_never

from ....cancellation import settle
from ....runtime.services import ServiceHost
from .. import orders
from ..transfer import FileReceiver
from ..wire import Frames
from .plugins import WorkerPlugins
from .run import WorkerRun


class Worker:
    """`folder` is private and empty. `write` takes the bytes for the coordinator, from any thread."""

    def __init__(self, folder: Path, write: Callable[[bytes], None]) -> None:
        self._folder = folder
        self._write = write
        self._frames = Frames()
        self._runs: dict[str, WorkerRun] = {}
        self._closing: dict[str, asyncio.Task[None]] = {}
        self._lanes: weakref.WeakValueDictionary[str, asyncio.Lock] = weakref.WeakValueDictionary()
        self._plugin_files = FileReceiver(folder)
        self._plugins: WorkerPlugins | None = None
        self._services = ServiceHost(self._runs, {})
        # Whether a call was cancelled, so that what a plugin had started may still be running.
        self.has_cut_work_short = False

    def feed(self, chunk: bytes) -> None:
        for message, data in self._frames.feed(chunk):
            self._follow(pickle.loads(message), data)

    def _follow(self, order: orders.Order, data: bytes) -> None:
        match order:
            case orders.OpenRun():
                self._open_run(order)
            case orders.StartCall():
                self._runs[order.run].start(order)
            case orders.CancelCall(run, call, interrupted):
                self.has_cut_work_short = True
                self._runs[run].cancel(call, interrupted)
            case orders.GiveAnswer():
                if order.run in self._runs:
                    self._runs[order.run].questions.take(order)
            case orders.ForceRun(run):
                self._runs[run].force()
            case orders.CloseRun(run, outcome, secrets):
                if secrets:
                    self._runs[run].masker.add(list(secrets))
                self._close_run(run, outcome)
            case orders.AddSite():
                self._runs[order.run].add_site(order)
            case orders.AddPlugin() | orders.ConfigurePlugin():
                assert self._plugins
                self._plugins.take(order)
            case orders.PutFile():
                if order.run is None:
                    # No later run would be sent a plugin again, so an error here ends the worker.
                    self._plugin_files.write(self._folder, order.piece, data)
                else:
                    self._runs[order.run].put(order, data)
            case _:
                assert_never(order)

    def _open_run(self, order: orders.OpenRun) -> None:
        if self._plugins is None:
            self._plugins = WorkerPlugins(self._folder, order.timeouts)
            self._services.use(self._plugins)
        own = self._folder / order.run
        self._runs[order.run] = WorkerRun(order, own, self._plugins, self._services, self._lanes, self._write)

    def _close_run(self, id: str, outcome: orders.RunEnding) -> None:
        async def close() -> None:
            await self._runs[id].close(outcome)
            self._services.remember_secrets(self._runs[id])
            del self._runs[id], self._closing[id]

        self._closing[id] = self._closing.get(id) or asyncio.create_task(close())

    def mask(self, text: str) -> str:
        return self._services.mask(text)

    async def close(self) -> list[str]:
        """End the runs whose coordinator has gone, and dispose every service. Returns what went wrong."""
        self.has_cut_work_short |= bool(self._runs.keys() - self._closing.keys())
        for id in self._runs:
            self._close_run(id, "cancelled")
        await settle(*self._closing.values())
        errors = await self._services.dispose(residents=True)
        return [self.mask(str(error)) for error in errors]
