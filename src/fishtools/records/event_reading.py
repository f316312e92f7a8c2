"""Events back from their JSON, out of a record or off the wire. Importing this imports cattrs."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any

import attrs
from cattrs import Converter, override
from cattrs.gen import make_dict_structure_fn
from cattrs.strategies import configure_union_passthrough

from .. import events
from ..events import Event, RunError
from .event_json import EventJson, key_of
from .event_words import with_words

# By an event's whole type, or else by its subject.
_CLASSES: dict[str, type] = {
    "run.started": events.RunStarted,
    "run.stopping": events.RunStopping,
    "run": events.RunEnded,
    "workflow.started": events.WorkflowStarted,
    "workflow": events.WorkflowEnded,
    "step.started": events.StepStarted,
    "step.skipped": events.StepStarted,
    "step.dispatched": events.StepDispatched,
    "step.retrying": events.StepRetrying,
    "step.waiting": events.StepWaiting,
    "step": events.StepEnded,
    "question": events.QuestionChanged,
    "service": events.ServiceChanged,
    "log": events.Logged,
}
_TRACES = frozenset(attrs.fields_dict(events.Traces))

_converter = Converter(detailed_validation=False)


def _with_camel_keys(kind: type) -> Callable[[Any, Any], Any]:
    keys: Any = {field.name: override(rename=key_of(field.name)) for field in attrs.fields(kind)}
    return make_dict_structure_fn(kind, _converter, **keys)


configure_union_passthrough(str | int | float | bool | None, _converter)
_converter.register_structure_hook_func(lambda kind: kind is object, lambda value, _: value)
_converter.register_structure_hook_factory(attrs.has, _with_camel_keys)
_converter.register_structure_hook(RunError, lambda error, _: RunError.from_json(error))


@cache
def _reader(type: str) -> tuple[Callable[[Any, Any], Event], str]:
    subject, _, status = type.partition(".")
    return _converter.get_structure_hook(_CLASSES.get(type) or _CLASSES[subject]), status


def from_json(type: str, fields: EventJson) -> Event:
    """The reverse of `as_json`. Raises ValueError for what is no event."""
    try:
        read, status = _reader(type)
        # JSON has the fields of an event's parts beside the event's own.
        parts = {
            "status": status,
            "call": fields if "stepId" in fields else None,
            "traces": None if _TRACES.isdisjoint(fields) else fields,
            "origin": fields,
        }
        return read(with_words(fields, fields.get("words")) | parts, None)
    except Exception as error:
        # cattrs raises a plain Exception for a wrong literal.
        raise ValueError(f"not a {type} event: {error!r}") from error  # english
