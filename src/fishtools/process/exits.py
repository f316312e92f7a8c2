"""Learning that a child has exited, without polling and without touching anyone else's children."""

from __future__ import annotations

import asyncio
import os
import subprocess
import sys
import threading
from contextlib import suppress


def exit_of(process: subprocess.Popen[bytes]) -> asyncio.Future[int]:
    """Reaps the process when it ends, and gives its exit status."""
    loop = asyncio.get_running_loop()
    exited: asyncio.Future[int] = loop.create_future()
    handle = _exit_handle(process.pid)

    def reap(handle: int) -> None:
        loop.remove_reader(handle)
        os.close(handle)
        exited.set_result(process.wait())

    def wait() -> None:
        code = process.wait()
        with suppress(RuntimeError):  # The loop has closed.
            loop.call_soon_threadsafe(exited.set_result, code)

    if handle is None:
        threading.Thread(target=wait, name=f"fst-wait-{process.pid}", daemon=True).start()
    else:
        loop.add_reader(handle, reap, handle)
    return exited


def reap_later(process: subprocess.Popen[bytes]) -> None:
    """For a process that may outlive the loop."""
    threading.Thread(target=process.wait, name=f"fst-wait-{process.pid}", daemon=True).start()


def _exit_handle(pid: int) -> int | None:
    # A pidfd needs Linux 5.3, and a Python that was built for it.
    if sys.platform == "linux" and hasattr(os, "pidfd_open"):
        with suppress(OSError):
            return os.pidfd_open(pid)
    return None
