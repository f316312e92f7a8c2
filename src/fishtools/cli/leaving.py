"""How a process of fst's ends. One that has run someone's plugin ends as any Python program does."""

import atexit
import gc
import logging
import os
import sys
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import NoReturn

from fishtools_sdk.words import tr

from ..host.importing import ever_imported
from ..host.open_files import flush_open_files
from ..host.signals import ended_by_first_signal

THREAD_SECONDS = 30.0

_last_acts: list[Callable[[], object]] = []
# What is undone after plugins' exit handlers, so that nothing of fst's keeps their objects from being finalized.
after_handlers = ExitStack()
# What is done after those handlers, the last first, or when the wait is given up, so on any thread.
tidying: list[Callable[[], object]] = []


def _tidy() -> None:
    while tidying:
        tidying.pop()()


def _after_plugins_handlers() -> None:
    _tidy()
    if ever_imported:
        # A daemon thread may keep plugins' files from ever being closed.
        flush_open_files()
        after_handlers.close()


# Handlers run in reverse order, so the flush comes after every plugin's, and after logging has closed theirs.
atexit.unregister(logging.shutdown)
atexit.register(_after_plugins_handlers)
atexit.register(logging.shutdown)


class _LastAct:
    """Acts when Python lets go of it."""

    def __init__(self, act: Callable[[], object]) -> None:
        self._act = act

    def __del__(self) -> None:
        self._act()


def _children() -> list[int]:
    with suppress(OSError, AttributeError):
        # This fails if there are none, which saves the import.
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
        import psutil

        with suppress(psutil.Error):
            return [child.pid for child in psutil.Process().children()]
    return []


# A shell leaves its `>(tee log)` as a child of the program that it starts.
inherited_children = _children()
# For each request to end plugins' processes, whether it is for the whole process group.
_endings: list[bool] = []


def end_plugins_processes(*, owns_group: bool = False) -> None:
    """What plugins have started by themselves must neither hold up `leave` nor outlast it."""
    if sys.platform != "win32" and (ever_imported or owns_group):
        _endings.append(owns_group)


def limit_wait_for_threads(then: Callable[[], object] | None = None) -> None:
    """For a process that nobody can interrupt, just before `leave`. `then` is its last act, such as an exec."""

    def watch() -> None:
        deadline = time.monotonic() + THREAD_SECONDS
        main = threading.main_thread()
        ours = (main, threading.current_thread())
        # The main thread ends once it has waited for executors' threads, even for those that are daemons.
        main.join(THREAD_SECONDS)
        while others := [
            one for one in threading.enumerate() if one not in ours and (main.is_alive() or not one.daemon)
        ]:
            if (left := deadline - time.monotonic()) <= 0:
                _give_up_on(others[-1])
            # A thread that is being started cannot be joined yet.
            with suppress(RuntimeError):
                others[-1].join(left)

    _last_acts.extend([then] if then else [])
    # No daemon, since what a daemon's frames hold is never finalized.
    threading.Thread(target=watch, daemon=False).start()


def _give_up_on(thread: threading.Thread) -> NoReturn:
    told = tr(
        "A plugin's thread, {name}, has not ended in {seconds:g} s. The process ends without it.",
        name=thread.name,
        seconds=THREAD_SECONDS,
    )
    with suppress(OSError):
        os.write(2, f"{told}\n".encode(errors="backslashreplace"))
    _tidy()
    flush_open_files()
    _end(1)


def _end(code: int) -> NoReturn:
    for act in _last_acts:
        act()
    os._exit(code)


def _flush_and_end(code: int) -> NoReturn:
    """fst's own code leaves nothing to finalize, and taking the interpreter apart would add 5 ms to each command."""
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, ValueError, AttributeError):
            stream.flush()
    _end(code)


def leave(code: int) -> NoReturn:
    """Exit, which waits for plugins' threads, runs their `atexit` handlers, and flushes their files."""
    if _endings:
        from .unmanaged import ProcessSweep

        # A plugin may have left no thread to spare.
        with suppress(RuntimeError):
            tidying.append(ProcessSweep(inherited_children, owns_group=any(_endings)).finish)
    if ever_imported:
        gc.unfreeze()
        after_handlers.enter_context(ended_by_first_signal())
        # Python empties `sys` after every other module.
        vars(sys)["fishtools_last_acts"] = list(map(_LastAct, _last_acts))
    else:
        # This acts after every handler: `id` does nothing, and atexit lets go of its argument when all have run.
        atexit.register(id, _LastAct(lambda: _flush_and_end(code)))
    sys.exit(code)
