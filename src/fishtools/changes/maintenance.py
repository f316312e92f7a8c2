"""Maintenance mode, and the locks under which plugins and config change."""

from __future__ import annotations

import os
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any, TypedDict

import anyio

from fishtools_sdk.sharing import open_shared
from fishtools_sdk.words import clauses

from ..errors import CleanupFailed, Phrase, phrase, refusal
from ..locks import try_lock
from ..runs.run import current_run
from ..runs.step import RUN_ID_VARIABLE
from ..runtime.autostart import Autostarter
from ..runtime.presence import is_up
from ..runtime.runtime import Runtime
from .change import unwritable

_POLL_SECONDS = 0.02
_READING_SECONDS = 10


class MaintenanceStatus(TypedDict):
    on: bool
    # Whether it is on, but still waits for the holders.
    entering: bool
    flag: bool
    heldBy: Mapping[str, Any] | None
    # What a change would have to wait for.
    holders: list[str]


class Maintenance:
    def __init__(self, runtime: Runtime, autostarter: Callable[[], Autostarter | None]) -> None:
        self._runtime = runtime
        self._presence = runtime.presence
        self._autostarter = autostarter
        self._depth = 0
        self._descriptor: int | None = None
        self._entering = anyio.Lock()

    def status(self) -> MaintenanceStatus:
        self._runtime.states.flush()
        flag, maintainer = self._presence.flag.exists(), self._presence.maintainer()
        on, holders = flag or bool(maintainer), self._presence.holders()
        return {
            "on": on,
            "entering": on and bool(holders),
            "flag": flag,
            "heldBy": maintainer,
            "holders": holders,
        }

    def _timeout(self, timeout: float | None) -> float:
        if timeout is not None:
            return timeout
        project = self._runtime.project
        return project.settings(project.read_file()).timeouts.maintenance

    def _refuse_inside_a_run(self) -> None:
        run, parent = current_run.get(), os.environ.get(RUN_ID_VARIABLE)
        parent_is_live = parent and any(
            run["id"] == parent for host in self._presence.hosts() for run in host["runs"]
        )
        if (run and run.id in self._runtime.runs) or parent_is_live:
            raise refusal(
                "maintenance.inside-run",
                "Maintenance cannot start from inside a run, since it would wait for that run",
            )

    async def _lock(self, path: Path, timeout: float, waiting_for: Phrase) -> int:
        try:
            self._runtime.project.state_folder()
            with anyio.move_on_after(timeout):
                while (descriptor := try_lock(path)) is None:
                    await anyio.sleep(_POLL_SECONDS)
                return descriptor
        except OSError as error:
            raise unwritable(path.parent, error) from None
        raise refusal(
            "maintenance.gave-up",
            "Gave up after {seconds:g} s of waiting for {what}",
            seconds=timeout,
            what=waiting_for,
        )

    async def _drain(self, timeout: float, is_wanted: Callable[[], bool] = lambda: True) -> None:
        """Wait for this host's runs, dispose its services, and wait for every other host to do the same."""
        runtime, autostarter = self._runtime, self._autostarter()
        deadline = anyio.current_time() + timeout

        async def pause() -> None:
            await anyio.sleep(_POLL_SECONDS)
            if not is_wanted():
                raise refusal(
                    "maintenance.left-early", "Maintenance mode was switched off before it had started"
                )

        while runtime.has_runs and anyio.current_time() < deadline:
            await pause()
        if not runtime.has_runs:
            if autostarter:
                autostarter.forget_started()
            with anyio.CancelScope(shield=True):
                errors = await runtime.dispose()
            if errors:
                assert runtime.plugins
                raise CleanupFailed(runtime.plugins.masker.text(clauses(errors)))
        runtime.states.flush()
        while holders := self._presence.holders():
            if anyio.current_time() >= deadline:
                hint = phrase("Still held by {holders}", holders=clauses(holders))
                raise refusal(
                    "maintenance.timeout",
                    "Maintenance did not start within {seconds:g} s",
                    seconds=timeout,
                    hint=hint,
                )
            await pause()

    def _pause_autostart(self, paused: bool) -> None:
        # While autostart is paused, a failed dispose reaches whoever asked for maintenance.
        if autostarter := self._autostarter():
            autostarter.paused = paused

    @asynccontextmanager
    async def held(self, timeout: float | None = None) -> AsyncIterator[None]:
        self._refuse_inside_a_run()
        seconds = self._timeout(timeout)
        self._depth += 1
        try:
            async with self._entering:
                if self._descriptor is None:
                    self._pause_autostart(True)
                    self._descriptor = await self._lock(
                        self._presence.maintenance_lock, seconds, phrase("another's maintenance")
                    )
                    self._presence.sign(self._descriptor)
                await self._drain(seconds)
            yield
        finally:
            self._depth -= 1
            if not self._depth:
                if self._descriptor is not None:
                    # An empty lock file can be shared with a group that the project gets later.
                    with suppress(OSError):
                        os.ftruncate(self._descriptor, 0)
                    os.close(self._descriptor)
                    self._descriptor = None
                await self._resume()

    async def _resume(self) -> None:
        self._pause_autostart(False)
        if autostarter := self._autostarter():
            # A change that is given up must not leave the triggers off.
            with anyio.CancelScope(shield=True):
                await autostarter.autostart()

    async def switch_on(self, timeout: float | None = None) -> None:
        """Set the flag, which lasts until `switch_off`. If the hosts do not drain, it is as it was."""
        self._refuse_inside_a_run()
        was_on = self._presence.flag.exists()
        try:
            self._runtime.project.state_folder()
            os.close(open_shared(self._presence.flag, os.O_RDONLY))
        except OSError as error:
            raise refusal(
                "change.unwritable-file",
                "Cannot write {path}: {reason}",
                path=self._presence.flag,
                reason=error.strerror,
            ) from None
        try:
            await self._drain(self._timeout(timeout), self._presence.flag.exists)
        except BaseException:
            if not was_on:
                self._presence.flag.unlink(missing_ok=True)
            raise

    async def switch_off(self) -> None:
        try:
            self._presence.flag.unlink(missing_ok=True)
        except OSError as error:
            raise refusal(
                "maintenance.flag-stays",
                "Cannot remove {flag}: {reason}",
                flag=self._presence.flag,
                reason=error.strerror,
            ) from None
        if not self._depth:
            await self._resume()

    @asynccontextmanager
    async def changing(self) -> AsyncIterator[None]:
        """Changes take turns. Stage and check a change inside this, and write it inside `switching`."""
        descriptor = await self._lock(
            self._presence.change_lock, self._timeout(None), phrase("another change")
        )
        try:
            # A background host keeps its services until the change has passed its check.
            await self._refuse_if_held(patient=True)
            yield
        finally:
            os.close(descriptor)

    @asynccontextmanager
    async def switching(self, replaced: str | None = None) -> AsyncIterator[None]:
        """No run starts, and none is in flight, while this is open. `replaced` is a plugin whose code goes."""
        descriptor = await self._lock(self._presence.switch_lock, 10, phrase("another change"))
        try:
            await self._refuse_if_held()
            self._refuse_if_resident(replaced)
            yield
        finally:
            os.close(descriptor)

    async def _refuse_if_held(self, *, patient: bool = False) -> None:
        self._runtime.states.flush()
        # After each change, a live host looks for services to start. That passes in a moment.
        with anyio.move_on_after(_READING_SECONDS):
            while self._presence.has_reading_host:
                await anyio.sleep(_POLL_SECONDS)
        if not (patient or self._presence.holders(patient=True)):
            with anyio.move_on_after(self._timeout(None)):
                while self._presence.has_host_giving_way:
                    await anyio.sleep(_POLL_SECONDS)
        if holders := self._presence.holders(patient=patient):
            hint = phrase(
                'Use maintenance mode, which waits for runs and disposes services: "fst --maintenance ...".'
            )
            raise refusal(
                "change.in-use",
                "Plugins and config cannot change while in use by {holders}",
                holders=clauses(holders),
                hint=hint,
            )

    def _refuse_if_resident(self, plugin: str | None) -> None:
        for host in self._presence.hosts():
            for name, service in host["services"].items():
                if service["resident"] and service["plugin"] == plugin and is_up(service):
                    raise refusal(
                        "change.resident",
                        "{plugin} cannot be removed or replaced while its service {service} runs "
                        "in process {pid} ({command})",
                        plugin=plugin,
                        service=name,
                        pid=host["pid"],
                        command=host["command"],
                        hint="Stop that process first.",
                    )
