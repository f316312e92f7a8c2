"""PostgreSQL's values as JSON values. A type that JSON lacks is read as the server's own text."""

import functools
import json
import re
from decimal import Decimal
from typing import Any

from psycopg.abc import Buffer
from psycopg.adapt import AdaptersMap, Loader
from psycopg.types.array import ArrayLoader
from psycopg.types.string import TextLoader

from .catalog import SqlType
from .dumpers import is_json_text

_NATIVE = {"bool", "int2", "int4", "int8", "oid", "float4", "float8", "bytea"}
_TIMESTAMP = re.compile(r"(\d{4}-\d\d-\d\d) ([\d:.]+)([+-]\d\d)?(:[\d:]+)?")
# Python refuses to convert much longer integers.
_MAX_DIGITS = 4000


def _number(text: str) -> int | float | str:
    """A number if that loses no digit, else the text."""
    if text.lstrip("-").isdigit():
        return int(text) if len(text) < _MAX_DIGITS else text
    number = float(text)
    return number if Decimal(repr(number)) == Decimal(text) else text


class _Numeric(Loader):
    def load(self, data: Buffer) -> int | float | str:
        return _number(bytes(data).decode())


class _Json(Loader):
    def load(self, data: Buffer) -> Any:
        value = json.loads(bytes(data), parse_float=_number, parse_int=_number)
        # Such a string keeps its quotes, or it would be stored again as the document that it spells.
        is_ambiguous = isinstance(value, str) and is_json_text(value)
        return json.dumps(value, ensure_ascii=False) if is_ambiguous else value


class _Timestamp(Loader):
    def load(self, data: Buffer) -> str:
        text = bytes(data).decode()
        if not (match := _TIMESTAMP.fullmatch(text)):
            return text
        day, time, hours, minutes = match.groups()
        return f"{day}T{time}" + (hours + (minutes or ":00") if hours else "")


_LOADERS: dict[str, type[Loader]] = {
    "numeric": _Numeric,
    "json": _Json,
    "jsonb": _Json,
    "timestamp": _Timestamp,
    "timestamptz": _Timestamp,
}


def load_as_json(adapters: AdaptersMap) -> None:
    for kind in adapters.types:
        if kind.name not in _NATIVE:
            adapters.register_loader(kind.oid, _LOADERS.get(kind.name, TextLoader))


@functools.cache
def _array_loader(element: SqlType, separator: str) -> type[Loader]:
    class Array(ArrayLoader):
        base_oid = element.base_oid
        delimiter = separator.encode()

        def load(self, data: Buffer) -> Any:
            # A list has no bounds, and cannot tell a second dimension from elements that are lists.
            if data[:1] == b"[" or (element.holds_lists and data[:2] == b"{{"):
                return bytes(data).decode()
            return super().load(data)

    return Array


def load_array(adapters: AdaptersMap, kind: SqlType) -> None:
    """If the type is an array, read it as a list, whatever its elements are."""
    if kind.element:
        load_array(adapters, kind.element)
        adapters.register_loader(kind.base_oid, _array_loader(kind.element, kind.delimiter))
