"""Marks that every descendant of a call inherits, so that an orphan still shows whose it is.

A mark is a number, carried twice. The variable FISHTOOLS_CALL also lists the marks of outer runs, where one
fst runs another. The soft limit on file locks, which Linux has not enforced since 2.4, survives in a process
that clears or overwrites its environment, as many daemons do.
"""

from __future__ import annotations

import os
import resource
import sys
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from subprocess import Popen

VARIABLE = "FISHTOOLS_CALL"
_CALLS_IN_A_RUN = 1 << 26
_ALL_MARKS = range(1 << 62, (1 << 63) - 1)
_RLIMIT_LOCKS = 10


def marks_for_a_run() -> range:
    first = _ALL_MARKS.start + (int.from_bytes(os.urandom(5)) >> 4) * _CALLS_IN_A_RUN
    return range(first, first + _CALLS_IN_A_RUN)


def start_marked(
    start: Callable[[dict[str, str]], Popen[bytes]], env: dict[str, str], mark: int | None
) -> Popen[bytes]:
    """Start a process that has the mark or, given None, not even the marks of outer runs."""
    if mark is None:
        env.pop(VARIABLE, None)
    else:
        env[VARIABLE] = f"{os.environ.get(VARIABLE, '')} {mark}".lstrip()
    if sys.platform != "linux":
        return start(env)
    own = resource.getrlimit(_RLIMIT_LOCKS)
    if mark is not None and own[0] in _ALL_MARKS:
        # The limit holds one mark, and the outermost run has the last word on what must end.
        return start(env)
    marked = (own[1] if mark is None else mark, own[1])
    if threading.active_count() > 1:
        # Limits belong to the whole process, so another thread's child could inherit ours. Marking from
        # outside is safe, but misses what the child forks in its first instant.
        process = start(env)
        _set_limit(process.pid, marked)
        return process
    _set_limit(0, marked)
    try:
        return start(env)
    finally:
        _set_limit(0, own)


def _set_limit(pid: int, limit: tuple[int, int]) -> None:
    # A hard limit or a sandbox may forbid the limit. The variable is still there.
    if sys.platform == "linux":
        with suppress(OSError, ValueError):
            resource.prlimit(pid, _RLIMIT_LOCKS, limit)


def marks_in(variables: Mapping[str, str], lock_limit: str) -> set[int]:
    words = [*variables.get(VARIABLE, "").split(), lock_limit]
    return {int(word) for word in words if word.isdecimal() and len(word) < 20}
