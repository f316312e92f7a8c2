"""Waiting for a person."""

from typing import Annotated, Any, Literal, TypedDict

from fishtools_sdk import AsText, Schema
from fishtools_sdk.programs import as_text

from .declaration import plugin
from .printing import Message

FieldType = Literal["string", "integer", "number", "boolean", "path", "secret"]
Scalar = Annotated[Any, AsText, Schema(type=["string", "number", "boolean"])]
# As a float, a limit of 1 would be quoted as 1.0.
Number = Annotated[Any, Schema(type="number")]


class Field(TypedDict, total=False):
    type: FieldType
    title: str
    description: str
    default: Scalar
    enum: Annotated[list[Scalar], Schema(minItems=1)]
    minimum: Number
    maximum: Number
    minLength: int
    maxLength: int
    pattern: str


class Answered(TypedDict):
    values: Annotated[dict[str, Any], Schema({"x-typedBy": {"input": "fields"}})]
    user: str
    time: str


@plugin.action(read_only=True, examples=[{"message": "Deploy to production?"}])
async def ask(message: Message, fields: dict[str, FieldType | Field] | None = None) -> Answered:
    """Wait for a person to approve, confirm or fill in values. A no fails the step.

    Args:
        message: The question.
        fields: What to fill in: for each name a type, or a mapping with its type, default and limits.
    """
    from fishtools_sdk import questions

    answer = await questions.ask(as_text(message), fields)
    return {"values": answer.values, "user": answer.user, "time": answer.time}
