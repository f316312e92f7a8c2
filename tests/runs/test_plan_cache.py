import os
import pickle
import shutil

import pytest
from tests.support.workflows import write_workflow

from fishtools import Refused
from fishtools.cache import DataCache
from fishtools.workflow.check.checker import Checker

PLUGIN = """
from fishtools_sdk import Plugin
plugin = Plugin("p")
@plugin.action
async def give(aa: int = 1) -> dict[str, int]:
    return {"value": 1}
"""


@pytest.fixture
def warm(fst):
    fst.add(fst.write("p.py", PLUGIN))
    fst.write("workflows/data.txt", "")
    write_workflow(
        fst,
        "steps: [{ id: a, action: p:give, with: { aa: 1 } }]\noutputs: { v: { $ref: steps.a.output.value }, w: old }",
        "inner",
    )
    write_workflow(
        fst,
        "steps: [{ id: a, workflow: inner.yaml }]\n"
        "outputs: { got: { $ref: steps.a.output }, file: { $file: data.txt } }",
    )
    assert fst.run("main").output["got"] == {"v": 1, "w": "old"}
    return fst


def edit_in_place(path, old, new):
    """Same size, same time: only the content tells."""
    before = path.stat()
    path.write_text(path.read_text().replace(old, new))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_warm_plan_is_not_checked_again(warm, monkeypatch):
    monkeypatch.setattr(Checker, "check", None)
    assert warm.run("main").status == "succeeded"


def test_edits_to_a_sub_workflow_or_a_plugin_are_seen(warm):
    edit_in_place(warm.root / "workflows/inner.yaml", "old", "new")
    edit_in_place(warm.root / "p.py", '"value": 1', '"value": 2')
    assert warm.run("main").output["got"] == {"v": 2, "w": "new"}
    edit_in_place(warm.root / "p.py", "aa:", "bb:")
    with pytest.raises(Refused, match='"aa" is not known'):
        warm.run("main")


def test_named_file_that_has_gone_is_seen(warm):
    (warm.root / "workflows/data.txt").unlink()
    with pytest.raises(Refused, match="does not exist"):
        warm.run("main")


@pytest.mark.parametrize(
    "damage", [lambda data: data[:-9], lambda data: data.replace(b"old", b"bad"), lambda data: b""]
)
def test_damaged_cache_changes_nothing(warm, damage):
    for entry in (warm.root / ".fishtools/cache").iterdir():
        entry.write_bytes(damage(entry.read_bytes()))
    assert warm.run("main").output["got"] == {"v": 1, "w": "old"}


def test_unwritable_cache_changes_nothing(warm):
    shutil.rmtree(warm.root / ".fishtools/cache")
    warm.write(".fishtools/cache", "a file in the way")
    assert warm.run("main").output["got"] == {"v": 1, "w": "old"}


def test_entry_cannot_run_code(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "sprung"),)

    cache = DataCache(tmp_path / "state" / "cache")
    cache.put("name", "key", Trap())
    assert pickle.dumps(Trap(), protocol=5) in next((tmp_path / "state/cache").iterdir()).read_bytes()
    assert (cache.get("name", "key"), (tmp_path / "sprung").exists()) == (None, False)
