"""A list with a cursor. Only the rows in sight are drawn, so its length costs nothing."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

from rich.text import Text
from textual import events
from textual.binding import Binding, BindingType
from textual.message import Message
from textual.strip import Strip
from textual.widget import Widget

from fishtools_sdk.words import phrase, say, term, tr

from .lines import styled
from .scrolling import WHEEL_ROWS, as_strip

_CURSOR = "bold bright_white on blue"


class Rows(Widget, can_focus=True):
    """`draw` is given an item and the width. An item that is a Text is a caption, which the cursor skips."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up,k", "move(-1)", term("key", "Up"), show=False),
        Binding("down,j", "move(1)", term("key", "Down"), show=False),
        Binding("pageup", "turn(-1)", phrase("Page up"), show=False),
        Binding("pagedown", "turn(1)", phrase("Page down"), show=False),
        Binding("home,g", "move(-1000000000)", term("key", "First"), show=False),
        Binding("end,G", "move(1000000000)", term("key", "Last"), show=False),
    ]

    class Moved(Message):
        def __init__(self, rows: Rows) -> None:
            super().__init__()
            self.rows = rows

    def __init__(
        self,
        draw: Callable[[Any, int], Text],
        *,
        empty: str = "",
        focusable: bool = True,
        id: str | None = None,
    ) -> None:
        super().__init__(id=id)
        self.can_focus = focusable
        self.items: Sequence[Any] = ()
        self.index = 0
        self.empty = empty
        self._draw = draw
        self._top = 0

    @property
    def current(self) -> Any:
        item = self.items[self.index] if self.index < len(self.items) else None
        return None if isinstance(item, Text) else item

    def show(self, items: Sequence[Any], at: Callable[[Any], bool] | int | None = None) -> None:
        """The cursor goes to an index, or to the first item that passes a test, or else stays."""
        self.items = items
        if callable(at):
            found = (index for index, item in enumerate(items) if not isinstance(item, Text) and at(item))
            at = next(found, None)
        self._settle(self.index if at is None else at, 1)

    def _settle(self, index: int, direction: int) -> None:
        count = len(self.items)
        index = max(min(index, count - 1), 0)
        onward, back = range(index, count), range(min(index, count - 1), -1, -1)
        order = (at for way in ((onward, back) if direction > 0 else (back, onward)) for at in way)
        self.index = next((at for at in order if not isinstance(self.items[at], Text)), 0)
        self.on_resize()

    def on_resize(self) -> None:
        height, count = self.size.height, len(self.items)
        margin = min(2, (height - 1) // 2)
        self._top = min(max(self._top, self.index + margin + 1 - height), self.index - margin, count - height)
        self._top = max(self._top, 0)
        position = tr("{number} of {count}", number=self.index + 1, count=count) if count > height > 0 else ""
        if position != (self.border_subtitle or ""):
            self.border_subtitle = position
        self.refresh()

    def action_move(self, by: int) -> None:
        before = self.index
        self._settle(self.index + by, by)
        if self.index != before:
            self.post_message(self.Moved(self))

    def action_turn(self, pages: int) -> None:
        self.action_move(pages * max(self.size.height - 1, 1))

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        self.action_move(-WHEEL_ROWS)

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        self.action_move(WHEEL_ROWS)

    def on_click(self, event: events.Click) -> None:
        """A click selects a row, and a click on the selected row is Enter."""
        if (offset := event.get_content_offset(self)) and self._top + offset.y < len(self.items):
            if by := self._top + offset.y - self.index:
                self.action_move(by)
            else:
                self.app.simulate_key("enter")

    def on_focus(self) -> None:
        self.refresh()

    def on_blur(self) -> None:
        self.refresh()

    def render_line(self, y: int) -> Strip:
        index, width = self._top + y, self.size.width
        if index >= len(self.items):
            return as_strip(styled((f" {say(self.empty)}" * (not self.items and y == 0), "dim")), self)
        item = self.items[index]
        if isinstance(item, Text):
            line = styled(" ", item)
        else:
            line = styled("▸ " if index == self.index else "  ", self._draw(item, width - 2))
        line.truncate(width, overflow="ellipsis", pad=True)
        if index == self.index and not isinstance(item, Text):
            line.stylize(f"not dim {_CURSOR}" if self.has_focus or not self.can_focus else "bold")
        return as_strip(line, self)
