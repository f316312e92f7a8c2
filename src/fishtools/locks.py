"""File locks that die with their process. This is how fst tells what is alive."""

from __future__ import annotations

import json
import os
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from fishtools_sdk.sharing import lock_file, open_shared

from .forks import withhold_file

# A status file this old that nobody has locked is a dead process's, not one that is just being made.
_STALE_SECONDS = 60


def open_for_writing(path: Path) -> int:
    return os.open(path, os.O_RDWR | os.O_CREAT | getattr(os, "O_BINARY", 0), 0o600)


def try_lock(path: Path) -> int | None:
    """A descriptor that holds the lock until it is closed, or None if another holds it.

    Everyone who may write in its folder can take the lock, and see that it is held.
    """
    descriptor = open_shared(path)
    if lock_file(descriptor, shared=False):
        withhold_file(descriptor, path)
        return descriptor
    os.close(descriptor)
    return None


def lock_new(path: Path) -> int:
    """Lock a file that only this process writes. Others merely probe it, for an instant."""
    while (descriptor := try_lock(path)) is None:
        time.sleep(0.001)
    return descriptor


def is_locked(path: Path) -> bool:
    try:
        descriptor = os.open(path, os.O_RDONLY | getattr(os, "O_NONBLOCK", 0))
    except OSError:
        return False
    try:
        return not lock_file(descriptor, shared=True)
    finally:
        os.close(descriptor)


def write_status(descriptor: int, line: bytes) -> bool:
    """Put one line of JSON in a locked file. Returns False, and leaves the file empty, if the disk is full."""
    with suppress(OSError):
        # Readers take the first line, so what is left of a longer one does no harm.
        os.lseek(descriptor, 0, os.SEEK_SET)
        if os.write(descriptor, line + b"\n") > len(line):
            return True
    with suppress(OSError):
        os.ftruncate(descriptor, 0)
    return False


def read_status(path: Path) -> Any:
    """The JSON object in a locked file, or None if its writer had no room for it. Raises OSError."""
    for _ in range(20):
        with suppress(ValueError, TypeError), open(path, "rb") as file:
            return dict(json.loads(file.readline()))
        # The line is being written.
        time.sleep(0.002)
    return None


class StatusFile:
    """What this process tells the others, in a file of `folder` that stays locked while the process lives."""

    def __init__(self, folder: Path, make_folder: Callable[[], object]) -> None:
        self.path = folder / f"{os.getpid()}-{os.urandom(4).hex()}.json"
        self._make_folder = make_folder
        self._descriptor: int | None = None

    def write(self, line: bytes) -> bool:
        """Returns False if the others cannot read the line, as on a full disk or in a read-only project."""
        with suppress(OSError):
            if self._descriptor is None:
                self._make_folder()
                self._descriptor = lock_new(self.path)
            return write_status(self._descriptor, line)
        return False

    def withdraw(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None
            with suppress(OSError):
                self.path.unlink()


def live_statuses(folder: Path, skip: Path | None = None) -> Iterator[tuple[int, Any]]:
    """The pid and `read_status` of each live process with a StatusFile in `folder`. Dead ones' files go."""
    for path in sorted(path for path in folder.glob("*.json") if path != skip):
        with suppress(OSError, ValueError):
            if is_locked(path):
                yield int(path.stem.partition("-")[0]), read_status(path)
            elif time.time() - path.stat().st_mtime > _STALE_SECONDS and os.access(path, os.R_OK):
                path.unlink()
