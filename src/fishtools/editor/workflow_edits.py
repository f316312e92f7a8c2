"""The operations on a workflow: on its steps, and on fields that others depend on."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Protocol

from .. import values
from ..documents.editing import new_node, node_at, parts, put, remove, text_at
from ..documents.nodes import Node, Scalar
from ..errors import Problem, Refused, refusal
from ..manifest import Action
from ..schema.reading import untyped
from ..values import JsonObject
from ..workflow.check.steps import is_id
from ..workflow.language.schemas import START
from ..workflow.language.table import KINDS, STEP_LISTS
from . import declared_inputs, field_edits, fields, references, steps
from .answers import (
    Focus,
)
from .drafts import edit_field
from .fields import Field
from .requests import Operation
from .steps import Outline
from .workflow_files import WorkflowFiles, called_by, relative

STEP_OPERATIONS = ("add_step", "move_step", "wrap_step", "remove_step")
STRUCTURES = {kind.key: kind.schema[START] for kind in KINDS if not kind.is_call}


class EditedWorkflow(Protocol):
    """What the operations need to know of a draft."""

    path: Path
    folder: Path
    files: WorkflowFiles

    def action(self, name: str) -> Action | Problem: ...

    def fields(self, outline: Outline, step: str) -> list[Field]: ...


def edited(draft: EditedWorkflow, outline: Outline, operation: Operation) -> tuple[Node, Focus]:
    """The new tree, and the step and field that the user will want to look at next."""
    path: values.Path | None = None
    match operation.name:
        case "add_step":
            root, step = _add_step(draft, outline, operation)
        case "move_step":
            root, step = _move_step(outline, operation)
        case "wrap_step":
            root, step = _wrap_step(outline, operation)
        case "remove_step":
            row = outline.step(operation.step)
            places = outline.places(row)
            root, step = steps.take_out(outline.root, row), places[places.index(row.key) - 1]
        case _:
            root, step, path = _edit_field(draft, outline, operation)
    return root, {"step": step, "path": None if path is None else list(path)}


def _place(outline: Outline, operation: Operation) -> tuple[values.Path, int]:
    if "after" in operation:
        return outline.after(operation.text("after"))
    return outline.into(operation.text("into", "/steps"))


def _add_step(draft: EditedWorkflow, outline: Outline, operation: Operation) -> tuple[Node, str]:
    body: JsonObject
    match operation.one_of("action", "workflow", "kind"):
        case "action":
            if isinstance(action := draft.action(operation.text("action")), Problem):
                raise Refused(action)
            wanted, body = action.name, {"action": action.id}
        case "workflow":
            called = draft.files.locate(operation.text("workflow"))
            if called == draft.path:
                raise refusal("draft.calls-itself", "A workflow cannot be a step of itself")
            wanted, body = called.stem, {"workflow": relative(called, draft.path)}
        case _:
            wanted = operation.choice("kind", tuple(STRUCTURES))
            body = {wanted: STRUCTURES[wanted]}
    id = references.new_step_id(outline, wanted)
    return steps.insert(outline.root, _place(outline, operation), new_node({"id": id} | body)), id


def _move_step(outline: Outline, operation: Operation) -> tuple[Node, str]:
    """Up and down go one place at a time, so they lead into groups and out of them."""
    row = outline.step(operation.step)
    assert row.node
    how = operation.one_of("direction", "after", "into")
    if how == "direction":
        places = outline.places(row)
        here = places.index(row.key)
        target = here - 2 if operation.offset < 0 else here + 1
        if not 0 <= target < len(places):
            return outline.root, row.key
        how, anchor = "after", places[target]
    else:
        anchor = operation.text(how)
    if outline.row(anchor).path[: len(row.path)] == row.path:
        raise refusal("draft.moved-into-itself", "A step cannot be moved into itself, or after itself")
    if row.key.startswith("#"):
        raise refusal("draft.no-id", "Give this step an id of its own first")
    rest = Outline(steps.take_out(outline.root, row))
    place = rest.after(anchor) if how == "after" else rest.into(anchor)
    return steps.insert(rest.root, place, row.node), row.key


def _wrap_step(outline: Outline, operation: Operation) -> tuple[Node, str]:
    row, kind = outline.step(operation.step), operation.choice("kind", tuple(STEP_LISTS))
    assert row.node
    id = references.new_step_id(outline, kind)
    inner = STEP_LISTS[kind][0]
    group, child = new_node({"id": id, kind: STRUCTURES[kind]}), row.node
    # The group takes the step's place among its siblings.
    if depends_on := node_at(child, ("dependsOn",)):
        group, child = put(group, ("dependsOn",), depends_on), remove(child, ("dependsOn",))
    root = steps.insert(remove(outline.root, row.path), (row.path[:-1], int(row.path[-1])), group)
    return steps.insert(root, ((*row.path, *inner), 0), child), id


def _edit_field(
    draft: EditedWorkflow, outline: Outline, operation: Operation
) -> tuple[Node, str, values.Path]:
    step, root = operation.step, outline.root
    trail = fields.trail(draft.fields(outline, step), operation.path)
    field, base = trail[-1], outline.step(step).path if step else ()
    if field.role == "id":
        return _set_id(draft, outline, operation)
    if trail[0].role == "inputs" and (changed := _edit_input(root, trail, operation)):
        return changed[0], step, changed[1]
    if operation.name == "ask":
        root, name = _ask_at_start(root, field)
        operation = Operation({"op": "set", "ref": f"inputs.{name}"})
    elif "file" in operation:
        written = operation.text("file")
        if os.path.isabs(written) or not called_by(draft.path, written).is_relative_to(draft.folder):
            raise refusal(
                "field.file-outside",
                '"{written}" is not a relative path inside the workflow folder',
                written=written,
            )
    subject = node_at(root, base)
    assert subject
    new, path = edit_field(subject, trail, operation)
    return root if new is subject else put(root, base, new), step, path


def _set_id(draft: EditedWorkflow, outline: Outline, operation: Operation) -> tuple[Node, str, values.Path]:
    if operation.name != "set":
        raise refusal("field.id-fixed", "An id can only be changed")
    id = operation.text("text").strip()
    row = outline.step(operation.step) if operation.step else None
    if id == (row.key if row else text_at(outline.root, "id")):
        return outline.root, operation.step, ("id",)
    if row is None:
        draft.files.check_id(id, draft.path)
        return put(outline.root, ("id",), new_node(id), ("id", "title", "steps")), "", ("id",)
    if not is_id(id):
        raise refusal("field.id", "An id has only letters, digits, _ and -")
    if id in outline.rows:
        raise refusal("field.id-taken", 'Another step has the id "{id}"', id=id)
    root = references.follow_step(outline, row.key, id)
    return put(root, (*row.path, "id"), new_node(id)), id, ("id",)


def _checked_input_name(operation: Operation, root: Node) -> str:
    name = field_edits.checked_name(operation, node_at(root, declared_inputs.PROPERTIES))
    if not is_id(name):
        raise refusal("field.input-name", "An input's name has only letters, digits, _ and -")
    return name


def _edit_input(root: Node, trail: list[Field], operation: Operation) -> tuple[Node, values.Path] | None:
    """The changes to an input that touch more than its own key."""
    field = trail[-1]
    if len(trail) == 1 and operation.name == "add":
        name = _checked_input_name(operation, root)
        return declared_inputs.declare(root, name, new_node({"type": "string"})), (*field.path, name)
    if len(trail) == 1 and operation.name == "unset":
        return remove(root, ("inputs",)), field.path
    name = str(trail[min(1, len(trail) - 1)].path[-1])
    if field.kind == "input" and operation.name == "unset":
        return remove(declared_inputs.set_required(root, name, False), field.path), field.path
    if field.kind == "input" and operation.name == "rename" and operation.text("name") != name:
        new = _checked_input_name(operation, root)
        return field_edits.rename(references.follow_input(root, name, new), field, operation)
    if fields.is_aspect(field):
        if operation.name != "set":
            raise refusal("field.only-changed", '"{label}" can only be changed', label=field.label)
        value = untyped(field_edits.new_value(operation, field))
        if field.path[-1] == "$kind":
            return declared_inputs.set_kind(root, name, value), field.path
        return declared_inputs.set_required(root, name, value), field.path
    if field.secret and operation.name == "set":
        raise Refused(field_edits.SECRET_IN_WORKFLOW)
    return None


def _ask_at_start(root: Node, field: Field) -> tuple[Node, str]:
    """Declare an input like this field. A fixed value that it had becomes the default."""
    declared = [str(name) for name, _ in parts(node_at(root, declared_inputs.PROPERTIES))]
    wanted = next(key for key in reversed(field.path) if isinstance(key, str))
    name = references.new_input_name(root, "value" if wanted in ("left", "right") else wanted, declared)
    like = declared_inputs.schema_like(field.shape, secret=field.secret)
    schema = new_node(like)
    if isinstance(field.node, Scalar) and field.node.text and not field.secret:
        schema = put(schema, ("default",), put(new_node(None), (), field.node))
    return declared_inputs.declare(root, name, schema), name
