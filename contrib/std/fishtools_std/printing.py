"""Messages for the user."""

from typing import Annotated, Any

from fishtools_sdk import AsText, Schema, Step
from fishtools_sdk.programs import as_text

from .declaration import plugin

Message = Annotated[Any, AsText, Schema(type=["string", "number", "boolean"])]


@plugin.action(read_only=True, name="print", borrows=True, examples=[{"message": "Training has started"}])
async def print_message(message: Message, step: Step, data: Any = None) -> None:
    """Show a message to the user, and record it.

    Args:
        message: The text to show.
        data: Any JSON value to record beside it.
    """
    await step.print(as_text(message), data)
