"""One run, from its first event to result.json."""

from __future__ import annotations

import asyncio
import contextvars
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property, partial
from pathlib import Path
from time import perf_counter
from typing import TYPE_CHECKING, Any

from attrs import frozen

from fishtools_sdk import Ui, __version__
from fishtools_sdk._markers import secret_listener
from fishtools_sdk._supplied import asker
from fishtools_sdk.words import context_with_language, phrase

from ..cancellation import Waker, settle
from ..errors import Failure
from ..events import FORMAT_VERSION, CallId, RunEnded, RunError, RunOrigin, RunStarted, RunStopping, notice
from ..records.masking import Masker
from ..records.record import Record
from ..runtime.plugin_set import PluginSet
from ..runtime.services import ServiceHost
from ..values import JsonObject
from ..workflow.engine.engine import Engine
from ..workflow.language.outcome import Outcome, failed
from ..workflow.language.templates import Names
from .calls import RunCalls, record_service
from .planning import Planned
from .step import RunStep, current_step

if TYPE_CHECKING:
    from fishtools_sdk.questions import Answer

    from ..host.activation import Activation
    from ..process.loans import Lender
    from ..records.run_summary import ResultJson
    from .caching.run_cache import RunCache
    from .questions import Attendant, Questions
    from .resuming.resumption import Resumption

current_run: contextvars.ContextVar[Run | None] = contextvars.ContextVar("current_run", default=None)
_attendant: contextvars.ContextVar[Attendant | None] = contextvars.ContextVar("attendant", default=None)


@contextmanager
def attended_by(attendant: Attendant | None) -> Iterator[None]:
    """Say who is there for the questions of the runs that start inside this block, and of those that they start."""
    token = _attendant.set(attendant)
    try:
        yield
    finally:
        _attendant.reset(token)


class RunResult:
    """How a run ended. `output` holds real values. `record` is result.json's object, with secrets masked."""

    __slots__ = ("output", "record")

    def __init__(self, output: dict[str, Any], record: Mapping[str, Any]) -> None:
        self.output = output
        self.record = dict(record)

    @property
    def status(self) -> str:
        return str(self.record["status"])

    @property
    def error(self) -> dict[str, Any] | None:
        error: dict[str, Any] | None = self.record["error"]
        return error

    @property
    def reason(self) -> str | None:
        reason: str | None = self.record["reason"]
        return reason

    @property
    def run_id(self) -> str:
        return str(self.record["runId"])

    @property
    def run_dir(self) -> Path:
        return Path(self.record["runDir"])

    def __repr__(self) -> str:
        return f"RunResult(status={self.status!r}, output={self.record['output']!r}, error={self.error!r})"


@frozen(slots=False, eq=False, repr=False)
class Prepared:
    """All that a run needs, checked and loaded."""

    planned: Planned
    inputs: JsonObject
    masker: Masker
    start_dir: Path
    origin: RunOrigin
    facts: Names
    resumption: Resumption | None = None
    ui: Callable[[RunStep], Ui] | None = None


class Run:
    """A run in flight. `before_result` may dispose services, and `after` lets go of what the run held."""

    def __init__(
        self,
        prepared: Prepared,
        plugins: PluginSet,
        record: Record,
        services: ServiceHost,
        note_state: Callable[[Activation, Masker], None],
        before_result: Callable[[], Awaitable[list[Exception]]],
        after: Callable[[Run], Awaitable[None]],
        notices: list[str],
        offload: Callable[[Callable[[], None]], Awaitable[None]],
    ) -> None:
        self._offload = offload
        plan = self.plan = prepared.planned.plan
        self.id = record.run_id
        self.workflow = plan.workflow.id
        self.record = record
        self.masker = record.masker
        self._services = frozenset(prepared.planned.services)
        self._prepared = prepared
        self._note_state = note_state
        self._plugins = plugins
        self._calls = RunCalls(
            plan, plugins, record, prepared.start_dir, services, self._own_service_changed, prepared.ui
        )
        reused = prepared.resumption.outcomes if prepared.resumption else {}
        self._calls.read_again |= prepared.resumption.read_again if prepared.resumption else {}
        self._engine = Engine(plan, self._calls, record, prepared.start_dir, reused)
        self._engine.facts = prepared.facts
        self._cache: RunCache | None = None
        if plan.caches:
            from .caching.run_cache import LaunchFacts, RunCache

            launch = LaunchFacts(
                plan, prepared.start_dir, bool(prepared.origin.no_cache), prepared.resumption
            )
            self._cache = self._engine.cache = RunCache(plugins, launch, record)
        self._cancellations = 0
        self._attendant = _attendant.get()
        self._crashed: Activation | None = None
        record.on_broken = self._engine.abort
        # A fresh context: a run that a step starts is not part of that step.
        life = self._live(before_result, after, notices)
        self._task = asyncio.create_task(life, name=f"run {self.id}", context=context_with_language())

    def cancel(self) -> None:
        """Ask the run to end. A second call ends its grace period, and its `finally` steps."""
        self._cancel(None)

    def stop(self, user: str, *, force: bool) -> None:
        """Interrupt the run for a person. Only `force` ends its grace period, however many people ask."""
        self._calls.interrupted = True
        while self._cancellations <= force:
            self._cancel(user)

    def _cancel(self, user: str | None) -> None:
        def tell(event: RunStopping) -> None:
            if not self.record.progress.ended:
                self.record.emit(event)

        if self._cancellations < 2:
            # Through the loop, since a listener may cancel in the middle of an event, or before the first.
            self._calls.loop.call_soon(tell, RunStopping(user, force=self.cancelled))
        self._cancellations += 1
        self.pause(False)
        self._engine.cancel.request()
        if self._cancellations > 1:
            self._engine.force.request()
            self._calls.grace.end()

    def interrupt(self) -> None:
        """Cancel as Ctrl-C does: the run's programs get INT before TERM."""
        self.note_interrupt()
        self.cancel()

    def note_interrupt(self) -> None:
        self._calls.interrupted = True

    def pause(self, is_paused: bool) -> None:
        """Stand still as a suspended process would: programs go on, and no step starts. Cancelling ends this."""
        pause = self._calls.pause
        self._calls.pause = (pause or Waker()) if is_paused else None
        if pause and not is_paused:
            pause()

    @property
    def has_abandoned_call(self) -> bool:
        """Whether a call ignored its cancellation, and may be running still."""
        return self._calls.has_abandoned_call

    def lend_input(self, lender: Lender) -> None:
        """Let the run's interactive programs have a stdin."""
        self._calls.lender = lender

    def cancel_once(self) -> None:
        if not self.cancelled:
            self.cancel()

    @cached_property
    def questions(self) -> Questions:
        from .questions import Questions

        return Questions(self.record, self._attendant)

    async def _ask(
        self,
        message: str,
        fields: JsonObject,
        wait: bool,
        call: CallId | None = None,
        worker: str | None = None,
    ) -> Answer:
        if call is None and (step := current_step.get()):
            call = step.id
        return await self.questions.ask(message, fields, wait, call, worker)

    @property
    def cancelled(self) -> bool:
        return bool(self._cancellations)

    @property
    def done(self) -> bool:
        return self._task.done()

    async def wait(self) -> RunResult:
        """Giving up on this wait leaves the run alone."""
        return await asyncio.shield(self._task)

    async def own(self) -> RunResult:
        """Wait as the run's owner: if this is cancelled, so is the run, and its record is completed first."""
        try:
            return await self.wait()
        except asyncio.CancelledError:
            import anyio

            # This is how Ctrl-C arrives under asyncio.run.
            if not self.cancelled:
                self.interrupt()
            with anyio.CancelScope(shield=True):
                await settle(self._task)
            raise

    async def _live(
        self,
        before_result: Callable[[], Awaitable[list[Exception]]],
        after: Callable[[Run], Awaitable[None]],
        notices: list[str],
    ) -> RunResult:
        current_run.set(self)
        _attendant.set(self._attendant)
        asker.set(self._ask)
        secret_listener.set(self.record.keep_secret)
        self._calls.keep_context()
        started = perf_counter()
        try:
            try:
                self._announce(notices)
                run_id = self._prepared.origin.kept_run_id or self.id
                outcome = await self._engine.run(self._prepared.inputs, run_id, self.record.folder)
            except Exception as error:
                outcome = failed(error)
            outcome = self._engine.with_fatal(outcome)
            assert outcome.status != "skipped"
            errors = [*await self._calls.close(outcome.status), *await before_result()]
            new = (error for error in errors if not any(known.stems_from(error) for known in outcome.errors))
            outcome = outcome.after_cleanup(*map(RunError.of, new))
            if self._cache:
                await self._cache.close(self._engine.with_fatal(outcome).status in ("succeeded", "stopped"))
            return await self._finish(self._engine.with_fatal(outcome), perf_counter() - started)
        finally:
            self.record.close()
            await after(self)

    def _announce(self, notices: list[str]) -> None:
        prepared, workflow = self._prepared, self._prepared.planned.plan.workflow
        self._engine.note_secrets(workflow, "", prepared.inputs)
        loaded = self._plugins.loaded
        self.record.emit(
            RunStarted(
                FORMAT_VERSION,
                __version__,
                project=str(self._plugins.catalog.project.root),
                run_dir=str(self.record.folder),
                workflow=workflow.id,
                title=workflow.title,
                start_dir=str(prepared.start_dir),
                plugins={id: loaded[id].manifest.version for id in prepared.planned.plugins},
                inputs=prepared.inputs,
                origin=prepared.origin,
            )
        )
        for message in notices:
            self.record.emit(notice(message))
        for event in prepared.resumption.events if prepared.resumption else ():
            self.record.emit(event)

    async def _finish(self, outcome: Outcome, seconds: float) -> RunResult:
        fatal = self._engine.fatal
        self.record.emit(
            RunEnded(
                outcome.status,
                round(seconds * 1000, 3),
                outcome.output or {},
                (outcome.output and self._engine.display) or None,
                outcome.reason or None,
                outcome.error,
                tuple(outcome.other_errors),
            )
        )
        lost = self._engine.fatal if self._engine.fatal is not fatal else None
        self.record.seal()
        if self.record.has_late_secrets:
            try:
                await self._offload(self.record.mask_again)
            except OSError as error:
                lost = RunError.of(self.record.failure(error))
        summary = self.record.summary()
        try:
            await self._offload(partial(self.record.write_result, _with_lost_record(summary, lost)))
        except OSError as error:
            lost = RunError.of(self.record.failure(error))
        return RunResult(outcome.output or {}, _with_lost_record(summary, lost))

    def _own_service_changed(self, activation: Activation) -> None:
        crashed = activation.service.scope == "run" and activation.was_ready and activation.culprit
        if crashed and (self._crashed is activation or not self._engine.fatal):
            self._crashed = activation
            # The error of a crashed task is known only once the service has ended.
            known = activation.state == "failed" or activation.error
            vague = Failure(phrase("The service {service} failed", service=activation.service))
            self._engine.abort(activation.failure if known else vague, refining=True)
        self._note_state(activation, self.record.masker)
        self.service_changed(activation)

    def uses(self, service: str) -> bool:
        return service in self._services and not self.record.closed

    def service_changed(self, activation: Activation) -> None:
        record_service(self.record, activation)


def _with_lost_record(summary: ResultJson, lost: RunError | None) -> ResultJson:
    """A run whose record could not be completed has failed, even at its very end."""
    if lost is None or (summary["error"] and summary["error"]["message"] == lost.message):
        return summary
    error = lost.as_json()
    if summary["error"]:
        return {**summary, "otherErrors": [*summary["otherErrors"], error]}
    return {**summary, "status": "failed", "error": error}
