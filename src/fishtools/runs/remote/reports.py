"""What a worker tells its coordinator. Reports travel as JSON, so that no worker can run code there."""

from __future__ import annotations

import json
from typing import Any

from attrs import frozen
from cattrs import Converter
from cattrs.strategies import configure_tagged_union

from fishtools_sdk._phrase_json import phrase_as_json, phrase_from_json
from fishtools_sdk.words import phrase

from ...errors import Failure
from ...events import (
    CallId,
    Event,
    Logged,
    QuestionChanged,
    RunEnded,
    RunError,
    RunStarted,
    RunStopping,
    ServiceChanged,
    WorkflowEnded,
    WorkflowStarted,
)
from ...records.event_json import as_json
from ...records.event_reading import from_json
from ...records.event_words import with_words, words_of
from ...values import JsonObject
from ...workflow.language.outcome import Outcome
from .wire import FilePiece


@frozen(slots=False)
class RunOpened:
    shares_run_dir: bool


@frozen(slots=False)
class EventEmitted:
    # The call that the event is inside, unless that has ended or the event is about a service.
    call: int | None
    event: Event


@frozen(slots=False)
class SecretMade:
    secret: Any


@frozen(slots=False)
class FileWritten:
    """A piece of a file that a call has written in its copy of the run's folder."""

    call: int
    piece: FilePiece


@frozen(slots=False)
class FilesRemoved:
    call: int
    names: list[str]


@frozen(slots=False)
class CancelHeard:
    call: int


@frozen(slots=False)
class QuestionPut:
    call: int
    question: int
    # The step inside the call that asks.
    id: CallId
    message: str
    fields: JsonObject
    wait: bool


@frozen(slots=False)
class QuestionWithdrawn:
    call: int
    question: int


@frozen(slots=False)
class CallEnded:
    call: int
    # A call that is handed back unstarted has no outcome.
    outcome: Outcome | None
    still_running: bool


@frozen(slots=False)
class ServiceCrashed:
    message: str


@frozen(slots=False)
class RunClosed:
    errors: list[str]


CallReport = FileWritten | FilesRemoved | CancelHeard | QuestionPut | QuestionWithdrawn | CallEnded
Report = RunOpened | EventEmitted | SecretMade | CallReport | ServiceCrashed | RunClosed

_converter = Converter(detailed_validation=False)
# Users' data is JSON already, and may be large.
_converter.register_unstructure_hook_func(lambda kind: kind in (Any, JsonObject), lambda value: value)
_converter.register_structure_hook_func(lambda kind: kind is object, lambda value, _: value)
_converter.register_unstructure_hook_func(lambda kind: kind == Event, as_json)
_converter.register_structure_hook_func(lambda kind: kind == Event, lambda event, _: from_json(*event))
_converter.register_unstructure_hook(RunError, lambda error: [json := error.as_json(), words_of(json)])
_converter.register_structure_hook(RunError, lambda error, _: RunError.from_json(with_words(*error)))
_converter.register_unstructure_hook(str, phrase_as_json)
_converter.register_structure_hook(str, lambda text, _: phrase_from_json(text))
configure_tagged_union(Report, _converter, tag_name="report")


def call_path_of(event: Event) -> str:
    """The call that an event is about. It is empty for an event of the run or of a service."""
    match event:
        case RunStarted() | RunStopping() | RunEnded() | ServiceChanged():
            return ""
        case WorkflowStarted() | WorkflowEnded() | QuestionChanged() | Logged():
            return event.call_path or ""
        case _:
            return event.call.call_path


def report_as_json(run: str, report: Report) -> list[Any]:
    return [run, _converter.unstructure(report, Report)]


def read_report(message: bytes) -> tuple[str, Report]:
    """The id of a run, and a report about it. Raises Failure for any other message."""
    try:
        run, fields = json.loads(message)
        return str(run), _converter.structure(fields, Report)  # type: ignore[arg-type]
    except Exception as error:
        # cattrs raises a plain Exception for a wrong literal.
        raise Failure(phrase("it sent what is no report ({name})", name=type(error).__name__)) from error
