import os
import shutil
import subprocess
import sys

import pytest
from tests.support.cli import fst_json, fst_process, start_fst, wait_until
from tests.support.wheels import library_wheel, plugin_wheel, write_wheel

from fishtools import Refused

COMMAND = 'plugin.command("{}", action="versions")'
INJECTS = '@plugin.action\nasync def use(it: Annotated[int, Inject("no.such")]) -> None: ...'


@pytest.fixture
def fleet(bench):
    """Version 1 of the plugin `boat`, on version 1 of the library `tide`."""
    for version in ("1.0", "2.0"):
        library_wheel(bench.house, "tide", version)
    more = COMMAND.format("sail")
    bench.install(plugin_wheel(bench.house, "boat", requires=["tide==1.0"], library="tide", more=more))
    return bench


def second_boat(fleet):
    return plugin_wheel(fleet.house, "boat", "2.0", ["tide==2.0"], library="tide")


def test_refused_change_names_its_cause_and_leaves_everything_as_it_was(fleet):
    def wheel(id, **options):
        return lambda: plugin_wheel(fleet.house, id, "2.0", **options)

    def file(content):
        path = fleet.house / "torn-1.0-py3-none-any.whl"
        path.write_bytes(content)
        return path

    stale = {"fst_boat-2.0.dist-info/fishtools-manifest.json": '{"id": "boat", "version": "1.9"}'}
    cases = [
        (wheel("boat", requires=["tide==2.0"], more="raise RuntimeError('sunk')"), r"__init__.py:\d+ .*sunk"),
        (wheel("boat", options='sdk=">=99"'), "boat needs the SDK >=99"),
        (wheel("raft", options='dependencies={"boat": ">=2"}'), "raft needs the plugin boat >=2, but 1.0"),
        (wheel("raft", options='dependencies={"raft": "*"}'), "Plugin cycle: raft -> raft"),
        (wheel("raft", more=INJECTS), "injects no.such, which no plugin provides"),
        (
            wheel("raft", requires=["tide>=2"]),
            r"(?s)(?=.*plugin boat depends on tide==1.0).*fst-raft.* depends on tide>=2",
        ),
        (wheel("raft", requires=["attrs<20"]), "(?s)depends on attrs<20.*Fishtools itself runs on attrs"),
        (wheel("raft", requires=["tide @ https://127.0.0.1/tide.whl"]), "by its address"),
        (wheel("raft", more=COMMAND.format("run")), '"run" is one of fst\'s own'),
        (wheel("raft", more=COMMAND.format("sail")), '"sail" is declared by both boat and raft'),
        (
            wheel("raft", files={"fst_boat.py": ""}),
            "module fst_boat has the same name as one of the plugin boat",
        ),
        (wheel("raft", files={"tide.py": ""}), "module tide has the same name as one of the library tide"),
        (wheel("boat", files=stale), "does not match its manifest: version is '2.0' in the code, '1.9'"),
        (wheel("std"), "built-in plugin"),
        (lambda: write_wheel(fleet.house, "plain", "1.0", {"plain.py": ""}), 'no "fishtools.plugins" entry'),
        (lambda: file(b"not a zip"), "torn.*was not added"),
    ]
    before = fleet.state()
    for make, reason in cases:
        with pytest.raises(Refused, match=reason):
            fleet.install(make())
        assert fleet.state() == before, reason
    assert fleet.versions("boat") == ("1.0", "1.0")


@pytest.mark.parametrize("change", ["replace", "remove"])
def test_change_that_is_cut_at_any_write_leaves_one_whole_set(
    fleet, open_bench, tmp_path, monkeypatch, change
):
    fleet.install(plugin_wheel(fleet.house, "raft"))
    wheel, cuts = second_boat(fleet), []

    def cutting(write):
        def cut(*paths, **options):
            if os.fspath(paths[-1]).startswith(str(fleet.root)) and "cache" not in os.fspath(paths[-1]):
                cuts.append(shutil.copytree(fleet.root, tmp_path / f"cut{len(cuts)}"))
            return write(*paths, **options)

        return cut

    with monkeypatch.context() as patch:
        for name in ("replace", "rename", "unlink"):
            patch.setattr(os, name, cutting(getattr(os, name)))
        fleet.install(wheel) if change == "replace" else fleet.remove("boat")
    seen = []
    for cut in cuts:
        after = open_bench(f"after-{cut.name}", cut)
        has_boat = "boat" in after.ask(lambda app: [entry["id"] for entry in app.plugins()])
        seen.append(after.versions("boat") if has_boat else None)
        assert after.versions("raft") == ("1.0", None)
        assert after.sync(locked=True)["plugins"] == []
        assert after.locked_libraries == ({"tide": seen[-1][1]} if has_boat else {})
        after.restart()
    assert list(dict.fromkeys(seen)) == [("1.0", "1.0"), ("2.0", "2.0") if change == "replace" else None]


def test_killed_add_blocks_nothing_and_its_leftovers_go(fleet, tmp_path):
    marker = tmp_path / "importing"
    waits = f"import os, time; open({str(marker)!r}, 'w'); parent = os.getppid()\n"
    waits += "for _ in range(300):\n    time.sleep(0.02 * (os.getppid() == parent))"
    before = fleet.state()
    adding = start_fst("plugin", "add", plugin_wheel(tmp_path, "boat", "2.0", more=waits), cwd=fleet.root)
    wait_until(marker.exists)
    adding.kill()
    adding.communicate()
    assert fleet.state() != before
    assert fleet.versions("boat") == ("1.0", "1.0")
    fleet.sync(locked=True)
    assert fleet.state() == before


def test_live_host_swaps_a_wheel_and_its_commands_leave_with_it(fleet):
    assert fleet.command("sail").output["plugin"] == "1.0"
    wheel = plugin_wheel(fleet.house, "boat", "2.0", ["tide==1.0"], library="tide")
    assert fst_json("--maintenance", "plugin", "add", wheel, cwd=fleet.root)["notices"] == []
    assert fleet.versions("boat") == ("2.0", "1.0")
    with pytest.raises(Refused, match='No plugin has the command "sail"'):
        fleet.command("sail")
    fleet.sync()
    assert len(fleet.installed("fst_boat")) == 1


def test_loaded_library_keeps_its_files_when_another_is_added(fleet):
    assert fleet.versions("boat") == ("1.0", "1.0")
    library_wheel(fleet.house, "moon", "3.0")
    wheel = plugin_wheel(fleet.house, "raft", requires=["moon"], library="moon")
    fst_json("plugin", "add", wheel, "--offline", "--find-links", fleet.house, cwd=fleet.root)
    assert fleet.versions("raft") == ("1.0", "3.0")
    assert __import__("tide.late").late.VERSION == "1.0"


def test_new_version_of_a_loaded_library_needs_a_restart_and_no_mix_runs(fleet):
    assert fleet.versions("boat") == ("1.0", "1.0")
    offline = ("--offline", "--find-links", fleet.house)
    done = fst_process("--maintenance", "plugin", "add", second_boat(fleet), *offline, cwd=fleet.root)
    assert f"A restart is needed: process {os.getpid()} has loaded tide 1.0" in done.stderr
    with pytest.raises(Refused, match=r"needs tide 2.0, and tide 1.0 is already loaded. A restart"):
        fleet.call("boat:versions")
    assert fleet.call("std:set", {"value": 1}).status == "succeeded"
    assert fst_json("call", "boat:versions", cwd=fleet.root)["output"] == {"plugin": "2.0", "library": "2.0"}


def test_library_that_is_not_loaded_changes_with_no_restart(fleet):
    assert fleet.install(second_boat(fleet))["notices"] == []
    assert fleet.versions("boat") == ("2.0", "2.0")


def test_library_that_the_caller_imported_in_another_version_is_not_mixed_in(fleet, tmp_path):
    shutil.unpack_archive(library_wheel(tmp_path, "tide", "0.5"), tmp_path / "site", "zip")
    script = (
        "import asyncio, tide, fishtools\n"
        "async def main():\n"
        "    async with fishtools.open_project() as app: await app.call('boat:versions')\n"
        "asyncio.run(main())"
    )
    env = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=fleet.root, env=env, capture_output=True, text=True
    )
    assert "needs tide 1.0, and tide 0.5 is already loaded" in done.stderr
