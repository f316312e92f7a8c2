"""What format 1 wrote still opens. If a test here fails, mend the product and leave the stored files alone."""

import json
import shutil
from pathlib import Path

import pytest
from tests.support.cli import fst_json, fst_process

STORED = Path(__file__).with_name("format-1")
SUCCEEDED, FAILED, INTERRUPTED = sorted(
    path.name for path in (STORED / "project/dot-fishtools/runs").iterdir()
)
PIN, TOKEN = "stored-pin-7391", "stored-token-0042"
OUTPUT = {
    "vault": "south",
    "owner": "ops",
    "letters": len(TOKEN),
    "python": "tool",
    "note": "Stored beside the workflow.\n",
    "side": "then",
    "other": "none",
    "away": "far",
    "visits": [{"who": "0 cod"}, {"who": "1 鲤鱼"}],
    "release": "3.10",
}


def restore(name, folder):
    shutil.copytree(STORED / name, folder)
    (folder / "dot-fishtools").rename(folder / ".fishtools")
    return folder


def events(folder):
    return [json.loads(line) for line in (folder / "events.jsonl").read_bytes().splitlines()]


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setenv("VAULT_OWNER", "ops")
    return restore("project", tmp_path.resolve() / "demo")


def test_the_project_is_synced_from_its_lock_and_runs_as_it_did(project):
    fst_json("plugin", "sync", "--locked", "--offline", "--find-links", STORED / "wheelhouse", cwd=project)
    fst_json("doctor", cwd=project)
    fst_json("workflow", "check", cwd=project)
    assert fst_json("call", "weigh:versions", cwd=project)["output"] == {"plugin": "1.0", "library": "1.0"}

    then = json.loads((project / ".fishtools/runs" / SUCCEEDED / "result.json").read_bytes())
    now = fst_json("run", "everything", "-i", f"pin={PIN}", cwd=project)
    assert now["output"] == then["output"] == OUTPUT
    assert [(step["callPath"], step["status"]) for step in now["steps"]] == [
        (step["callPath"], step["status"]) for step in then["steps"]
    ]
    halted = fst_json("run", "everything", "-i", f"pin={PIN}", "-i", "halt=yes", cwd=project)
    assert (halted["status"], halted["reason"]) == ("stopped", "Halted 3.10")
    for name in ("fishtools.yaml", "fishtools.lock"):
        assert (project / name).read_bytes() == (STORED / "project" / name).read_bytes()


def test_the_records_are_listed_and_printed(project):
    assert {run["runId"]: run["status"] for run in fst_json("logs", cwd=project)} == {
        SUCCEEDED: "succeeded",
        FAILED: "failed",
        INTERRUPTED: "interrupted",
    }
    for run, words in (
        (SUCCEEDED, "The run succeeded"),
        (FAILED, "The gate is shut for 鲤鱼"),
        (INTERRUPTED, "Waiting at the gate"),
    ):
        printed = fst_process("logs", run, cwd=project).stdout
        assert words in printed
        assert "Opened with *** and ***" in printed


@pytest.mark.parametrize("run", [FAILED, INTERRUPTED], ids=["failed", "interrupted"])
def test_an_unfinished_run_is_resumed_where_the_project_is_now(project, run):
    assert "pin" in fst_json("resume", run, cwd=project, code=2)["problems"][0]["message"]

    result = fst_json("resume", run, "-i", f"pin={PIN}", cwd=project)
    assert (result["resumedFrom"], result["output"]) == (run, OUTPUT)
    folder = Path(result["runDir"])
    called = [
        event["callPath"]
        for event in events(folder)
        if event["type"] == "step.succeeded" and "action" in event and not event.get("reused")
    ]
    assert called == ["each[1]/enter", "tell"]
    assert (folder / "id.txt").read_text() == run
    written = "".join(path.read_text("utf-8") for path in folder.iterdir())
    assert PIN not in written
    assert TOKEN not in written


def test_a_new_bundle_takes_over_the_workspace(room):
    workspace = restore("workspace", room.home / "old")
    chosen = ("--workspace", "/home/ops/old")
    first = room.run(*chosen, "logs", "--json")
    assert [(run["workflow"], run["status"]) for run in json.loads(first.stdout)] == [("hello", "succeeded")]
    assert "workflows/mine.yaml alone: you edited it" in first.stderr
    assert (workspace / "workflows/train.yaml").exists()
    assert room.json(*chosen, "run", "hello")["output"] == {"greeting": "Hello, world"}
    assert room.json(*chosen, "run", "mine")["output"] == {"said": "edited"}
    assert room.json(*chosen, "call", "weigh:versions")["output"] == {"plugin": "1.0", "library": "1.0"}
