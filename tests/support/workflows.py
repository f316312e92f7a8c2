"""Short ways to write a workflow in a test."""

import json
import textwrap
from pathlib import Path

import pytest

from fishtools import Refused

LAB = Path(__file__).with_name("lab.py")


def write_workflow(fst, body, id="main"):
    """`body` is YAML whose first line becomes line 3 of the file, or a mapping."""
    if isinstance(body, dict):
        return fst.write(f"workflows/{id}.json", json.dumps({"schemaVersion": 1, "id": id, **body}, indent=1))
    return fst.write(
        f"workflows/{id}.yaml", f"schemaVersion: 1\nid: {id}\n" + textwrap.dedent(body).lstrip("\n")
    )


def run(fst, body, inputs=None):
    return fst.run(write_workflow(fst, body), inputs)


def problems(fst, body, inputs=None):
    with pytest.raises(Refused) as refusal:
        run(fst, body, inputs)
    return refusal.value.problems


def statuses(result):
    return {step["callPath"]: step["status"] for step in result.record["steps"]}


def record_text(result):
    return "".join(path.read_text("utf-8") for path in sorted(result.run_dir.iterdir()))


def ref(path, *default):
    return {"$ref": path} | ({"default": default[0]} if default else {})
