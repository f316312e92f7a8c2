"""Checks what one manifest declares: its schemas, its presets and its resources."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fishtools_sdk import Preset
from fishtools_sdk.words import phrase, rewritten, sentences

from ..documents.nodes import node_of
from ..errors import Problem, problem
from ..manifest import FORMAT_VERSION, Action, Manifest
from ..schema.meta import read_schema
from ..schema.shape import Shape
from ..values import JsonObject

if TYPE_CHECKING:
    from fishtools_sdk._manifest import ManifestJson

CORE_COMMANDS = (
    *("init", "run", "call", "resume", "logs", "workflow", "plugin", "service", "maintenance"),
    *("pack", "doctor", "find", "completion", "help", "stop", "answer", "host", "diff"),
)


def declaration_faults(described: ManifestJson) -> list[str]:
    """What is wrong with a manifest as the SDK wrote it."""
    if described["formatVersion"] != FORMAT_VERSION:
        return [phrase("its manifest was written by a newer Fishtools. Upgrade Fishtools")]
    manifest = Manifest.from_json(described)
    faults = _schema_faults("config", manifest.config.schema)
    faults += [
        phrase('the command "{name}" is one of fst\'s own. Rename it', name=name)
        for name in manifest.commands
        if name in CORE_COMMANDS
    ]
    for action in manifest.actions.values():
        own = [
            fault
            for key, shape in (("input", action.input), ("output", action.output))
            for fault in _schema_faults(f"{action.id}, {key}", shape.schema)
        ]
        faults += own or _preset_faults(action)
    return faults


def _schema_faults(place: str, schema: Any) -> list[str]:
    faults: list[str] = []

    def note(fault: Problem) -> None:
        told = sentences(fault.message, fault.hint) if fault.hint else fault.message
        faults.append(
            phrase("{label}: {text}", label=place, text=rewritten(told, lambda text: text.rstrip(". ")))
        )

    read_schema(node_of(schema), note)
    if not faults and "object" not in (Shape(schema).types or ["object"]):
        faults.append(phrase("{place}: the schema must be that of an object", place=place))
    return faults


def _preset_faults(action: Action) -> Iterator[str]:
    """A preset is checked as the condition that it stands for."""
    if not action.presets:
        return
    from ..workflow.check.bindings import Bindings
    from ..workflow.check.conditions import Conditions
    from ..workflow.check.source import Source
    from ..workflow.check.visibility import Finished, Visibility

    names = set()
    for preset in action.presets:
        problems: list[Problem] = (
            [problem("preset.name-twice", "its name is used twice")] if preset.name in names else []
        )
        names.add(preset.name)
        source = Source(Path(), "", Path(), problems)
        visible = Visibility(source, Shape.of_fields({}), {})
        visible.finished["ID"] = Finished(action.output, action.id)
        Conditions(Bindings(source, visible)).read(node_of(preset_condition(preset, "ID")))
        for fault in problems:
            yield f'{action.id}, preset "{preset.name}": {fault.as_json()["message"]}'


def preset_condition(preset: Preset, step_id: str) -> JsonObject:
    """A preset as a condition on one step."""
    return {
        "left": {"$ref": f"steps.{step_id}.output.{preset.path}"},
        "op": preset.op,
        "right": preset.value,
    }
