"""The files that `fst init`, `fst workflow new` and `fst workflow schema` write. Nothing is overwritten."""

from __future__ import annotations

import json
import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

from attrs import frozen

from fishtools_sdk.words import ENGLISH, Phrase, language, say

from ..documents.editing import Document, new_node, parts, put
from ..documents.nodes import Scalar, node_at
from ..errors import Refused, problem, refusal
from ..files import replace_file, shown
from ..install import official
from ..install.catalog import Catalog
from ..project import Project
from ..values import JsonObject
from ..workflow.check.editor_schema import workflow_schema
from ..workflow.check.steps import is_id
from ..workflow.library import SUFFIXES, Library

SCHEMA_FILE = "fishtools.schema.json"

_STARTERS = Path(__file__).with_name("starters")
_LONGEST_ID = 200
_EXAMPLE_PLUGINS = ("prepare", "uppercase")
_PROJECT_FILE = b"""\
formatVersion: 1

# "fst plugin add" and "fst plugin config" edit this list. Built-in plugins need no entry.
plugins:
  prepare:
    path: plugins/prepare.py
  uppercase:
    path: plugins/uppercase.py

logs:
  keepRuns: null  # keep every run's record; a number keeps that many
"""
_NEW_WORKFLOW = b"""\
title: Say hello

inputs:
  name: { type: string, default: world }

steps:
  - id: greet
    std:print: Hello, ${{ inputs.name }}
"""


def _schema_line(depth: int) -> bytes:
    return f"# yaml-language-server: $schema={'../' * depth}{SCHEMA_FILE}\n".encode()


def translated(workflow: bytes, label: str) -> bytes:
    """A copy is the user's own text, which nothing translates later. So its titles are said as it is made."""
    if language() == ENGLISH:
        return workflow
    document = Document(workflow, label)
    root = document.root
    for owner in [(), *(("inputs", name) for name, _ in parts(node_at(root, ("inputs",))))]:
        for path in ((*owner, "title"), (*owner, "description")):
            if (
                isinstance(node := node_at(root, path), Scalar)
                and (said := say(Phrase(node.text))) != node.text
            ):
                root = put(root, path, new_node(said))
    return workflow if root is document.root else document.written(root)


def write_new(path: Path, content: bytes) -> bool:
    """Write a file unless something is there. Returns whether it did."""
    if path.is_symlink() or path.exists():
        return False
    try:
        replace_file(path, content)
    except OSError as error:
        raise refusal(
            "change.unwritable-file", "Cannot write {path}: {reason}", path=path, reason=error.strerror
        ) from None
    return True


def init_project(root: Path) -> Iterator[tuple[Path, bool]]:
    """Each file of a new project, and whether it was written."""
    project = Project(root)
    yield project.file, write_new(project.file, _PROJECT_FILE)
    listed = project.settings(project.read_file()).plugins
    # A project that does not list the examples gets neither them nor the workflow that needs them.
    with_examples = all(id in listed and listed[id].path == f"plugins/{id}.py" for id in _EXAMPLE_PLUGINS)
    for id in _EXAMPLE_PLUGINS if with_examples else ():
        if folder := official.folder_of(f"example_{id}"):
            path = root / "plugins" / f"{id}.py"
            yield path, write_new(path, (folder / "__init__.py").read_bytes())
    taken = {entry["id"]: root / entry["file"] for entry in Library(project).entries()}
    for starter in sorted(path for path in _STARTERS.iterdir() if path.is_file()):
        if with_examples or starter.stem != "preview-pipeline":
            is_workflow = starter.suffix in SUFFIXES
            path = (is_workflow and taken.get(starter.stem)) or project.workflows / starter.name
            content = starter.read_bytes()
            if is_workflow:
                content = _schema_line(1) + translated(content, starter.name)
            yield path, write_new(path, content)
    catalog = Catalog(project, project.settings(project.read_file()))
    yield root / SCHEMA_FILE, write_new(root / SCHEMA_FILE, _schema_text(catalog))


@frozen
class NewFile:
    """`name` is its path below workflows/."""

    name: str
    content: bytes
    is_workflow: bool = False
    executable: bool = False


def id_taken(file: str) -> Refused:
    return Refused(problem("scaffold.exists", "already exists", hint="Choose another id.").at(file))


def check_new_id(id: str) -> None:
    if not is_id(id) or len(id.encode()) > _LONGEST_ID:
        raise refusal(
            "scaffold.id",
            '"{id}" cannot be a workflow\'s id: use letters, digits, _ and -, {limit} bytes at most',
            id=id,
            limit=_LONGEST_ID,
        )


def new_workflow(project: Project, id: str) -> list[Path]:
    return write_workflow(project, [NewFile(f"{id}.yaml", _NEW_WORKFLOW, is_workflow=True)], [id])


def write_workflow(project: Project, files: Sequence[NewFile], ids: Collection[str]) -> list[Path]:
    """Write all the files of a new workflow, or none if one of them or of their ids is taken."""
    paths = [project.workflows / file.name for file in files]
    taken = [entry["file"] for entry in Library(project).entries() if entry["id"] in ids]
    taken += [shown(path, project.root) for path in paths if os.path.lexists(path)]
    if taken:
        raise id_taken(taken[0])
    has_schema = (project.root / SCHEMA_FILE).exists()
    with ExitStack() as undo:
        # The workflow itself comes last, so that no one sees it before the files that it names.
        for file, path in reversed(list(zip(files, paths, strict=True))):
            wants_header = has_schema and file.is_workflow and path.suffix != ".json"
            header = _schema_line(file.name.count("/") + 1) * wants_header
            if not write_new(path, header + file.content):
                raise id_taken(shown(path, project.root))
            undo.callback(path.unlink)
            if file.executable:
                mode = path.stat().st_mode
                path.chmod(mode | (mode & 0o444) >> 2)
        undo.pop_all()
    return paths


def editor_schema(catalog: Catalog) -> JsonObject:
    actions = (action for manifest in catalog.manifests.values() for action in manifest.actions.values())
    return workflow_schema([action for action in actions if not action.is_command], catalog.services.values())


def _schema_text(catalog: Catalog) -> bytes:
    return (json.dumps(editor_schema(catalog), indent=1) + "\n").encode()


def write_editor_schema(catalog: Catalog) -> Path:
    path = catalog.project.root / SCHEMA_FILE
    replace_file(path, _schema_text(catalog))
    return path
