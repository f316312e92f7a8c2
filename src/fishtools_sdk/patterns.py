"""The patterns of `std:glob` and of every `exclude`, matched folder by folder during a walk."""

from __future__ import annotations

import fnmatch
import os
import re
from collections.abc import Iterable
from functools import lru_cache
from pathlib import PurePath

from ._errors import ActionError
from .words import phrase

__all__ = ["Patterns"]

_CHOICE = re.compile(r"(?<!\[)\{([^{},]*,[^{}]*)\}")
_MOST_CHOICES = 1024


class Patterns:
    """Patterns as they apply inside one folder. It is false if nothing there can match.

    Raises ActionError for a pattern that leads out of the folder.
    """

    def __init__(self, patterns: Iterable[str] = ()) -> None:
        # What is left to match of each pattern that is still in play, as its parts between slashes.
        self._rests = _with_empty_matches(
            [_parts(choice) for given in patterns for choice in _choices(given)]
        )
        self._names = _last_parts(self._rests)

    def __bool__(self) -> bool:
        return bool(self._rests)

    def match(self, name: str) -> bool:
        """Whether a pattern names this file or folder."""
        return self._names.match(name) is not None

    @property
    def match_all(self) -> bool:
        """Whether every name here matches, so that none need be tried."""
        return ("*",) in self._rests

    def inside(self, folder: str) -> Patterns:
        """The patterns for what the subfolder of this name holds."""
        deeper = Patterns()
        deeper._rests = _with_empty_matches(
            [
                parts if parts[0] == "**" else parts[1:]
                for parts in self._rests
                if len(parts) > 1 and fnmatch.fnmatch(folder, parts[0])
            ]
        )
        deeper._names = _last_parts(deeper._rests)
        return deeper


@lru_cache(256)
def _last_parts(rests: frozenset[tuple[str, ...]]) -> re.Pattern[str]:
    """One expression for the names at which a pattern ends, since a walk tries every name."""
    names = [fnmatch.translate(parts[0]) for parts in rests if len(parts) == 1]
    return re.compile("|".join(names) or "(?!)", re.IGNORECASE if os.name == "nt" else 0)


def _choices(pattern: str) -> list[str]:
    """`*.{key,pem}` as `*.key` and `*.pem`."""
    pending, plain = [pattern], []
    while pending:
        text = pending.pop()
        if found := _CHOICE.search(text):
            pending += [text[: found.start()] + word + text[found.end() :] for word in found[1].split(",")]
        else:
            plain.append(text)
        if len(pending) + len(plain) > _MOST_CHOICES:
            raise ActionError(
                phrase(
                    'The braces in "{pattern}" make more than {most_choices:,} patterns',
                    pattern=pattern[:200],
                    most_choices=_MOST_CHOICES,
                )
            )
    return plain


def _parts(pattern: str) -> tuple[str, ...]:
    parts = PurePath(pattern).parts
    if not parts or PurePath(pattern).anchor or ".." in parts:
        raise ActionError(
            phrase(
                'The pattern "{pattern}" must name files below the folder that it applies to', pattern=pattern
            )
        )
    return (*parts, "*") if parts[-1] == "**" else parts


def _with_empty_matches(patterns: list[tuple[str, ...]]) -> frozenset[tuple[str, ...]]:
    """`**` may stand for no folder at all."""
    for parts in patterns:
        if parts[0] == "**":
            patterns.append(parts[1:])
    return frozenset(patterns)
