"""Finds any of a growing set of strings in a text."""

from __future__ import annotations

from collections.abc import Iterable
from math import isqrt
from typing import Any

# Up to about this many, looking for each in turn beats an automaton.
_FEW = 64


class Needles:
    """A plugin's thread may add to it while another searches."""

    def __init__(self) -> None:
        self.all: list[str] = []
        # How many of the first ones an automaton finds, and that automaton.
        self._indexed: tuple[int, Any] = 0, None

    def add(self, needles: Iterable[str]) -> None:
        self.all.extend(needles)

    def find(self, text: str) -> list[tuple[int, str]]:
        """Every occurrence with its start, overlapping ones too."""
        count, automaton = self._indexed
        # Rebuilding for each new one would be quadratic.
        if len(self.all) - count > _FEW + 4 * isqrt(count):
            count, automaton = self._indexed = _index(self.all[:])
        found = [(end + 1 - len(needle), needle) for end, needle in automaton.iter(text)] if count else []
        for needle in [needle for needle in self.all[count:] if needle in text]:
            start = text.find(needle)
            while start >= 0:
                found.append((start, needle))
                start = text.find(needle, start + 1)
        return found


def _index(needles: list[str]) -> tuple[int, Any]:
    import ahocorasick

    automaton = ahocorasick.Automaton()
    for needle in needles:
        automaton.add_word(needle, needle)
    automaton.make_automaton()
    return len(needles), automaton
