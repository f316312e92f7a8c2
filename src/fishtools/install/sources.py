"""Finds the module in a plugin's file or folder, and tells when its code has changed."""

from __future__ import annotations

import os
import re
import sys
import time
from collections.abc import Iterator
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from attrs import astuple

from fishtools_sdk.words import phrase

from ..cache import DataCache, digest
from ..errors import Failure
from ..files import absolute
from ..host.importing import Origin

ENTRY_POINT_GROUP = "fishtools.plugins"
_NOT_CODE = {"__pycache__", "tests", "node_modules", "site-packages"}
# The inline metadata of a script, as the packaging specifications define it.
_SCRIPT_BLOCK = r"(?m)^# /// script\r?\n((?:#.*\n)+?)# ///\r?$"

Stamp = tuple[int, int, int] | None


def _stamp(path: str) -> Stamp:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_mtime_ns, status.st_ctime_ns, status.st_size


def _has_settled(stamp: Stamp, now: int) -> bool:
    """A second edit within one tick of the file system's clock would leave the stamp as it is."""
    changed = max(stamp[:2]) if stamp else 0
    return now - changed > (2.5e9 if changed % 10**9 == 0 else 0.05e9)


class Locator:
    """Locates source plugins. It reads a plugin's files only if their sizes or times have changed."""

    def __init__(self, root: Path, cache: DataCache) -> None:
        self._root = root
        self._cache = cache
        self._known: dict[str, tuple[dict[str, Stamp], tuple[Any, ...]]] = (
            cache.get("sources", str(root)) or {}
        )
        self._kept: dict[str, tuple[dict[str, Stamp], tuple[Any, ...]]] = {}

    def origin(self, source: str) -> Origin:
        known = self._known.get(source)
        if known and all(_stamp(path) == stamp for path, stamp in known[0].items()):
            self._kept[source] = known
            return Origin(*known[1])
        now, path = time.time_ns(), absolute(source, self._root)
        origin = locate(path)
        assert origin.path
        around = [str(path / "pyproject.toml"), str(path / "src")] if path.is_dir() else []
        stamps = {name: _stamp(name) for name in (str(path), *around, *_code(Path(origin.path)))}
        if all(_has_settled(stamp, now) for stamp in stamps.values()):
            self._kept[source] = stamps, astuple(origin, recurse=False)
        return origin

    def save(self) -> None:
        if self._kept != self._known:
            self._cache.put("sources", str(self._root), self._kept)


def locate(path: Path) -> Origin:
    """A .py file, a package, a project with an entry point, or a folder with a plugin.py."""
    # Named by its place, a file called http.py hides nothing.
    private_name = f"fishtools_source_{digest(str(path))[:10]}"
    if path.suffix == ".py" and path.is_file():
        return Origin(private_name, "", str(path), digest(path.read_bytes()))
    if not path.is_dir():
        raise Failure(
            phrase("{path} is not a .py file or a folder", path=path)
            if path.exists()
            else phrase("{path} does not exist", path=path)
        )
    if entry := _entry_point(path):
        module, _, attribute = (part.strip() for part in entry.partition(":"))
        top = module.partition(".")[0]
        for place in (base / name for base in (path / "src", path) for name in (top, f"{top}.py")):
            if place.exists():
                return Origin(module, attribute, str(place), _fingerprint(place))
        raise Failure(
            phrase(
                "{file} names the module {top}, which is not in that folder or in src/",
                file=path / "pyproject.toml",
                top=top,
            )
        )
    if (path / "__init__.py").is_file() or (path / "plugin.py").is_file():
        # Under its own name, a package can import itself absolutely.
        name = path.name if _is_free(path) else private_name
        is_package = (path / "__init__.py").is_file() and (path / "__init__.py").stat().st_size
        return Origin(name if is_package else f"{name}.plugin", "", str(path), _fingerprint(path))
    raise Failure(
        phrase(
            "{path} holds no plugin: it needs a plugin.py, an __init__.py, or a pyproject.toml with a"
            ' "{entry_point_group}" entry point',
            path=path,
            entry_point_group=ENTRY_POINT_GROUP,
        )
    )


def _is_free(package: Path) -> bool:
    if not package.name.isidentifier() or package.name in sys.stdlib_module_names:
        return False
    spec = PathFinder.find_spec(package.name)
    return spec is None or spec.origin in (None, str(package / "__init__.py"))


def _read_toml(text: str, file: Path) -> dict[str, Any]:
    import tomllib

    try:
        return tomllib.loads(text)
    except ValueError as error:
        raise Failure(phrase("{file} is not valid TOML: {error}", file=file, error=error)) from None


def declared_project(path: Path) -> dict[str, Any]:
    """The [project] table of a folder's pyproject.toml, or the inline metadata of a .py file."""
    if path.is_file():
        block = re.search(_SCRIPT_BLOCK, path.read_text("utf-8-sig", "replace"))
        return _read_toml(re.sub(r"(?m)^# ?", "", block[1]), path) if block else {}
    file = path / "pyproject.toml"
    table = _read_toml(file.read_text("utf-8-sig", "replace"), file) if file.is_file() else {}
    return dict(table.get("project", {}))


def _entry_point(folder: Path) -> str | None:
    entries = list(declared_project(folder).get("entry-points", {}).get(ENTRY_POINT_GROUP, {}).values())
    if len(entries) > 1:
        file = folder / "pyproject.toml"
        raise Failure(
            phrase(
                '{file} has several "{entry_point_group}" entry points; a package holds one plugin',
                file=file,
                entry_point_group=ENTRY_POINT_GROUP,
            )
        )
    return str(entries[0]) if entries else None


def _code(place: Path) -> Iterator[str]:
    """A file, or the folders and Python files of a package."""
    if not place.is_dir():
        yield str(place)
    for parent, folders, names in os.walk(place):
        folders[:] = sorted(name for name in folders if name.isidentifier() and name not in _NOT_CODE)
        yield parent
        yield from (os.path.join(parent, name) for name in sorted(names) if name.endswith(".py"))


def _fingerprint(place: Path) -> str:
    files = (name for name in _code(place) if os.path.isfile(name))
    return digest(*(part for file in files for part in (file, Path(file).read_bytes())))
