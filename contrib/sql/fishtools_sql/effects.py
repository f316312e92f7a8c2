"""Whether a statement changes what dies with its connection, or a file, or both."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager

from fishtools_sdk.sessions import Effect
from fishtools_sdk.statements import Statement

_ROW_CHANGES = {sqlite3.SQLITE_INSERT, sqlite3.SQLITE_UPDATE, sqlite3.SQLITE_DELETE}
_SCHEMA_CHANGES = {
    code for name, code in vars(sqlite3).items() if name.startswith(("SQLITE_CREATE_", "SQLITE_DROP_"))
}
_STORED_PRAGMAS = {"user_version", "application_id"}
# The settings of a connection that change what later statements do, and not only how fast.
_SESSION_PRAGMAS = {
    "case_sensitive_like",
    "foreign_keys",
    "ignore_check_constraints",
    "legacy_alter_table",
    "max_page_count",
    "query_only",
    "recursive_triggers",
    "reverse_unordered_selects",
    "secure_delete",
    "trusted_schema",
    "writable_schema",
}


@contextmanager
def watch_effects(
    connection: sqlite3.Connection, statement: Statement, effects: set[Effect]
) -> Iterator[None]:
    """SQLite's authorizer hears of each write as the statement is compiled, those of triggers included."""
    if statement.verb == "VACUUM" or not (statement.writes or statement.verb == "PRAGMA"):
        yield
        return
    written: set[str | None] = set()

    def note(action: int, first: str | None, second: str | None, database: str | None, _: str | None) -> int:
        # A temporary trigger on a lasting table counts as a write to that table's sqlite_master.
        if action in _SCHEMA_CHANGES or (action in _ROW_CHANGES and first != "sqlite_master"):
            written.add(database)
        elif action == sqlite3.SQLITE_ALTER_TABLE:
            written.add(first)
        elif action in (sqlite3.SQLITE_ATTACH, sqlite3.SQLITE_DETACH):
            written.add("temp")
        elif action == sqlite3.SQLITE_PRAGMA and first and second is not None:
            if first.lower() in _SESSION_PRAGMAS:
                written.add("temp")
            elif first.lower() in _STORED_PRAGMAS:
                written.add(database or "main")
        return sqlite3.SQLITE_OK

    # Setting it also has a cached statement compiled again.
    connection.set_authorizer(note)
    try:
        yield
    finally:
        connection.set_authorizer(None)
    if statement.verb in ("ALTER", "DROP") and len(written) > 1:
        # These statements also visit the temporary schema, for views and triggers that name the table.
        written.discard("temp")
    files = {name for _, name, file in connection.execute("PRAGMA database_list") if file} - {"temp"}
    effects.update("lasting" if database in files else "volatile" for database in written)
