"""The part of a schema that says how to show a value. Records keep it, so that they can be read alone."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from .shape import Shape

_DEEPEST = 6
# A schema that refers to itself has no end.
_MOST_PLACES = 2000


def display_schema(shape: Shape) -> dict[str, Any] | None:
    """A schema with only the annotations that `runlog.presentation` reads, or None if there are none."""
    return _pruned(shape, _DEEPEST, iter(range(_MOST_PLACES))) or None


def _pruned(shape: Shape, depth: int, places: Iterator[int]) -> dict[str, Any]:
    if not shape.parts or not depth or next(places, None) is None:
        return {}
    fields = {name: _pruned(shape.field(name), depth - 1, places) for name in shape.names}
    others = _pruned(shape.field(""), depth - 1, places)
    kept = {
        "x-display": shape.keyword("x-display"),
        "format": shape.is_path and "path",
        "contentMediaType": shape.keyword("contentMediaType"),
        # A field with no annotation must not take that of the undeclared ones.
        "properties": {name: field for name, field in fields.items() if field or others},
        "additionalProperties": others,
        "items": _pruned(shape.item(), depth - 1, places),
    }
    return {keyword: value for keyword, value in kept.items() if value}
