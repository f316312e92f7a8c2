"""Parses an expression, and tells the habits of other tools from plain slips."""

from __future__ import annotations

import ast
import keyword
import re

from fishtools_sdk.decoding import parse_python

from ....errors import Phrase, Problem, phrase, problem
from ..scanning import QUOTED, Located

MAX_LENGTH = 10_000
MAX_DEPTH = 40

FILTER_HINT = phrase('There are no filters. Call a function or a method: len(x), x.upper(), default(x, "a")')
_QUOTED = re.compile(QUOTED, re.DOTALL)
_KEYWORD_FIELD = re.compile(rf"(?<=[\w\])]\.)(?:{'|'.join(keyword.kwlist)})\b")
_HYPHENED_STEP = re.compile(r"(?<![\w.])steps\.(\w+(?:-\w+)+)")
_HABITS = (
    (r"\$\{\{", phrase("This is an expression already. Leave out the ${{ and }}")),
    (r"^\s*\{\{", phrase("Write ${{ x }} in a text, and only x where an expression is expected")),
    (r"\$\{?\w", phrase("Write a name without $, such as inputs.name or env.HOME")),
    (r"&&", phrase('Write "and"')),
    (r"\|\|", phrase('Write "or". For a value that may be missing, write default(x, "a")')),
    (r"[=!]==", phrase('Write "==" or "!="')),
    (r"!(?!=)", phrase('Write "not x"')),
    (r"\?[?.]", phrase('For a value that may be missing, write default(x, "a")')),
    (r"\?", phrase("Write A if CONDITION else B")),
    (r"\|", FILTER_HINT),
    (r"=~", phrase("Write match(PATTERN, TEXT)")),
    (r"~", phrase('Join texts with "+" or an f-string')),
    (r"=>", phrase("Write lambda x: x.name, or a comprehension: [x.name for x in items]")),
    (r"\s-(?:eq|ne|lt|le|gt|ge)\s", phrase("Compare with ==, !=, <, <=, > or >=")),
    (r"(?<=[^\W\d]|[\])])\.\d", phrase("Write an index in brackets: files[0]")),
    (r"\.\*", phrase("Write a comprehension: [x.name for x in items]")),
    (r"(?<![=!<>])=(?!=)", phrase('Compare with "=="')),
)


class Text:
    """A source, and the way from Python's positions, which count bytes, back to its characters."""

    def __init__(self, source: str) -> None:
        self.source = source
        self.indent = len(source) - len(source.lstrip())
        rest = source[self.indent :]
        self._offsets = None if rest.isascii() else _character_offsets(rest)

    def span(self, node: ast.expr | ast.keyword | ast.arg) -> tuple[int, int]:
        start, end = node.col_offset, node.end_col_offset or 0
        if self._offsets:
            start, end = (self._offsets[min(at, len(self._offsets) - 1)] for at in (start, end))
        return start + self.indent, end + self.indent

    def of(self, node: ast.expr) -> str:
        return self.source[slice(*self.span(node))]

    def field(self, node: ast.Attribute) -> str:
        """As it was written: the parser gets a stand-in for a keyword, and normalises other names."""
        return self.of(node).rpartition(".")[2].strip()


def _character_offsets(text: str) -> list[int]:
    return [at for at, character in enumerate(text) for _ in character.encode("utf-8", "replace")] + [
        len(text)
    ]


def hyphen_problem(owner: str, name: str) -> Problem:
    hint = phrase('Write {owner}["{name}"]', owner=owner, name=name)
    return problem("expression.hyphen", 'The hyphen in "{name}" is read as a minus', hint=hint, name=name)


def parse(source: str) -> ast.expr | Located:
    if not source.strip():
        return Located(0, problem("expression.empty", "The expression is empty"))
    if len(source) > MAX_LENGTH:
        long = problem(
            "expression.too-long", "An expression has at most {limit} characters", limit=MAX_LENGTH
        )
        return Located(0, long)
    # The code with its texts blanked, and everything at the offset that it has in the source.
    code = _QUOTED.sub(lambda text: '"' + " " * (len(text[0]) - 2) + '"', source)
    if step := _HYPHENED_STEP.search(code):
        return Located(step.start(1), hyphen_problem("steps", step[1]))
    if "#" in code:
        return _syntax(code.index("#"), phrase("it can hold no comment"))
    characters = list(source)
    for field in _KEYWORD_FIELD.finditer(code):
        characters[field.start()] = "_"
    for line_break in re.finditer(r"[\r\n]", source):
        if code[line_break.start()] == " ":
            return _syntax(line_break.start(), phrase("a quoted text has a line break"), phrase(r"Write \n"))
        characters[line_break.start()] = " "
    line = "".join(characters).lstrip()
    try:
        tree: ast.expr = parse_python(line, "eval").body
    except SyntaxError as error:
        for pattern, hint in _HABITS:
            if habit := re.search(pattern, code):
                return _syntax(habit.start(), error.msg.partition(". ")[0], hint)
        at = len(source) - len(line) + error.offset - 1 if error.offset else len(source)
        return _syntax(max(0, min(at, len(source))), error.msg)
    except ValueError:
        return _syntax(0, phrase("it has a character that is not text"))
    except (RecursionError, MemoryError):
        return Located(0, too_deep())
    if isinstance(tree, ast.Set) and isinstance(tree.elts[0], ast.Set):
        return _syntax(source.index("{"), phrase("these braces are another tool's"), _HABITS[1][1])
    return tree


def too_deep() -> Problem:
    return problem(
        "expression.too-deep",
        "The expression is nested deeper than the limit of {limit}",
        hint='Work out a part of it under "vars"',
        limit=MAX_DEPTH,
    )


def _syntax(offset: int, reason: str, hint: Phrase | str = "") -> Located:
    return Located(
        offset, problem("expression.syntax", "This is no expression: {reason}", hint=hint, reason=reason)
    )
