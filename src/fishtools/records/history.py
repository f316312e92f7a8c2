"""Past and live runs in a runs folder: listing, reading and pruning."""

from __future__ import annotations

import json
import os
import re
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import takewhile
from pathlib import Path
from typing import IO, cast

from fishtools_sdk.sharing import owner_of, refuse_foreign_links

from ..errors import Phrase, Refused, phrase, problem, refusal, suggest
from ..events import FORMAT_VERSION, UNRUN, Event
from ..locks import is_locked
from ..project import Project
from . import renames
from .append_only import draft_of
from .event_json import EventJson, Stamp
from .pipeline import timestamp
from .record import EVENTS, MARKDOWN, RESULT
from .run_summary import OptionalFacts, RunSummary

# The statuses of a run that has not ended.
LIVE = ("running", "waiting", "stopping")

POLL_SECONDS = 0.1

_RUN_ID = re.compile(r"\d{8}-\d{6}-[0-9a-f]{8}")
_WORTH_CACHING = 100
# The coarsest that a file system keeps times.
_CLOCK_TICK_NS = 2 * 10**9


def _open_unless_link(path: Path) -> IO[bytes]:
    return open(path, "rb", opener=lambda name, flags: os.open(name, flags | getattr(os, "O_NOFOLLOW", 0)))


def _precedes_output(line: bytes) -> bool:
    return not line.startswith(b'"output"')


def _finished_summary(folder: Path) -> RunSummary:
    with _open_unless_link(folder / RESULT) as file:
        lines: list[bytes] = list(takewhile(_precedes_output, file))
    head = b"".join(lines)
    # If someone has reformatted the file, the head is all of it.
    result = json.loads(head[:-2] + b"}" if head.endswith(b",\n") else head)
    result.setdefault("trigger", None)
    absent = OptionalFacts.__annotations__.keys() - result.keys()
    keys = (key for key in RunSummary.__annotations__ if key not in absent)
    return cast(RunSummary, {key: result[key] for key in keys})


def _unfinished_summary(folder: Path, live: bool) -> RunSummary:
    with _open_unless_link(folder / EVENTS) as file:
        started = json.loads(file.readline())
        last_written = os.fstat(file.fileno()).st_mtime
    facts: OptionalFacts = {"projectId": started["projectId"]} if "projectId" in started else {}
    status = "interrupted"
    if live:
        from .live import live_state

        status = (state := live_state(folder / EVENTS)).status
        if state.waiting:
            facts["waiting"] = state.waiting
    return {
        "runId": started["runId"],
        "runDir": started["runDir"],
        "project": started["project"],
        "workflow": started["workflow"],
        "status": status,
        "startedAt": started["time"],
        "finishedAt": None if live else timestamp(last_written),
        "durationMs": None,
        "trigger": started.get("trigger"),
        **facts,
    }


def read_summary(folder: Path) -> RunSummary | None:
    """What a listing shows of a run, or None if the folder holds no record."""
    unreadable = (OSError, ValueError, KeyError, TypeError)
    with suppress(*unreadable):
        return _finished_summary(folder)
    live = is_locked(folder / EVENTS)
    # It may have finished since the first look.
    with suppress(*unreadable):
        return _finished_summary(folder)
    with suppress(*unreadable):
        return _unfinished_summary(folder, live)
    return None


def summary_at(folder: Path) -> RunSummary | None:
    """As `read_summary`, with the place where the record is today."""
    summary = read_summary(folder)
    return summary | {"runDir": str(folder)} if summary else None


def status_of(folder: Path) -> str | None:
    summary = read_summary(folder)
    return summary["status"] if summary else None


def _whole_lines(file: IO[bytes], waits: Callable[[], bool]) -> Iterator[bytes]:
    while True:
        # Asked before reading, so that the last lines are not missed.
        more = waits()
        for line in file:
            if not line.endswith(b"\n"):
                file.seek(-len(line), os.SEEK_CUR)
                break
            yield line
        if not more:
            return
        time.sleep(POLL_SECONDS)


def read_events(folder: Path, waits: Callable[[], bool] = lambda: False) -> Iterator[EventJson]:
    """A run's events so far. A last line that a crash cut short is left out."""
    path = folder / EVENTS
    try:
        with open(path, "rb") as file:
            for number, line in enumerate(_whole_lines(file, waits), 1):
                try:
                    event = json.loads(line)
                    if event["type"] == "run.started" and event["formatVersion"] > FORMAT_VERSION:
                        newer = problem(
                            "record.newer", "was written by a newer Fishtools", hint="Upgrade it."
                        )
                        raise Refused(newer.at(str(path)))
                except (ValueError, KeyError, TypeError):
                    raise _not_an_event(path, number) from None
                yield event
    except OSError as error:
        raise unreadable_file(str(path), error) from None


def read_typed_events(folder: Path) -> Iterator[Event]:
    return (event for _, event in follow_events(folder, lambda: False))


def follow_events(folder: Path, goes_on: Callable[[], bool]) -> Iterator[tuple[Stamp, Event]]:
    """A run's events so far, and those to come while it is live and `goes_on` says so."""
    from .event_reading import from_json

    def waits() -> bool:
        return goes_on() and is_locked(folder / EVENTS)

    for number, entry in enumerate(read_events(folder, waits), 1):
        try:
            yield cast(Stamp, entry), from_json(entry["type"], entry)
        except ValueError:
            raise _not_an_event(folder / EVENTS, number) from None


def _not_an_event(path: Path, line: int) -> Refused:
    return Refused(problem("record.bad-line", "this line is not an event").at(str(path), line))


def unreadable_file(name: str, error: OSError) -> Refused:
    return Refused(problem("record.unreadable", "cannot be read: {reason}", reason=error.strerror).at(name))


class History:
    """The runs in one folder, of any project and machine. The folder may also be a single record's."""

    def __init__(self, project: Project, folder: Path | None = None) -> None:
        self._project = project
        self.folder = folder or project.runs

    def _stamps(self) -> list[tuple[str, int]]:
        """The name and the time of each real folder."""
        stamps = []
        with suppress(OSError), os.scandir(self.folder) as entries:
            for entry in entries:
                # Another process may be pruning.
                with suppress(OSError):
                    if entry.is_dir(follow_symlinks=False):
                        stamps.append((entry.name, entry.stat().st_mtime_ns))
        return stamps

    def owns(self, run: RunSummary) -> bool:
        """Whether this project may delete and resume a run. Anyone may read it."""
        folder = Path(run["runDir"])
        if folder != self.folder / run["runId"]:
            return False
        if run["project"] == str(self._project.root):
            return True
        # A project that was moved still owns the runs that it kept in its own folder.
        written = read_summary(folder) if self.folder == self._project.runs else None
        return bool(written and Path(written["runDir"]).parent == Project(Path(written["project"])).runs)

    def made_here(self) -> list[RunSummary]:
        """The runs of this very project folder, newest first. A record that was copied in is none of them."""
        identity, root = self._project.identity(), str(self._project.root)
        return [
            run
            for run in self.runs()
            if (run["projectId"] == identity if "projectId" in run else run["project"] == root)
            and Path(run["runDir"]) == self.folder / run["runId"]
        ]

    def runs(self) -> list[RunSummary]:
        """Newest first."""
        # A folder's time changes with its list of files, so an ended run's summary holds while it stays.
        name, key = f"records {self.folder}", str(self._project.root)
        known: dict[tuple[str, int], RunSummary] = self._project.cache.get(name, key) or {}
        found = {stamp: known.get(stamp) or summary_at(self.folder / stamp[0]) for stamp in self._stamps()}
        settled = time.time_ns() - _CLOCK_TICK_NS
        ended = {
            stamp: run
            for stamp, run in found.items()
            if run and run["durationMs"] is not None and stamp[1] < settled
        }
        if len(ended.keys() ^ known.keys()) > _WORTH_CACHING:
            self._project.cache.put(name, key, ended)
        # Of a record and its copies, the one whose folder has the run's name is listed.
        records = filter(None, (summary_at(self.folder), *found.values()))
        named_last = sorted(records, key=lambda run: run["runDir"].endswith(os.sep + run["runId"]))
        summaries = self._with_renames({run["runId"]: run for run in named_last}.values())
        return sorted(summaries, key=lambda summary: (summary["startedAt"], summary["runId"]), reverse=True)

    def _with_renames(self, runs: Iterable[RunSummary]) -> Iterator[RunSummary]:
        noted = renames.noted(self._project)
        ids = {rename.old for rename in noted}
        for run in runs:
            id = run["workflow"]
            today = renames.id_today(noted, id, run["startedAt"]) if id in ids and self.owns(run) else id
            yield run if today == id else run | {"workflowNow": today}

    def unreadable(self) -> str | None:
        """What `runs` leaves out because this user may not read it, in words."""
        return str(self._unreadable()) or None

    def _unreadable(self) -> Phrase:
        try:
            closed = self._closed_folders()
        except (FileNotFoundError, NotADirectoryError):
            return Phrase()
        except OSError as error:
            return phrase(
                "The runs in {folder} cannot be read: {reason}.", folder=self.folder, reason=error.strerror
            )
        owners = ", ".join(sorted(set(map(owner_of, closed))))
        if len(closed) > 1:
            return phrase(
                "{count} runs are not shown: private to {owners}.", count=len(closed), owners=owners
            )
        return phrase("1 run is not shown: private to {owners}.", owners=owners) if closed else Phrase()

    def _closed_folders(self) -> list[Path]:
        with os.scandir(self.folder) as entries:
            return [
                Path(entry)
                for entry in entries
                if not os.access(entry, os.X_OK) and _RUN_ID.fullmatch(entry.name) and os.path.lexists(entry)
            ]

    def find_own(self, run_id: str) -> RunSummary:
        """As `find`, but `last` is this project's last, and another's run is refused."""
        own = next(filter(self.owns, self.runs()), None) if run_id == "last" else None
        return own or self._refuse_foreign(self.find(run_id))

    def _refuse_foreign(self, run: RunSummary) -> RunSummary:
        if self.owns(run):
            return run
        if run["project"] == str(self._project.root):
            raise refusal(
                "run.copy",
                "The run {id} can only be read from {folder}",
                id=run["runId"],
                folder=run["runDir"],
                hint="A record's folder must have the run's id as its name, and be inside the runs folder.",
            )
        raise refusal(
            "run.foreign",
            "The run {id} belongs to the project {project}, so here it can only be read",
            id=run["runId"],
            project=run["project"],
        )

    def find(self, run_id: str) -> RunSummary:
        """A run by its id, by a part of it that no other has, or as `last`."""
        if run_id.replace("-", "").isalnum() and (exact := summary_at(self.folder / run_id)):
            return next(self._with_renames([exact]))
        runs = self.runs()
        matching = runs[:1] if run_id == "last" else [run for run in runs if run_id in run["runId"]]
        if len(matching) == 1:
            return matching[0]
        if matching:
            raise refusal(
                "run.ambiguous",
                '"{id}" is part of {count} run ids. Give more of it',
                id=run_id,
                count=len(matching),
            )
        with suppress(OSError):
            for closed in self._closed_folders():
                if run_id in closed.name:
                    raise refusal(
                        "run.private",
                        "The run {id} cannot be read: it is private to {owner}",
                        id=closed.name,
                        owner=owner_of(closed),
                    )
        hint = self._unreadable() or suggest(run_id, (run["runId"] for run in runs[:5]))
        hint = hint or phrase("There are no runs there.")
        raise refusal(
            "run.unknown", 'There is no run "{id}" in {folder}', hint=hint, id=run_id, folder=self.folder
        )

    def prune(self, keep: int, newest: str) -> None:
        """Keep the runs that finished last. `newest` counts as such even if the clock has jumped back.

        Refused and missed runs are counted apart, so that a broken trigger pushes out no real run.
        """
        ended = [run for run in self.made_here() if run["status"] not in LIVE]
        ended.sort(
            key=lambda run: (run["runId"] == newest, run["finishedAt"], run["startedAt"]), reverse=True
        )
        begun = [run for run in ended if run["status"] not in UNRUN]
        unrun = [run for run in ended if run["status"] in UNRUN]
        for run in begun[keep:] + unrun[keep:]:
            with suppress(OSError):
                _delete_record(Path(run["runDir"]))

    def delete(self, run: RunSummary) -> list[str]:
        """Delete a run's record. Returns the names of what its steps have left in its folder, which stays."""
        self._refuse_foreign(run)
        if run["status"] in LIVE:
            raise refusal(
                "run.live",
                "The run {id} has not ended",
                hint='Stop it first, with "fst stop".',
                id=run["runId"],
            )
        try:
            return _delete_record(Path(run["runDir"]))
        except OSError as error:
            cannot = problem(
                "record.undeletable", "cannot be deleted: {reason}", reason=error.strerror or error
            )
            raise Refused(cannot.at(error.filename or run["runDir"])) from None


def _delete_record(folder: Path) -> list[str]:
    refuse_foreign_links(folder)
    # result.json goes last, so a run that is half deleted never looks interrupted.
    for name in (MARKDOWN, EVENTS, RESULT):
        draft_of(folder / name).unlink(missing_ok=True)
        (folder / name).unlink(missing_ok=True)
    if not (left := sorted(os.listdir(folder))):
        folder.rmdir()
    return left
