"""Work that dies with a connection is named in the record, so that a resume can do it again."""

import json
from pathlib import Path

import pytest
from tests.servers.driving import failure, output, workflow
from tests.support.resuming import refusal, resume

from fishtools_sdk._volatile import is_alive


def states(result):
    """The volatile states that the run's calls left work in, by step."""
    output(result)
    events = map(json.loads, (Path(result.run_dir) / "events.jsonl").read_text().splitlines())
    return {event["callPath"].split("/")[-1]: event["volatile"] for event in events if "volatile" in event}


def kinds(result, count):
    found = states(result)
    partly = [[state["partly"] for state in found.get(f"s{index}", {}).values()] for index in range(count)]
    return [{(): "none", (False,): "volatile", (True,): "partly"}[tuple(each)] for each in partly]


def test_only_calls_that_change_the_session_leave_work_in_it(db):
    expected = [
        ("INSERT INTO t VALUES (1)", "none"),
        ("CREATE TEMP TABLE scratch (n integer)", "volatile"),
        ("INSERT INTO scratch VALUES (2)", "volatile"),
        ("INSERT INTO scratch VALUES (2)", "volatile"),
        ("SELECT * FROM scratch", "none"),
        ("INSERT INTO t SELECT DISTINCT n FROM scratch", "none"),
        ("UPDATE scratch SET n = (SELECT max(n) FROM t)", "volatile"),
        ("ALTER TABLE scratch ADD COLUMN more integer", "volatile"),
        ("CREATE TABLE other (n integer); ALTER TABLE other RENAME TO another; DROP TABLE another", "none"),
        ("DELETE FROM scratch; INSERT INTO t VALUES (3)", "partly"),
        ("CREATE TEMP VIEW seen AS SELECT * FROM t", "volatile"),
        ("DROP TABLE scratch", "volatile"),
        (
            "PRAGMA recursive_triggers = ON" if db.plugin == "sql" else "SET LOCAL timezone = 'Japan'",
            "volatile",
        ),
    ]
    result = db.run(*(db.step("execute", sql, transaction=True) for sql, _ in expected))
    assert kinds(result, len(expected)) == [kind for _, kind in expected]
    assert not any(is_alive(id) for each in states(result).values() for id in each)


@pytest.mark.parametrize(
    ("connection", "sql", "kind"),
    [
        ("memory", "CREATE TABLE t (n)", "volatile"),
        ("memory", "PRAGMA user_version = 3", "volatile"),
        ("memory", "SELECT * FROM json_each('[1]'); PRAGMA table_info(t)", "none"),
        ("default", "CREATE TABLE t AS SELECT * FROM json_each('[1]'); PRAGMA user_version = 3", "none"),
        ("default", "PRAGMA journal_mode = WAL; CREATE TABLE t (n)", "none"),
        ("default", "VACUUM", "none"),
        ("default", "PRAGMA foreign_keys = ON", "volatile"),
        ("default", "CREATE TEMP TABLE t AS SELECT * FROM json_each('[1]')", "volatile"),
        ("default", "ATTACH ':memory:' AS aside; CREATE TABLE aside.t (n)", "volatile"),
        ("default", "CREATE TEMP TABLE a (n); CREATE TABLE b (n)", "partly"),
    ],
)
def test_sqlites_shared_connection_keeps_work_until_it_closes(fst, connection, sql, kind):
    step = {"action": "sql:execute", "with": {"sql": sql, "connection": connection}}
    result = fst.run(workflow(fst, step))
    assert kinds(result, 1) == [kind]
    ids = [id for each in states(result).values() for id in each]
    assert all(map(is_alive, ids))
    fst.close()
    assert not any(map(is_alive, ids))


def fail_until_mended(fst, *steps):
    """Run steps, then a read of a missing file, then a last step whose rows are the output. Make the file."""
    gate = {"action": "std:read_file", "with": {"path": str(fst.root / "late")}}
    outputs = {"rows": {"$ref": f"steps.s{len(steps)}.output.rows"}}
    first = fst.run(workflow(fst, *steps[:-1], gate, steps[-1], outputs=outputs))
    assert first.status == "failed"
    fst.write("late", "here")
    return first


@pytest.mark.parametrize("restart", [False, True])
@pytest.mark.parametrize(("connection", "table"), [("memory", "TABLE"), ("default", "TEMP TABLE")])
def test_a_resume_loads_again_what_was_lost_and_nothing_twice(fst, connection, table, restart):
    def step(action, sql, **inputs):
        return {"action": f"sql:{action}", "with": {"sql": sql, "connection": connection, **inputs}}

    output(fst.call("sql:execute", {"sql": "CREATE TABLE paid (n)"}))
    load = step("execute", "INSERT INTO loaded VALUES (?)", params=[{"$ref": "item"}])
    load_last = step("execute", "INSERT INTO loaded VALUES (?)", params=[{"$ref": "steps.s3.output.text"}])
    name = workflow(
        fst,
        step("execute", f"CREATE {table} loaded (n INTEGER)"),
        step("execute", "INSERT INTO paid VALUES (1)", connection="default"),
        load | {"foreach": {"items": [100, 20]}},
        {"action": "std:read_file", "with": {"path": str(fst.root / "3.txt")}},
        load_last,
        step("query", "SELECT sum(n) AS total FROM loaded"),
        outputs={"total": {"$ref": "steps.s5.output.rows.0.total"}},
    )
    first = fst.run(name)
    assert "3.txt" in failure(first)
    fst.write("3.txt", "3")
    if restart:
        fst.close()
    assert output(resume(fst, first)) == {"total": 123}
    assert output(fst.call("sql:query", {"sql": "SELECT n FROM paid"}))["count"] == 1


def test_a_resume_repeats_a_rolled_back_call_that_also_filled_a_temporary_table(db):
    both = "CREATE TEMP TABLE loaded (n integer); INSERT INTO loaded VALUES (100), (20); INSERT INTO t VALUES (1)"
    total = db.step("query", "SELECT sum(n) + 3 AS total FROM loaded", transaction=True)
    first = fail_until_mended(db.fst, db.step("execute", both, transaction=True), total)
    assert (output(resume(db.fst, first))["rows"], db.committed) == ([{"total": 123}], [1])


def test_a_resume_refuses_a_call_whose_work_is_half_lost(fst):
    both = {"action": "sql:execute", "with": {"sql": "CREATE TEMP TABLE a (n); CREATE TABLE b (n)"}}
    first = fail_until_mended(fst, both, {"action": "sql:query", "with": {"sql": "SELECT * FROM a"}})
    fst.close()
    assert refusal(fst, first, 'SQLite connection "default"') == ["--from s0", "--keep"]
