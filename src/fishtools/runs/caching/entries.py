"""One call's entry: whether it still holds, why not, and the new one after the step has run. All of it blocks."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypedDict

from attrs import asdict, frozen

from fishtools_sdk.words import phrase, plural

from ...errors import Failure
from ...pack.scripts import with_all_it_may_read
from .contents import ContentDigests
from .listing import Lister, Listing
from .part_names import part_name
from .requests import CacheRequest, Files
from .store import ResultStore, Stored


class WatchedFiles(TypedDict):
    """A cached step's files, and the digests that they had when it ended."""

    entry: str
    files: dict[str, list[str]]
    sources: str
    generates: str


class CacheEntry(TypedDict):
    parts: dict[str, str]
    sources: str
    generates: str
    output: Any
    # The cached steps inside it, whose files count for it too.
    inner: list[WatchedFiles]
    # The run that may still undo the step's work, or "".
    unconfirmed: str


class MissingSource(Failure):
    def __init__(self, pattern: str, folder: str) -> None:
        super().__init__(
            phrase(
                'The source "{pattern}" of the cache matches no file. Relative paths start at {folder}',
                pattern=pattern,
                folder=folder,
            )
        )
        self.pattern = pattern


class NotStored(Exception):
    """Its message says why."""


@frozen
class Machine:
    """Where the files are. `steady` is that of `Requests`."""

    store: ResultStore
    start_dir: str
    environ: Mapping[str, str]
    steady: Callable[[str], str] | None
    # By stamp, the digests of the files that this run has read.
    known: dict[str, str]


@frozen
class _Survey:
    # A generated file is no source, even if a pattern of `sources` matches it.
    sources: Listing
    generates: Listing
    unmatched_sources: list[str]
    unmatched_generates: list[str]


def _folders_around(name: str) -> Iterator[str]:
    return (name[: end + 1] for end, mark in enumerate(name) if mark == "/")


def _difference(old: Mapping[str, Any], new: Mapping[str, Any], must_stay: bool = False) -> str:
    """As in "train.py changed, and 2 more files". A folder is named only if no file differs."""
    names = [name for name in {**old, **new} if old.get(name) != new.get(name)]
    names = [name for name in names if not name.endswith("/")] or names
    if not names:
        return ""
    first, more = min(names), len(names) - 1
    if first not in old:
        change = phrase("{file} was added", file=first)
    elif first in new:
        change = phrase("{file} changed", file=first)
    else:
        change = (
            phrase("{file} is missing", file=first) if must_stay else phrase("{file} was removed", file=first)
        )
    if not more:
        return change
    return plural(
        "{change}, and {count} more file", "{change}, and {count} more files", count=more, change=change
    )


class _StepFiles:
    def __init__(self, machine: Machine, entry: str, files: Files, is_stopped: Callable[[], bool]) -> None:
        self._files = files
        self._steady = machine.steady
        self._lister = Lister(machine.start_dir, is_stopped)
        self._real_names: dict[str, str] = {}
        self.contents = ContentDigests(machine.store, entry, machine.known, self._path_of, is_stopped)

    def _path_of(self, name: str) -> str:
        return self._lister.path(self._real_names.get(name, name))

    def _steadied(self, listing: Listing) -> Listing:
        if self._steady is None:
            return listing
        names = {self._steady(self._lister.path(name)): name for name in listing}
        moved = {name: path for path, name in names.items() if path != self._lister.path(name)}
        self._real_names |= {path: name for name, path in moved.items()}
        return {moved.get(name, name): stamp for name, stamp in listing.items()}

    def survey(self) -> _Survey:
        carried = [str(path) for each in self._files.carried for path in with_all_it_may_read(Path(each))]
        sources, no_sources = self._lister.find(self._files.sources, carried)
        sources, (generates, no_generates) = self._steadied(sources), self.generated()
        return _Survey(self.without(sources, generates), generates, no_sources, no_generates)

    def generated(self) -> tuple[Listing, list[str]]:
        found, unmatched = self._lister.find(self._files.generates)
        return self._steadied(found), unmatched

    def without(self, sources: Mapping[str, Any], generates: Listing) -> dict[str, Any]:
        rest = dict(sources)
        for name in (*generates, *map(self._lister.name, self._files.generates)):
            for made in (name, *_folders_around(name)):
                rest.pop(made, None)
        return rest

    def change_since(
        self, survey: _Survey, then: CacheEntry | WatchedFiles, stored: Callable[[], Stored | None]
    ) -> str:
        for role, listing in (("sources", survey.sources), ("generates", survey.generates)):
            if self.contents.whole(listing) != (then["sources"] if role == "sources" else then["generates"]):
                old = found.details.get(role) if (found := stored()) else None
                named = old is not None and _difference(old, self.contents.each(listing), role == "generates")
                return named or phrase("a file of its {role} changed", role=role)
        return ""


class Lookup:
    """Raises MissingSource, OSError for a file that cannot be read, and Stopped."""

    def __init__(self, machine: Machine, request: CacheRequest, is_stopped: Callable[[], bool]) -> None:
        self._machine, self._store = machine, machine.store
        self._request = request
        self._is_stopped = is_stopped
        self._files = _StepFiles(machine, request.entry, request.files, is_stopped)
        self._before = self._files.survey()
        if unmatched := self._before.unmatched_sources:
            raise MissingSource(unmatched[0], machine.start_dir)
        # english
        self._parts = request.parts | {"the start folder": self._store.digest(machine.start_dir)}
        # Only those that are set, since what looks like a name may be a piece of a secret.
        variables = {name: machine.environ[name] for name in request.variables if name in machine.environ}
        # english
        self._parts |= {f"the variable {name}": self._store.digest(text) for name, text in variables.items()}
        self.stored = self._store.read(request.entry)
        self._digests_before: dict[str, str] = {}

    def why_run(self) -> str:
        """Empty if the entry holds."""
        if self._request.why_run or self.stored is None:
            return self._request.why_run or phrase("it has no stored result")
        entry: CacheEntry = self.stored.head
        if entry["unconfirmed"]:
            return phrase("its last run did not end well, so its work may have been undone")
        for name in {**self._parts, **entry["parts"]}:
            if self._parts.get(name) != entry["parts"].get(name):
                return phrase("{part} changed", part=part_name(name))
        changes = map(self._inner_change, entry["inner"])
        own = self._files.change_since(self._before, entry, lambda: self.stored)
        return own or next(filter(None, changes), "")

    def _inner_change(self, inner: WatchedFiles) -> str:
        files = _StepFiles(self._machine, inner["entry"], Files(**inner["files"]), self._is_stopped)
        change = files.change_since(files.survey(), inner, lambda: self._store.read(inner["entry"]))
        files.contents.keep()
        return change

    def note_use(self) -> None:
        self._store.note_use(self._request.entry)
        self._files.contents.keep()

    def work(self) -> str:
        """Read the sources as the step will find them. Returns a digest of all that it is about to work on."""
        contents = self._files.contents
        self._digests_before = contents.each(self._before.sources)
        whole = contents.joined(self._before.sources, self._digests_before)
        contents.keep()
        return self._store.digest([self._parts, whole])

    def new_entry(
        self, output: Any, inner: list[WatchedFiles]
    ) -> tuple[CacheEntry, dict[str, dict[str, str]]]:
        """After the step has succeeded: the entry, and the digest of each of its files. Raises NotStored."""
        files, after = self._files, self._files.survey()
        if after.unmatched_generates:
            raise NotStored(
                phrase(
                    '"{unmatched_generates}" of its generates matches no file',
                    unmatched_generates=after.unmatched_generates[0],
                )
            )
        sources = files.contents.each(after.sources)
        # The stamps count too, since a source may have been edited and put back.
        for before, now in ((self._digests_before, sources), (self._before.sources, after.sources)):
            if change := _difference(files.without(before, after.generates), now):
                raise NotStored(phrase("while it ran, {change}", change=change))
        generates = files.contents.each(after.generates)
        # The step's lock is free by now, so its next holder may have begun to write.
        if change := _difference(after.generates, files.generated()[0]):
            raise NotStored(phrase("after it had ended, {change}", change=change))
        entry = CacheEntry(
            parts=self._parts,
            sources=files.contents.joined(after.sources, sources),
            generates=files.contents.joined(after.generates, generates),
            output=output,
            inner=inner,
            unconfirmed="",
        )
        files.contents.keep()
        return entry, {"sources": sources, "generates": generates}


def watched(request: CacheRequest, entry: CacheEntry) -> list[WatchedFiles]:
    """What a cached step around this one must watch for it."""
    own = WatchedFiles(
        entry=request.entry,
        files=asdict(request.files),
        sources=entry["sources"],
        generates=entry["generates"],
    )
    return [own] * bool(request.files.sources or request.files.generates) + entry["inner"]
