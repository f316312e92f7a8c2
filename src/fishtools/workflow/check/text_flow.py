"""Follows each value that becomes text back to where it is written, so that `3.10` never turns into `3.1`."""

from __future__ import annotations

from collections.abc import Iterator
from functools import reduce
from typing import Any, NamedTuple

from ...documents.nodes import Mapping, Node, Scalar
from ...schema.reading import Reader, overlap
from ...schema.shape import Shape
from ...values import MAX_DEPTH, Path
from ..language.bindings import Ref, Respelt
from ..language.kinds.action import CallAction
from ..language.kinds.workflow import CallWorkflow
from ..language.options.foreach import Foreach
from ..language.plan import Step, Workflow, walk
from ..language.templates import Template

FieldPath = tuple[str, ...]
# A step's id, a template of that step, and the path of the part of its value that becomes text.
TextUse = tuple[str, Template, FieldPath]


class Origins(NamedTuple):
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

    def origins(self, key: str, uses: list[TextUse]) -> Origins:
        workflow, shape, defaults = self._workflows[key]
        steps = {step.id: step for step in walk((*workflow.steps, *workflow.final_steps))}
        found, pending, followed = Origins([], []), list(uses), set()
        while pending:
            id, template, path = pending.pop()
            if type(template) is Respelt and not path:
                found.scalars.append((workflow.file, template))
            elif type(template) in (dict, list):
                parts = template.items() if type(template) is dict else enumerate(template)
                pending += [(id, part, path[1:]) for key, part in parts if overlap((key,), path)]
            elif type(template) is Ref:
                pending += [(id, default, path) for default in template.default]
                read = (*template.path, *path)[:MAX_DEPTH]
                if (place := (id if read[:1] == ("item",) else "", read)) not in followed:
                    followed.add(place)
                    pending += self._behind(read, steps.get(id), steps, found)
        inputs = [path for path in dict.fromkeys(found.inputs) if _may_be_untyped(shape, path)]
        for field, scalar in defaults.scalars:
            if any(overlap(field, path) for path in inputs):
                found.scalars.append((workflow.file, scalar))
        return Origins(list(dict.fromkeys(found.scalars)), inputs)

    def _behind(
        self, read: FieldPath, reader: Step | None, steps: dict[str, Step], found: Origins
    ) -> Iterator[TextUse]:
        match read:
            case ("inputs", *path):
                found.inputs.append(tuple(path))
            case ("item", *path) if reader and (foreach := Foreach.of(reader)):
                yield reader.id, foreach.items, ("*", *path)
            case ("steps", id, "output", *rest) if id in steps:
                step = steps[id]
                inner, body = tuple(rest[1:] if Foreach.of(step) else rest), step.body
                if type(body) is CallAction and body.action == "std:set":
                    yield id, body.inputs, inner
                elif type(body) is CallWorkflow:
                    called = self._of_outputs(body.path, inner)
                    found.scalars.extend(called.scalars)
                    yield from ((id, body.inputs, path) for path in called.inputs)
                for child in step.children():
                    if overlap((child.id,), inner):
                        yield id, Ref(("steps", child.id, "output")), inner[1:]

    def _of_outputs(self, key: str, path: FieldPath) -> Origins:
        if (key, path) not in self._outputs:
            self._outputs[key, path] = self.origins(key, [("", self._workflows[key][0].outputs, path)])
        return self._outputs[key, path]


def _may_be_untyped(inputs: Shape, path: FieldPath) -> bool:
    def inner(shape: Shape, key: str) -> Shape:
        return shape.item() if "array" in (shape.types or ()) else shape.field(key)

    types = reduce(inner, path, inputs).types
    return types is None or bool(types & {"array", "object"}) or {"string"} < types - {"null"}
