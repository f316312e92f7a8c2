"""The workbench's hold on the terminal: nothing else writes to it, and it is restored on every way out."""

from __future__ import annotations

import asyncio
import gc
import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TextIO

from fishtools_sdk.words import plural, say

from ..app.application import App
from ..host.signals import CANCELLED, Signals
from ..runs.calls import RunCalls
from .workbench import Workbench

# Young objects are collected a few thousand at a time, and the whole heap after about a million more are kept.
_FREQUENT_COLLECTIONS = (4000, 3, 60)

# Mouse reports, focus reports and bracketed paste off; the keyboard, wrapping, cursor and screen as they were.
_RESET = "\x1b[?1000;1003;1015;1006;1004;2004l\x1b[<u\x1b[?7h\x1b[?25h\x1b[?1049l"


@contextmanager
def _private_terminal(screen: int) -> Iterator[TextIO]:
    """Textual draws through a descriptor of its own, so 1 and 2 can lead nowhere.

    What arrives there is dropped, since nothing says which run's secrets it might hold.
    """
    streams = ("stdin", "stdout", "stderr", "__stdout__", "__stderr__")
    before = {name: getattr(sys, name) for name in streams}
    kept = {descriptor: os.dup(descriptor) for descriptor in (1, 2)}
    terminal = open(os.dup(screen), "w", encoding="utf-8", errors="replace")  # noqa: SIM115
    with open(os.devnull, "r+", encoding="utf-8") as nowhere:
        for descriptor in kept:
            os.dup2(nowhere.fileno(), descriptor)
        for name in streams:
            setattr(sys, name, terminal if name.startswith("__") else nowhere)
        try:
            yield terminal
        finally:
            for name, stream in before.items():
                setattr(sys, name, stream)
            for descriptor, copy in kept.items():
                os.dup2(copy, descriptor)
                os.close(copy)
            with suppress(OSError):
                terminal.close()


def _restorer(terminal: TextIO) -> Callable[[], None]:
    """For when the loop is blocked, so that Textual cannot restore the terminal itself."""
    if sys.platform == "win32":
        return lambda: None
    import termios

    settings = termios.tcgetattr(0)

    def restore() -> None:
        with suppress(OSError, termios.error):
            termios.tcsetattr(0, termios.TCSANOW, settings)
            os.write(terminal.fileno(), _RESET.encode())

    return restore


def _leave(workbench: Workbench) -> None:
    """The first signal leaves the workbench, and the second ends the runs' grace period."""
    runtime = workbench.project.runtime
    for run in list(runtime.runs.values()) if runtime.closed else ():
        run.cancel()
    workbench.exit()


async def _live(workbench: Workbench, terminal: TextIO, signals: list[int]) -> None:
    try:
        with workbench.project.attending():
            await workbench.run_async()
    finally:
        if set(signals) <= {signal.SIGINT}:
            RunCalls.interrupt_all()
        if count := len(workbench.project.runtime.runs):
            with suppress(OSError):
                print(
                    say(
                        plural(
                            "Stopping {count} run. Ctrl+C stops waiting.",
                            "Stopping {count} runs. Ctrl+C stops waiting.",
                            count=count,
                        )
                    ),
                    file=terminal,
                    flush=True,
                )
        with workbench.catching_output():
            await workbench.project.close()


def open_workbench(project: App, screen: int) -> int:
    """Run the workbench on a project, close the project, and return the exit code. `screen` is the terminal."""
    # Work in threads would otherwise hold up each turn of the loop for 5 ms, and a key takes many turns.
    sys.setswitchinterval(0.001)
    # A collection over Textual's modules would hold up a key, as would one at the high thresholds that `fst` sets.
    gc.freeze()
    gc.set_threshold(*_FREQUENT_COLLECTIONS)
    # Not asyncio.run, which would wait for ever for a call that was abandoned.
    loop = asyncio.new_event_loop()
    asyncio.set_event_loop(loop)
    with _private_terminal(screen) as terminal:
        workbench = Workbench(project)
        signals: list[int] = []
        try:
            with Signals(loop, lambda: _leave(workbench), signals.append, _restorer(terminal)):
                loop.run_until_complete(_live(workbench, terminal, signals))
        finally:
            loop.set_exception_handler(lambda loop, context: None)
            loop.close()
    if workbench.crash:
        raise workbench.crash
    return CANCELLED if signals else 0
