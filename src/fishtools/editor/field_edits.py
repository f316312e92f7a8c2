"""Operations on the fields of any form. Each takes the form's subject, and returns it changed."""

from __future__ import annotations

import json
import re
from contextlib import suppress

from attrs import evolve

from .. import values
from ..documents.editing import (
    items_at,
    means_the_same,
    new_node,
    numbered,
    parts,
    put,
    put_items,
    remove,
    rename_key,
    renumbered,
)
from ..documents.nodes import Mapping, Node, Scalar, node_at, node_of
from ..errors import Problem, Refused, phrase, problem, refusal
from ..runs.assignments import typed_node
from ..schema.preparing import paths_where, with_defaults
from ..schema.reading import Reader, about, invalid
from ..schema.shape import Shape
from ..workflow.expressions.scanning import OPENING
from .describing import holds_secret
from .expression_text import escaped
from .fields import EXPRESSION, Field, joiner
from .requests import Operation

SOURCES = ("text", "value", "expression", "ref", "format", "file", "env")

SECRET_IN_WORKFLOW = problem(
    "field.secret-in-workflow",
    "A secret cannot be written in a workflow",
    hint="Ask for it at the start, or keep it in the plugin's settings.",
)

_READS = re.compile(r"\$\{\{.*\b(?:inputs|vars|steps|env|item)\b", re.DOTALL)
_LITERAL = re.compile(r"true|false|null|-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][-+]?[0-9]{1,2})?")


def _read(node: Node, field: Field) -> Node:
    """A value as its field takes it, or Refused."""
    problems: list[Problem] = []
    reader = Reader(problems.append, "", partial=True)
    value = reader.read(node, field.shape)
    # A mapping or a list may be incomplete while it is being filled in.
    whole = not problems and isinstance(node, Scalar) and field.shape.parts
    if whole and (mismatch := field.shape.mismatch(with_defaults(value, field.shape))):
        problems.append(evolve(invalid(mismatch.requirement), path=mismatch.path))
    if problems:
        raise Refused(*map(_as_sentence, problems))
    return new_node(value)


def _as_sentence(fault: Problem) -> Problem:
    """A refused edit is shown alone, so its message starts a sentence and has no line."""
    subject = (
        phrase('The field "{field}"', field=values.dotted(fault.path)) if fault.path else phrase("The value")
    )
    return about(fault, subject).at(None)


def _from_text(text: str, field: Field) -> Node:
    if field.role == "duration":
        if values.seconds(text.strip()) is None:
            raise refusal(
                "field.duration", "This is not a duration", hint="Write seconds, or 500ms, 30s, 5m, 2h."
            )
        return numbered(Scalar(text.strip(), bool(_LITERAL.fullmatch(text.strip())), 0))
    if field.types == {"string"}:
        return _read(Scalar(text, False, 0), field)
    if "string" in field.types and text.startswith('"'):
        with suppress(ValueError):
            return _read(Scalar(json.loads(text), False, 0), field)
    node = typed_node(text if "string" in field.types else text.strip(), field.shape, phrase("This value"))
    if isinstance(node, Scalar) and field.shape.types is None:
        # Left unquoted, 3.10 takes the type of whatever it is compared with.
        return numbered(node._replace(plain=node.plain and bool(_LITERAL.fullmatch(text))))
    return _read(node, field)


def _fixed(operation: Operation, source: str, field: Field) -> Node:
    if field.secret and field.context == "workflow":
        raise Refused(SECRET_IN_WORKFLOW)
    if source == "text":
        if field.kind in ("condition", "input"):
            raise refusal(
                "field.not-typed", '"{label}" is not typed. Pick one of its options', label=field.label
            )
        return _from_text(operation.text("text"), field)
    value = operation.value
    if field.context == "workflow" and paths_where(value, field.shape, lambda shape: shape.secret):
        raise Refused(SECRET_IN_WORKFLOW)
    return _read(node_of(value), field)


def can_bind(field: Field) -> bool:
    return field.context == "workflow" and not field.literal and field.kind != "condition"


def is_expression(typed: str, field: Field) -> bool:
    """Typed text stays text, unless the field holds an expression already, is a script, or takes no text."""
    if field.is_bare and field.typable:
        return True
    takes_text = "string" in field.types and field.role != "duration" and not field.is_script
    return field.takes_braces and OPENING in typed and (field.binding == EXPRESSION or not takes_text)


def _expression(text: str, field: Field) -> Node:
    if not (field.is_bare or field.takes_braces):
        hint = (
            phrase('"${{" is plain text in a file of schemaVersion 1.')
            if can_bind(field) or field.is_script
            else ""
        )
        raise refusal("field.no-expression", '"{label}" takes no expression', label=field.label, hint=hint)
    if not text.strip():
        raise refusal("field.empty", "This cannot be empty")
    if not field.is_bare and OPENING not in text:
        text = f"{OPENING} {text.strip()} }}}}"
    if field.secret and not _READS.search(text):
        raise Refused(SECRET_IN_WORKFLOW)
    return new_node(text)


def new_value(operation: Operation, field: Field) -> Node:
    source = operation.one_of(*SOURCES)
    if source == "expression" or (source == "text" and is_expression(operation.text(source), field)):
        return _expression(operation.text(source), field)
    if source in ("text", "value"):
        node = _fixed(operation, source, field)
        return escaped(node) if field.takes_braces else node
    compares = source == "ref" and field.kind == "condition"
    if not (field.context == "settings" if source == "env" else compares or can_bind(field)):
        raise refusal("field.not-bindable", '"{label}" cannot be bound in that way', label=field.label)
    text = operation.text(source)
    if "inside" in operation:
        text += "." + operation.text("inside").strip(" .")
    if not text.strip(". "):
        raise refusal("field.empty", "This cannot be empty")
    if field.secret and source == "format" and "{" not in text:
        raise Refused(SECRET_IN_WORKFLOW)
    key = f"${source}"
    if compares:
        return new_node({"left": {key: text}, "op": "eq", "right": True})
    if field.binding == key:
        return put(field.node, (key,), new_node(text))
    return new_node({key: text})


def _depth(node: Node) -> int:
    return 1 + max((_depth(item) for _, item in parts(node)), default=0)


def set_value(subject: Node, field: Field, node: Node) -> Node:
    if len(field.path) + _depth(node) > values.MAX_DEPTH:
        raise refusal(
            "field.too-deep", "That is nested deeper than the limit of {limit}", limit=values.MAX_DEPTH
        )
    if field.node and means_the_same(field.node, node):
        return subject
    if len(field.path) > 1 and node_at(subject, field.path[:1]):
        return put(subject, field.path, node)
    return put(subject, field.path, node, field.key_order)


def unset(subject: Node, fields: list[Field]) -> Node:
    """Optional mappings that this leaves empty go too."""
    *holders, field = fields
    if field.kind == "condition" and field.required:
        return put(subject, field.path, new_node({}))
    subject = remove(subject, field.path)
    for holder in reversed(holders):
        node = node_at(subject, holder.path)
        if not isinstance(node, Mapping) or node.entries or holder.entry or holder.required:
            break
        subject = remove(subject, holder.path)
    return subject


def blank(shape: Shape) -> Node:
    """What a new item or entry holds until it is filled in."""
    types = shape.types or {"string"}
    if (start := shape.keyword("x-start")) is not None:
        return new_node(start)
    if choices := shape.keyword("enum"):
        return new_node(choices[0])
    if shape.keyword("default") is not None and not holds_secret(shape):
        return new_node(shape.keyword("default"))
    starts = {"string": "", "object": {}, "array": [], "boolean": False, "integer": 0, "number": 0}
    return new_node(next((start for kind, start in starts.items() if kind in types), None))


def checked_name(operation: Operation, holder: Node | None) -> str:
    name = operation.text("name").strip()
    if not name or name.startswith("$"):
        raise refusal("field.name", "A name cannot be empty, or start with $")
    if node_at(holder, (name,)):
        raise refusal("field.name-taken", 'There is already a "{name}" here', name=name)
    return name


def add(subject: Node, field: Field, operation: Operation) -> tuple[Node, values.Path]:
    """Add an item or a named entry, or unfold a mapping. Also returns the path of what is new."""
    if field.kind == "condition" and (key := joiner(field.node)):
        path: values.Path = (*field.path, key, len(items_at(field.node, key)))
        return put(subject, path, new_node({})), path
    if field.addable == "item":
        index = len(items_at(field.node))
        items = [*items_at(field.node), blank(field.shape.item(index))]
        return put_items(subject, field.path, items, field.key_order), (*field.path, index)
    if field.addable == "name" and "name" in operation:
        name = checked_name(operation, field.node)
        entry = put(field.node, (name,), blank(field.shape.field(name)))
        return set_value(subject, field, entry), (*field.path, name)
    if field.kind == "object" and field.node is None:
        start = new_node(field.shape.keyword("x-start", {}))
        return set_value(subject, field, start), (*field.path, *list(field.shape.names)[:1])
    if field.addable:
        raise refusal(
            "field.needs-name", 'Nothing can be added to "{label}" without a name', label=field.label
        )
    raise refusal("field.not-addable", 'Nothing can be added to "{label}"', label=field.label)


def move(subject: Node, field: Field, offset: int) -> tuple[Node, values.Path]:
    *holder, index = field.path
    if not (field.entry and isinstance(index, int)):
        raise refusal("field.not-movable", "Only the items of a list can be moved")
    items = list(items_at(subject, *holder))
    if not 0 <= index + offset < len(items):
        return subject, field.path
    items.insert(index + offset, items.pop(index))
    return put_items(subject, tuple(holder), items), (*holder, index + offset)


def rename(subject: Node, field: Field, operation: Operation) -> tuple[Node, values.Path]:
    if not (field.entry and isinstance(field.path[-1], str)):
        raise refusal("field.name-fixed", 'The name "{label}" is fixed', label=field.label)
    if operation.text("name").strip() == field.path[-1]:
        return subject, field.path
    name = checked_name(operation, node_at(subject, field.path[:-1]))
    return rename_key(subject, field.path, name), (*field.path[:-1], name)


def combine(subject: Node, field: Field, operation: Operation) -> tuple[Node, values.Path]:
    """Join a condition with another, or negate it."""
    how = operation.choice("how", ("all", "any", "not"))
    if field.kind != "condition" or field.node is None or not (field.binding or list(parts(field.node))):
        raise refusal("field.no-condition", "There is no condition here yet")
    if how == "not" and (negated := node_at(field.node, ("not",))):
        return put(subject, field.path, negated), field.path
    # The outer node takes over this one's place in the file, so the inner one needs a serial of its own.
    inner = renumbered(field.node)
    if how == "not":
        return put(subject, field.path, put(None, ("not",), inner)), field.path
    joined = put_items(new_node({}), (how,), [inner, new_node({})])
    return put(subject, field.path, joined), (*field.path, how, 1)
