"""What plugins print or log while the workbench has the screen."""

from __future__ import annotations

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ..runs.stray_output import catch

# Takes a text and whether it is a warning. It may be called from any thread.
Sink = Callable[[str, bool], None]


class _Warnings(logging.Handler):
    def __init__(self, sink: Sink) -> None:
        super().__init__(logging.WARNING)
        self._sink = sink

    def emit(self, record: logging.LogRecord) -> None:
        self._sink(record.getMessage(), True)


@contextmanager
def caught(sink: Sink) -> Iterator[None]:
    """A step's prints go to its own log. Other prints, and the host's warnings, go to the sink."""
    before, handler, logger = (sys.stdout, sys.stderr), _Warnings(sink), logging.getLogger("fishtools")
    let_go = catch(lambda text: sink(text, False))
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        sys.stdout, sys.stderr = before
        let_go()
