"""Digests of files' content. A file is read again unless its stamp proves that it has not been touched.

The system sets a file's change time at every write, and no program can set it back. So an equal stamp means
equal content, provided that the change time was already in the past when the file was read: a second write
within one tick of the clock would leave it as it is.
"""

from __future__ import annotations

import hashlib
import os
import stat
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property

from .listing import Listing, ListingCancelled, Stamp, stamp_of
from .store import ResultStore

# Longer than the tick of any file system that keeps parts of a second.
_TICK_NS = 50_000_000
# Waiting one tick costs less than reading this much again in the next run.
_WORTH_A_WAIT = 32 << 20
_CHUNK = 1 << 20
_FOR_READING = os.O_RDONLY | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0)


def _has_change_time(stamp: Stamp) -> bool:
    """Windows gives the time of creation. FAT and SSHFS give whole seconds, which are those of the last write."""
    return sys.platform != "win32" and stamp[4] % 10**9 != 0


def _memo_key(stamp: Stamp) -> str:
    return " ".join(map(str, stamp[:5]))


class ContentDigests:
    """The digests for one entry, kept in a file beside it. `known` has those of the whole run, by stamp."""

    def __init__(
        self,
        store: ResultStore,
        entry: str,
        known: dict[str, str],
        path_of: Callable[[str], str],
        is_stopped: Callable[[], bool],
    ) -> None:
        self._store = store
        self._name = store.digest([entry, "stamps"])
        self._known = known
        self._path_of = path_of
        self._is_stopped = is_stopped
        self._stored = store.read(self._name)
        # By the digest of a listing's stamps, that of its content.
        self._wholes: dict[str, str] = self._stored.head if self._stored else {}
        self._listings: dict[str, Listing] = {}

    @cached_property
    def _remembered(self) -> dict[str, str]:
        return self._stored.details if self._stored else {}

    def whole(self, listing: Listing) -> str:
        """One digest for all these names and their content. Raises OSError."""
        if (stamps := self._store.digest(listing)) not in self._wholes:
            return self.joined(listing, self.each(listing))
        self._listings[stamps] = listing
        return self._wholes[stamps]

    def joined(self, listing: Listing, digests: dict[str, str]) -> str:
        """The digest that `whole` gives, from what `each` has given."""
        stamps, whole = self._store.digest(listing), self._store.digest(sorted(digests.items()))
        self._listings[stamps] = listing
        files = ((digests[name], it) for name, it in listing.items() if stat.S_ISREG(it[5]))
        if all(digest.startswith(self._known.get(_memo_key(stamp), "?")) for digest, stamp in files):
            self._wholes = self._wholes | {stamps: whole}
        return whole

    def each(self, listing: Listing) -> dict[str, str]:
        digests = {}
        for name, stamp in listing.items():
            mode, link = stamp[5:]
            if stat.S_ISREG(mode):
                digest = self._recalled(stamp) or self._read(name, stamp)
                digest += "x" if mode & stat.S_IXUSR else ""
            else:
                digest = str(stat.S_IFMT(mode))
            digests[name] = digest + self._store.digest(link) if link else digest
        return digests

    def _recalled(self, stamp: Stamp) -> str | None:
        key = _memo_key(stamp)
        if key not in self._known and key in self._remembered:
            self._known[key] = self._remembered[key]
        return self._known.get(key)

    def _read(self, name: str, stamp: Stamp) -> str:
        if stamp[2] > _WORTH_A_WAIT and time.time_ns() - stamp[4] <= _TICK_NS:
            time.sleep(_TICK_NS / 1e9)
        has_settled = _has_change_time(stamp) and time.time_ns() - stamp[4] > _TICK_NS
        hashed, size = hashlib.sha256(), 0
        descriptor = os.open(self._path_of(name), _FOR_READING)
        try:
            while not self._is_stopped() and (chunk := os.read(descriptor, min(_CHUNK, stamp[2] + 4096))):
                hashed.update(chunk)
                size += len(chunk)
            is_as_listed = stamp_of(os.fstat(descriptor), stamp[6]) == stamp
        finally:
            os.close(descriptor)
        if self._is_stopped():
            raise ListingCancelled
        digest = self._store.digest(hashed.digest())
        # The files of /proc and /sys have a size that is not theirs, and change without a trace.
        if has_settled and is_as_listed and size == stamp[2]:
            self._known[_memo_key(stamp)] = digest
        return digest

    def keep(self) -> None:
        """Write down what was learnt of the listings that were asked for."""
        wholes = {stamps: self._wholes[stamps] for stamps in self._listings if stamps in self._wholes}
        if len(wholes) == len(self._listings) and self._stored and self._wholes is self._stored.head:
            return self._store.note_use(self._name)
        every = (stamp for listing in self._listings.values() for stamp in listing.values())
        if files := {_memo_key(stamp): digest for stamp in every if (digest := self._recalled(stamp))}:
            with suppress(OSError):
                self._store.write(self._name, wholes, files)
