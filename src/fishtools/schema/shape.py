"""Questions about the values that a schema allows."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any

from fishtools_sdk.words import Phrase

from ..values import kind_of
from .subschemas import Subschema, resolve_pointer

if TYPE_CHECKING:
    from .mismatches import Mismatch

_NUMBERS = frozenset(("integer", "number"))
WORDED_KEYWORDS = ("title", "description")


class _Declared(dict[str, Any]):
    """The root of a schema in a plugin's manifest."""


def declared_shape(schema: dict[str, Any]) -> Shape:
    return Shape(schema, _Declared(schema))


class Shape(Subschema):
    """A schema, with `$ref` and combinations seen through. A Shape may stand in for a subschema."""

    def __init__(self, schema: Any = True, root: Any = None) -> None:
        super().__init__(schema, root)
        self._children: dict[object, Shape] = {}

    @classmethod
    def of_type(cls, kind: str) -> Shape:
        return cls({"type": kind})

    @classmethod
    def of_fields(cls, fields: dict[str, Shape]) -> Shape:
        return cls({"type": "object", "properties": fields, "additionalProperties": False})

    @classmethod
    def of_items(cls, item: Shape) -> Shape:
        return cls({"type": "array", "items": item})

    @cached_property
    def parts(self) -> list[tuple[dict[str, Any], Any]]:
        """Every subschema that may speak of this value, each with its root."""
        found: dict[int, tuple[dict[str, Any], Any]] = {}
        pending = [(self.schema, self.root)]
        while pending:
            schema, root = pending.pop()
            if isinstance(schema, Shape):
                pending.append((schema.schema, schema.root))
            elif isinstance(schema, dict) and schema and id(schema) not in found:
                found[id(schema)] = schema, root
                if "$ref" in schema:
                    pending.append((resolve_pointer(root, schema["$ref"]), root))
                for keyword in ("allOf", "anyOf", "oneOf"):
                    pending += [(option, root) for option in reversed(schema.get(keyword, ()))]
        return list(found.values())

    def keyword(self, name: str, default: Any = None) -> Any:
        """What a plugin has written for people is a phrase. What a user has is plain text."""
        for part, root in self.parts:
            if name in part:
                return (
                    Phrase(part[name]) if name in WORDED_KEYWORDS and type(root) is _Declared else part[name]
                )
        return default

    @cached_property
    def types(self) -> frozenset[str] | None:
        """The kinds of value allowed, or None for any. `number` implies `integer`."""
        return _types(self.schema, self.root, frozenset())

    @cached_property
    def secret(self) -> bool:
        return any(part.get("writeOnly") for part, _ in self.parts)

    @cached_property
    def logged_by_name(self) -> bool:
        return bool(self.keyword("x-loggedByName"))

    @cached_property
    def is_path(self) -> bool:
        return bool(self.keyword("format") == "path")

    @cached_property
    def has_inner_rules(self) -> bool:
        """Whether anything is said of the fields or items inside a value."""
        keywords = ("properties", "patternProperties", "additionalProperties", "items")
        return any(
            part.get(keyword) not in (None, True, {}) for part, _ in self.parts for keyword in keywords
        )

    @cached_property
    def names(self) -> dict[str, None]:
        """The declared fields, in order."""
        return {name: None for part, _ in self.parts for name in part.get("properties", ())}

    @cached_property
    def _object_parts(self) -> list[tuple[dict[str, Any], Any]]:
        keywords = ("properties", "patternProperties", "additionalProperties", "required")
        return [
            (part, root)
            for part, root in self.parts
            if part.get("type") == "object" or any(keyword in part for keyword in keywords)
        ]

    @cached_property
    def _has_alternatives(self) -> bool:
        return len(self._object_parts) > 1 and any(
            "anyOf" in part or "oneOf" in part for part, _ in self.parts
        )

    @cached_property
    def required(self) -> list[str]:
        """The fields that must be given, whichever alternative applies."""
        own = self.schema if isinstance(self.schema, dict) else {}
        parts = [own] if self._has_alternatives else [part for part, _ in self._object_parts]
        return [name for part in parts for name in part.get("required", ()) if name not in self.defaults]

    @cached_property
    def ties(self) -> list[tuple[str, str, str]]:
        """Each field that is given in place of another, or only with it: the field, the keyword and the other."""
        return [
            (name, keyword, other)
            for name in self.names
            for keyword in ("x-insteadOf", "x-onlyWith")
            if (other := self.field(name).keyword(keyword))
        ]

    @cached_property
    def defaults(self) -> dict[str, Any]:
        own = self.schema.get("properties", ()) if isinstance(self.schema, dict) else ()
        fields = {name: self.field(name) for name in (own if self._has_alternatives else self.names)}
        absent = object()
        defaults = {name: field.keyword("default", absent) for name, field in fields.items()}
        return {name: value for name, value in defaults.items() if value is not absent}

    @cached_property
    def is_closed(self) -> bool:
        """Whether the validator itself refuses a field that is not declared."""
        return isinstance(self.schema, dict) and self.schema.get("additionalProperties") is False

    def allows(self, name: str, *, strict: bool = False) -> bool:
        """Whether a field can be there. With `strict`, a list of properties is complete unless it says not."""
        if name in self.names or not self._object_parts:
            return True
        listed = strict and any("properties" in part for part, _ in self._object_parts)
        return any(
            part.get("additionalProperties", not listed) is not False
            or any(re.search(pattern, name) for pattern in part.get("patternProperties", ()))
            for part, _ in self._object_parts
        )

    def field(self, name: str) -> Shape:
        if (known := self._children.get(name)) is not None:
            return known
        if not self.parts:
            return ANY
        patterns = tuple(
            pattern
            for part, _ in self._object_parts
            for pattern in part.get("patternProperties", ())
            if re.search(pattern, name)
        )

        def candidates(part: dict[str, Any]) -> Iterator[Any]:
            matched = [
                schema for pattern, schema in part.get("patternProperties", {}).items() if pattern in patterns
            ]
            if name in part.get("properties", ()):
                matched.append(part["properties"][name])
            yield from matched or [part.get("additionalProperties", False)]

        # Undeclared names share entries, so a huge mapping does not grow this cache.
        return self._child(name if name in self.names else patterns, candidates)

    def item(self, index: int = 0) -> Shape:
        if not self._positions and (known := self._children.get(0)):
            return known

        def candidates(part: dict[str, Any]) -> Iterator[Any]:
            items = part.get("items", False)
            if isinstance(items, list):
                yield items[index] if index < len(items) else part.get("additionalItems", False)
            else:
                yield items

        return self._child(min(index, self._positions), candidates)

    @cached_property
    def _positions(self) -> int:
        return max(
            (len(part["items"]) for part, _ in self.parts if type(part.get("items")) is list), default=0
        )

    def _child(self, key: object, candidates: Callable[[dict[str, Any]], Iterable[Any]]) -> Shape:
        if key not in self._children:
            found = [
                (schema, root)
                for part, root in self.parts
                for schema in candidates(part)
                if schema is not False
            ]
            if len(found) > 1:
                child = Shape({"anyOf": [Shape(schema, root) for schema, root in found]}, self.root)
            elif found:
                child = found[0][0] if isinstance(found[0][0], Shape) else Shape(*found[0])
            else:
                child = ANY
            self._children[key] = child
        return self._children[key]

    def may_fit(self, target: Shape, depth: int = 6) -> bool:
        """False only if no value of this shape, bar an empty list, can be valid for the target."""
        if self.types is None or target.types is None or not depth:
            return True
        shared = self.types & target.types
        # Sharing only null means that every real value would fail.
        if shared == {"null"} and len(self.types) > 1 and len(target.types) > 1:
            return False
        if shared == {"array"}:
            return self.item().may_fit(target.item(), depth - 1)
        if shared == {"object"}:
            return all(map(self.allows, target.required)) and all(
                self.field(name).may_fit(target.field(name), depth - 1) for name in target.required
            )
        return bool(shared)

    @cached_property
    def mismatch(self) -> Callable[[Any], Mismatch | None]:
        """The validator, compiled on first use. It takes JSON data, and returns the first fault."""
        from .validation import compile_validator

        return compile_validator(self)


ANY = Shape()


def _types(schema: Any, root: Any, visiting: frozenset[int]) -> frozenset[str] | None:
    if isinstance(schema, Shape):
        return schema.types
    if not isinstance(schema, dict) or id(schema) in visiting:
        return None
    visiting |= {id(schema)}
    limits: list[frozenset[str] | None] = []
    if "type" in schema:
        declared = frozenset([schema["type"]] if isinstance(schema["type"], str) else schema["type"])
        limits.append(declared | _NUMBERS if "number" in declared else declared)
    elif "enum" in schema or "const" in schema:
        limits.append(frozenset(map(kind_of, schema.get("enum", [schema.get("const")]))))
    if "$ref" in schema:
        limits.append(_types(resolve_pointer(root, schema["$ref"]), root, visiting))
    limits += [_types(option, root, visiting) for option in schema.get("allOf", ())]
    for keyword in ("anyOf", "oneOf"):
        options = [_types(option, root, visiting) for option in schema.get(keyword, ())]
        if options and None not in options:
            limits.append(frozenset(kind for option in options for kind in option or ()))
    known = [limit for limit in limits if limit is not None]
    return frozenset.intersection(*known) if known else None
