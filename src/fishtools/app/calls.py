"""Joins the engine to the host for one run: each call gets its Step, its services and its processes."""

from __future__ import annotations

import asyncio
import copy
import threading
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from fishtools_sdk import ActionUse, Ui, WorkflowView

from ..cancellation import Cancel, Grace
from ..errors import Failure
from ..host import calling
from ..manifest import Action
from ..runlog.record import Record
from ..workflow.plan import Plan
from .plugin_set import PluginSet
from .step import RunStep, current_step

if TYPE_CHECKING:
    from ..host.activation import Activation, ScopeOutcome
    from ..host.scope import ServiceScope
    from ..process.service import Processes


class RunCalls:
    def __init__(
        self,
        plan: Plan,
        plugins: PluginSet,
        record: Record,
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
        self.action = plugins.action
        self.record = record
        self.start_dir = start_dir
        self.grace = Grace(plugins.timeouts.grace)
        self.loop = asyncio.get_running_loop()
        self.thread = threading.get_ident()

    @cached_property
    def processes(self) -> Processes:
        from ..process.service import Processes

        return Processes(self.grace)

    @cached_property
    def scope(self) -> ServiceScope:
        return self._app_scope().child("run", self._service_changed, self.record.keep_secret)

    @cached_property
    def view(self) -> WorkflowView:
        from ..workflow.outline import action_uses

        uses = []
        for path, id, conditional in action_uses(self._plan):
            action = self.action(id)
            declared = action.data["metadata"], self._plugins.loaded[action.plugin].manifest.data["metadata"]
            own, plugins = (MappingProxyType(copy.deepcopy(metadata)) for metadata in declared)
            uses.append(ActionUse(path, id, own, plugins, conditional, None))
        return WorkflowView(self._plan.workflow.id, self._plan.workflow.title, tuple(uses))

    async def call(
        self, action: Action, inputs: dict[str, Any], about: dict[str, Any], cancel: Cancel
    ) -> Any:
        plugin = self._plugins.loaded[action.plugin]
        function = plugin.function(action.name)
        step = RunStep(self, plugin, action, about)
        arguments = function.arguments(inputs)
        for name, role in function.supplied.items():
            arguments[name] = (
                step if role == "step" else plugin.config if role == "config" else self._ui_for(step)
            )
        token = current_step.set(step)
        try:
            if function.never_waits and not function.injected:
                return await function.call(**arguments)
            if function.injected:
                arguments |= dict.fromkeys(function.injected)
                if services := calling.services_for(function, inputs):
                    self._note_transactions(services, about)
                    scope = self.scope.child("step", self._service_changed, self.record.keep_secret)
                    return await calling.call_with_services(
                        function, arguments, services, scope, cancel, self.grace, step.interrupt
                    )
            return await calling.call(function, arguments, cancel, self.grace, step.interrupt)
        finally:
            current_step.reset(token)
            step.end()

    def _ui_for(self, step: RunStep) -> Ui:
        if self._ui is None:
            raise Failure("This command asks questions, and there is no one here to answer")
        return self._ui(step)

    def _note_transactions(self, services: dict[str, str], about: dict[str, Any]) -> None:
        """Work that a run service can undo is marked, so that `resume` can tell whether it stands."""
        if transactions := [
            name for service in services.values() for name in self._plugins.transactions(service)
        ]:
            about["transactions"] = sorted(set(transactions))

    async def close(self, outcome: ScopeOutcome) -> list[Exception]:
        """End what the run left behind: its background processes, then its services."""
        if "processes" in self.__dict__:
            await self.processes.close()
        return list(await self.scope.close(outcome)) if "scope" in self.__dict__ else []
