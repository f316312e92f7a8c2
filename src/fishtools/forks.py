"""Descriptors that a plugin's fork must not keep: it may outlive its step, and hold a lock or a reader's pipe open."""

from __future__ import annotations

import os
import stat
from contextlib import suppress
from contextvars import ContextVar
from pathlib import Path

# Whether a fork is fst's own, which only starts a program.
is_starting_program = ContextVar("is_starting_program", default=False)
# What each descriptor led to, since its number may have been given to something else since.
_withheld: dict[int, Path | os.stat_result] = {}


def withhold_file(descriptor: int, path: Path) -> None:
    _withheld[descriptor] = path


def withhold_pipe(descriptor: int) -> None:
    """Only a pipe's or a socket's reader waits for its end."""
    if stat.S_ISFIFO((found := os.fstat(descriptor)).st_mode) or stat.S_ISSOCK(found.st_mode):
        _withheld[descriptor] = found


def drop_withheld() -> None:
    """Call this in a new fork. The numbers stay taken, since the parent's objects still have them."""
    with suppress(OSError), open(os.devnull, "r+b", buffering=0) as nothing:
        for descriptor, known in _withheld.items():
            with suppress(OSError):
                if os.path.samestat(
                    os.fstat(descriptor), os.stat(known) if isinstance(known, Path) else known
                ):
                    os.dup2(nothing.fileno(), descriptor, inheritable=False)
