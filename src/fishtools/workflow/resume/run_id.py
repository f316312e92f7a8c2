"""Tells whether work that a resumed run reuses may be filed under the old `run.id`."""

from __future__ import annotations

from ..language.kinds.workflow import CallWorkflow
from ..language.plan import Plan, vars_behind, walk
from ..language.refs import refs_in
from ..language.templates import Template
from .recorded import holders
from .reuse import Reuse


def has_read_run_id(plan: Plan, reuse: Reuse) -> bool:
    paths = {holder for path in reuse.calls for holder in holders(path) if holder in reuse.steps}
    # The items of a foreach share one step.
    steps = {id(reuse.steps[path]): reuse.steps[path] for path in paths}
    read: list[Template] = [step.templates() for step in steps.values()]
    bodies = (reuse.steps[path].body for path in paths if path in reuse.calls)
    for key in {body.path for body in bodies if isinstance(body, CallWorkflow)}:
        called = plan.workflows[key]
        read += [called.outputs, *(step.templates() for step in walk(called.final_steps))]
    through_vars = [vars_behind(read, workflow.vars) for workflow in plan.workflows.values() if workflow.vars]
    return any(ref.path in (("run",), ("run", "id")) for ref in refs_in([read, through_vars]))
