"""Follows a value that is bound to a secret field back to where it is made, so that it is masked from there."""

from __future__ import annotations

from collections.abc import Iterable

from attrs import evolve

from .flow import Flow, Use, within_item
from .language.plan import FieldPath, SecretSources, Step, Workflow
from .language.refs import Ref
from .language.templates import Expression


def secret_sources(workflow: Workflow, uses: Iterable[Use]) -> SecretSources:
    sources: SecretSources = {}

    def visit(loop: str, expression: Expression, path: FieldPath) -> Iterable[Use]:
        match expression:
            case Ref(("steps", id, "output", *rest)):
                sources.setdefault(id, []).append(tuple(rest))
            case Ref(("inputs" | "vars" | "env" as root, *rest)):
                sources.setdefault("" if root == "inputs" else f"${root}", []).append(tuple(rest))
            case Ref():
                pass
            case _:
                return [(loop, part, ()) for part in expression.feeders()]
        return ()

    Flow(workflow).follow(uses, visit)
    return sources


def as_called_by(step: Step, caller: Workflow, called: Workflow) -> Workflow:
    """A sub-workflow that knows which outputs this step takes as secrets. Its other calls mask no more than before."""
    uses = [("", called.outputs, within_item(step, path)) for path in caller.secrets[step.id]]
    added = {id: [*called.secrets.get(id, ()), *found] for id, found in secret_sources(called, uses).items()}
    return evolve(called, secrets=called.secrets | added)


def secret_streams(step: Step, workflow: Workflow) -> list[str] | None:
    """The streams of a step's program that the secret parts of its output are read from."""
    paths = (within_item(step, path) for path in workflow.secrets[step.id])
    fields = {path[0] if path else "*" for path in paths}
    read_from = {"stdout": {"*", "stdout", "value"}, "stderr": {"*", "stderr"}}
    return [stream for stream, sources in read_from.items() if fields & sources] or None
