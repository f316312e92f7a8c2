"""stdout for results and stderr for progress. A closed pipe or a lost terminal never ends a command."""

from __future__ import annotations

import codecs
import json
import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import IO, Any

import click

from fishtools_sdk import files
from fishtools_sdk.words import say

from ..forks import withhold_pipe
from ..host.signals import start_unlisted
from ..records.masking import Masker, StreamMasker
from ..records.text import display_width, harmless, padded
from .leaving import after_handlers, while_leaving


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


class DescriptorMask:
    """Masks what goes around sys.stdout and sys.stderr: C libraries, and processes from plain `subprocess`.

    That takes a pipe, which costs them the terminal, so it begins only once the run has a secret.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._reader_ended: threading.Event | None = None
        self._terminal = -1
        self._closed = False
        # A background process may keep the pipe open, so its end cannot be waited for.
        self._end = os.urandom(16)

    def follow(self, masker: Masker) -> None:
        masker.on_active = lambda: self._begin(masker)
        if masker.active:
            self._begin(masker)

    def _begin(self, masker: Masker) -> None:
        with self._lock:
            if self._reader_ended or self._closed:
                return
            self._terminal = os.dup(2)
            source, sink = os.pipe()
            self._reader_ended = start_unlisted(partial(self._show, source, StreamMasker(masker)))
            _send_output_to(sink)

    def _show(self, source: int, masker: StreamMasker) -> None:
        decoder, last = codecs.getincrementaldecoder("utf-8")("replace"), False
        while not last:
            read = os.read(source, 2**20)
            chunk, end, _ = read.partition(self._end)
            last = bool(end) or not read
            err.write(harmless(masker.feed(decoder.decode(chunk, last), last=last)[0]))

    def close(self) -> None:
        with self._lock:
            self._closed = True
        if self._reader_ended:
            os.write(2, self._end)
            _send_output_to(self._terminal)
            self._reader_ended.wait(2)


def _send_output_to(descriptor: int) -> None:
    os.dup2(descriptor, 1)
    os.dup2(descriptor, 2)
    os.close(descriptor)


def mask_at_exit(maskers: Iterable[Masker]) -> None:
    """Keep these secrets out of what plugins write while Python waits for their threads and runs their handlers."""
    if secrets := [secret for masker in maskers for secret in list(masker.secrets)]:
        while_leaving.append(_masking(secrets))


@contextmanager
def _masking(secrets: list[str]) -> Iterator[None]:
    masker, descriptors = Masker(), DescriptorMask()
    masker.add(secrets)
    with suppress(OSError, RuntimeError):
        descriptors.follow(masker)
    yield
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, ValueError, AttributeError):
            stream.flush()
    descriptors.close()
    # Finalizers run later still, when no thread can mask what they write.
    with suppress(OSError):
        _send_output_to(os.open(os.devnull, os.O_WRONLY))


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
