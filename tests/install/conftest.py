import json
import shutil
import sys

import pytest
from tests.servers.index import serving_index

from fishtools.host import importing
from fishtools.testing import Harness


class Bench(Harness):
    """A project, with a folder of wheels beside it."""

    def __init__(self, root, house):
        super().__init__(root)
        self.house = house
        house.mkdir(exist_ok=True)

    def install(self, source, **options):
        options = {"find_links": [self.house], "offline": True} | options
        return self.wait(lambda app: app.add_plugin(source, **options))

    def sync(self, **options):
        options = {"find_links": [self.house], "offline": True} | options
        return self.wait(lambda app: app.sync_plugins(**options))

    def remove(self, id):
        return self.wait(lambda app: app.remove_plugin(id))

    def ask(self, question):
        async def work(app):
            return question(app)

        return self.wait(work)

    def versions(self, id):
        result = self.call(f"{id}:versions")
        assert result.status == "succeeded", result.error
        return result.output["plugin"], result.output["library"]

    def problems(self):
        return {
            check["check"]: check["problems"]
            for check in self.ask(lambda app: app.doctor())
            if not check["ok"]
        }

    @property
    def lock(self):
        return json.loads((self.root / "fishtools.lock").read_text())

    @property
    def locked_libraries(self):
        return {library["name"]: library["version"] for library in self.lock["libraries"]}

    def installed(self, pattern):
        return sorted((self.root / ".fishtools/packages").glob(f"*/{pattern}"))

    def state(self):
        """All that a refused change must leave as it was."""
        files = [*self.root.glob("fishtools.*"), *self.root.glob("wheels/*/*")]
        folders = {path.name for path in self.root.glob(".fishtools/packages/*")} - {"leases"}
        return {path: path.read_bytes() for path in files}, folders

    def restart(self):
        """As if in a new process."""
        self.close()
        for name, module in list(sys.modules.items()):
            if (vars(module).get("__file__") or "").startswith(str(self.root.parent)):
                del sys.modules[name]
        for site in list(importing.added_sites):
            importing.remove_site(site)


@pytest.fixture
def open_bench(tmp_path):
    opened = []

    def open_one(name, copying=None, without=()):
        opened.append(bench := Bench(tmp_path.resolve() / name, tmp_path.resolve() / "house"))
        if copying:
            shutil.copytree(copying, bench.root, dirs_exist_ok=True, ignore=shutil.ignore_patterns(*without))
        return bench

    yield open_one
    for bench in opened:
        with bench._runner:
            bench.restart()


@pytest.fixture
def bench(open_bench):
    return open_bench("project")


@pytest.fixture
def clone(open_bench, bench):
    """Makes a fresh clone of the project."""

    def make():
        bench.restart()
        return open_bench("clone", bench.root, [".fishtools"])

    return make


@pytest.fixture
def index(tmp_path):
    with serving_index(tmp_path / "index") as server:
        server.options = {"index_url": server.url, "offline": False, "find_links": []}
        yield server
