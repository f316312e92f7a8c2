"""What `query` gives, `execute` stores unchanged. Another client fills and compares the tables."""

import json
import sqlite3
from contextlib import closing
from datetime import UTC

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tests.servers.driving import failure, output
from tests.servers.postgresql import needs_postgres

TRICKY = [
    "",
    "NULL",
    "null",
    "NaN",
    "007",
    "1.5",
    "true",
    "AP8=",
    "\\x00",
    '{"a": 1}',
    " [x",
    '"q"',
    "a,b;{}",
]
TEXTS = st.sampled_from(TRICKY) | st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=6)
SCALARS = st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | TEXTS
DOCUMENTS = SCALARS | st.recursive(
    st.lists(SCALARS | st.none(), max_size=2),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(TEXTS | st.just("base64"), inner, max_size=2),
    max_leaves=3,
)


def signed(bits):
    return st.integers(-(2 ** (bits - 1)), 2 ** (bits - 1) - 1)


# For each type, values whose `str` PostgreSQL reads.
POSTGRES_TYPES = {
    "bool": st.booleans(),
    "int2": signed(16),
    "int4": signed(32),
    "int8": signed(64),
    "float4": st.floats(width=32),
    "float8": st.floats() | st.just(-0.0),
    "numeric(20,2)": st.decimals(-(10**17), 10**17, places=2) | st.just("12345678901234.56"),
    "numeric": st.decimals(-(10**30), 10**30) | st.sampled_from(["NaN", "Infinity", "1e-400", "1e400"]),
    "money": st.decimals(-(10**15), 10**15, places=2),
    "text": TEXTS,
    "char(12)": TEXTS,
    "bytea": st.binary(max_size=8).map(lambda data: f"\\x{data.hex()}"),
    "date": st.dates() | st.sampled_from(["infinity", "0044-03-15 BC"]),
    "timestamp": st.datetimes(),
    "timestamptz": st.datetimes(timezones=st.just(UTC)),
    "time": st.times(),
    "interval": st.builds("{} months {} microseconds".format, signed(16), signed(32)),
    "uuid": st.uuids(),
    "inet": st.ip_addresses(),
    "varbit": st.text("01", max_size=9),
    "json": DOCUMENTS.map(json.dumps),
    "jsonb": DOCUMENTS.map(json.dumps),
    "int4range": st.sampled_from(["empty", "[1,3)", "(,5)"]),
    "box": st.just("(1,2),(0,0.5)"),
    "mood": st.sampled_from(["sad", "so, so", "NULL"]),
    "pair": st.just('(1,"a ""b""")'),
    "price": st.decimals(0, 10**17, places=2),
    "document": DOCUMENTS.map(json.dumps),
    "counts": st.sampled_from(["{}", "{1,NULL}", "{{1,2},{3,4}}", "[0:1]={5,6}"]),
}
OWN_TYPES = """
    CREATE TYPE mood AS ENUM ('sad', 'so, so', 'NULL'); CREATE TYPE pair AS (n int, s text);
    CREATE DOMAIN price AS numeric(20,2); CREATE DOMAIN document AS jsonb; CREATE DOMAIN counts AS int[]"""


@needs_postgres
@pytest.mark.parametrize("shape", ["{0}", "ARRAY[{0}, NULL::{1}]", "ARRAY[ARRAY[{0}], ARRAY[{0}]]"])
def test_postgres_stores_every_type_as_it_gave_it(fst, server, shape):
    fst.add("postgres", {"connections": {"default": server.connection}})
    columns = {f"c{index}": kind for index, kind in enumerate(POSTGRES_TYPES)}
    cells = ", ".join(
        f"{shape.format(f'%({name})s::text::{kind}', kind)} {name}" for name, kind in columns.items()
    )
    insert = f"INSERT INTO copy VALUES ({', '.join(f':{name}' for name in columns)})"
    # These types can spell one value in several ways, so they are compared as values.
    array = "[]" * (shape != "{0}")
    by_value = {"numeric": "numeric", "json": "jsonb", "jsonb": "jsonb", "document": "jsonb"}
    compared = ", ".join(
        f"{name}::{by_value[kind]}{array}" if kind in by_value else f"{name}::text"
        for name, kind in columns.items()
    )
    row = st.fixed_dictionaries(
        {name: POSTGRES_TYPES[kind].map(str) | st.none() for name, kind in columns.items()}
    )

    @settings(max_examples=30)
    @given(st.lists(row, min_size=1, max_size=3))
    def check(rows):
        other.execute("TRUNCATE source, copy")
        other.cursor().executemany(f"INSERT INTO source SELECT {cells}", rows)
        found = output(fst.call("postgres:query", {"sql": "SELECT * FROM source"}))["rows"]
        output(fst.call("postgres:execute", {"sql": insert, "rows": found}))
        lost = f"SELECT {compared} FROM source EXCEPT ALL SELECT {compared} FROM copy"
        assert other.execute(lost).fetchall() == []

    with server.connect() as other:
        other.execute(f"DROP SCHEMA public CASCADE; CREATE SCHEMA public; {OWN_TYPES}")
        other.execute(f"CREATE TABLE source AS SELECT {cells} LIMIT 0", dict.fromkeys(columns))
        other.execute("CREATE TABLE copy (LIKE source)")
        check()


@pytest.mark.parametrize(
    "insert",
    [
        "INSERT INTO copy VALUES (:i, :r, :n, :t, :b, :any)",
        'INSERT OR REPLACE INTO main."Copy" (any, b, t, [N], r, i) SELECT :any, :b, :t, :n, :r, :i',
    ],
)
def test_sqlite_stores_every_type_as_it_gave_it(fst, insert):
    finite = st.none() | signed(64) | st.floats(allow_nan=False, allow_infinity=False) | TEXTS | st.binary()
    number, text = finite | st.sampled_from([1e999, -1e999]), finite | st.just("Infinity")

    @settings(max_examples=40)
    @given(st.lists(st.tuples(number, number, number, text, text, text), min_size=1, max_size=4))
    def check(rows):
        other.executescript("DELETE FROM source; DELETE FROM copy")
        other.executemany("INSERT INTO source VALUES (?, ?, ?, ?, ?, ?)", rows)
        found = output(fst.call("sql:query", {"sql": "SELECT * FROM source"}))["rows"]
        output(fst.call("sql:execute", {"sql": insert, "rows": found}))
        source, copy = (other.execute(f"SELECT * FROM {name}").fetchall() for name in ("source", "copy"))
        assert repr(copy) == repr(source)

    with closing(sqlite3.connect(fst.root / "data.db", isolation_level=None)) as other:
        other.execute("PRAGMA synchronous = OFF")
        other.execute("CREATE TABLE source (i INTEGER, r REAL, n NUMERIC(20,2), t TEXT, b BLOB, any)")
        other.execute("CREATE TABLE copy AS SELECT * FROM source")
        check()


def test_bytes_and_infinities_can_be_set_and_found(db):
    db.rows(f"CREATE TABLE kept (data {'blob' if db.plugin == 'sql' else 'bytea'}, loss real)")
    params = {"data": {"base64": "AP8="}, "loss": "-Infinity"}
    output(
        db.call("execute", "INSERT INTO kept VALUES (:data, 1); UPDATE kept SET loss = :loss", params=params)
    )
    assert db.rows("SELECT * FROM kept") == [(b"\0\xff", -1e999)]
    found = db.call("query", "SELECT * FROM kept WHERE data = :data AND loss = :loss", params=params)
    assert output(found)["rows"] == [params]
    bad = db.call("execute", "UPDATE kept SET data = :data", params={"data": {"base64": "a?"}})
    assert "not Base64" in failure(bad)
