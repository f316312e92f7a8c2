"""Reads Markdown into a flat list of blocks that hold no HTML, no image, and only web and mail links."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import Any, TypedDict

from markdown_it import MarkdownIt
from markdown_it.token import Token

from .text import harmless

Block = dict[str, Any]

_LINK_SCHEMES = ("http://", "https://", "mailto:")
_STYLES = ("strong", "em", "s")
_LONGEST_LINK = 500


class StyledText(TypedDict):
    text: str
    styles: list[str]
    href: str | None


@functools.cache
def _parser() -> MarkdownIt:
    return MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])


def read_blocks(text: str, most_rows: int, most_columns: int) -> tuple[list[Block], int]:
    """The blocks, and how many spans and cells they hold."""
    blocks: list[Block] = []
    # For each open list, its next number, or None if it has bullets.
    lists: list[int | None] = []
    marker, quotes, weight = "", 0, 0
    tokens = iter(_parser().parse(text))
    for token in tokens:
        block: Block | None = None
        match token.type:
            case "bullet_list_open":
                lists.append(None)
            case "ordered_list_open":
                lists.append(int(token.attrs.get("start", 1)))
            case "bullet_list_close" | "ordered_list_close":
                lists.pop()
                marker = ""
            case "list_item_open":
                number = lists[-1]
                marker, lists[-1] = ("-", None) if number is None else (f"{number}.", number + 1)
            case "blockquote_open" | "blockquote_close":
                quotes += token.nesting
            case "heading_open":
                block = {"kind": "heading", "level": int(token.tag[1]), "spans": _spans(next(tokens))}
            case "paragraph_open":
                block = {"kind": "paragraph", "spans": _spans(next(tokens))}
            case "fence" | "code_block":
                block = {"kind": "code", "text": token.content.rstrip("\n")}
            case "hr":
                block = {"kind": "rule"}
            case "table_open":
                block = _table(tokens, most_rows, most_columns)
        if block:
            blocks.append(block | {"depth": len(lists), "marker": marker, "quoted": quotes > 0})
            weight += 1 + len(block.get("spans", ())) + sum(map(len, block.get("rows", ())))
            marker = ""
    return blocks, weight


def _spans(inline: Token) -> list[StyledText]:
    spans: list[StyledText] = []
    styles: list[str] = []
    href = None
    for token in inline.children or ():
        if token.tag in _STYLES:
            styles = [*styles, token.tag] if token.nesting > 0 else styles[:-1]
        elif token.tag == "a":
            address = str(token.attrs.get("href", ""))
            is_safe = address.lower().startswith(_LINK_SCHEMES) and len(address) <= _LONGEST_LINK
            href = address if is_safe else None
        # An entity can spell a control code or a line break.
        elif text := " " if token.tag == "br" else harmless(token.content).replace("\n", " "):
            own = sorted({*styles, "code"} if token.type == "code_inline" else set(styles))
            if spans and (spans[-1]["styles"], spans[-1]["href"]) == (own, href):
                spans[-1]["text"] += text
            else:
                spans.append({"text": text, "styles": own, "href": href})
    return spans


def _table(tokens: Iterator[Token], most_rows: int, most_columns: int) -> Block:
    rows: list[list[str]] = []
    to_the_right = []
    while (token := next(tokens)).type != "table_close":
        if token.type == "tr_open":
            rows.append([])
        elif token.type == "th_open":
            to_the_right.append("right" in str(token.attrs.get("style")))
        elif token.type == "inline":
            rows[-1].append("".join(span["text"] for span in _spans(token)))
    headings, *body = rows
    columns = [{"name": name, "numeric": right} for name, right in zip(headings, to_the_right, strict=True)]
    return {
        "kind": "table",
        "columns": columns[:most_columns],
        "rows": [
            [{"kind": "text", "text": cell, "more": 0} for cell in row[:most_columns]]
            for row in body[:most_rows]
        ],
        "more": max(0, len(body) - most_rows),
        "moreColumns": max(0, len(columns) - most_columns),
    }
