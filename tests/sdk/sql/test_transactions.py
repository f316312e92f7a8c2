"""What SQLite and PostgreSQL do alike, through the host and against the real databases."""

import asyncio
import re

import pytest
from tests.servers.driving import failure, interfere, output, workflow

ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT max(i) AS i FROM n"
FAIL = {"action": "std:fail", "with": {"message": "no"}}


def test_rows_come_back_as_records_with_their_columns(db):
    records = [{"n": number, "unused": {"a": 1}} for number in (2, 1)]
    assert output(
        db.call("execute", "INSERT INTO t VALUES (:n + :add)", rows=records, params={"add": 10})
    ) == {"changed": 2}
    text = "'); DROP TABLE t; -- 100% 中文"
    found = db.call("query", "SELECT n, $1 AS text FROM t WHERE n > $2 ORDER BY n", params=[text, 11])
    assert output(found) == {"rows": [{"n": 12, "text": text}], "columns": ["n", "text"], "count": 1}
    assert output(db.call("query", "SELECT n FROM t WHERE n < 0")) == {
        "rows": [],
        "columns": ["n"],
        "count": 0,
    }
    assert output(db.call("query", "DELETE FROM t")) == {"rows": [], "columns": [], "count": 0}
    assert output(db.call("execute", "INSERT INTO t VALUES (:n)", rows=[])) == {"changed": 0}


def test_changed_counts_every_statement(db):
    sql = "WITH v(n) AS (VALUES (1), (2)) INSERT INTO t SELECT n FROM v; SELECT 1; DELETE FROM t WHERE n = 1"
    assert output(db.call("execute", sql)) == {"changed": 3}


@pytest.mark.parametrize(
    ("action", "sql", "inputs", "message"),
    [
        ("execute", "INSERT INTO t VALUES ($1)", {"rows": [1, 2, 1]}, "(?i)unique"),
        ("execute", "INSERT INTO t VALUES (:n)", {"rows": [{"n": 1}, {}]}, r"rows\[1\] has no value for :n"),
        ("execute", "INSERT INTO t VALUES (1);\nINSERT INTO nowhere VALUES (1)", {}, "line 2.*nowhere"),
        ("execute", "BEGIN; INSERT INTO t VALUES (1)", {}, "did not commit"),
        ("execute", "BEGIN; INSERT INTO t VALUES (1); SELECT nothing_; COMMIT", {}, "nothing_"),
        ("query", "INSERT INTO t VALUES (1) RETURNING n, n", {}, 'more than one column named "n"'),
        ("query", "SELECT 1", {"connection": "othr"}, 'no connection "othr" .*"other"'),
    ],
)
def test_a_call_that_fails_leaves_nothing(db, action, sql, inputs, message):
    assert re.search(message, failure(db.call(action, sql, **inputs)))
    output(db.call("execute", "BEGIN; INSERT INTO t VALUES (9); COMMIT"))
    assert db.committed == [9]


def test_an_endless_result_is_refused_at_the_limit(db):
    sql = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT :text AS text FROM n"
    assert "16 MiB" in failure(db.call("query", sql, params={"text": "x" * 5000}))
    assert output(db.call("query", "SELECT 1 AS one"))["count"] == 1


def test_a_timeout_interrupts_the_query(db):
    assert "time" in failure(db.run(db.step("query", ENDLESS) | {"timeout": "300ms"})).lower()
    assert output(db.call("query", "SELECT 1 AS one"))["count"] == 1


@pytest.mark.parametrize(
    ("last", "status", "committed"),
    [
        ({"action": "std:set", "with": {"value": 1}}, "succeeded", [1, 2]),
        ({"stop": {"reason": "enough"}}, "stopped", [1, 2]),
        (FAIL, "failed", []),
    ],
)
def test_the_outcome_decides_after_finally(db, last, status, committed):
    result = db.run(db.insert(1), last, **{"finally": [{"id": "end", **db.insert(2)}]})
    assert (result.status, db.committed) == (status, committed)


def test_a_failing_finally_rolls_back(db):
    assert failure(db.run(db.insert(1), **{"finally": [{"id": "end", **FAIL}]})) == "no"
    assert db.committed == []


def test_cancelling_a_query_rolls_the_run_back(db):
    marker = db.fst.root / "marker"
    touch = {"action": "std:write_file", "with": {"path": str(marker), "text": ""}}
    name = workflow(db.fst, db.insert(1), touch, db.step("query", ENDLESS, transaction=True))
    later = lambda run: asyncio.get_running_loop().call_later(0.2, run.cancel)  # noqa: E731
    assert interfere(db.fst, name, marker.exists, later).status == "cancelled"
    output(db.run(db.insert(2)))
    assert db.committed == [2]


def test_a_failed_call_is_undone_alone(db):
    half = db.step("execute", "INSERT INTO t VALUES (2); INSERT INTO t VALUES (1)", transaction=True)
    slow = db.step("query", ENDLESS, transaction=True) | {"timeout": "200ms"}
    output(db.run(db.insert(1), half | {"allowFailure": True}, slow | {"allowFailure": True}, db.insert(3)))
    assert db.committed == [1, 3]


def test_parallel_calls_take_turns_in_the_transaction(db):
    each = {"foreach": {"items": [*range(30), *range(30)], "concurrency": 16}}
    insert = db.insert({"$ref": "item"})
    insert["with"]["sql"] += " ON CONFLICT DO NOTHING"
    output(db.run(insert | each))
    assert db.committed == list(range(30))


def test_runs_at_once_keep_their_own_outcomes(db):
    names = [workflow(db.fst, db.insert(n), *[FAIL] * (n % 2), name=f"w{n}") for n in range(12)]
    results = db.fst.wait(lambda app: asyncio.gather(*map(app.run, names)))
    assert [result.status for result in results] == ["succeeded", "failed"] * 6
    assert db.committed == [0, 2, 4, 6, 8, 10]


@pytest.mark.parametrize("control", ["COMMIT", "/* x */ end", "ROLLBACK", "BEGIN", "RELEASE fishtools_call"])
def test_sql_cannot_end_the_runs_transaction(db, control):
    sneaky = db.step("execute", f"INSERT INTO t VALUES (2); {control}", transaction=True)
    assert 'cannot be used with "transaction: true"' in failure(db.run(db.insert(1), sneaky))
    assert db.committed == []


def test_only_calls_that_join_see_the_transactions_writes(db):
    count = "SELECT count(*) AS n FROM t"
    steps = db.insert(1), db.step("query", count, transaction=True), db.step("query", count)
    outputs = {name: {"$ref": f"steps.{name}.output.rows.0.n"} for name in ("s1", "s2")}
    assert output(db.run(*steps, outputs=outputs)) == {"s1": 1, "s2": 0}


def test_a_call_that_needs_its_own_runs_lock_fails_and_does_not_hang(db):
    message = failure(db.run(db.insert(1), db.insert(1, transaction=False) | {"timeout": 20}))
    assert "own transaction" in message
    assert db.committed == []


def test_a_commit_that_is_refused_fails_the_run(db):
    db.rows("CREATE TABLE child (n integer REFERENCES t DEFERRABLE INITIALLY DEFERRED)")
    orphan = db.step("execute", "INSERT INTO child VALUES (7)", transaction=True)
    assert 'commit on the connection "default" failed' in failure(db.run(db.insert(1), orphan))
    output(db.run(db.insert(2)))
    assert db.committed == [2]


def test_one_run_holds_a_transaction_on_each_connection(db):
    create = db.step("execute", "CREATE TABLE elsewhere (n integer)", connection="other", transaction=True)
    failure(db.run(db.insert(1), create, FAIL))
    output(db.run(db.insert(1), create))
    output(db.call("query", "SELECT * FROM elsewhere", connection="other"))
    assert db.committed == [1]


def test_resume_repeats_what_was_rolled_back(db):
    read = {"action": "std:read_file", "with": {"path": str(db.fst.root / "late")}}
    first = db.run(db.insert(1, transaction=False), db.insert(2), read)
    assert (first.status, db.committed) == ("failed", [1])
    db.fst.write("late", "here")
    output(db.fst.wait(lambda app: app.resume(first.run_id)))
    assert db.committed == [1, 2]


@pytest.mark.parametrize("start", ["", "WITH v(n) AS (VALUES (1)) "])
def test_rows_with_returning_are_counted(db, start):
    sql = f"{start}INSERT INTO t VALUES (:n) ON CONFLICT DO NOTHING RETURNING n"
    assert output(db.call("execute", sql, rows=[{"n": n} for n in (1, 2, 1, 3)])) == {"changed": 3}
    assert output(db.call("execute", f"{start}DELETE FROM t WHERE n > 1 RETURNING n")) == {"changed": 2}
    assert db.committed == [1]
