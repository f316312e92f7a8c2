"""One life of one service, from its start to its dispose, in the one task that owns it.

The same task enters and leaves the provider, so a provider can hold a task group across its `yield`.
"""

from __future__ import annotations

import asyncio
import contextvars
import os
import time
from collections import ChainMap
from collections.abc import AsyncGenerator, Callable, Iterable, Mapping, Sequence
from itertools import islice
from typing import Any, Literal, Protocol, TypedDict, get_args

from fishtools_sdk.words import listed, phrase, rewritten, term

from ..cancellation import Waker
from ..errors import OwnError, message_of
from ..graphs import reachable
from ..manifest import Service
from ..values import JsonObject, as_text, plain

State = Literal["pending", "starting", "ready", "stopping", "stopped", "failed"]
ScopeOutcome = Literal["succeeded", "stopped", "failed", "cancelled"]
ConnectionState = Literal["idle", "connecting", "connected", "failed"]

# How long a provider has to unwind once its deadline has cancelled it.
UNWIND_SECONDS = 1.0
MOST_ROWS = 1000
_LONGEST_CAUSE = 1000


class ConnectionStatus(TypedDict):
    state: ConnectionState
    cause: str | None
    since: str


class ServiceFailed(OwnError):
    def __init__(self, service: Service, happened: str, cause: BaseException | None = None) -> None:
        told = phrase("The service {service} {happened}", service=service, happened=happened)
        super().__init__(phrase("{label}: {text}", label=told, text=message_of(cause)) if cause else told)
        self.__cause__ = cause


class OwningScope(Protocol):
    """The scope that an activation lives in."""

    outcome: ScopeOutcome | None

    @property
    def context(self) -> contextvars.Context: ...

    @property
    def added_variables(self) -> dict[str, str]: ...

    def timeout(self, name: Literal["service_start", "service_dispose"]) -> float: ...

    def activate(self, name: str) -> Activation | None: ...

    def changed(self, activation: Activation) -> None: ...

    def create_provider(self, activation: Activation) -> AsyncGenerator[Any, None]: ...

    def fill_slot(self, name: str, value: object) -> None: ...

    def empty_slot(self, name: str) -> None: ...


class Activation:
    """Also the `Scope` that a provider is given, so an old provider can only ever fail its own activation."""

    def __init__(self, scope: OwningScope, service: Service, previous: Activation | None) -> None:
        self.scope = scope
        self.service = service
        self.state: State = "pending"
        self.outcome: ScopeOutcome | None = None
        self.error: ServiceFailed | None = None
        # The activation whose failure ends this one; itself, if it is the one that broke.
        self.culprit: Activation | None = None
        self.was_ready = False
        self.dispose_error: ServiceFailed | None = None
        self.ending = False
        # False while only starts that failed have asked for this service; it is then rolled back with them.
        self.wanted = False
        self.needs: list[Activation] = []
        self.dependents: set[Activation] = set()
        # For each call that holds this service, how to interrupt it.
        self.users: set[Callable[[], object]] = set()
        self.rows: Sequence[JsonObject] = ()
        self.problems: Sequence[str] = ()
        self.connections: dict[str, ConnectionStatus] = {}
        # For a connection's name and cause, which outlast the run whose secrets they may hold.
        self.mask: Callable[[str], str] = str
        self.on_report: Callable[[], None] | None = None
        self.settled = Waker()
        self.ended = Waker()
        self._previous = previous
        self._unready = 0
        self._wake = Waker()
        self._timer: asyncio.TimerHandle | None = None
        self._overdue: ServiceFailed | None = None
        self._interrupted = False
        self._task = asyncio.create_task(
            self._own(), name=f"service {service.name}", context=scope.context.copy()
        )

    def stop(self, outcome: ScopeOutcome) -> None:
        """Ask for a dispose, which waits for the consumers."""
        if self.ending:
            return
        self.ending = True
        self.outcome = outcome
        if self.state == "starting":
            self._cancel_provider()
        self._wake()

    @property
    def environment(self) -> Mapping[str, str]:
        return ChainMap(os.environ, self.scope.added_variables)

    def fail(self, error: BaseException) -> None:
        if not self.ending:
            self.error = ServiceFailed(self.service, "failed", error)
            self._crash()

    def report(self, rows: Iterable[Mapping[str, Any]], problems: Iterable[str] = ()) -> None:
        if self.ended.future.done():
            return
        self.rows = [
            {name: as_text(cell) if type(cell) in (dict, list) else cell for name, cell in row.items()}
            for row in plain(list(islice(rows, MOST_ROWS)))
        ]
        self.problems = list(map(str, islice(problems, MOST_ROWS)))
        if self.on_report:
            self.on_report()

    def report_connection(self, name: str, state: ConnectionState, cause: str = "") -> None:
        if state not in get_args(ConnectionState):
            raise ValueError(
                phrase(
                    '"{state}" is not a state of a connection: {connectionstate}',
                    state=state,
                    connectionstate=listed(get_args(ConnectionState)),
                )
            )
        name = self.mask(name)
        reason = rewritten(self.mask(cause), lambda text: text[:_LONGEST_CAUSE]) if cause else None
        known = self.connections
        last = known.get(name)
        if self.ended.future.done() or (last and (last["state"], last["cause"]) == (state, reason)):
            return
        # A retry, or an attempt that was cancelled because its sibling failed, has mended nothing.
        if last and last["state"] == "failed" and state in ("idle", "connecting"):
            return
        if not last and len(known) >= MOST_ROWS:
            del known[min(known, key=lambda other: known[other]["state"] == "failed")]
        known[name] = {
            "state": state,
            "cause": reason,
            "since": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()),
        }
        if self.on_report:
            self.on_report()

    def release(self, user: Callable[[], object]) -> None:
        self.users.discard(user)
        if self.ending:
            self._wake()

    def _crash(self) -> None:
        """Fail this service and its dependents at once, so that none of them is handed out again."""
        for activation in reachable([self], lambda activation: activation.dependents):
            activation.culprit = activation.culprit or self.culprit or self
            activation.stop("failed")
            if activation.state == "ready":
                activation.outcome = "failed"
                activation._become("stopping")
            for interrupt in list(activation.users):
                interrupt()

    def _become(self, state: State) -> None:
        self.state = state
        self.scope.changed(self)

    async def _own(self) -> None:
        try:
            if provider := await self._start():
                while not self.ending:
                    await self._next_wake()
                await self._outlast_consumers()
                await self._dispose(provider)
        finally:
            self._end()

    async def _start(self) -> AsyncGenerator[Any, None] | None:
        if self._previous:
            # The old and the new never overlap.
            await asyncio.shield(self._previous.ended.future)
            self._previous = None
        for name in () if self.ending else self.service.injects:
            need = self.scope.activate(name)
            if need and need.ending:
                self.culprit = need.culprit or need
                self._crash()
            elif need:
                self.needs.append(need)
                need.dependents.add(self)
                self._unready += need.state != "ready"
        while self._unready and not self.ending:
            await self._next_wake()
        if self.ending:
            return None
        self._become("starting")
        # A hold's start is its wait, which may rightly take days.
        if self.service.start_timeout or self.service.hold is None:
            self._set_deadline(
                term("service", "start"), self.service.start_timeout or self.scope.timeout("service_start")
            )
        try:
            provider = self.scope.create_provider(self)
            value = await anext(provider)
        except BaseException as error:
            if isinstance(error, StopAsyncIteration):
                self.error = ServiceFailed(
                    self.service, phrase("failed to start: its provider returned without a yield")
                )
            elif not (self.ending and isinstance(error, asyncio.CancelledError)):
                self.error = ServiceFailed(self.service, phrase("failed to start"), error)
            self.error = self._overdue or self.error
            return None
        finally:
            self._clear_deadline()
        self.error = self._overdue or self.error
        if not self.ending:
            self._publish(value)
        return provider

    def _publish(self, value: Any) -> None:
        self.scope.fill_slot(self.service.name, value)
        self.was_ready = True
        self._become("ready")
        self.settled()
        for dependent in self.dependents:
            dependent._unready -= 1
            dependent._wake()

    async def _next_wake(self) -> None:
        self._wake = Waker()
        try:
            if not self._interrupted:
                return await self._wake.future
            import anyio

            # An anyio group goes on cancelling until the provider leaves it, but the consumers must go first.
            with anyio.CancelScope(shield=True):
                await self._wake.future
        except asyncio.CancelledError:
            # The provider's task group cancels its owner when a background task crashes.
            self._interrupted = True
            self._crash()

    async def _outlast_consumers(self) -> None:
        assert self.outcome
        for dependent in list(self.dependents):
            dependent.stop(self.outcome)
        while self.dependents or self.users:
            await self._next_wake()
        if self.scope.outcome == "failed":
            self.outcome = "failed"
        if self.state != "stopping":
            self._become("stopping")

    async def _dispose(self, provider: AsyncGenerator[Any, None]) -> None:
        self._overdue = None
        self._set_deadline(term("service", "dispose"), self._dispose_timeout)
        try:
            await anext(provider)
            await provider.aclose()
            self.dispose_error = ServiceFailed(
                self.service, phrase("failed to dispose: its provider yields twice")
            )
        except StopAsyncIteration:
            pass
        except BaseException as error:
            if self._interrupted and self.error is None:
                self.error = ServiceFailed(self.service, "crashed", error)
            else:
                self.dispose_error = ServiceFailed(self.service, phrase("failed to dispose"), error)
        self.dispose_error = self._overdue or self.dispose_error

    @property
    def _dispose_timeout(self) -> float:
        return self.service.dispose_timeout or self.scope.timeout("service_dispose")

    def _set_deadline(self, verb: str, seconds: float) -> None:
        def expire() -> None:
            self._overdue = ServiceFailed(
                self.service, phrase("did not {verb} within {seconds:g} s", verb=verb, seconds=seconds)
            )
            self.ending, self.outcome = True, self.outcome or "failed"
            self._cancel_provider(UNWIND_SECONDS)
            if verb == "start":
                self._crash()

        self._timer = asyncio.get_running_loop().call_later(seconds, expire)

    def _clear_deadline(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None

    def _cancel_provider(self, patience: float | None = None) -> None:
        def abandon() -> None:
            self.dispose_error = ServiceFailed(
                self.service, phrase("ignored its cancellation, and was abandoned")
            )
            self.error = self._overdue or self.error
            self._task.cancel()
            self._end()

        if self._task is not asyncio.current_task():
            self._clear_deadline()
            self._task.cancel()
            wait = patience or self._dispose_timeout
            self._timer = asyncio.get_running_loop().call_later(wait, abandon)

    def _end(self) -> None:
        if self.ended.future.done():
            return
        self._clear_deadline()
        self.ending = True
        if self._interrupted and not self.error:
            self.error = ServiceFailed(self.service, phrase("crashed: its task was cancelled"))
        if self.error and not self.culprit:
            self._crash()
        for dependent in list(self.dependents):
            dependent.stop(self.outcome or "failed")
        self.scope.empty_slot(self.service.name)
        self.rows, self.problems, self.connections = (), (), {}
        self._become("failed" if self.error or self.dispose_error or self.culprit else "stopped")
        # It refers back to this activation, which would then wait for a full garbage collection.
        self.on_report = None
        self.settled()
        self.ended()
        rolling_back = not self.wanted or not self.was_ready
        for need in self.needs:
            need.dependents.discard(self)
            need.wanted |= not rolling_back
            if not need.wanted and not need.dependents:
                need.stop("failed")
            need._wake()
        self.needs = []

    @property
    def failure(self) -> ServiceFailed:
        """Why the service cannot be used. A crash's own error is known only once its culprit has ended."""
        culprit = self.culprit or self
        if self.error or culprit is self:
            return self.error or self.dispose_error or ServiceFailed(self.service, phrase("was stopped"))
        cause = culprit.error or ServiceFailed(culprit.service, "failed")
        return ServiceFailed(
            self.service, phrase("lost {name}, which it needs", name=culprit.service.name), cause
        )

    @property
    def errors(self) -> list[ServiceFailed]:
        """Everything that went wrong with a failed activation."""
        failure = self.failure
        return list(dict.fromkeys((failure, self.dispose_error or failure)))
