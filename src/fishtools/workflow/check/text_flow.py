"""Follows each value that becomes text back to where it is written, so that `3.10` never turns into `3.1`."""

from __future__ import annotations

from collections.abc import Iterator
from functools import reduce
from typing import Any

from attrs import frozen

from ...documents.nodes import Mapping, Node, Scalar
from ...schema.reading import Reader, overlap
from ...schema.shape import Shape
from ...values import Path
from ..flow import Flow, Use, within_item
from ..language.bindings import Respelt
from ..language.kinds.action import CallAction
from ..language.kinds.workflow import CallWorkflow
from ..language.plan import FieldPath, Workflow
from ..language.refs import Ref
from ..language.templates import Expression


@frozen
class Origins:
    """Where values are written: scalars, each with its file, and paths into the workflow's inputs."""

    scalars: list[tuple[str, Respelt]]
    inputs: list[FieldPath]


class _Defaults(Reader):
    """Collects the respelt scalars in the defaults of a workflow's inputs."""

    def __init__(self, schema: Node | None, shape: Shape) -> None:
        super().__init__(lambda *_: None, "")
        self.scalars: list[tuple[Path, Respelt]] = []
        self._visit(schema, shape, ())

    def _visit(self, schema: Node | None, shape: Shape, path: Path) -> None:
        entries = schema.entries if isinstance(schema, Mapping) else {}
        if "default" in entries:
            self.value(entries["default"], shape, path)
        if isinstance(properties := entries.get("properties"), Mapping):
            for name, inner in properties.entries.items():
                self._visit(inner, shape.field(name), (*path, name))

    def respelt(self, node: Scalar, value: Any, path: Path) -> Any:
        self.scalars.append((path, Respelt(value, node.text, node.line)))
        return value


class TextFlow:
    """Workflows are added as they are checked, each after those that it calls."""

    def __init__(self) -> None:
        self._workflows: dict[str, tuple[Workflow, Shape, _Defaults]] = {}
        self._outputs: dict[tuple[str, FieldPath], Origins] = {}

    def add(self, key: str, workflow: Workflow, inputs: Shape, schema: Node | None) -> None:
        self._workflows[key] = workflow, inputs, _Defaults(schema, inputs)

    def origins(self, key: str, uses: list[Use]) -> Origins:
        workflow, shape, defaults = self._workflows[key]
        flow, found = Flow(workflow), Origins([], [])

        def visit(loop: str, expression: Expression, path: FieldPath) -> Iterator[Use]:
            match expression:
                case Respelt() if not path:
                    found.scalars.append((workflow.file, expression))
                case Ref(("inputs", *inner)):
                    found.inputs.append(tuple(inner))
                case Ref(("steps", id, "output", *rest)) if step := flow.steps.get(id):
                    part, body, loop = within_item(step, tuple(rest)), step.body, flow.loop_of(step)
                    if type(body) is CallAction and body.action == "std:set":
                        yield loop, body.inputs, part
                    elif type(body) is CallWorkflow and body.path in self._workflows:
                        called = self._of_outputs(body.path, part)
                        found.scalars.extend(called.scalars)
                        yield from ((loop, body.inputs, path) for path in called.inputs)
                case _ if expression.passes_values_on:
                    yield from ((loop, feeder, ()) for feeder in expression.feeders())

        flow.follow(uses, visit)
        inputs = [path for path in dict.fromkeys(found.inputs) if _may_be_untyped(shape, path)]
        for field, scalar in defaults.scalars:
            if any(overlap(field, path) for path in inputs):
                found.scalars.append((workflow.file, scalar))
        return Origins(list(dict.fromkeys(found.scalars)), inputs)

    def _of_outputs(self, key: str, path: FieldPath) -> Origins:
        if (key, path) not in self._outputs:
            self._outputs[key, path] = self.origins(key, [("", self._workflows[key][0].outputs, path)])
        return self._outputs[key, path]


def _may_be_untyped(inputs: Shape, path: FieldPath) -> bool:
    def inner(shape: Shape, key: str) -> Shape:
        return shape.item() if "array" in (shape.types or ()) else shape.field(key)

    types = reduce(inner, path, inputs).types
    return types is None or bool(types & {"array", "object"}) or {"string"} < types - {"null"}
