"""What came with version 2 workflows still opens. If a test here fails, mend the product and leave the files alone."""

import json
import shutil
from pathlib import Path

import pytest
from tests.support.cli import fst_json, fst_process, wait_until

from fishtools.runs.caching.store import ResultStore

STORED = Path(__file__).with_name("format-2") / "project"
COUNTED, SUCCEEDED, FAILED, ALARM, INTERRUPTED = sorted(
    path.name for path in (STORED / "dot-fishtools/runs").iterdir()
)
HOSTS = {"web1": "succeeded", "鲤鱼": "succeeded", "spare": "skipped", "web3": "succeeded"}


@pytest.fixture
def project(tmp_path):
    folder = shutil.copytree(STORED, tmp_path.resolve() / "demo")
    (folder / "dot-fishtools").rename(folder / ".fishtools")
    return folder


def test_the_records_are_listed_with_their_triggers_and_printed(project):
    listed = {run["runId"]: run for run in fst_json("logs", cwd=project)}
    assert [listed[run]["status"] for run in (SUCCEEDED, FAILED, ALARM, INTERRUPTED)] == [
        "succeeded",
        "failed",
        "succeeded",
        "interrupted",
    ]
    assert listed[ALARM]["trigger"]["name"] == "alarm"
    printed = fst_process("logs", FAILED, cwd=project).stdout
    for words in ("Roll app-3.10-test out?", r"roll\[鲤鱼\]/switch/.undo", "undone"):
        assert words in printed


def test_a_failure_is_read_in_another_language_than_it_was_written_in(project, monkeypatch):
    monkeypatch.setenv("FISHTOOLS_LANG", "zh_CN")
    printed = fst_process("logs", FAILED, cwd=project).stdout
    assert 'output.value == "well"' in printed
    assert "is false" not in printed


def test_a_renamed_workflow_has_its_runs_and_what_it_remembered(project):
    assert [run["runId"] for run in fst_json("logs", "--workflow", "tally", cwd=project)] == [COUNTED]
    assert fst_json("run", "tally", cwd=project)["output"] == {"earlier": 1}


def test_a_resumed_run_keeps_its_answer_and_repeats_only_what_was_undone(project):
    result = fst_json("resume", FAILED, cwd=project)
    assert result["output"] == {"lines": 1, "ticket": 42, "hosts": HOSTS}
    versions = {file.stem: file.read_text() for file in project.glob("*.version")}
    assert versions == {"鲤鱼": "app-3.10-test\n", "web3": "app-3.10-test\n"}


def test_a_run_that_was_killed_at_its_question_holds_no_lock_and_asks_again(project):
    resumed = fst_json("resume", INTERRUPTED, "--detach", cwd=project)["runId"]
    try:
        wait_until(lambda: fst_json("logs", cwd=project)[0]["status"] == "waiting")
    except BaseException:
        fst_process("stop", resumed, cwd=project)
        raise
    fst_process("answer", resumed, "-i", "ticket=43", cwd=project)
    fst_process("logs", "--follow", resumed, cwd=project)
    result = json.loads((project / ".fishtools/runs" / resumed / "result.json").read_bytes())
    assert result["output"] == {"lines": 1, "ticket": 43, "hosts": HOSTS}


def test_the_cache_entry_is_whole(project):
    """A run would only miss it, since an entry counts for one folder and one version of Fishtools."""
    folder = project / ".fishtools/steps"
    for file in folder.iterdir():
        file.chmod(0o600)
    store = ResultStore(folder, (folder / "key-0").read_bytes(), limit=0)
    assert store.read("eb8886081b52718b1af8e293ef198ba9").head["output"]["value"] == 1


def test_the_triggers_have_their_history(project):
    history = fst_json("call", "triggers:history", "-i", "trigger=alarm", cwd=project)["output"]
    assert ALARM in json.dumps(history)
