"""Tells plugins that runs have ended, whichever process ran them.

A listener has an inbox folder, and a file beside it with its wishes: workflows, and `*:STATUS` for any that ends so.
A run that may be wished for keeps a locked note in the inbox, so a note that nobody has locked is a run that has
ended, if only by being killed. Notes are shared, so a run's error lies beside its note, as private as its record.
"""

from __future__ import annotations

import json
import os
import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TypedDict

from fishtools_sdk.sharing import make_shared_folder, owner_of, refuse_foreign_links, write_shared
from fishtools_sdk.words import phrase, speaking

from ..cache import digest
from ..errors import Refused
from ..locks import is_locked, lock_new, try_lock, write_status
from ..project import Project
from ..records.failures import explanation, trail
from ..records.progress import Progress
from ..records.record import EVENTS, RESULT, Record, timestamp
from ..values import JsonObject, dump
from .run import current_run
from .step import RUN_ID_VARIABLE

FOLDER = "endings"
# In an inbox that holds so many, endings of one kind share a tally: a note of the last one, with their count.
MOST_NOTES = 1000
_TALLY, _ERROR = ".tally", ".error"
_ANY = "*:"
_LONGEST_ERROR = 2000


class Ending(TypedDict):
    runId: str
    runDir: str
    workflow: str
    startedAt: str
    trigger: JsonObject | None
    parent: str | None
    status: str
    error: str
    count: int


def _error_of(progress: Progress, workflow: str) -> str:
    """Where a run went wrong, and why. It is empty if the run did its work."""
    if progress.status in ("succeeded", "stopped"):
        return ""
    if error := progress.ended and progress.ended.error:
        # An alarm's steps read this text, so it is the same in every language.
        with speaking("en"):
            text = explanation(progress, error)
            text = f"{trail(progress, workflow, error)}: {text}" if error.call_path else text
    else:
        cut = [step for step in progress.steps.values() if step.status in ("running", "cancelled")]
        text = "It was cancelled" if progress.ended else "Its process died"  # english
        text += f" during {cut[-1].name}" if cut else ""
    return text[:_LONGEST_ERROR] + "..." * (len(text) > _LONGEST_ERROR)


def _is_wished(wishes: list[str], workflow: str, status: str | None) -> bool:
    """With no `status`, whether it may yet be. A single call, whose name has a colon, is no workflow."""
    wanted = _ANY + (status or "")
    return workflow in wishes or (":" not in workflow and any(wish.startswith(wanted) for wish in wishes))


def _error_file(note: Path) -> Path:
    return note.with_name(note.name + _ERROR)


def _write_error(note: Path, error: str) -> None:
    path = _error_file(note)
    with suppress(OSError):
        path.unlink(missing_ok=True)
        if error:
            with open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                file.write(dump({"error": error}))


def _read_note(note: Path, line: bytes) -> Ending:
    run: Ending = {"error": "", "count": 1} | json.loads(line)
    with suppress(OSError, ValueError, KeyError, TypeError):
        try:
            run["error"] = json.loads(_error_file(note).read_bytes())["error"]
        except PermissionError:
            run["error"] = phrase("Its error is private to {note}", note=owner_of(_error_file(note)))
    return run


def _is_full(inbox: Path) -> bool:
    return sum(not name.endswith((_TALLY, _ERROR)) for name in os.listdir(inbox)) > MOST_NOTES


class Notes:
    """One run's side. A listener that cannot be told never costs the run."""

    def __init__(self, project: Project, record: Record, workflow: str, trigger: JsonObject | None) -> None:
        self._folder = project.state / FOLDER
        self._progress = record.progress
        parent = current_run.get()
        self._about: Ending = {
            "runId": record.run_id,
            "runDir": str(record.folder),
            "workflow": workflow,
            "startedAt": timestamp(time.time()),
            "trigger": trigger,
            "parent": parent.id if parent else os.environ.get(RUN_ID_VARIABLE),
            "status": "interrupted",
            "error": "",
            "count": 1,
        }
        self._open: dict[Path, int] = {}
        self._write(None)

    def end(self) -> None:
        error = ""
        if self._progress.ended:
            self._about["status"] = self._progress.status
            error = _error_of(self._progress, self._about["workflow"])
        self._write(self._about["status"], error)
        for inbox, descriptor in self._open.items():
            with suppress(OSError, ValueError, KeyError):
                note = inbox / self._about["runId"]
                if note.exists() and _is_full(inbox) and self._add_to_tally(inbox, error):
                    _write_error(note, "")
                    note.unlink()
            os.close(descriptor)

    def _add_to_tally(self, inbox: Path, error: str) -> bool:
        """False if the tally is in use, or the disk is full. The run's own note stays then."""
        about = self._about
        kind = digest(about["workflow"], about["status"], dump((about["trigger"] or {}).get("via")))
        tally = inbox / (kind[:16] + _TALLY)
        if (descriptor := try_lock(tally)) is None:
            return False
        with open(descriptor, "rb", buffering=0) as file:
            count = json.loads(line)["count"] if (line := file.readline()) else 0
            _write_error(tally, error)
            return write_status(descriptor, dump({**about, "count": count + 1}))

    def _write(self, status: str | None, error: str = "") -> None:
        for wishes in self._folder.glob("*.json"):
            inbox = wishes.with_suffix("")
            with suppress(OSError, ValueError):
                is_wished = _is_wished(json.loads(wishes.read_bytes()), self._about["workflow"], status)
                if not (is_wished or inbox in self._open):
                    continue
                refuse_foreign_links(inbox, *inbox.parents[:2])
                note = inbox / self._about["runId"]
                if not is_wished:
                    # Successes must not fill an inbox that waits for failures.
                    note.unlink()
                    continue
                if inbox not in self._open:
                    self._open[inbox] = lock_new(note)
                if error:
                    _write_error(note, error)
        for descriptor in self._open.values():
            with suppress(OSError):
                os.write(descriptor, dump(self._about) + b"\n")


def _from_record(note: Ending) -> Ending | None:
    """How a run whose process died has ended. It may have finished first. None if it had not begun."""
    from ..records.history import read_typed_events

    progress, folder = Progress(), Path(note["runDir"])
    with suppress(OSError, Refused):
        if not (folder / EVENTS).stat().st_size:
            return None
        for event in read_typed_events(folder):
            progress.apply(event)
    # As in a listing, a run has ended only once it has its result.
    if not (progress.ended and (folder / RESULT).exists()):
        progress.status, progress.ended = "interrupted", None
    return {**note, "status": progress.status, "error": _error_of(progress, note["workflow"])}


class Inbox:
    """A listener's side. It goes on filling while no process reads it."""

    def __init__(
        self, project: Project, listener: str, workflows: Iterable[str], statuses: Iterable[str]
    ) -> None:
        self._folder = make_shared_folder(project.state_folder(FOLDER) / listener)
        wishes = [*workflows, *(_ANY + status for status in statuses)]
        write_shared(Path(f"{self._folder}.json"), dump(sorted(wishes)))

    def take(self, keep: Callable[[list[Ending]], object] = lambda ended: None) -> list[Ending]:
        """The runs that have ended since the last call, in the order of their starts."""
        ended: list[Ending] = []
        notes: list[Path] = []
        tallies: dict[Path, int] = {}
        refuse_foreign_links(self._folder, *self._folder.parents[:2])
        with ExitStack() as locks:
            for name in os.listdir(self._folder):
                note = self._folder / name
                with suppress(OSError, ValueError, KeyError):
                    # An empty note is about to be locked.
                    if name.endswith(_ERROR) or not note.stat().st_size or is_locked(note):
                        continue
                    if not name.endswith(_TALLY):
                        notes.append(note)
                        line = note.read_bytes().splitlines()[-1]
                    elif (descriptor := try_lock(note)) is not None:
                        tallies[note] = descriptor
                        line = locks.enter_context(open(descriptor, "rb", buffering=0)).readline()
                    else:
                        continue
                    run = _read_note(note, line)
                    if told := _from_record(run) if run["status"] == "interrupted" else run:
                        ended.append(told)
            ended.sort(key=lambda run: run["startedAt"])
            if ended:
                keep(ended)
            for note in (*notes, *tallies):
                _write_error(note, "")
                with suppress(OSError):
                    # A tally is emptied and not deleted, since a run may have just opened it.
                    if note in tallies:
                        os.ftruncate(tallies[note], 0)
                    else:
                        note.unlink()
        return ended
