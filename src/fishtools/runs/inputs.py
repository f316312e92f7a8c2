"""A run's inputs: schema defaults, then a file, then values given one by one."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial, reduce
from pathlib import Path
from typing import TYPE_CHECKING, Any

from attrs import frozen

from fishtools_sdk import Secret

from .. import documents, values
from ..errors import Phrase, Problem, Refused, followed_by, phrase, problem, refusal, suggest
from ..files import absolute, read_limited
from ..install.layers import merged
from ..schema.preparing import Preparer
from ..schema.shape import Shape
from ..values import JsonObject
from ..workflow.language.refs import values_at

if TYPE_CHECKING:
    from ..documents.nodes import Node


@frozen(slots=False, eq=False, repr=False)
class Given:
    """`assignments` are NAME=VALUE, as typed. `ask` may supply a secret that is missing. `args` follow `--`."""

    values: Mapping[str, Any] | None = None
    file: str | None = None
    assignments: Sequence[str] = ()
    ask: Callable[[str], str] | None = None
    args: Sequence[str] | None = None


def _overlay(lower: Any, path: values.Path, value: Any, shape: Shape) -> Any:
    """A copy with the value at a path. The other fields on the way stay, also those of a default."""
    if not path:
        return value
    key, fields = str(path[0]), lower if type(lower) is dict else {}
    return fields | {
        key: _overlay(fields.get(key, shape.defaults.get(key)), path[1:], value, shape.field(key))
    }


def _as_it_stands(content: bytes, label: str, shape: Shape) -> JsonObject | None:
    from ..schema.plain_json import as_it_stands

    return as_it_stands(documents.decode(content, label), shape) if documents.is_json(label) else None


def _read_file(
    node: Node,
    label: str | None,
    shape: Shape,
    environ: Mapping[str, str],
    on_secret: Callable[[Any], None],
    problems: list[Problem],
) -> Any:
    from fishtools_sdk.credentials import is_secret_name

    from ..install.variables import VariableReader

    reader = VariableReader(
        lambda fault: problems.append(fault.at(label, fault.line)), phrase("the input"), environ
    )
    inputs = reader.read(node, shape)
    on_secret([text for name, text in reader.variables.items() if is_secret_name(name)])
    return inputs


def read_inputs(
    given: Given,
    shape: Shape,
    start_dir: Path,
    on_secret: Callable[[Any], None],
    environ: Mapping[str, str],
    *,
    earlier: JsonObject | None = None,
    ask_again: Iterable[tuple[str, ...]] = (),
    copy: Callable[[Any], Any] = values.plain,
) -> JsonObject:
    """Complete and valid inputs, or Refused. `ask_again` are the places that `earlier` lacks, as masked."""
    problems: list[Problem] = []
    again = list(ask_again)
    in_part = {path[0] for path in again}

    from_file: JsonObject = {}
    tree = None
    if given.file:
        content = read_limited(absolute(given.file, start_dir), given.file)
        tree = partial(documents.parse, content, given.file)
        from_file = _as_it_stands(content, given.file, shape) or _read_file(
            tree(), given.file, shape, environ, on_secret, problems
        )
    typed = []
    if given.assignments:
        from .assignments import read_assignments

        typed = read_assignments(given.assignments, shape, problems)
    for path, _ in typed:
        # A schema lets a nested mapping have more fields, but one typed here by name is a slip.
        parent = reduce(Shape.field, path[:-1], shape)
        if parent.allows(path[-1]) and len(path) > 1 and not parent.allows(path[-1], strict=True):
            hint = suggest(path[-1], parent.names, f"{values.dotted(path[:-1])}.")
            problems.append(_unknown(values.dotted(path), hint).at("-i"))
    try:
        direct = values.plain(given.values or {})
    except values.NotJson as error:
        raise refusal("input.not-json", "{fault}", fault=error.at("inputs")) from None
    if type(direct) is not dict:
        raise refusal(
            "input.not-mapping",
            "inputs must be a mapping, not {kind}",
            kind=values.in_words(values.kind_of(direct)),
        )
    for name in direct:
        if not shape.allows(name, strict=True):
            problems.append(_unknown(name, suggest(name, shape.names)))
    if problems:
        raise Refused(*problems)
    inputs: JsonObject = dict(earlier or {})
    for name, value in (from_file | direct).items():
        # A mapping that only brings a secret back must not lose the fields beside it.
        inputs[name] = merged(inputs.get(name), value) if name in in_part else value
    for path, value in typed:
        inputs = _overlay(inputs, path, next(values_at(value, path)), shape)
    inputs = _fill_missing(inputs, shape, given, again)
    _note_secret_instances(given.values, on_secret)
    inputs = dict(Preparer(start_dir, on_secret, typed=earlier is None, copy=copy).prepare(inputs, shape))
    if mismatch := shape.mismatch(inputs):
        from ..documents.nodes import line_at

        line, in_file = line_at(tree(), mismatch.path) if tree else (0, False)
        is_typed = any(path[:1] == mismatch.path[:1] for path, _ in typed)
        fault = problem("input.mismatch", "{fault}", fault=mismatch.at(phrase("the input")))
        raise Refused(fault.at("-i") if is_typed else fault.at(given.file, line) if in_file else fault)
    return inputs


def _unknown(name: str, hint: Phrase) -> Problem:
    return problem("input.not-known", 'the input "{name}" is not known', name=name, hint=hint)


def _missing(name: str, about: str, *, held_secret: bool) -> Problem:
    hint = phrase("Give it with -i {name}=VALUE, or in an --input file.", name=name)
    if about:
        hint = followed_by(about, hint)
    if held_secret:
        return problem(
            "input.secret-again",
            'the input "{name}" held a secret, so it must be given again',
            name=name,
            hint=hint,
        )
    return problem("input.missing", 'the input "{name}" is required', name=name, hint=hint)


def _fill_missing(inputs: JsonObject, shape: Shape, given: Given, again: list[tuple[str, ...]]) -> JsonObject:
    problems = []
    for path in dict.fromkeys((*((name,) for name in shape.required), *again)):
        if list(values_at(inputs, path)):
            continue
        name, field = values.dotted(path), reduce(Shape.field, path, shape)
        if given.ask and (field.secret or path in again) and "string" in (field.types or ["string"]):
            inputs = _overlay(inputs, path, given.ask(name), shape)
        else:
            about = field.keyword("description") or field.keyword("title") or ""
            problems.append(_missing(name, about, held_secret=path in again))
    if problems:
        raise Refused(*problems)
    return inputs


def _note_secret_instances(value: Any, on_secret: Callable[[Any], None]) -> None:
    if isinstance(value, Secret):
        on_secret(value)
    elif isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            _note_secret_instances(item, on_secret)
