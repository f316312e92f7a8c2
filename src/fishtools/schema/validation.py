"""Validators, compiled by fastjsonschema from a schema made safe for it."""

from __future__ import annotations

import codecs
import json
import re
from collections.abc import Callable
from datetime import datetime
from functools import cache, lru_cache, partial
from typing import TYPE_CHECKING, Any

import fastjsonschema

from .subschemas import Subschema, resolve_pointer

if TYPE_CHECKING:
    from .mismatches import Mismatch

# fastjsonschema would import this at some later step, which may be a clean-up with no file descriptor to spare.
codecs.lookup("unicode_escape")

ONE_SCHEMA = (
    "additionalItems",
    "additionalProperties",
    "contains",
    "propertyNames",
    "not",
    "if",
    "then",
    "else",
)
SCHEMA_LISTS = ("allOf", "anyOf", "oneOf")
SCHEMA_MAPS = ("properties", "patternProperties", "definitions", "$defs", "dependencies")
_NOT_FOR_VALIDATION = {
    *("$id", "$schema", "$comment", "$defs", "definitions", "title", "description", "default", "examples"),
    *("readOnly", "writeOnly", "deprecated", "contentMediaType", "contentEncoding"),
}


class _Flattener:
    """Gives `$ref` targets plain names, since fastjsonschema confuses similar and non-ASCII ones."""

    def __init__(self) -> None:
        self.definitions: dict[str, Any] = {}
        self._names: dict[int, str] = {}

    def copy(self, schema: Any, root: Any) -> Any:
        if isinstance(schema, Subschema):
            return self.copy(schema.schema, schema.root)
        if isinstance(schema, list):
            return [self.copy(item, root) for item in schema]
        if not isinstance(schema, dict):
            return schema
        copy: dict[str, Any] = {}
        beside: list[dict[str, Any]] = []
        for keyword, value in schema.items():
            if keyword in _NOT_FOR_VALIDATION or keyword.startswith("x-") or keyword == "$ref":
                continue
            if keyword in SCHEMA_MAPS:
                copy[keyword] = {name: self.copy(item, root) for name, item in value.items()}
            elif keyword in ONE_SCHEMA or keyword in SCHEMA_LISTS or keyword == "items":
                copy[keyword] = self.copy(value, root)
            elif keyword in ("enum", "const") and re.search(r'"\$(ref|id)":', json.dumps(value)):
                choices = value if keyword == "enum" else [value]
                beside.append({"anyOf": [_exactly(choice) for choice in choices]})
            else:
                copy[keyword] = value
        if "pattern" in schema and type(schema.get("examples")) is list:
            copy["examples"] = [example for example in schema["examples"] if type(example) is str]
        if "$ref" in schema:
            # Draft 7 would ignore the keywords beside a $ref.
            beside.append(self._reference(resolve_pointer(root, schema["$ref"]), root))
        if beside:
            copy["allOf"] = [*copy.get("allOf", ()), *beside]
        return copy

    def _reference(self, target: Any, root: Any) -> dict[str, str]:
        if id(target) not in self._names:
            name = self._names[id(target)] = f"d{len(self._names)}"
            self.definitions[name] = self.copy(target, root)
        return {"$ref": f"#/definitions/{self._names[id(target)]}"}


def _exactly(value: Any) -> dict[str, Any]:
    """A schema for one value. In `const`, fastjsonschema would follow a key `$ref` as if it were no data."""
    if type(value) is dict:
        fields = {name: _exactly(item) for name, item in value.items()}
        return {
            "type": "object",
            "properties": fields,
            "required": list(value),
            "additionalProperties": False,
        }
    if type(value) is list:
        items = [_exactly(item) for item in value] or True
        return {"type": "array", "items": items, "minItems": len(value), "maxItems": len(value)}
    return {"enum": [value]}


def compile_validator(shape: Subschema) -> Callable[[Any], Mismatch | None]:
    flattener = _Flattener()
    schema = flattener.copy(shape.schema, shape.root)
    if flattener.definitions:
        schema["definitions"] = flattener.definitions
    return _validator(json.dumps(schema))


# A live host reads each run's plan anew, and so meets the same schemas again and again.
@lru_cache(512)
def _validator(text: str) -> Callable[[Any], Mismatch | None]:
    schema = json.loads(text)
    # With formats of its own, a validator gets a wrapper, which every step would pay for twice.
    formats = {"date-time": _is_moment} if "date-time" in text else {}
    compiled = partial(fastjsonschema.compile, use_default=False, formats=formats)
    # The details of errors are most of what is compiled, and most validators never meet a wrong value.
    validate = compiled(_counting_fields(schema), detailed_exceptions=False)
    validate_in_detail = cache(partial(compiled, schema))

    def mismatch(value: Any) -> Mismatch | None:
        try:
            try:
                validate(value)
            except fastjsonschema.JsonSchemaValueException:
                validate_in_detail()(value)
        except (fastjsonschema.JsonSchemaValueException, OverflowError) as error:
            from .mismatches import explain

            return explain(error)
        return None

    return mismatch


def _counting_fields(schema: Any) -> Any:
    """An equal schema. Where all the fields that a mapping may have are required, it is enough to count them."""
    if type(schema) is not dict:
        return schema
    equal = dict(schema)
    if "items" in schema:
        equal["items"] = _counting_fields(schema["items"])
    for keyword in schema.keys() & {"properties", "definitions"}:
        equal[keyword] = {name: _counting_fields(inner) for name, inner in schema[keyword].items()}
    is_closed = schema.get("additionalProperties") is False and "patternProperties" not in schema
    if is_closed and "required" in schema and set(schema["required"]) == set(schema.get("properties", ())):
        equal["minProperties"] = max(len(set(equal.pop("required"))), schema.get("minProperties", 0))
    return equal


def _is_moment(text: str) -> bool:
    """The zone is optional, as it is for a `datetime` and for people."""
    try:
        datetime.fromisoformat(text.upper())
    except ValueError:
        return False
    return len(text) > len("2030-01-31")
