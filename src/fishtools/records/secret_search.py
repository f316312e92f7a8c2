"""Finds known secrets in a text, however they are written there."""

from __future__ import annotations

import re
from binascii import b2a_base64
from collections.abc import Iterator
from pathlib import PurePath

from fishtools_sdk.credentials import is_distinctive

from .needles import Needles
from .unescaping import Unescaped, first_unfinished_escape, unescaped

Span = tuple[int, int]

# A line of a multi-line secret is masked alone too, unless it is so short that it says nothing.
_SHORTEST_LINE = 8
# A short word or number is masked only where it stands alone: "test" is not in "latest".
_WEAK = "[a-z]{1,8}|[0-9]{1,5}"
_SHORTEST_BASE64 = 6
# A longer spelling is looked for in pieces, which bounds what a stream holds back.
_LONGEST_NEEDLE = 256
# A longer secret is looked for only as it stands, line by line, since each spelling costs memory.
_LONGEST_RESPELT = 16 * 1024
# This much of a secret gives it away.
_FRAGMENT = 16
_SHORTEST_FRAGMENT = 12
# Tokens of one kind start alike. This bounds the work for each such start that is found.
_MOST_NEIGHBOURS = 8


def _quotings(secret: str) -> set[str]:
    """What undoing escapes does not lead back from: a shell's or SQL's quotes, a form's spaces, a tidied path."""
    found = {secret.replace("'", quote) for quote in ("'", "'\"'\"'", "'\\''", "''")}
    found |= {secret.strip(), secret.replace(" ", "+")}
    if "/" in secret and len(as_path := str(PurePath(secret))) >= _SHORTEST_LINE:
        found.add(as_path)
    return found


def _in_base64(secret: str) -> set[str]:
    """For each offset in the encoded data, the characters that depend on the secret alone."""
    raw = secret.encode("utf-8", "backslashreplace")
    found = {b2a_base64(raw, newline=False)} if len(raw) > 3 else set()
    for offset in range(3):
        encoded = b2a_base64(bytes(offset) + raw)
        found.add(encoded[(0, 2, 3)[offset] : (offset + len(raw)) * 4 // 3])
    texts = {encoded.decode() for encoded in found if len(encoded) >= _SHORTEST_BASE64}
    return texts | {text.replace("+", "-").replace("/", "_") for text in texts}


def _pieces(spelling: str) -> list[str]:
    """The pieces overlap, so that together they become one mask."""
    starts = range(0, len(spelling) - _LONGEST_NEEDLE, _LONGEST_NEEDLE - 1)
    return [*(spelling[start : start + _LONGEST_NEEDLE] for start in starts), spelling[-_LONGEST_NEEDLE:]]


def _fragments(spelling: str) -> Iterator[Span]:
    """The parts by which a secret is known when it is cut short. Hosts and prose are in other texts too."""
    length = len(spelling)
    if origin := re.match(r"\w[\w+]*://[^/]*", spelling):
        if origin.end() + 2 * _FRAGMENT < min(length, _LONGEST_NEEDLE):
            yield 0, origin.end() + 2 * _FRAGMENT
    elif re.search(r"\s", spelling):
        if length > 2 * _FRAGMENT:
            yield 0, 2 * _FRAGMENT
    elif length > _FRAGMENT:
        starts = (*range(0, length - _FRAGMENT, _FRAGMENT), length - _FRAGMENT)
        parts = ((start, start + _FRAGMENT) for start in starts)
        # Padding, such as a row of zeros, says nothing.
        yield from ((start, end) for start, end in parts if len(set(spelling[start:end])) > 3)
    elif length > _SHORTEST_FRAGMENT and is_distinctive(spelling[:_SHORTEST_FRAGMENT]):
        yield 0, _SHORTEST_FRAGMENT


class SecretSearch:
    def __init__(self) -> None:
        self._needles = Needles()
        self._weak: set[str] = set()
        # For each fragment, what comes before it (backwards) and after it in the secrets that have it.
        self._neighbours: dict[str, list[tuple[str, str]]] = {}

    def add(self, secret: str) -> None:
        bare = secret.strip()
        lines = {line for line in map(str.strip, secret.splitlines()) if len(line) >= _SHORTEST_LINE}
        if re.fullmatch(_WEAK, bare):
            self._weak.add(bare)
            secret = bare
        spellings = {secret} | lines
        if len(secret) <= _LONGEST_RESPELT:
            spellings |= _quotings(secret)
            # The secret may itself hold what looks like an escape.
            spellings |= {text for text in map(unescaped, spellings) if len(text.strip()) > 1}
            encoded = _in_base64(bare) | _in_base64(secret)
            spellings |= encoded
            for spelling in {bare, *lines} | {text for text in encoded if len(bare) > _LONGEST_NEEDLE // 2}:
                self._add_fragments(spelling)
        elif sum(map(len, lines)) > len(secret) // 2:
            spellings = lines
        self._needles.add(piece for spelling in spellings for piece in _pieces(spelling))

    def _add_fragments(self, spelling: str) -> None:
        for start, end in _fragments(spelling):
            neighbours = self._neighbours.setdefault(spelling[start:end], [])
            if len(neighbours) < _MOST_NEIGHBOURS:
                before = spelling[max(0, start - _FRAGMENT) : start][::-1]
                neighbours.append((before, spelling[end : end + _LONGEST_NEEDLE]))
            self._needles.add([spelling[start:end]])

    def spans(self, text: str) -> list[Span]:
        found, view = self._spans(text), Unescaped(text)
        if view.text != text:
            found += [
                (view.source(start)[0], view.source(end - 1)[1]) for start, end in self._spans(view.text)
            ]
        return found

    def first_unfinished(self, text: str) -> int:
        """Where an ending starts that more text could turn into a secret, or else the text's length."""
        cut = first_unfinished_escape(text)
        # No escape is anywhere near this many times as long as what it stands for.
        skipped = max(0, cut - 32 * _LONGEST_NEEDLE)
        view = Unescaped(text[skipped:cut])
        if (start := self._needles.first_unfinished(view.text)) < len(view.text):
            cut = skipped + view.source(start)[0]
        # Most texts have no escapes, and need no second look.
        return cut if view.text == text else min(cut, self._needles.first_unfinished(text))

    def _spans(self, text: str) -> list[Span]:
        found, weak = [], []
        for start, needle in self._needles.find(text):
            end = start + len(needle)
            if needle in self._weak:
                weak.append((start, end))
                continue
            found.append((start, end))
            for before, after in self._neighbours.get(needle, ()):
                back = _common_length(before, text[max(0, start - _FRAGMENT) : start][::-1])
                found.append((start - back, end + _common_length(after, text[end : end + len(after)])))
        return found + [span for span in _runs(weak) if _stands_alone(text, *span)] if weak else found


def _common_length(one: str, other: str) -> int:
    if one == other:
        return len(one)
    differences = (at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differences, min(len(one), len(other)))


def _runs(spans: list[Span]) -> list[Span]:
    runs: list[Span] = []
    for start, end in sorted(spans):
        if runs and start <= runs[-1][1]:
            runs[-1] = runs[-1][0], max(end, runs[-1][1])
        else:
            runs.append((start, end))
    return runs


def _stands_alone(text: str, start: int, end: int) -> bool:
    def joins(neighbour: str, edge: str) -> bool:
        return neighbour.isascii() and (neighbour.isdigit() if edge.isdigit() else neighbour.isalpha())

    # As in mysql -proot.
    is_option_value = text[max(0, start - 3) : start].strip() == "-p"
    return (is_option_value or not joins(text[start - 1 : start], text[start])) and not joins(
        text[end : end + 1], text[end - 1]
    )
