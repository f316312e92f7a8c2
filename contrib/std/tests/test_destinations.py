"""Destinations that are not plain files: streams, mounts, and folders written with a final slash."""

import os
import signal
import socket
import subprocess
import tarfile
import time

import pytest
from tests.support.cli import FST, fst_process, start_fst, wait_until

from fishtools.records.masking import MASK

LOG = "old line\n" * 1000


def shell(fst, command, *before):
    """`fst` in the command is the real one."""
    script = f'fst() {{ "{FST[0]}" -m fishtools "$@"; }}; {command}'
    done = subprocess.run([*before, "bash", "-ec", script], cwd=fst.root, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


@pytest.mark.parametrize(
    ("call", "written"),
    [
        ("write_file -i text=hello -i path=/dev/stdout", "hello"),
        ("write_file -i text=hello -i path=/dev/stderr", "hello"),
        ("write_file -i text=hello -i path=/proc/self/fd/1", "hello"),
        ("write_file -i text=hello -i path=alias", "hello"),
        ("write_file -i text=hello -i path=/dev/fd/7 7>>cron.log", "hello"),
        ("write_json -i value=hello -i path=/dev/stdout", '"hello"\n'),
        ("write_csv -i rows='[{a: hello}]' -i bom=false -i path=/dev/stdout", "a\nhello\n"),
        ("copy -i source=note -i destination=/dev/stdout", "hello"),
    ],
)
def test_log_behind_a_stream_is_added_to(fst, call, written):
    log = fst.write("cron.log", LOG)
    fst.write("note", "hello")
    (fst.root / "alias").symlink_to("/dev/stdout")
    shell(fst, f"fst call std:{call} >> cron.log 2>&1")
    assert log.read_text().startswith(LOG + written)


def test_stdout_and_stderr_are_the_real_ones_with_secrets_masked(fst):
    fst.write(
        "say.yaml",
        """
        schemaVersion: 1
        id: say
        inputs: { type: object, properties: { token: { type: string, writeOnly: true } } }
        steps:
          - { id: out, action: std:write_file, with: { path: /dev/stdout, text: { $format: "out {inputs.token}" } } }
          - { id: err, action: std:write_file, with: { path: /dev/stderr, text: { $format: "err {inputs.token}" } } }
        """,
    )
    done = fst_process("run", "say.yaml", "-i", "token=hunter2hunter2", cwd=fst.root)
    assert done.stdout == f"out {MASK}"
    assert f"err {MASK}" in done.stderr
    assert "hunter2" not in done.stderr


def test_stdout_may_be_a_socket_as_under_systemd(fst):
    ours, theirs = socket.socketpair()
    with ours, theirs:
        call = ["call", "std:write_file", "-i", "path=/dev/stdout", "-i", "text=hello"]
        subprocess.run([*FST, *call], cwd=fst.root, stdout=theirs, check=True)
        assert ours.recv(5) == b"hello"


def test_descriptor_that_was_not_passed_in_is_refused(fst):
    done = fst_process("call", "std:write_file", "-i", "path=/dev/fd/3", "-i", "text=hello", cwd=fst.root)
    assert (done.returncode, done.stdout) == (1, "")
    assert "Cannot write /dev/fd/3: Bad file descriptor" in done.stderr


def test_archive_goes_through_a_pipe_unharmed(fst):
    fst.write("data/a", "é")
    os.mkfifo(fst.root / "pipe.tgz")
    shell(fst, "cat pipe.tgz > got.tgz & fst call std:archive -i source=data -i path=pipe.tgz; wait")
    with tarfile.open(fst.root / "got.tgz") as got:
        assert got.extractfile("a").read().decode() == "é"


def test_run_that_waits_for_the_reader_of_a_pipe_can_be_cancelled(fst):
    os.mkfifo(fst.root / "pipe")
    script = 'script=echo > "$FISHTOOLS_DRAFT"; touch written'
    with start_fst("call", "std:shell", "-i", "creates=pipe", "-i", script, cwd=fst.root) as process:
        try:
            wait_until((fst.root / "written").exists)
            time.sleep(0.5)
            process.send_signal(signal.SIGINT)
            assert process.wait(20) == 130
        finally:
            process.kill()


@pytest.mark.parametrize("folder", ["--bind", "--ro-bind"])
def test_mounted_file_is_written(fst, folder):
    outside = fst.write("outside", "old and longer")
    inside = fst.write("etc/inside", "")
    mounts = [folder, inside.parent, inside.parent, "--bind", outside, inside]
    shell(
        fst,
        "fst call std:write_file -i path=etc/inside -i text=new",
        "bwrap",
        "--dev-bind",
        "/",
        "/",
        *mounts,
    )
    assert (outside.read_text(), os.listdir(inside.parent)) == ("new", ["inside"])


def test_archive_is_extracted_into_a_mount_point(fst):
    fst.write("data/a", "a")
    fst.call("std:archive", {"source": "data", "path": "a.tar"})
    mounts = ["bwrap", "--dev-bind", "/", "/", "--tmpfs", fst.root / "data"]
    done = shell(fst, "fst call std:extract -i path=a.tar -i destination=data >&2; ls -A data", *mounts)
    assert done.stdout == "a\n"


def test_files_copied_to_a_final_slash_go_into_that_folder(fst):
    fst.write(
        "gather.yaml",
        """
        schemaVersion: 1
        id: gather
        inputs: { type: object, properties: { into: { type: string, format: path } } }
        steps:
          - id: each
            action: std:copy
            foreach: { items: [a, b] }
            with: { source: { $ref: item }, destination: { $ref: inputs.into } }
        """,
    )
    for name in "ab":
        fst.write(name, name)
    shell(fst, "fst run gather.yaml -i into=new/")
    assert sorted(os.listdir(fst.root / "new")) == ["a", "b"]
    assert "Not a directory" in fst.call("std:copy", {"source": "a", "destination": "b/"}).error["message"]


def test_slash_that_a_shell_completes_after_a_folder_is_dropped_from_an_input(fst):
    fst.write(
        "pack.yaml",
        """
        schemaVersion: 1
        id: pack
        inputs: { type: object, properties: { data: { type: string, format: path } } }
        steps:
          - id: pack
            action: std:archive
            with: { source: { $ref: inputs.data }, path: { $format: "{inputs.data}.tar" } }
        """,
    )
    fst.write("data/a", "a")
    assert fst.run("pack.yaml", {"data": "data/"}).status == "succeeded"
    assert (fst.root / "data.tar").is_file()


@pytest.mark.parametrize(
    ("action", "inputs"),
    [
        ("write_file", {"text": "a"}),
        ("write_json", {"value": 1}),
        ("write_csv", {"rows": []}),
        ("archive", {"source": "."}),
    ],
)
def test_file_is_not_written_under_the_name_of_a_folder(fst, action, inputs):
    assert "names a folder" in fst.call(f"std:{action}", inputs | {"path": "new.tar/"}).error["message"]
    assert not (fst.root / "new.tar").exists()
