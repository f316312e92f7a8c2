"""A workflow being edited: its file, its steps, and what its forms offer."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

from fishtools_sdk import Preset
from fishtools_sdk.words import phrase

from .. import values
from ..documents.editing import items_at, new_node, put, remove, text_at
from ..documents.nodes import Mapping, Node, node_at
from ..errors import Problem, Refused, problem, refusal
from ..files import read_limited
from ..manifest import Action
from ..project import Project
from ..runs.planning import unknown_entries
from ..runtime.plugin_set import PluginSet
from ..schema.shape import Shape
from ..workflow.check.action_names import find_action
from ..workflow.check.checker import executor_options
from ..workflow.language.table import action_of, short_calls
from . import aiming, checking, fields, options, past_runs, references, step_forms, steps, workflow_edits
from .answers import (
    DraftSummary,
    DraftText,
    DraftView,
    Focus,
    FormContent,
    Offer,
    PlacedProblem,
)
from .checking import DraftLibrary
from .defaults import supplied_inputs
from .describing import described_fields
from .drafts import FIELD_OPERATIONS, Draft, addressed, form, plain_options
from .fields import Field
from .requests import Operation
from .source_text import SourceTexts, line_problems
from .spelling import StepSpelling, WorkflowSpelling, version_of
from .steps import Outline, OutlineRow
from .summaries import StepReadings, first_input_text
from .workflow_files import WorkflowFiles, called_by, files_beside

_YIELD_SECONDS = 0.1
_UNKNOWN = Shape.of_type("object")


class WorkflowDraft(Draft):
    kind = "workflow"
    operations = (*workflow_edits.STEP_OPERATIONS, *FIELD_OPERATIONS, "combine", "ask", "set_text")

    def __init__(self, project: Project, plugins: Callable[[], PluginSet], path: Path) -> None:
        self._project = project
        self._plugins = plugins
        self.files = WorkflowFiles(project)
        self.path = path
        library = DraftLibrary(project, {})
        self.folder = library.root
        self.name = library.label(path)
        self._texts = SourceTexts(self.name)
        super().__init__(self.name, self._load())
        self._outline = Outline(self.root)
        self._readings = StepReadings()

    def _load(self) -> Node:
        content = read_limited(self.path, self.name)
        self.opened = self._texts.read(content, checking.parsed)
        self._on_disk = content
        return self.opened

    def reload(self) -> None:
        with self.lock:
            self.start_from(self._load())
            self._texts.keep_only([self.root])

    @property
    def saved_fault(self) -> Problem | None:
        """Why the file, as last read, does not parse."""
        return self._texts.fault(self.saved)

    def changed_on_disk(self) -> bool:
        try:
            return read_limited(self.path, self.name) != self._on_disk
        except Refused:
            return True

    def summary(self) -> DraftSummary:
        with self.lock:
            return super().summary() | {"changedOnDisk": self.changed_on_disk()}

    def content(self, root: Node) -> bytes:
        content = self._texts.content(root)
        if len(content) > values.MAX_BYTES:
            raise Refused(
                problem("draft.too-large", "would be over the limit of 16 MiB for a file").at(self.name)
            )
        return content

    def save(self, revision: int | None = None) -> None:
        with self.lock:
            if not self.dirty and self.changed_on_disk():
                self.reload()
            self.require(revision)
            if not self.dirty:
                return
            root = self.root
        content = self.content(root)
        with self.lock:
            if self.changed_on_disk():
                hint = phrase("Discard your changes to load it, or save a copy to keep both.")
                raise Refused(
                    problem(
                        "draft.changed-on-disk",
                        "has changed on disk since it was opened, so it was not saved",
                        hint=hint,
                    ).at(self.name)
                )
            if content != self._on_disk:
                self.files.replace(self.path, content)
            self._on_disk, self.saved = content, root
            self.revision += 1

    def outline(self, root: Node) -> Outline:
        outline = self._outline
        if outline.root is not root:
            outline = self._outline = Outline(root)
        return outline

    def action(self, name: str) -> Action | Problem:
        return find_action(self._plugins().catalog, name)

    def _action_of(self, row: OutlineRow) -> Action | None:
        action = self.action(action_of(row.node)) if row.node and row.kind == "action" else None
        return action if isinstance(action, Action) else None

    def spelling(self, outline: Outline, step: str) -> StepSpelling | WorkflowSpelling:
        if not step:
            return WorkflowSpelling(outline.root)
        row = outline.step(step)
        assert row.node
        action = self._action_of(row) if short_calls(row.node) else None
        return StepSpelling(row.node, next(iter(action.input.names if action else ()), ""))

    def _interface(self, row: OutlineRow) -> tuple[Shape, Shape | None, str]:
        """What a step's action or sub-workflow takes, what it gives, and what it says of itself."""
        if action := self._action_of(row):
            return action.input, action.output, action.title
        if row.kind == "workflow":
            path = called_by(self.path, text_at(row.node, "workflow"))
            library = DraftLibrary(self._project, {})
            inside = path.is_relative_to(self.folder) and path != self.path and path.is_file()
            if inside and (called := checking.callee(library, self._plugins().catalog, path)):
                return called.inputs, called.outputs, called.workflow.title
        return _UNKNOWN, None, ""

    def fields(
        self, outline: Outline, step: str, subject: Node | None = None, inputs: Shape | None = None
    ) -> list[Field]:
        """`subject` is the step, or for "" the workflow, in its long spelling."""
        subject = subject or self.spelling(outline, step).long()
        catalog = self._plugins().catalog
        manifests, services = catalog.manifests.values(), list(catalog.services.values())
        actions = [action for each in manifests for action in each.actions.values() if not action.is_command]
        offered = step_forms.Offered(actions, executor_options(services), services)
        if not step:
            return step_forms.workflow_fields(subject, offered)
        row = outline.step(step)
        supplied = supplied_inputs(outline, row, action) if (action := self._action_of(row)) else None
        return step_forms.step_fields(
            outline, row, subject, inputs or self._interface(row)[0], supplied, offered
        )

    def _aimed(self, operation: Operation, seen: Node | None) -> Operation:
        if seen is None:
            return aiming.at_same_item(operation, None, None)
        then, now = Outline(seen), self.outline(self.root)
        aimed = aiming.at_same_steps(operation, then, now)
        return aiming.at_same_item(
            aimed, self.spelling(then, operation.step).long(), self.spelling(now, aimed.step).long()
        )

    def _edited(self, operation: Operation) -> tuple[Node, Focus]:
        if operation.name == "set_text":
            self._texts.keep_only((self.root, self.saved, *self._past, *self._future))
            return self._texts.typed(self.root, operation.text("text")), {"step": None, "path": None}
        if self._texts.fault(self.root):
            raise refusal(
                "draft.unparsed",
                "The text of this workflow cannot be read, so its forms cannot be changed",
                hint="Correct the text, or undo it.",
            )
        return workflow_edits.edited(self, self.outline(self.root), operation)

    def _checked(self, library: DraftLibrary, is_current: Callable[[], bool] = lambda: True) -> list[Problem]:
        plugins = self._plugins()
        checker = checking.DraftChecker(library, plugins.catalog, is_current)
        checker.check(self.path)
        needed = plugins.catalog.needs(checker.actions, [*checker.executors, *checker.held])[0]
        unfit = plugins.config_problems(needed) or unknown_entries(plugins, checker.named_entries)
        return [*checker.problems, *unfit]

    def _problems(self, root: Node) -> list[PlacedProblem]:
        if fault := self._texts.fault(root):
            return [checking.placed(fault, None)]
        return self.problems_in(root, lambda: self.root is root)

    def problems_in(self, root: Node, is_current: Callable[[], bool] = lambda: True) -> list[PlacedProblem]:
        outline = self.outline(root)
        problems = self._checked(DraftLibrary(self._project, {self.path: root}), is_current)
        return checking.workflow_problems(
            problems, outline, self.name, lambda step: self.spelling(outline, step).long()
        )

    def text(self) -> DraftText:
        with self.lock:
            root, summary = self.root, self.summary()
            text, fault = self._texts.text(root), self._texts.fault(root)
            content = None if fault else self.content(root)
        if content is None:
            return {
                **summary,
                "text": text,
                "problems": line_problems(filter(None, [fault]), self.name),
                "steps": {},
            }
        library = checking.TextLibrary(self._project, self.path, content)
        written = library.document(self.path)[0]
        lines = {
            row.key: node.line for row in self.outline(root).steps() if (node := node_at(written, row.path))
        }
        return {
            **summary,
            "text": text,
            "problems": line_problems(self._checked(library), self.name),
            "steps": lines,
        }

    def ids_in_run(self, ran: past_runs.Definitions) -> dict[str, str]:
        """By its key, the id that each step had in a run."""
        outline = self.outline(self.root)
        library = DraftLibrary(self._project, {self.path: outline.root})
        read = checking.callee(library, self._plugins().catalog, self.path)
        ids = past_runs.ids_in_run(read.workflow.own_steps if read else (), ran)
        return {row.key: id for row in outline.steps() if (id := ids.get(outline.id_of(row)))}

    def view(self, step: str, *, checked: bool) -> DraftView:
        while True:
            try:
                return self._view(step, checked=checked)
            except checking.Outdated:
                # Leave the interpreter to whoever is drawing that edit.
                time.sleep(_YIELD_SECONDS)

    def _view(self, step: str, *, checked: bool) -> DraftView:
        with self.lock:
            root, summary = self.root, self.summary()
        outline = self.outline(root)
        problems = self._problems(root) if checked else []
        counts = Counter(found["step"] for found in problems)
        nodes = {row.key: row.node for row in outline.steps() if row.node is not None}
        read = dict(zip(nodes, self._readings.of(nodes.values(), version_of(root)), strict=True))
        details = self._details(nodes)
        rows = [
            steps.as_json(outline, row, read.get(key), details.get(key, ""), counts.get(key, 0))
            for key, row in outline.rows.items()
        ]
        return {
            **summary,
            "id": text_at(root, "id") or self.path.stem,
            "title": text_at(root, "title"),
            "checked": checked,
            "notices": [],
            "problems": problems,
            "rows": rows,
            "unparsed": self._texts.fault(root) is not None,
            "form": self.form(step if step in outline.rows else "", problems, root),
        }

    def _details(self, nodes: dict[str, Node]) -> dict[str, str]:
        names = {key: action_of(node) for key, node in nodes.items() if short_calls(node)}
        actions = {name: self.action(name) for name in set(names.values())}
        return {
            key: first_input_text(nodes[key], action)
            for key, name in names.items()
            if isinstance(action := actions[name], Action)
        }

    def form(self, step: str, problems: list[PlacedProblem], root: Node) -> FormContent:
        """A list's heading has an empty form, and the step "" stands for the workflow itself."""
        outline = self.outline(root)
        row = outline.row(step) if step else None
        if row and row.is_list:
            return {"step": step, "about": "", "gives": [], "fields": [], "problems": []}
        inputs, output, about = self._interface(row) if row else (None, None, "")
        own = [found for found in problems if found["step"] == step or not (step or found["step"])]
        gives = list(described_fields(output, 1)) if output else []
        return {
            "step": step,
            "about": about,
            "gives": gives,
            **form(self.fields(outline, step, inputs=inputs), own),
        }

    def options(self, step: str, path: values.Path) -> list[Offer]:
        outline = self.outline(self.root)
        trail = fields.trail(self.fields(outline, step), path)
        if trail[-1].role == "siblings":
            offers = self._sibling_options(outline, outline.step(step), trail[-1])
        elif trail[-1].role == "executor":
            offers = self._executor_options(trail[-1])
        else:
            offers = plain_options(trail[-1], self._own_options(outline, step, trail))
        return addressed(offers, step, path)

    @staticmethod
    def _sibling_options(outline: Outline, row: OutlineRow, field: Field) -> Iterator[Offer]:
        chosen = [text_at(item) for item in items_at(field.node)]
        ids = references.ids_to_be(outline)
        for sibling in outline.siblings(row):
            if (id := ids.get(sibling.key, sibling.key)) not in chosen:
                yield options.option(id, {"op": "set", "value": [*chosen, id]}, phrase("wait for it"))
        yield from options.closing_options(field)

    def _executor_options(self, field: Field) -> Iterator[Offer]:
        services = self._plugins().catalog.services
        for name, shape in executor_options(services.values()).items():
            value = {"service": name} if shape.names or isinstance(field.node, Mapping) else name
            yield options.option(name, {"op": "set", "value": value}, services[name].title)
        yield from options.closing_options(field)

    def readable(self, outline: Outline, step: str, path: values.Path) -> tuple[Outline, checking.Readable]:
        """What a field can read, and the outline in which every step has the id that it is offered under."""
        ids = references.ids_to_be(outline)
        outline = Outline(references.with_ids(outline.root, outline, ids)) if ids else outline
        return outline, self._readable(outline, ids.get(step, step), path)

    def _readable(self, outline: Outline, step: str, path: values.Path) -> checking.Readable:
        """What a field can read. Every step of the outline has an id."""
        root, place = outline.root, outline.id_of(outline.step(step)) if step else ""
        if step and path[0] in ("when", "foreach") and path[1:2] not in (("where",), ("label",)):
            # A step's condition and list are worked out before its own items.
            root = remove(root, (*outline.step(step).path, "foreach"))
        elif step and path[0] == "until":
            root, place = put(root, (*outline.step(step).path, "until"), new_node(True)), f"{place}/until"
        elif step and path[0] == "outputs":
            place += "/outputs"
        elif not step and path[0] == "vars" and len(path) > 1:
            place = f"/vars/{path[1]}"
        elif not step and path[0] in ("lock", "hold"):
            place = "/holds"
        library = DraftLibrary(self._project, {self.path: root})
        readable = checking.readable_at(library, self._plugins().catalog, self.path, place)
        sees_steps = step or path[0] != "defaults"
        return {start: shape for start, shape in readable.items() if sees_steps or start[0] != "steps"}

    def _own_options(self, outline: Outline, step: str, trail: list[Field]) -> Iterator[Offer]:
        field = trail[-1]
        # The entries of `vars` and `defaults` take bindings, but the mappings around them take none.
        depth = {"vars": 1, "defaults": 2}.get(str(field.path[0]), 0)
        if field.context != "workflow" or field.literal or len(field.path) <= depth:
            return
        outline, readable = self.readable(outline, step, field.path)
        found = options.sources(readable)
        if field.kind == "condition":
            yield from options.condition_options(field, found, self._presets(outline, readable))
            return
        if field.path[-1] == "right" and trail[-2].kind == "condition":
            yield from options.operand_choices(field, trail[-2], found)
        yield from options.binding_options(field, found, lambda: files_beside(self.path))

    def _presets(self, outline: Outline, readable: checking.Readable) -> list[tuple[str, Preset]]:
        presets = []
        for row in reversed(list(outline.steps())):
            if not row.node or row.kind != "action" or node_at(row.node, ("foreach",)):
                continue
            action = self.action(action_of(row.node))
            inner: list[str] = []
            holder: OutlineRow | None = row
            while holder and ("steps", holder.key, "output") not in readable:
                inner.insert(0, holder.key)
                holder = outline.group_of(holder)
                if holder and (node_at(holder.node, ("foreach",)) or node_at(holder.node, ("outputs",))):
                    holder = None
            if holder and isinstance(action, Action):
                output = ".".join(("steps", holder.key, "output", *inner))
                presets += [(output, preset) for preset in action.presets]
        return presets
