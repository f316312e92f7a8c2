"""The files of a run's folder that calls borrow, when their workers cannot see that folder."""

from __future__ import annotations

import filecmp
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from attrs import frozen

from ....pack.parts import Entry, Files
from ....records.record import EVENTS, MARKDOWN
from ....workflow.language.bindings import Format
from ....workflow.language.refs import Ref
from ....workflow.language.templates import Expression
from ..transfer import listed

_RUN_DIR = ("run", "dir")
_ITEM = re.compile(r"\[\d+\]")


def spelt_out(part: object) -> Iterator[str]:
    """The paths in the run's folder that templates name in full. "" is the folder itself."""
    match part:
        case Ref(path, default):
            yield from [""] if path == _RUN_DIR else spelt_out(default)
        case Format((*_, Ref(path), str(rest))) if path == _RUN_DIR:
            yield rest.lstrip("/\\")
        case Format():
            pass
        case Expression():
            yield from spelt_out(part.children())
        case dict():
            yield from spelt_out(list(part.values()))
        case list() | tuple():
            for item in part:
                yield from spelt_out(item)


@frozen(slots=False)
class SentFiles:
    """The files that a call is sent."""

    files: Files


class RunFiles:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._named = re.compile(re.escape(str(folder)) + r"(?:[/\\]([^\0]*)|(?![^\0]))")
        # For each step, which of its calls last brought back each file.
        self._writers: dict[str, dict[str, str]] = {}

    def lend(self, call_path: str, text: str, names: list[str]) -> SentFiles:
        """`text` is the call's inputs, and `names` are what its sub-workflows spell out."""
        folder, files = self._folder, Files()
        every = (Path(os.path.normpath(folder / name)) for name in (*self._named.findall(text), *names))
        paths = [path for path in dict.fromkeys(every) if path.is_relative_to(folder)]
        for path in paths:
            if path == folder:
                # With the results of all the items before it, each item would cost more than the last.
                files |= listed(folder, folder, self._of_other_items(call_path))
            elif os.path.exists(path):
                files |= listed(path, folder)
            elif path.parent != folder and os.path.isdir(path.parent):
                files[path.parent.relative_to(folder).as_posix()] = Entry(None)
        return SentFiles({name: entry for name, entry in files.items() if name not in (EVENTS, MARKDOWN)})

    def _of_other_items(self, call_path: str) -> set[str]:
        writers = self._writers.get(_ITEM.sub("", call_path), {})
        return {name for name, writer in writers.items() if writer != call_path}

    def take_back(self, call_path: str, sent: SentFiles, name: str, draft: Path) -> bool:
        """False if it would replace content that the call never saw, and may have meant to add to."""
        path, writers = self._folder / name, self._writers.setdefault(_ITEM.sub("", call_path), {})
        is_anothers = path.is_file() and writers.get(name) != call_path
        if is_anothers and not self._is_as_lent(sent, name) and not filecmp.cmp(draft, path, shallow=False):
            return False
        writers[name] = call_path
        return True

    def remove(self, sent: SentFiles, names: list[str]) -> None:
        """What the call has removed of the files that it was sent. What others have written there since stays."""
        for name in sorted(sent.files.keys() & names, reverse=True):
            with suppress(OSError):
                if sent.files[name].source is None:
                    (self._folder / name).rmdir()
                elif self._is_as_lent(sent, name):
                    (self._folder / name).unlink()

    def _is_as_lent(self, sent: SentFiles, name: str) -> bool:
        return listed(self._folder / name, self._folder).get(name) == sent.files.get(name)
