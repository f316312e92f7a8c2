"""Choosing among runs by workflow, status and start."""

from __future__ import annotations

import re
import time
from collections.abc import Callable, Collection, Iterable
from datetime import datetime

from ..errors import refusal, suggest
from .run_summary import RunSummary, workflow_of

_AGE = re.compile(r"(\d{1,9}(?:\.\d+)?)([smhdw])")
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 24 * 3600, "w": 7 * 24 * 3600}


def moment(since: str) -> float:
    if age := _AGE.fullmatch(since):
        return time.time() - float(age[1]) * _SECONDS[age[2]]
    try:
        return datetime.fromisoformat(since).timestamp()
    except (ValueError, OverflowError, OSError):
        raise refusal(
            "logs.bad-since",
            '--since "{since}" is neither an age nor a time',
            since=since,
            hint='Write 30m, 2h, 7d, or a local time such as 2027-01-02 or "2027-01-02 14:30".',
        ) from None


def selected(
    runs: list[RunSummary],
    workflows: Collection[str],
    statuses: Collection[str],
    since: str | None,
    unrun: Callable[[], Iterable[str]],
) -> list[RunSummary]:
    """A filter that is empty lets all through. `unrun` gives the names of workflows that may have no run yet."""
    known = {name for run in runs for name in (run["workflow"], workflow_of(run)) if name}
    if not known.issuperset(workflows):
        known.update(unrun())
    for name in workflows:
        if name not in known:
            raise refusal(
                "logs.unknown-workflow",
                'No workflow and no run has the name "{name}"',
                name=name,
                hint=suggest(name, sorted(known)),
            )
    # The runs of a workflow that is gone answer to its name, until a new one of that name has run.
    current = set(map(workflow_of, runs))
    former = [name for name in workflows if name not in current]
    start = None if since is None else moment(since)
    return [
        run
        for run in runs
        if (not workflows or workflow_of(run) in workflows or run["workflow"] in former)
        and (not statuses or run["status"] in statuses)
        and (start is None or datetime.fromisoformat(run["startedAt"]).timestamp() >= start)
    ]
