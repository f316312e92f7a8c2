"""Finds each `${{ ... }}` in a text, without reading what is inside."""

from __future__ import annotations

import re

from attrs import frozen

from ...errors import Problem, problem

OPENING = "${{"
QUOTED = "|".join(
    (
        r'"""(?:[^"\\]|\\.|"(?!""))*+"""',
        r"'''(?:[^'\\]|\\.|'(?!''))*+'''",
        r'"(?!"")(?:[^"\\]|\\.)*+"',
        r"'(?!'')(?:[^'\\]|\\.)*+'",
    )
)
_TOKEN = re.compile(QUOTED + r"""|["'{}]""", re.DOTALL)


@frozen(slots=False)
class Written:
    """One expression, without the spaces around it. `start` and `end` take in its `${{` and `}}`."""

    text: str
    offset: int
    start: int
    end: int


@frozen(slots=False)
class Located:
    """A problem, and how many characters into the text that was being read it lies."""

    offset: int
    problem: Problem


def scan(text: str) -> list[str | Written] | Located:
    """The literal parts, none of them empty, and the expressions, in order."""
    parts: list[str | Written] = []
    position = 0
    while (start := text.find(OPENING, position)) >= 0:
        source = _source_at(text, start)
        if isinstance(source, Located):
            return source
        parts += [text[position:start], source]
        position = source.end
    return [part for part in (*parts, text[position:]) if part]


def _source_at(text: str, start: int) -> Written | Located:
    first, depth = start + len(OPENING), 0
    for token in _TOKEN.finditer(text, first):
        at = token.start()
        if token[0] in ('"', "'"):
            return Located(at, problem("expression.unclosed-quote", "This quote is never closed"))
        if token[0] == "{":
            depth += 1
        elif token[0] == "}" and depth:
            depth -= 1
        elif text.startswith("}}", at):
            inside = text[first:at]
            return Written(inside.strip(), at - len(inside.lstrip()), start, at + 2)
    unclosed = problem(
        "expression.unclosed",
        'This "${{" has no "}}" to close it',
        hint='For the characters themselves, write ${{ "${{" }}',
    )
    return Located(start, unclosed)
