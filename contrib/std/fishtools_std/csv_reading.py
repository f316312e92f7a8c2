"""Finds the table in a CSV file: its delimiter, its header and its rows."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice, repeat
from operator import itemgetter
from typing import Any, NamedTuple

from fishtools_sdk import ActionError
from fishtools_sdk.words import phrase

from .declaration import MAX_OUTPUT_BYTES

_DELIMITERS = ",;\t|"
_SAMPLE_ROWS = 200
_MOST_TITLE_ROWS = 20

csv.field_size_limit(max(csv.field_size_limit(), MAX_OUTPUT_BYTES))


# A row beyond the sample: its line and its cells. A `Row` takes longer to make than to read.
BareRow = tuple[int, list[str]]


class Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def filled(self) -> int:
        return sum(bool(cell.strip()) for cell in self.cells)


class Table(NamedTuple):
    label: str
    delimiter: str
    # The cells of each column, in which form they are checked and converted.
    columns: dict[str, list[Any]]
    # The line of each row.
    lines: list[int]

    def records(self) -> list[dict[str, Any]]:
        return list(map(dict, map(zip, repeat(list(self.columns)), zip(*self.columns.values(), strict=True))))


def read_table(
    text: str, label: str, delimiter: str | None, header_line: int | None, quoting: bool | None
) -> Table:
    if text.startswith(("PK\x03\x04", "\x00")):
        raise ActionError(phrase("{label} is not a text file. Save the sheet as CSV", label=label))
    # Files that were joined each keep their byte order mark.
    text = re.sub("(?<=[\r\n])\ufeff", "", text)
    first_line = header_line or 1
    if declared := re.match(r'"?sep=([^\r\n])"?\1*[\r\n]', text):
        delimiter, first_line = delimiter or declared[1], max(first_line, 2)
    delimiter = delimiter or _delimiter_of(text, label, first_line, quoting)
    rows = _rows(text, label, delimiter, first_line, quoting)
    sample = list(map(Row._make, islice(rows, _SAMPLE_ROWS)))
    if not sample:
        return Table(label, delimiter, {}, [])
    at = 0 if header_line else _header_position(sample)
    header = sample[at]
    if at and _may_be_header(sample[at - 1], header, sample[at + 1 :]):
        raise ActionError(
            phrase(
                '{label}: line {line} or line {line2} could name the columns. Set "header_line", and quote'
                " text that holds {delimiter!r}",
                label=label,
                line=sample[at - 1].line,
                line2=header.line,
                delimiter=delimiter,
            )
        )
    if not header_line and (lower := _lower_header(header, sample[at + 1 :])):
        raise ActionError(
            phrase(
                '{label}: line {line} or line {line2} could name the columns. Set "header_line"',
                label=label,
                line=header.line,
                line2=lower.line,
            )
        )
    names = [" ".join(cell.split()) for cell in header.cells]
    named = {position: name for position, name in enumerate(names) if name}
    if repeated := [name for name, count in Counter(named.values()).items() if count > 1]:
        raise ActionError(
            phrase(
                '{label}, line {line}: two columns are named "{repeated}"',
                label=label,
                line=header.line,
                repeated=repeated[0],
            )
        )
    body: list[BareRow] = [*sample[at + 1 :], *rows]
    if quoting is None and (joined := _joined_line(text, delimiter, [header, *body])):
        raise ActionError(
            phrase(
                "{label}, line {joined}: a cell starts with a quote, and takes in what may be the next rows."
                ' Set "quoting" to false if quotes are plain text in this file, or to true if it is one cell',
                label=label,
                joined=joined,
            )
        )
    if body and len(body[-1][1]) <= max(named) and not text.endswith(("\n", "\r")):
        raise ActionError(
            phrase(
                "{label}, line {body}: the file ends in the middle of a row", label=label, body=body[-1][0]
            )
        )
    _name_index_column(named, body)
    named = dict(sorted(named.items()))
    body = _record_rows(body, named, header, label, delimiter)
    has_formulas = '="' in text
    cells = list(map(itemgetter(1), body))
    columns = {
        name: list(map(_shown if has_formulas else str.strip, map(itemgetter(at), cells)))
        for at, name in enumerate(named.values())
    }
    return Table(label, delimiter, columns, list(map(itemgetter(0), body)))


def _rows(text: str, label: str, delimiter: str, first_line: int, quoting: bool | None) -> Iterator[BareRow]:
    """The rows that hold something."""
    lines = islice(io.StringIO(text.rstrip("\x1a"), newline=""), first_line - 1, None)
    reader = csv.reader(
        lines,
        delimiter=delimiter,
        quoting=csv.QUOTE_NONE if quoting is False else csv.QUOTE_MINIMAL,
        strict=True,
        skipinitialspace=delimiter != " ",
    )
    line = first_line
    try:
        for cells in reader:
            if "".join(cells).strip():
                yield line, cells
            line = first_line + reader.line_num
    except csv.Error as error:
        is_open = "end of data" in str(error)  # english
        cause = phrase("a quote is never closed") if is_open else phrase("text follows a closing quote")
        raise ActionError(
            phrase(
                '{label}, line {line}: {cause}. A quote inside a cell is written "". If quotes are plain text'
                ' in this file, set "quoting" to false',
                label=label,
                line=line,
                cause=cause,
            )
        ) from None


def _delimiter_of(text: str, label: str, first_line: int, quoting: bool | None) -> str:
    """The delimiter that cuts the most rows into as many cells as the header."""
    fits = {}
    for delimiter in _DELIMITERS:
        sample: list[Row] = []
        # What was read before a fault still counts, so that it is reported under the right delimiter.
        with suppress(ActionError):
            rows = _rows(text, label, delimiter, first_line, quoting)
            sample.extend(map(Row._make, islice(rows, _SAMPLE_ROWS)))
        table = sample[_header_position(sample) :]
        if table and (width := len(table[0].cells)) > 1:
            alike = sum(len(row.cells) == width for row in table)
            fits[delimiter] = alike + sum(len(row.cells) > 1 for row in table), width
    best = [delimiter for delimiter, fit in fits.items() if fit == max(fits.values())]
    if len(best) > 1:
        raise ActionError(
            phrase(
                '{label} can be cut at {best!r} or at {best2!r}; set "delimiter"',
                label=label,
                best=best[0],
                best2=best[1],
            )
        )
    return best[0] if best else ","


def _header_position(rows: list[Row]) -> int:
    """A title row fills fewer cells than the header, and one at most unless the table is far wider."""
    widest = max((row.filled for row in rows), default=0)
    usual = Counter(len(row.cells) for row in rows).most_common(1)[0][0] if rows else 0
    if usual == 1 and sum(len(row.cells) == 1 for row in rows) > _MOST_TITLE_ROWS:
        return 0
    for at, row in enumerate(rows[:_MOST_TITLE_ROWS]):
        is_index_header = len(row.cells) == widest == 2 and bool(row.cells[1].strip())
        is_title = (
            row.filled < widest and (row.filled == 1 or row.filled * 2 <= widest) and not is_index_header
        )
        if not is_title and not row.cells[0].startswith("# "):
            return at if _is_heading(row) and row is not rows[-1] else 0
    return 0


def _is_heading(row: Row) -> bool:
    """A row with a number or a date in it may be data, so the rows above it are not taken for titles."""
    return all(any(map(str.isalpha, cell)) for cell in row.cells if cell.strip())


def _may_be_header(title: Row, header: Row, body: list[Row]) -> bool:
    """Whether what was taken for the last title may be the header, with the first record below it."""
    is_padded_title = title.filled == 1 and len(title.cells) == len(header.cells)
    is_comment = title.cells[0].startswith("# ") and title.filled != header.filled
    if is_padded_title or is_comment or title.line + 1 < header.line:
        return False
    # Words above a column of numbers are a heading.
    return not _numeric_columns(header, body)


def _lower_header(header: Row, body: list[Row]) -> Row | None:
    """A row that may be the real header, below facts such as `Account;1234` that are as wide as the table."""
    headings = _plain(header.cells)
    has_value = not _is_heading(header) and any(map(str.isalpha, "".join(headings)))
    is_fact = len(headings) == 2 and (has_value or headings[0].endswith((":", "：")))
    for at, (above, row) in enumerate(zip([header, *body], body[:_MOST_TITLE_ROWS], strict=False)):
        if (
            row.filled < max(header.filled, 2)
            or not _is_heading(row)
            or set(_plain(row.cells)) == set(headings)
        ):
            continue
        below = body[at + 1 :]
        numeric = _numeric_columns(row, below)
        is_set_apart = bool(below) and above.line + 1 < row.line == below[0].line - 1
        if is_fact or numeric >= row.filled or (has_value + is_set_apart + bool(numeric) >= 2):
            return row
    return None


def _numeric_columns(header: Row, body: list[Row]) -> int:
    """How many columns hold only numbers or dates."""
    texts = ("".join(row.cells[at] for row in body if at < len(row.cells)) for at in range(len(header.cells)))
    return sum(bool(text.strip()) and not any(map(str.isalpha, text)) for text in texts)


def _joined_line(text: str, delimiter: str, table: list[BareRow]) -> int | None:
    """The line of a row that may be several, between two quotes that were meant as text."""
    for line, cells in table if '"' in text else ():
        if _has_break("".join(cells)) and any(delimiter in cell and _has_break(cell) for cell in cells):
            if delimiter not in ",;":
                return line
            # Quoting is the rule with these two, so it is in doubt only if the whole table also fits without.
            lines = islice(io.StringIO(text, newline=""), table[0][0] - 1, None)
            return line if len({each.count(delimiter) for each in lines if each.strip()}) == 1 else None
    return None


def _has_break(text: str) -> bool:
    return "\n" in text or "\r" in text


def _name_index_column(named: dict[int, str], body: list[BareRow]) -> None:
    """pandas and R leave the first column, the index, without a name."""
    if 0 not in named and "index" not in named.values() and any(cells[0].strip() for _, cells in body):
        named[0] = "index"


def _record_rows(
    body: list[BareRow], named: dict[int, str], header: Row, label: str, delimiter: str
) -> list[BareRow]:
    """The rows that are data, each with one cell for every name."""
    # Names are repeated in every record, so a small file can make a huge result.
    if len(body) * sum(len(name) + 6 for name in named.values()) > MAX_OUTPUT_BYTES:
        raise ActionError(
            phrase("The rows of {label} pass the 16 MiB limit for a step's output", label=label)
        )
    headings = _plain(header.cells)
    in_any_order = set(headings)
    # Under pandas' headings 0,1 a row that holds 0,1 is data.
    header_starts = {"", *headings} if any(map(str.isalpha, "".join(headings))) else set()
    width = max(named) + 1
    has_gaps = len(named) < width
    rows = []
    for row in body:
        line, cells = row
        if cells[0].strip() in header_starts:
            if (words := _plain(cells)) == headings:
                continue
            if len(words) == len(headings) and set(words) == in_any_order:
                raise ActionError(
                    phrase(
                        "{label}, line {line}: the header is repeated in another order",
                        label=label,
                        line=line,
                    )
                )
        if has_gaps or len(cells) != width:
            if len(cells) == 1 < len(named):
                raise ActionError(
                    phrase(
                        "{label}, line {line}: this is one cell, but line {line2} names {count} columns. Remove the"
                        " line if it is a note",
                        label=label,
                        line=line,
                        line2=header.line,
                        count=len(named),
                    )
                )
            stray = next((at for at, cell in enumerate(cells) if at not in named and cell.strip()), None)
            if stray is not None:
                raise ActionError(
                    phrase(
                        "{label}, line {line}: cell {stray} has no column name on line {line2}. Quote text that holds"
                        ' {delimiter!r}, or set "header_line" or "delimiter"',
                        label=label,
                        line=line,
                        stray=stray + 1,
                        line2=header.line,
                        delimiter=delimiter,
                    )
                )
            row = line, [cells[at] if at < len(cells) else "" for at in named]
        rows.append(row)
    return rows


def _plain(cells: list[str]) -> list[str]:
    return [word for cell in cells if (word := cell.strip())]


def _shown(cell: str) -> str:
    """Exports write ="007", so that a spreadsheet keeps the zeros."""
    cell = cell.strip()
    return cell[2:-1] if cell.startswith('="') and cell.endswith('"') and cell.count('"') == 2 else cell
