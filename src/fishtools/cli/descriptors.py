"""Masks what goes around sys.stdout and sys.stderr: the writes of C libraries, of forks and of plain `subprocess`.

Descriptors 1 and 2 become one pipe, which is read until the process ends. If a plugin's process outlives fst, this
module goes on reading as a program of its own, since a write to a pipe without a reader would end that process.
"""

from __future__ import annotations

import codecs
import json
import os
import sys
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from ..forks import withhold_pipe
from ..host.importing import ever_imported
from ..host.signals import start_unlisted
from ..records.masking import Masker, StreamMasker
from ..records.text import harmless
from .leaving import after_handlers, tidying
from .streams import err

if TYPE_CHECKING:
    from ..records.secret_search import Span

Maskers = Callable[[], list[Masker]]

# More than a pipe holds, so that no read cuts a mark in two.
_CHUNK = 2**20
_FLUSH_SECONDS = 2.0


class _Together(Masker):
    """Whatever any of several maskers knows at the moment."""

    def __init__(self) -> None:
        super().__init__()
        self.sources: list[Maskers] = []

    @property
    def members(self) -> list[Masker]:
        return [masker for source in self.sources for masker in source()] or [Masker()]

    def spans(self, text: str, *, complete_to: int | None = None) -> list[Span]:
        return [span for masker in self.members for span in masker.spans(text, complete_to=complete_to)]

    def first_unfinished(self, text: str) -> int:
        return min(masker.first_unfinished(text) for masker in self.members)


class _Pipe:
    """A plugin's process may keep the pipe open, so the reader is told by marks how far to read."""

    def __init__(self, secrets: Masker, show: Callable[[str], None]) -> None:
        self._secrets, self._show = secrets, show
        self._masker = StreamMasker(secrets)
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._flush_mark, self._end_mark = os.urandom(16), os.urandom(16)
        self._flushes: deque[threading.Event] = deque()
        self._unread = b""
        self.source, self.sink = os.pipe()
        for descriptor in (self.source, self.sink):
            withhold_pipe(descriptor)
        self._ended = start_unlisted(self._read)

    def _read(self) -> None:
        has_ended = b""
        while not has_ended and (read := os.read(self.source, _CHUNK)):
            before, has_ended, self._unread = read.partition(self._end_mark)
            *flushed, rest = before.split(self._flush_mark)
            for chunk in flushed:
                self._pass_on(chunk, last=True)
                self._masker = StreamMasker(self._secrets)
                self._flushes.popleft().set()
            self._pass_on(rest, last=False)

    def _pass_on(self, chunk: bytes, *, last: bool) -> None:
        if text := self._masker.feed(self._decoder.decode(chunk), last=last)[0]:
            self._show(harmless(text))

    def flush(self) -> None:
        self._flushes.append(flushed := threading.Event())
        os.write(self.sink, self._flush_mark)
        flushed.wait(_FLUSH_SECONDS)

    def close(self, secrets: list[str]) -> None:
        """Call this when descriptors 1 and 2 lead elsewhere."""
        os.write(self.sink, self._end_mark)
        os.close(self.sink)
        if not self._ended.wait(_FLUSH_SECONDS):
            return
        if sys.platform == "win32" or not self._has_writers():
            return self._pass_on(self._unread, last=True)
        _start_relay(self.source, secrets, self._masker.held + self._decoder.decode(self._unread))

    def _has_writers(self) -> bool:
        import select

        if not select.select([self.source], [], [], 0)[0]:
            return True
        self._unread += (read := os.read(self.source, _CHUNK))
        return bool(read)


class DescriptorMask:
    """The pipe costs plugins' processes the terminal, so it begins only when there is a reason for it.

    `show` gets the masked text, from any thread.
    """

    def __init__(self) -> None:
        self.show: Callable[[str], None] = err.write
        self._secrets = _Together()
        self._lock = threading.Lock()
        self._pipe: _Pipe | None = None
        # The process whose descriptors these are, until it leaves. Its forks leave them alone.
        self._pid: int | None = None

    def guard(self, maskers: Maskers) -> None:
        """Mask what these maskers know, up to the end of the process."""
        self._secrets.sources.append(maskers)
        if self._pid is None:
            self._pid = os.getpid()
            tidying.append(self._close)
            after_handlers.callback(self._let_go)
            if sys.platform != "win32":
                # A fork keeps the descriptors that it is born with, and a pool's may be sent a secret later.
                os.register_at_fork(before=lambda: self.begin() if ever_imported else None)

    def mask(self, text: str) -> str:
        return self._secrets.text(text)

    def follow(self, masker: Masker) -> None:
        """Begin at a run's first secret, or at once if a user's plugin may start something and no terminal is lost."""
        masker.on_active = self.begin
        if masker.active or (ever_imported and not os.isatty(2)):
            self.begin()

    def begin_if_any_secret(self) -> None:
        if ever_imported and self._known_secrets():
            self.begin()

    def _known_secrets(self) -> list[str]:
        return [secret for masker in self._secrets.members for secret in list(masker.secrets)]

    def begin(self) -> None:
        if self._pid != os.getpid():
            return
        # A plugin may have left no descriptor or thread to spare.
        with self._lock, suppress(OSError, RuntimeError):
            if self._pipe is None and self._pid:
                self._pipe = _Pipe(self._secrets, self._show)
                _send_output_to(self._pipe.sink)

    def _show(self, text: str) -> None:
        self.show(text)

    def flush(self) -> None:
        """Pass on all that has been written."""
        if self._pipe:
            _flush_buffers()
            self._pipe.flush()

    def _close(self) -> None:
        if self._pid != os.getpid():
            return
        with self._lock:
            pipe, self._pipe, self._pid = self._pipe, None, 0
        if pipe:
            _flush_buffers()
            secrets = self._known_secrets()
            with suppress(OSError):
                # Finalizers run later still, when no thread can mask what they write.
                _send_output_to(os.open(os.devnull, os.O_WRONLY) if secrets else err.fileno())
            with suppress(OSError):
                pipe.close(secrets)

    def _let_go(self) -> None:
        self.show = err.write
        self._secrets.sources.clear()


descriptors = DescriptorMask()


def _send_output_to(descriptor: int) -> None:
    os.dup2(descriptor, 1)
    os.dup2(descriptor, 2)


def _flush_buffers() -> None:
    """Python's, and the one in which C's stdio would keep a user's plugin's output until the process has ended."""
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, ValueError, AttributeError):
            stream.flush()
    if ever_imported and sys.platform == "linux":
        import ctypes

        libc = ctypes.CDLL(None)
        libc.fflush(ctypes.c_void_p.in_dll(libc, "stdout"))


def _start_relay(source: int, secrets: list[str], unshown: str) -> None:
    import subprocess

    from ..install.bundle import python_command

    relay = subprocess.Popen(
        [*python_command(), "-m", __name__, str(source)],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=err.fileno(),
        pass_fds=[source],
        start_new_session=True,
    )
    assert relay.stdin
    with relay.stdin:
        relay.stdin.write(json.dumps([secrets, unshown]).encode())


def _relay(source: int) -> None:
    secrets, unshown = json.load(sys.stdin.buffer)
    known = Masker()
    known.add(secrets)
    masker, decoder = StreamMasker(known), codecs.getincrementaldecoder("utf-8")("replace")
    err.write(harmless(masker.feed(unshown)[0]))
    last = False
    while not last:
        last = not (chunk := os.read(source, _CHUNK))
        err.write(harmless(masker.feed(decoder.decode(chunk, last), last=last)[0]))


if __name__ == "__main__":
    _relay(int(sys.argv[1]))
