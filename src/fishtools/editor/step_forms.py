"""The fields of a step, and of the workflow itself."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ..documents.editing import node_at, parts, text_at
from ..documents.nodes import Mapping, Node
from ..schema.shape import ANY, Shape
from ..values import Path
from ..workflow.check.checker import WORKFLOW_KEYS
from ..workflow.check.steps import MAX_FOREACH_CONCURRENCY, MAX_GROUP_CONCURRENCY
from . import declared_inputs
from .fields import CONDITION, ROLE, Field
from .steps import Row


def _text(description: str, **keywords: Any) -> dict[str, Any]:
    return {"type": "string", "description": description, **keywords}


def _count(description: str, **keywords: Any) -> dict[str, Any]:
    return {"type": "integer", "minimum": 1, "description": description, **keywords}


def _fields(description: str, start: dict[str, Any], **properties: Any) -> Shape:
    schema = {"type": "object", "description": description, "properties": properties, "x-start": start}
    return Shape(schema | {"required": list(start), "additionalProperties": False})


_DURATION = {ROLE: "duration", "examples": ["30s", "5m"]}
_WHEN = Shape({ROLE: "condition", "description": "If this is false, the step is skipped."})
_FOREACH = _fields(
    "Call it once for each item of a list. Its inputs can then read the item.",
    {"items": []},
    items={"type": "array", "description": "The list."},
    concurrency=_count(
        "How many at a time.", default=1, maximum=MAX_FOREACH_CONCURRENCY, **{"x-literal": True}
    ),
)
_RETRY = _fields(
    "Try again if it fails.",
    {"attempts": 3},
    attempts=_count("How many tries in all."),
    delay=_text("The wait before the next try.", **_DURATION),
    backoff={
        "type": "number",
        "minimum": 1,
        "default": 1,
        "description": "Each wait is this many times longer.",
    },
)
_TIMEOUT = Shape(_text("The most time that one attempt may take.", **_DURATION))
_ALLOW_FAILURE = Shape({"type": "boolean", "default": False, "description": "Go on even if this step fails."})
_SECRET = Shape(
    {"type": "boolean", "default": False, "description": "Keep all that it gives out of records and screens."}
)
_RUN_ON = "A service that carries out the calls elsewhere, such as one of the ssh or dask plugin."
_DEPENDS_ON = Shape(
    {
        "type": "array",
        "items": {"type": "string"},
        "description": "The steps of this group that must finish first. Only those can be read.",
        ROLE: "siblings",
    }
)
_CONCURRENCY = Shape(_count("How many steps at a time.", default=4, maximum=MAX_GROUP_CONCURRENCY))
_REASON = Shape(_text("Why the run ends here."))
_TITLE = Shape(_text("Shown to people."))
_STEP_ID = Shape(_text("The name by which later steps read it. They follow a change.", **{ROLE: "id"}))
_WORKFLOW_ID = Shape(_text("The name by which it is run.", **{ROLE: "id"}))
_DESCRIPTION = Shape(_text("What it is for."))
_TAGS = Shape({"type": "array", "items": {"type": "string"}, "description": "Words to find it by."})
_OUTPUTS = Shape(
    {"type": "object", "description": "What a run gives back.", ROLE: "section", "x-noun": "an output"}
)


def _strays(subject: Node | None, shown: list[Field], known: tuple[str, ...]) -> Iterator[Field]:
    """Keys that no field stands for are listed too, so that a misspelt one can be removed."""
    covered = {*known, *(field.path[0] for field in shown)}
    return (
        Field((key,), str(key), ANY, node, entry=True) for key, node in parts(subject) if key not in covered
    )


def _run_on(step: Node | None, executors: dict[str, Shape]) -> Field:
    """It is written as a service's name, or as a mapping that also has the service's options."""
    node = node_at(step, ("runOn",))
    if not isinstance(node, Mapping):
        return Field(
            ("runOn",),
            "Run on",
            Shape({"type": ["string", "object"], "description": _RUN_ON, ROLE: "executor"}),
            node,
        )
    options = executors.get(text_at(node, "service"), Shape.of_type("object"))
    properties = {
        "service": _text(_RUN_ON, enum=list(executors), **{"x-literal": True}),
        "with": {ROLE: "section", "title": "options", "allOf": [options]},
    }
    shape = _fields(_RUN_ON, {"service": ""}, **properties)
    return Field(("runOn",), "Run on", Shape(shape.schema | {ROLE: "executor"}), node, "workflow")


def step_fields(row: Row, inputs: Shape, executors: dict[str, Shape], *, in_parallel: bool) -> list[Field]:
    def field(path: Path, label: str, shape: Shape, **more: Any) -> Field:
        return Field(path, label, shape, node_at(row.node, path), **more)

    calls = row.kind in ("action", "workflow")
    given = Shape({ROLE: "section", "description": "What this step is given.", "allOf": [inputs]})
    own = {
        "branch": field(("branch", "condition"), "If", CONDITION, context="workflow", required=True),
        "parallel": field(("parallel", "concurrency"), "At a time", _CONCURRENCY),
        "stop": field(("stop", "reason"), "Reason", _REASON, context="workflow", required=True),
    }
    fields = [
        own.get(row.kind) or field(("with",), "Inputs", given, context="workflow"),
        field(("dependsOn",), "After", _DEPENDS_ON, hidden=not in_parallel),
        field(("when",), "Only if", _WHEN, context="workflow"),
        field(("foreach",), "For each", _FOREACH, context="workflow", hidden=not calls),
        field(("retry",), "Retry", _RETRY, hidden=row.kind == "stop"),
        field(("timeout",), "Timeout", _TIMEOUT, hidden=row.kind == "stop"),
        field(("allowFailure",), "May fail", _ALLOW_FAILURE, hidden=row.kind == "stop"),
        field(("secret",), "Secret", _SECRET, hidden=row.kind == "stop"),
        _run_on(row.node, executors)._replace(hidden=not calls),
        field(("title",), "Title", _TITLE),
        field(("id",), "Id", _STEP_ID, required=True),
    ]
    return [*fields, *_strays(row.node, fields, (row.kind,))]


def workflow_fields(root: Node) -> list[Field]:
    def field(path: Path, label: str, shape: Shape, **more: Any) -> Field:
        return Field(path, label, shape, node_at(root, path), **more)

    inputs = {
        "type": "object",
        "description": "What is asked when a run starts.",
        "additionalProperties": {ROLE: "input"},
        "required": declared_inputs.required_names(root),
        ROLE: "inputs",
        "x-noun": "an input",
    }
    fields = [
        field(declared_inputs.PROPERTIES, "Inputs", Shape(inputs)),
        field(("outputs",), "Outputs", _OUTPUTS, context="workflow"),
        field(("title",), "Title", _TITLE),
        field(("description",), "Description", _DESCRIPTION),
        field(("tags",), "Tags", _TAGS),
        field(("id",), "Id", _WORKFLOW_ID, required=True),
    ]
    return [*fields, *_strays(root, fields, WORKFLOW_KEYS)]
