"""Joins the engine to the host for one run: each call gets its Step, its services and its processes."""

from __future__ import annotations

import asyncio
import copy
import threading
from collections.abc import Awaitable, Callable
from contextvars import Context, copy_context
from functools import cache, partial
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, cast

from fishtools_sdk import ActionUse, Ui, WorkflowView
from fishtools_sdk.words import phrase

from ..cancellation import Cancel, Grace, Interrupted, Waker, at_once
from ..errors import Failure
from ..events import CallId, Event, RunError, ServiceChanged, StepEnded, StepRetrying, Traces
from ..host import calling
from ..large_values import private_copy
from ..manifest import Action
from ..runtime.plugin_set import LoadedPlugins
from ..runtime.services import ServiceHost
from ..values import JsonObject
from ..workflow.engine.calls import Returned
from ..workflow.language.outcome import Outcome
from ..workflow.language.plan import Plan, Step, Work
from .step import RunStep, current_holds, current_step

if TYPE_CHECKING:
    from ..host.activation import Activation, ScopeOutcome
    from ..host.scope import ServiceScope
    from ..process.loans import Lender
    from ..process.service import Processes
    from ..records.record import Record
    from ..workflow.engine.handover import Handover
    from .context import Log


class RunCalls:
    """The run's `RunContext`. It takes its processes and its dispatcher from the run container."""

    interrupted = False
    lender: Lender | None = None
    has_abandoned_call = False
    on_worker = False
    # Is called before each secret call of a user's plugin, whose processes write past the step's log. What it returns
    # is called afterwards, with the call's error.
    hide_descriptors: Callable[[], Callable[[BaseException | None], None]] | None = None

    @classmethod
    def interrupt_all(cls) -> None:
        """Ctrl-C is ending this process, and so is an interrupt for each run that is cancelled from here on."""
        cls.interrupted = True

    def __init__(
        self,
        plan: Plan,
        plugins: LoadedPlugins,
        record: Log,
        start_dir: Path,
        services: ServiceHost,
        service_changed: Callable[[Activation], None],
        ui: Callable[[RunStep], Ui] | None,
    ) -> None:
        self._plan = plan
        self._plugins = plugins
        self._services = services
        self._scope: ServiceScope | None = None
        self._wired: Any = None
        self._context = Context()
        self._own_processes: Processes | None = None
        self._view: WorkflowView | None = None
        self._service_changed = service_changed
        self._ui = ui
        self.action = self._declared_action if plan.executors else plugins.action
        self._transactions = cache(plugins.transactions)
        # While this is set, no call starts and none ends.
        self.pause: Waker | None = None
        self.record = record
        self.start_dir = start_dir
        # In a resumed run, the recorded outputs of the calls that are made again for their secrets.
        self.read_again: dict[str, Any] = {}
        self.added_variables = plugins.added_variables
        self.grace = Grace(plugins.timeouts.grace)
        self.loop = asyncio.get_running_loop()
        self.thread = threading.get_ident()
        # What is held around the step that has started this run, if one has.
        self._held_outside = (starter := current_step.get()) and starter.held

    def keep_context(self) -> None:
        """Start each call from the context as it is now, before the engine has run in it.

        The engine's context gathers objects that one call could change for the next, as `decimal` keeps one.
        """
        self._context = copy_context()
        if self._held_outside:
            from .holding import run_inside, turns_of

            run_inside(turns_of(self._held_outside))

    def is_interrupted(self) -> bool:
        return self.interrupted

    @property
    def scope(self) -> ServiceScope:
        if self._scope is None:
            app_scope = self._services.app_scope()
            self._scope = app_scope.child("run", self._service_changed, self.record.keep_secret)
        return self._scope

    @property
    def _container(self) -> Any:
        if self._wired is None:
            self._wired = self.scope.container
            for name, value in {"context": self, "plan": self._plan, "plugins": self._plugins}.items():
                self._wired.providers[name].set_default(value)
        return self._wired

    @property
    def processes(self) -> Processes:
        # A host without containers has no overrides, and importing them takes longer than a short run.
        if not (self._own_processes or self._services.has_containers):
            from ..process.service import Processes

            self._own_processes = Processes(self.grace, self.is_interrupted)
        return self._own_processes or self._container.processes()

    def run_dir_of(self, call_path: str) -> Path:
        return self.record.folder

    def when_recorded(self, call_path: str, callback: Callable[[], object]) -> None:
        record = cast("Record", self.record)

        def follow(event: Event, _: object) -> None:
            if isinstance(event, StepEnded | StepRetrying) and event.call.call_path == call_path:
                record.followers = [each for each in record.followers if each is not follow]
                callback()

        record.followers.append(follow)

    def view_of(self, call_path: str) -> WorkflowView:
        self._view = self._view or read_only(self.view_from(None))
        return self._view

    def view_from(self, place: Step | None) -> WorkflowView:
        """The workflow as seen from here, or from the worker of one step, which sees only its executor's calls."""
        from ..workflow.outline import placed_action_uses

        uses = []
        for path, id, conditional, site in placed_action_uses(self._plan):
            run_on = _executor_of(site)
            if place is None or _executor_of(place) == run_on:
                action = self.action(id)
                metadata = action.metadata, self._plugins.manifest(action.plugin).metadata
                uses.append(ActionUse(path, id, *metadata, conditional, None if site is place else run_on))
        return WorkflowView(self._plan.workflow.id, self._plan.workflow.title, tuple(uses))

    def _declared_action(self, id: str) -> Action:
        """A plugin that only workers use is not loaded here."""
        plugin, _, name = id.rpartition(":")
        return self._plugins.manifest(plugin).action(name)

    async def hand_over(self, call: Handover) -> Outcome:
        if self.pause:
            await asyncio.shield(self.pause.future)
        container = self._container
        if not container.dispatcher_class.is_defined:
            from .remote.coordinator.dispatch import Dispatcher

            container.dispatcher_class.set_default(Dispatcher)
        outcome: Outcome = await container.dispatcher().hand_over(call)
        return outcome

    def step_scope(self) -> ServiceScope:
        scope = self.scope.child("step", self._service_changed, self.record.keep_secret)
        if held := current_holds.get():
            scope.keepers = held.keepers
        return scope

    def hold_folder(self, plugin: str) -> Path:
        from .holding import project_folder

        return project_folder(self.record.folder, plugin)

    def hold(self, service: str, options: Any, id: CallId, cancel: Cancel, work: Work) -> Awaitable[Outcome]:
        from .holding import hold

        return hold(self, self._plugins, service, options, id, cancel, work)

    async def call(self, action: Action, inputs: JsonObject, id: CallId, cancel: Cancel) -> Returned:
        if self.pause:
            await asyncio.shield(self.pause.future)
        plugin = self._plugins.loaded[action.plugin]
        step = RunStep(self, plugin, action, id)
        context = self._context.copy()
        context.run(current_step.set, step)
        value, error, services = None, None, {}
        end_hiding = None if plugin.is_official else self._hide_if_secret(id)
        try:
            function = plugin.function(action.name)
            arguments = context.run(function.arguments, inputs if function.borrows else private_copy(inputs))
            for name, role in function.supplied.items():
                arguments[name] = (
                    step if role == "step" else plugin.config if role == "config" else self._ui_for(step)
                )
            if function.injected and (services := calling.services_for(function, inputs)):
                value = await calling.call_with_services(
                    function,
                    arguments,
                    services,
                    self.step_scope(),
                    cancel,
                    self.grace,
                    step.interrupt,
                    context,
                )
            elif function.is_instant:
                value = at_once(function.call, arguments, context)
            else:
                value = await calling.call(function, arguments, cancel, self.grace, step.interrupt, context)
            if function.is_fresh:
                self.record.masker.large.adopt_fields(value)
            if id.call_path in self.read_again:
                from .resuming.reading_again import require_same_output

                require_same_output(id.call_path, self.read_again.pop(id.call_path), value)
        except (asyncio.CancelledError, GeneratorExit):
            raise
        except BaseException as raised:
            error = raised
            self.has_abandoned_call |= isinstance(raised, Interrupted) and raised.abandoned
        finally:
            step.end()
            if end_hiding:
                end_hiding(error)
        if self.pause:
            await asyncio.shield(self.pause.future)
        return Returned(value, error, self._traces(services, step) if services or step.volatile else None)

    def _hide_if_secret(self, id: CallId) -> Callable[[BaseException | None], None] | None:
        hide = RunCalls.hide_descriptors
        return hide() if hide and cast("Record", self.record).hides(id.call_path) else None

    def _ui_for(self, step: RunStep) -> Ui:
        if self._ui is None:
            raise Failure(phrase("This command asks questions, and there is no one here to answer"))
        return self._ui(step)

    def _traces(self, services: dict[str, str], step: RunStep) -> Traces:
        undoers = {name for service in services.values() for name in self._transactions(service)}
        return Traces(transactions=sorted(undoers) or None, volatile=step.volatile or None)

    async def close(self, outcome: ScopeOutcome) -> list[Exception]:
        """End what the run left behind: on workers, then its background processes, then its services."""
        errors: list[Exception] = []
        processes = self._own_processes
        if container := self._wired:
            errors = await container.dispatcher().close(outcome) if container.dispatcher.initialized else []
            processes = container.processes() if container.processes.initialized else processes
        if processes and (leftovers := await processes.close()):
            from ..process.leftovers import warning_about

            self.record.emit(warning_about(leftovers))
        return [*errors, *await self._scope.close(outcome)] if self._scope else errors


def _executor_of(step: Step | None) -> str | None:
    from ..workflow.language.options.run_on import RunOn

    return run_on.service if step and (run_on := RunOn.of(step)) else None


def read_only(view: WorkflowView) -> WorkflowView:
    def frozen(metadata: Any) -> Any:
        return MappingProxyType(copy.deepcopy(metadata))

    uses = (
        use._replace(metadata=frozen(use.metadata), plugin_metadata=frozen(use.plugin_metadata))
        for use in view.actions
    )
    return view._replace(actions=tuple(uses))


def record_service(record: Log, activation: Activation) -> None:
    service, state = activation.service, activation.state
    outcome = activation.outcome if service.transactional else None
    changed = partial(ServiceChanged, service.name, service.plugin, service.scope, outcome=outcome)
    if state == "ready" or (state == "stopping" and outcome):
        record.emit(changed(state))
    elif state == "failed":
        for error in activation.errors:
            record.emit(changed("failed", error=RunError.of(error)))
    elif state == "stopped" and activation.was_ready:
        record.emit(changed("disposed"))
