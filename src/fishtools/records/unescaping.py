"""A text as it reads with its escapes undone and its colour codes gone, and the way back to the original."""

from __future__ import annotations

import re
from bisect import bisect_right
from functools import cached_property, lru_cache

_HEX = "[0-9a-fA-F]"
_COLOUR = r"\[[0-?]{0,40}[ -/]?[@-~]"
_CONTROLS = "|".join(
    chr(code) for code in (*range(0x20), *range(0x7F, 0xA0)) if chr(code) not in "\t\n\r\x1b"
)
# `re` skips ordinary text only if every branch starts with a literal. One set there makes it five times as slow.
_ESCAPE = re.compile(
    rf"\x1b(?:{_COLOUR}|\(B)?"
    # base64 is often wrapped.
    r"|\r(?:\n(?<=[A-Za-z0-9+/]{60}\r\n))?|\n(?<=[A-Za-z0-9+/]{60}\n)"
    # Errors are often escaped twice, and Markdown, shells and patterns each escape their own choice of marks.
    rf"|\\\\*+(?:(?:u001[bB]|x1[bB]|033){_COLOUR}|u[dD][89abAB]{_HEX}{{2}}\\++u{_HEX}{{4}}|u{_HEX}{{4}}"
    rf"|U00{_HEX}{{6}}|x{_HEX}{{2}}(?:(?<=[c-fC-F].)(?:\\++x[89abAB]{_HEX}){{1,3}})?|[nrt])?"
    rf"|%{_HEX}{{2}}(?:(?<=[c-fC-F].)(?:%[89abAB]{_HEX}){{1,3}})?"
    rf"|&(?:amp|lt|gt|quot|apos|#[0-9]{{1,7}}|#[xX]{_HEX}{{1,6}});|{_CONTROLS}"
)
_UNFINISHED = (
    rf"(?:\x1b(?:\[[0-?]*[ -/]?|\()?|(?:\\+(?:[uUx0]{_HEX}{{0,7}}(?:\[[0-?]*)?)?)+|(?:%{_HEX}{{0,2}})*%{_HEX}?"
    rf"|%[c-fC-F]{_HEX}(?:%[89abAB]{_HEX}){{0,2}}|&#?\w{{0,7}})\Z"
)
_LONGEST_ESCAPE = 48
_LETTERS = {"n": "\n", "r": "\r", "t": "\t"}
_ENTITIES = {"amp": "&", "lt": "<", "gt": ">", "quot": '"', "apos": "'"}


@lru_cache(1024)
def _meaning(escape: str) -> str:
    if escape[0] == "&":
        name = escape[1:-1].lower()
        return _ENTITIES.get(name) or _character(int(name[2:], 16) if name[1] == "x" else int(name[1:]))
    code = escape.replace("\\", "")
    if escape[0] not in "\\%" or not code or "[" in code:
        return ""
    if code[0] in "x%":
        raw = bytes.fromhex(code.replace(code[0], ""))
        text = raw.decode("utf-8", "ignore")
        return text if text.encode() == raw else raw.decode("latin-1")
    if code[0] == "u":
        return bytes.fromhex(code.replace("u", "")).decode("utf-16-be", "surrogatepass")
    return _character(int(code[1:], 16)) if code[0] == "U" else _LETTERS[code]


def _character(code: int) -> str:
    return chr(code) if code <= 0x10FFFF else ""


def unescaped(text: str) -> str:
    return _ESCAPE.sub(lambda match: _meaning(match[0]), text)


def first_unfinished_escape(text: str) -> int:
    """Where an escape starts that more text could lengthen, or else the text's length."""
    if text.endswith("\n"):
        return len(text)
    match = re.compile(_UNFINISHED).search(text, max(0, len(text) - _LONGEST_ESCAPE))
    return match.start() if match else len(text)


class Unescaped:
    def __init__(self, original: str) -> None:
        self._original = original
        self.text = unescaped(original)

    @cached_property
    def _escapes(self) -> list[tuple[int, int, int, int]]:
        """The start and end of each escape: in `text`, then in the original."""
        escapes, shrunk = [(0, 0, 0, 0)], 0
        for match in _ESCAPE.finditer(self._original):
            start, end = match.span()
            length = len(_meaning(match[0]))
            escapes.append((start - shrunk, start - shrunk + length, start, end))
            shrunk += end - start - length
        return escapes

    def source(self, index: int) -> tuple[int, int]:
        """The span of the original that a character of `text` comes from."""
        _, end, *source = self._escapes[bisect_right(self._escapes, index, key=lambda escape: escape[0]) - 1]
        if index < end:
            return source[0], source[1]
        return source[1] + index - end, source[1] + index - end + 1
