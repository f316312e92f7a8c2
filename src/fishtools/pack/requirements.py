"""Which libraries a bundle gets: those of fst's own pins, and those that the lock has for its plugins."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from packaging.requirements import Requirement

from ..errors import Refused, uncoded
from ..install import bundle, official
from ..install.catalog import Catalog
from ..install.distributions import HOST_NAMES, normal
from ..install.locked_packages import wheel_fault
from ..project import LOCK_FILE
from . import pins
from .parts import Part
from .pins import Library
from .targets import Target


def tool_libraries(target: Target, *, read_only: bool) -> list[Library]:
    groups = (pins.CORE,) if read_only else pins.TOOL_GROUPS
    return _as_bundled(library for group in groups for library in pins.pinned_libraries(group, target))


def _as_bundled(libraries: Iterable[Library]) -> list[Library]:
    """A bundle can pack only the versions that it holds."""
    held = running.manifest["libraries"] if (running := bundle.running()) else {}
    return [Library(item.name, held[item.name], ()) if item.name in held else item for item in libraries]


def plugin_libraries(catalog: Catalog, id: str, target: Target) -> list[Library]:
    if packed := catalog.packed(id):
        return _as_bundled(Library(name, "", ()) for name in packed["libraries"])
    if not catalog.locked(id):
        origin = catalog.installed[id].origin
        return [] if origin and origin.path else _as_bundled(pins.pinned_libraries(id, target))
    lock = catalog.lock.subset([id])
    if lock.platform and ("win_" in lock.platform) != target.is_windows:
        message = f"holds the libraries of the plugin {id} for another system than {target.name}"
        raise Refused(
            uncoded(message, LOCK_FILE, hint="Add the plugin again, where an index can be reached.")
        )
    groups = (*pins.TOOL_GROUPS, *official.BUILT_IN)
    pinned = (library for group in groups for library in pins.pinned_libraries(group, target))
    own = {library.name: library for library in _as_bundled(pinned)}
    libraries = []
    for locked in (locked for locked in lock.libraries if target.accepts(locked.marker)):
        library = Library(locked.name, locked.version, _bare(locked.hashes))
        # One of fst's own, locked without a network, has no hash to check it by.
        libraries.append(library if library.hashes else own.get(locked.name, library))
    return libraries


def plugin_wheel(catalog: Catalog, id: str) -> Library:
    locked = catalog.lock.plugins[id]
    if fault := wheel_fault(locked, catalog.project.root):
        raise Refused(f"plugin {id}: {fault}")
    return Library(
        locked.distribution, locked.version, _bare(locked.hashes), locked.wheel(catalog.project.root)
    )


def _bare(hashes: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted(known.removeprefix("sha256:") for known in hashes))


def refuse_unmet_requirements(parts: Sequence[Part], target: Target, others: Iterable[str] = ()) -> None:
    """The pins and the lock were resolved apart. `others` are the distributions of packed plugins."""
    versions = {part.name: part.version or "" for part in parts if part.kind == "library"}
    present = {*HOST_NAMES, *others}
    problems = []
    for part in parts:
        requires: Any = part.facts.get("requires", ())
        for requirement in map(Requirement, requires):
            name = normal(requirement.name)
            if name in present or not target.accepts(str(requirement.marker or "")):
                continue
            if name not in versions or not requirement.specifier.contains(versions[name], prereleases=True):
                found = f"has {name} {versions[name]}" if name in versions else "lacks it"
                message = (
                    f"{part.kind} {part.name} needs {name}{requirement.specifier}, but the bundle {found}"
                )
                hint = "Add the plugin that brings it again, where an index can be reached."
                problems.append(uncoded(message, hint=hint))
    if problems:
        raise Refused(*problems)
