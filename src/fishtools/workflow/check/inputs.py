"""Reads a workflow's `inputs`: a JSON Schema, or from version 2 a mapping of names to types."""

from __future__ import annotations

from fishtools_sdk.words import phrase

from ...documents.nodes import Mapping, Node, Scalar, Sequence, is_empty, node_of
from ...errors import problem, suggest
from ...schema.meta import KEYWORDS, read_schema
from ...schema.shape import Shape
from ...values import JsonObject
from .source import Source

_NO_INPUTS: JsonObject = {"type": "object", "properties": {}}
# The types that JSON Schema says with a keyword beside `type: string`.
TEXT_TYPES: dict[str, JsonObject] = {"path": {"format": "path"}, "secret": {"writeOnly": True}}
_TYPES = ("string", "integer", "number", "boolean", "array", "object", "null", *TEXT_TYPES)
_TYPE_ALIASES = {"str": "string", "text": "string", "int": "integer", "float": "number", "bool": "boolean"}
_TYPE_ALIASES |= {
    "list": "array",
    "dict": "object",
    "mapping": "object",
    "file": "path",
    "password": "secret",
}


def is_short(inputs: Node | None, version: int) -> bool:
    """Whether `inputs` lists the inputs by name. One may well be called `type` or `title`."""
    if version == 1 or not isinstance(inputs, Mapping) or {"$ref", "allOf"} & inputs.entries.keys():
        return False
    kind, properties = inputs.entries.get("type"), inputs.entries.get("properties")
    is_object = isinstance(kind, Scalar) and kind.text == "object" and inputs.entries.keys() <= KEYWORDS
    lists_them = isinstance(properties, Mapping) and all(
        isinstance(item, Mapping) for item in properties.entries.values()
    )
    return not (is_object or lists_them)


def schema_node(source: Source, node: Node | None) -> Node | None:
    """`inputs` as the JSON Schema that it stands for, with the lines of what was written."""
    if not isinstance(node, Mapping) or not is_short(node, source.version):
        return node
    properties = {name: _spelt_out(source, item) for name, item in node.entries.items()}
    required = [
        Scalar(name, False, node.key_lines[name])
        for name, item in properties.items()
        if not (isinstance(item, Mapping) and "default" in item.entries)
    ]
    entries: dict[str, Node] = {
        "type": Scalar("object", False, node.line),
        "properties": Mapping(properties, node.key_lines, node.line),
    }
    if required:
        entries["required"] = Sequence(list(required), node.line)
    return Mapping(entries, dict.fromkeys(entries, node.line), node.line)


def _spelt_out(source: Source, node: Node) -> Node:
    if isinstance(node, Scalar):
        node = Mapping({"type": node}, {"type": node.line}, node.line)
    if not isinstance(node, Mapping):
        return node
    entries = dict(node.entries)
    if isinstance(kind := entries.get("type"), Scalar):
        if kind.text not in _TYPES:
            hint = suggest(_TYPE_ALIASES.get(kind.text.lower(), kind.text), _TYPES)
            fault = problem(
                "inputs.type",
                '"{name}" is not a type. For a default, write {{ default: VALUE }}',
                name=kind.text,
                hint=hint,
            )
            source.report(kind.line, fault)
            del entries["type"]
        elif kind.text in TEXT_TYPES:
            entries |= {key: node_of(value) for key, value in TEXT_TYPES[kind.text].items()}
            entries["type"] = kind._replace(text="string")
        # Under `type: string`, a default of null would be read as the text "null".
        if (
            "type" in entries
            and kind.text != "null"
            and "default" in entries
            and is_empty(entries["default"])
        ):
            entries["type"] = Sequence([entries["type"], Scalar("null", False, kind.line)], kind.line)
    for key in ("items", "additionalProperties"):
        inner = entries.get(key)
        if inner and not (isinstance(inner, Scalar) and inner.text.lower() in ("true", "false")):
            entries[key] = _spelt_out(source, inner)
    if isinstance(fields := entries.get("properties"), Mapping):
        entries["properties"] = fields._replace(
            entries={name: _spelt_out(source, item) for name, item in fields.entries.items()}
        )
    return Mapping(entries, dict.fromkeys(entries, node.line) | node.key_lines, node.line)


def _refuse_expressions(source: Source, node: Node) -> None:
    for key, item in node.entries.items() if isinstance(node, Mapping) else ():
        if key == "default" and isinstance(item, Scalar) and "${{" in item.text and source.version > 1:
            hint = phrase(
                "Give it null as its default, and choose under vars: ${{ A if inputs.x == null else inputs.x"
                " }}."
            )
            fault = problem(
                "inputs.computed-default", "the default of an input takes no expression", hint=hint
            )
            source.report_at(item, item.text.index("${{"), fault)
        _refuse_expressions(source, item)


def input_schema(source: Source, node: Node | None) -> JsonObject | None:
    if node is None or is_empty(node):
        return _NO_INPUTS
    if (
        isinstance(node, Mapping)
        and node.entries
        and not {"type", "properties", "$ref", "allOf"} & node.entries.keys()
    ):
        hint = phrase('Write "type: object", and list the inputs under "properties".')
        source.report(
            node.line,
            problem("inputs.not-schema", '"inputs" must be the JSON Schema of an object', hint=hint),
        )
        return None
    _refuse_expressions(source, node)
    schema = read_schema(node, source.take)
    if schema is None:
        return None
    shape = Shape(schema)
    if schema.get("type", "object") != "object":
        source.report(node.line, problem("inputs.not-object", '"inputs" must have "type: object"'))
        return None
    for name in schema.get("required", ()):
        if not shape.allows(name, strict=True) and isinstance(node, Mapping):
            line = node.key_lines["required"]
            source.report(
                line,
                problem(
                    "inputs.undeclared",
                    'the required input "{name}" is not under "properties"',
                    name=name,
                    hint=suggest(name, shape.names),
                ),
            )
    return {"type": "object", **(schema or _NO_INPUTS)}
