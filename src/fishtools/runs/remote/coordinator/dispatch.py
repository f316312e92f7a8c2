"""Hands a run's calls to their executors, and sees each through to its outcome."""

from __future__ import annotations

import asyncio
import itertools
from typing import Any

from attrs import evolve

from fishtools_sdk.executors import Channel, WorkerBundle
from fishtools_sdk.words import phrase

from ....cancellation import LAST_CHANCE_SECONDS, Cancel, Interrupted, settle
from ....errors import Failure
from ....events import Logged, RunError, StepDispatched, Traces
from ....host.scope import ServiceHold, failure_of
from ....runtime.plugin_set import PluginSet
from ....schema.preparing import Preparer
from ....schema.shape import ANY, Shape
from ....workflow.engine.handover import Handover
from ....workflow.language.outcome import CANCELLED, Outcome, failed
from ....workflow.language.plan import Plan
from ...context import RunContext
from ...holding import turns_of
from ...step import current_holds
from ..orders import CancelCall, CloseRun, ForceRun, RunEnding
from .link import link_to
from .provisioning import Provisioner
from .visit import Visit

# What a worker's answer may take, beyond the time that its work is allowed.
_ANSWER_SECONDS = LAST_CHANCE_SECONDS + 2


class Dispatcher:
    def __init__(self, calls: RunContext, plan: Plan, plugins: PluginSet) -> None:
        self.calls = calls
        self.provisioner = Provisioner(calls, plan, plugins)
        self.numbers = itertools.count()
        self._plugins = plugins
        self._prepare = Preparer(calls.start_dir, calls.record.keep_secret).prepare
        self._shapes: dict[str, Shape] = {}
        self._visits: dict[int, Visit] = {}

    async def hand_over(self, handover: Handover) -> Outcome:
        service, id, call = handover.service, handover.id, None
        if held := current_holds.get():
            handover = evolve(handover, turns=turns_of(held))
        scope = self.calls.step_scope()
        with handover.cancel.child() as own:
            hold = ServiceHold(scope, [service], own)
            try:
                call = _DispatchedCall(self, handover, self._options(service, handover.options), own)
                await hold.ready()
                outcome = await call.through(scope.value(service))
            except Interrupted:
                outcome = CANCELLED
            except Exception as error:
                outcome = failed(error, id.call_path, id.action)
            finally:
                broken = hold.broken
                hold.release()
        if broken and outcome.status == "cancelled":
            outcome = failed(await failure_of(broken), id.call_path, id.action)
        assert outcome.status != "skipped"
        errors = await scope.close(outcome.status)
        outcome = outcome.after_cleanup(*(RunError.of(error, id.call_path) for error in errors))
        return evolve(outcome, traces=call.traces if call else None)

    def _options(self, service: str, given: Any) -> Any:
        if service not in self._shapes:
            declared = self._plugins.catalog.services.get(service)
            self._shapes[service] = (
                Shape(declared.executor_options) if declared and declared.executor_options else ANY
            )
        options = self._prepare(given, self._shapes[service])
        if mismatch := self._shapes[service].mismatch(options):
            raise Failure(mismatch.at(phrase("The runOn option")))
        return options

    async def visit(self, channel: Channel, handover: Handover) -> Visit:
        link = link_to(channel)
        if id(link) not in self._visits:
            await link.ready()
        if id(link) not in self._visits:
            self._visits[id(link)] = Visit(
                link, self.calls.record, self.provisioner.run_files, handover.abort
            )
            link.post(self.provisioner.opening())
        visit = self._visits[id(link)]
        await asyncio.shield(visit.opened.future)
        link.check()
        return visit

    async def close(self, outcome: RunEnding) -> list[Exception]:
        """Have the workers end the run's background processes, and dispose its services."""
        await self.provisioner.close()
        visits, timeouts = self._visits.values(), self._plugins.timeouts
        for visit in visits:
            visit.link.post(CloseRun(self.calls.record.run_id, outcome, visit.cached_secrets()))
        awaited = [visit for visit in visits if not visit.is_silent]
        closing = asyncio.gather(*(visit.closed.future for visit in awaited))
        await settle(
            closing, self.calls.grace.over, timeout=timeouts.grace + timeouts.service_dispose, first=True
        )
        await settle(closing, timeout=_ANSWER_SECONDS)
        for visit in awaited:
            if not visit.closed.future.done():
                visit.close_errors = [
                    Failure(
                        phrase("The worker {name} did not answer when the run ended", name=visit.link.name)
                    )
                ]
        for visit in visits:
            visit.leave()
        return [error for visit in visits for error in visit.close_errors]


class _DispatchedCall:
    """The RemoteCall that an executor is given."""

    def __init__(self, dispatcher: Dispatcher, handover: Handover, options: Any, cancel: Cancel) -> None:
        self.options = options
        self.traces: Traces | None = None
        self._dispatcher = dispatcher
        self._handover = handover
        self._cancel = cancel
        self._record = dispatcher.calls.record
        self._is_bundled = False
        self._outcome: Outcome | None = None
        self._away: tuple[Visit, int] | None = None
        self._was_sent = False
        self._timers: list[asyncio.TimerHandle] = []

    async def through(self, executor: Any) -> Outcome:
        if self._cancel.requested:
            return CANCELLED
        self._task = asyncio.create_task(executor.execute(self))
        self._cancel.listen(self._interrupt)
        self._handover.force.listen(self._force)
        try:
            await asyncio.wait([self._task])
        finally:
            self._cancel.forget(self._interrupt)
            self._handover.force.forget(self._force)
            self._task.cancel()
            for timer in self._timers:
                timer.cancel()
        if self._task.cancelled() and self._cancel.requested:
            return self._outcome or CANCELLED
        if self._task.cancelled() or not (self._task.result() or self._outcome):
            raise Failure(phrase("The executor ended without running the call"))
        assert self._outcome
        return self._outcome

    def notify(self, message: str) -> None:
        self._record.emit(Logged(message, self._handover.id, audience="user"))

    async def bundle(self, target: str) -> WorkerBundle:
        self._is_bundled = True
        return await self._dispatcher.provisioner.bundle(self._handover.service, target, self.notify)

    async def run(self, channel: Channel, *, lane: str | None = None) -> bool:
        if self._was_sent:
            raise Failure(
                phrase('The executor tried to run a call twice. Only a step\'s "retry" may do that')
            )
        dispatcher, handover, id = self._dispatcher, self._handover, self._handover.id
        visit, number = await dispatcher.visit(channel, handover), next(dispatcher.numbers)
        order, sent = await dispatcher.provisioner.order_for(
            handover, number, visit, lane, is_bundled=self._is_bundled
        )
        visit.link.check()
        flight = visit.take_off(number, id.call_path, handover.abandon, sent)
        self._away, self._was_sent = (visit, number), True
        self.traces = Traces(channel.name)
        self._record.emit(StepDispatched(id, channel.name))
        visit.link.post(order)
        try:
            ended = await flight.ended
        except asyncio.CancelledError:
            visit.link.post(CancelCall(order.run, number))
            visit.land(number, "cancelled", None)
            raise
        finally:
            self._away = None
        self.traces = flight.traces or self.traces
        if isinstance(ended, Outcome) and ended.status == "cancelled" and not self._cancel.requested:
            ended = Failure(
                phrase("The worker {name} was lost: it was told to stop", name=channel.name),
                {"worker": channel.name},
            )
        if isinstance(ended, Failure):
            visit.land(number, "failed", RunError.of(ended, id.call_path))
            raise ended
        visit.land(number, "cancelled", None)
        self._outcome = ended or (CANCELLED if self._cancel.requested else None)
        self._was_sent = self._outcome is not None
        return self._was_sent

    def _interrupt(self) -> None:
        if self._away is None:
            if not self._was_sent:
                self._task.cancel()
            return
        visit, number = self._away
        visit.link.post(CancelCall(self._record.run_id, number, self._dispatcher.calls.interrupted))
        # Once it has answered, the worker keeps the time: a sub-workflow's `finally` may take long.
        self._give_up_after(self._dispatcher.calls.grace.seconds + _ANSWER_SECONDS, unless_heard=True)

    def _force(self) -> None:
        if self._away:
            self._away[0].link.post(ForceRun(self._record.run_id))
            self._give_up_after(_ANSWER_SECONDS, unless_heard=False)

    def _give_up_after(self, seconds: float, *, unless_heard: bool) -> None:
        def give_up() -> None:
            if self._away is None:
                return
            visit, flight = self._away[0], self._away[0].flights[self._away[1]]
            if not (unless_heard and flight.heard_cancel):
                visit.is_silent = True
                flight.abandon(flight.path)
                message = phrase(
                    "The worker {name} did not end the call in time. It may still be running",
                    name=visit.link.name,
                )
                action = self._handover.id.action
                flight.end(Outcome("cancelled", error=RunError.of(Failure(message), flight.path, action)))

        self._timers.append(asyncio.get_running_loop().call_later(seconds, give_up))
