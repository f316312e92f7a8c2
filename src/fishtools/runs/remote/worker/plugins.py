"""The plugins of a worker: what its coordinator has sent, loaded when a call first needs it."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import NoReturn

from fishtools_sdk import Plugin
from fishtools_sdk.words import listed, phrase

from ....errors import Failure, message_of
from ....host.importing import Origin, bind, import_plugin
from ....install import bundle, official
from ....manifest import Manifest
from ....project import Timeouts
from ....runtime.plugin_set import LoadedPlugins
from ....schema.preparing import Preparer
from ....values import JsonObject
from ..orders import AddPlugin, ConfigurePlugin


class WorkerPlugins(LoadedPlugins):
    """Config stays in memory: `folder` gets only code."""

    def __init__(self, folder: Path, timeouts: Timeouts) -> None:
        super().__init__(timeouts)
        self._sent: dict[str, AddPlugin] = {}
        self._manifests: dict[str, Manifest] = {}
        self._configs: dict[str, ConfigurePlugin] = {}
        self._folder = folder
        self._bound: set[str] = set()

    def take(self, order: AddPlugin | ConfigurePlugin) -> None:
        if isinstance(order, AddPlugin):
            self._sent[order.id] = order
            self._manifests[order.id] = Manifest.from_json(order.manifest)
        else:
            self._configs[order.plugin] = order

    def load_for(self, closure: Iterable[str], plugins: Iterable[str]) -> None:
        """Make the plugins of `closure` importable, and import `plugins`. Raises Failure."""
        for id in [id for id in closure if id not in self._bound]:
            _provide_libraries(id, self._sent[id])
            bind(self._origin(id))
            self._bound.add(id)
        for id in [id for id in plugins if id not in self.loaded]:
            self._load(id)

    def manifest(self, plugin: str) -> Manifest:
        return self._manifests[plugin]

    def config(self, plugin: str) -> JsonObject:
        config = self._configs[plugin].config
        Preparer(None, self.masker.add, defaults=False).prepare(config, self.manifest(plugin).config)
        return config

    def _environment_choices(self, plugin: str) -> dict[str, dict[str, str]]:
        return self._configs[plugin].environments

    def _import(self, plugin: str) -> tuple[Plugin, str]:
        declarations, folder = import_plugin(self._origin(plugin))
        if declarations.version != (wanted := self.manifest(plugin).version):
            raise Failure(
                phrase(
                    "it has version {version} there, and {wanted} here",
                    version=declarations.version,
                    wanted=wanted,
                )
            )
        return declarations, folder

    def _fail_load(self, plugin: str, error: BaseException) -> NoReturn:
        raise Failure(
            phrase(
                "The plugin {plugin} cannot be loaded on the worker: {error}",
                plugin=plugin,
                error=message_of(error),
            )
        ) from error

    def _origin(self, plugin: str) -> Origin:
        root, fields = self._folder, self._sent[plugin].origin
        if self._sent[plugin].is_bundled:
            running = bundle.running()
            if running is None or plugin not in running.plugins:
                raise Failure(
                    phrase("The worker does not run from a bundle that has the plugin {id}", id=plugin)
                )
            root, fields = running.root, running.plugins[plugin]["origin"]
        if fields is None:
            return Origin(official.module_of(plugin))
        path, site = str(root / fields["path"]), fields["site"] and str(root / fields["site"])
        return Origin(
            fields["module"], fields["attribute"], path, fields["fingerprint"], site, tuple(fields["modules"])
        )


def _provide_libraries(id: str, plugin: AddPlugin) -> None:
    """The project's own, if this machine sees them. Otherwise the worker's Python must have the same versions."""
    if plugin.libraries is None:
        return
    from importlib import metadata

    from ....install.activating import use_libraries
    from ....install.store import Store

    needed = plugin.libraries.needed
    use_libraries(Store(Path(plugin.libraries.store)), plugin.libraries.lock, needed)
    faults = []
    for library in (library for library in needed.libraries_for() if not library.own):
        found = next((each.version for each in metadata.distributions(name=library.name)), None)
        if found != library.version:
            faults.append(
                phrase(
                    "{name}=={version} (it has {found})",
                    name=library.name,
                    version=library.version,
                    found=found or phrase("none"),
                )
            )
    if faults:
        raise Failure(
            phrase(
                "The plugin {id} needs these installed beside Fishtools on the worker: {faults}",
                id=id,
                faults=listed(faults),
            )
        )
