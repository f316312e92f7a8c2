"""The difference of two runs, as `fst diff --json` prints it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypedDict

from ...records.history import LIVE
from ...records.progress import StepState
from ...records.run_summary import RunSummary
from ...values import JsonObject, with_readable_scripts
from .changes import Difference, changes
from .machine import MachineReport, facts_of, is_report
from .recorded import RecordedRun


class StepSide(TypedDict):
    callPath: str
    status: str
    durationMs: float | None
    # False for a step whose result came from the cache or from an earlier run, so that its time says nothing.
    ran: bool


class StepDiff(TypedDict):
    name: str
    before: StepSide | None
    after: StepSide | None
    changes: list[Difference]


class ReportDiff(TypedDict):
    step: str
    changes: list[Difference]


class Diff(TypedDict):
    before: RunSummary
    after: RunSummary
    run: list[Difference]
    inputs: list[Difference]
    # No record holds their values, so they may differ unseen.
    secretInputs: list[str]
    outputs: list[Difference]
    steps: list[StepDiff]
    environment: list[ReportDiff]


def diff_of(old: RecordedRun, new: RecordedRun) -> Diff:
    def alike(before: Any, after: Any) -> bool:
        if isinstance(before, str) and isinstance(after, str):
            return _placeless(before, old) == _placeless(after, new)
        # Reports have a part of their own.
        return is_report(before) and is_report(after)

    masked = [f"{place}." for run in (old, new) for place in run.started.masked or ()]
    return {
        "before": old.summary,
        "after": new.summary,
        "run": changes(_about(old), _about(new), alike),
        "inputs": changes(old.started.inputs, new.started.inputs, alike),
        "secretInputs": [
            name for name in new.started.inputs if any(at.startswith(f"inputs.{name}.") for at in masked)
        ],
        "outputs": changes(
            old.ended.output if old.ended else {}, new.ended.output if new.ended else {}, alike
        ),
        "steps": [_step_diff(name, old, new, alike) for name in new.steps | old.steps],
        "environment": _report_diffs(old.reports, new.reports),
    }


def machine_diff(old: RecordedRun, report: MachineReport, new: RecordedRun) -> Diff:
    """Only what differs in the machine. `new` has looked at it, and has required nothing."""
    return {
        "before": old.summary,
        "after": new.summary,
        "run": [],
        "inputs": [],
        "secretInputs": [],
        "outputs": [],
        "steps": [],
        "environment": [_report_diff(name, report, now) for name, now in new.reports.items()],
    }


def _placeless(text: str, run: RecordedRun) -> str:
    """Each run has its own folder and id, which is no news."""
    return text.replace(run.started.run_dir, "\0folder").replace(run.summary["runId"], "\0id")


def _about(run: RecordedRun) -> JsonObject:
    started, ended = run.started, run.ended
    facts = {
        "error": ended and ended.error and ended.error.message,
        "reason": ended and ended.reason,
        "args": started.origin.args,
        "host": started.origin.host,
        "user": started.origin.user,
        "commit": started.origin.commit,
        "fishtools": started.fishtools,
        "plugins": started.plugins,
    }
    return {name: value for name, value in facts.items() if value}


def _step_diff(name: str, old: RecordedRun, new: RecordedRun, alike: Callable[[Any, Any], bool]) -> StepDiff:
    before, after = old.steps.get(name), new.steps.get(name)
    found: list[Difference] = []
    # A group's values are those of its steps, and the values of `fst call` are the run's.
    is_call = not (old.started.origin.file or new.started.origin.file)
    if before and after and after.action and after.items is None and not is_call:
        if before.input is not None and after.input is not None:
            found += changes(
                with_readable_scripts(before.input), with_readable_scripts(after.input), alike, "input"
            )
        if before.output is not None and after.output is not None:
            found += changes(before.output, after.output, alike, "output")
        found += changes(_error(before), _error(after), alike)
    return {"name": name, "before": _side(before, old), "after": _side(after, new), "changes": found}


def _error(step: StepState) -> JsonObject:
    return {"error": step.error.message} if step.error else {}


def _side(step: StepState | None, run: RecordedRun) -> StepSide | None:
    if step is None:
        return None
    is_cut_off = step.status == "running" and run.summary["status"] not in LIVE
    return {
        "callPath": step.call_path,
        "status": "interrupted" if is_cut_off else step.status,
        "durationMs": step.duration_ms,
        "ran": not (step.cached or step.reused or step.status == "skipped"),
    }


def _report_diffs(old: dict[str, MachineReport], new: dict[str, MachineReport]) -> list[ReportDiff]:
    if len(old) == len(new) == 1:
        # Two workflows may call their one check by different names.
        old = dict(zip(new, old.values(), strict=True))
    return [_report_diff(name, old[name], new[name]) for name in new if name in old]


def _report_diff(step: str, old: MachineReport, new: MachineReport) -> ReportDiff:
    both = bool(old.get("findings") and new.get("findings"))
    found = changes(facts_of(old, with_findings=both), facts_of(new, with_findings=both))
    return {"step": step, "changes": found}
