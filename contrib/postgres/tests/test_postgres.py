"""What is particular to PostgreSQL. tests/sdk/sql has what it shares with SQLite."""

import asyncio
import subprocess
from contextlib import ExitStack
from urllib.parse import quote

import pytest
from tests.servers.driving import FST, command, failure, interfere, output, recorded, workflow
from tests.servers.listening import free_port, wait_until
from tests.servers.postgresql import Postgres, needs_postgres

pytestmark = needs_postgres

OTHERS = "SELECT pid FROM pg_stat_activity WHERE application_name = 'fishtools'"


@pytest.fixture(scope="module")
def server():
    with Postgres() as server:
        yield server


@pytest.fixture(autouse=True)
def configured(fst, server):
    server.rows("DROP SCHEMA public CASCADE; CREATE SCHEMA public; CREATE TABLE t (n integer)")
    fst.add("postgres", {"connections": {"default": server.connection | {"pool_size": 2}}})


def step(sql, **inputs):
    return {"action": "postgres:query", "with": {"sql": sql, **inputs}}


def query(fst, sql, **inputs):
    return fst.call("postgres:query", {"sql": sql, **inputs})


def value(fst, expression, **inputs):
    return output(query(fst, f"SELECT {expression} AS v", **inputs))["rows"][0]["v"]


def sleeping(server):
    return server.rows(f"{OTHERS} AND wait_event = 'PgSleep'")


def test_every_type_has_an_exact_json_form(fst, server):
    server.rows("ALTER ROLE tester SET DateStyle = German")
    expected = {
        "true": True,
        "sum(9007199254740993::bigint)": 9007199254740993,
        "19.90::numeric": 19.9,
        "12345678901234567890.123456789": "12345678901234567890.123456789",
        "'NaN'::numeric": "NaN",
        "'-Infinity'::numeric": "-Infinity",
        "ARRAY['NaN', 0.1, NULL]::float8[]": ["NaN", 0.1, None],
        "'\\x00ff'::bytea": {"base64": "AP8="},
        "date '2024-02-29'": "2024-02-29",
        "'infinity'::date": "infinity",
        "timestamp '2024-02-29 10:00:00.5'": "2024-02-29T10:00:00.5",
        "ARRAY[timestamptz '2024-02-29 10:00+08']": ["2024-02-29T02:00:00+00:00"],
        "interval '1 month 2 hours'": "1 mon 02:00:00",
        "inet '127.0.0.1/8'": "127.0.0.1/8",
        "int4range(1, 3)": "[1,3)",
        "ROW(1, 'a')": "(1,a)",
        """'{"a": [1, 0.12345678901234567890123]}'::jsonb""": {"a": [1, "0.12345678901234567890123"]},
    }
    try:
        assert {expression: value(fst, expression) for expression in expected} == expected
    finally:
        server.rows("ALTER ROLE tester RESET DateStyle")


def test_a_list_is_an_array_or_json_as_its_place_asks(fst, server):
    server.rows("CREATE TABLE doc (tags text[], body jsonb, day date)")
    records = [
        {"tags": [], "body": [], "day": "2024-02-29"},
        {"tags": ["a,b", None], "body": {"a": [1]}, "day": None},
        {"tags": None, "body": [1, "x", {"b": 2}], "day": None},
    ]
    output(
        fst.call("postgres:execute", {"sql": "INSERT INTO doc VALUES (:tags, :body, :day)", "rows": records})
    )
    assert output(query(fst, "SELECT * FROM doc"))["rows"] == records
    assert value(fst, "2 = ANY($1)", params=[[1, 2]]) is True


@pytest.mark.parametrize(("text", "message"), [("caf\udce9", "not valid Unicode"), ("a\0b", "NUL")])
def test_text_that_postgres_cannot_hold_is_refused(fst, text, message):
    assert message in failure(query(fst, "SELECT $1", params=[text]))


def test_statements_that_refuse_a_transaction_run_alone(fst):
    output(fst.call("postgres:execute", {"sql": "VACUUM t"}))
    output(fst.call("postgres:execute", {"sql": "CREATE INDEX CONCURRENTLY ON t (n)"}))
    assert "COPY" in failure(fst.call("postgres:execute", {"sql": "COPY t FROM STDIN"}))
    assert value(fst, "1") == 1


def test_runs_share_the_pool_and_none_of_its_state(fst, server):
    first = output(query(fst, "SET timezone = 'Asia/Tokyo'; SELECT pg_backend_pid() AS v"))["rows"][0]["v"]
    assert (value(fst, "pg_backend_pid()"), value(fst, "current_setting('timezone')")) == (first, "UTC")
    each = {"foreach": {"items": list(range(12)), "concurrency": 12}}
    name = workflow(
        fst,
        step("SELECT pg_backend_pid() AS pid, pg_sleep(0.02)") | each,
        outputs={"all": {"$ref": "steps.s0.output"}},
    )
    assert len({result["rows"][0]["pid"] for result in output(fst.run(name))["all"]}) == 2
    fst.close()
    wait_until(lambda: not server.rows(OTHERS))


def test_more_transactions_than_the_pool_holds_do_not_starve_it(fst, server):
    name = workflow(fst, step("INSERT INTO t VALUES (1)", transaction=True), step("SELECT pg_sleep(0.05)"))
    results = fst.wait(lambda app: asyncio.gather(*(app.run(name) for _ in range(6))))
    assert [result.status for result in results] == ["succeeded"] * 6
    assert server.rows("SELECT count(*) FROM t") == [(6,)]


def test_the_connection_may_come_from_a_url_or_the_environment(fst, server, monkeypatch):
    url = f"postgresql://tester:{quote(server.password, safe='')}@127.0.0.1:{server.port}/postgres"
    fst.configure("postgres", {"connections": {"by_url": {"url": url}, "by_env": {}}})
    assert value(fst, "current_user", connection="by_url") == "tester"
    for name, setting in server.connection.items():
        monkeypatch.setenv(f"PG{name.upper()}", str(setting))
    assert value(fst, "current_user", connection="by_env") == "tester"


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda: {"password": "wrong-hunter2"}, "password authentication failed"),
        (lambda: {"password": "wrong-hunter2", "port": free_port()}, "Connection refused"),
        (lambda: {"sslmode": "require"}, "SSL"),
        (lambda: {"url": "postgresql://tester:a@hunter2@127.0.0.1/postgres"}, "malformed"),
        (lambda: {"url": "postgresql://tester:hunter2/a@127.0.0.1/postgres"}, "malformed"),
        (lambda: {"url": "postgresql://tester:hunter2%zz@127.0.0.1/postgres"}, "malformed"),
    ],
)
def test_a_failed_login_exits_1_with_the_cause_and_without_the_password(fst, server, change, cause):
    fst.configure("postgres", {"connections": {"bad": server.connection | change()}})
    ended = command(fst, "call", "postgres:query", "-i", "sql=SELECT 1", "-i", "connection=bad", "-v")
    assert (ended.returncode, cause in " ".join(ended.stderr.split())) == (1, True), ended.stderr
    [run_dir] = (fst.root / ".fishtools/runs").glob("*/")
    assert "hunter2" not in ended.stdout + ended.stderr + recorded(run_dir)


def test_a_killed_server_fails_the_step_and_the_next_use_reconnects(fst, server):
    name = workflow(fst, step("SELECT pg_sleep(100)"))
    try:
        assert "was lost" in failure(interfere(fst, name, lambda: sleeping(server), lambda _: server.kill()))
        assert "Connection refused" in failure(query(fst, "SELECT 1"))
    finally:
        server.start()
    assert value(fst, "1") == 1
    server.stop()
    server.start()
    assert value(fst, "2") == 2


@pytest.mark.parametrize("later", [[], [step("INSERT INTO t VALUES (2)", transaction=True)]])
def test_a_transaction_whose_connection_is_lost_never_commits_half(fst, server, later):
    cut = step(f"SELECT pg_terminate_backend(pid, 5000) FROM ({OTHERS} AND pid <> pg_backend_pid()) others")
    forgiving = [each | {"allowFailure": True, "retry": {"attempts": 2}} for each in later]
    name = workflow(fst, step("INSERT INTO t VALUES (1)", transaction=True), cut, *forgiving)
    assert "was lost" in failure(fst.run(name))
    assert server.rows("SELECT n FROM t") == []


def test_cancel_ends_the_query_on_the_server(fst, server):
    name = workflow(fst, step("SELECT pg_sleep(100)"))
    assert interfere(fst, name, lambda: sleeping(server), lambda run: run.cancel()).status == "cancelled"
    assert not sleeping(server)


def test_cancel_does_not_wait_for_a_server_that_answers_nothing(fst, server):
    name = workflow(fst, step("SELECT pg_sleep(30)", transaction=True))
    with ExitStack() as outage:

        def freeze_and_cancel(run):
            outage.enter_context(server.frozen())
            run.cancel()

        result = interfere(fst, name, lambda: sleeping(server), freeze_and_cancel)
    assert (result.status, "abandoned" in recorded(result.run_dir)) == ("cancelled", False)
    server.rows(f"SELECT pg_terminate_backend(pid, 5000) FROM ({OTHERS}) others")
    assert value(fst, "1") == 1


@pytest.mark.parametrize(
    ("expression", "params", "expected"),
    [
        (":a * :b", {"a": 300, "b": 200}, 60000),
        (":a * :b", {"a": 2**40, "b": 1.5}, 2**40 * 1.5),
        (":a + 1", {"a": 2**70}, 2**70 + 1),
        (":a / 2", {"a": 1.5}, 0.75),
        ("ARRAY(SELECT generate_series(:a, :b))", {"a": 1, "b": 3}, [1, 2, 3]),
        ("round(:a, 2)", {"a": 1.005}, 1.01),
        ("round(:a, :b) * 2", {"a": -0.0, "b": 1}, 0),
        ("substr(:a, :b)", {"a": "hello", "b": 4}, "lo"),
        ("date '2024-02-28' + :a", {"a": 2}, "2024-03-01"),
        (":a", {"a": [1, 1.5]}, [1, 1.5]),
        (":a", {"a": [["x"], [None]]}, [["x"], [None]]),
        (":a", {"a": {"b": [1]}}, {"b": [1]}),
        ("1 = ANY(:a)", {"a": [1, 1.5, 2**40]}, True),
        ("1 = ANY(:a)", {"a": []}, False),
        ("date '2024-02-28' = ANY(:a)", {"a": ["2024-02-28"]}, True),
        ("(SELECT sum(n) FROM unnest(:a) n)", {"a": [1, 1.5]}, 2.5),
        ("(SELECT max(s) FROM unnest(:a) s)", {"a": ["a", "b"]}, "b"),
        ("(SELECT count(*) FROM unnest(:a) s)", {"a": [{"b": 1}]}, 1),
        (":a ->> 'b'", {"a": {"b": "c"}}, "c"),
        (":a::json::text", {"a": {"b": 1, "a": 2}}, '{"b": 1, "a": 2}'),
        (":a::jsonb", {"a": '{"b": 1}'}, {"b": 1}),
        (":a::jsonb", {"a": "123"}, "123"),
        ("'[1, 2]'::jsonb @> :a", {"a": 2}, True),
        ("jsonb_build_object('a', :a, 'b', :b)", {"a": "x", "b": 1}, {"a": "x", "b": 1}),
        (":a IS NULL", {"a": None}, True),
        ("encode(:a, 'hex')", {"a": "abcd"}, "61626364"),
    ],
)
def test_a_value_acts_as_the_same_literal_would(fst, expression, params, expected):
    assert value(fst, expression, params=params) == expected


def test_a_value_that_fits_no_type_gets_the_servers_reason(fst):
    assert "text = integer" in failure(query(fst, "SELECT 'a'::text = :a", params={"a": 7}))
    assert "nothing_" in failure(query(fst, "SELECT unnest(:a), nothing_(1)", params={"a": [7]}))
    assert "type json" in failure(query(fst, "SELECT :a::jsonb", params={"a": '{"cut": '}))


def test_an_array_of_a_users_type_is_a_list(fst, server):
    server.rows("CREATE TYPE mood AS ENUM ('sad', 'so, so'); CREATE DOMAIN age AS integer")
    assert value(fst, "enum_range(NULL::mood)") == ["sad", "so, so"]
    assert value(fst, "ARRAY[7, NULL]::age[]") == [7, None]


def test_floats_keep_their_digits_whatever_the_server_is_set_to(fst, server, monkeypatch):
    monkeypatch.setenv("PGOPTIONS", "-c extra_float_digits=0")
    assert value(fst, "0.1::float8 + 0.2::float8") == 0.1 + 0.2


def test_a_warning_is_shown_and_a_notice_is_logged(fst):
    sql = "DO $$ BEGIN RAISE WARNING 'disk %', 'low' USING HINT = 'Prune'; RAISE NOTICE 'row %', 7; END $$"
    ended = command(fst, "call", "postgres:execute", "-i", f"sql={sql}")
    assert ("WARNING: disk low. Prune" in ended.stderr, "row 7" in ended.stderr) == (True, False)
    [run_dir] = (fst.root / ".fishtools/runs").glob("*/")
    assert "NOTICE: row 7" in recorded(run_dir)


def test_a_warning_at_the_runs_commit_is_logged(fst, server):
    server.rows(
        "CREATE FUNCTION warn() RETURNS trigger LANGUAGE plpgsql"
        " AS $$ BEGIN RAISE WARNING 'at last'; RETURN NULL; END $$;"
        "CREATE CONSTRAINT TRIGGER late AFTER INSERT ON t INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION warn()"
    )
    result = fst.run(workflow(fst, step("INSERT INTO t VALUES (1)", transaction=True)))
    assert (result.status, "WARNING: at last" in recorded(result.run_dir)) == ("succeeded", True)


def test_a_procedure_may_commit_by_itself(fst, server):
    server.rows(
        "CREATE PROCEDURE load(n integer) LANGUAGE plpgsql"
        " AS $$ BEGIN INSERT INTO t VALUES (n); COMMIT; INSERT INTO t VALUES (n + 1); END $$"
    )
    output(fst.call("postgres:execute", {"sql": "CALL load(:n)", "params": {"n": 1}}))
    assert server.rows("SELECT n FROM t ORDER BY n") == [(1,), (2,)]


@pytest.mark.parametrize(
    "sql",
    [
        "CALL load()",
        'CALL public."Nightly"()',
        "DO $$ BEGIN CALL load(); END $$",
        "DO $$ BEGIN INSERT INTO t VALUES (nextval('ids')); commit; END $$",
    ],
)
def test_what_comes_before_a_procedures_commit_is_done_once(fst, server, sql):
    server.rows(
        """CREATE SEQUENCE ids;
        CREATE PROCEDURE load() LANGUAGE plpgsql AS $$ BEGIN INSERT INTO t VALUES (nextval('ids')); COMMIT; END $$;
        CREATE PROCEDURE "Nightly"() LANGUAGE plpgsql AS $$ BEGIN CALL LOAD(); END $$"""
    )
    output(fst.call("postgres:execute", {"sql": sql}))
    assert server.rows("SELECT n FROM t") == [(1,)]


def test_text_stays_text_among_rows_that_hold_mappings(fst, server):
    server.rows("CREATE TABLE notes (n serial, as_text text, as_json jsonb)")
    rows = [{"a": note, "b": note} for note in ({"level": 1}, "plain")]
    output(fst.call("postgres:execute", {"sql": "INSERT INTO notes VALUES (DEFAULT, :a, :b)", "rows": rows}))
    stored = server.rows("SELECT as_text, as_json::text FROM notes ORDER BY n")
    assert stored == [('{"level": 1}', '{"level": 1}'), ("plain", '"plain"')]


@pytest.mark.parametrize(
    ("action", "sql"),
    [
        ("execute", "INSERT INTO t VALUES (1)"),
        ("execute", "DO $$ BEGIN INSERT INTO t VALUES (1); END $$"),
        ("execute", "INSERT INTO t VALUES (1); BEGIN; COMMIT"),
        ("query", "SELECT add_one()"),
    ],
)
def test_only_a_live_fst_commits(fst, server, action, sql):
    # The insert waits in a trigger, for a lock that the test holds.
    server.rows(
        "CREATE FUNCTION add_one() RETURNS void LANGUAGE plpgsql AS 'BEGIN INSERT INTO t VALUES (1); END';"
        "CREATE FUNCTION wait() RETURNS trigger LANGUAGE plpgsql"
        " AS 'BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NULL; END';"
        "CREATE TRIGGER slow AFTER INSERT ON t EXECUTE FUNCTION wait()"
    )
    name = workflow(fst, {"action": f"postgres:{action}", "with": {"sql": sql}})
    fst.close()
    with server.connect() as holder:
        holder.execute("SELECT pg_advisory_lock(1)")
        with subprocess.Popen([FST, "run", name], cwd=fst.root) as process:
            try:
                wait_until(lambda: server.rows(f"{OTHERS} AND wait_event = 'advisory'"), 60)
            finally:
                process.kill()
    wait_until(lambda: not server.rows(OTHERS))
    assert server.rows("SELECT n FROM t") == []
    [run_dir] = (fst.root / ".fishtools/runs").glob("*/")
    resumed = command(fst, "resume", run_dir.name)
    assert (resumed.returncode, server.rows("SELECT n FROM t")) == (0, [(1,)]), resumed.stderr
