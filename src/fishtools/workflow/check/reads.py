"""What the check learns from a file's bindings."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...schema.shape import ANY, Shape
from ...values import kind_of
from ..flow import Use
from ..language.bindings import File, Format, Outer, Respelt
from ..language.refs import Ref
from ..language.templates import Expression, Template
from .source import Source
from .visibility import Visibility

if TYPE_CHECKING:
    pass

_TEXT = Shape.of_type("string")
_PATH = Shape({"type": "string", "format": "path"})


class Reads:
    """What the bindings of one workflow file read, and where those values flow."""

    def __init__(self, source: Source, visible: Visibility) -> None:
        self.source = source
        self.visible = visible
        self.files: dict[str, File] = {}
        # The values that feed a secret field, which must be masked from the start, and those that become text.
        self.secret_uses: list[Use] = []
        self.text_uses: list[Use] = []
        self.itemised: set[str] = set()
        # The variables that are read with no default, each with its line, and those that are read or asked for.
        self._needed: dict[str, int] = {}
        self._read: dict[str, bool] = {}
        # By a node's identity, how many loops were around the `defaults` that hold it.
        self.depths: dict[int, int] = {}
        self.shapes: dict[tuple[str, ...], Shape] = {}
        self.computed: dict[int, tuple[Expression, Shape]] = {}

    def use_as_text(self, template: Template, path: tuple[str, ...] = ()) -> None:
        self.text_uses.append((self.visible.loops[-1].step if self.visible.loops else "", template, path))

    def use_as_secret(self, template: Template, path: tuple[str, ...] = ()) -> None:
        self.secret_uses.append((self.visible.loops[-1].step if self.visible.loops else "", template, path))

    def note_read(self, path: tuple[str, ...], line: int, *, has_default: bool = False) -> None:
        match path:
            case ("steps", id, "items", *_):
                self.itemised.add(id)
            case ("env", name):
                self._read.setdefault(name, False)
                if not has_default:
                    self._needed.setdefault(name, line)

    def note_asked(self, path: tuple[str, ...]) -> None:
        """A workflow that asks whether a variable exists is taken to do without it."""
        if len(path) == 2 and path[0] == "env":
            self._read[path[1]] = True

    def variables(self) -> dict[str, int | None]:
        return {name: None if is_asked else self._needed.get(name) for name, is_asked in self._read.items()}

    def shape_of(self, template: Template) -> Shape:
        """The shape of a template that was just read."""
        match template:
            case Expression() if id(template) in self.computed:
                return self.computed[id(template)][1]
            case Ref(path, default):
                shape = self.shapes.get(path, ANY)
                if not default or not shape.parts:
                    return shape
                return Shape({"anyOf": [shape, self.shape_of(default[0])]})
            case Format():
                return _TEXT
            case File():
                return _PATH
            case Respelt(value) | Outer(_, value):
                return self.shape_of(value)
            case Expression():
                return ANY
            case dict():
                return Shape.of_fields({name: self.shape_of(item) for name, item in template.items()})
            case list():
                shapes = {id(shape): shape for shape in map(self.shape_of, template)}
                known = shapes and all(shape.parts for shape in shapes.values())
                return Shape.of_items(Shape({"anyOf": list(shapes.values())}) if known else ANY)
        return _LITERALS[kind_of(template)]


_LITERALS = {kind: Shape.of_type(kind) for kind in ("null", "boolean", "integer", "number", "string")}
