"""Validators, compiled by fastjsonschema from a schema made safe for it."""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from datetime import datetime
from functools import cache, lru_cache, partial
from typing import Any

import fastjsonschema
from attrs import frozen

from fishtools_sdk.words import joined, listed, phrase, term

from ..values import Path, as_text, dotted, in_words, kind_of
from .subschemas import Subschema, resolve_pointer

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
_FORMATS = {
    "date": phrase("a date, like 2030-01-31"),
    "date-time": phrase("a date and time, like 2030-01-31T09:30:00Z"),
}


@frozen(slots=False, eq=False, repr=False)
class Mismatch:
    path: Path
    # Never holds the value, which may be a secret.
    requirement: str
    # The schema keyword that it breaks, where a caller needs to know.
    rule: str = ""

    def at(self, label: str) -> str:
        return (
            f'{label} "{dotted(self.path)}" {self.requirement}'
            if self.path
            else f"{label} {self.requirement}"
        )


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
        except fastjsonschema.JsonSchemaValueException as error:
            return _explain(error)
        except OverflowError:
            return Mismatch((), phrase("holds a number that is too large"))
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


def _explain(error: Any) -> Mismatch:
    path, rule, value = tuple(error.path[1:]), error.rule_definition, error.value
    if error.rule == "required":
        return Mismatch((*path, next(name for name in rule if name not in value)), phrase("is required"))
    if error.rule == "additionalProperties":
        named, patterns = (error.definition.get(key, ()) for key in ("properties", "patternProperties"))
        unknown = [
            name for name in value if name not in named and not any(re.search(p, name) for p in patterns)
        ]
        if unknown:
            return Mismatch((*path, unknown[0]), phrase("is not a known field"))
    if error.rule == "type":
        kinds = [rule] if isinstance(rule, str) else rule
        return Mismatch(
            path,
            phrase("must be {wanted}, not {given}", wanted=in_words(*kinds), given=in_words(kind_of(value))),
            "type",
        )
    if error.rule == "enum":
        return Mismatch(path, phrase("must be one of: {choices}", choices=listed(map(as_text, rule))))
    if error.rule == "pattern" and (examples := error.definition.get("examples")):
        either = joined(term("between choices", " or "), examples)
        return Mismatch(path, phrase("must be written like {examples}", examples=either))
    if error.rule == "format":
        return Mismatch(
            path,
            phrase("must be {wanted}", wanted=_FORMATS.get(rule) or phrase("a valid {format}", format=rule)),
        )
    if error.rule == "anyOf":
        forms = [
            form for form in rule if type(form) is not dict or form.get("type") in (None, kind_of(value))
        ]
        if type(value) is str and len(forms) == 1 and type(forms[0]) is dict and "enum" in forms[0]:
            return Mismatch(
                path, phrase("must be one of: {choices}", choices=listed(map(as_text, forms[0]["enum"])))
            )
        return Mismatch(path, phrase("fits none of the forms that are allowed"))
    return Mismatch(path, error.message.removeprefix(error.name).strip())
