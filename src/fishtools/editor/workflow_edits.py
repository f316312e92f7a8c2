"""The operations on a workflow: on its steps, and on fields that others depend on."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Protocol

from .. import values
from ..documents.editing import new_node, parts, put, remove, renumbered, text_at
from ..documents.nodes import Node, Scalar, node_at
from ..errors import Problem, Refused, refusal
from ..manifest import Action
from ..schema.reading import untyped
from ..values import JsonObject
from ..workflow.check.steps import is_id
from ..workflow.expressions.scanning import OPENING
from ..workflow.language.keys import SCHEMA_VERSION
from ..workflow.language.kinds.group import Group
from ..workflow.language.options.foreach import Foreach
from ..workflow.language.schemas import START
from ..workflow.language.table import (
    KINDS,
    OPTIONS,
    RUN,
    RUN_ACTION,
    STEP_LISTS,
    WORKFLOW_KEYS,
    id_of,
    short_calls,
)
from . import declared_inputs, field_edits, fields, references, steps
from .answers import (
    Focus,
)
from .drafts import edit_field
from .fields import Field
from .palette import LOOP
from .requests import Operation
from .spelling import StepSpelling, WorkflowSpelling, key_order, version_of
from .steps import Outline
from .workflow_files import WorkflowFiles, called_by, relative

STEP_OPERATIONS = ("add_step", "move_step", "wrap_step", "remove_step", "add_option")
STRUCTURES = {kind.key: kind.schema[START] for kind in KINDS if not kind.is_call}
_LABELS = {kind.key: kind.label.lower() for kind in KINDS}
# A file that has none of these is taken for data, and is not listed.
_MARKS_OF_A_WORKFLOW: tuple[values.Path, ...] = (("steps", 0), ("schemaVersion",), ("id",))


class EditedWorkflow(Protocol):
    """What the operations need to know of a draft."""

    path: Path
    folder: Path
    files: WorkflowFiles

    def action(self, name: str) -> Action | Problem: ...

    def spelling(self, outline: Outline, step: str) -> StepSpelling | WorkflowSpelling: ...

    def fields(self, outline: Outline, step: str, subject: Node) -> list[Field]: ...


def edited(draft: EditedWorkflow, outline: Outline, operation: Operation) -> tuple[Node, Focus]:
    """The new tree, and the step and field that the user will want to look at next."""
    path: values.Path | None = None
    match operation.name:
        case "add_step":
            root, step = _add_step(draft, outline, operation)
            path = (Foreach.key, "items") if operation.text("kind", "") == LOOP else None
        case "add_option":
            root, step, path = _add_option(draft, outline, operation)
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
    if root is not outline.root and not any(node_at(root, key) for key in _MARKS_OF_A_WORKFLOW):
        root = put(root, ("schemaVersion",), new_node(SCHEMA_VERSION), tuple(WORKFLOW_KEYS))
    return root, {"step": step, "path": None if path is None else list(path)}


def _place(outline: Outline, operation: Operation) -> tuple[values.Path, int]:
    if "after" in operation:
        return outline.after(operation.text("after"))
    return outline.into(operation.text("into", "/steps"))


def _new_call(outline: Outline, action: str) -> JsonObject:
    """A new step is spelt like the others of its file."""
    calls = [row.node for row in outline.steps() if row.node and row.kind == "action"]
    if action == RUN_ACTION and any(RUN in short_calls(call) for call in calls):
        return {RUN: {}}
    is_short = any(map(short_calls, calls)) if calls else version_of(outline.root) > 1
    return {action: {}} if is_short else {"action": action}


def _add_step(draft: EditedWorkflow, outline: Outline, operation: Operation) -> tuple[Node, str]:
    body: JsonObject
    match operation.one_of("action", "workflow", "kind"):
        case "action":
            if isinstance(action := draft.action(operation.text("action")), Problem):
                raise Refused(action)
            wanted, body = action.name, _new_call(outline, action.id)
        case "workflow":
            called = draft.files.locate(operation.text("workflow"))
            if called == draft.path:
                raise refusal("draft.calls-itself", "A workflow cannot be a step of itself")
            wanted, body = called.stem, {"workflow": relative(called, draft.path)}
        case _ if operation.choice("kind", (*STRUCTURES, LOOP)) == LOOP:
            wanted, body = LOOP, {Foreach.key: Foreach.schema[START], Group.key: STRUCTURES[Group.key]}
        case _:
            kind = operation.text("kind")
            wanted, body = _LABELS[kind], {kind: STRUCTURES[kind]}
    id = references.new_step_id(outline, wanted)
    return steps.insert(outline.root, _place(outline, operation), new_node({"id": id} | body)), id


def _add_option(
    draft: EditedWorkflow, outline: Outline, operation: Operation
) -> tuple[Node, str, values.Path]:
    """Start an option of the step `after`. One that has no value to start from is only pointed at."""
    key, step = operation.choice("key", tuple(option.key for option in OPTIONS)), operation.text("after", "")
    if not step or outline.row(step).is_list:
        raise refusal("draft.option-needs-step", 'Select the step that is to have "{key}" first', key=key)
    [field] = fields.trail(draft.fields(outline, step, draft.spelling(outline, step).long()), (key,))
    if field.hidden:
        raise refusal("draft.option-misplaced", 'A step of this kind cannot have "{key}"', key=key)
    start: JsonObject
    if field.role == "steps":
        # Its steps come next, so its list is selected.
        listed = Operation({"op": "set", "step": step, "path": [key], "value": []})
        return outline.root if field.node else _edit_field(draft, outline, listed)[0], f"{step}/{key}", ()
    if field.node is None and field.kind in ("boolean", "choice"):
        start = {"op": "set", "value": True}
    elif field.node is None and field.shape.keyword(START):
        start = {"op": "add"}
    else:
        return outline.root, step, field.path
    return _edit_field(draft, outline, Operation(start | {"step": step, "path": [key]}))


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
    if row.key.startswith("#") and id_of(row.node):
        raise refusal("draft.no-id", "Give this step an id of its own first")
    rest = Outline(steps.take_out(outline.root, row))
    place = rest.after(anchor) if how == "after" else rest.into(anchor)
    return steps.insert(rest.root, place, row.node), row.key


def _wrap_step(outline: Outline, operation: Operation) -> tuple[Node, str]:
    row, kind = outline.step(operation.step), operation.choice("kind", tuple(STEP_LISTS))
    assert row.node
    id = references.new_step_id(outline, _LABELS[kind])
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
    spelling = draft.spelling(outline, step)
    before = spelling.long()
    trail = fields.trail(draft.fields(outline, step, before), operation.path)
    field = trail[-1]
    if field.role == "id":
        return *_set_id(draft, outline, operation), field.path
    if operation.name == "ask":
        root, name = _ask_at_start(outline, field)
        operation = Operation({"op": "set", "ref": f"inputs.{name}"})
        if not step:
            spelling = WorkflowSpelling(root)
            before = spelling.long()
    elif "file" in operation:
        _check_file(draft, operation.text("file"))
    changed = _edit_input(outline, before, trail, operation) if trail[0].role == "inputs" else None
    after, path = changed or edit_field(before, trail, operation)
    if after is before:
        return root, step, path
    if operation.name == "rename" and not step and path[:-1] == ("vars",):
        after = references.follow_name(outline, after, "vars", str(field.path[-1]), str(path[-1]))
    subject = spelling.respelt(before, after)
    root = put(root, outline.step(step).path if step else (), subject)
    return _with_ids_for(outline, root, step) if operation.name == "set" else root, step, path


def _with_ids_for(outline: Outline, root: Node, step: str) -> Node:
    """Give an id to each step without one that the edited step, or the workflow, has come to refer to."""
    if not any(key.startswith("#") for key in outline.rows):
        return root
    edited = Outline(root)
    read = references.ids_read(edited, (edited.step(step).node if step else None) or root)
    if read <= outline.rows.keys():
        return root
    ids = references.ids_to_be(outline)
    # A step inside a group is read through that group, which needs its id before the path can be followed.
    named = Outline(references.with_ids(root, outline, ids))
    read = references.ids_read(named, named.root)
    return references.with_ids(
        root, outline, {key: id for key, id in ids.items() if id in read and key != step}
    )


def _check_file(draft: EditedWorkflow, written: str) -> None:
    if os.path.isabs(written) or not called_by(draft.path, written).is_relative_to(draft.folder):
        raise refusal(
            "field.file-outside",
            '"{written}" is not a relative path inside the workflow folder',
            written=written,
        )


def _set_id(draft: EditedWorkflow, outline: Outline, operation: Operation) -> tuple[Node, str]:
    if operation.name not in ("set", "unset"):
        raise refusal("field.id-fixed", "An id can only be changed or cleared")
    id = operation.text("text").strip() if operation.name == "set" else None
    row, root = outline.step(operation.step) if operation.step else None, outline.root
    if id == (row.key if row else text_at(root, "id")):
        return root, operation.step
    if row is None:
        draft.files.check_id(draft.path.stem if id is None else id, draft.path)
        return remove(root, ("id",)) if id is None else put(
            root, ("id",), new_node(id), tuple(WORKFLOW_KEYS)
        ), ""
    assert row.node
    if id is None:
        if row.key in references.ids_read(outline, root):
            raise refusal("field.id-read", 'Something refers to "{id}", so the step needs its id', id=row.key)
        return remove(root, (*row.path, "id")), f"#{row.node.line}"
    if not is_id(id):
        raise refusal("field.id", "An id has only letters, digits, _ and -")
    if id in outline.rows:
        raise refusal("field.id-taken", 'Another step has the id "{id}"', id=id)
    root = references.follow_step(outline, row.key, id)
    return put(root, (*row.path, "id"), new_node(id), key_order(row.node)), id


def _checked_input_name(operation: Operation, root: Node) -> str:
    name = field_edits.checked_name(operation, node_at(root, declared_inputs.PROPERTIES))
    if not is_id(name):
        raise refusal("field.input-name", "An input's name has only letters, digits, _ and -")
    return name


def _edit_input(
    outline: Outline, root: Node, trail: list[Field], operation: Operation
) -> tuple[Node, values.Path] | None:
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
        return field_edits.rename(
            references.follow_name(outline, root, "inputs", name, new), field, operation
        )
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


def _ask_at_start(outline: Outline, field: Field) -> tuple[Node, str]:
    """Declare an input like this field. A fixed value that it had becomes the default."""
    spelling = WorkflowSpelling(outline.root)
    root = spelling.long()
    declared = [str(name) for name, _ in parts(node_at(root, declared_inputs.PROPERTIES))]
    wanted = next(key for key in reversed(field.path) if isinstance(key, str))
    name = references.new_input_name(outline, "value" if wanted in ("left", "right") else wanted, declared)
    schema = new_node(declared_inputs.schema_like(field.shape, secret=field.secret))
    # A default can hold no expression, not even the one that stands for the characters `${{`.
    is_fixed = not (field.binding or field.secret or (field.takes_braces and OPENING in text_at(field.node)))
    if isinstance(field.node, Scalar) and field.node.text and is_fixed:
        schema = put(schema, ("default",), renumbered(field.node))
    return spelling.respelt(root, declared_inputs.declare(root, name, schema)), name
