"""Judges conditions. Where the answer would turn on an accident of spelling, the step fails instead."""

from __future__ import annotations

import re
from typing import Any

from fishtools_sdk._process import without_final_break

from ...errors import Failure
from ...values import in_words, kind_of, same
from .bindings import ORDERINGS, LeftOut, Missing, Names, resolve
from .plan import AllOf, AnyOf, Compare, Condition, Format, Not, Ref, Template

_NUMERAL = re.compile(r"[-+]?[0-9]{1,100}(?:\.[0-9]{1,100})?(?:[eE][-+]?[0-9]{1,3})?")
_VERSION = re.compile(r"v?([0-9]{1,100}(?:\.[0-9]{1,100}){0,8})")


def holds(condition: Condition, names: Names) -> bool:
    match condition:
        case AllOf(conditions):
            return all(holds(part, names) for part in conditions)
        case AnyOf(conditions):
            return any(holds(part, names) for part in conditions)
        case Not(inner):
            return not holds(inner, names)
        case Compare(left, "exists", expected):
            try:
                resolve(left, names)
            except (Missing, LeftOut):
                return not expected
            return bool(expected)
        case Compare():
            return _judge(condition, names)


def _judge(comparison: Compare, names: Names) -> bool:
    op, sides = comparison.op, []
    for template in (comparison.left, comparison.right):
        try:
            sides.append(resolve(template, names))
        except Missing as missing:
            if op == "ne" and _reads_allowed_failure(template, names):
                # False would read as "it is equal": an exit code of 0, from a program that timed out.
                hint = 'Ask for the step\'s status first, or give the reference a "default"'
                raise Failure(f'"ne" has no answer: {missing}. {hint}') from None
            return False
    left, right = sides
    answer = _compare(left, op, right)
    is_meant = _ends_in_break(comparison.left) or _ends_in_break(comparison.right)
    if not is_meant and _compare(_trimmed(left), op, _trimmed(right)) != answer:
        raise Failure(
            f'The answer of "{op}" turns only on a final line break. For a program\'s output without it, '
            'give its step "parse: text" and read output.value'
        )
    if op in ORDERINGS and type(left) is str and type(right) is str:
        _refuse_misordered_numbers(left.strip(), op, right.strip(), answer)
    return answer


def _reads_allowed_failure(template: Template, names: Names) -> bool:
    is_step = type(template) is Ref and template.path[0] == "steps"
    return is_step and "allowed" in names["steps"].get(template.path[1], ())


def _ends_in_break(template: Template) -> bool:
    """Whether the workflow itself writes a final line break, and so has taken it into account."""
    last = template.parts[-1] if type(template) is Format and template.parts else template
    return type(last) is str and last.endswith("\n")


def _trimmed(value: Any) -> Any:
    if type(value) is list:
        return [without_final_break(item) if type(item) is str else item for item in value]
    return without_final_break(value) if type(value) is str else value


def _refuse_misordered_numbers(left: str, op: str, right: str, as_text: bool) -> None:
    readings: list[tuple[Any, Any]] = []
    if _NUMERAL.fullmatch(left) and _NUMERAL.fullmatch(right):
        readings.append((float(left), float(right)))
    if (first := _VERSION.fullmatch(left)) and (second := _VERSION.fullmatch(right)):
        readings.append(([*map(int, first[1].split("."))], [*map(int, second[1].split("."))]))
    if any(ORDERINGS[op](*reading) != as_text for reading in readings):
        raise Failure(
            f'"{op}" has the texts "{left}" and "{right}", whose order as text is not their order as numbers or '
            'versions. To get a number, give a program "parse: number" and read its output.value'
        )


def _compare(left: Any, op: str, right: Any) -> bool:
    if op in ("eq", "ne"):
        return same(left, right) == (op == "eq")
    if op == "contains" and type(left) is list:
        return any(same(item, right) for item in left)
    if left is None or right is None:
        return False
    kinds = {kind_of(left), kind_of(right)}
    if op == "contains":
        if type(left) in (str, dict) and type(right) is str:
            return right in left
    elif kinds == {"string"} or kinds <= {"integer", "number"}:
        return bool(ORDERINGS[op](left, right))
    # Answering false here would quietly skip a step because of a wrong type.
    raise Failure(f'"{op}" cannot compare {_described(left)} with {_described(right)}')


def _described(value: Any) -> str:
    return value if value in ("NaN", "Infinity", "-Infinity") else in_words(kind_of(value))
