"""One connection to PostgreSQL. It is blocking: psycopg's async mode cannot share a loop on Windows."""

import contextlib
import itertools
import socket
import time
from collections.abc import Generator, Iterator
from typing import Any, cast

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq import ExecStatus, TransactionStatus
from psycopg.pq.abc import PGresult
from psycopg.types.json import Jsonb

from fishtools_sdk import ActionError, Secret
from fishtools_sdk.records import Records, read_records
from fishtools_sdk.sessions import Session
from fishtools_sdk.statements import Request, Statement

from .loaders import load_as_json
from .settings import Connection

# With these, a server that vanished without a word is noticed within half a minute.
_DEFAULTS = {
    "fallback_application_name": "fishtools",
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 4,
    "tcp_user_timeout": 30_000,
}
# A server that has not ended a statement this long after being asked to is cut off.
_CANCEL_SECONDS = 4
_JSON_TYPES = {psycopg.postgres.types[name].oid for name in ("json", "jsonb")}
_WAITS_FOR = """
    WITH RECURSIVE blockers(pid) AS (
        SELECT unnest(pg_blocking_pids($1)) UNION SELECT unnest(pg_blocking_pids(pid)) FROM blockers
    ) SELECT 1 FROM blockers WHERE pid = $2"""


def _url_parameters(name: str, url: str) -> dict[str, Any]:
    # libpq's own message, now or on connecting, would quote a part of the password.
    malformed = ActionError(
        f'The "url" of the PostgreSQL connection "{name}" is malformed. '
        'Percent-encode special characters in it, or give "password" by itself.'
    )
    try:
        parameters: dict[str, Any] = conninfo_to_dict(url)
    except psycopg.Error:
        raise malformed from None
    if "://" in url and "@" in parameters.get("host", "") + parameters.get("dbname", ""):
        raise malformed
    if "password" in parameters:
        parameters["password"] = Secret(parameters["password"])
    return parameters


def connection_parameters(name: str, settings: Connection) -> dict[str, Any]:
    given = {
        "host": settings.host,
        "port": settings.port,
        "dbname": settings.database,
        "user": settings.user,
        "password": settings.password,
        "sslmode": settings.sslmode,
        "sslrootcert": settings.ca_file and str(settings.ca_file),
    }
    return {
        **_DEFAULTS,
        "connect_timeout": settings.connect_timeout,
        **({"sslmode": "verify-full"} if settings.ca_file else {}),
        **_url_parameters(name, settings.url or ""),
        **{key: value for key, value in given.items() if value is not None},
        "client_encoding": "utf8",
    }


def _text(statement: Statement) -> bytes:
    text = statement.text(lambda index: f"${index + 1}")
    if "\0" in text:
        # libpq would send what stands before it, and drop the rest.
        raise ActionError("The SQL holds a NUL character")
    return text.encode()


class PostgresSession(Session):
    def __init__(self, name: str, parameters: dict[str, Any]) -> None:
        self._name = name
        try:
            self._connection = psycopg.connect(
                autocommit=True, prepare_threshold=None, cursor_factory=psycopg.RawCursor, **parameters
            )
        except psycopg.Error as error:
            cause = " ".join(str(error).removeprefix("connection failed: ").split())
            raise ActionError(f'Cannot open the PostgreSQL connection "{name}": {cause}') from None
        self.pid = self._connection.info.backend_pid
        self._interrupted_at: float | None = None
        load_as_json(self._connection.adapters)
        self._use_iso_dates()

    def reset(self) -> None:
        """Forget what earlier calls set. It also shows whether the server is still there."""
        self.command("DISCARD ALL")
        self._use_iso_dates()

    def _use_iso_dates(self) -> None:
        if not (self._connection.info.parameter_status("DateStyle") or "ISO").startswith("ISO"):
            self.command("SET DateStyle = ISO")

    @property
    def in_transaction(self) -> bool:
        return not self._connection.closed and not self.reusable

    @property
    def reusable(self) -> bool:
        return self._connection.info.transaction_status == TransactionStatus.IDLE

    def close(self) -> None:
        self._connection.close()

    def interrupt(self) -> None:
        self._interrupted_at = self._interrupted_at or time.monotonic()
        with contextlib.suppress(psycopg.Error, OSError):
            if time.monotonic() - self._interrupted_at < _CANCEL_SECONDS:
                self._connection.cancel_safe(timeout=_CANCEL_SECONDS)
                return
            borrowed = socket.socket(fileno=self._connection.fileno())
            try:
                borrowed.shutdown(socket.SHUT_RDWR)
            finally:
                borrowed.detach()

    def verify(self) -> None:
        self.command("SET CONSTRAINTS ALL IMMEDIATE")

    def waits_for(self, waiter: int, holder: int) -> bool:
        """Whether one backend waits for a lock of another, directly or through others."""
        with self._reporting():
            return self._connection.execute(_WAITS_FOR, [waiter, holder]).fetchone() is not None

    def command(self, sql: str) -> None:
        try:
            with self._reporting():
                answer = self._connection.execute(sql.encode()).statusmessage
        except ActionError as error:
            if sql == "COMMIT" and self._connection.closed:
                raise ActionError(f"{error.message}. Whether the commit took effect is unknown.") from None
            raise
        if sql == "COMMIT" and answer != sql:
            raise ActionError("The server rolled the transaction back")

    def change(self, request: Request, statement: Statement) -> int:
        with self._reporting(), self._connection.cursor() as cursor:
            value_sets = self._value_sets(request, statement)
            if request.rows is None:
                cursor.execute(_text(statement), next(value_sets) or None)
            else:
                cursor.executemany(_text(statement), value_sets)
            return max(cursor.rowcount, 0) if statement.writes else 0

    def fetch(self, request: Request, statement: Statement) -> Records:
        with self._reporting(), self._connection.cursor() as cursor:
            # Streamed, so that a result past the limit is refused before it has all arrived.
            stream = cursor.stream(_text(statement), next(self._value_sets(request, statement)))
            with contextlib.closing(cast(Generator[Any, None, None], stream)) as rows:
                try:
                    first = list(itertools.islice(rows, 1))
                except psycopg.ProgrammingError as error:
                    if "didn't produce a result" not in str(error) or error.sqlstate:
                        raise
                    first = []
                shape = cursor.pgresult or self._checked(self._connection.pgconn.describe_prepared(b""))
                columns = [(shape.fname(index) or b"").decode() for index in range(shape.nfields)]
                return read_records(columns, itertools.chain(first, rows))

    def _value_sets(self, request: Request, statement: Statement) -> Iterator[list[Any]]:
        # Asked before any row is sent, since the connection is busy after that.
        has_lists = any(type(value) is list for values in request.value_sets(statement) for value in values)
        as_json = self._json_positions(statement) if has_lists else set()

        def adapt(values: list[Any]) -> list[Any]:
            self.stop_if_asked()
            return [
                Jsonb(value) if index in as_json and type(value) is list else _with_json(value)
                for index, value in enumerate(values)
            ]

        return map(adapt, request.value_sets(statement))

    def _json_positions(self, statement: Statement) -> set[int]:
        """Where the server expects JSON. A list is an array anywhere else."""
        self._checked(self._connection.pgconn.prepare(b"", _text(statement)))
        shape = self._checked(self._connection.pgconn.describe_prepared(b""))
        return {index for index in range(shape.nparams) if shape.param_type(index) in _JSON_TYPES}

    @staticmethod
    def _checked(result: PGresult) -> PGresult:
        if result.status != ExecStatus.COMMAND_OK:
            raise psycopg.errors.error_from_result(result)
        return result

    @contextlib.contextmanager
    def _reporting(self) -> Iterator[None]:
        if not self.stopping:
            self._interrupted_at = None
        try:
            yield
        except UnicodeError as error:
            raise ActionError(f"PostgreSQL cannot hold text that is not valid Unicode: {error}") from None
        except psycopg.Error as error:
            parts = error.diag.message_primary, error.diag.message_detail, error.diag.message_hint
            message = ". ".join(part.rstrip(".") for part in parts if part) or " ".join(str(error).split())
            if self._connection.closed:
                message = f'The PostgreSQL connection "{self._name}" was lost: {message.rstrip(".")}'
            raise ActionError(message, {"code": error.sqlstate} if error.sqlstate else None) from None


def _with_json(value: Any) -> Any:
    if isinstance(value, list):
        return [_with_json(item) for item in value]
    return Jsonb(value) if isinstance(value, dict) else value
