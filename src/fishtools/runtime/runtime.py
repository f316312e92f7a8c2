"""What is alive in this process: the current plugin set, its services, and the runs that use them."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, TypeVar

from fishtools_sdk.words import clauses

from ..cache import digest
from ..cancellation import Waker, settle
from ..errors import CleanupFailed, Refused, phrase, refusal
from ..install.catalog import Catalog
from ..install.layers import file_layer, project_layers, read_secrets
from ..locks import is_locked
from ..manifest import APP_SERVICE
from ..project import Project
from ..records.masking import Masker
from ..records.record import Record
from .channel import ControlChannel
from .plugin_set import PluginSet
from .presence import Presence
from .services import ServiceHost, ServiceUser
from .states import ServiceStates

if TYPE_CHECKING:
    from ..host.activation import Activation
    from ..host.containers import Containers
    from ..workflow.language.plan import Plan
    from .status_json import RunStatus

T = TypeVar("T")


def closed_refusal() -> Refused:
    return refusal("project.closed", "The project is closed")


def _why_kept(old: PluginSet, new: PluginSet) -> str | None:
    """A host keeps its plugins when an edit breaks one that it has loaded."""
    faults = {} if new is old else new.catalog.faults
    if (broken := next((plugin for plugin in list(old.loaded) if plugin in faults), None)) is None:
        return None
    return phrase(
        "Still using the plugins as they were, because {plugin} is unavailable: {reason}",
        plugin=broken,
        reason=faults[broken][0],
    )


class LiveRun(ServiceUser, Protocol):
    """A run in flight in this process."""

    id: str
    workflow: str
    record: Record
    plan: Plan

    @property
    def cancelled(self) -> bool: ...

    @property
    def has_abandoned_call(self) -> bool: ...

    @property
    def done(self) -> bool: ...

    def cancel(self) -> None: ...

    def cancel_once(self) -> None: ...

    def interrupt(self) -> None: ...

    async def wait(self) -> object: ...


class Runtime:
    """`objects` stand for services. A `one_shot` host runs once, and then ends."""

    def __init__(
        self, project: Project, config: Path | None, objects: Mapping[str, object], *, one_shot: bool
    ) -> None:
        self.project = project
        self.presence = Presence(project)
        self.channel = ControlChannel()
        self.one_shot = one_shot
        self.runs: dict[str, LiveRun] = {}
        self.closed = False
        self.notices: list[str] = []
        self.plugins: PluginSet | None = None
        self.config = config
        # Whether a run was cancelled or a call abandoned, so that what a plugin had started may still be running.
        self.has_cut_work_short = False
        # Hears of each run's masker before the run begins.
        self.on_new_masker: Callable[[Masker], object] = lambda masker: None
        self.services = ServiceHost(self.runs, objects, self._changed)
        self._faked = objects.keys() - {APP_SERVICE}
        # Runs that are in flight or being prepared, by ticket.
        self._admitted: dict[str, str] = {}
        # The runs that use the current plugin set.
        self._holding: set[str] = set()
        self._drained: Waker | None = None
        self._transition = asyncio.Lock()
        self.states = ServiceStates(self.publish, self.mask)
        self._closing: asyncio.Task[list[Exception]] | None = None

    def read_plugins(self) -> PluginSet:
        """The plugins as the files describe them. Returns the current set if nothing has changed."""
        content, secrets = self.project.read_file(), read_secrets(self.project)
        settings = self.project.settings(content)
        catalog = Catalog(self.project, settings, self._faked)
        layers = project_layers(self.project, settings, secrets)
        if self.config:
            layers.append(file_layer(self.config, str(self.config), catalog.ids()))
        key = digest(catalog.key, content, repr(layers[1:]))
        return self.plugins if self.plugins and self.plugins.key == key else PluginSet(catalog, layers, key)

    def runnable_plugins(self) -> PluginSet:
        """The set that a run would get: that of the files, unless they break a plugin which is loaded."""
        old, new = self.plugins, self.read_plugins()
        return old if old and _why_kept(old, new) else new

    def plugin_notices(self) -> list[str]:
        """Why this host, or another, does not run the plugins as the files describe them."""
        from ..install.activating import restart_notices

        new = self.read_plugins()
        kept = _why_kept(self.plugins, new) if self.plugins else None
        try:
            of_libraries = restart_notices(new.catalog.store, new.catalog.lock)
        except Refused as damaged:
            of_libraries = [str(damaged)]
        return [*filter(None, [kept]), *of_libraries]

    async def offload(self, work: Callable[[], T]) -> T:
        """Do blocking work without stalling a long-lived host's other runs and its screen."""
        if self.one_shot:
            return work()
        import anyio.to_thread

        return await anyio.to_thread.run_sync(work)

    async def admit(self, ticket: str, what: str) -> PluginSet:
        """Count a run as in flight until `dismiss`, and return the plugin set that it will use."""
        while True:
            if self.closed:
                raise closed_refusal()
            self._admitted[ticket] = what
            self.publish()
            if self.presence.in_maintenance:
                self.dismiss(ticket)
                raise self.presence.maintenance_refusal()
            if not is_locked(self.presence.switch_lock):
                break
            self.dismiss(ticket)
            await asyncio.sleep(0.02)
        try:
            async with self._transition:
                # Runs that share services must share one set, so a change waits for a quiet moment.
                if self.plugins is None or not self._holding:
                    await self._refresh()
                self._holding.add(ticket)
        except BaseException:
            self.dismiss(ticket)
            raise
        assert self.plugins
        return self.plugins

    def dismiss(self, ticket: str) -> None:
        self._admitted.pop(ticket, None)
        self._holding.discard(ticket)
        if run := self.runs.get(ticket):
            self.services.remember_secrets(run)
            self.has_cut_work_short |= run.cancelled or run.has_abandoned_call
            del self.runs[ticket]
        self.publish()
        if self._drained and not self._admitted:
            self._drained()

    async def drain(self) -> None:
        while self._admitted:
            if self._drained is None or self._drained.future.done():
                self._drained = Waker()
            await asyncio.shield(self._drained.future)

    async def _refresh(self) -> None:
        old, new = self.plugins, self.read_plugins()
        self.notices = self.project.notices()
        if old is new:
            return
        if old is not None:
            if kept := await self.offload(lambda: _why_kept(old, new)):
                self.notices.append(kept)
                return
            for error in await self.services.dispose():
                self.notices.append(old.masker.text(str(error)))
            staying = set(self.states.residents.values())
            old.unload(staying)
            if staying:
                new.masker.add(list(old.masker.secrets))
            self.states.keep_only_residents()
        self._use(new)

    def _use(self, plugins: PluginSet) -> None:
        self.plugins = plugins
        self.services.use(plugins)

    def current_plugins(self) -> PluginSet:
        """The set in use, which is read first if there is none. Unlike `admit`, this works in maintenance."""
        plugins = self.plugins or self.read_plugins()
        if plugins is not self.plugins:
            self._use(plugins)
        return plugins

    def containers(self) -> Containers:
        """The three containers, with a slot for each service that the project's plugins declare."""
        self.current_plugins()
        containers = self.services.containers
        for name, service in self.read_plugins().catalog.services.items():
            containers.declare(name, service.scope)
        return containers

    def mask(self, text: str) -> str:
        return self.services.mask(text)

    @property
    def is_busy(self) -> bool:
        return bool(self._admitted or self.services.is_up)

    @property
    def has_runs(self) -> bool:
        return bool(self._admitted)

    async def dispose(self, *, residents: bool = False) -> list[Exception]:
        """Dispose the services, and return what went wrong."""
        async with self._transition:
            errors = await self.services.dispose(residents=residents)
        self.states.publish()
        return errors

    async def close(self, stop_autostart: Callable[[], Awaitable[None]] | None) -> None:
        """Closing goes to its end even if the caller is cancelled. Only the first caller gets its errors."""
        first = self._closing is None
        self.closed = True
        self._closing = self._closing or asyncio.create_task(self._shut_down(stop_autostart))
        if self.one_shot:
            await settle(self._closing)
        else:
            import anyio

            with anyio.CancelScope(shield=True):
                if await settle(self._closing) and not self._closing.result():
                    raise asyncio.CancelledError
        if first and (errors := self._closing.result()):
            assert self.plugins
            raise CleanupFailed(self.plugins.masker.text(clauses(errors)))

    async def _shut_down(self, stop_autostart: Callable[[], Awaitable[None]] | None) -> list[Exception]:
        for run in list(self.runs.values()):
            run.cancel_once()
        await self.drain()
        errors = await self.dispose(residents=True)
        if stop_autostart:
            await stop_autostart()
        self.presence.withdraw()
        await self.channel.close()
        return errors

    def _changed(self, activation: Activation, told_a_run: bool) -> None:
        assert self.plugins
        self.states.note(activation, self.plugins.masker)
        returned_by_close = activation.scope.outcome and activation.was_ready
        if activation.state == "failed" and not told_a_run and not returned_by_close:
            import logging

            for error in activation.errors:
                logging.getLogger("fishtools").warning("%s", self.plugins.masker.text(str(error)))

    def publish(self) -> None:
        if not (self._closing and self._closing.done()):
            runs: list[RunStatus] = [
                {"id": ticket, "workflow": what} for ticket, what in self._admitted.items() if what
            ]
            self.presence.publish(self.is_busy, runs, self.states.json)
