"""A screen with a list, and details of the entry under the cursor."""

from __future__ import annotations

from typing import Any, ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Horizontal

from .lines import Line
from .page import Latest, Page, background, described_by, flow, in_thread
from .rows import Rows
from .scrolling import Pager


class Browser(Page):
    """`load` and `details` run in a thread. With RELOAD_SECONDS the list keeps itself up to date."""

    AUTO_FOCUS = "#rows"
    KEY: ClassVar[str]
    EMPTY: ClassVar[str] = ""
    RELOAD_SECONDS: ClassVar[float] = 0
    HAS_DETAILS: ClassVar[bool] = True

    def __init__(self, caption: str) -> None:
        super().__init__(caption)
        self.rows = Rows(self.draw, id="rows")
        self.detail = Pager(id="detail")
        self._previews = Latest(self)
        self._loads = 0
        self._detailed: object = None

    @property
    def when_empty(self) -> str:
        return self.EMPTY

    def load(self) -> list[Any]:
        raise NotImplementedError

    def draw(self, entry: Any, width: int) -> Text:
        raise NotImplementedError

    def details(self, entry: Any) -> list[Line]:
        return []

    def body(self) -> ComposeResult:
        with Horizontal():
            yield self.rows
            if self.HAS_DETAILS:
                yield self.detail

    def on_mount(self) -> None:
        if self.RELOAD_SECONDS:
            self.set_interval(self.RELOAD_SECONDS, self._keep_up)

    @background
    async def _keep_up(self) -> None:
        if self.is_active and not self._loads:
            await self._fill(None)

    def on_screen_resume(self) -> None:
        self.reload()

    @flow
    async def reload(self, key: str | None = None) -> None:
        await self._fill(key)

    async def _fill(self, key: str | None) -> None:
        self._loads += 1
        try:
            entries = await in_thread(self.load)
        finally:
            self._loads -= 1
        if self.is_attached:
            key = key or (self.rows.current and self.rows.current[self.KEY])
            self.rows.empty = self.when_empty
            self.rows.show(entries, lambda entry: entry[self.KEY] == key)
            self.redraw_title()
            self.on_rows_moved()

    def on_rows_moved(self) -> None:
        entry = self.rows.current
        self.refresh_bindings()

        def show(lines: list[Line]) -> None:
            key = entry and entry[self.KEY]
            self.detail.show(lines, keep_place=key == self._detailed)
            self._detailed = key

        self._previews.request(described_by(self.details, entry), show)
