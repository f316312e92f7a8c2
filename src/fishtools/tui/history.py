"""The list of runs, live and past."""

from __future__ import annotations

from pathlib import Path
from typing import Any, ClassVar

from rich.text import Text
from textual.binding import Binding, BindingType

from fishtools_sdk.words import phrase, plural, say, term, tr

from ..records.history import LIVE
from ..records.text import duration, local_time, status_word
from .browser import Browser
from .dialogs import Ask
from .lines import fitted, paragraph, state, styled
from .page import flow
from .record_page import RecordPage
from .run_page import RunPage


def _shown_status(run: Any) -> str:
    """A run that waits for its lock has the status `running`, but a reader takes that for work."""
    return "waiting" if run.get("waiting") and run["status"] == "running" else str(run["status"])


def _searched_text(run: Any) -> str:
    trigger = run["trigger"]["name"] if run.get("trigger") else ""
    status = _shown_status(run)
    return f"{run['workflow']} {status} {say(status_word(status))} {trigger} {run['runId']}".casefold()


class RunsPage(Browser):
    """With `records`, Enter opens a run's run.md, and otherwise its steps."""

    KEY = "runId"
    EMPTY = phrase("No runs yet.")
    RELOAD_SECONDS = 1
    HAS_DETAILS = False
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "open", term("key", "Open")),
        Binding("w", "watch", term("key", "Steps"), tooltip=phrase("Its steps, inputs and outputs, and log")),
        Binding(
            "slash,f",
            "filter",
            term("key", "Filter"),
            tooltip=phrase("Show only the runs of a workflow, a status or a trigger"),
        ),
        Binding(
            "A",
            "run_again",
            term("key", "Again"),
            tooltip=phrase("Start a new run with the inputs of this one"),
        ),
        Binding("m", "record", "run.md"),
        Binding("t", "retention", term("key", "Retention"), tooltip=phrase("Set how many records are kept")),
    ]

    def __init__(self, *, records: bool) -> None:
        super().__init__(phrase("Logs") if records else phrase("Runs"))
        self._records = records
        self._wanted = ""
        self._kept: int | None = None
        self._unreadable: str | None = None

    def load(self) -> list[Any]:
        self._kept = self.project.editor.keep_runs()
        self._unreadable = self.project.history.unreadable()
        words = self._wanted.casefold().split()
        runs = (run for run in self.project.runs() if all(word in _searched_text(run) for word in words))
        return sorted(runs, key=lambda run: run["status"] not in LIVE)

    @property
    def when_empty(self) -> str:
        return phrase("No run matches.") if self._wanted else self._unreadable or self.EMPTY

    def standing(self) -> Text:
        runs = say(plural("{count:,} run", "{count:,} runs", count=len(self.rows.items)))
        kept = tr("keeping the last {count}", count=self._kept) if self._kept else tr("keeping all")
        hidden = f" · {say(self._unreadable)}" if self._unreadable and self.rows.items else ""
        only = (tr('with "{text}"', text=self._wanted) + "  ") * bool(self._wanted)
        return styled((only, "yellow"), (f"{runs} · {kept}{hidden}", "dim"))

    def draw(self, entry: Any, width: int) -> Text:
        what = entry["workflow"]
        if trigger := entry.get("trigger"):
            what = tr("{workflow} (by {trigger})", workflow=what, trigger=trigger["name"])
        name = (fitted(what, min(max(width - 55, 10), 50)), "bold")
        if why := entry.get("cause") or entry.get("waiting"):
            # A run that has not begun has no length, and the reason says more than its id.
            start = styled(state(_shown_status(entry), 12), name, f" {local_time(entry['startedAt'])} ")
            cause = " ".join(say(why).split())
            return styled(start, (fitted(cause, max(width - start.cell_len, 1)), "dim"))
        return styled(
            state(entry["status"], 12),
            name,
            f" {local_time(entry['startedAt'])} {duration(entry['durationMs']):>10} ",
            (entry["runId"] if width > 110 else entry["runId"][-8:], "dim"),
        )

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action in ("open", "watch", "record", "run_again"):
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
    async def action_run_again(self) -> None:
        await self.bench.launcher.run_again(self.rows.current["runId"])

    @flow
    async def action_filter(self) -> None:
        about = paragraph(phrase("Words of a run's workflow, status, trigger or id. Empty shows every run."))
        if (wanted := await self.bench.ask(Ask(phrase("Filter"), self._wanted, about=about))) is not None:
            self._wanted = wanted.strip()
            await self._fill(None)

    def action_leave(self) -> None:
        if self._wanted:
            self._wanted = ""
            self.reload()
        else:
            super().action_leave()

    @flow
    async def action_retention(self) -> None:
        async def submit(text: str) -> None:
            count: Any = int(text) if text.strip().isdecimal() else text.strip() or None
            self.project.editor.set_keep_runs(count)

        about = paragraph(
            phrase("How many records to keep. Empty keeps all. Older ones go when the next run ends.")
        )
        await self.bench.ask(Ask(phrase("Retention"), str(self._kept or ""), about=about, submit=submit))
