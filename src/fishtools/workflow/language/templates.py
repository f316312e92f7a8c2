"""Templates: JSON data with an `Expression` at any depth. Data is never read as an expression."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, Self, TypeVar

from ...values import JsonSchema

if TYPE_CHECKING:
    from ...documents.nodes import Node

Template = Any
# What a step can read: inputs, vars, env, steps, run, project, and under foreach, item and index.
Names = dict[str, Any]
# Entries of the names that no path can reach: those outside the nearest loop, the run's `Secrets`,
# and what is to be undone if the nearest item or the workflow fails.
OUTER, SECRETS, UNDOS = "$outer", "$secrets", "$undos"
# The entry for the `Call` that has called this workflow, if any.
CALLER = "$caller"
Found = TypeVar("Found", bound="Expression")

# The keys of the table's `BINDINGS`, for runs, which do not load the table. A test keeps the two alike.
BINDING_KEYS = ("$ref", "$format", "$file")


class Expression:
    """A binding or a condition. `key` marks it in a file, and `schema` describes the mapping that holds it."""

    key: ClassVar[str] = ""
    label: ClassVar[str] = ""
    schema: ClassVar[JsonSchema] = {}

    # Whether it is a calculation whose result may hold a value that it read, unchanged.
    passes_values_on = False

    def evaluate(self, names: Names) -> Any:
        raise NotImplementedError

    def source(self) -> Any:
        """As it would be written in a workflow."""
        raise NotImplementedError

    def text(self) -> str:
        """As people read it in a summary."""
        raise NotImplementedError

    def children(self) -> tuple[Template, ...]:
        return ()

    def feeders(self) -> tuple[Template, ...]:
        """The parts whose values can shape its own, as closely as they can be named."""
        return self.children()


class Binding(Expression):
    """An expression that is written as a mapping with its `key`."""

    @classmethod
    def read(cls, entries: Mapping[str, Node], reading: BindingReading) -> Self:
        """`entries` has only keys that its schema allows."""
        raise NotImplementedError


if TYPE_CHECKING:

    class BindingReading(Protocol):
        """What the check offers a binding that reads itself. Faults are reported, never raised."""

        def value(self, node: Node, like: Expression | None = None) -> Template:
            """A value for the binding's receiver. If that takes anything, it is typed `like` another."""

        def path(self, node: Node, key: str, *, has_default: bool) -> tuple[str, ...]: ...

        def text_with_paths(self, node: Node) -> tuple[str | Expression, ...]: ...

        def file(self, node: Node) -> tuple[str, str]:
            """The real path of a file beside the workflow, and its name as written."""


def resolve(template: Template, names: Names) -> Any:
    """The template's value. It shares data with `names`, so copy it before a plugin gets it."""
    kind = type(template)
    if kind is dict:
        # Every step's inputs come here, and until Python 3.12 a comprehension is a function of its own.
        resolved = {}
        for key, item in template.items():
            resolved[key] = resolve(item, names)
        return resolved
    if kind is list:
        items = []
        for item in template:
            items.append(resolve(item, names))
        return items
    return template.evaluate(names) if isinstance(template, Expression) else template


def found_in(template: Template, kind: type[Found]) -> Iterator[Found]:
    """Every expression of one kind in a template, or in a tuple of templates."""
    if isinstance(template, Expression):
        if isinstance(template, kind):
            yield template
        template = template.children()
    if isinstance(template, dict | list | tuple):
        for item in template.values() if isinstance(template, dict) else template:
            yield from found_in(item, kind)


def as_source(template: Template) -> Any:
    match template:
        case Expression():
            return template.source()
        case dict():
            return {"$" * (key in BINDING_KEYS) + key: as_source(item) for key, item in template.items()}
        case list() | tuple():
            return [as_source(item) for item in template]
    return template


def template_text(template: Template) -> str:
    match template:
        case Expression():
            return template.text()
        case dict():
            return "{" + ", ".join(f"{key}: {template_text(item)}" for key, item in template.items()) + "}"
        case list():
            return "[" + ", ".join(map(template_text, template)) + "]"
        case str() if template.isidentifier() and template not in ("true", "false", "null"):
            return template
    return json.dumps(template, ensure_ascii=False)


def short_text(template: Template, width: int = 120) -> str:
    text = template_text(template)
    return text if len(text) <= width else text[: width - 3] + "..."
