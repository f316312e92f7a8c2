"""The fleet and deployment templates, against real SSH servers."""

import io
import os
import shutil
import socket
import tarfile
from pathlib import Path

import pytest
from tests.servers.driving import failure, output
from tests.servers.sshd import Sshd, needs_sshd

from fishtools import Refused

pytestmark = needs_sshd


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    with Sshd(tmp_path_factory.mktemp("one")) as one, Sshd(tmp_path_factory.mktemp("two")) as two:
        yield {"one": one, "two": two}


@pytest.fixture
def ssh(servers):
    """The config of "one", "two", and "down", whose port is held but refuses."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        connections = {name: server.connection for name, server in servers.items()}
        yield {"connections": connections | {"down": connections["one"] | {"port": held.getsockname()[1]}}}


def test_fleet_disk_usage_measures_each_host_and_fails_on_the_worst(fst, use, ssh, tmp_path):
    run, folder = use("fleet-disk-usage", ssh=ssh), tmp_path / "a 5% folder"
    folder.mkdir()
    disks = output(run(hosts=["one", "two"], paths=[str(folder)], limit_percent=100))["disks"]
    assert sorted((disk["host"], disk["path"], disk["state"]) for disk in disks) == [
        ("one", str(folder), "ok"),
        ("two", str(folder), "ok"),
    ]
    usage = shutil.disk_usage(folder)
    assert disks[0]["free_mb"] == pytest.approx(usage.free / 2**20, rel=0.2)
    assert disks[0]["used_percent"] == pytest.approx(100 * usage.used / (usage.used + usage.free), abs=5)
    result = run(hosts=["one", "down"], paths=[str(folder), str(folder / "absent")], limit_percent=0)
    assert failure(result) == "down: no answer"
    [shown] = [event["data"] for event in fst.events(result, "log") if "data" in event]
    assert [(disk["host"], disk["state"]) for disk in shown] == [
        ("down", "no answer"),
        ("one", "no answer"),
        ("one", "full"),
    ]


def test_push_config_goes_host_by_host_and_undoes_a_bad_file(fst, use, ssh, servers, tmp_path):
    run, config, reloads = use("push-config", ssh=ssh), tmp_path / "app's.conf", tmp_path / "reloads"
    config.write_text("good 1")
    script = 'echo "$HOME $(cat "$1")" >> "$2"; grep -q good "$1"'
    inputs = {"hosts": ["one", "two"], "file": "new.conf", "destination": str(config)}
    inputs["reload"] = ["sh", "-c", script, "sh", str(config), str(reloads)]
    one, two = (server.home for server in servers.values())
    fst.write("new.conf", "good 2")
    assert Path(output(run(**inputs))["hosts"][0]["old_file"]).read_text() == "good 1"
    assert reloads.read_text().splitlines() == [f"{one} good 2", f"{two} good 2"]
    fst.write("new.conf", "bad")
    undone = run(**inputs)
    assert undone.error["callPath"] == "hosts[0]/reload"
    assert reloads.read_text().splitlines()[2:] == [f"{one} bad", f"{one} good 2"]
    resumed = fst.wait(lambda app: app.resume(undone.run_id, keep=True))
    assert resumed.error["callPath"] == "hosts[0]/reload"
    assert "is not the new file" in resumed.error["details"]["stderr"]
    config.unlink()
    assert run(**inputs).status == "failed"
    assert not config.exists()


def test_collect_logs_packs_every_host_that_answers(use, ssh, servers):
    run = use("collect-logs", ssh=ssh)
    for name, server in servers.items():
        (server.home / "log").mkdir()
        (server.home / "log/app.log").write_text(f"from {name}")
    result = run(hosts=["one", "down", "two"], logs="log")
    assert [host["status"] for host in output(result)["hosts"]] == ["succeeded", "failed", "succeeded"]
    with tarfile.open(result.output["archive"]) as archive:
        assert archive.extractfile("two/logs/app.log").read() == b"from two"
        assert b"down,failed" in archive.extractfile("hosts.csv").read()
    assert not (result.run_dir / "gathered").exists()
    assert "No host" in failure(run(hosts=["down"], logs="log"))


def test_a_resumed_collection_still_has_the_logs(fst, use, ssh, servers):
    (servers["one"].home / "kept.log").write_text("kept")
    blocker = fst.write("out", "a file in the folder's place")
    stopped = use("collect-logs", ssh=ssh)(hosts=["one"], logs="kept.log", folder="out")
    assert stopped.error["callPath"] == "pack"
    blocker.unlink()
    with tarfile.open(output(fst.wait(lambda app: app.resume(stopped.run_id)))["archive"]) as archive:
        assert archive.extractfile("one/logs").read() == b"kept"


def test_deploy_release_switches_and_rolls_back_an_unhealthy_one(fst, use, ssh, site, tmp_path):
    run, served = use("deploy-release", ssh=ssh, http={}), tmp_path / "served"
    workflow = fst.root / "workflows/job.yaml"
    workflow.write_text(workflow.read_text().replace("attempts: 7", "attempts: 1"))
    site.pages["/health"] = lambda: (500 if served.read_text() == "broken" else 200, b"")

    def deploy(version, name="app/version"):
        with tarfile.open(fst.root / "app.tar.gz", "w:gz") as archive:
            entry = tarfile.TarInfo(name)
            entry.size = len(version)
            archive.addfile(entry, io.BytesIO(version.encode()))
        restart = ["cp", str(tmp_path / "app/current/version"), str(served)]
        inputs = {"archive": "app.tar.gz", "restart": restart, "health_url": f"{site.url}/health"}
        return run(host="one", folder=str(tmp_path / "app"), **inputs)

    first = output(deploy("1"))
    second = output(deploy("2"))
    assert (first["previous"], second["previous"], served.read_text()) == ("", first["release"], "2")
    broken = deploy("broken")
    assert broken.error["callPath"] == "health"
    with pytest.raises(Refused, match="switch-back"):
        fst.wait(lambda app: app.resume(broken.run_id))
    assert fst.wait(lambda app: app.resume(broken.run_id, keep=True)).error["callPath"] == "confirm"
    assert deploy("3", name="version").error["callPath"] == "unpack"
    assert (os.readlink(tmp_path / "app/current"), served.read_text()) == (second["release"], "2")
    site.pages["/health"] = lambda: (200, b"")
    again = output(fst.wait(lambda app: app.resume(broken.run_id, start_at="switch", keep=True, again=True)))
    assert (os.readlink(tmp_path / "app/current"), served.read_text()) == (again["release"], "broken")
