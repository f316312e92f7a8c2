"""Reads the parts of a binding that is written as a mapping: paths, texts with paths in them, and files."""

from __future__ import annotations

import re
from collections.abc import Callable
from itertools import groupby

from ...documents.nodes import Node, Scalar, is_empty
from ...errors import Problem, phrase, problem
from ...schema.shape import Shape
from ..language.bindings import File
from ..language.refs import Ref, refs_in
from ..language.templates import Expression, Template
from .reads import Reads

_PLACEHOLDER = re.compile(r"(\{\{|\}\})|\{([^{}]*)\}|([{}])")
_TEXT = Shape.of_type("string")


class BindingParts:
    """The `BindingReading` of one binding. A receiver that is secret has `refuse_literal`."""

    def __init__(
        self,
        reads: Reads,
        receiver: Shape,
        read_value: Callable[[Node, Shape], Template],
        refuse_literal: Callable[[Node], None] | None,
    ) -> None:
        self._reads = reads
        self._source = reads.source
        self._receiver = receiver
        self._read_value = read_value
        self._refuse_literal = refuse_literal

    def value(self, node: Node, like: Expression | None = None) -> Template:
        is_like_text = like is not None and self._reads.shape_of(like).types == _TEXT.types
        as_text = is_like_text and not self._receiver.types and not is_empty(node)
        return self._read_value(node, _TEXT if as_text else self._receiver)

    def path(self, node: Node, key: str, *, has_default: bool) -> tuple[str, ...]:
        return self._ref(self._source.text(node, key), node.line, has_default=has_default).path

    def _ref(self, text: str, line: int, *, has_default: bool = False) -> Ref:
        path = tuple(text.strip().split("."))
        if "" in path or "[" in text:
            hint = phrase("Write it like steps.ID.output.items.0.name.")
            self._source.report(
                line, problem("reference.not-path", '"{text}" is not a path', text=text, hint=hint)
            )
        elif isinstance(shape := self._reads.visible.shape_of(path, line), Problem):
            self._source.report(line, shape)
            # Without a shape, the one fault is told once.
            self._reads.shapes.pop(path, None)
        else:
            self._reads.shapes[path] = shape
            self._reads.note_read(path, line, has_default=has_default)
        return Ref(path)

    def text_with_paths(self, node: Node) -> tuple[str | Ref, ...]:
        if not isinstance(node, Scalar):
            hint = phrase('Put it in quotes: { $format: "{inputs.name}" }.')
            self._source.report(node.line, problem("format.not-text", "$format takes text", hint=hint))
            return ()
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
        if self._refuse_literal and not any(refs_in(parts)):
            self._refuse_literal(node)
        runs = ([*run] for _, run in groupby(parts, type))
        joined = [
            piece for run in runs for piece in (run if isinstance(run[0], Ref) else ["".join(map(str, run))])
        ]
        return tuple(part for part in joined if part != "")

    def file(self, node: Node) -> tuple[str, str]:
        found = self._source.existing(node, phrase("file"))
        if found is None or not isinstance(node, Scalar):
            return "", ""
        joined, real = found
        self._reads.files[str(joined)] = File(str(real), node.text)
        return str(real), node.text
