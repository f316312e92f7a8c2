"""The real check, run on a draft, with each problem traced to its step and field."""

from __future__ import annotations

import threading
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from .. import documents, values
from ..documents.editing import parts
from ..documents.nodes import Node
from ..errors import Problem
from ..install.catalog import Catalog
from ..project import Project
from ..schema.shape import Shape
from ..workflow.check.checker import Checker
from ..workflow.check.source import Source
from ..workflow.check.steps import Callee
from ..workflow.check.visibility import Visibility
from ..workflow.library import Library
from .steps import Outline

Readable = dict[tuple[str, ...], Shape]

_parse = lru_cache(maxsize=32)(documents.parse)
_parsing = threading.Lock()


def parsed(content: bytes, label: str) -> Node:
    """A file is wanted for its listing, its preview, its draft and each check, often at once, but parsed once."""
    with _parsing:
        return _parse(content, label)


class DraftLibrary(Library):
    """The project's workflows, with trees standing in for some files."""

    def __init__(self, project: Project, trees: dict[Path, Node]) -> None:
        super().__init__(project)
        self._trees = trees

    def document(self, path: Path) -> tuple[Node, str]:
        if path in self._trees:
            return self._trees[path], ""
        content, key = self._content(path)
        return parsed(content, self.label(path)), key


class _Reached(Exception):
    pass


class _Probe(Checker):
    """Ends the check at one step of one file, with what that step can read."""

    def __init__(self, library: Library, catalog: Catalog, path: Path, step: str) -> None:
        super().__init__(library, catalog)
        self._goal = path, step
        self.readable: Readable = {}

    def reached(self, source: Source, step: str, visible: Visibility) -> None:
        if (source.path, step) == self._goal:
            self.readable = visible.readable()
            raise _Reached


class Outdated(Exception):
    """The draft was edited while it was being checked."""


class DraftChecker(Checker):
    def __init__(self, library: Library, catalog: Catalog, is_current: Callable[[], bool]) -> None:
        super().__init__(library, catalog)
        self._is_current = is_current

    def reached(self, source: Source, step: str, visible: Visibility) -> None:
        if not self._is_current():
            raise Outdated


def readable_at(library: Library, catalog: Catalog, path: Path, step: str) -> Readable:
    probe = _Probe(library, catalog, path, step)
    with suppress(_Reached):
        probe.check(path)
    return probe.readable


def callee(library: Library, catalog: Catalog, path: Path) -> Callee | None:
    """What a workflow takes and gives, even if it has problems."""
    checker = Checker(library, catalog)
    checker.check(path)
    return checker.workflow(path, Source(path, "", path.parent, []), 0)


def paths_of(root: Node, serials: set[int | None]) -> dict[int | None, values.Path]:
    found: dict[int | None, values.Path] = {}
    pending: list[tuple[values.Path, Node]] = [((), root)] if serials else []
    while pending:
        path, node = pending.pop()
        if node.line in serials:
            found[node.line] = path
        pending += [((*path, key), item) for key, item in parts(node)]
    return found


def placed(problem: Problem, path: values.Path | None, step: str | None = None) -> dict[str, Any]:
    """A problem as a UI gets it. Without a path, it lies outside the draft, and names its own place."""
    if path is None:
        message = f"{problem.place}: {problem.message}" if problem.place else problem.message
        return {"step": None, "path": [], "message": message, "hint": problem.hint}
    message = str(problem.text)
    # A missing input has no node of its own, so its line is that of the mapping that lacks it.
    if problem.code == "value.required":
        inside = path[: len(path) - len(problem.path) + 1] or ("with",) * bool(step)
        return {"step": step, "path": [*inside, *problem.path], "message": message, "hint": ""}
    # In a draft, a node's line is only a serial number.
    hint = "" if "line" in problem.advice.arguments else problem.hint
    return {"step": step, "path": list(path), "message": message, "hint": hint}


def workflow_problems(problems: list[Problem], outline: Outline, label: str) -> list[dict[str, Any]]:
    paths = paths_of(outline.root, {problem.line for problem in problems if problem.file == label})
    steps = {row.path: row.key for row in outline.steps()} if paths else {}
    found = []
    for problem in problems:
        path = paths.get(problem.line) if problem.file == label else None
        if path is None:
            found.append(placed(problem, None))
        else:
            length = next((length for length in range(len(path), 0, -1) if path[:length] in steps), 0)
            found.append(placed(problem, path[length:], steps.get(path[:length], "")))
    return found
