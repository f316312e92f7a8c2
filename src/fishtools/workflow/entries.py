"""What a listing says of a workflow's file, and whether the file is a workflow at all."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypedDict

from ..documents import nodes
from ..errors import Refused
from ..values import MAX_BYTES


class FileSummary(TypedDict):
    """What a file's content says, which the cache keeps."""

    id: str
    title: str
    description: str
    tags: list[str]
    # The line of the id.
    line: int
    # Without `schemaVersion` or `id`, a file only looks like a workflow.
    is_declared: bool
    # What its `$file`s name.
    names: list[str]


class WorkflowEntry(FileSummary):
    # The path as messages show it.
    file: str
    path: Path


def summary_of(path: Path, content: bytes, parsed: Callable[[], nodes.Node]) -> FileSummary | None:
    """None for a file that is data."""
    # Without NULs, UTF-16 can be searched like UTF-8.
    text = content.replace(b"\0", b"").decode(errors="replace")
    if "schemaVersion" not in text and "steps" not in text:
        return None
    try:
        node = parsed()
    except Refused:
        # It stays listed, so that running it shows what is wrong.
        id = re.search(r"""(?m)^(?:\W{0,2}id| {0,4}"id"): *["']?([\w.-]+)""", text)
        return _blank_summary(id[1] if id else path.stem, is_declared=bool(id) or "schemaVersion" in text)
    entries = node.entries if isinstance(node, nodes.Mapping) else {}
    steps = entries.get("steps")
    is_declared = "schemaVersion" in entries or ("id" in entries and isinstance(steps, nodes.Sequence))
    items = steps.items if isinstance(steps, nodes.Sequence) else []
    if not is_declared and not (items and all(isinstance(item, nodes.Mapping) for item in items)):
        return None
    summary = _blank_summary(path.stem, is_declared=is_declared)
    summary["names"] = list(_files_named(node)) if "$file" in text else []
    for key in ("id", "title", "description"):
        if isinstance(value := entries.get(key), nodes.Scalar):
            summary[key] = value.text
    if isinstance(tags := entries.get("tags"), nodes.Sequence):
        summary["tags"] = [tag.text for tag in tags.items if isinstance(tag, nodes.Scalar)]
    return summary | {"line": nodes.line_at(node, ("id",))[0]}


def unreadable_summary(path: Path) -> FileSummary | None:
    """A huge JSON file is data. Anything else is listed, so that running it shows what is wrong."""
    is_data = path.suffix == ".json" and os.path.isfile(path) and path.stat().st_size > MAX_BYTES
    return None if is_data else _blank_summary(path.stem)


def _blank_summary(id: str, *, is_declared: bool = True) -> FileSummary:
    return {
        "id": id,
        "title": "",
        "description": "",
        "tags": [],
        "line": 1,
        "is_declared": is_declared,
        "names": [],
    }


def _files_named(node: nodes.Node) -> Iterator[str]:
    if isinstance(node, nodes.Mapping) and isinstance(named := node.entries.get("$file"), nodes.Scalar):
        yield named.text.replace("\\", "/")
    elif not isinstance(node, nodes.Scalar):
        for item in node.items if isinstance(node, nodes.Sequence) else node.entries.values():
            yield from _files_named(item)
