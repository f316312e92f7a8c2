"""What a long-lived host does by itself: it makes way for maintenance, and starts `autostart` services."""

from __future__ import annotations

import asyncio
import contextvars
import logging
import os
from contextlib import suppress
from functools import partial

from ..cancellation import settle
from ..documents.nodes import Mapping, Scalar, is_empty
from ..errors import Refused, refusal
from ..manifest import Service
from .plugin_set import PluginSet
from .runtime import Runtime

POLL_SECONDS = 0.1

log = logging.getLogger("fishtools")


def starts_by_itself(service: Service, plugins: PluginSet) -> bool:
    """`autostart` may name a setting. While that is empty, the plugin is not even imported."""
    setting = service.autostart
    if not isinstance(setting, str):
        return bool(setting)
    for layer in plugins.layers:
        match layer.plugins.get(service.plugin):
            case Mapping(entries) if setting in entries:
                node = entries[setting]
                if not is_empty(node) if isinstance(node, Scalar) else node[0]:
                    return True
    return False


class Autostarter:
    def __init__(self, runtime: Runtime, *, autostart: bool) -> None:
        self._runtime = runtime
        self._autostart = autostart
        self._stopping = False
        # The plugin set that autostart last served; None after a dispose.
        self._started: str | None = None
        self._stamp = self._files_stamp()
        self.paused = False
        # english
        self._task = asyncio.create_task(self._watch(), name="fishtools host", context=contextvars.Context())

    def _files_stamp(self) -> list[object]:
        stamps: list[object] = []
        project = self._runtime.project
        for path in (project.file, project.lock_file, *project.secrets_files):
            with suppress(OSError):
                status = os.stat(path)
                stamps.append((status.st_mtime_ns, status.st_size, status.st_ino))
        return stamps

    async def _watch(self) -> None:
        runtime = self._runtime
        while not self._stopping:
            # On the clock's beat, which the triggers' poll shares, so that an idle host wakes once for both.
            await asyncio.sleep(POLL_SECONDS - asyncio.get_running_loop().time() % POLL_SECONDS)
            if self.paused:
                continue
            if runtime.presence.must_give_way:
                self.forget_started()
                if runtime.is_busy and not runtime.has_runs:
                    for error in await runtime.dispose():
                        log.warning("%s", runtime.mask(str(error)))
            elif self._autostart and self._is_due():
                await self.autostart()

    def _is_due(self) -> bool:
        plugins = self._runtime.plugins
        if self._started is None or (plugins and plugins.key != self._started):
            return True
        # Services that act by themselves must not go on with settings that are gone.
        return not self._runtime.has_runs and self._files_stamp() != self._stamp

    def forget_started(self) -> None:
        self._started = None

    async def autostart(self) -> list[Refused]:
        """Start what is declared `autostart`, and wait for it. Returns what could not be started."""
        if not self._autostart:
            return []
        runtime, ticket = self._runtime, f"autostart {os.urandom(4).hex()}"
        self._stamp = self._files_stamp()
        try:
            plugins = await runtime.admit(ticket, "")
        except Refused as refused:
            if not runtime.presence.in_maintenance and not runtime.closed:
                self._started = runtime.plugins.key if runtime.plugins else ""
                log.warning("%s", refused)
            return [refused]
        self._started = plugins.key
        refusals, activations = [], []
        try:
            services = await runtime.offload(lambda: plugins.catalog.services)
            for name in [name for name, service in services.items() if starts_by_itself(service, plugins)]:
                try:
                    await runtime.offload(partial(plugins.load, plugins.catalog.needs(services=[name])[0]))
                except Refused as refused:
                    log.warning("The service %s cannot start: %s", name, refused)  # english
                    refusals.append(refused)
                    continue
                if activation := runtime.services.app_scope().activate(name):
                    activation.wanted = True
                    activations.append(activation)
        finally:
            runtime.dismiss(ticket)
        if activations:
            await asyncio.wait([activation.settled.future for activation in activations])
        failures = (activation.failure for activation in activations if activation.state == "failed")
        return refusals + [
            refusal("service.failed", "{reason}", reason=plugins.masker.text(str(failure)))
            for failure in failures
        ]

    async def stop(self) -> None:
        self._stopping = True
        self._task.cancel()
        await settle(self._task)
