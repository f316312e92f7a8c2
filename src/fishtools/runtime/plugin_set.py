"""One generation of a project's plugins: their catalog, their config and the code that is loaded."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from fishtools_sdk import Plugin
from fishtools_sdk.words import phrase

from ..errors import Failure, Problem, Refused, problem
from ..graphs import reachable
from ..host.importing import Origin, bind, forget, import_plugin, parts_of
from ..host.loaded import Function, LoadedPlugin
from ..install.catalog import Catalog
from ..install.layers import Layer
from ..manifest import Action, Manifest, Service
from ..project import PROJECT_FILE, Timeouts
from ..records.masking import Masker
from ..values import JsonObject

if TYPE_CHECKING:
    from ..install.activating import PackageLease
    from ..install.independent import LeftOut

# The plugins of the long commands that are running. Their code stays importable from one set to the next.
in_use: list[Origin | None] = []


def _action_in(loaded: dict[str, LoadedPlugin], id: str) -> Action:
    plugin, _, name = id.rpartition(":")
    return loaded[plugin].manifest.action(name)


class LoadedPlugins(ABC):
    """The plugins whose code is in this process, with their actions and services."""

    def __init__(self, timeouts: Timeouts) -> None:
        self.timeouts = timeouts
        self.loaded: dict[str, LoadedPlugin] = {}
        # The settings that each loaded plugin was given.
        self.loaded_config: dict[str, JsonObject] = {}
        # The secrets of config and of long-lived services, which every run must mask.
        self.masker = Masker()
        self._services: dict[str, Service] = {}
        self.action: Callable[[str], Action] = cache(partial(_action_in, self.loaded))

    @property
    def added_variables(self) -> dict[str, str]:
        """What a step's program gets beside this process's variables."""
        return {}

    @abstractmethod
    def manifest(self, plugin: str) -> Manifest:
        """The manifest of an available plugin, loaded or not."""

    @abstractmethod
    def config(self, plugin: str) -> JsonObject:
        """A plugin's checked settings, whose secrets are masked from then on."""

    @abstractmethod
    def _environment_choices(self, plugin: str) -> dict[str, dict[str, str]]: ...

    @abstractmethod
    def _origin(self, plugin: str) -> Origin: ...

    @abstractmethod
    def _import(self, plugin: str) -> tuple[Plugin, str]:
        """A plugin's declarations, and its folder."""

    @abstractmethod
    def _fail_load(self, plugin: str, error: BaseException) -> NoReturn:
        """Raise for a plugin that could not be imported, or does not match its manifest."""

    def _load(self, plugin: str, *, is_official: bool = False) -> None:
        manifest, config = self.manifest(plugin), self.config(plugin)
        try:
            declarations, folder = self._import(plugin)
            parts = parts_of(self._origin(plugin))
            loaded = LoadedPlugin(
                declarations, Path(folder), manifest, config, is_official=is_official, parts=parts
            )
        except (Exception, SystemExit) as error:
            self._fail_load(plugin, error)
        loaded.environment_choices = self._environment_choices(plugin)
        self._services |= manifest.services
        self.loaded[plugin] = loaded
        self.loaded_config[plugin] = config

    def service(self, name: str) -> Service:
        return self._services[name]

    def provider(self, name: str) -> Function:
        return self.loaded[self._services[name].plugin].function(name, provider=True)

    def transactions(self, name: str) -> list[str]:
        """The run services that can undo what is done through a service."""

        def short_lived(name: str) -> bool:
            return name in self._services and self._services[name].scope in ("run", "step")

        used = reachable([name], lambda name: self._services[name].injects if short_lived(name) else ())
        return [name for name in used if short_lived(name) and self._services[name].transactional]


class PluginSet(LoadedPlugins):
    def __init__(self, catalog: Catalog, layers: list[Layer], key: str) -> None:
        super().__init__(catalog.settings.timeouts)
        self.catalog = catalog
        self.layers = layers
        # Equal keys mean the same code and the same config.
        self.key = key
        # Why the last import of a plugin failed.
        self.import_faults: dict[str, str] = {}
        # By plugin, the faulty entries that its config does not have.
        self.left_out: dict[str, LeftOut] = {}
        self._leased: dict[str, PackageLease] = {}

    @property
    def added_variables(self) -> dict[str, str]:
        return self.catalog.added_variables

    def manifest(self, plugin: str) -> Manifest:
        manifest = self.catalog.manifest(plugin)
        assert manifest
        return manifest

    def config(self, plugin: str) -> JsonObject:
        manifest = self.manifest(plugin)
        entry = self.catalog.settings.plugins.get(plugin)
        if entry and entry.environments:
            from .environments import choice_faults

            if faults := list(choice_faults(manifest, entry.environments)):
                raise Refused(
                    *(
                        problem(
                            "environment.bad-choice", "plugin {plugin}: {fault}", plugin=plugin, fault=fault
                        ).at(PROJECT_FILE, entry.line)
                        for fault in faults
                    )
                )
        if not self.has_settings(plugin):
            return {}
        from ..install.independent import resolve_sound

        config, self.left_out[plugin] = resolve_sound(manifest, self.layers, self.masker.add)
        return config

    def has_settings(self, plugin: str) -> bool:
        entry = self.catalog.settings.plugins.get(plugin)
        given = any(plugin in layer.plugins for layer in self.layers) or (entry and entry.environments)
        manifest = self.catalog.manifest(plugin)
        return bool(given or (manifest and manifest.config.names))

    def config_problems(self, plugins: Iterable[str]) -> list[Problem]:
        problems: list[Problem] = []
        for plugin in plugins:
            try:
                if plugin not in self.loaded:
                    self.config(plugin)
            except Refused as refusal:
                problems += refusal.problems
        return problems

    def load(self, plugins: Iterable[str]) -> None:
        """Import these plugins, and no others."""
        missing = [plugin for plugin in plugins if plugin not in self.loaded]
        for id, installed in self.catalog.installed.items() if missing else ():
            if installed.origin and (not installed.origin.site or self.catalog.packed(id)):
                bind(installed.origin)
        for plugin in missing:
            self._load(plugin, is_official=self._origin(plugin).path is None)
            self.import_faults.pop(plugin, None)

    def import_code_of(self, actions: Iterable[str], services: Iterable[str]) -> None:
        """Before a run, since a failure may leave its clean-up no file descriptor to import with."""
        for plugin, _, name in (id.rpartition(":") for id in actions):
            if plugin in self.loaded:
                self.loaded[plugin].declared(name)
        for name in services:
            self.loaded[self._services[name].plugin].declared(name, provider=True)

    def _origin(self, plugin: str) -> Origin:
        origin = self.catalog.installed[plugin].origin
        assert origin
        return origin

    def _environment_choices(self, plugin: str) -> dict[str, dict[str, str]]:
        entry = self.catalog.settings.plugins.get(plugin)
        return entry.environments if entry else {}

    def _import(self, plugin: str) -> tuple[Plugin, str]:
        if plugin in self.catalog.settings.plugins:
            self._provide_packages(plugin)
        return import_plugin(self._origin(plugin), whole=False)

    def _fail_load(self, plugin: str, error: BaseException) -> NoReturn:
        from ..install.describe import import_failure

        fault = problem(
            "plugin.import-failed",
            "the plugin {plugin} cannot be loaded: {reason}",
            plugin=plugin,
            reason=self.masker.text(import_failure(error, self._origin(plugin))),
            hint="" if isinstance(error, Failure) else phrase('"fst doctor" checks its files and libraries.'),
        )
        self.import_faults[plugin] = fault.message
        entry = self.catalog.settings.plugins.get(plugin)
        raise Refused(fault.at(PROJECT_FILE, entry.line) if entry else fault) from None

    def _provide_packages(self, plugin: str) -> None:
        """Make importable what is installed for a plugin and for those that it depends on."""
        catalog = self.catalog

        def dependencies(id: str) -> Iterable[str]:
            manifest = catalog.manifest(id)
            return manifest.dependencies if manifest else ()

        if locked := [id for id in reachable([plugin], dependencies) if catalog.locked(id)]:
            from ..install.activating import lease_of, use_libraries

            needed = catalog.lock.subset(locked)
            use_libraries(catalog.store, catalog.lock, needed)
            for installed in (catalog.installed[id] for id in needed.plugins if id in catalog.installed):
                if installed.origin and installed.origin.site:
                    bind(installed.origin)
                    self._leased[installed.origin.site] = lease = lease_of(catalog.store)
                    lease.hold([Path(installed.origin.site).name])

    def unload(self, keeping: Iterable[str]) -> None:
        """Forget plugins' modules, even unchanged ones, which may have imported a changed one."""
        kept = set(keeping)
        if any(self._origin(plugin).path for plugin in self.loaded):
            from ..host.open_files import flush_open_files

            flush_open_files()
        for plugin, installed in self.catalog.installed.items():
            if installed.origin and plugin not in kept and installed.origin not in in_use:
                forget(installed.origin)
                if lease := self._leased.pop(installed.origin.site, None):
                    lease.release([Path(installed.origin.site).name])
