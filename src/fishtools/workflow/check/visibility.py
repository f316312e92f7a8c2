"""What a step may read, and the shape of each thing."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from attrs import frozen

from ...errors import Phrase, Problem, closest, did_you_mean, phrase, problem, suggest
from ...graphs import reachable
from ...schema.reading import describe_types
from ...schema.shape import ANY, Shape
from .source import Source

STEP_STATUS = Shape({"type": "string", "enum": ["succeeded", "failed", "skipped", "cancelled", "stopped"]})
RUN = Shape.of_fields(
    {
        "id": Shape.of_type("string"),
        "dir": Shape({"type": "string", "format": "path"}),
        "status": Shape(
            {"type": "string", "enum": ["running", "succeeded", "failed", "cancelled", "stopped"]}
        ),
    }
)
_INDEX = Shape.of_type("integer")


@frozen
class Finished:
    output: Shape
    # What gives the output, as messages name it.
    origin: str


@frozen
class _SiblingRead:
    sibling: str
    step: str
    line: int


class Group:
    """A parallel group being checked. Reads of siblings are judged together, so that this stays linear."""

    def __init__(self, depends_on: dict[str, tuple[str, ...]]) -> None:
        self.depends_on = depends_on
        self.child = ""
        self.reads: dict[str, list[_SiblingRead]] = {}

    def parents_of(self, child: str) -> tuple[str, ...]:
        return self.depends_on.get(child, ())

    def undeclared_reads(self, order: Iterable[str]) -> Iterator[tuple[str, _SiblingRead]]:
        distant = {}
        for child, reads in self.reads.items():
            parents = set(self.depends_on.get(child, ()))
            distant[child] = [read for read in reads if read.sibling not in parents]
        # Only siblings that are read from afar get a bit.
        wanted = dict.fromkeys(read.sibling for reads in distant.values() for read in reads)
        bits = {sibling: bit for bit, sibling in enumerate(wanted)}
        reached: dict[str, int] = {}
        for child in order:
            ancestors = 0
            for parent in self.depends_on[child]:
                ancestors |= reached.get(parent, 0)
            yield from (
                (child, read) for read in distant.get(child, ()) if not ancestors >> bits[read.sibling] & 1
            )
            reached[child] = ancestors | (1 << bits[child] if child in bits else 0)


class Visibility:
    def __init__(self, source: Source, inputs: Shape, parents: dict[str, str]) -> None:
        self._source = source
        self.inputs = inputs
        # Every step of the file, with the id of the group that holds it, or "".
        self._parents = parents
        self.finished: dict[str, Finished] = {}
        self.item: Shape | None = None
        self._groups: list[Group] = []

    @contextmanager
    def inner_list(self) -> Iterator[None]:
        """Steps that finish inside are out of sight afterwards."""
        count = len(self.finished)
        yield
        while len(self.finished) > count:
            self.finished.popitem()

    @contextmanager
    def among(self, group: Group) -> Iterator[None]:
        self._groups.append(group)
        yield
        self._groups.pop()

    def readable(self) -> dict[tuple[str, ...], Shape]:
        """The start of every path that can be read from here, for an editor to offer."""
        hidden: set[str] = set()
        for group in self._groups:
            ancestors = reachable([group.child], group.parents_of)
            hidden |= group.depends_on.keys() - set(ancestors)
        roots: dict[tuple[str, ...], Shape] = {("inputs",): self.inputs}
        if self.item is not None:
            roots |= {("item",): self.item, ("index",): _INDEX}
        for id, step in self.finished.items():
            if id not in hidden:
                roots |= {("steps", id, "output"): step.output, ("steps", id, "status"): STEP_STATUS}
        return roots | {("run",): RUN}

    def shape_of(self, path: tuple[str, ...], line: int) -> Shape | Problem:
        """The shape at a reference's path."""
        dotted = ".".join(path)
        match path:
            case ("inputs", *_):
                return _descend(self.inputs, path, 1, phrase("an input of this workflow"))
            case ("run", _, *_):
                return _descend(RUN, path, 1, phrase("a field of the run"))
            case ("item" | "index" as name, *_):
                if self.item is None:
                    return problem(
                        "reference.no-item",
                        '"{name}" has a value only in the "with" of a step that has foreach',
                        name=name,
                    )
                return _descend(self.item if name == "item" else _INDEX, path, 1, phrase("part of the item"))
            case ("steps", id, "output" | "status" as part, *_):
                if not isinstance(step := self._finished_step(id, line), Finished):
                    return step or ANY
                shape = step.output if part == "output" else STEP_STATUS
                return _descend(shape, path, 3, phrase("an output of {origin}", origin=step.origin))
            case ("steps", id, *rest):
                meant = closest(rest[0], ("output", "status")) if rest else None
                hint = did_you_mean(
                    ".".join(("steps", id, meant) if meant else ("steps", id, "output", *rest))
                )
                return problem(
                    "reference.not-output",
                    '"{path}" is not a step\'s output or status',
                    path=dotted,
                    hint=hint,
                )
        hint = suggest(path[0], ("inputs", "steps", "item", "index", "run.id", "run.dir", "run.status"))
        if path[0] in self._parents or path[0] in self.inputs.names:
            hint = did_you_mean(f"{'steps' if path[0] in self._parents else 'inputs'}.{dotted}")
        return problem(
            "reference.unknown", '"{path}" is not something that can be read', path=dotted, hint=hint
        )

    def _finished_step(self, id: str, line: int) -> Finished | Problem | None:
        """None for a sibling that has not been checked yet, which its group will report."""
        for group in self._groups:
            if id in group.depends_on and id != group.child:
                group.reads.setdefault(group.child, []).append(_SiblingRead(id, self._source.step, line))
                return self.finished.get(id)
        if id in self.finished:
            return self.finished[id]
        if id not in self._parents:
            return problem(
                "reference.no-step",
                'there is no step "{id}"',
                id=id,
                hint=suggest(id, reversed(self.finished), "steps."),
            )
        holders = [id]
        while holders[-1] and holders[-1] not in self.finished and len(holders) < 64:
            holders.append(self._parents.get(holders[-1], ""))
        if holders[-1] in self.finished:
            outer, *inner = reversed(holders)
            hint = phrase('Read it as "{path}".', path=f"steps.{outer}.output.{'.'.join(inner)}")
            return problem(
                "reference.inside", 'step "{id}" is inside "{outer}"', id=id, outer=outer, hint=hint
            )
        hint = phrase("A step sees the earlier steps of its own list and of the lists around it.")
        return problem("reference.unfinished", 'step "{id}" has not finished at this point', id=id, hint=hint)


def _descend(shape: Shape, path: tuple[str, ...], start: int, what: Phrase) -> Shape | Problem:
    for depth in range(start, len(path)):
        key, types = path[depth], shape.types
        if not shape.parts:
            return ANY
        if key.isdecimal() and len(key) < 10 and types and "array" in types:
            shape = shape.item(int(key))
        elif (types is None or "object" in types) and shape.allows(key, strict=True):
            shape = shape.field(key)
        else:
            hint = _field_hint(shape, key, ".".join(path[:depth]))
            return problem(
                "reference.no-field", '"{path}" is not {what}', path=".".join(path), what=what, hint=hint
            )
    return shape


def _field_hint(shape: Shape, key: str, place: str) -> Phrase:
    if needed := shape.keyword("x-needsInput", {}).get(key):
        return phrase('The step has that output only with the input "{name}".', name=needed)
    if shape.types is None or "object" in shape.types:
        return suggest(key, shape.names, f"{place}.") or phrase("{place} has no fields.", place=place)
    if "array" in shape.types:
        return phrase(
            '{place} is {kind}, so index it by number, as in "{place}.0".',
            place=place,
            kind=describe_types(shape),
        )
    return phrase("{place} is {kind}.", place=place, kind=describe_types(shape))
