"""The application, as plugins see it through the service `fishtools.app`."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import Any, Protocol


class RunResult(Protocol):
    """How a run ended. `output` holds real values; `record` is result.json's object, with secrets masked."""

    @property
    def status(self) -> str: ...

    @property
    def output(self) -> dict[str, Any]: ...

    @property
    def error(self) -> dict[str, Any] | None: ...

    @property
    def record(self) -> dict[str, Any]: ...


class Run(Protocol):
    """A run in flight."""

    @property
    def id(self) -> str: ...

    def cancel(self) -> None:
        """Ask the run to end. A second call ends its grace period."""

    async def wait(self) -> RunResult: ...


class Application(Protocol):
    """One open project."""

    @property
    def root(self) -> Path: ...

    def workflows(self) -> list[dict[str, Any]]: ...

    def plugins(self) -> list[dict[str, Any]]: ...

    def services(self) -> list[dict[str, Any]]: ...

    def runs(self) -> list[dict[str, Any]]: ...

    async def run(self, workflow: str, inputs: Mapping[str, Any] | None = None) -> RunResult: ...

    async def call(self, action: str, inputs: Mapping[str, Any] | None = None) -> RunResult: ...

    async def start(
        self,
        workflow: str,
        inputs: Mapping[str, Any] | None = None,
        *,
        on_event: Callable[[dict[str, Any]], None] | None = None,
    ) -> Run: ...

    def maintenance(self, timeout: float | None = None) -> AbstractAsyncContextManager[None]: ...

    async def add_plugin(self, source: str | os.PathLike[str]) -> dict[str, Any]: ...

    async def remove_plugin(self, plugin: str) -> list[str]: ...

    async def configure_plugin(self, plugin: str, settings: Mapping[str, Any]) -> None: ...
