"""Reads values that may hold bindings, checking each against what receives it."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

from attrs import evolve

from fishtools_sdk.credentials import is_secret_name

from ...documents.nodes import Mapping, Node, Scalar, Sequence
from ...errors import Phrase, Problem, phrase, problem
from ...schema.preparing import mentions
from ...schema.reading import Reader, describe_types
from ...schema.shape import ANY, Shape
from ...values import Path
from ..language.bindings import Format, Merged, Outer, Respelt
from ..language.refs import Ref, refs_in
from ..language.table import BINDINGS
from ..language.templates import Expression, Template
from .binding_keys import binding_key, meant_binding, misspelt
from .binding_parts import BindingParts
from .habits import (
    refuse_lost_text,
    refuse_other_syntax,
    refuse_script_habits,
    refuse_unmarked,
    refuse_values_in_code,
)
from .reads import Reads

if TYPE_CHECKING:
    from ..expressions.scanning import Written
    from .expressions import ReadExpression

_BINDINGS = {binding.key: binding for binding in BINDINGS}
_TEXT = Shape.of_type("string")
_MAPPING = Shape.of_type("object")


class Layers(Sequence):
    """A default and the input above it, which only the run can merge, since one is a binding."""


class Bindings(Reads):
    """Reads the bindings of one workflow file."""

    def read(self, node: Node, shape: Shape, noun: str) -> Template:
        return _TemplateReader(self, noun).read(node, shape)

    def field(self, node: Node, name: str, shape: Shape, *, operand: bool = False) -> Template:
        reader = _TemplateReader(self, phrase("the value of"), operand=operand)
        return reader.value(node, shape, (name,))

    def bare(self, node: Scalar, name: str, shape: Shape) -> Template:
        """An expression that needs no `${{ }}` round it."""
        return _TemplateReader(self, phrase("the value of")).expressions(node, shape, (name,), bare=True)

    def is_binding(self, node: Node) -> bool:
        if isinstance(node, Scalar):
            return self.source.version > 1 and "${{" in node.text
        return isinstance(node, Mapping) and binding_key(node) is not None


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
        if self._source.version > 1:
            refuse_unmarked(node, self._source, self._bindings.visible)
            if isinstance(node, Scalar):
                refuse_lost_text(node, self._source)
                if shape.keyword("x-script"):
                    refuse_script_habits(node, self._source)
        if type(node) is Layers:
            value = self._layers(node, shape, path)
        elif self._bindings.is_binding(node):
            value = self._in_its_loop(node, shape, path)
        else:
            value = super().value(node, shape, path)
            if isinstance(node, Sequence) and shape.keyword("x-command") and self._source.version > 1:
                refuse_values_in_code(node, value, self._source)
            if self._secret and isinstance(node, Scalar) and value not in (None, ""):
                self._refuse_literal_secret(node, path)
            if type(value) is str and "{" in value and isinstance(node, Scalar) and self._source.version > 1:
                refuse_other_syntax(node, [(0, value)], self._source, self._bindings.visible)
        self._secret, self._literal_only = outer
        return value

    def _layers(self, node: Layers, shape: Shape, path: Path) -> Template:
        def may_merge(layer: Template) -> bool:
            return self._bindings.shape_of(layer).may_fit(_MAPPING)

        upper = self.value(node.items[1], shape, path)
        if (
            self._literal_only
            or shape.keyword("x-script")
            or not (shape.may_fit(_MAPPING) and may_merge(upper))
        ):
            return upper
        lower = self.value(node.items[0], shape, path)
        return Merged(lower, upper) if may_merge(lower) else upper

    def _in_its_loop(self, node: Node, shape: Shape, path: Path) -> Template:
        """A binding under `defaults` reads the item of the loop that it is written in."""
        visible = self._bindings.visible
        loops = visible.loops
        visible.loops = loops[: self._bindings.depths.get(id(node))]
        if isinstance(node, Mapping):
            binding = self._binding(binding_key(node) or "", node, shape, path)
        else:
            assert isinstance(node, Scalar)
            binding = self.expressions(node, shape, path)
        levels, visible.loops = len(loops) - len(visible.loops), loops
        return _from_outside(binding, levels) if levels else binding

    def expressions(self, node: Scalar, shape: Shape, path: Path, *, bare: bool = False) -> Template:
        from . import expressions

        bindings, dialect = self._bindings, shape.keyword("x-script")
        parts = expressions.split(node, self._source, bare=bare)
        if parts is None:
            return Ref(())
        texts, written = _between(parts)
        ends = [0, *(part.end for part in written)]
        refuse_other_syntax(node, zip(ends, texts, strict=True), self._source, bindings.visible)
        # Blanks count only where text is asked for, so that a long expression can be folded over lines.
        around = "".join(texts) if shape.types == _TEXT.types else "".join(texts).strip()
        is_alone = len(written) == 1 and not around and not dialect
        if bare and not is_alone:
            hint = phrase("Put all of it inside one ${{ }}, or leave out the braces.")
            fault = problem("expression.in-text", "this is a text, not one expression", hint=hint)
            self._source.report_at(node, written[0].start, fault)
            return Ref(())
        expected = shape if is_alone and not self._operand else ANY
        reads = [expressions.read(node, part, expected, self._source, bindings.visible) for part in written]
        for read in reads:
            self._note(read, node.line)
        nodes = [read.node for read in reads]
        if dialect:
            expressions.refuse_holes(node, texts, reads, dialect, self._source)
            bindings.use_as_text(nodes)
            for read in expressions.credentials_among(texts, reads):
                bindings.use_as_secret(read.node)
            return {"parts": texts, "values": nodes}
        pieces: list[Any] = [
            piece for pair in zip(texts, [*nodes, ""], strict=True) for piece in pair if piece != ""
        ]
        binding = nodes[0] if is_alone else Format(tuple(pieces))
        if self._secret and all(read.checked for read in reads) and not any(refs_in(binding)):
            self._refuse_literal_secret(node, path)
        self._place(binding, node, shape, path)
        return binding

    def _note(self, read: ReadExpression, line: int) -> None:
        bindings = self._bindings
        if isinstance(read.node, Ref) and not read.node.default:
            bindings.shapes[read.node.path] = read.shape
        else:
            bindings.computed[id(read.node)] = read.node, read.shape
        for each in read.checked.reads if read.checked else ():
            bindings.note_read(each.path, line, has_default=each.guarded)
            if each.guarded and "exists" in read.node.text():
                bindings.note_asked(each.path)
            # A list that is gone through is followed by the fields that are read of its items.
            if each.in_text and any(feeder.path == each.path for feeder in refs_in(read.node.feeders())):
                bindings.use_as_text(Ref(each.path))

    def _refuse_literal_secret(self, node: Node, path: Path) -> None:
        hint = phrase(
            "Bind it to a workflow input that has writeOnly: true, or keep it in the plugin's config."
        )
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
        for key in node.entries if self._source.version > 1 else ():
            if "${{" in key:
                hint = phrase("Build the whole mapping in one expression: ${{ {name: value} }}, in quotes.")
                fault = problem("value.computed-key", "{subject} has an expression in its name", hint=hint)
                self.fault(node.key_lines[key], (*path, key), fault)
        if escaped := {key for key in node.entries if key.startswith("$$") and meant_binding(key)}:
            names = {key: key[1:] if key in escaped else key for key in node.entries}
            entries = {names[key]: item for key, item in node.entries.items()}
            node = Mapping(entries, {names[key]: line for key, line in node.key_lines.items()}, node.line)
        return super()._fields(node, shape, path)

    def _binding(self, key: str, node: Mapping, shape: Shape, path: Path) -> Template:
        if not (kind := _BINDINGS.get(key)):
            self._source.report(node.key_lines[key], misspelt(key))
            return Ref(())
        entries = self._source.keys(node, phrase("a {key} binding", key=key), kind.schema["properties"])
        refuse_literal = partial(self._refuse_literal_secret, path=path) if self._secret else None
        reading = BindingParts(self._bindings, shape, partial(self.value, path=path), refuse_literal)
        binding = kind.read(entries, reading)
        # A default has been checked where it stands.
        given = evolve(binding, default=()) if isinstance(binding, Ref) else binding
        self._place(binding, node, shape, path, self._bindings.shape_of(given))
        return binding

    def _place(
        self, binding: Expression, node: Node, shape: Shape, path: Path, given: Shape | None = None
    ) -> None:
        """Check a binding against what receives it, and note where its value flows."""
        bindings, given = self._bindings, given or self._bindings.shape_of(binding)
        holds_literal_only = not self._operand and any(mentions(part, "x-literal") for part, _ in shape.parts)
        if self._literal_only or holds_literal_only:
            hint = phrase("Pass data separately, as arguments or parameters, so that it cannot become code.")
            if shape.keyword("x-script") and self._source.version > 1:
                hint = phrase("Write the script as text, with ${{ }} for each value in it.")
            fault = problem(
                "value.literal-only", "{subject} takes literal text only, not a binding", hint=hint
            )
            self.fault(node.line, path, fault)
        if not given.may_fit(shape):
            self.fault(node.line, path, self._misfit(binding, given, shape))
        if isinstance(binding, Format):
            bindings.use_as_text(list(binding.parts))
        elif not self._operand and any(mentions(part, "x-asText") for part, _ in shape.parts):
            bindings.use_as_text(binding)
        if self._secret or _is_named_secret(path, given, shape):
            bindings.use_as_secret(binding)
        elif isinstance(binding, Ref) and not self._operand and shape.names:
            for inner in secret_fields(shape):
                bindings.use_as_secret(binding, inner)

    def _misfit(self, binding: Expression, given: Shape, shape: Shape) -> Problem:
        named = f'"{binding.dotted}"' if isinstance(binding, Ref) else binding.key or binding.text()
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


def _between(parts: list[str | Written]) -> tuple[list[str], list[Written]]:
    """The expressions of a text, and one more literal part than those, each of which may be empty."""
    texts, written = [""], []
    for part in parts:
        if isinstance(part, str):
            texts[-1] = part
        else:
            written.append(part)
            texts.append("")
    return texts, written


def _from_outside(template: Template, levels: int) -> Template:
    if type(template) is dict:
        return template | {"values": [_from_outside(value, levels) for value in template["values"]]}
    reads_item = any(ref.path[:1] in (("item",), ("index",)) for ref in refs_in(template))
    return Outer(levels, template) if reads_item else template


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
