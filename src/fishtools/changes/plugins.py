"""Stages adding, removing and syncing plugins."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypedDict

from attrs import evolve

from fishtools_sdk.credentials import without_credentials
from fishtools_sdk.words import clauses, listed

from ..documents.editing import REMOVE
from ..errors import Failure, Phrase, Refused, phrase, problem, refusal, suggest
from ..files import absolute
from ..install import official
from ..install.adding import describe_checked, fetch, keep_manifest, official_candidate, prepare
from ..install.building import shipped_manifest
from ..install.catalog import Catalog, kept_manifest
from ..install.distributions import official_requirements
from ..install.lock import LockedPlugin
from ..install.lock_update import LockUpdate, host_conflicts, source_needs
from ..install.locked_packages import fill_plugin, plugin_damage, wheel_fault
from ..install.uv import Uv
from ..manifest import Manifest
from ..project import LOCK_FILE
from ..runs.commands import command_clashes
from .change import Change, Edit, installed_manifest, not_changed, not_installed


class SyncReport(TypedDict):
    plugins: list[str]
    libraries: list[str]
    lockChanged: bool
    unavailable: dict[str, list[str]]


class Synced(SyncReport):
    notices: list[str]


def installer(
    find_links: Sequence[str | os.PathLike[str]], offline: bool, index_url: str | None, start_dir: Path
) -> Uv:
    places = [os.fspath(place) for place in find_links]
    places = [place if "://" in place else str(absolute(place, start_dir)) for place in places]
    if missing := [place for place in places if "://" not in place and not os.path.isdir(place)]:
        raise refusal("change.find-links", "--find-links: {place} is not a folder", place=missing[0])
    return Uv(places, offline, index_url)


@contextmanager
def _refusing(what: Phrase) -> Iterator[None]:
    try:
        yield
    except (Failure, OSError) as error:
        raise refusal("change.failed", "{what}: {reason}", what=what, reason=str(error)) from None


def stage_add(change: Change, source: str, start_dir: Path, uv: Uv, *, libraries: bool = True) -> str:
    """Returns the plugin's id. Without `libraries`, a source or official plugin uses those beside Fishtools."""
    if source in official.BUILT_IN or (source in official.OPTIONAL and change.before.packed(source)):
        if source not in change.before.installed:
            raise refusal(
                "change.not-shipped",
                "{source} was not added: it is not part of this installation",
                source=source,
            )
        return source
    id = _stage_source(change, source, start_dir, uv, libraries)
    change.refuse_new_faults(id)
    change.refuse_unfit_config(installed_manifest(change.after, id))
    clashes = command_clashes(change.after)
    if mine := [clashes[name] for name in change.after.manifests[id].commands if name in clashes]:
        raise Refused(*(not_changed(id, clash) for clash in mine))
    return id


def _stage_source(change: Change, source: str, start_dir: Path, uv: Uv, libraries: bool = True) -> str:
    catalog, store = change.after, change.after.store
    with _refusing(phrase("{source} was not added", source=without_credentials(source))):
        if source in official.OPTIONAL:
            candidate = official_candidate(source)
        else:
            candidate = fetch(source, start_dir, store, change.scratch(), uv)
        if not libraries and not candidate.origin.site:
            candidate = evolve(candidate, locked=LockedPlugin())
        if libraries or candidate.origin.path:
            manifest, lock = prepare(candidate, catalog, store, LockUpdate(store, catalog.lock, uv))
            id = manifest.id
        else:
            id, lock = source, catalog.lock
    places = {
        "path": candidate.path and _portable(candidate.path, catalog.project.root),
        "package": candidate.locked.package,
    }
    edits: list[Edit] = [] if id in catalog.settings.plugins else [(("plugins", id), {})]
    edits += [(("plugins", id, key), place) for key, place in places.items() if place]
    edits += [(("plugins", id, key), REMOVE) for key, place in places.items() if not place]
    if candidate.wheel:
        change.wheels[candidate.locked.package] = candidate.wheel
    change.edit(edits, lock)
    change.replaced.append(id)
    return id


def _portable(path: Path, root: Path) -> str:
    """Relative where the two have a folder in common, so that they can move together."""
    real = Path(os.path.realpath(path.parent), path.name)
    shared = real.anchor == root.anchor and len(Path(os.path.commonpath([real, root])).parts) > 1
    return Path(os.path.relpath(real, root)).as_posix() if shared else real.as_posix()


def stage_remove(change: Change, plugin: str) -> None:
    catalog = change.before
    if plugin not in catalog.installed:
        raise not_installed(plugin, suggest(plugin, catalog.settings.plugins))
    if plugin in official.BUILT_IN:
        raise refusal(
            "change.built-in", "The plugin {plugin} is built in, so it cannot be removed", plugin=plugin
        )
    if catalog.packed(plugin):
        hint = phrase("Add another with the same id to replace it.")
        raise refusal(
            "change.packed",
            "The plugin {plugin} is part of this bundle, so it cannot be removed",
            plugin=plugin,
            hint=hint,
        )
    old = catalog.lock
    staying = [id for id in old.plugins if id != plugin and id in catalog.installed]
    needing = [
        id for id, manifest in catalog.manifests.items() if plugin in manifest.dependencies and id != plugin
    ]
    needing += [id for id in staying if id not in needing and plugin in old.subset([id]).plugins]
    if needing:
        raise refusal(
            "change.needed",
            "The plugin {plugin} is needed by {others}",
            plugin=plugin,
            others=listed(needing),
            hint="Remove those first.",
        )
    lock = old.subset(staying)
    if catalog.libraries:
        with _refusing(phrase("{plugin} was not removed", plugin=plugin)):
            LockUpdate(catalog.store, old, Uv()).install(lock)
    change.edit([(("plugins", plugin), REMOVE)], lock)
    change.secrets.pop(plugin, None)
    change.replaced.append(plugin)


def wanted_in_lock(catalog: Catalog) -> dict[str, LockedPlugin | None]:
    """What each plugin asks of the lock as things are now. None is a package that it does not have yet."""
    wanted: dict[str, LockedPlugin | None] = {}
    for id, entry in catalog.settings.plugins.items():
        locked = evolve(catalog.lock.plugins.get(id, LockedPlugin()), needs=())
        if entry.package:
            wanted[id] = locked if locked.package == entry.package else None
        elif catalog.installed.get(id) and not catalog.installed[id].origin:
            wanted[id] = LockedPlugin() if locked.package else locked
        elif entry.path:
            with _refusing(phrase("The plugin {id} cannot be locked", id=id)):
                wanted[id] = source_needs(absolute(entry.path, catalog.project.root))
        elif id in official.OPTIONAL and not catalog.packed(id):
            wanted[id] = LockedPlugin(requirements=official_requirements(id))
    return wanted


def outdated_in_lock(catalog: Catalog) -> list[str]:
    """The plugins for which the lock and the project disagree."""
    wanted = wanted_in_lock(catalog)
    locked = {id: evolve(plugin, needs=()) for id, plugin in catalog.lock.plugins.items()}
    return [id for id in wanted | locked if wanted.get(id, LockedPlugin()) != locked.get(id, LockedPlugin())]


def stage_sync(change: Change, uv: Uv, *, locked: bool) -> SyncReport:
    """Install what the lock names, repairing what is damaged. With `locked`, the lock may not change."""
    before, root, store = change.before, change.before.project.root, change.before.store
    if locked and (outdated := outdated_in_lock(before)):
        hint = phrase('Run "fst plugin sync" without --locked.')
        raise Refused(
            problem("sync.outdated", "is out of date for {plugins}", plugins=listed(outdated), hint=hint).at(
                LOCK_FILE
            )
        )
    wanted = wanted_in_lock(before)
    installed = []
    for id, plugin in wanted.items():
        if plugin and plugin.package:
            with _refusing(phrase("The plugin {id} was not installed", id=id)):
                if plugin_damage(store, plugin):
                    fill_plugin(store, plugin, root, uv)
                    installed.append(id)
                elif fault := wheel_fault(plugin, root):
                    raise Failure(fault)
    lock_update = LockUpdate(store, before.lock, uv)
    with _refusing(phrase("The libraries were not installed")):
        lock = lock_update.lock({id: plugin for id, plugin in wanted.items() if plugin}, repair=True)
        if conflicts := list(host_conflicts(store, lock)):
            raise Failure(clauses(conflicts))
    if locked and lock.text() != before.lock.text():
        raise Refused(
            problem("sync.other-platform", "was made for another platform", hint="Sync without --locked.").at(
                LOCK_FILE
            )
        )
    change.edit([], lock)
    for id in (id for id, plugin in wanted.items() if plugin is None):
        package = str(before.settings.plugins[id].package)
        if (found := _stage_source(change, package, root, uv)) != id:
            raise refusal(
                "sync.other-id",
                '{package} is the plugin "{found}", but the project lists it as "{id}"',
                package=package,
                found=found,
                id=id,
            )
        installed.append(id)
    _keep_manifests(change.after)
    change.edit([], change.after.lock)
    change.replaced += [id for id in installed if id not in change.replaced]
    return {
        "plugins": installed,
        "libraries": [f"{library.name} {library.version}" for library in lock_update.fetched],
        "lockChanged": change.after.lock.text() != before.lock.text(),
        "unavailable": change.after.faults,
    }


def _keep_manifests(catalog: Catalog) -> None:
    """A plugin that cannot be imported here stays installed, and is listed with its reason."""
    for id in catalog.lock.plugins:
        origin = catalog.installed[id].origin
        if origin and origin.site and not kept_manifest(origin.site):
            with suppress(Failure):
                shipped = shipped_manifest(Path(origin.site))
                keep_manifest(
                    origin,
                    Manifest.from_json(shipped)
                    if shipped
                    else describe_checked(catalog, origin, catalog.libraries),
                )
