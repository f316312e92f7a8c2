"""A small workflow's worth of names, with their shapes and values."""

import copy
import json

from fishtools.errors import Failure, problem, suggest
from fishtools.schema.shape import ANY, Shape
from fishtools.workflow.expressions.check.checking import check
from fishtools.workflow.expressions.evaluating import evaluate


class Missing(Failure):
    pass


def closed(**fields):
    schemas = {name: {"type": each} if isinstance(each, str) else each for name, each in fields.items()}
    return {"type": "object", "properties": schemas, "additionalProperties": False}


def list_of(item):
    return {"type": "array", "items": {"type": item} if isinstance(item, str) else item}


FILE = closed(name="string", size="integer", ok="boolean", path={"type": "string", "format": "path"})
SCHEMAS = {
    ("inputs",): closed(
        n="integer",
        x="number",
        s="string",
        yes="boolean",
        absent="string",
        ns=list_of("integer"),
        words=list_of("string"),
        sizes={"type": "object", "additionalProperties": {"type": "integer"}},
        maybe={"type": ["integer", "null"]},
        mode={"enum": ["fast", "safe"]},
        token={"type": "string", "writeOnly": True},
        **{"dry-run": "boolean", "from": "string"},
    ),
    ("item",): True,
    ("steps", "ls", "output"): closed(files=list_of(FILE), stdout="string"),
    ("steps", "ls", "status"): {"enum": ["succeeded", "failed", "skipped"]},
    ("steps", "put-back", "output"): True,
}
SHAPES = {root: Shape(schema) for root, schema in SCHEMAS.items()}
FILES = [
    {"name": "b.log", "size": 300, "ok": True, "path": "/d/b.log"},
    {"name": "a.txt", "size": 0, "ok": False, "path": "/d/a.txt"},
]
VALUES = {
    "inputs": {
        "n": 3,
        "x": 2.5,
        "s": " a,b ",
        "yes": True,
        "ns": [3, 1, 2],
        "words": ["b", "a"],
        "sizes": {"a": 1, "b": 2},
        "maybe": None,
        "mode": "fast",
        "token": "hunter2-hunter2",
        "dry-run": False,
        "from": "here",
    },
    "item": {"items": [1], "text": "abc", "one": 1, "printed": ["ok\n"], "rows": [{"a": 1}, {}]},
    "steps": {"ls": {"status": "succeeded", "output": {"files": FILES, "stdout": "ok\n"}}},
}


class Scope:
    step_ids = ("ls", "put-back")

    def shape_of(self, root):
        if root in SHAPES:
            return SHAPES[root]
        name = ".".join(root)
        return problem("unknown", '"{name}" is unknown', hint=suggest(name, map(".".join, SHAPES)), name=name)


def checked(source, expected=ANY):
    return check(source, Scope(), expected)


def reader(values):
    def read(path):
        value = values
        for key in path:
            if type(value) is dict and key in value:
                value = value[key]
            elif type(value) is list and key.isdecimal() and int(key) < len(value):
                value = value[int(key)]
            else:
                raise Missing(f'"{".".join(path)}" has no value')
        return value

    return read


def value_of(source, **values):
    found = checked(source)
    assert not found.problems, found.problems
    return evaluate(found.program, reader(VALUES | values), Missing)


def holds(shape, value):
    """Whether a value is of the kinds that a shape says, all the way down."""
    from fishtools.values import kind_of
    from fishtools.workflow.expressions.check import shapes

    if not shapes.may_be(shape, kind_of(value)):
        return False
    if type(value) is list:
        return all(holds(shapes.item_of(shape, at), item) for at, item in enumerate(value[:50]))
    return type(value) is not dict or all(
        shapes.has_field(shape, name) and holds(shapes.field_of(shape, name), item)
        for name, item in list(value.items())[:50]
    )


def is_json(value):
    if type(value) is list:
        return all(map(is_json, value))
    if type(value) is dict:
        return all(type(name) is str and is_json(item) for name, item in value.items())
    return type(value) in (str, int, float, bool, type(None)) and bool(json.dumps(value, allow_nan=False))


def outcome(source):
    """The value in a list, or the Failure, or None if the check refuses. Asserts what must hold of any text."""
    found = checked(source)
    for each in found.problems:
        assert 0 <= each.offset <= len(source) and each.problem.code and str(each.problem)
    assert bool(found.problems) != bool(found.program)
    if found.problems:
        return None
    for read in found.reads:
        assert not read.key_spans or source[slice(*read.key_spans[0])] == read.path[0] or not source.isascii()
    values = copy.deepcopy(VALUES)
    try:
        value = evaluate(found.program, reader(values), Missing)
    except Failure as failure:
        assert "damaged" not in str(failure) and "hunter2" not in str(failure).replace(source, "")
        return failure
    assert is_json(value) and values == VALUES
    assert holds(found.shape, value)
    return [value]
