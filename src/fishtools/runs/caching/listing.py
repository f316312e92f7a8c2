"""Finds the files that the patterns of `sources` and `generates` name."""

from __future__ import annotations

import errno
import os
import re
import stat
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache

# The device, the inode, the size, the times of the last write and the last change, the mode, and a link's target.
Stamp = tuple[int, int, int, int, int, int, str]
# By name. A folder's name ends in a slash.
Listing = dict[str, Stamp]

_FOLDER: Stamp = (0, 0, 0, 0, 0, stat.S_IFDIR, "")
# These folders change as a side effect of any run. A pattern reaches them only by naming them.
_PASSED_OVER = frozenset(("__pycache__", ".git", ".fishtools", ".ipynb_checkpoints"))
_WILDCARD = re.compile(r"\*+|\?|\[!?+[^/][^\]/]*\]")
_ABSENT = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP, errno.ENAMETOOLONG)


class ListingCancelled(Exception):
    """The step was cancelled while its files were being looked at."""


def _wildcard_regex(wildcard: str) -> str:
    if wildcard[0] != "[":
        return "[^/]" if wildcard == "?" else "[^/]*"
    ranges = re.findall(r"(?s)(.)(?:-(.))?", wildcard[1:-1].removeprefix("!"))
    # A backward range, as in the name `[b-a]`, matches nothing.
    members = "".join(f"{re.escape(a)}-{re.escape(b or a)}" for a, b in ranges if a <= (b or a))
    return f"[^/{members}]" if wildcard[1] == "!" else f"[/{members}](?<!/)"


@lru_cache(256)
def _segment_regex(segment: str) -> re.Pattern[str]:
    """A segment also matches itself, so that a name with brackets needs no escaping."""
    texts, wildcards = _WILDCARD.split(segment), [*map(_wildcard_regex, _WILDCARD.findall(segment)), ""]
    regex = "".join(re.escape(text) + wildcard for text, wildcard in zip(texts, wildcards, strict=True))
    return re.compile(f"(?:{regex}|{re.escape(segment)})")


class Lister:
    """Relative patterns start at `base`, and files below it have relative names."""

    def __init__(self, base: str, is_stopped: Callable[[], bool]) -> None:
        self._base = os.path.join(base, "").replace(os.sep, "/")
        self._is_stopped = is_stopped

    def path(self, name: str) -> str:
        return os.path.join(self._base, name)

    def name(self, pattern: str) -> str:
        whole = os.path.expanduser(pattern).replace(os.sep, "/")
        whole = f"{whole}/".removeprefix(self._base)
        root = whole[: len(whole) - len(whole.lstrip("/"))]
        return root + "/".join(segment for segment in whole.split("/") if segment not in ("", "."))

    def find(self, patterns: Sequence[str], paths: Iterable[str] = ()) -> tuple[Listing, list[str]]:
        """The files, and the patterns that match nothing. `paths` are taken as they are. Raises OSError."""
        negative = {each for each in patterns if each[0] == "!" and not os.path.lexists(self.path(each))}
        is_excluded = self._exclusion([each[1:] for each in negative])
        found: Listing = {}
        unmatched = []
        for pattern in (each for each in patterns if each not in negative):
            walk = _Walk(self, is_excluded, self._is_stopped)
            if not (matches := walk.matching(self.name(pattern))):
                unmatched.append(pattern)
            found |= matches
        for path in paths:
            found |= _Walk(self, None, self._is_stopped).below(self.name(path))
        return found, unmatched

    def _exclusion(self, patterns: list[str]) -> Callable[[str], object] | None:
        def regex(pattern: str) -> str:
            segments = self.name(pattern).split("/")
            return "".join(
                "(?:[^/]*/)*" if it == "**" else f"{_segment_regex(it).pattern}/" for it in segments
            )

        whole = re.compile("|".join(map(regex, patterns)))
        return (lambda name: whole.match(f"{name}/")) if patterns else None


class _Walk:
    """One pattern's way through the folders. Links are followed, to each folder once."""

    def __init__(
        self, lister: Lister, is_excluded: Callable[[str], object] | None, is_stopped: Callable[[], bool]
    ) -> None:
        self._path = lister.path
        self._is_excluded = is_excluded
        self._is_stopped = is_stopped
        self._found: Listing = {}
        self._followed: set[tuple[str, int]] = set()
        # A folder, as a prefix of names, with the segments that are left. With none, all in it is taken.
        self._pending: list[tuple[str, tuple[str, ...]]] = []

    def below(self, name: str) -> Listing:
        self._take(name)
        return self._finish()

    def matching(self, pattern: str) -> Listing:
        if not _WILDCARD.search(pattern):
            return self.below(pattern)
        segments = pattern.split("/")
        # A folder that matches is taken whole, so these endings need only one level.
        while segments[-1] == "**" or segments[-2:] == ["**", "*"]:
            segments[-1 if segments[-1] == "**" else -2 :] = ["*"]
        self._pending.append(("", tuple(segments)))
        return self._finish()

    def _finish(self) -> Listing:
        while self._pending:
            if self._is_stopped():
                raise ListingCancelled
            prefix, segments = self._pending.pop()
            if not segments:
                self._take_all(prefix, self._entries(prefix))
            elif _WILDCARD.search(segments[0]):
                self._match(prefix, segments, self._entries(prefix))
            elif len(segments) == 1:
                self._take(prefix + segments[0])
            else:
                self._pending.append((f"{prefix}{segments[0]}/", segments[1:]))
        return self._found

    def _entries(self, prefix: str) -> list[os.DirEntry[str]]:
        try:
            with os.scandir(self._path(prefix)) as scan:
                entries = [entry for entry in scan if entry.name not in _PASSED_OVER]
        except OSError as error:
            if error.errno not in _ABSENT:
                raise
            return []
        is_excluded = self._is_excluded
        return [it for it in entries if not is_excluded(prefix + it.name)] if is_excluded else entries

    def _match(self, prefix: str, segments: tuple[str, ...], entries: list[os.DirEntry[str]]) -> None:
        first, rest = segments[0], segments[1:]
        if first == "**":
            self._enter_folders(prefix, entries, segments)
            if _WILDCARD.search(rest[0]):
                self._match(prefix, rest, entries)
            else:
                self._pending.append((prefix, rest))
            return
        matches = _segment_regex(first).fullmatch
        matching = [entry for entry in entries if matches(entry.name)]
        if rest:
            self._enter_folders(prefix, matching, rest)
        else:
            self._take_all(prefix, matching)

    def _enter_folders(self, prefix: str, entries: list[os.DirEntry[str]], segments: tuple[str, ...]) -> None:
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                self._pending.append((f"{prefix}{entry.name}/", segments))
            elif entry.is_symlink() and os.path.isdir(entry):
                self._follow(prefix + entry.name, segments)

    def _follow(self, name: str, segments: tuple[str, ...]) -> None:
        if (place := (os.path.realpath(self._path(name)), len(segments))) in self._followed:
            self._found[f"{name}/"] = (*_FOLDER[:-1], os.readlink(self._path(name)))
        else:
            self._followed.add(place)
            self._pending.append((f"{name}/", segments))

    def _take_all(self, prefix: str, entries: list[os.DirEntry[str]]) -> None:
        found = self._found
        for entry in entries:
            if not entry.is_file(follow_symlinks=False):
                self._take(prefix + entry.name)
                continue
            try:
                it = entry.stat()
            except FileNotFoundError:
                continue
            stamp = it.st_dev, it.st_ino, it.st_size, it.st_mtime_ns, it.st_ctime_ns, it.st_mode, ""
            found[prefix + entry.name] = stamp

    def _take(self, name: str) -> None:
        if self._is_excluded and self._is_excluded(name):
            return
        path = self._path(name)
        link = os.readlink(path) if os.path.islink(path) else ""
        try:
            status = os.stat(path)
        except OSError as error:
            if error.errno not in _ABSENT:
                raise
            if link:
                self._found[name] = (0, 0, 0, 0, 0, stat.S_IFLNK, link)
            return
        if not stat.S_ISDIR(status.st_mode):
            self._found[name] = stamp_of(status, link)
            return
        prefix = name and name.removesuffix("/") + "/"
        self._found[prefix or "./"] = (*_FOLDER[:-1], link)
        if link:
            self._follow(name, ())
        else:
            self._pending.append((prefix, ()))


def stamp_of(it: os.stat_result, link: str = "") -> Stamp:
    return it.st_dev, it.st_ino, it.st_size, it.st_mtime_ns, it.st_ctime_ns, it.st_mode, link
