"""Imports a plugin's code, and forgets it again so that new code can take its place."""

from __future__ import annotations

import importlib
import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import spec_from_file_location
from types import CodeType, ModuleType
from typing import NamedTuple

from fishtools_sdk import Plugin
from fishtools_sdk._errors import DeclarationError


class Origin(NamedTuple):
    """Where a plugin's code is. With a `path`, the module's top-level name is bound to that file or folder."""

    module: str
    attribute: str = ""
    path: str | None = None
    fingerprint: str = ""

    @property
    def top(self) -> str:
        return self.module.partition(".")[0]


class _FreshLoader(SourceFileLoader):
    def get_code(self, fullname: str) -> CodeType:
        # Bytecode is judged by size and whole seconds, so a quick edit would run the old code.
        return self.source_to_code(self.get_data(self.path), self.path)


class _SourceFinder:
    def __init__(self) -> None:
        self.bound: dict[str, Origin] = {}

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        origin = self.bound.get(name.partition(".")[0])
        if origin is None or origin.path is None:
            return None
        if "." in name:
            spec = PathFinder.find_spec(name, path)
            if spec and spec.origin and isinstance(spec.loader, SourceFileLoader):
                spec.loader = _FreshLoader(name, spec.origin)
            return spec
        file = os.path.join(origin.path, "__init__.py") if os.path.isdir(origin.path) else origin.path
        if os.path.exists(file):
            return spec_from_file_location(name, file, loader=_FreshLoader(name, file))
        spec = ModuleSpec(name, None, is_package=True)
        spec.submodule_search_locations = [origin.path]
        return spec


_finder = _SourceFinder()


def bind(origin: Origin) -> None:
    """Make a source plugin importable, also by the plugins that depend on it."""
    if origin.path is not None and _finder.bound.get(origin.top) != origin:
        if _finder not in sys.meta_path:
            sys.meta_path.insert(0, _finder)
        _finder.bound[origin.top] = origin
        forget(origin)


def forget(origin: Origin) -> None:
    if origin.path is not None and _finder.bound.get(origin.top) == origin and origin.top in sys.modules:
        for name in [name for name in sys.modules if name.partition(".")[0] == origin.top]:
            del sys.modules[name]
        importlib.invalidate_caches()


def import_plugin(origin: Origin) -> tuple[Plugin, str]:
    """The Plugin object, and the folder that its resources are in."""
    bind(origin)
    module = importlib.import_module(origin.module)
    named = getattr(module, origin.attribute or "plugin", None)
    found = {value for value in vars(module).values() if isinstance(value, Plugin)}
    if not isinstance(named, Plugin) and (origin.attribute or len(found) != 1):
        name = origin.attribute or "plugin"
        raise DeclarationError(
            f'{module.__file__} has no Plugin named "{name}". Write {name} = Plugin("NAME")'
        )
    return named if isinstance(named, Plugin) else found.pop(), os.path.dirname(module.__file__ or "")
