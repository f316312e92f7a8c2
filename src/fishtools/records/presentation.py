"""Decides how a value is shown. The console, run.md, the TUI and the web page only draw what this returns.

A view is JSON with a `kind`; docs/results.md lists them. Its strings are plain text without control codes.
"""

from __future__ import annotations

import json
import re
import sys
from itertools import islice
from pathlib import Path
from typing import Any

from ..schema.shape import Shape
from ..values import JsonObject
from .text import harmless

View = dict[str, Any]

MOST_ROWS = 200
MOST_COLUMNS = 30
LONGEST_CELL = 200
LONGEST_TEXT = 32_000
DEEPEST = 4
# For a whole view, in characters. Every part costs some, so many small ones are bounded too.
BUDGET = 200_000
_COST_OF_A_PART = 20

_SHORTEST_SERIES = 3
_LONGEST_PATH = 1024
_FILE_PATH = r"(?:/|[A-Za-z]:[\\/])[^\s/\\][^\n:*?<>|]*\.[A-Za-z]\w{0,11}"
_TABLE_RULE = r"(?m)^.*\|.*\n\|?(?: *:?-+:? *\|)+ *:?-*:? *$"
_HEADING_FIRST = r"\s*#{1,6} \S.*\n\n"
# A script or a config file may start with a comment too, so a heading alone is not enough.
_MORE_MARKDOWN = r"(?m)^(?:#{2,6} \S|[-*] \S|1\. \S|```)|\*\*\w|\]\(http|\w[.。]$"


def present(value: Any, schema: JsonObject | None = None, *, whole: bool = False) -> View:
    """The view of a JSON value. With `whole`, no row, field or text is left out."""
    return _Presenter(whole).view(value, Shape(schema or True), 0)


def _annotation(shape: Shape) -> Any:
    if not shape.parts:
        return None
    is_markdown = shape.keyword("contentMediaType") == "text/markdown"
    return shape.keyword("x-display") or ("path" if shape.is_path else "markdown" if is_markdown else None)


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) < 1e300


def _looks_like_markdown(text: str) -> bool:
    start = text[:4000].replace("\r\n", "\n")
    if "\n" not in start:
        return False
    if "|" in start and re.search(_TABLE_RULE, "\n".join(line[-300:] for line in start.split("\n"))):
        return True
    heading = re.match(_HEADING_FIRST, start)
    return bool(heading and re.search(_MORE_MARKDOWN, start[heading.end() :]))


def _is_path(text: str, wanted: Any) -> bool:
    if not 0 < len(text) <= _LONGEST_PATH or "\n" in text:
        return False
    return bool(wanted == "path" or (wanted is None and re.fullmatch(_FILE_PATH, text)))


def _one_line(text: str) -> str:
    shown = harmless(text[:LONGEST_CELL]).replace("\t", " ").rstrip("\n").replace("\n", " ")
    return shown + "…" * (len(text) > LONGEST_CELL)


def _json_start(value: Any, limit: int, indent: int | None) -> str:
    """At least `limit` characters of a value's JSON, or all of it."""
    pieces, length = [], 0
    for piece in json.JSONEncoder(ensure_ascii=False, indent=indent).iterencode(value):
        pieces.append(piece)
        if (length := length + len(piece)) > limit:
            break
    return "".join(pieces)


class _Presenter:
    def __init__(self, whole: bool) -> None:
        self._whole = whole
        self._rows, self._longest, self._left = (
            (sys.maxsize,) * 3 if whole else (MOST_ROWS, LONGEST_TEXT, BUDGET)
        )

    def view(self, value: Any, shape: Shape, depth: int) -> View:
        self._left -= _COST_OF_A_PART
        wanted = _annotation(shape)
        if wanted == "raw":
            return self._raw(value)
        if isinstance(value, str):
            return self._string(value, wanted)
        if not isinstance(value, dict | list) or not value or wanted == "text":
            return self._text(_json_start(value, self._longest, None))
        if depth >= DEEPEST:
            return self._raw(value)
        if isinstance(value, list):
            return self._sequence(value, shape, wanted, depth)
        if wanted == "table" and all(isinstance(item, dict) for item in value.values()):
            return self._table([{"": name, **item} for name, item in value.items()], shape.field(""))
        fields = [
            {"name": self._name(name), "value": self.view(item, shape.field(name), depth + 1)}
            for name, item in islice(value.items(), self._rows)
            if self._left > 0
        ]
        return {"kind": "fields", "fields": fields, "more": len(value) - len(fields)}

    def _sequence(self, items: list[Any], shape: Shape, wanted: Any, depth: int) -> View:
        are_records = all(isinstance(item, dict) for item in items) and any(items[:MOST_ROWS])
        if wanted == "series" and are_records:
            names = list(islice(items[0], MOST_COLUMNS))
            columns = {name: [item.get(name) for item in items] for name in names}
            if numeric := {name: all_ for name, all_ in columns.items() if all(map(_is_number, all_))}:
                return self._series({_one_line(name): values for name, values in numeric.items()})
        if are_records and wanted not in ("list", "fields"):
            return self._table(items, shape.item())
        is_series = wanted == "series" or (wanted is None and len(items) >= _SHORTEST_SERIES)
        if is_series and all(map(_is_number, items)):
            return self._series({"": items})
        shown = [
            self.view(item, shape.item(at), depth + 1)
            for at, item in enumerate(islice(items, self._rows))
            if self._left > 0
        ]
        return {"kind": "list", "items": shown, "more": len(items) - len(shown)}

    def _series(self, columns: dict[str, list[Any]]) -> View:
        from .series import series_view

        view = series_view(columns, whole=self._whole)
        self._left -= sum(len(line["points"]) for line in view["lines"]) * _COST_OF_A_PART
        return view

    def _table(self, records: list[JsonObject], shape: Shape) -> View:
        first = records[: self._rows]
        names = list(dict.fromkeys(name for record in first for name in record))
        shown = names[:MOST_COLUMNS]
        wanted = [_annotation(shape.field(name)) for name in shown]
        rows = [
            [self._cell(record.get(name), kind) for name, kind in zip(shown, wanted, strict=True)]
            for record in first
            if self._left > 0
        ]
        kinds = [{type(record.get(name)) for record in first} - {type(None)} for name in shown]
        return {
            "kind": "table",
            "columns": [
                {"name": self._name(name), "numeric": bool(kind) and kind <= {int, float}}
                for name, kind in zip(shown, kinds, strict=True)
            ],
            "rows": rows,
            "more": len(records) - len(rows),
            "moreColumns": len(names) - len(shown),
        }

    def _cell(self, value: Any, wanted: Any) -> View:
        self._left -= _COST_OF_A_PART
        if isinstance(value, str) and _is_path(value, wanted):
            return self._path(value)
        if isinstance(value, dict | list):
            value = _json_start(value, LONGEST_CELL, None)
        text = "" if value is None else value if isinstance(value, str) else json.dumps(value)
        return {"kind": "text", "text": self._name(text), "more": 0}

    def _name(self, text: str) -> str:
        self._left -= min(len(text), LONGEST_CELL)
        return _one_line(text)

    def _string(self, text: str, wanted: Any) -> View:
        if _is_path(text, wanted):
            return self._path(text)
        view = self._text(text)
        if len(view["text"]) > LONGEST_TEXT or not view["text"].strip():
            return view
        if wanted == "markdown" or (wanted is None and _looks_like_markdown(text)):
            from .prose import read_blocks

            blocks, weight = read_blocks(view["text"], MOST_ROWS, MOST_COLUMNS)
            self._left -= weight * _COST_OF_A_PART
            return view | {"kind": "markdown", "blocks": blocks, "declared": wanted == "markdown"}
        return view

    def _path(self, text: str) -> View:
        self._left -= 2 * len(text)
        # Opening a link to another machine's share would send it the reader's credentials.
        is_local = Path(text).is_absolute() and not text.replace("\\", "/").startswith("//")
        try:
            uri = Path(text).as_uri() if is_local else None
        except ValueError:
            uri = None
        return {"kind": "path", "text": harmless(text).replace("\n", " "), "uri": uri}

    def _text(self, text: str) -> View:
        shown = text[: min(self._longest, max(self._left, LONGEST_CELL))]
        self._left -= len(shown)
        return {"kind": "text", "text": harmless(shown), "more": len(text) - len(shown)}

    def _raw(self, value: Any) -> View:
        view = self._text(_json_start(value, self._longest, 2))
        return {"kind": "raw", "text": view["text"], "cut": bool(view["more"])}
