"""The output of a step that holds other calls."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from attrs import evolve

from ...values import JsonObject
from .outcome import Outcome
from .plan import Call, Step


def forget_children(call: Call, children: Iterable[Step]) -> None:
    """What an earlier attempt of a group gave must not pass for this one's."""
    for child in children:
        call.names["steps"].pop(child.id, None)


def outputs_of(call: Call, children: Iterable[Step]) -> JsonObject:
    states = ((child.id, call.names["steps"].get(child.id, ())) for child in children if child.is_named)
    return {id: state["output"] for id, state in states if "output" in state}


def with_output(call: Call, ending: Outcome | None, output: Any) -> Outcome:
    """A group or a foreach that is allowed to fail keeps what its other calls gave."""
    if ending is None:
        return Outcome("succeeded", output)
    return evolve(ending, output=output) if ending.status == "failed" and call.may_fail() else ending
