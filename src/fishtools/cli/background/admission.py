"""Which runs the host can make just as their own command would. All of this is decided before a run starts."""

from __future__ import annotations

import os
import re
from collections.abc import Collection
from functools import cache
from pathlib import Path

from fishtools_sdk.words import phrase

from ...host.importing import Origin
from ...install.official import BUILT_IN
from ...manifest import APP_SERVICE
from ...runs.run import Prepared
from ...runtime.plugin_set import PluginSet
from ...runtime.runtime import Runtime
from ...values import encode
from ...workflow.language.kinds.action import CallAction
from ...workflow.language.plan import Plan, walk
from .surroundings import first_difference

# In the host these paths would lead to its own descriptors, or to no terminal.
_OWN_PATHS = ("/dev/fd/", "/dev/tty", "/proc/self/fd/")
_INTERACTIVE = "interactive"
_USE_OF_TERMINAL = re.compile(rb"/dev/tty\b|\b(?:getpass|ctermid)\(")


class HandedBack(Exception):
    """The command makes its run itself. Its user is told the `reason`, if there is one."""

    def __init__(self, reason: str = "") -> None:
        self.reason = reason


def decline_own_paths(text: str) -> None:
    if path := next((path for path in _OWN_PATHS if path in text), None):
        raise HandedBack(phrase("the run names {path}", path=path))


class Admission:
    """`varying` are the variables on which, by the user's word, no plugin or service depends."""

    def __init__(self, runtime: Runtime, varying: Collection[str]) -> None:
        self._runtime = runtime
        self._varying = varying
        # The variables under which the plugins and services were started.
        self.settled: dict[str, str] | None = None
        # A library cannot be unloaded, so what it has read of the variables stays.
        self._has_foreign_code = False
        self._libraries: object = None
        # What each plugin has put into os.environ while it was imported.
        self._set_at_import: dict[str, dict[str, str]] = {}

    def settle_for_good(self) -> None:
        self.settled, self._has_foreign_code = dict(os.environ), True

    def has_other_libraries(self, plugins: PluginSet) -> bool:
        return self._libraries not in (None, plugins.catalog.libraries)

    def admit(
        self,
        plugins: PluginSet,
        prepared: Prepared,
        variables: dict[str, str],
        *,
        alone: bool,
        has_terminal: bool,
    ) -> None:
        """Raises HandedBack, or loads the run's plugins. `variables` are the command's."""
        planned, runtime = prepared.planned, self._runtime
        # A runtime keeps its old plugins while they are in use, or if an edit has broken them.
        if (not alone or runtime.notices) and runtime.read_plugins() is not plugins:
            raise HandedBack(phrase("it still uses the plugins and settings as they were before an edit"))
        _decline_by_plan(plugins, prepared)
        for plugin in planned.plugins if has_terminal else ():
            if (origin := plugins.catalog.installed[plugin].origin) and _opens_terminal(origin):
                raise HandedBack(phrase("the plugin {plugin} opens the terminal itself", plugin=plugin))
        for plugin in plugins.loaded.keys() & planned.plugins:
            if plugins.config(plugin) != plugins.loaded_config[plugin]:
                raise HandedBack(
                    phrase(
                        "it has loaded {plugin} with other values of the variables in its settings",
                        plugin=plugin,
                    )
                )
        is_foreign = any(plugin not in BUILT_IN for plugin in planned.plugins)
        if is_foreign or any(plugins.catalog.services[name].scope == "app" for name in planned.services):
            if self.settled is None or (alone and not self._has_foreign_code and not runtime.services.is_up):
                self.settled = variables
            elif name := first_difference(self.settled, variables, self._varying):
                raise HandedBack(
                    phrase("its plugins and services were started with another value of {name}", name=name)
                )
        if is_foreign:
            self._has_foreign_code, self._libraries = True, plugins.catalog.libraries
        for plugin in planned.plugins:
            self._load(plugins, plugin)

    def _load(self, plugins: PluginSet, plugin: str) -> None:
        os.environ.update(self._set_at_import.get(plugin, {}))
        if plugin not in plugins.loaded:
            before = dict(os.environ)
            plugins.load([plugin])
            self._set_at_import.setdefault(plugin, {}).update(os.environ.items() - before.items())


@cache
def _opens_terminal(origin: Origin) -> bool:
    """An origin holds its code's fingerprint, so an edited plugin is read again."""
    if origin.path is None:
        return False
    place = Path(origin.path)
    files = place.rglob("*.py") if place.is_dir() else [place]
    return any(_USE_OF_TERMINAL.search(file.read_bytes()) for file in files if file.is_file())


def _decline_by_plan(plugins: PluginSet, prepared: Prepared) -> None:
    plan, catalog = prepared.planned.plan, plugins.catalog
    actions = [plugins.manifest(id.rpartition(":")[0]).actions[id.rpartition(":")[2]] for id in plan.actions]
    services = [catalog.services[name] for name in prepared.planned.services]
    injected = [*(action.injects for action in actions), *(service.injects for service in services)]
    if any(APP_SERVICE in names for names in injected) or any(each.scope == "resident" for each in services):
        raise HandedBack(phrase("the run uses a service that belongs to its application"))
    if takers := {action.id for action in actions if _INTERACTIVE in action.input.names}:
        _decline_interactive(plan, takers, prepared.inputs)
    decline_own_paths(encode(prepared.inputs))
    for file in {workflow.file for workflow in plan.workflows.values() if workflow.file}:
        decline_own_paths((catalog.project.root / file).read_bytes().decode("latin-1"))


def _decline_interactive(plan: Plan, takers: Collection[str], run_inputs: object) -> None:
    for workflow in plan.workflows.values():
        for step in walk(workflow.own_steps):
            if isinstance(step.body, CallAction) and step.body.action in takers:
                inputs = step.body.inputs if workflow.file else run_inputs
                # Inputs that are one binding may turn out to hold anything.
                if type(inputs) is not dict or inputs.get(_INTERACTIVE, False) is not False:
                    raise HandedBack(phrase('the step "{id}" may be interactive', id=step.id))
