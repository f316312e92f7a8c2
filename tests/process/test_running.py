import asyncio
import errno
import os
import resource
import subprocess

import psutil
import pytest

from fishtools_sdk import ActionError

pytestmark = pytest.mark.anyio


async def test_result_has_the_exit_code_and_both_streams(run):
    result = await run.sh("echo out; echo err >&2; exit 3")
    assert (result.exit_code, result.stdout, result.stderr, result.ended) == (3, "out\n", "err\n", "exited")


async def test_death_by_a_signal_is_a_negative_code(run):
    result = await run.sh("kill -KILL $$")
    assert (result.exit_code, result.ended) == (-9, "signalled")


async def test_arguments_reach_the_program_as_they_are(run):
    words = ["a b", "$HOME", "*", "; echo no", "", "中文", "'\"", "x\ny"]
    result = await run.exec(["printf", "%s|", *words])
    assert result.stdout.split("|")[:-1] == words


async def test_variables_are_laid_over_our_own_and_none_removes_one(run, monkeypatch):
    monkeypatch.setenv("KEPT", "1")
    monkeypatch.setenv("DROPPED", "2")
    result = await run.sh('echo "$KEPT ${DROPPED-unset} $ADDED"', env={"ADDED": "3", "DROPPED": None})
    assert result.stdout == "1 unset 3\n"
    assert "ADDED" not in os.environ


async def test_process_runs_in_the_given_folder(run, tmp_path, monkeypatch):
    monkeypatch.setenv("PWD", "/elsewhere")
    result = await run.python("import os; print(os.getcwd(), os.environ['PWD'])")
    assert result.stdout == f"{tmp_path} {tmp_path}\n"


async def test_input_is_empty_by_default(run):
    assert (await run.exec(["cat"], timeout=20)).ended == "exited"


async def test_large_input_and_output_flow_at_once(run):
    text = "0123456789" * 500_000
    assert (await run.exec(["cat"], stdin=text)).stdout == text


async def test_text_input_takes_the_encoding(run):
    result = await run.python("import sys; print(sys.stdin.buffer.read().hex())", stdin="中", encoding="gbk")
    assert result.stdout == "d6d0\n"


async def test_input_that_is_never_read_does_no_harm(run):
    assert (await run.exec(["true"], stdin=b"x" * 5_000_000)).exit_code == 0


async def test_output_arrives_while_the_process_runs(run, tmp_path):
    script = "printf ready; until [ -e go ]; do sleep 0.01; done"
    result = await run.sh(script, on_chunk=lambda _: (tmp_path / "go").touch(), timeout=20)
    assert result.ended == "exited"


async def test_small_writes_are_gathered_into_chunks(run):
    result = await run.python("import os\nfor n in range(50000): os.write(1, b'%d\\n' % n)")
    assert result.stdout.split() == [str(number) for number in range(50000)]
    assert len(run.recorder.chunks) < 2500


async def test_closing_its_output_does_not_end_the_call(run):
    assert (await run.sh("exec >&- 2>&-; sleep 0.2; exit 4")).exit_code == 4


async def test_exit_is_noticed_on_a_kernel_without_pidfd(run, monkeypatch):
    def missing(pid):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr(os, "pidfd_open", missing, raising=False)
    assert (await run.sh("exit 5")).exit_code == 5
    assert (await run.exec(["sleep", "300"], timeout=0.05)).exit_code == -15


@pytest.mark.parametrize(
    ("content", "mode", "cause"),
    [
        (b"#!/bin/sh\n", 0o644, "marked as executable"),
        (b"#!/bin/sh\r\necho\r\n", 0o755, "Windows line end"),
        (b"#!/no/such/python\n", 0o755, "interpreter was not found: /no/such/python"),
        (b"echo hello\n", 0o755, "starts with #!"),
    ],
)
async def test_script_that_cannot_start_says_why(run, tmp_path, content, mode, cause):
    (tmp_path / "job").write_bytes(content)
    (tmp_path / "job").chmod(mode)
    with pytest.raises(ActionError, match=cause) as caught:
        await run.exec(["./job"])
    assert isinstance(caught.value.__cause__, OSError)


@pytest.mark.parametrize(
    ("argv", "options", "cause"),
    [
        (["no-such-program"], {}, 'Cannot run "no-such-program": it was not found on PATH'),
        (["./absent"], {}, "there is no file .*absent"),
        (["ls -l"], {}, "each argument as its own item"),
        (["/"], {}, "it is a folder"),
        (["true"], {"cwd": "/no/such/folder"}, "there is no folder /no/such/folder"),
        (["true", "x" * 3_000_000], {}, "too long"),
        ("ls -l", {}, "not one string"),
        ([], {}, "names no program"),
        (["echo", 3], {}, r"argv\[1\] must be a string, not int"),
        (["echo", "a\0b"], {}, r"argv\[1\] holds a NUL"),
        (["echo", "\ud800"], {}, r"argv\[1\] holds a character"),
        (["true"], {"env": {"A=B": "c"}}, "cannot be empty or hold"),
        (["true"], {"env": {"A": "\0"}}, "The variable A holds a NUL"),
        (["cat"], {"stdin": "中", "encoding": "ascii"}, "cannot be written as ascii"),
        (["cat"], {"stdin": "x", "encoding": "utf-9"}, "not a text encoding"),
    ],
)
async def test_bad_call_names_its_cause(run, argv, options, cause):
    with pytest.raises(ActionError, match=cause):
        await run.exec(argv, **options)


async def test_closed_run_starts_nothing(run):
    await run.close()
    with pytest.raises(ActionError, match="the run has ended"):
        await run.exec(["true"])


async def test_wide_run_outgrows_a_low_limit_on_open_files(run):
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (200, limits[1]))
    try:
        results = await asyncio.gather(*(run.exec(["echo", str(number)]) for number in range(150)))
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert [int(result.stdout) for result in results] == list(range(150))


async def test_runs_leave_no_descriptors_or_children_in_the_host(new_run):
    host = psutil.Process()
    before = host.num_fds(), set(host.children())
    for _ in range(3):
        run = new_run()
        await run.sh("cat; sleep 300 &", stdin="text")
        await run.exec(["sleep", "300"], timeout=0.01, stdin=b"x" * 1_000_000)
        with pytest.raises(ActionError):
            await run.exec(["no-such-program"], stdin="text")
        await run.close()
    assert host.num_fds() <= before[0]
    assert set(host.children()) <= before[1]


async def test_hosts_other_children_are_neither_killed_nor_reaped(run):
    await run.sh("sleep 300 &")
    finished = subprocess.Popen(["sh", "-c", "exit 7"])
    running = subprocess.Popen(["/bin/sleep", "300"], env={}, start_new_session=True)
    try:
        await run.exec(["sleep", "300"], timeout=0.1)
        await run.close()
        assert (finished.wait(), running.poll()) == (7, None)
    finally:
        running.kill()
        running.wait()


async def test_detached_process_writes_to_its_file_and_outlives_the_run(run, tmp_path):
    log = tmp_path / "logs" / "job.log"
    await run.exec(["true"])
    result = await run.sh("until [ -e go ]; do sleep 0.01; done; cat; echo err >&2", detach=log, stdin="in\n")
    await run.close()
    assert (result.ended, result.exit_code) == ("detached", 0)
    (tmp_path / "go").touch()
    async with asyncio.timeout(20):
        while psutil.pid_exists(result.pid):
            await asyncio.sleep(0.01)
    assert log.read_text() == "in\nerr\n"
    assert log.stat().st_mode & 0o077 == 0
