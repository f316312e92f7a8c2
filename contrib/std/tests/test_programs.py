import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

from fishtools import Refused


def steps(fst, *lines):
    fst.write(
        "workflows/w.yaml", "schemaVersion: 1\nid: w\nsteps:\n" + "".join(f"  - {line}\n" for line in lines)
    )
    return "w"


def python(fst, code, **inputs):
    fst.write("job.py", "import json, os, sys\n" + code)
    return fst.call("std:python", {"interpreter": sys.executable, "script": "job.py", **inputs})


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


def test_exec_gives_the_exit_code_and_streams(fst):
    output = fst.call("std:exec", {"argv": ["cat"], "stdin": "中文", "encoding": "gbk"}).output
    assert output == {"exit_code": 0, "stdout": "中文", "stderr": ""}


def test_failed_check_reports_the_code_and_the_end_of_stderr(fst):
    error = fst.call("std:exec", {"argv": ["sh", "-c", "seq 100 >&2; exit 3"]}).error
    assert error["message"] == "sh exited with code 3"
    assert error["details"] == {"exit_code": 3, "stderr": "\n".join(map(str, range(81, 101)))}


def test_failed_check_shows_the_end_of_a_huge_stderr_too(fst):
    error = fst.call("std:shell", {"script": "seq 1000000 >&2; exit 1"}).error
    assert error["details"]["stderr"].endswith("999999\n1000000")


def test_end_of_stderr_never_starts_inside_a_line(fst):
    script = "head -c 100000 /dev/zero | tr '\\0' x >&2; printf '\\nlast' >&2; exit 1"
    assert (
        fst.call("std:shell", {"script": script}).error["details"]["stderr"]
        == "(events.jsonl has the rest)\nlast"
    )


def test_without_check_a_failure_is_an_output(fst):
    assert fst.call("std:exec", {"argv": ["false"], "check": False}).output["exit_code"] == 1


def test_signal_is_named(fst):
    assert "ended by signal 9" in fst.call("std:shell", {"script": "kill -9 $$"}).error["message"]


def test_missing_program_fails_the_step(fst):
    assert "not found on PATH" in fst.call("std:exec", {"argv": ["no-such-program"]}).error["message"]


def test_variables_are_recorded_by_name_only(fst):
    result = fst.call("std:shell", {"script": "test ${#TOKEN} = 7", "env": {"TOKEN": "hunter2"}})
    record = "".join(file.read_text() for file in result.run_dir.iterdir())
    assert (result.status, "TOKEN" in record, "hunter2" in record) == ("succeeded", True, False)


def test_stream_past_the_limit_is_logged_whole_and_cannot_be_read(fst):
    result = fst.run(
        steps(
            fst,
            "{id: big, action: 'std:exec', with: {argv: [seq, 1000000]}}",
            "{id: use, action: 'std:set', with: {value: {$ref: steps.big.output.stdout}}}",
        )
    )
    assert (result.error["callPath"], "4 MiB" in result.error["message"]) == ("use", True)
    logged = "".join(event["message"] for event in fst.events(result, "log"))
    assert logged.split() == [str(number + 1) for number in range(1_000_000)]


def test_shell_arguments_stay_text(fst):
    args = ["$(echo no)", "a b", "", "-e", "'"]
    output = fst.call("std:shell", {"script": 'printf "%s|" "$@"', "args": args}).output
    assert output["stdout"].split("|")[:-1] == args


def test_shell_stops_at_the_first_error_and_leaves_stdin_to_the_script(fst):
    output = fst.call("std:shell", {"script": "cat\nfalse\necho after", "stdin": "in", "check": False}).output
    assert (output["exit_code"], output["stdout"]) == (1, "in")


def test_shell_script_refuses_a_binding(fst):
    with pytest.raises(Refused):
        fst.run(steps(fst, "{id: a, action: 'std:shell', with: {script: {$format: 'echo {run.id}'}}}"))


@pytest.mark.parametrize("detach", [True, "logs/job.log"])
def test_detached_script_outlives_the_run(fst, detach):
    script = "for _ in $(seq 1000); do [ -e go ] && break; sleep 0.02; done; echo done"
    result = fst.call("std:shell", {"script": script, "detach": detach})
    log = Path(result.output["log"])
    assert log.parent == (result.run_dir if detach is True else fst.root / "logs")
    (fst.root / "go").touch()
    assert eventually(lambda: log.read_text() == "done\n")


def test_detach_no_is_not_a_file_name(fst):
    result = fst.run(steps(fst, "{id: a, action: 'std:exec', with: {argv: [false], detach: no}}"))
    assert result.error["details"]["exit_code"] == 1


def test_python_exchanges_json_through_private_files_that_are_deleted(fst):
    code = """
files = [os.environ["FISHTOOLS_INPUT"], os.environ["FISHTOOLS_RESULT"]]
print("stray 文")
shared = [os.stat(path).st_mode & 0o077 for path in [*files, os.path.dirname(files[0])]]
json.dump([json.load(open(files[0], encoding="ascii")), sys.argv[1:], shared, files], open(files[1], "w"))
"""
    output = python(fst, code, input={"名": 1}, args=["a b"], env={"LC_ALL": "C"}).output
    *seen, files = output["result"]
    assert (seen, output["stdout"]) == ([{"名": 1}, ["a b"], [0, 0, 0]], "stray 文\n")
    assert not Path(files[0]).parent.exists()


def test_python_that_writes_no_result_gives_null(fst):
    assert python(fst, "").output["result"] is None


def test_python_result_that_is_not_json_fails(fst):
    error = python(fst, "open(os.environ['FISHTOOLS_RESULT'], 'w').write('[nan]')").error
    assert "The result of job.py, line 1, column 2: not valid JSON" in error["message"]


def test_nan_in_a_python_result_is_text(fst):
    code = "json.dump([float('nan'), -float('inf'), 1.5], open(os.environ['FISHTOOLS_RESULT'], 'w'))"
    assert python(fst, code).output["result"] == ["NaN", "-Infinity", 1.5]


def test_python_crash_shows_its_traceback_and_deletes_the_files(fst):
    code = "open(os.environ['FISHTOOLS_RESULT'], 'w').write('[')\nraise ValueError(os.environ['FISHTOOLS_INPUT'])"
    stderr = python(fst, code).error["details"]["stderr"]
    assert not Path(stderr.rpartition("ValueError: ")[2]).parent.exists()
    assert python(fst, code, check=False).output["result"] is None


def test_python_gets_the_users_path_but_not_the_home_of_our_python(fst, monkeypatch):
    fst.call("std:set", {"value": 1})
    monkeypatch.setenv("PYTHONHOME", "/where/fst/lives")
    monkeypatch.setenv("PYTHONPATH", "/users/libraries")
    assert python(fst, "print(sys.path[1])").output["stdout"] == "/users/libraries\n"


def test_relative_interpreter_starts_from_the_start_folder_whatever_cwd_is(fst):
    (fst.root / "bin").mkdir()
    (fst.root / "bin" / "python").symlink_to(sys.executable)
    output = python(fst, "print(os.getcwd())", interpreter="bin/python", cwd="workflows").output
    assert output["stdout"] == f"{fst.root / 'workflows'}\n"


def test_missing_script_is_named(fst):
    error = fst.call("std:python", {"interpreter": sys.executable, "script": "absent.py"}).error
    assert f"{fst.root / 'absent.py'}: No such file" in error["message"]


def test_python_files_are_deleted_even_if_fst_is_killed(tmp_path):
    (tmp_path / "job.py").write_text("import time; open('started', 'w'); time.sleep(60)")
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    argv = [Path(sys.executable).with_name("fst"), "call", "std:python", "-i", "script=job.py"]
    argv += ["-i", f"interpreter={sys.executable}"]
    with subprocess.Popen(argv, cwd=tmp_path, env=os.environ | {"TMPDIR": str(scratch)}) as host:
        in_use = eventually((tmp_path / "started").exists) and any(scratch.iterdir())
        host.kill()
    assert in_use
    assert eventually(lambda: not any(scratch.iterdir()))


@pytest.mark.parametrize(
    ("printed", "parse", "value"),
    [
        ("a\n\n", "text", "a\n"),
        (" a \r\n", "text", " a "),
        ("a\r\n\nb\x0cc", "lines", ["a", "", "b\x0cc"]),
        ("", "lines", []),
        ("\n", "lines", [""]),
        ("   08\n", "number", 8),
        ("-1.5e3\n", "number", -1500.0),
        ('{"loss": NaN, "n": [1]}\n', "json", {"loss": "NaN", "n": [1]}),
    ],
)
def test_parse_adds_the_value_of_stdout(fst, printed, parse, value):
    output = fst.call("std:exec", {"argv": ["cat"], "stdin": printed, "parse": parse}).output
    assert (output["value"], output["stdout"]) == (value, printed)


@pytest.mark.parametrize(
    ("printed", "parse", "cause"),
    [
        ("", "number", "it is empty"),
        ("1,234\n", "number", 'it is "1,234"'),
        ("1\n2\n", "number", "must be one number"),
        ("nan", "number", "must be one number"),
        ("1e999", "number", "must be one number"),
        ("{}\nDone", "json", "stdout, line 2, column 1: not valid JSON"),
    ],
)
def test_stdout_that_cannot_be_parsed_fails_the_step(fst, printed, parse, cause):
    assert cause in fst.call("std:exec", {"argv": ["cat"], "stdin": printed, "parse": parse}).error["message"]


def test_exit_code_is_the_cause_when_a_failed_program_prints_no_value(fst):
    inputs = {"script": "echo oops; exit 3", "parse": "json"}
    assert fst.call("std:shell", inputs).error["message"] == "The script exited with code 3"
    output = fst.call("std:shell", inputs | {"check": False}).output
    assert (output["exit_code"], "not valid JSON" in output["$omitted"]["value"]) == (3, True)


def test_python_that_exits_with_an_error_keeps_its_result(fst):
    result = python(fst, "open(os.environ['FISHTOOLS_RESULT'], 'w').write('[1]')\nsys.exit(3)")
    output = result.record["steps"][0]["output"]
    assert (result.status, output["exit_code"], output["result"]) == ("failed", 3, [1])


def test_the_file_that_a_script_creates_appears_only_if_it_succeeds(fst):
    def create(script):
        return fst.call("std:shell", {"script": script, "creates": "out/dump"})

    assert create('echo whole > "$FISHTOOLS_DRAFT"').status == "succeeded"
    assert "code 3" in create('echo half > "$FISHTOOLS_DRAFT"; exit 3').error["message"]
    assert "wrote no file" in create("true").error["message"]
    [file] = (fst.root / "out").iterdir()
    assert (file.read_text(), file.stat().st_mode & 0o777) == ("whole\n", 0o600)
