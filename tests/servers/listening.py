"""What the test servers have in common: a port on 127.0.0.1, and a process tree to end."""

import contextlib
import socket
import time

import psutil


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, seconds=20):
    """Poll until a condition holds, and return its value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still waiting after {seconds} s"
        time.sleep(0.02)
    return value


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def own_processes(process, program):
    """A server's process and those below it that run the same program."""
    found = [psutil.Process(process.pid)]
    for child in found[0].children(recursive=True):
        with contextlib.suppress(psutil.NoSuchProcess):
            if child.name().startswith(program):
                found.append(child)
    return found


def kill_server(process, program):
    if process.poll() is not None:
        return
    # Stopped first, so that it forks no more.
    psutil.Process(process.pid).suspend()
    doomed = own_processes(process, program)
    for member in doomed:
        with contextlib.suppress(psutil.NoSuchProcess):
            member.kill()
    process.wait()
    wait_until(lambda: not any(is_running(member.pid) for member in doomed))


@contextlib.contextmanager
def frozen(process, program):
    """The server keeps its sockets and answers nothing, as if the network had dropped."""
    members = own_processes(process, program)
    try:
        for member in members:
            with contextlib.suppress(psutil.NoSuchProcess):
                member.suspend()
        yield
    finally:
        for member in members:
            with contextlib.suppress(psutil.NoSuchProcess):
                member.resume()
