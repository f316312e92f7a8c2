"""Checks one expression against the names that it may read and the shape that it must have."""

from __future__ import annotations

import ast
from typing import Any

from attrs import frozen

from ....errors import Problem, phrase, problem
from ....schema.shape import ANY, Shape
from ..program import Program
from ..scanning import Located
from . import building, calls, operators, paths, shapes
from .parsing import parse
from .walk import NameShapes, Path, Read, Value, Visitor, Walk, misfit, no_condition

VISITORS: dict[type, Visitor] = {
    ast.Constant: building.constant,
    ast.JoinedStr: building.f_string,
    ast.List: building.sequence,
    ast.Tuple: building.sequence,
    ast.Dict: building.mapping,
    ast.ListComp: building.comprehension,
    ast.GeneratorExp: building.comprehension,
    ast.DictComp: building.mapping_comprehension,
    ast.Name: paths.access,
    ast.Attribute: paths.access,
    ast.Subscript: paths.access,
    ast.BinOp: operators.arithmetic,
    ast.UnaryOp: operators.unary,
    ast.BoolOp: operators.logic,
    ast.IfExp: operators.choice,
    ast.Compare: operators.compare,
    ast.Call: calls.call,
}


@frozen(slots=False)
class Reference:
    """An expression that says no more than a `$ref` can. `default` is empty, or the one literal value."""

    path: Path
    default: tuple[Any, ...] = ()


@frozen(slots=False)
class Checked:
    shape: Shape
    problems: tuple[Located, ...]
    reads: tuple[Read, ...] = ()
    # None if there are problems.
    program: Program | None = None
    reference: Reference | None = None
    # The names of the functions and methods that it calls, as the table has them.
    functions: frozenset[str] = frozenset()


def check(source: str, scope: NameShapes, expected: Shape = ANY) -> Checked:
    tree = parse(source)
    if isinstance(tree, Located):
        return Checked(ANY, (tree,))
    walk = Walk(source, scope, VISITORS)
    value = walk.visit(tree)
    if not walk.problems and not value.shape.may_fit(expected):
        walk.problems.append(Located(walk.text.indent, _misfit(source.strip(), value.shape, expected)))
    if walk.problems:
        return Checked(ANY, tuple(sorted(walk.problems, key=lambda found: found.offset)), tuple(walk.reads))
    walk.mark(walk.keyed & value.sources, is_passed_on=True)
    program = (source, value.node, tuple(walk.paths), tuple(walk.constants), tuple(walk.parts))
    return Checked(
        value.shape, (), tuple(walk.reads), program, _reference(walk, value), frozenset(walk.functions)
    )


def _misfit(source: str, shape: Shape, expected: Shape) -> Problem:
    if shapes.is_only(expected, "boolean"):
        return no_condition(source, shape)
    if shapes.kinds_of(shape) & shapes.kinds_of(expected) & {"array", "object"}:
        return problem(
            "expression.contents", "The items or fields of {part} are not those needed here", part=source
        )
    hint = phrase("Write str({part})", part=source) if shapes.may_be(expected, "string") else ""
    return misfit(source, shapes.words(shape), shapes.words(expected), hint)


def _reference(walk: Walk, value: Value) -> Reference | None:
    match value.node:
        case ("read", _, slot):
            return Reference(walk.paths[slot])
        case ("default", _, fallback, ("read", _, slot)):
            try:
                return Reference(walk.paths[slot], (_literal(walk, fallback),))
            except ValueError:
                pass
    return None


def _literal(walk: Walk, node: Any) -> Any:
    match node:
        case ("text" | "number" | "constant", _, slot):
            return walk.constants[slot]
        case ("operation", _, "list", *items):
            return [_literal(walk, item) for item in items]
        case ("operation", _, "mapping", pairs):
            return dict(_literal(walk, pairs))
    raise ValueError("not a literal")  # english
