"""What depends on a workflow: the workflows and drafts that call it, and settings such as a trigger's."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from .. import values
from ..changes.change import Change
from ..documents.editing import parts, text_at
from ..documents.nodes import Node, Scalar, node_at
from ..errors import Problem, Refused, problem
from ..project import PROJECT_FILE, Project
from ..runtime.plugin_set import PluginSet
from ..schema.shape import Shape
from ..workflow.check.checker import Checker
from ..workflow.language.table import named_steps
from . import declared_inputs
from .answers import Notice
from .checking import DraftLibrary
from .spelling import WorkflowSpelling
from .workflow_files import called_by


def _notice(fact: Problem) -> Notice:
    return {"code": fact.code, "message": fact.message}


CHANGED_ON_DISK = _notice(
    problem("draft.file-changed", "The file has changed on disk, so these changes cannot be saved to it.")
)


def unsaved(file: str) -> Notice:
    return _notice(
        problem(
            "draft.left-unsaved", "{file} has unsaved changes. Its saved file is used instead.", file=file
        )
    )


class _Setting(NamedTuple):
    """`path` starts with the plugin's id."""

    file: str
    path: values.Path
    text: str


def _naming_workflows(node: Node, shape: Shape, path: values.Path) -> Iterator[tuple[values.Path, str]]:
    if isinstance(node, Scalar) and shape.keyword("x-namesWorkflow"):
        yield path, node.text
    for key, item in parts(node):
        inner = shape.field(key) if isinstance(key, str) else shape.item(key)
        yield from _naming_workflows(item, inner, (*path, key))


def _asks(root: Node) -> tuple[set[str | int], set[str]]:
    """The names of a workflow's inputs, and of those that are required."""
    long = WorkflowSpelling(root).long()
    names = {name for name, _ in parts(node_at(long, declared_inputs.PROPERTIES))}
    return names, set(declared_inputs.required_names(long))


class Dependents:
    """A snapshot of the project. `unsaved` are the trees of the drafts that have changes, by file."""

    def __init__(self, project: Project, plugins: PluginSet, unsaved: dict[Path, Node]) -> None:
        self._project = project
        self._plugins = plugins
        self._unsaved = unsaved
        self._saved = DraftLibrary(project, {})

    def id_of(self, path: Path) -> str:
        return next((entry["id"] for entry in self._saved.entries() if entry["path"] == path), path.stem)

    def _calls(self, path: Path, tree: Node | None = None) -> set[Path]:
        try:
            tree = tree or self._saved.document(path)[0]
        except Refused:
            return set()
        written = (text_at(step, "workflow") for _, _, step in named_steps(tree))
        return {called_by(path, name) for name in written if name} - {path}

    def called_from(self, path: Path) -> set[Path]:
        """The files that a run of this draft reads, as far as that concerns other drafts."""
        found: set[Path] = set()
        pending = self._calls(path, self._unsaved.get(path)) if self._unsaved.keys() - {path} else set()
        while pending:
            found |= pending
            pending = {called for caller in pending for called in self._calls(caller)} - found
        return found - {path}

    def _saved_callers(self, path: Path) -> list[Path]:
        files = (entry["path"] for entry in self._saved.entries())
        return [file for file in files if self._may_call(file) and path in self._calls(file)]

    def _may_call(self, file: Path) -> bool:
        """Most files call nothing, and searching one is far quicker than parsing it."""
        with suppress(Refused):
            return "workflow" in self._saved.text(file)
        return False

    def _unsaved_callers(self, path: Path) -> list[Path]:
        return [caller for caller, tree in self._unsaved.items() if path in self._calls(caller, tree)]

    def callers(self, path: Path) -> list[Path]:
        return list(dict.fromkeys((*self._saved_callers(path), *self._unsaved_callers(path))))

    def _settings(self, path: Path) -> Iterator[_Setting]:
        for layer in self._plugins.layers:
            for id, config in layer.plugins.items():
                manifest = self._plugins.catalog.manifests.get(id)
                for place, text in _naming_workflows(config, manifest.config, (id,)) if manifest else ():
                    with suppress(Refused):
                        if self._saved.locate(text, self._project.root) == path:
                            yield _Setting(layer.label, place, text)

    def users(self, path: Path) -> list[Notice]:
        return list(map(_notice, self._uses(path)))

    def _uses(self, path: Path) -> Iterator[Problem]:
        saved = self._saved_callers(path)
        for caller in self.callers(path):
            if caller in saved:
                yield problem("draft.still-called", "It is a step of {caller}.", caller=self.id_of(caller))
            else:
                yield problem(
                    "draft.called-unsaved",
                    "It is a step in the unsaved changes of {caller}.",
                    caller=self.id_of(caller),
                )
        for setting in self._settings(path):
            yield problem(
                "draft.named-in-setting",
                "The setting {setting} in {file} names it.",
                setting=values.dotted(setting.path),
                file=setting.file,
            )

    def refuse_if_used(self, path: Path, name: str) -> None:
        if uses := list(self._uses(path)):
            kept = problem("draft.in-use", '"{workflow}" is in use, so it was not deleted.', workflow=name)
            raise Refused(kept, *uses)

    def following(self, path: Path, id: str, new_path: Path) -> Change:
        """The change with which the settings go on naming a workflow under its new id and file."""
        change, old = Change(self._project), self.id_of(path)
        for setting in self._settings(path):
            by_id = setting.text == old
            if not by_id and new_path == path:
                continue
            if setting.file != PROJECT_FILE:
                fault = problem(
                    "draft.named-elsewhere",
                    "names this workflow in the setting {setting}, and cannot be changed from here",
                    setting=values.dotted(setting.path),
                    hint="Take that setting out first.",
                )
                raise Refused(fault.at(setting.file))
            plugin, *inner = setting.path
            text = id if by_id else setting.text.removesuffix(path.name) + new_path.name
            change.edit([(("plugins", plugin, "config", *inner), text)])
        return change

    def upset_by(self, path: Path, before: Node, after: Node) -> Iterator[Notice]:
        """What a change to a workflow's inputs or outputs does to those that use it."""
        if all(node_at(before, (key,)) is node_at(after, (key,)) for key in ("inputs", "outputs")):
            return
        for caller in self.callers(path):
            known = self._faults(caller, path, before)
            for fault in [fault for fault in self._faults(caller, path, after) if fault not in known][:1]:
                yield _notice(
                    problem(
                        "draft.breaks-caller",
                        "This change breaks {caller}, which has this workflow as a step: {fault}",
                        caller=self.id_of(caller),
                        fault=fault,
                    )
                )
        (had, needed), (has, needs) = _asks(before), _asks(after)
        for setting in self._settings(path) if had - has or needs - needed else ():
            yield _notice(
                problem(
                    "draft.upsets-setting",
                    "The inputs have changed. See that they still suit the setting {setting}.",
                    setting=values.dotted(setting.path[:-1] if len(setting.path) > 2 else setting.path),
                )
            )

    def _faults(self, caller: Path, path: Path, tree: Node) -> list[str]:
        library = DraftLibrary(self._project, self._unsaved | {path: tree})
        checker = Checker(library, self._plugins.catalog)
        checker.check(caller)
        return [str(fault.text) for fault in checker.problems if fault.file == library.label(caller)]
