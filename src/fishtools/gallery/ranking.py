"""Ranks entries for a request, by the rarity of the words that they share."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..cache import digest
from .entries import Searchable
from .words import is_ideographic, request_words, terms_of, vocabulary

# For each term, the entries that hold it, with its weight in each.
Index = dict[str, dict[int, float]]

_LONGEST_FIELD = 2000
# What a word counts for when it is not found as it was typed.
_SYNONYM, _TYPO, _PREFIX, _LONE_CHARACTER = 0.75, 0.8, 0.6, 0.25


@functools.cache
def vocabulary_key() -> str:
    """Changes with all that decides how an index is made."""
    files = sorted(path for path in Path(__file__).parent.iterdir() if path.is_file())
    return digest(*(f"{path.name} {path.stat().st_size} {path.stat().st_mtime_ns}" for path in files))


def _weighted_texts(entry: Searchable) -> list[tuple[str, float]]:
    return [
        (entry["name"], 3),
        (entry["title"], 3),
        (", ".join(entry["tags"]), 2.5),
        (entry["description"], 1),
    ]


def build_index(entries: Sequence[Searchable]) -> Index:
    index: Index = {}
    for at, entry in enumerate(entries):
        weights: dict[str, float] = {}
        for text, weight in _weighted_texts(entry):
            terms = dict.fromkeys(terms_of(text[:_LONGEST_FIELD]))
            for term in terms:
                weights[term] = weights.get(term, 0) + weight / (1 + len(terms) / 40)
        for term, weight in weights.items():
            # As in BM25, saying a word again adds less and less.
            index.setdefault(term, {})[at] = weight / (weight + 1.5)
        index.setdefault(_whole(entry["name"]), {})[at] = 1.0
    index[""] = {len(entries): 0}
    return index


def _whole(name: str) -> str:
    return "=" + name.strip().casefold()


def rank(index: Index, text: str) -> list[tuple[int, float]]:
    """The position and score of each entry that matches, best first."""
    [count] = index[""]
    scores: dict[int, float] = {}
    matched: dict[int, int] = {}
    words = request_words(text)
    for word in words:
        best: dict[int, float] = {}
        for term, likeness in _readings(index, word, is_last=word == words[-1]).items():
            holders = index.get(term, {})
            worth = likeness * math.log(1 + (count - len(holders) + 0.5) / (len(holders) + 0.5))
            for at, weight in holders.items():
                best[at] = max(best.get(at, 0), worth * weight)
        for at, score in best.items():
            scores[at] = scores.get(at, 0) + score
            matched[at] = matched.get(at, 0) + 1
    # An entry that answers more of the request wins over one that answers a part of it well.
    scores = {at: score * math.sqrt(matched[at] / len(words)) for at, score in scores.items()}
    top = max(scores.values(), default=0)
    scores |= dict.fromkeys(index.get(_whole(text), ()), top + 1)
    return sorted(scores.items(), key=lambda pair: (-pair[1], pair[0]))


def _readings(index: Index, word: str, *, is_last: bool) -> dict[str, float]:
    """The terms that a word may stand for, each with how much it counts."""
    synonyms = vocabulary()
    spellings = {word: 1.0}
    if is_ideographic(word):
        spellings[word] = _LONE_CHARACTER if len(word) == 1 and word not in synonyms else 1.0
    else:
        is_known = word in index or word in synonyms
        if len(word) > 1 and (is_last or not is_known):
            longer = [term for term in (*index, *synonyms) if term.startswith(word) and term != word]
            spellings |= dict.fromkeys(sorted(longer, key=len)[:20], _PREFIX / (1 + is_known))
        if not is_known:
            for term in _near(word, (*index, *synonyms)):
                # A short word with one other letter, as "pick" beside "pack", is more often another word.
                is_doubtful = len(term) == len(word) <= 5 and sorted(term) != sorted(word)
                spellings[term] = _TYPO / (1 + is_doubtful)
    readings = dict(spellings)
    for spelling, likeness in spellings.items():
        for synonym in synonyms.get(spelling, ()):
            readings[synonym] = max(readings.get(synonym, 0), likeness * _SYNONYM)
    return readings


def _near(word: str, terms: Sequence[str]) -> Iterator[str]:
    """Terms that one slip of the hand, or two in a long word, would turn into this word."""
    if len(word) < 3 or not word.isalpha():
        return
    allowed, letters = 1 + (len(word) >= 8), set(word)
    for term in terms:
        if abs(len(term) - len(word)) > allowed or term[:1] == "=" or len(letters - set(term)) > allowed:
            continue
        # Nearly every short word is one letter from another, so there only a swap counts.
        if (len(word) > 3 or sorted(term) == sorted(word)) and _within(word, term, allowed):
            yield term


def _within(left: str, right: str, slips: int) -> bool:
    """A slip is a letter added, dropped or changed, or two neighbours swapped."""
    same = next((at for at, (a, b) in enumerate(zip(left, right, strict=False)) if a != b), None)
    if same is None:
        return abs(len(left) - len(right)) <= slips
    left, right = left[same:], right[same:]
    skips = [(1, 1), (1, 0), (0, 1), *([(2, 2)] if left[:2] == right[1::-1] else [])]
    return slips > 0 and any(_within(left[a:], right[b:], slips - 1) for a, b in skips)
