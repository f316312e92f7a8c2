"""The conditions. Where an answer would turn on an accident of spelling, the step fails instead."""

from __future__ import annotations

import operator
import re
from typing import Any

from attrs import frozen

from fishtools_sdk._process import without_final_break
from fishtools_sdk.words import joined, phrase, term

from ...errors import Failure
from ...values import in_words, kind_of, same
from .bindings import Format
from .refs import LeftOut, Missing, Ref
from .schemas import CONDITION, closed
from .templates import Expression, Names, Template, as_source, resolve, template_text

ORDERINGS = {"gt": operator.gt, "gte": operator.ge, "lt": operator.lt, "lte": operator.le}
# Each operator, as a summary or a form words it.
OPERATORS = {
    "eq": term("comparison", "is"),
    "ne": phrase("is not"),
    "gt": phrase("is more than"),
    "gte": phrase("is at least"),
    "lt": phrase("is less than"),
    "lte": phrase("is at most"),
    "contains": phrase("contains"),
    "exists": phrase("exists"),
}

_NUMERAL = re.compile(r"[-+]?[0-9]{1,100}(?:\.[0-9]{1,100})?(?:[eE][-+]?[0-9]{1,3})?")
_VERSION = re.compile(r"v?([0-9]{1,100}(?:\.[0-9]{1,100}){0,8})")


@frozen(slots=False)
class Compare(Expression):
    key, label = "op", phrase("A comparison")
    schema = closed({"left": {}, "op": {"enum": list(OPERATORS)}, "right": {}}, "left", "op")

    left: Template
    op: str
    right: Template

    def evaluate(self, names: Names) -> bool:
        if self.op != "exists":
            return _judge(self, names)
        try:
            resolve(self.left, names)
        except (Missing, LeftOut):
            return not self.right
        return bool(self.right)

    def source(self) -> Any:
        return {"left": as_source(self.left), "op": self.op, "right": as_source(self.right)}

    def text(self) -> str:
        if self.op == "exists":
            return joined(
                " ", (template_text(self.left), phrase("exists") if self.right else phrase("does not exist"))
            )
        return joined(" ", (template_text(self.left), OPERATORS[self.op], template_text(self.right)))

    def children(self) -> tuple[Template, ...]:
        return self.left, self.right


@frozen(slots=False)
class _Joined(Expression):
    conditions: tuple[Expression, ...]

    def source(self) -> Any:
        return {self.key: as_source(self.conditions)}

    def text(self) -> str:
        whole = joined(
            joined("", (" ", self.label, " ")), (condition.text() for condition in self.conditions)
        )
        return whole if len(self.conditions) == 1 else joined("", ("(", whole, ")"))

    def children(self) -> tuple[Template, ...]:
        return self.conditions


class AllOf(_Joined):
    key, label = "all", term("condition", "and")
    schema = closed({"all": {"type": "array", "items": CONDITION}}, "all")

    def evaluate(self, names: Names) -> bool:
        return all(condition.evaluate(names) for condition in self.conditions)


class AnyOf(_Joined):
    key, label = "any", term("condition", "or")
    schema = closed({"any": {"type": "array", "items": CONDITION}}, "any")

    def evaluate(self, names: Names) -> bool:
        return any(condition.evaluate(names) for condition in self.conditions)


@frozen(slots=False)
class Not(Expression):
    key, label = "not", term("condition", "not")
    schema = closed({"not": CONDITION}, "not")

    condition: Expression

    def evaluate(self, names: Names) -> bool:
        return not self.condition.evaluate(names)

    def source(self) -> Any:
        return {"not": self.condition.source()}

    def text(self) -> str:
        return joined("", (self.label, " (", self.condition.text(), ")"))

    def children(self) -> tuple[Template, ...]:
        return (self.condition,)


class Unfinished(Expression):
    """Stands for a condition that the check has refused, so that a draft can still be described."""

    def source(self) -> Any:
        return None

    def text(self) -> str:
        return phrase("(no condition yet)")


def _judge(comparison: Compare, names: Names) -> bool:
    op, sides = comparison.op, []
    for template in (comparison.left, comparison.right):
        try:
            sides.append(resolve(template, names))
        except Missing as missing:
            if _hides_a_failure(template, op, names):
                hint = phrase('Ask for the step\'s status or items first, or give the reference a "default"')
                raise Failure(
                    phrase('"{op}" has no answer: {missing}. {advice}', op=op, missing=missing, advice=hint)
                ) from None
            return False
    left, right = sides
    answer = _compare(left, op, right)
    is_meant = _ends_in_break(comparison.left) or _ends_in_break(comparison.right)
    if not is_meant and _compare(_trimmed(left), op, _trimmed(right)) != answer:
        raise Failure(
            phrase(
                'The answer of "{op}" turns only on a final line break. For a program\'s output without it,'
                ' give its step "parse: text" and read output.value',
                op=op,
            )
        )
    if op in ORDERINGS and type(left) is str and type(right) is str:
        _refuse_misordered_numbers(left.strip(), op, right.strip(), answer)
    return answer


def _hides_a_failure(template: Template, op: str, names: Names) -> bool:
    """Whether false would pass for good news: an exit code of 0, say, from a program that timed out."""
    state = (
        names["steps"].get(template.path[1], {})
        if type(template) is Ref and template.path[0] == "steps"
        else {}
    )
    # An item that failed has null for its output, whatever its program gave.
    return "allowed" in state and (op == "ne" or op in ORDERINGS or type(state.get("output")) is list)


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
            phrase(
                '"{op}" has the texts "{left}" and "{right}", whose order as text is not their order as'
                ' numbers or versions. To get a number, give a program "parse: number" and read its'
                " output.value",
                op=op,
                left=left,
                right=right,
            )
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
    raise Failure(
        phrase(
            '"{op}" cannot compare {left} with {right}', op=op, left=_described(left), right=_described(right)
        )
    )


def _described(value: Any) -> str:
    return value if value in ("NaN", "Infinity", "-Infinity") else in_words(kind_of(value))
