"""The mapping that carries values into, and out of, a group that runs on another machine."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

from attrs import frozen

from ...values import JsonObject
from .refs import Missing
from .templates import Expression, Names, Template, as_source, template_text


@frozen(slots=False)
class Captures(Expression):
    """A value that is missing is left out, so that it is missing on the other side too."""

    fields: dict[str, Expression]

    def evaluate(self, names: Names) -> JsonObject:
        values = {}
        for name, binding in self.fields.items():
            with suppress(Missing):
                values[name] = binding.evaluate(names)
        return values

    def source(self) -> Any:
        return as_source(self.fields)

    def text(self) -> str:
        return template_text(list(self.fields.values()))

    def children(self) -> tuple[Template, ...]:
        return tuple(self.fields.values())
