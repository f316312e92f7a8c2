"""The drafts that are open, of which there is one for each file, form of inputs or plugin."""

from __future__ import annotations

import threading
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from ..errors import refusal
from ..install.catalog import Catalog
from ..project import Project
from ..runtime.plugin_set import PluginSet
from .answers import DraftSummary
from .dependents import Dependents
from .drafts import Draft
from .requests import checked_text
from .value_drafts import SettingsDraft
from .workflow_draft import WorkflowDraft
from .workflow_files import WorkflowFiles

D = TypeVar("D", bound=Draft)
# A draft's kind, and its file or name.
Key = tuple[str, Path | str]


class OpenDrafts:
    def __init__(self, project: Project, plugins: Callable[[], PluginSet], files: WorkflowFiles) -> None:
        self._project = project
        self._plugins = plugins
        self._files = files
        self._drafts: dict[Key, Draft] = {}
        self._lock = threading.RLock()

    def all(self) -> list[Draft]:
        return list(self._drafts.values())

    def forget(self, key: Key) -> None:
        self._drafts.pop(key, None)

    def discard(self, id: str) -> None:
        with self._lock:
            self._drafts = {key: kept for key, kept in self._drafts.items() if kept.id != id}

    def forget_removed(self, catalog: Catalog) -> None:
        """A draft of settings goes with its plugin, since it holds that plugin's secrets."""
        for draft in self.all():
            if isinstance(draft, SettingsDraft) and draft.name not in catalog.installed:
                self.discard(draft.id)

    def by_id(self, id: str) -> Draft:
        for draft in self.all():
            if draft.id == id:
                return draft
        raise refusal("draft.closed", "This draft is no longer open", hint="Open it again.")

    def kept(self, key: Key, make: Callable[[], D]) -> D:
        with self._lock:
            if key not in self._drafts:
                self._drafts[key] = make()
            return self._drafts[key]  # type: ignore[return-value]

    def of_file(self, path: Path) -> WorkflowDraft:
        draft = self.kept(("workflow", path), lambda: WorkflowDraft(self._project, self._plugins, path))
        if not draft.dirty and draft.changed_on_disk():
            draft.reload()
        return draft

    def fresh(self, path: Path) -> DraftSummary:
        self.forget(("workflow", path))
        return self.of_file(path).summary()

    def by_name(self, workflow: str) -> WorkflowDraft:
        """A draft is found by its file even when that has been deleted, so that its changes can be rescued."""
        for draft in self.all():
            if isinstance(draft, WorkflowDraft) and draft.name == workflow and draft.dirty:
                return draft
        return self.of_file(self._files.locate(checked_text(workflow, "workflow")))

    def unsaved(self) -> dict[Path, WorkflowDraft]:
        drafts = self.all()
        return {draft.path: draft for draft in drafts if isinstance(draft, WorkflowDraft) and draft.dirty}

    def dependents(self) -> Dependents:
        trees = {path: draft.root for path, draft in self.unsaved().items()}
        return Dependents(self._project, self._plugins(), trees)
