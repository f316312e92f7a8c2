from collections.abc import AsyncIterator
from pathlib import Path
from typing import Annotated, Any, TypedDict

import anyio
import attrs

from fishtools_sdk import ActionError, Environment, Executor, Inject, Plugin, Secret, Step
from fishtools_sdk.executors import RemoteCall, WorkerProcess


@attrs.frozen
class Settings:
    token: Secret
    gate: Path
    region: str = "north"
    owner: str = "nobody"


class Opened(TypedDict):
    region: str
    owner: str
    token: Secret
    letters: int
    python: str


class Options(TypedDict):
    name: str


plugin = Plugin("vault", version="1.0.0", config=Settings)


@plugin.provides("vault.token")
async def token(config: Settings) -> AsyncIterator[Secret]:
    yield config.token


class Child:
    async def execute(self, call: RemoteCall[Options]) -> None:
        worker = await WorkerProcess.start(call.options["name"], ())
        try:
            await call.run(worker)
        finally:
            await worker.close()


@plugin.provides("vault.child")
async def child() -> AsyncIterator[Executor[Options]]:
    yield Child()


@plugin.action(name="open", environments=[Environment("python", "host", "python3", alternatives=["tool"])])
async def open_vault(
    pin: Secret, token: Annotated[Secret, Inject("vault.token")], config: Settings, step: Step
) -> Opened:
    """Open the vault."""
    await step.print(f"Opened with {pin} and {token}")
    return {
        "region": config.region,
        "owner": config.owner,
        "token": token,
        "letters": len(token),
        "python": step.environments["python"].source,
    }


@plugin.action
async def enter(name: str, config: Settings, step: Step) -> dict[str, Any]:
    """Pass the gate. Its file may say "NAME fails" or "NAME waits"."""
    gate = config.gate.read_text()
    if f"{name} fails" in gate:
        raise ActionError(f"The gate is shut for {name}", details={"name": name})
    if f"{name} waits" in gate:
        await step.print("Waiting at the gate")
        await anyio.sleep_forever()
    return {"name": name}
