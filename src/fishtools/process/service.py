"""The processes of one run."""

from __future__ import annotations

import asyncio
import os
import subprocess
import sys
from collections.abc import Callable, Coroutine, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, TypeVar

from attrs import evolve

from fishtools_sdk import ActionError, Capture, ProcessResult
from fishtools_sdk.words import phrase

from ..cancellation import Grace, settle
from .exits import reap_later
from .launch import Launch, cannot_start, prepare
from .output import Output

if sys.platform == "win32":
    from .windows import WindowsChild as Child
    from .windows import WindowsChildren as Children
    from .windows import start_detached
else:
    from .posix import PosixChild as Child
    from .posix import PosixChildren as Children
    from .posix import start_detached

if TYPE_CHECKING:
    from .leftovers import Leftover
    from .loans import Loan

T = TypeVar("T")

_KILLED = -9
# A helper such as `tee` may write just after the process has exited, so open pipes get a moment more. In
# several turns, because one long wait could be over before a busy loop had read anything.
_LAST_OUTPUT_TURNS = 5
_LAST_OUTPUT_TURN = 0.02


class Processes:
    """`interrupted` tells whether the user has interrupted the run. Processes then get INT before TERM."""

    def __init__(self, grace: Grace, interrupted: Callable[[], bool]) -> None:
        self._grace = grace
        self._interrupted = interrupted
        self._children: Children | None = None
        self._writing: set[Child] = set()
        self._closed = False

    async def run(
        self,
        argv: Sequence[str | os.PathLike[str]],
        *,
        cwd: Path,
        env: Mapping[str, str | None] | None,
        stdin: str | bytes | None,
        timeout: float | None,
        detach: Path | None,
        encoding: str | None,
        capture: Callable[[str], Capture],
        call_path: str,
        loan: Loan | None = None,
        inherited: Sequence[int] = (),
    ) -> ProcessResult:
        launch = prepare(argv, cwd, env, stdin, encoding, loan)
        if self._closed:
            raise ActionError(phrase('Cannot run "{argv}": the run has ended', argv=launch.argv[0]))
        if detach is not None and timeout is not None:
            raise ActionError(phrase("A detached process outlives its call, so it cannot have a timeout"))
        try:
            if detach is not None:
                return _detach(launch, detach)
            launch = evolve(launch, inherited=inherited) if inherited else launch
            children = self._children = self._children or Children(self._grace)
            child = children.start(launch, Output(capture), call_path)
        except OSError as error:
            raise cannot_start(launch, error) from error
        output = child.output
        self._writing.add(child)
        output.complete.add_done_callback(lambda _: self._writing.discard(child))
        try:
            in_time = await _supervise(children, child, timeout, self._interrupted)
        finally:
            children.release(child)
            stdout, stderr = output.finish()
        if output.broken.done():
            raise output.broken.result()
        code = child.exited.result() if child.exited.done() else _KILLED
        if not in_time:
            return ProcessResult(code, stdout, stderr, "timeout", child.pid)
        return ProcessResult(code, stdout, stderr, "signalled" if code < 0 else "exited", child.pid)

    async def close(self) -> list[Leftover]:
        """End everything that the run's calls left running, and say what that was."""
        self._closed = True
        children, self._children = self._children, None
        return await _to_the_end(self._close(children)) if children else []

    async def _close(self, children: Children) -> list[Leftover]:
        try:
            return await children.close(self._interrupted())
        finally:
            writing = list(self._writing)
            await asyncio.gather(*map(_last_output, writing))
            for child in writing:
                child.close_output()


async def _supervise(
    children: Children, child: Child, timeout: float | None, interrupted: Callable[[], bool]
) -> bool:
    """Wait for the process, and end its tree if the wait is cut short. Returns False on a timeout."""
    broken = child.output.broken
    outcomes: list[asyncio.Future[Any]] = [child.exited, broken]
    try:
        done, _ = await asyncio.wait(outcomes, timeout=timeout, return_when=asyncio.FIRST_COMPLETED)
        if child.exited in done:
            await _last_output(child)
    except asyncio.CancelledError:
        await _to_the_end(_end(children, child, interrupted()))
        raise
    if not done or broken.done():
        await _to_the_end(_end(children, child, interrupt=False))
    return bool(done)


async def _end(children: Children, child: Child, interrupt: bool) -> None:
    await children.end(child, interrupt)
    await asyncio.wait([child.exited], timeout=0.25)
    await _last_output(child)


async def _last_output(child: Child) -> None:
    child.drain()
    for _ in range(_LAST_OUTPUT_TURNS):
        if not child.output.complete.done():
            await asyncio.wait([child.output.complete], timeout=_LAST_OUTPUT_TURN)


async def _to_the_end(work: Coroutine[Any, Any, T]) -> T:
    """Finish the work even if this task is cancelled meanwhile, and only then pass the cancellation on."""
    task = asyncio.create_task(work)
    try:
        await asyncio.wait([task])
    except asyncio.CancelledError:
        from anyio import CancelScope

        # A plugin's cancelled anyio scope cancels again at every turn of the loop, unless it is shielded.
        with CancelScope(shield=True):
            await settle(task)
        task.result()
        raise
    return task.result()


def _detach(launch: Launch, log: Path) -> ProcessResult:
    with ExitStack() as stack:
        try:
            log.parent.mkdir(parents=True, exist_ok=True)
            # The log is private, since nothing masks the secrets in it.
            file = stack.enter_context(
                open(log, "ab", opener=lambda name, flags: os.open(name, flags, 0o600))
            )
        except OSError as error:
            raise ActionError(
                phrase("Cannot write {log}: {reason}", log=log, reason=error.strerror)
            ) from error
        stdin: int | IO[bytes] = subprocess.DEVNULL
        if launch.stdin:
            from tempfile import TemporaryFile

            # A pipe would need fst to stay until it was read.
            stdin = stack.enter_context(TemporaryFile())
            stdin.write(launch.stdin)
            stdin.seek(0)
        process = start_detached(launch, stdin, file)
    reap_later(process)
    return ProcessResult(0, "", "", "detached", process.pid)
