"""Imports a plugin's code, and forgets it again so that new code can take its place."""

from __future__ import annotations

import importlib
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import spec_from_file_location
from types import CodeType, ModuleType

from attrs import frozen

from fishtools_sdk import Plugin
from fishtools_sdk._errors import DeclarationError
from fishtools_sdk._markers import secret_listener

# Secrets in plugins' modules and defaults. They are the process's, since a module may outlive its plugin set.
load_secrets: set[str] = set()


@contextmanager
def noting_secrets() -> Iterator[None]:
    token = secret_listener.set(load_secrets.add)
    try:
        yield
    finally:
        secret_listener.reset(token)


@frozen(slots=False)
class Origin:
    """Where a plugin's code is.

    A source plugin's top-level name is bound to its `path`, a file or folder. A packaged plugin's `path` lies in
    `site`, a folder of its own that holds its `modules`. An official plugin has neither.
    """

    module: str
    attribute: str = ""
    path: str | None = None
    fingerprint: str = ""
    site: str = ""
    modules: tuple[str, ...] = ()

    @property
    def top(self) -> str:
        return self.module.partition(".")[0]

    @property
    def packages(self) -> list[str]:
        """`path`, and each folder below it on the way to the module. An official plugin has none."""
        inner = self.module.split(".")[1:]
        return [os.path.join(self.path, *inner[:at]) for at in range(len(inner) + 1)] if self.path else []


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
# The folders that were put on sys.path.
added_sites: set[str] = set()
# The modules of the plugins that are not official, including those that have been swapped out since.
ever_imported: set[str] = set()


def is_inside(path: str, folder: str) -> bool:
    return path.startswith(os.path.join(folder, ""))


def site_position(path: Sequence[str]) -> int:
    """After the standard library, and before what happens to be installed beside Fishtools."""
    library = os.path.dirname(os.__file__)
    standard = (library, os.path.join(library, "lib-dynload"))
    return max((at + 1 for at, entry in enumerate(path) if entry in standard), default=0)


def add_site(folder: str) -> bool:
    """Returns whether it is new."""
    if folder in sys.path:
        return False
    sys.path.insert(site_position(sys.path), folder)
    sys.path_importer_cache.pop(folder, None)
    added_sites.add(folder)
    return True


def remove_site(folder: str) -> bool:
    """Returns whether it was there."""
    added_sites.discard(folder)
    sys.path_importer_cache.pop(folder, None)
    if folder not in sys.path:
        return False
    sys.path.remove(folder)
    return True


def bind(origin: Origin) -> None:
    """Make a plugin importable, also by the plugins that depend on it."""
    if origin.site:
        if add_site(origin.site):
            _finder.bound.pop(origin.top, None)
            _drop_modules(origin)
    elif origin.path is not None and _finder.bound.get(origin.top) != origin:
        if _finder not in sys.meta_path:
            sys.meta_path.insert(0, _finder)
        _finder.bound[origin.top] = origin
        _drop_modules(origin)


def forget(origin: Origin) -> None:
    if origin.site:
        if remove_site(origin.site):
            _drop_modules(origin)
    elif origin.path is not None and _finder.bound.get(origin.top) == origin:
        _drop_modules(origin)


def _drop_modules(origin: Origin) -> None:
    outermost = [name for name in origin.modules or [origin.top] if name in sys.modules]
    if not outermost:
        return
    prefixes = tuple(f"{name}." for name in outermost)
    for name in list(sys.modules):
        if f"{name}.".startswith(prefixes):
            del sys.modules[name]
    for namespace, _, name in (name.rpartition(".") for name in outermost):
        if namespace in sys.modules:
            vars(sys.modules[namespace]).pop(name, None)
    importlib.invalidate_caches()


def parts_of(origin: Origin) -> list[str]:
    """The modules of an imported official plugin that can wait until one of their declarations is needed."""
    names = () if origin.path else getattr(sys.modules[origin.module], "MODULES", ())
    return [f"{origin.module}.{name}" for name in names]


def import_plugin(origin: Origin, *, whole: bool = True) -> tuple[Plugin, str]:
    """The Plugin object, and the folder that its resources are in. Only a `whole` one is sure to have its parts."""
    bind(origin)
    if origin.path is not None:
        ever_imported.add(origin.module)
    with noting_secrets():
        module = importlib.import_module(origin.module)
    for part in parts_of(origin) if whole else ():
        importlib.import_module(part)
    named = getattr(module, origin.attribute or "plugin", None)
    found = {value for value in vars(module).values() if isinstance(value, Plugin)}
    if not isinstance(named, Plugin) and (origin.attribute or len(found) != 1):
        name = origin.attribute or "plugin"
        raise DeclarationError(
            f'{module.__file__} has no Plugin named "{name}". Write {name} = Plugin("NAME")'
        )
    return named if isinstance(named, Plugin) else found.pop(), os.path.dirname(module.__file__ or "")
