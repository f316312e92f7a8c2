"""Runs, live and past, and their records."""

from __future__ import annotations

import codecs
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any, ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from ..errors import Refused, uncoded
from ..records.record import MARKDOWN
from ..records.text import duration
from .browser import Browser
from .dialogs import Ask
from .lines import Line, Piece, counted, fitted, paragraph, split, state, styled
from .page import Page, flow, in_thread
from .pager import Reader
from .run_page import RunPage


def local_time(timestamp: str) -> str:
    return datetime.fromisoformat(timestamp).astimezone().strftime("%Y-%m-%d %H:%M:%S")


class RunsPage(Browser):
    """With `records`, Enter opens a run's run.md, and otherwise its three views."""

    KEY = "runId"
    EMPTY = "No runs yet."
    RELOAD_SECONDS = 1
    HAS_DETAILS = False
    CHANGES = ("retention",)
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "open", "Open"),
        Binding("w", "watch", "Steps", tooltip="Its steps, inputs and outputs, and log"),
        Binding("m", "record", "run.md"),
        Binding("t", "retention", "Retention", tooltip="Set how many records are kept"),
    ]

    def __init__(self, *, records: bool) -> None:
        super().__init__("Logs" if records else "Runs")
        self._records = records
        self._kept: int | None = None
        self._unreadable: str | None = None

    def load(self) -> list[Any]:
        self._kept = self.project.editor.keep_runs()
        self._unreadable = self.project.history.unreadable()
        return sorted(self.project.runs(), key=lambda run: run["status"] != "running")

    @property
    def when_empty(self) -> str:
        return self._unreadable or self.EMPTY

    def standing(self) -> Text:
        kept = f"the last {self._kept}" if self._kept else "all"
        hidden = f" · {self._unreadable}" if self._unreadable and self.rows.items else ""
        return styled((f"{counted(len(self.rows.items), 'run')} · keeping {kept}{hidden}", "dim"))

    def draw(self, entry: Any, width: int) -> Text:
        by = f" (by {entry['trigger']['name']})" if entry.get("trigger") else ""
        return styled(
            state(entry["status"], 12),
            (fitted(entry["workflow"] + by, min(max(width - 55, 10), 50)), "bold"),
            f" {local_time(entry['startedAt'])} {duration(entry['durationMs']):>10} ",
            (entry["runId"] if width > 110 else entry["runId"][-8:], "dim"),
        )

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action in ("open", "watch", "record"):
            return self.rows.current is not None
        return super().check_action(action, parameters)

    def action_open(self) -> None:
        (self.action_record if self._records else self.action_watch)()

    def action_watch(self) -> None:
        run = self.rows.current
        self.app.push_screen(RunPage(Path(run["runDir"]), self.bench.watched(run["runId"])))

    def action_record(self) -> None:
        self.app.push_screen(RecordPage(Path(self.rows.current["runDir"])))

    @flow
    async def action_retention(self) -> None:
        async def submit(text: str) -> None:
            count: Any = int(text) if text.strip().isdecimal() else text.strip() or None
            self.project.editor.set_keep_runs(count)

        about = paragraph("How many records to keep. Empty keeps all. Older ones go when the next run ends.")
        await self.bench.ask(Ask("Retention", str(self._kept or ""), about=about, submit=submit))


class _Markdown(list[str]):
    """Lines that get their look only when they come into sight."""

    def __getitem__(self, index: Any) -> Any:
        line = super().__getitem__(index)
        style = "bold cyan" if line.startswith("#") else "dim" if line.startswith("```") else ""
        return Piece(line, style)


class RecordPage(Page):
    """run.md, which grows while its run is live."""

    def __init__(self, folder: Path) -> None:
        super().__init__(MARKDOWN)
        self._file = folder / MARKDOWN
        self._pager = Reader(id="record")
        self._lines = _Markdown()
        self._offset = 0
        self._ends_a_line = True
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")

    def standing(self) -> Text:
        return styled((self._file.parent.name, "dim"))

    def body(self) -> ComposeResult:
        yield self._pager

    def _read_on(self) -> bool:
        try:
            with open(self._file, "rb") as file:
                file.seek(self._offset)
                text = self._decoder.decode(file.read())
                self._offset = file.tell()
        except OSError as error:
            raise Refused(uncoded(f"cannot be read: {error.strerror}", MARKDOWN)) from None
        if text:
            text = text if self._ends_a_line else self._lines.pop() + text
            self._lines += split(text)
            self._ends_a_line = text.endswith("\n")
        return bool(text)

    @flow
    async def on_mount(self) -> None:
        await in_thread(self._read_on)
        lines: list[Line] = self._lines  # type: ignore[assignment]
        self._pager.show(lines)
        self.set_interval(0.5, self._follow)

    def _follow(self) -> None:
        # A record that is pruned while it is read stays on the screen.
        with suppress(Refused):
            if self._read_on():
                self._pager.show(self._pager.lines, keep_place=True)
