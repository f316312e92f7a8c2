"""The fields of a question: as an action declares them, as screens draw them, and as a person fills them in."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from attrs import evolve

from fishtools_sdk.words import Phrase

from ..documents import nodes
from ..errors import Failure, Problem, Refused, phrase, problem, suggest
from ..events import QuestionField
from ..schema.meta import read_schema
from ..schema.preparing import Preparer
from ..schema.reading import Reader
from ..schema.shape import Shape
from ..values import JsonObject, as_text, printable
from .assignments import typed_node

_TYPES: dict[str, JsonObject] = {
    **{kind: {"type": kind} for kind in ("string", "integer", "number", "boolean", "array")},
    "path": {"type": "string", "format": "path"},
    "secret": {"type": "string", "writeOnly": True},
}


def _unquoted(value: Any) -> nodes.Node:
    """A default or a choice takes the type of its field, as one in a workflow's `inputs` does."""
    if isinstance(value, list):
        return nodes.Sequence([_unquoted(item) for item in value], 0)
    return nodes.Scalar(as_text(value), True, 0)


def _schema_of(name: str, declared: Any) -> JsonObject:
    schema = printable(declared if isinstance(declared, Mapping) else {"type": declared})
    kind = str(schema.get("type", "string"))
    if kind not in _TYPES:
        raise Failure(
            phrase(
                'The field "{name}" cannot have the type "{kind}". {kind2}',
                name=name,
                kind=kind,
                kind2=suggest(kind, _TYPES),
            )
        )
    entries = {
        key: (_unquoted if key in ("default", "enum") else nodes.node_of)(value)
        for key, value in (schema | _TYPES[kind]).items()
    }
    faults: list[Problem] = []
    checked = read_schema(nodes.Mapping(entries, dict.fromkeys(entries, 0), 0), faults.append)
    if checked is None:
        raise Failure(
            phrase('The field "{name}" is not valid: {message}', name=name, message=faults[0].message)
        )
    return checked


class Form:
    """Raises Failure for a field that is no type or schema."""

    def __init__(self, fields: Mapping[str, Any]) -> None:
        self._shapes = {name: Shape(_schema_of(name, declared)) for name, declared in fields.items()}
        # A schema has only the English of a title that is a phrase.
        titles = {name: one.get("title") for name, one in fields.items() if isinstance(one, Mapping)}
        self._worded_titles = {name: title for name, title in titles.items() if type(title) is Phrase}

    def described(self) -> list[QuestionField]:
        return [
            QuestionField(
                name=name,
                type="secret" if shape.secret else "path" if shape.is_path else shape.keyword("type"),
                title=self._worded_titles.get(name) or shape.keyword("title", ""),
                description=shape.keyword("description", ""),
                choices=None if shape.secret else shape.keyword("enum"),
                default=None if shape.secret else shape.keyword("default"),
                required=shape.keyword("default") is None,
            )
            for name, shape in self._shapes.items()
        ]

    def read(self, given: Mapping[str, Any], folder: Path, on_secret: Callable[[Any], None]) -> JsonObject:
        """The value of each field, or Refused. Relative paths start at `folder`."""
        problems = [
            problem(
                "answer.unknown-field",
                'the question has no field "{name}"',
                name=name,
                hint=suggest(name, self._shapes) or phrase("It takes only a yes or a no."),
            )
            for name in given
            if name not in self._shapes
        ]
        values = {}
        for name in self._shapes:
            try:
                values[name] = self.value(name, given.get(name), folder)
            except Refused as refused:
                problems += [evolve(fault, path=(name,)) for fault in refused.problems]
        if problems:
            raise Refused(*problems)
        on_secret([values[name] for name, shape in self._shapes.items() if shape.secret])
        return values

    def value(self, name: str, given: Any, folder: Path) -> Any:
        """Text for a field of another type is read as `-i` reads it. None stands for the default."""
        shape = self._shapes[name]
        whole = Shape.of_fields({name: shape})
        if given is None and (given := shape.keyword("default")) is None:
            raise Refused(problem("answer.missing", 'the field "{name}" needs a value', name=name))
        if type(given) is str and shape.keyword("type") != "string":
            faults: list[Problem] = []
            typed = nodes.Mapping({name: typed_node(given, shape, name)}, {name: 0}, 0)
            fields = Reader(lambda fault: faults.append(fault.at(None)), phrase("the field")).read(
                typed, whole
            )
            if faults:
                raise Refused(*faults)
            given = fields[name]
        given = Preparer(folder, typed=True).prepare(given, shape)
        if mismatch := whole.mismatch({name: given}):
            raise Refused(problem("answer.mismatch", "{fault}", fault=mismatch.at(phrase("the field"))))
        return given
