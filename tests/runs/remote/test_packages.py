"""Packaged plugins and their libraries on workers, and a bundle as the coordinator."""

import json
import subprocess
import sys
import zipfile
from pathlib import Path

from tests.runs.remote.driving import HERE, call, outputs, set_up, write
from tests.servers.dask import needs_bwrap, without
from tests.servers.driving import failure
from tests.servers.sshd import Sshd, needs_sshd
from tests.support import notes
from tests.support.wheels import library_wheel, plugin_wheel

from fishtools.pack.archive import unpack


@needs_bwrap
def test_a_packaged_plugin_is_sent_and_its_libraries_must_match(fst, tmp_path):
    house = tmp_path / "house"
    for version in ("1.0", "2.0"):
        zipfile.ZipFile(library_wheel(house, "tide", version)).extractall(tmp_path / version)
    wheel = plugin_wheel(house, "boat", requires=["tide<2"], library="tide")
    set_up(fst, pipes={"path": str(HERE / "pipes.py")})
    fst.wait(lambda app: app.add_plugin(wheel, find_links=[house], offline=True))
    name = write(fst, call("boat:versions", "pipes.child"))

    def run(*python):
        fst.close()
        notes.shared["python"] = python
        return fst.run(name)

    def apart(libraries):
        return run(*without(fst.root), "env", f"PYTHONPATH={tmp_path / libraries}", sys.executable)

    try:
        assert outputs(run())["s0"] == outputs(apart("1.0"))["s0"] == {"plugin": "1.0", "library": "1.0"}
        assert failure(apart("2.0")).endswith("beside Fishtools on the worker: tide==1.0 (it has 2.0)")
        assert failure(apart("none")).endswith("tide==1.0 (it has none)")
    finally:
        notes.clear()
    assert "tide" not in sys.modules


@needs_sshd
def test_a_read_only_bundle_runs_steps_over_ssh_with_no_index(fst, tmp_path):
    name = write(set_up(fst, ssh={}), call("far:greet", "ssh.host"))
    request = {"workflows": [name], "readOnly": True, "web": False, "out": str(tmp_path / "out")}
    answer = fst.wait(lambda app: app.packer.pack(request))
    assert {plugin["id"] for plugin in answer["plugins"]} == {"far", "ssh"}
    root = unpack(Path(answer["archive"]), tmp_path / "unpacked")
    with Sshd(tmp_path / "sshd") as server:
        (tmp_path / "config.json").write_text(
            json.dumps({"ssh": {"connections": {"default": server.connection}}})
        )
        done = subprocess.run(
            [root / "run.sh", "run", name, "--config", "config.json", "--json"],
            cwd=tmp_path,
            # A read-only bundle has no installer, and this leaves it no cache and no way to an index.
            env={"HOME": str(tmp_path / "home"), "PATH": "/usr/bin:/bin"},
            capture_output=True,
            text=True,
        )
    assert done.returncode == 0, done.stderr
    [step] = json.loads(done.stdout)["steps"]
    assert (step["output"], step["worker"]) == ({"text": "hello from afar\n"}, "default")
