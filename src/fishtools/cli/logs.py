"""`fst logs`."""

from __future__ import annotations

import json
import textwrap
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import click

from fishtools_sdk.words import ENGLISH, language, listed, phrase, say, term, tr

from .. import files
from ..app.application import App
from ..errors import Refused, problem, refusal
from ..events import UNRUN
from ..records.event_words import with_words
from ..records.history import LIVE, POLL_SECONDS, read_events, read_summary, status_of
from ..records.record import MARKDOWN, RESULT
from ..records.run_summary import RunSummary
from ..records.selecting import selected
from ..records.text import cut_to, duration, harmless, language_of_page, local_time, status_word
from .context import (
    Invocation,
    WordedOption,
    complete_run,
    complete_workflow,
    json_option,
    pass_invocation,
    runs_dir_option,
)
from .streams import err, out

_LONGEST_CAUSE = 300
_STATUSES = (*LIVE, "succeeded", "stopped", "failed", "cancelled", "interrupted", *UNRUN)

status_option = click.option(
    "--status",
    "statuses",
    cls=WordedOption,
    multiple=True,
    type=click.Choice(_STATUSES),
    metavar="STATUS",
    help=phrase(
        "Only runs that are {some} or {last}. Repeat it for more.",
        some=listed(_STATUSES[:-1]),
        last=_STATUSES[-1],
    ),
)


@click.command()
@click.argument("run_id", required=False, shell_complete=complete_run)
@click.option(
    "-f", "--follow", is_flag=True, help="Print all output until the run ends. With no id, the newest run."
)
@click.option("--step", metavar="PATH", help="Print only this step's output, whole and as plain text.")
@click.option(
    "--workflow",
    "workflows",
    multiple=True,
    metavar="ID",
    shell_complete=complete_workflow,
    help="Only runs of this workflow or action. Repeat it for more.",
)
@status_option
@click.option("--since", metavar="WHEN", help="Only runs that started since, as in 2h, 7d or 2027-01-02.")
@click.option(
    "--html", "page", metavar="FILE", help='Write the run as one page that needs no server. "-" prints it.'
)
@click.option("--delete", is_flag=True, help="Delete the run's record. Files that its steps wrote stay.")
@runs_dir_option
@json_option
@pass_invocation
def logs(
    invocation: Invocation,
    run_id: str | None,
    follow: bool,
    step: str | None,
    workflows: tuple[str, ...],
    statuses: tuple[str, ...],
    since: str | None,
    page: str | None,
    delete: bool,
    runs_dir: str | None,
    as_json: bool,
) -> None:
    """List past runs, or print one's run.md.

    RUN_ID may be a part of an id, or "last", which is the newest run that passes the filters.
    """
    is_filtered = bool(workflows or statuses or since is not None)
    if delete and (not run_id or follow or step is not None):
        raise click.UsageError(phrase("--delete takes a RUN_ID, and neither --follow nor --step."))
    if page is not None and (not page or delete or step is not None or as_json):
        raise click.UsageError(phrase("--html takes a FILE, and none of --delete, --step and --json."))
    if step is not None and as_json:
        raise click.UsageError(phrase("--step prints plain text, so it does not go with --json."))
    if is_filtered and run_id not in (None, "last"):
        raise click.UsageError(phrase('The filters choose among runs, so they take no RUN_ID but "last".'))
    app = App(runs_dir=runs_dir)
    if run_id is None and not follow and step is None and page is None:
        return _list(
            _filtered(app, workflows, statuses, since), app.history.unreadable(), as_json, is_filtered
        )
    if not is_filtered:
        summary = (app.history.find_own if delete else app.history.find)(run_id or "last")
    elif matching := _filtered(app, workflows, statuses, since):
        summary = matching[0]
    else:
        raise refusal("logs.no-match", "No run passes these filters")
    if delete:
        return _delete(app, summary, as_json)
    folder = Path(summary["runDir"])
    if language() != ENGLISH:
        # The record may hold the words of the project's plugins, whose catalogs are found with them.
        with suppress(Refused):
            app.runtime.read_plugins()
    while follow and (as_json or page) and status_of(folder) in LIVE:
        time.sleep(POLL_SECONDS)
    if page:
        return _write_page(app.html(summary["runId"]), page)
    try:
        _print(folder, step, follow, as_json)
    except OSError as error:
        raise files.unreadable(error.filename, error.strerror) from None
    if not as_json and step is None and status_of(folder) == "interrupted" and app.history.owns(summary):
        from .resume_hint import resume_hint

        hint = resume_hint(invocation, folder, runs_dir, just_ended=False)
        err.line(f"\n{tr('This run was interrupted.')}\n{hint}")


def _filtered(
    app: App, workflows: Sequence[str], statuses: Sequence[str], since: str | None
) -> list[RunSummary]:
    def names() -> list[str]:
        actions = [f"{entry['id']}:{name}" for entry in app.plugins() for name in entry["actions"]]
        return [*(entry["id"] for entry in app.workflows()), *actions]

    return selected(app.runs(), workflows, statuses, since, names)


def _delete(app: App, run: RunSummary, as_json: bool) -> None:
    left = app.history.delete(run)
    if as_json:
        return out.json({"runId": run["runId"], "runDir": run["runDir"], "left": left})
    out.line(phrase("Deleted the record of {runid}.", runid=run["runId"]))
    if left:
        names = ", ".join(left[:5]) + ", ..." * (len(left) > 5)
        out.line(
            phrase("What its steps wrote is still in {rundir}: {names}", rundir=run["runDir"], names=names)
        )


def _write_page(html: str, name: str) -> None:
    if name == "-":
        return out.write(html)
    try:
        files.replace_file(Path(name).absolute(), html.encode())
    except OSError as error:
        cannot = problem(
            "logs.html-unwritable", "cannot be written: {reason}", reason=error.strerror or error
        )
        raise Refused(cannot.at(name)) from None
    out.line(tr("Wrote {file}", file=name))


def _print(folder: Path, step: str | None, follow: bool, as_json: bool) -> None:
    if as_json:
        result = folder / RESULT
        out.json(json.loads(result.read_bytes()) if result.exists() else read_summary(folder))
    elif step is None and not follow:
        with open(folder / MARKDOWN, encoding="utf-8", errors="replace") as page:
            text = page.readline(1 << 16)
            if (written_in := language_of_page(text)) != language():
                from .run_output import print_page_anew

                return print_page_anew(folder)
            out.write(harmless(text) if written_in == ENGLISH else "")
            while not out.is_gone and (text := page.read(1 << 16)):
                out.write(harmless(text))
    else:
        from .run_output import print_step, print_whole_run

        print_whole_run(folder) if step is None else print_step(folder, step, follow=follow)


def _waiting(run: RunSummary) -> str:
    return tr("Waiting {reason}", reason=run["waiting"]) if "waiting" in run else ""


def _cause(run: RunSummary) -> str:
    cause = run.get("cause") or _waiting(run)
    if language() == ENGLISH:
        return textwrap.shorten(cause, _LONGEST_CAUSE, placeholder="...")
    if "cause" in run:
        # Only the events have the words of a message. A run that never began has few.
        with suppress(Refused, OSError):
            for event in read_events(Path(run["runDir"])):
                if event["type"] == f"run.{run['status']}" and event.get("error"):
                    cause = say(with_words(event, event.get("words"))["error"]["message"])
    return cut_to(" ".join(cause.split()), _LONGEST_CAUSE)


def _list(runs: list[RunSummary], unreadable: str | None, as_json: bool, is_filtered: bool) -> None:
    if unreadable:
        err.line(unreadable)
    if as_json:
        return out.json(runs)
    is_mixed = len({run["project"] for run in runs}) > 1
    rows = [
        (
            run["runId"],
            *[run["project"]] * is_mixed,
            run["workflow"],
            status_word(run["status"]),
            local_time(run["startedAt"]),
            duration(run["durationMs"]),
            run["trigger"] and run["trigger"]["name"],
            _cause(run),
        )
        for run in runs
    ]
    headings = (
        term("heading", "Run"),
        *[tr("Project")] * is_mixed,
        tr("Workflow"),
        tr("Status"),
        tr("Started"),
        term("duration", "Time"),
        tr("Trigger"),
        tr("Cause"),
    )
    shown = (
        None
        if any("cause" in run or "waiting" in run for run in runs)
        else -1
        if any(run["trigger"] for run in runs)
        else -2
    )
    if rows or not unreadable:
        out.table(
            headings[:shown],
            [row[:shown] for row in rows],
            phrase("No run passes these filters.") if is_filtered else phrase("No runs yet."),
        )
