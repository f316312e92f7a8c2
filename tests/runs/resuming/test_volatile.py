import json

import pytest
from tests.support import notes
from tests.support.cli import REPOSITORY
from tests.support.resuming import LEDGER, fail_at, refusal, resume, without_digests
from tests.support.workflows import run, write_workflow

LOADS = """
    steps:
      - { id: load, action: ledger:load, foreach: { items: [100, 20, 3] }, with: { value: { $ref: item } } }
      - { id: gate, action: ledger:look }
      - { id: all, action: ledger:loaded }
    outputs: { all: { $ref: steps.all.output.value } }
    """
READER = """
    steps:
      - { id: load, action: ledger:load, with: { value: 1 } }
      - { id: look, action: ledger:look, with: { value: { $ref: steps.load.output.value } } }
      - { id: pay, action: ledger:pay, with: { value: { $ref: steps.look.output.value } } }
      - { id: gate, action: ledger:look }
    """


def values(result):
    return [value for _, value in result.output["all"]]


def test_work_in_a_service_that_is_gone_is_done_again(ledger):
    old = fail_at(ledger, "load[2]", LOADS)
    ledger.close()
    assert values(resume(ledger, old)) == [100, 20, 3]


def test_work_in_a_service_that_lives_is_not_done_twice_until_that_too_is_gone(ledger):
    old = fail_at(ledger, "load[2]", LOADS)
    notes.failures["gate"] = 1
    second = resume(ledger, old)
    assert notes.calls == ["load[2]", "gate"]
    ledger.close()
    assert values(resume(ledger, second)) == [100, 20, 3]


@pytest.mark.parametrize(
    ("way", "calls"),
    [({"keep": True}, ["load", "look", "gate"]), ({"start_at": "pay"}, ["load", "look", "pay", "gate"])],
)
def test_step_that_changed_things_with_a_result_that_is_made_anew_is_not_repeated_unasked(ledger, way, calls):
    old = fail_at(ledger, "gate", READER)
    ledger.close()
    assert refusal(ledger, old, 'step "pay" has done its work') == ["--from pay", "--keep"]
    resume(ledger, old, **way)
    assert notes.calls == calls


def test_work_that_partly_lasts_is_neither_repeated_nor_reused_unasked(ledger):
    old = fail_at(ledger, "load[1]", LOADS.replace("with: {", "with: { partly: true,"))
    ledger.close()
    assert refusal(ledger, old, "a part of its work in the ledger's memory") == ["--from load", "--keep"]
    notes.failures["gate"] = 1
    assert values(resume(ledger, resume(ledger, old, keep=True))) == [20, 3]


@pytest.mark.parametrize("body", ["action: ledger:load", "workflow: inner.yaml"])
def test_work_in_a_worker_s_service_is_done_again_once_the_worker_is_gone(ledger, monkeypatch, body):
    monkeypatch.setenv("PYTHONPATH", REPOSITORY)
    plugins = {"ledger": {"path": str(LEDGER)}, "pipes": {"path": f"{REPOSITORY}/tests/runs/remote/pipes.py"}}
    ledger.write("fishtools.yaml", json.dumps({"plugins": plugins}))
    write_workflow(ledger, "steps: [{ id: load, action: ledger:load }]", "inner")
    old = run(
        ledger,
        f"""
        steps:
          - {{ id: far, {body}, runOn: pipes.child }}
          - {{ id: gate, action: std:read_file, with: {{ path: gate }} }}
          - {{ id: all, action: ledger:loaded, runOn: pipes.child }}
        outputs: {{ all: {{ $ref: steps.all.output.value }} }}
        """,
    )
    assert old.error["callPath"] == "gate"
    ledger.write("gate", "")
    assert refusal(ledger, old, "on a worker, which may or may not still have it")
    assert values(resume(ledger, old, keep=True)) == [None]
    ledger.close()
    assert values(resume(ledger, old, again=True)) == [None]


def as_older_record(result):
    without_digests(result)
    file = result.run_dir / "events.jsonl"
    events = [json.loads(line) for line in file.read_text().splitlines()]
    told = ({key: value for key, value in event.items() if key != "volatile"} for event in events)
    file.write_text("".join(f"{json.dumps(event)}\n" for event in told))


@pytest.mark.parametrize(("way", "found"), [({"start_at": "load"}, [100, 20, 3]), ({"keep": True}, [3])])
def test_older_record_that_does_not_say_where_work_was_left_is_not_resumed_unasked(ledger, way, found):
    old = fail_at(ledger, "load[2]", LOADS)
    ledger.close()
    as_older_record(old)
    assert refusal(ledger, old, "may have left its work in the service") == ["--from load", "--keep"]
    assert values(resume(ledger, old, **way)) == found


def test_older_record_is_resumed_if_no_later_step_uses_the_service(ledger):
    old = fail_at(
        ledger, "gate", "steps: [{ id: load, action: ledger:load }, { id: gate, action: ledger:look }]"
    )
    ledger.close()
    as_older_record(old)
    assert resume(ledger, old).status == "succeeded"
    assert notes.calls == ["gate"]


@pytest.mark.parametrize("table", ["table t", "temp table t"])
def test_older_record_of_work_in_the_memory_database_is_not_resumed_to_a_wrong_sum(fst, table):
    old = run(
        fst,
        f"""
        steps:
          - {{ id: first, action: sql:execute, with: {{ connection: memory, sql: create {table} as select 100 as n }} }}
          - {{ id: gate, action: std:read_file, with: {{ path: gate }} }}
          - {{ id: make, action: sql:execute, with: {{ connection: memory, sql: create table if not exists t (n) }} }}
          - {{ id: second, action: sql:execute, with: {{ connection: memory, sql: insert into t values (20) }} }}
          - {{ id: sum, action: sql:query, with: {{ connection: memory, sql: select sum(n) as n from t }} }}
        outputs: {{ sum: {{ $ref: steps.sum.output.rows }} }}
        """,
    )
    assert old.error["callPath"] == "gate"
    fst.close()
    as_older_record(old)
    fst.write("gate", "")
    assert refusal(fst, old, 'step "first" may have left its work') == ["--from first", "--keep"]
    assert resume(fst, old, start_at="first").output == {"sum": [{"n": 120}]}
