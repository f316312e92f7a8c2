"""Changing a plugin's settings."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from fishtools_sdk.words import phrase

from .. import values
from ..documents.editing import REMOVE
from ..documents.nodes import Mapping as MappingNode
from ..documents.nodes import Node, Scalar, node_at, node_of
from ..errors import Problem, Refused, refusal, suggest
from ..files import absolute
from ..install.config import leaves, read_partial, saved_places
from ..install.independent import resolve_sound
from ..install.layers import Layer, project_layers
from ..install.secret_settings import settings_shape
from ..install.variables import Variable
from ..manifest import Manifest
from ..runs.assignments import assigned, nested
from ..schema.preparing import paths_where
from ..schema.shape import Shape
from .change import Change, Edit, installed_manifest


def stage_config(
    change: Change, plugin: str, settings: Mapping[str, Any], assignments: Sequence[str], unset: Sequence[str]
) -> None:
    """Set and unset settings. A secret goes to the private file, never to the project file.

    `settings` are as the project file holds them. `assignments` come from a command line, so their paths start
    at the current folder.
    """
    manifest = installed_manifest(change.before, plugin)
    shape = manifest.config
    try:
        given = values.plain(settings)
    except values.NotJson as error:
        raise refusal("change.not-json", "{reason}", reason=error.at("settings")) from None
    nodes = [
        node_of(given),
        *(nested(path, node) for path, node in assigned(assignments, shape, phrase("plugin config"))),
    ]
    read = [read_partial(node, manifest, None) for node in nodes]
    if problems := [fault for _, found in read for fault in found]:
        raise Refused(*problems)
    base: values.Path = ("plugins", plugin, "config")
    saved = change.secrets.setdefault(plugin, {})
    edits: list[Edit] = []
    layers = project_layers(change.before.project, change.before.settings, change.secrets)
    asked = (Layer("", change.before.project.root, {plugin: node}) for node in nodes)
    shape = settings_shape(change.before, manifest, [*layers, *asked])
    present = {
        values.dotted(path): path for layer in layers for path in _paths(layer.plugins.get(plugin), ())
    }
    for name in unset:
        # Looked up whole, since a key may itself hold a dot, as a host's name does.
        if (path := present.get(name)) is None:
            raise refusal(
                "change.not-set",
                'plugin {plugin}: "{name}" is not set',
                plugin=plugin,
                name=name,
                hint=suggest(name, present),
            )
        _put(saved, path, REMOVE)
        edits.append(((*base, *path), REMOVE))
    settled = (
        (node, *leaf) for node, (data, _) in zip(nodes, read, strict=True) for leaf in leaves(data, shape, ())
    )
    for node, path, value, field in settled:
        if node is not nodes[0]:
            value = _from_root(value, field, Path.cwd(), change.before.project.root)
        secret = not isinstance(value, Variable) and value is not None and _holds_secret(shape, path, value)
        _put(saved, path, _as_saved(value, field, node_at(node, path)) if secret else REMOVE)
        # Where no schema speaks yet, 3.10 must not become 3.1.
        kept = node_at(node, path) if path and field.types is None else _as_written(value)
        edits.append(((*base, *path), REMOVE if secret else kept))
    if not saved:
        del change.secrets[plugin]
    change.secret_places[plugin] = [
        list(place) for place in saved_places(saved, shape, ()) if any(type(key) is int for key in place)
    ]
    change.edit(edits)
    change.reconfigured.append(plugin)
    if settings or assignments:
        _refuse_incomplete_entry(
            manifest, layers, project_layers(change.before.project, change.after.settings, change.secrets)
        )


def _refuse_incomplete_entry(manifest: Manifest, before: list[Layer], after: list[Layer]) -> None:
    """One connection without its path would stop the workflows that use the others."""
    if _faults(manifest, before):
        return
    for fault in _faults(manifest, after):
        if fault.code == "config.mismatch" and len(fault.path) > 1:
            raise refusal(
                "change.incomplete",
                "Nothing is saved, because {fault}",
                fault=fault.message,
                hint="Give all that the entry needs in one command.",
            )


def _faults(manifest: Manifest, layers: list[Layer]) -> Sequence[Problem]:
    try:
        resolve_sound(manifest, layers, lambda _secret: None)
    except Refused as refused:
        return refused.problems
    return ()


def _from_root(value: Any, shape: Shape, start_dir: Path, root: Path) -> Any:
    """Reword relative paths, so that the project file names what they name from `start_dir`."""
    if type(value) is dict:
        return {name: _from_root(item, shape.field(name), start_dir, root) for name, item in value.items()}
    if type(value) is list:
        return [_from_root(item, shape.item(index), start_dir, root) for index, item in enumerate(value)]
    if start_dir == root or not (type(value) is str and shape.is_path and value) or "\0" in value:
        return value
    if Path(os.path.expanduser(value)).is_absolute():
        return value
    path = absolute(value, start_dir)
    return path.relative_to(root).as_posix() if path.is_relative_to(root) else str(path)


def _paths(node: Node | None, above: values.Path) -> Iterator[values.Path]:
    for key, child in node.entries.items() if isinstance(node, MappingNode) else ():
        yield (*above, key)
        yield from _paths(child, (*above, key))


def _holds_secret(shape: Shape, path: values.Path, value: Any) -> bool:
    for key in reversed(path):
        value = {key: value}
    return bool(paths_where(value, shape, lambda shape: shape.secret))


def _as_saved(value: Any, shape: Shape, node: Node | None) -> Any:
    """Where no schema speaks yet, the PIN 0042 must not become 42."""
    if shape.types is None and isinstance(node, Scalar) and node.text != values.as_text(value):
        return node.text
    return _as_written(value)


def _as_written(value: Any) -> Any:
    if isinstance(value, Variable):
        return {"$env": value.name}
    if type(value) is dict:
        return {key: _as_written(item) for key, item in value.items()}
    return [_as_written(item) for item in value] if type(value) is list else value


def _put(settings: dict[Any, Any], path: values.Path, value: Any) -> bool:
    """Set or remove a nested value, leaving no empty mapping behind. Returns whether one was there."""
    key = path[0]
    if len(path) == 1:
        existed = key in settings
        settings[key] = value
    else:
        settings[key] = settings[key] if type(settings.get(key)) is dict else {}
        existed = _put(settings[key], path[1:], value)
    if settings[key] is REMOVE or (len(path) > 1 and not settings[key]):
        del settings[key]
    return existed
