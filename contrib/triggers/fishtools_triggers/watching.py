"""Watches a file or folder from a thread of its own, and hands over changes once they have settled."""

from __future__ import annotations

import os
import re
import stat
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from fnmatch import fnmatch
from itertools import islice
from pathlib import Path
from typing import Literal

import attrs
import watchfiles

from .checking import Trigger

# Looking for what changed while nobody watched stops after this many files.
MOST_SCANNED = 100_000
# Files that have settled wait this many debounce times for others that never do.
PATIENCE = 30

# Records may lie anywhere, through --runs-dir.
_RECORDS = re.compile(r"\.fishtools|\d{8}-\d{6}-[0-9a-f]{8}")


@attrs.frozen
class Batch:
    """`changes` has the time of each file's change. All changes up to `cursor` have now been handed over."""

    kind: Literal["missed", "changed"]
    changes: dict[str, float]
    cursor: float
    # Those that are gone. Their time is only when that was noticed.
    deleted: frozenset[str] = frozenset()


def _changed_at(path: str) -> float | None:
    """None unless it is a file. A move keeps mtime and sets ctime; on Windows, ctime is the creation."""
    with suppress(OSError):
        status = os.stat(path)
        if stat.S_ISREG(status.st_mode):
            return max(status.st_ctime, status.st_mtime if status.st_mtime <= time.time() else 0)
    return None


class Watcher:
    """The callbacks are called in its thread. `on_state` gets why it cannot watch, or None once it does."""

    def __init__(
        self,
        trigger: Trigger,
        cursor: float,
        missed_until: float,
        on_batch: Callable[[Batch], None],
        on_state: Callable[[str | None], None],
    ) -> None:
        assert trigger.entry.watch
        self._entry = trigger.entry
        self._debounce = trigger.debounce
        self._cursor = cursor
        self._missed_until = missed_until
        self._on_batch = on_batch
        self._on_state = on_state
        self._target = trigger.entry.watch
        self._folder = self._target
        # Editors replace a file, so a single one is watched through its folder.
        self._only: str | None = None
        self.step = min(0.25, trigger.debounce / 2)
        # When each change was last noticed, by the monotonic clock.
        self._pending: dict[str, float] = {}
        self._stop = threading.Event()
        self.thread = threading.Thread(target=self._run, name=f"watch {trigger.name}", daemon=True)

    def stop(self) -> None:
        self._stop.set()

    def _run(self) -> None:
        while not self._stop.is_set():
            try:
                self._watch()
            except Exception as error:
                self._on_state(getattr(error, "strerror", None) or str(error))
                self._stop.wait(1)
            # What changes before the watch is back has not been missed.
            self._missed_until = 0

    def _watch(self) -> None:
        """Returns when stopped, or when the folder has been replaced, which ends a watch without a word."""
        real = Path(os.path.realpath(self._target))
        if real.is_file() or self._only:
            self._folder, self._only = real.parent, real.name
        else:
            self._folder = real
        identity, step = self._identity(), int(self.step * 1000)
        stream = watchfiles.watch(
            self._folder,
            watch_filter=None,
            recursive=not self._only,
            debounce=step,
            step=step,
            rust_timeout=step,
            yield_on_timeout=True,
            stop_event=self._stop,
            ignore_permission_denied=True,
        )
        for turn, events in enumerate(stream):
            if not turn:
                self._look_back()
                self._on_state(None)
            for change, path in events:
                if change == watchfiles.Change.deleted and path == str(self._folder):
                    return
                self._notice(path, is_new=change == watchfiles.Change.added)
            self._hand_over()
            if self._identity() != identity:
                return

    def _identity(self) -> tuple[int, int]:
        status = self._target.parent.stat() if self._only else self._target.stat()
        return status.st_dev, status.st_ino

    def _look_back(self) -> None:
        missed = {}
        for path in self._files_below(str(self._folder)):
            if (changed := _changed_at(path)) and changed > self._cursor:
                if changed <= self._missed_until and time.time() - changed > self._debounce:
                    missed[path] = changed
                else:
                    self._pending[path] = time.monotonic()
        if missed:
            self._cursor = max(missed.values())
            self._on_batch(Batch("missed", missed, self._cursor))

    def _is_ignored(self, path: str) -> bool:
        parts = Path(path).relative_to(self._folder).parts
        if self._only:
            return parts != (self._only,)
        names = [*parts, *("/".join(parts[:length]) for length in range(2, len(parts) + 1))]
        return any(map(_RECORDS.fullmatch, parts)) or any(
            fnmatch(name, pattern.rstrip("/")) for name in names for pattern in self._entry.ignore
        )

    def _matches(self, path: str) -> bool:
        names = (os.path.basename(path), Path(path).relative_to(self._folder).as_posix())
        # People write **/ for "in any folder", which includes this one.
        patterns = (pattern.removeprefix("**/") for pattern in self._entry.match)
        return any(fnmatch(name, pattern) for pattern in patterns for name in names)

    def _files_below(self, top: str) -> Iterator[str]:
        def walk() -> Iterator[str]:
            for folder, folders, names in os.walk(top):
                folders[:] = [name for name in folders if not self._is_ignored(os.path.join(folder, name))]
                yield from (os.path.join(folder, name) for name in names if not self._stop.is_set())

        files = [os.path.join(top, self._only)] if self._only else islice(walk(), MOST_SCANNED)
        return (path for path in files if not self._is_ignored(path) and self._matches(path))

    def _notice(self, path: str, *, is_new: bool) -> None:
        if not Path(path).is_relative_to(self._folder) or self._is_ignored(path):
            return
        if not os.path.isdir(path):
            found = [path] if self._matches(path) else []
        else:
            # A folder that is moved in brings files that have no event of their own.
            found = list(self._files_below(path)) if is_new and not self._only else []
        self._pending |= dict.fromkeys(found, time.monotonic())

    def _hand_over(self) -> None:
        now = time.monotonic()
        settled = {path: seen for path, seen in self._pending.items() if now - seen >= self._debounce}
        overdue = settled and now - min(settled.values()) >= PATIENCE * self._debounce
        if not settled or (len(settled) < len(self._pending) and not overdue):
            return
        changes, deleted = {}, set()
        for path, seen in settled.items():
            del self._pending[path]
            if changed := _changed_at(path):
                changes[path] = changed
            elif self._entry.deletions and not os.path.lexists(path):
                changes[path] = time.time() - (now - seen)
                deleted.add(path)
        if changes:
            self._cursor = time.time() - self._debounce
            self._on_batch(Batch("changed", changes, self._cursor, frozenset(deleted)))
