"""A large value is shared, encoded and searched once. Nothing about it may differ from a small one."""

import json
import pkgutil

import pytest

from fishtools.host import loaded
from fishtools.host.fresh_outputs import FRESH_FUNCTIONS
from fishtools.large_values import LargeValues

ROWS = [{"id": at, "name": f"row {at}"} for at in range(5000)]
PLUGIN = """
    from typing import Any
    from fishtools_sdk import ActionError, Plugin, Secret

    plugin = Plugin("rows")
    kept = []

    @plugin.action
    def spoil(rows: Any, fail: bool = False) -> dict:
        count = len(rows)
        rows.pop()["id"] = rows[0]["id"] = "spoilt"
        kept.append(rows)
        if fail:
            raise ActionError(f"{count} rows")
        return {"rows": rows}

    @plugin.action
    def spoil_kept() -> None:
        kept[0].clear()

    @plugin.action
    def learn() -> dict:
        return {"it": Secret("row 4321")}

    @plugin.action
    def make(last: Any) -> dict:
        kept.append([*({"id": at, "name": f"row {at}"} for at in range(5000)), last])
        return {"rows": kept[-1], "few": (1, 2)}

    # A plugin file's module gets a private name, which the list of fresh outputs could not know.
    make.__module__ = "rows"

    @plugin.action(borrows=True)
    def is_kept(rows: Any) -> dict:
        return {"is": rows is kept[-1]}

    @plugin.action(borrows=True)
    def twice(rows: Any) -> dict:
        return {"a": rows, "b": rows, "odd": 2**70}
"""


@pytest.fixture
def run(fst, monkeypatch):
    monkeypatch.setattr(loaded, "FRESH_FUNCTIONS", {*FRESH_FUNCTIONS, "rows.make"})
    fst.add(fst.write("rows.py", PLUGIN))

    def run(*steps, rows=ROWS, **outputs):
        workflow = {"inputs": {"rows": "array"}, "steps": steps, "outputs": outputs}
        fst.write("workflows/main.json", json.dumps(workflow))
        return fst.run("main", {"rows": rows})

    return run


def events_of(result):
    return [json.loads(line) for line in (result.run_dir / "events.jsonl").read_bytes().splitlines()]


def test_action_changes_only_its_own_copy(run):
    result = run(
        {"id": "named", "std:set": "${{ inputs.rows }}"},
        {"id": "spoil", "rows:spoil": "${{ steps.named.output.value }}"},
        {"rows:spoil_kept": {}},
        first="${{ inputs.rows }}",
        second="${{ steps.named.output.value }}",
        spoilt="${{ len(steps.spoil.output.rows) }}",
    )
    assert result.output == {"first": ROWS, "second": ROWS, "spoilt": len(ROWS) - 1}


@pytest.mark.parametrize(("last", "is_shared"), [(None, True), (2**70, False)])
def test_fresh_output_is_not_copied_and_is_recorded_as_any_other(run, last, is_shared):
    result = run(
        {"id": "made", "rows:make": {"last": last}},
        {"id": "ask", "rows:is_kept": "${{ steps.made.output.rows }}"},
        made="${{ steps.made.output }}",
        shared="${{ steps.ask.output['is'] }}",
    )
    assert result.output == {"made": {"rows": [*ROWS, last], "few": [1, 2]}, "shared": is_shared}
    assert (
        json.loads((result.run_dir / "result.json").read_bytes())["steps"][0]["output"]
        == result.output["made"]
    )


@pytest.mark.parametrize("name", sorted(FRESH_FUNCTIONS))
def test_each_function_with_a_fresh_output_goes_by_that_name(name):
    function = pkgutil.resolve_name(name)
    assert f"{function.__module__}.{function.__name__}" == name


def test_secret_in_a_fresh_output_is_found(run):
    result = run({"rows:make": {"last": "postgres://app:hunter2-77@db/app"}})
    assert result.status == "succeeded"
    assert not [path.name for path in result.run_dir.iterdir() if b"hunter2-77" in path.read_bytes()]


def test_each_attempt_gets_the_whole_value(run):
    result = run({"rows:spoil": {"rows": "${{ inputs.rows }}", "fail": True}, "retry": {"attempts": 2}})
    assert result.error["message"] == "5000 rows"


def test_record_holds_the_value_wherever_it_stands(run):
    result = run({"rows:twice": "${{ inputs.rows }}"})
    events = {event["type"]: event for event in events_of(result)}
    output = {"a": ROWS, "b": ROWS, "odd": 2**70}
    assert events["run.started"]["inputs"] == events["step.started"]["input"] == {"rows": ROWS}
    assert events["step.succeeded"]["output"] == output
    assert json.loads((result.run_dir / "result.json").read_bytes())["steps"][0]["output"] == output
    assert '{"rows":[{"id":0,"name":"row 0"},' in (result.run_dir / "run.md").read_text()


@pytest.mark.parametrize("letter", ["a", "密", "𝄞"])
def test_page_shows_the_same_start_of_a_large_value_as_of_a_smaller_one(run, letter):
    large, smaller = (run({"std:set": "${{ inputs.rows }}"}, rows=[letter * size]) for size in (70_000, 3000))
    shown = ('{"value":["' + letter * 2000)[:2000] + "\n```\n\nCut here"
    assert [(result.run_dir / "run.md").read_text().count(shown) for result in (large, smaller)] == [2, 2]


def test_shared_value_counts_towards_the_limit_on_an_output(run):
    result = run({"rows:twice": "${{ inputs.rows }}"}, rows=["x" * 9 * 2**20])
    assert "over the limit of 16 MiB" in result.error["message"]


def test_value_that_was_clean_is_masked_once_it_is_known_to_hold_a_secret(run):
    named = {"std:set": "${{ inputs.rows }}"}
    result = run(named, {"rows:learn": {}}, named)
    assert result.status == "succeeded"
    assert not [path.name for path in result.run_dir.iterdir() if b"row 4321" in path.read_bytes()]


def test_secret_in_one_row_is_found(run):
    rows = [*ROWS, {"url": "postgres://app:hunter2-77@db/app"}]
    result = run(
        {"id": "named", "std:set": "${{ inputs.rows }}"},
        rows=rows,
        last="${{ steps.named.output.value[-1] }}",
    )
    assert result.output == {"last": rows[-1]}
    assert not [path.name for path in result.run_dir.iterdir() if b"hunter2-77" in path.read_bytes()]


def test_first_large_output_of_a_run_gains_no_field():
    output = {"rows": list(range(50_000)), "count": 50_000}
    assert LargeValues().own_fields(output, str)[0] == output
