"""PostgreSQL's values as JSON values. A type that JSON lacks is read as the server's own text."""

import json
import re
from decimal import Decimal
from typing import Any

from psycopg.abc import Buffer
from psycopg.adapt import AdaptersMap, Loader
from psycopg.types.string import TextLoader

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
        return json.loads(bytes(data), parse_float=_number, parse_int=_number)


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
