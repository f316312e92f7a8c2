"""Errors as records and `--json` hold them."""

from typing import Any, NotRequired, TypedDict


class ProblemJson(TypedDict):
    file: str | None
    line: int | None
    column: NotRequired[int]
    code: str
    message: str


class ErrorJson(TypedDict):
    """The steps around the one that failed have only the first two keys."""

    message: str
    callPath: str | None
    action: NotRequired[str | None]
    causes: NotRequired[list[str] | None]
    traceback: NotRequired[str | None]
    details: NotRequired[Any]
    retryAfter: NotRequired[float]
    worker: NotRequired[str]
    expected: NotRequired[bool]
