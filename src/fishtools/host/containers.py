"""A host's three dependency-injector containers, and the slot that each service has in one of them.

Every provider is synchronous: the library's async resources neither roll back nor dispose in one task.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from dependency_injector import providers
from dependency_injector.containers import Container

from ..errors import refusal, suggest

# Without it, a service called "providers" would replace the container's own attribute.
_PREFIX = "service:"


class Containers:
    """`app` is the host's own. Each run gets a copy of `run`, and each call one of `step`, overrides included."""

    def __init__(self, app: Container, run: Container, step: Container) -> None:
        self.app = app
        self.run = run
        self.step = step
        self._by_scope = {"resident": app, "app": app, "run": run, "step": step}

    def service(self, name: str) -> providers.Provider[Any]:
        """A service's slot. While it is overridden, the service's own provider does not start."""
        slots = {
            key.removeprefix(_PREFIX): provider
            for container in (self.app, self.run, self.step)
            for key, provider in container.providers.items()
            if key.startswith(_PREFIX)
        }
        if name not in slots:
            raise refusal(
                "container.unknown-service",
                'No container has the service "{name}"',
                name=name,
                hint=suggest(name, slots),
            )
        return slots[name]

    def declare(self, name: str, scope: str) -> None:
        if not self.stand_in(name):
            slot(self._by_scope[scope], name)

    def stand_in(self, name: str) -> providers.Provider[Any] | None:
        """An overridden slot of the app container, which counts whatever the service's scope, if it has one."""
        found = self.app.providers.get(_PREFIX + name)
        return found if found and found.overridden else None

    def for_scope(self, scope: str) -> Container:
        container = self._by_scope[scope]
        return container if container is self.app else providers.deepcopy(container)


def slot(container: Container, name: str) -> Any:
    """A `Dependency` whose default is the live service, so that an override wins over it."""
    key = _PREFIX + name
    if key not in container.providers:
        container.set_provider(key, providers.Dependency())
    found = container.providers[key]
    found.disable_async_mode()
    return found


def constant(value: object) -> providers.Object[Any]:
    """In async mode, the library would await a value that is a future."""
    provider = providers.Object(value)
    provider.disable_async_mode()
    return provider


def call_injected(function: Callable[..., Any], arguments: Mapping[str, providers.Provider[Any]]) -> Any:
    call = providers.Callable(function)
    call.set_kwargs(**arguments)
    call.disable_async_mode()
    return call()
