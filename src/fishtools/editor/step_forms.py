"""The fields of a step, and of the workflow itself, as the language's table describes their keys."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import Any

from attrs import evolve

from ..documents.editing import node_at, parts, text_at
from ..documents.nodes import Mapping, Node
from ..schema.shape import ANY, Shape
from ..values import Path
from ..workflow.check.source import shape_of
from ..workflow.language import keys
from ..workflow.language.kinds.action import CallAction
from ..workflow.language.options.run_on import RunOn
from ..workflow.language.plan import Key, Kind
from ..workflow.language.schemas import ROLE
from ..workflow.language.table import OPTIONS, WORKFLOW_KEYS, kinds_of
from . import declared_inputs
from .fields import Field
from .steps import Row


def _field(subject: Node | None, key: type[Key], shape: Shape | None = None, **more: Any) -> Field:
    node, context = node_at(subject, (key.key,)), "workflow" if key.takes_bindings else ""
    return Field((key.key,), key.label, shape or shape_of(key), node, context, key.is_required, **more)  # type: ignore[arg-type]


def _own_fields(step: Node | None, kind: type[Kind]) -> Iterator[Field]:
    """What a kind's mapping holds beside its lists of steps."""
    shape = shape_of(kind)
    for name in shape.names:
        if (field := shape.field(name)).keyword(ROLE) != "steps":
            path: Path = (kind.key, name)
            shown = Field(
                path, field.keyword("title"), field, node_at(step, path), required=name in shape.required
            )
            yield evolve(shown, context="workflow") if kind.takes_bindings else shown


def _run_on(step: Node | None, executors: dict[str, Shape]) -> Field:
    """It is written as a service's name, or as a mapping that also has the service's options."""
    node, schema = node_at(step, (RunOn.key,)), RunOn.schema
    if not isinstance(node, Mapping):
        short = {"type": ["string", "object"], "description": schema["description"], ROLE: schema[ROLE]}
        return evolve(_field(step, RunOn, Shape(short)), context="")
    options, declared = executors.get(text_at(node, "service"), Shape.of_type("object")), schema["properties"]
    properties = {
        "service": declared["service"] | {"enum": list(executors)},
        "with": declared["with"] | {"allOf": [options]},
    }
    return _field(step, RunOn, Shape(schema | {"properties": properties}))


def _strays(subject: Node | None, shown: list[Field], known: Collection[str]) -> Iterator[Field]:
    """Keys that no field stands for are listed too, so that a misspelt one can be removed."""
    covered = {*known, *(field.path[0] for field in shown)}
    return (
        Field((key,), str(key), ANY, node, entry=True) for key, node in parts(subject) if key not in covered
    )


def step_fields(row: Row, inputs: Shape, executors: dict[str, Shape], *, in_parallel: bool) -> list[Field]:
    step = row.node
    kind = next(iter(kinds_of(step) if step else ()), CallAction)
    given = Shape({**keys.With.schema, "allOf": [inputs]})
    options = [_run_on(step, executors) if option is RunOn else _field(step, option) for option in OPTIONS]
    fields = [
        *([_field(step, keys.With, given)] if kind.is_call else _own_fields(step, kind)),
        _field(step, keys.DependsOn, hidden=not in_parallel),
        *(
            evolve(field, hidden=not option.goes_with(kind))
            for option, field in zip(OPTIONS, options, strict=True)
        ),
        _field(step, keys.Title),
        _field(step, keys.StepId),
    ]
    return [*fields, *_strays(step, fields, (row.kind,))]


def workflow_fields(root: Node) -> list[Field]:
    inputs = keys.Inputs.schema | {
        "additionalProperties": {ROLE: "input"},
        "required": declared_inputs.required_names(root),
    }
    path = declared_inputs.PROPERTIES
    fields = [
        Field(path, keys.Inputs.label, Shape(inputs), node_at(root, path)),
        *(
            _field(root, key)
            for key in (keys.Outputs, keys.Title, keys.Description, keys.Tags, keys.WorkflowId)
        ),
    ]
    return [*fields, *_strays(root, fields, WORKFLOW_KEYS)]
