"""Follows a value that is bound to a secret field back to where it is made, so that it is masked from there."""

from __future__ import annotations

from attrs import evolve

from .language.bindings import Ref, refs_in
from .language.options.foreach import Foreach
from .language.plan import Step, Workflow, walk
from .language.templates import Template


def refs_feeding(template: Template, path: tuple[str, ...]) -> list[Ref]:
    """The references that supply the value at a path of a template."""
    if isinstance(template, Ref):
        return [Ref((*template.path, *path))]
    if path and isinstance(template, dict):
        return refs_feeding(template.get(path[0]), path[1:])
    if path and isinstance(template, list):
        return [ref for item in template for ref in refs_feeding(item, path[1:])]
    return list(refs_in(template))


def secret_sources(refs: list[Ref], parents: dict[str, str]) -> dict[str, list[tuple[str, ...]]]:
    sources: dict[str, list[tuple[str, ...]]] = {}
    for path in dict.fromkeys(ref.path for ref in refs):
        match path:
            case ("inputs", *rest):
                sources.setdefault("", []).append(tuple(rest))
            case ("steps", id, "output", *rest):
                # A group's child records its output before the group does.
                while rest and parents.get(rest[0]) == id:
                    id = rest.pop(0)
                sources.setdefault(id, []).append(tuple(rest))
    return sources


def as_called_by(step: Step, caller: Workflow, called: Workflow) -> Workflow:
    """A sub-workflow that knows which outputs this step takes as secrets. Its other calls mask no more than before."""
    paths = [path[1:] if Foreach.of(step) else path for path in caller.secrets[step.id]]
    refs = [ref for path in paths for ref in refs_feeding(called.outputs, path)]
    parents = {child.id: group.id for group in walk(called.steps) for child in group.children()}
    added = {id: [*called.secrets.get(id, ()), *found] for id, found in secret_sources(refs, parents).items()}
    return evolve(called, secrets=called.secrets | added)
