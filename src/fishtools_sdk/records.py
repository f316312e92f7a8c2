"""A query's rows as JSON records."""

import base64
import itertools
import json
import math
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, TypedDict

import orjson

from ._errors import ActionError
from .words import phrase

__all__ = ["MAX_OUTPUT_BYTES", "Changes", "Records", "as_bytes", "read_records", "stands_for_bytes"]

MAX_OUTPUT_BYTES = 16 * 1024 * 1024
"""The most that a call's output can hold, as JSON."""
_BATCH_BYTES = 8192
_NOT_FINITE = {"inf": "Infinity", "-inf": "-Infinity", "nan": "NaN"}
_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), allow_nan=False).encode


class Changes(TypedDict):
    """What statements changed.

    Attributes:
        changed: How many rows were inserted, updated or deleted.
    """

    changed: int


class Records(TypedDict):
    """A query's result.

    Attributes:
        rows: One mapping of column name to value for each row.
        columns: The column names, in order.
        count: The number of rows.
    """

    rows: list[dict[str, Any]]
    columns: list[str]
    count: int


def _as_json(value: Any) -> Any:
    if isinstance(value, bytes):
        # As plain text, bytes could not be told from text when they are given back.
        return {"base64": base64.b64encode(value).decode()}
    if isinstance(value, float) and not math.isfinite(value):
        return _NOT_FINITE[str(value)]
    return [_as_json(item) for item in value] if isinstance(value, list) else value


def _json_if_plain(records: list[dict[str, Any]], cells: list[Sequence[Any]]) -> bytes | None:
    """None if a value may be bytes or not finite. The encoder finds those sooner than a look at each value would."""
    try:
        text = orjson.dumps(records, option=orjson.OPT_PASSTHROUGH_DATETIME)
    except TypeError:
        return None
    # orjson writes NaN and the infinities as null too.
    nulls = text.count(b"null")
    return text if not nulls or nulls == sum(row.count(None) for row in cells) else None


def stands_for_bytes(value: Any) -> bool:
    """Whether a value has the form `{"base64": TEXT}`, in which records hold bytes."""
    return isinstance(value, dict) and len(value) == 1 and isinstance(value.get("base64"), str)


def as_bytes(value: Any) -> bytes:
    """The bytes that such a value stands for. Raises ActionError if its text is not Base64."""
    try:
        return base64.b64decode("".join(value["base64"].split()), validate=True)
    except ValueError as error:
        raise ActionError(
            phrase('The text under "base64" in a value is not Base64: {error}', error=error)
        ) from None


def read_records(columns: list[str], rows: Iterable[Sequence[Any]]) -> Records:
    """Read rows, and stop as soon as they are more than a call's output can hold."""
    if repeated := [name for name, count in Counter(columns).items() if count > 1]:
        raise ActionError(
            phrase(
                'The result has more than one column named "{repeated}". Name each with AS.',
                repeated=repeated[0],
            )
        )
    records: list[dict[str, Any]] = []
    remaining, size, batch_rows = iter(rows), 0, 1
    while cells := list(itertools.islice(remaining, batch_rows)):
        if set(map(len, cells)) != {len(columns)}:
            raise ValueError("a row has not as many values as there are columns")  # english
        batch = list(map(dict, map(zip, itertools.repeat(columns), cells)))
        if (text := _json_if_plain(batch, cells)) is None:
            batch = [{name: _as_json(value) for name, value in record.items()} for record in batch]
            text = _encode(batch).encode(errors="backslashreplace")
        batch_size = len(text) - 1
        records += batch
        size += batch_size
        if size > MAX_OUTPUT_BYTES:
            raise ActionError(
                phrase(
                    "The result passed the 16 MiB limit of a call's output, at {count:,} rows. Select less, or"
                    " read it in parts with LIMIT.",
                    count=len(records),
                )
            )
        # Small rows are measured many at a time, and large ones singly.
        batch_rows = min(2 * len(batch), 1 + len(batch) * _BATCH_BYTES // batch_size)
    return {"rows": records, "columns": columns, "count": len(records)}
