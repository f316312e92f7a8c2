"""The bindings beside `$ref`: `$format`, `$file`, and those that the check makes."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Any, Self

from attrs import frozen

from fishtools_sdk.words import phrase

from ...values import as_text
from .schemas import closed, text_schema
from .templates import OUTER, Binding, Expression, Names, Template, as_source, resolve, template_text

if TYPE_CHECKING:
    from collections.abc import Mapping

    from ...documents.nodes import Node
    from .templates import BindingReading


@frozen(slots=False, repr=False)
class Format(Binding):
    key, label = "$format", phrase("A text with values in it")
    schema = closed({"$format": text_schema(phrase("Text with {PATH} in it."))}, "$format")

    parts: tuple[str | Expression, ...]

    @classmethod
    def read(cls, entries: Mapping[str, Node], reading: BindingReading) -> Self:
        return cls(reading.text_with_paths(entries[cls.key]))

    def evaluate(self, names: Names) -> str:
        return "".join(
            part if isinstance(part, str) else as_text(part.evaluate(names)) for part in self.parts
        )

    def source(self) -> Any:
        pieces = (
            part.replace("{", "{{").replace("}", "}}") if isinstance(part, str) else f"{{{part.text()}}}"
            for part in self.parts
        )
        return {"$format": "".join(pieces)}

    def text(self) -> str:
        return json.dumps(self.source()["$format"], ensure_ascii=False)

    def children(self) -> tuple[Template, ...]:
        return self.parts


@frozen(slots=False, repr=False)
class File(Binding):
    key, label = "$file", phrase("A file")
    schema = closed({"$file": text_schema(phrase("A file or folder beside the workflow."))}, "$file")

    path: str
    as_written: str

    @classmethod
    def read(cls, entries: Mapping[str, Node], reading: BindingReading) -> Self:
        return cls(*reading.file(entries[cls.key]))

    def evaluate(self, names: Names) -> str:
        return self.path

    def source(self) -> Any:
        return {"$file": self.as_written}

    def text(self) -> str:
        return self.as_written


@frozen(slots=False, repr=False)
class Respelt(Expression):
    """An unquoted scalar, such as `3.10`, whose value is written otherwise. It must never become text."""

    value: Any
    as_written: str
    line: int

    def evaluate(self, names: Names) -> Any:
        return self.value

    def source(self) -> Any:
        return self.value

    def text(self) -> str:
        return self.as_written


@frozen(slots=False, repr=False)
class Outer(Expression):
    """A binding under `defaults` that reads the item of a loop, so many loops outside the step that it is given to."""

    levels: int
    binding: Expression

    def evaluate(self, names: Names) -> Any:
        outer = names
        for _ in range(self.levels):
            outer = outer[OUTER]
        return self.binding.evaluate(names | {"item": outer["item"], "index": outer["index"]})

    def source(self) -> Any:
        return [self.levels, self.binding.source()]

    def text(self) -> str:
        return self.binding.text()

    def children(self) -> tuple[Template, ...]:
        return (self.binding,)


@frozen(slots=False, repr=False)
class Merged(Expression):
    """An input over its default, where one of them is a binding. Two mappings merge, and else the upper one wins."""

    lower: Template
    upper: Template

    def evaluate(self, names: Names) -> Any:
        upper = resolve(self.upper, names)
        return _merged(resolve(self.lower, names), upper) if type(upper) is dict else upper

    def source(self) -> Any:
        return {"$merged": as_source(self.children())}

    def text(self) -> str:
        return phrase(
            "{upper} over {lower}", upper=template_text(self.upper), lower=template_text(self.lower)
        )

    def children(self) -> tuple[Template, ...]:
        return self.lower, self.upper


def _merged(lower: Any, upper: Any) -> Any:
    if type(lower) is not dict or type(upper) is not dict:
        return upper
    return lower | {key: _merged(lower.get(key), item) for key, item in upper.items()}
