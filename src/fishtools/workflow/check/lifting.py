"""Makes a sub-workflow of each group that has `runOn`, so that a worker gets it as it gets any other.

What the group's steps read from outside it becomes the inputs of that workflow.
"""

from __future__ import annotations

from typing import Any

import attrs
from attrs import evolve

from ...events import UNDO
from ..language.bindings import Outer
from ..language.captures import Captures
from ..language.computed import Computed
from ..language.kinds.group import Group
from ..language.kinds.workflow import CallWorkflow
from ..language.options.foreach import Foreach
from ..language.options.run_on import RunOn
from ..language.plan import FieldPath, Step, Workflow, walk
from ..language.refs import Ref
from ..language.templates import Expression


def with_groups_lifted(workflows: dict[str, Workflow]) -> dict[str, Workflow]:
    lifted: dict[str, Workflow] = {}
    for key, workflow in workflows.items():

        def lift(part: Any, key: str = key, workflow: Workflow = workflow) -> Any:
            if not (type(part) is Step and type(part.body) is Group and RunOn.of(part)):
                return _rebuilt(part, lift)
            inner_key = f"{key}#{part.id}" + (f"@{part.line}.{len(lifted)}" if part.id == UNDO else "")
            lifted[inner_key], inputs = _as_workflow(part.id, part.body, workflow)
            return evolve(
                part, body=CallWorkflow(inner_key, part.id, inputs, part.id), options=lift(part.options)
            )

        has_one = any(type(step.body) is Group and RunOn.of(step) for step in walk(workflow.own_steps))
        lifted[key] = (
            evolve(workflow, steps=lift(workflow.steps), final_steps=lift(workflow.final_steps))
            if has_one
            else workflow
        )
    return lifted


def _rebuilt(part: Any, change: Any) -> Any:
    """A copy of a part of a plan, with each part directly inside it changed."""
    if attrs.has(type(part)):
        return evolve(
            part, **{field.name: change(getattr(part, field.name)) for field in attrs.fields(type(part))}
        )
    if type(part) is dict:
        return {key: change(item) for key, item in part.items()}
    return type(part)(map(change, part)) if type(part) in (list, tuple) else part


def _as_workflow(id: str, group: Group, around: Workflow) -> tuple[Workflow, Captures]:
    named = {child.id: Ref(("steps", child.id, "output")) for child in group.steps if child.is_named}
    capturing = _Capturing({step.id for step in walk(group.steps)})
    steps, outputs = capturing.within(
        (group.steps, Captures(dict(named)) if group.outputs is None else group.outputs), 0
    )
    secrets = {
        source: paths
        for source, paths in around.secrets.items()
        if source in capturing.own or source == "$env"
    }
    inputs = {"type": "object", "additionalProperties": True}
    workflow = Workflow(id, f"{around.file}#{id}", "", "", inputs, steps, (), outputs, secrets)
    return evolve(workflow, itemised=around.itemised, variables=around.variables, is_inline=True), Captures(
        capturing.inputs
    )


class _Capturing:
    def __init__(self, own: set[str]) -> None:
        self.own = own
        self.inputs: dict[str, Expression] = {}

    def within(self, part: Any, depth: int) -> Any:
        """`depth` counts the group's own loops around the part. Below zero, its item is that of an outer loop."""
        match part:
            case Ref(path, default):
                return Ref(self._path(path, depth), self.within(default, depth))
            case Computed((source, form, paths, *rest), sources):
                program: Any = (source, form, tuple(self._path(path, depth) for path in paths), *rest)
                return evolve(
                    part, program=program, sources=tuple(self._path(path, depth) for path in sources)
                )
            case Outer(levels, binding):
                inner = self.within(binding, depth - levels)
                return Outer(levels, inner) if levels < depth else inner
            case Foreach(items, concurrency, batch, max_failures, where, label):
                once = self.within((items, concurrency, batch, max_failures), depth)
                return Foreach(*once, *self.within((where, label), depth + 1))
            case Step():
                options = []
                for option in part.options:
                    options.append(self.within(option, depth))
                    depth += type(option) is Foreach
                return evolve(part, options=tuple(options), body=self.within(part.body, depth))
        return _rebuilt(part, lambda inner: self.within(inner, depth))

    def _path(self, path: FieldPath, depth: int) -> FieldPath:
        is_item = path[:1] in (("item",), ("index",))
        is_outside = path[:1] in (("inputs",), ("vars",)) or (
            path[:1] == ("steps",) and path[1] not in self.own
        )
        if not (is_outside or (is_item and depth <= 0)):
            return path
        whole = path[: path.index("*")] if "*" in path else path
        levels = -depth if is_item else 0
        name = "outer " * levels + "/".join(whole)
        self.inputs[name] = Outer(levels, Ref(whole)) if levels else Ref(whole)
        return "inputs", name, *path[len(whole) :]
