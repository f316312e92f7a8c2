"""JSON values: the only data that passes between steps and into records."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import PurePath
from typing import Any

import orjson

from fishtools_sdk.words import joined, phrase, term

MAX_BYTES = 16 * 1024 * 1024
MAX_DEPTH = 64
# As deep as orjson goes.
_MAX_VALUE_DEPTH = 254

Path = tuple[str | int, ...]
# A user's or plugin's own mapping, such as inputs, an output or settings. Code must ask what a value is before use.
JsonObject = dict[str, object]
# A schema that code reads by keyword. It has passed the check against JSON Schema's own schema.
JsonSchema = dict[str, Any]

_KINDS = {
    type(None): "null",
    bool: "boolean",
    int: "integer",
    float: "number",
    str: "string",
    list: "array",
    dict: "object",
}
_KIND_WORDS = {
    "null": "null",
    "boolean": phrase("true or false"),
    "integer": phrase("a whole number"),
    "number": phrase("a number"),
    "string": term("kind of value", "text"),
    "array": phrase("a list"),
    "object": phrase("a mapping"),
}
_as_json_text = json.JSONEncoder(ensure_ascii=False).encode
_ONLY_PLAIN = (
    orjson.OPT_PASSTHROUGH_SUBCLASS | orjson.OPT_PASSTHROUGH_DATETIME | orjson.OPT_PASSTHROUGH_DATACLASS
)
_SECONDS = {"ms": 0.001, "s": 1, None: 1, "m": 60, "h": 3600}


class NotJson(ValueError):
    def __init__(self, what: str) -> None:
        self.what = what
        self.path: list[str | int] = []

    def at(self, label: str) -> str:
        return phrase("{name} is {value}", name=joined(".", (label, *self.path[:8])), value=self.what)


def dotted(path: Path) -> str:
    return ".".join(map(str, path))


def to_utf8(text: str) -> bytes:
    """A lone surrogate, as in an odd file name, becomes the escape that JSON has for it."""
    return text.encode("utf-8", "backslashreplace")


def dump(value: Any) -> bytes:
    """JSON data as compact UTF-8."""
    try:
        return orjson.dumps(value, _as_fragment)
    except TypeError:
        # orjson is ten times as fast, but refuses lone surrogates and whole numbers past 64 bits.
        text = json.dumps(
            value, ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=_as_value
        )
        return to_utf8(text)


def dump_line(value: Any) -> bytes:
    try:
        return orjson.dumps(value, _as_fragment, orjson.OPT_APPEND_NEWLINE)
    except TypeError:
        return dump(value) + b"\n"


class Encoded:
    """A value with its JSON, which `dump` writes in its place."""

    def __init__(self, value: Any, json: bytes) -> None:
        self.value = value
        self.json = json


def _as_fragment(other: object) -> orjson.Fragment:
    if not isinstance(other, Encoded):
        raise TypeError
    return orjson.Fragment(other.json)


def _as_value(other: object) -> Any:
    if not isinstance(other, Encoded):
        raise TypeError(f"{type(other).__name__} is not JSON")
    return other.value


def encode(value: Any) -> str:
    return dump(value).decode()


def with_readable_scripts(inputs: Any, write: Callable[[Any], str] | None = None) -> Any:
    """A call's inputs for people: a script with values becomes one text. `write` is that of `readable`."""
    for value in inputs.values() if type(inputs) is dict else ():
        if type(value) is dict and _is_script(value):
            break
    else:
        return inputs
    from fishtools_sdk.scripts import readable

    return {name: readable(value, write) if _is_script(value) else value for name, value in inputs.items()}


def _is_script(value: Any) -> bool:
    if type(value) is not dict or len(value) != 2:
        return False
    parts, values = value.get("parts"), value.get("values")
    fit = type(parts) is list and type(values) is list and len(parts) == len(values) + 1
    return fit and all(isinstance(part, str) for part in value["parts"])


def kind_of(value: Any) -> str:
    return _KINDS[type(value)]


def in_words(*kinds: str) -> str:
    return joined(
        term("between choices", " or "), (word for kind, word in _KIND_WORDS.items() if kind in kinds)
    )


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else _as_json_text(value)


def seconds(duration: str) -> float | None:
    """The length of `30`, `500ms`, `30s`, `5m` or `2h`; None for anything else."""
    match = re.fullmatch(r"(\d+\.?\d*|\.\d+) ?(ms|s|m|h)?", duration[:40], re.ASCII)
    return float(match[1]) * _SECONDS[match[2]] if match and len(duration) <= 40 else None


def duration_text(length: float) -> str:
    """Exact, in the largest unit that it is a whole number of."""
    unit, size = next((each for each in (("h", 3600), ("min", 60)) if length % each[1] == 0), ("s", 1))
    return f"{length / size:.12g} {unit}"


def same(left: Any, right: Any) -> bool:
    """Equality in which true is not 1, though 1 is 1.0."""
    if type(left) is dict and type(right) is dict:
        return left.keys() == right.keys() and all(same(item, right[key]) for key, item in left.items())
    if type(left) is list and type(right) is list:
        return len(left) == len(right) and all(map(same, left, right))
    return (type(left) is bool) == (type(right) is bool) and bool(left == right)


def _refuse_number(number: float) -> Any:
    raise NotJson(phrase("{number}, which JSON cannot hold", number=number))


def plain(value: Any, not_finite: Callable[[float], Any] = _refuse_number) -> Any:
    """A private copy of a value as JSON data. Raises NotJson, saying where.

    `not_finite` gives what stands for NaN or an infinity: `json.dumps` gives "NaN", "Infinity" or "-Infinity".
    """
    return plain_and_json(value, not_finite)[0]


def plain_and_json(value: Any, not_finite: Callable[[float], Any] = _refuse_number) -> tuple[Any, bytes]:
    """The copy that `plain` makes, and its JSON."""
    # C makes the copy. Of what it takes, NaN and the infinities come out wrong: as null.
    if (dumped := plain_json(value)) is not None:
        copy = orjson.loads(dumped)
        if b"null" not in dumped or copy == value:
            return copy, dumped
    else:
        # Other libraries' objects cannot be compared with their copies.
        with suppress(TypeError):
            if b"null" not in (dumped := orjson.dumps(value, _simplified, _ONLY_PLAIN)):
                return orjson.loads(dumped), dumped
    return (copy := _plain(value, 0, not_finite)), dump(copy)


def plain_json(value: Any) -> bytes | None:
    """The JSON of plain data. None if orjson refuses the value, as for a subclass or a very long number."""
    try:
        return orjson.dumps(value, None, _ONLY_PLAIN)
    except TypeError:
        return None


def _plain(value: Any, depth: int, not_finite: Callable[[float], Any]) -> Any:
    kind = type(value)
    if kind is str or kind is bool or value is None:
        return value
    if kind is int:
        if value.bit_length() > 14_000:
            raise NotJson(phrase("a number too long for JSON"))
        return value
    if kind is float:
        return value if math.isfinite(value) else not_finite(value)
    if depth >= _MAX_VALUE_DEPTH:
        raise NotJson(
            phrase(
                "nested deeper than the limit of {max_value_depth}, or contains itself",
                max_value_depth=_MAX_VALUE_DEPTH,
            )
        )
    if kind is not dict and kind is not list:
        return _plain(_simplified(value), depth, not_finite)
    copy: Any = {} if kind is dict else [None] * len(value)
    for key, item in value.items() if kind is dict else enumerate(value):
        if kind is dict and type(key) is not str:
            key = _key(key)
        if kind is dict and key in copy:
            raise NotJson(phrase('a mapping with two keys that are both "{key}" as text', key=key))
        try:
            copy[key] = item if type(item) is str else _plain(item, depth + 1, not_finite)
        except NotJson as error:
            error.path.insert(0, key)
            raise
    return copy


def _key(key: Any) -> str:
    try:
        simple = _plain(key, 0, _refuse_number)
    except NotJson:
        simple = None
    if type(simple) not in (str, int):
        raise NotJson(phrase("a mapping with the key {key!r}, but a key is text or a whole number", key=key))
    return str(simple)


def _from_array(array: Any) -> Any:
    """An array or a scalar of numpy, or of a library that follows it."""
    if math.prod(array.shape) > MAX_BYTES // 2:
        raise NotJson(phrase("an array too large for a step's output. Pass large data by path"))
    # `tolist` would turn a time in nanoseconds into a bare number.
    items = (array.astype(str) if getattr(array.dtype, "kind", "") in ("M", "m") else array).tolist()
    if type(items) is type(array):
        raise NotJson(phrase("a {name}, which is not JSON", name=type(array).__name__))
    return items


def _simplified(value: Any) -> Any:
    import datetime
    import enum
    import uuid

    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, PurePath | uuid.UUID):
        return str(value)
    if isinstance(value, datetime.date):
        return value.isoformat()
    if isinstance(value, int | float):
        return int(value) if isinstance(value, int) else float(value)
    if isinstance(value, Mapping | list | tuple):
        return dict(value) if isinstance(value, Mapping) else list(value)
    if hasattr(type(value), "__attrs_attrs__"):
        return {field.name: getattr(value, field.name) for field in value.__attrs_attrs__ if field.init}
    if hasattr(type(value), "__dataclass_fields__"):
        from dataclasses import fields

        return {field.name: getattr(value, field.name) for field in fields(value) if field.init}
    if _has(value, "model_dump", "model_json_schema"):
        return value.model_dump(mode="json", by_alias=True)
    if _has(value, "tolist", "__array_interface__") or _has(value, "tolist", "__dlpack__"):
        return _from_array(value)
    raise NotJson(phrase("a {name}, which is not JSON", name=type(value).__name__))


def _has(value: Any, *methods: str) -> bool:
    """Libraries' objects are known by their methods, so that fst imports none of those libraries."""
    return all(hasattr(type(value), method) for method in methods)


def printable(value: Any, ancestors: tuple[int, ...] = ()) -> Any:
    """Like `plain`, but never fails: what is not JSON becomes a description of itself."""
    try:
        return plain(value, json.dumps)
    except Exception:
        pass
    if id(value) in ancestors or len(ancestors) >= MAX_DEPTH:
        return "<nested without end>"  # english
    inside = (*ancestors, id(value))
    if isinstance(value, dict):
        return {str(key): printable(item, inside) for key, item in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        return [printable(item, inside) for item in value]
    # No repr: that of a service or a config could hold anything.
    shown_whole = isinstance(value, bytes | complex) or type(value).__module__ in ("decimal", "uuid")
    return str(value) if shown_whole else f"<{type(value).__name__}>"
