"""Reads values that may hold bindings, checking each against what receives it."""

from __future__ import annotations

import re
from typing import Any

from attrs import evolve

from fishtools_sdk.credentials import is_secret_name

from ...documents.nodes import Mapping, Node, Scalar, is_empty
from ...errors import Phrase, Problem, phrase, problem
from ...schema.preparing import mentions
from ...schema.reading import Reader, describe_types
from ...schema.shape import ANY, Shape
from ...values import Path, kind_of
from ..language.bindings import File, Format, Ref, Respelt, refs_in
from ..language.table import BINDINGS
from ..language.templates import BINDING_KEYS, Template
from .source import Source
from .text_flow import TextUse
from .visibility import Visibility

_KEYS = {binding.key: binding.schema["properties"] for binding in BINDINGS}
_PLACEHOLDER = re.compile(r"(\{\{|\}\})|\{([^{}]*)\}|([{}])")
_TEXT = Shape.of_type("string")
_PATH = Shape({"type": "string", "format": "path"})


class Bindings:
    """The bindings of one workflow file."""

    def __init__(self, source: Source, visible: Visibility) -> None:
        self.source = source
        self.visible = visible
        self.files: dict[str, File] = {}
        # References that feed a secret field, whose values must be masked from the start.
        self.secret_refs: list[Ref] = []
        self.text_uses: list[TextUse] = []
        self.shapes: dict[tuple[str, ...], Shape] = {}

    def read(self, node: Node, shape: Shape, noun: str) -> Template:
        return _TemplateReader(self, noun).read(node, shape)

    def field(self, node: Node, name: str, shape: Shape, *, operand: bool = False) -> Template:
        reader = _TemplateReader(self, "the value of", operand=operand)
        return reader.value(node, shape, (name,))

    def use_as_text(self, template: Template, path: tuple[str, ...] = ()) -> None:
        self.text_uses.append((self.source.step, template, path))

    def shape_of(self, template: Template) -> Shape:
        """The shape of a template that was just read."""
        match template:
            case Ref(path, default):
                shape = self.shapes.get(path, ANY)
                if not default or not shape.parts:
                    return shape
                return Shape({"anyOf": [shape, self.shape_of(default[0])]})
            case Format():
                return _TEXT
            case File():
                return _PATH
            case Respelt(value):
                return self.shape_of(value)
            case dict():
                return Shape.of_fields({name: self.shape_of(item) for name, item in template.items()})
            case list():
                shapes = {id(shape): shape for shape in map(self.shape_of, template)}
                known = shapes and all(shape.parts for shape in shapes.values())
                return Shape.of_items(Shape({"anyOf": list(shapes.values())}) if known else ANY)
        return _LITERALS[kind_of(template)]


_LITERALS = {kind: Shape.of_type(kind) for kind in ("null", "boolean", "integer", "number", "string")}


class _TemplateReader(Reader):
    def __init__(self, bindings: Bindings, noun: str, *, operand: bool = False) -> None:
        super().__init__(bindings.source.take, noun, partial=operand)
        self._bindings = bindings
        self._source = bindings.source
        # An operand borrows the other side's shape, but not its rules about secrets and literals.
        self._operand = operand
        self._secret = False
        self._literal_only = False

    def value(self, node: Node, shape: Shape, path: Path) -> Any:
        outer = self._secret, self._literal_only
        if not self._operand:
            self._secret |= shape.secret
            self._literal_only |= bool(shape.keyword("x-literal"))
        if isinstance(node, Mapping) and (key := self._binding_key(node)):
            value = self._binding(key, node, shape, path)
        else:
            value = super().value(node, shape, path)
            if self._secret and isinstance(node, Scalar) and value not in (None, ""):
                self._refuse_literal_secret(node, path)
        self._secret, self._literal_only = outer
        return value

    def _refuse_literal_secret(self, node: Node, path: Path) -> None:
        hint = "Bind it to a workflow input that has writeOnly: true, or keep it in the plugin's config."
        self.fault(
            node.line,
            path,
            problem(
                "value.literal-secret",
                "{subject} is a secret, so it cannot be written in a workflow",
                hint=hint,
            ),
        )

    def respelt(self, node: Scalar, value: Any, path: Path) -> Any:
        return Respelt(super().respelt(node, value, path), node.text, node.line)

    def _fields(self, node: Mapping, shape: Shape, path: Path) -> dict[str, Any]:
        if escaped := {key for key in node.entries if key.startswith("$$") and _meant_binding(key)}:
            names = {key: key[1:] if key in escaped else key for key in node.entries}
            entries = {names[key]: item for key, item in node.entries.items()}
            node = Mapping(entries, {names[key]: line for key, line in node.key_lines.items()}, node.line)
        return super()._fields(node, shape, path)

    def _binding_key(self, node: Mapping) -> str | None:
        for key, item in node.entries.items():
            if key in BINDING_KEYS:
                return key
            # Only what has a binding's whole form is taken for a misspelt one.
            has_form = isinstance(item, Scalar) and len(node.entries) == 1 + ("default" in node.entries)
            if has_form and key[:1] == "$" and key[:2] != "$$" and _meant_binding(key):
                return key
        return None

    def _binding(self, key: str, node: Mapping, shape: Shape, path: Path) -> Template:
        if key not in BINDING_KEYS:
            self._source.report(node.key_lines[key], _misspelt(key))
            return Ref(())
        entries = self._source.keys(node, f"a {key} binding", _KEYS[key])
        holds_literal_only = not self._operand and any(mentions(part, "x-literal") for part, _ in shape.parts)
        if self._literal_only or holds_literal_only:
            hint = "Pass data separately, as arguments or parameters, so that it cannot become code."
            self.fault(
                node.line,
                path,
                problem("value.literal-only", "{subject} takes literal text only, not a binding", hint=hint),
            )
        binding: Ref | Format | File
        if key == "$ref":
            binding = self._ref(self._source.text(entries[key], key), entries[key].line)
        elif key == "$format":
            binding = self._format(entries[key], path)
        else:
            binding = self._file(entries[key])
        given = self._bindings.shape_of(binding)
        if not given.may_fit(shape):
            self.fault(node.line, path, self._misfit(binding, given, shape))
        if isinstance(binding, Ref) and "default" in entries:
            # Where the receiver takes anything, the default is typed like the value that it stands for.
            like = (
                shape if shape.types or given.types != _TEXT.types or is_empty(entries["default"]) else _TEXT
            )
            binding = evolve(binding, default=(self.value(entries["default"], like, path),))
        if isinstance(binding, Format):
            self._bindings.use_as_text(list(binding.parts))
        elif not self._operand and any(mentions(part, "x-asText") for part, _ in shape.parts):
            self._bindings.use_as_text(binding)
        if self._secret or _is_named_secret(path, given, shape):
            self._bindings.secret_refs += refs_in(binding)
        elif isinstance(binding, Ref) and not self._operand and shape.names:
            self._bindings.secret_refs += [Ref((*binding.path, *inner)) for inner in secret_fields(shape)]
        return binding

    def _misfit(self, binding: Ref | Format | File, given: Shape, shape: Shape) -> Problem:
        named = f'"{binding.dotted}"' if isinstance(binding, Ref) else binding.key
        wanted, found = describe_types(shape), describe_types(given)
        if wanted == found:
            return problem("binding.misfit", "{subject} does not fit {named}", named=named)
        wants_text = shape.types == _TEXT.types
        hint = (
            phrase('Build text from it with { $format: "{PATH}" }.')
            if wants_text and not self._operand
            else Phrase()
        )
        return problem(
            "binding.type",
            "{subject} must be {wanted}, but {named} is {found}",
            wanted=wanted,
            named=named,
            found=found,
            hint=hint,
        )

    def _ref(self, text: str, line: int) -> Ref:
        path = tuple(text.strip().split("."))
        if "" in path or "[" in text:
            hint = "Write it like steps.ID.output.items.0.name."
            self._source.report(
                line, problem("reference.not-path", '"{text}" is not a path', text=text, hint=hint)
            )
        elif isinstance(shape := self._bindings.visible.shape_of(path, line), Problem):
            self._source.report(line, shape)
            # Without a shape, the one fault is told once.
            self._bindings.shapes.pop(path, None)
        else:
            self._bindings.shapes[path] = shape
        return Ref(path)

    def _format(self, node: Node, path: Path) -> Format:
        if not isinstance(node, Scalar):
            hint = 'Put it in quotes: { $format: "{inputs.name}" }.'
            self._source.report(node.line, problem("format.not-text", "$format takes text", hint=hint))
            return Format(())
        parts: list[str | Ref] = []
        end = 0
        for match in _PLACEHOLDER.finditer(node.text):
            parts.append(node.text[end : match.start()])
            end = match.end()
            if match[3]:
                fault = problem(
                    "format.lone-brace",
                    '$format has a lone "{brace}"',
                    brace=match[3],
                    hint="Double a brace to keep it.",
                )
                self._source.report(node.line, fault)
                break
            parts.append(match[1][0] if match[1] else self._ref(match[2], node.line))
        parts.append(node.text[end:])
        if self._secret and not any(refs_in(parts)):
            self._refuse_literal_secret(node, path)
        return Format(tuple(part for part in parts if part != ""))

    def _file(self, node: Node) -> File:
        found = self._source.existing(node, "file")
        if found is None or not isinstance(node, Scalar):
            return File("", "")
        joined, real = found
        self._bindings.files[str(joined)] = file = File(str(real), node.text)
        return file


def _misspelt(key: str) -> Problem:
    if (meant := _meant_binding(key)) == "$env":
        hint = phrase(
            'Only a plugin\'s config reads variables. For data with that key, write "${key}".', key=key
        )
    else:
        hint = phrase('Did you mean "{meant}"? For data with that key, write "${key}".', meant=meant, key=key)
    return problem("binding.unknown", '"{key}" is not a binding', key=key, hint=hint)


def _meant_binding(key: str) -> str | None:
    """The binding that a key names, or misses by one slip of the keyboard."""

    def shortened(word: str) -> set[str]:
        return {word, *(word[:at] + word[at + 1 :] for at in range(len(word)))}

    word = key.lstrip("$")[:20].lower()
    near = (binding for binding in BINDING_KEYS if shortened(binding[1:]) & shortened(word))
    return {"env": "$env", "fmt": "$format", "defs": None}.get(word, next(near, None))


def _is_named_secret(path: Path, given: Shape, receiver: Shape) -> bool:
    """Whether text goes to a name such as PGPASSWORD. Unlike a secret field, such a name takes a literal too."""
    is_text = given.may_fit(_TEXT) and not given.is_path and not receiver.is_path
    return bool(path) and is_secret_name(str(path[-1])) and is_text


def secret_fields(shape: Shape, depth: int = 4) -> list[tuple[str, ...]]:
    """The paths of a shape's declared secret fields."""
    if shape.secret:
        return [()]
    names = shape.names if depth else ()
    return [(name, *inner) for name in names for inner in secret_fields(shape.field(name), depth - 1)]
