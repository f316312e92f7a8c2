import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from fishtools_sdk import ActionError
from fishtools_std.tables import table

PIECES = [*"\\`*_[]()<>|&~$#!-:;. a1中", "<b>", "&amp;", "http://a.test", "__", "~~"]


def test_table_has_every_field_and_aligns_numbers_right():
    rows = [{"name": "a_b.py", "size": 10}, {"size": 2.5, "ok": True, "name": None}]
    assert table(rows)["text"] == (
        "| name | size | ok |\n| --- | ---: | --- |\n| a_b.py | 10 |  |\n|  | 2.5 | true |\n"
    )


def test_columns_choose_order_and_headings():
    rows = [{"a": "1", "b": "2", "c": "3"}]
    assert table(rows, ["c", "a"])["text"] == "| c | a |\n| --- | --- |\n| 3 | 1 |\n"
    assert table(rows, {"b": "B|b"})["text"] == "| B\\|b |\n| --- |\n| 2 |\n"


def test_no_rows_give_just_the_headings():
    assert table([], ["a"])["text"] == "| a |\n| --- |\n"
    assert table([])["text"] == ""


def test_misspelt_column_is_an_error():
    with pytest.raises(ActionError, match=r'No row has the field "nmae".*: name'):
        table([{"name": 1}], ["nmae"])


def test_control_characters_and_addresses_stay_visible_text():
    [row] = table([{"x": "a\nb\x1b\udcff www.a.test"}])["text"].splitlines()[2:]
    assert row == r"| a\\nb\\x1b\\udcff www\.a.test |"


@given(st.lists(st.sampled_from(PIECES), max_size=8).map("".join))
def test_data_never_becomes_markup(text):
    parser = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    tokens = parser.parse(table([{"x": text, "y": "end"}])["text"])
    cells = [token.children for token in tokens if token.type == "inline"]
    assert {child.type for cell in cells for child in cell} == {"text"}
    assert ["".join(child.content for child in cell) for cell in cells] == ["x", "y", text.strip(), "end"]
