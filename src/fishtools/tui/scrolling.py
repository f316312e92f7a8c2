"""A scrolling text of any length. Only the lines in sight are ever wrapped or drawn."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import ClassVar

from rich.cells import cell_len
from rich.console import Console
from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual import events
from textual.binding import Binding, BindingType
from textual.strip import Strip
from textual.widget import Widget

from fishtools_sdk.words import phrase, say, term, tr

from ..records.text import harmless
from ..records.text import wrapped as wrapped_words
from .lines import Line, PlainLine, styled

WHEEL_ROWS = 3
_PLAIN = Style()
_CHINESE = re.compile("[一-鿿]")

# A line's index, and a row among those that it wraps to.
Place = tuple[int, int]


def wrapped(line: Line, width: int, console: Console) -> Iterator[Text | PlainLine]:
    """The rows of a line. A line that is plain and fits stays as it is, since a result can have thousands."""
    if callable(line):
        for inner in line(width):
            yield from wrapped(inner, width, console)
    elif isinstance(line, PlainLine) and _is_one_row(line, width):
        yield line
    else:
        yield from _drawn(line, width, console)


def _is_one_row(line: PlainLine, width: int) -> bool:
    text = line.text
    return text.isascii() and text.isprintable() and cell_len(line.margin) + len(text) <= width


def _drawn(line: str | Text | PlainLine, width: int, console: Console) -> Iterator[Text]:
    if isinstance(line, Text):
        indent = min(len(line.plain) - len(line.plain.lstrip(" │")), width // 2)
        margin, text = line[:indent], line[indent:]
        text.expand_tabs(4)
    else:
        piece = PlainLine(line) if isinstance(line, str) else line
        margin = styled((piece.margin[: width // 2], "dim"))
        text = Text(harmless(piece.text).replace("\n", " ").expandtabs(4))
        text.stylize(piece.style)
    room = max(width - cell_len(margin.plain), 2)
    for part in _chinese_rows(text, room) if _CHINESE.search(text.plain) else [text]:
        for row in part.wrap(console, room) if cell_len(part.plain) > room else [part]:
            yield styled(margin, row)


def _chinese_rows(text: Text, room: int) -> Iterator[Text]:
    """Rich breaks lines at spaces, which leaves those of Chinese half empty."""
    end = 0
    for row in wrapped_words(text.plain, room):
        start = text.plain.index(row, end)
        end = start + len(row)
        yield text[start:end]


def as_strip(text: Text, widget: Widget) -> Strip:
    segments = (Segment(part.text, part.style or _PLAIN) for part in text.render(widget.app.console))
    return Strip(segments).adjust_cell_length(widget.size.width, _PLAIN)


class Pager(Widget, can_focus=True):
    """With `follows`, it keeps to the end of a growing text until the reader scrolls up."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up,k", "roll(-1)", phrase("Scroll up"), show=False),
        Binding("down,j", "roll(1)", phrase("Scroll down"), show=False),
        Binding("pageup,b", "turn(-1)", phrase("Page up"), show=False),
        Binding("pagedown,space", "turn(1)", phrase("Page down"), show=False),
        Binding("home,g", "first", term("key", "Start"), show=False),
        Binding("end,G", "last", term("key", "End"), show=False),
    ]

    def __init__(self, *, follows: bool = False, focusable: bool = True, id: str | None = None) -> None:
        super().__init__(id=id)
        self.can_focus = focusable
        self.lines: Sequence[Line] = ()
        self._follows = self._at_end = follows
        self._top: Place = (0, 0)
        self._wrapped: dict[int, list[Text | PlainLine]] = {}
        self._width = 0
        self._shown: list[Text] | None = None

    def show(self, lines: Sequence[Line], *, keep_place: bool = False) -> None:
        self.lines = lines
        if not keep_place:
            self._top, self._at_end = (0, 0), self._follows
        self._wrapped.clear()
        self._redraw()

    def _redraw(self) -> None:
        self._shown = None
        self.refresh()

    def on_resize(self) -> None:
        self._redraw()

    def _rows(self, index: int) -> list[Text | PlainLine]:
        if self._width != self.size.width:
            self._rewrap()
        elif len(self._wrapped) > 1000:
            self._wrapped = {}
        if index not in self._wrapped:
            self._wrapped[index] = list(wrapped(self.lines[index], self._width, self.app.console))
        return self._wrapped[index]

    def _rewrap(self) -> None:
        """A whole result is one line here, so the reader's place in it is kept as a share of its rows."""
        index, row = self._top
        before = len(self._wrapped.get(index, ()))
        self._width, self._wrapped = self.size.width, {}
        if before and index < len(self.lines):
            self._top = index, row * len(self._rows(index)) // before

    def _text_of(self, row: Text | PlainLine) -> Text:
        return row if isinstance(row, Text) else next(_drawn(row, self._width, self.app.console))

    def _onward(self, start: Place) -> Iterator[Place]:
        for index in range(start[0], len(self.lines)):
            yield from ((index, row) for row in range(start[1] * (index == start[0]), len(self._rows(index))))

    def _back(self, start: Place, count: int) -> Place:
        index, row = start
        while count > row and index > 0:
            count, index = count - row, index - 1
            row = len(self._rows(index))
        return index, max(row - count, 0)

    @property
    def _end(self) -> Place:
        return self._back((len(self.lines), 0), self.size.height)

    def _page(self) -> list[Text]:
        if self._shown is None:
            end = self._end
            self._top = end if self._at_end else min(self._top, end)
            places = islice(self._onward(self._top), self.size.height)
            self._shown = [self._text_of(self._rows(index)[row]) for index, row in places]
            share = f"{self._top[0] / max(end[0], 1):.0%}" if self._top > (0, 0) else tr("more ↓")
            position = "" if end == (0, 0) else say(term("of a text", "end")) if self._top == end else share
            if position != (self.border_subtitle or ""):
                self.call_next(setattr, self, "border_subtitle", position)
        return self._shown

    def render_line(self, y: int) -> Strip:
        page = self._page()
        return as_strip(page[y] if y < len(page) else Text(), self)

    def action_roll(self, rows: int) -> None:
        self._page()
        if rows < 0:
            self._top = self._back(self._top, -rows)
        else:
            self._top = [self._top, *islice(self._onward(self._top), rows + 1)][-1]
        self._at_end = self._top >= self._end and (self._follows or rows > 0)
        self._redraw()

    def action_turn(self, pages: int) -> None:
        self.action_roll(pages * max(self.size.height - 1, 1))

    def action_first(self) -> None:
        self._top, self._at_end = (0, 0), False
        self._redraw()

    def action_last(self) -> None:
        self._at_end = True
        self._redraw()

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        self.action_roll(-WHEEL_ROWS)

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        self.action_roll(WHEEL_ROWS)


class ScreenPager(Pager):
    """A pager that is all there is to its screen, so its keys are worth a hint."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("down", "roll(1)", term("key", "Scroll"), key_display="↑↓"),
        Binding("pagedown", "turn(1)", term("key", "Page")),
        Binding("home", "first", term("key", "Start")),
        Binding("end", "last", term("key", "End")),
    ]
