"""`env`, `project` and the facts under `run`."""

import getpass
import json
import socket
import subprocess
import sys
from datetime import datetime

import pytest
from tests.support.workflows import record_text

from fishtools import Refused


def write(fst, body):
    return fst.write("workflows/main.yaml", body)


def command(fst, *words):
    return subprocess.run(
        [sys.executable, "-m", "fishtools", *words], cwd=fst.root, capture_output=True, text=True
    )


def test_facts_say_who_ran_it_where_and_when_by_the_local_clock(fst, monkeypatch):
    monkeypatch.setenv("TZ", "UTC-14")
    write(fst, "steps: []\noutputs: { run: '${{ run }}', dir: '${{ project.dir }}' }")
    record = json.loads(command(fst, "run", "main", "--json").stdout)
    run, started = record["output"]["run"], datetime.fromisoformat(record["output"]["run"]["started"])
    assert (run["user"], run["host"], run["args"]) == (getpass.getuser(), socket.gethostname(), [])
    assert (run["date"], run["started"][-6:]) == (str(started.date()), "+14:00")
    assert abs(started - datetime.fromisoformat(record["startedAt"])).total_seconds() < 30
    assert record["output"]["dir"] == str(fst.root)


def test_words_after_two_dashes_reach_a_script_as_they_are(fst):
    write(
        fst, "steps: [{ id: a, run: 'printf \"<%s>\" ${{ run.args }}' }]\noutputs: { $ref: steps.a.output }"
    )
    done = command(fst, "run", "main", "--json", "--", "-k", "a b", "--json", "--", "")
    assert json.loads(done.stdout)["output"]["stdout"] == "<-k><a b><--json><--><>"


@pytest.mark.parametrize(
    ("words", "said"), [(["--", "n=1"], "does not read run.args"), (["n=1"], "unexpected extra argument")]
)
def test_words_that_nothing_reads_are_refused(fst, words, said):
    write(fst, "steps: []")
    done = command(fst, "run", "main", *words)
    assert (done.returncode, said in done.stderr) == (2, True)


def test_unset_variable_is_refused_before_any_step_even_in_a_sub_workflow(fst, monkeypatch):
    monkeypatch.setenv("DEPLOY_STAGE", "test")
    fst.write("workflows/sub.yaml", "steps:\n  - std:print: ${{ env.DEPLOY_STAEG }}")
    with pytest.raises(Refused) as refused:
        fst.run(write(fst, "steps: [{ run: touch made }, { workflow: ./sub.yaml }]"))
    [problem] = refused.value.problems
    assert (problem.place, problem.hint) == ("workflows/sub.yaml:2", 'Did you mean "DEPLOY_STAGE"?')
    assert not (fst.root / "made").exists()
    assert command(fst, "workflow", "check", "main").returncode == 0


def test_guarded_variable_may_be_unset_and_the_real_environment_wins(fst, monkeypatch):
    monkeypatch.setenv("BOTH", "real")
    fst.write("fishtools.yaml", "envFile: .env")
    fst.write(".env", "BOTH=file\nONLY_FILE=file\n")
    reads = "[env.BOTH, env.ONLY_FILE, default(env.NO_A, 1), env.NO_B if exists(env.NO_B) else 2]"
    assert fst.run(write(fst, f"steps: []\noutputs:\n  all: ${{{{ {reads} }}}}")).output == {
        "all": ["real", "file", 1, 2]
    }


def test_variable_is_masked_if_named_or_used_as_a_secret_and_recorded_only_where_a_step_shows_it(
    lab, monkeypatch
):
    values = {
        "API_TOKEN": "tok-3141592",
        "WORD": "open sesame now",
        "QUIET": "never shown",
        "STAGE": "canary",
    }
    for name, value in values.items():
        monkeypatch.setenv(name, value)
    body = """steps:
      - std:print: ${{ env.API_TOKEN }} ${{ env.WORD }} ${{ env.STAGE }} ${{ len(env.QUIET) }}
      - lab:use: ${{ env.WORD }}
    """
    result = lab.run(write(lab, body))
    assert [name for name, value in values.items() if value in record_text(result)] == ["STAGE"]
    assert list(lab.events(result, "run.started")[0]["variableHashes"]) == ["QUIET", "STAGE"]
