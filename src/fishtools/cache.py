"""A cache of parsed and checked data. A stale, damaged, unwritable or other user's entry is only a miss."""

from __future__ import annotations

import functools
import hashlib
import io
import os
import pickle
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import attrs

from fishtools_sdk import __version__, _version
from fishtools_sdk.sharing import make_shared_folder, refuse_foreign_links, user_id, write_shared
from fishtools_sdk.words import Phrase

# An entry can build these modules' data classes and nothing else, so it cannot run code.
_DATA_MODULES = {
    "fishtools.documents.nodes",
    "fishtools.install.lock",
    "fishtools.project",
    "fishtools.workflow.language",
}
_MOST_RECENT = 9
_FILLING_FOLDERS = ("documents", "schema", "workflow")


def digest(*parts: bytes | str) -> str:
    hashed = hashlib.sha256()
    for part in parts:
        data = part.encode("utf-8", "surrogatepass") if isinstance(part, str) else part
        hashed.update(b"%d:" % len(data))
        hashed.update(data)
    return hashed.hexdigest()


def _sources(folder: str, *, nested: bool = True) -> Iterator[str]:
    for entry in os.scandir(folder):
        if entry.name.endswith(".py"):
            yield entry.path
        elif nested and entry.name != "__pycache__" and entry.is_dir():
            yield from _sources(entry.path)


@functools.cache
def _tool() -> str:
    """The version, and for builds that share one, the state of the code that fills the cache."""
    here = os.path.dirname(__file__)
    files = [os.path.join(here, "install", "lock.py"), *_sources(here, nested=False)]
    for folder in (
        *(os.path.join(here, name) for name in _FILLING_FOLDERS),
        os.path.dirname(_version.__file__),
    ):
        files += _sources(folder)
    stamps = sorted(f"{status.st_size} {status.st_mtime_ns}" for status in map(os.stat, files))
    return digest(__version__, sys.version, *stamps)


class _DataOnly(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == (Phrase.__module__, Phrase.__name__):
            return Phrase
        is_listed = any(f"{module}.".startswith(f"{listed}.") for listed in _DATA_MODULES)
        found = super().find_class(module, name) if is_listed and "." not in name else None
        if (
            isinstance(found, type)
            and found.__module__ == module
            and (issubclass(found, tuple) or attrs.has(found))
        ):
            return found
        raise pickle.UnpicklingError(name)


class DataCache:
    """One entry per name and user, so it does not grow as files change. With no folder, it keeps nothing.

    The last few `shared` values also stay in memory, for a host's next runs. Nobody may change those.
    """

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._recent: dict[str, tuple[str, Any]] = {}

    def get(self, name: str, key: str, *, shared: bool = False) -> Any:
        if self._folder is None:
            return None
        if (recent := self._recent.get(name)) and recent[0] == key:
            return recent[1]
        try:
            content = read_own(self._folder / _file_name(name))
            if content[:64].decode() != digest(_tool(), name, key, content[64:]):
                return None
            value = _DataOnly(io.BytesIO(content[64:])).load()
        except Exception:
            return None
        if shared:
            self._keep(name, key, value)
        return value

    def _keep(self, name: str, key: str, value: Any) -> None:
        # A new mapping, since runs are prepared in several threads.
        self._recent = dict(list((self._recent | {name: (key, value)}).items())[-_MOST_RECENT:])

    def put(self, name: str, key: str, value: Any, *, shared: bool = False) -> None:
        if self._folder is None:
            return
        if shared:
            self._keep(name, key, value)
        with suppress(OSError, RecursionError):
            payload = pickle.dumps(value, protocol=5)
            make_state_folder(self._folder.parent)
            make_shared_folder(self._folder)
            content = digest(_tool(), name, key, payload).encode() + payload
            write_shared(self._folder / _file_name(name), content, private=True)


def _file_name(name: str) -> str:
    return digest(str(user_id()), name)[:32]


def read_own(path: Path) -> bytes:
    """Nothing, if another user could have written the file: anyone can forge a plan and its checksum."""
    if sys.platform == "win32":
        return path.read_bytes()
    with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb", buffering=0) as file:
        status = os.fstat(file.fileno())
        return file.read() if status.st_uid == user_id() and not status.st_mode & 0o022 else b""


def make_state_folder(folder: Path) -> None:
    """Make .fishtools/, which keeps itself out of git, for the project's owner and group."""
    refuse_foreign_links(folder)
    if not (folder / ".gitignore").exists():
        make_shared_folder(folder, 0o777, repair=False)
        write_shared(folder / ".gitignore", b"*\n")
