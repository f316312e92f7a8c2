"""The references of a draft: which names they use, and following a name that changes."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection

from ..documents.editing import items_at, node_at, put, reworded, text_at
from ..documents.nodes import Node
from ..workflow.language.table import STEP_LISTS
from .steps import Outline

_PLACEHOLDER = re.compile(r"\{\{|\}\}|\{([^{}]*)\}")


def _rewritten(root: Node, rewrite: Callable[[list[str]], None]) -> Node:
    """`rewrite` may change each reference's path in place."""

    def in_path(text: str) -> str:
        path = text.strip().split(".")
        rewrite(path)
        return text.replace(text.strip(), ".".join(path))

    def in_scalar(key: str | int, text: str) -> str:
        if key == "$format":
            return _PLACEHOLDER.sub(lambda match: f"{{{in_path(match[1])}}}" if match[1] else match[0], text)
        return in_path(text) if key == "$ref" else text

    return reworded(root, in_scalar)


def _paths(root: Node) -> list[list[str]]:
    paths: list[list[str]] = []
    _rewritten(root, paths.append)
    return paths


def _unused(name: str, taken: Collection[str]) -> str:
    numbered = (f"{name}{number}" for number in range(2, len(taken) + 3))
    return next(option for option in (name, *numbered) if option not in taken)


def new_step_id(outline: Outline, wanted: str) -> str:
    """Never the id of a deleted step that something still reads, which would be bound to the new one unasked."""
    taken = {text_at(row.node, "id") for row in outline.steps()}
    groups = {row.key for row in outline.steps() if row.kind in STEP_LISTS}
    for path in _paths(outline.root):
        if path[0] == "steps":
            taken.update(path[1:] if groups.intersection(path[1:2]) else path[1:2])
    taken.update(text_at(item) for row in outline.steps() for item in items_at(row.node, "dependsOn"))
    return _unused(re.sub(r"[^\w-]+", "-", wanted)[:100].strip("-") or "step", taken)


def new_input_name(root: Node, wanted: str, declared: Collection[str]) -> str:
    read = {path[1] for path in _paths(root) if path[0] == "inputs" and len(path) > 1}
    return _unused(re.sub(r"[^\w-]+", "_", wanted) or "value", {*declared, *read})


def follow_step(outline: Outline, old: str, new: str) -> Node:
    groups = {row.key: group.key for row in outline.steps() if (group := outline.group_of(row))}

    def rewrite(path: list[str]) -> None:
        if path[0] != "steps" or len(path) < 2:
            return
        positions = [1]
        for position in range(3, len(path)):
            if groups.get(path[position]) != path[positions[-1]]:
                break
            positions.append(position)
        for position in positions:
            path[position] = new if path[position] == old else path[position]

    root = _rewritten(outline.root, rewrite)
    for row in outline.steps():
        if listed := node_at(row.node, ("dependsOn",)):
            renamed = reworded(listed, lambda _, text: new if text == old else text)
            root = root if renamed is listed else put(root, (*row.path, "dependsOn"), renamed)
    return root


def follow_input(root: Node, old: str, new: str) -> Node:
    def rewrite(path: list[str]) -> None:
        if path[:2] == ["inputs", old]:
            path[1] = new

    if required := node_at(root, ("inputs", "required")):
        root = put(
            root, ("inputs", "required"), reworded(required, lambda _, text: new if text == old else text)
        )
    return _rewritten(root, rewrite)
