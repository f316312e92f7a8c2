"""What can be picked for a field. Each option carries the operation that it stands for."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from attrs import evolve, frozen

from fishtools_sdk import Preset
from fishtools_sdk.words import joined, phrase

from ..documents.editing import parts, text_at
from ..documents.nodes import node_at
from ..schema.shape import ANY, Shape
from ..values import JsonObject, as_text
from ..workflow.expressions.scanning import OPENING
from .answers import (
    Offer,
    TextPrompt,
)
from .checking import Readable
from .describing import about, type_name
from .expression_text import as_expression
from .field_edits import can_bind
from .field_texts import typed_text
from .fields import EXPRESSION, NAMES, Field, is_aspect, joiner

_DEEPEST = 4
# By a root's name, or for a step by what follows its id.
_RANKS = ("item", "index", "inputs", "vars", "output", "run", "project", "status", "error", "items")
_DURATION = Shape({"type": ["string", "number"]})


@frozen
class ReadableValue:
    path: str
    shape: Shape

    @property
    def detail(self) -> str:
        return joined("  ", filter(None, (type_name(self.shape), about(self.shape))))

    @property
    def is_opaque(self) -> bool:
        """It may have parts that no schema names."""
        return not self.shape.names and bool({"object", "array"} & (self.shape.types or {"object"}))


def option(
    label: str,
    operation: JsonObject,
    detail: str = "",
    *,
    key: str = "",
    prompt: str = "",
    text: str = "",
    multiline: bool = False,
    inserts: Sequence[str] = (),
) -> Offer:
    """With `key`, the UI has the user type a text, and adds it to the operation under that key."""
    ask = TextPrompt(key=key, prompt=prompt, text=text, multiline=multiline, inserts=list(inserts))
    return {"label": label, "detail": detail, "operation": operation, "ask": ask if key else None}


def _part_option(source: ReadableValue) -> Offer:
    prompt = phrase("A field's name, or an item's number from 0")
    return option(
        f"{source.path}.…",
        {"op": "set", "ref": source.path},
        phrase("a part of it"),
        key="inside",
        prompt=prompt,
    )


def _parts_of(path: str, shape: Shape, depth: int) -> Iterator[ReadableValue]:
    for name in shape.names if depth else ():
        if not name.startswith("$") and "." not in name:
            yield ReadableValue(f"{path}.{name}", shape.field(name))
            yield from _parts_of(f"{path}.{name}", shape.field(name), depth - 1)
    if depth and shape.item().names:
        yield from _parts_of(f"{path}.0", shape.item(), depth - 1)


def _remoteness(source: ReadableValue) -> tuple[bool, int]:
    """Few want a field of a list's first item, or one that lies deep."""
    return ".0." in source.path, source.path.count(".")


def sources(readable: Readable) -> list[ReadableValue]:
    """All that can be read, with the likeliest first: a poll's output, the item, inputs, vars, the nearest step."""

    def rank(root: tuple[str, ...]) -> int:
        if root == ("output",):
            return -1
        name = root[-1] if root[0] == "steps" else root[0]
        return _RANKS.index(name) if name in _RANKS else len(_RANKS)

    found: list[ReadableValue] = []
    nearest_first = reversed(readable)
    for root in sorted(nearest_first, key=rank):
        path, shape = ".".join(root), readable[root]
        found += sorted(_parts_of(path, shape, _DEEPEST), key=_remoteness)
        if root[0] not in ("inputs", "run", "project") and (shape.names or shape.allows("\0")):
            found.append(ReadableValue(path, shape))
    return found


def value_options(field: Field) -> Iterator[Offer]:
    """Fixed values, and the shapes that a value may take."""
    shape = field.shape
    if field.secret or field.kind in ("condition", "input"):
        return
    if field.role == "steps":
        if field.node is None:
            yield option(phrase("Add a list for its steps"), {"op": "set", "value": []})
        return
    labels = shape.keyword("x-labels", {})
    takes_flag = "boolean" in (shape.types or ()) and not field.is_bare
    choices = shape.keyword("enum") or ([True, False] if takes_flag else [])
    for choice in choices:
        if choice is not None:
            yield option(labels.get(as_text(choice), as_text(choice)), {"op": "set", "value": choice})
    for example in shape.keyword("examples", ()):
        yield option(as_text(example), {"op": "set", "value": example}, phrase("example"))
    if field.addable == "item":
        yield option(phrase("Add an item"), {"op": "add"})
    if field.kind == "object" and field.node is None and shape.names and field.role != "section":
        yield option(phrase("Fill in its fields"), {"op": "add"})
    if field.addable == "name":
        noun = shape.keyword("x-noun", phrase("an entry"))
        yield option(phrase("Add {noun}…", noun=noun), {"op": "add"}, key="name", prompt=phrase("Its name"))
        for name, detail in shape.keyword(NAMES, {}).items():
            if node_at(field.node, (name,)) is None:
                yield option(name, {"op": "add", "name": name}, detail)
    if ("array" in field.types and field.kind != "list") or (field.binding and field.kind == "list"):
        yield option(phrase("A list"), {"op": "set", "value": []})
    if ("object" in field.types and field.kind != "object") or (field.binding and field.kind == "object"):
        yield option(phrase("A mapping"), {"op": "set", "value": {}}, ", ".join(shape.names))


def variable_option(field: Field) -> Iterator[Offer]:
    if field.context == "settings" and (field.typable or field.kind in ("boolean", "choice")):
        name = text_at(field.node, "$env")
        yield option(
            phrase("An environment variable…"), {"op": "set"}, key="env", prompt=phrase("Its name"), text=name
        )


def _expression_option(field: Field, found: list[ReadableValue]) -> Iterator[Offer]:
    if field.is_bare or field.takes_braces:
        if field.binding == "$ref":
            text = as_expression(text_at(field.node, "$ref").strip().split("."))
        else:
            text = text_at(field.node) if field.binding == EXPRESSION else typed_text(field)
        yield option(
            phrase("An expression…"),
            {"op": "set"},
            phrase("such as: {example}", example="len(inputs.names)" + " > 0" * (field.kind == "condition")),
            key="expression",
            prompt=phrase("An expression")
            if field.is_bare
            else phrase("An expression, or text with ${{ }} in it"),
            text=text if not field.secret and (field.binding or OPENING in text) else "",
            multiline="\n" in text,
            inserts=[as_expression(source.path.split(".")) for source in found],
        )


def binding_options(
    field: Field, found: list[ReadableValue], files: Callable[[], list[str]]
) -> Iterator[Offer]:
    if not can_bind(field) or field.is_frame:
        return
    fits: dict[int, bool] = {}
    for source in found:
        if id(source.shape) not in fits:
            fits[id(source.shape)] = source.shape.may_fit(
                _DURATION if field.role == "duration" else field.shape
            )
    if field.role != "section":
        yield option(phrase("Ask for it at the start"), {"op": "ask"}, phrase("a new input of the workflow"))
    if "string" in field.types and not field.shape.keyword("enum"):
        yield option(
            phrase("Text with values in it…"),
            {"op": "set"},
            phrase("such as: Found {steps.list.output.count} files"),
            key="format",
            prompt=phrase("Text, with values as {PATH}"),
            text="" if field.secret else text_at(field.node, "$format"),
            multiline="\n" in text_at(field.node, "$format"),
            inserts=[f"{{{source.path}}}" for source in found],
        )
    yield from _expression_option(field, found)
    if field.shape.is_path:
        yield from (
            option(name, {"op": "set", "file": name}, phrase("a file beside the workflow"))
            for name in files()
        )
    for source in found:
        if fits[id(source.shape)]:
            yield option(source.path, {"op": "set", "ref": source.path}, source.detail)
        if source.is_opaque and field.role != "section":
            yield _part_option(source)
    if "string" in field.types:
        yield option(
            phrase("An environment variable…"),
            {"op": "set", "ref": "env"},
            key="inside",
            prompt=phrase("Its name"),
        )
    if field.binding == "$ref" and not field.secret:
        fallback: JsonObject = {"op": "set", "path": [*field.path, "default"]}
        yield option(
            phrase("A value to use if it is missing…"), fallback, key="text", prompt=phrase("The value")
        )


def _comparison(source: ReadableValue) -> JsonObject:
    """A complete condition to start from."""
    left, types = {"$ref": source.path}, (source.shape.types or frozenset()) - {"null"}
    if choices := source.shape.keyword("enum"):
        return {"left": left, "op": "eq", "right": choices[0]}
    for kinds, op, right in (
        ({"boolean"}, "eq", True),
        ({"string"}, "eq", ""),
        ({"integer", "number"}, "eq", 0),
    ):
        if types and types <= kinds:
            return {"left": left, "op": op, "right": right}
    return {"left": left, "op": "exists"}


def condition_options(
    field: Field, found: list[ReadableValue], presets: list[tuple[str, Preset]]
) -> Iterator[Offer]:
    """`presets` pairs each preset with the path of the output that it is about."""
    if joiner(field.node):
        yield option(phrase("Add a condition"), {"op": "add"})
    if field.binding or list(parts(field.node)):
        for label, how in ((phrase("And another condition"), "all"), (phrase("Or another condition"), "any")):
            if how != joiner(field.node):
                yield option(label, {"op": "combine", "how": how})
        yield option(phrase("The opposite"), {"op": "combine", "how": "not"})
    for output, preset in presets:
        condition = {"left": {"$ref": f"{output}.{preset.path}"}, "op": preset.op, "right": preset.value}
        yield option(preset.title or preset.name, {"op": "set", "value": condition}, output)
    yield from _expression_option(field, found)
    for source in found:
        yield option(source.path, {"op": "set", "value": _comparison(source)}, source.detail)
        if source.is_opaque:
            yield _part_option(source)


def operand_choices(field: Field, condition: Field, found: list[ReadableValue]) -> Iterator[Offer]:
    """The values that the left side of a comparison can have."""
    left = text_at(condition.node, "left", "$ref")
    shape = next((source.shape for source in found if source.path == left), ANY)
    if shape.keyword("enum") or type_name(shape) == "boolean":
        yield from (offer for offer in value_options(evolve(field, shape=shape)) if not offer["detail"])


def closing_options(field: Field) -> Iterator[Offer]:
    if field.entry and isinstance(field.path[-1], str):
        yield option(
            phrase("Rename…"),
            {"op": "rename"},
            key="name",
            prompt=phrase("Its name"),
            text=str(field.path[-1]),
        )
    if field.node is not None and not is_aspect(field):
        yield option(phrase("Remove") if field.entry else phrase("Clear"), {"op": "unset"})
