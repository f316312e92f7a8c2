"""The fields of a step, and of the workflow itself, as the language's table describes their keys."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import Any

from attrs import evolve, frozen

from fishtools_sdk.words import phrase

from ..documents.editing import parts, text_at
from ..documents.nodes import Mapping, Node, node_at
from ..manifest import Action, Service
from ..schema.shape import ANY, Shape
from ..values import JsonSchema, Path
from ..workflow.check.source import shape_of
from ..workflow.language import keys
from ..workflow.language.kinds.action import CallAction
from ..workflow.language.options.hold import Hold, NamedLock
from ..workflow.language.options.run_on import RunOn
from ..workflow.language.plan import Key, Kind
from ..workflow.language.schemas import ROLE
from ..workflow.language.table import OPTIONS, WORKFLOW_KEYS, kinds_of
from . import declared_inputs
from .defaults import defaults_shape
from .fields import Field
from .holds import hold_shape
from .spelling import key_order, version_of
from .steps import Outline, OutlineRow

_GROUP_OUTPUTS = Shape(
    keys.Outputs.schema
    | {"description": phrase("What the group gives. Without any, the outputs of its steps.")}
)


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
    node = node_at(step, (RunOn.key,))
    schema: JsonSchema = RunOn.schema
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


@frozen
class Offered:
    """What the project's plugins offer to a form."""

    actions: list[Action]
    executors: dict[str, Shape]
    services: list[Service]


def _defaults(subject: Node | None, offered: Offered, *, hidden: bool = False) -> Field:
    shape = defaults_shape(node_at(subject, (keys.Defaults.key,)), offered.actions)
    return _field(subject, keys.Defaults, shape, hidden=hidden)


def _option(subject: Node | None, option: type[Key], offered: Offered) -> Field:
    if option is RunOn:
        return _run_on(subject, offered.executors)
    if option is Hold:
        return _field(subject, Hold, hold_shape(node_at(subject, (Hold.key,)), offered.services))
    return _field(subject, option)


def step_fields(
    outline: Outline, row: OutlineRow, step: Node, inputs: Shape, supplied: Node | None, offered: Offered
) -> list[Field]:
    """`step` is the row's node in its long spelling."""
    kind = next(iter(kinds_of(row.node) if row.node else ()), CallAction)
    group = outline.group_of(row)
    given = _field(step, keys.With, Shape({**keys.With.schema, "allOf": [inputs]}), supplied=supplied)
    options = [_option(step, option, offered) for option in OPTIONS]
    fields = [
        *([given] if kind.is_call else _own_fields(step, kind)),
        _field(step, keys.Outputs, _GROUP_OUTPUTS, hidden=not keys.Outputs.goes_with(kind)),
        _defaults(step, offered, hidden=not keys.Defaults.goes_with(kind)),
        _field(step, keys.DependsOn, hidden=not (group and group.kind == "parallel")),
        *(
            evolve(field, hidden=not option.goes_with(kind))
            for option, field in zip(OPTIONS, options, strict=True)
        ),
        _field(step, keys.Title),
        _field(step, keys.StepId),
    ]
    version, order = version_of(outline.root), key_order(row.node)
    fields += _strays(step, fields, (row.kind,))
    return [evolve(field, version=version, key_order=order) for field in fields]


def workflow_fields(root: Node, offered: Offered) -> list[Field]:
    """`root` is in its long spelling."""
    inputs = keys.Inputs.schema | {
        "additionalProperties": {ROLE: "input"},
        "required": declared_inputs.required_names(root),
    }
    path = declared_inputs.PROPERTIES
    fields = [
        Field(path, keys.Inputs.label, Shape(inputs), node_at(root, path)),
        *(_field(root, key) for key in (keys.Outputs, keys.Vars)),
        _defaults(root, offered),
        *(_option(root, option, offered) for option in (NamedLock, Hold)),
        *(_field(root, key) for key in (keys.Title, keys.Description, keys.Tags, keys.WorkflowId)),
    ]
    fields += _strays(root, fields, WORKFLOW_KEYS)
    return [evolve(field, version=version_of(root), key_order=tuple(WORKFLOW_KEYS)) for field in fields]
