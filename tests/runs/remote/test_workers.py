"""The part of `runOn` that no executor sees, through the simplest one."""

import os
import sys
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tests.runs.remote.driving import (
    HERE,
    TOKEN,
    call,
    during,
    outputs,
    pids_in,
    set_up,
    wait_for_the_end_of,
    write,
)
from tests.servers.driving import failure, output
from tests.support import notes
from tests.support.cli import fst_process
from tests.support.open_files import LEAVES_FILES_OPEN, lost_in
from tests.support.workflows import ref, statuses

from fishtools.errors import CleanupFailed, Failure
from fishtools.runs.moved_paths import with_paths
from fishtools.runs.remote.coordinator import dispatch
from fishtools.runs.remote.transfer import FileReceiver
from fishtools.runs.remote.wire import FilePiece, Frames, frame
from fishtools.testing import Harness

ON = "pipes.child"
PIPES = {"path": str(HERE / "pipes.py")}


def on(name):
    return {"service": ON, "with": {"name": name}}


def python_after(code):
    """A worker's interpreter that first runs some code."""
    return [sys.executable, "-c", f"{code}\nfrom fishtools.cli.worker import main; main()"]


def test_options_take_bindings_and_a_plugin_that_only_workers_use_is_not_imported_here(piped):
    name = write(piped, call("far:where", on(ref("item"))) | {"foreach": {"items": ["a", "b", "a"]}})
    result = piped.run(name)
    a, b, again = (item["pid"] for item in outputs(result)["s0"])
    assert a == again != b
    assert [event["worker"] for event in piped.events(result, "step.succeeded")[:3]] == ["a", "b", "a"]
    assert piped.events(result, "run.started")[0]["plugins"].keys() == {"pipes"}


def test_files_that_a_plugin_leaves_open_are_flushed_when_its_worker_ends(piped, tmp_path):
    piped.write("plugins/audit.py", LEAVES_FILES_OPEN)
    set_up(piped, pipes=PIPES, audit={"path": "plugins/audit.py"})
    outputs(piped.run(write(piped, call("audit:note", ON, folder=str(tmp_path)))))
    piped.close()
    assert lost_in(tmp_path) == []


def test_a_file_that_a_plugin_leaves_open_is_flushed_though_it_blocks_its_worker(
    piped, tmp_path, monkeypatch
):
    monkeypatch.setattr(dispatch, "_ANSWER_SECONDS", 0.3)
    piped.write("plugins/audit.py", LEAVES_FILES_OPEN)
    set_up(piped, pipes=PIPES, audit={"path": "plugins/audit.py"})
    first, blocking = call("std:set", ON, value=1), call("audit:block", ON, folder=str(tmp_path))
    assert "did not end the call" in failure(piped.run(write(piped, first, blocking | {"timeout": 0.5})))
    with pytest.raises(CleanupFailed, match="A plugin blocked the worker"):
        piped.close()
    assert "global" not in lost_in(tmp_path)


def test_a_worker_says_which_thread_it_gave_up_waiting_for(piped, tmp_path):
    piped.write("plugins/audit.py", LEAVES_FILES_OPEN)
    set_up(piped, pipes=PIPES, audit={"path": "plugins/audit.py"})
    notes.shared["python"] = python_after("from fishtools.cli import leaving; leaving.THREAD_SECONDS = 0.2")
    outputs(piped.run(write(piped, call("audit:never_end", ON, folder=str(tmp_path)))))
    with pytest.raises(CleanupFailed, match=r"thread, endless, has not ended in 0\.2 s"):
        piped.close()


def test_a_bound_option_is_validated_at_the_call(piped):
    steps = call("std:set", value=[1]), call("far:where", on(ref("steps.s0.output.value")))
    assert 'The runOn option "name"' in failure(piped.run(write(piped, *steps)))


def test_a_worker_gets_a_plugin_and_a_file_once_and_only_the_secrets_that_it_needs(piped):
    piped.write("workflows/data.txt", "the content of the file")
    each = {"foreach": {"items": [1, 2, 3], "concurrency": 3}}
    inputs = {"type": "object", "properties": {"password": {"type": "string", "writeOnly": True}}}
    steps = (
        call("std:read_file", on("plain"), path={"$file": "data.txt"}) | each,
        call("std:read_file", on("plain"), path={"$file": "data.txt"}),
        call("far:greet", on("trusted")) | each,
        call("far:where", on("trusted")),
        call("far:recite", on("trusted"), parts=["<input-pa", "ssword-2727> input-"]),
    )
    result = piped.run(write(piped, *steps, inputs=inputs), {"password": "input-password-2727"})
    assert outputs(result)["s1"]["text"] == "the content of the file"
    plain, trusted = notes.shared["plain"], notes.shared["trusted"]
    assert (plain.count(b"the content of the file"), trusted.count(b"the content of the file")) == (1, 0)
    assert (plain.count(b"hello from afar"), trusted.count(b"hello from afar")) == (0, 1)
    assert (plain.count(TOKEN.encode()), trusted.count(TOKEN.encode())) == (0, 1)
    assert b"input-password-2727" not in plain + trusted
    assert "".join(event["message"] for event in piped.events(result, "log")) == "<***> input-"


def test_a_token_that_a_sub_workflow_reads_on_a_worker_is_masked_in_the_step_that_reads_it(piped):
    files = [str(piped.write(name, text)) for name, text in (("motto", "plain words"), ("token", "hunter2"))]
    takes = {"properties": {"path": {}, "password": {"writeOnly": True}}}
    read = call("std:read_file", path=ref("inputs.path"))
    write(piped, read, name="inner", inputs=takes, outputs={"text": ref("steps.s0.output.text")})
    steps = [call("inner.json", ON, path=file) for file in files]
    login = call("inner.json", path=files[0], password=ref("steps.s1.output.text"))
    result = piped.run(write(piped, *steps, login))
    seen = {event["callPath"]: event["output"] for event in piped.events(result, "step.succeeded")}
    assert (seen["s0/s0"]["text"], seen["s1/s0"]["text"]) == ("plain words", "***")
    assert "hunter2" not in repr(piped.events(result))


def test_a_script_takes_the_module_beside_it_along(piped):
    piped.write("workflows/main.py", "import sums\nprint(sums.TOTAL)")
    piped.write("workflows/sums.py", "TOTAL = 5")
    step = call("std:python", ON, interpreter=sys.executable, script={"$file": "main.py"})
    assert outputs(piped.run(write(piped, step)))["s0"]["stdout"] == "5\n"


def test_the_user_hears_once_of_a_private_file_that_a_folder_goes_without(piped):
    private = piped.write("workflows/site/.env", "KEY=1")
    piped.write("workflows/site/page", "")
    step = call("std:exec", on(ref("item")), argv=["ls", "-A", {"$file": "site"}])
    result = piped.run(write(piped, step | {"foreach": {"items": ["a", "b"]}}))
    assert [item["stdout"] for item in outputs(result)["s0"]] == ["page\n", "page\n"]
    told = [event["message"] for event in piped.events(result, "log") if event.get("audience") == "user"]
    assert told == [f"{private} is not sent to workers: it may hold secrets or run records"]


def test_a_worker_is_sent_no_file_of_logins_and_none_that_holds_a_secret_setting(piped):
    piped.write("workflows/site/logins", "db.test:5432:app:app:plain\n")
    piped.write("workflows/site/page", "")
    listing = write(piped, call("std:exec", ON, argv=["ls", "-A", {"$file": "site"}]))
    assert outputs(piped.run(listing))["s0"]["stdout"] == "page\n"
    piped.write("workflows/site/page", f"Log in with {TOKEN}")
    assert "holds the secret far.token" in failure(piped.run(listing))
    named = write(piped, call("std:read_file", ON, path={"$file": "site/logins"}))
    assert "holds keys or logins" in failure(piped.run(named))


def test_a_worker_masks_a_setting_that_is_secret_without_its_schema_saying_so(tmp_path):
    code = """
import attrs
from fishtools_sdk import Plugin, Step

@attrs.frozen
class Settings:
    password: str

plugin = Plugin("plain", config=Settings)

@plugin.action
def backwards(config: Settings, step: Step) -> dict:
    return {"text": step.mask(config.password)[::-1]}
"""
    fst = Harness(tmp_path)
    with fst._runner, closing(fst):
        plain = {"path": str(fst.write("plain.py", code)), "config": {"password": "by-name-8855"}}
        set_up(fst, pipes=PIPES, plain=plain)
        assert outputs(fst.run(write(fst, call("plain:backwards", ON))))["s0"] == {"text": "***"}


def test_a_file_that_an_earlier_step_changed_is_sent_again(piped):
    piped.write("workflows/data.txt", "old")
    file = {"$file": "data.txt"}
    steps = call("std:read_file", ON, path=file), call("std:write_file", path=file, text="new")
    seen = outputs(piped.run(write(piped, *steps, call("std:read_file", ON, path=file))))
    assert (seen["s0"]["text"], seen["s2"]["text"]) == ("old", "new")


def test_a_worker_that_sees_the_project_works_in_it(piped):
    steps = call("std:write_file", ON, path="out/a.txt", text="a"), call("far:where", ON)
    assert outputs(piped.run(write(piped, *steps)))["s1"]["start"] == str(piped.root)
    assert (piped.root / "out/a.txt").read_text() == "a"


def test_each_machine_sees_its_own_steps_as_local_and_the_others_as_advice(piped):
    write(piped, call("far:uses"), call("far:demanding"), name="inner")
    steps = call("far:uses"), call("inner.json", ON), call("far:where", ON), call("environment:report")
    seen = outputs(piped.run(write(piped, *steps)))
    assert seen["s0"] == {"s0": None, "s1/s0": ON, "s1/s1": ON, "s2": ON, "s3": None}
    assert seen["s1/s0"] == {"s1/s0": None, "s1/s1": None, "s2": ON}
    [advice] = seen["s3"]["findings"]
    assert seen["s3"]["ok"] and not advice["passed"] and "runs on pipes.child" in advice["sources"][0]


def test_a_run_service_is_shared_inside_its_call_and_a_failed_dispose_fails_the_run(piped):
    write(piped, call("far:note"), call("far:note"), call("far:melt"), name="inner")
    result = piped.run(write(piped, call("inner.json", ON)))
    assert result.record["steps"][2]["output"] == {"count": 2}
    assert failure(result).startswith(
        "On the worker child: The service far.fuse (plugin far) failed to dispose"
    )
    assert {event["worker"] for event in piped.events(result, "service.disposed")} == {"child"}


def test_a_failed_dispose_of_a_workers_app_service_is_reported(piped):
    set_up(piped, {"fail_dispose": True}, pipes=PIPES)
    output(piped.run(write(piped, call("far:count", ON))))
    with pytest.raises(CleanupFailed, match=r"worker child did not end cleanly.*the tally is stuck"):
        piped.close()


def test_retry_and_allow_failure_work_on_a_worker(piped, tmp_path):
    steps = (
        call("far:effect", ON, log=str(tmp_path / "log"), fail=2) | {"retry": {"attempts": 3}},
        call("far:broken", ON) | {"allowFailure": True},
    )
    result = piped.run(write(piped, *steps, **{"finally": [{"id": "last"} | call("far:where", ON)]}))
    assert outputs(result)["s0"] == {"number": 3}
    assert statuses(result) == {"s0": "succeeded", "s1": "failed", "last": "succeeded"}


def test_a_run_that_failed_on_workers_can_be_resumed_here(piped, tmp_path):
    def job(run_on):
        step = call("far:effect", run_on, log=ref("item.log"), fail=ref("item.fail"))
        items = [{"log": str(tmp_path / f"log{fail}"), "fail": fail} for fail in (0, 1)]
        return write(piped, step | {"foreach": {"items": items}})

    failed = piped.run(job(ON))
    job(None)
    assert outputs(piped.wait(lambda app: app.resume(failed.run_id)))["s0"] == [{"number": 1}, {"number": 2}]
    assert pids_in(tmp_path / "log1")[1] == os.getpid()


def test_a_call_that_will_not_end_is_not_retried(piped, tmp_path):
    step = call("far:stubborn", ON, log=str(tmp_path / "log")) | {"timeout": 0.3, "retry": {"attempts": 3}}
    assert "abandoned" in failure(piped.run(write(piped, call("far:where", ON), step)))
    piped.close()
    assert len(pids_in(tmp_path / "log")) == 1
    wait_for_the_end_of(pids_in(tmp_path / "log"))


def test_a_worker_that_a_plugin_blocks_is_given_up_and_ends_with_its_channel(piped, monkeypatch):
    monkeypatch.setattr(dispatch, "_ANSWER_SECONDS", 0.3)
    result = piped.run(write(piped, call("far:where", ON), call("far:hog", ON) | {"timeout": 0.2}))
    assert "The worker child did not end the call in time" in failure(result)
    with pytest.raises(CleanupFailed, match="A plugin blocked the worker"):
        piped.close()
    wait_for_the_end_of([result.record["steps"][0]["output"]["pid"]])


def test_a_second_cancel_ends_a_workers_finally(piped, tmp_path):
    logs = tmp_path / "body", tmp_path / "finally"
    body, last = (call("far:effect", log=str(log), hold=1) for log in logs)
    write(piped, body, name="inner", **{"finally": [{"id": "last"} | last]})

    def cancel_twice(run):
        run.cancel()
        run.record.listeners.append(lambda event: event.get("stepId") == "last" and run.cancel())

    result = during(piped, write(piped, call("inner.json", ON)), lambda _: pids_in(logs[0]), cancel_twice)
    assert (result.status, result.error) == ("cancelled", None)
    assert statuses(result) == dict.fromkeys(["s0", "s0/s0", "s0/last"], "cancelled")


def test_a_worker_that_is_told_to_stop_fails_its_call(piped, tmp_path):
    log = tmp_path / "log"
    name = write(piped, call("far:effect", ON, log=str(log), hold=1))
    result = during(piped, name, lambda _: pids_in(log), lambda _: os.kill(pids_in(log)[0], 15))
    assert failure(result) == "The worker child was lost: it was told to stop"


@pytest.mark.parametrize(
    ("times", "message", "effects"), [(2, "run a call twice", 1), (0, "without running", 0)]
)
def test_an_executor_must_run_each_call_exactly_once(piped, tmp_path, times, message, effects):
    step = call("far:effect", {"service": ON, "with": {"times": times}}, log=str(tmp_path / "log"))
    assert message in failure(piped.run(write(piped, step)))
    assert len(pids_in(tmp_path / "log")) == effects


@pytest.mark.parametrize(
    ("code", "message"),
    [
        (
            "import fishtools_sdk; fishtools_sdk.__version__ = '0.0.1'",
            "cannot be used: it has Fishtools 0.0.1, and",
        ),
        (
            "import fishtools_std; fishtools_std.plugin.version = '9'",
            "std cannot be loaded on the worker: it has version 9",
        ),
        (
            "import sys; sys.exit('no module here')",
            "cannot be used: its process exited with code 1: no module here",
        ),
    ],
)
def test_a_worker_that_does_not_match_says_how(piped, code, message):
    notes.shared["python"] = python_after(code)
    assert message in failure(piped.run(write(piped, call("std:set", ON, value=1))))


def test_the_console_names_the_worker(piped):
    done = fst_process("run", write(piped, call("far:where", ON), call("far:broken", ON)), cwd=piped.root)
    lines = done.stderr.splitlines()
    assert done.returncode == 1
    assert lines[0].startswith("succeeded  s0") and lines[0].endswith(" on child")
    assert "  Caused by: OSError: root cause" in lines


@given(st.lists(st.tuples(st.binary(max_size=20), st.binary(max_size=20))), st.integers(1, 30))
def test_frames_survive_any_cutting(sent, size):
    stream, frames = b"".join(frame(*parts) for parts in sent), Frames()
    assert [got for at in range(0, len(stream), size) for got in frames.feed(stream[at : at + size])] == sent


@pytest.mark.parametrize("name", ["../out", "a/../../out", "link/out", "..", "{tmp}/out"])
def test_no_file_is_written_outside_its_folder(tmp_path, name):
    (folder := tmp_path / "folder").mkdir()
    (folder / "link").symlink_to(tmp_path)
    with pytest.raises(Failure, match="outside"):
        FileReceiver(folder).write(folder, FilePiece(name.format(tmp=tmp_path), "file"), b"x")
    assert list(tmp_path.iterdir()) == [folder]


def test_a_path_is_moved_only_where_it_is_whole():
    texts = ["/w/fit", "/w/fit/a", "--script=/w/fit.", "/w/fit.py", "/w/fitter", "/other/w/fit"]
    assert with_paths(texts, {"/w/fit": "/x"}) == ["/x", "/x/a", "--script=/x.", *texts[3:]]
