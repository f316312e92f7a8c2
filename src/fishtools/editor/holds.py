"""`hold` in forms: the services that it offers, each with its options."""

from __future__ import annotations

from collections.abc import Iterable

from ..documents.nodes import Node, is_empty, node_at
from ..manifest import Service
from ..schema.shape import Shape
from ..workflow.language.options.hold import Hold
from .defaults import chosen_from
from .spelling import has_fields


def hold_shape(written: Node | None, services: Iterable[Service]) -> Shape:
    shapes, titles = {}, {}
    for service in services:
        if shape := service.hold_options:
            shapes[service.name], titles[service.name] = shape, service.title
            node, first = node_at(written, (service.name,)), next(iter(shape.names), None)
            # The first option alone is edited as it is written, and can be swapped for the mapping.
            if first and node and not (has_fields(node) or is_empty(node)):
                shapes[service.name] = Shape({"anyOf": [shape.field(first), shape]})
    return Shape(Hold.schema | chosen_from(shapes, titles))
