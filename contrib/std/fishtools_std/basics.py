"""Values, failing and waiting."""

import asyncio
from typing import Annotated, Any, TypedDict

from fishtools_sdk import ActionError, Schema

from .declaration import plugin

Name = Annotated[str, Schema(minLength=1)]


class Value(TypedDict):
    value: Any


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
