"""Checks the steps of one workflow file, and builds their part of the plan. Each kind and option reads itself."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any, Protocol

from attrs import evolve, frozen

from ...documents.nodes import Mapping, Node, Scalar, Sequence, is_empty, node_of
from ...errors import Phrase, Problem, phrase, problem, suggest
from ...graphs import order_and_cycles
from ...manifest import Action
from ...schema.reading import USED_AS_TEXT
from ...schema.shape import ANY, Shape
from ..language import keys
from ..language.bound import Bound
from ..language.conditions import Unfinished
from ..language.hashing import hash_of
from ..language.kinds.action import CallAction
from ..language.kinds.group import Group
from ..language.kinds.stop import Stop
from ..language.plan import Key, Kind, Step, Workflow
from ..language.schemas import BARE, IN_ORDER, ROLE, SHORT_FOR, START
from ..language.table import (
    KINDS,
    OPTIONS,
    RUN,
    RUN_INPUTS,
    STEP_KEYS,
    action_of,
    kinds_of,
    short_calls,
)
from ..language.templates import Template
from .bindings import Bindings
from .conditions import Conditions
from .defaults import DefaultInputs
from .source import Source, shape_of
from .visibility import Finished, Loop, Siblings, Visibility

# `run` is listed so that a slip for it is recognised.
_STEP_KEYS = STEP_KEYS | {RUN: CallAction}
_ID = re.compile(r"[\w-]{1,200}")
_DURATION = Shape({"type": ["string", "number"]})
_ANY_FIELDS = Shape.of_type("object")
_NO_KIND = phrase('To call an action, write "run: SCRIPT", or PLUGIN:ACTION as in "std:print: Hello".')
# Stands for a step that the check has refused.
_BROKEN = Stop("")


@frozen
class Callee:
    """A checked sub-workflow."""

    workflow: Workflow
    inputs: Shape
    outputs: Shape


class Callees(Protocol):
    def action(self, name: str, source: Source, line: int) -> Action | None: ...

    def actions_of(self, name: str, source: Source, line: int) -> list[Action]:
        """Those of a plugin, or one action. Naming them does not make the workflow need them."""

    def workflow(self, path: Path, source: Source, line: int) -> Callee | None: ...

    def executor(self, name: str, source: Source, line: int) -> Shape | None:
        """The shape of an executor's options."""

    def reached(self, source: Source, step: str, visible: Visibility) -> None: ...


def is_id(text: str) -> bool:
    import unicodedata

    # \w leaves out the combining marks that many scripts write their letters with.
    letters = (
        text if text.isascii() else "".join(c for c in text if not unicodedata.category(c).startswith("M"))
    )
    return bool(_ID.fullmatch(letters))


def _as_input(key: str) -> Phrase:
    key = {"working-directory": "cwd", "dir": "cwd", "chdir": "cwd", "environment": "env"}.get(key, key)
    return phrase("If it is an input of the action, write with: {{ {key}: ... }}.", key=key)


class StepChecker:
    def __init__(self, bindings: Bindings, callees: Callees) -> None:
        self.bindings = bindings
        self.conditions = Conditions(bindings)
        self.source = bindings.source
        self.visible = bindings.visible
        self.callees = callees
        self.defaults = DefaultInputs(
            bindings, lambda name, line: callees.actions_of(name, self.source, line)
        )
        self.vars: dict[str, Template] = {}
        self._lines: dict[str, int] = {}

    def sequence(self, node: Node | None, key: str) -> tuple[Step, ...]:
        return tuple(self.step(item) for item in self._items(node, key))

    def _items(self, node: Node | None, key: str) -> list[Node]:
        if isinstance(node, Sequence):
            return node.items
        if node is not None and not is_empty(node):
            hint = 'Start each step with a dash, as in "- run: make".'
            self.source.report(
                node.line, problem("steps.not-list", '"{key}" must be a list of steps', key=key, hint=hint)
            )
        return []

    def step(self, node: Node, depends_on: tuple[str, ...] | None = None) -> Step:
        source, outer, loops = self.source, self.source.step, self.visible.loops
        id = source.step = source.id_of(node)
        short = short_calls(node)
        known = _STEP_KEYS | dict.fromkeys(short, CallAction) if short else _STEP_KEYS
        entries = source.keys_of(
            node, "a step", known, _as_input if short else lambda key: None if kinds_of(node) else _NO_KIND
        )
        if "id" in entries:
            self._check_id(id, entries["id"].line)
        if "dependsOn" in entries and depends_on is None:
            hint = "Steps in a list already run in order."
            fault = problem(
                "step.depends-on-in-list", '"dependsOn" is only for the children of "parallel"', hint=hint
            )
            source.report(entries["dependsOn"].line, fault)
        # With an unknown key about, a missing kind or input is most likely a slip that has been reported.
        is_clean = isinstance(node, Mapping) and len(entries) == len(node.entries)
        kind = self._kind(node, is_clean=is_clean)
        entries = self._fitting(entries, kind) if kind else entries
        reading = _StepReading(self, node, entries, is_clean=is_clean)
        read = (option.read(entries[option.key], reading) for option in OPTIONS if option.key in entries)
        options = sorted(filter(None, read), key=lambda option: not option.is_outermost)
        self.callees.reached(source, id, self.visible)
        with self.defaults.of(entries.get(keys.Defaults.key)):
            body = kind.read(entries[short[0] if short else kind.key], reading) if kind else _BROKEN
        title = source.text(entries.get("title"), "title")
        step = Step(id, body, tuple(options), title, depends_on or (), node.line)
        self.visible.finished[id] = reading.finish(kind)
        source.step, self.visible.loops = outer, loops
        return evolve(step, hash=hash_of(step, self.vars))

    def _check_id(self, id: str, line: int) -> None:
        if not is_id(id):
            self.source.report(
                line, problem("step.id", "an id has only letters, digits, _ and -, at most 200 of them")
            )
        elif id in self._lines:
            hint = phrase("It is also on line {line}.", line=self._lines[id])
            self.source.report(line, problem("step.id-twice", "this id is used twice", hint=hint))
        self._lines.setdefault(id, line)

    def _kind(self, node: Node, *, is_clean: bool) -> type[Kind] | None:
        if len(kinds := kinds_of(node)) == 1:
            return kinds[0]
        found, known = (
            " and ".join(
                [
                    *(kind.key for kind in kinds if kind.key in getattr(node, "entries", ())),
                    *short_calls(node),
                ]
            ),
            ", ".join([RUN, "PLUGIN:ACTION", *(kind.key for kind in KINDS)]),
        )
        if kinds:
            fault = problem(
                "step.many-kinds", "has {found}, but needs exactly one of: {known}", found=found, known=known
            )
            self.source.report(node.line, fault)
        elif is_clean:
            self.source.report(
                node.line, problem("step.no-kind", "needs exactly one of: {known}", known=known)
            )
        return None

    def _fitting(self, entries: dict[str, Node], kind: type[Kind]) -> dict[str, Node]:
        misfits = [key for key in entries if not STEP_KEYS.get(key, CallAction).goes_with(kind)]
        for key in misfits:
            hint = (
                phrase("Put it in a group, under steps:, and give that this key.")
                if kind.does_work and STEP_KEYS[key].goes_with(Group)
                else ""
            )
            fault = problem(
                "step.misfit", '"{key}" does not go with "{kind}"', key=key, kind=kind.key, hint=hint
            )
            self.source.report(entries[key].line, fault)
        return {key: node for key, node in entries.items() if key not in misfits} if misfits else entries

    def graph(self, node: Node | None, key: str) -> tuple[Step, ...]:
        """Steps that wait for each other by `dependsOn`. Call it inside `visible.inner_list()`."""
        source, own_id, items = self.source, self.source.step, self._items(node, key)
        nodes = {source.id_of(item): item for item in reversed(items)}
        group = Siblings({id: self._depends_on(nodes[id], nodes) for id in reversed(nodes)})
        source.step = own_id
        order, cycles = order_and_cycles(group.depends_on)
        for cycle in cycles:
            source.report(
                nodes[cycle[0]].line,
                problem("step.cycle", "dependsOn cycle: {cycle}", cycle=" -> ".join(cycle)),
            )
        checked = {}
        with self.visible.among(group):
            # A child can only be checked once the shapes of its parents' outputs are known.
            for group.child in order:
                checked[group.child] = self.step(nodes[group.child], group.depends_on[group.child])
            steps = tuple(
                checked[source.id_of(item)] if nodes[source.id_of(item)] is item else self.step(item, ())
                for item in items
            )
        for child, read in group.undeclared_reads(order):
            source.step = read.step
            hint = phrase('Add "{sibling}" to the dependsOn of "{child}".', sibling=read.sibling, child=child)
            source.report(
                read.line,
                problem(
                    "step.reads-sibling",
                    'reads its sibling "{sibling}", which may still be running',
                    sibling=read.sibling,
                    hint=hint,
                ),
            )
        source.step = own_id
        return steps

    def _depends_on(self, node: Node, siblings: dict[str, Node]) -> tuple[str, ...]:
        listed = node.entries.get(keys.DependsOn.key) if isinstance(node, Mapping) else None
        if listed is None or is_empty(listed):
            return ()
        source = self.source
        source.step = source.id_of(node)
        if not isinstance(listed, Sequence):
            fault = problem(
                "step.depends-on-form", '"dependsOn" must be a list of ids', hint="Write it as [a, b]."
            )
            source.report(listed.line, fault)
            return ()
        ids = {source.text(item, "dependsOn"): item.line for item in listed.items}
        for id, line in ids.items():
            if id not in siblings:
                hint = suggest(id, siblings)
                source.report(
                    line,
                    problem(
                        "step.no-sibling",
                        'dependsOn names "{id}", which is not in this group',
                        id=id,
                        hint=hint,
                    ),
                )
        return tuple(id for id in ids if id in siblings)


class _StepReading:
    """The `Reading` of one step. Unless its keys are clean, a missing input is not reported."""

    def __init__(self, checker: StepChecker, step: Node, entries: dict[str, Node], *, is_clean: bool) -> None:
        self._checker = checker
        self._source = checker.source
        self._bindings = checker.bindings
        self._step = step
        self._entries = entries
        self._given = entries.get(keys.With.key, Mapping({}, {}, step.line) if is_clean else None)
        self._called: Finished | None = None
        self._child_outputs: dict[str, Shape] = {}
        self._is_repeated = False

    def finish(self, kind: type[Kind] | None) -> Finished:
        """What later steps can read of it."""
        group = f'the group "{self._source.step}"' if kind and kind.does_work else "a stop"
        finished = self._called or Finished(Shape.of_fields(self._child_outputs) if kind else ANY, group)
        return (
            Finished(Shape.of_items(finished.output), finished.origin, True)
            if self._is_repeated
            else finished
        )

    def report(self, node: Node, problem: Problem) -> None:
        self._source.report(node.line, problem)

    def repeat_for(self, items: Template) -> None:
        self._is_repeated, visible = True, self._checker.visible
        visible.loops = [*visible.loops, Loop(self._source.step, self._bindings.shape_of(items).item())]

    def entries(self, node: Node, key: type[Key]) -> dict[str, Node]:
        return self._source.keys(node, f'"{key.key}"', key.schema["properties"], key.schema["required"])

    def value(self, node: Node, key: type[Key]) -> Any:
        shape = shape_of(key)
        if not shape.names:
            return self._field(node, key.key, shape, key)
        if (field := key.schema.get(SHORT_FOR)) and (
            not isinstance(node, Mapping) or self._bindings.is_binding(node)
        ):
            node = Mapping({field: node}, {field: node.line}, node.line)
        entries, start = self.entries(node, key), key.schema[START]
        fields = {name: self._field(entries.get(name), name, shape.field(name), key) for name in shape.names}
        return {name: start.get(name) if value is None else value for name, value in fields.items()}

    def _field(self, node: Node | None, name: str, shape: Shape, key: type[Key]) -> Any:
        role, default = shape.keyword(ROLE), shape.keyword("default")
        if role == "steps":
            return self._children(node, name, in_order=shape.keyword(IN_ORDER, True))
        if role == "condition":
            return self._checker.conditions.read(node) if node else Unfinished()
        if node is None:
            return default
        is_number = role == "duration" or "integer" in (shape.types or ())
        if is_number and self._bindings.is_binding(node):
            return self._bound_number(node, name, shape)
        if role == "duration":
            return self._source.duration(node, name, positive=shape.keyword("exclusiveMinimum") == 0)
        if shape.keyword(BARE) and isinstance(node, Scalar) and not is_empty(node):
            return self._bindings.bare(node, name, shape)
        if key.takes_bindings and not is_number and not shape.keyword("x-literal"):
            return self._bindings.field(node, name, shape)
        return self._source.literal(node, name, shape, default)

    def _bound_number(self, node: Node, name: str, shape: Shape) -> Template:
        if shape.keyword(ROLE) == "duration":
            binding = self._bindings.field(node, name, _DURATION)
            return Bound(binding, name, "duration", shape.keyword("exclusiveMinimum"))
        limits = shape.keyword("minimum"), shape.keyword("maximum")
        return Bound(self._bindings.field(node, name, shape), name, shape.keyword("type"), *limits)

    def _children(self, node: Node | None, key: str, *, in_order: bool) -> tuple[Step, ...]:
        checker = self._checker
        with checker.visible.inner_list():
            steps = checker.sequence(node, key) if in_order else checker.graph(node, key)
            self._take_outputs(steps)
        return steps

    def _take_outputs(self, steps: tuple[Step, ...]) -> None:
        finished = self._checker.visible.finished
        self._child_outputs |= {step.id: finished[step.id].output for step in steps if step.is_named}

    def group(self, node: Node) -> tuple[tuple[Step, ...], Template]:
        checker, outputs = self._checker, None
        with checker.visible.inner_list():
            steps = checker.sequence(node, Group.key)
            self._take_outputs(steps)
            checker.callees.reached(self._source, f"{self._source.step}/outputs", checker.visible)
            if written := self._entries.get(keys.Outputs.key):
                outputs = self._bindings.read(written, _ANY_FIELDS, "the output")
                self._called = Finished(self._bindings.shape_of(outputs), f'the group "{self._source.step}"')
        return steps, outputs

    def _inputs(self, shape: Shape) -> Template:
        return self._bindings.read(self._given, shape, "the input") if self._given else {}

    def action(self, node: Node) -> tuple[str, Template]:
        short = next(iter(short_calls(self._step)), None)
        name = action_of(self._step) if short else self._source.text(node, "action")
        line = self._step.key_lines[short] if short and isinstance(self._step, Mapping) else node.line
        action = (
            self._checker.callees.action(name, self._source, line)
            if short or isinstance(node, Scalar)
            else None
        )
        if short and action:
            self._given = self._with_short_inputs(node, action)
        if action and self._given:
            self._given = self._under_defaults(
                self._given, action, node_of(RUN_INPUTS) if short == RUN else None
            )
        inputs = self._inputs(action.input if action else _ANY_FIELDS)
        self._called = Finished(action.output_for(inputs) if action else ANY, name)
        return name, inputs

    def _with_short_inputs(self, value: Node, action: Action) -> Node:
        """What follows `PLUGIN:ACTION:` is a mapping of inputs, or else the first input. `with` adds more."""
        first, more = next(iter(action.input.names), None), self._entries.get(keys.With.key)
        if is_empty(value):
            return more or Mapping({}, {}, value.line)
        if not isinstance(value, Mapping) or self._bindings.is_binding(value):
            if first is None:
                self.report(
                    value,
                    problem("step.no-inputs", "{action} has no input to give this to", action=action.id),
                )
                return Mapping({}, {}, value.line)
            value = Mapping({first: value}, {first: value.line}, value.line)
        if more is None or is_empty(more):
            return value
        if not isinstance(more, Mapping) or self._bindings.is_binding(more):
            self.report(more, problem("step.with-form", 'beside other inputs, "with" must be a mapping'))
            return value
        for key in more.entries.keys() & value.entries.keys():
            self.report(
                more.entries[key], problem("step.input-twice", 'the input "{name}" is given twice', name=key)
            )
        return Mapping(value.entries | more.entries, value.key_lines | more.key_lines, value.line)

    def _under_defaults(self, given: Node, action: Action, implied: Node | None) -> Node:
        defaults = self._checker.defaults
        if self._bindings.is_binding(given) and defaults.applies_to(action):
            hint = "Write the inputs one by one."
            self.report(
                given,
                problem(
                    "defaults.bound-inputs",
                    '"defaults" cannot be added to inputs that are one binding',
                    hint=hint,
                ),
            )
        return defaults.under(given, action, implied)

    def workflow(self, node: Node) -> tuple[str, str, Template]:
        found = self._source.existing(node, "workflow")
        callee = found and self._checker.callees.workflow(found[0], self._source, node.line)
        inputs = self._inputs(callee.inputs if callee else _ANY_FIELDS)
        if not found or not callee or not isinstance(node, Scalar):
            self._called = Finished(ANY, "")
            return "", "", inputs
        for path in callee.workflow.secrets.get("", ()):
            self._bindings.use_as_secret(inputs, path)
        for path in callee.workflow.inputs.get(USED_AS_TEXT, ()):
            self._bindings.use_as_text(inputs, tuple(path))
        self._called = Finished(callee.outputs, node.text)
        return str(found[1]), callee.workflow.id, inputs

    def executor_options(self, name: Node, options: Node | None) -> Template:
        shape = self._checker.callees.executor(self._source.text(name, "service"), self._source, name.line)
        return self._bindings.read(
            options or Mapping({}, {}, name.line), shape or _ANY_FIELDS, "the runOn option"
        )
