"""File locks that die with their process. This is how fst tells what is alive."""

from __future__ import annotations

import os
import sys
import time
from pathlib import Path

from fishtools_sdk.sharing import open_shared

if sys.platform == "win32":
    import msvcrt

    # Windows locks block reads, so lock a byte far past the end.
    _LOCKED_BYTE = 2**31 - 2

    def _try(descriptor: int, shared: bool) -> bool:
        position = os.lseek(descriptor, 0, os.SEEK_CUR)
        os.lseek(descriptor, _LOCKED_BYTE, os.SEEK_SET)
        try:
            # There are no shared locks, so a probe outwaits other probes.
            for _ in range(3 if shared else 1):
                try:
                    msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
                    return True
                except PermissionError:
                    time.sleep(0.002)
            return False
        finally:
            os.lseek(descriptor, position, os.SEEK_SET)

else:
    import fcntl

    def _try(descriptor: int, shared: bool) -> bool:
        try:
            fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True


def open_for_writing(path: Path) -> int:
    return os.open(path, os.O_RDWR | os.O_CREAT | getattr(os, "O_BINARY", 0), 0o600)


def try_lock(path: Path) -> int | None:
    """A descriptor that holds the lock until it is closed, or None if another holds it.

    Everyone who may write in its folder can take the lock, and see that it is held.
    """
    descriptor = open_shared(path)
    if _try(descriptor, shared=False):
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
        return not _try(descriptor, shared=True)
    finally:
        os.close(descriptor)
