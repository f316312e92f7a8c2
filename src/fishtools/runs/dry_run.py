"""What `--dry-run` shows."""

from __future__ import annotations

from typing import TYPE_CHECKING, TypedDict

from ..runtime.plugin_set import PluginSet
from ..values import JsonObject
from ..workflow.language.refs import values_at
from ..workflow.outline import tree, tree_lines
from .run import Prepared

if TYPE_CHECKING:
    from .caching.foresight import Foreseen


class UsedPlugin(TypedDict):
    id: str
    version: str
    source: str


class UsedService(TypedDict):
    name: str
    plugin: str
    scope: str


class DryRun(TypedDict):
    workflow: str
    file: str
    inputs: JsonObject
    plan: list[str]
    actions: list[str]
    plugins: list[UsedPlugin]
    services: list[UsedService]
    # What would become of each step with `cache`.
    cache: list[Foreseen]


def dry_run(plugins: PluginSet, prepared: Prepared) -> DryRun:
    plan, catalog, masker = prepared.planned.plan, plugins.catalog, prepared.masker
    # The needs include the plugins and services that only workers use.
    needed, services = catalog.needs(plan.actions, [*plan.executors, *plan.held])
    for path in plan.workflow.secrets.get("", ()):
        masker.add(list(values_at(prepared.inputs, path)))
    foreseen = []
    if plan.caches and not prepared.origin.no_cache:
        from .caching.foresight import foresee

        foreseen = foresee(plugins, prepared)
    return {
        "workflow": plan.workflow.id,
        "file": plan.workflow.file,
        "inputs": masker.data(prepared.inputs, "inputs", []),
        "plan": list(tree_lines(tree(plan, with_inputs=True))),
        "actions": list(plan.actions),
        "plugins": [
            {"id": id, "version": catalog.manifests[id].version, "source": catalog.installed[id].source}
            for id in needed
        ],
        "services": [
            {"name": name, "plugin": catalog.services[name].plugin, "scope": catalog.services[name].scope}
            for name in services
        ],
        "cache": foreseen,
    }
