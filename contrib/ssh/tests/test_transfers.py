import os
import random
import signal
import stat

import pytest
from tests.servers.driving import failure, interfere, output, workflow
from tests.servers.sshd import Sshd, needs_sshd
from tests.support.cli import fst_process, start_fst, wait_until

pytestmark = needs_sshd


class Way:
    """One direction of copying. Both ends are on this machine, so the same tests serve for both."""

    def __init__(self, fst, action, here, there):
        self.fst, self.action, self.here, self.there = fst, action, here, there

    def inputs(self, source, destination):
        return {"source": str(self.here / source), "destination": str(self.there / destination)}

    def copy(self, source, destination):
        return self.fst.call(self.action, self.inputs(source, destination))


@pytest.fixture(params=["ssh:upload", "ssh:download"])
def way(request, fst, sshd, tmp_path):
    for name in ("here", "there"):
        (tmp_path / name).mkdir()
    return Way(fst, request.param, tmp_path / "here", tmp_path / "there")


def contents(folder):
    return {path.relative_to(folder): path.is_dir() or path.read_bytes() for path in folder.rglob("*")}


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_a_folder_is_copied_whole_and_the_same_again(way):
    source = way.here / "job"
    (source / "sub dir/empty").mkdir(parents=True)
    files = {
        "big": random.Random(1).randbytes(9_000_000),
        "none": b"",
        "sub dir/中[1]*": b"a",
        "caf\udce9": b"b",
    }
    for name, content in files.items():
        (source / name).write_bytes(content)
    (source / "link").symlink_to("caf\udce9")
    (source / "big").chmod(0o700)
    (source / "none").chmod(0o400)
    for _ in range(2):
        copied = output(way.copy("job", "new/copy"))
        assert copied == {"path": str(way.there / "new/copy"), "files": 5, "bytes": 9_000_003}
        assert contents(way.there / "new/copy") == contents(source)
        assert (mode(way.there / "new/copy/big"), mode(way.there / "new/copy/none")) == (0o700, 0o400)


def test_a_replaced_file_keeps_its_mode_and_links_to_it(way):
    (way.here / "a").write_text("new")
    (way.there / "real").write_text("old")
    (way.there / "real").chmod(0o640)
    (way.there / "a").symlink_to("real")
    assert output(way.copy("a", "."))["bytes"] == 3
    assert ((way.there / "real").read_text(), mode(way.there / "real")) == ("new", 0o640)
    assert (way.there / "a").is_symlink()


def test_what_cannot_be_copied_is_named(way):
    (way.here / "a").write_text("a")
    (way.here / "loop").mkdir()
    (way.here / "loop/up").symlink_to(".")
    (way.there / "file").write_text("kept")
    for folder in (way.here, way.there):
        os.mkfifo(folder / "pipe")
    assert "missing" in failure(way.copy("missing", "x"))
    assert "not a regular file" in failure(way.copy("pipe", "x"))
    if way.action == "ssh:upload":
        assert "not a regular file" in failure(way.copy("a", "pipe"))
    assert "a folder that holds it" in failure(way.copy("loop", "x"))
    assert "file/below" in failure(way.copy("a", "file/below"))
    assert (way.there / "file").read_text() == "kept"


@pytest.mark.parametrize("ending", ["cancelled", "failed"])
def test_an_interrupted_copy_leaves_the_old_file(way, sshd, ending):
    with (way.here / "big").open("wb") as file:
        file.truncate(4_000_000_000)
    (way.there / "big").write_text("old")
    name = workflow(way.fst, {"action": way.action, "with": way.inputs("big", "big")})

    def under_way():
        return any(path.stat().st_size for path in way.there.glob(".fst-*/*"))

    result = interfere(
        way.fst, name, under_way, lambda run: run.cancel() if ending == "cancelled" else sshd.kill()
    )
    assert (result.status, (way.there / "big").read_text()) == (ending, "old")
    if ending == "failed":
        assert "was lost" in failure(result)
    # With the server gone, only the next upload can remove the draft.
    if (way.action, ending) != ("ssh:upload", "failed"):
        assert os.listdir(way.there) == ["big"]


def test_the_next_copy_clears_the_draft_of_a_killed_one_but_not_of_a_live_one(way):
    with (way.here / "big").open("wb") as file:
        file.truncate(4_000_000_000)
    (way.here / "small").touch()
    name = workflow(way.fst, {"action": way.action, "with": way.inputs("big", "big")})
    with start_fst("run", name, cwd=way.fst.root) as process:
        try:
            [draft] = wait_until(lambda: [path for path in way.there.glob(".fst-*/*") if path.stat().st_size])
            process.send_signal(signal.SIGSTOP)
            output(way.copy("small", "small"))
            assert draft.exists()
        finally:
            process.kill()
    output(way.copy("small", "small"))
    assert os.listdir(way.there) == ["small"]


def test_a_final_slash_means_a_folder(way):
    for name in ("a", "b"):
        (way.here / name).write_text(name)
        output(way.fst.call(way.action, {"source": str(way.here / name), "destination": f"{way.there}/new/"}))
    assert contents(way.there / "new") == contents(way.here)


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


def test_a_file_that_reports_no_size_is_read_to_its_end(fst, sshd):
    output(fst.call("ssh:download", {"source": "/proc/version", "destination": "version"}))
    assert (fst.root / "version").read_text().startswith("Linux")


def test_an_upload_writes_a_file_that_is_mounted(fst, tmp_path):
    outside, inside = fst.write("outside", "old and longer"), fst.write("etc/inside", "")
    mounted = f"sftp bwrap --dev-bind / / --bind {outside} {inside} /usr/lib/openssh/sftp-server"
    with Sshd(tmp_path / "sshd", Subsystem=mounted) as server:
        fst.add("ssh", {"connections": {"default": server.connection}})
        output(fst.call("ssh:upload", {"source": str(fst.write("a", "new")), "destination": str(inside)}))
        fst.close()
    assert (outside.read_text(), os.listdir(inside.parent)) == ("new", ["inside"])
