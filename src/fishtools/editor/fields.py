"""A form: a tree of fields over a document, each with the shape that it must have."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any, Literal

from attrs import evolve, frozen

from fishtools_sdk.words import phrase, term

from ..documents.editing import items_at, parts, text_at
from ..documents.nodes import Mapping, Node, Scalar, Sequence, is_empty, node_at
from ..errors import refusal
from ..schema.shape import Shape
from ..values import Path, dotted
from ..workflow.expressions.scanning import OPENING
from ..workflow.language.conditions import OPERATORS
from ..workflow.language.schemas import BARE, ROLE
from ..workflow.language.table import OPTIONS
from ..workflow.language.templates import BINDING_KEYS
from . import declared_inputs
from .describing import is_text_only
from .expression_text import has_expression

CONDITION = Shape({ROLE: "condition"})
# The binding of a field that holds `${{ }}`, or a bare expression.
EXPRESSION = "expression"
# On a mapping's schema, the names that are offered for its entries, each with what it is.
NAMES = "x-names"

_OPERAND = Shape({"description": phrase("Text, a number, true or false. Quotes make it text.")})
_OPERATOR = Shape({"type": "string", "enum": list(OPERATORS), "x-labels": OPERATORS})
_EXISTS = Shape(
    {"type": "boolean", "default": True, "description": phrase("Whether the value must be there.")}
)
_OPTION_KEYS = frozenset(option.key for option in OPTIONS)
_SCALARS = frozenset(("string", "integer", "number", "boolean"))
_BINDINGS = {"workflow": BINDING_KEYS, "settings": ("$env",), "": ()}


@frozen
class Field:
    """`path` starts at the form's subject. `context` says which bindings it may hold."""

    path: Path
    label: str
    shape: Shape
    node: Node | None
    context: Literal["workflow", "settings", ""] = ""
    required: bool = False
    # An item of a list, or an entry under a name that the user chose.
    entry: bool = False
    # Listed only once it has a value.
    hidden: bool = False
    within_secret: bool = False
    within_literal: bool = False
    # The workflow's version. In version 1, `${{` is plain text.
    version: int = 1
    # The order of the subject's keys.
    key_order: tuple[str, ...] = ()
    # What `defaults` give it while it has no value of its own.
    supplied: Node | None = None

    @property
    def role(self) -> str:
        return str(self.shape.keyword(ROLE, ""))

    @property
    def secret(self) -> bool:
        return self.within_secret or self.shape.secret

    @property
    def literal(self) -> bool:
        return self.within_literal or bool(self.shape.keyword("x-literal"))

    @property
    def types(self) -> frozenset[str]:
        if is_text_only(self.shape):
            return frozenset(["string"])
        return (self.shape.types or _SCALARS | {"array", "object"}) - {"null"}

    @property
    def is_frame(self) -> bool:
        """The mapping of an option such as `retry`. Its fields take bindings, but it takes none as a whole."""
        is_mapping = "object" in self.types and self.types <= {"object", "boolean"}
        return is_mapping and self.path[0] in _OPTION_KEYS and self.role != "section"

    @property
    def is_script(self) -> bool:
        return bool(self.shape.keyword("x-script"))

    @property
    def is_bare(self) -> bool:
        """Whether it takes an expression without `${{ }}`, in a file of any version."""
        return self.context == "workflow" and (self.role == "condition" or bool(self.shape.keyword(BARE)))

    @property
    def takes_braces(self) -> bool:
        """Whether `${{` starts an expression in it."""
        return self.context == "workflow" and self.version > 1 and (self.is_script or not self.literal)

    @property
    def binding(self) -> str:
        if isinstance(self.node, Scalar):
            is_bare = self.is_bare and not is_empty(self.node)
            # A script is always typed as the file has it.
            is_braced = OPENING in self.node.text if self.is_script else has_expression(self.node.text)
            return EXPRESSION if is_bare or (self.takes_braces and is_braced) else ""
        entries = self.node.entries if isinstance(self.node, Mapping) else {}
        return next((key for key in _BINDINGS[self.context] if key in entries), "")

    @property
    def kind(self) -> str:
        if self.role in ("condition", "input"):
            return self.role
        # The steps of an option are edited in the list of steps, so its field only adds or removes them.
        if self.role == "steps":
            return "choice"
        if self.secret:
            return "secret"
        if isinstance(self.node, Sequence) and not self.binding:
            return "list"
        if isinstance(self.node, Mapping) and not self.binding:
            return "object"
        if self.shape.keyword("enum") or self.types == {"boolean", "object"}:
            return "choice"
        if self.types <= {"integer", "number"}:
            return "number"
        if self.types == {"string"}:
            return "path" if self.shape.is_path else "text"
        kinds = {"boolean": "boolean", "array": "list", "object": "object"}
        return kinds.get(min(self.types), "any") if len(self.types) == 1 else "any"

    @property
    def typable(self) -> bool:
        if self.secret:
            return self.context != "workflow"
        if self.binding == EXPRESSION:
            return True
        return bool(self.types & _SCALARS) and self.kind not in ("condition", "input", "choice", "boolean")

    @property
    def addable(self) -> str:
        """What `add` needs here: "item", nothing but the call; "name", a name; or "" if it does not apply."""
        if self.kind == "condition":
            return "item" if joiner(self.node) else ""
        if self.binding:
            return ""
        if self.kind == "list":
            return "item"
        free = self.shape.allows("\0", strict=True) or self.shape.keyword("patternProperties")
        return "name" if self.kind == "object" and free else ""

    def child(self, key: str | int, label: str, shape: Shape, **changes: Any) -> Field:
        child = Field((*self.path, key), label, shape, node_at(self.node, (key,)), self.context)
        inherited: dict[str, Any] = {
            "within_secret": self.secret,
            "within_literal": self.literal,
            "version": self.version,
            "key_order": self.key_order,
            "supplied": node_at(self.supplied, (key,)) if isinstance(key, str) else None,
        }
        return evolve(child, **inherited | changes)


def joiner(condition: Node | None) -> str:
    return next((key for key in ("all", "any") if node_at(condition, (key,))), "")


def members(parent: Field) -> Iterator[Field]:
    """The fields of a mapping: those that its schema declares, then the others that it has."""
    shape = parent.shape
    for name in shape.names:
        field = shape.field(name)
        required = name in shape.required and node_at(parent.supplied, (name,)) is None
        yield parent.child(name, field.keyword("title") or name, field, required=required)
    for key, _ in parts(parent.node):
        if key not in shape.names:
            # A setting that a plugin no longer declares may well have been a secret.
            stray = parent.context == "settings" and not shape.allows(str(key), strict=True)
            child = parent.child(key, str(key), shape.field(str(key)), entry=True, within_secret=stray)
            yield evolve(child, required=key in shape.required)


def children(field: Field) -> Iterator[Field]:
    if field.binding == "$ref":
        yield field.child("default", phrase("if missing"), field.shape, hidden=True)
    elif field.binding:
        return
    elif field.kind == "condition":
        yield from _condition_parts(field)
    elif field.kind == "input":
        for key, label, shape, node in declared_inputs.aspects(field.node, required=field.required):
            yield Field((*field.path, key), label, shape, node, required=key.startswith("$"))
    elif field.kind == "list":
        for index in range(len(items_at(field.node))):
            yield field.child(index, f"{index + 1}.", field.shape.item(index), entry=True)
    elif field.kind == "object":
        yield from members(field)


def _condition_parts(field: Field) -> Iterator[Field]:
    node = field.node
    if key := joiner(node):
        for index, item in enumerate(items_at(node, key)):
            label = (
                {"all": term("in a condition", "and"), "any": term("in a condition", "or")}[key]
                if index
                else term("in a condition", "if")
            )
            yield field.child(index, label, CONDITION, path=(*field.path, key, index), node=item, entry=True)
    elif node_at(node, ("not",)):
        yield field.child("not", term("in a condition", "not"), CONDITION, required=True)
    elif list(parts(node)):
        exists = text_at(node, "op") == "exists"
        yield field.child("left", term("in a condition", "value"), _OPERAND, required=True)
        yield field.child("op", term("in a condition", "test"), _OPERATOR, context="", required=True)
        if exists:
            yield field.child("right", term("in a condition", "expected"), _EXISTS, context="")
        else:
            yield field.child("right", phrase("compared with"), _OPERAND, required=True)


def trail(fields: Iterable[Field], path: Path) -> list[Field]:
    """The field at a path, after the fields that hold it."""
    for field in fields:
        if field.path == path:
            return [field]
        if field.path == path[: len(field.path)]:
            return [field, *trail(children(field), path)]
    raise refusal("field.unknown", 'There is no field "{field}" in this form', field=dotted(path))


def _is_open(field: Field) -> bool:
    return field.node is not None or field.required or field.role in ("section", "inputs")


def listed(fields: Iterable[Field], depth: int = 0) -> Iterator[tuple[Field, int]]:
    """Fields as a form shows them. An optional mapping stays folded until it is filled in."""
    for field in fields:
        if field.node is not None or not field.hidden:
            yield field, depth
            # A schema may require itself.
            if _is_open(field) and (field.node is not None or depth < 8):
                yield from listed(children(field), depth + 1)


def is_aspect(field: Field) -> bool:
    """An input's kind, or whether it is required. Neither is one key of the file."""
    return field.role == "aspect"
