"""Tells how far packing has come, and stops it when asked."""

from __future__ import annotations

import os
import subprocess
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import TypedDict


class PackStage(TypedDict):
    stage: str
    message: str
    done: int
    total: int


OnProgress = Callable[[PackStage], None]


class Stopped(BaseException):
    """Whoever asked for the bundle no longer wants it."""


class PackProgress:
    def __init__(self, stages: Sequence[str] = (), listener: OnProgress | None = None) -> None:
        self._stages = list(stages)
        self._listener = listener
        self._stop = threading.Event()

    def stop(self) -> None:
        self._stop.set()

    def check(self) -> None:
        if self._stop.is_set():
            raise Stopped

    def report(self, stage: str, message: str) -> None:
        self.check()
        if self._listener and stage in self._stages:
            done, total = self._stages.index(stage), len(self._stages)
            self._listener({"stage": stage, "message": message, "done": done, "total": total})

    def run(
        self, argv: Sequence[str | os.PathLike[str]], *, env: Mapping[str, str] | None = None
    ) -> subprocess.CompletedProcess[str]:
        """Run a program to its end, or until packing is stopped."""
        self.check()
        with subprocess.Popen(
            argv,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
        ) as process:
            while not self._stop.is_set():
                with suppress(subprocess.TimeoutExpired):
                    output, errors = process.communicate(timeout=0.1)
                    return subprocess.CompletedProcess(argv, process.returncode, output, errors)
            process.kill()
        raise Stopped
