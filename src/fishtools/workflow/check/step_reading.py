"""What the check offers the kind and the options of one step, which read themselves."""

from __future__ import annotations

from typing import Any, Protocol

from fishtools_sdk.words import phrase

from ...documents.nodes import Mapping, Node, Scalar, Sequence, is_empty, node_of
from ...errors import Problem, problem
from ...manifest import Action
from ...schema.reading import USED_AS_TEXT
from ...schema.shape import ANY, Shape
from ..language import keys
from ..language.bound import Bound
from ..language.conditions import Unfinished
from ..language.kinds.group import Group
from ..language.plan import Key, Kind, Option, Step
from ..language.schemas import BARE, FOR_EACH, IN_ORDER, ROLE, SHORT_FOR, START
from ..language.table import (
    RUN,
    RUN_INPUTS,
    action_of,
    short_calls,
)
from ..language.templates import Expression, Template
from .bindings import Bindings
from .callees import Callees
from .conditions import Conditions
from .defaults import DefaultInputs
from .holds import HoldReading
from .source import Source, shape_of
from .undos import Undos
from .visibility import Finished, Loop, Visibility

_DURATION = Shape({"type": ["string", "number"]})
_ANY_FIELDS = Shape.of_type("object")


class Lists(Protocol):
    """The checker of a file's steps, which a step hands its children to."""

    bindings: Bindings
    conditions: Conditions
    source: Source
    visible: Visibility
    callees: Callees
    defaults: DefaultInputs
    undos: Undos

    def sequence(self, node: Node | None, key: str) -> tuple[Step, ...]: ...

    def graph(self, node: Node | None, key: str) -> tuple[Step, ...]: ...


class StepReading(HoldReading):
    """The `Reading` of one step. Unless its keys are clean, a missing input is not reported."""

    def __init__(
        self, checker: Lists, step: Node, entries: dict[str, Node], kind: type[Kind] | None, *, is_clean: bool
    ) -> None:
        super().__init__(checker.bindings, checker.callees)
        self._checker = checker
        self._step = step
        self._entries = entries
        self._given = entries.get(keys.With.key, Mapping({}, {}, step.line) if is_clean else None)
        self._called: Finished | None = None
        self._child_outputs: dict[str, Shape] = {}
        self._is_repeated = False
        self._kind = kind
        # The options that have been read so far.
        self.options: list[Option] = []

    def _one_call(self) -> Finished:
        kind = self._kind
        group = (
            phrase('the group "{step}"', step=self._source.step)
            if kind and kind.does_work
            else phrase("a stop")
        )
        return self._called or Finished(Shape.of_fields(self._child_outputs) if kind else ANY, group)

    def finish(self) -> Finished:
        """What later steps can read of it."""
        finished = self._one_call()
        return (
            Finished(Shape.of_items(finished.output), finished.origin, True)
            if self._is_repeated
            else finished
        )

    def report(self, node: Node, problem: Problem) -> None:
        self._source.report(node.line, problem)

    def _repeat_for(self, items: Template) -> None:
        """What is read next can read `item`, and the step's output becomes a list."""
        self._is_repeated, visible = True, self._checker.visible
        visible.loops = [*visible.loops, Loop(self._source.step, self._bindings.shape_of(items).item())]

    def entries(self, node: Node, key: type[Key]) -> dict[str, Node]:
        return self._source.keys(
            node, phrase('"{key}"', key=key.key), key.schema["properties"], key.schema["required"]
        )

    def value(self, node: Node, key: type[Key]) -> Any:
        shape = shape_of(key)
        if not shape.names:
            return self._field(node, key.key, shape, key)
        if (field := key.schema.get(SHORT_FOR)) and (
            not isinstance(node, Mapping) or self._bindings.is_binding(node)
        ):
            node = Mapping({field: node}, {field: node.line}, node.line)
        entries, start = self.entries(node, key), key.schema[START]
        fields: dict[str, Any] = {}
        for name in shape.names:
            if (items := shape.field(name).keyword(FOR_EACH)) and not self._is_repeated:
                self._repeat_for(fields[items])
            is_left_out = items and name not in entries
            value = None if is_left_out else self._field(entries.get(name), name, shape.field(name), key)
            fields[name] = start.get(name) if value is None else value
        return fields

    def condition_on_output(self, node: Node) -> Expression:
        checker = self._checker
        with checker.visible.with_output(self._one_call()):
            checker.callees.reached(self._source, f"{self._source.step}/until", checker.visible)
            return checker.conditions.read(node)

    def undo_steps(self, node: Node, id: str) -> Step | None:
        checker = self._checker
        with checker.visible.inner_list(), checker.undos.cleaning_up():
            # An item that is undone has failed, so it has nothing to read.
            if not self._is_repeated:
                checker.visible.finished[self._source.step] = self._one_call()
            steps = checker.sequence(node, "undo")
        return checker.undos.group(id, steps, self.options, node.line) if steps else None

    def flag(self, node: Node, key: type[Key]) -> bool:
        return bool(self._source.literal(node, key.key, Shape.of_type("boolean"), False))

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
        if "string" in (shape.types or ()):
            return self._bindings.field(node, name, shape)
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
                outputs = self._bindings.read(written, _ANY_FIELDS, phrase("the output"))
                self._called = Finished(
                    self._bindings.shape_of(outputs), phrase('the group "{step}"', step=self._source.step)
                )
        return steps, outputs

    def _inputs(self, shape: Shape) -> Template:
        return self._bindings.read(self._given, shape, phrase("the input")) if self._given else {}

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
        if action and isinstance(self._given, Mapping):
            self._note_named_entries(action, self._given)
        self._called = Finished(action.output_for(inputs) if action else ANY, name)
        return name, inputs

    def _note_named_entries(self, action: Action, given: Mapping) -> None:
        for name, node in given.entries.items():
            if setting := action.input.field(name).keyword("x-namesEntryOf"):
                for item in node.items if type(node) is Sequence else [node]:
                    if isinstance(item, Scalar) and not (is_empty(item) or self._bindings.is_binding(item)):
                        entry = (action.plugin, setting, item.text, self._source.label, item.line)
                        self._checker.callees.names_entry(entry)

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
            hint = phrase("Write the inputs one by one.")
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
        found = self._source.existing(node, phrase("workflow"))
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
