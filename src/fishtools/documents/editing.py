"""Edits to a YAML or JSON file that keep its comments, quoting, encoding and line ends.

Trees are never changed in place, so an old root is all that undo needs. In these trees a node's `line` is a
serial number. It says which text of the file the node stands for, wherever the node has been moved.
"""

from __future__ import annotations

import itertools
import json
import re
from collections.abc import Callable, Iterable, Iterator
from collections.abc import Sequence as Ordered
from functools import cached_property
from typing import Any

from ..errors import Phrase, Refused, problem
from ..values import Path
from . import decode, parse
from .nodes import Mapping, Node, Scalar, Sequence, is_empty, node_at, node_of
from .yaml_layout import Layout
from .yaml_writer import YamlWriter, is_word, quoted

REMOVE: Any = object()

_serials = itertools.count(1)


def _mapping(entries: dict[str, Node], serial: int) -> Mapping:
    return Mapping(entries, {key: item.line for key, item in entries.items()}, serial)


def numbered(node: Node) -> Node:
    """A copy in which every node is new."""
    match node:
        case Mapping(entries):
            return _mapping({key: numbered(item) for key, item in entries.items()}, next(_serials))
        case Sequence(items):
            return Sequence([numbered(item) for item in items], next(_serials))
    return Scalar(node.text, node.plain, next(_serials))


def new_node(value: Any) -> Node:
    return numbered(value if isinstance(value, Node) else node_of(value))


def renumbered(node: Node) -> Node:
    """A node for a second place, with a serial of its own. Those inside it keep theirs."""
    return node._replace(line=next(_serials))


def with_entries(node: Node | None, entries: dict[str, Node]) -> Node:
    """A mapping in a node's place. It is that same node if it has just these entries."""
    pairs = [(key, id(item)) for key, item in entries.items()]
    if isinstance(node, Mapping) and pairs == [(key, id(item)) for key, item in node.entries.items()]:
        return node
    return _mapping(entries, node.line if node else next(_serials))


def parts(node: Node | None) -> Iterator[tuple[str | int, Node]]:
    if isinstance(node, Mapping):
        yield from node.entries.items()
    elif isinstance(node, Sequence):
        yield from enumerate(node.items)


def text_at(node: Node | None, *path: str | int) -> str:
    found = node_at(node, path)
    return found.text if isinstance(found, Scalar) else ""


def items_at(node: Node | None, *path: str | int) -> list[Node]:
    found = node_at(node, path)
    return found.items if isinstance(found, Sequence) else []


def put(root: Node | None, path: Path, node: Node, order: Ordered[str] = ()) -> Node:
    """Set a value, which takes over the comments of the one before. A new key goes where `order` has it."""
    if not path:
        return node if root is None or root.line == node.line else node._replace(line=root.line)
    key, serial = path[0], root.line if root else next(_serials)
    child = put(node_at(root, path[:1]), path[1:], node, order)
    if isinstance(key, int):
        items = items_at(root)
        return Sequence([*items[:key], child, *items[key + 1 :]], serial)
    entries = root.entries if isinstance(root, Mapping) else {}
    if key in entries or key not in order:
        return _mapping(entries | {key: child}, serial)
    pairs, later = list(entries.items()), order[order.index(key) + 1 :]
    position = next((at for at, (name, _) in enumerate(pairs) if name in later), len(pairs))
    return _mapping(dict([*pairs[:position], (key, child), *pairs[position:]]), serial)


def put_items(root: Node, path: Path, items: list[Node], order: Ordered[str] = ()) -> Node:
    return put(root, path, Sequence(items, next(_serials)), order)


def remove(root: Node, path: Path) -> Node:
    parent = node_at(root, path[:-1])
    if parent is None or node_at(root, path) is None:
        return root
    rest = [(key, item) for key, item in parts(parent) if key != path[-1]]
    if isinstance(parent, Sequence):
        return put_items(root, path[:-1], [item for _, item in rest])
    return put(root, path[:-1], _mapping({str(key): item for key, item in rest}, parent.line))


def rename_key(root: Node, path: Path, name: str) -> Node:
    entries = {name if key == path[-1] else str(key): item for key, item in parts(node_at(root, path[:-1]))}
    return put(root, path[:-1], _mapping(entries, next(_serials)))


def reworded(node: Node, reword: Callable[[str | int, Scalar], str], key: str | int = "") -> Node:
    """Give each scalar the text that a function makes of it and its key. What it leaves alone stays the same node."""
    if isinstance(node, Scalar):
        text = reword(key, node)
        return node if text == node.text else Scalar(text, False, node.line)
    changed = [(name, item, reworded(item, reword, name)) for name, item in parts(node)]
    if all(old is new for _, old, new in changed):
        return node
    if isinstance(node, Sequence):
        return Sequence([new for _, _, new in changed], node.line)
    return _mapping({str(name): new for name, _, new in changed}, node.line)


def means_the_same(left: Node, right: Node) -> bool:
    """Whether two trees give the same value under every schema."""
    if left is right:
        return True
    if isinstance(left, Scalar) and isinstance(right, Scalar):
        if is_empty(left) or is_empty(right):
            return is_empty(left) and is_empty(right)
        only_text = is_word(left.text) or not re.fullmatch(r"[\w.+~-]*(?<!-)", left.text)
        return left.text == right.text and (left.plain == right.plain or only_text)
    if type(left) is not type(right) or len(left[0]) != len(right[0]):
        return False
    return all(
        key == other_key and means_the_same(item, other)
        for (key, item), (other_key, other) in zip(parts(left), parts(right), strict=True)
    )


def _json_text(node: Node, indent: str, margin: str = "\n") -> str:
    if isinstance(node, Scalar):
        return (node.text or "null") if node.plain else quoted(node.text)
    inner = margin + indent
    lines = [
        (f"{quoted(key)}: " if isinstance(key, str) else "") + _json_text(item, indent, inner)
        for key, item in parts(node)
    ]
    opening, closing = "{}" if isinstance(node, Mapping) else "[]"
    return opening + (inner + f",{inner}".join(lines) + margin if lines else "") + closing


def _plain_lines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


class Document:
    """A file as it was read. `written` gives its content with any tree that was made from `root`."""

    def __init__(self, content: bytes, label: str, read: Callable[[bytes, str], Node] = parse) -> None:
        self._content = content
        self._label = label
        self.root = numbered(read(content, label))
        original = decode(content, label)
        self._line_end = "\r\n" if "\r\n" in original else "\n"
        self._text = _plain_lines(original)

    @cached_property
    def _layout(self) -> Layout:
        return Layout(self._text, self.root)

    def _attempts(self, root: Mapping) -> Iterator[str]:
        if self._label.lower().endswith(".json"):
            indent = re.search(r"\n([ \t]+)", self._text)
            yield _json_text(root, indent[1] if indent else "  ") + "\n"
        else:
            yield YamlWriter(self._layout).document(root)
            yield YamlWriter(self._layout, cautious=True).document(root)

    def _encoded(self, text: str) -> bytes:
        return text.replace("\n", self._line_end).encode(json.detect_encoding(self._content))

    def text_of(self, root: Node) -> str:
        """The content as an editor shows it, with plain line ends."""
        return _plain_lines(decode(self.written(root), self._label))

    def retyped(self, text: str) -> Document:
        """The file with another text, in the encoding and with the line ends that it has."""
        try:
            return Document(self._encoded(_plain_lines(text)), self._label)
        except UnicodeEncodeError as error:
            fault = problem("document.not-text", "has a character that is not text")
            raise Refused(fault.at(self._label, text.count("\n", 0, error.start) + 1)) from None

    def written(self, root: Node) -> bytes:
        """The content is read back first, so a file never comes to mean something else."""
        if root is self.root:
            return self._content
        assert isinstance(root, Mapping)
        hint = Phrase()
        for text in self._attempts(root):
            content = self._encoded(text)
            try:
                if means_the_same(parse(content, self._label), root):
                    return content
            except Refused as refusal:
                hint = refusal.problems[0].text
        fault = problem(
            "document.unwritable",
            "cannot take this change in the way that it is written, so it was left alone",
            hint=hint,
        )
        raise Refused(fault.at(self._label))


def edit_yaml(content: bytes, label: str, changes: Iterable[tuple[Path, Any]]) -> bytes:
    """Set each path of mapping keys to a value, or to REMOVE."""
    document = Document(content, label)
    root = document.root
    for path, value in changes:
        root = remove(root, path) if value is REMOVE else put(root, path, new_node(value))
    return document.written(root)
