import asyncio
import textwrap
import time
from contextlib import asynccontextmanager

import pytest
from textual import events

from fishtools.app.application import App
from fishtools.tui.workbench import Workbench


@pytest.fixture
def anyio_backend():
    return "asyncio"


class User:
    """Presses keys, and reads the screen."""

    def __init__(self, pilot):
        self.pilot, self.bench = pilot, pilot.app
        self.project = self.bench.project

    @property
    def screen(self):
        if self.bench.crash:
            raise self.bench.crash
        return "\n".join(strip.text for strip in self.bench.screen._compositor.render_strips())

    async def press(self, *keys):
        for key in keys:
            self.bench.post_message(events.Key(key, key if len(key) == 1 else None))
        await self.pilot.pause(0)
        await self.bench.typeahead.drained()

    async def enter(self, text):
        await self.press(*text, "enter")

    async def until(self, condition):
        deadline = time.monotonic() + 30
        while not condition():
            assert time.monotonic() < deadline, self.screen
            await asyncio.sleep(0.02)

    async def sees(self, *texts):
        """Runs of spaces count as one."""
        await self.until(lambda: all(text in " ".join(self.screen.split()) for text in texts))

    async def stops_seeing(self, text):
        await self.until(lambda: text not in " ".join(self.screen.split()))


class Folder:
    def __init__(self, root):
        self.root = root
        (root / "workflows").mkdir()
        (root / "fishtools.yaml").write_text("formatVersion: 1\n")

    def workflow(self, id, body):
        path = self.root / "workflows" / f"{id}.yaml"
        path.write_text(f"schemaVersion: 1\nid: {id}\n{textwrap.dedent(body)}", encoding="utf-8")
        return path

    @asynccontextmanager
    async def opened(self, *, size=(80, 24)):
        project = App(self.root, start_dir=self.root, autostart=True)
        try:
            async with Workbench(project).run_test(size=size) as pilot:
                user = User(pilot)
                await user.sees("Actions")
                yield user
        finally:
            await project.close()


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path)
