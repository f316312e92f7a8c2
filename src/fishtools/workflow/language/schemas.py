"""The schemas in which the language describes its keys. The check, the editor schema and the forms read them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from ...values import JsonObject, JsonSchema

# The keyword for values that JSON Schema has no type for: a condition, a duration, a list of steps and so on.
ROLE = "x-form"
# What a form writes when its user adds the key.
START = "x-start"
# On a mapping, the field that any other value is short for.
SHORT_FOR = "x-shortFor"
# On a field that takes an expression without `${{ }}` round it.
BARE = "x-bare"
# On a field that is worked out for each item, the field that has the items. Such fields come last.
FOR_EACH = "x-forEach"
LITERAL = {"x-literal": True}

CONDITION = {ROLE: "condition"}
STEPS: JsonSchema = {ROLE: "steps"}
# False on a list of steps whose order comes from their `dependsOn`.
IN_ORDER = "x-inOrder"


def text_schema(description: str, **keywords: object) -> JsonObject:
    return {"type": "string", "description": description, **keywords}


def count_schema(description: str, **keywords: object) -> JsonObject:
    return {"type": "integer", "minimum": 1, "description": description, **keywords}


def flag_schema(description: str) -> JsonObject:
    return {"type": "boolean", "default": False, "description": description, **LITERAL}


def duration_schema(description: str, **keywords: object) -> JsonObject:
    return text_schema(description, examples=["500ms", "30s", "5m"], **{ROLE: "duration"}, **keywords)


def closed(properties: Mapping[str, object], *required: str) -> JsonObject:
    return {
        "type": "object",
        "properties": properties,
        "required": list(required),
        "additionalProperties": False,
    }


def mapping_schema(description: str, start: JsonObject, properties: JsonObject) -> JsonObject:
    """The keys of `start` are the required ones."""
    return closed(properties, *start) | {"description": description, START: start}


def step_lists(schema: JsonSchema) -> Iterator[tuple[str, ...]]:
    """The paths, inside a value of this schema, of its lists of steps."""
    if schema.get(ROLE) == "steps":
        yield ()
    yield from ((name,) for name, field in schema.get("properties", {}).items() if field.get(ROLE) == "steps")
