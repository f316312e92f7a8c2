"""Python flushes a plugin's open file only if nothing still holds it, and if its parts are freed in the right order."""

import gc
import io
import os
import stat
import threading
from contextlib import suppress
from typing import NoReturn

FLUSH_SECONDS = 2.0


def flush_open_files() -> None:
    """Pipes and terminals are left alone, since a flush of one could wait for ever."""
    objects = gc.get_objects()
    kinds = {kind for kind in set(map(type, objects)) if issubclass(kind, io.TextIOBase | io.BufferedIOBase)}
    for file in [found for found in objects if type(found) in kinds]:
        # A file that is closed, or of a library's own class, may raise anything.
        with suppress(Exception):
            if file.writable() and stat.S_ISREG(os.fstat(file.fileno()).st_mode):
                file.flush()


def exit_at_once(code: int) -> NoReturn:
    """End a process that a plugin blocks. Only its open files are waited for, and not for long: a disk may hang."""
    try:
        threading.Timer(FLUSH_SECONDS, os._exit, [code]).start()
        flush_open_files()
    finally:
        os._exit(code)
