"""Numbers and dates as spreadsheets spell them. A column is read one way, and never on a guess."""

import datetime
import math
import re
import unicodedata
from collections.abc import Callable, Mapping
from typing import Any

from fishtools_sdk import ActionError

from .csv_reading import Table

_LONGEST = 100
_CURRENCY = "[$€£¥₹]?"
_NUMBER = re.compile(
    rf"{_CURRENCY} ?([+-]?){_CURRENCY} ?([\d.,' ]*\d[.,]?)([eE][+-]?\d{{1,3}})? ?(%?){_CURRENCY}"
)
_YEAR_FIRST = re.compile(r"(\d{4})[-/.年](\d\d?)[-/.月](\d\d?)日?")
_YEAR_LAST = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(\d{4})")
_MIDNIGHT = re.compile(r"[ T]0?0:00(?::00)?$")
_MONTH_NAMES = ("%d-%b-%Y", "%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y")
_TOTAL = re.compile(
    r"(?:(?:grand )?total[se]?|sum|summe|gesamt(?:summe|ergebnis)?|[合总總] ?[计計]|总和)[:：]?",
    re.IGNORECASE,
)
# As in "Total sales", "East Total" and "Subtotal". Such a row may also be data.
_TOTAL_WORD = re.compile(r"\b(?:sub-?)?totals?\b|summe\b|[合总總小] ?[计計]|汇总", re.IGNORECASE)

# Reads a cell under one convention, or gives None.
Reader = Callable[[str, str], Any]
Record = dict[str, Any]


def drop_total_row(table: Table, has_total: bool | None) -> None:
    """Kept as a row, a sheet's total would be counted twice."""
    if has_total is None and len(table.rows) > 1:
        label = _label(table.rows[-1])
        has_total = bool(_TOTAL.fullmatch(label))
        _refuse_other_totals(table, table.rows[:-1] if has_total else table.rows)
        if has_total and not _ends_in_sum(table.rows):
            raise ActionError(
                f'{table.label}, line {table.lines[-1]}: the last row is called "{label}", but is not the sum '
                'of a column. Set "total_row" to true to leave it out, or to false to keep it'
            )
    if has_total:
        del table.rows[-1:]


def _refuse_other_totals(table: Table, rows: list[Record]) -> None:
    """One with a longer name, with none, or with rows after it cannot be told from data for sure."""
    first, start = table.columns[0], 0
    for at, row in enumerate(rows):
        label = _label(row)
        is_nameless = at == len(rows) - 1 > 1 and not row[first] and all(each[first] for each in rows[:-1])
        if _TOTAL.fullmatch(label) or _TOTAL_WORD.search(label) or (is_nameless and _is_only_numbers(row)):
            if at > start and _ends_in_sum(rows[start : at + 1]):
                raise ActionError(
                    f"{table.label}, line {table.lines[at]}: this row adds up those above it, and would be "
                    'counted twice. Remove it, or set "total_row" to false to keep every row'
                    + (", or to true to leave it out" if at == len(table.rows) - 1 else "")
                )
            start = at + 1


def _label(row: Record) -> str:
    return next((cell for cell in row.values() if cell), "")


def _is_only_numbers(row: Record) -> bool:
    return all(_NUMBER.fullmatch(_normal(cell).strip("()")) for cell in row.values() if cell)


def _ends_in_sum(rows: list[Record]) -> bool:
    return any(_adds_up(rows, name, mark) for name in rows[-1] for mark in ".,")


def _adds_up(rows: list[Record], name: str, mark: str) -> bool:
    if not rows[-1][name]:
        return False
    *parts, total = (_number(_normal(row[name] or "0"), mark) for row in rows)
    numbers = [float(part) for part in parts if part is not None]
    return total is not None and len(numbers) == len(parts) and math.isclose(sum(numbers), float(total))


def _normal(cell: str) -> str:
    cell = cell[:_LONGEST]
    # Normalising would turn 10² into 102.
    if not cell.isascii() and any(unicodedata.category(character) == "No" for character in cell):
        return cell
    return unicodedata.normalize("NFKC", cell).replace("−", "-").replace("’", "'")


def convert_columns(
    table: Table, types: Mapping[str, str], decimal: str | None, date_order: str | None
) -> None:
    for wanted, kind in types.items():
        name = _column(table, wanted)
        if kind == "number":
            _refuse_mixed_currencies(table, name)
            # Spreadsheets separate cells with commas only where the point is the decimal mark.
            usual = (
                "." if table.delimiter == "," and not any("," in row[name] for row in table.rows) else None
            )
            _convert(table, name, kind, _number, "decimal", decimal or usual or (".", ","))
        elif kind == "date":
            _convert(table, name, kind, _date, "date_order", date_order or ("dmy", "mdy"))


def _refuse_mixed_currencies(table: Table, name: str) -> None:
    first = ""
    for line, row in zip(table.lines, table.rows, strict=False):
        for sign in filter(None, re.findall(_CURRENCY, _normal(row[name]))):
            if sign != (first := first or sign):
                raise ActionError(f'{table.label}, line {line}: the column "{name}" mixes {first} and {sign}')


def _column(table: Table, wanted: str) -> str:
    """A heading that differs only in case, or in spaces for underscores, takes the name that was asked for."""
    if wanted in table.columns:
        return wanted

    def folded(name: str) -> str:
        return name.casefold().replace(" ", "_")

    alike = [name for name in table.columns if folded(name) == folded(wanted)]
    if len(alike) != 1:
        raise ActionError(
            f'{table.label} has no column "{wanted}". Its columns are: {", ".join(table.columns)}'
        )
    table.columns[table.columns.index(alike[0])] = wanted
    table.rows[:] = [dict(zip(table.columns, row.values(), strict=True)) for row in table.rows]
    return wanted


def _convert(
    table: Table, name: str, kind: str, read: Reader, option: str, ways: str | tuple[str, str]
) -> None:
    def fault(at: int, what: str) -> ActionError:
        cell = table.rows[at][name][:80]
        return ActionError(f'{table.label}, line {table.lines[at]}: "{cell}" in the column "{name}" {what}')

    readings: dict[str, list[Any]] = {way: [] for way in ([ways] if isinstance(ways, str) else ways)}
    for at, row in enumerate(table.rows):
        cell = _normal(row[name])
        for way, values in list(readings.items()):
            values.append(read(cell, way) if 0 < len(cell) < _LONGEST else None)
            if cell and values[-1] is None:
                del readings[way]
        if not readings:
            like_the_rest = "" if isinstance(ways, str) or not at else " written like those above it"
            raise fault(at, f"is not a {kind}{like_the_rest}")
    first, *others = readings.values()
    for other in others:
        if (at := next((at for at, value in enumerate(first) if value != other[at]), -1)) >= 0:
            raise fault(
                at, f'could be {first[at]} or {other[at]}; set "{option}" to "{ways[0]}" or "{ways[1]}"'
            )
    for row, value in zip(table.rows, first, strict=True):
        row[name] = value


def _number(cell: str, mark: str) -> int | float | str | None:
    is_bracketed = cell.startswith("(") and cell.endswith(")")
    found = _NUMBER.fullmatch("-" + cell[1:-1] if is_bracketed else cell)
    if not found:
        return None
    sign, digits, exponent, percent = found.groups("")
    whole, _, fraction = digits.partition(mark)
    # Groups of three, or of two before the last as in India.
    is_grouped = re.fullmatch(r"[1-9]\d{0,2}(?:(\D)\d{3}(?:\1\d{3})*|(?:,\d\d)+,\d{3})", whole)
    if not (is_grouped or whole.isdecimal() or not whole) or not (fraction.isdecimal() or not fraction):
        return None
    whole = re.sub(r"\D", "", whole)
    number = float(f"{sign}{whole or 0}.{fraction}e{int(exponent[1:] or 0) - 2 * bool(percent)}")
    if not math.isfinite(number):
        return None
    # Some spreadsheets write 12 as 12.00.
    if not fraction.strip("0") and not exponent and not percent:
        return int(sign + (whole or "0"))
    written = f"{sign}{whole}.{fraction}"
    # Up to 17 digits may be those of a float that was printed in full.
    loses_digits = not exponent and not percent and len((whole + fraction).strip("0")) > 17
    return written if loses_digits else number


def _date(cell: str, order: str) -> str | None:
    cell = _MIDNIGHT.sub("", cell)
    try:
        if found := _YEAR_FIRST.fullmatch(cell):
            return datetime.date(*map(int, found.groups())).isoformat()
        if found := _YEAR_LAST.fullmatch(cell):
            day, month = (found[1], found[3]) if order == "dmy" else (found[3], found[1])
            return datetime.date(int(found[4]), int(month), int(day)).isoformat()
    except ValueError:
        return None
    for layout in _MONTH_NAMES:
        try:
            return datetime.datetime.strptime(cell, layout).date().isoformat()
        except ValueError:
            continue
    return None
