"""What is written in the host outside any step: by a service, a C library or a plain subprocess.

Descriptors 1 and 2 are a pipe of the host's, never a command's own. A service's process would otherwise keep
that command's pipe open, and its reader would wait for ever.
"""

from __future__ import annotations

import codecs
import ctypes
import os
import select
import threading
from collections.abc import Callable
from contextlib import suppress

from ...records.masking import Masker, StreamMasker
from ...records.secret_search import Span
from ...records.text import harmless
from ...runs.stray_output import catch


class _Together(Masker):
    """Whatever any of several maskers knows at the moment."""

    def __init__(self, maskers: Callable[[], list[Masker]]) -> None:
        super().__init__()
        self._maskers: Callable[[], list[Masker]] = lambda: maskers() or [Masker()]

    def spans(self, text: str, *, complete_to: int | None = None) -> list[Span]:
        return [span for masker in self._maskers() for span in masker.spans(text, complete_to=complete_to)]

    def first_unfinished(self, text: str) -> int:
        return min(masker.first_unfinished(text) for masker in self._maskers())


class Strays:
    """`maskers` know every secret of the host. `show` gets the masked text, from any thread."""

    def __init__(self, maskers: Callable[[], list[Masker]], show: Callable[[str], None]) -> None:
        secrets = self._secrets = _Together(maskers)
        self._show = show
        self._masker = StreamMasker(secrets)
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._lock = threading.Lock()
        self._libc = ctypes.CDLL(None)
        self._source, sink = os.pipe()
        os.set_blocking(self._source, False)
        for descriptor in (1, 2):
            os.dup2(sink, descriptor)
        os.close(sink)
        self._let_go = catch(lambda line: show(harmless(secrets.text(line)) + "\n"))
        self._closing, self._close = os.pipe()
        self._watcher = threading.Thread(target=self._watch, name="fst strays", daemon=True)
        self._watcher.start()

    def _watch(self) -> None:
        while self._closing not in select.select([self._source, self._closing], [], [])[0]:
            self._pass_on(last=False)

    def close(self) -> None:
        """From here on, what is written goes nowhere."""
        self.flush()
        self._let_go()
        os.write(self._close, b"\0")
        with suppress(OSError), open(os.devnull, "wb") as nowhere:
            for descriptor in (1, 2):
                os.dup2(nowhere.fileno(), descriptor)
        self._watcher.join(1)

    def _pass_on(self, *, last: bool) -> None:
        with self._lock:
            chunk = b""
            with suppress(BlockingIOError):
                chunk = os.read(self._source, 2**20)
            if text := self._masker.feed(self._decoder.decode(chunk), last=last)[0]:
                self._show(harmless(text))
            if last:
                self._masker = StreamMasker(self._secrets)

    def flush(self) -> None:
        """Pass on all that has been written, also what C's stdio would keep until the process ends."""
        self._libc.fflush(None)
        self._pass_on(last=True)
