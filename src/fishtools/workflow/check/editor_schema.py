"""A JSON Schema of workflow files, for editors. It never flags a file that the check accepts."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence

from ...manifest import Action, Service
from ...schema.shape import Shape
from ...values import JsonObject, JsonSchema
from ..language.keys import Defaults
from ..language.plan import Key
from ..language.schemas import BARE, ROLE, SHORT_FOR, closed
from ..language.table import BINDINGS, CONDITIONS, KINDS, RUN, RUN_ACTION, STEP_KEYS, WORKFLOW_KEYS
from .checker import executor_options, hold_options

# An editor reads an unquoted 3.10 as a number, where fst takes the type that is asked for.
_TEXT: JsonObject = {"type": ["string", "number", "boolean"]}
_DURATION: JsonObject = {
    "type": ["number", "string"],
    "pattern": r"^[0-9.]+ ?(ms|s|m|h)?$",
    "examples": ["500ms", "30s", "5m"],
}
_YES_OR_NO: JsonObject = {
    "anyOf": [
        {"type": "boolean"},
        {"type": "string", "pattern": "^([Yy][Ee][Ss]|[Nn][Oo]|[Oo][Nn]|[Oo][Ff][Ff])$"},
    ]
}


def _ref(name: str) -> JsonObject:
    return {"$ref": f"#/definitions/{name}"}


_ROLES: dict[str, JsonObject] = {
    "condition": _ref("condition"),
    "steps": _ref("steps"),
    "holds": _ref("holds"),
    "duration": _DURATION,
    "section": {"type": ["object", "null"]},
    "inputs": {"type": ["object", "null"]},
    "siblings": {"type": ["array", "null"], "items": _TEXT},
}


def _limits(shape: Shape) -> JsonObject:
    """Only those of a plain schema, since one that has alternatives may allow more."""
    schema = shape.schema if len(shape.parts) == 1 and isinstance(shape.schema, dict) else {}
    return {keyword: schema[keyword] for keyword in ("minimum", "maximum") if keyword in schema}


def _value(shape: Shape, depth: int = 0, *, takes_bindings: bool = True) -> JsonObject:
    """What may be written where a value of this shape is expected."""
    notes = {
        key: value
        for key in ("title", "description", "default", "examples")
        if (value := shape.keyword(key)) is not None
    }
    if (role := shape.keyword(ROLE)) in _ROLES:
        return notes | {"anyOf": [_ROLES[role], *[_ref("binding")] * (role in ("duration", "section"))]}
    if shape.types is None or depth > 6:
        return notes
    choices = shape.keyword("enum") if len(shape.parts) == 1 else None
    options: list[JsonObject] = [{"type": "string"}] if shape.keyword(BARE) else []
    if field := shape.keyword(SHORT_FOR):
        options.append(_value(shape.field(field), depth + 1))
    for kind in sorted(shape.types):
        if kind == "object":
            fields = {
                name: _value(shape.field(name), depth + 1, takes_bindings=takes_bindings)
                for name in shape.names
            }
            others = (
                _value(shape.field(""), depth + 1, takes_bindings=takes_bindings)
                if shape.allows("", strict=not depth)
                else False
            )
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
            options.append(
                {
                    "type": "array",
                    "items": {} if tupled else _value(shape.item(), depth + 1, takes_bindings=takes_bindings),
                }
            )
        elif kind == "string" and not shape.secret:
            words = choices and all(choice is None or str(choice)[:1].isalpha() for choice in choices)
            options.append({"enum": choices} if words else _TEXT)
        elif kind != "string":
            options.append(_YES_OR_NO if kind == "boolean" else {"type": kind} | _limits(shape))
    return notes | {
        "anyOf": options if shape.keyword("x-literal") or not takes_bindings else [*options, _ref("binding")]
    }


def _keys(table: dict[str, type[Key]], **known: JsonObject) -> JsonSchema:
    """`known` has, by role, what depends on the project's plugins."""
    fields = {
        name: known[role] | {"description": key.schema["description"]}
        if (role := key.schema.get(ROLE, "")) in known
        else _value(Shape(key.schema), takes_bindings=key.takes_bindings)
        for name, key in table.items()
    }
    fields[Defaults.key] = {"description": Defaults.schema["description"], "allOf": [_ref("defaults")]}
    return closed(fields, *(name for name, key in table.items() if key.is_required))


def _run_on(executors: Mapping[str, Shape]) -> JsonObject:
    service = {"type": "string", "examples": list(executors)}
    options = [
        {"if": {"properties": {"service": {"const": name}}}, "then": {"properties": {"with": _value(shape)}}}
        for name, shape in executors.items()
    ]
    whole = closed({"service": service, "with": _ROLES["section"]}, "service")
    return {"anyOf": [service, whole | ({"allOf": options} if options else {})]}


def _holds(services: Mapping[str, Shape]) -> JsonObject:
    """Each service has its options, or the first of them alone."""
    forms = {
        name: {"anyOf": [_value(shape), *(_value(shape.field(first), 1) for first in list(shape.names)[:1])]}
        for name, shape in services.items()
    }
    return closed(forms) | {"type": ["object", "null"]}


def _optional(inputs: JsonSchema) -> JsonObject:
    """Inputs may also come from `defaults`, or be split between the short form and `with`."""
    options = [option | {"required": []} if "required" in option else option for option in inputs["anyOf"]]
    return inputs | {"anyOf": [*options, {"type": "null"}]}


def _short_call(action: Action) -> JsonObject:
    """A mapping that is no binding holds the inputs. Any other value is the first of them."""
    first = [
        {
            "allOf": [
                _value(action.input.field(name), 1),
                {"anyOf": [{"not": {"type": "object"}}, _ref("binding")]},
            ]
        }
        for name in list(action.input.names)[:1]
    ]
    return {"description": action.title, "anyOf": [_ref(action.id), *first]}


def _defaults(actions: Sequence[Action]) -> JsonObject:
    inputs: dict[str, JsonObject] = {}
    for action in actions:
        described = {
            name: {"description": action.input.field(name).keyword("description", "")}
            for name in action.input.names
        }
        inputs.setdefault(action.plugin, {}).update(described)
    names = {plugin: closed(fields) for plugin, fields in inputs.items()}
    return closed(names | {action.id: _ref(action.id) for action in actions}) | {"type": ["object", "null"]}


def _step(actions: Sequence[Action], executors: Mapping[str, Shape]) -> JsonObject:
    names = [{"const": action.id, "description": action.title} for action in actions]
    calls = {action.id: action for action in actions}
    calls |= {RUN: calls[RUN_ACTION]} if RUN_ACTION in calls else {}
    inputs = [
        {
            "if": {
                "anyOf": [
                    {"required": [key]},
                    {"properties": {"action": {"const": key}}, "required": ["action"]},
                ]
            },
            "then": {"properties": {"with": _ref(action.id)}},
        }
        for key, action in calls.items()
    ]
    step = _keys(STEP_KEYS, action={"anyOf": names or [{"type": "string"}]}, executor=_run_on(executors))
    step["properties"] |= {key: _short_call(action) for key, action in calls.items()}
    kinds = [{"required": [key]} for key in (*(kind.key for kind in KINDS), *calls)]
    return step | {"allOf": [{"oneOf": kinds}, *inputs]}


def workflow_schema(actions: Sequence[Action], services: Collection[Service] = ()) -> JsonObject:
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "Fishtools workflow",  # english
        **_keys(WORKFLOW_KEYS),
        "definitions": {
            "steps": {"type": ["array", "null"], "items": _ref("step")},
            "defaults": _defaults(actions),
            "holds": _holds(hold_options(services)),
            **{action.id: _optional(_value(action.input)) for action in actions},
            "step": _step(actions, executor_options(services)),
            **{
                name: {"anyOf": [_value(Shape(node.schema), takes_bindings=False) for node in nodes] + [text]}
                for name, nodes, text in (
                    ("binding", BINDINGS, {"type": "string", "pattern": r"\$\{\{"}),
                    ("condition", CONDITIONS, {"type": ["string", "boolean"]}),
                )
            },
        },
    }
