"""The editor: a workflow's steps on the left, and the form of one on the right."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical

from fishtools_sdk.words import phrase, plural, say, term, tr

from ..editor.answers import (
    DraftView,
    Focus,
    FormContent,
    PaletteEntry,
    PlacedProblem,
    StepRow,
)
from ..editor.palette import LOOP, matching, option_entries
from ..values import JsonObject
from .bench import Bench
from .dialogs import Ask, Choice, Pick, titled
from .form import FormRows, field_help, notice_lines
from .form_pages import settle_unsaved
from .lines import Line, described, paragraph, styled
from .page import Note, Page, background, flow, in_thread
from .rows import Rows
from .scrolling import Pager

# A longer workflow is checked only once the keys have paused.
_CHECKED_AT_ONCE = 100
_PAUSE_SECONDS = 0.25
_ABOUT = {
    "": phrase("What the workflow takes and gives, and its title. Press Enter to edit them."),
    "/steps": phrase("Steps run in order, and the first failure ends the run."),
    "/finally": phrase("These run last: after success, failure, a stop or a cancellation."),
}
_WORKFLOW_ROW = StepRow(
    key="",
    kind="whole",
    parent="",
    depth=0,
    label=term("the whole", "workflow"),
    title="",
    summary=phrase("inputs, outputs"),
    detail="",
    notes=[],
    dependsOn=[],
    problems=0,
)


async def ask_id(
    bench: Bench, title: str, text: str, use: Callable[[str], Any], more: Sequence[Line] = ()
) -> Any:
    """Ask for a workflow's id until `use` takes it. Returns what that gave, or None."""
    results = []

    async def submit(id: str) -> None:
        results.append(await in_thread(lambda: use(id.strip())))

    await bench.ask(
        Ask(title, text, about=[*more, *paragraph(phrase("Its id: letters, digits, _ and -"))], submit=submit)
    )
    return results[0] if results else None


def _draw_step(row: StepRow, width: int) -> Text:
    indent = "  " * row["depth"]
    if row["kind"] == "list":
        return styled((indent + tr("{list}:", list=row["label"]), "dim"))
    return styled(
        indent,
        (f"✗ {row['label']}", "red") if row["problems"] else (row["label"] or phrase("(no id)"), "bold"),
        (f"  {say(row['summary'])}", "dim" if row["kind"] == "whole" else "cyan"),
        (f"  {row['detail']}" if row["detail"] else "", "green"),
        ("".join(f" · {say(note)}" for note in row["notes"]), "yellow"),
        (f"  {row['title']}", "dim"),
    )


def _problem_count(count: int) -> str:
    return plural("{count:,} problem", "{count:,} problems", count=count)


def _step_choice(entry: PaletteEntry) -> Choice:
    label = (
        phrase("{name}, on the selected step", name=entry["name"])
        if entry["kind"] == "option"
        else entry["name"]
    )
    return Choice(label, entry, entry["title"])


class PickStep(Pick):
    """A step's options are listed only when they are looked for."""

    def __init__(self, entries: list[PaletteEntry], describe: Callable[[PaletteEntry], list[Line]]) -> None:
        super().__init__(phrase("Add a step"), [*map(_step_choice, entries)], describe=describe)
        self._entries = [*entries, *option_entries()]

    def listed(self, typed: str) -> list[Choice]:
        return [*map(_step_choice, matching(self._entries, typed))] if typed.strip() else list(self.choices)


class StepRows(Rows):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("a", "screen.add", term("key", "Add"), tooltip=phrase("Add a step after this one")),
        Binding("enter,right,l", "screen.to_form", term("key", "Edit"), tooltip=phrase("Go to the form")),
        Binding(
            "d,delete", "screen.on_step('remove')", term("key", "Delete"), tooltip=phrase("Delete the step")
        ),
        Binding(
            "K,shift+up",
            "screen.on_step('up')",
            term("key", "Move"),
            key_display="K/J",
            tooltip=phrase("Move it up, through groups"),
        ),
        Binding("J,shift+down", "screen.on_step('down')", phrase("Move it down, through groups"), show=False),
        Binding("m", "screen.on_step('move')", phrase("Move it to another list"), show=False),
        Binding("w", "screen.on_step('wrap')", phrase("Wrap it in a branch or a group"), show=False),
    ]


class EditorPage(Page):
    AUTO_FOCUS = "#steps"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("s,ctrl+s", "save", term("key", "Save")),
        Binding("r,ctrl+r", "run", term("key", "Run"), tooltip=phrase("Save, and run")),
        Binding("u,ctrl+z", "history('undo')", term("key", "Undo")),
        Binding("U,ctrl+y", "history('redo')", term("key", "Redo"), show=False),
        Binding("c", "copy", phrase("Save as a copy, under another id"), show=False),
        Binding("n", "next_problem", phrase("Go to the next problem"), show=False),
        Binding("left,h", "to_steps", phrase("Go to the steps"), show=False),
    ]

    def __init__(self, draft: str) -> None:
        super().__init__("")
        self._draft = draft
        self._view: DraftView
        self._problems: list[PlacedProblem] = []
        self._form_model = FormContent(fields=[], problems=[], about="", gives=[])
        self._checking = False
        self.steps = StepRows(_draw_step, id="steps")
        self.form = FormRows(draft, self._show)
        self.form.empty = phrase("Press a to add a step here.")
        self._help = Pager(focusable=False, id="help")
        self._notices = Note(most=4)

    def body(self) -> ComposeResult:
        self.steps.border_title = tr("Steps")
        yield self._notices
        with Horizontal():
            yield self.steps
            with Vertical(id="beside"):
                yield self.form
                yield self._help

    def on_mount(self) -> None:
        self._show({"step": None, "path": None})
        if len(self._view["rows"]) == 2:
            self._show({"step": "/steps", "path": None})

    @property
    def _selected(self) -> str:
        return str(self.steps.current["key"]) if self.steps.current else ""

    def standing(self) -> Text:
        count = len(self._problems)
        problems = (f"✗ {say(_problem_count(count))}", "red") if count else ("✓", "green")
        return styled(
            problems, (f"  {tr('unsaved')}" * bool(self.steps.items and self._view["dirty"]), "yellow")
        )

    def _show(self, result: Focus) -> None:
        """Draw the draft as it is now, with the cursor where an operation says."""
        checked = len(self.steps.items) - 1 in range(1, _CHECKED_AT_ONCE)
        self._draw(self.project.editor.view(self._draft, checked=checked), result["step"], result["path"])
        if not checked and not self._checking:
            self._checking = True
            self._check_later()

    @background
    async def _check_later(self) -> None:
        try:
            while not self._view["checked"] and self.is_attached:
                revision = self._view["revision"]
                await asyncio.sleep(_PAUSE_SECONDS * (len(self._view["rows"]) >= _CHECKED_AT_ONCE))
                if revision == self._view["revision"] and self.is_attached:
                    view = await in_thread(lambda: self.project.editor.view(self._draft))
                    if view["revision"] >= self._view["revision"] and self.is_attached:
                        self._draw(view, None, None)
        finally:
            self._checking = False

    def _draw(self, view: DraftView, step: str | None, path: list[Any] | None) -> None:
        self._view, self.caption = view, view["id"]
        if view["checked"]:
            self._problems = view["problems"]
            self._notices.tell(notice_lines(view.get("notices", [])))
        marked = {problem["step"] or "" for problem in self._problems}
        rows = [_WORKFLOW_ROW.copy(), *view["rows"]]
        for row in rows:
            row["problems"] = row["key"] in marked
        wanted = self._selected if step is None else step
        self.steps.show(rows, lambda row: row["key"] == wanted)
        self._show_form(path)
        self.redraw_title()

    def _show_form(self, path: list[Any] | None = None) -> None:
        row = self.steps.current
        self._form_model = self.project.editor.form(self._draft, row["key"], self._problems)
        self.form.present(self._form_model, path)
        self.form.border_title = titled(
            f"{say(row['label'])}  {say(row['summary']) * (row['kind'] == 'action')}".strip()
        )
        self._show_help()

    def _show_help(self) -> None:
        form, row = self._form_model, self.steps.current
        lines: list[Line]
        if self.form.has_focus and self.form.current:
            lines = field_help(self.form.current)
        else:
            gives = ", ".join(field["name"] for field in form["gives"] if "." not in field["name"])
            lines = [
                *(line for problem in form["problems"] for line in paragraph(problem, "red")),
                *paragraph(form["about"] or _ABOUT.get(row["key"]) or row["summary"]),
                *([styled((tr("Gives") + " ", "bold"), (gives, "cyan"))] if gives else []),
            ]
        self._help.show(lines)

    def on_rows_moved(self, event: Rows.Moved) -> None:
        if event.rows is self.steps:
            self._show_form()
        else:
            self._show_help()

    def on_descendant_focus(self) -> None:
        if self.steps.current:
            self._show_help()

    def _apply(self, operation: JsonObject) -> None:
        result: Focus = {"step": None, "path": None}
        try:
            result = self.project.editor.apply(self._draft, operation | {"revision": self._view["revision"]})
        finally:
            # The web page shares the draft, and may be why this was refused.
            self._show(result)

    def action_to_form(self) -> None:
        if self.steps.current["kind"] == "list":
            self.action_add()
        else:
            self.set_focus(self.form)

    def action_to_steps(self) -> None:
        self.set_focus(self.steps)

    @flow
    async def action_add(self) -> None:
        editor = self.project.editor

        def describe(entry: PaletteEntry) -> list[Line]:
            if entry["kind"] in ("kind", "option"):
                return paragraph(entry["title"], "bold")
            return described(editor.describe(entry["name"]))

        entries = [
            entry
            for entry in await in_thread(editor.palette)
            if (entry["kind"], entry["name"]) != ("workflow", self.caption)
        ]
        if entry := await self.bench.ask(PickStep(entries, describe)):
            self._apply(entry["operation"] | ({"after": self._selected} if self._selected else {}))
            if entry["kind"] == "option" or entry["name"] == LOOP or self.form.go_to_first_problem():
                self.set_focus(self.form)

    @flow
    async def action_on_step(self, what: str) -> None:
        step = self.steps.current
        if step["kind"] in ("list", "whole"):
            return
        operation: JsonObject | None
        if what == "move":
            lists = [row for row in self._view["rows"] if row["kind"] == "list"]
            choices = [
                Choice(
                    f"{row['parent']} {say(row['label'])}".strip(), {"op": "move_step", "into": row["key"]}
                )
                for row in lists
            ]
            operation = await self.bench.ask(
                Pick(tr("Move {step} to the end of", step=step["label"]), choices)
            )
        elif what == "wrap":
            kinds = {
                "branch": phrase("A branch"),
                "parallel": phrase("A parallel group"),
                "steps": phrase("A group in order"),
            }
            choices = [Choice(label, {"op": "wrap_step", "kind": kind}) for kind, label in kinds.items()]
            operation = await self.bench.ask(Pick(tr("Wrap {step} in", step=step["label"]), choices))
        else:
            operation = {"op": "remove_step"} if what == "remove" else {"op": "move_step", "direction": what}
        if operation:
            self._apply(operation | {"step": step["key"]})
            self.say(
                tr("Deleted {step}. Press u to undo.", step=step["label"]) * (what == "remove"), "yellow"
            )

    @flow
    async def action_history(self, direction: str) -> None:
        self._apply({"op": direction})

    def action_next_problem(self) -> None:
        rows, here = self.steps.items, self.steps.index
        if marked := [row for row in (*rows[here + 1 :], *rows[: here + 1]) if row["problems"]]:
            self._draw(self._view, marked[0]["key"], None)
            self.form.go_to_first_problem()
            self._show_help()

    async def _save(self) -> bool:
        try:
            await self.project.editor.save(self._draft, self._view["revision"])
        finally:
            self._show({"step": None, "path": None})
        self.say(tr("Saved {name}.", name=self._view["name"]))
        return True

    @flow
    async def action_save(self) -> None:
        await self._save()

    @flow
    async def action_copy(self) -> None:
        """The changes go to the copy, and the first file stays as it is on disk."""
        editor, file = self.project.editor, self._view["name"]
        if made := await ask_id(
            self.bench,
            phrase("Save as a copy"),
            f"{self.caption}-copy",
            lambda id: editor.duplicate(file, id),
        ):
            editor.discard(self._draft)
            self.app.switch_screen(EditorPage(made["draft"]))

    @flow
    async def action_run(self) -> None:
        editor, seen = self.project.editor, self._view["revision"]
        # Opening it again reads a file that has changed on disk.
        await in_thread(lambda: editor.open(self._view["name"]))
        self._draw(await in_thread(lambda: editor.view(self._draft)), None, None)
        if self._view["revision"] != seen:
            self.say(
                phrase("This workflow was changed elsewhere, so it was not run. Look at it first."), "red"
            )
        elif self._problems:
            self.action_next_problem()
            problems = _problem_count(len(self._problems))
            self.say(
                phrase("It cannot run with {problems}, so it was not saved either.", problems=problems), "red"
            )
        else:
            await self._save()
            await self.bench.launcher.run(self._view["name"], shown_as=self.caption)

    @flow
    async def action_leave(self) -> None:
        if self.form.has_focus:
            self.action_to_steps()
        elif not self._view["dirty"] or await settle_unsaved(self, self._draft, self._save):
            super().action_leave()
