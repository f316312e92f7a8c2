"""Finds the module in a plugin's file or folder, and tells when its code has changed."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from pathlib import Path

from ..cache import digest
from ..errors import Failure
from ..host.importing import Origin

ENTRY_POINT_GROUP = "fishtools.plugins"
_NOT_CODE = {"__pycache__", "tests", "node_modules", "site-packages"}


def locate(path: Path) -> Origin:
    """A .py file, a package, a project with an entry point, or a folder with a plugin.py."""
    # Named by its place, a file called http.py hides nothing.
    private_name = f"fishtools_source_{digest(str(path))[:10]}"
    if path.suffix == ".py" and path.is_file():
        return Origin(private_name, "", str(path), digest(path.read_bytes()))
    if not path.is_dir():
        raise Failure(f"{path} is not a .py file or a folder" if path.exists() else f"{path} does not exist")
    if entry := _entry_point(path):
        module, _, attribute = (part.strip() for part in entry.partition(":"))
        top = module.partition(".")[0]
        for place in (base / name for base in (path / "src", path) for name in (top, f"{top}.py")):
            if place.exists():
                return Origin(module, attribute, str(place), _fingerprint(place))
        raise Failure(
            f"{path / 'pyproject.toml'} names the module {top}, which is not in that folder or in src/"
        )
    if (path / "__init__.py").is_file() or (path / "plugin.py").is_file():
        # Under its own name, a package can import itself absolutely.
        name = path.name if _is_free(path) else private_name
        is_package = (path / "__init__.py").is_file() and (path / "__init__.py").stat().st_size
        return Origin(name if is_package else f"{name}.plugin", "", str(path), _fingerprint(path))
    raise Failure(
        f"{path} holds no plugin: it needs a plugin.py, an __init__.py, "
        f'or a pyproject.toml with a "{ENTRY_POINT_GROUP}" entry point'
    )


def _is_free(package: Path) -> bool:
    from importlib.machinery import PathFinder

    if not package.name.isidentifier() or package.name in sys.stdlib_module_names:
        return False
    spec = PathFinder.find_spec(package.name)
    return spec is None or spec.origin in (None, str(package / "__init__.py"))


def _entry_point(folder: Path) -> str | None:
    file = folder / "pyproject.toml"
    if not file.is_file():
        return None
    import tomllib

    try:
        project = tomllib.loads(file.read_text("utf-8-sig")).get("project", {})
    except ValueError as error:
        raise Failure(f"{file} is not valid TOML: {error}") from None
    entries = list(project.get("entry-points", {}).get(ENTRY_POINT_GROUP, {}).values())
    if len(entries) > 1:
        raise Failure(f'{file} has several "{ENTRY_POINT_GROUP}" entry points; a package holds one plugin')
    return str(entries[0]) if entries else None


def _python_files(folder: Path) -> Iterator[str]:
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if name.isidentifier() and name not in _NOT_CODE)
        yield from (os.path.join(parent, name) for name in sorted(names) if name.endswith(".py"))


def _fingerprint(place: Path) -> str:
    files = _python_files(place) if place.is_dir() else [str(place)]
    return digest(*(part for file in files for part in (file, Path(file).read_bytes())))
