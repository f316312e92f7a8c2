"""Events as the JSON objects that a record holds. Every run writes them, so this does without cattrs."""

from __future__ import annotations

from functools import cache
from typing import Any, TypedDict

import attrs

from ..events import CallId, Event, RunError, RunOrigin, Traces

# An event as events.jsonl holds it, and as `on_event` gets it.
EventJson = dict[str, Any]


class Stamp(TypedDict):
    """What a record adds to an event."""

    seq: int
    time: str
    runId: str


def key_of(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join(map(str.title, rest))


@cache
def _layout(kind: type) -> tuple[tuple[str, str, object], ...]:
    """The name, key and default of each field. An event's `type` tells its status."""
    fields = (field for field in attrs.fields(kind) if field.name not in ("status", "call"))
    return tuple((field.name, key_of(field.name), field.default) for field in fields)


def write_fields(part: Event | CallId | Traces | RunOrigin, written: EventJson) -> EventJson:
    """Add each field that is not at its default, but for the call's."""
    values = vars(part)
    shape: type = type(part)
    for name, key, default in _layout(shape):
        if (value := values[name]) is not default:
            kind = type(value)
            if kind not in _NOT_JSON:
                written[key] = value
            elif kind is RunError:
                written[key] = value.as_json()
            elif kind is tuple:
                written[key] = [item.as_json() if type(item) is RunError else item for item in value]
            else:
                write_fields(value, written)
    return written


_NOT_JSON = frozenset((RunError, tuple, Traces, RunOrigin))


def as_json(event: Event) -> tuple[str, EventJson]:
    """An event's type and its other fields, without the stamp that a record adds."""
    call = getattr(event, "call", None)
    return event.type, write_fields(event, write_fields(call, {}) if call else {})
