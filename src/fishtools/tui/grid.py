"""A loop as a grid: a row for each item, such as a host, and a column for each step."""

from __future__ import annotations

import re
from collections import Counter
from typing import ClassVar

from rich.text import Text
from textual.binding import Binding, BindingType

from fishtools_sdk.words import phrase, say, term, tr

from ..records.bars import in_words
from ..records.text import status_word
from ..watch.grids import Column, Grid
from .lines import STATES, fitted, styled, widest
from .page import Bar
from .rows import Rows
from .watching import Watched, cost, undo_outcome

_NOT_RUN = term("status", "not run")
_LOOKS = STATES | {
    "unreachable": STATES["failed"],
    "pending": ("·", "dim"),
    _NOT_RUN: ("·", "dim"),
    "undone": ("↩", "yellow"),
}
# An item that is in several loops has the first of these that it has in any.
_WORST_FIRST = (
    *("unreachable", "failed", "running", "interrupted", "cancelled", "stopped"),
    *("pending", _NOT_RUN, "succeeded", "skipped"),
)
_LAST_PART = re.compile(r"(\[\d+\]|/?[^/\[\]]*)$")
_NARROWEST_CELL, _WIDEST_CELL = 10, 20


class ItemGrid(Rows):
    """Its items are the indexes of the loop's. The column -1 is the item itself."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("left,h", "step(-1)", phrase("The step before"), show=False),
        Binding("right,l", "step(1)", phrase("The next step"), show=False),
        Binding(
            "n", "next_failure", phrase("Next failure"), tooltip=phrase("Go to the next item that failed")
        ),
        Binding("L", "next_grid", phrase("Next loop"), tooltip=phrase("Show the grid of another loop")),
    ]

    def __init__(self, watched: Watched) -> None:
        super().__init__(self._draw_item, empty=phrase("No item matches."), id="grid")
        self.tally = Bar(self._draw_tally)
        self.head = Bar(self._draw_head)
        self.grids: list[Grid] = []
        self._watched = watched
        self._version = (0, 0)
        self._chosen = self._first_column = 0
        self._column = -1
        self._label_width = 0
        self._wanted = ""
        self._statuses: list[str] = []

    @property
    def _grid(self) -> Grid:
        return self.grids[self._chosen]

    def catch_up(self) -> None:
        grids = self._watched.grids
        if self._version != (version := (self._watched.edition, grids.version)):
            # A record that is read anew has the same loops, once the reading gets to them.
            self._version, self.grids = version, grids.all() or self.grids
            self._chosen = min(self._chosen, max(len(self.grids) - 1, 0))

    def draw(self, wanted: str) -> None:
        """Only the items whose label or status holds the `wanted` text."""
        labels, current, self._wanted = self._grid["labels"], self.current, wanted
        self._label_width = widest(labels, 28)
        self._column = min(self._column, len(self._grid["columns"]) - 1)
        self._statuses = [self._status_of(item) for item in range(len(labels))]
        texts = (
            f"{label} {status} {say(status_word(status))}".casefold()
            for label, status in zip(labels, self._statuses, strict=True)
        )
        self.show([item for item, text in enumerate(texts) if wanted in text], lambda item: item == current)
        self.tally.refresh()
        self.head.refresh()

    @property
    def call_path(self) -> str:
        """The call path of the cell under the cursor, or of the nearest call around it if it has not started."""
        if self._column >= 0:
            return self._nearest(_cell_path(self._grid["columns"][self._column], self.current))
        paths = [f"{loop}[{self.current}]" for loop in self._grid["loops"]]
        return self._nearest(min(paths, key=lambda path: _WORST_FIRST.index(self._status_at(path))))

    def _nearest(self, path: str) -> str:
        while path and path not in self._watched.progress.steps:
            path = _LAST_PART.sub("", path, count=1)
        return path

    def _status_at(self, path: str) -> str:
        step = self._watched.progress.steps.get(self._nearest(path))
        if step and (step.call_path == path or step.status == "skipped" or step.cached):
            return "unreachable" if step.unreachable else step.status
        return "pending" if step and step.status == "running" else _NOT_RUN

    def _status_of(self, item: int) -> str:
        statuses = (self._status_at(f"{loop}[{item}]") for loop in self._grid["loops"])
        return min(statuses, key=_WORST_FIRST.index)

    def _in_sight(self, width: int) -> tuple[range, int]:
        """The columns that fit, among them the cursor's, and the width of each."""
        count, room = len(self._grid["columns"]), max(width - self._label_width - 3, _NARROWEST_CELL)
        fitting = min(room // _NARROWEST_CELL, count)
        self._first_column = max(
            min(self._first_column, self._column, count - fitting), self._column - fitting + 1, 0
        )
        return range(self._first_column, self._first_column + fitting), min(room // fitting, _WIDEST_CELL)

    def _draw_tally(self, width: int) -> Text:
        counts = Counter(self._statuses)
        tallies = (
            (
                f"  {_LOOKS[status][0]} "
                + tr("{count} {status}", count=counts[status], status=status_word(status)),
                _LOOKS[status][1],
            )
            for status in _WORST_FIRST
            if counts[status]
        )
        return styled(" ", (self._grid["name"], "bold"), *tallies)

    def _draw_head(self, width: int) -> Text:
        # The rows below have a border on each side, and the cursor's mark.
        columns, (shown, room) = self._grid["columns"], self._in_sight(width - 4)
        names = (
            (
                fitted(columns[at]["name"], room - 1) + " ",
                "bold cyan" if at == self._column else "bold",
            )
            for at in shown
        )
        return styled(
            " " * (self._label_width + 4),
            "‹ " if shown[0] else "  ",
            *names,
            "›" * (shown.stop < len(columns)),
        )

    def _draw_item(self, item: int, width: int) -> Text:
        shown, room = self._in_sight(width)
        sign, colour = _LOOKS[self._statuses[item]]
        line = styled((f"{sign} ", colour), fitted(self._grid["labels"][item], self._label_width), " ")
        for at in shown:
            cell = self._draw_cell(_cell_path(self._grid["columns"][at], item), room - 1)
            cell.stylize("reverse" if item == self.current and at == self._column else "")
            line.append_text(styled(cell, " "))
        return line

    def _draw_cell(self, path: str, width: int) -> Text:
        status, note = self._status_at(path), ""
        if step := self._watched.progress.steps.get(path):
            note = cost(step)
            if step.undone:
                note = undo_outcome(step.undone)
                status = "undone" if step.undone == status == "succeeded" else status
            elif step.waiting:
                status, note = "waiting", status_word("waiting")
            elif step.progress:
                note = in_words(step.progress)
        sign, colour = _LOOKS[status]
        return styled((f"{sign} ", colour), (fitted(note, width - 2), "red" if colour == "red" else "dim"))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return len(self.grids) > 1 if action == "next_grid" else True

    def action_step(self, by: int) -> None:
        self._column = max(self._column + by, -1)
        self.draw(self._wanted)

    def action_next_grid(self) -> None:
        self._chosen = (self._chosen + 1) % len(self.grids)
        self.draw(self._wanted)

    def action_next_failure(self) -> None:
        failures = _WORST_FIRST[:2]
        order = (*range(self.index + 1, len(self.items)), *range(min(self.index + 1, len(self.items))))
        if (
            row := next((at for at in order if self._statuses[self.items[at]] in failures), None)
        ) is not None:
            cells = (self._status_at(_cell_path(column, self.items[row])) for column in self._grid["columns"])
            self._column = next((at for at, status in enumerate(cells) if status in failures), -1)
            self.show(self.items, row)
            self.head.refresh()


def _cell_path(column: Column, item: int) -> str:
    return f"{column['loop']}[{item}]{column['inner']}"
