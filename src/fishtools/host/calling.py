"""One call of an action, with its services."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from contextvars import Context, copy_context
from typing import TYPE_CHECKING, Any

from ..cancellation import Cancel, Grace, Interrupted, supervise
from ..values import JsonObject
from .loaded import Arguments, Function

if TYPE_CHECKING:
    from .activation import ScopeOutcome
    from .scope import ServiceScope


def services_for(function: Function, inputs: JsonObject) -> dict[str, str]:
    """The service that each parameter needs in this call."""
    return {
        name: need.service
        for name, need in function.injected.items()
        if not need.when or inputs.get(need.when)
    }


def call(
    function: Function,
    arguments: Arguments,
    cancel: Cancel,
    grace: Grace,
    interrupting: Callable[[], None],
    context: Context,
) -> Awaitable[Any]:
    if function.is_async:
        return supervise(function.call(**arguments), context, cancel, grace, interrupting)
    from .threads import call_in_thread

    return supervise(call_in_thread(function.call, arguments), context, cancel, grace, interrupting)


async def call_with_services(
    function: Function,
    arguments: Arguments,
    services: dict[str, str],
    scope: ServiceScope,
    cancel: Cancel,
    grace: Grace,
    interrupting: Callable[[], None],
    context: Context | None = None,
) -> Any:
    """`scope` is the call's own, and is closed here. If a service breaks, the call fails with its reason."""
    from .scope import ServiceHold, failure_of

    result, error, broken = None, None, None
    with cancel.child() as own:
        hold = ServiceHold(scope, services.values(), own)
        try:
            await hold.ready()
            given = {name: scope.value(service) for name, service in services.items()}
            result = await call(
                function, arguments | given, own, grace, interrupting, context or copy_context()
            )
        except BaseException as raised:
            error = raised
            broken = hold.broken if isinstance(raised, Interrupted) and not raised.abandoned else None
        hold.release()
    if broken:
        error = await failure_of(broken)
    outcome: ScopeOutcome = (
        "cancelled" if isinstance(error, Interrupted) else "failed" if error else "succeeded"
    )
    cleanup_errors = await scope.close(outcome)
    if isinstance(error, Interrupted) and cleanup_errors:
        error.error = error.error or cleanup_errors[0]
    if error or cleanup_errors:
        raise error or cleanup_errors[0]
    return result
