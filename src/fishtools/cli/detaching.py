"""`--detach`: a child of this process checks and starts the run as usual, and then lets go of the terminal."""

from __future__ import annotations

import json
import os
import signal
import subprocess
import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import NoReturn, TypedDict

import click

from fishtools_sdk._supplied import TURNS_VARIABLE
from fishtools_sdk.words import phrase, tr

from ..app.application import App
from ..errors import refusal
from ..events import Event, RunStarted
from ..runs.run import Run, attended_by
from .context import TYPED_IN, Invocation
from .descriptors import descriptors
from .hints import command_line

Start = Callable[[App], Awaitable[Run]]


class Detached(TypedDict):
    runId: str
    runDir: str
    workflow: str
    status: str
    pid: int


def detached(invocation: Invocation, start: Start, runs_dir: str | None, as_json: bool) -> Start:
    """Returns only in the child. The parent exits once the run has its record, or as the child does before."""
    if sys.platform == "win32":
        raise refusal(
            "detach.windows",
            "--detach does not work on Windows, where no other process could stop the run",
            hint="Start the run in a window of its own, or from the Task Scheduler.",
        )
    _leave_outer_run()
    reader, writer = os.pipe()
    if child := os.fork():
        os.close(writer)
        _report(invocation, child, reader, runs_dir, as_json)
    os.close(reader)
    descriptors.last_resort = subprocess.DEVNULL
    standard = [os.fstat(descriptor) for descriptor in range(3)]

    async def start_apart(app: App) -> Run:
        with attended_by(None):
            run = await start(app)
        _leave_terminal(invocation, standard)

        def announce(event: Event, _: object) -> None:
            if type(event) is RunStarted:
                told = Detached(
                    runId=run.id,
                    runDir=event.run_dir,
                    workflow=run.workflow,
                    status="running",
                    pid=os.getpid(),
                )
                with suppress(OSError), open(writer, "w") as parent:
                    parent.write(json.dumps(told) + "\n")

        run.record.followers.append(announce)
        return run

    return start_apart


def _leave_outer_run() -> None:
    """In a step of another run, start over without the marks by which that run would end this one."""
    from ..process.marks import VARIABLE, start_marked

    if VARIABLE not in os.environ:
        return
    # This run is not inside the other's `hold` either.
    environment = {name: value for name, value in os.environ.items() if name != TURNS_VARIABLE}
    command, folder = [sys.executable, *sys.orig_argv[1:]], click.get_current_context().meta.get(TYPED_IN)

    def start(env: dict[str, str]) -> subprocess.Popen[bytes]:
        return subprocess.Popen(command, env=env, cwd=folder, close_fds=False)

    sys.exit(_exit_code(start_marked(start, environment, None).wait()))


def _exit_code(code: int) -> int:
    return 128 - code if code < 0 else code


def _leave_terminal(invocation: Invocation, standard: list[os.stat_result]) -> None:
    """Whoever reads fst's output waits until every copy of its descriptors is closed."""
    os.setsid()
    with open(os.devnull, "r+b") as nowhere:
        for descriptor in map(int, os.listdir("/dev/fd")):
            with suppress(OSError):
                if any(os.path.samestat(os.fstat(descriptor), stream) for stream in standard):
                    os.dup2(nowhere.fileno(), descriptor, os.get_inheritable(descriptor))
    invocation.out.is_terminal = invocation.err.is_terminal = False


def _report(invocation: Invocation, child: int, reader: int, runs_dir: str | None, as_json: bool) -> NoReturn:
    # Until the run has started, a signal is for the child, which gets Ctrl-C from the terminal itself.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda number, _: os.kill(child, number))
    with open(reader) as pipe:
        line = pipe.readline()
    # What would be cleared away at exit is the child's, so this process leaves without that.
    if not line:
        os._exit(_exit_code(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])))
    told: Detached = json.loads(line)
    if as_json:
        invocation.out.json(told)
    else:
        invocation.out.line(told["runId"])
    if invocation.out.is_terminal and not as_json:
        follow = command_line(invocation, "logs", "-f", told["runId"], runs_dir=runs_dir)
        stop = command_line(invocation, "stop", told["runId"], runs_dir=runs_dir)
        invocation.err.line(tr("Follow it: {follow}\nStop it: {stop}", follow=follow, stop=stop))
    if failure := invocation.out.failure:
        invocation.err.line(
            phrase(
                "The run {runid} has started. Cannot write its id: {reason}",
                runid=told["runId"],
                reason=failure.strerror,
            )
        )
    os._exit(1 if failure else 0)
