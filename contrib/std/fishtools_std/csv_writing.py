"""CSV text in which no cell is a formula."""

import json
import re
from collections.abc import Iterable
from typing import Any

# Spreadsheets skip blanks before the sign, and East Asian ones take the wide forms too.
_FORMULA = re.compile(r"[\t\r]|[\s\x00-\x1f\ufeff\u200b]*[=+\-@＝＋－＠]")
_SIGNED_NUMBER = re.compile(r"[+-]\d+(?:[.,]\d+)*(?:[eE][+-]?\d+)?%?", re.ASCII)
# Where the reader's delimiter is not ours, a cell can start after any of these, quoted or not.
_INNER_FORMULA = re.compile(r"""(?<=[,;\t\r\n])(?="*(?:=\S|[+\-@][^\s,;(|]{0,40}[(|]))""")
_NEEDS_QUOTES = re.compile(r'[",;\t|\r\n]')


def csv_text(rows: list[dict[str, Any]], fields: list[str], headings: list[str], delimiter: str) -> str:
    def line(values: Iterable[Any]) -> str:
        # A row of one empty cell would look like a blank line.
        return (delimiter.join(_quoted(_cell(value), delimiter) for value in values) or '""') + "\r\n"

    return line(headings) + "".join(line(map(row.get, fields)) for row in rows) if fields else ""


def _cell(value: Any) -> str:
    if value is None:
        return ""
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    guard = "'" if _FORMULA.match(text) and not _SIGNED_NUMBER.fullmatch(text) else ""
    return guard + _INNER_FORMULA.sub("'", text)


def _quoted(text: str, delimiter: str) -> str:
    return '"' + text.replace('"', '""') + '"' if delimiter in text or _NEEDS_QUOTES.search(text) else text
