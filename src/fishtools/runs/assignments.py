"""Values that are typed as NAME=VALUE."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from .. import documents, values
from ..documents import nodes
from ..errors import Problem, Refused, phrase, problem
from ..schema.shape import Shape


def typed_node(text: str, shape: Shape, label: str) -> nodes.Node:
    """A value from the command line. Only brackets, or quotes around all of it, make it more than a scalar."""
    types = shape.types
    listed = text[:1] in ("[", "{") and (types is None or bool(types & {"array", "object"}))
    quoted = len(text) > 1 and text[0] == text[-1] and text[0] in "'\"" and text[0] not in text[1:-1]
    if quoted:
        return nodes.Scalar(text[1:-1], False, 0)
    if listed:
        try:
            return documents.parse(values.to_utf8(text), label)
        except Refused:
            if types and "string" not in types:
                raise
    return nodes.Scalar(text, bool(text) or (types is not None and "string" not in types), 0)


def assigned(
    assignments: Iterable[str], shape: Shape, option: str
) -> Iterable[tuple[tuple[str, ...], nodes.Node]]:
    """Each NAME=VALUE as a path and a document. A dotted name reaches into a mapping."""
    paths = []
    for assignment in assignments:
        name, equals, text = assignment.partition("=")
        if not equals or not name:
            # Without its name, the text could be a secret.
            hint = "Write NAME=VALUE."
            if name in shape.names:
                fault = problem("input.no-value", 'a value is missing for "{name}"', name=name, hint=hint)
            else:
                fault = problem("input.no-name", "a value is missing", hint=hint)
            raise Refused(fault.at(option))
        path = (name,) if name in shape.names else tuple(name.split("."))
        field = shape
        for key in path:
            field = field.field(key)
        paths.append(path)
        yield path, typed_node(text, field, f"{option} {name}")
    refuse_repeats(paths, option)


def refuse_repeats(paths: Iterable[Sequence[str]], option: str | None = None) -> None:
    """A later value may set one field of an earlier mapping, but may not take the place of an earlier value."""
    taken: set[tuple[str, ...]] = set()
    for path in map(tuple, paths):
        if path in taken:
            hint = phrase("Give it once. A list is written [a, b].")
            raise Refused(
                problem(
                    "input.repeated", '"{name}" is given more than once', name=values.dotted(path), hint=hint
                ).at(option)
            )
        taken.update(path[: end + 1] for end in range(len(path)))


def nested(path: values.Path, node: nodes.Node) -> nodes.Node:
    for key in map(str, reversed(path)):
        node = nodes.Mapping({key: node}, {key: 0}, 0)
    return node


def read_assignments(
    assignments: Iterable[str], shape: Shape, problems: list[Problem]
) -> list[tuple[tuple[str, ...], Any]]:
    """For each -i, its path, and a mapping that has its value there."""
    from ..schema.reading import Reader

    def read(node: nodes.Node) -> Any:
        reader = Reader(lambda fault: problems.append(fault.at("-i")), phrase("the input"), partial=True)
        return reader.read(node, shape)

    return [(path, read(nested(path, node))) for path, node in assigned(assignments, shape, "-i")]
