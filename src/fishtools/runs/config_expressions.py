"""Expressions in a plugin's settings, over names that the plugin supplies."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from attrs import frozen

from fishtools_sdk.words import listed, phrase

from ..errors import Failure, Problem, problem, suggest
from ..schema.shape import ANY, Shape
from ..values import JsonObject
from ..workflow.expressions.check.checking import check
from ..workflow.expressions.evaluating import evaluate
from ..workflow.language.refs import Missing, Ref

Evaluator = Callable[[Mapping[str, Any]], Any]


@frozen
class _Names:
    schemas: Mapping[str, JsonObject]
    step_ids: tuple[str, ...] = ()

    def shape_of(self, path: tuple[str, ...], /) -> Shape | Problem:
        if path[0] not in self.schemas:
            hint = suggest(path[0], self.schemas) or phrase(
                "It can read {schemas}.", schemas=listed(self.schemas)
            )
            return problem("setting.unknown-name", 'there is no "{name}" here', name=path[0], hint=hint)
        shape = Shape(self.schemas[path[0]])
        for key in path[1:]:
            shape = shape.field(key)
        return shape


def read_expression(text: str, names: Mapping[str, JsonObject], kind: str | None) -> Evaluator | Problem:
    """`names` has each name's schema, and `kind` is the JSON type that the value must have."""
    text = text.strip()
    if text.startswith("${{") and text.endswith("}}"):
        text = text[3:-2].strip()
    expected = Shape.of_type(kind) if kind else ANY
    checked = check(text, _Names(names), expected)
    if (program := checked.program) is None:
        return checked.problems[0].problem

    def value_of(values: Mapping[str, Any]) -> Any:
        try:
            value = evaluate(program, lambda path: Ref(path).evaluate(dict(values)), Missing)
        except Failure as failure:
            raise ValueError(str(failure)) from None
        if mismatch := expected.mismatch(value):
            raise ValueError(f"{text} {mismatch.requirement}")
        return value

    return value_of
