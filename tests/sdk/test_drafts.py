import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from fishtools_sdk.files import DRAFTS_PREFIX, drafting, work_folder

HOLDER = """
import sys
from pathlib import Path
from fishtools_sdk.files import drafting, work_folder

with drafting(Path("big")) as file, work_folder(Path(".")) as folder:
    file.write_text("half")
    (folder / "inner").mkdir()
    (folder / "inner" / "part").write_text("half")
    (folder / "inner").chmod(0o500)
    print(flush=True)
    sys.stdin.read()
"""


@contextmanager
def holder(folder):
    with subprocess.Popen(
        [sys.executable, "-c", HOLDER], cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as process:
        process.stdout.readline()
        yield process


def write(path, text="new"):
    with drafting(path) as draft:
        draft.write_text(text)


def test_next_write_in_a_folder_clears_the_drafts_of_a_killed_process(tmp_path):
    with holder(tmp_path) as process:
        process.kill()
    assert len(list(tmp_path.rglob("part"))) == 1
    write(tmp_path / "other")
    assert os.listdir(tmp_path) == ["other"]


def test_drafts_of_a_live_process_stay(tmp_path):
    with holder(tmp_path):
        write(tmp_path / "other")
        assert len(list(tmp_path.rglob("part"))) == 1
    assert sorted(os.listdir(tmp_path)) == ["big", "other"]
    assert (tmp_path / "big").read_text() == "half"


def test_draft_of_another_machine_is_cleared_only_after_a_day(tmp_path):
    with work_folder(tmp_path) as own:
        draft, lock = own.with_name("fst00000000-1"), own.with_name("fst00000000-1.lock")
        draft.touch()
        lock.touch()
    write(tmp_path / "a")
    assert draft.exists()
    os.utime(lock, (0, 0))
    write(tmp_path / "a")
    assert os.listdir(tmp_path) == ["a"]


def test_write_does_not_list_the_folder_of_its_file(tmp_path, monkeypatch):
    listed, listdir = [], os.listdir
    monkeypatch.setattr(os, "listdir", lambda path: listed.append(path) or listdir(path))
    monkeypatch.delattr(os, "scandir")
    write(tmp_path / "a")
    monkeypatch.undo()
    assert [path.parent for path in listed] == [tmp_path]


def test_many_writers_in_one_folder_do_not_disturb_each_other(tmp_path):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: write(tmp_path / str(n), str(n)), range(1000)))
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {
        str(n): str(n) for n in range(1000)
    }


def test_link_in_the_place_of_the_drafts_folder_is_not_followed(tmp_path):
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "elsewhere" / "fstab").touch()
    (tmp_path / f"{DRAFTS_PREFIX}{os.geteuid()}").symlink_to("elsewhere")
    write(tmp_path / "a")
    assert os.listdir(tmp_path / "elsewhere") == ["fstab"]
    assert len(os.listdir(tmp_path)) == 3


def test_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    write(tmp_path / "a", "old")
    with pytest.raises(UnicodeError):
        write(tmp_path / "a", "\ud800")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
