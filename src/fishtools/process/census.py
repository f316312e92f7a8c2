"""The machine's processes at one moment, as psutil sees them."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

import psutil

from .linux import lock_limit
from .marks import marks_in

_GONE = (psutil.Error, FileNotFoundError, ProcessLookupError, PermissionError)


class Process(NamedTuple):
    """No attrs class, since the watcher reads the census in a bare Python that has only psutil."""

    pid: int
    parent: int
    group: int
    session: int
    name: str
    dead: bool
    marks: set[int]
    # Handles differ once a process id has been given to another process.
    handle: psutil.Process


class Census:
    """All processes but some known `strangers`. It is not `available` on a Linux that has no /proc."""

    def __init__(self, strangers: Iterable[int] = ()) -> None:
        self.by_pid: dict[int, Process] = {}
        self.by_parent: dict[int, list[Process]] = defaultdict(list)
        self.by_session: dict[int, list[Process]] = defaultdict(list)
        self.by_mark: dict[int, list[Process]] = defaultdict(list)
        self.available = _describe(os.getpid()) is not None
        if not self.available:
            return
        seen = set(strangers)
        # A process may fork and exit between the listing and the reading, so list again for its child.
        for _ in range(4):
            pids = set(psutil.pids()) - seen
            if not pids:
                break
            seen |= pids
            for process in filter(None, map(_describe, pids)):
                self._add(process)

    def _add(self, process: Process) -> None:
        self.by_pid[process.pid] = process
        self.by_parent[process.parent].append(process)
        self.by_session[process.session].append(process)
        for mark in process.marks:
            self.by_mark[mark].append(process)


def _describe(pid: int) -> Process | None:
    try:
        handle, variables = psutil.Process(pid), {}
        with handle.oneshot():
            parent, name = handle.ppid(), handle.name()
            # A process whose first thread has ended looks like a zombie while its other threads go on.
            dead = handle.status() in (psutil.STATUS_ZOMBIE, psutil.STATUS_DEAD) and handle.num_threads() <= 1
        with suppress(*_GONE):
            variables = handle.environ()
        marks = marks_in(variables, lock_limit(pid))
        return Process(pid, parent, os.getpgid(pid), os.getsid(pid), name, dead, marks, handle)
    except _GONE:
        return None
