"""Reads conditions, each side of a comparison by the type of the other."""

from __future__ import annotations

from ...documents.nodes import Mapping, Node, Scalar, Sequence, is_empty
from ...errors import phrase, problem, suggest
from ...schema.reading import about, untyped
from ...schema.scalars import respelling
from ...schema.shape import ANY, Shape
from ..language.bindings import Respelt
from ..language.bound import Bound
from ..language.conditions import OPERATORS, ORDERINGS, AllOf, AnyOf, Compare, Not, Unfinished
from ..language.refs import Ref
from ..language.templates import Expression, Template
from .bindings import Bindings

_TEXT = Shape.of_type("string")
_NUMBER = Shape({"type": ["number", "null"]})
_ORDERED = Shape({"type": ["number", "string"]})
_BOOLEAN = Shape.of_type("boolean")
_CONTAINER = Shape({"type": ["string", "array", "object"]})
_OPERATOR_SIGNS = {
    "==": "eq",
    "=": "eq",
    "!=": "ne",
    ">": "gt",
    ">=": "gte",
    "<": "lt",
    "<=": "lte",
    "in": "contains",
}


class Conditions:
    def __init__(self, bindings: Bindings) -> None:
        self._bindings = bindings
        self._source = bindings.source

    def read(self, node: Node) -> Expression:
        source = self._source
        combined = next((key for key in ("all", "any", "not") if key in getattr(node, "entries", ())), None)
        if combined is None:
            return self._comparison(node)
        inner = source.keys(node, phrase("this condition"), (combined,))[combined]
        if combined == "not":
            return Not(self.read(inner))
        if not isinstance(inner, Sequence):
            source.report(
                inner.line,
                problem("condition.not-list", '"{key}" must be a list of conditions', key=combined),
            )
            return Unfinished()
        return (AllOf if combined == "all" else AnyOf)(tuple(map(self.read, inner.items)))

    def _comparison(self, node: Node) -> Expression:
        source = self._source
        if isinstance(node, Scalar) and not is_empty(node):
            return self._expression(node)
        if not isinstance(node, Mapping) or "$ref" in node.entries:
            hint = phrase(
                "Write an expression, such as inputs.count > 0, or { left: { $ref: PATH }, op: eq, right:"
                " true }."
            )
            source.report(node.line, problem("condition.form", "this is not a condition", hint=hint))
            return Unfinished()
        entries = source.keys(
            node, phrase("a condition"), ("left", "op", "right", "all", "any", "not"), ("left", "op")
        )
        if "left" not in entries or "op" not in entries:
            return Unfinished()
        op = source.text(entries["op"], "op")
        if op not in OPERATORS:
            choices = suggest(_OPERATOR_SIGNS.get(op, op), OPERATORS)
            source.report(
                entries["op"].line,
                problem("condition.operator", '"{op}" is not an operator', op=op, hint=choices),
            )
            return Unfinished()
        if op == "exists":
            left = self._bindings.field(entries["left"], "left", ANY)
            if not isinstance(left, Ref) and left is not None:
                source.report(
                    entries["left"].line,
                    problem("condition.exists", '"exists" needs { $ref: PATH } on the left'),
                )
            self._bindings.note_asked(left.path if isinstance(left, Ref) else ())
            return Compare(left, op, source.literal(entries.get("right"), "right", _BOOLEAN, True))
        if "right" not in entries:
            source.report(node.line, problem("condition.no-right", '"{op}" needs "right"', op=op))
            return Unfinished()
        return self._operands(entries["left"], op, entries["right"])

    def _expression(self, node: Scalar) -> Expression:
        condition: Expression = self._bindings.bare(node, "condition", _BOOLEAN)
        is_sure = self._bindings.shape_of(condition).types == _BOOLEAN.types
        return condition if is_sure else Bound(condition, "A condition", "boolean")

    def _operands(self, left_node: Node, op: str, right_node: Node) -> Compare:
        is_binding = self._bindings.is_binding
        if (
            isinstance(left_node, Scalar)
            and not is_binding(left_node)
            and is_binding(right_node)
            and op != "contains"
        ):
            right = self._bindings.field(
                right_node, "right", _ORDERED if op not in ("eq", "ne") else ANY, operand=True
            )
            return Compare(self._operand(left_node, "left", op, self._bindings.shape_of(right)), op, right)
        allowed = ANY if op in ("eq", "ne") else _CONTAINER if op == "contains" else _ORDERED
        left = self._bindings.field(left_node, "left", allowed, operand=True)
        other = self._bindings.shape_of(left) if left is not None else ANY
        if op == "contains":
            types = other.types or {"array"}
            other = other.item() if "array" in types else _TEXT
        right = self._operand(right_node, "right", op, other)
        if op not in ("eq", "ne", "contains") and not self._bindings.shape_of(right).may_fit(_ORDERED):
            self._source.report(
                right_node.line, problem("condition.unordered", '"{op}" compares numbers, or text', op=op)
            )
        if op not in ORDERINGS and self._bindings.shape_of(right).types == _TEXT.types:
            self._bindings.use_as_text(left)
        return Compare(left, op, right)

    def _operand(self, node: Node, name: str, op: str, other: Shape) -> Template:
        """Read one side by the shape of the other."""
        numeric = other.types and "integer" in other.types and other.types <= {"integer", "number", "null"}
        value = self._bindings.field(node, name, _NUMBER if numeric else other, operand=True)
        if op in ORDERINGS and type(value) is str and type(untyped(node)) in (int, float):
            hint = phrase(
                'As text, "9" comes after "100". To get a number, give a program "parse: number" and read its'
                " output.value, or give an input the type number. To order text, put it in quotes."
            )
            self._source.report(
                node.line,
                problem(
                    "condition.text-order",
                    '"{op}" would order text against the number {number}',
                    op=op,
                    number=value,
                    hint=hint,
                ),
            )
        elif op not in ORDERINGS and type(value) is Respelt and type(value.value) in (int, float):
            # The other side has no type, and may turn out to be text.
            self._source.report(
                node.line,
                about(respelling(value.as_written, value.value), phrase('the value of "{name}"', name=name)),
            )
        choices = other.keyword("enum") if len(other.parts) == 1 else None
        if choices and type(value) is str and op in ("eq", "ne") and value not in choices:
            meant = suggest(value, map(str, choices))
            fault = problem(
                "condition.never",
                'the other side of "{op}" is never "{value}"',
                op=op,
                value=value,
                hint=meant,
            )
            self._source.report(node.line, fault)
        return value
