"""Checks a run that a plugin's config describes, and places each fault in the file that holds it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypedDict

from .. import values
from ..documents import nodes
from ..errors import Phrase, Problem, Refused, phrase, problem, suggest
from ..install.config import VARIABLE_UNSET, ConfigReader, without_overridden
from ..install.layers import Layer, merged
from ..install.variables import is_variable
from ..runtime.plugin_set import PluginSet
from ..schema.preparing import Preparer, mentions, with_defaults
from ..schema.reading import Report
from ..schema.shape import Shape
from ..workflow.library import Library
from .planning import Planned, plan_workflow


class CheckedRun(TypedDict):
    id: str
    workflow: str
    inputs: values.JsonObject


class WrittenSettings:
    """One plugin's settings as they are written. A setting is named by its path of keys."""

    def __init__(
        self, plugins: PluginSet, plugin: str, *, imports: bool = True, for_bundle: bool = False
    ) -> None:
        """`imports` is whether checking a run also imports its plugins."""
        self.for_bundle = for_bundle
        self._imports = imports
        self._plugins = plugins
        self._plugin = plugin
        self._library = Library(plugins.catalog.project)

    def _written(self, setting: values.Path) -> Iterator[tuple[Layer, nodes.Node]]:
        """The setting's node in each layer that has it, lowest layer first."""
        for layer in self._plugins.layers:
            node = layer.plugins.get(self._plugin)
            for key in setting:
                node = node.entries.get(str(key)) if isinstance(node, nodes.Mapping) else None
            if node is not None:
                yield layer, node

    def refusal(self, setting: values.Path, message: str, hint: str = "") -> Refused:
        return Refused(self._problem(setting, message, hint))

    def left_out(self, setting: str) -> dict[str, Refused]:
        faulty = self._plugins.left_out.get(self._plugin, {}).items()
        return {str(name): Refused(*problems) for (key, name), problems in faulty if key == setting}

    def text(self, setting: values.Path) -> str | None:
        texts = [node.text for _, node in self._written(setting) if isinstance(node, nodes.Scalar)]
        return texts[-1] if texts else None

    def expression(
        self, setting: values.Path, text: str, names: Mapping[str, Any], kind: str | None = None
    ) -> Callable[[Mapping[str, Any]], Any]:
        from .config_expressions import read_expression

        if isinstance(read := read_expression(text, names, kind), Problem):
            fault = phrase("is not a sound expression: {fault}", fault=read.message)
            raise Refused(self._problem(setting, fault, read.advice))
        return read

    def _problem(self, setting: values.Path, message: Phrase | str, hint: Phrase | str = "") -> Problem:
        """The problem is placed at the setting's line, or else at that of the nearest setting around it."""
        fault = problem(
            "setting.unfit",
            'plugin {plugin}: the setting "{setting}" {fault}',
            plugin=self._plugin,
            setting=values.dotted(setting),
            fault=message,
            hint=hint,
        )
        for length in range(len(setting), 0, -1):
            for layer, _ in reversed(list(self._written(setting[:length]))):
                line, _ = nodes.line_at(layer.plugins[self._plugin], setting[:length])
                return fault.at(layer.label, line or None)
        return fault

    def _locate(self, setting: values.Path, name: str) -> Path:
        bases = [layer.base for layer, _ in self._written(setting)] or [self._plugins.catalog.project.root]
        try:
            return self._library.locate(name, bases[-1])
        except Refused as refusal:
            fault = phrase('names no workflow: "{name}"', name=name)
            raise Refused(self._problem(setting, fault, refusal.problems[0].advice)) from None

    def _plan(self, setting: values.Path, path: Path, *, config: bool) -> Planned:
        try:
            return plan_workflow(self._plugins, self._library, path, config=config)
        except Refused as refusal:
            raise Refused(
                self._problem(setting, phrase("names a workflow that cannot run")), *refusal.problems
            ) from None

    def workflow_id(self, setting: values.Path, name: str) -> str:
        path = self._locate(setting, name)
        try:
            return self._plan(setting, path, config=False).plan.workflow.id
        except Refused:
            listed = (entry for entry in self._library.entries() if entry["path"].resolve() == path)
            return next((entry["id"] for entry in listed), path.stem)

    def run(
        self,
        setting: values.Path,
        name: str,
        inputs: values.Path,
        *,
        later: Mapping[str, tuple[values.Path, str]] | None = None,
        partial: bool = False,
    ) -> CheckedRun:
        path = self._locate(setting, name)
        planned = self._plan(setting, path, config=not self.for_bundle)
        workflow, later = planned.plan.workflow, later or {}
        shape = Shape(workflow.inputs)
        given = self._read(inputs, shape)
        problems = [*self._later_problems(later, shape, given, workflow.id)]
        complete = with_defaults(given, shape)
        # A bundle's target gives the variables and the secrets.
        owed = self._owed(inputs, shape) if self.for_bundle else set()
        for key in (key for key in given if key not in owed):
            if mismatch := shape.field(key).mismatch(complete[key]):
                problems.append(self._problem((*inputs, key, *mismatch.path), mismatch.requirement))
        for key in () if partial else shape.required:
            if key not in complete and key not in later and key not in owed:
                problems.append(
                    self._problem((*inputs, key), phrase("is required by {workflow}", workflow=workflow.id))
                )
        if not (problems or partial or later or owed) and (mismatch := shape.mismatch(complete)):
            problems.append(self._problem((*inputs, *mismatch.path), mismatch.requirement))
        if problems:
            raise Refused(*problems)
        if self._imports:
            # Importing here lets the first run start as promptly as the others.
            self._plugins.load(planned.plugins)
        by_id = name == workflow.id and path.is_relative_to(self._library.root)
        return {"id": workflow.id, "workflow": name if by_id else str(path), "inputs": given}

    def _owed(self, setting: values.Path, shape: Shape) -> set[str]:
        """The inputs that are secret, or that hold a variable."""
        owed = {name for name in shape.names if mentions(shape.field(name).schema, "writeOnly")}
        for _, node in self._written(setting):
            entries = node.entries if isinstance(node, nodes.Mapping) else {}
            owed |= {name for name, value in entries.items() if _has_variable(value)}
        return owed

    def _read(self, setting: values.Path, shape: Shape) -> values.JsonObject:
        """Read inputs from the documents, so that the workflow's schema decides what an unquoted scalar is."""
        given: values.JsonObject = {}
        problems = []
        written = list(self._written(setting))
        for position, (layer, node) in enumerate(written, 1):

            def report(fault: Problem, label: str = layer.label) -> None:
                if not (self.for_bundle and fault.code == VARIABLE_UNSET):
                    problems.append(fault.at(label, fault.line or None))

            read = _InputsReader(report, self._plugin, setting, self._plugins.catalog.environ).read(
                without_overridden(node, [above for _, above in written[position:]]), shape
            )
            given = merged(
                given, Preparer(layer.base, self._plugins.masker.add, defaults=False).prepare(read, shape)
            )
        if problems:
            raise Refused(*problems)
        return given

    def _later_problems(
        self,
        later: Mapping[str, tuple[values.Path, str]],
        shape: Shape,
        given: values.JsonObject,
        workflow: str,
    ) -> Iterator[Problem]:
        for key, (setting, kind) in later.items():
            types = shape.field(key).types
            if not shape.allows(key, strict=True):
                yield self._problem(
                    setting,
                    phrase("is not an input of {workflow}", workflow=workflow),
                    suggest(key, shape.names),
                )
            elif key in given:
                yield self._problem(setting, phrase("sets an input that already has a value"))
            elif kind and types and kind not in types and not (kind == "integer" and "number" in types):
                takes = values.in_words(*types)
                yield self._problem(
                    setting,
                    phrase(
                        "gives {gives}, but {workflow} takes {takes}",
                        gives=values.in_words(kind),
                        workflow=workflow,
                        takes=takes,
                    ),
                )


def _has_variable(node: nodes.Node) -> bool:
    if isinstance(node, nodes.Scalar):
        return False
    inner = node.items if isinstance(node, nodes.Sequence) else node.entries.values()
    return is_variable(node) or any(map(_has_variable, inner))


class _InputsReader(ConfigReader):
    def __init__(self, report: Report, plugin: str, setting: values.Path, environ: Mapping[str, str]) -> None:
        super().__init__(report, plugin, environ)
        self._setting = setting

    def fault(self, line: int, path: values.Path, fault: Problem) -> None:
        super().fault(line, (*self._setting, *path), fault)
