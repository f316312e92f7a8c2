"""The one interface behind every screen that shows a run."""

from __future__ import annotations

import os
from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping, Sequence
from contextlib import aclosing, suppress
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..errors import Refused, problem, refusal
from ..events import RunStarted
from ..files import absolute
from ..records import renames
from ..records.history import History, read_typed_events
from ..records.record import EVENTS
from ..records.run_summary import RunSummary
from ..values import JsonObject
from ..workflow.language.plan import Plan
from . import definitions, files, results
from .board import Board
from .control import Control
from .tail import Tails, edition_of, parsed
from .views import BoardChanges, FileView, Question, StepValues, ValuesView, WatchedRun

if TYPE_CHECKING:
    from ..runs.run import RunResult
    from ..runtime.runtime import Runtime
    from .comparing.diff import Diff
    from .comparing.tables import DiffView


class Watching:
    """The plain methods may block, and all but `stop` are safe to call from threads."""

    def __init__(
        self, runtime: Runtime, history: History, plan_of: Callable[[Path], Plan], start_dir: Path
    ) -> None:
        self.control = Control(runtime, history, start_dir)
        self._runtime = runtime
        self._history = history
        self._plan_of = plan_of
        self._tails = Tails(lambda: [run.record.folder / EVENTS for run in runtime.runs.values()])

    def _folder(self, run_id: str) -> Path:
        return Path(self._history.find(run_id)["runDir"])

    @staticmethod
    def _opening(folder: Path) -> RunStarted:
        if isinstance(first := next(read_typed_events(folder), None), RunStarted):
            return first
        raise Refused(problem("record.empty", "is empty").at(str(folder / EVENTS)))

    def _file_today(self, run: RunSummary, file: str | None) -> str | None:
        if not (file and run.get("workflowNow")):
            return file
        return renames.file_today(renames.noted(self._runtime.project), file, run["startedAt"])

    def summary(self, run_id: str) -> WatchedRun:
        summary = self._history.find(run_id)
        started = self._opening(Path(summary["runDir"]))
        masked = [f"{place}." for place in started.masked or ()]
        return {
            **summary,
            "title": started.title,
            "file": self._file_today(summary, started.origin.file),
            "resumedFrom": started.origin.resumed_from,
            "secretInputs": [
                name for name in started.inputs if any(at.startswith(f"inputs.{name}.") for at in masked)
            ],
            "caches": started.origin.inner_hashes is not None,
            "user": started.origin.user,
            "host": started.origin.host,
            "pid": started.origin.pid,
            "commit": started.origin.commit,
            "stoppable": self.control.can_reach(summary),
            "own": self._history.owns(summary),
        }

    def unreadable(self) -> str | None:
        return self._history.unreadable()

    def stop(self, run_id: str, *, force: bool | None = None) -> None:
        run = self.control.live(run_id)
        self.control.request_stop(run, force=run["status"] == "stopping" if force is None else force)

    def questions(self, run_id: str) -> list[Question]:
        return self.control.questions(self._history.find(run_id))

    async def answer(self, run_id: str, question: int | str | None, values: Mapping[str, Any] | None) -> None:
        run = await self._runtime.offload(lambda: self.control.live(run_id))
        await self.control.answer(run, self.control.question(run, question), values)

    async def events(self, run_id: str, after: int = 0) -> AsyncGenerator[tuple[int, list[bytes]], None]:
        path = await self._runtime.offload(lambda: self._folder(run_id) / EVENTS)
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

    async def progress(
        self, run_id: str, after: int = 0, edition: str | None = None
    ) -> AsyncGenerator[BoardChanges, None]:
        summary = await self._runtime.offload(lambda: self._history.find(run_id))
        plan = await self._runtime.offload(lambda: self._plan(summary))
        path = Path(summary["runDir"], EVENTS)
        told, now = None, edition_of(path)
        after = after if edition in (None, now) else 0
        # What was told of a record may hold a secret that its next edition has masked.
        while now != told:
            async with aclosing(self._changes(path, Board(plan, after))) as batches:
                async for batch in batches:
                    batch["edition"] = now
                    yield batch
            told, now, after = now, edition_of(path) or now, 0

    def _changes(self, path: Path, board: Board) -> AsyncGenerator[BoardChanges, None]:
        return self._tails.follow(path, lambda lines: board.take(parsed(lines, path)))

    def _plan(self, summary: RunSummary) -> Plan | None:
        """The plan that the run follows. Its files stand for it only if they have not changed since."""
        if run := self._runtime.runs.get(summary["runId"]):
            return run.plan
        file = self._opening(Path(summary["runDir"])).origin.file
        with suppress(Refused, OSError):
            if file and self._history.owns(summary):
                plan = self._plan_of(absolute(file, self._runtime.project.root))
                changed = max(os.stat(path).st_mtime for path in plan.digests)
                return plan if changed <= datetime.fromisoformat(summary["startedAt"]).timestamp() else None
        return None

    def definitions(self, run_id: str) -> dict[str, tuple[str, str]]:
        summary = self._history.find(run_id)
        if plan := self._plan(summary):
            return definitions.planned(plan)
        return definitions.recorded(read_typed_events(Path(summary["runDir"])))

    def values(self, run_id: str, step: str = "") -> StepValues:
        run = self._history.find(run_id)
        return results.read_values(
            Path(run["runDir"], EVENTS), step, is_interrupted=run["status"] == "interrupted"
        )

    def presentation(self, run_id: str, step: str = "") -> ValuesView:
        view = results.presented(self.values(run_id, step))
        finder = cache(lambda: self._file_finder(run_id, is_named=True))
        results.mark_refused_paths(view, lambda path: finder()(path))
        return view

    def file(self, run_id: str, path: str) -> Path:
        return self._file_finder(run_id, is_named=False)(path)

    def _file_finder(self, run_id: str, *, is_named: bool) -> Callable[[str], Path]:
        run = self._history.find(run_id)
        folder = Path(run["runDir"])
        started = self._opening(folder)
        # What another project's record names says nothing of this project's files.
        root = self._runtime.project.root if self._history.owns(run) else folder
        layers = self._runtime.read_plugins().layers
        settings = [
            self._runtime.project.file,
            *(absolute(layer.label, self._runtime.project.root) for layer in layers),
        ]
        return lambda path: files.resolve(
            files.carried(path, started.run_dir, folder),
            folder,
            Path(started.start_dir),
            root,
            settings,
            is_named=is_named,
        )

    def file_view(self, run_id: str, path: str) -> FileView:
        return files.view(self.file(run_id, path))

    def html(self, run_id: str) -> str:
        from .report import report_page

        run = self.summary(run_id)
        return report_page(run, self._plan(run))

    def diff(
        self,
        runs: Sequence[str],
        workflow: str | None = None,
        statuses: Sequence[str] = (),
        since: str | None = None,
        start_dir: Path | None = None,
    ) -> Diff:
        """Only with `start_dir` may a run be named by its folder."""
        from .comparing.choosing import choose
        from .comparing.diff import diff_of
        from .comparing.recorded import read_run

        before, after = choose(self._history, runs, workflow, statuses, since, start_dir)
        return diff_of(read_run(before), read_run(after))

    def diff_presentation(
        self,
        runs: Sequence[str],
        workflow: str | None = None,
        statuses: Sequence[str] = (),
        since: str | None = None,
    ) -> DiffView:
        from .comparing.tables import presented

        return presented(self.diff(runs, workflow, statuses, since))

    async def diff_machine(
        self, since: str | None, call: Callable[[str, JsonObject], Awaitable[RunResult]]
    ) -> Diff:
        from .comparing.choosing import earlier_report
        from .comparing.diff import machine_diff
        from .comparing.machine import INSPECT
        from .comparing.recorded import read_run

        before, report = await self._runtime.offload(lambda: earlier_report(self._history, since))
        python = report["python"]["executable"]
        looked = await call(INSPECT, {"interpreter": python} if python else {})
        if looked.status != "succeeded":
            reason = looked.error["message"] if looked.error else looked.status
            raise refusal(
                "diff.not-inspected", "This machine could not be looked at: {reason}", reason=reason
            )
        return machine_diff(before, report, read_run(self._history.find(looked.run_id)))
