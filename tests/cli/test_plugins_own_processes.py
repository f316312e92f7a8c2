"""What a plugin starts by itself shows no secret, loses no output, and holds nothing up."""

import json
import os
import shlex
import signal
import subprocess
import sys
import time

import pytest
from tests.support.cli import FST, REPOSITORY, fst_json, fst_process, start_fst, wait_until
from tests.support.hosting import Host, both_ways, only_alone
from tests.support.own_processes import TOKEN, add_to, has_ended, napper

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="forks")


@pytest.fixture
def root(tmp_path):
    add_to(tmp_path)
    return tmp_path


def write_steps(root, *steps):
    (root / "job.json").write_text(json.dumps({"schemaVersion": 1, "id": "job", "steps": steps}))


def call(root, action):
    done = fst_process("call", f"own:{action}", "-i", f"token={TOKEN}", cwd=root)
    assert done.returncode == 0, done.stderr
    assert "tk-93" not in done.stdout + done.stderr
    return done.stderr


@both_ways
@pytest.mark.parametrize("kind", ["fork", "program"])
def test_secret_is_masked_for_a_process_that_began_before_it_was_known(root, kind):
    write_steps(root, {"own:prepare": {"kind": kind}}, {"own:log_in": {}})
    said = fst_process("run", "job.json", cwd=root).stderr
    assert "logged in with ***" in said and TOKEN not in said


@only_alone
def test_secret_is_masked_on_a_terminal_for_a_fork_that_began_before_it_was_known(root):
    write_steps(root, {"own:prepare": {"kind": "fork"}}, {"own:log_in": {}})
    near, far = os.openpty()
    with start_fst("run", "job.json", cwd=root, stderr=far) as process:
        assert process.wait(60) == 0
    said = os.read(near, 2**16).decode()
    os.close(near)
    os.close(far)
    assert "logged in with ***" in said and TOKEN not in said


@both_ways
@pytest.mark.parametrize("kind", ["fork", "program"])
def test_what_processes_write_during_a_secret_step_is_dropped_and_nothing_else(root, kind):
    greet = {"own:greet": {}}
    write_steps(root, {"own:prepare": {"kind": kind}}, greet, {"own:mint": {}, "secret": True}, greet)
    done = fst_process("run", "job.json", cwd=root)
    assert (done.returncode, done.stderr.count("minted"), done.stderr.count("hello")) == (0, 0, 2)


@both_ways
def test_library_that_writes_much_while_it_has_the_gil_is_heard_to_its_end(root):
    assert call(root, "log_in_c").count("native ***") == 50000


@only_alone
def test_last_words_of_a_crash_are_shown_and_masked(root):
    done = fst_process("call", "own:crash", "-i", f"token={TOKEN}", cwd=root)
    assert done.returncode == -signal.SIGABRT and "last words ***" in done.stderr


@only_alone
def test_slow_reader_gets_all_that_is_written_at_exit(root):
    with start_fst("call", "own:report_at_exit", cwd=root) as process:
        time.sleep(5)
        said = process.communicate(timeout=60)[1]
    assert [int(line) for line in said.splitlines() if line.isdigit()] == list(range(1, 17001))


@only_alone
def test_process_with_a_session_of_its_own_survives_a_kill_of_fst(root):
    with start_fst("call", "own:stay", "-i", f"token={TOKEN}", cwd=root) as process:
        napper(root)
        process.kill()
        process.wait()
        (root / "go").touch()
        assert "still here ***" in process.communicate(timeout=60)[1]


@only_alone
def test_secret_is_masked_although_the_run_ends_between_its_halves(root):
    said = call(root, "cut_in_two")
    assert "***" in said and TOKEN[9:] not in said


@only_alone
def test_detached_run_does_not_keep_the_callers_pipe(root):
    write_steps(root, {"own:wait": {"kind": "program"}})
    run = fst_json("run", "job.json", "--detach", cwd=root)
    child = napper(root)
    fst_process("stop", run["runId"], cwd=root)
    wait_until(lambda: has_ended(child))


@only_alone
def test_cancel_ends_each_program_that_a_pool_of_threads_goes_on_to_start(root):
    with start_fst("call", "own:convert", cwd=root) as process:
        napper(root)
        process.terminate()
        process.communicate(timeout=60)
    assert process.returncode == 130


@only_alone
def test_host_gives_up_on_an_executors_thread(root):
    host = Host(root, os.environ | {"PYTHONPATH": REPOSITORY})
    try:
        fst_json("call", "own:queue_in_threads", cwd=root)
        assert "converter_0, has not ended in 30 s" in fst_process("host", "stop", cwd=root).stderr
    finally:
        host.kill()


@only_alone
def test_secret_is_masked_at_every_moment_for_a_thread_that_never_stops_writing(root):
    assert "beat ***" in call(root, "beat")


@only_alone
def test_fork_that_outlives_the_run_is_heard_to_its_end(root):
    assert call(root, "outlive_the_run").count("late ***") == 20000


@only_alone
@pytest.mark.parametrize("secret", [False, True])
def test_program_that_outlives_fst_goes_on_and_stays_masked(root, secret):
    write_steps(root, {"own:outlive_fst": {}, "secret": secret})
    assert "sent ***" in fst_process("run", "job.json", cwd=root).stderr
    assert (root / "sent").exists()


@only_alone
def test_what_a_plugin_keeps_in_buffers_is_shown_at_the_end(root):
    said = call(root, "keep_back")
    assert all(f"{word} ***" in said for word in ("unfinished", "printf", "buffered")), said


@only_alone
def test_fork_that_lets_go_of_its_output_does_not_keep_the_callers_pipe(root):
    try:
        call(root, "daemonize")
    finally:
        napper(root).kill()


@only_alone
@pytest.mark.parametrize("kind", ["process", "executor", "program", "stubborn"])
def test_cancelled_run_leaves_no_process_that_a_plugin_was_waiting_for(root, kind):
    with start_fst("call", "own:wait", "-i", f"kind={kind}", cwd=root) as process:
        child = napper(root)
        process.terminate()
        process.communicate(timeout=60)
    assert process.returncode == 130
    wait_until(lambda: has_ended(child), 10)


@only_alone
def test_process_that_is_handling_ctrl_c_is_given_its_time(root):
    with start_fst("call", "own:train", cwd=root, start_new_session=True) as process:
        napper(root)
        os.killpg(process.pid, signal.SIGINT)
        process.communicate(timeout=60)
    assert (root / "saved").exists()


@only_alone
def test_cancelled_run_spares_the_shells_own_reader_of_its_output(root):
    line = f"exec {shlex.join(FST)} call own:wait -i kind=program 2> >(cat >/dev/null; sleep 1; touch read)"
    with subprocess.Popen(["bash", "-c", line], cwd=root, stdin=subprocess.DEVNULL) as process:
        napper(root)
        process.terminate()
    wait_until((root / "read").exists, 20)


@only_alone
@pytest.mark.parametrize("kind", ["process", "executor", "program"])
def test_host_stops_although_its_exit_would_wait_for_a_plugins_process(root, kind):
    host = Host(root, os.environ | {"PYTHONPATH": REPOSITORY})
    try:
        fst_json("call", "own:leave", "-i", f"kind={kind}", cwd=root)
        child = napper(root)
        done = fst_process("host", "stop", cwd=root)
        assert "Stopped" in done.stdout and "has not ended" not in done.stderr
        wait_until(lambda: has_ended(child), 10)
    finally:
        host.kill()


@both_ways
def test_process_of_a_secret_step_that_timed_out_is_not_heard_but_later_ones_are(root):
    slow = {"own:log_in_slowly": {}, "secret": True, "timeout": 0.3, "allowFailure": True}
    write_steps(root, slow, {"run": "until [ -e told ]; do sleep 0.1; done; sleep 1"}, {"own:greet": {}})
    said = fst_process("run", "job.json", cwd=root).stderr
    assert "hello" in said and TOKEN not in said


@both_ways
def test_output_is_still_shown_after_a_plugin_has_killed_all_its_children(root):
    write_steps(root, {"own:kill_children": {}, "secret": True}, {"own:greet": {}})
    assert "hello" in fst_process("run", "job.json", cwd=root).stderr


@only_alone
def test_program_that_outlives_fst_ends_when_its_reader_leaves(root):
    with start_fst("call", "own:tick", cwd=root) as process:
        child = napper(root)
        assert process.wait(60) == 0
    wait_until(lambda: has_ended(child), 20)


@both_ways
def test_file_that_a_c_library_leaves_open_is_written_when_the_command_ends(root):
    fst_json("call", "own:write_in_c", cwd=root)
    assert (root / "c.log").read_text() == "epoch 1"
