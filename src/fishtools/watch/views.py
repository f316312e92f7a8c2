"""The JSON that watching hands to screens."""

from __future__ import annotations

from typing import Any, NotRequired, TypedDict

from ..error_json import ErrorJson
from ..events import QuestionChanged, QuestionField
from ..records.presentation import View
from ..records.run_summary import RunSummary
from ..values import JsonObject
from .grids import Grid


class Question(TypedDict):
    question: int
    callPath: str
    message: str
    fields: list[QuestionField]


def question_view(asked: QuestionChanged) -> Question:
    return Question(
        question=asked.question, callPath=asked.call_path, message=asked.message, fields=asked.fields or []
    )


class WatchedRun(RunSummary):
    title: str
    file: str | None
    resumedFrom: str | None
    secretInputs: list[str]
    # Whether its workflow has a step with `cache`.
    caches: bool
    user: str | None
    host: str | None
    pid: int | None
    commit: str | None
    # Whether it can be stopped and answered from this process.
    stoppable: bool
    # Whether it is this project's, and so can be resumed and deleted.
    own: bool


class ProgressBar(TypedDict):
    # From 0 to 1, if the total is known.
    share: float | None
    text: str


class Row(TypedDict, total=False):
    callPath: str
    parent: str
    side: str
    kind: str
    what: str
    title: str
    dependsOn: list[str]
    items: int | None
    reused: bool
    cached: bool
    cacheMiss: str
    status: str
    attempt: int
    attempts: int
    # The batch that a loop has come to, and how many there are.
    batch: tuple[int, int]
    recap: JsonObject
    progress: ProgressBar | None
    label: str
    waiting: str
    unreachable: bool
    startMs: int
    durationMs: float | None
    allowed: bool
    critical: bool


class BoardChanges(TypedDict):
    seq: int
    status: str
    # What the run's own workflow waits for.
    waiting: str
    questions: list[Question]
    # All of them, when any has changed.
    grids: list[Grid] | None
    emptied: list[str]
    steps: list[Row]
    # The time, call path, kind and text of each.
    logs: list[list[str]]
    # When it changes, the record has been masked again, and is told from its start.
    edition: NotRequired[str]


class Printed(TypedDict):
    callPath: NotRequired[str]
    message: str
    data: NotRequired[Any]


class StepValues(TypedDict):
    status: str
    input: JsonObject | None
    output: Any
    display: JsonObject | None
    reason: str | None
    error: ErrorJson | None
    otherErrors: list[ErrorJson]
    prints: list[Printed]
    earlierPrints: int


class ErrorView(TypedDict):
    callPath: str | None
    message: str
    causes: list[str]
    details: View | None
    traceback: str


class PrintView(TypedDict):
    callPath: str
    message: View
    data: View | None


class ValuesView(TypedDict):
    status: str
    input: View | None
    output: View | None
    reason: str | None
    errors: list[ErrorView]
    prints: list[PrintView]
    earlierPrints: int


class FileView(TypedDict):
    name: str
    size: int
    view: View | None
    cut: bool
