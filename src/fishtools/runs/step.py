"""The `Step` that an action is given."""

from __future__ import annotations

import asyncio
import os
import threading
from collections.abc import Awaitable, Callable, Coroutine, Generator, Mapping, Sequence
from contextvars import ContextVar
from pathlib import Path
from time import perf_counter
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeVar

from fishtools_sdk import Capture, ProcessResult, ResolvedEnvironment, Volatile, WorkflowView
from fishtools_sdk._supplied import TURNS_VARIABLE
from fishtools_sdk.words import Phrase, phrase

from ..errors import Failure, suggest
from ..events import CallId, Logged
from ..files import absolute
from ..values import JsonObject, printable

if TYPE_CHECKING:
    from ..host.loaded import LoadedPlugin
    from ..host.scope import ServiceScope
    from ..manifest import Action
    from ..process.loans import Loan
    from .context import RunContext
    from .sampling import Samples

T = TypeVar("T")

RUN_ID_VARIABLE = "FISHTOOLS_RUN_ID"
# How many events a thread may have on their way to the loop before it must wait.
_BACKLOG = 256
# A key press takes a workbench dozens of turns of the loop.
_SECONDS_BETWEEN_PAUSES = 0.0003

current_step: ContextVar[RunStep | None] = ContextVar("current_step", default=None)
_sampling_lock = threading.Lock()


class Held(NamedTuple):
    """What the holds around a call give it."""

    variables: dict[str, str]
    # Each held service, with its options and with the scope that keeps it.
    asked: tuple[tuple[str, Any], ...] = ()
    keepers: Mapping[str, ServiceScope] = {}
    # For each hold, the files that programs inherit. Its list is emptied when it ends.
    descriptors: tuple[list[int], ...] = ()


current_holds: ContextVar[Held | None] = ContextVar("current_holds", default=None)


class _Done:
    def __await__(self) -> Generator[None, None, None]:
        return
        yield


class _Pause:
    """Lets the loop turn, so that an action that only prints can still be cancelled."""

    def __await__(self) -> Generator[None, None, None]:
        yield


class RunStep:
    cancelled = _ended = False
    _next_pause = 0.0
    _waits: list[Callable[[], object]] | None = None
    _backlog: threading.Semaphore | None = None

    def __init__(self, calls: RunContext, plugin: LoadedPlugin, action: Action, id: CallId) -> None:
        self.calls = calls
        self._plugin = plugin
        self._action = action
        self.id = id
        self.volatile: dict[str, JsonObject] = {}
        self.held = current_holds.get()
        self._stray: dict[str, Capture] | None = None
        self._samples: Samples | None = None

    @property
    def run_id(self) -> str:
        return self.calls.record.run_id

    @property
    def call_path(self) -> str:
        return self.id.call_path

    @property
    def run_dir(self) -> Path:
        return self.calls.run_dir_of(self.call_path)

    @property
    def start_dir(self) -> Path:
        return self.calls.start_dir

    @property
    def grace(self) -> float:
        return self.calls.grace.seconds

    @property
    def interrupted(self) -> bool:
        return self.calls.interrupted

    @property
    def workflow(self) -> WorkflowView:
        return self.calls.view_of(self.call_path)

    @property
    def environments(self) -> Mapping[str, ResolvedEnvironment]:
        from ..runtime.environments import resolve_environments

        return resolve_environments(self._plugin, self._action)

    def interrupt(self) -> None:
        self.cancelled = True
        for cancel in list(self._waits or ()):
            cancel()

    def log(self, message: str, data: Any = None) -> Awaitable[None]:
        return self._message(message, data, None)

    def print(self, message: str, data: Any = None) -> Awaitable[None]:
        return self._message(message, data, "user")

    def _message(self, message: str, data: Any, audience: Literal["user"] | None) -> Awaitable[None]:
        text = message if type(message) is Phrase else str.__str__(str(message))
        self._emit(Logged(text, self.id, data=None if data is None else printable(data), audience=audience))
        return self._pause_when_due()

    def progress(self, done: float, total: float | None = None, text: str = "") -> Awaitable[None]:
        if not self._ended:
            (self._samples or self._start_sampling()).report(done, total, text)
        return self._pause_when_due()

    def _start_sampling(self) -> Samples:
        from .sampling import Samples

        calls = self.calls
        with _sampling_lock:
            self._samples = self._samples or Samples(self.id, calls.record.emit, calls.loop, calls.thread)
        return self._samples

    def _pause_when_due(self) -> Awaitable[None]:
        if (now := perf_counter()) < self._next_pause:
            return _Done()
        self._next_pause = now + _SECONDS_BETWEEN_PAUSES
        return _Pause()

    def _emit(self, event: Logged) -> None:
        calls = self.calls
        if threading.get_ident() == calls.thread:
            return self._record(event)
        backlog = self._backlog = self._backlog or threading.Semaphore(_BACKLOG)

        def deliver() -> None:
            backlog.release()
            self._record(event)

        if not calls.record.closed:
            backlog.acquire()
            calls.loop.call_soon_threadsafe(deliver)

    def _record(self, event: Logged) -> None:
        if self._samples:
            self._samples.take(event)
        elif event.stream and "\r" in event.message and not self._ended:
            self._start_sampling().take(event)
        else:
            self.calls.record.emit(event)

    def mask(self, value: T) -> T:
        masked: T = self.calls.record.masker.data(printable(value), "", [])
        return masked

    @property
    def on_worker(self) -> bool:
        return self.calls.on_worker

    def when_recorded(self, callback: Callable[[], object]) -> None:
        self.calls.when_recorded(self.call_path, callback)

    def leaves_work_in(self, state: Volatile, *, partly: bool = False) -> None:
        self.volatile[state.id] = {"name": state.name, "partly": partly}

    def resource(self, name: str) -> Path:
        declared = self._plugin.declarations.resources
        path = Path(os.path.normpath(self._plugin.folder / name))
        if not any(path.is_relative_to(os.path.normpath(self._plugin.folder / entry)) for entry in declared):
            hint = suggest(name, declared) or phrase("List it in Plugin(resources=[...]).")
            raise Failure(
                phrase(
                    'The plugin {plugin} declares no resource "{name}". {advice}',
                    plugin=self._action.plugin,
                    name=name,
                    advice=hint,
                )
            )
        if not path.exists():
            raise Failure(
                phrase(
                    'The resource "{name}" of the plugin {plugin} is missing: {path}',
                    name=name,
                    plugin=self._action.plugin,
                    path=path,
                )
            )
        return path

    def capture(
        self,
        stream: str,
        *,
        encoding: str | None = None,
        on_output: Callable[[str, str], None] | None = None,
        show: bool = False,
    ) -> Capture:
        from ..records.capture import StreamCapture

        return StreamCapture(
            stream,
            lambda chunk: self._emit(Logged(call=self.id, **chunk)),
            self.calls.record.masker,
            encoding,
            on_output,
            show,
        )

    def stray_output(self, stream: str, chunk: bytes) -> None:
        """Log what the plugin wrote to sys.stdout or sys.stderr."""
        self._stray = self._stray or {}
        if stream not in self._stray:
            self._stray[stream] = self.capture(stream)
        self._stray[stream].feed(chunk)

    def end(self) -> None:
        while self._stray:
            self._stray.popitem()[1].close()
        self._ended = True
        if self._samples:
            self._samples.close()

    async def run_process(
        self,
        argv: Sequence[str | os.PathLike[str]],
        *,
        cwd: str | os.PathLike[str] | None = None,
        env: Mapping[str, str | None] | None = None,
        stdin: str | bytes | None = None,
        timeout: float | None = None,
        encoding: str | None = None,
        on_output: Callable[[str, str], None] | None = None,
        detach: str | os.PathLike[str] | None = None,
        show: bool = False,
        interactive: bool = False,
    ) -> ProcessResult:
        variables: dict[str, str | None] = {**self.calls.added_variables}
        inherited = []
        if self.held:
            variables |= self.held.variables
            inherited = [descriptor for descriptors in self.held.descriptors for descriptor in descriptors]
        if detach is not None:
            # A detached program outlives the holds, so it may wait for them like anyone else.
            variables[TURNS_VARIABLE] = None

        def run(loan: Loan | None, hear: Callable[[str, str], None] | None) -> Awaitable[ProcessResult]:
            return self.calls.processes.run(
                argv,
                cwd=self.start_dir if cwd is None else absolute(cwd, self.start_dir),
                env={**variables, RUN_ID_VARIABLE: self.run_id, **(env or {})},
                stdin=stdin,
                timeout=timeout,
                detach=None if detach is None else absolute(detach, self.start_dir),
                encoding=encoding,
                capture=lambda stream: self.capture(stream, encoding=encoding, on_output=hear, show=show),
                call_path=self.call_path,
                loan=loan,
                inherited=inherited,
            )

        if not interactive:
            return await run(None, on_output)
        if stdin is not None or detach is not None:
            raise Failure(
                phrase('An interactive program reads what the user types, so it takes no "stdin" or "detach"')
            )
        from .interactive import run_interactively

        return await run_interactively(self.calls.lender, self.call_path, run, on_output)

    def wait(self, coroutine: Coroutine[Any, Any, T]) -> T:
        if threading.get_ident() == self.calls.thread:
            coroutine.close()
            raise Failure(phrase("step.wait is for a plain def action. In an async one, use await"))

        async def interruptible() -> T:
            task = asyncio.current_task()
            assert task
            if self.cancelled:
                coroutine.close()
                raise asyncio.CancelledError
            waits = self._waits = self._waits or []
            waits.append(task.cancel)
            try:
                return await coroutine
            finally:
                waits.remove(task.cancel)

        from concurrent.futures import CancelledError

        try:
            return asyncio.run_coroutine_threadsafe(interruptible(), self.calls.loop).result()
        except CancelledError:
            raise asyncio.CancelledError from None
