"""What a workflow's steps would read in a resumed run, where that is not what they read before."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping
from copy import copy
from typing import Any

from ...errors import Phrase, phrase, problem
from ...schema.preparing import Preparer
from ...schema.shape import Shape
from ...values import same
from ..language.bindings import File
from ..language.kinds.workflow import CallWorkflow
from ..language.options.run_on import RunOn
from ..language.plan import Step, Workflow
from ..language.refs import refs_in
from ..language.templates import Template, found_in
from .recorded import Differences, FieldPath, Objection, Recorded


class Frame:
    """One call of a workflow. `changed` has what to say of a step that read each of those paths."""

    def __init__(
        self,
        workflow: Workflow,
        changes: Differences,
        changed: Mapping[FieldPath, Phrase],
        fresh_inputs: Iterable[str] = (),
    ) -> None:
        self.workflow = workflow
        self._changes = changes
        self._changed = changed
        # The inputs and the steps whose value is made anew, so that it may differ from the recorded one.
        self.fresh: set[FieldPath] = {("inputs", name) for name in fresh_inputs}
        # For each step, the masked places in its output, and the call that each comes from.
        self.masked: dict[str, list[tuple[FieldPath, str]]] = {}

    def for_item(self) -> Frame:
        """Each item of a group has children of its own."""
        frame = copy(self)
        frame.fresh, frame.masked = self.fresh.copy(), self.masked.copy()
        return frame

    def _read(self, part: Template, paths: Collection[FieldPath]) -> Iterator[FieldPath]:
        """Which of the paths, such as `inputs.NAME`, a template reads."""
        for ref in refs_in(self.workflow.with_vars(part)) if paths else ():
            if len(ref.path) == 1:
                yield from (path for path in paths if path[:1] == ref.path)
            elif ref.path[:2] in paths:
                yield ref.path[:2]

    def reads_fresh(self, part: Template) -> bool:
        return any(self._read(part, self.fresh))

    def change_in(self, part: Template) -> Phrase | None:
        """What to say of a step that ran with this template, if a value or a `$file` in it has changed."""
        for path in self._read(part, self._changed):
            return self._changed[path]
        for file in found_in(self.workflow.with_vars(part), File) if self._changes.files else ():
            if file.path in self._changes.files:
                return phrase("ran with {file}, which has changed since", file=file.as_written)
        return None

    def called(self, step: Step, workflow: Workflow, shape: Shape, before: Recorded) -> Frame:
        assert isinstance(step.body, CallWorkflow)
        given, changed = step.body.inputs, {}
        if type(given) is dict:
            defaults = Preparer(None if RunOn.of(step) else self._changes.start_dir).prepare({}, shape)
            changed = other_values(
                [
                    ("inputs", name)
                    for name, value in defaults.items()
                    if name not in given and not _still_holds(before.input.get(name, value), value)
                ]
            )
        else:
            given = dict.fromkeys((*shape.names, *before.input), given)
        changed |= {path: change for path, change in self._changed.items() if path[0] != "inputs"}
        changed |= {
            ("inputs", name): change for name, part in given.items() if (change := self.change_in(part))
        }
        fresh = [name for name, part in given.items() if self.reads_fresh(part)]
        return Frame(workflow, self._changes, changed, fresh)

    def masked_reads(self, parts: Template, reader: str) -> list[Objection]:
        found = []
        for ref in refs_in(parts):
            step, read = _output_read(ref.path)
            masked = self.masked.get(step, ())
            if sources := [call for place, call in masked if read[: len(place)] == place[: len(read)]]:
                secret = problem(
                    "resume.reads-masked",
                    '"{step}" reads {reference}, which held a secret or a progress bar and is masked in the record',
                    step=reader,
                    reference=ref.dotted,
                )
                found.append(
                    Objection(
                        secret.at(self.workflow.file), tuple(sources), yields_to_keep=False, is_of_mask=True
                    )
                )
        return found


def other_values(paths: Collection[FieldPath]) -> dict[FieldPath, Phrase]:
    return {
        path: phrase('ran with another value of the input "{name}"', name=path[1])
        if path[0] == "inputs"
        else phrase("ran with another value of {name}", name=".".join(path))
        for path in paths
    }


def _output_read(path: FieldPath) -> tuple[str, FieldPath]:
    """The step whose output a path reads, if any, and the place in that output."""
    match path:
        case ("steps", id, "output", *place):
            return id, tuple(place)
        case ("steps", id, "items", index, "output", *place):
            return id, (index, *place)
        case ("steps", id, "items") | ("steps", id, "items", _):
            return id, path[3:]
    return "", ()


def _still_holds(recorded: Any, value: Any) -> bool:
    """A recorded mapping may lack fields, which were masked."""
    if type(recorded) is dict and type(value) is dict:
        return all(name in value and _still_holds(item, value[name]) for name, item in recorded.items())
    return same(recorded, value)
