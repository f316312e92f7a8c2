"""Finds the secrets that are written in workflows, which a bundle would carry as they are."""

from __future__ import annotations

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
from ..workflow.language.bindings import Format, Ref, Respelt
from ..workflow.language.kinds.workflow import CallWorkflow
from ..workflow.language.plan import Plan, Workflow, walk
from ..workflow.language.templates import Expression

_BOUND = "${BOUND}"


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
    for step in walk((*workflow.steps, *workflow.final_steps)):
        found = list(_literals(step.templates(), ANY, (), is_secret=False))
        if isinstance(step.body, CallWorkflow):
            found += _literals(step.body.inputs, _inputs(workflows[step.body.path]), (), is_secret=False)
        for path in found:
            where = phrase(' in "{name}"', name=values.dotted(path)) if path else Phrase()
            fault = problem(
                "pack.secret-written",
                "a secret is written{where}, so it cannot be packed",
                where=where,
                hint="Bind it to a workflow input that has writeOnly: true, or keep it in the plugin's config.",
            )
            yield evolve(fault, step=step.id).at(workflow.file, step.line)


def _inputs(workflow: Workflow) -> Shape:
    """An input that the workflow binds to a secret field is a secret too."""
    return with_secrets(Shape(workflow.inputs), workflow.secrets.get("", ()))


def _defaults(
    shape: Shape, path: values.Path, above: tuple[Any, ...], *, is_secret: bool = False
) -> Iterator[values.Path]:
    """The inputs, and the fields of inputs, whose default holds a secret."""
    is_secret = is_secret or shape.secret
    if any(True for _ in _literals(shape.keyword("default"), shape, path, is_secret=is_secret)):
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
            elif _has_credential(text):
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
        case _ if is_secret or is_named_secret(path, part, shape) or _has_credential(str(part)):
            yield path


def _has_credential(text: str) -> bool:
    """A script's `PGPASSWORD=$pw` holds none, and nor does SQL's `SET password = hashed`."""
    return any(
        not secret.startswith(("$", "`")) and _BOUND not in secret and not text.endswith("= ", 0, start)
        for start, _, secret in credentials_in(text)
    )
