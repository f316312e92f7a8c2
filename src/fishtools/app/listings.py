"""What the catalog shows of plugins and services."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NotRequired, TypedDict, cast

from fishtools_sdk.credentials import without_credentials
from fishtools_sdk.words import clauses, phrase

from ..changes.change import installed_manifest, not_installed
from ..errors import Refused
from ..install.catalog import Catalog
from ..install.config import read_partial
from ..install.layers import merged
from ..install.secret_settings import settings_shape
from ..install.variables import Variable
from ..manifest import worded
from ..records.masking import MASK
from ..runtime.autostart import starts_by_itself
from ..runtime.plugin_set import PluginSet
from ..runtime.presence import Presence, is_up
from ..runtime.status_json import ServiceStatus
from ..schema.preparing import with_defaults
from ..schema.recognising import is_named_secret
from ..schema.shape import Shape
from ..values import JsonObject, Path
from ..workflow.language.table import action_of, named_steps
from ..workflow.library import Library

if TYPE_CHECKING:
    from fishtools_sdk._manifest import ActionJson, EnvironmentJson, ServiceJson
    from fishtools_sdk._plugin import CommandJson


class WorkflowListing(TypedDict):
    id: str
    title: str
    description: str
    tags: list[str]
    file: str


class LibraryListing(TypedDict):
    name: str
    version: str
    marker: str


class PluginListing(TypedDict):
    """The keys of a plugin's manifest, with its state here. A manifest that cannot be read gives only a few."""

    id: str
    source: str
    available: bool
    reasons: list[str]
    libraries: list[LibraryListing]
    version: str | None
    description: str
    # The plugin's own declarations, by name.
    actions: dict[str, ActionJson]
    services: dict[str, ServiceJson]
    commands: dict[str, CommandJson]
    config: NotRequired[JsonObject]
    dependencies: NotRequired[dict[str, str]]
    environments: NotRequired[list[EnvironmentJson]]
    platforms: NotRequired[list[str]]
    architectures: NotRequired[list[str]]


class AddedPlugin(PluginListing):
    notices: list[str]


class ServiceInHost(TypedDict):
    pid: int
    command: str
    state: str
    status: str
    reason: str | None


class ConnectionListing(TypedDict):
    name: str
    state: str
    cause: str | None
    since: str
    pid: int


class ServiceListing(TypedDict):
    name: str
    plugin: str
    title: str
    scope: str
    resident: bool
    injects: list[str]
    autostart: bool
    consumers: list[str]
    state: str
    # The state, or "degraded" or "failing" for a ready service with failed connections or problems.
    status: str
    reason: str | None
    # The table of the first host that has one, that host's process, and the problems of all hosts.
    report: list[JsonObject]
    reportedBy: int | None
    problems: list[str]
    connections: list[ConnectionListing]
    hosts: list[ServiceInHost]


def workflow_entries(library: Library) -> list[WorkflowListing]:
    return [
        {
            "id": entry["id"],
            "title": entry["title"],
            "description": entry["description"],
            "tags": entry["tags"],
            "file": entry["file"],
        }
        for entry in library.entries()
    ]


def plugin_entry(catalog: Catalog, id: str) -> PluginListing:
    """A plugin's manifest, with where it comes from and whether it can be used."""
    if id not in catalog.installed:
        raise not_installed(id, catalog.install_hint(id))
    manifest = catalog.manifest(id)
    unknown: JsonObject = {"version": None, "description": "", "actions": {}, "services": {}, "commands": {}}
    declared = worded(manifest.json if manifest else unknown)
    reasons = catalog.unavailable(id)
    actions = {name: action for name, action in declared["actions"].items() if not action["command"]}
    state = {"source": catalog.installed[id].source, "available": not reasons, "reasons": reasons}
    here = catalog.lock.subset([id]).libraries if catalog.locked(id) else ()
    libraries = [
        {"name": library.name, "version": library.version, "marker": library.marker} for library in here
    ]
    return cast("PluginListing", {"id": id, **state, **declared, "actions": actions, "libraries": libraries})


def shown_config(plugins: PluginSet, id: str) -> JsonObject:
    """A plugin's settings with their defaults. Secrets are masked, and variables are only named."""
    manifest = installed_manifest(plugins.catalog, id)
    settings: JsonObject = {}
    for layer in plugins.layers:
        if id in layer.plugins:
            settings = merged(settings, read_partial(layer.plugins[id], manifest, layer.label)[0] or {})
    shape = settings_shape(plugins.catalog, manifest, plugins.layers)
    shown: JsonObject = _shown(with_defaults(settings, shape), shape, ())
    return shown


def _shown(value: Any, shape: Shape, path: Path) -> Any:
    if isinstance(value, Variable):
        return {"$env": value.name}
    if value is not None and (shape.secret or is_named_secret(path, value, shape)):
        return MASK
    if type(value) is dict:
        return {name: _shown(item, shape.field(name), (*path, name)) for name, item in value.items()}
    if type(value) is list:
        return [_shown(item, shape.item(at), (*path, at)) for at, item in enumerate(value)]
    return without_credentials(value) if type(value) is str else value


def _status(state: str, in_hosts: list[ServiceStatus]) -> str:
    connections = {one["state"] for seen in in_hosts for one in seen.get("connections", {}).values()}
    if state != "ready":
        return state
    if "failed" in connections:
        return "degraded" if "connected" in connections else "failing"
    return "degraded" if any(seen.get("problems") for seen in in_hosts) else state


def service_entries(catalog: Catalog, gate: Presence) -> list[ServiceListing]:
    consumers: dict[str, list[str]] = {}
    for manifest in catalog.manifests.values():
        users = [(action.id, action.injects) for action in manifest.actions.values()]
        for user, injects in users + [(name, service.injects) for name, service in manifest.services.items()]:
            for name in injects:
                consumers.setdefault(name, []).append(user)
    hosts = list(gate.hosts())
    entries: list[ServiceListing] = []
    for id, manifest in catalog.manifests.items():
        for name, service in manifest.services.items():
            live = [(host, seen) for host in hosts if (seen := host["services"].get(name))]
            telling = max(
                (seen for _, seen in live),
                key=lambda seen: (is_up(seen), seen["state"] == "failed"),
                default=None,
            )
            reports = {host["pid"]: seen["report"] for host, seen in live if seen.get("report")}
            problems = (problem for _, seen in live for problem in seen.get("problems", ()))
            state = telling["state"] if telling else "stopped"
            connections = (
                ConnectionListing(name=connection, pid=host["pid"], **status)
                for host, seen in live
                for connection, status in seen.get("connections", {}).items()
            )
            entries.append(
                ServiceListing(
                    name=name,
                    plugin=id,
                    title=service.title,
                    scope=service.declared_scope,
                    resident=service.resident,
                    injects=list(service.injects),
                    autostart=bool(service.autostart),
                    consumers=consumers.get(name, []),
                    state=state,
                    status=_status(state, [seen for _, seen in live]),
                    connections=sorted(connections, key=lambda one: (one["state"] != "failed", one["name"])),
                    reason=telling["reason"] if telling else clauses(catalog.unavailable(id)) or None,
                    report=next(iter(reports.values()), []),
                    reportedBy=next(iter(reports), None),
                    problems=list(dict.fromkeys(problems)),
                    hosts=[
                        ServiceInHost(
                            pid=host["pid"],
                            command=host["command"],
                            state=seen["state"],
                            status=_status(seen["state"], [seen]),
                            reason=seen["reason"],
                        )
                        for host, seen in live
                    ],
                )
            )
    return entries


def autostart_problems(plugins: PluginSet, gate: Presence) -> list[str]:
    catalog = plugins.catalog
    states: dict[str, ServiceStatus] = next((host["services"] for host in gate.hosts() if host["own"]), {})
    problems: list[str] = []
    for id, manifest in catalog.manifests.items():
        for name in (
            name for name, service in manifest.services.items() if starts_by_itself(service, plugins)
        ):
            needed = [] if catalog.unavailable(id) else catalog.needs(services=[name])[0]
            reasons = [
                *catalog.unavailable(id),
                *map(str, plugins.config_problems(needed)),
                *(plugins.import_faults[plugin] for plugin in needed if plugin in plugins.import_faults),
            ]
            problems += [
                phrase("The service {name} cannot start: {reason}", name=name, reason=reason)
                for reason in reasons
            ]
            if status := states.get(name):
                problems += [status["reason"] or ""] * (status["state"] == "failed")
                problems += status.get("problems", ())
    return problems


def workflows_using(library: Library, plugin: str) -> list[str]:
    """The files with a step that calls one of a plugin's actions."""
    using = []
    for entry in library.entries():
        try:
            node, _ = library.document(entry["path"])
        except Refused:
            continue
        if any(action_of(step).rpartition(":")[0] == plugin for _, _, step in named_steps(node)):
            using.append(entry["file"])
    return using
