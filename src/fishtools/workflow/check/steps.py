"""Checks the steps of one workflow file, and builds their part of the plan."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, Protocol

from ...cache import digest
from ...documents.nodes import Mapping, Node, Scalar, Sequence, is_empty
from ...errors import suggest
from ...graphs import order_and_cycles
from ...manifest import Action
from ...schema.reading import USED_AS_TEXT
from ...schema.shape import ANY, Shape
from ..language import plan
from ..language.plan import (
    Body,
    Branch,
    CallAction,
    CallWorkflow,
    Foreach,
    Parallel,
    Retry,
    RunOn,
    Step,
    Stop,
    Template,
)
from ..secret_flow import refs_feeding
from .bindings import Bindings
from .conditions import Conditions
from .source import Source
from .visibility import Finished, Group, Visibility

KINDS = ("action", "workflow", "branch", "parallel", "stop")
STEP_KEYS = (
    "id",
    "title",
    *KINDS,
    "with",
    "when",
    "dependsOn",
    "foreach",
    "retry",
    "timeout",
    "allowFailure",
    "runOn",
    "secret",
)
MAX_GROUP_CONCURRENCY = 32
MAX_FOREACH_CONCURRENCY = 1024

_ID = re.compile(r"[\w-]{1,200}")
_BOOLEAN = Shape.of_type("boolean")
_TEXT = Shape.of_type("string")
_LIST = Shape.of_type("array")
_ANY_FIELDS = Shape.of_type("object")
_NO_OUTPUT = Shape.of_fields({})
_GROUP_CONCURRENCY = Shape({"type": "integer", "minimum": 1, "maximum": MAX_GROUP_CONCURRENCY})
_FOREACH_CONCURRENCY = Shape({"type": "integer", "minimum": 1, "maximum": MAX_FOREACH_CONCURRENCY})
_ATTEMPTS = Shape({"type": "integer", "minimum": 1})
_BACKOFF = Shape({"type": "number", "minimum": 1, "maximum": 1000})
_BROKEN = Stop("")


class Callee(NamedTuple):
    """A checked sub-workflow."""

    workflow: plan.Workflow
    inputs: Shape
    outputs: Shape


class Callees(Protocol):
    def action(self, name: str, source: Source, line: int) -> Action | None: ...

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


def step_nodes(node: Node | None, parent: str = "") -> Iterator[tuple[str, str, Mapping]]:
    """The id, the parent's id and the node of every step under a list, however malformed the rest is."""
    for item in node.items if isinstance(node, Sequence) else ():
        if isinstance(item, Mapping):
            yield (id := _id_of(item)), parent, item
            for kind, key in (("branch", "then"), ("branch", "else"), ("parallel", "steps")):
                if isinstance(group := item.entries.get(kind), Mapping):
                    yield from step_nodes(group.entries.get(key), id)


def _id_of(node: Node) -> str:
    id = node.entries.get("id") if isinstance(node, Mapping) else None
    return id.text if isinstance(id, Scalar) else ""


class StepChecker:
    def __init__(self, bindings: Bindings, callees: Callees) -> None:
        self._bindings = bindings
        self._conditions = Conditions(bindings)
        self._source = bindings.source
        self._visible = bindings.visible
        self._callees = callees
        self._lines: dict[str, int] = {}

    def sequence(self, node: Node | None, key: str) -> tuple[Step, ...]:
        return tuple(self._step(item) for item in self._items(node, key))

    def _items(self, node: Node | None, key: str) -> list[Node]:
        if isinstance(node, Sequence):
            return node.items
        if node is not None and not is_empty(node):
            self._source.report(
                node.line, f'"{key}" must be a list of steps', 'Start each step with "- id: NAME".'
            )
        return []

    def _step(self, node: Node, depends_on: tuple[str, ...] | None = None) -> Step:
        source, outer = self._source, self._source.step
        id = source.step = _id_of(node)
        entries = source.keys(node, "a step", STEP_KEYS, ("id",))
        if "id" in entries:
            self._check_id(id, entries["id"].line)
        if "dependsOn" in entries and depends_on is None:
            hint = "Steps in a list already run in order."
            source.report(
                entries["dependsOn"].line, '"dependsOn" is only for the children of "parallel"', hint
            )
        when = self._conditions.read(entries["when"]) if "when" in entries else None
        foreach = self._foreach(entries["foreach"]) if "foreach" in entries else None
        self._callees.reached(source, id, self._visible)
        secret_count = len(self._bindings.secret_refs)
        run_on = self._run_on(entries["runOn"]) if "runOn" in entries else None
        body, result = self._body(node, entries)
        self._visible.item = None
        if foreach:
            result = result._replace(output=Shape.of_items(result.output))
            self._trace_secret_items(foreach, secret_count)
        step = Step(
            id,
            body,
            node.line,
            title=source.text(entries.get("title"), "title"),
            when=when,
            depends_on=depends_on or (),
            foreach=foreach,
            retry=self._retry(entries["retry"]) if "retry" in entries else None,
            timeout=source.duration(entries, "timeout", positive=True),
            allow_failure=source.option(entries, "allowFailure", _BOOLEAN, False),
            run_on=run_on if isinstance(body, CallAction | CallWorkflow) else None,
            secret=source.option(entries, "secret", _BOOLEAN, False),
        )
        self._visible.finished[id] = result
        source.step = outer
        return step._replace(hash=_hash(step))

    def _check_id(self, id: str, line: int) -> None:
        if not is_id(id):
            self._source.report(line, "an id has only letters, digits, _ and -, at most 200 of them")
        elif id in self._lines:
            self._source.report(line, "this id is used twice", f"It is also on line {self._lines[id]}.")
        self._lines.setdefault(id, line)

    def _body(self, node: Node, entries: dict[str, Node]) -> tuple[Body, Finished]:
        source = self._source
        kinds = [kind for kind in KINDS if kind in entries]
        if len(kinds) != 1:
            # A misspelt key has been reported already.
            if kinds or (isinstance(node, Mapping) and len(entries) == len(node.entries)):
                has = f"has {' and '.join(kinds)}, but " if kinds else ""
                source.report(node.line, f"{has}needs exactly one of: {', '.join(KINDS)}")
            return _BROKEN, Finished(ANY, "")
        kind, value = kinds[0], entries[kinds[0]]
        if kind in ("action", "workflow"):
            given = entries.get("with", Mapping({}, {}, node.line))
            # With an unknown key about, a missing input is most likely a misspelt "with".
            trusted = "with" in entries or (isinstance(node, Mapping) and len(entries) == len(node.entries))
            call = self._call_action if kind == "action" else self._call_workflow
            return call(value, given if trusted else None)
        for key in ("with", "foreach", "runOn", *(("retry", "timeout", "secret") if kind == "stop" else ())):
            if key in entries:
                hint = "Move the steps into a sub-workflow, and call that." if kind != "stop" else ""
                source.report(entries[key].line, f'"{key}" does not go with "{kind}"', hint)
        self._visible.item = None
        if kind == "stop":
            reason = source.keys(value, '"stop"', ("reason",), ("reason",)).get("reason")
            return Stop(reason and self._bindings.field(reason, "reason", _TEXT)), Finished(
                _NO_OUTPUT, "a stop"
            )
        outputs: dict[str, Shape] = {}
        group = self._branch(value, outputs) if kind == "branch" else self._parallel(value, outputs)
        return group, Finished(Shape.of_fields(outputs), f'the group "{source.step}"')

    def _inputs(self, node: Node | None, shape: Shape) -> Template:
        return self._bindings.read(node, shape, "the input") if node else {}

    def _call_action(self, node: Node, given: Node | None) -> tuple[Body, Finished]:
        name = self._source.text(node, "action")
        action = self._callees.action(name, self._source, node.line) if isinstance(node, Scalar) else None
        inputs = self._inputs(given, action.input if action else _ANY_FIELDS)
        return CallAction(name, inputs), Finished(action.output_for(inputs) if action else ANY, name)

    def _call_workflow(self, node: Node, given: Node | None) -> tuple[Body, Finished]:
        found = self._source.existing(node, "workflow")
        callee = found and self._callees.workflow(found[0], self._source, node.line)
        inputs = self._inputs(given, callee.inputs if callee else _ANY_FIELDS)
        if not found or not callee or not isinstance(node, Scalar):
            return _BROKEN, Finished(ANY, "")
        for path in callee.workflow.secrets.get("", ()):
            self._bindings.secret_refs += refs_feeding(inputs, path)
        for path in callee.workflow.inputs.get(USED_AS_TEXT, ()):
            self._bindings.use_as_text(inputs, tuple(path))
        return CallWorkflow(str(found[1]), node.text, inputs), Finished(callee.outputs, node.text)

    def _branch(self, node: Node, outputs: dict[str, Shape]) -> Body:
        entries = self._source.keys(node, '"branch"', ("condition", "then", "else"), ("condition", "then"))
        condition = self._conditions.read(entries["condition"]) if "condition" in entries else plan.AllOf(())
        sides = []
        for key in ("then", "else"):
            with self._visible.inner_list():
                sides.append(self.sequence(entries.get(key), key))
                outputs |= self._outputs_of(sides[-1])
        return Branch(condition, *sides)

    def _outputs_of(self, steps: tuple[Step, ...]) -> dict[str, Shape]:
        return {step.id: self._visible.finished[step.id].output for step in steps}

    def _parallel(self, node: Node, outputs: dict[str, Shape]) -> Body:
        source, own_id = self._source, self._source.step
        entries = source.keys(node, '"parallel"', ("steps", "concurrency"), ("steps",))
        items = self._items(entries.get("steps"), "steps")
        nodes = {_id_of(item): item for item in reversed(items)}
        group = Group({id: self._depends_on(nodes[id], nodes) for id in reversed(nodes)})
        source.step = own_id
        order, cycles = order_and_cycles(group.depends_on)
        for cycle in cycles:
            source.report(nodes[cycle[0]].line, f"dependsOn cycle: {' -> '.join(cycle)}")
        checked = {}
        with self._visible.inner_list(group):
            # A child can only be checked once the shapes of its parents' outputs are known.
            for group.child in order:
                checked[group.child] = self._step(nodes[group.child], group.depends_on[group.child])
            steps = tuple(
                checked[_id_of(item)] if nodes[_id_of(item)] is item else self._step(item, ())
                for item in items
            )
            outputs |= self._outputs_of(steps)
        for child, read in group.undeclared_reads(order):
            source.step = read.step
            hint = f'Add "{read.sibling}" to the dependsOn of "{child}".'
            source.report(read.line, f'reads its sibling "{read.sibling}", which may still be running', hint)
        source.step = own_id
        return Parallel(steps, source.option(entries, "concurrency", _GROUP_CONCURRENCY, 4))

    def _depends_on(self, node: Node, siblings: dict[str, Node]) -> tuple[str, ...]:
        listed = node.entries.get("dependsOn") if isinstance(node, Mapping) else None
        if listed is None or is_empty(listed):
            return ()
        source = self._source
        source.step = _id_of(node)
        if not isinstance(listed, Sequence):
            source.report(listed.line, '"dependsOn" must be a list of ids', "Write it as [a, b].")
            return ()
        ids = {source.text(item, "dependsOn"): item.line for item in listed.items}
        for id, line in ids.items():
            if id not in siblings:
                source.report(
                    line, f'dependsOn names "{id}", which is not in this group', suggest(id, siblings)
                )
        return tuple(id for id in ids if id in siblings)

    def _foreach(self, node: Node) -> Foreach:
        entries = self._source.keys(node, '"foreach"', ("items", "concurrency"), ("items",))
        items = self._bindings.field(entries["items"], "items", _LIST) if "items" in entries else []
        self._visible.item = self._bindings.shape_of(items).item()
        return Foreach(items, self._source.option(entries, "concurrency", _FOREACH_CONCURRENCY, 1))

    def _trace_secret_items(self, foreach: Foreach, start: int) -> None:
        refs = self._bindings.secret_refs
        for ref in refs[start:]:
            if ref.path[:1] == ("item",):
                refs += refs_feeding(foreach.items, ("*", *ref.path[1:]))

    def _run_on(self, node: Node) -> RunOn | None:
        source, entries = self._source, {"service": node}
        if isinstance(node, Mapping) and not any(key.startswith("$") for key in node.entries):
            entries = source.keys(node, '"runOn"', ("service", "with"), ("service",))
        if (named := entries.get("service")) is None:
            return None
        if not isinstance(named, Scalar) or is_empty(named):
            hint = (
                'Write "runOn: NAME". For options, which may be bindings: { service: NAME, with: { ... } }.'
            )
            source.report(named.line, 'the service of "runOn" must be a literal name', hint)
            return None
        shape = self._callees.executor(named.text, source, named.line)
        given = entries.get("with", Mapping({}, {}, node.line))
        options = self._bindings.read(given, shape or _ANY_FIELDS, "the runOn option")
        return RunOn(named.text, options, node.line)

    def _retry(self, node: Node) -> Retry:
        source = self._source
        entries = source.keys(node, '"retry"', ("attempts", "delay", "backoff"), ("attempts",))
        return Retry(
            source.option(entries, "attempts", _ATTEMPTS, 1),
            source.duration(entries, "delay") or 0,
            source.option(entries, "backoff", _BACKOFF, 1),
        )


def _hash(step: Step) -> str:
    """Titles, retries, timeouts, concurrency and the executor are left out: they do not change a finished result."""
    body = step.body
    target = body.action if isinstance(body, CallAction) else getattr(body, "as_written", type(body).__name__)
    definition = [target, plan.as_source(plan.own_parts(step)), step.allow_failure]
    # Only if set, so that the hashes in older records still match.
    definition += ["secret"] * step.secret
    return digest(json.dumps(definition, sort_keys=True))[:16]
