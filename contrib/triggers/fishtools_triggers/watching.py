"""Watches a file or folder from a thread of its own, and hands over changes once they have settled.

What counts is a file's mark beside the index. The system's events only say where to look, and the whole tree is
scanned now and then, since events fail without a word: at their limit, behind a link, on a network file system.
"""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Literal

import attrs
import watchfiles

from fishtools_sdk.words import joined, phrase

from .checking import Trigger
from .trees import Index, Mark, Scan, Tree, changed_at, mark_of

# Files that have settled wait this many debounce times for others that never do.
PATIENCE = 30
# The least time between two scans, in seconds and in times the length of one: with events, and without.
_SELDOM, _OFTEN = (5.0, 500), (0.25, 10)


@attrs.frozen
class Batch:
    """`changes` has the time of each file's change. All changes up to `cursor` have now been handed over."""

    kind: Literal["missed", "changed"]
    changes: dict[str, float]
    cursor: float
    # The files that are gone. Their time is only when that was noticed.
    deleted: frozenset[str] = frozenset()


@attrs.frozen
class Sight:
    """`fault` says what cannot be watched, and `polled` why a folder gets no events."""

    fault: str | None = None
    polled: str = ""


class Watcher:
    """The callbacks are called in its thread. `on_batch` gets what to call once the batch is safe."""

    def __init__(
        self,
        trigger: Trigger,
        index_file: Path,
        cursor: float,
        missed_until: float,
        on_batch: Callable[[Batch, Callable[[], None]], None],
        on_sight: Callable[[Sight], None],
    ) -> None:
        self._deletions = trigger.entry.deletions
        self._debounce = trigger.debounce
        self._cursor = cursor
        self._missed_until = missed_until
        self._on_batch = on_batch
        self._on_sight = on_sight
        self._sight: Sight | None = None
        self._polled = self._real_root = ""
        self._stop = threading.Event()
        self._tree = Tree(trigger.entry, self._stop.is_set)
        self._index = Index(index_file, trigger.entry)
        self.step = min(0.25, trigger.debounce / 2)
        # The changes that have yet to settle: each file's mark, and since when it has had it.
        self._pending: dict[str, tuple[Mark | None, float]] = {}
        self._has_looked_back = False
        self.thread = threading.Thread(target=self._run, name=f"watch {trigger.name}", daemon=True)

    def stop(self) -> None:
        self._stop.set()

    def _tell(self, fault: str | None) -> None:
        if (sight := Sight(fault, self._polled)) != self._sight:
            self._sight = sight
            self._on_sight(sight)

    def _run(self) -> None:
        self._index.load()
        while not self._stop.is_set():
            try:
                self._watch()
            except FileNotFoundError:
                self._tell(phrase("names {root}, which does not exist", root=self._tree.root))
                self._stop.wait(1)
            except Exception as error:
                self._tell(
                    phrase("cannot be watched: {reason}", reason=getattr(error, "strerror", None) or error)
                )
                self._stop.wait(1)

    def _identity(self) -> tuple[int, int] | None:
        """A folder's. A single file has none, since editors replace it."""
        if not os.path.isdir(self._tree.root):
            return None
        status = os.stat(self._tree.root)
        return status.st_dev, status.st_ino

    def _watch(self) -> None:
        """Returns when stopped, or when the folder has been replaced, which ends its events."""
        identity, self._polled = self._identity(), ""
        self._real_root = os.path.realpath(self._tree.root)
        is_wanted, scanned, took = True, 0.0, 0.0
        for names in self._events() if identity else self._steps():
            if self._identity() != identity:
                return
            is_wanted |= names is None
            for name in names or ():
                is_wanted |= self._needs_scan(name)
            seconds, lengths = _OFTEN if is_wanted else _SELDOM
            if (began := time.monotonic()) - scanned >= max(min(seconds, 20 * self.step), lengths * took):
                self._scan()
                is_wanted, scanned = False, time.monotonic()
                took = scanned - began
            self._hand_over()

    def _steps(self) -> Iterator[None]:
        yield None
        while not self._stop.wait(self.step):
            yield None

    def _events(self) -> Iterator[list[str] | None]:
        """At each step, the names that have had an event. None once there are no events to be had."""
        folder, step = self._real_root, int(self.step * 1000)
        if os.environ.get("WATCHFILES_FORCE_POLLING", "").lower() in ("", "false", "disable", "disabled"):
            try:
                for events in watchfiles.watch(
                    folder,
                    watch_filter=None,
                    debounce=step,
                    step=step,
                    rust_timeout=step,
                    yield_on_timeout=True,
                    stop_event=self._stop,
                    # With True, the first error of any kind would silently end the watching of all the rest.
                    ignore_permission_denied=False,
                ):
                    if (watchfiles.Change.deleted, folder) in events:
                        return
                    paths = (Path(path) for _, path in events)
                    yield [
                        path.relative_to(folder).as_posix() for path in paths if path.is_relative_to(folder)
                    ]
                return
            except (OSError, RuntimeError) as error:
                self._polled = str(error).partition(" about [")[0]
        yield from self._steps()

    def _needs_scan(self, name: str) -> bool:
        """Note an event. That of a folder, or of a name with a link in it, stands for files that have none."""
        path = self._tree.path(name)
        if Path(os.path.realpath(path)) != Path(self._real_root, name):
            return True
        if self._tree.is_ignored(name):
            return False
        with suppress(OSError):
            mark = mark_of(path)
            if self._has_looked_back and self._tree.matches(name):
                self._see(name, mark)
            return not mark
        return True

    def _see(self, name: str, mark: Mark | None) -> None:
        if mark == self._index.marks.get(name):
            self._pending.pop(name, None)
        elif name not in self._pending or self._pending[name][0] != mark:
            self._pending[name] = mark, time.monotonic()

    def _scan(self) -> None:
        is_single_and_gone = "" in self._index.marks and not os.path.exists(self._tree.root)
        scan = Scan() if is_single_and_gone else self._tree.scan()
        if self._stop.is_set():
            return
        if not self._has_looked_back:
            self._look_back(scan)
        for name, mark in scan.marks.items():
            self._see(name, mark)
        for name in [name for name in self._index.marks if scan.is_gone(name)]:
            self._see(name, None)
        fault = None
        if scan.unreadable:
            name, more = min(scan.unreadable), len(scan.unreadable) - 1
            what = joined("", [name, phrase(" and {count} more", count=more)]) if more else name
            fault = phrase(
                "has {what}, which cannot be read: {unreadable}. Open it up, or ignore it",
                what=what,
                unreadable=scan.unreadable[name],
            )
        self._tell(fault)

    def _look_back(self, scan: Scan) -> None:
        index = self._index
        if not index.is_whole:
            old = {name: mark for name, mark in scan.marks.items() if changed_at(mark) <= self._cursor}
            index.marks = old | {name: mark for name, mark in index.marks.items() if name in scan.marks}
        index.rewrite()
        self._has_looked_back = True
        until = min(self._missed_until, time.time() - self._debounce)
        changed = ((name, mark) for name, mark in scan.marks.items() if mark != index.marks.get(name))
        if missed := {name: mark for name, mark in changed if changed_at(mark) <= until}:
            times = {self._tree.path(name): changed_at(mark) for name, mark in missed.items()}
            self._deliver(Batch("missed", times, max(self._cursor, *times.values())), missed)

    def _deliver(self, batch: Batch, marks: Mapping[str, Mark | None]) -> None:
        """The index follows the host's state, so a crash between the two repeats a file and loses none."""
        saved = threading.Event()

        def on_saved() -> None:
            self._index.update(marks)
            saved.set()

        self._on_batch(batch, on_saved)
        while not (saved.wait(0.05) or self._stop.is_set()):
            pass

    def _hand_over(self) -> None:
        now = time.monotonic()
        settled = {name: seen for name, (_, seen) in self._pending.items() if now - seen >= self._debounce}
        overdue = settled and now - min(settled.values()) >= PATIENCE * self._debounce
        if not settled or (len(settled) < len(self._pending) and not overdue):
            return
        marks: dict[str, Mark | None] = {}
        changes, deleted = {}, set()
        for name, seen in settled.items():
            path, (mark, _) = self._tree.path(name), self._pending.pop(name)
            with suppress(OSError):
                if (current := mark_of(path)) != mark:
                    self._see(name, current)
                    continue
                marks[name] = mark
                if mark:
                    changes[path] = changed_at(mark)
                elif self._deletions:
                    changes[path] = time.time() - (now - seen)
                    deleted.add(path)
        if changes:
            self._deliver(Batch("changed", changes, time.time() - self._debounce, frozenset(deleted)), marks)
        elif marks:
            self._index.update(marks)
