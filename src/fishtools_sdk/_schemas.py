"""JSON Schemas from type hints."""

from __future__ import annotations

import datetime
import enum
import types
from collections import abc
from pathlib import PurePath
from typing import Annotated, Any, Literal, NotRequired, Required, Union, get_args, get_origin

from ._docstrings import read_docstring
from ._errors import DeclarationError
from ._hints import NO_DEFAULT, DeclaredField, fields_of, is_record
from ._markers import Schema, Secret

JsonSchema = dict[str, Any]

_SIMPLE: dict[Any, JsonSchema] = {
    Any: {},
    object: {},
    None: {"type": "null"},
    type(None): {"type": "null"},
    bool: {"type": "boolean"},
    int: {"type": "integer"},
    float: {"type": "number"},
    str: {"type": "string"},
    Secret: {"type": "string", "writeOnly": True},
    datetime.date: {"type": "string", "format": "date"},
    datetime.datetime: {"type": "string", "format": "date-time"},
}


def _default_as_json(value: Any) -> Any:
    """A default as a schema can show it. Others, secret ones too, are left for Python to fill in."""
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, PurePath):
        return value.as_posix()
    if type(value) in (list, tuple):
        items = [_default_as_json(item) for item in value]
        return NO_DEFAULT if NO_DEFAULT in items else items
    return value if value is None or type(value) in (str, int, float, bool) else NO_DEFAULT


class SchemaBuilder:
    """Builds one schema. Records are written in place, except those that contain themselves."""

    def __init__(self, *, for_output: bool = False) -> None:
        self._for_output = for_output
        self._open: list[type] = []
        self._recursive: dict[type, JsonSchema] = {}
        self._definitions: dict[str, JsonSchema] = {}

    def finish(self, schema: JsonSchema) -> JsonSchema:
        definitions = self._definitions | {record.__name__: body for record, body in self._recursive.items()}
        return {**schema, "$defs": definitions} if definitions else schema

    def of_fields(self, fields: list[DeclaredField], descriptions: dict[str, str]) -> JsonSchema:
        properties = {}
        for field in fields:
            try:
                schema = self.of(field.hint)
            except DeclarationError as error:
                raise DeclarationError(f'"{field.name}": {error}') from None
            if field.name in descriptions:
                schema.setdefault("description", descriptions[field.name])
            default = _default_as_json(field.default)
            if schema.get("writeOnly") and isinstance(field.default, str) and field.default:
                # This tells the host of it, which the schema must not.
                Secret(field.default)
            if default is not NO_DEFAULT and not (schema.get("writeOnly") and default):
                if default is None and "type" in schema and "null" not in schema["type"]:
                    raise DeclarationError(f'"{field.name}" defaults to None, so its hint needs "| None"')
                schema["default"] = default
            properties[field.name] = schema
        schema = {"type": "object", "properties": properties, "additionalProperties": False}
        if required := [field.name for field in fields if field.required]:
            schema["required"] = required
        return schema

    def of(self, hint: Any) -> JsonSchema:
        origin, arguments = get_origin(hint) or hint, get_args(hint)
        if origin is Annotated:
            schema = self.of(arguments[0])
            for marker in arguments[1:]:
                if isinstance(marker, Schema):
                    schema.update(marker.keywords)
            return schema
        if origin in (Required, NotRequired):
            return self.of(arguments[0])
        if origin in _SIMPLE:
            return dict(_SIMPLE[origin])
        if origin is Literal:
            return {"enum": [_default_as_json(choice) for choice in arguments]}
        if origin in (Union, types.UnionType):
            return _union([self.of(argument) for argument in arguments])
        if origin is tuple and arguments and arguments[-1] is not ...:
            items = [self.of(argument) for argument in arguments]
            return {"type": "array", "items": items, "minItems": len(items), "maxItems": len(items)}
        if origin in (list, tuple, abc.Sequence):
            return {"type": "array", "items": self.of(arguments[0] if arguments else Any)}
        if origin in (dict, abc.Mapping):
            if arguments and arguments[0] not in (str, int, Any):
                raise DeclarationError(f"{hint} needs str or int keys to be JSON")
            keys = {"propertyNames": {"pattern": "^-?[0-9]+$"}} if arguments[:1] == (int,) else {}
            return {
                "type": "object",
                "additionalProperties": self.of(arguments[1]) if arguments else {},
            } | keys
        if is_record(origin):
            return self._of_record(origin)
        if isinstance(hint, type) and issubclass(hint, PurePath):
            return {"type": "string", "format": "path"}
        if isinstance(hint, type) and issubclass(hint, enum.Enum):
            return {"enum": [member.value for member in hint]}
        if wrapped := getattr(hint, "__supertype__", None) or getattr(hint, "__value__", None):
            return self.of(wrapped)
        if self._for_output and (foreign := self._of_foreign(origin)) is not None:
            return foreign
        raise DeclarationError(
            f"{getattr(hint, '__name__', hint)} has no JSON form. "
            'If it is a service, write Annotated[..., Inject("name")]'
        )

    def _of_foreign(self, kind: Any) -> JsonSchema | None:
        """A pydantic model, or an array or scalar of numpy, known by its methods."""
        if hasattr(kind, "model_json_schema"):
            schema: JsonSchema = kind.model_json_schema(mode="serialization")
            self._definitions |= schema.pop("$defs", {})
            # A model that contains itself is only a reference to its definition.
            return {"type": "object", "allOf": [schema]} if "$ref" in schema else schema
        return {} if hasattr(kind, "tolist") else None

    def _of_record(self, record: type) -> JsonSchema:
        if record in self._open:
            self._recursive.setdefault(record, {})
            return {"anyOf": [{"$ref": f"#/$defs/{record.__name__}"}]}
        self._open.append(record)
        descriptions: dict[str, str] = {}
        # A TypedDict's bases are left out: only some versions of Python keep them.
        for base in reversed(record.__mro__):
            if is_record(base):
                descriptions |= read_docstring(base).fields
        schema = self.of_fields(fields_of(record), descriptions)
        self._open.pop()
        if record in self._recursive:
            self._recursive[record] = dict(schema)
        return schema


def _union(options: list[JsonSchema]) -> JsonSchema:
    """One flat schema where the options differ in type, since `anyOf` gives poor errors and forms."""
    kinds = [option.get("type") for option in options]
    others = [option for option in options if option != {"type": "null"}]
    if len(others) == 1 and "enum" in others[0]:
        return {**others[0], "enum": [*others[0]["enum"], None]}
    flat = all(isinstance(kind, str) for kind in kinds) and len(set(kinds)) == len(kinds)
    if not flat or ({"integer", "number"} <= set(kinds) and any(len(option) > 1 for option in options)):
        return {"anyOf": options}
    return {key: value for option in options for key, value in option.items()} | {"type": kinds}
