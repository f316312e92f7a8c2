"""What the engine gives to the service that makes a call on another machine."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from attrs import frozen

from ...cancellation import Cancel
from ...events import CallId
from ...values import JsonObject
from ..language.outcome import Outcome
from ..language.plan import SecretSources, Step, Wanted
from ..language.templates import Names


@frozen(eq=False, repr=False, slots=False)
class Handover:
    """One call of a step that has `runOn`."""

    step: Step
    service: str
    inputs: JsonObject
    options: Any
    id: CallId
    run: JsonObject
    # The calls inside it that an earlier run has finished.
    reused: dict[str, Outcome]
    # A sub-workflow's `secrets`, with the outputs that this step takes as secrets.
    secret_sources: SecretSources
    cancel: Cancel
    force: Cancel
    # Fails the whole run.
    abort: Callable[[BaseException], None]
    # Takes the path of a call that may still be running.
    abandon: Callable[[str], None]
    # The engine's `facts`.
    facts: Names
    # What `StepCache.order_for` has given.
    cache: Any = None
    # What the worker must hold meanwhile, and the turns here that the call runs inside.
    holds: Wanted = ()
    turns: str = ""
