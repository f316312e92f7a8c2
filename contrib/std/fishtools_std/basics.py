"""Values, messages and waiting."""

import asyncio
from collections.abc import AsyncIterator
from typing import Annotated, Any, TypedDict

from fishtools_sdk import ActionError, Application, AsText, Hold, Inject, Schema, Step
from fishtools_sdk.programs import as_text
from fishtools_sdk.words import phrase

from .declaration import plugin

Message = Annotated[Any, AsText, Schema(type=["string", "number", "boolean"])]
Name = Annotated[str, Schema(minLength=1)]
App = Annotated[Application, Inject("fishtools.app")]
Wait = Annotated[
    float | str | None,
    Schema(
        {"x-form": "duration"},
        minimum=0,
        pattern=r"^([0-9]+\.?[0-9]*|\.[0-9]+) ?(ms|s|m|h)?$",
        examples=["30s", "5m", "2h"],
    ),
]

_SECONDS = {"ms": 0.001, "s": 1, "": 1, "m": 60, "h": 3600}


class Value(TypedDict):
    value: Any


class Recalled(Value):
    found: bool


@plugin.action(
    read_only=True,
    instant=True,
    borrows=True,
    name="set",
    examples=[{"value": {"region": "north", "retries": 3}}],
)
def set_value(value: Any) -> Value:
    """Give a value a name that later steps can read.

    Args:
        value: Any JSON value.
    """
    return {"value": value}


@plugin.action(read_only=True, name="print", borrows=True, examples=[{"message": "Training has started"}])
async def print_message(message: Message, step: Step, data: Any = None) -> None:
    """Show a message to the user, and record it.

    Args:
        message: The text to show.
        data: Any JSON value to record beside it.
    """
    await step.print(as_text(message), data)


@plugin.action(read_only=True, examples=[{"message": "This machine has no GPU"}])
async def fail(message: str, details: Any = None) -> None:
    """Fail with a message.

    Args:
        message: Why the step fails.
        details: Any JSON value to record with the error.
    """
    raise ActionError(message, details)


@plugin.action(read_only=True, examples=[{"seconds": 0.5}])
async def sleep(seconds: Annotated[float, Schema(minimum=0)]) -> None:
    """Wait.

    Args:
        seconds: How long to wait; fractions are allowed.
    """
    await asyncio.sleep(seconds)


@plugin.action(borrows=True, examples=[{"key": "last-release", "value": "1.4.2"}])
def remember(key: Name, value: Any, step: Step, app: App) -> None:
    """Keep a value for later runs of this project.

    Args:
        key: The name to keep it under. It replaces what was kept there.
        value: Any JSON value that holds no secret.
    """
    from .memory import store

    if step.mask([key, value]) != [key, value]:
        raise ActionError(
            phrase("This holds a secret, so it is not remembered. Keep secrets in a plugin's settings")
        )
    store(app.facilities("std").state_folder(), key, value)


@plugin.action(read_only=True, examples=[{"key": "last-release", "default": "none"}])
def recall(key: Name, app: App, default: Any = None) -> Recalled:
    """Give a value that a run of this project has remembered.

    Args:
        key: The name that it is kept under.
        default: The value to give if nothing is kept there.
    """
    from .memory import load

    found, value = load(app.facilities("std").state_folder(), key)
    return {"value": value if found else default, "found": found}


@plugin.provides("std.lock", scope="step")
async def lock(hold: Hold, name: Name, wait: Wait = None) -> AsyncIterator[None]:
    """A lock, which has one holder at a time among all of the project's processes.

    Args:
        name: The lock's name.
        wait: How long to wait for it: 0 fails at once. By default there is no limit.
    """
    from fishtools_sdk.turns import Turn

    if isinstance(wait, str):
        number = wait.rstrip("msh \n")
        wait = float(number) * _SECONDS[wait.removeprefix(number).strip()]
    async with Turn(hold, hold.folder, what := phrase('the lock "{name}"', name=name)) as turn:
        await turn.take(wait=wait)
        hold.describe(what)
        yield
