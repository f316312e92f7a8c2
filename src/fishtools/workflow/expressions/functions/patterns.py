"""Regular expressions: Python's syntax, run by the `regex` library, which unlike `re` can be stopped."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache
from math import prod
from typing import Any

from fishtools_sdk.decoding import without_warnings
from fishtools_sdk.words import phrase

from ..budget import ITEM, Budget, Fault, OutOfTime

MAX_LENGTH = 2000
# `regex` writes out the least count of each repeat while it compiles, and no timeout covers that.
MAX_UNROLLED = 200_000


def flaw_in(pattern: str) -> str | None:
    """Why a pattern cannot be used, without quoting it."""
    if len(pattern) > MAX_LENGTH:
        return phrase(
            "the pattern is longer than the limit of {max_length} characters", max_length=MAX_LENGTH
        )
    try:
        with without_warnings():
            flags = re.compile(pattern).flags
    except re.error as error:
        return phrase("the pattern is no regular expression, from character {pos}", pos=(error.pos or 0) + 1)
    except (OverflowError, RecursionError, ValueError):
        return phrase("the pattern is no regular expression")
    is_verbose = flags & re.VERBOSE or re.search(r"\(\?[a-zA-Z]*x", pattern)
    if is_verbose and "#" in pattern:
        return phrase("the pattern may have no comments")
    bare = re.sub(r"\s", "", pattern) if is_verbose else pattern
    # Only a group's repeat can multiply another. This takes them all as nested, which is the worst case.
    of_groups = prod(int(least or 1) + 1 for least in re.findall(r"\)(?:\{(\d+)|\+)", bare))
    if of_groups * (len(bare) + sum(map(int, re.findall(r"(?<!\))\{(\d+)", bare)))) > MAX_UNROLLED:
        return phrase("the pattern repeats too much")
    return None


@lru_cache(maxsize=32)
def _compiled(pattern: str) -> Any:
    import regex

    if flaw := flaw_in(pattern):
        raise Fault(flaw)
    try:
        return regex.compile(pattern, regex.VERSION0, cache_pattern=False)
    except (regex.error, RecursionError):
        raise Fault(phrase("the pattern is no regular expression")) from None


def _matches(budget: Budget, pattern: str, text: str) -> Iterator[Any]:
    try:
        yield from _compiled(pattern).finditer(text, timeout=budget.seconds_left())
    except TimeoutError:
        raise OutOfTime from None
    except MemoryError:
        raise Fault(phrase("the pattern needs too much memory for this text")) from None


def match(budget: Budget, pattern: str, text: str) -> bool:
    return next(_matches(budget, pattern, text), None) is not None


def capture(budget: Budget, pattern: str, text: str) -> list[str | None] | None:
    if (found := next(_matches(budget, pattern, text), None)) is None:
        return None
    return [budget.made(found[group]) for group in range(1, found.re.groups + 1)]


def find_all(budget: Budget, pattern: str, text: str) -> list[str]:
    texts = []
    for found in _matches(budget, pattern, text):
        texts.append(budget.made(found[min(found.re.groups, 1)] or ""))
        budget.allow(ITEM * len(texts))
    return texts
