"""One call of an action, with its services."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ..cancellation import Cancel, Grace, Interrupted, supervise
from .loaded import Function

if TYPE_CHECKING:
    from .activation import ScopeOutcome
    from .scope import ServiceScope


def services_for(function: Function, inputs: dict[str, Any]) -> dict[str, str]:
    """The service that each parameter needs in this call."""
    return {
        name: need.service
        for name, need in function.injected.items()
        if not need.when or inputs.get(need.when)
    }


async def call(
    function: Function,
    arguments: dict[str, Any],
    cancel: Cancel,
    grace: Grace,
    interrupting: Callable[[], None],
) -> Any:
    if function.never_waits:
        return await function.call(**arguments)
    if function.is_async:
        return await supervise(function.call(**arguments), cancel, grace, interrupting)
    from .threads import call_in_thread

    return await supervise(call_in_thread(function.call, arguments), cancel, grace, interrupting)


async def call_with_services(
    function: Function,
    arguments: dict[str, Any],
    services: dict[str, str],
    scope: ServiceScope,
    cancel: Cancel,
    grace: Grace,
    interrupting: Callable[[], None],
) -> Any:
    """`scope` is the call's own, and is closed here. If a service breaks, the call fails with its reason."""
    from .scope import Lease, failure_of

    result, error, broken = None, None, None
    with cancel.child() as own:
        lease = Lease(scope, services.values(), own)
        try:
            await lease.ready()
            given = {name: scope.value(service) for name, service in services.items()}
            result = await call(function, arguments | given, own, grace, interrupting)
        except BaseException as raised:
            error = raised
            broken = lease.broken if isinstance(raised, Interrupted) and not raised.abandoned else None
        lease.release()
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
