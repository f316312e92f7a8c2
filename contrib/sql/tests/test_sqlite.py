"""What is particular to SQLite. tests/sdk/sql has what it shares with PostgreSQL."""

import asyncio
import os
import sqlite3
import subprocess
import time
from contextlib import closing

import pytest
from tests.servers.driving import FST, failure, interfere, output, workflow

FAIL = {"action": "std:fail", "with": {"message": "no"}}


def execute(sql, **inputs):
    return {"action": "sql:execute", "with": {"sql": sql, **inputs}}


def change(fst, sql, **inputs):
    return fst.call("sql:execute", {"sql": sql, **inputs})


def rows(fst, sql, **inputs):
    return output(fst.call("sql:query", {"sql": sql, **inputs}))["rows"]


def test_the_default_database_is_a_file_and_memory_ends_with_the_host(fst):
    output(change(fst, "CREATE TABLE kept (n)", connection="memory"))
    assert rows(fst, "SELECT * FROM kept", connection="memory") == []
    assert not (fst.root / "data.db").exists()
    output(change(fst, "CREATE TABLE kept (n)"))
    fst.close()
    assert (fst.root / "data.db").is_file()
    assert rows(fst, "SELECT * FROM kept") == []
    assert rows(fst, "SELECT * FROM sqlite_master", connection="memory") == []


def test_values_that_json_lacks_have_a_text_form(fst):
    sql = "SELECT x'00ff' AS blob, 1e999 AS huge, ? AS flag, ? ->> 'a' AS inner, ? AS big"
    expected = {"blob": {"base64": "AP8="}, "huge": "Infinity", "flag": 1, "inner": "中", "big": 2**63 - 1}
    assert rows(fst, sql, params=[True, {"a": "中"}, 2**63 - 1]) == [expected]
    assert "64 bits" in failure(change(fst, "SELECT ?", params=[2**63]))


def test_an_odd_file_name_comes_back_the_same(fst):
    names = ["a.txt", "caf\udce9.txt", "中文.txt", "\udcff"]
    output(change(fst, "CREATE TABLE files (name TEXT)"))
    output(change(fst, "INSERT INTO files VALUES (?)", rows=names))
    assert [row["name"] for row in rows(fst, "SELECT name FROM files ORDER BY rowid")] == names
    assert len(rows(fst, "SELECT name FROM files WHERE name LIKE '%.txt'")) == 3
    assert rows(fst, "SELECT rowid FROM files WHERE name = ?", params=[names[1]]) == [{"rowid": 2}]


def test_the_row_that_breaks_a_constraint_is_named(fst):
    output(change(fst, "CREATE TABLE t (n UNIQUE)"))
    assert "rows[2]: UNIQUE" in failure(change(fst, "INSERT INTO t VALUES (?)", rows=[1, 2, 1, 4]))


def test_a_dump_loads_and_vacuum_runs(fst):
    with closing(sqlite3.connect(":memory:")) as source:
        source.executescript(
            "CREATE TABLE t (s); INSERT INTO t VALUES ('a;b'), ('COMMIT');"
            "CREATE TRIGGER x AFTER DELETE ON t BEGIN SELECT 1; SELECT 2; END"
        )
        output(change(fst, "PRAGMA foreign_keys=OFF;\n" + "\n".join(source.iterdump())))
    output(change(fst, "VACUUM"))
    assert rows(fst, "PRAGMA journal_mode = WAL") == [{"journal_mode": "wal"}]
    assert rows(fst, "SELECT s FROM t") == [{"s": "a;b"}, {"s": "COMMIT"}]


def test_a_pragma_that_sqlite_would_ignore_is_refused(fst):
    assert "ignores" in failure(change(fst, "CREATE TABLE t (n); PRAGMA foreign_keys = 0"))


def test_a_bad_path_is_named_and_read_only_creates_nothing(fst):
    fst.write("text.db", "not a database, " * 100)
    odd = "my data #1%20 数据.db"
    connections = {
        "folder": {"path": "missing/a.db"},
        "text": {"path": "text.db"},
        "odd": {"path": odd},
        "reader": {"path": odd, "read_only": True},
    }
    fst.configure("sql", {"connections": connections})
    assert "its folder does not exist" in failure(change(fst, "SELECT 1", connection="folder"))
    assert "text.db" in failure(change(fst, "CREATE TABLE t (n)", connection="text"))
    assert odd in failure(change(fst, "SELECT 1", connection="reader"))
    assert not (fst.root / odd).exists()
    output(change(fst, "CREATE TABLE t (n)", connection="odd"))
    assert (fst.root / odd).exists()
    assert "readonly" in failure(change(fst, "DROP TABLE t", connection="reader"))
    assert rows(fst, "SELECT * FROM t", connection="reader", transaction=True) == []


@pytest.mark.skipif(os.name == "nt", reason="an open file cannot be deleted")
def test_writes_never_go_to_a_deleted_file(fst):
    output(change(fst, "CREATE TABLE old (n)"))
    (fst.root / "data.db").unlink()
    output(change(fst, "CREATE TABLE new (n)"))
    fst.close()
    assert rows(fst, "SELECT name FROM sqlite_master") == [{"name": "new"}]
    remove = {"action": "std:exec", "with": {"argv": ["rm", "data.db"]}}
    name = workflow(fst, execute("INSERT INTO new VALUES (1)", transaction=True), remove)
    assert "deleted or replaced" in failure(fst.run(name))


ENDLESS_INSERT = (
    "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) INSERT INTO t SELECT max(i) FROM n"
)


@pytest.mark.parametrize("sql", ["INSERT OR ROLLBACK INTO t VALUES (1)", ENDLESS_INSERT])
@pytest.mark.parametrize("more", [[], [execute("INSERT INTO t VALUES (2)", transaction=True)]])
def test_a_run_fails_when_sqlite_rolls_its_transaction_back(fst, sql, more):
    output(change(fst, "CREATE TABLE t (n UNIQUE)"))
    steps = [execute("INSERT INTO t VALUES (1)", transaction=True), execute(sql, transaction=True), *more]
    name = workflow(fst, *(step | {"allowFailure": True, "timeout": "1s"} for step in steps))
    assert "was lost" in failure(fst.run(name))
    assert rows(fst, "SELECT n FROM t") == []


def test_in_memory_no_call_joins_a_transaction_unasked(fst):
    output(change(fst, "CREATE TABLE t (n)", connection="memory"))
    insert = execute("INSERT INTO t VALUES (1)", connection="memory", transaction=True)
    outside = execute("INSERT INTO t VALUES (2)", connection="memory")
    assert "own transaction" in failure(fst.run(workflow(fst, insert, outside)))
    pause = {"action": "std:sleep", "with": {"seconds": 0.2}}
    names = workflow(fst, insert, pause, pause, FAIL, name="a"), workflow(fst, pause, outside, name="b")
    results = fst.wait(lambda app: asyncio.gather(*map(app.run, names)))
    assert [result.status for result in results] == ["failed", "succeeded"]
    assert rows(fst, "SELECT n FROM t", connection="memory") == [{"n": 2}]


def test_another_programs_lock_is_waited_for_until_the_timeout_or_a_cancel(fst):
    fst.configure("sql", {"connections": {"hasty": {"path": "data.db", "timeout": 0.3}}})
    name = workflow(fst, execute("CREATE TABLE t (n)"))

    def after(seconds):
        deadline = time.monotonic() + seconds
        return lambda: time.monotonic() > deadline

    with closing(sqlite3.connect(fst.root / "data.db", isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        assert "still locked" in failure(change(fst, "CREATE TABLE t (n)", connection="hasty"))
        assert interfere(fst, name, after(0.3), lambda run: run.cancel()).status == "cancelled"
        output(interfere(fst, name, after(0.6), lambda _: other.execute("COMMIT")))


def test_transactions_in_several_processes_lose_no_update(fst):
    output(change(fst, "CREATE TABLE counter (n); INSERT INTO counter VALUES (0)"))
    name = workflow(
        fst,
        {"action": "sql:query", "with": {"sql": "SELECT n FROM counter", "transaction": True}},
        {"action": "std:sleep", "with": {"seconds": 0.2}},
        execute(
            "UPDATE counter SET n = ? + 1", params=[{"$ref": "steps.s0.output.rows.0.n"}], transaction=True
        ),
    )
    processes = [subprocess.Popen([FST, "run", name], cwd=fst.root) for _ in range(4)]
    assert [process.wait() for process in processes] == [0] * 4
    assert rows(fst, "SELECT n FROM counter") == [{"n": 4}]


def test_a_list_in_parentheses_is_refused_before_it_deletes_every_row(fst):
    fst.call("sql:execute", {"sql": "CREATE TABLE t (a); INSERT INTO t VALUES (1), (2), (3)"})

    def delete(among, keep):
        return fst.call(
            "sql:execute", {"sql": f"DELETE FROM t WHERE a not in {among}", "params": {"keep": keep}}
        )

    assert "json_each" in failure(delete("( :keep )", [1, 2]))
    assert output(delete("(SELECT value FROM json_each(:keep))", [1, 2])) == {"changed": 1}
    assert output(delete("(:keep)", 1)) == {"changed": 1}


def test_settings_at_the_start_of_a_script_take_effect(fst):
    settings = {
        "page_size": 8192,
        "auto_vacuum": 1,
        "journal_mode": "wal",
        "synchronous": 1,
        "foreign_keys": 1,
    }
    script = "".join(f"PRAGMA {name}={value}; " for name, value in settings.items())
    output(change(fst, f"{script} CREATE TABLE t (n)"))
    assert {name: rows(fst, f"PRAGMA {name}")[0][name] for name in settings} == settings


def test_a_script_that_fails_takes_its_settings_back(fst):
    script = "PRAGMA main.journal_mode('WAL'); PRAGMA foreign_keys=ON; CREATE TABLE t (n); DROP TABLE missing"
    assert "missing" in failure(change(fst, script))
    found = rows(
        fst,
        "SELECT *, (SELECT count(*) FROM sqlite_master) AS tables FROM pragma_journal_mode, pragma_foreign_keys",
    )
    assert found == [{"journal_mode": "delete", "foreign_keys": 0, "tables": 0}]


def test_a_journal_mode_that_is_not_set_fails(fst):
    assert 'kept "delete"' in failure(change(fst, "PRAGMA journal_mode = WALL"))
    assert "Put it first" in failure(change(fst, "CREATE TABLE t (n); PRAGMA journal_mode = WAL"))
    assert "Put it first" in failure(change(fst, "PRAGMA journal_mode = WAL", transaction=True))
