"""Values, messages and waiting."""

import asyncio
from typing import Annotated, Any, TypedDict

from fishtools_sdk import ActionError, AsText, Schema, Step

from .declaration import plugin

Message = Annotated[Any, AsText, Schema(type=["string", "number", "boolean"])]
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


@plugin.action(read_only=True, name="print", borrows=True, examples=[{"message": "Training has started"}])
async def print_message(message: Message, step: Step, data: Any = None) -> None:
    """Show a message to the user, and record it.

    Args:
        message: The text to show.
        data: Any JSON value to record beside it.
    """
    from fishtools_sdk.programs import as_text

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
