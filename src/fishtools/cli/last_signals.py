"""Signals that come after fst's loop has closed, while Python waits for a plugin's thread or runs its handlers."""

import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial

from ..cancellation import ending_signals
from ..host.open_files import flush_open_files

_UNHEARD_SECONDS = 1.0


def _flush_and_die(number: int, frame: object) -> None:
    """Another such signal cuts the flush short."""
    signal.signal(number, signal.SIG_DFL)
    flush_open_files()
    signal.raise_signal(number)


def _end_if_unheard(signals: int) -> None:
    """Python runs no handler while the main thread is inside a C call, such as a library's shutdown that hangs."""
    with suppress(OSError):
        while number := os.read(signals, 1)[0]:
            if signal.getsignal(number) is _flush_and_die:
                time.sleep(_UNHEARD_SECONDS)
            if signal.getsignal(number) is _flush_and_die:
                flush_open_files()
                os._exit(128 + number)


@contextmanager
def ended_by_signals() -> Iterator[None]:
    """Leave this before Python takes its modules apart: what a thread's frames hold is never finalized."""
    for number in ending_signals():
        signal.signal(number, _flush_and_die)
    with ExitStack() as stack:
        # A plugin may have left no descriptor or thread to spare.
        with suppress(OSError, RuntimeError):
            if sys.platform != "win32":
                reader, writer = os.pipe()
                os.set_blocking(writer, False)
                signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
                os.register_at_fork(after_in_child=partial(signal.set_wakeup_fd, -1))
                listener = threading.Thread(target=_end_if_unheard, args=[reader], daemon=True)
                listener.start()
                stack.callback(listener.join, _UNHEARD_SECONDS)
                # No signal has the number 0.
                stack.callback(os.write, writer, b"\0")
        yield
