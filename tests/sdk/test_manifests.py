import dataclasses
import datetime
import enum
from collections.abc import AsyncIterator, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, NotRequired, TypedDict

import attrs
import pytest

from fishtools_sdk import Inject, Plugin, Schema, Secret, Step
from fishtools_sdk._errors import DeclarationError
from fishtools_sdk._manifest import describe


class Colour(enum.Enum):
    RED = "red"


@dataclasses.dataclass
class Tree:
    name: str
    children: list["Tree"] = dataclasses.field(default_factory=list)


@attrs.frozen
class Settings:
    path: Path = Path("app.db")
    token: Secret | None = None


class Result(TypedDict):
    rows: int
    note: NotRequired[str]


plugin = Plugin("@acme/store", version="1.0.0", config=Settings)


@plugin.provides("store.db")
async def database(config: Settings) -> AsyncIterator[Path]:
    yield config.path


@plugin.action
async def count(
    table: str,
    db: Annotated[Path, Inject("store.db")],
    step: Step,
    limit: Annotated[int, Schema(minimum=1)] = 5,
) -> Result:
    """Count a table's rows.

    Slowly, but surely.

    Args:
        table: The table's
            name.
    """
    return {"rows": limit, "note": str(db)}


@plugin.action
def kinds(
    tree: Tree,
    colour: Colour,
    day: datetime.date,
    either: str | list[int],
    pair: tuple[int, str],
    ratio: float,
    whole: int,
    words: Sequence[str],
    days: Sequence[datetime.date],
    mode: Literal["a", "b"] | None = None,
) -> dict[str, Any]:
    values = (tree.children[0], colour, day, either, pair, ratio, whole, words, days[0], mode)
    return {"types": [type(value).__name__ for value in values], "back": values}


@plugin.action(input={"type": "object", "properties": {"a-b": {"type": "string"}}}, output={"type": "object"})
async def explicit(**inputs: Any) -> dict[str, Any]:
    return inputs


def test_signature_and_docstring_are_the_schema():
    action = describe(plugin)["actions"]["count"]
    assert (action["title"], action["description"]) == ("Count a table's rows.", "Slowly, but surely.")
    assert action["input"]["properties"] == {
        "table": {"type": "string", "description": "The table's name."},
        "limit": {"type": "integer", "minimum": 1, "default": 5},
    }
    assert (action["input"]["required"], action["output"]["required"]) == (["table"], ["rows"])
    assert action["injects"] == ["store.db"]


def test_config_marks_paths_and_secrets():
    assert describe(plugin)["config"]["properties"] == {
        "path": {"type": "string", "format": "path", "default": "app.db"},
        "token": {"type": ["string", "null"], "writeOnly": True, "default": None},
    }


def test_inputs_arrive_as_their_hints_and_go_back_as_json(fst):
    fst.add(__file__)
    tree = {"name": "a", "children": [{"name": "b", "children": []}]}
    inputs = {
        "tree": tree,
        "colour": "red",
        "day": "2027-01-02",
        "either": [1],
        "pair": [1, "x"],
        "ratio": 1,
        "whole": 2.0,
        "words": ["a"],
        "days": ["2027-01-03"],
    }
    assert fst.call("@acme/store:kinds", inputs).output == {
        "types": ["Tree", "Colour", "date", "list", "tuple", "float", "int", "tuple", "date", "NoneType"],
        "back": [tree["children"][0], "red", "2027-01-02", [1], [1, "x"], 1.0, 2, ["a"], "2027-01-03", None],
    }
    assert fst.call("@acme/store:count", {"table": "t"}).output == {
        "rows": 5,
        "note": str(fst.root / "app.db"),
    }
    assert fst.call("@acme/store:explicit", {"a-b": "x"}).output == {"a-b": "x"}


@pytest.mark.anyio
async def test_decorator_returns_the_function():
    assert await count("t", Path("x"), None) == {"rows": 5, "note": "x"}


def untyped(name): ...
def unknown_type(connection: complex): ...
def returns_a_list() -> list[int]: ...
def forgets_none(name: str = None): ...  # noqa: RUF013


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (untyped, '"name" has no type hint'),
        (unknown_type, "complex has no JSON form"),
        (returns_a_list, "output must be"),
        (forgets_none, "needs"),
    ],
)
def test_bad_declaration_names_the_plugin_the_action_and_the_line(function, words):
    bad = Plugin("bad")
    bad.action(function)
    with pytest.raises(
        DeclarationError, match=rf'test_manifests.py:\d+  action "{function.__name__}" of plugin bad.*{words}'
    ):
        describe(bad)


def test_required_field_of_an_attrs_class_has_no_default():
    @attrs.frozen
    class Required:
        state: Literal["a", "b"]

    assert describe(Plugin("p", config=Required))["config"]["properties"] == {"state": {"enum": ["a", "b"]}}
