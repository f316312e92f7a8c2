"""Making, copying, renaming and deleting workflows."""

from __future__ import annotations

from pathlib import Path

from ..documents.editing import edit_yaml, new_node, put, text_at
from ..errors import Refused, problem
from ..project import Project
from ..records import renames
from ..workflow.language.keys import SCHEMA_VERSION
from ..workflow.language.table import WORKFLOW_KEYS
from ..workflow.library import Library
from .answers import DraftSummary
from .open_drafts import OpenDrafts
from .requests import checked_text
from .workflow_draft import WorkflowDraft
from .workflow_files import WorkflowFiles


class WholeWorkflows:
    def __init__(self, project: Project, files: WorkflowFiles, drafts: OpenDrafts) -> None:
        self._project = project
        self._files = files
        self._drafts = drafts

    def create(self, id: str, title: str = "") -> DraftSummary:
        self._files.check_id(checked_text(id, "id"))
        keys = {"schemaVersion": SCHEMA_VERSION, "id": id, "title": checked_text(title, "title"), "steps": []}
        path = Library(self._project).root / f"{id}.yaml"
        self._files.create(
            path, edit_yaml(b"", path.name, [((key,), value) for key, value in keys.items() if value != ""])
        )
        renames.note(self._project, id, None)
        return self._drafts.fresh(path)

    def duplicate(self, workflow: str, id: str) -> DraftSummary:
        draft = self._drafts.by_name(workflow)
        path = self._beside(draft, id)
        self._files.create(path, self._with_id(draft, id, path))
        renames.note(self._project, id, None)
        return self._drafts.fresh(path)

    def rename(self, workflow: str, id: str) -> DraftSummary:
        draft = self._drafts.by_name(workflow)
        if draft.dirty:
            raise Refused(
                problem("draft.unsaved", "has unsaved changes", hint="Save or discard them first.").at(
                    draft.name
                )
            )
        path, beside = draft.path, self._beside(draft, id)
        around, old = self._drafts.dependents(), text_at(draft.root, "id") or path.stem
        if old == path.stem and not around.callers(path):
            path = beside
        following = around.following(draft.path, id, path)
        if path != draft.path:
            self._files.create(path, self._with_id(draft, id, path))
            path.chmod(draft.path.stat().st_mode)
            self._files.delete(draft.path)
        else:
            self._files.replace(path, self._with_id(draft, id, path))
        self._drafts.discard(draft.id)
        renames.note(self._project, old, id, draft.name, Library(self._project).label(path))
        following.write()
        return self._drafts.fresh(path)

    def delete(self, workflow: str) -> None:
        path = self._files.locate(checked_text(workflow, "workflow"))
        around = self._drafts.dependents()
        around.refuse_if_used(path, workflow)
        id, file = around.id_of(path), Library(self._project).label(path)
        digest = renames.digest_of(self._project, file)
        self._files.delete(path)
        renames.note(self._project, id, None, file, digest=digest)
        self._drafts.forget(("workflow", path))

    def _beside(self, draft: WorkflowDraft, id: str) -> Path:
        """The file for a new id, which is refused if it is no id or is taken."""
        self._files.check_id(checked_text(id, "id"))
        return draft.path.with_name(id + draft.path.suffix)

    def _with_id(self, draft: WorkflowDraft, id: str, path: Path) -> bytes:
        """The content of the file at `path`. One without an id is known by its name."""
        if path.stem == id and not text_at(draft.root, "id"):
            return draft.content(draft.root)
        return draft.content(put(draft.root, ("id",), new_node(id), tuple(WORKFLOW_KEYS)))
