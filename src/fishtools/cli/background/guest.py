"""One command in the host. It is the usual command, with an invocation that leads back to the client."""

from __future__ import annotations

import asyncio
import os
import signal
import traceback
from collections.abc import Awaitable, Callable
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any, Protocol, TypeVar

import click

from fishtools_sdk.words import language_of, phrase, speaking

from ...app.application import App
from ...dialing import encoded
from ...forks import withhold_pipe
from ...host.threads import call_in_thread
from ...records.masking import Masker
from ...runs.launching import Listener
from ...runs.run import Prepared, Run
from ...runtime.plugin_set import PluginSet
from ...runtime.requests import ChannelRequest
from ..context import Invocation
from ..descriptors import descriptors
from ..main import exit_code, fst
from .admission import HandedBack
from .outbox import Outbox

T = TypeVar("T")


class Hosting(Protocol):
    """The host, as a guest sees it."""

    app: App

    def admit(self, guest: Guest, plugins: PluginSet, prepared: Prepared) -> None: ...

    async def unseat(self, guest: Guest) -> None: ...


class Guest(Invocation):
    """The command itself runs in a thread of its own, and its work on the host's loop."""

    def __init__(self, host: Hosting, request: ChannelRequest) -> None:
        super().__init__(place=request.message["place"])
        stdin, stdout, stderr = request.descriptors
        for descriptor in (*request.descriptors, request.socket.fileno()):
            withhold_pipe(descriptor)
        self.variables: dict[str, str] = request.message["variables"]
        self.has_terminal: bool = request.message["hasTerminal"]
        self.run: Run | None = None
        self.masker: Masker | None = None
        self._host = host
        self._request = request
        self._loop = asyncio.get_running_loop()
        self._outbox = Outbox(stdout, stderr)
        self.out, self.err = self._outbox.out, self._outbox.err
        self._stdin = stdin
        self._app = host.app
        self._handler: Callable[[], object] | None = None
        self._early_signals = 0
        self._is_paused = False
        self._is_gone = False
        self._numbers = count()
        self._questions: dict[int, asyncio.Future[str | None]] = {}

    async def serve(self) -> int:
        """The exit code. Raises HandedBack if no run was started, whatever the cause."""
        listening = asyncio.create_task(self._listen())
        try:
            with speaking(language_of(self.variables)):
                code: int = await call_in_thread(self._execute, {})
            return code
        finally:
            listening.cancel()
            self._outbox.close()
            await asyncio.wait([listening])

    def _execute(self) -> int:
        words = self._request.message["words"]
        try:
            outcome: int | BaseException = self._invoke(words)
        except BaseException as error:
            outcome = error
        descriptors.flush(files=True)
        self._on_loop(self._host.unseat(self))
        if self.run is None:
            # The command finds the same fault, and tells of it.
            raise outcome if isinstance(outcome, HandedBack) else HandedBack()

        def conclude() -> int:
            self._outbox.drain()
            if isinstance(outcome, BaseException):
                raise outcome
            return outcome

        try:
            return exit_code(conclude, words, self.out, self.err)
        except BaseException:
            self.err.write(traceback.format_exc())
            return 1
        finally:
            self._outbox.drain()

    def _invoke(self, words: list[str]) -> int:
        top = click.Context(fst, info_name="fst", obj=self)
        name, command, rest = fst.resolve_command(top, words)
        assert command
        with command.make_context(name, rest, parent=top) as context:
            if (file := context.params["input_file"]) and not os.path.isfile(file):
                # A pipe can be read only once, and the run may still be declined.
                raise HandedBack
            code: int = command.invoke(context)
            return code

    def _on_loop(self, work: Awaitable[T]) -> T:
        async def awaited() -> T:
            return await work

        return asyncio.run_coroutine_threadsafe(awaited(), self._loop).result()

    def use(self, work: Callable[[App], Awaitable[T]], *, one_shot: bool = True, **options: Any) -> T:
        own = self._host.app.runtime.config
        if (options["config"] and os.path.realpath(options["config"])) != (own and os.path.realpath(own)):
            raise HandedBack(phrase("it was started with another --config"))
        return self._on_loop(work(_GuestApp(self, self._host, options["runs_dir"])))

    def begin(self, run: Run) -> None:
        """Call this before the run's first turn on the loop: the client must know that it cannot make the run."""
        self.run = run
        self._tell({"started": run.id})
        self._pause(self._is_paused)
        if self._is_gone:
            run.cancel_once()

    def catch_output(self) -> None:
        """The host catches it for all of its guests."""

    # The client

    def _tell(self, message: dict[str, Any]) -> None:
        with suppress(OSError):
            self._request.socket.sendall(encoded(message))

    async def _listen(self) -> None:
        while message := await self._request.receive():
            if "signal" in message:
                self._receive_signal(message["signal"])
            elif "pause" in message:
                self._pause(message["pause"])
            elif (question := self._questions.get(message["number"])) and not question.done():
                question.set_result(message["answer"])
        self._is_gone = True
        self._outbox.close()
        self._pause(False)
        for question in self._questions.values():
            if not question.done():
                question.set_result(None)
        if self.run and not self.run.done:
            self.run.cancel_once()

    @property
    def is_called_off(self) -> bool:
        return self._is_gone or bool(self._early_signals)

    def on_signal(self, handler: Callable[[], object]) -> None:
        self._handler = handler
        for _ in range(self._early_signals):
            handler()

    def _receive_signal(self, number: int) -> None:
        if self.run and number == signal.SIGINT:
            self.run.note_interrupt()
        if self._handler:
            self._handler()
        else:
            self._early_signals += 1

    def _pause(self, is_paused: bool) -> None:
        self._is_paused = is_paused
        if self.run:
            self._outbox.hold(is_paused)
            self.run.pause(is_paused)

    @property
    def can_ask(self) -> bool:
        return os.isatty(self._stdin) and self.err.is_terminal

    def ask_secret(self, name: str) -> str:
        if (answer := self._on_loop(self._ask({"ask": name, "input": True}))) is None:
            raise click.Abort
        return answer

    async def read_line(self, label: str, secret: bool) -> str | None:
        import anyio.to_thread

        # The client writes the label, which must come after all that is on its way.
        await anyio.to_thread.run_sync(self._outbox.drain)
        return await self._ask({"ask": label, "secret": secret})

    async def _ask(self, question: dict[str, Any]) -> str | None:
        if self._is_gone:
            return None
        number = next(self._numbers)
        answer: asyncio.Future[str | None] = self._loop.create_future()
        self._questions[number] = answer
        try:
            await self._request.send(question | {"number": number})
            return await answer
        except OSError:
            return None
        except asyncio.CancelledError:
            self._tell({"unask": number})
            raise
        finally:
            del self._questions[number]


class _GuestApp(App):
    """The project as seen from a command's folder, on the host's runtime."""

    def __init__(self, guest: Guest, host: Hosting, runs_dir: str | Path | None) -> None:
        super().__init__(runs_dir=runs_dir)
        self.runtime = host.app.runtime
        self._guest = guest
        self._host = host

    async def _launch(
        self, what: str, prepare: Callable[[PluginSet], Prepared], on_event: Listener | None
    ) -> Run:
        def prepare_here(plugins: PluginSet) -> Prepared:
            prepared = prepare(plugins)
            self._guest.masker = prepared.masker
            self._host.admit(self._guest, plugins, prepared)
            if self._guest.is_called_off:
                raise HandedBack
            return prepared

        run = await super()._launch(what, prepare_here, on_event)
        self._guest.begin(run)
        return run
