"""Python flushes a plugin's open file only if nothing still holds it, and if its parts are freed in the right order."""

import gc
import io
import os
import stat
import threading
from contextlib import suppress
from typing import NoReturn

_FLUSH_SECONDS = 2.0
_BUFFERING = {io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom}


def flush_open_files() -> None:
    """Pipes and terminals are left alone, since a flush of one could wait for ever."""
    for file in [found for found in gc.get_objects() if type(found) in _BUFFERING]:
        with suppress(OSError, ValueError, RuntimeError):
            if file.writable() and stat.S_ISREG(os.fstat(file.fileno()).st_mode):
                file.flush()


def exit_at_once(code: int) -> NoReturn:
    """End a process that a plugin blocks. Only its open files are waited for, and not for long: a disk may hang."""
    try:
        threading.Timer(_FLUSH_SECONDS, os._exit, [code]).start()
        flush_open_files()
    finally:
        os._exit(code)
