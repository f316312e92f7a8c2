"""A workflow's inputs, as people think of them. Here they are a JSON Schema, whatever the file's spelling."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from fishtools_sdk.words import phrase, term

from ..documents.editing import items_at, new_node, put, put_items, remove, renumbered, text_at
from ..documents.nodes import Mapping, Node, Scalar, Sequence, node_at
from ..schema.meta import read_schema
from ..schema.preparing import mentions
from ..schema.shape import ANY, Shape
from ..values import JsonObject
from ..workflow.check.inputs import schema_node
from ..workflow.check.source import Source
from ..workflow.language.table import WORKFLOW_KEYS
from .describing import is_text_only

PROPERTIES = ("inputs", "properties")
KINDS: dict[str, JsonObject] = {
    term("kind of value", "secret"): {"type": "string", "writeOnly": True},
    term("kind of value", "path"): {"type": "string", "format": "path"},
    term("kind of value", "choice"): {"type": "string", "enum": []},
    term("kind of value", "text"): {"type": "string"},
    term("kind of value", "whole number"): {"type": "integer"},
    term("kind of value", "number"): {"type": "number"},
    term("kind of value", "true or false"): {"type": "boolean"},
    term("kind of value", "list of text"): {"type": "array", "items": {"type": "string"}},
    term("kind of value", "list"): {"type": "array"},
    term("kind of value", "mapping"): {"type": "object"},
    term("kind of value", "anything"): {},
}

_REQUIRED = ("inputs", "required")
_ORDER = (*WORKFLOW_KEYS, "type", "required", "properties")
_KEPT = ("title", "description")
_KIND_LABELS = {kind: kind for kind in KINDS}
_KIND = Shape(
    {"type": "string", "enum": list(map(str.__str__, KINDS)), "x-labels": _KIND_LABELS, "x-form": "aspect"}
)
_IS_REQUIRED = Shape(
    {"type": "boolean", "x-form": "aspect", "description": phrase("Whether a run must be given it.")}
)
_HELP = Shape({"type": "string", "description": phrase("Shown to whoever starts a run.")})


def _spelt_out(schema: Node) -> Node:
    """One input's schema, with `path`, `secret` and `items: TYPE` in JSON Schema's own words."""
    whole = schema_node(Source(Path(), "", Path(), []), Mapping({"one": schema}, {"one": 0}, 0))
    return node_at(whole, ("properties", "one")) or schema


def as_schema(inputs: dict[str, Node]) -> Node:
    """Short inputs as the JSON Schema that they stand for."""
    required = [name for name, schema in inputs.items() if node_at(schema, ("default",)) is None]
    properties = Mapping({name: _spelt_out(schema) for name, schema in inputs.items()}, {}, 0)
    return put(new_node({"type": "object", "required": required}), ("properties",), properties)


def shape_of(schema: Node | None) -> Shape:
    read = schema and read_schema(_spelt_out(schema), lambda *_: None)
    return Shape(read) if read else ANY


def kind_of(written: Node | None) -> str:
    schema = written and _spelt_out(remove(written, ("default",)))

    def has(keyword: str, value: Any) -> bool:
        if isinstance(value, dict):
            return bool(text_at(schema, keyword, "type") == value["type"])
        if isinstance(value, list):
            return node_at(schema, (keyword,)) is not None
        return text_at(schema, keyword).lower() == str(value).lower()

    if has("writeOnly", True):
        return term("kind of value", "secret")
    return next(kind for kind, keywords in KINDS.items() if all(has(*pair) for pair in keywords.items()))


def aspects(schema: Node | None, *, required: bool) -> Iterator[tuple[str, str, Shape, Node | None]]:
    """The key, label, shape and value of each thing that can be said of an input."""
    kind = kind_of(schema)
    yield "$kind", term("of an input", "kind"), _KIND, Scalar(str.__str__(kind), False, 0)
    yield "$required", phrase("required"), _IS_REQUIRED, Scalar(str(required).lower(), True, 0)
    yield "description", term("of an input", "help"), _HELP, node_at(schema, ("description",))
    if kind == "choice":
        yield (
            "enum",
            term("of an input", "choices"),
            Shape.of_items(Shape.of_type("string")),
            node_at(schema, ("enum",)),
        )
    default = node_at(schema, ("default",))
    if kind != "secret" or default:
        shape = shape_of(schema and remove(remove(schema, ("default",)), ("description",)))
        yield "default", term("of an input", "default"), shape if shape.parts else Shape(KINDS[kind]), default


def required_names(root: Node) -> list[str]:
    return [text_at(item) for item in items_at(root, *_REQUIRED)]


def set_required(root: Node, name: str, required: bool) -> Node:
    if required == (name in required_names(root)):
        return root
    items = [item for item in items_at(root, *_REQUIRED) if text_at(item) != name]
    items += [new_node(name)] * required
    return put_items(root, _REQUIRED, items, _ORDER) if items else remove(root, _REQUIRED)


def set_kind(root: Node, name: str, kind: str) -> Node:
    """What was said of the old kind, such as a minimum, goes with it. A default stays, even an unfit one."""
    old = node_at(root, (*PROPERTIES, name))
    if kind == kind_of(old):
        return root
    schema = new_node(KINDS[kind])
    for key in _KEPT:
        if kept := node_at(old, (key,)):
            schema = put(schema, (key,), kept)
    if default := node_at(old, ("default",)):
        schema = put(schema, ("default",), _as_kind(default, kind))
        if kind == "choice" and isinstance(default, Scalar) and text_at(default) and not _is_null(default):
            schema = put_items(schema, ("enum",), [new_node(default.text)])
    return put(root, (*PROPERTIES, name), schema)


def _is_null(node: Scalar) -> bool:
    return node.plain and node.text in ("", "~", "null")


def _as_kind(default: Node, kind: str) -> Node:
    """A default as the new kind spells it, where it has a spelling there."""
    wanted = KINDS[kind].get("type")
    if len(items := items_at(default)) == 1 and wanted not in ("array", None):
        default = items[0]._replace(line=default.line)
    if not isinstance(default, Scalar) or _is_null(default):
        return default
    if wanted == "array":
        return Sequence([renumbered(default)], default.line)
    is_literal = re.fullmatch(r"true|false|-?\d+(\.\d+)?", default.text)
    return default._replace(plain=wanted != "string") if is_literal and wanted else default


def declare(root: Node, name: str, schema: Node) -> Node:
    """An input without a default is required, since reading a missing value fails a run."""
    if node_at(root, ("inputs", "type")) is None:
        root = put(root, ("inputs", "type"), new_node("object"), _ORDER)
    root = put(root, (*PROPERTIES, name), schema, _ORDER[: -1 if name in _ORDER else None])
    return set_required(root, name, node_at(schema, ("default",)) is None)


def schema_like(shape: Shape, *, secret: bool) -> JsonObject:
    """The schema of an input that feeds a field of this shape."""
    usable = isinstance(shape.schema, dict) and len(shape.parts) == 1 and not mentions(shape.schema, "$ref")
    copied = shape.schema if usable else {}
    schema = {key: value for key, value in copied.items() if not key.startswith("x-") and value is not None}
    if is_text_only(shape):
        schema = {key: schema[key] for key in _KEPT if key in schema} | {"type": "string"}
    elif types := sorted(
        (shape.types or set()) - {"null"} - ({"integer"} if "number" in (shape.types or ()) else set())
    ):
        schema["type"] = types[0] if len(types) == 1 else types
    if "enum" in schema:
        schema["enum"] = [choice for choice in schema["enum"] if choice is not None]
    if secret:
        schema.pop("default", None)
        schema["writeOnly"] = True
    return schema
