"""Prepared parts, kept in the user's cache. An entry is checked against its hashes each time it is used."""

from __future__ import annotations

import functools
import json
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from attrs import evolve

from ..cache import digest
from ..errors import Refused, phrase, refusal
from ..install.bundle_format import Facts
from ..install.folder_store import FolderStore
from .elf import MAGIC
from .parts import Entry, Files, files_under

CACHE_VARIABLE = "FISHTOOLS_CACHE"
_INDEX = "index.json"
_UNUSED_SECONDS = 30 * 24 * 3600

# Fills an empty folder as it will be in a bundle, and returns the part's facts.
Prepare = Callable[[Path], Facts | None]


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


class PartStore(FolderStore):
    def __init__(self, cache: Path) -> None:
        super().__init__(cache / "parts")

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        with ExitStack() as stack:
            try:
                folder = stack.enter_context(super().scratch())
            except OSError as error:
                hint = phrase("Set {variable} to another folder.", variable=CACHE_VARIABLE)
                raise refusal(
                    "pack.cache-not-writable",
                    "Cannot write in the cache {folder}: {reason}",
                    folder=self.folder,
                    reason=error.strerror,
                    hint=hint,
                ) from None
            yield folder

    def place(self, name: str, key: str) -> Path:
        return self.folder / f"{name}-{digest(_recipe(), key)[:16]}"

    def get(self, name: str, key: str, prepare: Prepare) -> tuple[Files, Facts]:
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
                    self.put(staged, place)
                else:
                    staged.rename(place)
        if found := _read(place):
            return found
        raise refusal(
            "pack.cache-stuck",
            "The cached {name} cannot be replaced",
            name=name,
            hint=phrase("Delete {place}.", place=place),
        )

    def forget_unused(self) -> None:
        # A cache that cannot be written keeps what it has.
        with suppress(Refused):
            self.discard(lambda place: place.stat().st_mtime < time.time() - _UNUSED_SECONDS)


def _read(place: Path) -> tuple[Files, Facts] | None:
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
            return evolve(entry, executable=file.read(len(MAGIC)) == MAGIC)
    return entry
