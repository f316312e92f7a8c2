import csv

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fishtools_sdk import ActionError
from fishtools_std.sheets import read_csv, write_csv

ROWS = [{"id": "007", "name": "李雷"}, {"id": "8", "name": "Ana"}]


@pytest.fixture
def read(tmp_path):
    def rows_of(content, **options):
        (tmp_path / "a.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_csv(tmp_path / "a.csv", **options)["rows"]

    return rows_of


@pytest.fixture
def column(read):
    def values(kind, *cells, **options):
        text = "n;x\n" + "".join(f"a;{cell}\n" for cell in cells)
        return [row["x"] for row in read(text, types={"x": kind}, **options)]

    return values


@pytest.mark.parametrize(
    "content",
    [
        "id,name\n007,李雷\n8,Ana",
        "\ufeffid;name\r\n007;李雷\r\n8;Ana\r\n",
        "id\tname\r007\t李雷\r8\tAna\r".encode("utf-16"),
        "sep=|\nid|name\n007|李雷\n8|Ana\n",
        "Staff list,\n,\nid,name\n007,李雷\n,\n8,Ana\n,\n",
        "Staff, by id\n\nid;name\n007;李雷\n8;Ana\n",
        ",id,name,,\n,007,李雷,,\n,8,Ana,,\n",
        '"id", "name"\n"007", "李雷"\n8 , Ana \n',
        "id,name\n007,李雷\nid,name\n8,Ana\n",
        '\ufeff"id","name"\n007,李雷\n\ufeff"id", name \n8,Ana\n',
        'id,name\n="007",李雷\n"=""8""",Ana\n',
        "Staff\nid,name\n007,李雷\n8,Ana\n",
        "# staff, by id\nid,name\n007,李雷\n8,Ana\n",
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(read, content):
    assert read(content) == ROWS


def test_quoted_cells_keep_delimiters_quotes_and_line_breaks(read):
    assert read('a,b\n"x;y,z","1""\r\n2"\n') == [{"a": "x;y,z", "b": '1"\r\n2'}]


def test_one_column_an_unnamed_index_and_no_rows_are_read(read):
    assert read("host\nalpha\nbeta\n") == [{"host": "alpha"}, {"host": "beta"}]
    assert read(",host\n0,alpha\n") == [{"index": "0", "host": "alpha"}]
    assert read("a,b\n") == read("") == []


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("a,b\n1,2\n3,4,5\n", "line 3: cell 3 has no column name"),
        ("city\nParis, France\nRome, Italy\n", "line 1 or line 2 could name the columns"),
        ("# id,name\na1,Ana\na2,Bob\n", "line 1 or line 2 could name the columns"),
        ("name,note,,,\nAna,a,b,c,d\nBob,e,f,g,h\n", "line 1 or line 2 could name the columns"),
        ("a,b\n1,2\nb,a\n3,4\n", "line 3: the header is repeated in another order"),
        ("a,b\nx,1\ny,2\nTotal,3\nSource: finance,\n", "line 4: this row adds up"),
        ("a,b\nx,1\ny,2\nEast Total,3\nz,4\nWest Total,4\n", "line 4: this row adds up"),
        ("a,b\nx,1\ny,2\nTotal sales,3\n", "line 4: this row adds up.*true to leave it out"),
        ("a,b\nx,1\ny,2\n,3\n", "line 4: this row adds up"),
        ("name\nAna\nSmith, John\n", "line 3: cell 2 has no column name"),
        ("name,\nAna,12\nBob,13\n", "line 2: cell 2 has no column name"),
        ('a,b\n1,2\n"3,4\n5,6\n', "line 3: a quote is never closed"),
        ("a,b,c\n1,2,3\n4,5", "line 3: the file ends in the middle"),
        ("a,b\n1,2\nExported by Ana\n", "line 3: this is one cell"),
        ("a,a\n1,2\n", 'two columns are named "a"'),
        ("a,b;c\n1,2;3\n", 'set "delimiter"'),
        ("名,b\n1,2\n".encode("gbk"), 'set "encoding"'),
        ("a,b\nx,1\ny,2\nTotal,9\n", 'Set "total_row"'),
        ("x" * 5000 + "\n" + "1\n" * 5000, "16 MiB"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_what_cannot_be_read_one_way_is_refused_with_the_cause(read, content, cause):
    with pytest.raises(ActionError, match=cause):
        read(content)


def test_options_settle_what_was_refused(read):
    assert read("名,b\n1,2\n".encode("gbk"), encoding="gbk") == [{"名": "1", "b": "2"}]
    assert read("a,b;c\n1,2;3\n", delimiter=";") == [{"a,b": "1,2", "c": "3"}]
    assert read("Sales,\nshop,2024\nx,1\n", header_line=2) == [{"shop": "x", "2024": "1"}]
    assert len(read("a,b\nx,1\ny,2\nTotal,9\n", total_row=False)) == 3


def test_a_total_that_adds_up_is_left_out(read):
    assert [row["a"] for row in read("a;b\nx;0,1\ny;0,2\n合计;0,3\n")] == ["x", "y"]


def test_a_row_that_equals_a_header_of_numbers_is_data(read):
    assert read("0,1\n0,1\n1,0\n") == [{"0": "0", "1": "1"}, {"0": "1", "1": "0"}]


def test_rows_that_only_look_like_totals_stay(read):
    assert len(read("film,year\nAlien,1979\nTotal Recall,1990\nHeat,1995\n,2000\n")) == 4
    assert len(read("a,b\nx,1\ny,2\nGesamtergebnis,3\n")) == 2


def test_a_typed_column_is_found_in_any_case_and_must_be_there(read):
    assert read("Unit Price,b\n1.234,c\n", types={"unit_price": "number"}) == [
        {"unit_price": 1.234, "b": "c"}
    ]
    with pytest.raises(ActionError, match=r'no column "c"\. Its columns are: a, b'):
        read("a,b\n", types={"c": "text"})


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["1.234", "5,5", ""], [1234, 5.5, None]),
        (["1,234", "0.5", "1,00,000"], [1234, 0.5, 100000]),
        (["$1,234.50", "(20.00)", "12.5%", "1.5E+3", "−３"], [1234.5, -20, 0.125, 1500, -3]),
        (["1\u00a0234,5 €", "1'000"], [1234.5, 1000]),
        (
            ["12345678901234567890", "0.12345678901234567890123"],
            [12345678901234567890, "0.12345678901234567890123"],
        ),
    ],
)
def test_numbers_are_read_as_their_column_spells_them(column, cells, numbers):
    assert column("number", *cells) == numbers


def test_dates_become_iso(column):
    cells = ("01/02/2024", "13.02.2024", "2024年2月3日", "4-Feb-2024", "2024/2/5 0:00")
    assert column("date", *cells) == [f"2024-02-{day:02}" for day in (1, 13, 3, 4, 5)]
    assert column("date", "01/02/2024", date_order="mdy") == ["2024-01-02"]


@pytest.mark.parametrize(
    ("kind", "cells", "cause"),
    [
        ("number", ["1", "1.234"], 'line 3: "1.234" .* could be 1.234 or 1234; set "decimal"'),
        ("number", ["1.5", "2,5"], "line 3: .* not a number written like those above"),
        ("number", ["#DIV/0!"], "not a number"),
        ("number", ["1e999"], "not a number"),
        ("number", ["10²"], "not a number"),
        ("number", ["$5", "6", "€5"], r"line 4: .* mixes \$ and €"),
        ("date", ["01/02/2024"], 'could be 2024-02-01 or 2024-01-02; set "date_order"'),
        ("date", ["2024-02-30"], "not a date"),
    ],
)
def test_a_cell_is_never_guessed(column, kind, cells, cause):
    with pytest.raises(ActionError, match=cause):
        column(kind, *cells)


@pytest.mark.parametrize("delimiter", "\t|,;")
def test_rows_between_two_stray_quotes_are_not_joined(read, delimiter):
    text = 'id,item\n1,a\n2,"big\n3,c\n4,disk 3"\n5,e\n'.replace(",", delimiter)
    with pytest.raises(ActionError, match=r'line 3: a cell starts with a quote.*"quoting"'):
        read(text)
    assert [row["item"] for row in read(text, quoting=False)] == ["a", '"big', "c", 'disk 3"', "e"]
    assert [row["id"] for row in read(text, quoting=True)] == ["1", "2", "5"]


def test_a_quoted_cell_may_span_lines(read):
    assert read('id\tnote\n1\t"a\nb"\n') == [{"id": "1", "note": "a\nb"}]
    assert read('id,note\n1,"a, b\nc"\n') == [{"id": "1", "note": "a, b\nc"}]


@pytest.mark.parametrize(
    ("facts", "table"),
    [
        ("Account;1234\nFrom;01.02.2024\n", "Date;Amount\n03.02.2024;5\n"),
        ("Account;1234\nFrom;01.02.2024\n", "Name;City\nAna;Rome\n"),
        ("Account;Main\nFrom;01.02.2024\n", "Date;Amount\n03.02.2024;5\n"),
        ("Account;Main\n\n", "Item;Amount\npen;5\n"),
        ("Account:;Main\n", "Name;City\nAna;Rome\n"),
        ("Account;1234;EUR\n", "Item;Shop;Amount\npen;A;5\n"),
    ],
)
def test_facts_above_a_table_of_their_width_are_not_its_header(read, facts, table):
    line = facts.count("\n") + 1
    with pytest.raises(ActionError, match=f"line 1 or line {line} could name the columns"):
        read(facts + table)
    assert read(facts + table, header_line=line) == read(table)


@pytest.mark.parametrize("text", ["land,2024\nChad,1\nPeru,2\n", "name,age\nBob,unknown\nAl,3\n"])
def test_a_year_may_be_a_heading_and_a_word_a_value(read, text):
    assert len(read(text)) == 2


def test_a_written_file_has_a_mark_headings_and_exact_cells(tmp_path):
    rows = [{"a": -1.5, "b": 'x,"y"'}, {"a": "-2", "b": [True], "c": 1}, {"a": None}]
    write_csv(tmp_path / "a.csv", rows, {"b": "=B", "a": "甲"})
    assert (
        tmp_path / "a.csv"
    ).read_bytes().decode() == '\ufeff\'=B,甲\r\n"x,""y""",-1.5\r\n[true],-2\r\n,\r\n'


@given(st.lists(st.sampled_from([*'=+-@＝ \t\r\n,;"a', "=A1", "+SUM(1)", "-2+3"]), max_size=6).map("".join))
def test_no_cell_is_a_formula_even_under_another_delimiter(tmp_path, text):
    write_csv(tmp_path / "a.csv", [{"a": "x", "b": text}])
    for delimiter in ",;\t":
        with open(tmp_path / "a.csv", encoding="utf-8-sig", newline="") as file:
            cells = [cell for row in csv.reader(file, delimiter=delimiter) for cell in row]
        assert not any(cell.startswith(("=A1", "+SUM")) for cell in cells)
        if delimiter == ",":
            assert not cells[-1].lstrip().startswith(tuple("=+-@＝"))
            assert cells[-1].replace("'", "") == text


def test_the_actions_work_through_the_host(fst):
    assert fst.call("std:write_csv", {"path": "a.csv", "rows": ROWS}).status == "succeeded"
    assert fst.call("std:read_csv", {"path": "a.csv"}).output == {
        "rows": ROWS,
        "columns": ["id", "name"],
        "count": 2,
    }
