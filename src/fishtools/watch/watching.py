"""The one interface behind every screen that shows a run."""

from __future__ import annotations

import os
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..errors import Refused, uncoded
from ..files import absolute
from ..records.history import read_events
from ..records.progress import Event
from ..records.record import EVENTS
from ..workflow.language.plan import Plan
from . import files, results
from .board import Board
from .tail import Tails, parsed

if TYPE_CHECKING:
    from ..app.application import App

Json = dict[str, Any]


class Watching:
    """The plain methods may block, and all but `stop` are safe to call from threads."""

    def __init__(self, app: App) -> None:
        self._app = app
        self._tails = Tails(lambda: [run.record.folder / EVENTS for run in app.runtime.runs.values()])

    def _folder(self, run_id: str) -> Path:
        return Path(self._app.history.find(run_id)["runDir"])

    @staticmethod
    def _opening(folder: Path) -> Event:
        for event in read_events(folder):
            return event
        raise Refused(uncoded("is empty", str(folder / EVENTS)))

    def summary(self, run_id: str) -> Json:
        summary = self._app.history.find(run_id)
        started = self._opening(Path(summary["runDir"]))
        masked = [f"{place}." for place in started.get("masked", ())]
        return summary | {
            "title": started["title"],
            "file": started["file"],
            "resumedFrom": started.get("resumedFrom"),
            "secretInputs": [
                name for name in started["inputs"] if any(at.startswith(f"inputs.{name}.") for at in masked)
            ],
            "stoppable": summary["status"] == "running" and summary["runId"] in self._app.runtime.runs,
        }

    def unreadable(self) -> str | None:
        return self._app.history.unreadable()

    def stop(self, run_id: str) -> None:
        summary = self._app.history.find(run_id)
        if summary["status"] != "running":
            raise Refused(f"The run {summary['runId']} has ended already")
        if (run := self._app.runtime.runs.get(summary["runId"])) is None:
            message = f"The run {summary['runId']} belongs to another process"
            raise Refused(uncoded(message, hint="Stop it where it was started."))
        run.interrupt()

    async def events(self, run_id: str, after: int = 0) -> AsyncGenerator[tuple[int, list[bytes]], None]:
        path = await self._app.runtime.offload(lambda: self._folder(run_id) / EVENTS)
        seq = 0

        def unseen(lines: list[bytes]) -> tuple[int, list[bytes]] | None:
            # An event's seq is the number of its line.
            nonlocal seq
            before, seq = seq, seq + len(lines)
            seen = max(after - before, 0)
            return (before + seen + 1, lines[seen:]) if seq > after or not lines else None

        async with aclosing(self._tails.follow(path, unseen)) as batches:
            async for batch in batches:
                yield batch

    async def progress(self, run_id: str, after: int = 0) -> AsyncGenerator[Json, None]:
        folder = await self._app.runtime.offload(lambda: self._folder(run_id))
        board, path = (
            Board(await self._app.runtime.offload(lambda: self._plan(folder)), after),
            folder / EVENTS,
        )
        async with aclosing(
            self._tails.follow(path, lambda lines: board.take(parsed(lines, path)))
        ) as batches:
            async for batch in batches:
                yield batch

    def _plan(self, folder: Path) -> Plan | None:
        """The plan that the run follows. Its files stand for it only if they have not changed since."""
        if run := self._app.runtime.runs.get(folder.name):
            return run.plan
        started = self._opening(folder)
        with suppress(Refused, OSError):
            if started["file"]:
                plan = self._app.check(absolute(started["file"], self._app.root), config=False).plan
                changed = max(os.stat(path).st_mtime for path in plan.digests)
                return plan if changed <= datetime.fromisoformat(started["time"]).timestamp() else None
        return None

    def values(self, run_id: str, step: str = "") -> Json:
        return results.read_values(self._folder(run_id) / EVENTS, step)

    def presentation(self, run_id: str, step: str = "") -> Json:
        return results.presented(self.values(run_id, step))

    def file(self, run_id: str, path: str) -> Path:
        folder, root = self._folder(run_id), self._app.root
        layers = self._app.runtime.read_plugins().layers
        settings = [self._app.project.file, *(absolute(layer.label, root) for layer in layers)]
        return files.resolve(path, folder, Path(self._opening(folder)["startDir"]), root, settings)

    def file_view(self, run_id: str, path: str) -> Json:
        return files.view(self.file(run_id, path))
