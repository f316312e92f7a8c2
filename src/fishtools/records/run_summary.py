"""The object in result.json, and the part of it that a listing shows."""

from typing import Any, NotRequired, TypedDict

from ..error_json import ErrorJson
from ..values import JsonObject


class OptionalFacts(TypedDict, total=False):
    # Why a refused or missed run never began.
    cause: str
    projectId: str
    # What a live run's workflow waits for before its first step, such as its lock.
    waiting: str
    # Only if the workflow has been renamed since, or with None deleted.
    workflowNow: str | None


class RunSummary(OptionalFacts):
    runId: str
    runDir: str
    project: str
    workflow: str
    status: str
    startedAt: str
    finishedAt: str | None
    durationMs: float | None
    trigger: JsonObject | None


def workflow_of(run: RunSummary) -> str | None:
    """The id of the workflow that a run belongs to today."""
    return run.get("workflowNow", run["workflow"])


class StepJson(TypedDict):
    callPath: str
    status: str
    output: Any
    durationMs: float | None
    worker: NotRequired[str]
    cached: NotRequired[bool]
    cacheMiss: NotRequired[str]
    label: NotRequired[str]


class ResultJson(RunSummary):
    formatVersion: int
    resumedFrom: str | None
    output: JsonObject
    display: JsonObject | None
    reason: str | None
    error: ErrorJson | None
    otherErrors: list[ErrorJson]
    masked: list[str]
    steps: list[StepJson]
