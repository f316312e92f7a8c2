"""The one interface behind every editor."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from ..changes.change import Change, installed_manifest
from ..documents.editing import edit_yaml, new_node, put, text_at
from ..errors import Problem, Refused, uncoded
from ..manifest import Action
from ..runs.commands import find_command
from ..runtime.plugin_set import PluginSet
from ..schema.shape import Shape
from ..values import dotted
from ..workflow.check.checker import find_action
from ..workflow.language.keys import SCHEMA_VERSION
from ..workflow.language.table import KINDS
from ..workflow.library import Library
from . import checking
from .describing import described_fields
from .drafts import Draft, Json
from .requests import Operation, checked_path, checked_text
from .value_drafts import InputsDraft, SettingsDraft
from .workflow_draft import WorkflowDraft
from .workflow_files import WorkflowFiles

if TYPE_CHECKING:
    from fishtools_sdk import Ui

    from ..app.application import App
    from ..runs.launching import Listener
    from ..runs.long_commands import HostedCommand
    from ..runs.run import Run

D = TypeVar("D", bound=Draft)

_STRUCTURES = {kind.key: kind.schema["description"] for kind in KINDS if not kind.is_call}


class Editor:
    """A workflow, a run's inputs and a plugin's settings are all drafts, which last as long as the application.

    The plain methods may block, and are safe to call from threads. What is turned down raises Refused.
    """

    def __init__(self, app: App) -> None:
        self._app = app
        self._files = WorkflowFiles(app.project)
        self._drafts: dict[tuple[str, Path | str], Draft] = {}
        self._lock = threading.RLock()
        self._plugin_set: PluginSet | None = None

    def _plugins(self) -> PluginSet:
        """The same object while nothing changes, since it holds compiled schemas."""
        current = self._app.runtime.read_plugins()
        if self._plugin_set is None or self._plugin_set.key != current.key:
            self._plugin_set = current
        return self._plugin_set

    def _draft(self, id: str) -> Draft:
        for draft in list(self._drafts.values()):
            if draft.id == id:
                return draft
        raise Refused(uncoded("This draft is no longer open", hint="Open it again."))

    def _kept(self, key: tuple[str, Path | str], make: Callable[[], D]) -> D:
        with self._lock:
            if key not in self._drafts:
                self._drafts[key] = make()
            return self._drafts[key]  # type: ignore[return-value]

    def _refuse_if_read_only(self) -> None:
        if self._app.read_only:
            raise Refused("This is a read-only bundle, so nothing in it can be changed")

    # What there is

    def palette(self) -> list[Json]:
        """Everything that can be a step, each with the operation that adds it."""
        manifests = self._plugins().catalog.manifests.values()
        actions = (action for manifest in manifests for action in manifest.actions.values())
        entries = [
            *(("kind", name, title) for name, title in _STRUCTURES.items()),
            *(
                ("action", action.id, action.data["title"])
                for action in actions
                if not action.data["command"]
            ),
            *(("workflow", entry["id"], entry["title"]) for entry in self._app.workflows()),
        ]
        return [
            {"kind": key, "name": name, "title": title, "operation": {"op": "add_step", key: name}}
            for key, name, title in entries
        ]

    def describe(self, name: str) -> Json:
        """What a workflow or an action takes and gives."""
        if action := self._action(name):
            title, description = action.data["title"], action.data["description"]
            shapes = action.input, action.output
        else:
            library = checking.DraftLibrary(self._app.project, {})
            called = checking.callee(library, self._plugins().catalog, self._files.locate(name))
            title, description = (called.workflow.title, called.workflow.description) if called else ("", "")
            shapes = (called.inputs, called.outputs) if called else (Shape(), Shape())
        takes, gives = (list(described_fields(shape, 0)) for shape in shapes)
        return {"name": name, "title": title, "description": description, "takes": takes, "gives": gives}

    def _action(self, name: str) -> Action | None:
        if checked_text(name, "name").startswith("/"):
            catalog = self._plugins().catalog
            plugin, _, function = find_command(catalog, name[1:])["action"].rpartition(":")
            return catalog.manifests[plugin].actions[function]
        if ":" not in name:
            return None
        if isinstance(action := find_action(self._plugins().catalog, name), Problem):
            raise Refused(action)
        return action

    def drafts(self) -> list[Json]:
        return [draft.summary() for draft in list(self._drafts.values())]

    # Opening

    def _workflow(self, path: Path) -> WorkflowDraft:
        draft = self._kept(("workflow", path), lambda: WorkflowDraft(self._app.project, self._plugins, path))
        if not draft.dirty and draft.changed_on_disk():
            draft.reload()
        return draft

    def open(self, workflow: str) -> Json:
        """The draft of a workflow, by id or listed file. There is one for each file."""
        return self._workflow(self._files.locate(checked_text(workflow, "workflow"))).summary()

    def open_inputs(self, name: str) -> Json:
        """The form that starts a saved workflow, an action or a /command. A workflow with problems is refused."""
        path = None
        if action := self._action(name):
            shape = action.input
        else:
            path = self._files.locate(name)
            name, shape = (
                Library(self._app.project).label(path),
                Shape(self._app.check(path).plan.workflow.inputs),
            )
        draft = self._kept(("inputs", name), lambda: InputsDraft(name, path))
        draft.reshape(shape)
        return draft.summary()

    def open_settings(self, plugin: str) -> Json:
        catalog = self._plugins().catalog
        manifest = installed_manifest(catalog, checked_text(plugin, "plugin"))
        draft = self._kept(("settings", plugin), lambda: SettingsDraft(catalog, manifest.id))
        if not draft.dirty:
            draft.reload(catalog)
        return draft.summary()

    # Working on a draft

    def view(self, draft: str, step: str = "", *, checked: bool = True) -> Json:
        """All that there is to draw. Without `checked` it is quick at any size, and lists no problems."""
        return self._draft(draft).view(checked_text(step, "step"), checked=checked)

    def form(self, draft: str, step: str, problems: Sequence[Json] = ()) -> Json:
        """Another step's form, with the `problems` of the last view, and without a new check."""
        found = self._draft(draft)
        if not isinstance(found, WorkflowDraft):
            return dict(found.view("", checked=True)["form"])
        return found.form(checked_text(step, "step"), list(problems), found.root)

    def options(self, draft: str, step: str, path: Sequence[str | int]) -> list[Json]:
        """What can be picked for a field."""
        return self._draft(draft).options(checked_text(step, "step"), checked_path(path))

    def apply(self, draft: str, operation: dict[str, Any]) -> Json:
        """Carry out one operation. Returns the draft's summary, with the `step` and `path` to look at next."""
        found = self._draft(draft)
        if not isinstance(found, InputsDraft):
            self._refuse_if_read_only()
        return found.apply(Operation(operation))

    def discard(self, draft: str) -> None:
        """Forget a draft with its unsaved changes."""
        with self._lock:
            self._drafts = {key: kept for key, kept in self._drafts.items() if kept.id != draft}

    async def save(self, draft: str) -> Json:
        """Write a workflow, even one with problems, or a plugin's settings."""
        self._refuse_if_read_only()
        match found := self._draft(draft):
            case WorkflowDraft():
                await self._app.runtime.offload(found.save)
            case SettingsDraft():
                settings, unset = found.changes()
                if settings or unset:
                    await self._app.configure_plugin(found.name, settings, unset=list(map(dotted, unset)))
                found.reload(self._plugins().catalog)
            case _:
                raise Refused("A run's inputs are not saved")
        return found.summary()

    async def start(
        self, draft: str, *, on_event: Listener | None = None, ui: Ui | None = None
    ) -> Run | HostedCommand:
        """Start a run with the values of an inputs form. `ui` answers a command's questions."""
        found = self._draft(draft)
        if not isinstance(found, InputsDraft):
            raise Refused("Only the form of a run's inputs can be started")
        run: Run | HostedCommand
        if found.path:
            run = await self._app.start(found.path, found.values(), on_event=on_event)
        elif found.name.startswith("/"):
            run = await self._app.start_command(found.name[1:], found.values(), ui=ui, on_event=on_event)
        else:
            run = await self._app.start_call(found.name, found.values(), on_event=on_event)
        found.forget_secrets()
        return run

    # Whole workflows

    def create(self, id: str, title: str = "") -> Json:
        """Write a workflow without steps, and open it."""
        self._refuse_if_read_only()
        self._files.check_id(checked_text(id, "id"))
        keys = {"schemaVersion": SCHEMA_VERSION, "id": id, "title": checked_text(title, "title"), "steps": []}
        path = Library(self._app.project).root / f"{id}.yaml"
        self._files.create(
            path, edit_yaml(b"", path.name, [((key,), value) for key, value in keys.items() if value != ""])
        )
        return self._fresh(path)

    def _fresh(self, path: Path) -> Json:
        self._drafts.pop(("workflow", path), None)
        return self._workflow(path).summary()

    def _with_id(self, draft: WorkflowDraft, id: str) -> bytes:
        self._files.check_id(checked_text(id, "id"))
        return draft.content(put(draft.root, ("id",), new_node(id)))

    def _by_name(self, workflow: str) -> WorkflowDraft:
        """A draft is found by its file even when that has been deleted, so that its changes can be rescued."""
        self._refuse_if_read_only()
        for draft in list(self._drafts.values()):
            if isinstance(draft, WorkflowDraft) and draft.name == workflow and draft.dirty:
                return draft
        return self._workflow(self._files.locate(checked_text(workflow, "workflow")))

    def duplicate(self, workflow: str, id: str) -> Json:
        """Copy a workflow, with any unsaved changes, to a file beside it, and open the copy."""
        draft = self._by_name(workflow)
        content = self._with_id(draft, id)
        path = draft.path.with_name(id + draft.path.suffix)
        self._files.create(path, content)
        return self._fresh(path)

    def rename(self, workflow: str, id: str) -> Json:
        """Change a workflow's id. A file that was named after it follows, unless other workflows call it."""
        draft = self._by_name(workflow)
        if draft.dirty:
            raise Refused(uncoded("has unsaved changes", draft.name, hint="Save or discard them first."))
        content, path = self._with_id(draft, id), draft.path
        if path.stem == text_at(draft.root, "id") and not self._files.callers(path):
            path = path.with_name(id + path.suffix)
            self._files.create(path, content)
            path.chmod(draft.path.stat().st_mode)
            self._files.delete(draft.path)
        else:
            self._files.replace(path, content)
        self.discard(draft.id)
        return self._fresh(path)

    def delete(self, workflow: str) -> None:
        self._refuse_if_read_only()
        path = self._files.locate(checked_text(workflow, "workflow"))
        if callers := self._files.callers(path):
            message = f'"{workflow}" is a step of {", ".join(callers)}'
            raise Refused(uncoded(message, hint="Remove those steps first."))
        self._files.delete(path)
        self._drafts.pop(("workflow", path), None)

    # Retention

    def keep_runs(self) -> int | None:
        project = self._app.project
        return project.settings(project.read_file()).keep_runs

    def set_keep_runs(self, count: int | None) -> None:
        """None keeps every record. The oldest are pruned when the next run ends."""
        self._refuse_if_read_only()
        if count is not None and (type(count) is not int or count < 1):
            raise Refused("The number of runs to keep must be a whole number, 1 or more")
        change = Change(self._app.project)
        change.edit([(("logs", "keepRuns"), count)])
        change.write()
