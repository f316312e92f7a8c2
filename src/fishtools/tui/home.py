"""The main screen: the runs of this session, a menu, and the input line."""

from __future__ import annotations

import shlex
from typing import Any, ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.widgets import Input

from fishtools_sdk.words import phrase, say, term, tr

from ..errors import refusal, suggest
from ..records.text import padded
from .dialogs import text_box, titled
from .lines import Line, styled, widest
from .menu import Menu, MenuEntry
from .page import Bar, Latest, Page, background, described_by, flow, in_thread
from .rows import Rows
from .scrolling import Pager
from .watching import Watched

_RELOAD_SECONDS = 2
_MOST_BLOCKS = 200


def _name_of(entry: MenuEntry) -> str:
    return tr("{name} (template)", name=entry["name"]) if entry["kind"] == "template" else entry["name"]


def _words(line: str) -> list[str]:
    """Quotes group words, and a backslash is just a character, as in a Windows path."""
    lexer = shlex.shlex(line, posix=True)
    lexer.whitespace_split, lexer.escape, lexer.commenters = True, "", ""
    try:
        return list(lexer)
    except ValueError:
        raise refusal("tui.open-quote", "A quote is not closed") from None


class Home(Page, inherit_bindings=False):
    AUTO_FOCUS = "Input"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "accept", term("key", "Open"), priority=True),
        Binding("tab", "complete", term("key", "Complete"), priority=True),
        Binding("tab", "browse", term("key", "Browse"), priority=True),
        Binding("ctrl+e", "edit", term("key", "Edit"), priority=True),
        Binding("ctrl+o", "details", term("key", "Details"), priority=True),
        Binding("ctrl+r", "watch", term("key", "Watch"), priority=True),
        Binding("ctrl+n", "new", term("key", "New"), priority=True),
        Binding("f1", "help", term("key", "Help")),
        Binding("ctrl+c", "quit", term("key", "Quit"), priority=True),
        Binding("escape", "close_menu", show=False),
        Binding("up", "move(-1)", show=False),
        Binding("down", "move(1)", show=False),
        Binding("pageup", "turn(-1)", show=False, priority=True),
        Binding("pagedown", "turn(1)", show=False, priority=True),
    ]

    def __init__(self, menu: Menu, caption: str) -> None:
        super().__init__(caption)
        self.menu = menu
        self.blocks: list[Watched | list[Line]] = []
        self.details = False
        self.box = text_box(placeholder=phrase("Type / for commands, or words to find something"))
        self.panel = Pager(follows=True, focusable=False, id="panel")
        self.rows = Rows(self._draw_entry, focusable=False, id="rows")
        self.detail = Pager(focusable=False, id="detail")
        self._menu_area = Horizontal(self.rows, self.detail, id="menu")
        self._searches, self._previews = Latest(self), Latest(self)
        self._column = 0
        self._browsing = False
        self._listed_for: str | None = None
        self._panel_state: object = None
        self._reloading = False

    def body(self) -> ComposeResult:
        self.panel.border_title = tr("Runs")
        yield self.panel
        yield self._menu_area
        with Horizontal(id="line"):
            yield Bar(lambda _: styled(("›", "bold cyan")), classes="prompt")
            yield self.box

    def on_mount(self) -> None:
        self._arrange()
        self.set_interval(_RELOAD_SECONDS, self.on_screen_resume)

    @background
    async def on_screen_resume(self) -> None:
        """Workflows and plugins may also come and go by another process's hand."""
        if self.is_active and not self._reloading:
            self._reloading = True
            try:
                await self._reload_menu()
            finally:
                self._reloading = False

    async def _reload_menu(self) -> None:
        if await in_thread(self.menu.reload):
            self._listed_for = None
            self._list(keep_place=True)

    # The panel

    def add(self, block: Watched | list[Line]) -> None:
        old = self.blocks[:-_MOST_BLOCKS]
        self.blocks = [*filter(self._is_live, old), *self.blocks[len(old) :], block]
        if isinstance(block, Watched):
            self._browsing = False
            self.panel.action_last()

    @staticmethod
    def _is_live(block: Watched | list[Line]) -> bool:
        return isinstance(block, Watched) and block.is_live

    def clear(self) -> None:
        self.blocks = list(filter(self._is_live, self.blocks))

    def draw_panel(self) -> None:
        state = (
            self.details,
            [block.version if isinstance(block, Watched) else id(block) for block in self.blocks],
        )
        if state == self._panel_state or not self.is_current:
            return
        self._panel_state = state
        lines: list[Line] = []
        for block in self.blocks:
            lines += block.summary(details=self.details) if isinstance(block, Watched) else [*block, ""]
        del lines[-1:]
        self.panel.show(lines, keep_place=True)
        self._arrange()

    def action_details(self) -> None:
        self.details = not self.details
        self.panel.border_title = tr("Runs, with details") if self.details else tr("Runs")
        self.draw_panel()

    def action_watch(self) -> None:
        runs = [block for block in self.blocks if isinstance(block, Watched)]
        self._execute(f"/runs {runs[-1].id}", keep_line=True)

    # The menu

    @property
    def _menu_is_open(self) -> bool:
        return bool(self.box.value or self._browsing or not self.blocks)

    def _arrange(self) -> None:
        shown = bool(self.blocks), self._menu_is_open
        if shown != (self.panel.display, self._menu_area.display):
            self.panel.display, self._menu_area.display = shown
        self.refresh_bindings()

    def on_input_changed(self, event: Input.Changed) -> None:
        self._list()

    def _list(self, *, keep_place: bool = False) -> None:
        line = self.box.value.lstrip()
        if line == self._listed_for:
            return
        self._listed_for = line
        self._searches.cancel()
        self._arrange()
        name, space, _ = line.partition(" ")
        if not line:
            self._show(self.menu.catalog(), phrase("This project"), "", keep_place=keep_place)
        elif not line.startswith("/"):
            self._searches.request(lambda: self.menu.find(line), self._show_found)
        elif space:
            command = self.menu.built_in.get(name)
            usage = f"{name} {say(command.usage) if command else tr('[NAME=VALUE …]')}"
            self._show(
                self.menu.completions(line), usage, phrase("Press Enter to go on."), keep_place=keep_place
            )
        else:
            self._show(
                self.menu.completions(line),
                phrase("Commands"),
                phrase("No such command."),
                keep_place=keep_place,
            )

    def _show_found(self, entries: list[MenuEntry]) -> None:
        self._show(entries, phrase("Best matches"), phrase("Nothing matches."), keep_place=False)

    def _show(self, entries: list[Any], title: str, empty: str, *, keep_place: bool) -> None:
        self._column = widest((_name_of(entry) for entry in entries if not isinstance(entry, Text)), 26)
        self.rows.border_title, self.rows.empty = titled(title), empty
        self.rows.show(entries, None if keep_place else 0)
        self.detail.display = bool(self.rows.current) and self.rows.current["kind"] != "command"
        self.on_rows_moved()

    def _draw_entry(self, entry: MenuEntry, width: int) -> Text:
        style = {"workflow": "bold", "template": "magenta"}.get(entry["kind"], "cyan")
        name = padded(_name_of(entry), self._column if width > 60 else 0)
        return styled(
            (name, style), (f"  {say(entry['title'])}", "" if entry["kind"] == "command" else "dim")
        )

    def on_rows_moved(self) -> None:
        self.refresh_bindings()
        entry = self.rows.current if self.detail.display else None
        self._previews.request(described_by(self.menu.details, entry), self.detail.show)

    def action_move(self, by: int) -> None:
        self._list()
        self.rows.action_move(by) if self._menu_is_open else self.panel.action_roll(by)

    def action_turn(self, pages: int) -> None:
        """Pages turn the runs, or else the details, which have no other keys."""
        (self.detail if self._menu_is_open else self.panel).action_turn(pages)

    def _set_line(self, line: str) -> None:
        self.box.value = line
        self.box.cursor_position = len(line)
        self._list()

    def action_close_menu(self) -> None:
        self._browsing = False
        self._set_line("")
        self._arrange()

    def action_complete(self) -> None:
        self._set_line(self.rows.current["line"] + " ")

    def action_browse(self) -> None:
        self._browsing = not self._browsing
        self._arrange()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        entry = self.rows.current if self._menu_is_open else None
        has_runs = any(isinstance(block, Watched) for block in self.blocks)
        applies = {
            "accept": self._menu_is_open,
            "complete": bool(entry and "line" in entry),
            "browse": bool(self.blocks and not self.box.value),
            "edit": bool(entry and entry["kind"] == "workflow"),
            "details": has_runs,
            "watch": has_runs,
        }
        return applies.get(action, True) and super().check_action(action, parameters)

    def action_accept(self) -> None:
        self._list()
        line, entry = self.box.value.strip(), self.rows.current
        if line.startswith("/"):
            self._execute(entry["line"] if entry else line)
        else:
            self._open(line)

    @flow
    async def _open(self, text: str) -> None:
        """The entry that was found opens as a form, and never runs on this Enter."""
        entry = self.rows.current
        if text and self._searches.is_working:
            entry = next(iter(await in_thread(lambda: self.menu.find(text))), None)
        if entry is None:
            return
        self._set_line("")
        if entry["kind"] == "template":
            from .library import create_from

            await create_from(self.bench, entry["name"])
        else:
            await self.bench.launcher.run(entry["name"], always_ask=True)

    @flow
    async def _execute(self, line: str, *, keep_line: bool = False) -> None:
        name, *arguments = _words(line)
        built_in = self.menu.built_in.get(name)
        # A plugin may have been added since the menu was last read.
        if not built_in:
            await self._reload_menu()
        known = [command["name"] for command in self.menu.commands]
        if name not in known:
            raise refusal(
                "tui.no-command", "There is no command {name} here", name=name, hint=suggest(name, known)
            )
        if built_in and built_in.needs_argument and not arguments:
            return self._set_line(f"{name} ")
        if not keep_line:
            self._set_line("")
        await (self.menu.handlers[name](arguments) if built_in else self.bench.launcher.run(name, arguments))

    def action_edit(self) -> None:
        self._execute(f"/steps {self.rows.current['name']}")

    def action_new(self) -> None:
        self._execute("/new", keep_line=True)

    async def action_quit(self) -> None:
        await self.app.action_quit()

    def action_help(self) -> None:
        self._execute("/help", keep_line=True)
