"""What a type's number means on one server, for users' own types too."""

from typing import Any

import attrs
import psycopg

_BUILT_IN = psycopg.postgres.types
_JSON = {_BUILT_IN["json"].oid, _BUILT_IN["jsonb"].oid}
_LOOK_UP = """
    SELECT typbasetype, CASE WHEN typinput = 'pg_catalog.array_in'::pg_catalog.regproc THEN typelem END, typdelim
    FROM pg_catalog.pg_type WHERE oid = $1::text::oid"""


@attrs.frozen
class SqlType:
    oid: int
    # For a domain, the type that it narrows. Otherwise the same as `oid`.
    base_oid: int
    # For an array, the type of its elements and the sign between them.
    element: "SqlType | None" = None
    delimiter: str = ","

    @property
    def is_json(self) -> bool:
        return self.base_oid in _JSON

    @property
    def holds_lists(self) -> bool:
        return self.is_json or self.element is not None


class Catalog:
    def __init__(self, connection: psycopg.Connection[Any]) -> None:
        self._connection = connection
        self._known: dict[int, SqlType] = {}

    def find(self, oid: int) -> SqlType:
        if oid not in self._known:
            self._known[oid] = self._look_up(oid)
        return self._known[oid]

    def _look_up(self, oid: int) -> SqlType:
        if info := _BUILT_IN.get(oid):
            base, element, delimiter = 0, info.oid if oid == info.array_oid else 0, info.delimiter
        else:
            [(base, element, delimiter)] = self._connection.execute(_LOOK_UP, [str(oid)])
        if base:
            return attrs.evolve(self.find(base), oid=oid)
        return SqlType(oid, oid, self.find(element) if element else None, delimiter)
