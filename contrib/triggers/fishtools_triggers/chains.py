"""How long a chain of triggered runs an event would continue, so that every loop comes to an end."""

from __future__ import annotations

import math
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import attrs

# File times come from a coarser clock.
_SLACK_SECONDS = 0.02


@attrs.define(eq=False)
class _Flight:
    depth: int
    start: float
    end: float = math.inf


class Flights:
    """The triggered runs of this host, present and recent."""

    def __init__(self) -> None:
        self._live: set[_Flight] = set()
        self._ended: deque[_Flight] = deque(maxlen=200)

    @contextmanager
    def flying(self, depth: int) -> Iterator[None]:
        flight = _Flight(depth, time.time())
        self._live.add(flight)
        try:
            yield
        finally:
            flight.end = time.time()
            self._live.remove(flight)
            self._ended.append(flight)

    def depth_at(self, moment: float, earlier: float = 0) -> int:
        """The depth of the deepest run that may have caused something at this moment, or up to `earlier` before."""
        return max(
            (
                flight.depth
                for flight in (*self._live, *self._ended)
                if flight.start - _SLACK_SECONDS <= moment <= flight.end + earlier
            ),
            default=0,
        )


def is_own_connection(client: tuple[str, int]) -> bool:
    """Whether a request comes from this process or one below it, and so from a step."""
    import psutil

    host = psutil.Process()
    for process in (host, *host.children(recursive=True)):
        with suppress(psutil.Error):
            if any(tuple(connection.laddr) == client for connection in process.net_connections("tcp")):
                return True
    return False
