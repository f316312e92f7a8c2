"""Where a bundle's ready-made parts come from: another bundle, the cache, or a download."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from ..cache import digest
from ..errors import Refused, uncoded
from ..install.bundle import ABOUT_FILE, LINK_PREFIX, Bundle
from . import archive, pins
from .bytecode import compile_modules
from .libraries import Wheels
from .parts import Entry, Files, Part, write_file
from .pins import Library
from .progress import Progress
from .runtime import prepare_runtime
from .store import Store
from .targets import OWN, PYTHON, Target

# Which files belong to each part that another bundle can take.
PARTS_FILE = "app/parts.json"


def open_donor(path: Path, scratch: Path, target: Target) -> Bundle:
    """The bundle that `--runtime` names: its archive, its folder, or its runtime/."""
    top = archive.unpack(path, scratch) if path.is_file() else path
    root = next((folder for folder in (top, top.parent) if (folder / ABOUT_FILE).is_file()), None)
    if root is None:
        hint = "--runtime takes an earlier bundle: its archive, or the folder that it unpacks to."
        raise Refused(uncoded("is not a bundle" if path.exists() else "does not exist", str(path), hint=hint))
    if (donor := Bundle(root)).target != target.name:
        raise Refused(uncoded(f"is a bundle for {donor.target}, not for {target.name}", str(path)))
    return donor


def describe_parts(parts: Sequence[Part]) -> list[dict[str, Any]]:
    """The content of PARTS_FILE."""
    return [
        part._asdict() | {"files": {name: entry.executable for name, entry in sorted(part.files.items())}}
        for part in parts
        if part.files and part.kind in ("runtime", "library")
    ]


class Supply:
    """`donors` are bundles for the same target. Their parts come first, and need no network."""

    def __init__(
        self, target: Target, store: Store, wheels: Wheels, progress: Progress, donors: Sequence[Bundle]
    ) -> None:
        self._target = target
        self._store = store
        self._wheels = wheels
        self._progress = progress
        self._offered = [(donor, part) for donor in donors for part in donor.read_json(PARTS_FILE)]

    def _donated(self, fits: Callable[[dict[str, Any]], bool]) -> Part | None:
        for donor, part in self._offered:
            if fits(part):
                files = {
                    name: _intact(donor, name)._replace(executable=mode)
                    for name, mode in part["files"].items()
                }
                return Part(**part | {"files": files})
        return None

    def runtime(self) -> Part:
        return self._runtime

    @cached_property
    def _runtime(self) -> Part:
        donated = self._donated(
            lambda part: part["kind"] == "runtime" and part["version"].startswith(f"{PYTHON}.")
        )
        return donated or self._pinned_runtime(self._target)

    def _pinned_runtime(self, target: Target) -> Part:
        packages = pins.runtime_packages(target)
        files, _ = self._store.get(
            "python",
            repr(packages),
            lambda root: prepare_runtime(target, root, lambda: self._compiler, self._store, self._progress),
        )
        versions = {name: package["version"] for name, package in packages.items()}
        return Part("runtime", "python", versions["python"], files, {"packages": versions})

    @cached_property
    def _compiler(self) -> Path:
        """A Python of the bundle's version that runs here. The pinned one gives the same bytes on any builder."""
        fits = sys.implementation.cache_tag == f"cpython-{PYTHON.replace('.', '')}"
        if self._target.runs_here():
            return _python_of(self._runtime, self._target)
        if OWN.runs_here() and not (fits and self._offered):
            return _python_of(self._pinned_runtime(OWN), OWN)
        if not fits:
            raise Refused(f"To pack on this kind of machine, run Fishtools on CPython {PYTHON}")
        return Path(sys.executable)

    def library(self, library: Library) -> Part:
        def fits(part: dict[str, Any]) -> bool:
            if (part["kind"], part["name"], part["version"]) != ("library", library.name, library.version):
                return False
            return not library.hashes or bool(set(library.hashes) & set(part["facts"]["hashes"]))

        def prepare(root: Path) -> dict[str, Any]:
            self._progress.report("libraries", f"Fetching {library.name} {library.version}")
            facts = self._wheels.prepare(library, self._target, root)
            compile_modules(self._compiler, root, self._progress)
            return facts

        if donated := self._donated(fits):
            return donated
        files, facts = self._store.get(library.name, repr((self._target.name, library[:3])), prepare)
        return Part("library", library.name, library.version, files, facts)

    def compiled(self, part: Part, besides: Sequence[str] = ()) -> Part:
        """The part with the bytecode of its modules, except those in some folders."""
        skipped = tuple(f"{folder}/" for folder in besides)
        modules = {
            name: entry
            for name, entry in (part.files or {}).items()
            if name.endswith(".py") and not name.startswith(skipped)
        }

        def prepare(root: Path) -> None:
            for name, entry in modules.items():
                write_file(root / name, entry.read())
            compile_modules(self._compiler, root, self._progress)

        key = digest(*(f"{name} {entry.hash}" for name, entry in sorted(modules.items())))
        compiled, _ = self._store.get("bytecode", key, prepare)
        if any(compiled[name].hash != entry.hash for name, entry in modules.items()):
            raise Refused(
                uncoded(f"The code of {part.name} changed while it was being packed", hint="Try again.")
            )
        return part._replace(files=compiled | (part.files or {}))


def _python_of(runtime: Part, target: Target) -> Path:
    assert runtime.files
    return Path(str(runtime.files[f"runtime/{target.python}"].source))


def intact_files(donor: Bundle, *places: str) -> Files:
    """A bundle's files at or under these places."""
    prefixes = tuple(f"{place}/" for place in places)
    return {name: _intact(donor, name) for name in donor.manifest["files"] if f"{name}/".startswith(prefixes)}


def _intact(donor: Bundle, name: str) -> Entry:
    if donor.manifest["files"].get(name, "").startswith(LINK_PREFIX):
        return Entry.of_link(donor.manifest["files"][name].removeprefix(LINK_PREFIX))
    if not (donor.root / name).is_file():
        raise donor.damaged(name, "is missing")
    if (entry := Entry.of_file(donor.root / name)).hash != donor.manifest["files"].get(name):
        raise donor.damaged(name, "has changed since it was packed")
    return entry
