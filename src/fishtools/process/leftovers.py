"""The background processes that the end of a run has ended, in words."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

_MOST_NAMED = 10


class Leftover(NamedTuple):
    """It has no command line, which could hold a secret."""

    pid: int
    name: str
    call_path: str


def warning_about(leftovers: Sequence[Leftover]) -> dict[str, Any]:
    """The fields of a log event."""
    named = [f"{name} (process {pid}) from step {step}" for pid, name, step in leftovers[:_MOST_NAMED]]
    if len(leftovers) > _MOST_NAMED:
        named.append(f"and {len(leftovers) - _MOST_NAMED} more")
    return {
        "level": "warning",
        "audience": "user",
        "message": f"Ended with the run: {', '.join(named)}. "
        'To keep a program running, start it with "detach".',
        "processes": [{"pid": pid, "name": name, "callPath": step} for pid, name, step in leftovers],
    }
