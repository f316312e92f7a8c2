"""Tells plugins that runs have ended, whichever process ran them.

A listener has an inbox folder, and a file beside it that names its workflows. A run of one of those keeps a
locked note in the inbox, so a note that nobody has locked is a run that has ended, if only by being killed.
"""

from __future__ import annotations

import json
import os
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TypedDict

from fishtools_sdk.sharing import make_shared_folder, refuse_foreign_links, write_shared

from ..locks import is_locked, lock_new
from ..project import Project
from ..records.record import Record, timestamp
from ..values import JsonObject, dump
from .run import current_run
from .step import RUN_ID_VARIABLE

FOLDER = "endings"
# An inbox that nobody empties grows no further.
MOST_NOTES = 1000


class Ending(TypedDict):
    runId: str
    runDir: str
    workflow: str
    startedAt: str
    trigger: JsonObject | None
    parent: str | None
    status: str


class Notes:
    """One run's side. A listener that cannot be told never costs the run."""

    def __init__(self, project: Project, record: Record, workflow: str, trigger: JsonObject | None) -> None:
        self._folder = project.state / FOLDER
        parent = current_run.get()
        self._about: Ending = {
            "runId": record.run_id,
            "runDir": str(record.folder),
            "workflow": workflow,
            "startedAt": timestamp(time.time()),
            "trigger": trigger,
            "parent": parent.id if parent else os.environ.get(RUN_ID_VARIABLE),
            "status": "interrupted",
        }
        self._open: dict[Path, int] = {}
        self._write()

    def end(self, status: str) -> None:
        self._about["status"] = status
        self._write()
        for descriptor in self._open.values():
            os.close(descriptor)

    def _write(self) -> None:
        for wishes in self._folder.glob("*.json"):
            inbox = wishes.with_suffix("")
            with suppress(OSError, ValueError):
                wanted = inbox not in self._open and self._about["workflow"] in json.loads(
                    wishes.read_bytes()
                )
                if wanted and len(os.listdir(inbox)) < MOST_NOTES:
                    refuse_foreign_links(inbox, *inbox.parents[:2])
                    self._open[inbox] = lock_new(inbox / self._about["runId"])
        for descriptor in self._open.values():
            with suppress(OSError):
                os.write(descriptor, dump(self._about) + b"\n")


class Inbox:
    """A listener's side. It goes on filling while no process reads it."""

    def __init__(self, project: Project, listener: str, workflows: Iterable[str]) -> None:
        self._folder = make_shared_folder(project.state_folder(FOLDER) / listener)
        write_shared(Path(f"{self._folder}.json"), dump(sorted(workflows)))

    def take(self) -> list[Ending]:
        """The runs that have ended since the last call, in the order of their starts."""
        ended = []
        refuse_foreign_links(self._folder, *self._folder.parents[:2])
        for name in os.listdir(self._folder):
            note = self._folder / name
            # An empty note is about to be locked.
            with suppress(OSError, ValueError):
                if note.stat().st_size and not is_locked(note):
                    lines = note.read_bytes().splitlines()
                    note.unlink()
                    ended.append(json.loads(lines[-1]))
        return sorted(ended, key=lambda run: run["startedAt"])
