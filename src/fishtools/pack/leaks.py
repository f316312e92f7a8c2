"""Looks through a user's own files for what must not travel."""

from __future__ import annotations

import mmap
import os
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from ..errors import Problem, Refused
from .parts import Entry, Files


def _found_in(entry: Entry, texts: Collection[str]) -> list[str]:
    if not (texts and entry.size):
        return []
    if not isinstance(entry.source, Path):
        return [text for text in texts if os.fsencode(text) in entry.read()]
    with entry.open() as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return [text for text in texts if content.find(os.fsencode(text)) >= 0]


def refuse_secrets(files: Files, secrets: Mapping[str, str]) -> None:
    """`secrets` gives the setting that each value belongs to."""
    problems = [
        Problem(
            f"holds the secret {secrets[value]}, so it cannot be packed",
            str(entry.source) if isinstance(entry.source, Path) else name,
            hint="Take it out, and read it from the plugin's settings.",
        )
        for name, entry in files.items()
        for value in _found_in(entry, secrets)
    ]
    if problems:
        raise Refused(*problems)


def builder_path_notices(files: Files, root: Path) -> Iterator[str]:
    """A short root, such as /srv, may well be meant as the target's."""
    for name, entry in sorted(files.items()) if len(root.parts) > 2 else ():
        if _found_in(entry, [str(root)]):
            yield f"{name} names this project's folder, which the target may not have"
