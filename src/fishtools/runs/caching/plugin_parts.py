"""What plugins add to a result: their code, resources, libraries and settings."""

from __future__ import annotations

import os
from pathlib import Path

from fishtools_sdk import __version__

from ...graphs import reachable
from ...install import official
from ...manifest import APP_SERVICE
from ...runtime.plugin_set import PluginSet
from ...values import printable
from ...workflow.language.plan import Plan
from .contents import ContentDigests
from .listing import Lister
from .store import ResultStore


def plugin_parts(
    plugins: PluginSet, plan: Plan, store: ResultStore, *, keep: bool
) -> dict[str, dict[str, str]]:
    """For each action and service of a plan. With `keep`, the stamps of the files are stored. Raises OSError."""
    catalog = plugins.catalog
    known: dict[str, str] = {}
    shared = {"Fishtools": __version__, "the envFile": store.digest(catalog.added_variables)}

    def parts_of(actions: list[str], services: list[str]) -> dict[str, str]:
        parts, (needed, started) = dict(shared), catalog.needs(actions, services)
        for id in reachable(needed, lambda id: catalog.manifests[id].dependencies):
            if id not in known:
                known[id] = _code(plugins, id, store, keep)
            parts[f"the plugin {id}"] = known[id]  # english
            if id in needed:
                parts[f"the settings of {id}"] = _settings(plugins, id, store)  # english
        names = (id.rpartition(":") for id in actions)
        users = [catalog.manifests[id].actions[name] for id, _, name in names]
        injected = {*services, *(name for user in users for name in user.injects)}
        injected.update(name for service in started for name in catalog.services[service].injects)
        # Nothing is known of an object that a test has put in a service's place, so it is never the same.
        faked = sorted(injected.intersection(catalog.faked) - {APP_SERVICE})
        return parts | {f"the stand-in for {name}": os.urandom(8).hex() for name in faked}

    found = {action: parts_of([action], []) for action in plan.actions}
    return found | {service: parts_of([], [service]) for service in (*plan.executors, *plan.held)}


def _settings(plugins: PluginSet, id: str, store: ResultStore) -> str:
    """Secrets count too: another token may be another account's."""
    entry = plugins.catalog.settings.plugins.get(id)
    config = plugins.loaded_config[id] if id in plugins.loaded else plugins.config(id)
    return store.digest([printable(config), entry.environments if entry else {}])


def _code(plugins: PluginSet, id: str, store: ResultStore, keep: bool) -> str:
    catalog = plugins.catalog
    origin = catalog.installed[id].origin
    assert origin
    if origin.path:
        # The fingerprint covers the code, as it was when this set of plugins was read.
        module = Path(origin.path, *origin.module.split(".")[1:])
        folder, files = module if module.is_dir() else module.parent, catalog.manifests[id].resources
    else:
        package = official.folder_of(id)
        assert package
        folder, files = package, ["."]
    lister = Lister(os.fspath(folder), bool)
    contents = ContentDigests(store, f"plugin {id}", {}, lister.path, bool)
    digest = contents.whole(lister.find((), files)[0])
    if keep:
        contents.keep()
    libraries = catalog.lock.subset([id]).libraries if catalog.locked(id) else ()
    return store.digest([origin.fingerprint, digest, [[each.name, each.version] for each in libraries]])
