"""One run, live or past, in its views."""

from __future__ import annotations

from pathlib import Path
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from fishtools_sdk.words import phrase, say, term, tr

from ..records.history import LIVE, status_of
from .dialogs import Ask, Confirm
from .grid import ItemGrid
from .lines import Line, PlainLine, heading, paragraph, result, styled
from .page import Bar, Note, Page, flow, in_thread
from .record_page import RecordPage
from .rows import Rows
from .scrolling import Pager
from .watching import Watched

_VIEWS = (phrase("Steps"), phrase("Inputs and outputs"), phrase("Log"), phrase("Grid"))
_STEPS, _VALUES, _LOG, _GRID = range(len(_VIEWS))
_ENDING_ROWS = 6
_TICK_SECONDS = 0.1


def _under(path: str, wanted: str) -> bool:
    """Whether a call path holds the wanted steps as whole parts, so `fit` does not match `fit2`."""
    return any(f"/{wanted}{ending}" in f"/{path}/" for ending in "/[")


def _both_ends(lines: list[Line]) -> list[Line]:
    """An error starts with where it happened, and a program's traceback ends with why."""
    if len(lines) <= _ENDING_ROWS:
        return lines
    return [
        *lines[:2],
        PlainLine(tr("… the view 2 has all of it"), "dim", "    "),
        *lines[3 - _ENDING_ROWS :],
    ]


class RunPage(Page):
    AUTO_FOCUS = "#rows"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding(
            "tab,right",
            "next_view(1)",
            term("key", "View"),
            tooltip=phrase("The next view; the digits go straight to one"),
        ),
        Binding("shift+tab,left", "next_view(-1)", phrase("The view before"), show=False),
        *(Binding(str(at + 1), f"view({at})", show=False) for at in range(len(_VIEWS))),
        Binding(
            "enter", "inspect", term("key", "Open"), tooltip=phrase("Show only this step in the other views")
        ),
        Binding(
            "slash",
            "search",
            term("key", "Search"),
            tooltip=phrase("Show only the log's lines, or the grid's items, with a text"),
        ),
        Binding("f,slash", "filter", term("key", "Filter"), tooltip=phrase("Show only one call path")),
        Binding(
            "a",
            "answer",
            term("key", "Answer"),
            tooltip=phrase("Answer the question that the run is waiting on"),
        ),
        Binding("s", "stop", term("key", "Stop"), tooltip=phrase("Stop the run, and let it clean up")),
        Binding(
            "S",
            "force_stop",
            phrase("Force stop"),
            tooltip=phrase("End a run that is stopping, without its clean-up"),
        ),
        Binding(
            "r", "resume", term("key", "Resume"), tooltip=phrase("Continue from the step that did not finish")
        ),
        Binding("i", "resume_with_inputs", phrase("Resume with corrected inputs"), show=False),
        Binding(
            "A",
            "run_again",
            term("key", "Again"),
            tooltip=phrase("Start a new run with the inputs of this one"),
        ),
        Binding("N", "resume_without_cache", phrase("Resume without the cache"), show=False),
        Binding("F", "resume_failed", phrase("Resume, and repeat tolerated failures"), show=False),
        Binding("R", "resume_from", phrase("Resume from this step"), show=False),
        Binding("v", "raw", "JSON", tooltip=phrase("Show values as JSON, or by their shape")),
        Binding("m", "record", "run.md"),
    ]

    def __init__(self, folder: Path, watched: Watched | None = None) -> None:
        super().__init__(phrase("Run"))
        self._folder = folder
        self._watched = watched or Watched(folder)
        self._view = self._opened_from = _STEPS
        self._wanted = ""
        # By view, the text that is searched for.
        self._searched = {_LOG: "", _GRID: ""}
        # A run that had ended opens on its first step, however long its record takes to read.
        self._was_live = status_of(folder) in LIVE
        self._raw = False
        self._drawn = -1
        self._log_lines: list[Line] = []
        # How much of the run's log has been looked through.
        self._log_seen = 0
        self._log_edition = self._watched.edition
        self.rows = Rows(lambda step, width: step.row(width), empty=phrase("No steps."), id="rows")
        self._ending = Note(most=_ENDING_ROWS + 2, id="ending")
        self._recap = Note(most=4, id="recap")
        self._values = Pager(id="values")
        self._log_pager = Pager(follows=True, id="log")
        self._grid = ItemGrid(self._watched)
        self._tabs = Bar(self._draw_tabs)

    def body(self) -> ComposeResult:
        yield self._tabs
        yield from (self.rows, self._recap, self._ending, self._values, self._log_pager)
        yield from (self._grid.tally, self._grid.head, self._grid)

    def on_mount(self) -> None:
        self._watched.catch_up()
        self.action_view(_STEPS)
        self.set_interval(_TICK_SECONDS, self._tick)

    def standing(self) -> Text:
        trigger = started.origin.trigger if (started := self._watched.progress.started) else None
        by = "  " + tr("by {trigger}", trigger=trigger["name"]) if trigger else ""
        return styled(self._watched.verdict(), (by, "magenta"), (f"  {self._watched.id}", "dim"))

    def _draw_tabs(self, width: int) -> Text:
        tabs = [
            (f" {at + 1} {say(name)} ", "bold reverse" if at == self._view else "")
            for at, name in enumerate(self._views)
        ]
        only = "  " + tr("only {step}", step=self._watched.progress.name_of(self._wanted))
        only *= bool(self._wanted and self._view != _GRID)
        found = "  " + tr('with "{text}"', text=text) if (text := self._searched.get(self._view)) else ""
        return styled(" ", *tabs, (only + found, "yellow"))

    @property
    def _views(self) -> tuple[str, ...]:
        self._grid.catch_up()
        return _VIEWS if self._grid.grids else _VIEWS[:_GRID]

    def _tick(self) -> None:
        self._watched.catch_up()
        if self._drawn != self._watched.version:
            self._draw(keep_place=True)

    def _matches(self, path: str) -> bool:
        return (
            not self._wanted
            or _under(path, self._wanted)
            or _under(self._watched.progress.name_of(path), self._wanted)
        )

    def _draw(self, *, keep_place: bool) -> None:
        watched = self._watched
        self._drawn = watched.version
        self.redraw_title()
        self.refresh_bindings()
        self._tabs.refresh()
        self._ending.tell(_both_ends(watched.standstill() + watched.ending()) if self._view == _STEPS else [])
        self._ending.action_last()
        self._recap.tell(watched.recap if self._view == _STEPS else [])
        if self._view == _GRID:
            self._grid.catch_up()
            return self._grid.draw(self._searched[_GRID].casefold())
        if self._view == _LOG:
            return self._log_pager.show(self._log(), keep_place=keep_place)
        steps = [step for step in watched.in_order() if self._matches(step.state.call_path)]
        if self._view == _STEPS:
            follows = self._was_live and self.rows.index >= len(self.rows.items) - 1
            return self.rows.show(steps, len(steps) if follows else None)
        lines: list[Line] = []
        if not self._wanted:
            inputs = started.inputs if (started := watched.progress.started) else None
            lines += [heading(phrase("Inputs")), result(inputs, None, "  ", raw=self._raw)] if inputs else []
            lines += (
                [heading(phrase("Output")), *output]
                if (output := watched.output("  ", raw=self._raw))
                else []
            )
            lines += watched.standstill() + watched.ending()
        for step in steps:
            lines += ["", lambda width, step=step: [step.row(width), *step.details("  ", raw=self._raw)]]  # type: ignore[misc]
        self._values.show(lines[1:] if lines[:1] == [""] else lines, keep_place=keep_place)

    def _log(self) -> list[Line]:
        if self._log_edition != self._watched.edition:
            self._log_edition, self._log_lines, self._log_seen = self._watched.edition, [], 0
        watched, lines = self._watched, self._log_lines
        if self._log_seen < watched.dropped or len(lines) > len(watched.log) + 1:
            lines[:] = [
                PlainLine(tr("({count:,} earlier lines are in the record)", count=watched.dropped), "dim")
            ]
            self._log_seen = watched.dropped
        fresh = watched.log[self._log_seen - watched.dropped :]
        paths = {path for path in {path for path, _ in fresh} if self._matches(path)}
        text = self._searched[_LOG].casefold()
        lines += [
            line for path, line in fresh if path in paths and (not text or text in line.text.casefold())
        ]
        self._log_seen += len(fresh)
        unfinished = [
            line
            for path, line in watched.unfinished_lines()
            if self._matches(path) and text in line.text.casefold()
        ]
        nothing = (
            phrase("No line matches.")
            if text
            else phrase("Nothing yet.")
            if watched.is_live
            else phrase("Nothing was logged.")
        )
        return (lines + unfinished if unfinished else lines) or paragraph(nothing, "dim")

    def action_view(self, view: int) -> None:
        self._view = view
        panels = (self.rows, self._values, self._log_pager, self._grid)
        for at, panel in enumerate(panels):
            panel.display = at == view
        self._grid.tally.display = self._grid.head.display = view == _GRID
        self.set_focus(panels[view])
        self._draw(keep_place=True)

    def action_next_view(self, by: int) -> None:
        self.action_view((self._view + by) % len(self._views))

    def _narrow(self, wanted: str) -> None:
        self._wanted, self._log_lines, self._log_seen = wanted.strip(" /"), [], 0
        self._values.show([])
        self._log_pager.show([])
        self._draw(keep_place=False)

    def action_inspect(self) -> None:
        path, self._opened_from = self._selected, self._view
        self._narrow(path)
        self.action_view(_VALUES)

    @property
    def _selected(self) -> str:
        if self._view == _GRID and self._grid.current is not None:
            return self._grid.call_path
        return self.rows.current.state.call_path if self._view == _STEPS and self.rows.current else ""

    @flow
    async def action_search(self) -> None:
        about = (
            phrase("Text in a line, in upper or lower case. Empty shows every line.")
            if self._view == _LOG
            else phrase("A part of an item's name, or a status such as failed. Empty shows every item.")
        )
        question = Ask(phrase("Search"), self._searched[self._view], about=paragraph(about))
        if (text := await self.bench.ask(question)) is not None:
            self._search(text)

    def _search(self, text: str) -> None:
        self._searched[self._view] = text
        self._narrow(self._wanted)

    @flow
    async def action_filter(self) -> None:
        about = paragraph(
            phrase("A step's id or a call path, such as fit/shards[2]. Empty shows every step.")
        )
        if (wanted := await self.bench.ask(Ask(phrase("Filter"), self._wanted, about=about))) is not None:
            self._narrow(wanted)

    def action_raw(self) -> None:
        self._raw = not self._raw
        self._draw(keep_place=True)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        applies = {
            "view": parameters != (_GRID,) or len(self._views) > _GRID,
            "inspect": bool(self._selected),
            "search": self._view in self._searched,
            "filter": self._view != _GRID,
            "run_again": not self._watched.is_live,
            "answer": self._watched.is_live and bool(self._watched.progress.questions),
            "stop": self._watched.progress.status in ("running", "waiting"),
            "force_stop": self._watched.progress.status == "stopping",
            "resume": self._watched.progress.status in ("failed", "cancelled", "interrupted")
            or (not self._watched.is_live and self._watched.progress.has_failures),
            "resume_from": bool(self._selected) and not self._watched.is_live,
            "raw": self._view == _VALUES,
        }
        applies["resume_with_inputs"] = applies["resume_without_cache"] = applies["resume_failed"] = applies[
            "resume"
        ]
        return applies.get(action, True)

    @flow
    async def action_stop(self) -> None:
        await self._stop(
            Confirm(phrase("Stop"), tr("Stop {name}?", name=self._watched.workflow), phrase("Stop the run")),
            force=False,
        )

    @flow
    async def action_force_stop(self) -> None:
        cost = phrase(
            "Its steps are killed at once. Any undo or finally step that has not finished is cut short or"
            " left out."
        )
        await self._stop(Confirm(phrase("Force stop"), cost, phrase("Force it to stop")), force=True)

    async def _stop(self, question: Confirm, *, force: bool) -> None:
        if await self.bench.ask(question):
            control = self.project.watching.control
            control.request_stop(await in_thread(lambda: control.live(self._folder.name)), force=force)

    @flow
    async def action_answer(self) -> None:
        await self.bench.answer(self._folder.name)

    @flow
    async def action_resume(self) -> None:
        await self.bench.launcher.resume(self._folder.name)

    @flow
    async def action_resume_with_inputs(self) -> None:
        await self.bench.launcher.resume_with_inputs(self._folder.name)

    @flow
    async def action_run_again(self) -> None:
        await self.bench.launcher.run_again(self._folder.name)

    @flow
    async def action_resume_without_cache(self) -> None:
        await self.bench.launcher.resume(self._folder.name, cache=False)

    @flow
    async def action_resume_failed(self) -> None:
        await self.bench.launcher.resume(self._folder.name, failed=True)

    @flow
    async def action_resume_from(self) -> None:
        path = self._selected
        name = self._watched.progress.name_of(path)
        question = Confirm(
            phrase("Resume"),
            phrase("Run {name} again, and the steps that follow it?", name=name),
            phrase("Resume"),
        )
        if await self.bench.ask(question):
            await self.bench.launcher.resume(self._folder.name, [path])

    def action_record(self) -> None:
        self.app.push_screen(RecordPage(self._folder))

    def action_leave(self) -> None:
        if self._searched.get(self._view):
            self._search("")
        elif self._wanted:
            self._narrow("")
            self.action_view(self._opened_from)
        else:
            super().action_leave()
