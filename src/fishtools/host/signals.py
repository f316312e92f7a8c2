"""The signals that end a process of fst's, whatever a plugin does to its main thread or its forks."""

from __future__ import annotations

import _thread
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from typing import TYPE_CHECKING

from ..forks import drop_withheld
from .open_files import FLUSH_SECONDS, exit_at_once, flush_open_files

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

CANCELLED = 130
_UNHEARD_SECONDS = 1.0
_NAMES = ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")
_ENDING = [getattr(signal, name) for name in _NAMES if hasattr(signal, name)]


def _not_ignored() -> list[int]:
    """A signal that the process was started to ignore, as by nohup, stays ignored."""
    return [number for number in _ENDING if signal.getsignal(number) is not signal.SIG_IGN]


@cache
def keep_handlers_from_forks() -> None:
    """A plugin's fork, as by `multiprocessing`, must end on a signal as the child of any Python program does."""
    if sys.platform == "win32":
        return
    forking = threading.local()

    def hold_back() -> None:
        # Python forgets a signal that reaches a child before the child has its own handlers.
        forking.mask = signal.pthread_sigmask(signal.SIG_BLOCK, _ENDING)

    def let_through() -> None:
        signal.pthread_sigmask(signal.SIG_SETMASK, forking.mask)

    def drop_handlers() -> None:
        drop_withheld()
        signal.set_wakeup_fd(-1)
        for number in _ENDING:
            if (getattr(signal.getsignal(number), "__module__", None) or "").startswith("fishtools."):
                usual = signal.default_int_handler if number == signal.SIGINT else signal.SIG_DFL
                signal.signal(number, usual)
        let_through()

    os.register_at_fork(before=hold_back, after_in_parent=let_through, after_in_child=drop_handlers)


def start_unlisted(work: Callable[[], object]) -> threading.Event:
    """Start a thread that `threading` does not list, since a plugin may wait for all of those. Returns its end."""
    ended = threading.Event()

    def run() -> None:
        try:
            work()
        finally:
            ended.set()

    _thread.start_new_thread(run, ())
    return ended


@contextmanager
def interrupting() -> Iterator[None]:
    """For a call that blocks the loop and can be cut anywhere: each ending signal raises KeyboardInterrupt."""
    with ExitStack() as stack:
        for number in _not_ignored():
            stack.callback(signal.signal, number, signal.signal(number, signal.default_int_handler))
        yield


@contextmanager
def _overheard(hear: Callable[[int], None]) -> Iterator[None]:
    """Tell `hear` of each signal, in a thread. Python runs no handler while the main thread is inside a C call."""
    ending = threading.Event()

    def listen() -> None:
        with suppress(OSError):
            while not ending.is_set():
                if number := os.read(reader, 1)[0]:
                    hear(number)

    def stop() -> None:
        """The thread has to end, since what its frames hold is never finalized."""
        signal.set_wakeup_fd(-1)
        ending.set()
        # No signal has the number 0.
        os.write(writer, b"\0")
        if ended.wait(_UNHEARD_SECONDS):
            os.close(reader)
            os.close(writer)

    with ExitStack() as stack:
        # A plugin may have left no descriptor or thread to spare.
        with suppress(OSError, RuntimeError):
            if sys.platform != "win32":
                reader, writer = os.pipe()
                os.set_blocking(writer, False)
                ended = start_unlisted(listen)
                signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
                stack.callback(stop)
        yield


class Signals:
    """Once it is entered, the first two signals call `handler` on the loop. The third ends the process.

    `on_arrival` is called at once, even if the loop is busy, and `before_exit` on any thread.
    """

    def __init__(
        self,
        loop: AbstractEventLoop,
        handler: Callable[[], object],
        on_arrival: Callable[[int], object],
        before_exit: Callable[[], object] = lambda: None,
    ) -> None:
        self.handler = handler
        self._count = 0
        self._loop = loop
        self._on_arrival = on_arrival
        self._before_exit = before_exit
        self._overheard_count = 0
        self._exiting = threading.Lock()
        self._overhearing = _overheard(self._overhear)

    def __enter__(self) -> Signals:
        keep_handlers_from_forks()
        # A shell ignores SIGINT in its background jobs, but whoever sends one there means it.
        for number in {signal.SIGINT, *_not_ignored()}:
            signal.signal(number, self._receive)
        self._overhearing.__enter__()
        return self

    def __exit__(self, *_: object) -> None:
        self._overhearing.__exit__(None, None, None)

    def _receive(self, number: int, frame: object) -> None:
        # A later signal may interrupt this handler, and must not hide the third.
        count = self._count = self._count + 1
        self._on_arrival(number)
        if count == 3:
            self._exit()
        self._on_loop(lambda: self.handler())

    def _overhear(self, number: int) -> None:
        # This wakes the main thread, if the signal was delivered to another.
        self._on_loop(lambda: None)
        if signal.getsignal(number) == self._receive:
            self._overheard_count += 1
            if self._overheard_count == 3:
                self._exit()

    def _on_loop(self, call: Callable[[], object]) -> None:
        with suppress(RuntimeError):
            self._loop.call_soon_threadsafe(call)

    def _exit(self) -> None:
        """The way out when a plugin blocks the loop. The process watcher ends what was started."""
        if self._exiting.acquire(blocking=False):
            self._before_exit()
            exit_at_once(CANCELLED)


def _flush_and_die(number: int, frame: object) -> None:
    """Another such signal cuts the flush short."""
    signal.signal(number, signal.SIG_DFL)
    flush_open_files()
    signal.raise_signal(number)


def _flush_and_die_if_unheard(number: int) -> None:
    if signal.getsignal(number) is _flush_and_die:
        time.sleep(_UNHEARD_SECONDS)
    if signal.getsignal(number) is _flush_and_die:
        # The call that hangs may hold a lock that a flush needs, and Python may start no more threads.
        signal.alarm(round(FLUSH_SECONDS))
        flush_open_files()
        os._exit(128 + number)


@contextmanager
def ended_by_first_signal() -> Iterator[None]:
    """For when fst's loop has closed, and Python waits for a plugin's thread or runs its exit handlers."""
    keep_handlers_from_forks()
    with ExitStack() as stack:
        for number in _not_ignored():
            signal.signal(number, _flush_and_die)
            stack.callback(signal.signal, number, signal.SIG_DFL)
        stack.enter_context(_overheard(_flush_and_die_if_unheard))
        yield
