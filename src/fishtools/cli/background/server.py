"""The host itself: it seats the commands that hand their runs over, and ends when it is idle or told to."""

from __future__ import annotations

import asyncio
import gc
import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TypedDict

from fishtools_sdk import __version__, files
from fishtools_sdk.words import language_of, phrase, say, speaking

from ...app.application import App
from ...process.marks import VARIABLE as CALL_VARIABLE
from ...records.masking import Masker
from ...records.text import harmless
from ...runs.run import Prepared, current_run
from ...runs.stray_output import catch
from ...runtime.plugin_set import PluginSet
from ...runtime.presence import is_up
from ...runtime.requests import ChannelRequest
from ..descriptors import descriptors
from ..leaving import after_handlers
from ..streams import err, offer_screen
from . import address_file
from .admission import Admission, HandedBack, decline_own_paths
from .guest import Guest
from .options import HostOptions
from .standing import INSTALLED, VARIABLE, standing
from .surroundings import HostProcess, Surroundings

_TICK_SECONDS = 1.0
_LONGEST_LOG = 10 * 2**20


# The parts of a standing, which the client names without the SDK.
_STANDINGS = {
    str(name): name
    for name in (
        phrase("the Python"),
        phrase("an option of Python"),
        phrase("the user's groups"),
        phrase("a limit (ulimit)"),
        phrase("the priority or the set of CPUs"),
        phrase("the container or control group"),
        phrase("the version of Fishtools or of a library"),
    )
}


class HostReport(TypedDict):
    pid: int
    version: str
    idleSeconds: float | None
    triggers: bool
    # How to reach the web page, if the host serves it.
    web: str | None
    stopping: bool
    runs: list[str]
    services: list[str]
    runsMade: int
    runsDeclined: int
    lastDeclined: str | None


class Host:
    def __init__(self, app: App, options: HostOptions) -> None:
        self.app = app
        self.wants_restart = False
        self._runtime = app.runtime
        self._options = options
        self._idle = options.idle
        self._web: str | None = None
        self._standing = standing()
        self._admission = Admission(app.runtime, options.varying)
        self._admitting = threading.Lock()
        self._process = HostProcess()
        self._home = Surroundings.own()
        # Each guest whose surroundings the process has taken on, with the file behind its stderr.
        self._seated: dict[Guest, tuple[int, int]] = {}
        self._surroundings = self._home
        self._serving = 0
        self._last_use = time.monotonic()
        self._is_ending = False
        self._changed = asyncio.Event()
        self._made = self._declined = 0
        self._last_declined: str | None = None
        self._logged = 0
        # A service's process would otherwise keep a command's own pipe open, and its reader would wait for ever.
        descriptors.guard(self._maskers)
        descriptors.show = self._show_stray
        descriptors.begin()
        after_handlers.callback(catch(lambda line: self._show_stray(harmless(descriptors.mask(line)) + "\n")))
        offer_screen(self._screen)
        if options.has_own_runs:
            self._admission.settle_for_good()

    async def serve(self, address: int) -> None:
        """`address` is the locked file in which commands find the channel."""
        if self._options.web:
            from .page import serve_page

            self._web = await serve_page(self.app, self._options.port)
        channel = self._runtime.channel
        channel.handlers |= {"hand-over": self._receive, "host-status": self._report, "host-stop": self._stop}
        self._runtime.presence.gives_way = True
        gc.freeze()
        os.write(address, f"{channel.open()}\n".encode())
        try:
            while self._is_busy or not (self._is_ending or self._is_forgotten(address)):
                self._changed.clear()
                with suppress(TimeoutError):
                    async with asyncio.timeout(min(_TICK_SECONDS, self._idle or _TICK_SECONDS)):
                        await self._changed.wait()
        finally:
            self._is_ending = True
            os.ftruncate(address, 0)

    @property
    def _is_busy(self) -> bool:
        if is_busy := bool(self._serving or self._runtime.runs):
            self._last_use = time.monotonic()
        return is_busy

    def _is_forgotten(self, address: int) -> bool:
        if self._idle is not None and time.monotonic() - self._last_use >= self._idle:
            return True
        # Once the file has gone, as with the project, no command can find this host or stop it.
        with suppress(OSError):
            return not os.path.samestat(os.fstat(address), os.stat(address_file(self.app.root)))
        return True

    def end(self) -> None:
        """Take no more runs, and end after those in flight."""
        self._is_ending, self.wants_restart = True, False
        self._changed.set()

    def cancel_runs(self) -> None:
        self.end()
        for run in list(self._runtime.runs.values()):
            run.cancel()

    def _restart_when_idle(self) -> None:
        if not self._is_ending:
            self._is_ending = self.wants_restart = True

    # Requests

    async def _report(self, request: ChannelRequest) -> None:
        self._runtime.states.flush()
        own = [host for host in self._runtime.presence.hosts() if host["own"]]
        report = HostReport(
            pid=os.getpid(),
            version=__version__,
            idleSeconds=self._idle,
            triggers=self._options.triggers,
            web=self._web,
            stopping=self._is_ending,
            runs=list(self._runtime.runs),
            services=[name for host in own for name, service in host["services"].items() if is_up(service)],
            runsMade=self._made,
            runsDeclined=self._declined,
            lastDeclined=self._last_declined,
        )
        await request.send(report)

    async def _stop(self, request: ChannelRequest) -> None:
        (self.cancel_runs if request.message.get("force") else self.end)()
        await self._report(request)

    async def _receive(self, request: ChannelRequest) -> None:
        self._serving += 1
        try:
            self._decline_stranger(request)
            await request.send({"heard": True})
            if await request.receive():
                await request.send({"exit": await self._seat(request).serve()})
        except HandedBack as declined:
            if declined.reason:
                self._declined, self._last_declined = self._declined + 1, declined.reason
            with speaking(language_of(request.message.get("variables", {}))):
                reason = say(declined.reason)
            await request.send({"declined": reason, "hasServices": self._runtime.services.is_up})
        finally:
            self._serving -= 1
            self._last_use = time.monotonic()
            if self._is_ending:
                self._changed.set()

    def _decline_stranger(self, request: ChannelRequest) -> None:
        message = request.message
        theirs, ours = message["standing"], self._standing
        if different := [part for part in ours | theirs if ours.get(part) != theirs.get(part)]:
            if different == [INSTALLED]:
                self._restart_when_idle()
            part = _STANDINGS.get(different[0]) or phrase(
                "the variable {name}", name=different[0].removeprefix(VARIABLE)
            )
            raise HandedBack(phrase("{part} differs from the host's", part=part))
        if message["root"] != str(self.app.root):
            raise HandedBack(phrase("it belongs to another project"))
        if CALL_VARIABLE in message["variables"]:
            raise HandedBack(
                phrase("the command is part of another run, which must be able to end its programs")
            )
        decline_own_paths(" ".join(message["words"]))

    # Guests

    def _seat(self, request: ChannelRequest) -> Guest:
        stdin, _, stderr = request.descriptors
        surroundings = Surroundings.of_request(request.message, stdin)
        if self._is_ending:
            raise HandedBack(phrase("it is restarting") if self.wants_restart else phrase("it is stopping"))
        # A trigger or the page may start a run at any moment, and that run must not get a command's surroundings.
        has_own_runs = self._options.has_own_runs
        if has_own_runs and (difference := surroundings.difference_from(self._home)):
            raise HandedBack(
                phrase(
                    "it starts runs of its own, and was started with another {difference}",
                    difference=difference,
                )
            )
        if not self._seated and (has_own_runs or not self._runtime.runs):
            try:
                self._take_on(surroundings, stdin)
            except OSError:
                raise HandedBack from None
            self._surroundings = surroundings
        elif not self._seated or surroundings != self._surroundings:
            raise HandedBack(phrase("it is busy with a run that has another terminal, folder or environment"))
        guest, status = Guest(self, request), os.fstat(stderr)
        self._seated[guest] = status.st_dev, status.st_ino
        return guest

    def admit(self, guest: Guest, plugins: PluginSet, prepared: Prepared) -> None:
        with self._admitting:
            if self._admission.has_other_libraries(plugins):
                self._restart_when_idle()
                raise HandedBack(phrase("it is restarting, since the plugins' libraries have changed"))
            alone = len(self._seated) == 1 and not self._runtime.runs
            self._admission.admit(
                plugins, prepared, guest.variables, alone=alone, has_terminal=guest.has_terminal
            )

    async def unseat(self, guest: Guest) -> None:
        del self._seated[guest]
        if guest.run:
            self._made += 1
            # Only the end of its process stops such a call.
            if guest.run.has_abandoned_call:
                self._restart_when_idle()
        if not self._seated:
            self._surroundings = self._home.with_variables(self._admission.settled)
            # The project may have been deleted.
            with suppress(OSError):
                self._take_on(self._surroundings)

    def _take_on(self, surroundings: Surroundings, stdin: int | None = None) -> None:
        if self._options.has_own_runs:
            surroundings = surroundings.over_present_variables()
        self._process.take_on(surroundings, stdin)
        if not self._runtime.runs:
            self._process.restore_file_limit()

    def _screen(self) -> files.Screen | None:
        for guest in list(self._seated):
            if guest.run and guest.run is current_run.get():
                return files.Screen(guest.out.fileno(), guest.err.fileno(), guest.mask)
        return None

    def _maskers(self) -> list[Masker]:
        runtime = self._runtime
        owners = [*self._seated, runtime.plugins]
        return [*(owner.masker for owner in owners if owner and owner.masker), *runtime.services.maskers()]

    def _show_stray(self, text: str) -> None:
        """Nothing tells whose it is, so each stderr gets it, once."""
        screens: list[Callable[[str], None]] = [
            guest.err.write for guest in {file: guest for guest, file in list(self._seated.items())}.values()
        ]
        for write in screens or [self._log]:
            write(text)

    def _log(self, text: str) -> None:
        self._logged += len(text)
        if self._logged > _LONGEST_LOG:
            self._logged = len(text)
            with suppress(OSError):
                os.ftruncate(err.fileno(), 0)
        err.write(text)
