"""Checks several workflows at once."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from ..errors import Problem, Refused
from ..runtime.plugin_set import PluginSet
from ..workflow.library import Library
from .config_checks import own_problems
from .planning import plan_workflow


def check_workflows(plugins: PluginSet, names: Sequence[str], start_dir: Path) -> list[str]:
    """The ids of the named workflows, or of all if none is named. Raises Refused with every problem."""
    library = Library(plugins.catalog.project)
    named = [library.locate(name, start_dir) for name in names]
    ids: list[str] = []
    problems: list[Problem] = []
    for path in named or [entry["path"] for entry in library.entries()]:
        try:
            ids.append(plan_workflow(plugins, library, library.real_path(path)).plan.workflow.id)
        except Refused as refusal:
            problems += refusal.problems
    if not names:
        problems += own_problems(plugins, plugins.catalog.manifests)
    if problems:
        raise Refused(*problems)
    return ids
