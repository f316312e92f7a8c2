"""A project's plugins at one moment. Only manifests are read; no plugin is imported here."""

from __future__ import annotations

import json
import os
from collections.abc import Collection, Iterable
from functools import cached_property
from typing import NamedTuple

from ..cache import digest
from ..errors import Failure, Problem, Refused, suggest
from ..files import absolute
from ..graphs import reachable
from ..host.importing import Origin
from ..manifest import Manifest, Service
from ..project import PROJECT_FILE, PluginEntry, Project, Settings
from . import official


class Installed(NamedTuple):
    """`source` is "built-in", "official" or the path in the project file. Without an origin, `fault` says why."""

    source: str
    origin: Origin | None
    fault: str = ""


class Catalog:
    """`faked` names services that a test supplies, which then need no provider."""

    def __init__(self, project: Project, settings: Settings, faked: Collection[str] = ()) -> None:
        self.project = project
        self.settings = settings
        self.faked = faked
        self.installed = {
            name: _official(name, "built-in") for name in official.BUILT_IN if official.manifest_text(name)
        }
        for id, entry in settings.plugins.items():
            if id not in official.BUILT_IN or entry.path:
                self.installed[id] = self._locate(id, entry)
        # Equal keys mean equal manifests.
        self.key = digest(repr(self.installed), *sorted(faked))
        self._manifests: dict[str, Manifest | str] = {}

    def _locate(self, id: str, entry: PluginEntry) -> Installed:
        if id in official.BUILT_IN:
            raise Refused(
                Problem(f'the plugin "{id}" is built in, so it takes no path', PROJECT_FILE, entry.line)
            )
        if entry.path is None:
            if id in official.OPTIONAL:
                return _official(id, "official")
            # Ignoring it would run the plugin that was meant without its config.
            hint = suggest(id, (*official.BUILT_IN, *official.OPTIONAL))
            raise Refused(
                Problem(
                    f'the plugin "{id}" has no path, and is not an official one',
                    PROJECT_FILE,
                    entry.line,
                    hint,
                )
            )
        from .sources import locate

        try:
            return Installed(entry.path, locate(absolute(entry.path, self.project.root)))
        except (Failure, OSError) as error:
            return Installed(entry.path, None, f"{error}. Put it back, or run: fst plugin remove {id}")

    def ids(self) -> Iterable[str]:
        return self.installed.keys()

    def install_hint(self, plugin: str) -> str:
        if plugin in official.OPTIONAL:
            return f'Add it with "fst plugin add {plugin}".'
        hint = suggest(plugin, self.installed)
        return hint if "?" in hint else 'Add it with "fst plugin add SOURCE".'

    def manifest(self, plugin: str) -> Manifest | None:
        if plugin not in self._manifests and plugin in self.installed:
            try:
                self._manifests[plugin] = self._read_manifest(plugin)
            except Failure as error:
                self._manifests[plugin] = str(error)
        found = self._manifests.get(plugin)
        return found if isinstance(found, Manifest) else None

    def _read_manifest(self, plugin: str) -> Manifest:
        _, origin, fault = self.installed[plugin]
        if origin is None:
            raise Failure(fault)
        if origin.path is None:
            return Manifest(json.loads(official.manifest_text(plugin) or b""))
        manifest = self.describe(origin)
        if manifest.id != plugin:
            raise Failure(
                f'{origin.path} now declares the id "{manifest.id}". Remove this plugin, and add that one'
            )
        return manifest

    def describe(self, origin: Origin) -> Manifest:
        """The checked manifest of a source plugin, made anew when its code changes. Raises Failure."""
        name, key = f"manifest {origin.path}", repr(origin)
        if (data := self.project.cache.get(name, key)) is None:
            from .declarations import declaration_faults
            from .describe import describe_in_subprocess

            neighbours = [
                other.origin for other in self.installed.values() if other.origin and other.origin.path
            ]
            data = describe_in_subprocess(origin, neighbours)
            if faults := declaration_faults(Manifest(data)):
                raise Failure("; ".join(faults))
            self.project.cache.put(name, key, data)
        return Manifest(data)

    @cached_property
    def manifests(self) -> dict[str, Manifest]:
        """Every manifest that can be had."""
        sources = [id for id, (_, origin, _) in self.installed.items() if origin and origin.path]
        if len(sources) > 2:
            from concurrent.futures import ThreadPoolExecutor

            with ThreadPoolExecutor(os.cpu_count()) as pool:
                list(pool.map(self.manifest, sources))
        return {id: manifest for id in self.installed if (manifest := self.manifest(id))}

    @cached_property
    def faults(self) -> dict[str, list[str]]:
        """Why each unavailable plugin is so."""
        from ..host.graph import faults_by_plugin

        manifests = self.manifests
        broken = {id: fault for id, fault in self._manifests.items() if isinstance(fault, str)}
        broken |= {id: fault for id, (_, _, fault) in self.installed.items() if fault}
        return faults_by_plugin(manifests, broken | _hosting_faults(manifests), self.faked)

    def unavailable(self, plugin: str) -> list[str]:
        return self.faults.get(plugin, [])

    @cached_property
    def services(self) -> dict[str, Service]:
        """The services of the available plugins."""
        usable = (manifest for id, manifest in self.manifests.items() if id not in self.faults)
        return {name: service for manifest in usable for name, service in manifest.services.items()}

    def needs(self, actions: Iterable[str] = (), services: Iterable[str] = ()) -> tuple[list[str], list[str]]:
        """The plugins to load, and the services that may start, for these actions and services."""
        used = [
            self.manifests[plugin].actions[name] for plugin, _, name in (id.rpartition(":") for id in actions)
        ]
        real = self.services.keys() - set(self.faked)
        starts = [*services, *(name for action in used for name in action.injects)]
        names = reachable(starts, lambda name: self.services[name].injects if name in real else ())
        names = [name for name in names if name in real]
        plugins = [*(action.plugin for action in used), *(self.services[name].plugin for name in names)]
        return list(dict.fromkeys(plugins)), names


def _hosting_faults(manifests: dict[str, Manifest]) -> dict[str, str]:
    """A command that hosts outlasts maintenance, so its services must too."""
    services = (service for manifest in manifests.values() for service in manifest.services.values())
    passing = {service.name for service in services if service.scope != "resident"}
    return {
        id: f'the command "{name}" hosts, so it may inject only resident services, not {service}'
        for id, manifest in manifests.items()
        for name, command in manifest.data["commands"].items()
        if command["hosts"]
        for service in passing.intersection(manifest.actions[command["action"]].injects)
    }


def _official(name: str, source: str) -> Installed:
    text = official.manifest_text(name)
    if text is None:
        return Installed(source, None, "it is not part of this installation")
    origin = Origin(official.module_of(name), fingerprint=digest(text))
    return Installed(source, origin, official.missing_libraries(name) or "")
