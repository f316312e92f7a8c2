import pytest

from fishtools.workflow.expressions.scanning import Written, scan


def test_text_is_split_into_literals_and_sources_with_their_offsets():
    assert scan("a ${{ x }}${{y}} b") == ["a ", Written("x", 6, 2, 10), Written("y", 13, 10, 16), " b"]


@pytest.mark.parametrize(
    "source", ['"${{"', "'}}'", '{"a": {"b": 1}}', r'"\"}}"', 'f"{x}}}"', '"""a"}}"""', "a +\n b"]
)
def test_braces_and_quotes_inside_an_expression_do_not_end_it(source):
    assert [part.text for part in scan("${{" + source + "}}")] == [source]


@pytest.mark.parametrize(
    ("text", "offset", "code"),
    [
        ("ab ${{ x", 3, "expression.unclosed"),
        ("${{ x } ", 0, "expression.unclosed"),
        ("${{ 'x }}", 4, "expression.unclosed-quote"),
    ],
)
def test_unclosed_expression_is_a_problem(text, offset, code):
    assert (scan(text).offset, scan(text).problem.code) == (offset, code)
