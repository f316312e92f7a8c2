"""The check: from a workflow file to a plan, or to every problem at once."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path

from attrs import evolve

from ...documents.nodes import Mapping, Node, Scalar, is_empty
from ...errors import Phrase, Problem, Refused, closest, did_you_mean, phrase, problem, suggest
from ...manifest import Action, Plugins, Service
from ...schema.display import display_schema
from ...schema.meta import read_schema
from ...schema.reading import USED_AS_TEXT, about
from ...schema.scalars import respelling
from ...schema.shape import Shape
from ...values import MAX_DEPTH, JsonObject
from ..language import keys
from ..language.bindings import File
from ..language.plan import Plan, Workflow
from ..language.table import WORKFLOW_KEYS, step_nodes
from ..library import Library
from ..secret_flow import secret_sources
from .bindings import Bindings
from .source import Source, shape_of
from .steps import Callee, StepChecker, is_id
from .text_flow import Origins, TextFlow
from .visibility import Visibility

_NO_INPUTS = {"type": "object", "properties": {}}
_ANY_FIELDS = Shape.of_type("object")


class Checker:
    """Checks one entry workflow with its sub-workflows.

    Even if the check fails, it fills `actions`, the `local_actions` among them, and `executors`.
    """

    def __init__(self, library: Library, plugins: Plugins) -> None:
        self._library = library
        self._plugins = plugins
        self.problems: list[Problem] = []
        self.actions: dict[str, Action] = {}
        self.local_actions: list[str] = []
        self.executors: dict[str, None] = {}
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
        self.local_actions = list(self.actions)
        if self.executors and str(real) in workflows:
            self._check_placement(workflows, str(real))
        if self.problems:
            return None
        actions, files, executors = (
            tuple(self.actions),
            tuple(dict.fromkeys(self._files)),
            tuple(self.executors),
        )
        return Plan(str(real), workflows, actions, self._digests, self._real_paths, files, executors)

    def _check_placement(self, workflows: dict[str, Workflow], entry: str) -> None:
        from ..placement import PlacementCheck, actions_of, placed_steps

        here, sites = placed_steps(workflows, entry)
        self.local_actions = [name for name in actions_of(here) if name in self.actions]
        self.problems += PlacementCheck(workflows, self.actions, self._plugins.services).problems(here, sites)

    def _visit(self, path: Path) -> None:
        """Sub-workflows come first, from here, so the stack does not grow with the groups around a call."""
        source = Source(path, self._library.label(path), self._root, self.problems)
        self._callees[path] = None
        try:
            node, self._digests[str(path)] = self._library.document(path)
        except Refused as refusal:
            self.problems += refusal.problems
            return
        entries = node.entries if isinstance(node, Mapping) else {}
        steps = [found for key in ("steps", "finally") for found in step_nodes(entries.get(key))]
        self._open.append(path)
        self._heights[path] = 0
        for _, _, step in steps:
            if isinstance(called := step.entries.get("workflow"), Scalar):
                target = source.place(called.text)[1]
                unseen = target not in self._callees and len(self._open) <= MAX_DEPTH
                if unseen and target.is_relative_to(self._root) and os.path.isfile(target):
                    self._visit(target)
        self._callees[path] = self._workflow(source, node, {id: parent for id, parent, _ in steps})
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

    def reached(self, source: Source, step: str, visible: Visibility) -> None:
        """Called with what each step can read, and with the step "" for the outputs. An editor overrides it."""

    def action(self, name: str, source: Source, line: int) -> Action | None:
        found = find_action(self._plugins, name)
        if isinstance(found, Action):
            self.actions[name] = found
            return found
        source.report(line, found)
        return None

    def executor(self, name: str, source: Source, line: int) -> Shape | None:
        found = find_executor(self._plugins, name)
        if isinstance(found, Shape):
            self.executors[name] = None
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
                    hint="A workflow needs schemaVersion, id and steps.",
                ),
            )
            return None
        entries = source.keys_of(node, "a workflow", WORKFLOW_KEYS)
        version = entries.get("schemaVersion")
        if version is not None and source.text(version, "schemaVersion") not in ("1", "1.0"):
            hint = phrase(
                "This version of Fishtools reads schemaVersion {version}.", version=keys.SCHEMA_VERSION
            )
            source.report(
                version.line, problem("workflow.version", "this schemaVersion is not known", hint=hint)
            )
            return None
        id = source.text(entries.get("id"), "id")
        if "id" in entries and not is_id(id.replace(".", "_")):
            source.report(
                entries["id"].line,
                problem("workflow.id", "a workflow's id has only letters, digits, _, - and ."),
            )
        source.literal(entries.get("tags"), "tags", shape_of(keys.Tags), [])
        schema = _input_schema(source, entries.get("inputs"))
        inputs = Shape(schema) if schema else _ANY_FIELDS
        visible = Visibility(source, inputs, parents)
        bindings = Bindings(source, visible)
        checker = StepChecker(bindings, self)
        steps = checker.sequence(entries.get("steps"), "steps")
        self.reached(source, "", visible)
        outputs = bindings.read(entries["outputs"], _ANY_FIELDS, "the output") if "outputs" in entries else {}
        output_shape = bindings.shape_of(outputs)
        final_steps = checker.sequence(entries.get("finally"), "finally")
        self._files += bindings.files.values()
        self._real_paths |= {joined: file.path for joined, file in bindings.files.items()}
        title, description = (source.text(entries.get(key), key) for key in ("title", "description"))
        secrets = secret_sources(bindings.secret_refs, parents)
        display = display_schema(output_shape)
        workflow = Workflow(
            id, source.label, title, description, schema or {}, steps, final_steps, outputs, secrets, display
        )
        self._text_flow.add(str(source.path), workflow, inputs, entries.get("inputs"))
        if bindings.text_uses:
            workflow = self._check_spellings(
                workflow, self._text_flow.origins(str(source.path), bindings.text_uses)
            )
        return Callee(workflow, inputs, output_shape) if entries else None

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


def _input_schema(source: Source, node: Node | None) -> JsonObject | None:
    if node is None or is_empty(node):
        return _NO_INPUTS
    if (
        isinstance(node, Mapping)
        and node.entries
        and not {"type", "properties", "$ref", "allOf"} & node.entries.keys()
    ):
        hint = 'Write "type: object", and list the inputs under "properties".'
        source.report(
            node.line,
            problem("inputs.not-schema", '"inputs" must be the JSON Schema of an object', hint=hint),
        )
        return None
    schema = read_schema(node, source.take)
    if schema is None:
        return None
    shape = Shape(schema)
    if schema.get("type", "object") != "object":
        source.report(node.line, problem("inputs.not-object", '"inputs" must have "type: object"'))
        return None
    for name in schema.get("required", ()):
        if not shape.allows(name, strict=True) and isinstance(node, Mapping):
            line = node.key_lines["required"]
            source.report(
                line,
                problem(
                    "inputs.undeclared",
                    'the required input "{name}" is not under "properties"',
                    name=name,
                    hint=suggest(name, shape.names),
                ),
            )
    return {"type": "object"} | (schema or _NO_INPUTS)


def executor_options(services: Iterable[Service]) -> dict[str, Shape]:
    """The services that `runOn` can name, each with the shape of its options."""
    return {
        service.name: Shape(service.data["executor"]) for service in services if "executor" in service.data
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
    if name in plugins.faked:
        return _ANY_FIELDS
    for manifest in filter(None, map(plugins.manifest, plugins.ids())):
        if name in manifest.services:
            return _unavailable(plugins, manifest.id)
    # By custom, a service's name starts with its plugin's.
    plugin = name.partition(".")[0]
    is_slip = closest(name, executors) or plugin in plugins.ids()
    hint = suggest(name, executors) if is_slip else Phrase(plugins.install_hint(plugin))
    return problem("executor.unknown", 'no plugin provides the service "{name}"', name=name, hint=hint)


def find_action(plugins: Plugins, name: str) -> Action | Problem:
    plugin, _, action = name.rpartition(":")
    manifest = plugins.manifest(plugin)
    if plugin in plugins.ids() and plugins.unavailable(plugin):
        return _unavailable(plugins, plugin)
    if manifest is not None:
        offered = [key for key, declared in manifest.actions.items() if not declared.data["command"]]
        if action in offered:
            return manifest.actions[action]
        hint = suggest(action, offered, f"{plugin}:")
        return problem(
            "action.unknown",
            'the plugin {plugin} has no action "{action}"',
            plugin=plugin,
            action=action,
            hint=hint,
        )
    if plugin:
        hint = Phrase(plugins.install_hint(plugin))
        return problem(
            "plugin.not-installed", 'the plugin "{plugin}" is not installed', plugin=plugin, hint=hint
        )
    manifests = filter(None, map(plugins.manifest, plugins.ids()))
    known = [declared.id for manifest in manifests for declared in manifest.actions.values()]
    hint = next((did_you_mean(id) for id in known if id.endswith(f":{name}")), None) or suggest(name, known)
    return problem("action.form", '"{name}" is not of the form PLUGIN:ACTION', name=name, hint=hint)


def _unavailable(plugins: Plugins, plugin: str) -> Problem:
    reasons = "; ".join(plugins.unavailable(plugin))
    return problem(
        "plugin.unavailable", "the plugin {plugin} is unavailable: {reasons}", plugin=plugin, reasons=reasons
    )
