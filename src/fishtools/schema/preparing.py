"""Readies a value for its receiver: a private copy with defaults, whole paths and known secrets."""

from __future__ import annotations

import os
import pathlib
from collections.abc import Callable
from typing import Any

from fishtools_sdk.words import joined, phrase

from ..errors import Failure, suggest
from ..files import absolute
from ..values import Path, plain
from .shape import Shape


class Preparer:
    """Relative paths start at `base`. `on_secret` is told each value that its schema marks secret.

    A path keeps its final slash, which says that a destination is a folder. One that a person has `typed` loses it
    if the folder exists, since a shell's completion adds it unasked.
    """

    def __init__(
        self,
        base: pathlib.Path | None,
        on_secret: Callable[[Any], None] | None = None,
        *,
        defaults: bool = True,
        typed: bool = False,
        copy: Callable[[Any], Any] = plain,
    ) -> None:
        self._base = base
        self._on_secret = on_secret
        self._defaults = defaults
        self._typed = typed
        self._copy = copy

    def prepare(self, value: Any, shape: Shape) -> Any:
        kind = type(value)
        if (kind is dict or kind is list) and not shape.has_inner_rules:
            value = self._copy(value)
        elif kind is dict:
            given, value = value, {}
            for name, item in given.items():
                value[name] = self.prepare(item, shape.field(name))
            if self._defaults and shape.defaults:
                for name, item in shape.defaults.items():
                    if name not in given:
                        value[name] = self.prepare(item, shape.field(name))
        elif kind is list:
            given, value = value, []
            for index, item in enumerate(given):
                value.append(self.prepare(item, shape.item(index)))
        elif kind is str and shape.is_path and self._base and value and "\0" not in value:
            whole = str(absolute(value, self._base))
            last = os.path.basename(value)
            has_slash = last in ("", ".", "..") and not ((self._typed or last) and os.path.isdir(whole))
            value = os.path.join(whole, "") if has_slash else whole
        if shape.secret and self._on_secret:
            self._on_secret(value)
        return value


with_defaults = Preparer(None).prepare


def check_inputs(inputs: Any, shape: Shape) -> None:
    mismatch = shape.mismatch(inputs)
    if (mismatch or not shape.is_closed) and type(inputs) is dict:
        for name in inputs:
            if name not in shape.names and not shape.allows(name, strict=True):
                raise Failure(
                    joined(
                        " ",
                        filter(
                            None,
                            (
                                phrase('The input "{name}" is not known.', name=name),
                                suggest(name, shape.names),
                            ),
                        ),
                    )
                )
    if mismatch:
        raise Failure(mismatch.at(phrase("The input")))


def paths_where(value: Any, shape: Shape, test: Callable[[Shape], bool], path: Path = ()) -> list[Path]:
    """The outermost places in a value whose shape passes a test."""
    if test(shape):
        return [path]
    if not shape.has_inner_rules:
        return []
    found: list[Path] = []
    if type(value) is dict:
        for name, item in value.items():
            found += paths_where(item, shape.field(name), test, (*path, name))
    elif type(value) is list:
        for index, item in enumerate(value):
            found += paths_where(item, shape.item(index), test, (*path, index))
    return found


def paths_logged_by_name(inputs: Any, shape: Shape) -> list[Path] | None:
    """The mappings in a call's or a run's inputs whose values stay out of the record."""
    if type(inputs) is dict:
        inputs = {name: item for name, item in inputs.items() if item and type(item) in (dict, list)}
    return paths_where(inputs, shape, lambda shape: shape.logged_by_name) or None


def mentions(schema: Any, keyword: str) -> bool:
    """Whether a keyword stands anywhere in a schema, so that most values need no walk for it."""
    if isinstance(schema, dict):
        return keyword in schema or any(mentions(item, keyword) for item in schema.values())
    return isinstance(schema, list) and any(mentions(item, keyword) for item in schema)
