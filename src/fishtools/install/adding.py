"""Prepares one plugin in the store, with its libraries, and learns its id. The project does not change."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from pathlib import Path

from attrs import evolve, frozen

from fishtools_sdk.words import clauses, joined, phrase, rewritten

from ..errors import Failure, closest, did_you_mean
from ..files import absolute, replace_file
from ..host.importing import Origin
from ..manifest import Manifest, differences
from . import official
from .building import shipped_manifest
from .catalog import Catalog
from .describe import manifest_file_text
from .distributions import installed_in, modules_of, official_requirements, own_libraries
from .fetching import fetch_requirement, fetch_wheel, git_url, is_requirement, wheel_from_git
from .lock import Lock, LockedPlugin
from .lock_update import LockUpdate, source_needs
from .sources import locate
from .store import Store
from .uv import Uv

# Folders that careless wheels carry along, and that nothing imports.
_STOWAWAYS = {"tests", "test", "docs", "examples"}


@frozen
class Candidate:
    """A source plugin has a `path`. `wheel` is a file that the project is to keep."""

    locked: LockedPlugin
    origin: Origin
    path: Path | None = None
    wheel: Path | None = None


def fetch(source: str, start_dir: Path, store: Store, scratch: Path, uv: Uv) -> Candidate:
    """An existing file or folder wins over an index's package of the same name."""
    path = absolute(source, start_dir)
    if url := git_url(source):
        path = wheel_from_git(url, scratch, uv)
    elif not os.path.exists(path) and is_requirement(source):
        try:
            locked = fetch_requirement(store, source, scratch, uv)
        except Failure as error:
            meant = closest(source, [*official.OPTIONAL, *os.listdir(start_dir)])
            raise Failure(joined("\n    ", [error, did_you_mean(meant)]) if meant else str(error)) from None
        return Candidate(locked, store.origin(locked))
    elif "://" in source:
        raise Failure(
            phrase(
                "a URL must be a git repository's, as in git+https://HOST/REPOSITORY. Download a wheel first"
            )
        )
    if path.suffix == ".whl" and path.is_file():
        locked, wheel = fetch_wheel(store, path, scratch, uv)
        return Candidate(locked, store.origin(locked), wheel=wheel)
    origin = locate(path)
    return Candidate(source_needs(path), origin, path)


def official_candidate(name: str) -> Candidate:
    if not official.manifest_text(name):
        raise Failure(phrase("it is not part of this installation"))
    return Candidate(LockedPlugin(requirements=official_requirements(name)), Origin(official.module_of(name)))


def prepare(
    candidate: Candidate, catalog: Catalog, store: Store, lock_update: LockUpdate
) -> tuple[Manifest, Lock]:
    """Its manifest, and the project's lock with it added, in place of any plugin of the same id."""
    locked = {id: plugin for id, plugin in catalog.lock.plugins.items() if id in catalog.installed}

    def describe(lock: Lock) -> Manifest:
        libraries = store.library_folder(lock) if lock.libraries else None
        return describe_checked(catalog, candidate.origin, libraries)

    # Its id is known only once it is imported, which takes its libraries, which depend on what it replaces.
    id = _likely_id(candidate, catalog)
    try:
        lock = lock_update.lock(locked | {id: candidate.locked})
    except Failure as conflict:
        if candidate.locked.distribution or not any(plugin.requirements for plugin in locked.values()):
            raise
        try:
            id = describe(lock_update.lock({id: candidate.locked})).id
        except Failure:
            raise conflict from None
        lock = lock_update.lock(locked | {id: candidate.locked})
    manifest = describe(lock)
    if manifest.id in official.BUILT_IN:
        raise Failure(phrase('"{id}" is the id of a built-in plugin', id=manifest.id))
    if clash := next(_clashes(candidate, manifest.id, catalog, store.library_folder(lock)), None):
        raise Failure(clash)
    if manifest.id != id and {id, manifest.id} & locked.keys():
        lock = lock_update.lock(locked | {manifest.id: candidate.locked})
    elif id in lock.plugins:
        lock = evolve(
            lock, plugins={manifest.id if key == id else key: item for key, item in lock.plugins.items()}
        )
    if candidate.origin.site:
        keep_manifest(candidate.origin, manifest)
    return manifest, lock


def describe_checked(catalog: Catalog, origin: Origin, libraries: Path | None) -> Manifest:
    """Import a plugin, and compare it with the manifest that it ships, if any."""
    manifest = catalog.describe(origin, libraries, anew=True)
    shipped = shipped_manifest(Path(origin.site)) if origin.site else None
    if shipped and (found := differences(shipped, manifest.json)):
        listed = clauses(rewritten(difference, lambda text: text[:200]) for difference in found[:10])
        raise Failure(
            phrase(
                'its code does not match its manifest: {listed}. Build it again with "fst plugin build"',
                listed=listed,
            )
        )
    return manifest


def keep_manifest(origin: Origin, manifest: Manifest) -> None:
    replace_file(Path(origin.site, official.MANIFEST_FILE), manifest_file_text(manifest.json).encode())


def _likely_id(candidate: Candidate, catalog: Catalog) -> str:
    name = candidate.locked.distribution
    for id, installed in catalog.installed.items():
        origin, locked = installed.origin, catalog.locked(id)
        if (name and locked and locked.distribution == name) or (
            origin and origin.module == candidate.origin.module
        ):
            return id
    if candidate.origin.path is None:
        return candidate.origin.module.removeprefix(official.module_of(""))
    shipped = shipped_manifest(Path(candidate.origin.site)) if candidate.origin.site else None
    # No id has a quote, so this one replaces nothing.
    return (
        str(shipped["id"]) if shipped and "id" in shipped else f'"{name or Path(candidate.origin.path).name}"'
    )


def _clashes(candidate: Candidate, id: str, catalog: Catalog, libraries: Path) -> Iterator[str]:
    """Two modules of one name cannot both be imported, and the loser would run the winner's code."""
    if candidate.origin.path is None:
        return
    modules = set(candidate.origin.modules or [candidate.origin.top]) - _STOWAWAYS
    owners = dict.fromkeys(sys.stdlib_module_names, "Python")
    own = ["fishtools", "fishtools_sdk", *map(official.module_of, (*official.BUILT_IN, *official.OPTIONAL))]
    if not candidate.origin.top.startswith("fishtools_source_"):
        own += [module for found in own_libraries().values() for module in modules_of(found)]
    owners |= dict.fromkeys(own, "Fishtools")
    for name, found in installed_in(libraries).items():
        owners |= dict.fromkeys(modules_of(found), phrase("the library {name}", name=name))
    for other, installed in catalog.installed.items():
        origin, locked = installed.origin, catalog.locked(other)
        if other != id and origin and origin.path:
            owners |= dict.fromkeys(origin.modules or [origin.top], phrase("the plugin {other}", other=other))
        if (
            other != id
            and locked
            and locked.distribution
            and locked.distribution == candidate.locked.distribution
        ):
            yield phrase(
                "the plugin {other} comes from a package of the same name, {distribution}. Remove it first",
                other=other,
                distribution=locked.distribution,
            )
    for module in sorted(modules & owners.keys()):
        yield phrase(
            "its module {module} has the same name as one of {owners}. Rename it",
            module=module,
            owners=owners[module],
        )
