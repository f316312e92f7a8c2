"""The comments that must outlive the entry that they stand at."""

from __future__ import annotations

import re
from collections.abc import Iterator

from .nodes import Mapping, Node, Scalar, Sequence
from .yaml_layout import Layout, Span

_COMMENT = re.compile(r"(?<!\S)#.*")
# An item or a key that was commented out, with the lines that are indented under it.
_ITEM = re.compile(r"(?m)^ *#+( *)- +\S.*\n(?: *#+\1 .*\n)*")
_KEY = re.compile(r"(?m)^ *#+( *)[a-z][\w-]*:(?: .*)?\n(?: *#+\1[ -].*\n)*")
_DETACHED = re.compile(r"(?s).*#[^\n]*\n(?: *\n)+")


def serials(root: Node) -> set[int]:
    found, pending = set(), [root]
    while pending:
        node = pending.pop()
        found.add(node.line)
        if not isinstance(node, Scalar):
            pending += node.entries.values() if isinstance(node, Mapping) else node.items
    return found


def _scalars(span: Span) -> Iterator[Span]:
    if isinstance(span.node, Scalar):
        yield span
    for child in span.children:
        yield from _scalars(child)


def comments_in(layout: Layout, span: Span) -> list[str]:
    """The comments above an entry, beside it and anywhere inside it."""
    gaps, offset = [], span.entry if span.in_flow else span.lead
    for scalar in _scalars(span):
        # The line that opens a block scalar can have a comment too.
        start = layout.line_end(scalar.start) if scalar.style in ("|", ">") else scalar.start
        gaps.append(layout.text[offset:start])
        offset = scalar.end
    return _COMMENT.findall("\n".join([*gaps, layout.text[offset : span.stop]]))


def left_behind(layout: Layout, span: Span, present: set[int]) -> list[str]:
    """The comments above a deleted entry that are not about it: commented-out YAML, and all before an empty line."""
    if span.node.line in present:
        return []
    above = layout.text[span.lead : layout.line_start(span.entry)]
    patterns = (_ITEM, _DETACHED, *[_KEY] * (span.key is not None))
    end = max((match.end() for pattern in patterns for match in pattern.finditer(above)), default=0)
    own = _COMMENT.findall(above[:end])
    is_list = span.key is not None and isinstance(span.node, Sequence) and span.style == "block"
    return own + [
        comment for item in span.children * is_list for comment in left_behind(layout, item, present)
    ]
