"""What the tests of executors share."""

import asyncio
import json
import shutil
from pathlib import Path

import psutil
from tests.servers.driving import until
from tests.servers.listening import is_running, wait_until

HERE = Path(__file__).parent
TOKEN = "config-token-8181"


def set_up(fst, far=None, **plugins):
    """Give a project its own copy of the far plugin, and these others, each with its entry."""
    fst.close()
    (fst.root / "plugins").mkdir(exist_ok=True)
    for name in ("far.py", "far.txt"):
        shutil.copy(HERE / name, fst.root / "plugins")
    plugins["far"] = {"path": "plugins/far.py", "config": far or {}}
    fst.write("fishtools.yaml", json.dumps({"plugins": plugins, "timeouts": {"grace": "500ms"}}))
    return fst


def write(fst, *steps, name="job", **keys):
    """Write a workflow. A step without an id gets one by position."""
    numbered = [{"id": f"s{index}", **step} for index, step in enumerate(steps)]
    fst.write(
        f"workflows/{name}.json", json.dumps({"schemaVersion": 1, "id": name, "steps": numbered, **keys})
    )
    return name


def call(action, run_on=None, /, **inputs):
    kind = "workflow" if action.endswith(".json") else "action"
    return {kind: action, "with": inputs} | ({"runOn": run_on} if run_on else {})


def outputs(result):
    """Each step's output, by call path."""
    assert result.status == "succeeded", result.error
    return {step["callPath"]: step["output"] for step in result.record["steps"]}


def during(fst, name, ready, act, inputs=None):
    """Run a workflow, and call `act(run)` once `ready(events)` holds. The result must then be prompt."""

    async def drive(app):
        events = []
        run = await app.start(name, inputs, on_event=events.append)
        try:
            await until(lambda: ready(events) or run.done, 120)
            assert not run.done, (await run.wait()).error
            act(run)
            return await asyncio.wait_for(run.wait(), 20)
        finally:
            run.cancel()

    return fst.wait(drive)


def said(events):
    return "".join(event["message"] for event in events if event["type"] == "log")


def pids_in(path):
    return [int(word) for word in path.read_text().split()] if path.exists() else []


def wait_for_the_end_of(pids):
    assert pids
    wait_until(lambda: not any(map(is_running, pids)))


def traces_of(secrets, folder, top_pid):
    """The files under a folder, and the processes from one down, that show any of some secrets."""
    top = psutil.Process(top_pid)
    shown = {
        f"process {process.pid}": repr([process.cmdline(), process.environ()]).encode()
        for process in (top, *top.children(recursive=True))
    }
    shown |= {str(path): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    return [
        place for place, content in shown.items() if any(secret.encode() in content for secret in secrets)
    ]
