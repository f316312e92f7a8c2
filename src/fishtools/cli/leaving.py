"""How a process of fst's ends. One that has run someone's plugin ends as any Python program does."""

import atexit
import gc
import logging
import os
import sys
import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, suppress
from typing import NoReturn

from fishtools_sdk.words import tr

from ..host.importing import ever_imported
from ..host.open_files import flush_open_files
from ..host.signals import ended_by_first_signal

THREAD_SECONDS = 30.0

_last_acts: list[Callable[[], object]] = []
# What is undone after plugins' exit handlers, so that nothing of fst's keeps their objects from being finalized.
after_handlers = ExitStack()
# What is entered before Python waits for plugins' threads, and left after their exit handlers.
while_leaving: list[AbstractContextManager[object]] = []
# What is done after those handlers, or when the wait is given up, so on any thread.
tidying: list[Callable[[], object]] = []


def _after_plugins_handlers() -> None:
    for tidy in tidying:
        tidy()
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


def limit_wait_for_threads(then: Callable[[], object] | None = None) -> None:
    """For a process that nobody can interrupt, just before `leave`. `then` is its last act, such as an exec."""

    def watch() -> None:
        deadline = time.monotonic() + THREAD_SECONDS
        ours = (threading.main_thread(), threading.current_thread())
        while others := [one for one in threading.enumerate() if not one.daemon and one not in ours]:
            if (left := deadline - time.monotonic()) <= 0:
                _give_up_on(others[0])
            # A thread that is being started cannot be joined yet.
            with suppress(RuntimeError):
                others[0].join(left)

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
    for tidy in tidying:
        tidy()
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
    if ever_imported:
        gc.unfreeze()
        for context in (ended_by_first_signal(), *while_leaving):
            after_handlers.enter_context(context)
        while_leaving.clear()
        # Python empties `sys` after every other module.
        vars(sys)["fishtools_last_acts"] = list(map(_LastAct, _last_acts))
    else:
        # This acts after every handler: `id` does nothing, and atexit lets go of its argument when all have run.
        atexit.register(id, _LastAct(lambda: _flush_and_end(code)))
    sys.exit(code)
