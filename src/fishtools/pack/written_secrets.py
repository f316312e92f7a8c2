"""Finds the secrets that are written in workflows, which a bundle would carry as they are."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from attrs import evolve

from fishtools_sdk.credentials import credentials_in

from .. import documents, values
from ..documents.nodes import line_at
from ..errors import Phrase, Problem, Refused, phrase, problem
from ..schema.marking import with_secrets
from ..schema.recognising import is_named_secret
from ..schema.shape import ANY, Shape
from ..workflow.expressions.program import Node
from ..workflow.language.bindings import Format, Respelt
from ..workflow.language.computed import Computed
from ..workflow.language.kinds.workflow import CallWorkflow
from ..workflow.language.plan import Plan, Workflow, walk
from ..workflow.language.refs import Ref
from ..workflow.language.templates import Expression
from .credential_files import is_reference

_BOUND = "${BOUND}"
_BIND_IT = phrase("Bind it to a workflow input that has writeOnly: true, or keep it in the plugin's config.")


def refuse_written_secrets(plans: Iterable[Plan]) -> None:
    workflows = {path: workflow for plan in plans for path, workflow in plan.workflows.items()}
    problems = [
        fault for path, workflow in workflows.items() for fault in _problems(path, workflow, workflows)
    ]
    if problems:
        raise Refused(*dict.fromkeys(problems))


def _problems(file: str, workflow: Workflow, workflows: dict[str, Workflow]) -> Iterator[Problem]:
    for path in _defaults(_inputs(workflow), (), ()):
        place = ("inputs", *(part for key in path for part in ("properties", key)))
        yield problem(
            "pack.secret-default",
            'the default of the input "{name}" holds a secret, so it cannot be packed',
            name=values.dotted(path),
            hint="Take the default out, and give the input when the workflow is run.",
        ).at(workflow.file, line_at(documents.load(Path(file), workflow.file), place)[0])
    secret_vars = with_secrets(Shape.of_type("object"), workflow.secrets.get("$vars", ()))
    for path in _literals(workflow.vars, secret_vars, (), is_secret=False):
        yield problem(
            "pack.secret-var",
            'the var "{name}" holds a secret, so it cannot be packed',
            name=values.dotted(path),
            hint=_BIND_IT,
        ).at(workflow.file, line_at(documents.load(Path(file), workflow.file), ("vars", *path))[0])
    label = workflow.file.rpartition("#")[0] if workflow.is_inline else workflow.file
    for step in walk(workflow.own_steps):
        found = list(_literals(step.templates(), ANY, (), is_secret=False))
        if isinstance(step.body, CallWorkflow):
            found += _literals(step.body.inputs, _inputs(workflows[step.body.path]), (), is_secret=False)
        for path in found:
            where = phrase(' in "{name}"', name=values.dotted(path)) if path else Phrase()
            fault = problem(
                "pack.secret-written",
                "a secret is written{where}, so it cannot be packed",
                where=where,
                hint=_BIND_IT,
            )
            yield evolve(fault, step=step.id).at(label, step.line)


def _inputs(workflow: Workflow) -> Shape:
    """An input that the workflow binds to a secret field is a secret too."""
    return with_secrets(Shape(workflow.inputs), workflow.secrets.get("", ()))


def _defaults(
    shape: Shape, path: values.Path, above: tuple[Any, ...], *, is_secret: bool = False
) -> Iterator[values.Path]:
    """The inputs, and the fields of inputs, whose default holds a secret."""
    is_secret = is_secret or shape.secret
    if _holds_secret(shape.keyword("default"), shape, path, is_secret=is_secret):
        yield path
    # A schema may hold itself.
    elif shape.has_inner_rules and shape.schema not in above:
        others = [("*", shape.item()), ("*", shape.field(""))]
        for name, inner in [*((name, shape.field(name)) for name in shape.names), *others]:
            yield from _defaults(inner, (*path, name), (*above, shape.schema), is_secret=is_secret)


def _literals(part: Any, shape: Shape, path: values.Path, *, is_secret: bool) -> Iterator[values.Path]:
    """The places in a template where a secret is spelt out."""
    is_secret = is_secret or shape.secret
    match part:
        case Ref(_, default):
            for fallback in default:
                yield from _literals(fallback, shape, path, is_secret=is_secret)
        case Respelt(_, as_written):
            yield from _literals(as_written, shape, path, is_secret=is_secret)
        case Format(pieces):
            text = "".join(piece if isinstance(piece, str) else _BOUND for piece in pieces)
            if _BOUND not in text:
                yield from _literals(text, shape, path, is_secret=is_secret)
            elif _has_credential(text) or _holds_secret([one for one in pieces if not isinstance(one, str)]):
                yield path
        case Computed((_, form, _, constants, _)):
            results = [constants[slot] for slot in _result_slots(form)]
            is_result = any(_holds_secret(one, shape, path, is_secret=is_secret) for one in results)
            if is_result or _holds_secret(list(constants)):
                yield path
        case {"parts": list(texts), "values": list(bound)} if all(type(text) is str for text in texts):
            # A script with values.
            if _has_credential(_BOUND.join(texts)) or _holds_secret(bound):
                yield path
        case dict():
            for key, item in part.items():
                yield from _literals(item, shape.field(key), (*path, key), is_secret=is_secret)
        case list():
            for index, item in enumerate(part):
                yield from _literals(item, shape.item(index), (*path, index), is_secret=is_secret)
        case tuple() | Expression():
            # A condition, or a step's templates, whose parts are no values of this place.
            for item in part.children() if isinstance(part, Expression) else part:
                yield from _literals(item, ANY, (), is_secret=False)
        case bool() | None | "":
            pass
        case _ if is_secret or _is_secret_by_name(path, part, shape) or _has_credential(str(part)):
            yield path


def _is_secret_by_name(path: values.Path, value: Any, shape: Shape) -> bool:
    """A bare `token` may be a word of a text, and a bare `secret` the name of one."""
    name, text = path[-1] if path else "", str(value)
    is_word = name == "token" and not re.search(r"\d|.{16}", text)
    return (
        is_named_secret(path, value, shape)
        and not is_word
        and not (name == "secret" and is_reference("secret", text))
    )


def _holds_secret(part: Any, shape: Shape = ANY, path: values.Path = (), *, is_secret: bool = False) -> bool:
    return next(_literals(part, shape, path, is_secret=is_secret), None) is not None


def _result_slots(node: Node) -> Iterator[int]:
    """The constants that an expression may give as they are, unlike one that it only compares or looks up."""
    match node:
        case ("text" | "number" | "constant", _, slot):
            yield slot
        case ("if", _, _, *results) | ("and" | "or", _, *results):
            for result in results:
                yield from _result_slots(result)
        case ("default", _, fallback, *_):
            yield from _result_slots(fallback)


def _has_credential(text: str) -> bool:
    """A script's `PGPASSWORD=$pw` holds none, and nor does SQL's `SET password = hashed`."""
    return any(
        not secret.startswith(("$", "`")) and _BOUND not in secret and not text.endswith("= ", 0, start)
        for start, _, secret in credentials_in(text)
    )
