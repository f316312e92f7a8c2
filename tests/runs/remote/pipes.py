"""The least that an executor can be: each worker is a child process, and all that it is sent is noted."""

from collections.abc import AsyncIterator
from contextlib import aclosing
from typing import TypedDict

from tests.support import notes

from fishtools_sdk import Executor, Plugin
from fishtools_sdk.connections import Connections
from fishtools_sdk.executors import RemoteCall, WorkerProcess

plugin = Plugin("pipes")


class Options(TypedDict, total=False):
    name: str
    times: int


class Noted(WorkerProcess):
    async def send(self, data: bytes) -> None:
        notes.shared[self.name] = notes.shared.get(self.name, b"") + data
        await super().send(data)


class Pipes(Connections[WorkerProcess]):
    async def execute(self, call: RemoteCall[Options]) -> None:
        for _ in range(call.options.get("times", 1)):
            await call.run(await self.get(call.options.get("name", "child")))


@plugin.provides("pipes.child")
async def child() -> AsyncIterator[Executor[Options]]:
    async def start(name: str) -> WorkerProcess:
        return await Noted.start(name, notes.shared.get("python", ()))

    async with aclosing(Pipes(start, WorkerProcess.close, lambda worker: worker.alive)) as pipes:
        yield pipes
