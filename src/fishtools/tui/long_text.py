"""A dialog for text of several lines. Its editor is slow to import, so it stands apart."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import TextArea

from .dialogs import Ask, Submit
from .lines import Line


class AskLines(Ask, inherit_bindings=False):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+s", "accept", "OK", priority=True),
        Binding("ctrl+r", "insert", "Insert a value", priority=True),
        Binding("escape", "leave", "Cancel", priority=True),
    ]

    def __init__(
        self, title: str, text: str, *, about: Sequence[Line], submit: Submit, inserts: Sequence[str] = ()
    ) -> None:
        super().__init__(title, about=about, submit=submit, inserts=inserts)
        self._area = TextArea(text, compact=True, highlight_cursor_line=False)
        self._area.cursor_blink = False

    def body(self) -> ComposeResult:
        yield self._area

    def typed(self) -> str:
        return self._area.text

    def type_in(self, text: str) -> None:
        self._area.insert(text)
