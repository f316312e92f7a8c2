"""Reads values that may hold bindings, and conditions, checking each against what receives it."""

from __future__ import annotations

import re
from typing import Any

from ..documents.nodes import Mapping, Node, Scalar, Sequence, is_empty
from ..errors import suggest
from ..schema.preparing import mentions
from ..schema.reading import Reader, describe_types
from ..schema.shape import ANY, Shape
from ..values import Path, kind_of
from .bindings import OPERATORS
from .plan import AllOf, AnyOf, Compare, Condition, File, Format, Not, Ref, Template, refs_in
from .source import Source
from .visibility import Visibility

_BINDINGS = ("$ref", "$format", "$file")
_PLACEHOLDER = re.compile(r"(\{\{|\}\})|\{([^{}]*)\}|([{}])")
_TEXT = Shape.of_type("string")
_PATH = Shape({"type": "string", "format": "path"})
_NUMBER = Shape({"type": ["number", "null"]})
_ORDERED = Shape({"type": ["number", "string"]})
_BOOLEAN = Shape.of_type("boolean")
_CONTAINER = Shape({"type": ["string", "array", "object"]})
_OPERATOR_SIGNS = {
    "==": "eq",
    "=": "eq",
    "!=": "ne",
    ">": "gt",
    ">=": "gte",
    "<": "lt",
    "<=": "lte",
    "in": "contains",
}


class Bindings:
    """The bindings of one workflow file."""

    def __init__(self, source: Source, visible: Visibility) -> None:
        self.source = source
        self.visible = visible
        self.files: dict[str, File] = {}
        # References that feed a secret field, whose values must be masked from the start.
        self.secret_refs: list[Ref] = []
        self.shapes: dict[tuple[str, ...], Shape] = {}

    def read(self, node: Node, shape: Shape, noun: str) -> Template:
        return _TemplateReader(self, noun).read(node, shape)

    def field(self, node: Node, name: str, shape: Shape, *, operand: bool = False) -> Template:
        reader = _TemplateReader(self, "the value of", operand=operand)
        return reader.value(node, shape, (name,))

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
            case dict():
                return Shape.of_fields({name: self.shape_of(item) for name, item in template.items()})
            case list():
                shapes = {id(shape): shape for shape in map(self.shape_of, template)}
                known = shapes and all(shape.parts for shape in shapes.values())
                return Shape.of_items(Shape({"anyOf": list(shapes.values())}) if known else ANY)
        return _LITERALS[kind_of(template)]

    def condition(self, node: Node) -> Condition:
        source = self.source
        combined = next((key for key in ("all", "any", "not") if key in getattr(node, "entries", ())), None)
        if combined is None:
            return self._comparison(node)
        inner = source.keys(node, "this condition", (combined,))[combined]
        if combined == "not":
            return Not(self.condition(inner))
        if not isinstance(inner, Sequence):
            source.report(inner.line, f'"{combined}" must be a list of conditions')
            return AllOf(())
        return (AllOf if combined == "all" else AnyOf)(tuple(map(self.condition, inner.items)))

    def _comparison(self, node: Node) -> Condition:
        source = self.source
        if not isinstance(node, Mapping) or "$ref" in node.entries:
            hint = (
                "Write { left: { $ref: PATH }, op: eq, right: true }. Nothing is evaluated as an expression."
            )
            source.report(node.line, "this is not a condition", hint)
            return AllOf(())
        entries = source.keys(
            node, "a condition", ("left", "op", "right", "all", "any", "not"), ("left", "op")
        )
        if "left" not in entries or "op" not in entries:
            return AllOf(())
        op = source.text(entries["op"], "op")
        if op not in OPERATORS:
            source.report(
                entries["op"].line,
                f'"{op}" is not an operator',
                suggest(_OPERATOR_SIGNS.get(op, op), OPERATORS),
            )
            return AllOf(())
        if op == "exists":
            left = self.field(entries["left"], "left", ANY)
            if not isinstance(left, Ref) and left is not None:
                source.report(entries["left"].line, '"exists" needs { $ref: PATH } on the left')
            return Compare(left, op, source.option(entries, "right", _BOOLEAN, True))
        if "right" not in entries:
            source.report(node.line, f'"{op}" needs "right"')
            return AllOf(())
        return self._operands(entries["left"], op, entries["right"])

    def _operands(self, left_node: Node, op: str, right_node: Node) -> Compare:
        if isinstance(left_node, Scalar) and isinstance(right_node, Mapping) and op != "contains":
            right = self.field(right_node, "right", _ORDERED if op not in ("eq", "ne") else ANY, operand=True)
            return Compare(self._operand(left_node, "left", op, self.shape_of(right)), op, right)
        allowed = ANY if op in ("eq", "ne") else _CONTAINER if op == "contains" else _ORDERED
        left = self.field(left_node, "left", allowed, operand=True)
        other = self.shape_of(left) if left is not None else ANY
        if op == "contains":
            types = other.types or {"array"}
            other = other.item() if "array" in types else _TEXT
        right = self._operand(right_node, "right", op, other)
        if op not in ("eq", "ne", "contains") and not self.shape_of(right).may_fit(_ORDERED):
            self.source.report(right_node.line, f'"{op}" compares numbers, or text')
        return Compare(left, op, right)

    def _operand(self, node: Node, name: str, op: str, other: Shape) -> Template:
        """Read one side by the shape of the other."""
        numeric = other.types and "integer" in other.types and other.types <= {"integer", "number", "null"}
        value = self.field(node, name, _NUMBER if numeric else other, operand=True)
        choices = other.keyword("enum") if len(other.parts) == 1 else None
        if choices and type(value) is str and op in ("eq", "ne") and value not in choices:
            hint = suggest(value, map(str, choices))
            self.source.report(node.line, f'the other side of "{op}" is never "{value}"', hint)
        return value


_LITERALS = {kind: Shape.of_type(kind) for kind in ("null", "boolean", "integer", "number", "string")}


class _TemplateReader(Reader):
    def __init__(self, bindings: Bindings, noun: str, *, operand: bool = False) -> None:
        super().__init__(bindings.source.report, noun, partial=operand)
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
        self.fault(node.line, path, "is a secret, so it cannot be written in a workflow", hint)

    def _binding_key(self, node: Mapping) -> str | None:
        for key in node.entries:
            if key in _BINDINGS:
                return key
            if key.startswith("$") and (key == "$env" or "?" in suggest(key[1:], ("ref", "format", "file"))):
                return key if key != "$defs" else None
        return None

    def _binding(self, key: str, node: Mapping, shape: Shape, path: Path) -> Template:
        if key not in _BINDINGS:
            hint = "Only a plugin's config reads variables." if key == "$env" else suggest(key, _BINDINGS)
            self._source.report(node.key_lines[key], f'"{key}" is not a binding', hint)
            return Ref(())
        entries = self._source.keys(node, f"a {key} binding", (key, "default") if key == "$ref" else (key,))
        holds_literal_only = not self._operand and any(mentions(part, "x-literal") for part, _ in shape.parts)
        if self._literal_only or holds_literal_only:
            hint = "Pass data separately, as arguments or parameters, so that it cannot become code."
            self.fault(node.line, path, "takes literal text only, not a binding", hint)
        binding: Ref | Format | File
        if key == "$ref":
            binding = self._ref(self._source.text(entries[key], key), entries[key].line)
        elif key == "$format":
            binding = self._format(entries[key], path)
        else:
            binding = self._file(entries[key])
        given = self._bindings.shape_of(binding)
        if not given.may_fit(shape):
            named = f'"{binding.text}"' if isinstance(binding, Ref) else key
            wanted, found = describe_types(shape), describe_types(given)
            hint = (
                'Build text from it with { $format: "{PATH}" }.'
                if wanted == "text" and not self._operand
                else ""
            )
            fault = (
                f"must be {wanted}, but {named} is {found}" if wanted != found else f"does not fit {named}"
            )
            self.fault(node.line, path, fault, hint)
        if isinstance(binding, Ref) and "default" in entries:
            # Where the receiver takes anything, the default is typed like the value that it stands for.
            like = (
                shape if shape.types or given.types != _TEXT.types or is_empty(entries["default"]) else _TEXT
            )
            binding = binding._replace(default=(self.value(entries["default"], like, path),))
        if self._secret:
            self._bindings.secret_refs += refs_in(binding)
        elif isinstance(binding, Ref) and not self._operand and shape.names:
            self._bindings.secret_refs += [Ref((*binding.path, *inner)) for inner in secret_fields(shape)]
        return binding

    def _ref(self, text: str, line: int) -> Ref:
        path = tuple(text.strip().split("."))
        if "" in path or "[" in text:
            self._source.report(
                line, f'"{text}" is not a path', "Write it like steps.ID.output.items.0.name."
            )
        else:
            self._bindings.shapes[path] = self._bindings.visible.shape_of(path, line)
        return Ref(path)

    def _format(self, node: Node, path: Path) -> Format:
        if not isinstance(node, Scalar):
            self._source.report(
                node.line, "$format takes text", 'Put it in quotes: { $format: "{inputs.name}" }.'
            )
            return Format(())
        parts: list[str | Ref] = []
        end = 0
        for match in _PLACEHOLDER.finditer(node.text):
            parts.append(node.text[end : match.start()])
            end = match.end()
            if match[3]:
                self._source.report(
                    node.line, f'$format has a lone "{match[3]}"', "Double a brace to keep it."
                )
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


def secret_fields(shape: Shape, depth: int = 4) -> list[tuple[str, ...]]:
    """The paths of a shape's declared secret fields."""
    if shape.secret:
        return [()]
    names = shape.names if depth else ()
    return [(name, *inner) for name in names for inner in secret_fields(shape.field(name), depth - 1)]
