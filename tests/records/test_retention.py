import os
import shutil
import tempfile
from pathlib import Path
from unittest import mock

from hypothesis import given
from hypothesis import strategies as st

from fishtools.events import RunEnded, RunOrigin, RunStarted
from fishtools.project import Project
from fishtools.records.history import History
from fishtools.records.masking import Masker
from fishtools.records.record import Record

kinds = st.sampled_from(["finished", "with a file", "live", "interrupted", "another project's", "linked"])


def make_record(folder, project, number, finished_at, kind):
    record = Record(f"run-{number}", folder, Masker())
    record.emit(RunStarted(1, "1", str(project), str(record.folder), "w", "", ".", {}, {}, RunOrigin(None)))
    if kind not in ("live", "interrupted"):
        with mock.patch("time.time_ns", return_value=finished_at * 10**9):
            record.emit(RunEnded("succeeded", 1, {}))
        record.write_result(record.summary())
    os.utime(record.folder / "events.jsonl", (finished_at, finished_at))
    if kind != "live":
        record.close()
    return record


@given(
    st.lists(st.tuples(kinds, st.integers(1, 10**6)), max_size=8, unique_by=lambda run: run[1]),
    st.integers(1, 4),
)
def test_pruning_takes_the_earliest_finished_records_and_nothing_else(runs, keep):
    with tempfile.TemporaryDirectory() as scratch:
        root, shared, elsewhere = (Path(scratch, name) for name in ("project", "shared", "elsewhere"))
        records = []
        for number, (kind, finished_at) in enumerate(runs):
            owner = Path(scratch, "other") if kind == "another project's" else root
            records.append(
                make_record(elsewhere if kind == "linked" else shared, owner, number, finished_at, kind)
            )
            if kind == "with a file":
                (records[-1].folder / "model.bin").write_text("weights")
            elif kind == "linked":
                shared.mkdir(exist_ok=True)
                (shared / records[-1].run_id).symlink_to(records[-1].folder)
        History(Project(root), shared).prune(keep, "")
        ended = sorted(
            (at for kind, at in runs if kind in ("finished", "with a file", "interrupted")), reverse=True
        )
        for (kind, finished_at), record in zip(runs, records, strict=True):
            left = sorted(os.listdir(record.folder)) if record.folder.exists() else None
            if finished_at in ended[keep:]:
                assert left == (["model.bin"] if kind == "with a file" else None)
            else:
                assert {"events.jsonl", "run.md"} <= set(left)
            if kind == "live":
                record.close()


def test_keep_runs_counts_every_workflow_and_spares_the_newest_even_if_the_clock_jumped_back(fst):
    fst.write("fishtools.yaml", "logs: { keepRuns: 2 }")
    ids = [fst.call("std:set", {"value": 1}).run_id, fst.call("std:print", {"message": "x"}).run_id]
    with mock.patch("time.time_ns", return_value=10**18):
        ids.append(fst.call("std:set", {"value": 2}).run_id)
    assert sorted(os.listdir(fst.root / ".fishtools/runs")) == sorted(ids[1:])


def test_project_that_was_moved_still_has_its_runs(fst, tmp_path):
    result = fst.call("std:set", {"value": 1})
    moved = Path(shutil.copytree(fst.root, tmp_path / "moved"))
    (run,) = History(Project(moved)).runs()
    assert (run["runId"], Path(run["runDir"]).parent) == (result.run_id, moved / ".fishtools/runs")


def test_listing_of_many_runs_follows_the_folder_though_it_is_cached(tmp_path):
    history = History(Project(tmp_path))
    for number in range(120):
        os.utime(make_record(history.folder, tmp_path, number, number + 1, "finished").folder, (1, 1))
    assert len(history.runs()) == 120 and any((tmp_path / ".fishtools/cache").iterdir())
    for file in (history.folder / "run-119").iterdir():
        file.unlink()
    history.prune(2, "")
    assert {run["runId"] for run in history.runs()} == {"run-117", "run-118"}
