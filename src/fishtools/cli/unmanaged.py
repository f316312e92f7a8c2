"""Ends the processes that plugins start by themselves, as with `subprocess` or `multiprocessing`, and no call owns."""

from __future__ import annotations

import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress

import psutil

from ..host.signals import start_unlisted
from ..process.linux import ignores_interrupts
from ..runs.calls import RunCalls

# How long one of them may hold up the exit, how long it then has for an interrupt, and how long for TERM.
_PATIENCE_SECONDS = 2.0
_INTERRUPT_SECONDS = 8.0
_TERM_SECONDS = 5.0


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


def _started_here(inherited: Collection[int], owns_group: bool) -> list[psutil.Process]:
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


def end_with_this_process(inherited: Collection[int], *, owns_group: bool) -> Callable[[], None]:
    """Call this before the exit, and what it returns after plugins' exit handlers.

    An exit handler may need such a process, and the exit may also wait for one, so each is spared only for a while.
    """
    if not (found := _started_here(inherited, owns_group)):
        return lambda: None
    daemons, handlers_ended, pid = _ended_by_multiprocessing(), threading.Event(), os.getpid()
    others = [process for process in found if process.pid not in daemons]

    def end() -> None:
        handlers_ended.wait(_PATIENCE_SECONDS)
        # Ctrl-C has reached them too, and one may be saving its work.
        deadline = time.monotonic() + (_INTERRUPT_SECONDS if RunCalls.interrupted else 0)
        for process in others:
            while time.monotonic() < deadline and is_alive(process) and not ignores_interrupts(process.pid):
                time.sleep(0.02)
        send(others, signal.SIGTERM)
        if not handlers_ended.wait(_TERM_SECONDS):
            send(others, signal.SIGKILL)

    def finish() -> None:
        if os.getpid() == pid:
            handlers_ended.set()
            ended.wait()
            send((process for process in found if process.pid in daemons), signal.SIGTERM)

    ended = start_unlisted(end)
    return finish
