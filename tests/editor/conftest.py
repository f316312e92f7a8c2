import asyncio
import textwrap

import pytest

from fishtools import open_project

VAULT = '''
from pathlib import Path
from typing import Literal, TypedDict

import attrs
from fishtools_sdk import Plugin, Secret


@attrs.frozen
class Server:
    port: int = 22
    password: Secret | None = None


@attrs.frozen
class Settings:
    folder: Path = Path("data")
    token: Secret | None = None
    servers: dict[str, Server] = attrs.Factory(dict)


class Opened(TypedDict):
    length: int


plugin = Plugin("vault", version="1.0.0", config=Settings)


@plugin.action
async def unlock(key: Secret, config: Settings, mode: Literal["fast", "safe"] = "safe") -> Opened:
    """Unlock the vault."""
    return {"length": len(key)}
'''


class Session:
    """One draft, as a UI would drive it."""

    def __init__(self, bench, summary):
        self.bench, self.editor, self.id = bench, bench.editor, summary["draft"]

    def do(self, op, step="", *path, **arguments):
        return self.editor.apply(self.id, {"op": op, "step": step, "path": list(path), **arguments})

    def add(self, action=None, **arguments):
        return self.do("add_step", **({"action": action} if action else {}), **arguments)["step"]

    def view(self, step=""):
        return self.editor.view(self.id, step)

    def field(self, step, *path):
        return next(field for field in self.view(step)["form"]["fields"] if field["path"] == list(path))

    def labels(self, step, *path):
        return [option["label"] for option in self.editor.options(self.id, step, path)]

    def pick(self, step, path, label, typed=None):
        option = next(
            option for option in self.editor.options(self.id, step, path) if option["label"] == label
        )
        answer = {option["ask"]["key"]: typed} if option["ask"] else {}
        return self.editor.apply(self.id, option["operation"] | answer)

    def order(self):
        return [(row["key"], row["parent"]) for row in self.view()["rows"] if row["kind"] != "list"]

    def save(self):
        return self.bench.wait(self.editor.save(self.id))


class Bench:
    def __init__(self, root, runner):
        self.root, self.wait = root, runner.run
        (root / "workflows").mkdir()
        (root / "fishtools.yaml").write_text("formatVersion: 1\n")
        self.app = self.wait(open_project(root, start_dir=root).__aenter__())
        self.editor = self.app.editor

    def write(self, name, content):
        path = self.root / "workflows" / name
        path.write_bytes(content if isinstance(content, bytes) else textwrap.dedent(content).encode())
        return path

    def new(self, id="demo"):
        return Session(self, self.editor.create(id))

    def open(self, name):
        return Session(self, self.editor.open(name))

    def inputs(self, name):
        return Session(self, self.editor.open_inputs(name))

    def settings(self, plugin):
        return Session(self, self.editor.open_settings(plugin))

    def run(self, name, **inputs):
        return self.wait(self.app.run(name, inputs))


@pytest.fixture
def bench(tmp_path):
    with asyncio.Runner() as runner:
        bench = Bench(tmp_path, runner)
        yield bench
        runner.run(bench.app.close())


@pytest.fixture(scope="module")
def vault(tmp_path_factory):
    """A project with a plugin that has secrets. Tests share it, so each makes workflows of its own."""
    with asyncio.Runner() as runner:
        bench = Bench(tmp_path_factory.mktemp("vault"), runner)
        (bench.root / "vault.py").write_text(VAULT)
        bench.wait(bench.app.add_plugin("vault.py"))
        yield bench
        runner.run(bench.app.close())
