import errno
import gzip
import hashlib
import io
import os
import random
import shutil
import subprocess
import tarfile
import zipfile
from types import SimpleNamespace

import pytest

from fishtools_sdk import ActionError
from fishtools_std.folders import archive, checksum, copy, extract, remove

pytestmark = pytest.mark.skipif(os.name == "nt", reason="needs links and POSIX permissions")


@pytest.fixture
def step(tmp_path):
    return SimpleNamespace(cancelled=False, start_dir=tmp_path / "start/here", run_dir=tmp_path / "runs/1")


@pytest.fixture
def tree(tmp_path):
    root = tmp_path / "tree"
    (root / "empty").mkdir(parents=True)
    (root / "bin").mkdir()
    for name, mode in (("bin/run", 0o755), ("私钥 \\.txt", 0o600)):
        (root / name).write_text(name)
        (root / name).chmod(mode)
        os.utime(root / name, (1e9, 1e9))
    (root / "link").symlink_to("bin/run")
    return root


def state(root):
    def describe(path):
        if path.is_symlink():
            return os.readlink(path)
        return (path.read_bytes(), path.stat().st_mode, path.stat().st_mtime) if path.is_file() else "folder"

    return {path.relative_to(root): describe(path) for path in root.rglob("*")}


def tar_of(path, *members):
    """Each member is a name, or a name with a type and a link's target."""
    with tarfile.open(path, "w") as made:
        for name, *link in members:
            entry = tarfile.TarInfo(name)
            entry.type, entry.linkname = link or (tarfile.REGTYPE, "")
            entry.size = 0 if link else 4
            made.addfile(entry, io.BytesIO(b"data"))
    return path


@pytest.mark.parametrize("ending", ["zip", "tar", "tar.gz", "tgz", "tar.xz", "tar.bz2"])
def test_an_archive_restores_files_links_modes_and_times(tree, tmp_path, step, ending):
    path = tmp_path / f"a.{ending}"
    assert archive(tree, path, step, prefix="app")["files"] == 2
    assert path.stat().st_mode & 0o077 == 0
    assert extract(path, tmp_path / "out", step)["files"] == 2
    assert state(tmp_path / "out/app") == state(tree)


def test_the_systems_tar_and_sha256sum_agree(tree, tmp_path, step):
    os.link(tree / "bin/run", tree / "twin")
    archive(tree, tmp_path / "ours.tgz", step)
    (tmp_path / "theirs").mkdir()
    subprocess.run(["tar", "-xf", "../ours.tgz"], cwd=tmp_path / "theirs", check=True)
    subprocess.run(["tar", "-czf", "../theirs.tgz", "."], cwd=tmp_path / "theirs", check=True)
    extract(tmp_path / "theirs.tgz", tmp_path / "back", step)
    assert state(tmp_path / "back") == state(tree)
    sums = checksum(tree, step)
    names = [file["path"] for file in sums["files"]]
    assert "link" in names
    assert sums["text"] == subprocess.check_output(["sha256sum", *names], cwd=tree).decode()


@pytest.fixture
def several_blocks(tree):
    chance = random.Random(1)
    (tree / "words").write_bytes(b"".join(chance.choices([chance.randbytes(900) for _ in range(20)], k=4000)))
    (tree / "noise").write_bytes(chance.randbytes(1_500_000))
    (tree / "zeros").write_bytes(bytes(5_000_000))
    return tree


def test_a_large_gzip_is_the_same_bytes_on_any_number_of_cores(several_blocks, tmp_path, step, monkeypatch):
    for threads in (1, 3):
        monkeypatch.setattr("fishtools_std.gzipping._THREADS", threads)
        archive(several_blocks, tmp_path / f"{threads}.tgz", step)
    archive(several_blocks, tmp_path / "plain.tar", step)
    assert (tmp_path / "1.tgz").read_bytes() == (tmp_path / "3.tgz").read_bytes()
    assert (
        subprocess.check_output(["gzip", "-dc", tmp_path / "3.tgz"]) == (tmp_path / "plain.tar").read_bytes()
    )


def test_tar_finds_the_owners_and_hard_links_that_are_on_disk(tree, tmp_path, step):
    os.link(tree / "bin/run", tree / "twin")
    archive(tree, tmp_path / "a.tar", step)
    subprocess.run(["tar", "--compare", "-f", tmp_path / "a.tar"], cwd=tree, check=True)
    with tarfile.open(tmp_path / "a.tar") as made:
        twin = made.getmember("twin")
    assert (twin.islnk(), twin.linkname, twin.uname, twin.gname) == (
        True,
        "bin/run",
        tree.owner(),
        tree.group(),
    )


def test_joined_and_padded_gzip_members_are_one_archive(several_blocks, tmp_path, step):
    archive(several_blocks, tmp_path / "a.tar", step)
    plain = (tmp_path / "a.tar").read_bytes()
    parts = gzip.compress(plain[:700], 1), bytes(300_000), gzip.compress(plain[700:], 1), bytes(9)
    (tmp_path / "a.tgz").write_bytes(b"".join(parts))
    extract(tmp_path / "a.tgz", tmp_path / "out", step)
    assert state(tmp_path / "out") == state(several_blocks)


@pytest.mark.parametrize("at", [20, 1_000_000, -6, -1])
def test_one_wrong_bit_in_a_gzip_is_refused(several_blocks, tmp_path, step, at):
    archive(several_blocks, tmp_path / "a.tgz", step)
    data = bytearray((tmp_path / "a.tgz").read_bytes())
    data[at] ^= 1
    (tmp_path / "a.tgz").write_bytes(data)
    with pytest.raises(ActionError, match="is damaged"):
        extract(tmp_path / "a.tgz", tmp_path / "out", step)
    assert sorted(os.listdir(tmp_path)) == ["a.tgz", "tree"]


def test_a_copy_that_fails_within_a_file_leaves_no_part_of_it(several_blocks, tmp_path, step, monkeypatch):
    def failing(file, _):
        yield file.read(1_000_000)
        if file.read(1):
            raise OSError(errno.EIO, "Input/output error")

    monkeypatch.setattr("fishtools_std.copying.chunks", failing)
    with pytest.raises(ActionError, match="noise: Input/output error"):
        copy(several_blocks, tmp_path / "copy", step)
    assert sorted(map(str, state(tmp_path / "copy"))) == ["bin", "bin/run", "empty", "link"]


def test_an_archive_leaves_out_itself_pipes_and_what_is_excluded(tree, step):
    os.mkfifo(tree / "pipe")
    archive(tree, tree / "a.zip", step, exclude=["bin", "*.txt"], links="keep")
    with pytest.raises(ActionError, match="there already"):
        archive(tree, tree / "a.zip", step)
    archive(tree, tree / "a.zip", step, exclude=["bin", "*.txt"], links="keep", overwrite=True)
    with zipfile.ZipFile(tree / "a.zip") as made:
        assert made.namelist() == ["empty/", "link"]


@pytest.mark.parametrize(
    ("members", "cause"),
    [
        ([("../escaped",)], "outside the destination"),
        ([("{}/escaped",)], "outside the destination"),
        ([("up", tarfile.SYMTYPE, "..")], "leads out"),
        ([("up", tarfile.SYMTYPE, ".."), ("up/escaped",)], "a link, and also"),
        ([("up", tarfile.SYMTYPE, ".."), ("up/escaped", tarfile.SYMTYPE, "x")], "a link, and also"),
        ([("twin", tarfile.LNKTYPE, "../a.tar")], "outside the destination"),
        ([("twin", tarfile.LNKTYPE, "absent")], "does not hold"),
        ([("pipe", tarfile.FIFOTYPE, "")], "device or a pipe"),
    ],
)
def test_a_member_that_reaches_outside_is_refused_and_nothing_is_left(tmp_path, step, members, cause):
    path = tar_of(tmp_path / "a.tar", ("fine",), *((name.format(tmp_path), *rest) for name, *rest in members))
    with pytest.raises(ActionError, match=cause):
        extract(path, tmp_path / "out", step)
    assert os.listdir(tmp_path) == ["a.tar"]


def test_an_outside_link_is_made_on_request(tmp_path, step):
    extract(
        tar_of(tmp_path / "a.tar", ("up", tarfile.SYMTYPE, "..")), tmp_path / "out", step, outside_links=True
    )
    assert os.readlink(tmp_path / "out/up") == ".."


@pytest.mark.parametrize(
    ("ending", "keep"), [("tar", 1024), ("tar", 1100), ("tgz", -4), ("zip", -30), ("zip", 2)]
)
def test_an_archive_that_was_cut_short_is_refused(tmp_path, step, ending, keep):
    extract(tar_of(tmp_path / "a.tar", ("a",), ("b",)), tmp_path / "in", step)
    path = tmp_path / f"a.{ending}"
    if ending != "tar":
        archive(tmp_path / "in", path, step)
    path.write_bytes(path.read_bytes()[:keep])
    with pytest.raises(ActionError, match="damaged"):
        extract(path, tmp_path / "out", step)
    assert not (tmp_path / "out").exists()


def test_an_archive_larger_than_the_disk_is_refused(tmp_path, step, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=5))
    with pytest.raises(ActionError, match='no room for "b"'):
        extract(tar_of(tmp_path / "a.tar", ("a",), ("b",)), tmp_path / "out", step)


def test_a_zip_with_gbk_names_needs_its_encoding(tmp_path, step):
    path = tmp_path / "a.zip"
    with zipfile.ZipFile(path, "w") as made:
        made.writestr("NAME", "")
    path.write_bytes(path.read_bytes().replace(b"NAME", "报告".encode("gbk")))
    with pytest.raises(ActionError, match='set "encoding"'):
        extract(path, tmp_path / "out", step)
    extract(path, tmp_path / "out", step, encoding="gbk")
    assert os.listdir(tmp_path / "out") == ["报告"]


def test_a_copy_is_exact_and_can_be_repeated(tree, tmp_path, step):
    for _ in range(2):
        assert copy(tree, tmp_path / "new/copy", step)["files"] == 2
        assert state(tmp_path / "new/copy") == state(tree)
    assert copy(tree / "link", tmp_path, step)["path"] == str(tmp_path / "link")
    assert (tmp_path / "link").read_text() == "bin/run"


def test_a_file_that_differs_stops_the_copy_before_anything_is_written(tree, tmp_path, step):
    (tmp_path / "copy").mkdir()
    (tmp_path / "copy/私钥 \\.txt").write_text("mine")
    with pytest.raises(ActionError, match='Set "overwrite"'):
        copy(tree, tmp_path / "copy", step)
    assert [path.read_text() for path in (tmp_path / "copy").iterdir()] == ["mine"]
    copy(tree, tmp_path / "copy", step, overwrite=True)
    assert state(tmp_path / "copy") == state(tree)


@pytest.mark.parametrize(
    ("old", "source", "new"),
    [(0o600, 0o644, 0o600), (0o640, 0o755, 0o750), (0o755, 0o644, 0o755), (0o644, 0o600, 0o600)],
)
def test_a_file_that_a_copy_replaces_is_opened_to_no_one_new(tmp_path, step, old, source, new):
    for name, mode in (("old", old), ("source", source)):
        (tmp_path / name).write_text(name)
        (tmp_path / name).chmod(mode)
    copy(tmp_path / "source", tmp_path / "old", step, overwrite=True)
    assert ((tmp_path / "old").read_text(), (tmp_path / "old").stat().st_mode & 0o777) == ("source", new)


def test_extract_fills_an_empty_folder_and_does_not_replace_it(tmp_path, step):
    (out := tmp_path / "out").mkdir(0o750)
    before = out.stat()
    with pytest.raises(ActionError, match="outside"):
        extract(tar_of(tmp_path / "a.tar", ("a",), ("../b",)), out, step)
    assert os.listdir(out) == []
    (out / "lost+found").mkdir()
    extract(tar_of(tmp_path / "a.tar", ("a",), ("sub/b",)), out, step)
    assert sorted(os.listdir(out)) == ["a", "lost+found", "sub"]
    assert (out.stat().st_ino, out.stat().st_mode) == (before.st_ino, before.st_mode)
    with pytest.raises(ActionError, match="not an empty folder"):
        extract(tmp_path / "a.tar", out, step)


def test_a_trial_unpacks_everything_and_keeps_nothing(tmp_path, step):
    assert extract(tar_of(tmp_path / "a.tar", ("a",), ("b",)), tmp_path, step, trial=True)["files"] == 2
    assert os.listdir(tmp_path) == ["a.tar"]


def test_a_copy_goes_neither_into_itself_nor_through_a_link(tree, tmp_path, step):
    with pytest.raises(ActionError, match="into itself"):
        copy(tree, tree / "bin/copy", step)
    (tmp_path / "copy").mkdir()
    (tmp_path / "copy/bin").symlink_to(tree / "empty")
    with pytest.raises(ActionError, match="not the same kind"):
        copy(tree, tmp_path / "copy", step, overwrite=True)
    assert not list((tree / "empty").iterdir())


def test_a_copy_that_is_repeated_after_a_failure_has_the_folders_permissions(
    tree, tmp_path, step, monkeypatch
):
    (tree / "bin").chmod(0o755)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("fishtools_std.copying.chunks", lambda *_: 1 / 0)
        copy(tree, tmp_path / "copy", step)
    copy(tree, tmp_path / "copy", step)
    assert (tmp_path / "copy/bin").stat().st_mode & 0o777 == 0o755


def test_an_archive_of_private_files_is_private_when_it_replaces_a_public_one(tree, tmp_path, step):
    path = tmp_path / "a.zip"
    path.touch()
    path.chmod(0o644)
    archive(tree, path, step, overwrite=True)
    assert path.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("name", ["", ".", "v1/.."])
def test_remove_spares_the_folder_when_the_name_in_it_is_empty(fst, name):
    kept = fst.write("models/v1/weights", "precious")
    result = fst.call("std:remove", {"path": f"models/{name}", "recursive": True})
    assert "does not end in a name" in result.error["message"]
    assert kept.read_text() == "precious"
    assert fst.call("std:remove", {"path": "models/v1", "recursive": True}).output == {"removed": True}
    assert os.listdir(fst.root / "models") == []


@pytest.mark.parametrize(("mode", "allowed"), [(0o600, 0o700), (0o640, 0o770), (0o644, 0o777)])
def test_a_new_destination_is_closed_to_those_who_cannot_read_the_archive(tmp_path, step, mode, allowed):
    path = tar_of(tmp_path / "a.tar", ("a",))
    path.chmod(mode)
    (tmp_path / "usual").mkdir()
    extract(path, tmp_path / "out", step)
    assert (tmp_path / "out").stat().st_mode & 0o777 == (tmp_path / "usual").stat().st_mode & allowed


def test_a_cancelled_call_leaves_nothing(tree, tmp_path, step):
    step.cancelled = True
    for act, name in ((copy, "copy"), (archive, "a.zip"), (archive, "a.tar")):
        with pytest.raises(ActionError, match="Cancelled"):
            act(tree / "bin/run", tmp_path / name, step)
    assert os.listdir(tmp_path) == ["tree"]


def test_remove_needs_leave_for_a_full_folder_and_follows_no_link(tree, tmp_path, step):
    (tmp_path / "alias").symlink_to(tree)
    assert remove(str(tmp_path / "alias"), step, recursive=True) == {"removed": True}
    with pytest.raises(ActionError, match='Set "recursive"'):
        remove(str(tree), step)
    (tree / "bin").chmod(0o500)
    assert remove(str(tree), step, recursive=True) == {"removed": True}
    assert (remove(str(tree), step), os.listdir(tmp_path)) == ({"removed": False}, [])


@pytest.mark.parametrize("name", ["start", "start/here", "runs", "home"])
def test_remove_spares_the_home_the_start_folder_and_the_run(tmp_path, step, monkeypatch, name):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    (tmp_path / name).mkdir(parents=True)
    with pytest.raises(ActionError, match="is not deleted"):
        remove(str(tmp_path / name), step, recursive=True)


def test_a_checksum_is_verified_in_the_forms_that_people_paste(tree, step):
    digest = hashlib.md5(b"bin/run").hexdigest()
    for expected in (digest.upper(), f"md5:{digest}", f"{digest}  run\n"):
        assert checksum(tree / "bin/run", step, "md5", expected)["digest"] == digest
    for expected in ("", digest[:-1]):
        with pytest.raises(ActionError, match=f"is {digest}, not"):
            checksum(tree / "bin/run", step, "md5", expected)


@pytest.mark.parametrize("format", ["gnu", "posix"])
def test_a_sparse_file_is_unpacked_with_its_holes_filled(tmp_path, step, format):
    with open(tmp_path / "holes", "wb") as file:
        file.write(b"start")
        file.seek(3_000_000)
        file.write(b"end")
    (tmp_path / "next").write_text("after it")
    subprocess.run(["tar", f"--format={format}", "-Sczf", "a.tgz", "holes", "next"], cwd=tmp_path, check=True)
    extract(tmp_path / "a.tgz", tmp_path / "out", step)
    for name in ("holes", "next"):
        assert (tmp_path / "out" / name).read_bytes() == (tmp_path / name).read_bytes()


def test_a_tar_that_ends_within_a_file_is_refused(several_blocks, tmp_path, step):
    archive(several_blocks / "noise", tmp_path / "a.tar", step)
    os.truncate(tmp_path / "a.tar", 1_200_000)
    with pytest.raises(ActionError, match=r"is damaged.*cut short"):
        extract(tmp_path / "a.tar", tmp_path / "out", step)
    assert not (tmp_path / "out").exists()


def test_a_file_that_shrinks_while_it_is_packed_leaves_no_archive(several_blocks, tmp_path):
    class Shrinking:
        @property
        def cancelled(self):
            os.truncate(several_blocks / "noise", 10)
            return False

    with pytest.raises(ActionError, match="noise shrank while it was being packed"):
        archive(several_blocks / "noise", tmp_path / "a.tgz", Shrinking())
    assert not (tmp_path / "a.tgz").exists()
