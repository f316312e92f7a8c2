"""Behind PgBouncer in transaction mode, where each transaction may get another backend."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from tests.servers.driving import failure, output, workflow
from tests.servers.postgresql import PgBouncer, Postgres, needs_pgbouncer

pytestmark = needs_pgbouncer


@pytest.fixture(scope="module")
def pooler():
    with Postgres() as server, PgBouncer(server) as pooler:
        server.rows("CREATE TABLE t (n integer)")
        yield pooler


@pytest.fixture(autouse=True)
def neighbour(fst, pooler):
    """Another program keeps the pooler's backends busy. Gives the settings that it has met on them."""
    fst.add("postgres", {"connections": {"default": pooler.connection}})
    done, met = threading.Event(), set()

    def work():
        with pooler.connect() as connection:
            sql = "SELECT current_setting('work_mem'), current_setting('lock_timeout'), pg_sleep(%s)"
            while not done.is_set():
                met.add(connection.execute(sql, [0.005], prepare=False).fetchone()[:2])

    with ThreadPoolExecutor() as threads:
        working = [threads.submit(work) for _ in range(2)]
        yield met
        done.set()
    for each in working:
        each.result()


def query(sql, **inputs):
    return {"action": "postgres:query", "with": {"sql": sql, **inputs}}


def test_queries_at_once_each_get_their_own_result(fst):
    each = {"foreach": {"items": list(range(40)), "concurrency": 8}}
    name = workflow(
        fst,
        query("SELECT n AS mine FROM t WHERE n < 0") | each,
        query("SELECT 2 = ANY(:list) AS found", params={"list": [1, {"$ref": "item"}]}) | each,
        outputs={step: {"$ref": f"steps.{step}.output"} for step in ("s0", "s1")},
    )
    results = output(fst.run(name))
    assert [result["columns"] for result in results["s0"]] == [["mine"]] * 40
    assert [result["rows"][0]["found"] for result in results["s1"]] == [n == 2 for n in range(40)]


@pytest.mark.parametrize("transaction", [False, True])
def test_a_calls_state_reaches_no_other_call_or_program(fst, pooler, neighbour, transaction):
    sql = "SET lock_timeout = 123; CREATE TEMP TABLE scratch (n integer); SELECT pg_advisory_lock(7)"
    for _ in range(6):
        output(fst.run(workflow(fst, query(sql, transaction=transaction))))
        assert "by zero" in failure(fst.run(workflow(fst, query(f"{sql}; SELECT 1 / 0"))))
        output(fst.run(workflow(fst, query("SELECT 1"), query("SELECT 2"))))
    # The pooler's own setting is still there, too.
    assert neighbour == {("7MB", "0")}


def test_a_call_can_choose_its_isolation_or_refuse_a_transaction(fst):
    sql = "SET TRANSACTION ISOLATION LEVEL SERIALIZABLE; SHOW transaction_isolation"
    assert output(fst.call("postgres:query", {"sql": sql}))["rows"] == [
        {"transaction_isolation": "serializable"}
    ]
    output(fst.call("postgres:execute", {"sql": "VACUUM t"}))
