"""The one interface behind every editor."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from fishtools_sdk.words import phrase

from ..changes.applying import ChangeApplier
from ..changes.change import Change, installed_manifest
from ..changes.settings import stage_config
from ..documents.editing import text_at
from ..errors import Problem, Refused, problem, refusal
from ..files import absolute
from ..manifest import Action
from ..records import renames
from ..runs.commands import find_command
from ..runs.facts import reads_args
from ..runs.inputs import Given
from ..runs.planning import plan_workflow
from ..runtime.plugin_set import PluginSet
from ..runtime.runtime import Runtime
from ..schema.shape import Shape
from ..values import JsonObject, dotted
from ..workflow.check.action_names import find_action
from ..workflow.library import Library
from . import checking, dependents
from .answers import (
    Applied,
    Completions,
    DraftSummary,
    DraftText,
    DraftView,
    FormContent,
    Notice,
    Offer,
    PaletteEntry,
    PlacedProblem,
    Preview,
    Saved,
    TakesAndGives,
)
from .assisting import Assistant
from .describing import described_fields
from .drafts import Draft
from .open_drafts import OpenDrafts
from .palette import flow_entries, matching, option_entries, step_entry
from .past_runs import Definitions
from .recorded_inputs import RecordedInputs
from .requests import Operation, checked_path, checked_text
from .value_drafts import InputsDraft, SettingsDraft
from .whole_workflows import WholeWorkflows
from .workflow_draft import WorkflowDraft
from .workflow_files import WorkflowFiles

if TYPE_CHECKING:
    from fishtools_sdk import Ui

    from ..runs.launching import Listener
    from ..runs.long_commands import LongCommand
    from ..runs.run import Run


class Summaries(Protocol):
    def summary(self, run_id: str) -> Mapping[str, Any]: ...


class Starter(Protocol):
    """What starts the run of a form of inputs."""

    start_dir: Path

    @property
    def watching(self) -> Summaries: ...

    async def start_resume(
        self,
        run_id: str,
        inputs: Given,
        *,
        start_at: str | Sequence[str] | None,
        keep: bool,
        again: bool,
        failed: bool,
        cache: bool,
        on_event: Listener | None,
    ) -> Run: ...

    async def start(
        self, workflow: Path, inputs: Given, *, on_event: Listener | None, cache: bool
    ) -> Run: ...

    async def start_call(self, action: str, inputs: JsonObject, *, on_event: Listener | None) -> Run: ...

    async def start_command(
        self, name: str, inputs: JsonObject, *, ui: Ui | None, on_event: Listener | None
    ) -> Run | LongCommand: ...


class Editor:
    """A workflow, a run's inputs and a plugin's settings are all drafts, which last as long as the application.

    The plain methods may block, and are safe to call from threads. What is turned down raises Refused.
    """

    def __init__(
        self, runtime: Runtime, changes: ChangeApplier, starter: Starter, is_read_only: Callable[[], bool]
    ) -> None:
        self._runtime = runtime
        self._project = runtime.project
        self._changes = changes
        self._starter = starter
        self._is_read_only = is_read_only
        self._files = WorkflowFiles(self._project)
        self._drafts = OpenDrafts(self._project, self._plugins, self._files)
        self._whole = WholeWorkflows(self._project, self._files, self._drafts)
        self._assistant = Assistant()
        self._plugin_set: PluginSet | None = None
        changes.listeners.append(lambda change: self._drafts.forget_removed(change.after))

    def _plugins(self) -> PluginSet:
        """The same object while nothing changes, since it holds compiled schemas."""
        current = self._runtime.runnable_plugins()
        if self._plugin_set is None or self._plugin_set.key != current.key:
            self._plugin_set = current
        return self._plugin_set

    def _refuse_if_read_only(self) -> None:
        if self._is_read_only():
            raise refusal("draft.read-only", "This is a read-only bundle, so nothing in it can be changed")

    # What there is

    def palette(self, text: str = "") -> list[PaletteEntry]:
        """Everything that can be a step, each with the operation that adds it.

        With `text`, only those that match it, and the options of a step that do, the best first.
        """
        manifests = self._plugins().catalog.manifests.values()
        actions = (action for manifest in manifests for action in manifest.actions.values())
        entries = [
            *flow_entries(),
            *(step_entry("action", action.id, action.title) for action in actions if not action.is_command),
            *(step_entry("workflow", each["id"], each["title"]) for each in Library(self._project).entries()),
        ]
        return (
            matching([*entries, *option_entries()], text) if checked_text(text, "text").strip() else entries
        )

    def describe(self, name: str) -> TakesAndGives:
        """What a workflow or an action takes and gives."""
        if action := self._action(name):
            title, description = action.title, action.description
            shapes = action.input, action.output
        else:
            library = checking.DraftLibrary(self._project, {})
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

    def faults(self) -> dict[str, list[str]]:
        """By file, what keeps each saved workflow from running. Those that can run are left out."""
        plugins, library, found = self._plugins(), Library(self._project), {}
        for entry in library.entries():
            try:
                plan_workflow(plugins, library, library.real_path(entry["path"]))
            except Refused as refused:
                found[entry["file"]] = [
                    phrase("{place}: {message}", place=fault.place, message=fault.message)
                    if fault.place
                    else fault.message
                    for fault in refused.problems
                ]
        return found

    def drafts(self) -> list[DraftSummary]:
        return [draft.summary() for draft in self._drafts.all()]

    # Opening

    def open(self, workflow: str, *, as_text: bool = False) -> DraftSummary:
        """The draft of a workflow, by id or listed file. There is one for each file.

        A file that does not parse is refused, unless the caller can show it `as_text`.
        """
        draft = self._drafts.by_name(workflow)
        if (fault := draft.saved_fault) and not draft.dirty and (not as_text or self._is_read_only()):
            raise Refused(fault)
        return draft.summary()

    def open_inputs(self, name: str) -> DraftSummary:
        """The form that starts a saved workflow, an action or a /command. A workflow with problems is refused."""
        path = None if self._action(name) else self._files.locate(name)
        name = Library(self._project).label(path) if path else name
        return self._shaped(("inputs", name), InputsDraft(name, path))

    def open_inputs_of(self, run_id: str) -> DraftSummary:
        """The form with a recorded run's inputs, to `start` or to `resume`. Opening it again forgets its edits."""
        run = self._starter.watching.summary(checked_text(run_id, "run"))
        if not run["own"]:
            raise refusal(
                "rerun.foreign", "The run {id} is not this project's, so it can only be read", id=run_id
            )
        if (name := run.get("workflowNow", run["workflow"])) is None:
            raise refusal("rerun.deleted", "The workflow of the run {id} has been deleted", id=run_id)
        path = None
        if run["file"] and (file := absolute(run["file"], self._project.root)).exists():
            path = file.resolve()
        elif not self._action(name):
            path = self._files.locate(name)
        name = Library(self._project).label(path) if path else name
        self._drafts.forget(key := ("recorded", run["runId"]))
        return self._shaped(key, RecordedInputs(name, path, run, self._project.root))

    def _shaped(self, key: tuple[str, str], new: InputsDraft) -> DraftSummary:
        """The form under this key, or else the new one, with the fields that its workflow or action has now."""
        caches, digests, takes_args = False, {}, False
        if not new.path and (action := self._action(new.name)):
            shape = action.input
        else:
            assert new.path
            plan = plan_workflow(self._plugins(), Library(self._project), new.path).plan
            shape, caches, digests = Shape(plan.workflow.inputs), plan.caches, dict(plan.digests)
            takes_args = reads_args(plan)
        draft = self._drafts.kept(key, lambda: new)
        draft.reshape(shape, takes_args=takes_args)
        draft.caches, draft.digests = caches, digests
        return draft.summary()

    def open_settings(self, plugin: str) -> DraftSummary:
        catalog = self._runtime.read_plugins().catalog
        self._drafts.forget_removed(catalog)
        manifest = installed_manifest(catalog, checked_text(plugin, "plugin"))
        draft = self._drafts.kept(("settings", plugin), lambda: SettingsDraft(catalog, manifest.id))
        draft.catch_up(catalog)
        return draft.summary()

    # Working on a draft

    def view(self, draft: str, step: str = "", *, checked: bool = True) -> DraftView:
        """All that there is to draw. Without `checked` it is quick at any size, and lists no problems."""
        found = self._drafts.by_id(draft)
        view = found.view(checked_text(step, "step"), checked=checked)
        view["form"]["revision"] = view["revision"]
        if checked:
            view["notices"] = self._notices(found)
        return view

    def _notices(self, draft: Draft) -> list[Notice]:
        if isinstance(draft, RecordedInputs):
            return [
                *draft.notices(self._starter.start_dir, self._runtime.config),
                *self.unsaved(draft.digests),
            ]
        if isinstance(draft, InputsDraft):
            return self.unsaved(draft.digests)
        if not isinstance(draft, WorkflowDraft):
            return []
        around = self._drafts.dependents()
        return [
            *([dependents.CHANGED_ON_DISK] if draft.dirty and draft.changed_on_disk() else []),
            *self.unsaved([str(path) for path in around.called_from(draft.path)]),
            *around.upset_by(draft.path, draft.opened, draft.root),
        ]

    def unsaved(self, files: Collection[str]) -> list[Notice]:
        """A notice for each of these workflow files that has unsaved changes, which runs and bundles lack."""
        paths = {(self._project.root / file).resolve() for file in files}
        return [
            dependents.unsaved(draft.name) for path, draft in self._drafts.unsaved().items() if path in paths
        ]

    def form(self, draft: str, step: str, problems: Sequence[PlacedProblem] = ()) -> FormContent:
        """Another step's form, with the `problems` of the last view, and without a new check."""
        found = self._drafts.by_id(draft)
        if not isinstance(found, WorkflowDraft):
            return self.view(draft)["form"]
        with found.lock:
            root, revision = found.root, found.summary()["revision"]
        return found.form(checked_text(step, "step"), list(problems), root) | {"revision": revision}

    def options(self, draft: str, step: str, path: Sequence[str | int]) -> list[Offer]:
        """What can be picked for a field."""
        return self._drafts.by_id(draft).options(checked_text(step, "step"), checked_path(path))

    def _of_workflow(self, id: str) -> WorkflowDraft:
        if not isinstance(draft := self._drafts.by_id(id), WorkflowDraft):
            raise refusal("draft.not-workflow", "This draft is not a workflow")
        return draft

    def complete(self, draft: str, operation: JsonObject, cursor: int) -> Completions:
        """What can be written so many characters into the `text` or `expression` of a `set` operation."""
        return self._assistant.complete(self._of_workflow(draft), Operation(operation), cursor)

    def preview(self, draft: str, operation: JsonObject) -> Preview:
        """The type and the problems that a field would have after a `set` operation, which is not carried out."""
        return self._assistant.preview(self._of_workflow(draft), Operation(operation))

    def text(self, draft: str) -> DraftText:
        """A workflow as its file would have it. The operation `set_text` replaces that."""
        self._refuse_if_read_only()
        return self._of_workflow(draft).text()

    def ids_in_run(self, draft: str, ran: Definitions) -> dict[str, str]:
        """By its key, the id that each step had in a run. A step without an id of its own may have moved."""
        return self._of_workflow(draft).ids_in_run(ran)

    def apply(self, draft: str, operation: JsonObject) -> Applied:
        """Carry out one operation. Returns the draft's summary, with the `step` and `path` to look at next."""
        found = self._drafts.by_id(draft)
        if not isinstance(found, InputsDraft):
            self._refuse_if_read_only()
        return found.apply(Operation(operation))

    def discard(self, draft: str) -> None:
        """Forget a draft with its unsaved changes."""
        self._drafts.discard(draft)

    async def save(self, draft: str, revision: int | None = None) -> Saved:
        """Write a workflow, even one with problems, or a plugin's settings.

        With `revision`, a workflow is refused unless its file will then hold what that revision showed.
        """
        self._refuse_if_read_only()
        notices: list[str] = []
        match found := self._drafts.by_id(draft):
            case WorkflowDraft():
                await self._runtime.offload(lambda: self._save_workflow(found, revision))
            case SettingsDraft():
                notices = await self._save_settings(found)
            case _:
                raise refusal("draft.not-savable", "A run's inputs are not saved")
        return {**found.summary(), "notices": notices}

    def _save_workflow(self, draft: WorkflowDraft, revision: int | None) -> None:
        old, new = (text_at(root, "id") or draft.path.stem for root in (draft.saved, draft.root))
        # A file that does not parse has no id that could change.
        is_renamed = old != new and not draft.saved_fault
        following = self._drafts.dependents().following(draft.path, new, draft.path) if is_renamed else None
        draft.save(revision)
        if following:
            following.write()
            renames.note(self._project, old, new, draft.name, draft.name)

    def _refuse_if_rewritten(self, draft: InputsDraft) -> None:
        library = Library(self._project)
        for file, seen in draft.digests.items():
            if (now := library.document(Path(file))[1]) != seen:
                # Whoever has been told may start it all the same.
                draft.digests = draft.digests | {file: now}
                fault = problem(
                    "draft.rewritten",
                    "has changed on disk since this form was opened, so nothing was started",
                    hint="Look at it again, or start once more to run it as it is now.",
                )
                raise Refused(fault.at(library.label(Path(file))))

    def needs_change(self, draft: str) -> bool:
        """Whether saving would change a plugin's settings. Raises Refused for settings that cannot be saved.

        Ask before entering maintenance mode, which stops the services.
        """
        found = self._drafts.by_id(draft)
        if not isinstance(found, SettingsDraft):
            return False
        found.catch_up(self._runtime.read_plugins().catalog)
        found.refuse_new_problems()
        return found.dirty

    async def _save_settings(self, draft: SettingsDraft) -> list[str]:
        if not await self._runtime.offload(lambda: self.needs_change(draft.id)):
            return []
        settings, unset = draft.changes()
        _, notices = await self._changes.apply(
            lambda change: stage_config(change, draft.name, settings, (), list(map(dotted, unset)))
        )
        draft.reload(self._runtime.read_plugins().catalog)
        return notices

    async def start(
        self,
        draft: str,
        *,
        on_event: Listener | None = None,
        ui: Ui | None = None,
        cache: bool = True,
        revision: int | None = None,
    ) -> Run | LongCommand:
        """Start a run with the values of an inputs form. `ui` answers a command's questions.

        With `revision`, it is refused if the values or the workflow are no longer those that were shown.
        """
        found = self._drafts.by_id(draft)
        if not isinstance(found, InputsDraft):
            raise refusal("draft.not-startable", "Only the form of a run's inputs can be started")
        if revision is not None:
            found.require(revision)
            await self._runtime.offload(lambda: self._refuse_if_rewritten(found))
        run: Run | LongCommand
        if found.path:
            run = await self._starter.start(found.path, found.given(), on_event=on_event, cache=cache)
        elif found.name.startswith("/"):
            run = await self._starter.start_command(found.name[1:], found.values(), ui=ui, on_event=on_event)
        else:
            run = await self._starter.start_call(found.name, found.values(), on_event=on_event)
        found.forget_secrets()
        return run

    async def resume(
        self,
        draft: str,
        *,
        start_at: str | Sequence[str] | None = None,
        keep: bool = False,
        again: bool = False,
        failed: bool = False,
        cache: bool = True,
        on_event: Listener | None = None,
        revision: int | None = None,
    ) -> Run:
        """Resume the run of a form from `open_inputs_of`, with the inputs that were corrected in it."""
        if not isinstance(found := self._drafts.by_id(draft), RecordedInputs):
            raise refusal("draft.not-resumable", "Only the form of a recorded run's inputs can be resumed")
        found.require(revision)
        run = await self._starter.start_resume(
            found.run_id,
            found.corrections(),
            start_at=start_at,
            keep=keep,
            again=again,
            failed=failed,
            cache=cache,
            on_event=on_event,
        )
        found.forget_secrets()
        return run

    # Whole workflows

    def create(self, id: str, title: str = "") -> DraftSummary:
        """Write a workflow without steps, and open it."""
        self._refuse_if_read_only()
        return self._whole.create(id, title)

    def duplicate(self, workflow: str, id: str) -> DraftSummary:
        """Copy a workflow, with any unsaved changes, to a file beside it, and open the copy."""
        self._refuse_if_read_only()
        return self._whole.duplicate(workflow, id)

    def users(self, workflow: str) -> list[Notice]:
        """The workflows, unsaved drafts and settings that name a workflow."""
        return self._drafts.dependents().users(self._files.locate(checked_text(workflow, "workflow")))

    def rename(self, workflow: str, id: str) -> DraftSummary:
        """Change a workflow's id. Its runs and the project's settings follow.

        So does a file that was named after it, unless other workflows call it.
        """
        self._refuse_if_read_only()
        return self._whole.rename(workflow, id)

    def delete(self, workflow: str) -> None:
        self._refuse_if_read_only()
        self._whole.delete(workflow)

    # Retention

    def keep_runs(self) -> int | None:
        return self._project.settings(self._project.read_file()).keep_runs

    def set_keep_runs(self, count: int | None) -> None:
        """None keeps every record. The oldest are pruned when the next run ends."""
        self._refuse_if_read_only()
        if count is not None and (type(count) is not int or count < 1):
            raise refusal("draft.keep-runs", "The number of runs to keep must be a whole number, 1 or more")
        change = Change(self._project)
        change.edit([(("logs", "keepRuns"), count)])
        change.write()
