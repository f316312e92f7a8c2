"""The type of each placeholder: a value acts as the same literal would in the SQL, or as its place asks."""

import functools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import attrs
import psycopg
from psycopg.pq.abc import PGresult

from fishtools_sdk.records import stands_for_bytes

from .catalog import Catalog, SqlType

_TYPES = psycopg.postgres.types
# With this number for a placeholder, the server chooses its type.
_OPEN = 0
_FLOATS = {_TYPES["float4"].oid, _TYPES["float8"].oid}
_INTEGERS = {_TYPES[name].oid for name in ("int2", "int4", "int8")}
# From the narrowest to the widest.
_NUMBERS = ("int4", "int8", "numeric")
# The codes with which the server says that a type is wrong or cannot be chosen.
_WRONG_TYPE = {"42804", "42846", "42883"}
_UNDECIDED = {"42725", "42P08", "42P18"}


@attrs.frozen
class _Given:
    """The values that one placeholder takes, over all rows."""

    # Their type where the SQL does not say, and whether it holds even where the SQL does.
    natural: int
    is_literal: bool = False
    is_container: bool = False
    # For lists of numbers, the name of the type that holds them all.
    numbers: str | None = None
    has_negative_zero: bool = False


def _type_name(value: Any) -> str:
    match value:
        case bool():
            return "bool"
        case int() if -(2**63) <= value < 2**63:
            return "int4" if -(2**31) <= value < 2**31 else "int8"
        case int() | float():
            return "numeric"
        case dict():
            return "bytea" if stands_for_bytes(value) else "jsonb"
        case list():
            return "list"
    return "text"


def _common_type(values: Iterable[Any]) -> str:
    names = {_type_name(value) for value in values if value is not None}
    if names and names.issubset(_NUMBERS):
        return max(names, key=_NUMBERS.index)
    if len(names) == 1:
        return names.pop()
    return "jsonb" if "jsonb" in names else "text"


def _leaves(values: Iterable[Any]) -> Iterator[Any]:
    for value in values:
        if isinstance(value, list):
            yield from _leaves(value)
        else:
            yield value


def _survey(values: Sequence[Any]) -> _Given:
    name = _common_type(values)
    if name == "list":
        name = _common_type(_leaves(values))
        return _Given(_TYPES[name].array_oid, is_container=True, numbers=name if name in _NUMBERS else None)
    return _Given(
        _TYPES[name].oid,
        is_literal=name in (*_NUMBERS, "bool"),
        # Sent as JSON among mappings, text would gain quotes on its way into a column of text.
        is_container=name in ("jsonb", "bytea") and not any(isinstance(value, str) for value in values),
        has_negative_zero=name == "numeric"
        and any(value == 0 and math.copysign(1, value) < 0 for value in values),
    )


def _fits(given: _Given, place: SqlType) -> bool:
    """Whether to keep the type that the server chose for a list or a mapping."""
    if place.is_json:
        return True
    if not place.element:
        return place.base_oid == given.natural
    # Against an integer column, ANY asks for integers, though it can compare wider numbers.
    return not (given.numbers and place.element.base_oid in _INTEGERS)


def infer_types(
    values: list[Sequence[Any]], describe: Callable[[list[int]], PGresult], catalog: Catalog
) -> PGresult:
    """Describe a statement with the types that suit each placeholder's values."""
    givens = [_survey(each) for each in values]
    describe_once = functools.cache(lambda *oids: describe(list(oids)))

    def places(oids: list[int]) -> list[SqlType]:
        shape = describe_once(*oids)
        return [catalog.find(shape.param_type(index)) for index in range(len(oids))]

    def settle(oids: list[int]) -> PGresult:
        """Give its natural type to each list and mapping whose place does not ask for another."""
        settled = [
            given.natural if given.is_container and not _fits(given, place) else oid
            for given, oid, place in zip(givens, oids, places(oids), strict=True)
        ]
        return describe_once(*settled)

    literal = [given.natural if given.is_literal else _OPEN for given in givens]

    def as_places_ask() -> PGresult:
        """No cast leads from a number to JSON, and `numeric` would drop the sign of a float's zero."""
        oids = [
            _OPEN if place.is_json or (given.has_negative_zero and place.base_oid in _FLOATS) else oid
            for given, oid, place in zip(givens, literal, places([_OPEN] * len(givens)), strict=True)
        ]
        return settle(oids)

    # Where the server refuses a set of types: say what lists and mappings are, leave all to it, say everything.
    attempts: list[Callable[[], PGresult]] = [
        lambda: settle(literal),
        lambda: settle([each.natural if each.is_literal or each.is_container else _OPEN for each in givens]),
        as_places_ask,
        lambda: describe_once(*(given.natural for given in givens)),
    ]
    if any(given.has_negative_zero for given in givens):
        with suppress(psycopg.errors.ProgrammingError):
            return as_places_ask()
    refusals = []
    for attempt in attempts if givens else attempts[:1]:
        try:
            return attempt()
        except psycopg.Error as error:
            if error.sqlstate not in _WRONG_TYPE | _UNDECIDED:
                raise
            refusals.append(error)
    # The later attempts' errors are about fst's guesses, and not about the SQL.
    raise refusals[1] if givens and refusals[0].sqlstate in _UNDECIDED else refusals[0]
