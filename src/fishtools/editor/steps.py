"""The steps of a draft: finding, listing and placing them."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

from attrs import frozen

from fishtools_sdk.words import term

from ..documents.editing import items_at, put_items, remove, text_at
from ..documents.nodes import Node, node_at
from ..errors import refusal, suggest
from ..values import MAX_DEPTH, Path
from ..workflow.language.plan import Step
from ..workflow.language.table import (
    OPTION_LISTS,
    STEP_KEYS,
    STEP_LISTS,
    WORKFLOW_KEYS,
    kinds_of,
    named_steps,
)
from .answers import (
    StepRow,
)

_OPTIONAL_LISTS = ("else", "finally", *OPTION_LISTS)
_HEADINGS: dict[str, str] = {
    heading: heading
    for heading in (
        term("list of steps", "steps"),
        term("list of steps", "finally"),
        term("list of steps", "then"),
        term("list of steps", "else"),
        term("list of steps", "undo"),
    )
}


@frozen
class OutlineRow:
    """A step, or the heading of a list of steps. `parent` is the key of the row that holds it."""

    key: str
    path: Path
    node: Node | None
    kind: str
    parent: str
    depth: int

    @property
    def is_list(self) -> bool:
        return self.kind == "list"


def kind_of(step: Node) -> str:
    return next((kind.key for kind in kinds_of(step)), "unknown")


class Outline:
    """A step's key is its id, or without one like "#12". A list's is like "/steps" or "ID/then"."""

    def __init__(self, root: Node) -> None:
        self.root = root
        self.rows: dict[str, OutlineRow] = {}
        for name in ("steps", "finally"):
            self._add_list("", (name,), node_at(root, (name,)), 0)

    def _add_list(self, owner: str, path: Path, node: Node | None, depth: int) -> None:
        heading = f"{owner}/{path[-1]}"
        self.rows[heading] = OutlineRow(heading, path, node, "list", owner, depth)
        for index, step in enumerate(items_at(node)):
            id, kind = text_at(step, "id"), kind_of(step)
            # A file that was written by hand may repeat an id.
            key = id if id and id not in self.rows and not {"/", "#"} & set(id) else f"#{step.line}"
            self.rows[key] = OutlineRow(key, (*path, index), step, kind, heading, depth + 1)
            of_options = (
                inner for key, lists in OPTION_LISTS.items() if node_at(step, (key,)) for inner in lists
            )
            for inner in (*STEP_LISTS.get(kind, ()), *of_options):
                self._add_list(key, (*path, index, *inner), node_at(step, inner), depth + 2)

    @cached_property
    def _ids(self) -> dict[int, str]:
        return {step.line: id for id, _, step in named_steps(self.root)}

    def id_of(self, row: OutlineRow) -> str:
        """What a run calls a step: its id, or the one that is made for it."""
        return text_at(row.node, "id") or self._ids.get(row.node.line if row.node else 0, "")

    def row(self, key: str) -> OutlineRow:
        if key not in self.rows:
            raise refusal("draft.no-step", 'There is no step "{key}"', key=key, hint=suggest(key, self.rows))
        return self.rows[key]

    def step(self, key: str) -> OutlineRow:
        if (row := self.row(key)).is_list:
            raise refusal("draft.not-a-step", '"{key}" is a list of steps, not a step', key=key)
        return row

    def steps(self) -> Iterator[OutlineRow]:
        return (row for row in self.rows.values() if not row.is_list)

    def group_of(self, row: OutlineRow) -> OutlineRow | None:
        """The step whose work this one is a part of. A step of an `undo` has none."""
        heading = self.rows[row.parent]
        return None if heading.path[-1] in OPTION_LISTS else self.rows.get(heading.parent)

    def siblings(self, row: OutlineRow) -> list[OutlineRow]:
        return [other for other in self.steps() if other.parent == row.parent and other is not row]

    def key_of(self, step: Node) -> str:
        return next(row.key for row in self.steps() if row.node and row.node.line == step.line)

    def after(self, key: str) -> tuple[Path, int]:
        """The list and the position that follow a row. After a heading comes the first step of its list."""
        row = self.row(key)
        return (row.path, 0) if row.is_list else (row.path[:-1], int(row.path[-1]) + 1)

    def into(self, key: str) -> tuple[Path, int]:
        """The end of a list, or of a group's first list."""
        row = self.row(key)
        if row.kind in STEP_LISTS:
            row = self.rows[f"{key}/{STEP_LISTS[row.kind][0][-1]}"]
        elif not row.is_list:
            raise refusal("draft.not-a-group", 'The step "{key}" holds no steps', key=key)
        return row.path, len(items_at(row.node))

    def places(self, without: OutlineRow) -> list[str]:
        """Every row that a step can be put after, from the top of the screen down."""
        keys: list[str] = []
        open_steps: list[OutlineRow] = []
        for row in self.rows.values():
            if row.path[: len(without.path)] == without.path and row is not without:
                continue
            while open_steps and open_steps[-1].depth >= row.depth:
                keys.append(open_steps.pop().key)
            if row.is_list:
                keys.append(row.key)
            else:
                open_steps.append(row)
        return keys + [row.key for row in reversed(open_steps)]


def insert(root: Node, place: tuple[Path, int], step: Node) -> Node:
    path, index = place
    if len(path) > MAX_DEPTH - 16:
        raise refusal(
            "draft.steps-too-deep",
            "That would nest the file deeper than the limit of {limit}",
            limit=MAX_DEPTH,
        )
    items = items_at(root, *path)
    return put_items(root, path, [*items[:index], step, *items[index:]], (*WORKFLOW_KEYS, "then", "else"))


def take_out(root: Node, row: OutlineRow) -> Node:
    only = len(items_at(root, *row.path[:-1])) == 1
    return remove(root, row.path[:-1] if only and row.path[-2] in _OPTIONAL_LISTS else row.path)


def _heading(path: Path) -> str:
    """A list is called by its key, unless its kind's schema gives it a title."""
    holder = STEP_KEYS.get(str(path[-2])) if len(path) > 1 else None
    plain = _HEADINGS.get(str(path[-1]), path[-1])
    return str(holder.schema["properties"][path[-1]].get("title", plain) if holder else plain)


def as_json(outline: Outline, row: OutlineRow, step: Step | None, detail: str, problems: int) -> StepRow:
    """`step` is the reading of the row's node. A heading has none."""
    return {
        "key": row.key,
        "kind": row.kind,
        "parent": row.parent,
        "depth": row.depth,
        "label": outline.id_of(row) if step else _heading(row.path),
        "title": step.title if step else "",
        "summary": step.body.text() if step and row.kind in STEP_KEYS else "",
        "detail": detail,
        "notes": step.notes() if step else [],
        "dependsOn": list(step.depends_on) if step else [],
        "problems": problems,
    }
