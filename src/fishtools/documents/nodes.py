"""A parsed document. Scalars stay text until a schema says what they are."""

from __future__ import annotations

import json
from typing import Any, NamedTuple

from ..errors import Problem, Refused, phrase, problem
from ..values import MAX_DEPTH, Path


class Scalar(NamedTuple):
    text: str
    plain: bool
    line: int
    # From 0, where it starts in its line.
    column: int = 0


class Sequence(NamedTuple):
    items: list[Node]
    line: int


class Mapping(NamedTuple):
    entries: dict[str, Node]
    key_lines: dict[str, int]
    line: int


Node = Scalar | Sequence | Mapping


def is_empty(node: Node) -> bool:
    """A key with nothing after it, or with an explicit null."""
    return isinstance(node, Scalar) and node.plain and node.text in ("", "~", "null")


def line_at(node: Node, path: Path) -> tuple[int, bool]:
    """The line of the value at a path, or of its nearest ancestor, and whether the value is there."""
    line = node.line
    for key in map(str, path):
        if isinstance(node, Mapping) and key in node.entries:
            line, node = node.key_lines[key], node.entries[key]
        elif isinstance(node, Sequence) and key.isdecimal() and int(key) < len(node.items):
            node = node.items[int(key)]
            line = node.line
        else:
            return line, False
    return line, True


def node_at(node: Node | None, path: Path) -> Node | None:
    for key in path:
        if isinstance(node, Mapping) and isinstance(key, str):
            node = node.entries.get(key)
        elif isinstance(node, Sequence) and isinstance(key, int) and 0 <= key < len(node.items):
            node = node.items[key]
        else:
            return None
    return node


def node_of(value: Any) -> Node:
    """JSON data as a document without lines."""
    if isinstance(value, dict):
        return Mapping({key: node_of(item) for key, item in value.items()}, dict.fromkeys(value, 0), 0)
    if isinstance(value, list):
        return Sequence([node_of(item) for item in value], 0)
    if isinstance(value, str):
        return Scalar(value, False, 0)
    return Scalar("" if value is None else json.dumps(value), True, 0)


class TreeBuilder:
    """Assembles nodes as a reader meets them, refusing duplicate keys and endless nesting."""

    def __init__(self, label: str) -> None:
        self.root: Node = Scalar("", True, 1)
        self._label = label
        self._open: list[Sequence | Mapping] = []
        self._key: str | None = None

    def refusal(self, line: int, fault: Problem) -> Refused:
        return Refused(fault.at(self._label, line))

    def add(self, node: Node) -> None:
        parent = self._open[-1] if self._open else None
        if parent is None:
            self.root = node
        elif isinstance(parent, Sequence):
            parent.items.append(node)
        elif self._key is not None:
            if isinstance(node, Scalar) and not node.text:
                # The parser places an empty value where the next token starts.
                node = node._replace(line=parent.key_lines[self._key])
            parent.entries[self._key] = node
            self._key = None
        elif not isinstance(node, Scalar):
            hint = phrase("Quote text that starts with { or [. To use a value, write ${{ PATH }}.")
            raise self.refusal(node.line, problem("document.key", "a key must be text", hint=hint))
        elif node.text in parent.key_lines:
            first = phrase("It is already on line {line}.", line=parent.key_lines[node.text])
            raise self.refusal(
                node.line,
                problem("document.duplicate-key", 'duplicate key "{key}"', key=node.text, hint=first),
            )
        else:
            self._key = node.text
            parent.key_lines[node.text] = node.line

    def open(self, node: Sequence | Mapping) -> None:
        if len(self._open) >= MAX_DEPTH:
            raise self.refusal(
                node.line,
                problem("document.too-deep", "nesting is deeper than the limit of {limit}", limit=MAX_DEPTH),
            )
        self.add(node)
        self._open.append(node)

    def close(self) -> None:
        self._open.pop()
