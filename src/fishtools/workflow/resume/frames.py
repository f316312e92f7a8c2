"""What a workflow's steps would read in a resumed run, where that is not what they read before."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any

from ...errors import Phrase, phrase, problem
from ...schema.preparing import Preparer
from ...schema.shape import Shape
from ...values import same
from ..language.bindings import File, refs_in
from ..language.kinds.workflow import CallWorkflow
from ..language.options.run_on import RunOn
from ..language.plan import Step, Workflow
from ..language.templates import found_in
from .recorded import Changes, FieldPath, Objection, Recorded


class Frame:
    """One call of a workflow. `changed_inputs` has what to say of a step that read each of them."""

    def __init__(
        self,
        workflow: Workflow,
        changes: Changes,
        changed_inputs: Mapping[str, Phrase],
        fresh_inputs: Collection[str] = (),
    ) -> None:
        self.workflow = workflow
        self._changes = changes
        self._changed_inputs = changed_inputs
        # The inputs and the steps whose value is made anew, so that it may differ from the recorded one.
        self._fresh_inputs = fresh_inputs
        self.fresh: set[str] = set()
        # For each step, the masked places in its output, and the call that each comes from.
        self.masked: dict[str, list[tuple[FieldPath, str]]] = {}

    def reads_fresh(self, part: Any) -> bool:
        return bool(_inputs_read(part, self._fresh_inputs)) or any(
            ref.path[0] == "steps" and ref.path[1] in self.fresh for ref in refs_in(part)
        )

    def change_in(self, part: Any) -> Phrase | None:
        """What to say of a step that ran with this template, if an input or a `$file` in it has changed."""
        for name in _inputs_read(part, self._changed_inputs):
            return self._changed_inputs[name]
        for file in found_in(part, File) if self._changes.files else ():
            if file.path in self._changes.files:
                return phrase("ran with {file}, which has changed since", file=file.as_written)
        return None

    def called(self, step: Step, workflow: Workflow, shape: Shape, before: Recorded) -> Frame:
        assert isinstance(step.body, CallWorkflow)
        given, changed = step.body.inputs, {}
        if type(given) is dict:
            defaults = Preparer(None if RunOn.of(step) else self._changes.start_dir)({}, shape)
            changed = other_values(
                [
                    name
                    for name, value in defaults.items()
                    if name not in given and not _still_holds(before.input.get(name, value), value)
                ]
            )
        else:
            given = dict.fromkeys((*shape.names, *before.input), given)
        changed |= {name: change for name, part in given.items() if (change := self.change_in(part))}
        fresh = [name for name, part in given.items() if self.reads_fresh(part)]
        return Frame(workflow, self._changes, changed, fresh)

    def masked_reads(self, parts: Any, reader: str) -> list[Objection]:
        found = []
        for ref in refs_in(parts):
            is_output = ref.path[0] == "steps" and ref.path[2] == "output"
            masked, read = self.masked.get(ref.path[1], ()) if is_output else (), ref.path[3:]
            if sources := [call for place, call in masked if read[: len(place)] == place[: len(read)]]:
                secret = problem(
                    "resume.reads-masked",
                    '"{step}" reads {reference}, which held a secret and is masked in the record',
                    step=reader,
                    reference=ref.dotted,
                )
                found.append(Objection(secret.at(self.workflow.file), tuple(sources), yields_to_keep=False))
        return found


def other_values(inputs: Collection[str]) -> dict[str, Phrase]:
    return {name: phrase('ran with another value of the input "{name}"', name=name) for name in inputs}


def _inputs_read(part: Any, names: Collection[str]) -> list[str]:
    read = [ref.path[1:2] for ref in refs_in(part) if ref.path[0] == "inputs"] if names else []
    return [name for name in names if () in read or (name,) in read]


def _still_holds(recorded: Any, value: Any) -> bool:
    """A recorded mapping may lack fields, which were masked."""
    if type(recorded) is dict and type(value) is dict:
        return all(name in value and _still_holds(item, value[name]) for name, item in recorded.items())
    return same(recorded, value)
