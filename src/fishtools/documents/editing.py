"""Edits to a YAML file that keep its comments and quoting."""

from __future__ import annotations

import io
import json
import re
from collections.abc import Iterable
from typing import Any

from strictyaml.ruamel import YAML, comments, nodes, resolver, scalarstring

from ..values import Path
from . import decode

REMOVE: Any = object()

# Text that reads as itself when unquoted, whatever schema receives it.
_SAFE_PLAIN = re.compile(r"(?!(?i:true|false|null|yes|no|on|off)\Z)(?:[^\W\d]|[$/]|\.\.?/)[\w./$@-]*\Z")


class _KeepText(resolver.VersionedResolver):  # type: ignore[misc]
    """Every scalar stays text, so `3.10` and `007` are written back as they were typed."""

    def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
        return self.DEFAULT_SCALAR_TAG if kind is nodes.ScalarNode else super().resolve(kind, value, implicit)


def _as_yaml(value: Any) -> Any:
    if isinstance(value, dict):
        return comments.CommentedMap((_as_yaml(key), _as_yaml(item)) for key, item in value.items())
    if isinstance(value, list):
        return comments.CommentedSeq(map(_as_yaml, value))
    if not isinstance(value, str):
        return json.dumps(value)
    return value if _SAFE_PLAIN.match(value) else scalarstring.DoubleQuotedScalarString(value)


def edit_yaml(content: bytes, label: str, changes: Iterable[tuple[Path, Any]]) -> bytes:
    """Set each path of mapping keys to a value, or to REMOVE."""
    original = decode(content, label)
    text = original.replace("\r\n", "\n")
    yaml = YAML()
    yaml.Resolver = _KeepText
    yaml.preserve_quotes = True
    yaml.width = 1_000_000
    yaml.explicit_start = text.startswith("---")
    yaml.indent(mapping=2, sequence=4, offset=2)
    root = yaml.load(text)
    # A file of comments alone loads as nothing.
    preamble = "" if isinstance(root, dict) else "".join(re.findall(r"(?m)^\s*#.*\n?", text))
    root = root if isinstance(root, dict) else comments.CommentedMap()
    for path, value in changes:
        _apply(root, path, value)
    written = io.StringIO()
    yaml.dump(root, written)
    edited = (preamble.rstrip("\n") + "\n" if preamble else "") + written.getvalue()
    return (edited.replace("\n", "\r\n") if "\r\n" in original else edited).encode()


def _apply(parent: Any, path: Path, value: Any) -> None:
    for key in path[:-1]:
        if not isinstance(parent.get(key), dict):
            if value is REMOVE:
                return
            parent[_as_yaml(key)] = comments.CommentedMap()
        parent = parent[key]
        if not parent and value is not REMOVE:
            parent.fa.set_block_style()
    if value is REMOVE:
        parent.pop(path[-1], None)
    else:
        parent[_as_yaml(path[-1])] = _as_yaml(value)
