import asyncio
import json
import sys

import pytest
import structlog
from tests.support.cli import fst_process
from tests.support.workflows import run, write_workflow

from fishtools.events import CallId, Logged, RunError, StepEnded, StepStarted
from fishtools.records.masking import Masker
from fishtools.records.record import Record
from fishtools_sdk.files import size_text


@pytest.fixture
def record(tmp_path):
    record = Record("run", tmp_path, Masker())
    yield record
    record.close()


def emit_step(record, id, status="succeeded", **fields):
    call = CallId(id, id, "p:a")
    record.emit(StepStarted(call, "action", "hash"))
    record.emit(StepEnded(call, status, 1, **fields))


def page(record):
    return (record.folder / "run.md").read_text()


def lines(record):
    return [json.loads(line) for line in (record.folder / "events.jsonl").read_text().splitlines()]


def test_page_shows_the_output_that_a_failed_step_kept(record):
    emit_step(record, "a", "failed", output={"rows": 7}, error=RunError("It broke", "a"))
    assert page(record).endswith('It broke\n```\n\nOutput:\n\n```json\n{"rows":7}\n```\n')


def test_each_event_has_its_own_call_when_calls_take_turns(record):
    first, second = CallId("a", "a", "p:a"), CallId("b", "b", workflow="w")
    for call in (first, second, None, first):
        record.emit(Logged("hi", call))
    about = [(line.get("callPath"), line.get("action"), line.get("workflow")) for line in lines(record)]
    assert about == [("a", "p:a", None), ("b", None, "w"), (None, None, None), ("a", "p:a", None)]


def test_burst_is_in_the_events_at_once_and_on_the_page_a_moment_later(record):
    async def burst():
        for number in range(300):
            emit_step(record, f"s{number}")
        assert len(lines(record)) == 600
        await asyncio.sleep(0.1)
        assert [line for line in page(record).splitlines() if line.startswith("## ")] == [
            f"## `s{number}` (p:a)" for number in range(300)
        ]

    asyncio.run(burst())


def test_failure_in_a_burst_is_on_the_page_at_once(record):
    async def burst():
        for number in range(100):
            emit_step(record, f"s{number}")
        emit_step(record, "last", "failed", error=RunError("It broke", "last"))
        assert "It broke" in page(record)

    asyncio.run(burst())


def test_plugin_that_configures_structlog_does_not_change_the_record(lab):
    def drop(*_):
        raise structlog.DropEvent

    structlog.configure([drop], wrapper_class=structlog.make_filtering_bound_logger("critical"))
    try:
        result = run(lab, "steps: [{ id: a, action: std:set, with: { value: 1 } }]")
    finally:
        structlog.reset_defaults()
    assert len(lab.events(result)) == 6


def python_step(id, code, **inputs):
    return {"id": id, "action": "std:exec", "with": {"argv": [sys.executable, "-c", code], **inputs}}


def console_of(fst, *steps):
    write_workflow(fst, {"steps": steps})
    return fst_process("run", "main", cwd=fst.root).stderr.splitlines()


def test_console_says_how_long_a_retry_waits(fst):
    step = python_step("a", "exit(1)") | {"retry": {"attempts": 2, "delay": "20ms"}}
    (row,) = (line for line in console_of(fst, step) if line.startswith("retrying"))
    assert "attempt 1 of 2: " in row and row.endswith("(next in 20 ms)")


def test_console_keeps_rows_and_prints_in_order_in_a_burst(fst):
    steps = [{"id": f"s{number}", "action": "std:set", "with": {"value": 1}} for number in range(200)]
    shown = console_of(fst, *steps, {"id": "say", "action": "std:print", "with": {"message": "said here"}})
    assert [line.split()[1] for line in shown[:202]] == [*(step["id"] for step in steps), "here", "say"]


def test_console_prints_the_streams_that_ask_to_be_shown(fst):
    shown = console_of(
        fst,
        python_step("quiet", "print('one')"),
        python_step("alone", "print('two', end='')", show=True),
        python_step("each", "print('three')", show=True) | {"foreach": {"items": [1]}},
    )
    assert "one" not in shown and "two" in shown and "[each[0]] three" in shown


def test_size_has_one_decimal_in_the_largest_unit_that_fits():
    sizes = [size_text(count) for count in (0, 999, 1000, 250_000, 17_500_000, 3 * 10**9)]
    assert sizes == ["0 B", "999 B", "1.0 kB", "250.0 kB", "17.5 MB", "3.0 GB"]


@pytest.mark.parametrize(
    ("options", "field"),
    [({}, "value"), ({}, "stdout"), ({"foreach": {"items": [1]}}, "0.value")],
)
def test_stream_that_a_later_step_takes_as_a_secret_is_never_written(lab, options, field):
    lab.write("token.txt", "opaque-1234-word")
    code = "import sys; print(open('token.txt').read(), end=''); print('a warning', file=sys.stderr)"
    steps = [
        python_step("read", code, parse="text") | options,
        python_step("use", "pass", env={"PGPASSWORD": {"$ref": f"steps.read.output.{field}"}}),
    ]
    workflow, live = write_workflow(lab, {"steps": steps}), []
    result = lab.wait(lambda app: app.run(workflow, on_event=live.append))
    assert result.status == "succeeded"
    assert "opaque-1234" not in json.dumps(live) and "secretStreams" not in json.dumps(live)
    assert "a warning" in "".join(event["message"] for event in live if event.get("stream") == "stderr")


def test_console_names_a_group_and_counts_one_item(fst):
    inner = {"id": "a", "action": "std:set", "with": {"value": 1}}
    rows = console_of(fst, {"id": "all", "steps": [inner]}, inner | {"id": "b", "foreach": {"items": [1]}})
    assert rows[1].split()[1:3] == ["all", "group"] and "std:set, 1 item " in rows[3]
