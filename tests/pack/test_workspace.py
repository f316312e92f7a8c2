import hashlib
import json
import os
from concurrent.futures import ThreadPoolExecutor

import pytest
from tests.pack.projects import write_files
from tests.support.cli import fst_json

from fishtools import Refused
from fishtools.install.bundle import Bundle
from fishtools.pack.workspace import open_workspace


def bundle_of(root, workflows, *, read_only=False, settings="{}", plugins=()):
    """As much of a bundle as a workspace reads."""
    files = {f"workflows/{name}": text for name, text in workflows.items()}
    files["config/fishtools.yaml"] = settings
    hashes = {name: hashlib.sha256(text.encode()).hexdigest() for name, text in files.items()}
    fixed = {
        name: hashes[name]
        for name in hashes
        if read_only and name.startswith("workflows/") and name.endswith(".yaml")
    }
    about = {"target": "linux-x64-glibc", "readOnly": read_only, "fixed": fixed}
    about["plugins"] = {id: {} for id in plugins}
    manifest = {"files": hashes, "emptyFolders": ["workflows/empty"]}
    write_files(root, files | {"app/bundle.json": json.dumps(about), "manifest.json": json.dumps(manifest)})
    return Bundle(root)


def texts(project):
    return {path.name: path.read_text() for path in project.workflows.iterdir() if path.is_file()}


def test_the_first_start_copies_and_later_ones_leave_edits_alone(tmp_path):
    bundle, place = bundle_of(tmp_path / "one", {"a.yaml": "a", "b.yaml": "b"}), str(tmp_path / "work")
    with ThreadPoolExecutor(4) as pool:
        (project, *_) = pool.map(lambda _: open_workspace(bundle, place), range(4))
    assert (texts(project), project.file.read_text()) == ({"a.yaml": "a", "b.yaml": "b"}, "{}")
    assert (project.workflows / "empty").is_dir()
    (project.workflows / "a.yaml").write_text("mine")
    (project.workflows / "b.yaml").unlink()
    said = []
    assert (texts(open_workspace(bundle, place, said.append)), said) == ({"a.yaml": "mine"}, [])


def test_a_newer_bundle_updates_unedited_files_and_reports_the_edited(tmp_path):
    place, names = str(tmp_path / "work"), ("plain", "edited", "deleted", "dropped", "dropped-edited")
    project = open_workspace(bundle_of(tmp_path / "one", dict.fromkeys(names, "1")), place)
    write_files(project.workflows, dict.fromkeys(("edited", "dropped-edited", "own", "clashing"), "mine"))
    (project.workflows / "deleted").unlink()
    said = []
    newer = bundle_of(
        tmp_path / "two", dict.fromkeys(("plain", "edited", "deleted", "added", "clashing"), "2")
    )
    open_workspace(newer, place, said.append)
    mine = dict.fromkeys(("edited", "dropped-edited", "own", "clashing"), "mine")
    assert texts(project) == {"plain": "2", "added": "2"} | mine
    reported = {line.split()[1].removeprefix("workflows/") for line in said[1:]}
    assert reported == {"edited", "deleted", "dropped-edited", "clashing"}

    # A file that is put back as it was delivered follows the next bundle again.
    (project.workflows / "edited").write_text("2")
    open_workspace(bundle_of(tmp_path / "three", {"edited": "3"}), place)
    assert texts(project)["edited"] == "3"


def test_an_upgrade_keeps_the_dropped_files_that_an_edited_workflow_still_uses(tmp_path):
    used = {"old.yaml": "{$file: ./a b.txt} {$file: models/} {$file: fit.py}", "a b.txt": "", "models/m": ""}
    used |= {"fit.py": "import sums", "sums.py": ""}
    first = used | {"job.yaml": "", "unused/x.yaml": "", "data/stale": "", "data/rows": ""}
    project = open_workspace(bundle_of(tmp_path / "one", first), str(tmp_path / "work"))
    write_files(project.workflows, {"job.yaml": "workflow: ./old.yaml\npath: {$file: data}"})

    def after(bundle):
        open_workspace(bundle_of(tmp_path / bundle, {"job.yaml": "", "data/rows": bundle}), str(project.root))
        return {path.relative_to(project.workflows).as_posix() for path in project.workflows.rglob("*")}

    packed = {"job.yaml", "data", "data/rows", "empty"}
    assert after("two") == {*packed, *used, "models"}
    write_files(project.workflows, {"job.yaml": ""})
    assert after("three") == packed


def test_a_file_and_a_folder_can_take_each_others_names(tmp_path):
    first = {"a": "1", "b/x": "1", "c": "1", "d/x": "1"}
    project = open_workspace(bundle_of(tmp_path / "one", first), str(tmp_path / "work"))
    write_files(project.workflows, {"c": "mine", "d/x": "mine"})
    said = []
    newer = bundle_of(tmp_path / "two", {"a/x": "2", "b": "2", "c/x": "2", "d": "2"})
    open_workspace(newer, str(project.root), said.append)
    found = [(project.workflows / name).read_text() for name in ("a/x", "b", "c", "d/x")]
    assert found == ["2", "2", "mine", "mine"]
    assert [line.split()[1] for line in said if "in its way" in line] == ["workflows/c/x", "workflows/d"]


def test_without_its_record_a_workspace_loses_nothing(tmp_path):
    project = open_workspace(bundle_of(tmp_path / "one", {"a": "1"}), str(tmp_path / "work"))
    (project.state / "workspace.json").write_text("{broken")
    open_workspace(bundle_of(tmp_path / "two", {"a": "2", "b": "2"}), str(project.root))
    assert texts(project) == {"a": "1", "b": "2"}


def test_a_read_only_bundle_refuses_an_edited_workflow_until_it_is_moved_away(tmp_path):
    bundle = bundle_of(tmp_path / "one", {"a.yaml": "a", "data.db": ""}, read_only=True)
    project = open_workspace(bundle, str(tmp_path / "work"))
    write_files(project.workflows, {"a.yaml": "mine", "data.db": "written by a step"})
    with pytest.raises(Refused, match=r"a\.yaml  was edited, and this bundle is read-only"):
        open_workspace(bundle, str(project.root))
    os.rename(project.workflows / "a.yaml", project.workflows / "kept")
    assert texts(open_workspace(bundle, str(project.root))) == {
        "a.yaml": "a",
        "kept": "mine",
        "data.db": "written by a step",
    }


def test_a_damaged_file_is_not_delivered(tmp_path):
    bundle = bundle_of(tmp_path / "one", {"a.yaml": "a"})
    (bundle.root / "workflows/a.yaml").write_text("cut sho")
    with pytest.raises(Refused, match=r"a\.yaml  has changed since it was packed"):
        open_workspace(bundle, str(tmp_path / "work"))


def test_outside_a_bundle_the_option_names_the_project(lab_root, tmp_path):
    listed = fst_json("--workspace", lab_root, "workflow", "list", cwd=tmp_path)
    assert "train" in [entry["id"] for entry in listed]
