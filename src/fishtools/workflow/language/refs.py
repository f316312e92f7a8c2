"""`$ref`: the value at a path. Every run needs this, and few need the other bindings."""

from __future__ import annotations

from collections.abc import Iterator
from functools import reduce
from operator import getitem
from typing import TYPE_CHECKING, Any, Self

from attrs import frozen

from fishtools_sdk._process import OMITTED
from fishtools_sdk.words import phrase, term

from ...errors import Failure
from ...values import in_words, kind_of
from .schemas import closed, text_schema
from .templates import Binding, Names, Template, as_source, found_in, resolve, template_text

if TYPE_CHECKING:
    from collections.abc import Mapping

    from ...documents.nodes import Node
    from .templates import BindingReading


class Missing(Failure):
    pass


class LeftOut(Failure):
    """The value exists but was too large to keep, so neither a default nor `false` may stand in for it."""


@frozen(slots=False, repr=False)
class Ref(Binding):
    key, label = "$ref", phrase("A value")
    schema = closed(
        {
            "$ref": text_schema(
                phrase("inputs.NAME, steps.ID.output.FIELD, steps.ID.status, item, index or run.id")
            ),
            "default": {"description": phrase("The value to use if that one is missing.")},
        },
        "$ref",
    )

    path: tuple[str, ...]
    # Empty, or the one template to use when the value is missing.
    default: tuple[Template, ...] = ()

    @classmethod
    def read(cls, entries: Mapping[str, Node], reading: BindingReading) -> Self:
        ref = cls(reading.path(entries[cls.key], cls.key, has_default="default" in entries))
        return cls(ref.path, (reading.value(entries["default"], like=ref),)) if "default" in entries else ref

    @property
    def dotted(self) -> str:
        return ".".join(self.path)

    def evaluate(self, names: Names) -> Any:
        value: Any = names
        try:
            # Nearly every path leads through mappings alone. Text and lists refuse a key that is text.
            return reduce(getitem, self.path, names)
        except (KeyError, TypeError):
            pass
        for depth, key in enumerate(self.path):
            if type(value) is dict and key in value:
                value = value[key]
            elif type(value) is list and (position := _position(key, value)) is not None:
                value = value[position]
            elif type(absence := self._absence(depth, value)) is Missing and self.default:
                return resolve(self.default[0], names)
            else:
                raise absence
        return value

    def _absence(self, depth: int, parent: Any) -> Failure:
        key, place = self.path[depth], ".".join(self.path[:depth])
        if self.path[0] == "steps" and depth < 3:
            status = parent.get("status") if depth == 2 else None
            happened = {
                "skipped": phrase("was skipped"),
                "cancelled": phrase("was cancelled"),
                None: phrase("has not run"),
                "failed": term("of a step", "failed"),
            }
            why = phrase(
                'step "{path}" {status}, so it has no output',
                path=self.path[1],
                status=happened.get(status, status),
            )
        elif type(parent) is dict:
            if type(parent.get(OMITTED)) is dict and key in parent[OMITTED]:
                return LeftOut(
                    phrase(
                        '"{dotted}" was left out: {parent}', dotted=self.dotted, parent=parent[OMITTED][key]
                    )
                )
            why = phrase('{place} has no field "{key}"', place=place, key=key)
        elif type(parent) is list:
            why = phrase("{place} is a list of {count}", place=place, count=len(parent))
        else:
            why = phrase("{name} is {value}", name=place, value=in_words(kind_of(parent)))
        return Missing(phrase('"{dotted}" has no value: {why}', dotted=self.dotted, why=why))

    def source(self) -> Any:
        return {"$ref": self.dotted} | ({"default": as_source(self.default[0])} if self.default else {})

    def text(self) -> str:
        return self.dotted + (f" (default {template_text(self.default[0])})" if self.default else "")

    def children(self) -> tuple[Template, ...]:
        return self.default


def refs_in(template: Template) -> Iterator[Ref]:
    return found_in(template, Ref)


def _position(key: str, items: list[Any]) -> int | None:
    return int(key) if key.isdecimal() and len(key) < 10 and int(key) < len(items) else None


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
