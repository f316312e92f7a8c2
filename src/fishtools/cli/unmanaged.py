"""Ends the processes that plugins start by themselves, as with `subprocess` or `multiprocessing`, and no call owns."""

from __future__ import annotations

import atexit
import os
import signal
import sys
import threading
import time
from collections.abc import Collection, Iterable
from contextlib import suppress

import psutil

from ..host.signals import start_unlisted
from ..process.linux import ignores_interrupts
from ..runs.calls import RunCalls

# How long one of them may hold up the exit, how long it then has for an interrupt, and how long for TERM.
_PATIENCE_SECONDS = 2.0
_INTERRUPT_SECONDS = 8.0
_TERM_SECONDS = 5.0
_POLL_SECONDS = 0.05


def is_alive(process: psutil.Process) -> bool:
    # In a container, nobody may reap it.
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and (
            process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1
        )
    return False


def in_group(group: int, candidates: Iterable[psutil.Process]) -> list[psutil.Process]:
    members = []
    for process in candidates:
        with suppress(OSError):
            if process.pid != os.getpid() and os.getpgid(process.pid) == group:
                members.append(process)
    return members


def send(processes: Iterable[psutil.Process], number: int) -> None:
    for process in processes:
        with suppress(psutil.Error):
            process.send_signal(number)


def _descendants(pid: int) -> list[psutil.Process]:
    with suppress(OSError, psutil.Error):
        return psutil.Process(pid).children(recursive=True)
    return []


def started_here(inherited: Collection[int], owns_group: bool) -> list[psutil.Process]:
    """A process that was given a group of its own is meant to stay."""
    strangers = {*inherited, *(process.pid for pid in inherited for process in _descendants(pid))}
    with suppress(OSError, psutil.Error):
        members = in_group(os.getpgrp(), psutil.process_iter() if owns_group else _descendants(os.getpid()))
        return [process for process in members if process.pid not in strangers and is_alive(process)]
    return []


def _ended_by_multiprocessing() -> set[int]:
    """Its exit handler ends its daemons itself, and would hang if a pool's workers were gone before."""
    multiprocessing = sys.modules.get("multiprocessing")
    children = multiprocessing.active_children() if multiprocessing else ()
    return {child.pid for child in children if child.daemon}


class ProcessSweep:
    """Make this just before the exit, and call `finish` after plugins' exit handlers.

    An exit handler may need such a process, and the exit may also wait for one, so each is spared only for a while.
    What the handlers themselves start is left alone.
    """

    def __init__(self, inherited: Collection[int], *, owns_group: bool) -> None:
        self._inherited, self._owns_group, self._pid = inherited, owns_group, os.getpid()
        self._found: list[psutil.Process] = []
        self._handlers_began, self._handlers_ended = False, threading.Event()
        self._looking = threading.Lock()
        self._daemons = _ended_by_multiprocessing()
        self._ended = start_unlisted(self._end)
        atexit.register(self._stop_looking)

    def _stop_looking(self) -> None:
        if os.getpid() == self._pid:
            self._look()
            self._handlers_began = True

    def _look(self) -> list[psutil.Process]:
        """Again and again, since a pool of threads that the exit waits for starts its next program."""
        with self._looking:
            if not self._handlers_began:
                self._found = started_here(self._inherited, self._owns_group)
            return [process for process in self._found if process.pid not in self._daemons]

    def _end(self) -> None:
        self._handlers_ended.wait(_PATIENCE_SECONDS)
        # Ctrl-C has reached them too, and one may be saving its work.
        deadline = time.monotonic() + (_INTERRUPT_SECONDS if RunCalls.interrupted else 0)
        for process in self._look():
            while time.monotonic() < deadline and is_alive(process) and not ignores_interrupts(process.pid):
                time.sleep(_POLL_SECONDS)
        told: dict[psutil.Process, float] = {}
        is_last = False
        while not is_last:
            is_last, now = self._handlers_ended.is_set(), time.monotonic()
            found = self._look()
            send((process for process in found if process not in told), signal.SIGTERM)
            told = {process: told.get(process, now) for process in found}
            send((process for process, since in told.items() if now - since > _TERM_SECONDS), signal.SIGKILL)
            self._handlers_ended.wait(_POLL_SECONDS)

    def finish(self) -> None:
        if os.getpid() == self._pid:
            self._handlers_ended.set()
            self._ended.wait()
            send((process for process in self._found if process.pid in self._daemons), signal.SIGTERM)
