"""What a step is made of, down through its children and the workflows that it calls."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import attrs

from ...values import encode
from ...workflow.language.bindings import File, Outer
from ...workflow.language.options.cache import Cache
from ...workflow.language.options.run_on import RunOn
from ...workflow.language.plan import FieldPath, Step, Workflow, walk
from ...workflow.language.refs import Ref
from ...workflow.language.templates import Expression, found_in
from ...workflow.placement import actions_of, workflows_below

_FOR_PEOPLE = ("title", "line", "hash")
# A step that has succeeded gives the same whatever these say. `when` and `foreach` only choose its calls.
_NO_PART_OF_A_CALL = ("when", "foreach", "retry", "timeout", "allowFailure", "lock", "cache")
# What every workflow of a run reads alike.
_SHARED_NAMES = ("env", "run", "project")


@attrs.frozen
class Definition:
    # As JSON. A call's inputs are not in it, since their values are compared.
    text: str
    # The values from outside the step that it reads, beside a call's inputs.
    reads: list[FieldPath]
    reads_outer_items: bool
    files: list[str]
    actions: list[str]
    # The texts of its options, which is where a service is named.
    option_texts: set[str]
    # Whether a step inside has a cache whose files are on a worker, where they cannot be seen from here.
    has_files_elsewhere: bool


def definition_of(step: Step, workflow: Workflow, workflows: Mapping[str, Workflow]) -> Definition:
    options = [option for option in step.options if option.key not in _NO_PART_OF_A_CALL]
    own = [attrs.evolve(step.body, inputs=None) if step.body.is_call else step.body, options]  # type: ignore[misc]
    below = workflows_below(step, workflows).values()
    called = [[it.inputs, it.vars, it.holds, it.steps, it.final_steps, it.outputs] for it in below]
    steps = [*walk([step]), *(inner for each in below for inner in walk(each.own_steps))]
    children = {child.id for child in walk(step.children())}
    own_bindings, called_bindings = list(_within(own, Expression)), list(_within(called, Expression))
    reads = [
        *(
            ref.path
            for ref in found_in(own_bindings, Ref)
            if ref.path[:1] != ("steps",) or ref.path[1] not in children
        ),
        *(ref.path for ref in found_in(called_bindings, Ref) if ref.path[0] in _SHARED_NAMES),
    ]
    named = [workflow.with_vars([own_bindings, step.body.template()]), called_bindings]
    caches = (Cache.of(inner) for inner in steps[1:])
    return Definition(
        encode(_described([own, called])),
        list(dict.fromkeys(reads)),
        any(found_in(own_bindings, Outer)),
        list(dict.fromkeys(file.path for file in found_in(named, File))),
        actions_of(steps),
        set(_within([[inner.options for inner in steps], [each.holds for each in below]], str)),
        any(map(RunOn.of, steps[1:])) and any(cache and any(cache.template()) for cache in caches),
    )


def _fields(part: Any) -> dict[str, Any]:
    names = (field.name for field in attrs.fields(type(part)))
    return {name: getattr(part, name) for name in names if name not in _FOR_PEOPLE}


def _within(part: Any, kind: type) -> Iterator[Any]:
    """The outermost values of one kind in a part of a plan."""
    if isinstance(part, kind):
        yield part
    elif attrs.has(type(part)):
        yield from _within(list(_fields(part).values()), kind)
    elif isinstance(part, dict | list | tuple):
        for item in part.items() if isinstance(part, dict) else part:
            yield from _within(item, kind)


def _described(part: Any) -> Any:
    """Every field of every class counts, so that a new option or binding cannot be overlooked."""
    if type(part) is File:
        return {"File": part.as_written}
    if attrs.has(type(part)):
        return {type(part).__name__: _described(list(_fields(part).values()))}
    if isinstance(part, dict):
        return {"": _described(list(part.items()))}
    return list(map(_described, part)) if isinstance(part, list | tuple) else part


def holders_by_id(workflow: Workflow) -> dict[str, list[Step]]:
    """For each step, the steps that it is inside, and then itself."""
    found: dict[str, list[Step]] = {}
    pending: list[list[Step]] = [[step] for step in workflow.own_steps]
    while pending:
        trail = pending.pop()
        found[trail[-1].id] = trail
        pending += [[*trail, child] for child in trail[-1].children()]
    return found
