"""A run's large values, each with its JSON, so that passing one on does not copy, encode and search it again."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .values import Encoded, JsonObject, dump, plain, plain_and_json, plain_json

_SMALLEST = 64 * 1024
# A value is mostly read by the next few steps, and one that is forgotten only costs time.
_MOST = 4
# An output with more fields is a table itself, and its cells are small.
_MOST_FIELDS = 100


class LargeValue(Encoded):
    # How many secrets were known when none was found in it.
    clean_with: int | None = None


class LargeValues:
    """Knows values by their identity. They are the run's own, which nothing ever changes."""

    def __init__(self) -> None:
        self.known: dict[int, LargeValue] = {}

    def own(self, value: Any) -> Any:
        """The value if it is the run's own already, or else a copy as JSON data."""
        if id(value) in self.known:
            return value
        copy, json = plain_and_json(value)
        self._remember(copy, json)
        return copy

    def own_fields(self, mapping: Any, not_finite: Callable[[float], Any]) -> tuple[Any, int]:
        """A mapping with `own` applied to each field, and the size of the whole as JSON."""
        for item in mapping.values() if type(mapping) is dict else ():
            # Text cannot change, so it needs no copy.
            if type(item) is str and len(item) >= _SMALLEST and id(item) not in self.known:
                self._remember(item, dump(item))
        shared = self.fields_of(mapping) if self.known else None
        copy, json = plain_and_json(mapping | dict.fromkeys(shared) if shared else mapping, not_finite)
        size = len(json)
        if size >= _SMALLEST and type(copy) is dict and len(copy) <= _MOST_FIELDS:
            for item in copy.values():
                self._remember(item, dump(item))
        if shared:
            for name, large in shared.items():
                copy[name] = large.value
                size += len(large.json) - len(b"null")
        return copy, size

    def adopt_fields(self, mapping: Any) -> None:
        """Take the large fields of a mapping that its maker gives up for the run's own, without a copy."""
        for item in mapping.values() if type(mapping) is dict and len(mapping) <= _MOST_FIELDS else ():
            if type(item) in (dict, list) and (json := plain_json(item)):
                self._remember(item, json)

    def _remember(self, value: Any, json: bytes) -> None:
        if len(json) >= _SMALLEST:
            self.known[id(value)] = LargeValue(value, json)
            if len(self.known) > _MOST:
                del self.known[next(iter(self.known))]

    def fields_of(self, mapping: Any) -> dict[str, LargeValue]:
        if type(mapping) is not dict:
            return {}
        find = self.known.get
        return {
            name: large for name, item in mapping.items() if (large := find(id(item))) and type(name) is str
        }

    def spliced(self, mapping: Any) -> Any:
        """What `dump` writes as it would the mapping, without encoding its large fields again."""
        return mapping | large if self.known and (large := self.fields_of(mapping)) else mapping

    def start_of(self, mapping: Any, characters: int) -> str:
        """A mapping's JSON, of which only so many characters and one more are sure to be right."""
        if not (self.known and (large := self.fields_of(mapping))):
            return dump(mapping).decode()
        starts = {name: Encoded(one.value, one.json[: 4 * (characters + 1)]) for name, one in large.items()}
        return dump(mapping | starts).decode(errors="ignore")


def private_copy(inputs: JsonObject) -> JsonObject:
    return {name: plain(item) if type(item) in (dict, list) else item for name, item in inputs.items()}
