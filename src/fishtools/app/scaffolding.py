"""The files that `fst init`, `fst workflow new` and `fst workflow schema` write. Nothing is overwritten."""

from __future__ import annotations

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..errors import Problem, Refused
from ..files import replace_file
from ..install import official
from ..install.catalog import Catalog
from ..project import Project
from ..workflow.editor_schema import workflow_schema
from ..workflow.library import SUFFIXES, Library
from ..workflow.step_check import is_id

SCHEMA_FILE = "fishtools.schema.json"

_STARTERS = Path(__file__).with_name("starters")
_SCHEMA_LINE = f"# yaml-language-server: $schema=../{SCHEMA_FILE}\n".encode()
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
_NEW_WORKFLOW = """\
schemaVersion: 1
id: {id}
title: Say hello

inputs:
  type: object
  properties:
    name: {{ type: string, default: world }}

steps:
  - id: greet
    action: std:print
    with:
      message: {{ $format: "Hello, {{inputs.name}}" }}
"""


def write_new(path: Path, content: bytes) -> bool:
    """Write a file unless something is there. Returns whether it did."""
    if path.is_symlink() or path.exists():
        return False
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        replace_file(path, content)
    except OSError as error:
        raise Refused(f"Cannot write {path}: {error.strerror}") from None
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
            yield path, write_new(path, _SCHEMA_LINE * is_workflow + starter.read_bytes())
    catalog = Catalog(project, project.settings(project.read_file()))
    yield root / SCHEMA_FILE, write_new(root / SCHEMA_FILE, _schema_text(catalog))


def new_workflow(project: Project, id: str) -> Path:
    if not is_id(id):
        raise Refused(f'"{id}" cannot be a workflow\'s id: use letters, digits, _ and -')
    path = project.workflows / f"{id}.yaml"
    other = next((entry["file"] for entry in Library(project).entries() if entry["id"] == id), None)
    header = _SCHEMA_LINE * (project.root / SCHEMA_FILE).exists()
    if other or not write_new(path, header + _NEW_WORKFLOW.format(id=id).encode()):
        raise Refused(Problem("already exists", other or f"workflows/{path.name}", hint="Choose another id."))
    return path


def editor_schema(catalog: Catalog) -> dict[str, Any]:
    actions = (action for manifest in catalog.manifests.values() for action in manifest.actions.values())
    return workflow_schema([action for action in actions if not action.data["command"]])


def _schema_text(catalog: Catalog) -> bytes:
    return (json.dumps(editor_schema(catalog), indent=1) + "\n").encode()


def write_editor_schema(catalog: Catalog) -> Path:
    path = catalog.project.root / SCHEMA_FILE
    replace_file(path, _schema_text(catalog))
    return path
