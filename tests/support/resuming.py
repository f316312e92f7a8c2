"""Short ways to break a run and resume it."""

import json
from pathlib import Path

import pytest
from tests.support import notes
from tests.support.workflows import run

from fishtools import Refused

LEDGER = Path(__file__).with_name("ledger.py")


def configure(fst, **settings):
    plugins = {"ledger": {"path": str(LEDGER), "config": settings}}
    fst.write("fishtools.yaml", json.dumps({"plugins": plugins}))


def fail_at(fst, path, body, inputs=None):
    notes.failures[path] = 1
    result = run(fst, body, inputs)
    assert result.error["callPath"] == path
    notes.calls.clear()
    notes.failures.clear()
    return result


def resume(fst, old, inputs=None, **options):
    return fst.wait(lambda app: app.resume(old.run_id, inputs, **options))


def refusal(fst, old, match, **options):
    """The options of each way on that a refused resume offers."""
    with pytest.raises(Refused, match=match) as refused:
        resume(fst, old, **options)
    return [way["options"] for way in refused.value.as_json()["ways"]]


def cut_after(result, count):
    """Leave the record as kill -9 would, with so many whole lines and a part of the next."""
    (result.run_dir / "result.json").unlink()
    lines = (result.run_dir / "events.jsonl").read_bytes().splitlines(keepends=True)
    (result.run_dir / "events.jsonl").write_bytes(b"".join(lines[:count]) + lines[count][:20])


def cut_at(fst, result, type, path):
    cut_after(result, next(it["seq"] for it in fst.events(result, type) if it["callPath"] == path))


def without_digests(result):
    """Make the record one of the first release, which had none of these fields."""
    first, rest = (result.run_dir / "events.jsonl").read_text().split("\n", 1)
    later = ("finalSteps", "stepOrders", "fileHashes", "settingHashes", "cutSteps")
    started = {key: value for key, value in json.loads(first).items() if key not in later}
    (result.run_dir / "events.jsonl").write_text(f"{json.dumps(started)}\n{rest}")
