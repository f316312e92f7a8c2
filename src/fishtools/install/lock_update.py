"""Brings a lock, and the library folder that goes with it, in line with a set of plugins."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from attrs import evolve

from fishtools_sdk.words import phrase

from ..errors import Failure
from .distributions import installed_in, normal, parse_requirement, requirements_of, unmet_requirements
from .lock import Lock, LockedLibrary, LockedPlugin
from .locked_packages import fill_libraries, library_damage
from .resolving import resolve
from .sources import declared_project
from .store import PLATFORM, Store
from .uv import Unsatisfiable, Uv


def source_needs(path: Path) -> LockedPlugin:
    """What a source plugin has in the lock. Its own files are live, so they have no hash."""
    project = declared_project(path)
    name, dependencies = normal(str(project.get("name", ""))), project.get("dependencies", [])
    if "dependencies" in project.get("dynamic", ()):
        raise Failure(phrase("its dependencies are dynamic. List them in pyproject.toml, or add its wheel"))
    if not isinstance(dependencies, list) or not all(isinstance(text, str) for text in dependencies):
        raise Failure(phrase("its dependencies must be a list of strings"))
    requirements = requirements_of(dependencies, (), name)
    return LockedPlugin(distribution=name, version=str(project.get("version", "")), requirements=requirements)


class LockUpdate:
    """Starts from `lock`, whose libraries, if they are installed, lie in the store or in `installed`."""

    def __init__(self, store: Store, lock: Lock, uv: Uv, installed: Path | None = None) -> None:
        self._store = store
        self._old = lock
        self._uv = uv
        self._earlier = [(lock, installed or store.library_folder(lock))]
        self.fetched: list[LockedLibrary] = []

    def lock(self, plugins: Mapping[str, LockedPlugin], *, repair: bool = False) -> Lock:
        """The lock of exactly these plugins, with its libraries installed. `repair` checks every file."""
        plugins = {id: plugin for id, plugin in plugins.items() if plugin != LockedPlugin()}
        if kept := self._without_resolving(plugins):
            return self.install(kept, repair)
        installed = installed_in(self._earlier[0][1])
        with suppress(Unsatisfiable):
            return self.install(resolve(plugins, self._old, installed, self._uv, universal=True), repair)
        # A folder of wheels seldom has what other platforms need, nor the newest version a wheel for this one.
        return self.install(resolve(plugins, self._old, installed, self._uv, universal=False), repair)

    def _without_resolving(self, plugins: dict[str, LockedPlugin]) -> Lock | None:
        """Most changes ask for nothing new, and then need neither uv nor an index."""
        old = self._old
        if old.platform not in ("", PLATFORM):
            return None
        required = {
            normal(parse_requirement(text).name)
            for plugin in plugins.values()
            for text in plugin.requirements
        }
        required.update(name for library in old.libraries for name in library.needs)
        staying = {plugin.distribution for plugin in plugins.values()}
        kept = {}
        for id, plugin in plugins.items():
            before = old.plugins.get(id, LockedPlugin())
            is_same = (plugin.distribution, plugin.version) == (before.distribution, before.version)
            if plugin.requirements not in ((), before.requirements) or (
                plugin.distribution in required and not is_same
            ):
                return None
            kept[id] = evolve(plugin, needs=before.needs if plugin.requirements else ())
        if any(plugin.distribution in required - staying for plugin in old.plugins.values()):
            return None
        return Lock(kept, old.libraries, old.platform).subset(kept)

    def install(self, lock: Lock, repair: bool = False) -> Lock:
        store, folder = self._store, self._store.library_folder(lock)
        if lock.libraries and (not folder.is_dir() or (repair and library_damage(store, lock))):
            self.fetched += fill_libraries(store, lock, self._earlier, self._uv)
            self._earlier.append((lock, folder))
        return lock


def host_conflicts(store: Store, lock: Lock) -> Iterator[str]:
    """A lock may come from a machine where Fishtools' own libraries have other versions."""
    needs = [(phrase("the plugin {id}", id=id), plugin.requirements) for id, plugin in lock.plugins.items()]
    libraries = installed_in(store.library_folder(lock))
    return unmet_requirements([*needs, *((name, found.requires or ()) for name, found in libraries.items())])
