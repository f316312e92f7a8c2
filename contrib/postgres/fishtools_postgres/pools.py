"""A pool for each named database.

psycopg_pool is not used: it retries a wrong password until its timeout, and then hides the cause.
"""

import asyncio
from collections.abc import AsyncIterator
from concurrent.futures import Future
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from typing import Any

from fishtools_sdk import ActionError, Scope
from fishtools_sdk.connections import choose, connecting
from fishtools_sdk.sessions import start_thread
from fishtools_sdk.statements import Request
from fishtools_sdk.words import phrase

from .login import connection_parameters
from .session import PostgresSession
from .settings import Connection, Settings

_LOCK_CHECK_SECONDS = 0.5


def _close_unwanted(opening: Future[PostgresSession]) -> None:
    if not opening.exception():
        opening.result().close()


class Pool:
    def __init__(self, name: str, settings: Connection, scope: Scope) -> None:
        self._name = name
        self._settings = settings
        self._scope = scope
        scope.report_connection(name, "idle")
        self._idle: list[PostgresSession] = []
        # Transactions take no slot: runs that held them all could never make another call.
        self._slots = asyncio.Semaphore(settings.pool_size)
        self._transactions: dict[str, PostgresSession] = {}
        self._closed = False

    async def run(self, run_id: str, request: Request) -> Any:
        async with self._slots, self._borrow() as session:
            call = asyncio.create_task(session.run_alone(request))
            try:
                while not (await asyncio.wait([call], timeout=_LOCK_CHECK_SECONDS))[0]:
                    await self._refuse_own_lock(run_id, session)
                return call.result()
            finally:
                call.cancel()
                await asyncio.gather(call, return_exceptions=True)

    async def _refuse_own_lock(self, run_id: str, waiter: PostgresSession) -> None:
        """The server sees no deadlock in this, though the transaction cannot end before the call does."""
        if not (holder := self._transactions.get(run_id)):
            return
        blocked = False
        with suppress(ActionError):
            async with self._borrow() as observer:
                blocked = await observer.perform(lambda: observer.waits_for(waiter.pid, holder.pid))
        if blocked:
            raise ActionError(
                phrase(
                    'This call needs a lock that the run\'s own transaction holds on "{name}" until the run ends.'
                    ' Give this step "transaction: true" as well.',
                    name=self._name,
                )
            )

    @asynccontextmanager
    async def reserve(self, run_id: str) -> AsyncIterator[PostgresSession]:
        async with self._borrow() as session:
            self._transactions[run_id] = session
            session.span_calls()
            try:
                yield session
            finally:
                del self._transactions[run_id]

    @asynccontextmanager
    async def _borrow(self) -> AsyncIterator[PostgresSession]:
        session = await self._revive() or await self._connect()
        self._scope.report_connection(self._name, "connected")
        try:
            yield session
        finally:
            if session.loss:
                self._scope.report_connection(self._name, "failed", session.loss)
            session.volatile.lose()
            if session.reusable and not self._closed and len(self._idle) < self._settings.pool_size:
                self._idle.append(session)
            else:
                session.close()

    async def _revive(self) -> PostgresSession | None:
        if not self._idle:
            return None
        session = self._idle.pop()
        try:
            await session.perform(session.reset)
        except ActionError:
            session.close()
            # The other idle sessions are no younger, and trying each could take a timeout.
            self._close_idle()
            return None
        except BaseException:
            session.close()
            raise
        return session

    async def _connect(self) -> PostgresSession:
        with connecting(self._scope, self._name):
            parameters = connection_parameters(self._name, self._settings)
            opening = start_thread(lambda: PostgresSession(self._name, parameters))
            try:
                return await asyncio.wrap_future(opening)
            except asyncio.CancelledError:
                opening.add_done_callback(_close_unwanted)
                raise

    def _close_idle(self) -> None:
        while self._idle:
            self._idle.pop().close()

    def close(self) -> None:
        self._closed = True
        self._close_idle()


class Pools:
    """The service `postgres.pool`."""

    def __init__(self, settings: Settings, scope: Scope) -> None:
        connections = settings.connections or {"default": Connection()}
        self._pools = {name: Pool(name, connection, scope) for name, connection in connections.items()}

    async def run(self, connection: str, run_id: str, request: Request) -> Any:
        return await choose("postgres", self._pools, connection).run(run_id, request)

    def reserve(self, connection: str, run_id: str) -> AbstractAsyncContextManager[PostgresSession]:
        return choose("postgres", self._pools, connection).reserve(run_id)

    def close(self) -> None:
        for pool in self._pools.values():
            pool.close()
