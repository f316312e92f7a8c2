"""A shape in which more places are secret than its schema says."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from ..values import Path
from .shape import Shape

ANY_KEY = "*"


def with_secrets(shape: Shape, places: Iterable[Path]) -> Shape:
    """What is said of one item of a list holds for all of them, since items move."""
    marks = {tuple(ANY_KEY if type(key) is int else key for key in place) for place in places}
    return _Marked(shape, marks) if marks else shape


class _Marked(Shape):
    def __init__(self, shape: Shape, places: Collection[Path]) -> None:
        super().__init__(shape.schema, shape.root)
        self._shape = shape
        self._below: dict[str | int, list[Path]] = {}
        for place in filter(None, places):
            self._below.setdefault(place[0], []).append(place[1:])
        self.secret = shape.secret or () in places
        self.has_inner_rules = True

    def field(self, name: str) -> Shape:
        below = [*self._below.get(name, ()), *self._below.get(ANY_KEY, ())]
        return with_secrets(self._shape.field(name), below)

    def item(self, index: int = 0) -> Shape:
        return with_secrets(self._shape.item(index), self._below.get(ANY_KEY, ()))
