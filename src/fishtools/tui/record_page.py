"""A run's record, to read."""

from __future__ import annotations

import codecs
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from rich.text import Text
from textual.app import ComposeResult

from ..errors import Refused
from ..files import unreadable
from ..records.record import MARKDOWN
from .lines import Line, PlainLine, split, styled
from .page import Page, flow, in_thread
from .scrolling import ScreenPager


class _Markdown(list[str]):
    """Lines that get their look only when they come into sight."""

    def __getitem__(self, index: Any) -> Any:
        line = super().__getitem__(index)
        style = "bold cyan" if line.startswith("#") else "dim" if line.startswith("```") else ""
        return PlainLine(line, style)


class RecordPage(Page):
    """run.md, which grows while its run is live."""

    def __init__(self, folder: Path) -> None:
        super().__init__(MARKDOWN)
        self._file = folder / MARKDOWN
        self._pager = ScreenPager(id="record")
        self._lines = _Markdown()
        self._offset = self._inode = 0
        self._ends_a_line = True
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")

    def standing(self) -> Text:
        return styled((self._file.parent.name, "dim"))

    def body(self) -> ComposeResult:
        yield self._pager

    def _read_on(self) -> bool:
        try:
            with open(self._file, "rb") as file:
                if (inode := os.fstat(file.fileno()).st_ino) != self._inode:
                    # The run's end replaces the file with one that has the outcome on top.
                    self._inode, self._offset, self._ends_a_line = inode, 0, True
                    self._decoder.reset()
                    self._lines.clear()
                file.seek(self._offset)
                text = self._decoder.decode(file.read())
                self._offset = file.tell()
        except OSError as error:
            raise unreadable(MARKDOWN, error.strerror) from None
        if text:
            text = text if self._ends_a_line else self._lines.pop() + text
            self._lines += split(text)
            self._ends_a_line = text.endswith("\n")
        return bool(text)

    @flow
    async def on_mount(self) -> None:
        await in_thread(self._read_on)
        lines: list[Line] = self._lines  # type: ignore[assignment]
        self._pager.show(lines)
        self.set_interval(0.5, self._follow)

    def _follow(self) -> None:
        # A record that is pruned while it is read stays on the screen.
        with suppress(Refused):
            if self._read_on():
                self._pager.show(self._pager.lines, keep_place=True)
