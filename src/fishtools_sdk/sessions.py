"""A blocking database connection that asyncio can drive and cancel."""

import asyncio
import concurrent.futures
import contextlib
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, TypeVar

from ._errors import ActionError
from .records import Records
from .statements import Request, Statement

T = TypeVar("T")


def start_thread(work: Callable[[], T]) -> concurrent.futures.Future[T]:
    """Run work in a thread of its own: in a pool, calls that wait for a lock could starve its holder."""
    future: concurrent.futures.Future[T] = concurrent.futures.Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


class Session(ABC):
    """One connection. Its owner lets one call use it at a time. Failures are raised as ActionError."""

    begin_statement = "BEGIN"
    # Set while the call in progress is being cancelled.
    stopping = False

    @property
    @abstractmethod
    def in_transaction(self) -> bool: ...

    @abstractmethod
    def command(self, sql: str) -> None:
        """Run one fixed statement, such as COMMIT."""

    @abstractmethod
    def change(self, request: Request, statement: Statement) -> int:
        """Run a statement with each of its value sets, and count the rows that it changed."""

    @abstractmethod
    def fetch(self, request: Request, statement: Statement) -> Records:
        """Run a statement and read its rows."""

    @abstractmethod
    def interrupt(self) -> None:
        """From another thread, end the statement in progress. It is repeated until the work has ended."""

    def verify(self) -> None:  # noqa: B027
        """Raise if it is already certain that a commit would fail."""

    async def perform(self, work: Callable[[], T]) -> T:
        """Do blocking work. Cancelling interrupts it and waits for it, so the connection is free again."""
        running = start_thread(work)
        try:
            return await asyncio.wrap_future(running)
        except asyncio.CancelledError:
            self.stopping = True
            stopped = asyncio.wrap_future(start_thread(lambda: self._stop(running)))
            while not stopped.done():
                with contextlib.suppress(asyncio.CancelledError):
                    await asyncio.wait([stopped])
            self.stopping = False
            raise

    def _stop(self, running: concurrent.futures.Future[Any]) -> None:
        while not running.done():
            self.interrupt()
            concurrent.futures.wait([running], timeout=0.1)

    def stop_if_asked(self) -> None:
        if self.stopping:
            raise ActionError("The call was cancelled")

    def run(self, request: Request) -> Any:
        """Run a request's statements. Gives Records if it fetches, else Changes."""
        changed = 0
        for statement in request.statements:
            self.stop_if_asked()
            try:
                if request.fetch and statement is request.statements[-1]:
                    return self.fetch(request, statement)
                changed += self.change(request, statement)
            except ActionError as error:
                if len(request.statements) == 1:
                    raise
                message = f"The statement on line {statement.line} of the SQL: {error.message}"
                raise ActionError(message, error.details) from error.__cause__
        return {"changed": changed}

    async def run_alone(self, request: Request) -> Any:
        """Run a request outside any run's transaction: all of it takes effect, or none."""

        def work() -> Any:
            wrapped = request.needs_transaction
            if wrapped:
                self.command(self.begin_statement)
            output = self.run(request)
            if wrapped:
                self.stop_if_asked()
                self.command("COMMIT")
            elif self.in_transaction:
                raise ActionError(
                    "The SQL began a transaction and did not commit it, so it was rolled back. "
                    'To hold one over several steps, give each of them "transaction: true".'
                )
            return output

        try:
            return await self.perform(work)
        finally:
            await self.roll_back()

    async def roll_back(self) -> None:
        """End any open transaction. If the connection is lost, the database has done so itself."""
        if self.in_transaction:
            with contextlib.suppress(ActionError):
                await self.perform(lambda: self.command("ROLLBACK"))
