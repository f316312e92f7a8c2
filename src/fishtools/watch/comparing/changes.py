"""What differs between two JSON values, place by place."""

from __future__ import annotations

import json
import math
from collections import Counter
from collections.abc import Callable, Iterator
from decimal import Decimal
from typing import Any, NotRequired, TypedDict

# The fields by which the records of two lists are paired, so that one more record does not shift the rest.
_NAMING_FIELDS = ("name", "id", "label", "path")
_ABSENT: Any = object()


class Difference(TypedDict):
    """What was added has no `before`, and what was removed has no `after`."""

    path: str
    before: NotRequired[Any]
    after: NotRequired[Any]
    change: NotRequired[float]
    percent: NotRequired[float]


def changes(
    before: Any, after: Any, alike: Callable[[Any, Any], bool] = lambda old, new: False, path: str = ""
) -> list[Difference]:
    """`alike` may tell of two values that their difference does not count."""
    found = []
    pending = [(path, before, after)]
    while pending:
        path, old, new = pending.pop()
        if alike(old, new):
            continue
        if type(old) is type(new) is dict:
            pending += reversed([(_field(path, name), was, now) for name, was, now in _paired(old, new)])
        elif type(old) is type(new) is list:
            pending += reversed([(f"{path}[{name}]", was, now) for name, was, now in _items(old, new, alike)])
        elif old != new or (type(old) is bool) != (type(new) is bool):
            found.append(change_at(path, old, new))
    return found


def change_at(path: str, old: Any, new: Any) -> Difference:
    change = Difference(path=path)
    if old is not _ABSENT:
        change["before"] = old
    if new is not _ABSENT:
        change["after"] = new
    if {type(old), type(new)} <= {int, float}:
        # In decimal, 0.93 - 0.91 is 0.02.
        start = Decimal(str(old))
        step = Decimal(str(new)) - start
        if math.isfinite(step):
            change["change"] = new - old if type(old) is type(new) is int else float(step)
        if start and math.isfinite(percent := 100 * step / abs(start)):
            change["percent"] = float(f"{percent:.6g}")
    return change


def _field(path: str, name: str) -> str:
    if not name or any(mark in name for mark in '.["'):
        return f"{path}[{json.dumps(name, ensure_ascii=False)}]"
    return f"{path}.{name}" if path else name


def _paired(old: dict[Any, Any], new: dict[Any, Any]) -> Iterator[tuple[Any, Any, Any]]:
    return ((name, old.get(name, _ABSENT), new.get(name, _ABSENT)) for name in new | old)


def _items(
    old: list[Any], new: list[Any], alike: Callable[[Any, Any], bool]
) -> Iterator[tuple[Any, Any, Any]]:
    by_place = _paired(dict(enumerate(old)), dict(enumerate(new)))
    for field in _NAMING_FIELDS:
        if (old_named := _named(old, field)) is not None and (new_named := _named(new, field)) is not None:
            # Names that hold each run's own folder are alike without being equal.
            same_places = len(old) == len(new) and all(map(alike, old_named, new_named))
            is_renamed = same_places and old_named.keys() != new_named.keys()
            return by_place if is_renamed else _paired(old_named, new_named)
    if old and new and len(old) != len(new) and all(type(item) in (int, float) for item in old + new):
        # Of a series, such as a loss, what counts most is where it has ended.
        return iter([*by_place, (-1, old[-1], new[-1])])
    if len(old) != len(new) and all(type(item) is str for item in old + new):
        removed = ((at, text, _ABSENT) for at, text in only_in(old, new))
        return iter([*removed, *((at, _ABSENT, text) for at, text in only_in(new, old))])
    return by_place


def _named(records: list[Any], field: str) -> dict[str, Any] | None:
    if not all(type(record) is dict and type(record.get(field)) is str for record in records):
        return None
    named = {json.dumps(record[field], ensure_ascii=False): record for record in records}
    return named if len(named) == len(records) else None


def only_in(texts: list[str], others: list[str]) -> Iterator[tuple[int, str]]:
    """The texts that `others` has no partner for, each with its place."""
    partners = Counter(others)
    for at, text in enumerate(texts):
        partners[text] -= 1
        if partners[text] < 0:
            yield at, text
