"""One connection to SQLite."""

import contextlib
import itertools
import json
import sqlite3
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

from fishtools_sdk import ActionError
from fishtools_sdk.records import Records, read_records
from fishtools_sdk.sessions import Session
from fishtools_sdk.statements import Dialect, Request, Statement

from .settings import Connection

T = TypeVar("T")

IN_MEMORY = Path(":memory:")
DIALECT = Dialect(
    quoted=r"""'[^']*'?|"[^"]*"?|`[^`]*`?|\[[^\]]*\]?""",
    placeholder=r"\?\d*|[:@$]\w+",
    body_openers=frozenset((word, "TRIGGER") for word in ("CREATE", "TEMP", "TEMPORARY")),
    nested_comments=False,
    placeholder_help="Write ? for each value of a list, or :name for those of a mapping.",
)
# SQLite's own wait for a lock cannot be interrupted, so it is kept short and repeated.
_LOCK_WAIT = 0.25
# Text that is not UTF-8, such as an odd file name, is stored as its bytes and read back the same.
_ODD_TEXT = sys.getfilesystemencodeerrors()


class Locked(ActionError):
    """Another connection holds a lock that the statement needs."""


def _bindable(value: Any) -> Any:
    if isinstance(value, str) and not value.isascii():
        try:
            value.encode()
        except UnicodeEncodeError:
            return value.encode(errors=_ODD_TEXT)
    elif isinstance(value, dict | list):
        return _bindable(json.dumps(value, ensure_ascii=False, separators=(",", ":")))
    return value


def _odd_positions(values: list[Any]) -> list[int]:
    return [index for index, value in enumerate(values) if type(value) is bytes]


class SqliteSession(Session):
    def __init__(self, settings: Connection) -> None:
        self._settings = settings
        # Asked whenever a lock is met. It raises if waiting is pointless.
        self.before_waiting: Callable[[], None] = lambda: None
        self.begin_statement = "BEGIN" if settings.read_only else "BEGIN IMMEDIATE"
        path, mode = settings.path, "ro" if settings.read_only else "rwc"
        if path != IN_MEMORY and not path.parent.is_dir():
            raise ActionError(f"Cannot open the database {path}: its folder does not exist")
        with self._reporting():
            self._connection = sqlite3.connect(
                path if path == IN_MEMORY else f"file://{_uri_path(path)}?mode={mode}",
                uri=True,
                timeout=_LOCK_WAIT,
                isolation_level=None,
                check_same_thread=False,
            )
            self._connection.text_factory = lambda data: data.decode(errors=_ODD_TEXT)
            self._connection.execute(f"PRAGMA foreign_keys = {int(settings.foreign_keys)}")
        self._file = self._identify_file()

    def _identify_file(self) -> tuple[int, int] | None:
        if self._settings.path != IN_MEMORY:
            with contextlib.suppress(OSError):
                status = self._settings.path.stat()
                return status.st_dev, status.st_ino
        return None

    @property
    def moved(self) -> bool:
        """Whether the file has been deleted or replaced since it was opened."""
        return self._file != self._identify_file()

    @property
    def in_transaction(self) -> bool:
        return self._connection.in_transaction

    def close(self) -> None:
        self._connection.close()

    def interrupt(self) -> None:
        self._connection.interrupt()

    def verify(self) -> None:
        if self.moved:
            raise ActionError(f"{self._settings.path} was deleted or replaced during the run")

    def command(self, sql: str) -> None:
        self._patiently(lambda: self._connection.execute(sql))

    def change(self, request: Request, statement: Statement) -> int:
        def attempt() -> int:
            before = self._connection.total_changes
            with contextlib.closing(self._connection.cursor()) as cursor:
                if request.rows is not None:
                    counted = self._execute_many(cursor, request, statement)
                else:
                    for _ in self._execute(cursor, request, statement):
                        pass
                    counted = max(cursor.rowcount, 0)
            # The driver counts only statements that start with their verb.
            return self._connection.total_changes - before if statement.verb == "WITH" else counted

        return self._patiently(attempt)

    def fetch(self, request: Request, statement: Statement) -> Records:
        def attempt() -> Records:
            with contextlib.closing(self._connection.cursor()) as cursor:
                self._execute(cursor, request, statement)
                return read_records([column[0] for column in cursor.description or ()], cursor)

        return self._patiently(attempt)

    def _execute(self, cursor: sqlite3.Cursor, request: Request, statement: Statement) -> sqlite3.Cursor:
        if self.in_transaction and statement.words[:2] == ["PRAGMA", "FOREIGN_KEYS"] and statement.words[2:]:
            raise ActionError(
                "SQLite ignores PRAGMA foreign_keys inside a transaction. "
                "Set \"foreign_keys\" in the connection's config, or put it before the SQL's own BEGIN."
            )
        values = [_bindable(value) for value in next(request.value_sets(statement))]
        return cursor.execute(self._text(statement, _odd_positions(values)), values)

    def _execute_many(self, cursor: sqlite3.Cursor, request: Request, statement: Statement) -> int:
        index = changed = 0

        def value_sets() -> Iterator[list[Any]]:
            nonlocal index
            for index, values in enumerate(request.value_sets(statement)):  # noqa: B007
                self.stop_if_asked()
                yield [_bindable(value) for value in values]

        try:
            for odd, batch in itertools.groupby(value_sets(), _odd_positions):
                changed += max(cursor.executemany(self._text(statement, odd), batch).rowcount, 0)
        except (sqlite3.IntegrityError, OverflowError, UnicodeError) as error:
            raise self._failure(error, f"rows[{index}]: ") from None
        return changed

    def _text(self, statement: Statement, odd: list[int]) -> str:
        if odd and self._connection.execute("PRAGMA encoding").fetchone()[0] != "UTF-8":
            raise ActionError("A value is not valid Unicode, which only a UTF-8 database can hold")
        return statement.text(
            lambda index: f"CAST(?{index + 1} AS TEXT)" if index in odd else f"?{index + 1}"
        )

    def _patiently(self, attempt: Callable[[], T]) -> T:
        deadline = time.monotonic() + self._settings.timeout
        while True:
            try:
                with self._reporting():
                    return attempt()
            except Locked:
                self.before_waiting()
                self.stop_if_asked()
                if time.monotonic() >= deadline:
                    raise
                time.sleep(0.01)

    @contextlib.contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OverflowError, UnicodeError) as error:
            raise self._failure(error) from None

    def _failure(self, error: Exception, place: str = "") -> ActionError:
        code = getattr(error, "sqlite_errorname", "")
        details = {"code": code} if code else None
        if code.startswith("SQLITE_BUSY"):
            return still_locked(self._settings)
        if isinstance(error, OverflowError):
            return ActionError(f"{place}A value is too large for SQLite, whose integers have 64 bits")
        if isinstance(error, UnicodeError):
            return ActionError(f"{place}Some text is not valid Unicode: {error}")
        return ActionError(f"{place}{error} (in {self._settings.path})", details)


def _uri_path(path: Path) -> str:
    # SQLite refuses a host in a URI, so a Windows share goes in the path: file:////server/share.
    rest = path.absolute().as_uri().removeprefix("file://")
    return rest if rest.startswith("/") else f"//{rest}"


def still_locked(settings: Connection) -> Locked:
    return Locked(
        f"The database {settings.path} was still locked by another run or program after "
        f'{settings.timeout:g} s. The connection\'s "timeout" sets this wait.',
        {"code": "SQLITE_BUSY"},
    )
