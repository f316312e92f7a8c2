"""The services of one lifetime: the residents, the application, one run or one call.

dependency-injector holds a slot for each service and builds each provider's arguments from those slots.
Its providers stay synchronous: its own async resources neither roll back nor dispose in one task.
"""

from __future__ import annotations

import asyncio
from collections.abc import AsyncGenerator, Callable, Iterable, Mapping
from typing import Any, Protocol

from dependency_injector import containers, providers

from ..cancellation import Cancel, Interrupted, Waker, settle
from ..manifest import Service
from ..project import Timeouts
from .activation import Activation, ScopeOutcome, ServiceFailed
from .loaded import Function


class Providers(Protocol):
    """The loaded plugins, as a scope sees them."""

    @property
    def timeouts(self) -> Timeouts: ...

    def service(self, name: str) -> Service: ...

    def provider(self, name: str) -> Function: ...


class ServiceScope:
    """`given` are objects that stand for services and have no lifecycle: the application, and fakes."""

    def __init__(
        self,
        kind: str,
        parent: ServiceScope | None,
        plugins: Providers,
        changed: Callable[[Activation], None],
        keep_secret: Callable[[Any], None],
        given: Mapping[str, object] | None = None,
    ) -> None:
        self.kind = kind
        self.parent = parent
        self.plugins = plugins
        self._changed = changed
        self.keep_secret = keep_secret
        self.outcome: ScopeOutcome | None = None
        self.activations: dict[str, Activation] = {}
        self._live: set[Activation] = set()
        self._container = containers.DynamicContainer()
        self._given: set[str] = set(given or ())
        for name, value in (given or {}).items():
            self.fill_slot(name, value)

    @property
    def timeouts(self) -> Timeouts:
        return self.plugins.timeouts

    @property
    def is_up(self) -> bool:
        return bool(self._live)

    def child(
        self, kind: str, changed: Callable[[Activation], None], keep_secret: Callable[[Any], None]
    ) -> ServiceScope:
        return ServiceScope(kind, self, self.plugins, changed, keep_secret)

    def changed(self, activation: Activation) -> None:
        if activation.state in ("stopped", "failed"):
            self._live.discard(activation)
        # Services that are disposed later must not commit after this one has failed.
        if activation.dispose_error and self.outcome and self.kind in ("run", "step"):
            self.outcome = "failed"
        self._changed(activation)

    def _home(self, name: str) -> ServiceScope:
        chain = [self]
        while chain[-1].parent:
            chain.append(chain[-1].parent)
        if name in chain[-1]._given:
            return chain[-1]
        kind = self.plugins.service(name).scope
        return next(scope for scope in chain if scope.kind == kind)

    def _slot(self, name: str) -> providers.Dependency[Any]:
        # The prefix keeps a service called "providers" from replacing the container's own attribute.
        key = f"service_{name}"
        if key not in self._container.providers:
            self._container.set_provider(key, providers.Dependency())
        slot: Any = self._container.providers[key]
        return slot  # type: ignore[no-any-return]

    def fill_slot(self, name: str, value: object) -> None:
        self._slot(name).override(providers.Object(_Boxed(value)))

    def empty_slot(self, name: str) -> None:
        self._slot(name).reset_override()

    def value(self, name: str) -> Any:
        return self._home(name)._slot(name)().value

    def create_provider(self, activation: Activation) -> AsyncGenerator[Any, None]:
        function = self.plugins.provider(activation.service.name)
        supplied = {"config": function.plugin.config, "scope": activation}
        arguments = {
            name: providers.Object(_Boxed(supplied[role])) for name, role in function.supplied.items()
        }
        slots = {
            name: self._home(need.service)._slot(need.service) for name, need in function.injected.items()
        }
        boxes = providers.Dict({**arguments, **slots})()
        generator: AsyncGenerator[Any, None] = function.call(
            **{name: box.value for name, box in boxes.items()}
        )
        return generator

    def activate(self, name: str) -> Activation | None:
        """The service's current activation, begun if there is none. None for a given object."""
        home = self._home(name)
        if name in home._given:
            return None
        current = home.activations.get(name)
        if current is None or current.ending:
            # A run service that crashed never restarts: its work so far is gone.
            if current and current.was_ready and home.kind == "run" and current.culprit:
                return current
            previous = current if current in home._live else None
            current = home.activations[name] = Activation(home, self.plugins.service(name), previous)
            home._live.add(current)
            if home.outcome:
                current.stop(home.outcome)
            home.changed(current)
        return current

    async def close(self, outcome: ScopeOutcome) -> list[ServiceFailed]:
        """Dispose everything, consumers first and past any errors, and return those errors."""
        self.outcome = outcome
        errors: list[ServiceFailed] = []
        while live := list(self._live):
            for activation in live:
                activation.stop(outcome)
            await settle(*(activation.ended.future for activation in live))
            for activation in live:
                crash = activation.error if activation.was_ready else None
                errors += filter(None, (crash, activation.dispose_error))
        return errors

    def reopen(self) -> None:
        self.outcome = None


class _Boxed:
    """dependency-injector would await a service that is a future, and call one that is a provider."""

    __slots__ = ("value",)

    def __init__(self, value: object) -> None:
        self.value = value


class Lease:
    """One call's hold on its services. If one of them breaks, `cancel` is requested."""

    def __init__(self, scope: ServiceScope, names: Iterable[str], cancel: Cancel) -> None:
        self._cancel = cancel
        self.activations = [activation for name in names if (activation := scope.activate(name))]
        for activation in self.activations:
            activation.wanted = True
            activation.users.add(cancel.request)

    async def ready(self) -> None:
        """Wait for the starts. Giving up does not disturb them, or anyone else who waits."""
        while not self._cancel.requested and not self.broken:
            starting = [
                activation.settled.future for activation in self.activations if activation.state != "ready"
            ]
            if not starting:
                return
            woken = Waker()
            self._cancel.listen(woken)
            await asyncio.wait([*starting, woken.future], return_when=asyncio.FIRST_COMPLETED)
            self._cancel.forget(woken)
        raise Interrupted

    @property
    def broken(self) -> Activation | None:
        return next((activation for activation in self.activations if activation.ending), None)

    def release(self) -> None:
        for activation in self.activations:
            activation.release(self._cancel.request)


async def failure_of(activation: Activation) -> ServiceFailed:
    """Call this with no lease held: a broken service ends only after its users have let go."""
    await settle((activation.culprit or activation).ended.future)
    return activation.failure
