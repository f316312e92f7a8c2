"""The wall clock, which may jump."""

import time
from datetime import UTC, datetime


def now() -> float:
    return time.time()


def stamp(moment: float, precision: str = "seconds") -> str:
    return datetime.fromtimestamp(moment, UTC).isoformat(timespec=precision).replace("+00:00", "Z")
