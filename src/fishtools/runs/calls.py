"""Joins the engine to the host for one run: each call gets its Step, its services and its processes."""

from __future__ import annotations

import asyncio
import copy
import threading
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Protocol

from fishtools_sdk import ActionUse, Ui, WorkflowView

from ..cancellation import Cancel, Grace
from ..errors import Failure
from ..events import CallId, RunError, Traces
from ..host import calling
from ..manifest import Action
from ..records.masking import Masker
from ..runtime.plugin_set import PluginSet
from ..workflow.engine.calls import Handover, Recorder, Returned
from ..workflow.language.options.run_on import RunOn
from ..workflow.language.outcome import Outcome
from ..workflow.language.plan import Plan, Step
from .step import RunStep, current_step

if TYPE_CHECKING:
    from ..host.activation import Activation, ScopeOutcome
    from ..host.scope import ServiceScope
    from ..process.service import Processes
    from .remote.coordinator.dispatch import Dispatcher


class Log(Recorder, Protocol):
    """What steps need of a run's record, which on a worker is somewhere else."""

    run_id: str
    masker: Masker
    closed: bool
    folder: Path

    def emit_json(self, type: str, fields: dict[str, Any]) -> None: ...


class RunCalls:
    # Whether the user has interrupted the run, so that its programs get INT before TERM.
    interrupted = False

    @classmethod
    def interrupt_all(cls) -> None:
        """Ctrl-C is ending this process, and so is an interrupt for each run that is cancelled from here on."""
        cls.interrupted = True

    def __init__(
        self,
        plan: Plan,
        plugins: PluginSet,
        record: Log,
        start_dir: Path,
        app_scope: Callable[[], ServiceScope],
        service_changed: Callable[[Activation], None],
        ui: Callable[[RunStep], Ui] | None,
    ) -> None:
        self._plan = plan
        self._plugins = plugins
        self._app_scope = app_scope
        self._service_changed = service_changed
        self._ui = ui
        self.action = self._declared_action if plan.executors else plugins.action
        self.record = record
        self.start_dir = start_dir
        self.grace = Grace(plugins.timeouts.grace)
        self.loop = asyncio.get_running_loop()
        self.thread = threading.get_ident()

    @cached_property
    def processes(self) -> Processes:
        from ..process.service import Processes

        return Processes(self.grace, lambda: self.interrupted)

    @cached_property
    def scope(self) -> ServiceScope:
        return self._app_scope().child("run", self._service_changed, self.record.keep_secret)

    def run_dir_of(self, call_path: str) -> Path:
        return self.record.folder

    def view_of(self, call_path: str) -> WorkflowView:
        return self._view

    @cached_property
    def _view(self) -> WorkflowView:
        return read_only(self.view_from(None))

    def view_from(self, place: Step | None) -> WorkflowView:
        """The workflow as seen from here, or from the worker of one step, which sees only its executor's calls."""
        from ..workflow.outline import placed_action_uses

        uses = []
        for path, id, conditional, site in placed_action_uses(self._plan):
            run_on = _executor_of(site)
            if place is None or _executor_of(place) == run_on:
                action = self.action(id)
                manifest = self._plugins.catalog.manifest(action.plugin)
                assert manifest
                metadata = action.data["metadata"], manifest.data["metadata"]
                uses.append(ActionUse(path, id, *metadata, conditional, None if site is place else run_on))
        return WorkflowView(self._plan.workflow.id, self._plan.workflow.title, tuple(uses))

    def _declared_action(self, id: str) -> Action:
        """A plugin that only workers use is not loaded here."""
        plugin, _, name = id.rpartition(":")
        return self._plugins.catalog.manifests[plugin].actions[name]

    @cached_property
    def _dispatcher(self) -> Dispatcher:
        from .remote.coordinator.dispatch import Dispatcher

        return Dispatcher(self, self._plan, self._plugins)

    async def hand_over(self, call: Handover) -> Outcome:
        return await self._dispatcher.hand_over(call)

    def step_scope(self) -> ServiceScope:
        return self.scope.child("step", self._service_changed, self.record.keep_secret)

    async def call(self, action: Action, inputs: dict[str, Any], id: CallId, cancel: Cancel) -> Returned:
        plugin = self._plugins.loaded[action.plugin]
        step = RunStep(self, plugin, action, id)
        token = current_step.set(step)
        value, error, services = None, None, {}
        try:
            function = plugin.function(action.name)
            arguments = function.arguments(inputs) | dict.fromkeys(function.injected)
            for name, role in function.supplied.items():
                arguments[name] = (
                    step if role == "step" else plugin.config if role == "config" else self._ui_for(step)
                )
            if function.injected and (services := calling.services_for(function, inputs)):
                value = await calling.call_with_services(
                    function, arguments, services, self.step_scope(), cancel, self.grace, step.interrupt
                )
            else:
                value = await calling.call(function, arguments, cancel, self.grace, step.interrupt)
        except (asyncio.CancelledError, GeneratorExit):
            raise
        except BaseException as raised:
            error = raised
        finally:
            current_step.reset(token)
            step.end()
        return Returned(value, error, self._traces(services, step) if services or step.volatile else None)

    def _ui_for(self, step: RunStep) -> Ui:
        if self._ui is None:
            raise Failure("This command asks questions, and there is no one here to answer")
        return self._ui(step)

    def _traces(self, services: dict[str, str], step: RunStep) -> Traces:
        undoers = {name for service in services.values() for name in self._plugins.transactions(service)}
        return Traces(transactions=sorted(undoers) or None, volatile=step.volatile or None)

    async def close(self, outcome: ScopeOutcome) -> list[Exception]:
        """End what the run left behind: on workers, then its background processes, then its services."""
        errors = await self._dispatcher.close(outcome) if "_dispatcher" in self.__dict__ else []
        if "processes" in self.__dict__ and (leftovers := await self.processes.close()):
            from ..process.leftovers import warning_about

            self.record.emit_json("log", warning_about(leftovers))
        return [*errors, *await self.scope.close(outcome)] if "scope" in self.__dict__ else errors


def _executor_of(step: Step | None) -> str | None:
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
    about: dict[str, Any] = {"service": service.name, "plugin": service.plugin, "scope": service.scope}
    if service.data["transactional"] and activation.outcome:
        about["outcome"] = activation.outcome
    if state == "ready" or (state == "stopping" and "outcome" in about):
        record.emit_json(f"service.{state}", about)
    elif state == "failed":
        for error in activation.errors:
            record.emit_json("service.failed", about | {"error": RunError.of(error).as_json()})
    elif state == "stopped" and activation.was_ready:
        record.emit_json("service.disposed", about)
