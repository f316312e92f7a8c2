"""Events as the JSON objects that a record holds."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any

import attrs

from ..events import CallId, Event, Notice, RunError, Traces
from ..values import JsonObject


def _camel(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join(map(str.title, rest))


@cache
def _writer(kind: Any) -> Callable[[Any], JsonObject]:
    fields = [(field.name, _camel(field.name), field.default) for field in attrs.fields(kind)]

    def write(event: Any) -> JsonObject:
        written: JsonObject = {}
        for name, key, default in fields:
            value = getattr(event, name)
            if value is default or name == "status":
                continue
            if type(value) in (CallId, Traces):
                written |= fields_of(value)
            else:
                written[key] = (
                    value.as_json()
                    if type(value) is RunError
                    else list(value)
                    if type(value) is tuple
                    else value
                )
        return written

    return write


def fields_of(part: Event | CallId | Traces) -> JsonObject:
    return _writer(type(part))(part)  # type: ignore[arg-type]


def as_json(event: Event) -> tuple[str, JsonObject]:
    fields = fields_of(event)
    if type(event) is Notice:
        fields |= {"level": "warning", "audience": "user"}
    return event.type.format(status=getattr(event, "status", "")), fields
