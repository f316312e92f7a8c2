"""Gives templates their values. Nothing is evaluated, and data is never read as a binding."""

from __future__ import annotations

import operator
from collections.abc import Iterator
from typing import Any

from fishtools_sdk._process import OMITTED

from ...errors import Failure
from ...values import as_text, in_words, kind_of
from .plan import File, Format, Ref, Respelt, Template

# What a step can read: inputs, steps, run, and under foreach, item and index.
Names = dict[str, Any]

ORDERINGS = {"gt": operator.gt, "gte": operator.ge, "lt": operator.lt, "lte": operator.le}
OPERATORS = ("eq", "ne", *ORDERINGS, "contains", "exists")


class Missing(Failure):
    pass


class LeftOut(Failure):
    """The value exists but was too large to keep, so neither a default nor `false` may stand in for it."""


def _position(key: str, items: list[Any]) -> int | None:
    return int(key) if key.isdecimal() and len(key) < 10 and int(key) < len(items) else None


def look_up(ref: Ref, names: Names) -> Any:
    value: Any = names
    for depth, key in enumerate(ref.path):
        if type(value) is dict and key in value:
            value = value[key]
        elif type(value) is list and (position := _position(key, value)) is not None:
            value = value[position]
        else:
            raise _missing(ref, depth, value)
    return value


def _missing(ref: Ref, depth: int, parent: Any) -> Failure:
    key, place = ref.path[depth], ".".join(ref.path[:depth])
    if ref.path[0] == "steps" and depth < 3:
        status = parent.get("status") if depth == 2 else None
        happened = {"skipped": "was skipped", "cancelled": "was cancelled", None: "has not run"}.get(
            status, status
        )
        why = f'step "{ref.path[1]}" {happened}, so it has no output'
    elif type(parent) is dict:
        if type(parent.get(OMITTED)) is dict and key in parent[OMITTED]:
            return LeftOut(f'"{ref.text}" was left out: {parent[OMITTED][key]}')
        why = f'{place} has no field "{key}"'
    elif type(parent) is list:
        why = f"{place} is a list of {len(parent)}"
    else:
        why = f"{place} is {in_words(kind_of(parent))}"
    return Missing(f'"{ref.text}" has no value: {why}')


def resolve(template: Template, names: Names) -> Any:
    """The template's value. It shares data with `names`, so copy it before a plugin gets it."""
    kind = type(template)
    if kind is dict:
        return {key: resolve(item, names) for key, item in template.items()}
    if kind is Ref:
        try:
            return look_up(template, names)
        except Missing:
            if not template.default:
                raise
        return resolve(template.default[0], names)
    if kind is list:
        return [resolve(item, names) for item in template]
    if kind is Format:
        return "".join(as_text(resolve(part, names)) for part in template.parts)
    return template.path if kind is File else template.value if kind is Respelt else template


def values_at(value: Any, path: tuple[str, ...]) -> Iterator[Any]:
    """What stands at a path, if anything. `*` is every item of a list."""
    if not path:
        yield value
    elif path[0] == "*" and type(value) is list:
        for item in value:
            yield from values_at(item, path[1:])
    elif type(value) is dict and path[0] in value:
        yield from values_at(value[path[0]], path[1:])
    elif type(value) is list and (position := _position(path[0], value)) is not None:
        yield from values_at(value[position], path[1:])
