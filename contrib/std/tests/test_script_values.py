import asyncio
import json
import tempfile
from pathlib import Path

import pytest
from tests.servers.driving import failure, output
from tests.servers.listening import wait_until
from tests.support.scripts import SH_EVERY_PLACE, SH_PLACES, script

from fishtools_sdk import ProcessResult
from fishtools_std import programs


@pytest.fixture
def temporary(tmp_path, monkeypatch):
    folder = tmp_path / "temporary"
    folder.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


def test_values_go_with_args_and_stdin(fst, tmp_path):
    text = 'it\'s "$(touch ran)"\n\\ 中'
    inputs = {"args": ["a"], "stdin": "in", "env": {"PATH": "/usr/bin:/bin"}, "cwd": str(tmp_path)}
    done = output(
        fst.call("std:shell", {"script": script(SH_EVERY_PLACE + '\ncat; echo "$@"', text), **inputs})
    )
    assert done["stdout"] == f"{text}\0" * len(SH_PLACES) + "ina\n"


def test_values_need_no_path(fst):
    done = fst.call("std:shell", {"script": script("echo §", "a"), "env": {"PATH": "/nowhere"}})
    assert output(done)["stdout"] == "a\n"


@pytest.mark.parametrize("inputs", [{}, {"cwd": "nowhere"}, {"cwd": "nowhere", "detach": True}])
def test_failed_script_leaves_no_values_behind(fst, temporary, inputs):
    assert failure(fst.call("std:shell", {"script": script("echo §; then", "a"), **inputs}))
    assert not list(temporary.glob("fishtools-values-*"))


def test_detached_script_gets_its_values(fst, temporary):
    log = Path(output(fst.call("std:shell", {"script": script("echo §", "a  b"), "detach": True}))["log"])
    wait_until(lambda: log.read_text() == "a  b\n")
    assert not list(temporary.glob("fishtools-values-*"))


def test_arguments_and_variables_keep_their_spelling(fst):
    text = """
schemaVersion: 1
id: w
steps:
  - id: s
    action: std:exec
    with:
      argv: [sh, -c, 'echo "$@" $A $B $C', sh, 3.10, no, true, 007, [1.50, a], []]
      env: { A: 3.10, B: no, C: 4 }
outputs: { said: { $ref: steps.s.output.stdout } }
"""
    fst.write("workflows/w.yaml", text)
    assert output(fst.run("w")) == {"said": "3.10 no true 007 1.50 a 3.10 no 4\n"}


def test_list_in_args_is_spliced_in(fst):
    inputs = {"args": [1, ["a b", False], [], 2.5], "env": {"A": True}}
    done = fst.call("std:shell", {"script": 'printf "[%s]" "$@" $A', **inputs})
    assert output(done)["stdout"] == "[1][a b][false][2.5][true]"
    fst.write("job.py", "import json, os, sys; print(json.dumps([*sys.argv[1:], os.environ['A']]))")
    done = fst.call("std:python", {"script": "job.py", **inputs})
    assert json.loads(output(done)["stdout"]) == ["1", "a b", "false", "2.5", "true"]


def test_argv_must_name_a_program(fst):
    assert "names no program" in failure(fst.call("std:exec", {"argv": [[]]}))


@pytest.mark.parametrize("show", [True, False])
def test_show_is_passed_to_the_host(show):
    asked = []

    class Step:
        async def run_process(self, argv, **options):
            asked.append(options.get("show", False))
            return ProcessResult(0, "", "")

    asyncio.run(programs.run_program(["true"], Step(), show=show))
    asyncio.run(programs.shell("true", Step(), show=show))
    asyncio.run(programs.python(Path(__file__), Step(), show=show))
    assert asked == [show] * 3
