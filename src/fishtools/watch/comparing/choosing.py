"""Which two runs a user means."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from ...errors import Refused, refusal
from ...events import UNRUN
from ...files import absolute
from ...records.history import LIVE, History, read_events, summary_at
from ...records.run_summary import RunSummary, workflow_of
from ...records.selecting import moment, selected
from . import machine
from .recorded import RecordedRun, read_run


def choose(
    history: History,
    names: Sequence[str],
    workflow: str | None,
    statuses: Sequence[str],
    since: str | None,
    start_dir: Path | None,
) -> tuple[RunSummary, RunSummary]:
    """The earlier and the later side. With `start_dir`, a name may be the folder of a record."""
    if len(names) > 2 or (len(names) == 2 and (workflow or statuses or since is not None)):
        raise refusal(
            "diff.too-many",
            "A diff is of two runs",
            hint="Name both, or name one or none and let --workflow, --status and --since choose.",
        )
    named = [_named(history, name, start_dir) for name in names]
    if len(named) == 2:
        return named[0], named[1]
    passing = selected(history.runs(), [workflow] if workflow else [], statuses, None, lambda: ())
    ended = [run for run in passing if run["status"] not in (*LIVE, *UNRUN)]
    if not named and not ended:
        raise refusal("diff.no-runs", "There are no such runs to compare in {folder}", folder=history.folder)
    after = (named or ended)[0]
    wanted = workflow or after["workflow"]
    alike = [run for run in ended if workflow or _lineage(run) == _lineage(after)]
    earlier = [run for run in alike if _order(run) < _order(after)]
    if not earlier:
        raise refusal(
            "diff.no-earlier",
            "There is no earlier run of {workflow} to compare {id} with",
            workflow=wanted,
            id=after["runId"],
            hint='Name two runs. "fst logs" lists them.',
        )
    return _nearest_first(earlier, since)[0], after


def earlier_report(history: History, since: str | None) -> tuple[RecordedRun, machine.MachineReport]:
    """The report on this machine that is nearest to that time, or else the last, with its run."""
    for summary in _nearest_first(history.made_here(), since):
        # A damaged record of some other workflow is no reason to give up.
        with suppress(Refused):
            if machine.PLUGIN in next(read_events(Path(summary["runDir"])), {}).get("plugins", ()):
                run = read_run(summary)
                for name, report in run.reports.items():
                    if not run.steps[name].worker:
                        return run, report
    raise refusal(
        "diff.no-report",
        "No run in {folder} has a report on this machine",
        folder=history.folder,
        hint='"fst env" records one, to compare with later.',
    )


def _named(history: History, name: str, start_dir: Path | None) -> RunSummary:
    if start_dir and (summary := summary_at(absolute(name, start_dir))):
        return summary
    return history.find(name)


def _lineage(run: RunSummary) -> tuple[str, bool]:
    """A key that is the same for the runs of one workflow, whatever it was called."""
    today = workflow_of(run)
    return today or run["workflow"], today is None


def _order(run: RunSummary) -> tuple[str, str]:
    return run["startedAt"], run["runId"]


def _nearest_first(runs: list[RunSummary], since: str | None) -> list[RunSummary]:
    if since is None:
        return runs
    then = moment(since)
    return sorted(runs, key=lambda run: abs(datetime.fromisoformat(run["startedAt"]).timestamp() - then))
