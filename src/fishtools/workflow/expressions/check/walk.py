"""What is gathered while one expression is walked: its program's tables, its reads and its problems."""

from __future__ import annotations

import ast
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any, Protocol

from attrs import evolve, frozen

from ....errors import Phrase, Problem, phrase, problem
from ....schema.shape import ANY, Shape
from ....values import kind_of
from ..functions.signatures import words_for
from ..program import Node, Part
from ..scanning import Located
from . import shapes
from .parsing import MAX_DEPTH, Text, too_deep

Path = tuple[str, ...]
Span = tuple[int, int]
_LITERAL_SHAPES = {
    "string": shapes.TEXT,
    "integer": shapes.INTEGER,
    "number": shapes.NUMBER,
    "boolean": shapes.BOOLEAN,
    "null": shapes.NULL,
}


class NameShapes(Protocol):
    def shape_of(self, root: Path, /) -> Shape | Problem: ...

    @property
    def step_ids(self) -> Collection[str]: ...


@frozen(slots=False)
class Read:
    """A path that the expression reads. An index is a numeral, as in a `$ref`, and `*` is any item."""

    path: Path
    span: Span
    # Where each part of the path is written, with its dot or brackets. Empty for a read through a variable.
    key_spans: tuple[Span, ...]
    # Whether `exists` or `default` takes its absence.
    guarded: bool = False
    # Whether its value can become part of a text.
    in_text: bool = False
    # Whether it is a list whose items a `key` looks at, and which can then be in the result with all their fields.
    is_passed_on: bool = False


@frozen(slots=False)
class Value:
    """What the check knows of one part of an expression."""

    node: Node
    shape: Shape = ANY
    # The numbers of the reads whose values can be in it.
    sources: frozenset[int] = frozenset()
    # The path that it is the value of, and the path that each of its items is the value of.
    path: Path | None = None
    item_path: Path | None = None
    # Whether it is data just as it was read.
    is_direct: bool = False


class Flaw(Exception):
    def __init__(self, where: ast.expr | ast.keyword | int, found: Problem) -> None:
        self.where, self.problem = where, found


Visitor = Callable[["Walk", Any], Value]


class Walk:
    def __init__(self, source: str, scope: NameShapes, visitors: Mapping[type, Visitor]) -> None:
        self.text, self.scope, self._visitors = Text(source), scope, visitors
        self.paths: list[Path] = []
        self.constants: list[Any] = []
        self.parts: list[Part] = []
        self.reads: list[Read] = []
        self.problems: list[Located] = []
        self.functions: set[str] = set()
        # The numbers of the reads whose items a `key` looks at.
        self.keyed: set[int] = set()
        # The variables of the comprehensions and lambdas that the walk is inside.
        self.variables: dict[str, Value] = {}
        self.variable_count = 0
        self.depth = 0

    def visit(self, tree: ast.expr, visitor: Visitor | None = None) -> Value:
        """A part with a problem counts as any value, so that one slip gives one problem."""
        variables, depth = self.variables, self.depth
        try:
            self.deepen(tree)
            return (visitor or self._visitors.get(type(tree), _unsupported))(self, tree)
        except Flaw as flaw:
            at = flaw.where if isinstance(flaw.where, int) else self.text.span(flaw.where)[0]
            if all(known.problem != flaw.problem for known in self.problems):
                self.problems.append(Located(at, flaw.problem))
            return Value(("constant", 0, 0))
        finally:
            self.variables, self.depth = variables, depth

    def deepen(self, tree: ast.expr) -> None:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise Flaw(tree, too_deep())

    def node(self, kind: str, tree: ast.expr, *rest: Any, shown: bool = False) -> Node:
        is_literal = kind in ("text", "number", "constant")
        self.parts.append((*self.text.span(tree), "" if is_literal else "value" if shown else "kind"))
        return (kind, len(self.parts) - 1, *rest)

    def literal(self, tree: ast.expr, value: Any) -> Value:
        kind = {str: "text", int: "number", float: "number"}.get(type(value), "constant")
        self.constants.append(value)
        return Value(self.node(kind, tree, len(self.constants) - 1), _LITERAL_SHAPES[kind_of(value)])

    def constant_of(self, value: Value) -> Any:
        """The text or number that a part is, if it is a literal, or else None."""
        return self.constants[value.node[2]] if value.node[0] in ("text", "number") else None

    def operation(self, tree: ast.expr, name: str, operands: Iterable[Value], shape: Shape) -> Value:
        values = list(operands)
        return Value(
            self.node("operation", tree, name, *(value.node for value in values)), shape, sources_of(values)
        )

    def mark(self, sources: Iterable[int], **facts: Any) -> None:
        for number in sources:
            self.reads[number] = evolve(self.reads[number], **facts)

    def require(self, tree: ast.expr, value: Value, kinds: Iterable[str], hint: Phrase | str = "") -> Value:
        wanted = frozenset(kinds)
        if not shapes.may_be(value.shape, *wanted):
            raise Flaw(tree, misfit(self.text.of(tree), shapes.words(value.shape), words_for(wanted), hint))
        return value

    def condition(self, tree: ast.expr) -> Value:
        def visitor(walk: Walk, _: ast.expr) -> Value:
            value = self.visit(tree)
            if not shapes.may_be(value.shape, "boolean"):
                raise Flaw(tree, no_condition(self.text.of(tree), value.shape))
            return value

        self.depth -= 1
        try:
            return self.visit(tree, visitor)
        finally:
            self.depth += 1


def sources_of(values: Iterable[Value]) -> frozenset[int]:
    return frozenset(number for value in values for number in value.sources)


def misfit(part: Phrase | str, given: str, wanted: str, hint: Phrase | str = "") -> Problem:
    return problem(
        "expression.type",
        "{part} is {given}, but must be {wanted}",
        hint=hint,
        part=part,
        given=given,
        wanted=wanted,
    )


def no_condition(part: str, shape: Shape) -> Problem:
    if shapes.may_be(shape, "string"):
        hint = phrase(
            'Compare it: {part} != "", or {part} != null. For a value that may be missing, use exists() or default()',
            part=part,
        )
    elif shapes.may_be(shape, "array", "object"):
        hint = phrase("Compare it: len({part}) > 0", part=part)
    else:
        hint = phrase("Compare it: {part} != 0", part=part)
    return problem(
        "expression.condition",
        "{part} is {given}, but a condition must be true or false",
        hint=hint,
        part=part,
        given=shapes.words(shape),
    )


def unsupported(walk: Walk, tree: ast.expr, hint: Phrase | str = "") -> Flaw:
    return Flaw(
        tree,
        problem(
            "expression.unsupported", "An expression cannot have {part}", hint=hint, part=walk.text.of(tree)
        ),
    )


def _unsupported(walk: Walk, tree: ast.expr) -> Value:
    hints = {
        ast.Set: phrase("Write a list. unique() drops its repeats"),
        ast.SetComp: phrase("Write a list. unique() drops its repeats"),
        ast.Lambda: phrase('A lambda can only be the "key" of sorted(), min() or max()'),
        ast.NamedExpr: phrase('Name a value under "vars"'),
    }
    raise unsupported(walk, tree, hints.get(type(tree), ""))
