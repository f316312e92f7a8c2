"""The order of each workflow's steps, by which `resume` tells that one was added or moved."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from ..language.plan import Plan, Step


def step_orders(plan: Plan) -> dict[str, list[str]]:
    return {workflow.id: list(_ids(workflow.steps)) for workflow in plan.workflows.values()}


def _ids(steps: Iterable[Step]) -> Iterator[str]:
    for step in steps:
        yield step.id
        for inner in step.body.lists():
            # How the children of a parallel step are listed means nothing.
            yield from _ids(inner.steps if inner.in_order else sorted(inner.steps, key=lambda it: it.id))
