import ast
import os
import random
import signal
import stat
import time
from pathlib import Path

import pytest
from tests.servers.bare import busybox_sshd, sftp_only_sshd
from tests.servers.driving import failure, interfere, output, workflow
from tests.servers.sshd import Sshd, needs_sshd
from tests.support.cli import fst_process, start_fst, wait_until

from fishtools_ssh.transfers import disk

pytestmark = needs_sshd

MIB = 1024 * 1024
LARGE = random.Random(1).randbytes(6 * MIB + 77)
SERVERS = {"python": Sshd, "busybox": busybox_sshd, "sftp": sftp_only_sshd}


def on(*kinds):
    """Runs a test against these kinds of server."""
    return pytest.mark.parametrize("sshd", kinds, indirect=True)


@pytest.fixture
def sshd(request, fst, tmp_path, monkeypatch):
    monkeypatch.setenv("FISHTOOLS_CACHE", str(tmp_path / "cache"))
    with SERVERS[getattr(request, "param", "python")](tmp_path / "sshd") as server:
        fst.add("ssh", {"connections": {"default": server.connection}})
        yield server
        fst.close()


class Route:
    """One direction of copying. Both ends are on this machine, so the same tests serve for both."""

    def __init__(self, fst, action, here, there):
        self.fst, self.action, self.here, self.there = fst, action, here, there

    def inputs(self, source, destination):
        return {"source": str(self.here / source), "destination": str(self.there / destination)}

    def copy(self, source, destination, **more):
        return self.fst.call(self.action, self.inputs(source, destination) | more)

    def sent(self, name):
        """Copies a file, which must then be the same at both ends."""
        copied = output(self.copy(name, name))
        assert (self.there / name).read_bytes() == (self.here / name).read_bytes()
        return copied["changed"], copied["sent_bytes"]

    def endless_copy(self):
        """A workflow that is still copying `big` when the test cuts it."""
        with (self.here / "big").open("wb") as file:
            file.write(LARGE)
            file.truncate(8_000_000_000)
        return workflow(self.fst, {"action": self.action, "with": self.inputs("big", "big")})

    def parts(self):
        """The drafts that have got past `LARGE`, and past any block that was still on its way."""
        return [path for path in self.there.glob(".fst-*/*.part") if path.stat().st_size > 16 * MIB]


@pytest.fixture(params=["ssh:upload", "ssh:download"])
def route(request, fst, sshd, tmp_path):
    for name in ("here", "there"):
        (tmp_path / name).mkdir()
    return Route(fst, request.param, tmp_path / "here", tmp_path / "there")


def contents(folder):
    return {path.relative_to(folder): path.is_dir() or path.read_bytes() for path in folder.rglob("*")}


def times(folder):
    return {path.relative_to(folder): path.stat().st_mtime for path in [folder, *folder.rglob("*")]}


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@on("python", "sftp")
def test_a_folder_is_copied_whole_with_its_times_and_then_skipped(route):
    source = route.here / "job"
    (source / "sub dir/empty").mkdir(parents=True)
    files = {
        "big": LARGE,
        "none": b"",
        "sub dir/中[1]*": b"a",
        "caf\udce9": b"b",
    }
    for name, content in files.items():
        (source / name).write_bytes(content)
    (source / "link").symlink_to("caf\udce9")
    (source / "big").chmod(0o700)
    (source / "none").chmod(0o400)
    for number, path in enumerate([source, *source.rglob("*")]):
        os.utime(path, (0, 1_000_000_000 + number))
    whole = {"path": str(route.there / "new/copy"), "files": 5, "bytes": len(LARGE) + 3}
    for changed, sent in (True, whole["bytes"]), (False, 0):
        assert output(route.copy("job", "new/copy")) == whole | {"changed": changed, "sent_bytes": sent}
        assert times(route.there / "new/copy") == times(source)
        assert contents(route.there / "new/copy") == contents(source)
        assert (mode(route.there / "new/copy/big"), mode(route.there / "new/copy/none")) == (0o700, 0o400)


@on("python", "sftp")
def test_a_replaced_file_keeps_its_mode_and_links_to_it(route):
    (route.here / "a").write_text("new")
    (route.there / "real").write_text("old")
    (route.there / "real").chmod(0o640)
    (route.there / "a").symlink_to("real")
    assert output(route.copy("a", "."))["bytes"] == 3
    assert ((route.there / "real").read_text(), mode(route.there / "real")) == ("new", 0o640)
    assert (route.there / "a").is_symlink()


@on("python", "sftp")
def test_what_cannot_be_copied_is_named(route):
    (route.here / "a").write_text("a")
    (route.here / "loop").mkdir()
    (route.here / "loop/up").symlink_to(".")
    (route.there / "file").write_text("kept")
    for folder in (route.here, route.there):
        os.mkfifo(folder / "pipe")
    assert "missing" in failure(route.copy("missing", "x"))
    assert "not a regular file" in failure(route.copy("pipe", "x"))
    if route.action == "ssh:upload":
        assert "not a regular file" in failure(route.copy("a", "pipe"))
    assert "a folder that holds it" in failure(route.copy("loop", "x"))
    assert "file/below" in failure(route.copy("a", "file/below"))
    assert "the source is a folder" in failure(route.copy("loop", "file", exclude=["up"]))
    assert (route.there / "file").read_text() == "kept"


@on(*SERVERS)
def test_other_content_is_sent_whatever_its_size_and_time(route):
    for name, content in {"small": b"12345678", "large": LARGE}.items():
        (route.here / name).write_bytes(content)
        route.sent(name)
        for end, new in (route.here, b"x"), (route.there, b"y"):
            # Only then are the files' stamps trusted, which is the case to test.
            wait_until(lambda: all(disk.Disk("", "").status(str(path))[3] for path in route.here.iterdir()))
            assert route.sent(name) == (False, 0)
            before = (end / name).stat()
            with (end / name).open("r+b") as file:
                file.write(new)
            os.utime(end / name, ns=(before.st_atime_ns, before.st_mtime_ns))
            assert route.sent(name)[0]


def test_files_that_have_not_changed_at_either_end_are_not_read_again(route):
    (route.here / "big").write_bytes(LARGE)
    wait_until(lambda: disk.Disk("", "").status(str(route.here / "big"))[3])
    first = route.copy("big", "big")
    assert route.fst.events(first, "log")[-1]["message"] == "Copied 6.3 MB of 6.3 MB"
    wait_until(lambda: disk.Disk("", "").status(str(route.there / "big"))[3])
    assert route.fst.events(route.copy("big", "big"), "log") == []
    os.utime(route.here / "big", (0, 1234567890))
    touched = route.copy("big", "big")
    assert route.fst.events(touched, "log")[-1]["progress"] == {"done": len(LARGE), "total": len(LARGE)}
    assert (output(touched)["changed"], (route.there / "big").stat().st_mtime) == (False, 1234567890)


@on("python", "busybox")
def test_a_small_change_in_a_large_file_sends_one_block(route):
    content, middle = LARGE, 3 * MIB + 10
    (route.here / "big").write_bytes(content)
    (route.there / "big").write_bytes(content)
    for start, end, new in (
        (middle, middle + 5, b"other"),
        (9, 9, b"added"),
        (middle, middle + 9, b""),
        (-1, None, b"end"),
    ):
        content = content[:start] + new + (content[end:] if end else b"")
        (route.here / "big").write_bytes(content)
        changed, sent = route.sent("big")
        assert changed and 0 < sent <= MIB
    assert os.listdir(route.there) == ["big"]


def test_a_long_copy_arrives_whole_over_two_sessions(route):
    (route.here / "big").write_bytes(LARGE * 10)
    assert route.sent("big") == (True, len(LARGE) * 10)


def test_what_is_excluded_is_not_even_looked_at(route):
    for name in "job/a.py", "job/a.log", "job/sub/b.log", "job/sub/.git/config":
        (route.here / name).parent.mkdir(exist_ok=True, parents=True)
        (route.here / name).touch()
    (route.here / "job/sub/.git/loop").symlink_to(".")
    (route.here / "job/broken").symlink_to("nowhere")
    assert "broken" in failure(route.copy("job", "job"))
    assert output(route.copy("job", "job", exclude=["*.{log,tmp}", "**/.git", "broken"]))["files"] == 2
    assert sorted(map(str, contents(route.there / "job"))) == ["a.py", "sub", "sub/b.log"]
    assert "below the folder" in failure(route.copy("job", "job", exclude=["/tmp"]))


@pytest.mark.parametrize(
    ("sshd", "ending"),
    [("python", "cancelled"), ("python", "failed"), ("busybox", "failed")],
    indirect=["sshd"],
)
def test_a_cut_copy_leaves_the_old_file_and_is_continued_where_its_part_is_sound(route, sshd, ending):
    (route.there / "big").write_text("old")
    cut = (lambda run: run.cancel()) if ending == "cancelled" else (lambda _: sshd.kill())
    result = interfere(route.fst, route.endless_copy(), route.parts, cut)
    assert (result.status, (route.there / "big").read_text()) == (ending, "old")
    if ending == "failed":
        assert "was lost" in failure(result)
        sshd.start()
    [part] = route.parts()
    with part.open("r+b") as file:
        file.seek(2 * MIB)
        file.write(b"damage")
    os.truncate(route.here / "big", len(LARGE))
    assert route.sent("big") == (True, MIB)
    assert os.listdir(route.there) == ["big"]


@on("python", "sftp")
def test_the_part_of_a_killed_copy_is_cleared_after_a_day_and_that_of_a_live_one_never(route):
    (route.here / "small").touch()
    with start_fst("run", route.endless_copy(), cwd=route.fst.root) as process:
        try:
            [part] = wait_until(route.parts)
            process.send_signal(signal.SIGSTOP)
            (small_draft := part.with_name(".".join(part.name.split(".")[:2]) + ".99")).touch()
            os.utime(small_draft, (0, 0))
            route.sent("small")
            assert part.exists() and small_draft.exists()
        finally:
            process.kill()
    route.sent("small")
    assert list(part.parent.iterdir()) == [part]
    os.utime(part, (0, time.time() - 25 * 3600))
    route.sent("small")
    assert os.listdir(route.there) == ["small"]


@on("python", "sftp")
def test_a_link_in_the_place_of_the_drafts_folder_is_not_followed(route, tmp_path):
    interfere(route.fst, route.endless_copy(), route.parts, lambda run: run.cancel())
    drafts = route.parts()[0].parent
    drafts.rename(tmp_path / "other")
    drafts.symlink_to(tmp_path / "other")
    (precious := tmp_path / "other/precious.txt").touch()
    os.utime(precious, (0, 0))
    os.truncate(route.here / "big", len(LARGE))
    assert route.sent("big") == (True, len(LARGE))
    assert precious.exists()


@pytest.mark.parametrize("kind", ["python", "busybox"])
def test_copies_at_once_share_a_single_session(fst, tmp_path, kind):
    source = fst.write("a", "a")
    with SERVERS[kind](tmp_path / "sshd", MaxSessions=1) as server:
        fst.add("ssh", {"connections": {"default": server.connection}})
        (server.home / "0").write_text("b")
        step = {"action": "ssh:upload", "with": {"source": str(source), "destination": {"$ref": "item"}}}
        output(fst.run(workflow(fst, step | {"foreach": {"items": list("012"), "concurrency": 3}})))
        fst.close()
    assert contents(server.home) == {Path(name): b"a" for name in "012"}


def test_the_program_for_servers_is_valid_in_python_3_7():
    tree = ast.parse(Path(disk.__file__).read_text("ascii"), feature_version=(3, 7))
    assert not [node for node in ast.walk(tree) if isinstance(node, ast.ImportFrom) and node.level]


def test_a_final_slash_means_a_folder(route):
    for name in ("a", "b"):
        (route.here / name).write_text(name)
        output(
            route.fst.call(
                route.action, {"source": str(route.here / name), "destination": f"{route.there}/new/"}
            )
        )
    assert contents(route.there / "new") == contents(route.here)


def test_remote_paths_start_in_the_home_folder(fst, sshd):
    fst.write("a.txt", "a")
    copied = output(fst.call("ssh:upload", {"source": "a.txt", "destination": "~/in/"}))
    assert copied["path"] == str(sshd.home / "in/a.txt")
    output(fst.call("ssh:download", {"source": "in/a.txt", "destination": "b.txt"}))
    assert (fst.root / "b.txt").read_text() == "a"


def test_a_download_to_stdout_reaches_it(fst, sshd):
    (sshd.home / "a").write_text("far\n")
    done = fst_process(
        "call", "ssh:download", "-i", "source=a", "-i", "destination=/dev/stdout", cwd=fst.root
    )
    assert done.stdout.startswith("far\n"), done.stderr


@on("python", "sftp")
def test_a_file_that_reports_no_size_is_read_to_its_end(fst, sshd):
    output(fst.call("ssh:download", {"source": "/proc/version", "destination": "version"}))
    assert (fst.root / "version").read_text().startswith("Linux")


@pytest.mark.parametrize("program", ["SFTP", "Python"])
def test_an_upload_writes_a_file_that_is_mounted(fst, tmp_path, program):
    outside, inside = fst.write("outside", "old and longer"), fst.write("etc/inside", "")
    mounted = f"bwrap --dev-bind / / --bind {outside} {inside}"
    options = {
        "SFTP": {"Subsystem": f"sftp {mounted} /usr/lib/openssh/sftp-server"},
        "Python": {
            "Subsystem": f"sftp /usr/lib/openssh/sftp-server -d {tmp_path}/sshd/home",
            "ForceCommand": f'{mounted} sh -c "$SSH_ORIGINAL_COMMAND"',
        },
    }
    with Sshd(tmp_path / "sshd", **options[program]) as server:
        fst.add("ssh", {"connections": {"default": server.connection}})
        output(fst.call("ssh:upload", {"source": str(fst.write("a", "new")), "destination": str(inside)}))
        fst.close()
    assert (outside.read_text(), os.listdir(inside.parent)) == ("new", ["inside"])
