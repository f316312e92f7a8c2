"""Finding and signalling everything that descends from a call, or from all the calls of a run."""

from __future__ import annotations

import os
import signal
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from .marks import read_marks


class Process(NamedTuple):
    pid: int
    parent: int
    group: int
    session: int
    started: int
    dead: bool


class Census:
    """The processes no older than a given one, at one moment. It is empty where there is no /proc."""

    def __init__(self, oldest_pid: int) -> None:
        self.by_pid: dict[int, Process] = {}
        self.by_parent: dict[int, list[Process]] = defaultdict(list)
        self.by_session: dict[int, list[Process]] = defaultdict(list)
        self.by_mark: dict[int, list[Process]] = defaultdict(list)
        oldest = _describe(oldest_pid)
        self.available = oldest is not None
        if oldest is None:
            return
        seen: set[str] = set()
        # A process may fork and exit between the listing and the reading, so list again for its child.
        for _ in range(4):
            names = {name for name in os.listdir("/proc") if name.isdigit()} - seen
            if not names:
                break
            seen |= names
            for process in map(_describe, map(int, names)):
                if process and process.started >= oldest.started:
                    self._add(process)

    def _add(self, process: Process) -> None:
        self.by_pid[process.pid] = process
        self.by_parent[process.parent].append(process)
        self.by_session[process.session].append(process)
        for mark in read_marks(_read(process.pid, "environ"), _read(process.pid, "limits")):
            self.by_mark[mark].append(process)


def _read(pid: int, name: str) -> bytes:
    try:
        with open(f"/proc/{pid}/{name}", "rb", buffering=0) as file:
            return file.read()
    except (FileNotFoundError, ProcessLookupError, PermissionError):
        return b""


def _describe(pid: int) -> Process | None:
    # The fields follow the program's name, which may itself hold spaces and brackets.
    fields = _read(pid, "stat").rpartition(b")")[2].split()
    if not fields:
        return None
    # A process whose first thread has ended looks like a zombie while its other threads go on.
    dead = fields[0] in b"ZX" and int(fields[17]) <= 1
    return Process(pid, int(fields[1]), int(fields[2]), int(fields[3]), int(fields[19]), dead)


def group_exists(group: int) -> bool:
    try:
        os.killpg(group, 0)
    except OSError as error:
        return not isinstance(error, ProcessLookupError)
    return True


class Tree:
    """The processes that have one of some marks or are in some leaders' sessions, with their descendants."""

    def __init__(self, marks: range, leaders: Iterable[int] = ()) -> None:
        self._marks = marks
        self._leaders = set(leaders)
        self._groups: set[int] = set()
        self._members: dict[int, Process] = {}
        self._terminated: set[int] = set()
        self.zombies: list[Process] = []

    def refresh(self, census: Census) -> bool:
        """Bring the members up to date, and say whether any is alive."""
        if not census.available:
            self._groups = self._leaders = set(filter(group_exists, self._leaders))
            return bool(self._groups)
        # An empty session's number may be given to a stranger.
        self._leaders = {leader for leader in self._leaders if leader in census.by_session}
        found: dict[int, Process] = {}
        pending = self._roots(census)
        while pending:
            process = pending.pop()
            if process.pid not in found:
                found[process.pid] = process
                pending += census.by_parent.get(process.pid, ())
                pending += census.by_session.get(process.pid, ())
        self._members = {pid: process for pid, process in found.items() if not process.dead}
        self.zombies = [process for process in found.values() if process.dead]
        self._groups = {process.group for process in self._members.values()} & (self._leaders | found.keys())
        return bool(self._members)

    def _roots(self, census: Census) -> list[Process]:
        marks = self._marks if len(self._marks) == 1 else filter(self._marks.__contains__, census.by_mark)
        roots = [process for mark in marks for process in census.by_mark.get(mark, ())]
        roots += (process for leader in self._leaders for process in census.by_session[leader])
        # An earlier member may have lost the parent that linked it to us.
        for known in self._members.values():
            if (process := census.by_pid.get(known.pid)) and process.started == known.started:
                roots.append(process)
        return roots

    def terminate(self) -> None:
        """Send TERM to each group and loner that has not had it."""
        # A group whose leader has died since is a set of loners now.
        told = {pid for pid, process in self._members.items() if -process.group in self._terminated}
        targets = self._targets() - self._terminated - told
        self._terminated |= targets
        _send(targets, signal.SIGTERM)
        # A stopped process handles nothing until it goes on.
        _send(targets, signal.SIGCONT)

    def kill(self) -> None:
        _send(self._targets(), signal.SIGKILL)

    def _targets(self) -> set[int]:
        # By group where possible: that also reaches what was forked since the census.
        loners = {pid for pid, process in self._members.items() if process.group not in self._groups}
        return {-group for group in self._groups} | loners


def _send(targets: Iterable[int], number: int) -> None:
    for target in targets:
        with suppress(ProcessLookupError, PermissionError):
            os.kill(target, number)
