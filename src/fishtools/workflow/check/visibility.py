"""What a step may read, and the shape of each thing."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from ...errors import suggest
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


class Finished(NamedTuple):
    output: Shape
    # What gives the output, as messages name it.
    origin: str


class _SiblingRead(NamedTuple):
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
    def inner_list(self, group: Group | None = None) -> Iterator[None]:
        """Steps that finish inside are out of sight afterwards."""
        count = len(self.finished)
        self._groups += [group] if group else []
        yield
        if group:
            self._groups.pop()
        while len(self.finished) > count:
            self.finished.popitem()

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

    def shape_of(self, path: tuple[str, ...], line: int) -> Shape:
        """The shape at a reference's path. After reporting a fault it is ANY, so that one fault is told once."""
        match path:
            case ("inputs", *_):
                return self._descend(self.inputs, path, 1, "an input of this workflow", line)
            case ("run", _, *_):
                return self._descend(RUN, path, 1, "a field of the run", line)
            case ("item" | "index" as name, *_):
                if self.item is not None:
                    return self._descend(
                        self.item if name == "item" else _INDEX, path, 1, "part of the item", line
                    )
                self._source.report(
                    line, f'"{name}" has a value only in the "with" of a step that has foreach'
                )
            case ("steps", id, "output" | "status" as part, *_):
                if step := self._finished_step(id, line):
                    shape = step.output if part == "output" else STEP_STATUS
                    return self._descend(shape, path, 3, f"an output of {step.origin}", line)
            case ("steps", id, *rest):
                hint = suggest(rest[0], ("output", "status"), f"steps.{id}.") if rest else ""
                hint = hint if "?" in hint else f'Did you mean "{".".join(("steps", id, "output", *rest))}"?'
                self._source.report(line, f'"{".".join(path)}" is not a step\'s output or status', hint)
            case _:
                hint = suggest(
                    path[0], ("inputs", "steps", "item", "index", "run.id", "run.dir", "run.status")
                )
                if path[0] in self._parents or path[0] in self.inputs.names:
                    hint = f'Did you mean "{"steps" if path[0] in self._parents else "inputs"}.{".".join(path)}"?'
                self._source.report(line, f'"{".".join(path)}" is not something that can be read', hint)
        return ANY

    def _finished_step(self, id: str, line: int) -> Finished | None:
        for group in self._groups:
            if id in group.depends_on and id != group.child:
                group.reads.setdefault(group.child, []).append(_SiblingRead(id, self._source.step, line))
                return self.finished.get(id)
        if id in self.finished:
            return self.finished[id]
        if id not in self._parents:
            self._source.report(
                line, f'there is no step "{id}"', suggest(id, reversed(self.finished), "steps.")
            )
            return None
        holders = [id]
        while holders[-1] and holders[-1] not in self.finished and len(holders) < 64:
            holders.append(self._parents.get(holders[-1], ""))
        if holders[-1] in self.finished:
            outer, *inner = reversed(holders)
            hint = f'Read it as "steps.{outer}.output.{".".join(inner)}".'
            self._source.report(line, f'step "{id}" is inside "{outer}"', hint)
        else:
            hint = "A step sees the earlier steps of its own list and of the lists around it."
            self._source.report(line, f'step "{id}" has not finished at this point', hint)
        return None

    def _descend(self, shape: Shape, path: tuple[str, ...], start: int, what: str, line: int) -> Shape:
        for depth in range(start, len(path)):
            key, types = path[depth], shape.types
            if not shape.parts:
                return ANY
            if key.isdecimal() and len(key) < 10 and types and "array" in types:
                shape = shape.item(int(key))
            elif (types is None or "object" in types) and shape.allows(key, strict=True):
                shape = shape.field(key)
            else:
                place = ".".join(path[:depth])
                if types is None or "object" in types:
                    hint = suggest(key, shape.names, f"{place}.") or f"{place} has no fields."
                    if needed := shape.keyword("x-needsInput", {}).get(key):
                        hint = f'The step has that output only with the input "{needed}".'
                else:
                    example = f', so index it by number, as in "{place}.0"' if "array" in types else ""
                    hint = f"{place} is {describe_types(shape)}{example}."
                self._source.report(line, f'"{".".join(path)}" is not {what}', hint)
                return ANY
        return shape
