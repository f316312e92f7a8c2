"""The `fst` entry point. It trims the interpreter's start-up before any library is imported."""

import gc
import os
import sys

from .background import run_in_host

# structlog imports these whenever they are installed, which takes longer than a short run.
_UNUSED_BY_THE_RECORD = ("rich", "better_exceptions", "colorama", "twisted", "greenlet")
# The first garbage collection would mostly visit modules, so a short command has none.
_OBJECTS_BEFORE_FIRST_COLLECTION = 200_000
_OBJECTS_BETWEEN_COLLECTIONS = 50_000


def import_the_record() -> None:
    """Give the record a copy of structlog of its own, without the libraries that only its console output uses.

    Call this before any thread starts. It leaves nothing behind: a plugin that imports structlog gets all of it.
    """
    import importlib

    absent = [name for name in _UNUSED_BY_THE_RECORD if name not in sys.modules]
    sys.modules.update(dict.fromkeys(absent))  # type: ignore[arg-type]
    try:
        importlib.import_module("fishtools.records.record")
    finally:
        for name in absent + [name for name in sys.modules if name.partition(".")[0] == "structlog"]:
            del sys.modules[name]


def _reopen_closed_streams() -> None:
    """Otherwise the run record could become descriptor 1, and take in whatever is printed."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)


def _collect_sooner(*_: object) -> None:
    if gc.get_threshold()[0] == _OBJECTS_BEFORE_FIRST_COLLECTION:
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)


def main() -> None:
    # Imports make many objects and no garbage.
    gc.disable()
    _reopen_closed_streams()
    if (code := run_in_host(sys.argv[1:])) is not None:
        # This process has written nothing through a buffer, and holds nothing.
        os._exit(code)
    import_the_record()
    from .leaving import leave
    from .main import execute

    gc.freeze()
    gc.set_threshold(_OBJECTS_BEFORE_FIRST_COLLECTION, 20, 20)
    gc.callbacks.append(_collect_sooner)
    gc.enable()
    leave(execute(sys.argv[1:]))
