"""The service behind a workflow's `lock`."""

from collections.abc import AsyncIterator
from typing import Annotated

from fishtools_sdk import Hold, Schema
from fishtools_sdk.words import phrase

from .basics import Name
from .declaration import plugin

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
