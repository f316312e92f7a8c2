"""Screens that are one form: a run's inputs, and a plugin's settings."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from fishtools_sdk.words import joined, phrase, term, tr

from ..editor.answers import (
    Focus,
)
from ..errors import Refused
from .dialogs import Choice, Pick, titled
from .form import FormRows, field_help, notice_lines
from .lines import Line, paragraph, styled
from .page import Note, Page, flow, in_thread
from .rows import Rows
from .scrolling import Pager


async def settle_unsaved(page: Page, draft: str, save: Callable[[], Awaitable[object]]) -> bool:
    """Ask what becomes of unsaved changes. Returns whether the page may be left."""
    choices = [
        Choice(tr("Save"), "save"),
        Choice(phrase("Discard the changes"), "discard"),
        Choice(phrase("Go on editing"), None),
    ]
    answer = await page.bench.ask(Pick(phrase("Unsaved changes"), choices))
    if answer == "save":
        return bool(await save())
    if answer == "discard":
        page.project.editor.discard(draft)
    return answer is not None


class FormPage(Page):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("u,ctrl+z", "undo", term("key", "Undo"))]

    def __init__(self, caption: str, draft: str, form_title: str, about: list[Line], empty: str) -> None:
        super().__init__(caption)
        self.draft = draft
        self.form = FormRows(draft, self._show)
        self.form.empty = empty
        self.form.border_title = titled(form_title)
        self.dirty = False
        self.revision = 0
        self._about = about
        self._notices = Note(most=4)
        self._help = Pager(focusable=False, id="help")

    def body(self) -> ComposeResult:
        yield self._notices
        yield self.form
        yield self._help

    def on_mount(self) -> None:
        self._show({"step": None, "path": None})
        self.form.go_to_first_problem()
        self.on_rows_moved()

    def _show(self, result: Focus) -> None:
        view = self.project.editor.view(self.draft)
        self.dirty, self.revision = view["dirty"], view["revision"]
        self._notices.tell(notice_lines(view.get("notices", ())))
        self.form.present(view["form"], result["path"])
        self.on_rows_moved()
        self.redraw_title()

    def on_rows_moved(self, event: Rows.Moved | None = None) -> None:
        self._help.show(field_help(self.form.current) if self.form.current else self._about)

    def action_undo(self) -> None:
        self._show(self.project.editor.apply(self.draft, {"op": "undo"}))


class InputsPage(FormPage):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("r,ctrl+r", "start", term("key", "Run")),
        Binding("enter", "start", term("key", "Run"), show=False),
        Binding("N", "start_without_cache", phrase("Run without the cache")),
    ]

    def __init__(
        self,
        name: str,
        draft: str,
        about: str,
        start: Callable[..., Awaitable[None]],
        *,
        caches: bool = False,
        caption: str = "",
    ) -> None:
        """`start` takes the `revision` shown, and `cache=False`. `caches` is whether that would make a difference."""
        super().__init__(
            caption or tr("Run {name}", name=name),
            draft,
            phrase("Inputs"),
            paragraph(about),
            phrase("It takes no inputs. Press Enter to run it."),
        )
        self._summary = about
        self._start = start
        self._starting = False
        self._caches = caches

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return self._caches if action == "start_without_cache" else super().check_action(action, parameters)

    def standing(self) -> Text:
        return styled((self._summary, "dim"))

    @flow
    async def action_start(self) -> None:
        await self._start_once()

    @flow
    async def action_start_without_cache(self) -> None:
        await self._start_once(cache=False)

    async def _start_once(self, **options: bool) -> None:
        if self.form.go_to_first_problem():
            self.on_rows_moved()
            self.say(phrase("Fill in what is marked first."), "red")
        elif not self._starting:
            self._starting = True
            try:
                await self._start(revision=self.revision, **options)
            except Refused:
                # The web page shares the form, and may be why this was refused.
                self._show({"step": None, "path": None})
                raise
            finally:
                self._starting = False


class SettingsPage(FormPage):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("s,ctrl+s", "save", term("key", "Save"))]

    def __init__(self, plugin: str, draft: str) -> None:
        super().__init__(
            phrase("Settings of {plugin}", plugin=plugin),
            draft,
            phrase("Settings"),
            [],
            phrase("This plugin has no settings."),
        )

    def standing(self) -> Text:
        return styled((tr("unsaved") * self.dirty, "yellow"))

    async def _save(self) -> bool:
        editor, notices = self.project.editor, list[str]()

        async def save() -> None:
            notices.extend((await editor.save(self.draft))["notices"])

        try:
            has_changed = await in_thread(lambda: editor.needs_change(self.draft))
        except Refused:
            self.form.go_to_first_problem()
            raise
        if not has_changed:
            self.say(phrase("Nothing has changed."))
            return True
        if saved := await self.bench.change(phrase("Saving…"), save):
            self._show({"step": None, "path": None})
            self.say(joined("\n", [phrase("Saved."), *notices]), "yellow" if notices else "green")
        return saved

    @flow
    async def action_save(self) -> None:
        await self._save()

    @flow
    async def action_leave(self) -> None:
        if not self.dirty or await settle_unsaved(self, self.draft, self._save):
            super().action_leave()
