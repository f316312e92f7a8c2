import os
import shutil
from types import SimpleNamespace

import pytest

from fishtools_sdk import ActionError
from fishtools_std.folders import archive, checksum, copy, extract, real_path
from fishtools_std.listing import glob

STEP = SimpleNamespace(cancelled=False)


@pytest.fixture
def model(tmp_path):
    """A snapshot in a model cache, whose files are links to blobs."""
    (blobs := tmp_path / "cache/blobs").mkdir(parents=True)
    (snapshot := tmp_path / "cache/snapshots/v1").mkdir(parents=True)
    for name in ("config", "weights"):
        (blobs / name).write_text(name)
        (snapshot / name).symlink_to(f"../../blobs/{name}")
    return snapshot


@pytest.fixture(params=["copy", "a.tar", "a.zip"])
def carry(request, tmp_path):
    """Takes a folder elsewhere, by a copy or through an archive."""

    def carry(source, **options):
        if request.param == "copy":
            copy(source, tmp_path / "out", STEP, **options)
        else:
            archive(source, tmp_path / request.param, STEP, **options)
            extract(tmp_path / request.param, tmp_path / "out", STEP, outside_links=True)
        return tmp_path / "out"

    return carry


def test_glob_and_checksum_see_a_link_to_a_file_as_that_file(model, tmp_path):
    plain = shutil.copytree(model, tmp_path / "plain")
    assert glob(model, STEP)["files"] == glob(plain, STEP)["files"] != []
    assert checksum(model, STEP)["digest"] == checksum(plain, STEP)["digest"]


def test_checksum_lists_links_and_empty_folders(tmp_path):
    (tmp_path / "a/empty").mkdir(parents=True)
    (tmp_path / "broken").symlink_to("nowhere")
    sums = checksum(tmp_path, STEP)
    assert (sums["links"], sums["empty_folders"]) == ([{"path": "broken", "target": "nowhere"}], ["a/empty"])


def test_links_that_would_dangle_fail_before_anything_is_written(model, carry, tmp_path):
    with pytest.raises(ActionError, match=r'config, to ../../blobs/config, would dangle.* 1 more.*"follow"'):
        carry(model)
    assert os.listdir(tmp_path) == ["cache"]


def test_links_that_stay_inside_are_kept(model, carry):
    (model.parent / "latest").symlink_to("v1")
    (model / "up").symlink_to("..")
    out = carry(model.parent.parent)
    assert (out / "snapshots/latest/up/v1/weights").read_text() == "weights"
    assert (out / "snapshots/v1/weights").is_symlink()


def test_link_to_something_excluded_would_dangle(model, carry):
    with pytest.raises(ActionError, match="would dangle"):
        carry(model.parent.parent, exclude=["blobs/weights"])


def test_keep_takes_links_as_they_are(model, carry):
    assert os.readlink(carry(model, links="keep") / "weights") == "../../blobs/weights"


def test_follow_takes_the_files_and_folders_behind_links(model, carry):
    (model / "all").symlink_to("../../blobs")
    out = carry(model, links="follow")
    assert not any(path.is_symlink() for path in out.rglob("*"))
    assert (out / "weights").read_text() == (out / "all/weights").read_text() == "weights"


@pytest.mark.parametrize(("target", "cause"), [("nowhere", "would dangle"), ("..", "a folder that holds it")])
def test_follow_fails_on_a_broken_link_and_on_a_loop(model, carry, target, cause):
    (model / "odd").symlink_to(target)
    with pytest.raises(ActionError, match=cause):
        carry(model, links="follow")


def test_outside_link_may_be_copied_where_it_still_leads_somewhere(model, tmp_path):
    (model / "absolute").symlink_to(tmp_path / "cache/blobs/config")
    copy(model, model.with_name("v2"), STEP)
    assert checksum(model.with_name("v2"), STEP) == checksum(model, STEP)
    with pytest.raises(ActionError, match=r"absolute, .* would dangle in the archive"):
        archive(tmp_path / "cache", tmp_path / "a.tar", STEP)


def test_outside_link_may_not_lead_to_other_content_in_the_copy(model, tmp_path):
    blobs = shutil.copytree(tmp_path / "cache/blobs", tmp_path / "far/blobs")
    copy(model, tmp_path / "far/snapshots/v1", STEP)
    (blobs / "weights").write_text("another")
    with pytest.raises(ActionError, match=r"weights, would lead to something else in the copy"):
        copy(model, tmp_path / "far/snapshots/v2", STEP)
    assert os.listdir(tmp_path / "far/snapshots") == ["v1"]


def test_real_path_finds_a_folder_inside_another_through_a_link(model, tmp_path):
    (tmp_path / "alias").symlink_to(model)
    assert real_path(tmp_path / "alias/new", tmp_path / "cache") == {
        "path": str(model / "new"),
        "inside": True,
    }
    assert not real_path(tmp_path / "cache2", tmp_path / "cache")["inside"]
