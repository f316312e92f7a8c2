"""A JSON Schema of workflow files, for editors. It never flags a file that the check accepts."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ...manifest import Action, Service
from ...schema.shape import Shape
from ..language.bindings import OPERATORS
from .checker import executor_options
from .steps import KINDS, MAX_FOREACH_CONCURRENCY, MAX_GROUP_CONCURRENCY

# An editor reads an unquoted 3.10 as a number, where fst takes the type that is asked for.
_TEXT = {"type": ["string", "number", "boolean"]}
_DURATION = {
    "type": ["number", "string"],
    "pattern": r"^[0-9.]+ ?(ms|s|m|h)?$",
    "examples": ["500ms", "30s", "5m"],
}
_YES_OR_NO = {
    "anyOf": [
        {"type": "boolean"},
        {"type": "string", "pattern": "^([Yy][Ee][Ss]|[Nn][Oo]|[Oo][Nn]|[Oo][Ff][Ff])$"},
    ]
}


def _ref(name: str) -> dict[str, str]:
    return {"$ref": f"#/definitions/{name}"}


def _closed(properties: dict[str, Any], *required: str) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": properties,
        "required": list(required),
        "additionalProperties": False,
    }


def _described(schema: dict[str, Any], description: str) -> dict[str, Any]:
    return (
        {"allOf": [schema], "description": description}
        if "$ref" in schema
        else schema | {"description": description}
    )


def _value(shape: Shape, depth: int = 0) -> dict[str, Any]:
    """What may be written where a value of this shape is expected."""
    notes = {
        key: value
        for key in ("title", "description", "default", "examples")
        if (value := shape.keyword(key)) is not None
    }
    if shape.types is None or depth > 6:
        return notes
    choices = shape.keyword("enum") if len(shape.parts) == 1 else None
    options: list[dict[str, Any]] = []
    for kind in sorted(shape.types):
        if kind == "object":
            fields = {name: _value(shape.field(name), depth + 1) for name in shape.names}
            others = _value(shape.field(""), depth + 1) if shape.allows("", strict=not depth) else False
            if shape.keyword("patternProperties"):
                others = {}
            options.append(
                {
                    "type": "object",
                    "properties": fields,
                    "required": shape.required,
                    "additionalProperties": others,
                }
            )
            options += [] if shape.required else [{"type": "null"}]
        elif kind == "array":
            tupled = isinstance(shape.keyword("items"), list)
            options.append({"type": "array", "items": {} if tupled else _value(shape.item(), depth + 1)})
        elif kind == "string" and not shape.secret:
            words = choices and all(choice is None or str(choice)[:1].isalpha() for choice in choices)
            options.append({"enum": choices} if words else _TEXT)
        elif kind != "string":
            options.append(_YES_OR_NO if kind == "boolean" else {"type": kind})
    return notes | {"anyOf": options if shape.keyword("x-literal") else [*options, _ref("binding")]}


def _run_on(executors: Mapping[str, Shape]) -> dict[str, Any]:
    service = {"type": "string", "examples": list(executors)}
    options = [
        {"if": {"properties": {"service": {"const": name}}}, "then": {"properties": {"with": _value(shape)}}}
        for name, shape in executors.items()
    ]
    whole = _closed({"service": service, "with": {"type": ["object", "null"]}}, "service")
    return {"anyOf": [service, whole | ({"allOf": options} if options else {})]}


def _step(actions: Sequence[Action], executors: Mapping[str, Shape]) -> dict[str, Any]:
    steps, condition = _ref("steps"), _ref("condition")

    def concurrency(most: int, default: int) -> dict[str, Any]:
        return {"type": "integer", "minimum": 1, "maximum": most, "default": default}

    retry = {
        "attempts": {"type": "integer", "minimum": 1},
        "delay": _DURATION,
        "backoff": {"type": "number", "minimum": 1},
    }
    names = [{"const": action.id, "description": action.data["title"]} for action in actions]
    keys: dict[str, tuple[dict[str, Any], str]] = {
        "id": (_TEXT, "Unique in the workflow: letters, digits, _ and -."),
        "title": (_TEXT, "Shown to people."),
        "action": ({"anyOf": names or [{"type": "string"}]}, "Call a plugin's action."),
        "workflow": ({"type": "string"}, "Call the workflow in this file, relative to this one."),
        "with": ({"type": ["object", "null"]}, "The inputs of the call."),
        "branch": (
            _closed({"condition": condition, "then": steps, "else": steps}, "condition", "then"),
            "Run one of two lists.",
        ),
        "parallel": (
            _closed({"steps": steps, "concurrency": concurrency(MAX_GROUP_CONCURRENCY, 4)}, "steps"),
            "Run steps at once.",
        ),
        "stop": (_closed({"reason": {}}, "reason"), "End the whole run normally."),
        "when": (condition, "Skip the step unless this holds."),
        "dependsOn": (
            {"type": ["array", "null"], "items": _TEXT},
            "In a parallel group, the siblings to wait for.",
        ),
        "foreach": (
            _closed({"items": {}, "concurrency": concurrency(MAX_FOREACH_CONCURRENCY, 1)}, "items"),
            "Call once per item.",
        ),
        "retry": (_closed(retry, "attempts"), "Try a failed call again."),
        "timeout": (_DURATION, "The limit for each attempt."),
        "allowFailure": (_YES_OR_NO, "Go on if this step fails."),
        "secret": (_YES_OR_NO, "Keep all that this step gives out of records and screens."),
        "runOn": (_run_on(executors), "Hand each call to this executor, to run on another machine."),
    }
    inputs = [
        {
            "if": {"properties": {"action": {"const": action.id}}, "required": ["action"]},
            "then": {
                "properties": {"with": _value(action.input)},
                "required": ["with"] if action.input.required else [],
            },
        }
        for action in actions
    ]
    step = _closed({key: _described(*entry) for key, entry in keys.items()}, "id")
    return step | {"allOf": [{"oneOf": [{"required": [kind]} for kind in KINDS]}, *inputs]}


def workflow_schema(actions: Sequence[Action], services: Iterable[Service] = ()) -> dict[str, Any]:
    conditions = {"type": "array", "items": _ref("condition")}
    path = {
        "type": "string",
        "description": "inputs.NAME, steps.ID.output.FIELD, steps.ID.status, item, index or run.id",
    }
    top = {
        "$schema": {"type": "string"},
        "schemaVersion": {"enum": [1, "1"]},
        "id": _described(_TEXT, "Unique in the project."),
        "title": _TEXT,
        "description": _TEXT,
        "tags": {"type": "array", "items": _TEXT},
        "inputs": {"type": ["object", "null"], "description": "The JSON Schema of an object."},
        "steps": _ref("steps"),
        "finally": _described(_ref("steps"), "Steps that run however the workflow ends."),
        "outputs": {"type": ["object", "null"]},
    }
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "Fishtools workflow",
        **_closed(top, "schemaVersion", "id", "steps"),
        "definitions": {
            "steps": {"type": ["array", "null"], "items": _ref("step")},
            "step": _step(actions, executor_options(services)),
            "binding": {
                "anyOf": [
                    _closed({"$ref": path, "default": {}}, "$ref"),
                    _closed({"$format": _described(_TEXT, "Text with {PATH} in it.")}, "$format"),
                    _closed({"$file": _described(_TEXT, "A file or folder beside the workflow.")}, "$file"),
                ]
            },
            "condition": {
                "anyOf": [
                    _closed({"left": {}, "op": {"enum": list(OPERATORS)}, "right": {}}, "left", "op"),
                    _closed({"all": conditions}, "all"),
                    _closed({"any": conditions}, "any"),
                    _closed({"not": _ref("condition")}, "not"),
                ]
            },
        },
    }
