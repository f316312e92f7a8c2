"""Starting a host's process, being that process, and ending it."""

from __future__ import annotations

import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, cast

import psutil

from fishtools_sdk.words import listed, phrase

from ...app.application import App
from ...dialing import Line
from ...errors import CleanupFailed, Refused, refusal
from ...host.open_files import FLUSH_SECONDS
from ...install import bundle
from ...locks import is_locked, try_lock
from ...process.launch import prepare
from ...process.posix import start_detached
from ...project import Project
from ...runs.step import RUN_ID_VARIABLE
from ..context import Invocation
from ..descriptors import descriptors
from ..leaving import end_plugins_processes, limit_wait_for_threads
from ..streams import err
from ..unmanaged import in_group, is_alive, send
from . import address_file, channel_of

if TYPE_CHECKING:
    from .options import HostOptions
    from .server import HostReport

_ANSWER_SECONDS = 10
# Signals that come closer together may count as one.
_SIGNAL_SECONDS = 0.2
_POLL_SECONDS = 0.02


def _command(project: Project, options: Sequence[str]) -> list[str]:
    flags = ["-I", "-B"] if bundle.running() else ["-P"]
    # Python has put a C locale right in the variables, so the next one would choose another mode.
    python = [sys.executable, *flags, "-X", f"utf8={sys.flags.utf8_mode}", "-m", "fishtools"]
    return [*python, "--workspace", str(project.root), "host", "start", "--foreground", *options]


def _log_file(project: Project) -> Path:
    return Path(address_file(project.root) + ".log")


def _dial(root: Path) -> Line | None:
    with suppress(OSError, ValueError):
        return Line(channel, _ANSWER_SECONDS) if (channel := channel_of(root)) else None
    return None


def _peer(line: Line) -> int:
    """The system's word for who listens. Others may be able to write the project's files."""
    return int.from_bytes(
        line.socket.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)[:4], sys.byteorder
    )


def _silent(pid: int) -> Refused:
    return refusal(
        "host.silent",
        "The background host, process {pid}, does not answer",
        pid=pid,
        hint='A plugin may be holding it up. "fst host stop --force" kills it.',
    )


def _holder_of(address: Path) -> psutil.Process | None:
    """The process of this user's that has an address file open to write it."""
    real = os.path.realpath(address)
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            files = process.open_files() if process.uids().effective == os.geteuid() else ()
            if any(file.path == real and file.mode != "r" for file in files):
                return process
    return None


def _deaf_host(root: Path) -> psutil.Process | None:
    """A host that has its address locked and does not come to listen, as when a plugin holds up its exit."""
    address, began = Path(address_file(root)), time.monotonic()
    while is_locked(address) and not channel_of(root):
        if time.monotonic() - began > _ANSWER_SECONDS:
            return _holder_of(address)
        time.sleep(_POLL_SECONDS)
    return None


def report_of_host(root: Path) -> HostReport | None:
    """As `ask`, but a host that is starting or ending is waited for."""
    if deaf := _deaf_host(root):
        raise _silent(deaf.pid)
    return ask(root, "host-status")


def ask(root: Path, kind: str, *, force: bool = False) -> HostReport | None:
    """None if no host is running. Raises Refused if one is, and does not answer."""
    if (line := _dial(root)) is None:
        return None
    with closing(line):
        try:
            line.send({"kind": kind, "force": force})
            reply = line.receive()
        except TimeoutError:
            raise _silent(_peer(line)) from None
        except OSError:
            return None
    return cast("HostReport", reply) if reply and "pid" in reply else None


def start_host(project: Project, options: Sequence[str]) -> HostReport:
    launch, log = (
        prepare(_command(project, options), Path.cwd(), {RUN_ID_VARIABLE: None}, None, None),
        _log_file(project),
    )
    try:
        project.state_folder(log.parent.name)
        flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND | os.O_NOFOLLOW
        with open(os.open(log, flags, 0o600), "wb") as file:
            file.truncate(0)
            process = start_detached(launch, subprocess.DEVNULL, file)
    except OSError as error:
        raise refusal(
            "host.unwritable", "Cannot write in {folder}: {why}", folder=log.parent, why=error.strerror
        ) from None
    while True:
        has_ended = process.poll() is not None
        # Of two that start together, one gives way.
        if (report := ask(project.root, "host-status")) and not report["stopping"]:
            return report
        if has_ended:
            said = log.read_text(errors="replace").strip()
            raise refusal("host.not-started", "The background host did not start: {said}", said=said)
        time.sleep(_POLL_SECONDS)


def stop_host(project: Project, *, force: bool) -> str | None:
    """What became of it, or None if there was none."""
    if deaf := _deaf_host(project.root):
        if not force:
            raise _silent(deaf.pid)
        _end(deaf)
        return phrase("Killed the background host.")
    if (line := _dial(project.root)) is None:
        return None
    with closing(line), suppress(psutil.NoSuchProcess):
        process, said_before = psutil.Process(_peer(line)), len(_read_log(project))
        if force:
            with suppress(Refused):
                ask(project.root, "host-stop", force=True)
                timeouts = project.settings(project.read_file()).timeouts
                _wait_for(process, timeouts.grace + timeouts.service_dispose + _ANSWER_SECONDS)
            if is_alive(process):
                _end(process)
                return phrase("Killed the background host.")
        elif (report := ask(project.root, "host-stop")) and report["runs"]:
            if os.environ.get(RUN_ID_VARIABLE) in report["runs"]:
                return phrase("The background host ends after this run.")
            err.line(
                phrase(
                    'Waiting for {runs}. "fst host stop --force" cancels runs.', runs=listed(report["runs"])
                )
            )
        _wait_for(process, None)
        # What its services said or raised as they were disposed.
        if said := _read_log(project)[said_before:].strip():
            err.line(said)
    return phrase("Stopped the background host.")


def _end(blocked: psutil.Process) -> None:
    """At its third signal a host flushes its plugins' files and ends, unless Python gets no turn."""
    leads_session = False
    with suppress(psutil.NoSuchProcess, ProcessLookupError):
        leads_session = os.getsid(blocked.pid) == blocked.pid
        for seconds in (_SIGNAL_SECONDS, _SIGNAL_SECONDS, FLUSH_SECONDS + 1):
            blocked.terminate()
            _wait_for(blocked, seconds)
        blocked.kill()
        _wait_for(blocked, None)
    if leads_session:
        send(in_group(blocked.pid, psutil.process_iter()), signal.SIGTERM)


def _read_log(project: Project) -> str:
    with suppress(OSError):
        return _log_file(project).read_text(errors="replace")
    return ""


def _wait_for(process: psutil.Process, patience: float | None) -> None:
    began = time.monotonic()
    while is_alive(process) and (patience is None or time.monotonic() - began < patience):
        time.sleep(_POLL_SECONDS)


def _claim_address(project: Project) -> int:
    """A host that is ending has the file for a moment more."""
    path = Path(address_file(project.root))
    project.state_folder(path.parent.name)
    last_heard = time.monotonic()
    while (address := try_lock(path)) is None:
        if (report := ask(project.root, "host-status")) and not report["stopping"]:
            raise refusal(
                "host.running", "A background host is running already, as process {pid}", pid=report["pid"]
            )
        if report:
            last_heard = time.monotonic()
        elif time.monotonic() - last_heard > _ANSWER_SECONDS:
            if not channel_of(project.root) and (ending := _holder_of(path)):
                raise _silent(ending.pid)
            raise refusal(
                "host.unreachable",
                "{file} is locked by a host that cannot be reached from here, as in another container",
                file=path,
            )
        time.sleep(5 * _POLL_SECONDS)
    os.ftruncate(address, 0)
    return address


def be_host(invocation: Invocation, project: Project, words: Sequence[str], options: HostOptions) -> None:
    """`words` are the options as a restart must give them."""
    from .server import Host

    address, variables, hosts = _claim_address(project), dict(os.environ), []
    # The host's own runs start where it was started. Any other host leaves that folder free.
    if not options.has_own_runs:
        os.chdir(project.root)

    async def work(app: App) -> None:
        hosts.append(host := Host(app, options))
        invocation.on_signal(host.cancel_runs)
        await host.serve(address)

    try:
        invocation.use(work, one_shot=False, autostart=options.triggers, config=options.config)
    except CleanupFailed as error:
        err.line(str(error))
    for host in hosts:
        descriptors.flush()
        end_plugins_processes(owns_group=os.getsid(0) == os.getpid())
        limit_wait_for_threads(_restart(_command(project, words), variables) if host.wants_restart else None)


def _restart(command: list[str], variables: dict[str, str]) -> Callable[[], None]:
    """What becomes a new host. It reads no global, since it is called when Python has emptied the modules."""
    log, dup2, execve = os.dup(err.fileno()), os.dup2, os.execve

    def restart() -> None:
        for descriptor in (1, 2):
            dup2(log, descriptor)
        execve(command[0], command, variables)

    return restart
