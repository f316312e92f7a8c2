"""stdout for results and stderr for progress. A closed pipe or a lost terminal never ends a command."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import IO, Any

import click

from fishtools_sdk import files
from fishtools_sdk.words import say

from ..forks import withhold_pipe
from ..records.text import display_width, harmless, padded
from .leaving import after_handlers


class Stream:
    """Writes through a descriptor of its own, so it is not caught when a plugin's prints are."""

    def __init__(self, original: Any, descriptor: int) -> None:
        encoding = getattr(original, "encoding", "utf-8")
        # A bare server's "C" locale says ASCII, though whoever reads it has UTF-8.
        encoding = "utf-8" if encoding == "ascii" else encoding
        self._file = open(os.dup(descriptor), "w", encoding=encoding, errors="backslashreplace")  # noqa: SIM115
        withhold_pipe(self._file.fileno())
        self.is_terminal = self._file.isatty() and os.environ.get("TERM") != "dumb"
        self.has_colour = self.is_terminal and not os.environ.get("NO_COLOR")
        # Why output was lost, unless the reader simply left.
        self.failure: OSError | None = None
        self._gone = False
        self._held: IO[str] | None = None

    def write(self, text: str) -> None:
        if self._gone:
            return
        try:
            if self._held:
                self._held.write(text)
                return
            self._file.write(text)
            self._file.flush()
        except OSError as error:
            self._gone = True
            self.failure = None if isinstance(error, BrokenPipeError) or self.is_terminal else error
            # What is still buffered must not fail again at exit.
            with open(os.devnull, "w") as nowhere:
                os.dup2(nowhere.fileno(), self._file.fileno())

    @contextmanager
    def held_back(self) -> Iterator[None]:
        """While another program has the screen, what is written waits."""
        from tempfile import SpooledTemporaryFile

        with SpooledTemporaryFile(2**24, "w+", encoding="utf-8", errors="surrogatepass", newline="") as held:
            self._held = held
            try:
                yield
            finally:
                self._held = None
                held.seek(0)
                while text := held.read(2**16):
                    self.write(text)

    def close(self) -> None:
        self._file.close()

    def fileno(self) -> int:
        return self._file.fileno()

    @property
    def is_gone(self) -> bool:
        return self._gone

    def line(self, text: str = "") -> None:
        self.write(harmless(text) + "\n")

    def styled(self, text: str, **style: Any) -> str:
        return click.style(say(text), **style) if self.has_colour else say(text)

    def json(self, value: Any) -> None:
        text = json.dumps(value, ensure_ascii=False, indent=2 if self.is_terminal else None)
        # Escapes are the one form that survives every encoding.
        self.write(
            (text if text.isascii() or self._file.encoding.lower() == "utf-8" else json.dumps(value)) + "\n"
        )

    def table(self, headings: Sequence[str], rows: Sequence[Sequence[object]], empty: str = "") -> None:
        if not rows:
            return self.line(empty) if empty else None
        cells = [
            [" ".join(harmless("" if cell is None else str(cell)).split()) for cell in row]
            for row in (headings, *rows)
        ]
        widths = [max(map(display_width, column)) for column in zip(*cells, strict=True)]
        lines = ["  ".join(map(padded, row, widths)).rstrip() for row in cells]
        self.write("\n".join([self.styled(lines[0], bold=True), *lines[1:], ""]))


out = Stream(sys.stdout, 1)
err = Stream(sys.stderr, 2)


def offer_screen(screen: Callable[[], files.Screen | None]) -> None:
    after_handlers.callback(setattr, files, "screen", files.screen)
    files.screen = screen


def catch_plugin_output(mask: Callable[[str], str], *, has_screen: bool = True) -> None:
    """What plugins print goes into their step's log, or else through `mask` to stderr; never among the results.

    Only a step that writes to the path /dev/stdout gets there, and only if this process has the user's screen.
    """
    if has_screen:
        offer_screen(lambda: files.Screen(out.fileno(), err.fileno(), mask))
    from ..runs.stray_output import catch

    if sys.stdout:
        sys.stdout.flush()
    os.dup2(2, 1)
    after_handlers.callback(catch(lambda text: err.line(mask(text))))
