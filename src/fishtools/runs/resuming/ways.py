"""The ways to resume a run, and the refusal that offers those which would be accepted."""

from __future__ import annotations

import shlex
from collections.abc import Iterable, Sequence
from typing import TypedDict

import attrs

from fishtools_sdk.words import listed, sentences

from ...errors import Phrase, Problem, Refused, phrase
from ...values import JsonObject

# Each item of a foreach may have the same problem.
_MOST_PROBLEMS = 20

WayJson = TypedDict(
    "WayJson",
    {
        "from": list[str],
        "keep": bool,
        "again": bool,
        "failed": bool,
        "purpose": str,
        "options": str,
        "effect": str,
    },
)


@attrs.frozen
class Way:
    start_at: tuple[str, ...] = ()
    keep: bool = False
    again: bool = False
    failed: bool = False
    # Why a user would choose this way.
    purpose: str = phrase("To go on from here")

    @property
    def options(self) -> list[str]:
        starts = (word for start in self.start_at for word in ("--from", start))
        return [*starts, *["--failed"] * self.failed, *["--keep"] * self.keep, *["--again"] * self.again]

    @property
    def effect(self) -> Phrase:
        """What `options` says, in words."""
        parts = {
            phrase("Run again from {steps}", steps=listed(self.start_at)): self.start_at,
            phrase("Repeat the failures that were tolerated"): self.failed,
            phrase("Keep the other finished steps"): self.keep and self.start_at,
            phrase("Keep the finished steps"): self.keep and not self.start_at,
            phrase("Resume it a second time"): self.again,
        }
        return sentences(*(part for part, applies in parts.items() if applies))

    def as_json(self) -> WayJson:
        return {
            "from": list(self.start_at),
            "keep": self.keep,
            "again": self.again,
            "failed": self.failed,
            "purpose": self.purpose,
            "options": shlex.join(self.options),
            "effect": self.effect,
        }


class ResumeRefused(Refused):
    """`reasons` are its problems without the hint that lists its `ways`."""

    def __init__(
        self, reasons: Iterable[Problem], ways: Sequence[Way], *, names_options: bool = True
    ) -> None:
        self.reasons = list({str(reason): reason for reason in reasons}.values())[:_MOST_PROBLEMS]
        self.ways = ways
        *first, last = self.reasons
        advice = last.advice
        for way in ways if names_options else ():
            offer = phrase("{purpose}, give {options}", purpose=way.purpose, options=shlex.join(way.options))
            advice = phrase("{earlier}\n    {offer}", earlier=advice, offer=offer) if advice else offer
        super().__init__(*first, attrs.evolve(last, advice=advice))

    def for_workbench(self) -> ResumeRefused:
        """A workbench offers the ways as choices."""
        return ResumeRefused(
            (reason.for_workbench() for reason in self.reasons), self.ways, names_options=False
        )

    def as_json(self) -> JsonObject:
        return super().as_json() | {"ways": [way.as_json() for way in self.ways]}
