"""From a workflow's name to a checked plan with what it needs, through the cache."""

from __future__ import annotations

from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from attrs import frozen

from ..errors import Problem, Refused, problem, suggest
from ..install import bundle
from ..runtime.plugin_set import PluginSet
from ..workflow.language.kinds.action import single_call
from ..workflow.language.plan import Plan
from ..workflow.library import Library

if TYPE_CHECKING:
    from ..workflow.check.callees import NamedEntry


@frozen(slots=False, eq=False, repr=False)
class Planned:
    plan: Plan
    # What the run loads and may start here, which leaves out what only its workers use.
    plugins: list[str]
    services: list[str]


def plan_workflow(plugins: PluginSet, library: Library, path: Path, *, config: bool = True) -> Planned:
    """The whole check. Raises Refused with every problem. `config` is whether to check that of its plugins."""
    catalog, name = plugins.catalog, f"plan {path}"
    key = catalog.key + str(library.root)
    problems: list[Problem] = library.id_clashes(path)
    cached = catalog.project.cache.get(name, key, shared=True)
    if cached and library.is_current(cached[0]):
        plan, needed, services, with_config, entries = cached
    else:
        from ..workflow.check.checker import Checker

        checker = Checker(library, catalog)
        plan = checker.check(path)
        problems += sorted(checker.problems, key=lambda problem: (problem.file or "", problem.line or 0))
        with_config = catalog.needs(checker.actions, [*checker.executors, *checker.held])[0]
        needed, services = catalog.needs(checker.local_actions, [*checker.executors, *checker.local_held])
        # Settings may change while a plan is cached, so these are looked up each time.
        entries = list(dict.fromkeys(checker.named_entries))
        if plan:
            catalog.project.cache.put(name, key, (plan, needed, services, with_config, entries), shared=True)
    if problems := problems + plugins.config_problems(with_config if config else ()):
        raise Refused(*problems)
    if config and (problems := list(unknown_entries(plugins, entries))):
        raise Refused(*problems)
    if bundle.is_read_only() and not find_spec("regex"):
        _refuse_patterns(plan)
    return Planned(plan, needed, services)


def unknown_entries(plugins: PluginSet, entries: list[NamedEntry]) -> Iterator[Problem]:
    for plugin, setting, name, file, line in entries:
        config = plugins.loaded_config[plugin] if plugin in plugins.loaded else plugins.config(plugin)
        known: Any = config.get(setting) or {}
        if name not in known:
            yield problem(
                "setting.no-entry",
                '"{name}" is not among the {setting} of the plugin {plugin}',
                hint=suggest(name, known),
                name=name,
                setting=setting,
                plugin=plugin,
            ).at(file, line)


def _refuse_patterns(plan: Plan) -> None:
    from ..workflow.pattern_use import calls_patterns

    fault = problem(
        "bundle.no-patterns",
        "this read-only bundle has no match, capture or find_all, since no packed workflow calls them",
        hint="Pack this workflow too, or pack without --read-only.",
    )
    if files := [workflow.file for workflow in plan.workflows.values() if calls_patterns(workflow)]:
        raise Refused(*map(fault.at, dict.fromkeys(files)))


def plan_call(plugins: PluginSet, action: str, *, command: bool = False) -> Planned:
    """With `command`, the action may be a command's own function."""
    if not command:
        from ..workflow.check.action_names import find_action

        if isinstance(found := find_action(plugins.catalog, action), Problem):
            raise Refused(found)
    needed, services = plugins.catalog.needs([action])
    if problems := plugins.config_problems(needed):
        raise Refused(*problems)
    return Planned(single_call(action), needed, services)
