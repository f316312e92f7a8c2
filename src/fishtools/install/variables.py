"""`{$env: NAME}` in a file of settings or of inputs."""

from __future__ import annotations

from collections import abc
from typing import Any, TypeGuard

from attrs import frozen

from .. import values
from ..documents.nodes import Mapping, Node, Scalar
from ..errors import problem
from ..schema.reading import Reader, Report
from ..schema.shape import Shape


@frozen
class Variable:
    """`{$env: NAME}`, left unread."""

    name: str


def is_variable(node: Node) -> TypeGuard[Mapping]:
    return isinstance(node, Mapping) and "$env" in node.entries


class VariableReader(Reader):
    """Reads a variable's text as if it were written in its place. With `environ` None, gives a Variable."""

    def __init__(self, report: Report, noun: str, environ: abc.Mapping[str, str] | None) -> None:
        super().__init__(report, noun, partial=True)
        self._environ = environ
        # The variables that were read, by name.
        self.variables: dict[str, str] = {}

    def value(self, node: Node, shape: Shape, path: values.Path) -> Any:
        if not is_variable(node):
            return super().value(node, shape, path)
        name = node.entries["$env"]
        if len(node.entries) > 1 or not isinstance(name, Scalar) or not name.text:
            return self.fault(
                node.line,
                path,
                problem(
                    "setting.variable-form",
                    "{subject} must name just a variable",
                    hint="Write { $env: NAME }.",
                ),
            )
        if self._environ is None:
            return Variable(name.text)
        if name.text not in self._environ:
            return self.fault(
                node.line,
                path,
                problem(
                    "setting.variable-unset",
                    "{subject} reads the variable {name}, which is not set",
                    name=name.text,
                ),
            )
        text = self.variables[name.text] = self._environ[name.text]
        # A variable's text is never YAML's null: a password may well be "null", or empty.
        return super().value(
            Scalar(text, "string" not in (shape.types or ["string"]), node.line), shape, path
        )
