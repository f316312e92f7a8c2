"""The check: from a workflow file to a plan, or to every problem at once."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path

from attrs import evolve

from fishtools_sdk.words import listed

from ...documents.nodes import Mapping, Node, Scalar, is_empty
from ...errors import Problem, Refused, closest, phrase, problem, suggest
from ...manifest import Action, Plugins, Service
from ...schema.display import display_schema
from ...schema.reading import USED_AS_TEXT, about
from ...schema.scalars import respelling
from ...schema.shape import ANY, Shape
from ...values import MAX_DEPTH
from ..language import keys
from ..language.bindings import File
from ..language.options.cache import Cache
from ..language.options.hold import Hold, NamedLock
from ..language.plan import Plan, Workflow, walk
from ..language.table import WORKFLOW_KEYS, id_of, named_steps
from ..library import Library
from ..secret_flow import secret_sources
from .action_names import find_action, unavailable_plugin
from .bindings import Bindings
from .callees import Callee, NamedEntry
from .inputs import input_schema, schema_node
from .source import Source, shape_of
from .step_reading import StepReading
from .steps import StepChecker, is_id
from .text_flow import Origins, TextFlow
from .visibility import Visibility

_ANY_FIELDS = Shape.of_type("object")
_ADVICE = {
    "env": phrase("To give every program variables, write defaults: { std: { env: { NAME: VALUE } } }.")
}


class Checker:
    """Checks one entry workflow with its sub-workflows.

    Even if the check fails, it fills `actions`, `held`, the local ones among both, and `executors`.
    """

    def __init__(self, library: Library, plugins: Plugins) -> None:
        self._library = library
        self._plugins = plugins
        self.problems: list[Problem] = []
        self.actions: dict[str, Action] = {}
        self.local_actions: list[str] = []
        self.executors: dict[str, None] = {}
        self.held: dict[str, None] = {}
        self.local_held: list[str] = []
        self.named_entries: list[NamedEntry] = []
        self._callees: dict[Path, Callee | None] = {}
        self._heights: dict[Path, int] = {}
        self._open: list[Path] = []
        self._digests: dict[str, str] = {}
        self._real_paths: dict[str, str] = {}
        self._files: list[File] = []
        self._text_flow = TextFlow()

    def check(self, entry: Path) -> Plan | None:
        real = Path(os.path.realpath(entry))
        self._root = self._library.root_of(real)
        self._visit(real)
        workflows = {str(path): callee.workflow for path, callee in self._callees.items() if callee}
        self.local_actions, self.local_held = list(self.actions), list(self.held)
        caches = any(Cache.of(step) for each in workflows.values() for step in walk(each.own_steps))
        if caches:
            from .caches import cache_problems

            self.problems += cache_problems(workflows)
        if self.executors and str(real) in workflows:
            from .lifting import with_groups_lifted

            workflows = with_groups_lifted(workflows)
            self._check_placement(workflows, str(real))
        if self.problems:
            return None
        actions, files, executors = (
            tuple(self.actions),
            tuple(dict.fromkeys(self._files)),
            tuple(self.executors),
        )
        return Plan(
            str(real),
            workflows,
            actions,
            self._digests,
            self._real_paths,
            files,
            executors,
            tuple(self.held),
            caches=caches,
        )

    def _check_placement(self, workflows: dict[str, Workflow], entry: str) -> None:
        from ..placement import PlacementCheck, actions_of, held_by, placed_steps

        here, sites = placed_steps(workflows, entry)
        self.local_actions = [name for name in actions_of(here) if name in self.actions]
        self.local_held = [name for name in held_by(here, workflows, workflows[entry]) if name in self.held]
        self.problems += PlacementCheck(workflows, self.actions, self._plugins.services).problems(here, sites)

    def _visit(self, path: Path) -> None:
        """Sub-workflows come first, from here, so the stack does not grow with the groups around a call."""
        source = Source(
            path, self._library.label(path), self._root, self.problems, lambda: self._library.text(path)
        )
        self._callees[path] = None
        try:
            node, self._digests[str(path)] = self._library.document(path)
        except Refused as refusal:
            self.problems += refusal.problems
            return
        steps = list(named_steps(node))
        source.ids = {id(step): name for name, _, step in steps}
        self._open.append(path)
        self._heights[path] = 0
        for _, _, step in steps:
            if isinstance(called := step.entries.get("workflow"), Scalar):
                target = source.place(called.text)[1]
                unseen = target not in self._callees and len(self._open) <= MAX_DEPTH
                if unseen and target.is_relative_to(self._root) and os.path.isfile(target):
                    self._visit(target)
        self._callees[path] = self._workflow(
            source, node, {name: parent for name, parent, step in steps if id_of(step)}
        )
        self._open.pop()

    def workflow(self, path: Path, source: Source, line: int) -> Callee | None:
        real = Path(os.path.realpath(path))
        self._real_paths[str(path)] = str(real)
        height = self._heights.get(real, 0) + 1
        if real in self._open:
            cycle = [*self._open[self._open.index(real) :], real]
            source.report(
                line,
                problem(
                    "workflow.cycle",
                    "workflow cycle: {cycle}",
                    cycle=" -> ".join(map(self._library.label, cycle)),
                ),
            )
        elif not real.is_file():
            source.report(
                line, problem("workflow.not-file", "{file} is not a file", file=self._library.label(real))
            )
        elif real not in self._callees or height > MAX_DEPTH:
            source.report(
                line,
                problem(
                    "workflow.too-deep",
                    "sub-workflows are nested deeper than the limit of {limit}",
                    limit=MAX_DEPTH,
                ),
            )
        else:
            self._heights[source.path] = max(self._heights[source.path], height)
            return self._callees[real]
        return None

    def names_entry(self, entry: NamedEntry) -> None:
        self.named_entries.append(entry)

    def reached(self, source: Source, step: str, visible: Visibility) -> None:
        """Called with what each step can read, and with the step "" for the outputs. An editor overrides it."""

    def action(self, name: str, source: Source, line: int) -> Action | None:
        found = find_action(self._plugins, name)
        if isinstance(found, Action):
            self.actions[name] = found
            return found
        source.report(line, found)
        return None

    def actions_of(self, name: str, source: Source, line: int) -> list[Action]:
        manifest = self._plugins.manifest(name)
        found = None if manifest else find_action(self._plugins, name if ":" in name else f"{name}:")
        if isinstance(found, Problem):
            source.report(line, found)
        return list(manifest.actions.values()) if manifest else [found] if isinstance(found, Action) else []

    def executor(self, name: str, source: Source, line: int) -> Shape | None:
        found = find_executor(self._plugins, name)
        if isinstance(found, Shape):
            self.executors[name] = None
            return found
        source.report(line, found)
        return None

    def held_service(self, name: str, source: Source, line: int) -> Shape | None:
        found = find_held_service(self._plugins, name)
        if isinstance(found, Shape):
            self.held[name] = None
            return found
        source.report(line, found)
        return None

    def _workflow(self, source: Source, node: Node, parents: dict[str, str]) -> Callee | None:
        if is_empty(node):
            source.report(
                1,
                problem(
                    "workflow.empty",
                    "the file is empty",
                    hint="A workflow needs a list of steps, as in: steps: [{ run: echo hello }]",
                ),
            )
            return None
        entries = source.keys_of(node, phrase("a workflow"), WORKFLOW_KEYS, _ADVICE.get)
        if not _read_version(source, entries.get(keys.SchemaVersion.key)):
            return None
        id = source.text(entries.get("id"), "id") if "id" in entries else source.path.stem
        if "id" in entries and not is_id(id.replace(".", "_")):
            source.report(
                entries["id"].line,
                problem("workflow.id", "a workflow's id has only letters, digits, _, - and ."),
            )
        source.literal(entries.get("tags"), "tags", shape_of(keys.Tags), [])
        declared = schema_node(source, entries.get("inputs"))
        schema = input_schema(source, declared)
        inputs = Shape(schema) if schema else _ANY_FIELDS
        visible = Visibility(source, inputs, parents)
        bindings = Bindings(source, visible)
        checker = StepChecker(bindings, self)
        self._read_vars(entries.get("vars"), checker)
        reading = StepReading(checker, node, {}, kind=None, is_clean=True)
        self.reached(source, "/holds", visible)
        holds = [
            option.read(entries[option.key], reading) for option in (NamedLock, Hold) if option.key in entries
        ]
        with checker.defaults.of(entries.get("defaults")):
            steps = checker.sequence(entries.get("steps"), "steps")
            self.reached(source, "", visible)
            outputs = (
                bindings.read(entries["outputs"], _ANY_FIELDS, phrase("the output"))
                if "outputs" in entries
                else {}
            )
            output_shape = bindings.shape_of(outputs)
            with checker.undos.cleaning_up():
                final_steps = checker.sequence(entries.get("finally"), "finally")
        self._files += bindings.files.values()
        self._real_paths |= {joined: file.path for joined, file in bindings.files.items()}
        # A description may well quote an expression.
        title, about = source.text(entries.get("title"), "title"), entries.get("description")
        description = about.text if isinstance(about, Scalar) else source.text(about, "description")
        workflow = Workflow(
            *(id, source.label, title, description, schema or {}, steps, final_steps, outputs, {}),
            *(display_schema(output_shape), checker.vars, frozenset(bindings.itemised), bindings.variables()),
            holds=tuple(filter(None, holds)),
        )
        if bindings.secret_uses:
            workflow = evolve(workflow, secrets=secret_sources(workflow, bindings.secret_uses))
        self._text_flow.add(str(source.path), workflow, inputs, declared)
        if bindings.text_uses:
            workflow = self._check_spellings(
                workflow, self._text_flow.origins(str(source.path), bindings.text_uses)
            )
        return Callee(workflow, inputs, output_shape) if entries else None

    def _read_vars(self, node: Node | None, checker: StepChecker) -> None:
        source, bindings = checker.source, checker.bindings
        if node is None or is_empty(node):
            return
        if not isinstance(node, Mapping) or bindings.is_binding(node):
            source.report(node.line, problem("vars.form", '"vars" must be a mapping of names to values'))
            return
        for name, value in node.entries.items():
            if not is_id(name):
                source.report(
                    node.key_lines[name],
                    problem("vars.name", "a var's name has only letters, digits, _ and -"),
                )
            self.reached(source, f"/vars/{name}", checker.visible)
            checker.vars[name] = bindings.field(value, name, ANY)
            checker.visible.vars[name] = bindings.shape_of(checker.vars[name])

    def _check_spellings(self, workflow: Workflow, origins: Origins) -> Workflow:
        """Values that come from outside are refused when they are read, so the inputs' schema says which."""
        for file, scalar in origins.scalars:
            fault = about(respelling(scalar.as_written, scalar.value), phrase("a value that is used as text"))
            self.problems.append(fault.at(file, scalar.line))
        if not origins.inputs:
            return workflow
        return evolve(
            workflow, inputs=workflow.inputs | {USED_AS_TEXT: [list(path) for path in origins.inputs]}
        )


def _read_version(source: Source, node: Node | None) -> bool:
    written = source.text(node, "schemaVersion").removesuffix(".0") if node else str(keys.SCHEMA_VERSION)
    if node and written not in ("1", "2"):
        hint = phrase("This version of Fishtools reads schemaVersion 1 and 2.")
        source.report(node.line, problem("workflow.version", "this schemaVersion is not known", hint=hint))
        return False
    source.version = int(written)
    return True


def executor_options(services: Iterable[Service]) -> dict[str, Shape]:
    """The services that `runOn` can name, each with the shape of its options."""
    return {
        service.name: Shape(service.executor_options)
        for service in services
        if service.executor_options is not None
    }


def find_executor(plugins: Plugins, name: str) -> Shape | Problem:
    executors = executor_options(plugins.services.values())
    if name in executors:
        return executors[name]
    if name in plugins.services:
        hint = suggest(name, executors) or phrase(
            "Its provider must be typed AsyncIterator[Executor[Options]]."
        )
        return problem(
            "executor.not-one",
            "the service {service} is not an executor",
            service=str(plugins.services[name]),
            hint=hint,
        )
    return _not_provided(plugins, name, executors)


def hold_options(services: Iterable[Service]) -> dict[str, Shape]:
    """The services that `hold` can name, each with the shape of its options."""
    return {service.name: service.hold_options for service in services if service.hold_options is not None}


def find_held_service(plugins: Plugins, name: str) -> Shape | Problem:
    offered = hold_options(plugins.services.values())
    if name in offered:
        return offered[name]
    if name in plugins.services:
        hint = phrase("Its provider must take a Hold. These can be held: {names}.", names=listed(offered))
        service = str(plugins.services[name])
        return problem("hold.not-one", "the service {service} cannot be held", service=service, hint=hint)
    return _not_provided(plugins, name, offered)


def _not_provided(plugins: Plugins, name: str, offered: dict[str, Shape]) -> Shape | Problem:
    """A test may supply a service that no available plugin has."""
    if name in plugins.faked:
        return _ANY_FIELDS
    for manifest in filter(None, map(plugins.manifest, plugins.ids())):
        if name in manifest.services:
            return unavailable_plugin(plugins, manifest.id)
    # By custom, a service's name starts with its plugin's.
    plugin = name.partition(".")[0]
    is_slip = closest(name, offered) or plugin in plugins.ids()
    hint = suggest(name, offered) if is_slip else plugins.install_hint(plugin)
    return problem("executor.unknown", 'no plugin provides the service "{name}"', name=name, hint=hint)
