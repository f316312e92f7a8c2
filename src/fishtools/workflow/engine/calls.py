"""The border between the engine and an action: what crosses it is copied and validated."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any, Protocol

from attrs import define, evolve

from fishtools_sdk import ActionError
from fishtools_sdk.words import phrase

from ...cancellation import Cancel, Interrupted
from ...errors import Failure
from ...events import CallId, Event, RunError, Traces
from ...large_values import LargeValues
from ...manifest import Action
from ...values import JsonObject, plain
from ..language.outcome import Outcome, as_output
from ..language.plan import Work

if TYPE_CHECKING:
    from .handover import Handover


@define(eq=False, repr=False)
class Returned:
    """How a plugin's function ended: with a value, or with an error, which is Interrupted if it was cancelled."""

    value: Any
    error: BaseException | None
    traces: Traces | None


class Actions(Protocol):
    def action(self, name: str) -> Action: ...

    async def call(self, action: Action, inputs: JsonObject, id: CallId, cancel: Cancel) -> Returned: ...

    async def hand_over(self, call: Handover) -> Outcome: ...

    def hold(
        self, service: str, options: Any, id: CallId, cancel: Cancel, work: Work
    ) -> Awaitable[Outcome]: ...


class Secrets(Protocol):
    """The secrets that a run knows."""

    active: bool
    large: LargeValues

    def add(self, value: Any) -> None: ...

    def data(self, value: Any, path: str, altered: list[str]) -> Any:
        """A masked copy. The places that held a secret are added to `altered`."""


class Recorder(Protocol):
    @property
    def masker(self) -> Secrets: ...

    def emit(self, event: Event) -> None: ...

    def keep_secret(self, value: Any) -> None: ...


def outcome_of(
    returned: Returned, action: Action, path: str, find_secrets: Callable[..., object], large: LargeValues
) -> Outcome:
    error, traces = returned.error, returned.traces
    if error is None:
        try:
            outcome = Outcome("succeeded", _output_of(action, returned.value, find_secrets, large))
            outcome.traces = traces
            return outcome
        except Exception as fault:
            error = fault
    if isinstance(error, Interrupted):
        abandoned = phrase(
            "The call did not end within the grace period. It was abandoned, and may still be running"
        )
        cause = Failure(abandoned) if error.abandoned else error.error
        return Outcome(
            "cancelled", error=RunError.of(cause, path, action.id) if cause else None, traces=traces
        )
    described, output = RunError.of(error, path, action.id), None
    if isinstance(error, ActionError) and error.output is not None:
        try:
            output = _output_of(action, error.output, find_secrets, large)
        except Failure as fault:
            described = evolve(
                described,
                message=phrase(
                    "{message}. Its output is not kept: {fault}", message=described.message, fault=fault
                ),
            )
    return Outcome("failed", output, described, traces=traces)


def _output_of(
    action: Action, returned: Any, find_secrets: Callable[..., object], large: LargeValues
) -> JsonObject:
    output, shape = as_output(returned, large), action.output
    if action.returns_secrets:
        find_secrets(output, shape)
    # Where the schema asks for a number, the text that stands for a NaN or an infinity will do.
    if shape.mismatch(output) and (
        mismatch := shape.mismatch(plain({} if returned is None else returned, float))
    ):
        raise Failure(mismatch.at(phrase("The output")))
    return output
