"""Prepared parts, kept in the user's cache. An entry is checked against its hashes each time it is used."""

from __future__ import annotations

import functools
import json
import os
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from fishtools_sdk.files import DRAFTS_PREFIX, work_folder

from ..cache import digest
from ..errors import Refused, uncoded
from .elf import MAGIC
from .parts import Entry, Files, files_under

CACHE_VARIABLE = "FISHTOOLS_CACHE"
_INDEX = "index.json"
_UNUSED_SECONDS = 30 * 24 * 3600

# Fills an empty folder as it will be in a bundle, and returns the part's facts.
Prepare = Callable[[Path], Mapping[str, Any] | None]


def user_cache() -> Path:
    if chosen := os.environ.get(CACHE_VARIABLE):
        return Path(chosen).absolute()
    base = os.environ.get("LOCALAPPDATA" if sys.platform == "win32" else "XDG_CACHE_HOME")
    return Path(base or os.path.expanduser("~/.cache"), "fishtools").absolute()


@functools.cache
def _recipe() -> str:
    """A change to the code that prepares parts makes them anew."""
    modules = ("bytecode.py", "elf.py", "libraries.py", "runtime.py", "store.py")
    return digest(*(Path(__file__).with_name(name).read_bytes() for name in modules))


class Store:
    def __init__(self, cache: Path) -> None:
        self._folder = cache / "parts"

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        with ExitStack() as stack:
            try:
                folder = stack.enter_context(work_folder(self._folder))
            except OSError as error:
                message = f"Cannot write in the cache {self._folder}: {error.strerror}"
                raise Refused(uncoded(message, hint=f"Set {CACHE_VARIABLE} to another folder.")) from None
            yield folder

    def place(self, name: str, key: str) -> Path:
        return self._folder / f"{name}-{digest(_recipe(), key)[:16]}"

    def get(self, name: str, key: str, prepare: Prepare) -> tuple[Files, Mapping[str, Any]]:
        place = self.place(name, key)
        if found := _read(place):
            return found
        with self.scratch() as scratch:
            staged = scratch / "new"
            staged.mkdir()
            facts = prepare(staged) or {}
            hashes = {name: Entry.of_file(path).hash for name, path in files_under(staged)}
            (staged / _INDEX).write_text(json.dumps({"files": hashes, "facts": facts}), "utf-8")
            # Another process may have finished the same part meanwhile, and be reading it.
            with suppress(OSError):
                if place.exists() and not _read(place):
                    place.rename(scratch / "damaged")
                staged.rename(place)
        if found := _read(place):
            return found
        raise Refused(uncoded(f"The cached {name} cannot be replaced", hint=f"Delete {place}."))

    def forget_unused(self) -> None:
        """Also clears the work of killed packs, as opening any work folder here does."""
        with suppress(OSError), work_folder(self._folder) as bin:
            for place in self._folder.iterdir():
                is_unused = place.stat().st_mtime < time.time() - _UNUSED_SECONDS
                if is_unused and not place.name.startswith(DRAFTS_PREFIX):
                    place.rename(bin / place.name)


def _read(place: Path) -> tuple[Files, Mapping[str, Any]] | None:
    try:
        index = json.loads((place / _INDEX).read_bytes())
        files = {name: _entry(place / name) for name in index["files"]}
        intact = all(files[name].hash == known for name, known in index["files"].items())
        found = files, index["facts"]
    except (OSError, ValueError, KeyError, TypeError):
        return None
    with suppress(OSError):
        os.utime(place)
    return found if intact else None


def _entry(path: Path) -> Entry:
    entry = Entry.of_file(path)
    if sys.platform == "win32":
        # Windows keeps no mode, and a Linux bundle's programs need one.
        with entry.open() as file:
            return entry._replace(executable=file.read(len(MAGIC)) == MAGIC)
    return entry
