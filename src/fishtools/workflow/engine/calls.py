"""The border between the engine and an action: what crosses it is copied and validated."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

from ...cancellation import Cancel
from ...errors import Failure, suggest
from ...manifest import Action
from ...schema.shape import Shape
from ...values import MAX_BYTES, NotJson, dump, plain
from ..language.outcome import Outcome
from ..language.plan import Step


class Handover(NamedTuple):
    """One call of a step that has `runOn`."""

    step: Step
    inputs: dict[str, Any]
    options: Any
    about: dict[str, Any]
    run: dict[str, str]
    # The calls inside it that an earlier run has finished.
    reused: dict[str, Outcome]
    # A sub-workflow's `secrets`, with the outputs that this step takes as secrets.
    secret_sources: dict[str, list[tuple[str, ...]]]
    cancel: Cancel
    force: Cancel
    # Fails the whole run.
    abort: Callable[[BaseException], None]
    # Takes the path of a call that may still be running.
    abandon: Callable[[str], None]


class Actions(Protocol):
    def action(self, name: str) -> Action: ...

    async def call(
        self, action: Action, inputs: dict[str, Any], about: dict[str, Any], cancel: Cancel
    ) -> Any:
        """Call an action, or raise Interrupted. `about` holds the fields of its events, and may be added to."""

    async def hand_over(self, call: Handover) -> Outcome: ...


class Recorder(Protocol):
    def emit(self, type: str, fields: dict[str, Any]) -> None: ...

    def keep_secret(self, value: Any) -> None: ...


def check_inputs(inputs: Any, shape: Shape) -> None:
    if type(inputs) is dict:
        for name in inputs:
            if name not in shape.names and not shape.allows(name, strict=True):
                raise Failure(f'The input "{name}" is not known. {suggest(name, shape.names)}'.strip())
    if mismatch := shape.mismatch(inputs):
        raise Failure(mismatch.at("The input"))


def as_output(returned: Any) -> dict[str, Any]:
    """What a call gave, as JSON data of its own, within the limit."""
    try:
        output = plain({} if returned is None else returned, json.dumps)
    except NotJson as error:
        raise Failure(error.at("The output")) from None
    if type(output) is not dict:
        raise Failure(f"The output must be a mapping or None, not a {type(returned).__name__}")
    if len(dump(output)) > MAX_BYTES:
        raise Failure("The output is over the limit of 16 MiB of JSON. Pass large data by path")
    return output


def check_output(output: dict[str, Any], returned: Any, shape: Shape) -> None:
    """Where the schema asks for a number, the text that stands for a NaN or an infinity will do."""
    if shape.mismatch(output) and (
        mismatch := shape.mismatch(plain({} if returned is None else returned, float))
    ):
        raise Failure(mismatch.at("The output"))
