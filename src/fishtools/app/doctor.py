"""Checks the tool, the lock and the installed files, and changes nothing."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypedDict

from fishtools_sdk import __version__
from fishtools_sdk.words import clauses, listed, phrase, sentences

from ..changes.plugins import outdated_in_lock
from ..errors import Failure, Refused
from ..install import bundle, official
from ..install.bundle import SETTINGS_CHECK
from ..install.catalog import Catalog
from ..install.distributions import altered_files, host_distributions, own_libraries, unmet_requirements
from ..install.lock_update import host_conflicts
from ..install.locked_packages import library_damage, plugin_damage, wheel_fault
from ..install.store import PLATFORM
from ..install.uv import Uv
from ..manifest import differences
from ..project import LOCK_FILE, PROJECT_FILE
from ..runs.commands import command_clashes
from ..runs.config_checks import own_problems
from ..runs.planning import plan_workflow
from ..runtime.plugin_set import PluginSet
from ..workflow.library import Library
from .access import access_problems

_SYNC = phrase('Run "fst plugin sync"')
_MOST_FILES = 5


class Finding(TypedDict):
    check: str
    ok: bool
    problems: list[str]


def examine(read_plugins: Callable[[], PluginSet]) -> list[Finding]:
    """Each `check`, whether it is `ok`, and its `problems`. A bundle is verified before `read_plugins`."""
    python = sys.version.partition(" ")[0]
    title, running = (
        phrase("Fishtools {version} on Python {python}", version=__version__, python=python),
        bundle.running(),
    )
    checks = [
        _check(phrase("{title}, as a bundle", title=title), lambda: _bundle(running))
        if running
        else _check(title, _tool)
    ]
    if running and not checks[0]["ok"]:
        # Nothing of a bundle that was tampered with is run.
        return checks
    checks += [] if bundle.is_read_only() else [_check("uv", _installer)]
    try:
        plugins = read_plugins()
    except Refused as refusal:
        problems = [str(problem) for problem in refusal.problems]
        return [*checks, _check(PROJECT_FILE, lambda: problems)]
    catalog = plugins.catalog
    checks += [
        _check(PROJECT_FILE, lambda: _project(catalog)),
        _check(LOCK_FILE, lambda: _lock(catalog)),
        _check(phrase("libraries"), lambda: _libraries(catalog)),
    ]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        checks += pool.map(
            lambda id: _check(phrase("plugin {id}", id=id), lambda: _plugin(plugins, id)), catalog.installed
        )
    if running:
        checks.append(_check(phrase("entry workflows"), lambda: _entries(running, plugins)))
    usable = [id for id in catalog.manifests if id in catalog.settings.plugins or catalog.packed(id)]
    # Code that was tampered with is not imported.
    failed = {check["check"] for check in checks if not check["ok"]}
    sound = [id for id in catalog.manifests if f"plugin {id}" not in failed]
    return [*checks, _check(SETTINGS_CHECK, lambda: _settings(plugins, usable, sound))]


def _settings(plugins: PluginSet, usable: list[str], sound: list[str]) -> Iterable[str]:
    return dict.fromkeys(map(str, [*plugins.config_problems(usable), *own_problems(plugins, sound)]))


def _check(name: str, find: Callable[[], Iterable[str]]) -> Finding:
    problems: list[str] = []
    try:
        problems.extend(find())
    except (Failure, Refused, OSError) as error:
        problems.append(str(error))
    return {"check": name, "ok": not problems, "problems": problems}


def _summary(damage: Sequence[str], remedy: str) -> list[str]:
    told = clauses(damage[:_MOST_FILES])
    if len(damage) > _MOST_FILES:
        told = phrase("{some}, and {count} more", some=told, count=len(damage) - _MOST_FILES)
    return [sentences(told, remedy)] if damage else []


def _tool() -> Iterator[str]:
    own_libraries()
    tool = host_distributions()[official.DISTRIBUTION]
    yield from unmet_requirements([("Fishtools", tool.requires or ())])
    yield from _summary(list(altered_files(tool)), phrase("Install Fishtools again"))


def _bundle(running: bundle.Bundle) -> list[str]:
    wrong = [phrase("{file} is {state}", file=name, state=what) for name, what in running.differences()]
    return _summary(wrong, phrase("Unpack the bundle again"))


def _entries(running: bundle.Bundle, plugins: PluginSet) -> Iterator[str]:
    project = plugins.catalog.project
    for path in (project.root / entry["file"] for entry in running.manifest["entries"]):
        try:
            if path.exists():
                plan_workflow(plugins, Library(project), path.resolve(), config=False)
        except Refused as refusal:
            yield from map(str, refusal.problems)


def _installer() -> Iterable[str]:
    Uv().run("--version")
    return ()


def _project(catalog: Catalog) -> Iterator[str]:
    yield from access_problems(catalog.project)
    yield from command_clashes(catalog).values()


def _lock(catalog: Catalog) -> Iterator[str]:
    if outdated := outdated_in_lock(catalog):
        yield phrase("it is out of date for {outdated}. {sync}", outdated=listed(outdated), sync=_SYNC)
    if catalog.lock.platform not in ("", PLATFORM):
        yield phrase("it was made for another platform. {sync}", sync=_SYNC)
    for plugin in catalog.lock.plugins.values():
        if fault := wheel_fault(plugin, catalog.project.root):
            yield fault


def _libraries(catalog: Catalog) -> Iterator[str]:
    yield from _summary(library_damage(catalog.store, catalog.lock), _SYNC)
    yield from host_conflicts(catalog.store, catalog.lock)


def _plugin(plugins: PluginSet, id: str) -> Iterator[str]:
    catalog = plugins.catalog
    origin, locked = catalog.installed[id].origin, catalog.locked(id)
    if origin and locked and origin.site and (damage := plugin_damage(catalog.store, locked)):
        # Code that was tampered with is not imported.
        yield from _summary(damage, _SYNC)
    elif reasons := catalog.unavailable(id):
        yield from reasons
    elif origin:
        actual = catalog.describe(origin, catalog.libraries, anew=True)
        found = differences(catalog.manifests[id].json, actual.json)
        yield from _summary(
            [difference[:200] for difference in found],
            phrase('Add it again with "fst plugin add"')
            if origin.path
            else phrase("Install Fishtools again"),
        )
