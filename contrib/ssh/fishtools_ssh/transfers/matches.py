"""Which files were the same at both ends after the last copy, so that they need not be read again.

A match is a pair of stamps, so it holds for exactly as long as neither file changes. Losing one costs only time.
"""

import functools
import os
import sys
import time
from contextlib import suppress
from pathlib import Path

from fishtools_sdk.files import drafting

_KEPT_SECONDS = 30 * 24 * 3600


def _folder() -> Path:
    base = os.environ.get("LOCALAPPDATA" if sys.platform == "win32" else "XDG_CACHE_HOME")
    cache = os.environ.get("FISHTOOLS_CACHE") or Path(base or os.path.expanduser("~/.cache"), "fishtools")
    return Path(cache, "transfers").absolute()


@functools.cache
def _forget_old(folder: Path) -> None:
    for entry in list(os.scandir(folder)):
        with suppress(OSError):
            if entry.stat().st_mtime < time.time() - _KEPT_SECONDS:
                os.unlink(entry)


class Matches:
    """The matches of one source and destination, which `key` names."""

    def __init__(self, key: str) -> None:
        self._path = _folder() / key
        self._earlier: set[str] = set()
        self._current: set[str] = set()

    def load(self) -> None:
        with suppress(OSError):
            self._earlier = set(self._path.read_text("utf-8", "replace").splitlines())

    def holds(self, source: str | None, copy: str | None) -> bool:
        if is_known := f"{source} {copy}" in self._earlier:
            self.add(source, copy)
        return is_known

    def add(self, source: str | None, copy: str | None) -> None:
        if source and copy:
            self._current.add(f"{source} {copy}")

    def save(self) -> None:
        if self._current != self._earlier:
            with suppress(OSError):
                with drafting(self._path, private=True) as draft:
                    draft.write_text("\n".join(self._current), "utf-8")
                _forget_old(self._path.parent)
