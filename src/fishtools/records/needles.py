"""Finds any of a growing set of strings in a text."""

from __future__ import annotations

import threading
from collections.abc import Iterable
from typing import Any

# Up to about this many, looking for each in turn beats an automaton.
_FEW = 64
_HEAD = 3


class Needles:
    """A plugin's thread may add to it while another searches."""

    def __init__(self) -> None:
        self._known: set[str] = set()
        self._loose: list[str] = []
        # Automata cannot grow, and rebuilding a single one would be quadratic. Each is under half the one before.
        self._automata: list[Any] = []
        self._heads: set[str] = set()
        self._longest = 0
        self._lock = threading.Lock()

    def add(self, needles: Iterable[str]) -> None:
        with self._lock:
            for needle in needles:
                if needle and needle not in self._known:
                    self._known.add(needle)
                    self._loose.append(needle)
                    self._heads.update(needle[:length] for length in range(1, _HEAD + 1))
                    self._longest = max(self._longest, len(needle))

    def find(self, text: str) -> list[tuple[int, str]]:
        """Every occurrence with its start, overlapping ones too."""
        loose, automata = self._indexed()
        found = [(end + 1 - len(needle), needle) for each in automata for end, needle in each.iter(text)]
        for needle in [needle for needle in loose if needle in text]:
            start = text.find(needle)
            while start >= 0:
                found.append((start, needle))
                start = text.find(needle, start + 1)
        return found

    def first_unfinished(self, text: str) -> int:
        """Where the longest ending starts that more text could turn into a needle, or else the text's length."""
        loose, automata = self._indexed()
        for start in range(max(0, len(text) - self._longest + 1), len(text)):
            if text[start : start + _HEAD] in self._heads:
                ending = text[start:]
                if any(needle.startswith(ending) and needle != ending for needle in loose) or any(
                    key != ending for each in automata if each.match(ending) for key in each.keys(ending)
                ):
                    return start
        return len(text)

    def _indexed(self) -> tuple[list[str], list[Any]]:
        with self._lock:
            if len(self._loose) > _FEW:
                needles, automata = self._loose, self._automata[:]
                while automata and len(automata[-1]) < 2 * len(needles):
                    needles = [*needles, *automata.pop().values()]
                self._loose, self._automata = [], [*automata, _automaton(needles)]
            return self._loose, self._automata


def _automaton(needles: list[str]) -> Any:
    import ahocorasick

    automaton = ahocorasick.Automaton()
    for needle in needles:
        automaton.add_word(needle, needle)
    automaton.make_automaton()
    return automaton
