"""The background processes that the end of a run has ended, in words."""

from __future__ import annotations

from collections.abc import Sequence

from attrs import frozen

from ..events import Logged, notice

_MOST_NAMED = 10


@frozen(slots=False, eq=False, repr=False)
class Leftover:
    """A process, without its command line, which could hold a secret."""

    pid: int
    name: str
    call_path: str


def warning_about(leftovers: Sequence[Leftover]) -> Logged:
    named = [
        f"{each.name} (process {each.pid}) from step {each.call_path}" for each in leftovers[:_MOST_NAMED]
    ]
    if len(leftovers) > _MOST_NAMED:
        named.append(f"and {len(leftovers) - _MOST_NAMED} more")
    return notice(
        f'Ended with the run: {", ".join(named)}. To keep a program running, start it with "detach".',
        processes=[{"pid": each.pid, "name": each.name, "callPath": each.call_path} for each in leftovers],
    )
