"""Paths inside JSON values, when the files that they name are somewhere else: on a worker, or in a resumed run."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any


def rewritten(value: Any, rewrite: Callable[[str], str], *, keys: bool = True) -> Any:
    """A copy with each text rewritten. A text keeps its class, which may say that it is masked."""
    if type(value) is dict:
        return {
            rewrite(key) if keys else key: rewritten(item, rewrite, keys=keys) for key, item in value.items()
        }
    if type(value) in (list, tuple):
        return [rewritten(item, rewrite, keys=keys) for item in value]
    if isinstance(value, str) and (text := rewrite(value)) != value:
        return type(value)(text)
    return value


def path_pattern(paths: Iterable[str]) -> re.Pattern[str]:
    """Finds these paths in text, also as the start of a deeper one, but not inside another name."""
    choices = "|".join(map(re.escape, sorted(paths, key=len, reverse=True))) or "(?!)"
    return re.compile(rf"(?<![\w.])(?:{choices})(?![\w-]|\.\w)")


def with_paths(value: Any, moves: Mapping[str, str]) -> Any:
    """Moves each path wherever it stands, since a command line must also find the file on a worker."""
    pattern = path_pattern(moves)
    return rewritten(value, lambda text: pattern.sub(lambda found: moves[found[0]], text))


def with_folder(value: Any, old: str, new: str) -> Any:
    """Moves only the values that are a path in the folder. Other recorded text stays as it was written."""

    def moved(text: str) -> str:
        is_inside = text.startswith(old) and text[len(old) : len(old) + 1] in ("", "/", os.sep)
        return new + text[len(old) :] if is_inside else text

    return rewritten(value, moved, keys=False)
