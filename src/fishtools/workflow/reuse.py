"""Decides, before a resumed run starts, which recorded steps stand and which must run again."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import Problem, Refused, suggest
from ..graphs import order_and_cycles
from ..schema.preparing import Preparer
from ..schema.shape import Shape
from ..values import same
from .plan import Branch, CallWorkflow, Parallel, Plan, Ref, Step, Workflow, own_parts, refs_in, walk

FieldPath = tuple[str, ...]

# Each item of a foreach may have the same one.
_MOST_PROBLEMS = 20


class Recorded(NamedTuple):
    hash: str
    finished: bool
    # Its work was in a transaction that did not commit, or may not have.
    undone: bool
    in_doubt: bool
    # The places in its output that were masked.
    masked: list[FieldPath]
    items: int | None
    side: str | None
    # What a sub-workflow was given, less what was masked.
    input: dict[str, Any]


class Changes(NamedTuple):
    """What differs from the old run, beside the steps' own definitions."""

    inputs: Collection[str]
    # The files of the sub-workflows whose `outputs` were edited.
    outputs: Collection[str]
    start_dir: Path


class _Frame:
    """One call of a workflow."""

    def __init__(self, workflow: Workflow, fresh_inputs: bool, changed_inputs: Collection[str]) -> None:
        self.workflow = workflow
        self.changed_inputs = changed_inputs
        self.fresh_inputs = fresh_inputs
        # Steps whose result may differ from the recorded one.
        self.fresh: set[str] = set()
        # For each step, the masked places in its output, and the call that each comes from.
        self.masked: dict[str, list[tuple[FieldPath, str]]] = {}

    def reads_fresh(self, part: Any) -> bool:
        return any(
            (ref.path[0] == "inputs" and self.fresh_inputs)
            or (ref.path[0] == "steps" and ref.path[1] in self.fresh)
            for ref in refs_in(part)
        )

    def changed_reads(self, part: Any) -> list[str]:
        read = [ref.path[1:2] for ref in refs_in(part) if ref.path[0] == "inputs"]
        return [name for name in self.changed_inputs if () in read or (name,) in read]


class _Verdict(NamedTuple):
    """What stands of one call. `reused` are the outermost calls that do; `problems` are why it cannot go on."""

    stands: bool
    reused: list[str]
    problems: list[Problem]


def plan_reuse(
    plan: Plan, recorded: dict[str, Recorded], start_at: str | None, changes: Changes
) -> tuple[list[str], set[str]]:
    """The outermost calls to reuse, and those with all the calls inside them. Raises Refused."""
    planner = _Planner(plan, recorded, changes)
    planner.start_at = _call_path(start_at, plan, recorded) if start_at is not None else None
    verdict = planner.workflow(_Frame(plan.workflow, False, changes.inputs), "", again=False, whole=False)
    if start_at is not None and not planner.reached_start:
        raise Refused(Problem(f'--from names "{start_at}", which is not among the steps that would run'))
    if verdict.problems:
        raise Refused(*verdict.problems[:_MOST_PROBLEMS])
    outermost = set(verdict.reused)

    def is_inside(path: str) -> bool:
        return path in outermost or any(
            path[:end] in outermost for end, mark in enumerate(path) if mark in "/["
        )

    return verdict.reused, set(filter(is_inside, recorded))


def _call_path(name: str, plan: Plan, recorded: dict[str, Recorded]) -> str:
    known = dict.fromkeys((*(step.id for step in plan.workflow.steps), *recorded))
    matching = [name] if name in known else [path for path in known if path.endswith(f"/{name}")]
    if len(matching) > 1:
        raise Refused(
            Problem(f'--from "{name}" could be several steps', hint=f"Give one of: {', '.join(matching[:8])}")
        )
    if not matching and name.partition("/")[0].partition("[")[0] not in known:
        raise Refused(
            Problem(f'--from names "{name}", which is not a step of this run', hint=suggest(name, known))
        )
    return matching[0] if matching else name


class _Planner:
    def __init__(self, plan: Plan, recorded: dict[str, Recorded], changes: Changes) -> None:
        self._plan = plan
        self._recorded = recorded
        self._paths = sorted(recorded)
        self._edited_outputs = changes.outputs
        self._start_dir = changes.start_dir
        self._input_shapes = {key: Shape(workflow.inputs) for key, workflow in plan.workflows.items()}
        self.start_at: str | None = None
        self.reached_start = False

    def _holds_start(self, path: str) -> bool:
        start = self.start_at or ""
        return start.startswith(path) and start[len(path) : len(path) + 1] in ("", "/", "[")

    def workflow(self, frame: _Frame, prefix: str, *, again: bool, whole: bool) -> _Verdict:
        """`whole` means that the call finished, so nothing in it is needed unless part of it must run again."""
        workflow = frame.workflow
        verdict = self._sequence(frame, workflow.steps, prefix, again, whole)
        # Its `finally` runs again only if the workflow does, which undone work there also calls for.
        final_calls = self._calls(workflow.final_steps, prefix) if whole and verdict.stands else []
        if whole and verdict.stands and not any(self._recorded[path].undone for path in final_calls):
            return verdict
        parts = [workflow.outputs, *(own_parts(step) for step in walk(workflow.final_steps))]
        return _Verdict(
            False, verdict.reused, verdict.problems + self._masked_reads(frame, parts, workflow.id)
        )

    def _calls(self, steps: Sequence[Step], prefix: str) -> list[str]:
        own = [prefix + step.id for step in steps if prefix + step.id in self._recorded]
        return own + [inner for path in own for inner in self._calls_inside(path)]

    def _calls_inside(self, path: str) -> list[str]:
        paths, found = self._paths, []
        for mark in "/[":
            found += paths[bisect_left(paths, path + mark) : bisect_left(paths, path + chr(ord(mark) + 1))]
        return found

    def _sequence(
        self, frame: _Frame, steps: Sequence[Step], prefix: str, again: bool, whole: bool
    ) -> _Verdict:
        verdicts = []
        for step in steps:
            verdicts.append(self._step(frame, step, prefix + step.id, again, whole))
            again = again or self._holds_start(prefix + step.id)
        return _joined(verdicts)

    def _graph(self, frame: _Frame, steps: Sequence[Step], prefix: str, again: bool, whole: bool) -> _Verdict:
        by_id = {step.id: step for step in steps}
        after_start: set[str] = set()
        verdicts = []
        for id in order_and_cycles({step.id: step.depends_on for step in steps})[0]:
            follows = not after_start.isdisjoint(by_id[id].depends_on)
            verdicts.append(self._step(frame, by_id[id], prefix + id, again or follows, whole))
            if follows or self._holds_start(prefix + id):
                after_start.add(id)
        return _joined(verdicts)

    def _step(self, frame: _Frame, step: Step, path: str, again: bool, whole: bool) -> _Verdict:
        before = self._recorded.get(path)
        self.reached_start |= path == self.start_at
        again = again or path == self.start_at
        # What chose this step, its side or its items may now choose otherwise.
        choosers = own_parts(step) if not isinstance(step.body, CallWorkflow) else own_parts(step)[:2]
        again = again or frame.reads_fresh(choosers)
        if before and before.finished and not again and not self._has_inner_calls(step, path, before):
            verdict = self._leaf(frame, step, path, before, fresh=frame.reads_fresh(own_parts(step)))
        elif step.foreach and before and before.items is not None:
            items = [self._item(frame, step, f"{path}[{index}]", again) for index in range(before.items)]
            verdict = self._around(frame, step, path, before, _joined(items), again)
        else:
            inner = self._inside(frame, step, path, before, again)
            verdict = self._around(frame, step, path, before, inner, again)
        if not verdict.stands:
            frame.fresh.add(step.id)
            verdict.problems.extend(self._masked_reads(frame, own_parts(step), path))
        frame.masked[step.id] = self._masked_output(step, path, verdict.reused)
        return verdict

    def _has_inner_calls(self, step: Step, path: str, before: Recorded) -> bool:
        if step.foreach:
            return before.items is not None
        if isinstance(step.body, Branch):
            return before.side is not None
        steps = step.body.steps if isinstance(step.body, Parallel) else ()
        if isinstance(step.body, CallWorkflow):
            called = self._plan.workflows[step.body.path]
            steps = (*called.steps, *called.final_steps)
        return any(f"{path}/{child.id}" in self._recorded for child in steps)

    def _leaf(self, frame: _Frame, step: Step, path: str, before: Recorded, *, fresh: bool) -> _Verdict:
        if before.in_doubt:
            message = f'step "{path}": its commit failed or was cut, so its work may or may not stand'
            hint = f"Look at the data. To do that work again, give --from {path}"
            return _Verdict(False, [], [Problem(message, frame.workflow.file, step.line, hint)])
        if before.undone or fresh:
            return _Verdict(False, [], [])
        return _Verdict(True, [path], self._changes(frame, step, path, before))

    def _item(self, frame: _Frame, step: Step, path: str, again: bool) -> _Verdict:
        before = self._recorded.get(path)
        self.reached_start |= path == self.start_at
        again = again or path == self.start_at
        # The list of items is judged once, with the whole step, and not again for each of them.
        single = step._replace(foreach=None)
        if before and before.finished and not again and not self._has_inner_calls(single, path, before):
            verdict = self._leaf(frame, single, path, before, fresh=frame.reads_fresh(own_parts(single)))
            # A changed definition is reported once, for the whole step.
            return verdict._replace(problems=[]) if verdict.stands else verdict
        inner = self._inside(frame, single, path, before, again)
        stands = bool(before and before.finished and inner.stands and not again)
        return _Verdict(stands, [path] if stands else inner.reused, inner.problems)

    def _inside(self, frame: _Frame, step: Step, path: str, before: Recorded | None, again: bool) -> _Verdict:
        whole = bool(before and before.finished and not again)
        match step.body:
            case CallWorkflow(key, _, inputs) if before and not step.foreach:
                fresh = frame.reads_fresh(inputs)
                called = _Frame(self._plan.workflows[key], fresh, self._changed_defaults(step, before))
                inner = self.workflow(called, f"{path}/", again=again, whole=whole)
                stale = bool(called.changed_reads(called.workflow.outputs))
                return inner._replace(stands=inner.stands and not fresh and not stale)
            case Parallel(steps):
                return self._graph(frame, steps, f"{path}/", again, whole)
            case Branch(_, then, otherwise):
                side = before.side if before and not again else None
                sides = [
                    steps for name, steps in (("then", then), ("else", otherwise)) if side in (name, None)
                ]
                return _joined([self._sequence(frame, steps, f"{path}/", again, whole) for steps in sides])
        self.reached_start |= self._holds_start(path)
        return _Verdict(False, [], [])

    def _changed_defaults(self, step: Step, before: Recorded) -> list[str]:
        """The inputs that a call leaves to its sub-workflow, whose defaults are not what they were."""
        assert isinstance(step.body, CallWorkflow)
        given, prepare = step.body.inputs, Preparer(None if step.run_on else self._start_dir)
        defaults = prepare({}, self._input_shapes[step.body.path]) if type(given) is dict else {}
        return [
            name
            for name, value in defaults.items()
            if name not in given and not _still_holds(before.input.get(name, value), value)
        ]

    def _around(
        self, frame: _Frame, step: Step, path: str, before: Recorded | None, inner: _Verdict, again: bool
    ) -> _Verdict:
        """The verdict on a step that holds other calls."""
        if before is None or again:
            return inner._replace(stands=False)
        stands = before.finished and (inner.stands or self._was_allowed_to_fail(step, path, inner))
        # A foreach that was cut short still has the outputs of its finished items.
        ended = stands or any("/" not in call[len(path) :] for call in inner.reused)
        changes = self._changes(frame, step, path, before, ended=ended) if stands or inner.reused else []
        return _Verdict(
            stands,
            [path] if stands else inner.reused,
            changes + (inner.problems if inner.stands or not stands else []),
        )

    def _was_allowed_to_fail(self, step: Step, path: str, inner: _Verdict) -> bool:
        """The run went on after such a step, so it is finished, though some of its calls are not."""
        if not step.allow_failure or self._holds_start(path):
            return False
        inside = [self._recorded[call] for call in self._calls_inside(path)]
        return not any(call.undone for call in inside) and not all(call.finished for call in inside)

    def _changes(
        self, frame: _Frame, step: Step, path: str, before: Recorded, *, ended: bool = True
    ) -> list[Problem]:
        called = self._plan.workflows[step.body.path].file if isinstance(step.body, CallWorkflow) else None
        if before.hash != step.hash:
            message = f'step "{path}" has changed since it ran'
        elif ended and called in self._edited_outputs:
            message = f'step "{path}": the outputs of {called} have changed since it ran'
        elif read := frame.changed_reads(own_parts(step)):
            message = f'step "{path}" ran with another value of the input "{read[0]}"'
        else:
            return []
        return [Problem(message, frame.workflow.file, step.line, f"To run it again, give --from {path}")]

    def _masked_output(self, step: Step, path: str, reused: list[str]) -> list[tuple[FieldPath, str]]:
        found = []
        for call in reused:
            inner = call[len(path) :].replace("[", "/").replace("]", "").split("/")[1:]
            # An unfinished sub-workflow makes its outputs anew, and they are checked there.
            if not inner or not isinstance(step.body, CallWorkflow) or (step.foreach and len(inner) == 1):
                found += [((*inner, *place), call) for place in self._recorded[call].masked]
        return found

    def _masked_reads(self, frame: _Frame, parts: Any, reader: str) -> list[Problem]:
        return [
            Problem(
                f'"{reader}" reads {ref.text}, which held a secret and is masked in the record',
                frame.workflow.file,
                hint=f"To make that value again, give --from {source}",
            )
            for ref in refs_in(parts)
            if ref.path[0] == "steps" and ref.path[2] == "output"
            for source in _sources(ref, frame.masked.get(ref.path[1], ()))[:1]
        ]


def _still_holds(recorded: Any, value: Any) -> bool:
    """A recorded mapping may lack fields, which were masked."""
    if type(recorded) is dict and type(value) is dict:
        return all(name in value and _still_holds(item, value[name]) for name, item in recorded.items())
    return same(recorded, value)


def _sources(ref: Ref, masked: Collection[tuple[FieldPath, str]]) -> list[str]:
    read = ref.path[3:]
    return [call for place, call in masked if read[: len(place)] == place[: len(read)]]


def _joined(verdicts: list[_Verdict]) -> _Verdict:
    return _Verdict(
        all(verdict.stands for verdict in verdicts),
        [path for verdict in verdicts for path in verdict.reused],
        [problem for verdict in verdicts for problem in verdict.problems],
    )
