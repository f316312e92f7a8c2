"""The real command line, with real signals and a real terminal."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

FST = str(Path(sys.executable).with_name("fst"))


def shell(script, **keys):
    return {"action": "std:shell", "with": {"script": script}, **keys}


@pytest.fixture
def start(tmp_path):
    hosts = []

    def start(*steps, grace=0.5, command=(FST,), **options):
        numbered = [{"id": f"s{number}", **step} for number, step in enumerate(steps)]
        (tmp_path / "fishtools.yaml").write_text(f"formatVersion: 1\ntimeouts: {{ grace: {grace} }}\n")
        (tmp_path / "w.json").write_text(json.dumps({"schemaVersion": 1, "id": "w", "steps": numbered}))
        argv = [*command, "run", "w.json", "--json"]
        hosts.append(subprocess.Popen(argv, cwd=tmp_path, stdout=subprocess.PIPE, **options))
        return hosts[-1]

    yield start
    for host in hosts:
        with host:
            host.kill()


def result_of(host):
    return json.loads(host.communicate(timeout=60)[0])


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP], ids=lambda s: s.name)
def test_signal_leaves_none_of_twelve_descendants(start, family, number):
    host = start(shell(family.foreground), command=("env", "--default-signal", FST))
    assert family.wait_until(12) == 12
    host.send_signal(number)
    assert (result_of(host)["status"], host.returncode, family.alive()) == ("cancelled", 130, [])


def test_second_signal_ends_the_grace_period(start, family):
    host = start(shell(family.foreground), grace=1000)
    assert family.wait_until(12) == 12
    host.terminate()
    # Four ignore TERM, and so does one that a handler starts, which may be in time for the second TERM.
    assert family.wait_until(5) == 5
    host.terminate()
    assert (result_of(host)["status"], family.alive()) == ("cancelled", [])


def test_killing_fst_and_its_group_leaves_no_descendant(start, new_family):
    earlier, current = new_family(), new_family()
    host = start(shell(earlier.background), shell(current.foreground), start_new_session=True)
    assert (earlier.wait_until(12), current.wait_until(12)) == (12, 12)
    os.killpg(host.pid, signal.SIGKILL)
    assert (earlier.wait_until(0), current.wait_until(0)) == (0, 0)


def test_detached_process_survives_the_death_of_fst(start, family, tmp_path):
    detached = {"action": "std:shell", "with": {"script": "echo $$; exec sleep 60", "detach": "job.log"}}
    host = start(detached, shell(family.foreground))
    assert family.wait_until(12) == 12
    survivor = psutil.Process(int((tmp_path / "job.log").read_text()))
    host.kill()
    assert (family.wait_until(0), survivor.status()) == (0, psutil.STATUS_SLEEPING)
    survivor.kill()


def test_steps_timeout_leaves_no_descendant(start, family):
    host = start(shell(family.foreground, timeout=3))
    assert family.wait_until(12) == 12
    assert (result_of(host)["status"], family.alive()) == ("failed", [])


def test_end_of_the_run_leaves_no_descendant(start, family):
    host = start(shell(family.background))
    assert (result_of(host)["status"], family.alive()) == ("succeeded", [])
    assert len(family.ids.read_text().split()) >= 12


def test_daemon_that_drops_everything_at_once_is_still_found(start):
    host = start(shell("env -i setsid /bin/sleep 300 >/dev/null 2>&1 & echo $!"))
    pid = result_of(host)["steps"][0]["output"]["stdout"].strip()
    command = Path("/proc", pid, "cmdline")
    assert not command.exists() or command.read_bytes() == b""


def test_cancelling_an_outer_run_ends_an_inner_runs_descendants(start, family):
    inner = {"action": "std:exec", "with": {"argv": [FST, "call", "std:shell", "--input", "inner.json"]}}
    write = {
        "action": "std:write_json",
        "with": {"path": "inner.json", "value": {"script": family.foreground}},
    }
    host = start(write, inner)
    assert family.wait_until(12) == 12
    host.terminate()
    assert (result_of(host)["status"], family.alive()) == ("cancelled", [])


def test_prompt_on_the_terminal_fails_instead_of_hanging(start):
    controller, terminal = os.openpty()
    with open(controller), open(terminal):
        host = start(shell("read -r answer </dev/tty"), command=("setsid", "--ctty", FST), stdin=terminal)
        assert "/dev/tty" in result_of(host)["error"]["details"]["stderr"]


def test_host_that_adopts_orphans_is_left_with_no_zombies(tmp_path, family):
    # As the first process of a container does. 36 is PR_SET_CHILD_SUBREAPER.
    code = """
import asyncio, ctypes, sys, psutil, fishtools
ctypes.CDLL(None).prctl(36, 1, 0, 0, 0)
async def main():
    async with fishtools.open_project(".") as app:
        print((await app.call("std:shell", {"script": sys.argv[1]})).status, psutil.Process().children())
asyncio.run(main())
"""
    (tmp_path / "fishtools.yaml").write_text("formatVersion: 1\ntimeouts: { grace: 0.3 }\n")
    argv = [sys.executable, "-c", code, family.background]
    assert subprocess.check_output(argv, cwd=tmp_path, text=True) == "succeeded []\n"
