"""A real `dask scheduler` and `dask worker` processes on 127.0.0.1."""

import contextlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from .listening import free_port, wait_until

DASK = [sys.executable, "-m", "dask"]
_LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]

needs_bwrap = pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bwrap (Debian: bubblewrap)")


def without(folder):
    """The start of a command line whose program finds a folder empty, as another machine would."""
    return ["bwrap", "--dev-bind", "/", "/", "--tmpfs", str(folder), "--"]


class DaskCluster:
    """`with DaskCluster(folder) as cluster:`, then `start_workers`. All that they write is under `folder`."""

    def __init__(self, folder, hidden=None, options=(), scheme="tcp", env=None):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.port = free_port()
        self.address = f"{scheme}://127.0.0.1:{self.port}"
        self._prefix = without(hidden) if hidden else []
        self._options = [*_LOOPBACK, *map(str, options)]
        self._processes = {}
        self._scheduler_env = env

    def home(self, name):
        return self.folder / name

    def log(self, name):
        return (self.home(name) / "dask.log").read_text()

    def _start(self, name, arguments, env=None):
        (self.home(name) / "tmp").mkdir(parents=True)
        env = os.environ | {"TMPDIR": str(self.home(name) / "tmp")} | (env or {})
        with (self.home(name) / "dask.log").open("w") as log:
            self._processes[name] = subprocess.Popen(
                [*self._prefix, *DASK, *arguments, *self._options],
                cwd=self.home(name),
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    def start_workers(self, env=None, **workers):
        """Each keyword is a worker's name, with more arguments for it."""
        for name, more in workers.items():
            self._start(
                name, ["worker", self.address, "--name", name, "--nthreads=1", "--no-nanny", *more], env
            )
        for name in workers:
            wait_until(
                lambda name=name: "Registered to" in self.log(name) or self._processes[name].poll(), 60
            )
            assert self._processes[name].poll() is None, self.log(name)

    def process(self, name):
        """The Dask process itself, of a worker or of "scheduler"."""
        started = psutil.Process(self._processes[name].pid)
        return started.children()[0] if self._prefix else started

    def kill(self, name):
        """Only that process. What it has started is left to notice."""
        self.process(name).kill()
        self._processes.pop(name).wait()

    def __enter__(self):
        self._start(
            "scheduler",
            ["scheduler", "--port", str(self.port), "--protocol", self.address[:3]],
            self._scheduler_env,
        )
        return self

    def __exit__(self, *_):
        for name in list(self._processes):
            with contextlib.suppress(psutil.NoSuchProcess, IndexError):
                self.process(name).kill()
            self._processes.pop(name).wait()
