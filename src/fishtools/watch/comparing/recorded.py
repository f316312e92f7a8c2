"""A run as it is read for a comparison."""

from __future__ import annotations

from collections import Counter
from pathlib import Path

from attrs import frozen

from ...errors import Refused, problem
from ...events import RunEnded, RunStarted
from ...records.history import read_typed_events
from ...records.progress import Progress, StepState
from ...records.record import EVENTS
from ...records.run_summary import RunSummary
from .machine import MachineReport, report_of


@frozen
class RecordedRun:
    summary: RunSummary
    started: RunStarted
    ended: RunEnded | None
    # By the name on the screen, so that a labelled item meets its like wherever it stands in the list.
    steps: dict[str, StepState]
    # The environment reports, by the name of their step.
    reports: dict[str, MachineReport]


def read_run(summary: RunSummary) -> RecordedRun:
    folder, progress = Path(summary["runDir"]), Progress(keep_inputs=True)
    for event in read_typed_events(folder):
        progress.apply(event)
    if progress.started is None:
        raise Refused(problem("record.empty", "is empty").at(str(folder / EVENTS)))
    steps: dict[str, StepState] = {}
    seen: Counter[str] = Counter()
    for step in progress.steps.values():
        name = progress.name_of(step.call_path)
        seen[name] += 1
        steps[name if seen[name] == 1 else f"{name} ({seen[name]})"] = step
    reports = {name: report for name, step in steps.items() if (report := report_of(step, folder))}
    return RecordedRun(summary, progress.started, progress.ended, steps, reports)
