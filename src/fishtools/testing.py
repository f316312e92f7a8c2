"""pytest fixtures that run an action or a workflow through the real host, with fakes for services.

pytest loads this by itself wherever Fishtools is installed, so it imports the rest only when it is used.
"""

from __future__ import annotations

import asyncio
import inspect
import os
import textwrap
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import pytest

if TYPE_CHECKING:
    from fishtools_sdk import Plugin

    from .app.application import App
    from .host.containers import Containers
    from .records.event_json import EventJson
    from .runs.run import RunResult

T = TypeVar("T")


class _ScriptedUi:
    def __init__(self, answers: Sequence[str], shown: list[str]) -> None:
        self._answers = list(answers)
        self._shown = shown

    async def input(self, prompt: str, *, default: str | None = None, secret: bool = False) -> str:
        assert self._answers, f'The test has no answer for "{prompt}"'
        return self._answers.pop(0) or default or ""

    async def select(self, prompt: str, choices: Sequence[str]) -> str:
        answer = await self.input(prompt)
        assert answer in choices, f'"{answer}" is not among the choices for "{prompt}"'
        return answer

    async def show(self, text: str) -> None:
        self._shown.append(text)


class Harness:
    """An empty project with one host, whose app services last from call to call. For plain `def` tests."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.shown: list[str] = []
        self._overrides: dict[str, object] = {}
        self._runner = asyncio.Runner()
        self._app: App | None = None
        (root / "workflows").mkdir(parents=True, exist_ok=True)
        (root / "fishtools.yaml").write_text("formatVersion: 1\n")

    def wait(self, work: Callable[[App], Awaitable[T]]) -> T:
        """Do anything with the application: `fst.wait(lambda app: app.resume(run_id))`."""

        async def with_app() -> T:
            if self._app is None:
                from .app.application import open_project

                self._app = await open_project(
                    self.root, start_dir=self.root, overrides=self._overrides
                ).__aenter__()
            return await work(self._app)

        return self._runner.run(with_app())

    def add(self, plugin: Plugin | str | os.PathLike[str], config: Mapping[str, Any] | None = None) -> None:
        """Add a plugin: the object, its file, folder or wheel, or an official plugin's name.

        Only a wheel brings its libraries. The others use those of the Python that runs the tests.
        """
        source = plugin if isinstance(plugin, str | os.PathLike) else _source_of(plugin)

        async def add(app: App) -> None:
            async with app.maintenance():
                added = await app.add_plugin(source, libraries=False)
                if config:
                    await app.configure_plugin(added["id"], config)

        self.wait(add)

    def configure(self, plugin: str, settings: Mapping[str, Any]) -> None:
        async def configure(app: App) -> None:
            async with app.maintenance():
                await app.configure_plugin(plugin, settings)

        self.wait(configure)

    def override(self, service: str, fake: object) -> None:
        """Inject an object in place of a service. Its provider never starts, and need not be installed."""
        self.close()
        self._overrides[service] = fake

    @property
    def containers(self) -> Containers:
        """The host's `app`, `run` and `step` containers. `override` and `close` start anew with fresh ones."""

        async def of(app: App) -> Containers:
            return app.runtime.containers()

        return self.wait(of)

    def write(self, name: str, text: str) -> Path:
        """Write a file in the project, such as `workflows/check.yaml`, without the text's common indent."""
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"), "utf-8")
        return path

    def call(self, action: str, inputs: Mapping[str, Any] | None = None) -> RunResult:
        return self.wait(lambda app: app.call(action, inputs))

    def run(self, workflow: str | os.PathLike[str], inputs: Mapping[str, Any] | None = None) -> RunResult:
        return self.wait(lambda app: app.run(workflow, inputs))

    def command(
        self, name: str, inputs: Mapping[str, Any] | None = None, *, answers: Sequence[str] = ()
    ) -> RunResult:
        """Run a plugin's command, whose prompts get these answers in turn. What it shows is added to `shown`."""

        async def run(app: App) -> RunResult:
            return await (await app.start_command(name, inputs, ui=_ScriptedUi(answers, self.shown))).wait()

        return self.wait(run)

    def events(self, result: RunResult, type: str | None = None) -> list[EventJson]:
        from .records.history import read_events

        return [event for event in read_events(result.run_dir) if type in (None, event["type"])]

    def close(self) -> None:
        """Dispose the services. The next call starts a new host."""
        app, self._app = self._app, None
        if app:
            self._runner.run(app.close())


def _source_of(plugin: Plugin) -> str:
    """The file or package that defines a plugin."""
    declared = next(iter((*plugin.actions.values(), *plugin.services.values())))
    path = Path(inspect.getfile(inspect.unwrap(declared.function)))
    while (path.parent / "__init__.py").exists():
        path = path.parent
    return str(path)


@pytest.fixture
def fst(tmp_path: Path) -> Iterator[Harness]:
    """A Harness in a temporary project."""
    harness = Harness(tmp_path.resolve() / "project")
    try:
        yield harness
    finally:
        with harness._runner:
            harness.close()
