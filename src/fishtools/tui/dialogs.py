"""Dialogs. One that is given `submit` stays open when that is refused, and shows why beside what was typed."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, ClassVar

from attrs import field, frozen
from rich.cells import cell_len
from rich.highlighter import Highlighter
from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.content import Content
from textual.widgets import Input

from fishtools_sdk.words import phrase, say, term

from .bench import Asking, bench_of
from .lines import Line, fitted, one_line, paragraph, styled, widest
from .page import Bar, Latest, Note, described_by, error_lines, flow, hints
from .rows import Rows
from .scrolling import Pager, ScreenPager, wrapped

Submit = Callable[[Any], Awaitable[object]]


@frozen
class Choice:
    label: str = field(converter=say)
    value: Any
    detail: str = field(default="", converter=say)


def titled(text: str) -> Content:
    return Content(one_line(text))


class _LineEnds(Highlighter):
    def highlight(self, text: Text) -> None:
        text.plain = text.plain.replace("\n", "↵")


class ValueBox(Input):
    """One row that keeps the line breaks of a value. A plain Input takes only the first line of a paste."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+j,shift+enter", "new_line", phrase("New line"))]

    def on_mount(self) -> None:
        self.highlighter = _LineEnds()

    def action_new_line(self) -> None:
        self.replace("\n", *self.selection)

    def on_paste(self, event: events.Paste) -> None:
        text = event.text.replace("\r\n", "\n").replace("\r", "\n")
        # One line that was copied with its end is still one line.
        if "\n" in text.removesuffix("\n"):
            self.replace(text, *self.selection)
            event.prevent_default()
            event.stop()


def text_box(text: str = "", *, placeholder: str = "", secret: bool = False, lines: bool = False) -> Input:
    box = (ValueBox if lines else Input)(
        text, say(placeholder), password=secret, compact=True, select_on_focus=False
    )
    box.cursor_blink = False
    return box


class Dialog(Asking):
    """A dialog that the user leaves is answered with None."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "leave", term("key", "Cancel"))]

    def __init__(self, title: str, about: Sequence[Line] = (), submit: Submit | None = None) -> None:
        super().__init__()
        self._caption = title
        self._about = list(about)
        self._submit = submit
        self._busy = False
        self.fault = Note(most=5)
        self.answered: asyncio.Future[Any] = asyncio.get_running_loop().create_future()
        self.before_answer: Callable[[], None] = lambda: None

    def body(self) -> ComposeResult:
        raise NotImplementedError

    def compose(self) -> ComposeResult:
        about = Note(most=7, id="about")
        about.tell(self._about)
        with Vertical(id="frame") as frame:
            frame.border_title = titled(self._caption)
            yield about
            yield from self.body()
            yield self.fault
            yield Bar(lambda width: hints(self, width), classes="hints")

    def answer(self, value: Any) -> None:
        if self._submit is None:
            self.close(value)
        elif not self._busy:
            self._busy = True
            self._try(self._submit, value)

    @flow
    async def _try(self, submit: Submit, value: Any) -> None:
        try:
            await submit(value)
        except Exception as error:
            self.fault.tell(error_lines(error))
        else:
            self.close(value)
        finally:
            self._busy = False

    def close(self, value: Any) -> None:
        if not self.answered.done():
            self.before_answer()
            self.answered.set_result(value)
        self.on_screen_resume()

    def on_screen_resume(self) -> None:
        # This dialog may have been closed while another lay on top.
        if self.answered.done() and self.is_active:
            self.app.pop_screen()

    def on_unmount(self) -> None:
        if not self.answered.done():
            self.answered.set_result(None)

    def action_leave(self) -> None:
        self.close(None)


class NoticeDialog(Dialog):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape,enter,q,question_mark", "leave", term("key", "Close"))
    ]

    def __init__(self, title: str, lines: list[Line]) -> None:
        super().__init__(title)
        self._lines = lines

    def body(self) -> ComposeResult:
        room = max(self.app.size.height - 6, 3)
        width = min(self.app.size.width, 90) - 4
        rows = sum(1 for line in self._lines[: room + 1] for _ in wrapped(line, width, self.app.console))
        text = ScreenPager() if rows > room else Pager()
        text.styles.height = min(rows, room)
        text.show(self._lines)
        yield text


class Working(Dialog):
    """Shown while something is done. Leaving it gives the work up."""

    def body(self) -> ComposeResult:
        yield from ()


class Ask(Dialog):
    """A line of text. `inserts` are values that can be put into it."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "accept", term("key", "OK"), priority=True),
        Binding("ctrl+r", "insert", phrase("Insert a value"), priority=True),
    ]

    def __init__(
        self,
        title: str,
        text: str = "",
        *,
        about: Sequence[Line] = (),
        submit: Submit | None = None,
        secret: bool = False,
        inserts: Sequence[str] = (),
    ) -> None:
        super().__init__(title, about, submit)
        self.box = text_box(text, secret=secret, lines=secret or bool(inserts))
        self._inserts = inserts

    def body(self) -> ComposeResult:
        with Horizontal(classes="entry"):
            yield Bar(lambda _: styled(("›", "bold cyan")), classes="prompt")
            yield self.box

    def typed(self) -> str:
        return self.box.value

    def type_in(self, text: str) -> None:
        self.box.insert_text_at_cursor(text)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return action != "insert" or bool(self._inserts)

    def action_accept(self) -> None:
        self.answer(self.typed())

    @flow
    async def action_insert(self) -> None:
        choices = [Choice(text.strip("{}"), text) for text in self._inserts]
        if text := await bench_of(self).ask(Pick(phrase("Insert a value"), choices)):
            self.type_in(text)


class Pick(Dialog):
    """One of some choices, narrowed by typing. `describe` gives a preview of a value, and runs in a thread."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "accept", term("key", "Choose"), priority=True),
        Binding("up", "move(-1)", term("key", "Move"), key_display="↑↓", priority=True),
        Binding("down", "move(1)", show=False, priority=True),
        Binding("pageup", "move(-10)", show=False, priority=True),
        Binding("pagedown", "move(10)", show=False, priority=True),
    ]

    def __init__(
        self,
        title: str,
        choices: Sequence[Choice],
        *,
        about: Sequence[Line] = (),
        submit: Submit | None = None,
        describe: Callable[[Any], list[Line]] | None = None,
        start: int = 0,
    ) -> None:
        super().__init__(title, about, submit)
        self.choices = choices
        self.box = text_box(placeholder=phrase("Type to narrow the list"))
        self.has_box = len(choices) > 6
        self.rows = Rows(self._draw, empty=phrase("Nothing matches."), focusable=False)
        self._describe = describe
        self._preview = Pager(focusable=False, id="preview")
        self._previews = Latest(self)
        self._start = start
        self._column = widest((choice.label for choice in choices), 44)

    def _draw(self, choice: Choice, width: int) -> Text:
        if not choice.detail:
            return styled(choice.label)
        column = max(min(self._column, width * 2 // 3), min(cell_len(choice.label), width))
        return styled(fitted(choice.label, column), ("  " + choice.detail, "dim"))

    def body(self) -> ComposeResult:
        if self.has_box:
            with Horizontal(classes="entry"):
                yield Bar(lambda _: styled(("›", "bold cyan")), classes="prompt")
                yield self.box
        self.set_class(self._describe is not None, "wide")
        with Horizontal(id="choices") as area:
            room = max(self.app.size.height - 9 - min(len(self._about), 4), 3)
            area.styles.height = room if self._describe else min(max(len(self.listed("")), 1), room)
            yield self.rows
            if self._describe:
                yield self._preview

    def on_mount(self) -> None:
        self.rows.show(self.listed(self.box.value), self._start)
        self._text = self.box.value
        self.on_rows_moved()

    def listed(self, typed: str) -> list[Choice]:
        words = typed.casefold().split()
        by_label, by_detail = [], []
        for choice in self.choices:
            if all(word in choice.label.casefold() for word in words):
                by_label.append(choice)
            elif all(word in f"{choice.label} {choice.detail}".casefold() for word in words):
                by_detail.append(choice)
        return sorted(by_label, key=lambda choice: choice.label != typed) + by_detail

    def on_input_changed(self) -> None:
        if self.box.value != self._text:
            self._text = self.box.value
            self.fault.tell([])
            self.rows.show(self.listed(self._text), 0)
            self.on_rows_moved()

    def on_rows_moved(self) -> None:
        if self._describe:
            value = self.rows.current and self.rows.current.value
            self._previews.request(described_by(self._describe, value), self._preview.show)

    def action_move(self, by: int) -> None:
        self.on_input_changed()
        self.rows.action_move(by)

    def action_accept(self) -> None:
        self.on_input_changed()
        if self.rows.current:
            self.answer(self.rows.current.value)


class Confirm(Pick):
    """The cursor starts on the answer that changes nothing."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("y", "yes", term("key", "Yes")),
        Binding("n", "leave", show=False),
    ]

    def __init__(self, title: str, text: str, yes: str) -> None:
        super().__init__(
            title, [Choice(yes, True), Choice(phrase("Cancel"), False)], about=paragraph(text), start=1
        )

    def action_yes(self) -> None:
        self.answer(True)
