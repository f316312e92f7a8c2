"""Ends a run's processes if fst dies without doing so.

The watcher is a shell that waits for the end of a pipe which only fst holds. Only then does it become Python.
"""

from __future__ import annotations

import os
import subprocess
import sys
import time

from .tree import Census, Tree

_MAX_GRACE = 1.0
_PACKAGES = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))
_SWEEP = f"import sys; sys.path.append(sys.argv[1]); from {__name__} import sweep; sweep(*sys.argv[2:])"


class Watcher:
    def __init__(self, marks: range, grace: float) -> None:
        arguments = [_PACKAGES, str(marks.start), str(marks.stop), str(min(grace, _MAX_GRACE))]
        python = [sys.executable, "-I", "-S", "-B", "-c", _SWEEP, *arguments]
        self._shell = subprocess.Popen(
            ["/bin/sh", "-c", 'read -r _; exec "$@"', "fst-watcher", *python],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd="/",
            start_new_session=True,
        )

    def census(self) -> Census:
        """All that the run may have started, which is whatever came after the watcher."""
        return Census(self._shell.pid)

    def dismiss(self) -> None:
        with self._shell:
            self._shell.kill()


def sweep(first_mark: str, end_mark: str, grace: str) -> None:
    tree = Tree(range(int(first_mark), int(end_mark)))
    tree.refresh(Census(os.getpid()))
    tree.terminate()
    kill_from = time.monotonic() + float(grace)
    while tree.refresh(Census(os.getpid())) and time.monotonic() < kill_from + 5:
        if time.monotonic() >= kill_from:
            tree.kill()
        time.sleep(0.05)
