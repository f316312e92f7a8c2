import sqlite3

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fishtools_postgres.dialect import DIALECT as POSTGRES
from fishtools_sdk import ActionError
from fishtools_sdk.statements import Request, split
from fishtools_sql.dialect import DIALECT as SQLITE


def texts(sql, dialect):
    return [
        statement.text(lambda index: f"<{index}>") for statement in split(sql, dialect, placeholders=True)
    ]


@pytest.mark.parametrize(
    ("dialect", "statement"),
    [
        (SQLITE, "SELECT 'a;''b', \"c;\", `d;`, [e;] /* ; */ -- ;\n, 1"),
        (SQLITE, "SELECT '\\'"),
        (
            SQLITE,
            "CREATE TEMP TRIGGER x AFTER INSERT ON t BEGIN SELECT CASE WHEN 1 THEN 2 END; SELECT 1; END",
        ),
        (POSTGRES, "DO $body$ BEGIN PERFORM $$;$$; COMMIT; END $body$"),
        (POSTGRES, "SELECT E'\\';', '\\', /* /* ; */ ; */ 1"),
        (POSTGRES, "CREATE FUNCTION f() RETURNS int BEGIN ATOMIC SELECT 1; SELECT 2; END"),
        (POSTGRES, "CREATE RULE r AS ON INSERT TO t DO (SELECT 1; SELECT 2)"),
        (POSTGRES, "CREATE TRIGGER x AFTER INSERT ON t EXECUTE FUNCTION f()"),
        (POSTGRES, "SELECT a$b$, x::int, a[1:n], '{}'::jsonb ? 'k', ':no', '$1'"),
    ],
)
def test_only_a_semicolon_between_statements_splits(dialect, statement):
    assert texts(f"\ufeff-- first\r\n{statement};;\r\nCOMMIT; -- last", dialect) == [statement, "COMMIT"]


@given(st.lists(st.text("ab;'\"-/*?:\n\\", max_size=8), min_size=1, max_size=4))
def test_text_in_strings_is_never_read_as_sql(values):
    sql = ";".join("SELECT '{}'".format(value.replace("'", "''")) for value in values)
    database = sqlite3.connect(":memory:")
    assert [database.execute(text).fetchone()[0] for text in texts(sql, SQLITE)] == values
    database.close()


def test_a_repeated_name_is_one_value():
    request = Request("SELECT :b, :名, :b", POSTGRES, {"名": 1, "b": 2, "unused": 3})
    assert texts("SELECT :b, :名, :b", POSTGRES) == ["SELECT <0>, <1>, <0>"]
    assert list(request.value_sets(request.statements[0])) == [[2, 1]]


def test_question_marks_count_on_across_statements():
    request = Request("SELECT ?; SELECT ?, ?1", SQLITE, ["a", "b"])
    assert [next(request.value_sets(statement)) for statement in request.statements] == [["a"], ["b", "a"]]


@pytest.mark.parametrize(
    ("sql", "params", "rows", "message"),
    [
        ("-- nothing", None, None, "no statement"),
        ("SELECT $1, :a", [1], None, "mixes"),
        ("SELECT %s", [1], None, r"no placeholder. Write \$1"),
        ("SELECT $1", [1, 2], None, "takes 1 values, and params has 2"),
        ("SELECT $0", [1], None, "count from 1"),
        ("SELECT $1", {"a": 1}, None, "params must be a list"),
        ("SELECT :a", None, [{"a": 1}, {"b": 1}], r"rows\[1\] has no value for :a"),
        ("SELECT :a; SELECT 2", None, [{"a": 1}], "one statement"),
        ("SELECT $1", [1], [[2]], "must be a mapping"),
        ("SELECT 1\n/* open", None, None, "line 2 of the SQL is never closed"),
    ],
)
def test_values_that_do_not_fit_are_refused_with_the_cause(sql, params, rows, message):
    with pytest.raises(ActionError, match=message):
        request = Request(sql, POSTGRES, params, rows)
        list(request.value_sets(request.statements[0]))
