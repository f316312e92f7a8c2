"""A pipe whose content a thread masks and shows. On POSIX it leads through the relay."""

from __future__ import annotations

import codecs
import json
import os
import select
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress

from ..forks import withhold_pipe
from ..host.signals import start_unlisted
from ..records.masking import Masker, StreamMasker
from ..records.text import harmless
from . import relay

# english
_RELAY = f"import sys; sys.path[:] = sys.argv[4:]; from {relay.__name__} import main; main(*map(int, sys.argv[1:4]))"
# An idle relay ends at once. One that has work left is not waited for.
_RELAY_SECONDS = 0.1
# Once a killed relay's pipe has been silent for so long, the marks that are still awaited have died with it.
_LOST_MILLISECONDS = 20
# So much of a secret's start is kept back even by a flush, since a process's buffer may have cut it there.
_TELLING_LENGTH = 4


def _new_mark() -> bytes:
    """Its first byte comes only once."""
    first, *others = relay.MARK_BYTES
    return bytes([first, *(others[byte % len(others)] for byte in os.urandom(31))])


class MaskedPipe:
    """`known` lists the secrets of `masker`. `last_resort` is where the relay writes once fst has ended.

    A plugin's process may keep the pipe open, so a mark is sent through it to learn when the reader has got that far.
    """

    def __init__(
        self, masker: Masker, known: Callable[[], list[str]], show: Callable[[str], None], last_resort: int
    ) -> None:
        self._known, self._show = known, show
        self._masker = StreamMasker(masker)
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._mark = _new_mark()
        self._at_marks: deque[Callable[[], object]] = deque()
        self._marking, self._telling = threading.Lock(), threading.Lock()
        # How many secret calls last at the place that has been read to, and at the one that has been written to.
        self._hiders = self._coming_hiders = 0
        self._is_closed = self._has_lost_relay = False
        self._after_last_mark = b""
        self._relay: subprocess.Popen[bytes] | None = None
        source, self.sink = os.pipe()
        # The pipes to read, in turn. A plugin that ends all of its children takes the relay with them.
        self._sources = [source]
        if sys.platform != "win32":
            with suppress(OSError):
                self._start_relay(last_resort)
        for descriptor in (*self._sources, self.sink):
            withhold_pipe(descriptor)
        self._ended = start_unlisted(self._read)

    def _start_relay(self, last_resort: int) -> None:
        unread, onward = os.pipe()
        given = (self._sources[0], onward, unread)
        self._relay = subprocess.Popen(
            [sys.executable, "-I", "-S", "-B", "-X", "utf8", "-c", _RELAY, *map(str, given)]
            + [os.path.abspath(folder) for folder in sys.path],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=last_resort,
            pass_fds=given,
            cwd="/",
            start_new_session=True,
        )
        assert self._relay.stdin
        withhold_pipe(self._relay.stdin.fileno())
        os.close(onward)
        self._sources.insert(0, unread)

    def _tell_relay(self, kind: bytes, value: object) -> None:
        if self._relay and self._relay.stdin:
            rest = memoryview(kind + json.dumps(value).encode() + b"\n")
            with self._telling, suppress(OSError, ValueError):
                while rest:
                    rest = rest[self._relay.stdin.write(rest) :]

    def note_secret(self, secret: str) -> None:
        self._tell_relay(relay.SECRET, secret)

    # The reader

    def _next_chunk(self) -> bytes:
        while self._sources and not self._is_closed:
            if sys.platform != "win32":
                # A read would take a crash's last words from the relay, and never get the GIL to show them.
                poll = select.poll()
                poll.register(self._sources[0], select.POLLIN)
                if not poll.poll(_LOST_MILLISECONDS if self._has_lost_relay else None):
                    self._pass_lost_marks()
                    continue
            if chunk := os.read(self._sources[0], 2**16):
                return chunk
            del self._sources[0]
            self._has_lost_relay = True
        return b""

    def _pass_lost_marks(self) -> None:
        """Those that the relay had when it was killed."""
        self._has_lost_relay = False
        with self._marking:
            self._mark, acts = _new_mark(), list(self._at_marks)
            self._at_marks.clear()
        for act in acts:
            act()

    def _read(self) -> None:
        rest = b""
        while chunk := self._next_chunk():
            *marked, rest = (rest + chunk).split(self._mark)
            for piece in marked:
                self._pass_on(piece)
                self._at_marks.popleft()()
            # A read may end inside a mark.
            cut = rest.rfind(self._mark[:1])
            cut = cut if cut >= 0 and self._mark.startswith(rest[cut:]) else len(rest)
            self._pass_on(rest[:cut])
            rest = rest[cut:]

    def _pass_on(self, chunk: bytes, *, last: bool = False) -> None:
        if self._is_closed:
            self._after_last_mark += chunk
        elif not self._hiders and (text := self._masker.feed(self._decoder.decode(chunk), last=last)[0]):
            self._show(harmless(text))

    def _release_held(self) -> None:
        held = self._masker.held
        if held and not any(secret[:_TELLING_LENGTH] in held for secret in self._known()):
            self._pass_on(b"", last=True)

    # The writer

    def _after_what_is_written(self, act: Callable[[], object]) -> None:
        with self._marking, suppress(OSError):
            self._at_marks.append(act)
            os.write(self.sink, self._mark)

    def _wait_for_reader(self, act: Callable[[], object]) -> None:
        reached = threading.Event()

        def act_and_tell() -> None:
            act()
            reached.set()

        self._after_what_is_written(act_and_tell)
        while not (self._ended.is_set() or reached.wait(0.1)):
            pass

    def flush(self) -> None:
        self._wait_for_reader(self._release_held)

    def hide(self, hiders: int) -> None:
        """Drop what is written from here on, while `hiders` is not 0."""

        def set_hiders() -> None:
            self._release_held()
            self._hiders = hiders
            self._tell_relay(relay.HIDING, bool(hiders or self._coming_hiders))

        self._coming_hiders = hiders
        self._tell_relay(relay.HIDING, True)
        self._after_what_is_written(set_hiders)

    def close(self) -> None:
        """Call this when descriptors 1 and 2 lead elsewhere."""

        def stop() -> None:
            self._release_held()
            self._is_closed = True

        self._wait_for_reader(stop)
        self._ended.wait()
        os.close(self.sink)
        unshown = self._masker.held.encode() + self._decoder.getstate()[0] + self._after_last_mark
        self._tell_relay(relay.UNSHOWN, unshown.hex())
        if self._relay and self._relay.stdin:
            self._relay.stdin.close()
            with suppress(subprocess.TimeoutExpired):
                self._relay.wait(_RELAY_SECONDS)
