"""Keeps secrets out of what is written and shown."""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from pathlib import PurePath
from typing import Any
from urllib.parse import quote, quote_plus

from .needles import Needles

MASK = "***"
# A line of a multi-line secret is masked alone too, unless it is so short that it says nothing.
_SHORTEST_LINE = 8


class Masked(str):
    """A recorded value that had a secret taken out. It must never reach a step."""

    __slots__ = ()


def _spellings(secret: str) -> set[str]:
    lines = [line.strip() for line in secret.splitlines()]
    whole = {secret, secret.strip(), secret.replace("\n", "\r\n")}
    if "/" in secret and len(as_path := str(PurePath(secret))) >= _SHORTEST_LINE:
        whole.add(as_path)
    raw = secret.encode("utf-8", "backslashreplace")
    escaped = {
        json.dumps(secret)[1:-1],
        json.dumps(secret)[1:-1].replace("/", "\\/"),
        json.dumps(secret, ensure_ascii=False)[1:-1],
        repr(secret)[1:-1],
        repr(raw)[2:-1],
    }
    # A repr chooses its quotes by the text around the secret, and errors are often escaped twice.
    escaped |= {repr(secret + '"')[1:-2], repr(raw + b'"')[2:-2]}
    escaped |= {text.replace("\\", "\\\\").replace('"', quote) for text in escaped for quote in ('"', '\\"')}
    in_shell = {secret.replace("'", "'\"'\"'"), secret.replace("'", "'\\''"), secret.replace("'", "''")}
    in_html = secret.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    in_markup = {in_html, in_html.replace('"', "&quot;").replace("'", "&#x27;")}
    in_urls = {quote(raw), quote(raw, safe=""), quote_plus(raw), quote(raw, safe="!*'()")}
    in_urls |= {_lower_escapes(text) for text in in_urls}
    long_lines = {line for line in lines if len(line) >= _SHORTEST_LINE}
    return (whole | escaped | in_shell | in_markup | in_urls | long_lines) - {""}


def _lower_escapes(text: str) -> str:
    first, *rest = text.split("%")
    return "%".join([first, *(part[:2].lower() + part[2:] for part in rest)])


class Masker:
    def __init__(self) -> None:
        self.secrets: set[str] = set()
        self.spellings = Needles()
        self._punctuated = Needles()
        self._numbers: set[float] = set()
        # Whether there is anything to look for.
        self.active = False
        self.on_active: Callable[[], object] = lambda: None

    def add(self, value: Any) -> None:
        """Mask a secret from now on: text, a number, or everything inside a list or mapping."""
        if isinstance(value, dict | list):
            for item in value.values() if isinstance(value, dict) else value:
                self.add(item)
        elif type(value) in (int, float):
            self._numbers.add(value)
            self.add(str(value))
        elif isinstance(value, str) and value.strip() and value not in self.secrets:
            self.secrets.add(value)
            self.spellings.add(_spellings(str.__str__(value)))
            if not value.isalnum() and (bare := value.replace("\\", "")):
                self._punctuated.add([bare])
            self.active = True
            self.on_active()

    def spans(self, text: str) -> list[tuple[int, int]]:
        found = [(start, start + len(spelling)) for start, spelling in self.spellings.find(text)]
        if "\\" in text:
            # Markdown, shells and regular expressions each put backslashes before their own choice of marks.
            for secret in {secret for _, secret in self._punctuated.find(text.replace("\\", ""))}:
                found += [match.span() for match in re.finditer(r"\\*+".join(map(re.escape, secret)), text)]
        return found

    def text(self, text: str) -> str:
        spans = self.spans(text)
        return _covered(text, spans) if spans else text

    def data(self, value: Any, path: str, altered: list[str]) -> Any:
        """A masked copy. Keys stay, and the path of each changed value is added to `altered`."""
        kind = type(value)
        if kind is dict:
            return {key: self.data(item, f"{path}.{key}", altered) for key, item in value.items()}
        if kind is list:
            return [self.data(item, f"{path}.{index}", altered) for index, item in enumerate(value)]
        masked = self.text(value) if kind is str else value
        if kind in (int, float) and value in self._numbers:
            masked = MASK
        if masked is not value or kind is Masked:
            altered.append(path)
        return masked


def _covered(text: str, spans: list[tuple[int, int]]) -> str:
    """Overlapping secrets become one mask, so no part of either shows."""
    pieces, shown_from = [], 0
    for start, end in sorted(spans):
        if start >= shown_from:
            pieces += [text[shown_from:start], MASK]
        shown_from = max(shown_from, end)
    return "".join(pieces) + text[shown_from:]


class StreamMasker:
    """Masks text that arrives in pieces, by holding back an ending that may be the start of a secret."""

    def __init__(self, masker: Masker) -> None:
        self._masker = masker
        self._held = ""
        # How much of the held text belongs to a secret that began before it.
        self._covered = 0

    def feed(self, text: str, *, last: bool = False) -> tuple[str, bool]:
        """The text that is safe to log now, and whether it was altered."""
        if not self._masker.active:
            return text, False
        text = self._held + text
        cut = len(text) if last else self._first_unfinished(text)
        spans = self._masker.spans(text) + ([(0, self._covered)] if self._covered else [])
        begun = [(start, end) for start, end in spans if start < cut]
        self._held = text[cut:]
        if cut:
            self._covered = max((end - cut for _, end in begun if end > cut), default=0)
        return _covered(text[:cut], begun), bool(begun)

    def _first_unfinished(self, text: str) -> int:
        cut = len(text)
        for spelling in self._masker.spellings.all:
            start = text.find(spelling[0], max(0, len(text) - len(spelling) + 1), cut)
            while start >= 0 and not spelling.startswith(text[start:]):
                start = text.find(spelling[0], start + 1, cut)
            if start >= 0:
                cut = start
        return cut
