"""Keeps secrets out of what is written and shown."""

from __future__ import annotations

import json
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from fishtools_sdk.credentials import (
    can_be_secret,
    credentials_in,
    first_unfinished_credential,
    is_distinctive,
    is_secret_name,
    may_hold_secrets,
)
from fishtools_sdk.words import Phrase, rewritten

from ..large_values import LargeValue, LargeValues
from ..values import encode

if TYPE_CHECKING:
    from .secret_search import SecretSearch, Span

MASK = "***"
# Past this many, as in a table of passwords, what is recognised is masked only where it is recognised.
_MOST_RECOGNISED = 1000
# The types that a question's field can have.
_FIELD_TYPES = ("string", "integer", "number", "boolean", "path", "secret")
# How much of what a stream has let go can still belong to a secret that is yet to be found.
_CONTEXT = 320


class Masked(str):
    """A recorded value that had a secret taken out. It must never reach a step."""

    __slots__ = ()


def _is_telling(text: str) -> bool:
    """Whether a value that nobody declared secret can be masked in all texts without eating ordinary words."""
    return is_distinctive(text) or (len(text) >= 6 and not text.isalpha() and not text.isdigit())


def _leaves(value: Any, key: str = "", depth: int = 0) -> Iterator[tuple[str, int, Any]]:
    """Each scalar of a JSON value, after its nearest key and its depth."""
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _leaves(item, name, depth + 1)
    elif isinstance(value, list):
        for item in value:
            yield from _leaves(item, key, depth + 1)
    else:
        yield key, depth, value


def _parts(secret: str) -> Iterator[str]:
    """The secrets inside one: a JSON document's fields, a URL's password, what follows "Bearer"."""
    yield from (found.secret for found in credentials_in(secret) if _is_telling(found.secret))
    if header := re.fullmatch(r"(?i)(?:bearer|basic|token) +(\S{6,})\s*", secret):
        yield header[1]
    if secret.lstrip()[:1] in ("{", "["):
        with suppress(ValueError, RecursionError):
            for key, _, field in _leaves(json.loads(secret)):
                if type(field) is str and (_is_telling(field) or is_secret_name(key)):
                    yield field


class Masker:
    def __init__(self) -> None:
        self.secrets: set[str] = set()
        self._search: SecretSearch | None = None
        self._numbers: set[float] = set()
        self._recognised = 0
        self._lock = threading.RLock()
        # The names of steps, inputs and outputs. They stay whole, even if a secret is the same word.
        self.names: set[str] = set()
        # Whether there is anything to look for.
        self.active = False
        self.on_secret: Callable[[str], object] = lambda secret: None
        # Each large value is searched once, and again only when another secret is known.
        self.large = LargeValues()

    def add(self, value: Any) -> None:
        """Mask a secret from now on: text, a number, or everything inside a list or mapping."""
        if isinstance(value, dict | list):
            for item in value.values() if isinstance(value, dict) else value:
                self.add(item)
        elif type(value) in (int, float):
            self._numbers.add(value)
            self.add(str(value))
        elif isinstance(value, str) and value.strip() and value not in self.secrets:
            from .secret_search import SecretSearch

            secret = str.__str__(value)
            with self._lock:
                self._search = self._search or SecretSearch()
                # What was recorded before this was known may have another secret taken out of it already.
                in_part = covered(secret, self._search.spans(secret))
                if in_part != secret and is_distinctive(in_part.replace(MASK, "")):
                    self._search.add(in_part)
                self._search.add(secret)
                self.secrets.add(value)
            for part in _parts(secret):
                self.add(part)
            self.active = True
            self.on_secret(secret)

    def recognise(self, secret: str, *, sure: bool = False) -> None:
        """Take a value that looks like a secret for one. Unless `sure`, not if that would eat ordinary text."""
        if (
            self._recognised < _MOST_RECOGNISED
            and (sure or _is_telling(secret))
            and secret not in self.secrets
        ):
            self._recognised += 1
            self.add(secret)

    def add_output(self, output: Any) -> None:
        """Mask those values of a secret step's output that say something: a 0 or a nested "ok" does not."""
        for _, depth, value in _leaves(output):
            shortest = 6 if type(value) is not str else 1 if depth == 1 else 4
            if len(str(value)) >= shortest:
                self.add(value)

    def spans(self, text: str, *, complete_to: int | None = None) -> list[Span]:
        """Where the secrets are. What ends after `complete_to` may be cut short, so it teaches nothing."""
        found = []
        for start, end, secret in credentials_in(text):
            found.append((start, end))
            if complete_to is None or end <= complete_to:
                self.recognise(text[start:end])
                self.recognise(secret)
        return found + self._search.spans(text) if self._search else found

    def first_unfinished(self, text: str) -> int:
        """Where an ending starts that more text could turn into a secret, or else the text's length."""
        cut = first_unfinished_credential(text)
        return min(cut, self._search.first_unfinished(text)) if self._search else cut

    def text(self, text: str) -> str:
        if not (spans := self.spans(text)):
            return text
        return rewritten(text, self._plain_text) if type(text) is Phrase else covered(text, spans)

    def _plain_text(self, text: str) -> str:
        return covered(text, self.spans(text))

    def data(self, value: Any, path: str, altered: list[str]) -> Any:
        """The value, masked. `altered` gets the path of each changed value, or of a changed key's mapping."""
        kind = type(value)
        if kind is dict:
            return self._mapping(value, path, altered)
        if kind is list:
            return [self.data(item, f"{path}.{index}", altered) for index, item in enumerate(value)]
        masked = self.text(value) if kind is str or kind is Phrase else value
        if kind in (int, float) and value in self._numbers:
            masked = MASK
        if masked is not value or kind is Masked:
            altered.append(path)
        return masked

    def _mapping(self, mapping: dict[str, Any], path: str, altered: list[str]) -> dict[str, Any]:
        masked: dict[str, Any] = {}
        has_fields = "." not in path
        for key, item in mapping.items():
            shown = self._key(key, is_field=has_fields)
            if MASK in shown:
                altered.append(path)
                if shown != key and (shown in masked or shown in mapping):
                    shown = f"{shown} ({len(masked) + 1})"
            if type(item) is str and is_secret_name(key) and self._is_named(key, item, path):
                masked[shown] = MASK
                altered.append(f"{path}.{shown}")
            elif has_fields and (large := self.large.known.get(id(item))):
                masked[shown] = self._large(large, f"{path}.{shown}", altered)
            elif has_fields and type(item) in (dict, list) and self._is_clean(encode(item)):
                masked[shown] = item
            else:
                masked[shown] = self.data(item, f"{path}.{shown}", altered)
        return masked

    def _large(self, large: LargeValue, path: str, altered: list[str]) -> Any:
        known, before = len(self.secrets) + len(self._numbers), len(altered)
        if large.clean_with == known:
            return large.value
        encoded = large.json.decode()
        if not (self._is_clean(encoded) if known else not may_hold_secrets(encoded)):
            masked = self.data(large.value, path, altered)
            if len(altered) > before:
                return masked
            # More is taken for a secret in an input than elsewhere.
            if not path.startswith("input"):
                return large.value
        large.clean_with = known
        return large.value

    def _is_clean(self, encoded: str) -> bool:
        """One search of a table's JSON is far faster than one of each cell. Without escapes, it finds the same."""
        if self._numbers or "\\" in encoded or MASK in encoded or may_hold_secrets(encoded):
            return False
        return not (self._search and self._search.spans(encoded))

    def _key(self, key: str, *, is_field: bool) -> str:
        if is_field and key.replace("_", "").isalpha() and not is_distinctive(key.replace("_", "")):
            self.names.add(key)
        return key if key in self.names else self.text(key)

    def _is_named(self, name: str, text: str, path: str) -> bool:
        """Whether the text under a secret's name is one. A "token" may well be a piece of a word."""
        is_input = path.startswith("input")
        if not can_be_secret(text):
            return False
        if not is_input and (not _is_telling(text) or (name == "token" and not re.search(r"\d|.{16}", text))):
            return False
        # Among a question's fields, `password: secret` names a type.
        is_plain_word = name == "token" or (path == "input.fields" and text in _FIELD_TYPES)
        self.recognise(text, sure=is_input and not is_plain_word)
        return True


def covered(text: str, spans: list[Span], *, continued: bool = False) -> str:
    """Overlapping secrets become one mask, so no part of either shows.

    A span may start before the text. `continued` says that its mask has been written then.
    """
    pieces: list[str] = []
    shown_from = 0
    for start, end in sorted(spans):
        if start >= shown_from or not (pieces or continued):
            pieces += [text[shown_from : max(start, 0)], MASK]
        shown_from = max(shown_from, end)
    return "".join(pieces) + text[shown_from:]


class StreamMasker:
    """Masks text that arrives in pieces, by holding back an ending that may be the start of a secret."""

    def __init__(self, masker: Masker) -> None:
        self._masker = masker
        self._context = self.held = ""
        # How much of the held text belongs to a secret that began before it.
        self._covered = 0
        self._ends_in_mask = False

    def feed(self, text: str, *, last: bool = False) -> tuple[str, bool]:
        """The text that is safe to log now, and whether it was altered."""
        text, spans = self.release(text, last=last)
        if not text:
            return "", False
        continued, self._ends_in_mask = self._ends_in_mask, any(end >= len(text) for _, end in spans)
        return covered(text, spans, continued=continued), bool(spans)

    def release(self, text: str, *, last: bool = False) -> tuple[str, list[Span]]:
        """The text that need not be held back any longer, unmasked, and the secrets that reach into it."""
        begin, text = len(self._context), self._context + self.held + text
        cut = len(text) if last else max(begin, self._masker.first_unfinished(text))
        self._context, self.held = text[max(0, cut - _CONTEXT) : cut], text[cut:]
        if cut == begin:
            return "", []
        spans = [*self._masker.spans(text, complete_to=cut), (begin - 1, begin + self._covered)]
        begun = [(start - begin, end - begin) for start, end in spans if start < cut and end > begin]
        self._covered = max([0, *(end + begin - cut for _, end in begun)])
        return text[begin:cut], begun
