"""Finding and signalling everything that descends from a call, or from all the calls of a run."""

from __future__ import annotations

import os
import signal
from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING

from .linux import ignores_interrupts

if TYPE_CHECKING:
    from .census import Census, Process


def group_exists(group: int) -> bool:
    try:
        os.killpg(group, 0)
    except OSError as error:
        return not isinstance(error, ProcessLookupError)
    return True


class ProcessTree:
    """The processes that have one of some marks or are in some leaders' sessions, with their descendants."""

    def __init__(self, marks: range, leaders: Iterable[int] = ()) -> None:
        self._marks = marks
        self._leaders = set(leaders)
        self._groups: set[int] = set()
        self._members: dict[int, Process] = {}
        self._interrupted: set[int] = set()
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
            if (process := census.by_pid.get(known.pid)) and process.handle == known.handle:
                roots.append(process)
        return roots

    @property
    def members(self) -> list[Process]:
        return sorted(self._members.values(), key=lambda process: process.pid)

    def interrupt(self) -> None:
        """Send INT to every member, as Ctrl-C in a terminal would."""
        # Who listens is asked first, since a handler may ignore further interrupts while it cleans up.
        self._interrupted = {pid for pid in self._members if not ignores_interrupts(pid)}
        _send(self._targets(), signal.SIGINT)
        _send(self._targets(), signal.SIGCONT)

    @property
    def is_handling_interrupt(self) -> bool:
        """Whether a process that heard the interrupt is alive. Without a census, any may have."""
        return not self._members or not self._interrupted.isdisjoint(self._members)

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
        # Signals go by group where possible, which also reaches what was forked since the census.
        loners = {pid for pid, process in self._members.items() if process.group not in self._groups}
        return {-group for group in self._groups} | loners


def _send(targets: Iterable[int], number: int) -> None:
    for target in targets:
        with suppress(ProcessLookupError, PermissionError):
            os.kill(target, number)
