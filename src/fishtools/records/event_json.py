"""Events as the JSON objects that a record holds. Every run writes them, so this does without cattrs."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any, TypedDict

import attrs

from ..events import Event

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


# How to write the fields that are no plain JSON. Some add their own fields to the event's.
_SPECIAL = {
    "status": "pass",
    "error": "written['error'] = value.as_json()",
    "other_errors": "written['otherErrors'] = [error.as_json() for error in value]",
    "depends_on": "written['dependsOn'] = list(value)",
    **dict.fromkeys(("call", "traces", "origin"), "writer_of(type(value))(value, written)"),
}


@cache
def writer_of(kind: type) -> Callable[[Any, EventJson], None]:
    """What adds each field that is not at its default. Generated, as a loop over the fields is six times as slow."""
    fields = attrs.fields(kind)
    lines = [
        f"    if (value := part.{field.name}) is not default_{field.name}: "
        + _SPECIAL.get(field.name, f"written[{key_of(field.name)!r}] = value")
        for field in fields
    ]
    scope: dict[str, Any] = {f"default_{field.name}": field.default for field in fields}
    scope["writer_of"] = writer_of
    exec("\n".join(["def write(part, written):", *lines]), scope)
    write: Callable[[Any, EventJson], None] = scope["write"]
    return write


def as_json(event: Event) -> tuple[str, EventJson]:
    """An event's type and its other fields, without the stamp that a record adds."""
    written: EventJson = {}
    kind: type = type(event)
    writer_of(kind)(event, written)
    return event.type, written
