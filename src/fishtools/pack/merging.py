"""Brings a newer bundle's settings, key by key, into a project file that its user has edited."""

from __future__ import annotations

import hashlib
from collections.abc import Collection, Iterator
from functools import reduce
from itertools import combinations, islice, product

from ..documents.editing import Document, means_the_same, new_node, numbered, parts, put, remove
from ..documents.nodes import Mapping, Node, node_at
from ..documents.yaml_layout import Layout
from ..documents.yaml_writer import YamlWriter
from ..project import PROJECT_FILE
from ..values import Path, dotted

# About two seconds' worth, spent once in a workspace's life.
_MOST_GUESSES = 10_000

# A setting, and its value. None stands for its absence.
Edit = tuple[Path, Node | None]


def _has_keys(node: Node | None, path: Path) -> bool:
    """A list, a variable and the choice of an environment are each one value."""
    is_environment = len(path) == 4 and path[::2] == ("plugins", "environments")
    return isinstance(node, Mapping) and "$env" not in node.entries and not is_environment


def _is_section(path: Path) -> bool:
    """Whether a key of the project file only groups settings, so that it may as well be absent as empty."""
    return path in ((), ("logs",), ("timeouts",)) or (
        path[0] == "plugins" and path[2:] in ((), ("config",), ("environments",))
    )


def _leaves(node: Node | None, path: Path = ()) -> Iterator[tuple[Path, Node]]:
    if _is_section(path) or (_has_keys(node, path) and node and node[0]):
        for key, item in parts(node):
            yield from _leaves(item, (*path, key))
    elif node:
        yield path, node


def _same(left: Node | None, right: Node | None) -> bool:
    if isinstance(left, Mapping) and isinstance(right, Mapping):
        keys = left.entries.keys() | right.entries.keys()
        return all(_same(left.entries.get(key), right.entries.get(key)) for key in keys)
    return means_the_same(left, right) if left and right else left is right


def _edited(root: Node, edit: Edit, packed: Node) -> Node:
    """A new key goes where `packed` has it. A mapping that is left empty goes, unless it is packed so."""
    path, node = edit
    if node:
        for length in range(1, len(path) + 1):
            if length == len(path) or not node_at(root, path[:length]):
                order = [str(key) for key, _ in parts(node_at(packed, path[: length - 1]))]
                root = put(
                    root, path[:length], numbered(node) if length == len(path) else new_node({}), order
                )
        return root
    root = remove(root, path)
    while (path := path[:-1]) and not list(parts(node_at(root, path))):
        if _same(node_at(root, path), node_at(packed, path)):
            break
        root = remove(root, path)
    return root


class SettingsMerge:
    """The user's project file and a bundle's. `plugins` are those that the bundle has."""

    def __init__(self, mine: bytes, new: bytes, plugins: Collection[str]) -> None:
        self._document = Document(mine, PROJECT_FILE)
        self._mine, self._new = self._document.root, Document(new, PROJECT_FILE).root
        self._plugins = plugins

    def merged(self, earlier: bytes) -> bytes:
        """`earlier` is what the user started from. Their edits of it stand, and all else follows the bundle."""
        root = self._mine
        for edit in self._edits(Document(earlier, PROJECT_FILE).root, ()):
            root = _edited(root, edit, self._new)
        return self._document.written(root)

    def _edits(self, earlier: Node, path: Path) -> Iterator[Edit]:
        old, mine, new = (node_at(root, path) for root in (earlier, self._mine, self._new))
        if _same(old, new):
            return
        if _is_section(path):
            # The settings of a plugin that is gone are of use to whoever replaces it.
            by_key = path[:1] != ("plugins",) or len(path) != 2 or path[1] in self._plugins or bool(new)
        else:
            # Half of an entry that one side removed, say of a trigger, would be of no use.
            by_key = _has_keys(mine, path) and _has_keys(new, path)
        if by_key:
            for key in dict(parts(new)) | dict(parts(old)):
                yield from self._edits(earlier, (*path, key))
        elif _same(old, mine):
            yield path, new

    def overridden(self, *, or_removed: bool = True) -> list[str]:
        """The packed settings for which the user's file has another value."""
        found = ((path, node, node_at(self._mine, path)) for path, node in _leaves(self._new))
        return [dotted(path) for path, new, mine in found if (mine or or_removed) and not _same(mine, new)]

    def recovered(self, sha256: str) -> bytes | None:
        """The settings that the user started from, for a workspace that has only their hash.

        Pack writes settings in one way. So ever more of the user's are undone, until the hash fits.
        """
        start: Node = new_node({})
        for path, node in _leaves(self._mine):
            if not self._is_installed_by_user(path):
                start = put(start, path, numbered(node))
        mine, new = dict(_leaves(start)), dict(_leaves(self._new))
        choices: list[list[Edit]] = [
            [(path, new.get(path)), *([(path, None)] if path in mine and path in new else [])]
            for path in mine | new
            if not _same(mine.get(path), new.get(path))
        ]
        guesses = (
            edits
            for count in range(len(choices) + 1)
            for chosen in combinations(choices, count)
            for edits in product(*chosen)
        )
        writer = YamlWriter(Layout("", Document(b"", PROJECT_FILE).root))
        for edits in islice(guesses, _MOST_GUESSES):
            root = reduce(lambda root, edit: _edited(root, edit, self._new), edits, start)
            assert isinstance(root, Mapping)
            if hashlib.sha256(content := writer.document(root).encode()).hexdigest() == sha256:
                return content
        return None

    def _is_installed_by_user(self, path: Path) -> bool:
        """Pack never writes where a plugin comes from."""
        sources = {"path", "package"}
        if path[0] != "plugins":
            return False
        entry = dict(parts(node_at(self._mine, path[:2])))
        return path[2] in sources or (path[1] not in self._plugins and bool(sources & entry.keys()))
