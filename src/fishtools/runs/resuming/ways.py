"""The ways to resume a run, and the refusal that offers those which would be accepted."""

from __future__ import annotations

import shlex
from collections.abc import Iterable, Sequence
from typing import Any

import attrs

from ...errors import Phrase, Problem, Refused

# Each item of a foreach may have the same one.
_MOST_PROBLEMS = 20


@attrs.frozen
class Way:
    start_at: tuple[str, ...] = ()
    keep: bool = False
    again: bool = False
    # Why one would choose it.
    purpose: str = "To go on from here"

    @property
    def options(self) -> list[str]:
        starts = (word for start in self.start_at for word in ("--from", start))
        return [*starts, *["--keep"] * self.keep, *["--again"] * self.again]

    def as_json(self) -> dict[str, Any]:
        given = {"from": list(self.start_at), "keep": self.keep, "again": self.again}
        return given | {"purpose": self.purpose, "options": shlex.join(self.options)}


class ResumeRefused(Refused):
    """`reasons` are its problems without the hint that lists its `ways`."""

    def __init__(self, reasons: Iterable[Problem], ways: Sequence[Way]) -> None:
        self.reasons = list(dict.fromkeys(reasons))[:_MOST_PROBLEMS]
        self.ways = ways
        *first, last = self.reasons
        hints = [last.hint, *(f"{way.purpose}, give {shlex.join(way.options)}" for way in ways)]
        super().__init__(*first, attrs.evolve(last, advice=Phrase("\n    ".join(filter(None, hints)))))

    def as_json(self) -> dict[str, Any]:
        return super().as_json() | {"ways": [way.as_json() for way in self.ways]}
