"""Gathers a user's files from one folder, without its caches, records and secrets, or any link that leaves it."""

from __future__ import annotations

import os
import posixpath
from collections.abc import Callable, Collection
from fnmatch import fnmatch
from pathlib import Path

from fishtools_sdk.files import DRAFTS_PREFIX

from ..errors import Refused, phrase, problem
from ..project import PROJECT_FILE
from .credential_files import holds_libraries, is_credential_file, refuse_credentials
from .parts import Entry, Files

_CACHES = (
    "__pycache__",
    ".*_cache",
    ".ipynb_checkpoints",
    ".DS_Store",
    ".git",
    ".hg",
    ".svn",
    ".tox",
    ".fishtools",
    f"{DRAFTS_PREFIX}*",
)


class Collector:
    """`private` are real paths that must stay out. `left_out` names what a reader might have expected in.

    `libraries` are folders of other people's code, whose keys and logins are test data.
    """

    def __init__(self, root: Path, private: Collection[Path] = ()) -> None:
        self.root = Path(os.path.realpath(root))
        self.files: Files = {}
        self.left_out: list[Path] = []
        self.libraries: set[Path] = set()
        self._private = private

    def add(self, path: Path, wanted: Callable[[Path], bool] = lambda path: True) -> None:
        """Add a file or a folder, and the links on the way to it. `wanted` picks from a folder's files."""
        place = self.root
        for step in path.relative_to(self.root).parts:
            place = place.parent if step == ".." else place / step
            if place.is_symlink():
                place = self._link(place)
        if place in self._private or ".fishtools" in place.relative_to(self.root).parts:
            fault = problem(
                "pack.private-file", "holds settings or state of this machine, so it cannot be packed"
            )
            raise Refused(fault.at(str(place)))
        try:
            if place != self.root and place.is_dir():
                refuse_credentials(place)
            self._add_tree(place, wanted)
        except OSError as error:
            fault = problem("pack.unreadable", "cannot be packed: {reason}", reason=error.strerror)
            raise Refused(fault.at(error.filename)) from None
        if place.is_dir() and place != self.root:
            self.files[self._name(place)] = Entry(None)

    def _name(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()

    def _link(self, link: Path) -> Path:
        real = Path(os.path.realpath(link))
        if not real.is_relative_to(self.root) or not real.exists():
            where = (
                phrase("outside {root}/", root=self.root.name)
                if real.exists()
                else phrase("which does not exist")
            )
            fault = problem(
                "pack.link-leaves",
                "is a link to {real}, {where}",
                real=real,
                where=where,
                hint="Put a copy in its place.",
            )
            raise Refused(fault.at(str(link)))
        if link.is_relative_to(self.root):
            self.files[self._name(link)] = Entry.of_link(Path(os.path.relpath(real, link.parent)).as_posix())
        return real

    def _add_tree(self, top: Path, wanted: Callable[[Path], bool]) -> None:
        pending, entered = [top], set()
        while pending:
            path = pending.pop()
            if path.is_file():
                if self._name(path) not in self.files:
                    refuse_credentials(path, by_content=self._is_users(path))
                    self.files[self._name(path)] = Entry.of_file(path)
            elif not path.is_dir():
                path.stat()
                fault = problem("pack.special-file", "is neither a file nor a folder, so it cannot be packed")
                raise Refused(fault.at(str(path)))
            elif path not in entered:
                entered.add(path)
                children = [child for child in path.iterdir() if not _is_cache(child) and wanted(child)]
                if holds_libraries(path):
                    self.libraries.update(filter(Path.is_dir, children))
                if not any(path.iterdir()) and path != self.root:
                    self.files[self._name(path)] = Entry(None)
                for child in children:
                    if self._is_private(child):
                        self.left_out.append(child)
                    else:
                        pending.append(self._link(child) if child.is_symlink() else child)

    def _is_users(self, path: Path) -> bool:
        return self.libraries.isdisjoint(path.parents)

    def _is_private(self, path: Path) -> bool:
        real = Path(os.path.realpath(path))
        named = any(
            each.name == PROJECT_FILE or is_credential_file(each, by_content=self._is_users(each))
            for each in {path, real}
        )
        in_state = real.is_relative_to(self.root) and ".fishtools" in real.relative_to(self.root).parts
        is_record = (path / "events.jsonl").is_file() and (path / "run.md").is_file()
        return named or in_state or is_record or real in self._private


def _is_cache(path: Path) -> bool:
    return any(fnmatch(path.name, pattern) for pattern in _CACHES)


def links_as_copies(files: Files) -> Files:
    """For Windows, where making a link needs a privilege."""
    copied = {name: entry for name, entry in files.items() if entry.link is None}
    # Each is a place in the bundle, the link that stands there, and the links that led to it.
    pending: list[tuple[str, str, tuple[str, ...]]]
    pending = [(name, name, (name,)) for name in files.keys() - copied.keys()]
    while pending:
        place, link, trail = pending.pop()
        target = posixpath.normpath(posixpath.join(posixpath.dirname(link), files[link].link or ""))
        is_file = target in files and files[target].source is not None
        for name in [target] if is_file else [name for name in files if name.startswith(f"{target}/")]:
            if name in trail:
                fault = problem(
                    "pack.link-loop", "is a link to a folder that holds it, which Windows cannot have"
                )
                raise Refused(fault.at(name))
            if files[name].link is None:
                copied[place + name.removeprefix(target)] = files[name]
            else:
                pending.append((place + name.removeprefix(target), name, (*trail, name)))
    return copied
