"""Which of a plugin's settings are secret, for whatever shows, saves or packs them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .. import values
from ..documents.nodes import Mapping
from ..errors import Refused
from ..manifest import Manifest
from ..schema.marking import ANY_KEY, with_secrets
from ..schema.preparing import mentions
from ..schema.reading import untyped
from ..schema.shape import Shape
from .config import INPUTS_OF, with_saved_secrets
from .layers import Layer, merged

if TYPE_CHECKING:
    from .catalog import Catalog


def settings_shape(catalog: Catalog, manifest: Manifest, layers: Sequence[Layer]) -> Shape:
    """With the saved secrets, and the secret inputs of the workflows that the settings start."""
    shape = with_saved_secrets(manifest, layers)
    if not mentions(shape.schema, INPUTS_OF):
        return shape
    settings: Any = {}
    places: list[values.Path] = []
    # A higher layer may name another workflow, for which the lower one's inputs were not meant.
    for layer in (layer for layer in layers if manifest.id in layer.plugins):
        settings = merged(settings, untyped(layer.plugins[manifest.id]))
        for path, workflow in _started(settings, shape, ()):
            places += [(*path, *place) for place in _secret_inputs(catalog, workflow, layer.base)]
    return with_secrets(shape, places)


def _started(value: Any, shape: Shape, path: values.Path) -> Iterator[tuple[values.Path, str]]:
    """Where the inputs of a workflow go, and that workflow."""
    for key, item in value.items() if type(value) is dict else ():
        for name in shape.names:
            if shape.field(name).keyword(INPUTS_OF) == key and type(item) is str:
                yield (*path, name), item
        yield from _started(item, shape.field(key), (*path, key))


def _secret_inputs(catalog: Catalog, workflow: str, base: Path) -> Iterator[values.Path]:
    from ..schema.meta import read_schema
    from ..workflow.check.checker import Checker
    from ..workflow.library import Library

    library = Library(catalog.project)
    with suppress(Refused):
        path = library.locate(workflow, base)
        # A workflow that fails its check still declares its secrets.
        node, _ = library.document(path)
        if isinstance(node, Mapping) and "inputs" in node.entries:
            yield from _declared_secrets(
                Shape(read_schema(node.entries["inputs"], lambda *_: None) or {}), ()
            )
        if plan := Checker(library, catalog).check(path):
            yield from plan.workflow.secrets.get("", ())


def _declared_secrets(shape: Shape, above: tuple[Any, ...]) -> Iterator[values.Path]:
    if shape.secret:
        yield ()
    # A schema may hold itself.
    elif shape.has_inner_rules and shape.schema not in above:
        others = [(ANY_KEY, shape.item()), (ANY_KEY, shape.field(""))]
        for name, inner in [*((name, shape.field(name)) for name in shape.names), *others]:
            yield from ((name, *place) for place in _declared_secrets(inner, (*above, shape.schema)))
