"""The process that an executor starts on a worker. It serves standard input and output until the input ends."""

from __future__ import annotations

import asyncio
import os
import signal
import sys
import tempfile
import threading
import traceback
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NoReturn

from fishtools_sdk import __version__
from fishtools_sdk.files import work_folder
from fishtools_sdk.words import phrase

from ..host.open_files import exit_at_once
from ..host.signals import keep_handlers_from_forks
from .leaving import end_plugins_processes, leave, limit_wait_for_threads

_CHUNK = 1 << 20
_CHUNKS_AHEAD = 8
# Once the coordinator has gone, how long a plugin may keep the loop from noticing.
_BLOCKED_SECONDS = 3.0


class _Pipes:
    """Takes standard input and output for itself, so that no plugin or child can reach them."""

    def __init__(self) -> None:
        self._input, self._output = os.dup(0), os.dup(1)
        self._writing = threading.Lock()
        with open(os.devnull, "rb") as nothing:
            os.dup2(nothing.fileno(), 0)
        os.dup2(2, 1)
        if sys.platform == "win32":
            import msvcrt

            for descriptor in (self._input, self._output):
                msvcrt.setmode(descriptor, os.O_BINARY)
        else:
            # A forked copy would hide this process's death from the coordinator.
            os.register_at_fork(after_in_child=lambda: os.dup2(0, self._output, inheritable=False))

    def read(self) -> bytes:
        try:
            return os.read(self._input, _CHUNK)
        except OSError:
            return b""

    def write(self, data: bytes) -> None:
        rest = memoryview(data)
        # If nobody reads any more, the input has ended too.
        with self._writing, suppress(OSError):
            while rest:
                rest = rest[os.write(self._output, rest) :]


def _wind_up(cleanup: ExitStack, faults: list[str]) -> int:
    """Returns the exit code. Watchers end what is left running."""
    cleanup.close()
    with suppress(OSError):
        os.write(2, "\n".join(faults).encode(errors="backslashreplace"))
    return 1 if faults else 0


async def _serve(pipes: _Pipes, folder: Path, cleanup: ExitStack) -> list[str]:
    from ..runs.remote.wire import GREETING
    from ..runs.remote.worker.server import Worker
    from .streams import catch_plugin_output

    loop, worker = asyncio.get_running_loop(), Worker(folder, pipes.write)
    catch_plugin_output(worker.mask, has_screen=False)
    ended, room = asyncio.Event(), threading.Semaphore(_CHUNKS_AHEAD)
    noticed = threading.Event()
    faults: list[str] = []

    def take(chunk: bytes, had_room: bool) -> None:
        if had_room:
            room.release()
        try:
            if not ended.is_set():
                worker.feed(chunk)
        except Exception:
            faults.append(traceback.format_exc(limit=-3))
            ended.set()

    def listen() -> None:
        # In a thread, which works for any kind of input on any system, and while a plugin blocks the loop.
        while chunk := pipes.read():
            # A busy loop slows the sender, but must not keep the end of the input from being seen.
            loop.call_soon_threadsafe(take, chunk, room.acquire(timeout=0.5))
        loop.call_soon_threadsafe(ended.set)
        if not noticed.wait(_BLOCKED_SECONDS):
            blocked = phrase("A plugin blocked the worker, so its services were not disposed")
            exit_at_once(_wind_up(cleanup, [blocked]))

    keep_handlers_from_forks()
    signal.signal(signal.SIGTERM, lambda *_: loop.call_soon_threadsafe(ended.set))
    threading.Thread(target=listen, daemon=True).start()
    pipes.write(GREETING + __version__.encode() + b"\n")
    await ended.wait()
    noticed.set()
    faults += await worker.close()
    if worker.has_cut_work_short:
        end_plugins_processes()
    return faults


def main() -> NoReturn:
    pipes = _Pipes()
    cleanup = ExitStack()
    folder = cleanup.enter_context(work_folder(Path(tempfile.gettempdir()).resolve())) / "fishtools-worker"
    folder.mkdir()
    try:
        faults = asyncio.new_event_loop().run_until_complete(_serve(pipes, folder, cleanup))
    except BaseException:
        faults = [traceback.format_exc(limit=-3)]
    code = _wind_up(cleanup, faults)
    limit_wait_for_threads()
    leave(code)


if __name__ == "__main__":
    main()
