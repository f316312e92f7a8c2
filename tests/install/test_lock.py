import json
import subprocess
import sys
import time

import pytest
from tests.support.cli import fst_process
from tests.support.wheels import library_wheel, plugin_code, plugin_wheel, write_wheel

from fishtools import Refused

WORKFLOW = "schemaVersion: 1\nid: trip\nsteps:\n  - {id: go, action: 'boat:versions'}\n"


@pytest.fixture
def fleet(bench):
    library_wheel(bench.house, "tide", "1.0")
    fragile = "import os\nif 'BOAT_SINKS' in os.environ: raise RuntimeError('sunk')\n"
    fragile += "plugin.description = os.environ.get('BOAT_ABOUT', '')"
    bench.install(plugin_wheel(bench.house, "boat", requires=["tide"], library="tide", more=fragile))
    bench.write("workflows/trip.yaml", WORKFLOW)
    return bench


def test_sync_rebuilds_the_same_set_in_a_fresh_clone(fleet, clone):
    library_wheel(fleet.house, "tide", "2.0")
    fresh = clone()
    with pytest.raises(Refused, match=r'not installed here\. Run "fst plugin sync"'):
        fresh.run("trip")
    assert fresh.call("std:set", {"value": 1}).status == "succeeded"
    report = fresh.sync(locked=True)
    assert (report["plugins"], report["libraries"], report["lockChanged"]) == (["boat"], ["tide 1.0"], False)
    assert fresh.versions("boat") == ("1.0", "1.0")
    assert fresh.lock == fleet.lock and fresh.problems() == {}


def test_a_warm_run_takes_the_lock_from_the_cache_without_importing_cattrs(fleet):
    command = [sys.executable, "-X", "importtime", "-m", "fishtools", "run", "trip"]
    for _ in range(2):
        done = subprocess.run(command, cwd=fleet.root, capture_output=True, text=True, check=True)
    assert "fishtools.install.lock" in done.stderr and "cattrs" not in done.stderr


def test_wheel_that_was_altered_after_locking_is_refused(fleet, clone):
    fresh = clone()
    (kept,) = fresh.root.glob("wheels/*/*")
    plugin_wheel(kept.parent, "boat", more="plugin.description = 'altered'")
    with pytest.raises(Refused, match=r"fst_boat-1.0-py3-none-any.whl was altered"):
        fresh.sync()
    assert not fresh.installed("fst_boat")
    assert "was altered" in fresh.problems()["fishtools.lock"][0]


@pytest.mark.parametrize("offline", [True, False])
def test_library_that_was_altered_after_locking_is_refused(fleet, clone, offline):
    write_wheel(fleet.house, "tide", "1.0", {"tide/__init__.py": "VERSION = 'altered'"})
    fresh = clone()
    with pytest.raises(Refused, match=r"(?s)tide.*[Hh]ash mismatch"):
        fresh.sync(offline=offline)
    assert not fresh.installed("tide")


def test_remove_names_the_workflows_and_drops_the_libraries_that_nothing_else_needs(fleet):
    library_wheel(fleet.house, "moon", "3.0")
    fleet.install(plugin_wheel(fleet.house, "raft", requires=["moon"], library="moon"))
    for wheel in fleet.house.iterdir():
        wheel.unlink()
    assert fleet.remove("boat") == ["workflows/trip.yaml"]
    assert fleet.locked_libraries == {"moon": "3.0"}
    assert not fleet.installed("tide") and not fleet.installed("fst_boat")
    assert fleet.versions("raft") == ("1.0", "3.0")


def test_adding_a_plugin_upgrades_no_library_needlessly(fleet):
    library_wheel(fleet.house, "tide", "2.0")
    fleet.install(plugin_wheel(fleet.house, "raft", requires=["tide>=1"]))
    assert fleet.locked_libraries == {"tide": "1.0"}


def test_plugin_that_starts_to_raise_on_import_stays_in_the_catalog_and_the_check(fleet, monkeypatch):
    monkeypatch.setenv("BOAT_SINKS", "1")
    assert list(fleet.ask(lambda app: app.plugin("boat"))["actions"]) == ["versions"]
    assert fleet.ask(lambda app: app.check_all()) == ["trip"]
    assert "fst_boat" not in sys.modules
    with pytest.raises(Refused, match=r"boat cannot be loaded: .*__init__.py:\d+  RuntimeError: sunk"):
        fleet.run("trip")
    assert fleet.call("std:set", {"value": 1}).status == "succeeded"
    assert "sunk" in fleet.problems()["plugin boat"][0]


def test_manifest_that_no_longer_matches_the_code_is_shown(fleet, monkeypatch):
    monkeypatch.setenv("BOAT_ABOUT", "new words")
    with pytest.raises(Refused, match="description is 'new words' in the code, '' in the manifest"):
        fleet.run("trip")


def test_doctor_names_changed_missing_and_extra_files_and_sync_repairs_them(fleet):
    fleet.installed("fst_boat/__init__.py")[0].write_text("raise RuntimeError")
    fleet.installed("tide/late.py")[0].unlink()
    (fleet.installed("tide")[0] / "stray.py").touch()
    done = fst_process("doctor", cwd=fleet.root)
    assert done.returncode == 1
    for fault in (
        "fst_boat/__init__.py was changed",
        "tide/late.py is missing",
        "tide/stray.py does not belong",
    ):
        assert fault in done.stdout
    fleet.sync(locked=True)
    assert fleet.versions("boat") == ("1.0", "1.0") and fleet.installed("tide/late.py")
    assert not fleet.installed("tide/stray.py")


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: "<<<<<<< HEAD\n" + text,
        lambda text: "[]",
        lambda text: text.replace('"fst-boat"', '"../../out"'),
        lambda text: text.replace('"name": "tide"', '"name": 3'),
        lambda text: text.replace('"name": "tide"', '"name": "tide", "needs": "moon"'),
        lambda text: text.replace('"name": "tide"', '"name": "tide", "own": "no"'),
        lambda text: text.replace('"name": "tide"', '"name": "tide", "hashs": []'),
    ],
)
def test_damaged_lock_stops_only_the_plugins_that_are_in_it(bench, damage):
    entry = {"package": "fst-boat", "distribution": "fst-boat", "version": "1.0"}
    lock = {"formatVersion": 1, "plugins": {"boat": entry}, "libraries": [{"name": "tide", "version": "1"}]}
    bench.write("fishtools.lock", damage(json.dumps(lock)))
    bench.write("fishtools.yaml", "plugins:\n  boat: {package: fst-boat}\n")
    assert "fishtools.lock is damaged. Restore it" in bench.ask(lambda app: app.plugin("boat"))["reasons"][0]
    assert bench.call("std:set", {"value": 1}).status == "succeeded"
    with pytest.raises(Refused, match="is damaged"):
        bench.sync()


def test_sync_follows_a_project_file_that_was_edited_by_hand(fleet):
    plugin_wheel(fleet.house, "raft")
    fleet.write("fishtools.yaml", "plugins:\n  # by hand\n  raft: {package: fst-raft}\n")
    with pytest.raises(Refused, match="out of date for raft, boat"):
        fleet.sync(locked=True)
    assert fleet.sync()["lockChanged"]
    assert list(fleet.lock["plugins"]) == ["raft"] and fleet.locked_libraries == {}
    assert fleet.versions("raft") == ("1.0", None)
    assert "# by hand" in (fleet.root / "fishtools.yaml").read_text()


def test_sync_refuses_a_lock_that_this_installation_cannot_satisfy(bench, clone):
    bench.install(plugin_wheel(bench.house, "boat", requires=["attrs>=20"]))
    fresh = clone()
    fresh.write("fishtools.lock", json.dumps(fresh.lock).replace("attrs>=20", "attrs>=999"))
    with pytest.raises(Refused, match="boat needs attrs>=999, but Fishtools itself runs on attrs"):
        fresh.sync()


def test_source_that_was_long_unchanged_is_still_live(bench):
    bench.write("live/plugin.py", "from .inner.code import *")
    code = bench.write("live/inner/code.py", plugin_code("live"))
    bench.install("live")
    time.sleep(0.1)
    assert bench.versions("live")[0] == "1.0"
    code.write_text(code.read_text().replace("1.0", "2.0"))
    assert bench.versions("live")[0] == "2.0"
