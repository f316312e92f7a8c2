"""Follows values backwards through one workflow: from where they are used, through items, vars and groups."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator

from ..schema.reading import overlap
from ..values import MAX_DEPTH
from .language.bindings import Merged, Outer
from .language.kinds.group import Group
from .language.options.foreach import Foreach
from .language.plan import FieldPath, Step, Workflow
from .language.refs import Ref
from .language.templates import Expression, Template

# The id of the nearest foreach around a template or "", the template, and the path of the part that is used.
Use = tuple[str, Template, FieldPath]


class Flow:
    def __init__(self, workflow: Workflow) -> None:
        self._workflow = workflow
        self.steps: dict[str, Step] = {}
        # For each step, the nearest foreach that holds it.
        self._outer: dict[str, str] = {}
        pending = [(step, "") for step in workflow.own_steps]
        while pending:
            step, loop = pending.pop()
            self.steps[step.id], self._outer[step.id] = step, loop
            pending += [(child, self.loop_of(step)) for child in (*step.children(), *step.companions())]

    def loop_of(self, step: Step) -> str:
        """The foreach whose item a step's own inputs read."""
        return step.id if Foreach.of(step) else self._outer[step.id]

    def follow(
        self, uses: Iterable[Use], visit: Callable[[str, Expression, FieldPath], Iterable[Use]]
    ) -> None:
        """`visit` gets each expression on the way, a reference with its whole path, and may give more to follow."""
        pending, followed = list(uses), set()
        while pending:
            loop, template, path = pending.pop()
            if type(template) in (dict, list):
                parts = template.items() if type(template) is dict else enumerate(template)
                pending += [(loop, part, path[1:]) for key, part in parts if overlap((key,), path)]
            elif type(template) is Merged:
                pending += [(loop, layer, path) for layer in template.children()]
            elif type(template) is Outer:
                for _ in range(template.levels):
                    loop = self._outer.get(loop, "")
                pending.append((loop, template.binding, path))
            elif type(template) is Ref:
                pending += [(loop, default, path) for default in template.default]
                read = (*template.path, *path)[:MAX_DEPTH]
                if (place := (loop if read[:1] == ("item",) else "", read)) not in followed:
                    followed.add(place)
                    pending += [*self._behind(loop, read), *visit(loop, Ref(read), ())]
            elif isinstance(template, Expression):
                pending += visit(loop, template, path)

    def _behind(self, loop: str, read: FieldPath) -> Iterator[Use]:
        match read:
            case ("vars", *path):
                yield "", self._workflow.vars, tuple(path)
            case ("item", *path) if loop in self.steps and (foreach := Foreach.of(self.steps[loop])):
                yield self._outer[loop], foreach.items, ("*", *path)
            case ("steps", id, "items", index, "output", *path):
                yield "", Ref(("steps", id, "output", index)), tuple(path)
            case ("steps", id, "output", *rest) if step := self.steps.get(id):
                inner, loop = within_item(step, tuple(rest)), self.loop_of(step)
                if isinstance(step.body, Group) and step.body.outputs is not None:
                    yield loop, step.body.outputs, inner
                else:
                    children = (child for child in step.children() if child.is_named)
                    yield loop, {child.id: Ref(("steps", child.id, "output")) for child in children}, inner


def within_item(step: Step, path: FieldPath) -> FieldPath:
    """A path into a step's output, as one into the output of each of its calls."""
    return path[1:] if Foreach.of(step) else path
