"""fishtools.lock: the exact versions and hashes of packaged plugins and of every plugin's libraries.

It is JSON, and holds no address and no path outside the project, so it is the same on every machine.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ..cache import digest
from ..errors import Refused, uncoded
from ..files import read_limited
from ..graphs import reachable
from ..project import LOCK_FILE, Project, Settings

FORMAT_VERSION = 1

# These become folder names and lines that uv reads.
_WORD = re.compile(r"(\w[\w.!+:-]*)?", re.ASCII)


def _pin(name: str, version: str, hashes: Iterable[str]) -> str:
    return " ".join([f"{name}=={version}", *(f"--hash={hash}" for hash in hashes)])


class Library(NamedTuple):
    """`needs` are names. Fishtools itself brings an `own` library, so it is locked but not installed twice."""

    name: str
    version: str
    marker: str = ""
    hashes: tuple[str, ...] = ()
    needs: tuple[str, ...] = ()
    own: bool = False

    @property
    def pin(self) -> str:
        return _pin(self.name, self.version, self.hashes)


class LockedPlugin(NamedTuple):
    """`package` is as in the project file, and empty for a source or official plugin, which has only needs.

    `requirements` are what the plugin asks for, and `needs` the names that they were resolved to.
    """

    package: str = ""
    distribution: str = ""
    version: str = ""
    hashes: tuple[str, ...] = ()
    entry_point: str = ""
    modules: tuple[str, ...] = ()
    requirements: tuple[str, ...] = ()
    needs: tuple[str, ...] = ()

    @property
    def pin(self) -> str:
        return _pin(self.distribution, self.version, self.hashes)

    def wheel(self, root: Path) -> Path | None:
        """The plugin's own wheel, unless it comes from an index."""
        return root / self.package if self.package.endswith(".whl") else None


class Lock(NamedTuple):
    """With a `platform`, the libraries could be resolved for that one alone."""

    plugins: dict[str, LockedPlugin]
    libraries: tuple[Library, ...] = ()
    platform: str = ""

    def subset(self, ids: Iterable[str]) -> Lock:
        """These plugins, with the libraries and the other plugins' packages that they need."""
        chosen = {id: self.plugins[id] for id in ids if id in self.plugins}
        needs: dict[str, list[str]] = {}
        for library in self.libraries:
            needs.setdefault(library.name, []).extend(library.needs)
        needs |= {plugin.distribution: list(plugin.needs) for plugin in self.plugins.values()}
        starts = (name for plugin in chosen.values() for name in plugin.needs)
        names = set(reachable(starts, lambda name: needs.get(name, ())))
        plugins = {
            id: plugin for id, plugin in self.plugins.items() if id in chosen or plugin.distribution in names
        }
        libraries = tuple(library for library in self.libraries if library.name in names)
        return Lock(plugins, libraries, self.platform if libraries else "")

    def libraries_for(self, markers: Mapping[str, str] | None = None) -> list[Library]:
        """The libraries that apply where markers have these values, by default here."""
        if not any(library.marker for library in self.libraries):
            return list(self.libraries)
        from packaging.markers import Marker

        values = dict(markers or {})
        return [item for item in self.libraries if not item.marker or Marker(item.marker).evaluate(values)]

    def text(self) -> bytes:
        """Empty if there is nothing to lock."""
        if not self.plugins:
            return b""
        data = {
            "formatVersion": FORMAT_VERSION,
            **({"platform": self.platform} if self.platform else {}),
            "plugins": {id: _as_json(self.plugins[id]) for id in sorted(self.plugins)},
            "libraries": [_as_json(library) for library in sorted(self.libraries)],
        }
        return (json.dumps(data, indent=2) + "\n").encode()


def _as_json(entry: Library | LockedPlugin) -> dict[str, Any]:
    return {key.replace("_point", "Point"): value for key, value in entry._asdict().items() if value}


def _fields(data: dict[str, Any], kind: type[Library | LockedPlugin]) -> dict[str, Any]:
    fields: dict[str, Any] = {
        key.replace("Point", "_point"): tuple(value) if type(value) is list else value
        for key, value in data.items()
    }
    for key, value in fields.items():
        if type(value) is not type(kind._field_defaults.get(key, "")):
            raise ValueError(key)
    names = (fields.get(key, "") for key in ("name", "distribution", "version"))
    if not all(map(_WORD.fullmatch, (*names, "".join(fields.get("hashes", ()))))):
        raise ValueError(data)
    return fields


def parse_lock(content: bytes) -> Lock:
    if not content:
        return Lock({})
    hint = 'Restore it from version control, or delete it and run "fst plugin sync".'
    try:
        data = json.loads(content)
        if data["formatVersion"] != FORMAT_VERSION:
            raise Refused(uncoded("was written by a newer Fishtools", LOCK_FILE, hint="Upgrade Fishtools."))
        return Lock(
            {id: LockedPlugin(**_fields(entry, LockedPlugin)) for id, entry in data["plugins"].items()},
            tuple(Library(**_fields(entry, Library)) for entry in data["libraries"]),
            data.get("platform", ""),
        )
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise Refused(uncoded("is damaged", LOCK_FILE, getattr(error, "lineno", None), hint)) from None


def written_lock(project: Project) -> bytes:
    return read_limited(project.lock_file, LOCK_FILE) if project.lock_file.exists() else b""


def undo_file(project: Project, settings: Settings, written: bytes) -> Path:
    """Where the old lock is kept while a change has written the new one, but not yet the project file.

    It is named after exactly that state, so it counts only if the change was cut short there.
    """
    sources = repr([(id, entry.path, entry.package) for id, entry in settings.plugins.items()])
    return project.state / f"undo-{digest(sources, written)[:16]}.lock"


def lock_content(project: Project, settings: Settings) -> bytes:
    """The lock that goes with these settings."""
    written = written_lock(project)
    try:
        return undo_file(project, settings, written).read_bytes()
    except OSError:
        return written
