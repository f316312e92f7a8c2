"""What the end of a run ends is named, and is found at no cost when there is none."""

import json
import subprocess
import sys

import pytest
from tests.servers.driving import workflow
from tests.servers.listening import is_running
from tests.support.cli import FST, fst_process, wait_until
from tests.support.processes import processes_in

DAEMON = "nohup sleep 300 >/dev/null 2>&1 & until [ $(cat /proc/$!/comm) = sleep ]; do :; done; echo $!"


def shell(script, **keys):
    return {"action": "std:shell", "with": {"script": script}, **keys}


def test_a_daemon_that_the_run_ends_is_named_on_screen_and_in_the_record(fst):
    done = fst_process("run", workflow(fst, shell("true"), shell(DAEMON)), "--json", cwd=fst.root)
    result = json.loads(done.stdout)
    pid, record = int(result["steps"][1]["output"]["stdout"]), fst.root / result["runDir"]
    words = f'sleep (process {pid}) from step s1. To keep a program running, start it with "detach".'
    assert (result["status"], is_running(pid)) == ("succeeded", False)
    assert words in done.stderr and words in (record / "run.md").read_text()
    events = map(json.loads, (record / "events.jsonl").read_text().splitlines())
    [warning] = [event for event in events if event["level"] == "warning"]
    assert warning["processes"] == [{"pid": pid, "name": "sleep", "callPath": "s1"}]


def test_ten_are_named_and_the_record_has_all(fst):
    result = fst.run(workflow(fst, shell("setsid sleep 300 &", foreach={"items": list(range(12))})))
    [warning] = [event for event in fst.events(result, "log") if event["level"] == "warning"]
    assert "and 2 more" in warning["message"]
    assert {found["callPath"] for found in warning["processes"]} == {f"s0[{at}]" for at in range(12)}


def test_nothing_is_said_of_a_child_that_has_ended_or_was_ended_by_a_timeout(fst):
    steps = shell("sleep 0.01 & wait"), shell("sleep 300 & wait", timeout=0.3, allowFailure=True)
    assert fst.events(fst.run(workflow(fst, *steps)), "log") == []


def test_a_run_that_leaves_nothing_does_not_import_psutil(fst):
    # Alone in a process namespace, since any new process on the machine has to be looked at.
    alone = ["bwrap", "--dev-bind", "/", "/", "--unshare-pid", "--proc", "/proc", sys.executable, "-c"]
    code = """
import asyncio, sys, fishtools
async def main():
    async with fishtools.open_project(".") as app:
        for script in ("true", "sleep 300 &"):
            print((await app.call("std:shell", {"script": script})).status, "psutil" in sys.modules)
asyncio.run(main())
"""
    said = subprocess.check_output([*alone, code], cwd=fst.root, text=True)
    assert said == "succeeded False\nsucceeded True\n"


@pytest.mark.parametrize("ending", ["true", "kill -9 $PPID; sleep 300"], ids=["at its end", "when killed"])
def test_a_runs_groups_are_ended_where_there_is_no_proc(fst, ending):
    name = workflow(fst, shell("trap '' TERM; sleep 300 & echo $! > pid"), shell(f"sleep 0.1; {ending}"))
    fst.write("fishtools.yaml", "timeouts: { grace: 0.3 }")
    subprocess.run(["bwrap", "--dev-bind", "/", "/", "--tmpfs", "/proc", *FST, "run", name], cwd=fst.root)
    assert (fst.root / "pid").read_text()
    wait_until(lambda: not processes_in(fst.root), seconds=20)


def test_a_daemon_that_changes_its_user_and_drops_everything_is_found(fst):
    daemon = "env -i setsid setpriv --reuid 61001 /bin/sleep 300 >/dev/null 2>&1 & sleep 0.3; echo $!"
    # As root is in a container, where it may not read another user's variables or ask for their limits.
    limited = ["setpriv", "--bounding-set", "-sys_ptrace,-sys_resource", *FST]
    done = subprocess.run([*limited, "run", workflow(fst, shell(daemon))], cwd=fst.root, capture_output=True)
    assert b"Ended with the run: sleep" in done.stderr
