import asyncio
import os
import signal
import sys
import time
from contextlib import suppress

import psutil
import pytest

from fishtools.cancellation import Grace
from fishtools.process.service import Processes


class Recorder:
    """Stands in for the host's captures."""

    def __init__(self, on_chunk=None):
        self.chunks = []
        self.on_chunk = on_chunk

    def __call__(self, stream):
        recorder, parts = self, []

        class Capture:
            def feed(self, chunk):
                parts.append(chunk)
                recorder.chunks.append((stream, chunk))
                if recorder.on_chunk:
                    recorder.on_chunk(chunk)

            def close(self):
                return b"".join(parts).decode(errors="replace")

        return Capture()


class Run:
    """One run's process service, with a default for every argument."""

    def __init__(self, folder, grace=0.3):
        self.folder = folder
        self.grace = Grace(grace)
        self.interrupted = False
        self.processes = Processes(self.grace, lambda: self.interrupted)
        self.close = self.processes.close

    async def exec(self, argv, *, on_chunk=None, **options):
        self.recorder = Recorder(on_chunk)
        defaults = dict.fromkeys(["env", "stdin", "timeout", "detach", "encoding"])
        return await self.processes.run(
            argv, capture=self.recorder, **{"cwd": self.folder, "call_path": "step", **defaults, **options}
        )

    async def sh(self, script, **options):
        return await self.exec(["/bin/sh", "-c", script], **options)

    async def python(self, code, *args, **options):
        return await self.exec([sys.executable, "-S", "-c", code, *args], **options)


@pytest.fixture
async def new_run(tmp_path):
    runs = []

    def make(**options):
        runs.append(Run(tmp_path, **options))
        return runs[-1]

    yield make
    for run in runs:
        run.grace.end()
        await run.close()


@pytest.fixture
async def run(new_run):
    return new_run()


class Family:
    """A script with twelve descendants, each hard to end in its own way. Each writes its id to a file."""

    SIZE = 12

    def __init__(self, folder):
        self.ids = folder / f"ids-{os.urandom(4).hex()}"
        self.ids.touch()
        self._known = {}
        stay = f"echo \\$\\$ >> '{self.ids}'; exec /bin/sleep 300"
        deaf = f"trap '' TERM HUP INT; {stay}"
        new_group = "import os, sys; os.setpgid(0, 0); os.execv('/bin/sh', ['sh', '-c', sys.argv[1]])"
        # The pause lets a host with threads finish marking the shell.
        self.background = f"""
            sleep 0.2
            sh -c "{stay}" &
            sh -c "{deaf}" &
            (sh -c "{stay}"; true) &
            (sh -c "{stay}" &)
            setsid sh -c "{stay}" &
            (setsid sh -c "{deaf}" </dev/null >/dev/null 2>&1 &)
            nohup sh -c "{stay}" >/dev/null 2>&1 &
            (env -i /bin/sh -c "{deaf}" &)
            (env -i setsid /bin/sh -c "{deaf}" </dev/null >/dev/null 2>&1 &)
            ('{sys.executable}' -S -c "{new_group}" "{stay}" &)
            sh -c "echo \\$\\$ >> '{self.ids}'; kill -STOP \\$\\$" &
            sh -c "trap 'trap \\"\\" TERM
                         (setsid sh -c \\"echo \\\\\\$\\\\\\$ >> {self.ids}; exec sleep 300\\" &); exit' TERM
                   echo \\$\\$ >> '{self.ids}'; sleep 300 & wait" &
            until [ $(wc -l < '{self.ids}') -ge {self.SIZE} ]; do sleep 0.02; done
        """
        self.foreground = self.background + "sleep 300"

    def alive(self):
        living = []
        for pid in map(int, self.ids.read_text().split()):
            with suppress(psutil.NoSuchProcess):
                process = self._known.setdefault(pid, psutil.Process(pid))
                if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                    living.append(process)
        return living

    async def complete(self):
        async with asyncio.timeout(30):
            while len(self.alive()) < self.SIZE:
                await asyncio.sleep(0.02)

    def wait_until(self, count):
        deadline = time.monotonic() + 30
        while len(self.alive()) != count and time.monotonic() < deadline:
            time.sleep(0.02)
        return len(self.alive())


@pytest.fixture
def new_family(tmp_path):
    families = []

    def make():
        families.append(Family(tmp_path))
        return families[-1]

    yield make
    for family in families:
        for process in family.alive():
            process.send_signal(signal.SIGKILL)


@pytest.fixture
def family(new_family):
    return new_family()
