"""The open databases, and whose turn it is on each."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, closing
from typing import Any

from fishtools_sdk import ActionError
from fishtools_sdk.connections import choose
from fishtools_sdk.statements import Request

from .session import IN_MEMORY, SqliteSession, still_locked
from .settings import Connection, Settings


class Database:
    """Calls share one connection, in turn. A run's transaction has its own, unless this is in memory."""

    def __init__(self, name: str, settings: Connection) -> None:
        self._name = name
        self._settings = settings
        self._in_memory = settings.path == IN_MEMORY
        self._shared: SqliteSession | None = None
        self._busy = asyncio.Lock()
        # The run whose transaction holds the write lock, and a signal for when that changes.
        self._holder: str | None = None
        self._holder_changed = asyncio.Event()

    async def run(self, run_id: str, request: Request) -> Any:
        async with self._turn(run_id, exclusive=request.writes or self._in_memory):
            session = self._shared_session()
            session.before_waiting = lambda: self._refuse_holder(run_id)
            return await session.run_alone(request)

    @asynccontextmanager
    async def reserve(self, run_id: str) -> AsyncIterator[SqliteSession]:
        if self._settings.read_only:
            with closing(SqliteSession(self._name, self._settings)) as session:
                yield session
            return
        async with self._turn(run_id, exclusive=True):
            self._set_holder(run_id)
        try:
            if self._in_memory:
                yield self._shared_session()
            else:
                with closing(SqliteSession(self._name, self._settings)) as session:
                    yield session
        finally:
            self._set_holder(None)

    async def close(self) -> None:
        async with self._busy:
            if self._shared:
                self._shared.close()

    def _shared_session(self) -> SqliteSession:
        if self._shared and self._shared.moved:
            self._shared.close()
            self._shared = None
        self._shared = self._shared or SqliteSession(self._name, self._settings)
        return self._shared

    @asynccontextmanager
    async def _turn(self, run_id: str, *, exclusive: bool) -> AsyncIterator[None]:
        """Wait for the shared connection and, if exclusive, for any run's transaction to end."""
        while True:
            async with self._busy:
                if not exclusive or self._holder is None:
                    yield
                    return
                self._refuse_holder(run_id)
                changed = self._holder_changed
            try:
                async with asyncio.timeout(self._settings.timeout):
                    await changed.wait()
            except TimeoutError:
                raise still_locked(self._settings) from None

    def _set_holder(self, run_id: str | None) -> None:
        self._holder = run_id
        self._holder_changed.set()
        self._holder_changed = asyncio.Event()

    def _refuse_holder(self, run_id: str) -> None:
        if self._holder == run_id:
            raise ActionError(
                f'This run\'s own transaction has locked the connection "{self._name}" until the run ends. '
                'Give this step "transaction: true" as well, or use another database.'
            )


class Databases:
    """The service `sql.connections`."""

    def __init__(self, settings: Settings) -> None:
        built_in = {"default": Connection(settings.path), "memory": Connection(IN_MEMORY)}
        self._databases = {
            name: Database(name, connection) for name, connection in (built_in | settings.connections).items()
        }

    async def run(self, connection: str, run_id: str, request: Request) -> Any:
        return await choose("sql", self._databases, connection).run(run_id, request)

    def reserve(self, connection: str, run_id: str) -> AbstractAsyncContextManager[SqliteSession]:
        return choose("sql", self._databases, connection).reserve(run_id)

    async def aclose(self) -> None:
        for database in self._databases.values():
            await database.close()
