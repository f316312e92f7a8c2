"""Runs a plan, and tells a recorder what happens. What each kind and option of a step does is in its own class."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import TYPE_CHECKING, Any, Literal

from attrs import evolve

from fishtools_sdk.words import phrase

from ...cancellation import Cancel, Interrupted
from ...errors import Failure
from ...events import CallId, Event, RunError, StepEnded, StepStarted, WorkflowEnded, WorkflowStarted
from ...manifest import Action
from ...schema.preparing import Preparer
from ...schema.shape import Shape
from ...values import JsonObject
from ..language.kinds.action import CallAction
from ..language.outcome import CANCELLED, SKIPPED, Outcome, as_output, failed
from ..language.plan import Attempt, Begin, Call, Plan, Proceed, SecretSources, Step, Wanted, Work, Workflow
from ..language.refs import values_at
from ..language.templates import CALLER, SECRETS, UNDOS, Names, resolve
from ..language.undoing import after_undoing
from .calls import Actions, Recorder, outcome_of

if TYPE_CHECKING:
    from ..language.kinds.workflow import CallWorkflow
    from ..language.plan import StepCache

_SECONDS_BETWEEN_PAUSES = 0.005


class Engine:
    """One run. Request `cancel` to end it, and `force` to end its `finally` steps too."""

    def __init__(
        self, plan: Plan, actions: Actions, record: Recorder, start_dir: Path, reused: dict[str, Outcome]
    ) -> None:
        self.plan = plan
        self.emit: Callable[[Event], None] = record.emit
        self.action: Callable[[str], Action] = actions.action
        self._actions = actions
        self._keep_secret = record.keep_secret
        self._large = record.masker.large
        self._prepare = Preparer(start_dir, record.keep_secret, copy=self._large.own).prepare
        # A worker starts relative paths from its own folder.
        self._prepare_for_worker = Preparer(None, record.keep_secret).prepare
        self._find_secrets = Preparer(None, record.keep_secret, defaults=False).prepare
        self._reused = reused
        self._input_shapes = {path: Shape(workflow.inputs) for path, workflow in plan.workflows.items()}
        self._abandoned: list[str] = []
        self._next_pause = perf_counter() + _SECONDS_BETWEEN_PAUSES
        self.cancel = Cancel()
        self.force = Cancel()
        self.fatal: RunError | None = None
        # What every workflow of the run can read beside its own values: env, project, and more fields of `run`.
        self.facts: Names = {}
        self._masker = record.masker
        # Set for a plan that has a step with `cache`.
        self.cache: StepCache | None = None

    async def run(self, inputs: JsonObject, run_id: str, run_dir: Path) -> Outcome:
        run = self.facts.get("run", {}) | {"id": run_id, "dir": str(run_dir), "status": "running"}
        return await self._workflow(self.plan.workflow, inputs, run, "", self.cancel)

    def abort(self, error: BaseException, *, refining: bool = False) -> None:
        """Fail the run, whatever `retry` and `allowFailure` say. `refining` replaces an earlier, vaguer error."""
        if refining or self.fatal is None:
            self.fatal = RunError.of(error)
        self.cancel.request()

    def with_fatal(self, outcome: Outcome) -> Outcome:
        if self.fatal is None or any(error.stems_from(self.fatal.chain[0]) for error in outcome.errors):
            return outcome
        if outcome.status == "failed":
            return outcome.after_cleanup(self.fatal)
        return Outcome("failed", error=self.fatal, other_errors=outcome.errors)

    @property
    def display(self) -> JsonObject | None:
        """How to show the run's output. That of a single call is its action's."""
        workflow = self.plan.workflow
        return workflow.display if workflow.file else workflow.steps[0].body.display(self)

    # Workflows and lists

    async def _workflow(
        self,
        workflow: Workflow,
        inputs: JsonObject,
        run: JsonObject,
        path: str,
        cancel: Cancel,
        caller: Call | None = None,
    ) -> Outcome:
        self.emit(WorkflowStarted(workflow.id, path or None))
        started = perf_counter()
        names: Names = {**self.facts, "inputs": inputs, "vars": {}, "steps": {}, "run": {"error": None} | run}
        names[SECRETS], names[UNDOS] = self._masker, {}
        names[CALLER] = caller
        outcome = self._work_out_vars(workflow, names, path)
        work = partial(self._all_steps, workflow, names, run, path, outcome)
        if not workflow.holds:
            outcome = await work(cancel)
        elif outcome is None:
            # Without its hold not even `finally` runs, since it could clean up under the holder.
            outcome = await self._under_holds(workflow, names, path, cancel, work)
        if not path:
            outcome = self.with_fatal(outcome)
        self.emit(WorkflowEnded(workflow.id, outcome.status, _milliseconds_since(started), path or None))
        return outcome

    async def _under_holds(
        self, workflow: Workflow, names: Names, path: str, cancel: Cancel, work: Work
    ) -> Outcome:
        from ..language.options.hold import wanted_by

        try:
            wanted = wanted_by(workflow.holds, names)
        except Failure as error:
            return failed(
                Failure(phrase("The hold of {id}: {error}", id=workflow.id, error=error)), path or None
            )
        caller = CallId(path, path.rpartition("/")[2].partition("[")[0], workflow=workflow.id)
        return await self.holding(wanted, caller, cancel, work)

    async def _all_steps(
        self,
        workflow: Workflow,
        names: Names,
        run: JsonObject,
        path: str,
        outcome: Outcome | None,
        cancel: Cancel,
    ) -> Outcome:
        """The steps, unless there is an `outcome` already, then the undos and `finally`."""
        prefix = path and path + "/"
        outcome = outcome or await self.sequence(workflow, workflow.steps, names, prefix, cancel)
        if outcome is None:
            try:
                outcome = Outcome("succeeded", as_output(resolve(workflow.outputs, names), self._large))
            except Failure as error:
                outcome = failed(
                    Failure(phrase("The outputs of {id}: {error}", id=workflow.id, error=error)), path or None
                )
        if names[UNDOS]:
            outcome = await after_undoing(self.with_fatal(outcome), names)
        if workflow.final_steps:
            for step in workflow.steps:
                names["steps"].setdefault(step.id, {"status": "skipped", "error": None})
            so_far = self.with_fatal(outcome)
            names["run"] = run | {"status": so_far.status, "error": so_far.readable_error()}
            ending = await self.sequence(workflow, workflow.final_steps, names, prefix, self.force)
            if ending is not None:
                outcome = ending if outcome.status == "succeeded" else outcome.after_cleanup(*ending.errors)
        return outcome

    def _work_out_vars(self, workflow: Workflow, names: Names, path: str) -> Outcome | None:
        self.note_secrets(workflow, "$env", names.get("env"))
        for name, template in workflow.vars.items():
            try:
                names["vars"][name] = as_output({name: resolve(template, names)}, self._large)[name]
            except Failure as error:
                return failed(
                    Failure(
                        phrase(
                            "vars.{name} of {workflow}: {error}", name=name, workflow=workflow.id, error=error
                        )
                    ),
                    path or None,
                )
            self.note_secrets(workflow, "$vars", {name: names["vars"][name]})
        return None

    async def sequence(
        self, workflow: Workflow, steps: Iterable[Step], names: Names, prefix: str, cancel: Cancel
    ) -> Outcome | None:
        """Run steps in order. None means that all are done; anything else is what ended the list."""
        for step in steps:
            if (ending := await self.step(workflow, step, names, prefix, cancel)) is not None:
                return ending
        return None

    async def step(
        self, workflow: Workflow, step: Step, names: Names, prefix: str, cancel: Cancel
    ) -> Outcome | None:
        if cancel.requested:
            return CANCELLED
        path = prefix + step.id
        call = Call(self, workflow, step, step.body.identify(path, step.id), names, cancel)
        try:
            if self._reused and (outcome := self._reused.pop(path, None)):
                for option in reversed(step.options):
                    option.after_reuse(call, outcome)
            elif step.options:
                proceed: Proceed = self._call
                for option in step.options[::-1]:
                    proceed = partial(option.around_step, proceed=proceed)
                outcome = await proceed(call)
            else:
                outcome = await self.recorded(call, step.body.begin, step.body.run)
        except Exception as error:
            outcome = self._faulted(call, error)
        names["steps"][step.id] = outcome.readable()
        return None if outcome.allowed or outcome.status in ("succeeded", "skipped") else outcome.passed_on()

    # One call and its events

    def _call(self, call: Call) -> Awaitable[Outcome]:
        step = call.step
        attempt: Attempt = step.body.run
        for option in step.options[::-1]:
            if option.wraps_attempts:
                attempt = partial(option.around_attempt, proceed=attempt)
        return self.recorded(call, step.body.begin, attempt)

    async def recorded(self, call: Call, begin: Begin, work: Attempt, kind: str = "") -> Outcome:
        if (started := perf_counter()) > self._next_pause:
            await self._pause()
            if call.cancel.requested:
                return CANCELLED
            started = perf_counter()
        opening = _opening_of(call, kind)
        try:
            try:
                given = begin(call, opening)
            finally:
                self.emit(opening)
            outcome = await work(call, given)
        except Failure as error:
            outcome = call.failed(error)
        except Exception as error:
            outcome = self._faulted(call, error)
        return self._close(call, outcome, started, kind != "")

    def _faulted(self, call: Call, error: Exception) -> Outcome:
        """A fault of fst's own, as when no file can be opened, fails the run, and leaves its clean-up to go on."""
        self.abort(error)
        return call.failed(error)

    async def _pause(self) -> None:
        """Steps that never wait would otherwise keep signals, timeouts and other runs waiting."""
        # Twice, since a timer that is due fires only behind this task's own turn.
        await asyncio.sleep(0)
        await asyncio.sleep(0)
        self._next_pause = perf_counter() + _SECONDS_BETWEEN_PAUSES

    def skip(self, call: Call) -> Outcome:
        self.emit(_opening_of(call, status="skipped"))
        return SKIPPED

    def fail(self, call: Call, error: Failure) -> Outcome:
        self.emit(_opening_of(call))
        return self._close(call, call.failed(error), perf_counter(), is_list=False)

    def _close(self, call: Call, outcome: Outcome, started: float, is_list: bool) -> Outcome:
        display, error = None, outcome.error
        if outcome.output is not None:
            if call.workflow.secrets:
                self._note_output_secrets(call, outcome.output)
            if (display := call.step.body.display(self)) and is_list:
                display = {"items": display}
        if outcome.status == "failed" and call.may_fail():
            outcome = evolve(outcome, allowed=True)
        # The step that failed records the whole error; those around it only point there.
        if error and error.call_path != call.path:
            error = RunError(error.message, error.call_path)
        duration = _milliseconds_since(started)
        self.emit(
            StepEnded(
                call.id,
                outcome.status,
                duration,
                outcome.output,
                display,
                outcome.reason,
                error,
                outcome.allowed,
                outcome.traces,
                outcome.cached,
                outcome.cache_miss,
            )
        )
        return outcome

    # What kinds and options ask for

    def input_shape(self, workflow: str) -> Shape:
        return self._input_shapes[workflow]

    def prepare(self, call: Call, inputs: Any, shape: Shape) -> Any:
        return (self._prepare_for_worker if call.is_remote else self._prepare)(inputs, shape)

    def reuse(self, path: str) -> Outcome | None:
        return self._reused.pop(path, None)

    def reuse_items(self, path: str, count: int) -> list[Outcome | None]:
        return [self.reuse(f"{path}[{index}]") for index in range(count)] if self._reused else [None] * count

    def forget_reused(self, path: str) -> dict[str, Outcome]:
        inside = [call for call in self._reused if call.startswith(f"{path}/")]
        return {call: self._reused.pop(call) for call in inside}

    def is_still_running(self, path: str) -> bool:
        return any(f"{call}/".startswith((f"{path}/", f"{path}[")) for call in self._abandoned)

    def can_go_past(self, path: str) -> bool:
        return not self.fatal and not self.is_still_running(path)

    def note_secrets(self, workflow: Workflow, source: str, value: Any) -> None:
        for path in workflow.secrets.get(source, ()):
            for secret in values_at(value, path):
                self._keep_secret(secret)

    def _note_output_secrets(self, call: Call, output: Any) -> None:
        if call.index is None:
            return self.note_secrets(call.workflow, call.step.id, output)
        for path in call.workflow.secrets.get(call.step.id, ()):
            if not path or path[0] in ("*", str(call.index)):
                for secret in values_at(output, path[1:]):
                    self._keep_secret(secret)

    async def call_action(self, name: str, inputs: JsonObject, id: CallId, cancel: Cancel) -> Outcome:
        action = self.action(name)
        returned = await self._actions.call(action, inputs, id, cancel)
        if isinstance(returned.error, Interrupted) and returned.error.abandoned:
            self._abandoned.append(id.call_path)
        return outcome_of(returned, action, id.call_path, self._find_secrets, self._large)

    def holding(self, wanted: Wanted, id: CallId, cancel: Cancel, work: Work) -> Awaitable[Outcome]:
        for service, options in reversed(wanted):
            work = partial(self._actions.hold, service, options, id, work=work)
        return work(cancel)

    async def call_workflow(self, call: Call, key: str, inputs: JsonObject) -> Outcome:
        # A task of its own keeps the stack short, however deep the calls go.
        called = self._workflow(
            self._called(call, key), inputs, call.names["run"], call.path, call.cancel, call
        )
        return await asyncio.create_task(called)

    def _called(self, call: Call, key: str) -> Workflow:
        if call.step.id not in call.workflow.secrets:
            return self.plan.workflows[key]
        from ..secret_flow import as_called_by

        return as_called_by(call.step, call.workflow, self.plan.workflows[key])

    # Other machines

    async def hand_over(
        self, call: Call, service: str, options: Any, inputs: JsonObject, holds: Wanted
    ) -> Outcome:
        from ..language.kinds.workflow import CallWorkflow
        from .handover import Handover

        body, reused, sources = call.step.body, {}, {}
        if isinstance(body, CallWorkflow):
            reused, sources = self.forget_reused(call.path), self._called(call, body.path).secrets
        try:
            cache = self.cache and await self.cache.order_for(call, inputs, [service, options])
        except Failure as error:
            return call.failed(error)
        handover = Handover(
            *(call.step, service, inputs, options, call.id, call.names["run"], reused, sources),
            *(call.cancel, self.force, self.abort, self._abandoned.append, self.facts),
            cache=cache,
            holds=holds,
        )
        return await self._actions.hand_over(handover)

    async def take_over(
        self,
        body: CallAction | CallWorkflow,
        inputs: JsonObject,
        run: JsonObject,
        id: CallId,
        reused: dict[str, Outcome],
        secret_sources: SecretSources,
        cancel: Cancel,
    ) -> Outcome:
        """On a worker, make a call that another engine has opened, and will close."""
        if isinstance(body, CallAction):
            return await self.call_action(
                body.action, self._prepare(inputs, self.action(body.action).input), id, cancel
            )
        workflow = evolve(self.plan.workflows[body.path], secrets=secret_sources)
        prepared = self._prepare(inputs, self._input_shapes[body.path])
        self.note_secrets(workflow, "", prepared)
        self._reused |= reused
        try:
            return await self._workflow(workflow, prepared, run, id.call_path, cancel)
        finally:
            self.forget_reused(id.call_path)


def _opening_of(call: Call, kind: str = "", status: Literal["started", "skipped"] = "started") -> StepStarted:
    step = call.step
    opening = StepStarted(call.id, kind or step.body.key, step.hash, status, call.is_secret, call.index)
    if call.index is None:
        opening.title, opening.depends_on = step.title, step.depends_on
    else:
        opening.label = call.label
    if step.id in call.workflow.secrets and not kind and call.id.action:
        from ..secret_flow import secret_streams

        opening.secret_streams = secret_streams(step, call.workflow)
    return opening


def _milliseconds_since(started: float) -> float:
    return int((perf_counter() - started) * 1e6) / 1e3
