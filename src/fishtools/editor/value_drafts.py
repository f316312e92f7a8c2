"""Drafts of plain values: the inputs of a run, and the settings of a plugin."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from fishtools_sdk.words import phrase

from .. import values
from ..changes.change import installed_manifest
from ..documents.editing import items_at, means_the_same, new_node, numbered, parts, put, remove, text_at
from ..documents.nodes import Mapping, Node, node_at
from ..errors import Problem, Refused, problem
from ..install.catalog import Catalog
from ..install.layers import project_layers, read_secrets
from ..install.secret_settings import settings_shape
from ..runs.inputs import Given
from ..schema.marking import with_secrets
from ..schema.preparing import paths_where
from ..schema.reading import Reader, untyped
from ..schema.recognising import plain_secrets
from ..schema.shape import Shape
from ..values import JsonObject
from .answers import (
    DraftSummary,
    PlacedProblem,
)
from .checking import paths_of, placed
from .drafts import Draft
from .fields import Field, members

# Where the form of a run's inputs has `run.args`. No input's name starts with $.
ARGS = ("$args",)
_ARGS_SHAPE = Shape(
    {
        "type": "array",
        "items": {"type": "string"},
        "description": phrase("The words that the workflow reads as run.args."),
    }
)


def _problems(reader: type[Reader], noun: str, root: Node, shape: Shape) -> list[PlacedProblem]:
    problems: list[Problem] = []
    reader(problems.append, noun).read(root, shape)
    paths = paths_of(root, {problem.line for problem in problems})
    return [placed(problem, paths.get(problem.line, ()), "") for problem in problems]


class InputsDraft(Draft):
    """Without a workflow's `path`, `name` is an action or a /command.

    The values last from one run to the next, but for secrets.
    """

    kind = "inputs"

    def __init__(self, name: str, path: Path | None) -> None:
        super().__init__(name, new_node({}))
        self.path = path
        self.shape = Shape()
        self.caches = False
        self._takes_args = False
        # The workflow's files, each with the digest that it had when the form was last opened.
        self.digests: dict[str, str] = {}

    def summary(self) -> DraftSummary:
        return super().summary() | {"caches": self.caches}

    def reshape(self, shape: Shape, *, takes_args: bool = False) -> None:
        with self.lock:
            if (shape.schema, takes_args) != (self.shape.schema, self._takes_args):
                self.shape, self._takes_args = shape, takes_args
                self.start_from(new_node({}))

    def _fields(self, root: Node) -> list[Field]:
        args = [Field(ARGS, phrase("Arguments"), _ARGS_SHAPE, node_at(root, ARGS))] * self._takes_args
        return [*members(Field((), "", self.shape, remove(root, ARGS))), *args]

    def _problems(self, root: Node) -> list[PlacedProblem]:
        return _problems(Reader, phrase("the input"), remove(root, ARGS), self.shape)

    def values(self) -> JsonObject:
        return dict(Reader(lambda *_: None, "").value(remove(self.root, ARGS), self.shape, ()))

    def given(self) -> Given:
        return Given(self.values(), args=[text_at(item) for item in items_at(self.root, *ARGS)])

    def forget_secrets(self) -> None:
        with self.lock:
            root = self.root
            for path in reversed(paths_where(self.values(), self.shape, lambda shape: shape.secret)):
                root = remove(root, path) if path else new_node({})
            self.start_from(root)


class _Variable(dict[str, str]):
    """`{$env: NAME}`, which stands for a value of any type, and so is not validated."""


class _SettingsReader(Reader):
    def value(self, node: Node, shape: Shape, path: values.Path) -> Any:
        if name := text_at(node, "$env"):
            return _Variable({"$env": name})
        return super().value(node, shape, path)


def _has_fields(node: Node | None) -> bool:
    return isinstance(node, Mapping) and "$env" not in node.entries


def _overlaid(lower: Node | None, upper: Node) -> Node:
    if not (lower and _has_fields(lower) and _has_fields(upper)):
        return upper
    for key, item in parts(upper):
        lower = put(lower, (key,), _overlaid(node_at(lower, (key,)), item))
    return lower


def _differences(
    old: Node | None, new: Node | None, path: values.Path
) -> Iterator[tuple[values.Path, Node | None]]:
    if _has_fields(old) and _has_fields(new):
        for key in dict(parts(old)) | dict(parts(new)):
            yield from _differences(node_at(old, (key,)), node_at(new, (key,)), (*path, key))
    elif old is None or new is None or not means_the_same(old, new):
        if old is not None and (new is None or isinstance(old, Mapping)):
            yield path, None
        if new is not None:
            yield path, new


class SettingsDraft(Draft):
    """Only what was changed is saved, so another's change to a different setting survives."""

    kind = "settings"

    def __init__(self, catalog: Catalog, plugin: str) -> None:
        super().__init__(plugin, new_node({}))
        self.reload(catalog)

    @property
    def dirty(self) -> bool:
        """A value that was changed and then changed back leaves nothing to save."""
        return any(_differences(self.saved, self.root, ()))

    def catch_up(self, catalog: Catalog) -> None:
        """Lay the unsaved edits over the settings as they are saved now, in the plugin's current shape."""
        saved, shape = self._read(catalog)
        with self.lock:
            self.shape = shape
            if not means_the_same(saved, self.saved):
                root = saved
                for path, node in _differences(self.saved, self.root, ()):
                    root = remove(root, path) if node is None else put(root, path, node)
                self.start_from(saved)
                self.root = root

    def reload(self, catalog: Catalog) -> None:
        saved, shape = self._read(catalog)
        with self.lock:
            self.shape = shape
            self.start_from(saved)

    def _read(self, catalog: Catalog) -> tuple[Node, Shape]:
        manifest, root = installed_manifest(catalog, self.name), new_node({})
        layers = project_layers(catalog.project, catalog.settings, read_secrets(catalog.project))
        for layer in layers:
            if isinstance(node := layer.plugins.get(self.name), Mapping):
                root = _overlaid(root, numbered(node))
        shape = settings_shape(catalog, manifest, layers)
        return root, with_secrets(shape, (path for path, _ in plain_secrets(untyped(root), shape)))

    def _fields(self, root: Node) -> list[Field]:
        return list(members(Field((), "", self.shape, root, "settings")))

    def _problems(self, root: Node) -> list[PlacedProblem]:
        return _problems(_SettingsReader, phrase("the setting"), root, self.shape)

    def refuse_new_problems(self) -> None:
        """A faulty setting would stop every workflow that uses the plugin. One that was saved already may stay."""
        known = [(found["path"], found["code"]) for found in self._problems(self.saved)]
        if new := [
            found for found in self._problems(self.root) if (found["path"], found["code"]) not in known
        ]:
            raise Refused(
                *(
                    problem("settings.faulty", "Nothing is saved, because {fault}", fault=found["message"])
                    for found in new
                )
            )

    def changes(self) -> tuple[JsonObject, list[values.Path]]:
        """The settings to lay over the saved ones, and those to unset first."""
        changed, unset = new_node({}), []
        for path, node in _differences(self.saved, self.root, ()):
            if node is None:
                unset.append(path)
            else:
                changed = put(changed, path, node)
        return _SettingsReader(lambda *_: None, "").value(changed, self.shape, ()), unset
