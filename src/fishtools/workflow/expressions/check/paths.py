"""Checks names, fields and indexes, and finds the longest constant path of each read."""

from __future__ import annotations

import ast
import re

from attrs import evolve

from ....errors import Problem, closest, phrase, problem, suggest
from ....schema.shape import Shape
from ..functions.table import FUNCTIONS
from . import shapes
from .parsing import hyphen_problem
from .walk import Flaw, Path, Read, Span, Value, Walk

LITERALS = {"true": True, "false": False, "null": None}
# How many parts of a path the scope needs, where that is more than one.
_ROOT_LENGTHS = {"steps": 3, "vars": 2, "env": 2}
_SPELLINGS = {
    "none": "null",
    "nil": "null",
    "undefined": "null",
    "true": "true",
    "false": "false",
    "null": "null",
}

Access = ast.Attribute | ast.Subscript


def respell(written: str, meant: str) -> Problem:
    hint = phrase("Write {meant}", meant=meant)
    return problem("expression.spelling", "An expression has no {written}", hint=hint, written=written)


def access(walk: Walk, tree: ast.expr) -> Value:
    base, accesses = start_of(walk, tree)
    for step in accesses:
        walk.deepen(step)
        if isinstance(step, ast.Subscript) and isinstance(step.slice, ast.Slice):
            base = _sliced(walk, step, step.slice, base)
            continue
        key, shape = key_of(walk, step, base.shape)
        is_shown = base.is_direct and not shape.secret and shapes.may_be(base.shape, "object", "array")
        # An index into a text gives a part of it, which masking would not know.
        is_shown &= not (shapes.may_be(base.shape, "string") and shapes.may_be(key.shape, "integer"))
        node = walk.node("operation", step, "index", base.node, key.node, shown=is_shown)
        base = Value(node, shape, base.sources, is_direct=is_shown)
    return _followed(walk, tree, base)


def start_of(walk: Walk, tree: ast.expr) -> tuple[Value, list[Access]]:
    """The read or other value that a row of fields and indexes starts with, and those that are left after it."""
    accesses: list[Access] = []
    while isinstance(tree, Access):
        accesses.append(tree)
        tree = tree.value
    accesses.reverse()
    if not isinstance(tree, ast.Name):
        return walk.visit(tree), accesses
    if tree.id in LITERALS:
        return walk.literal(tree, LITERALS[tree.id]), accesses
    if tree.id in walk.variables:
        return _variable(walk, tree, accesses)
    path, shape, taken = _root(walk, tree, accesses)
    while taken < len(accesses) and (name := _constant_key(walk, accesses[taken], shape)) is not None:
        shape = _shape_at(walk, accesses[taken], shape, _written_key(walk, accesses[taken]))
        path, taken = (*path, name), taken + 1
    last = accesses[taken - 1] if taken else tree
    spans = (walk.text.span(tree), *(_key_span(walk, step) for step in accesses[:taken]))
    walk.reads.append(Read(path, walk.text.span(last), spans))
    walk.paths.append(path)
    node = walk.node("read", last, len(walk.paths) - 1, shown=not shape.secret)
    return Value(node, shape, frozenset([len(walk.reads) - 1]), path, (*path, "*"), True), accesses[taken:]


def _key_span(walk: Walk, step: Access) -> Span:
    end = walk.text.span(step)[1]
    opening = "." if isinstance(step, ast.Attribute) else "["
    return walk.text.source.find(opening, walk.text.span(step.value)[1], end), end


def _root(walk: Walk, name: ast.Name, accesses: list[Access]) -> tuple[Path, Shape, int]:
    path = [name.id]
    for step in accesses[: _ROOT_LENGTHS.get(name.id, 1) - 1]:
        if type(key := _written_key(walk, step)) is not str:
            break
        path.append(key)
    found = walk.scope.shape_of(tuple(path))
    if isinstance(found, Shape):
        return tuple(path), found, len(path) - 1
    start = walk.text.span(name)[0]
    if hyphened := _hyphened(walk, start) or (
        len(path) > 1 and _hyphened(walk, _key_span(walk, accesses[0])[0] + 1)
    ):
        raise hyphened
    if name.id.lower() in _SPELLINGS:
        raise Flaw(name, respell(name.id, _SPELLINGS[name.id.lower()]))
    if len(path) == 1 and (meant := closest(name.id, walk.variables)):
        found = evolve(found, advice=suggest(name.id, [meant]))
    is_unknown_step = name.id == "steps" and len(path) > 1 and path[1] not in walk.scope.step_ids
    culprit = 1 if is_unknown_step else len(path) - 1
    raise Flaw(_key_span(walk, accesses[culprit - 1])[0] + 1 if culprit else start, found)


def _hyphened(walk: Walk, at: int) -> Flaw | None:
    """The problem with a field like `a.b-c`, if the name at this offset is a part of one."""
    for found in re.finditer(r"(?<![\w.])([\w.]*)\.([^\W\d]\w*(?:-[^\W\d]\w*)+)", walk.text.source):
        if found.start(2) <= at < found.end(2):
            return Flaw(found.start(2), hyphen_problem(found[1], found[2]))
    return None


def _variable(walk: Walk, name: ast.Name, accesses: list[Access]) -> tuple[Value, list[Access]]:
    known = walk.variables[name.id]
    is_shown = known.is_direct and not known.shape.secret
    value = evolve(known, node=walk.node("variable", name, known.node[2], shown=is_shown))
    if known.path is None:
        return value, accesses
    path, shape = known.path, known.shape
    taken: list[Access] = []
    for step in accesses:
        if (key := _constant_key(walk, step, shape)) is None:
            break
        path, shape = (*path, key), _shape_at(walk, step, shape, _written_key(walk, step))
        taken.append(step)
    walk.reads.append(Read(path, walk.text.span(taken[-1] if taken else name), ()))
    value = evolve(value, sources=known.sources | {len(walk.reads) - 1})
    return evolve(value, item_path=None if accesses else (*path, "*")), accesses


def _followed(walk: Walk, tree: ast.expr, value: Value) -> Value:
    """A value with the path of its items, if it is a constant path through a variable."""
    last = walk.reads[-1] if walk.reads else None
    if last and not last.key_spans and last.span == walk.text.span(tree):
        return evolve(value, path=last.path, item_path=(*last.path, "*"))
    return value


def _written_key(walk: Walk, step: Access) -> str | int | None:
    if isinstance(step, ast.Attribute):
        return walk.text.field(step)
    key = step.slice.value if isinstance(step.slice, ast.Constant) else None
    return key if isinstance(key, str | int) and not isinstance(key, bool) else None


def _constant_key(walk: Walk, step: Access, shape: Shape) -> str | None:
    """The next part of a path. A path has `0` for both `[0]` and `["0"]`, so the shape must say which it is."""
    key = _written_key(walk, step)
    if isinstance(key, int):
        return None if shapes.may_be(shape, "string", "object") or key >= 10**9 else str(key)
    return None if key is None or key == "*" or (key.isdecimal() and shapes.may_be(shape, "array")) else key


def key_of(walk: Walk, step: Access, owner: Shape) -> tuple[Value, Shape]:
    """A field's name or an index, and the shape of what it gives."""
    key = (
        walk.literal(step, walk.text.field(step))
        if isinstance(step, ast.Attribute)
        else walk.visit(step.slice)
    )
    if type(constant := walk.constant_of(key)) in (str, int):
        return key, _shape_at(walk, step, owner, constant)
    assert isinstance(step, ast.Subscript)
    walk.require(step.value, Value((), owner), ("array", "object", "string"))
    by_name, by_number = shapes.may_be(owner, "object"), shapes.may_be(owner, "array", "string")
    walk.require(step.slice, key, ["string"] * by_name + ["integer"] * by_number)
    found = [shapes.values_of(owner)] * by_name + [_item(owner, None)] * by_number
    return key, shapes.either(*found)


def _item(owner: Shape, index: int | None) -> Shape:
    items = [shapes.item_of(owner, index)] if shapes.may_be(owner, "array") else []
    return shapes.either(*items, *[shapes.TEXT] * shapes.may_be(owner, "string"))


def _shape_at(walk: Walk, step: Access, owner: Shape, key: str | int | None) -> Shape:
    if not isinstance(key, str):
        walk.require(step.value, Value((), owner), ("array", "string"))
        return _item(owner, key)
    if shapes.has_field(owner, key):
        return shapes.field_of(owner, key)
    at = _key_span(walk, step)[0] + 1
    raise _hyphened(walk, at) or Flaw(at, no_field(walk.text.of(step.value), owner, key))


def no_field(part: str, owner: Shape, name: str) -> Problem:
    if name in ("length", "size", "len") and not shapes.may_be(owner, "object"):
        hint = phrase("Write len({part})", part=part)
    elif (method := FUNCTIONS.get(f".{name}")) and shapes.may_be(owner, *method.parameters[0].kinds or ()):
        hint = phrase("For the method, write {part}.{name}()", part=part, name=name)
    elif shapes.may_be(owner, "array"):
        hint = phrase("For that of each item, write [x.{name} for x in {part}]", part=part, name=name)
    elif shapes.may_be(owner, "string"):
        hint = phrase("If the text is JSON, write json({part}).{name}", part=part, name=name)
    else:
        hint = suggest(name, owner.names)
    if shapes.may_be(owner, "object"):
        return problem(
            "expression.unknown-field", '{part} has no field "{name}"', hint=hint, part=part, name=name
        )
    return problem(
        "expression.no-fields",
        '{part} is {given}, so it has no field "{name}"',
        hint=hint,
        part=part,
        given=shapes.words(owner),
        name=name,
    )


def _sliced(walk: Walk, step: ast.Subscript, bounds: ast.Slice, base: Value) -> Value:
    walk.require(step.value, base, ("array", "string"))
    limits = [
        walk.require(bound, walk.visit(bound), ("integer", "null")) if bound else walk.literal(step, None)
        for bound in (bounds.lower, bounds.upper, bounds.step)
    ]
    found = [Shape.of_items(shapes.item_of(base.shape))] if shapes.may_be(base.shape, "array") else []
    shape = shapes.either(*found, *[shapes.TEXT] * shapes.may_be(base.shape, "string"))
    is_list = not shapes.may_be(base.shape, "string")
    if shapes.is_only(base.shape, "string"):
        walk.mark(base.sources, in_text=True)
    value = walk.operation(step, "slice", [base, *limits], shape)
    return evolve(value, sources=base.sources, item_path=base.item_path if is_list else None)


def guarded(walk: Walk, tree: ast.expr) -> tuple[Value, list[Value], Shape]:
    """The path that `exists` or `default` takes: its start, the keys after that, and its shape."""
    base, accesses = start_of(walk, tree)
    has_slice = any(
        isinstance(step, ast.Subscript) and isinstance(step.slice, ast.Slice) for step in accesses
    )
    if has_slice or not (accesses or base.node[0] == "read"):
        raise Flaw(
            tree,
            problem(
                "expression.not-a-path",
                "{part} is not a path, so it cannot be missing",
                hint="Give a path such as inputs.name, without quotes. For null, write A if x == null else x",
                part=walk.text.of(tree),
            ),
        )
    if base.node[0] in ("read", "variable") and base.path is not None:
        walk.mark([len(walk.reads) - 1], guarded=True)
    keys, shape = [], base.shape
    for step in accesses:
        key, shape = key_of(walk, step, shape)
        keys.append(key)
    return base, keys, shape
