"""Reads `${{ }}` into the tree that the structured bindings are read into. A file without one never imports this."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection

from attrs import frozen

from fishtools_sdk.credentials import credentials_in
from fishtools_sdk.words import phrase

from ...documents.nodes import Scalar
from ...errors import Problem, problem
from ...schema.shape import ANY, Shape
from ..expressions.check.checking import Checked, check
from ..expressions.scanning import Located, Written, scan
from ..language.computed import Computed
from ..language.refs import Ref
from ..language.templates import Expression
from .source import Source
from .visibility import Visibility

_ARITHMETIC = re.compile(r"[-+*/%]")
_TEXT = Shape.of_type("string")


@frozen
class ReadExpression:
    """One expression as a node of the plan. `checked` is None if it was refused."""

    node: Expression
    shape: Shape
    offset: int
    checked: Checked | None


@frozen
class _Scope:
    visible: Visibility
    line: int

    def shape_of(self, root: tuple[str, ...], /) -> Shape | Problem:
        return self.visible.shape_of(root, self.line)

    @property
    def step_ids(self) -> Collection[str]:
        return self.visible.step_ids


def split(node: Scalar, source: Source, *, bare: bool) -> list[str | Written] | None:
    """A scalar's literal parts and expressions, or None after reporting its fault."""
    if bare and (source.version == 1 or "${{" not in node.text):
        return [Written(node.text.strip(), len(node.text) - len(node.text.lstrip()), 0, len(node.text))]
    if isinstance(parts := scan(node.text), Located):
        source.report_at(node, parts.offset, parts.problem)
        return None
    return parts


def read(
    node: Scalar, written: Written, expected: Shape, source: Source, visible: Visibility
) -> ReadExpression:
    checked = check(written.text, _Scope(visible, node.line), expected)
    for found in checked.problems:
        source.report_at(node, written.offset + found.offset, found.problem)
    if checked.program is None:
        return ReadExpression(_Refused(written.text), ANY, written.start, None)
    if reference := checked.reference:
        return ReadExpression(Ref(reference.path, reference.default), checked.shape, written.start, checked)
    kinds = checked.shape.types or frozenset(["any"])
    is_made = kinds <= {"boolean"} or (
        kinds <= {"integer", "number"} and bool(_ARITHMETIC.search(written.text))
    )
    return ReadExpression(
        Computed(checked.program, _sources(checked), not is_made), checked.shape, written.start, checked
    )


def _sources(checked: Checked) -> tuple[tuple[str, ...], ...]:
    """A list that is only gone through counts by the fields that are read of its items."""
    paths = Counter(read.path for read in checked.reads)
    gone_through = {path[:at] for path in paths for at, key in enumerate(path) if key == "*"}
    whole = {read.path for read in checked.reads if read.in_text or read.is_passed_on}
    return tuple(
        path for path, count in paths.items() if path not in gone_through or count > 1 or path in whole
    )


@frozen
class _Refused(Expression):
    """Stands for an expression that the check has refused, so that a draft can still be described."""

    written: str

    def source(self) -> str:
        return self.written

    def text(self) -> str:
        return self.written


def credentials_among(parts: list[str], reads: list[ReadExpression]) -> list[ReadExpression]:
    """The values that a script's own text shows to be secrets, as `PGPASSWORD=` does.

    A record has the values apart from the text, where masking could not tell.
    """
    # Like a token, but before an @ like a name, since there a user is as likely as a token.
    marks = [
        "fst"
        + "".join(chr(ord("a") + int(digit)) for digit in f"{at:06}")
        + ("" if after[:1] == "@" else "7X")
        for at, after in enumerate(parts[1:])
    ]
    script = "".join(part + mark for part, mark in zip(parts, [*marks, ""], strict=True))
    secret = {mark for found in credentials_in(script) for mark in re.findall("fst[a-j]{6}", found.secret)}
    return [
        read
        for read, mark in zip(reads, marks, strict=True)
        if mark.removesuffix("7X") in secret and read.shape.may_fit(_TEXT) and not read.shape.is_path
    ]


def refuse_holes(
    node: Scalar, parts: list[str], reads: list[ReadExpression], dialect: str, source: Source
) -> None:
    """Report each value of a script that could not be kept from becoming code."""
    from fishtools_sdk.scripts import dialect_of, find_holes

    for hole, value in zip(find_holes(parts, dialect_of(dialect)), reads, strict=False):
        if hole.place == "refused":
            fault = problem("script.value", "this value {fault}", fault=hole.problem, hint=hole.hint)
            source.report_at(node, value.offset, fault)
        elif hole.place in ("word", "integer") and value.shape.types == frozenset(["array"]):
            hint = phrase("Join its items, or set it apart with spaces.")
            source.report_at(
                node,
                value.offset,
                problem("script.list", "this value is a list, where only one word can stand", hint=hint),
            )
