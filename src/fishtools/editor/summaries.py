"""A draft's steps and conditions in words. The check's own reader reads them, so a plan is worded the same."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from ..documents.editing import items_at, parts, text_at
from ..documents.nodes import Mapping, Node, Scalar, Sequence, is_empty, node_at
from ..manifest import Action
from ..schema.shape import ANY, Shape
from ..workflow.check.bindings import Bindings
from ..workflow.check.source import Source
from ..workflow.check.steps import StepChecker
from ..workflow.check.visibility import Visibility
from ..workflow.language.keys import Defaults, DependsOn, Outputs, With
from ..workflow.language.plan import Step
from ..workflow.language.table import short_calls
from ..workflow.language.templates import BINDING_KEYS
from .describing import holds_secret
from .spelling import has_fields

_LONGEST_DETAIL = 80


class _Alone(Source):
    """A file that has nothing beside it."""

    def existing(self, node: Node, what: str) -> tuple[Path, Path] | None:
        return (Path(), Path()) if isinstance(node, Scalar) else None


class _Untyped(Visibility):
    def shape_of(self, path: tuple[str, ...], line: int) -> Shape:
        return ANY


class _Nothing:
    """`Callees` that know no action, workflow or service."""

    def action(self, *_: object) -> None:
        pass

    def actions_of(self, *_: object) -> list[Action]:
        return []

    workflow = executor = held_service = names_entry = reached = action


class _Shallow(StepChecker):
    """Reads one step without its children, and drops what it finds wrong."""

    def __init__(self, version: int) -> None:
        source = _Alone(Path(), "", Path(), [])
        source.version = version
        super().__init__(Bindings(source, _Untyped(source, ANY, {})), _Nothing())

    def sequence(self, node: Node | None, key: str) -> tuple[Step, ...]:
        return ()

    graph = sequence


def as_step(node: Node, version: int) -> Step:
    depends_on = tuple(map(text_at, items_at(node, DependsOn.key)))
    if isinstance(node, Mapping):
        # Inputs can be large, and no summary shows them.
        unshown = (With.key, Defaults.key, Outputs.key)
        node = node._replace(entries={key: item for key, item in node.entries.items() if key not in unshown})
    return _Shallow(version).step(node, depends_on)


def value_text(node: Node | None) -> str:
    if isinstance(node, Scalar):
        return node.text if node.text or not node.plain else "null"
    if isinstance(node, Sequence):
        return "[" + ", ".join(map(value_text, node.items[:20])) + ", …" * (len(node.items) > 20) + "]"
    for key in BINDING_KEYS:
        if text := text_at(node, key):
            return text
    return "{" + ", ".join(f"{key}: {value_text(item)}" for key, item in parts(node)) + "}" if node else ""


def first_input_text(step: Node, action: Action) -> str:
    """The first line of the first input after `run` or `PLUGIN:ACTION`, which tells steps without ids apart."""
    value, first = node_at(step, tuple(short_calls(step)[:1])), next(iter(action.input.names), None)
    if first and has_fields(value):
        value = node_at(value, (first,))
    if not value or is_empty(value) or not first or holds_secret(action.input.field(first)):
        return ""
    text = value_text(value).strip()
    line = text[:_LONGEST_DETAIL].partition("\n")[0]
    return line + " …" * (line != text)


def condition_text(node: Node, version: int) -> str:
    return _Shallow(version).conditions.read(node).text()


class StepReadings:
    """The steps of one draft, each read once. An edit leaves the nodes of all other steps the same objects."""

    def __init__(self) -> None:
        # By the identity of a node, which is kept so that no other can take that identity.
        self._known: dict[int, tuple[Node, Step]] = {}

    def of(self, nodes: Iterable[Node], version: int) -> list[Step]:
        known = self._known
        readings = [known.get(id(node)) or (node, as_step(node, version)) for node in nodes]
        self._known = {id(reading[0]): reading for reading in readings}
        return [step for _, step in readings]
