"""`defaults` in forms: the fields of that key, and the inputs that it supplies to a step."""

from __future__ import annotations

import re
from collections.abc import Iterable

from fishtools_sdk.words import phrase

from ..documents.editing import parts
from ..documents.nodes import Mapping, Node, node_at, node_of
from ..manifest import Action
from ..schema.shape import Shape
from ..values import JsonObject
from ..workflow.language.keys import Defaults
from ..workflow.language.table import RUN, RUN_INPUTS
from .describing import about
from .fields import NAMES
from .spelling import has_fields
from .steps import Outline, OutlineRow


def chosen_from(shapes: dict[str, Shape], names: dict[str, str]) -> JsonObject:
    """A mapping whose entries are listed only once they have been added."""
    patterns = {f"^{re.escape(name)}$": shape for name, shape in shapes.items()}
    return {"type": "object", "patternProperties": patterns, NAMES: names}


def defaults_shape(written: Node | None, actions: Iterable[Action]) -> Shape:
    by_name: dict[str, list[Action]] = {}
    for action in actions:
        for name in (action.plugin, action.id):
            by_name.setdefault(name, []).append(action)
    shapes = {}
    for name in (str(key) for key, _ in parts(written)):
        inputs: dict[str, Shape] = {}
        for action in by_name.get(name, ()):
            inputs = inputs | {
                key: action.input.field(key) for key in action.input.names if key not in inputs
            }
        helps = {key: about(shape) for key, shape in inputs.items()}
        shapes[name] = Shape(chosen_from(inputs, helps) | {"x-noun": phrase("an input")})
    titles = {
        name: found[0].title if ":" in name else phrase("all its actions") for name, found in by_name.items()
    }
    return Shape(Defaults.schema | chosen_from(shapes, titles))


def supplied_inputs(outline: Outline, row: OutlineRow, action: Action) -> Node:
    """What a step's action is given where the step says nothing."""
    holders = [outline.root]
    group = outline.group_of(row)
    while group and group.node:
        holders.insert(1, group.node)
        group = outline.group_of(group)
    supplied = node_of(RUN_INPUTS if node_at(row.node, (RUN,)) else {})
    for holder in holders:
        for name in (action.plugin, action.id):
            if has_fields(layer := node_at(holder, (Defaults.key, name))):
                supplied = _merged(supplied, layer)
    return supplied


def _merged(lower: Node | None, upper: Node | None) -> Node:
    assert upper
    if not (isinstance(lower, Mapping) and has_fields(lower) and has_fields(upper)):
        return upper
    entries = {str(key): _merged(lower.entries.get(str(key)), item) for key, item in parts(upper)}
    return Mapping(lower.entries | entries, {}, upper.line)
