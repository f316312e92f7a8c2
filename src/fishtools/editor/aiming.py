"""An edit that was chosen in an older view reaches the step or the item that was meant, or nothing.

A node keeps its serial wherever it is moved, and that is how it is found again.
"""

from __future__ import annotations

from ..documents.editing import items_at
from ..documents.nodes import Node, node_at
from ..errors import Refused, refusal
from .requests import Operation
from .steps import Outline

_STEP_KEYS = ("step", "after", "into")


def outdated() -> Refused:
    return refusal(
        "draft.outdated",
        "This was changed elsewhere after you last saw it, so nothing was done",
        hint="Look at it as it is now, and try again.",
    )


def names_a_place(operation: Operation) -> bool:
    """Any other operation acts on the draft as a whole."""
    is_history = operation.name in ("undo", "redo")
    return not is_history and ("path" in operation or any(operation.text(key, "") for key in _STEP_KEYS))


def at_same_steps(operation: Operation, seen: Outline, now: Outline) -> Operation:
    keys = {row.node.line: row.key for row in now.steps() if row.node}

    def today(key: str) -> str:
        row = seen.row(key)
        if row.is_list:
            return today(row.parent) + key.removeprefix(row.parent) if row.parent else key
        if row.node is None or row.node.line not in keys:
            raise outdated()
        return keys[row.node.line]

    named = {name: operation.text(name, "") for name in _STEP_KEYS}
    return operation.with_keys(**{name: today(key) for name, key in named.items() if key})


def at_same_item(operation: Operation, seen: Node | None, now: Node | None) -> Operation:
    """`seen` and `now` are the subject of the form. Without `seen`, no position can be trusted."""
    if "path" not in operation:
        return operation
    path: list[str | int] = []
    for key in operation.path:
        seen = node_at(seen, (key,))
        serials = [item.line for item in items_at(now, *path)]
        if isinstance(key, str):
            path.append(key)
        elif seen is not None and seen.line in serials:
            path.append(serials.index(seen.line))
        else:
            raise outdated()
    return operation.with_keys(path=path)
