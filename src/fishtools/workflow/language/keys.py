"""The keys that are neither a kind nor an option: a step's name, place and inputs, and the workflow's own."""

from .plan import Key, Kind
from .schemas import ROLE, STEPS, text_schema

# The newest, which a file has unless it says otherwise.
SCHEMA_VERSION = 2


class StepId(Key):
    key, label = "id", "Id"
    schema = text_schema("The name by which later steps read it: letters, digits, _ and -.", **{ROLE: "id"})


class Title(Key):
    key, label, aliases = "title", "Title", ("name",)
    schema = text_schema("Shown to people.")


class With(Key):
    key, label, aliases, takes_bindings = "with", "Inputs", ("args", "params", "inputs"), True
    schema = {"type": "object", ROLE: "section", "description": "What this step is given."}

    @classmethod
    def goes_with(cls, kind: type[Kind]) -> bool:
        return kind.is_call


class DependsOn(Key):
    key, label, aliases = "dependsOn", "After", ("needs", "depends")
    schema = {
        "type": "array",
        "items": {"type": "string"},
        "description": "The steps of this group that must finish first. Only those can be read.",
        ROLE: "siblings",
    }


class EditorSchema(Key):
    key, label = "$schema", ""
    schema = text_schema("The schema that an editor checks this file by.")


class SchemaVersion(Key):
    key, label = "schemaVersion", ""
    schema = {"type": ["integer", "string"], "description": "The version of the file's format."}


class WorkflowId(Key):
    key, label = "id", "Id"
    schema = text_schema(
        "The name by which it is run, unique in the project. By default, its file's.", **{ROLE: "id"}
    )


class Description(Key):
    key, label = "description", "Description"
    schema = text_schema("What it is for.")


class Tags(Key):
    key, label = "tags", "Tags"
    schema = {"type": "array", "items": {"type": "string"}, "description": "Words to find it by."}


class Inputs(Key):
    key, label = "inputs", "Inputs"
    schema = {
        "type": "object",
        "description": "What is asked when a run starts.",
        ROLE: "inputs",
        "x-noun": "an input",
    }


class Steps(Key):
    key, label, is_required = "steps", "", True
    schema = STEPS


class Finally(Key):
    key, label = "finally", ""
    schema = STEPS | {"description": "Steps that run however the workflow ends."}


class Outputs(Key):
    key, label, takes_bindings = "outputs", "Outputs", True
    schema = {
        "type": "object",
        "description": "What a run gives back.",
        ROLE: "section",
        "x-noun": "an output",
    }

    @classmethod
    def goes_with(cls, kind: type[Kind]) -> bool:
        return kind.is_unit and not kind.is_call


class Vars(Key):
    key, label, aliases, takes_bindings = "vars", "Vars", ("variables",), True
    schema = {
        "type": "object",
        "description": "Values that are worked out once, in order, and read as vars.NAME.",
        ROLE: "section",
        "x-noun": "a var",
    }


class Defaults(Key):
    key, label, takes_bindings = "defaults", "Defaults", True
    schema = {
        "type": "object",
        "description": "For each PLUGIN or PLUGIN:ACTION, inputs for the steps inside whose action has them.",
        "additionalProperties": {"type": "object"},
        ROLE: "section",
        "x-noun": "a plugin or action",
    }

    @classmethod
    def goes_with(cls, kind: type[Kind]) -> bool:
        return kind.does_work and not kind.is_call
