"""The references of a draft: which names they use, and following a name that changes."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator

from ..documents.editing import items_at, new_node, parts, put, put_items, reworded, text_at
from ..documents.nodes import Node, Scalar, node_at
from ..schema.shape import ANY, Shape
from ..values import JsonSchema, Path
from ..workflow.expressions.scanning import OPENING
from ..workflow.language.schemas import BARE, ROLE, SHORT_FOR
from ..workflow.language.table import STEP_KEYS, STEP_LISTS, id_of
from .expression_text import Rewrite, with_paths_rewritten
from .spelling import key_order, version_of
from .steps import Outline, OutlineRow

_PLACEHOLDER = re.compile(r"\{\{|\}\}|\{([^{}]*)\}")


def _is_repeated(row: OutlineRow) -> bool:
    return node_at(row.node, ("foreach",)) is not None


def _gives_its_steps(row: OutlineRow) -> bool:
    """Whether its output is that of each step inside it, by id."""
    return row.kind in STEP_LISTS and node_at(row.node, ("outputs",)) is None


class _Nesting:
    """A scope that knows only how steps lie inside each other's outputs, which tells an index from a field."""

    def __init__(self, outline: Outline) -> None:
        self._rows = self.step_ids = outline.rows
        self._inside: dict[str, list[OutlineRow]] = {}
        for row in outline.steps():
            if (group := outline.group_of(row)) and _gives_its_steps(group):
                self._inside.setdefault(group.key, []).append(row)
        self._outputs: dict[str, Shape] = {}

    def _output(self, row: OutlineRow) -> Shape:
        if row.key not in self._outputs:
            inner = {child.key: self._output(child) for child in self._inside.get(row.key, ())}
            shape = (
                Shape({"type": "object", "properties": inner, "additionalProperties": True}) if inner else ANY
            )
            self._outputs[row.key] = Shape.of_items(shape) if _is_repeated(row) else shape
        return self._outputs[row.key]

    def shape_of(self, root: tuple[str, ...], /) -> Shape:
        match root:
            case ("steps", id, "output") if id in self._rows:
                return self._output(self._rows[id])
            case ("steps", id, "items") if id in self._rows:
                item = {
                    "properties": {"output": self._output(self._rows[id]).item()},
                    "additionalProperties": True,
                }
                return Shape.of_items(Shape(item))
        return ANY


def _bare_expressions(schema: JsonSchema, node: Node) -> Iterator[Scalar]:
    """The scalars of a step's key that are expressions without `${{ }}`."""
    is_condition = schema.get(ROLE) == "condition"
    if isinstance(node, Scalar) and (is_condition or schema.get(BARE)):
        yield node
    elif isinstance(node, Scalar) and SHORT_FOR in schema:
        yield from _bare_expressions(schema["properties"][schema[SHORT_FOR]], node)
    for key, item in parts(node):
        if is_condition and (key in ("all", "any", "not") or isinstance(key, int)):
            yield from _bare_expressions(schema, item)
        elif key in schema.get("properties", ()):
            yield from _bare_expressions(schema["properties"][key], item)


def _rewritten(outline: Outline, node: Node, word: str, rewrite: Rewrite) -> Node:
    """Pass the path of each reference inside a node through `rewrite`. Texts without `word` are not read."""
    scope, has_expressions = _Nesting(outline), version_of(outline.root) > 1
    bare = {
        scalar.line
        for row in outline.steps()
        for key, item in parts(row.node)
        if key in STEP_KEYS
        for scalar in _bare_expressions(STEP_KEYS[str(key)].schema, item)
    }
    description = node_at(outline.root, ("description",))

    def in_path(text: str) -> str:
        path = text.strip().split(".")
        rewrite(path)
        return text.replace(text.strip(), ".".join(path))

    def in_scalar(key: str | int, scalar: Scalar) -> str:
        text = scalar.text
        if word not in text or scalar is description:
            return text
        if key == "$format":
            return _PLACEHOLDER.sub(lambda match: f"{{{in_path(match[1])}}}" if match[1] else match[0], text)
        if key == "$ref":
            return in_path(text)
        is_braced = has_expressions and OPENING in text
        if is_braced or scalar.line in bare:
            return with_paths_rewritten(text, scope, rewrite, bare=not is_braced)
        return text

    return reworded(node, in_scalar)


def _paths(outline: Outline, node: Node, root: str) -> list[list[str]]:
    paths: list[list[str]] = []
    _rewritten(outline, node, root, paths.append)
    return [path for path in paths if path[0] == root and len(path) > 1]


def _unused(name: str, taken: Collection[str]) -> str:
    numbered = (f"{name}{number}" for number in range(2, len(taken) + 3))
    return name if name not in taken else next(option for option in numbered if option not in taken)


def _step_positions(outline: Outline, path: list[str]) -> Iterator[int]:
    """Where a path has the id of a step: after `steps`, and in the output of each group on its way."""
    if path[0] != "steps" or len(path) < 2:
        return
    row = outline.rows.get(path[1])
    way = path[2:3] + path[4:5] if path[2:3] == ["items"] else path[2:3]
    position = 5 if way == ["items", "output"] else 3 + bool(row and _is_repeated(row))
    yield 1
    while way[-1:] == ["output"] and row and _gives_its_steps(row) and position < len(path):
        inner = outline.rows.get(path[position])
        if inner and outline.group_of(inner) is not row:
            return
        yield position
        row, position = inner, position + 1 + bool(inner and _is_repeated(inner))


def ids_read(outline: Outline, node: Node) -> set[str]:
    """The ids that references and `dependsOn` name, in the draft or in one step of it. Some may be no step's."""
    paths = _paths(outline, node, "steps")
    steps = [row.node for row in outline.steps()] if node is outline.root else [node]
    waited_for = {text_at(item) for step in steps for item in items_at(step, "dependsOn")}
    return waited_for | {path[position] for path in paths for position in _step_positions(outline, path)}


def _taken_ids(outline: Outline) -> set[str]:
    """Also those of deleted steps that something still reads, which would be bound to a new one unasked."""
    return {text_at(row.node, "id") for row in outline.steps()} | ids_read(outline, outline.root)


def new_step_id(outline: Outline, wanted: str) -> str:
    return _unused(re.sub(r"[^\w-]+", "-", wanted)[:100].strip("-") or "step", _taken_ids(outline))


def ids_to_be(outline: Outline) -> dict[str, str]:
    """By its key, the id that each step without one is offered under, and gets once something refers to it."""
    unnamed = [row for row in outline.steps() if row.node and not id_of(row.node)]
    taken, ids = _taken_ids(outline) if unnamed else set(), {}
    for row in unnamed:
        ids[row.key] = _unused(outline.id_of(row).removesuffix(".1").replace(".", ""), taken)
        taken.add(ids[row.key])
    return ids


def with_ids(root: Node, outline: Outline, ids: dict[str, str]) -> Node:
    """`root` has its steps where the outline has them."""
    by_list: dict[Path, list[OutlineRow]] = {}
    for row in map(outline.step, ids):
        by_list.setdefault(row.path[:-1], []).append(row)
    for path, rows in by_list.items():
        steps = list(items_at(root, *path))
        for row in rows:
            index = int(row.path[-1])
            steps[index] = put(steps[index], ("id",), new_node(ids[row.key]), key_order(row.node))
        root = put_items(root, path, steps)
    return root


def new_input_name(outline: Outline, wanted: str, declared: Collection[str]) -> str:
    read = {path[1] for path in _paths(outline, outline.root, "inputs")}
    return _unused(re.sub(r"[^\w-]+", "_", wanted) or "value", {*declared, *read})


def _renamed(listed: Node, old: str, new: str) -> Node:
    return reworded(listed, lambda _, scalar: new if scalar.text == old else scalar.text)


def follow_step(outline: Outline, old: str, new: str) -> Node:
    def rewrite(path: list[str]) -> None:
        for position in list(_step_positions(outline, path)):
            path[position] = new if path[position] == old else path[position]

    root = _rewritten(outline, outline.root, old, rewrite)
    for row in outline.steps():
        if (listed := node_at(row.node, ("dependsOn",))) and (
            renamed := _renamed(listed, old, new)
        ) is not listed:
            root = put(root, (*row.path, "dependsOn"), renamed)
    return root


def follow_name(outline: Outline, root: Node, holder: str, old: str, new: str) -> Node:
    """Follow an input or a var, by `holder`. `root` has the outline's steps."""

    def rewrite(path: list[str]) -> None:
        if path[:2] == [holder, old]:
            path[1] = new

    if holder == "inputs" and (required := node_at(root, ("inputs", "required"))):
        root = put(root, ("inputs", "required"), _renamed(required, old, new))
    return _rewritten(outline, root, old, rewrite)
