"""Whether anything in a plan may read a program's `stdout` or `stderr`."""

from __future__ import annotations

from .language.plan import Plan
from .language.refs import refs_in


def may_read(plan: Plan, call_path: str, stream: str) -> bool:
    """Errs on the side of yes: steps of one id in two workflows count as one."""
    ids = [part.partition("[")[0] for part in call_path.split("/")]
    for ref in refs_in([workflow.templates() for workflow in plan.workflows.values()]):
        match ref.path:
            case ("steps", _, "status" | "error", *_):
                pass
            case ("steps", id, "output", field, *_) if id == ids[-1] and field.isidentifier():
                if field == stream:
                    return True
            case ("steps", id, *_) if id in ids:
                return True
            case ("steps",):
                return True
    return False
