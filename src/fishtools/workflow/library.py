"""The workflow files of a project, and their ids."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from .. import documents
from ..cache import digest
from ..errors import Problem, Refused, did_you_mean, phrase, problem, refusal, suggest
from ..files import absolute, read_limited, shown, unreadable
from ..project import Project

if TYPE_CHECKING:
    from ..documents.nodes import Node
    from .entries import FileSummary, WorkflowEntry
    from .language.plan import Plan

SUFFIXES = (".yaml", ".yml", ".json")


class Library:
    """A snapshot: each file is read once. `drafts` stand in for files, by real path."""

    def __init__(self, project: Project, drafts: Mapping[Path, bytes] | None = None) -> None:
        self._project = project
        self.root = Path(os.path.realpath(project.workflows))
        self._contents: dict[Path, tuple[bytes, str]] = {
            path: (content, digest(content)) for path, content in (drafts or {}).items()
        }
        self._labels: dict[Path, str] = {}
        self._documents: dict[Path, Node] = {}
        self._entries: list[WorkflowEntry] | None = None

    def label(self, path: Path) -> str:
        # A listing asks this twice of every file.
        if path not in self._labels:
            is_listed = path.is_relative_to(self.root)
            place = self._project.workflows / path.relative_to(self.root) if is_listed else path
            self._labels[path] = shown(place, self._project.root)
        return self._labels[path]

    def root_of(self, path: Path) -> Path:
        return self.root if path.is_relative_to(self.root) else path.parent

    def _content(self, path: Path) -> tuple[bytes, str]:
        if path not in self._contents:
            content = read_limited(path, self.label(path))
            self._contents[path] = content, digest(content)
        return self._contents[path]

    def document(self, path: Path) -> tuple[Node, str]:
        """A file's tree and the digest of its content."""
        content, key = self._content(path)
        if path not in self._documents:
            self._documents[path] = documents.parse(content, self.label(path))
        return self._documents[path], key

    def text(self, path: Path) -> str:
        """The text that `document` has read, or "" if something else stands in for the file."""
        return documents.decode(self._contents[path][0], self.label(path)) if path in self._contents else ""

    def is_current(self, plan: Plan) -> bool:
        """Whether checking the same files again would give this plan."""
        try:
            return all(self._content(Path(path))[1] == key for path, key in plan.digests.items()) and all(
                os.path.realpath(path, strict=True) == real for path, real in plan.real_paths.items()
            )
        except (Refused, OSError):
            return False

    def _files(self) -> Iterator[Path]:
        for folder, folders, names in os.walk(self.root):
            folders[:] = sorted(name for name in folders if not name.startswith("."))
            for name in sorted(names):
                if name.lower().endswith(SUFFIXES) and not name.startswith("."):
                    yield Path(folder, name)

    def entries(self) -> list[WorkflowEntry]:
        """The project's workflows. Data files are left out."""
        if self._entries is None:
            known: dict[str, FileSummary | None] = self._project.cache.get("workflows", "", shared=True) or {}
            current = {}
            self._entries = []
            for path in self._files():
                try:
                    key = path.name + self._content(path)[1]
                except Refused:
                    from .entries import unreadable_summary

                    summary = unreadable_summary(path)
                else:
                    summary = current[key] = known[key] if key in known else self._summary(path)
                if summary:
                    # The cache shares its summaries, and the tags go on to programs that may change them.
                    tags = list(summary["tags"])
                    self._entries.append({**summary, "tags": tags, "file": self.label(path), "path": path})
                else:
                    self._contents.pop(path, None)
            if current != known:
                self._project.cache.put("workflows", "", current, shared=True)
            self._entries = _without_named_data(self._entries)
        return self._entries

    def _summary(self, path: Path) -> FileSummary | None:
        from .entries import summary_of

        return summary_of(path, self._content(path)[0], lambda: self.document(path)[0])

    def real_path(self, path: Path) -> Path:
        """A link that leads nowhere is refused under its own name, which is the one that the user knows."""
        real = Path(os.path.realpath(path))
        if os.path.islink(path) and not os.path.exists(real):
            reason = phrase("it is a link to {target}, which is not there", target=os.readlink(path))
            raise unreadable(self.label(path), reason)
        return real

    def locate(self, name: str, start: Path) -> Path:
        """The real path of a workflow, given its id or a file."""
        named = absolute(name, start)
        looks_like_file = name.lower().endswith(SUFFIXES) or os.path.basename(name) != name
        if not (looks_like_file and os.path.exists(named)):
            for entry in sorted(self.entries(), key=lambda entry: not entry["is_declared"]):
                if entry["id"] == name:
                    return self.real_path(entry["path"])
        for path in (named, self.root / name):
            if os.path.isfile(path) or (looks_like_file and os.path.lexists(path)):
                return self.real_path(path)
        known = [entry["file"] if looks_like_file else entry["id"] for entry in self.entries()]
        by_stem = [did_you_mean(entry["id"]) for entry in self.entries() if entry["path"].stem == name]
        # The check says what keeps such a file from being a workflow.
        for path in () if by_stem or looks_like_file else (self.root / f"{name}{end}" for end in SUFFIXES):
            if os.path.isfile(path):
                return Path(os.path.realpath(path))
        hint = by_stem[0] if by_stem else suggest(name, known) or phrase('Run "fst init" for some starters.')
        raise refusal("workflow.unknown", 'There is no workflow "{name}"', name=name, hint=hint)

    @cached_property
    def _namesakes(self) -> dict[Path, tuple[WorkflowEntry, list[WorkflowEntry]]]:
        """By path, each entry and all that have its id."""
        by_id: dict[str, list[WorkflowEntry]] = {}
        for entry in self.entries():
            by_id.setdefault(entry["id"], []).append(entry)
        return {entry["path"]: (entry, by_id[entry["id"]]) for entry in self.entries()}

    def id_clashes(self, path: Path) -> list[Problem]:
        if not path.is_relative_to(self.root) or path not in self._namesakes:
            return []
        mine, namesakes = self._namesakes[path]
        return [
            problem(
                "workflow.id-twice",
                'the id "{id}" is also that of {file}',
                id=mine["id"],
                file=other["file"],
                hint="Rename one, or give it another id.",
            ).at(mine["file"], mine["line"])
            for other in namesakes
            if _real_file(other) != path and other["is_declared"] >= mine["is_declared"]
        ]


def _real_file(entry: WorkflowEntry) -> Path:
    """The folders above a listed file are real already."""
    return Path(os.path.realpath(entry["path"])) if os.path.islink(entry["path"]) else entry["path"]


def _without_named_data(entries: list[WorkflowEntry]) -> list[WorkflowEntry]:
    """A file that only looks like a workflow is data if another's `$file` names it, or a folder that holds it."""
    named: dict[Path, set[Path]] = {}
    for entry in entries:
        for name in entry["names"]:
            named.setdefault(Path(os.path.normpath(entry["path"].parent / name)), set()).add(entry["path"])

    def is_data(path: Path) -> bool:
        # A workflow that names its own folder does not make data of the workflows beside it.
        return any(
            not namer.is_relative_to(place)
            for place in (path, *path.parents)
            for namer in named.get(place, ())
        )

    return [entry for entry in entries if entry["is_declared"] or not (named and is_data(entry["path"]))]
