"""The Textual application: its screens, the runs that it follows, and leaving."""

from __future__ import annotations

import asyncio
from collections import Counter, deque
from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager, ExitStack, nullcontext
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import anyio
from rich.text import Text
from textual import app as textual_app
from textual import events
from textual.binding import Binding, BindingType
from textual.screen import Screen
from textual.worker import get_current_worker

from fishtools_sdk.words import clauses, joined, phrase, plural, say, term, tr

from ..app.application import App
from ..records.history import LIVE
from ..records.text import status_word
from . import stray_output
from .bench import Asking
from .commands import slash_commands
from .dialogs import Confirm, NoticeDialog, Working
from .home import Home
from .lines import STATES, Line, paragraph, styled
from .menu import Menu
from .page import Page, background, error_lines, flow
from .typeahead import Typeahead
from .watching import Watched

if TYPE_CHECKING:
    from ..runs.run import Run
    from .launching import Launcher

_TICK_SECONDS = 0.1
_MOST_STRAY_LINES = 100
# The actions that start a run or take something away. A second press would hit whatever has come in their place.
_DONE_ONCE = {
    *("run", "run_again", "start", "start_without_cache"),
    *("resume", "resume_failed", "resume_without_cache"),
    *("clear", "delete", "screen.on_step('remove')"),
}


def _runs_that_are(status: str, count: int) -> str:
    return term("of runs", "{count} {status}", count=count, status=status_word(status))


class Workbench(textual_app.App[None], inherit_bindings=False):
    """Whoever makes the project also closes it."""

    CSS_PATH = "workbench.tcss"
    ENABLE_COMMAND_PALETTE = False
    ALLOW_SELECT = False
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+c,ctrl+q", "quit", term("key", "Quit"), show=False, priority=True)
    ]

    def __init__(self, project: App) -> None:
        super().__init__()
        self.theme = "ansi-dark"
        self.animation_level = "none"
        self.project = project
        self.status = Text()
        self.crash: Exception | None = None
        self._strays: deque[list[Line]] = deque(maxlen=_MOST_STRAY_LINES)
        self._until_exit = ExitStack()
        self._asking_to_quit = False
        # The questions that have come up by themselves, by run and number.
        self._offered: set[tuple[str, int]] = set()
        self._is_offering = False
        self.typeahead = Typeahead(self, self._deliver)

    def get_default_screen(self) -> Screen[None]:
        self.home = Home(Menu(self.project, slash_commands(self)), self.project.root.name)
        return self.home

    def on_load(self) -> None:
        # Textual makes tasks start eagerly where Python can, but a run must start as it does anywhere else.
        asyncio.get_running_loop().set_task_factory(None)

    def on_mount(self) -> None:
        self._until_exit.enter_context(self.catching_output())
        self.set_interval(_TICK_SECONDS, self._tick)
        self.run_worker(self.typeahead.serve(), name="keys")
        self.call_after_refresh(self._host)

    def on_unmount(self) -> None:
        self._until_exit.close()

    @background
    async def _host(self) -> None:
        await self.project.__aenter__()

    def _handle_exception(self, error: Exception) -> None:
        # Textual's own report shows local variables, which may be secrets, so it goes nowhere.
        self.crash = self.crash or error
        super()._handle_exception(error)

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Key | events.Paste) and not event.is_forwarded:
            self.typeahead.put(event)
        else:
            await super().on_event(event)

    async def _deliver(self, key: events.Event) -> None:
        if isinstance(self.screen, Page):
            self.screen.say("")
        await super().on_event(key)

    async def run_action(self, action: Any, *namespaces: Any, **named: Any) -> bool:
        is_handled = await super().run_action(action, *namespaces, **named)
        if is_handled and action in _DONE_ONCE:
            self.typeahead.count_once()
        return is_handled

    @cached_property
    def launcher(self) -> Launcher:
        from .launching import Launcher

        return Launcher(self)

    @property
    def page(self) -> Page:
        return next(screen for screen in reversed(self.screen_stack) if isinstance(screen, Page))

    # What is shown

    def catching_output(self) -> AbstractContextManager[None]:
        def sink(text: str, is_warning: bool) -> None:
            text = self.project.runtime.mask(text)
            self._strays.append(paragraph(text, "yellow" if is_warning else "dim")[-_MOST_STRAY_LINES:])

        return stray_output.caught(sink)

    def open(self, page: Screen[None]) -> Awaitable[None]:
        return self.push_screen(page)

    def say(self, text: str, style: str = "green") -> None:
        self.page.say(text, style)

    def notice(self, title: str, lines: list[Line]) -> None:
        self.push_screen(NoticeDialog(title, lines))

    def note(self, lines: list[Line]) -> None:
        self.home.add(lines)

    def complain(self, error: Exception, *, asked: bool) -> None:
        """Work that nobody asked for may fail again and again, so it never opens a dialog."""
        lines = error_lines(error)
        if self.is_running and self.screen_stack:
            if asked and (len(lines) > 4 or not self.page.is_active):
                self.notice(phrase("That did not work"), lines)
            else:
                self.page.message.tell(lines)

    def _tick(self) -> None:
        if strays := [line for _ in range(len(self._strays)) for line in self._strays.popleft()]:
            self.note(strays)
        for block in self.home.blocks:
            if isinstance(block, Watched):
                block.catch_up()
        self.home.draw_panel()
        runtime = self.project.runtime
        self._offer_a_question()
        statuses = Counter(run.record.progress.status for run in runtime.runs.values())
        status = styled(
            *(
                (f"{STATES[status][0]} {say(_runs_that_are(status, statuses[status]))} ", STATES[status][1])
                for status in LIVE
                if statuses[status]
            ),
            (self._maintenance_label(), "reverse yellow"),
        )
        if status != self.status and self.screen_stack:
            self.status = status
            self.page.redraw_title()

    def _maintenance_label(self) -> str:
        if not self.project.runtime.presence.in_maintenance:
            return ""
        is_entering = self.project.maintenance_mode.status()["entering"]
        return f" {tr('entering maintenance') if is_entering else tr('maintenance')} "

    def watched(self, run_id: str) -> Watched | None:
        return next((one for one in self.home.blocks if isinstance(one, Watched) and one.id == run_id), None)

    def go_home(self) -> None:
        for _ in self.screen_stack[1:]:
            self.pop_screen()

    def follow(self, run: Run, watched: Watched) -> None:
        """Show a run that was just started. From the editor it opens on top, so that Esc leads back there."""
        from .editing import EditorPage
        from .run_page import RunPage

        watched.belong_to(run)
        self.home.add(watched)
        if not any(isinstance(screen, EditorPage) for screen in self.screen_stack):
            self.go_home()
            return
        while not isinstance(self.screen, EditorPage):
            self.pop_screen()
        self.push_screen(RunPage(watched.folder, watched))

    # What is asked

    async def ask(self, dialog: Asking, *, holds_keys: bool = True) -> Any:
        """With `holds_keys`, the key after the answer waits for the flow that asked."""
        asker = get_current_worker() if holds_keys else None
        if asker:
            dialog.before_answer = lambda: self.typeahead.hold(asker)
        self.push_screen(dialog)
        self.typeahead.release()
        try:
            return await dialog.answered
        except asyncio.CancelledError:
            if self.is_running:
                dialog.close(None)
            raise

    async def answer(self, run_id: str, number: int | None = None) -> None:
        from .questions import Answering

        await Answering(self, run_id).answer(number)

    def _offer_a_question(self) -> None:
        """A question of this workbench's own run comes up once, when no typing can land in it by mistake."""
        open = [
            (id, number)
            for id, run in self.project.runtime.runs.items()
            for number in run.record.progress.questions
        ]
        self._offered.intersection_update(open)
        if self._is_offering or not (fresh := [one for one in open if one not in self._offered]):
            return
        from .run_page import RunPage

        if isinstance(self.screen, RunPage) or (self.screen is self.home and not self.home.box.value):
            self._offered.add(fresh[0])
            self._is_offering = True
            self._offer(*fresh[0])

    @background
    async def _offer(self, run_id: str, number: int) -> None:
        try:
            await self.answer(run_id, number)
        finally:
            self._is_offering = False

    async def change(self, doing: str, work: Callable[[], Awaitable[object]]) -> bool:
        """Change plugins or settings, in maintenance mode if they are in use. Returns whether it was done."""
        holders = self.project.maintenance_mode.status()["holders"]
        text = tr(
            "In use by {holders}.\nMaintenance mode waits for runs, and restarts the services.",
            holders=clauses(holders),
        )
        question = Confirm(
            phrase("Maintenance"), text, phrase("Enter maintenance mode, change, and leave it")
        )
        if holders and not await self.ask(question):
            return False
        waits = tr("Waiting for {holders}.", holders=clauses(holders)) + "\n" if holders else ""
        working, done = Working(doing, paragraph(waits + tr("Esc changes nothing."))), False
        with anyio.CancelScope() as scope:
            working.before_answer = scope.cancel
            self.push_screen(working)
            if holders:
                self.typeahead.release()
            try:
                async with self.project.maintenance() if holders else nullcontext():
                    await work()
                    done = True
            finally:
                working.close(None)
        if not done:
            self.say(phrase("Nothing was changed."), "yellow")
        return done

    async def action_quit(self) -> None:
        if not self._asking_to_quit:
            self._quit()

    @flow
    async def _quit(self) -> None:
        live = len(self.project.runtime.runs)
        unsaved = [
            one["name"] for one in self.project.editor.drafts() if one["dirty"] and one["kind"] != "inputs"
        ]
        stopped = plural(
            "{count:,} run still going will be stopped.",
            "{count:,} runs still going will be stopped.",
            count=live,
        )
        losses = [stopped] * bool(live)
        losses += [phrase("Unsaved changes to {name} will be lost.", name=name) for name in unsaved]
        self._asking_to_quit = True
        try:
            if not losses or await self.ask(
                Confirm(phrase("Quit"), joined("\n", losses), phrase("Quit anyway"))
            ):
                self.exit()
        finally:
            self._asking_to_quit = False
