"""Where each value of a YAML text stands, and which comments belong to it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from strictyaml.ruamel import events

from .nodes import Mapping, Node, Scalar
from .yaml_reader import _Loader

_INDICATOR = re.compile(r"(?:\s|#.*)*+[-:]")


@dataclass
class Span:
    """Offsets into the text. An entry is a value with its key or its dash.

    In a block, the entry runs from `lead`, where the comments above it begin, to `stop`.
    In a flow collection, `stop` is where the next entry or the closing bracket is.
    """

    node: Node
    key: str | None
    entry: int = 0
    head_end: int = 0
    start: int = 0
    end: int = 0
    lead: int = 0
    stop: int = 0
    column: int = 0
    # Collections: "block" or "flow". Scalars: their quote or block indicator, if any.
    style: str = ""
    in_flow: bool = False
    # Holds a block scalar whose value depends on the blank lines, or the end of file, after it.
    fragile: bool = False
    children: list[Span] = field(default_factory=list)


class Layout:
    """`spans` are found by the `line` of their nodes, which must be unique."""

    def __init__(self, text: str, root: Node) -> None:
        self.text = text
        self.spans: dict[int, Span] = {}
        loader = _Loader(text)
        self._events: Iterator[Any] = (
            event
            for event in iter(loader.get_event, None)
            if isinstance(event, events.NodeEvent | events.CollectionEndEvent)
        )
        self.root = self._read(Span(root, None, head_end=len(text)), next(self._events, None))
        if self.root.style == "block":
            self._share_comments(self.root, self.line_start(self.root.start), len(text))

    def line_start(self, offset: int) -> int:
        return self.text.rfind("\n", 0, offset) + 1

    def line_end(self, offset: int) -> int:
        return self.text.find("\n", offset) + 1 or len(self.text)

    def _read(self, span: Span, event: Any) -> Span:
        node = span.node
        self.spans[node.line] = span
        if isinstance(node, Scalar):
            if node.plain and not node.text:
                span.start = span.end = span.head_end
            else:
                self._read_scalar(span, event)
            return span
        span.start = span.end = event.start_mark.index
        span.style = "flow" if event.flow_style else "block"
        pairs = node.entries.items() if isinstance(node, Mapping) else ((None, item) for item in node.items)
        for key, item in pairs:
            child = Span(item, key, in_flow=span.style == "flow")
            event = next(self._events)
            child.entry = child.head_end = event.start_mark.index
            if key is not None:
                colon = _INDICATOR.match(self.text, event.end_mark.index)
                child.head_end = colon.end() if colon else event.end_mark.index
                event = next(self._events)
            elif not child.in_flow and (dash := _INDICATOR.match(self.text, span.end)):
                child.entry, child.head_end = dash.end() - 1, dash.end()
            child.column = child.entry - self.line_start(child.entry)
            span.children.append(self._read(child, event))
            span.end = child.end
            span.fragile |= child.fragile
        closing = next(self._events)
        if span.style == "flow":
            span.end = closing.end_mark.index
            stops = [*(child.entry for child in span.children[1:]), closing.start_mark.index]
            for child, stop in zip(span.children, stops, strict=False):
                child.stop = stop
        return span

    def _read_scalar(self, span: Span, event: Any) -> None:
        span.start, span.end, span.style = event.start_mark.index, event.end_mark.index, event.style or ""
        if span.style in ("|", ">"):
            written = self.text[span.start : span.end]
            keeps_blank_lines = "+" in written[:3]
            span.fragile = keeps_blank_lines or not written.endswith("\n")
            kept = written.removesuffix("\n") if keeps_blank_lines else written.rstrip("\n")
            span.end = span.start + len(kept)

    def _share_comments(self, span: Span, lead: int, limit: int) -> None:
        """A comment belongs to the entry below it, unless it is indented under the one above."""
        for position, child in enumerate(span.children, 1):
            following = span.children[position].entry if position < len(span.children) else None
            child.lead = min(lead, child.entry)
            child.stop = offset = self.line_end(child.end)
            while offset < (limit if following is None else self.line_start(following)):
                line = self.text[offset : self.line_end(offset)]
                offset += len(line)
                if line.strip():
                    if len(line) - len(line.lstrip()) <= child.column:
                        break
                    child.stop = offset
            lead = child.stop
            if child.style == "block":
                self._share_comments(child, self.line_end(child.head_end), child.stop)
