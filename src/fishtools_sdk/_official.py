"""Shortcuts for the official plugins. They rest on promises that only those plugins' tests check, so none is public."""

from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any, TypeVar

from ._plugin import Plugin

Function = TypeVar("Function", bound=Callable[..., Any])

fresh_functions: set[Callable[..., Any]] = set()
# By plugin, the modules that declare more of its actions when they are imported.
later_modules: dict[Plugin, Sequence[str]] = {}


def fresh(function: Function) -> Function:
    """The output is the run's to keep without a copy.

    Nothing else holds any part of it, and it has only dicts, lists, texts, finite numbers, booleans and None.
    """
    fresh_functions.add(function)
    return function


def import_later_modules(plugin: Plugin, until_action: str | None = None) -> None:
    for module in later_modules.get(plugin, ()):
        if until_action not in plugin.actions:
            import_module(module)
