import os
from types import SimpleNamespace

import pytest

from fishtools_sdk import ActionError
from fishtools_std.listing import glob

STEP = SimpleNamespace(cancelled=False)
PATHS = [".git/config", ".hidden", "a.csv", "b.tar.gz", "sub/c.csv", "sub/deep/d.csv", "sub/deep/e."]


@pytest.fixture
def folder(tmp_path):
    for path in reversed(PATHS):
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text("123")
    return tmp_path


def paths(folder, *arguments, **options):
    return [file["path"] for file in glob(folder, STEP, *arguments, **options)["files"]]


def test_every_regular_file_is_listed_in_order(folder):
    (folder / "file-link").symlink_to("a.csv")
    (folder / "loop").symlink_to(".")
    (folder / "broken").symlink_to("nowhere")
    os.mkfifo(folder / "pipe")
    assert paths(folder) == sorted([*PATHS, "file-link"])
    listing = glob(folder, STEP, links="skip")
    assert [file["path"] for file in listing["files"]] == PATHS
    assert [file["suffix"] for file in listing["files"]] == ["", "", ".csv", ".gz", ".csv", ".csv", ""]
    assert listing["files"][4] == {"path": "sub/c.csv", "name": "c.csv", "suffix": ".csv", "size": 3}
    assert (listing["folder"], listing["count"], listing["bytes"]) == (str(folder), 7, 21)


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("*.csv", ["a.csv"]),
        ("./*.csv", ["a.csv"]),
        ("**/*.csv", ["a.csv", "sub/c.csv", "sub/deep/d.csv"]),
        ("*/*", [".git/config", "sub/c.csv"]),
        ("sub/**", PATHS[4:]),
        ("**/**/deep/[a-d].???", ["sub/deep/d.csv"]),
        ("sub", []),
    ],
)
def test_pattern_selects_files(folder, pattern, expected):
    assert paths(folder, pattern) == expected


def test_exclude_leaves_out_files_and_whole_folders(folder):
    assert paths(folder, exclude=["**/deep", ".*", "*.gz"]) == ["a.csv", "sub/c.csv"]


def test_odd_names_survive(tmp_path):
    names = ["-rf", "[x]", "a\nb", "it's", "中 文.txt", os.fsdecode(b"\xff.bin")]
    (tmp_path / "[1]").mkdir()
    for name in names:
        (tmp_path / "[1]" / name).touch()
    assert paths(tmp_path / "[1]") == names


@pytest.mark.parametrize("pattern", ["/etc/*", "../*", ""])
def test_pattern_must_stay_below_the_folder(folder, pattern):
    with pytest.raises(ActionError, match="below the folder"):
        paths(folder, pattern)


@pytest.mark.parametrize(("name", "cause"), [("absent", "No such file"), ("a.csv", "Not a directory")])
def test_path_must_be_a_folder(folder, name, cause):
    with pytest.raises(ActionError, match=f"Cannot list {folder / name}: {cause}"):
        paths(folder / name)


def test_unreadable_folder_is_an_error_only_where_the_pattern_needs_it(folder, monkeypatch):
    def scandir(path, real=os.scandir):
        # Permissions do not stop root.
        if str(path).endswith("deep"):
            raise PermissionError(13, "Permission denied")
        return real(path)

    monkeypatch.setattr(os, "scandir", scandir)
    with pytest.raises(ActionError, match=r"Cannot list .*deep: Permission denied"):
        paths(folder)
    assert paths(folder, "sub/*") == ["sub/c.csv"]


def test_listing_stops_at_the_output_limit(folder, monkeypatch):
    monkeypatch.setattr("fishtools_std.listing.MAX_OUTPUT_BYTES", 100)
    with pytest.raises(ActionError, match="at 2 files"):
        paths(folder)


def test_listing_stops_when_cancelled(folder):
    with pytest.raises(ActionError, match="cancelled"):
        glob(folder, SimpleNamespace(cancelled=True))


def test_braces_offer_choices_in_patterns_and_exclusions(fst):
    for name in ("a.key", "deep/b.pem", "c.txt", "d.md", "{x,y}"):
        fst.write(f"box/{name}", "")

    def found(**inputs):
        return [file["path"] for file in fst.call("std:glob", {"path": "box", **inputs}).output["files"]]

    assert found(exclude=["**/*.{key,pem}"]) == ["c.txt", "d.md", "{x,y}"]
    assert found(pattern="{*.{txt,md},deep/*}") == ["c.txt", "d.md", "deep/b.pem"]
    assert found(pattern="[{]x,y}") == ["{x,y}"]
    assert (
        "more than 1,024" in fst.call("std:glob", {"path": "box", "pattern": "{a,b}" * 40}).error["message"]
    )
