"""Masks what goes around sys.stdout and sys.stderr: the writes of C libraries, of forks and of plain `subprocess`."""

from __future__ import annotations

import os
import sys
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import TYPE_CHECKING

from ..cancellation import Interrupted
from ..forks import is_starting_program
from ..host.importing import ever_imported
from ..host.signals import start_unlisted
from ..records.masking import Masker
from .leaving import after_handlers, inherited_children, tidying
from .streams import err

if TYPE_CHECKING:
    from ..records.secret_search import Span
    from .masked_pipe import MaskedPipe

Maskers = Callable[[], list[Masker]]


class _Together(Masker):
    """Whatever any of several maskers knows at the moment."""

    def __init__(self) -> None:
        super().__init__()
        self.sources: list[Maskers] = []

    @property
    def _members(self) -> list[Masker]:
        return [masker for source in self.sources for masker in source()] or [Masker()]

    def known(self) -> list[str]:
        return [secret for masker in self._members for secret in list(masker.secrets)]

    def spans(self, text: str, *, complete_to: int | None = None) -> list[Span]:
        return [span for masker in self._members for span in masker.spans(text, complete_to=complete_to)]

    def first_unfinished(self, text: str) -> int:
        return min(masker.first_unfinished(text) for masker in self._members)


class DescriptorMask:
    """Descriptors 1 and 2 become one pipe for the rest of the process.

    That costs plugins' processes the terminal, so it begins only when there is a reason. `show` gets the masked text,
    from any thread.
    """

    def __init__(self) -> None:
        self.show: Callable[[str], None] = err.write
        # Where output goes once this process has ended.
        self.last_resort = err.fileno()
        self._secrets = _Together()
        self._lock, self._hiding = threading.Lock(), threading.Lock()
        self._pipe: MaskedPipe | None = None
        self._hiders = 0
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
                os.register_at_fork(before=self._begin_for_fork)

    def _begin_for_fork(self) -> None:
        """A fork keeps the descriptors that it is born with, and a pool's may be sent a secret later."""
        if ever_imported and not is_starting_program.get():
            self.begin()

    def mask(self, text: str) -> str:
        return self._secrets.text(text)

    def follow(self, masker: Masker) -> None:
        """Begin at a run's first secret, or at once if a user's plugin may start something and no terminal is lost."""
        from ..runs.calls import RunCalls

        RunCalls.hide_descriptors = self._hide
        masker.on_secret = lambda secret: self._note([secret])
        if masker.active or (ever_imported and not os.isatty(2)):
            self._note(list(masker.secrets))

    def begin_if_any_secret(self) -> None:
        if ever_imported and (secrets := self._secrets.known()):
            self._note(secrets)

    def _note(self, secrets: Iterable[str]) -> None:
        if pipe := self.begin():
            for secret in secrets:
                pipe.note_secret(secret)

    def begin(self) -> MaskedPipe | None:
        if self._pid != os.getpid():
            return None
        # A plugin may have left no descriptor or thread to spare.
        with self._lock, suppress(OSError, RuntimeError):
            if self._pipe is None and self._pid:
                from .masked_pipe import MaskedPipe

                self._pipe = MaskedPipe(self._secrets, self._secrets.known, self._show, self.last_resort)
                for secret in self._secrets.known():
                    self._pipe.note_secret(secret)
                _send_output_to(self._pipe.sink)
        return self._pipe

    def _show(self, text: str) -> None:
        self.show(text)

    def _hide(self) -> Callable[[BaseException | None], None]:
        """Nothing tells whose the output is, so all of it is dropped while a secret call lasts."""
        self._count_hider(1)
        return self._end_hiding

    def _end_hiding(self, error: BaseException | None) -> None:
        """A call that fails gives no output to mask with, so what it has left running must not be heard."""
        if isinstance(error, Interrupted) and error.abandoned:
            return
        if error is None or sys.platform == "win32":
            return self._count_hider(-1)
        from .unmanaged import is_alive, started_here

        def outwait() -> None:
            while self._pid and any(map(is_alive, left)):
                time.sleep(0.05)
            self._count_hider(-1)

        if left := started_here(inherited_children, owns_group=False):
            with suppress(RuntimeError):
                start_unlisted(outwait)
        else:
            self._count_hider(-1)

    def _count_hider(self, change: int) -> None:
        if pipe := self.begin():
            _flush_buffers()
            with self._hiding:
                self._hiders += change
                pipe.hide(self._hiders)

    def flush(self, *, files: bool = False) -> None:
        """Pass on all that has been written. With `files`, C's stdio writes out all of its buffers."""
        if pipe := self._pipe:
            _flush_buffers(files=files)
            pipe.flush()

    def _close(self) -> None:
        if self._pid != os.getpid():
            return
        with self._lock:
            pipe, self._pipe, self._pid = self._pipe, None, 0
        if pipe:
            _flush_buffers()
            for secret in (secrets := self._secrets.known()):
                pipe.note_secret(secret)
            with suppress(OSError):
                # Finalizers run later still, when no thread can mask what they write.
                _send_output_to(os.open(os.devnull, os.O_WRONLY) if secrets else err.fileno())
            pipe.close()

    def _let_go(self) -> None:
        self.show = err.write
        self._secrets.sources.clear()


descriptors = DescriptorMask()


def _send_output_to(descriptor: int) -> None:
    os.dup2(descriptor, 1)
    os.dup2(descriptor, 2)


def _flush_buffers(*, files: bool = False) -> None:
    """Python's, and the one in which C's stdio would keep a user's plugin's output until the process has ended."""
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, ValueError, AttributeError):
            stream.flush()
    if ever_imported and sys.platform == "linux":
        import ctypes

        libc = ctypes.CDLL(None)
        libc.fflush(None if files else ctypes.c_void_p.in_dll(libc, "stdout"))
