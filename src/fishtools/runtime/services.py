"""The services that a process keeps between runs, for a project's runtime and for a worker alike."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, Protocol

from ..host.importing import load_secrets
from ..records.masking import Masker
from .plugin_set import LoadedPlugins

if TYPE_CHECKING:
    from ..host.activation import Activation
    from ..host.containers import Containers
    from ..host.scope import ServiceScope


_REMEMBERED_SECRETS = 1000


class ServiceUser(Protocol):
    """A run, as the services see it."""

    @property
    def masker(self) -> Masker: ...

    def uses(self, service: str) -> bool: ...

    def service_changed(self, activation: Activation) -> None: ...


def keep_load_secrets(plugins: LoadedPlugins) -> None:
    """Mask the secrets that plugins' own code made while it was loaded."""
    plugins.masker.add([*load_secrets, *(plugin.secrets for plugin in list(plugins.loaded.values()))])


class ServiceHost:
    """`objects` stand for services. `on_change` hears of each new state, and whether a run was told of it.

    The containers are made at their first use, which a run of plain actions and locks never comes to.
    """

    def __init__(
        self,
        runs: Mapping[str, ServiceUser],
        objects: Mapping[str, object],
        on_change: Callable[[Activation, bool], None] = lambda activation, told: None,
    ) -> None:
        self._runs = runs
        self._objects = objects
        self._on_change = on_change
        self._plugins: LoadedPlugins | None = None
        self._containers: Containers | None = None
        self._residents: ServiceScope | None = None
        self._scope: ServiceScope | None = None
        self._past: list[Masker] = []

    @property
    def containers(self) -> Containers:
        if self._containers is None:
            from .containers import new_containers

            self._containers = new_containers(self._objects)
            self._configure()
        return self._containers

    @property
    def has_containers(self) -> bool:
        return self._containers is not None

    def may_override(self, service: str) -> bool:
        return self.has_containers or service in self._objects

    def use(self, plugins: LoadedPlugins) -> None:
        """Start services from these plugins. Of the earlier ones' services, only residents may be up."""
        self._plugins, self._scope = plugins, None
        if self._residents:
            self._residents.plugins = plugins
        self._configure()

    def _configure(self) -> None:
        if self._containers and self._plugins:
            timeouts = self._plugins.timeouts
            deadlines = {"service_start": timeouts.service_start, "service_dispose": timeouts.service_dispose}
            config: Any = self._containers.app.providers["config"]
            config.from_dict({"timeouts": deadlines})

    def app_scope(self) -> ServiceScope:
        assert self._plugins
        # A host also starts services outside any run.
        keep_load_secrets(self._plugins)
        if self._scope is None:
            from ..host.scope import ServiceScope

            self._residents = self._residents or ServiceScope(
                "resident", {}, self, self._plugins, self._changed, self._keep_secret
            )
            self._scope = self._residents.child("app", self._changed, self._keep_secret)
        return self._scope

    @property
    def is_up(self) -> bool:
        """Whether any app service is. Residents hold nothing up."""
        return bool(self._scope and self._scope.is_up)

    async def dispose(self, *, residents: bool = False) -> list[Exception]:
        """Dispose the services, and return what went wrong. They can start again afterwards."""
        errors: list[Exception] = []
        for scope in filter(None, (self._scope, self._residents if residents else None)):
            errors += await scope.close("succeeded")
            scope.reopen()
        return errors

    def mask(self, text: str) -> str:
        """Mask every secret that this host knows, for text that belongs to no one run."""
        for masker in self.maskers():
            text = masker.text(text)
        return text

    def maskers(self) -> list[Masker]:
        """The maskers of the live runs, of the plugins, and of the last secrets of runs that have ended."""
        return [*self._live_maskers(), *self._past]

    def remember_secrets(self, run: ServiceUser) -> None:
        """A plugin may print a run's secret after the run, from a thread, a log's buffer or an exit handler."""
        if run.masker.active:
            if not self._past or len(self._past[-1].secrets) > _REMEMBERED_SECRETS:
                self._past = [*self._past[-1:], Masker()]
            self._past[-1].add(list(run.masker.secrets))

    def _live_maskers(self) -> list[Masker]:
        of_runs = [run.masker for run in list(self._runs.values())]
        return [*of_runs, self._plugins.masker] if self._plugins else of_runs

    def _keep_secret(self, secret: Any) -> None:
        # The plugins' masker first, since a run that is being prepared copies it.
        for masker in reversed(self._live_maskers()):
            masker.add(secret)

    def _changed(self, activation: Activation) -> None:
        users = [run for run in self._runs.values() if run.uses(activation.service.name)]
        self._on_change(activation, bool(users))
        for run in users:
            run.service_changed(activation)
