"""`db` is SQLite, PostgreSQL, and PostgreSQL behind PgBouncer, in turn."""

import sqlite3
from contextlib import closing

import pytest
from tests.servers.driving import workflow
from tests.servers.postgresql import PgBouncer, Postgres, needs_pgbouncer, needs_postgres


@pytest.fixture(scope="module")
def server():
    with Postgres() as server:
        yield server


@pytest.fixture(scope="module")
def pooler(server):
    with PgBouncer(server) as pooler:
        yield pooler


class Database:
    def __init__(self, fst, plugin, rows):
        self.fst, self.plugin, self.rows = fst, plugin, rows

    def step(self, action, sql, **inputs):
        return {"action": f"{self.plugin}:{action}", "with": {"sql": sql, **inputs}}

    def insert(self, number, **inputs):
        return self.step(
            "execute", "INSERT INTO t VALUES (:n)", params={"n": number}, **{"transaction": True} | inputs
        )

    def call(self, action, sql, **inputs):
        return self.fst.call(f"{self.plugin}:{action}", {"sql": sql, **inputs})

    def run(self, *steps, **keys):
        return self.fst.run(workflow(self.fst, *steps, **keys))

    @property
    def committed(self):
        return [number for (number,) in self.rows("SELECT n FROM t ORDER BY n")]


@pytest.fixture(
    params=[
        "sql",
        pytest.param("server", marks=needs_postgres),
        pytest.param("pooler", marks=needs_pgbouncer),
    ]
)
def db(request, fst):
    plugin = "sql" if request.param == "sql" else "postgres"
    if plugin == "postgres":
        server, connection = (
            request.getfixturevalue("server"),
            request.getfixturevalue(request.param).connection,
        )
        server.rows("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
        fst.add("postgres", {"connections": {"default": connection, "other": connection}})
        rows = server.rows
    else:
        connections = {name: {"path": f"{name}.db", "foreign_keys": True} for name in ("default", "other")}
        fst.configure("sql", {"connections": connections})

        def rows(sql):
            with closing(sqlite3.connect(fst.root / "default.db", isolation_level=None)) as connection:
                return connection.execute(sql).fetchall()

    rows("CREATE TABLE t (n integer PRIMARY KEY)")
    return Database(fst, plugin, rows)
