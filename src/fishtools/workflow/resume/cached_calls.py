"""A group or a sub-workflow that came from the cache has no calls in the record, so it is judged as a whole."""

from __future__ import annotations

import json

from ...cache import digest
from ..language.bindings import File
from ..language.kinds.action import CallAction
from ..language.options.cache import Cache
from ..language.plan import Plan, Step, Workflow, walk
from ..language.refs import refs_in
from ..language.templates import Template, as_source, found_in
from ..placement import workflows_below


def key_of(step: Step, workflow: Workflow) -> str:
    return f"{workflow.file}#{step.id}"


def inner_hashes(plan: Plan) -> dict[str, str]:
    """For each such step, a hash of all the steps inside it."""

    def hash_of(step: Step) -> str:
        below = workflows_below(step, plan.workflows).values()
        steps = [*walk(step.children()), *(inner for each in below for inner in walk(each.own_steps))]
        around = [[each.inputs, as_source([each.vars, each.outputs])] for each in below]
        return digest(json.dumps([[(inner.id, inner.hash) for inner in steps], around]))[:16]

    return {
        key_of(step, workflow): hash_of(step)
        for workflow in plan.workflows.values()
        for step in walk(workflow.own_steps)
        if Cache.of(step) and not isinstance(step.body, CallAction)
    }


def read_inside(step: Step, plan: Plan) -> Template:
    """What the steps inside read of the step's own workflow, and what called ones read of the whole run."""
    called = [each.templates() for each in workflows_below(step, plan.workflows).values()]
    shared = [ref for ref in refs_in(called) if ref.path[0] in ("env", "run")]
    return [[inner.templates() for inner in walk([step])], shared, list(found_in(called, File))]
