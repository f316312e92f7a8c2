import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fishtools import Refused
from fishtools.documents import load, parse
from fishtools.schema.reading import untyped
from fishtools.values import MAX_BYTES, same

CLEAN = "name: 训练 a\nsizes:\n  - 1\n  - 2\nnote: |\n  one\n  two\n"
VALUE = {"name": "训练 a", "sizes": [1, 2], "note": "one\ntwo\n"}

json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(max_size=20), inner, max_size=4),
    max_leaves=12,
)


def refusal(content, name="f.yaml"):
    with pytest.raises(Refused) as refused:
        parse(content.encode() if isinstance(content, str) else content, name)
    (problem,) = refused.value.problems
    assert problem.file == name
    return problem


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("\n", "\r").encode(),
        f"# about\n---\n{CLEAN}...\n".encode(),
        f"%YAML 1.2\n---\n{CLEAN}---\n".encode(),
        CLEAN.replace("name: 训练 a", "name:\t训练 a \t# why\n\t\n\t# more").encode(),
        '{name: 训练 a,\n\tsizes: [1, 2,], note: "one\\ntwo\\n"}'.encode(),
        json.dumps(VALUE, indent="\t").encode(),
    ],
)
def test_file_as_people_save_it_reads_like_a_clean_one(content):
    assert untyped(parse(content, "f.yaml")) == VALUE


def test_folded_text_keeps_no_marks():
    assert untyped(parse(b"a: >\n  one\n  two\n", "f.yaml")) == {"a": "one two\n"}


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("a: 1\nb: 2\na: 3\n", 3, 'duplicate key "a"'),
        ("a: 1\nb: {c: 1, c: 2}\n", 2, 'duplicate key "c"'),
        ("a: 1\nb: &x 2\n", 2, "anchors"),
        ("a: 1\nb: *x\n", 2, "anchors"),
        ("a: 1\nb: !!str 2\n", 2, "tags"),
        ("a: 1\n---\nb: 2\n", 3, "second document"),
        ("a:\n\tb: 1\n", 2, "tabs"),
        ("a: 1\nb: one: two\n", 2, "quote text"),
        ('a: 1\nb: "C:\\data"\n', 2, "Windows path"),
        ("a: 1\nb: {{ name }}\n", 2, "key must be text"),
        ("a:\xa01\nb: 2\n", 2, "no-break space"),
        ("a：1\nb: 2\n", 2, "full-width colon"),
        ("a: 1\nb: \x01\n", 2, "U+0001"),
        ("a: 1\nb: " + "[" * 100_000, 2, "limit of 64"),
        ("a: 1\nb: 训练".encode("gbk"), 2, "not UTF-8"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_yaml_is_refused_with_its_line(text, line, words):
    problem = refusal(text)
    assert problem.line == line
    assert words in str(problem)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('{"a": 1,\n"a": 2}', "duplicate"),
        ('{"a": 1,\n"b": NaN}', "NaN"),
        ("{\n'a': 1}", "invalid JSON"),
        ("\n" + "[" * 100_000, "64"),
    ],
    ids=lambda value: value[:12],
)
def test_bad_json_is_refused_with_its_line(text, words):
    problem = refusal(text, "f.json")
    assert problem.line == 2
    assert words in problem.message


def test_file_over_the_limit_is_refused_unparsed(tmp_path):
    (tmp_path / "big.yaml").write_bytes(b"[" * (MAX_BYTES + 1))
    with pytest.raises(Refused, match="16 MiB"):
        load(tmp_path / "big.yaml", "big.yaml")


@given(json_values, st.sampled_from(["f.json", "f.yaml"]), st.sampled_from([None, 2]))
def test_json_text_reads_as_its_value(value, name, indent):
    assert same(untyped(parse(json.dumps(value, indent=indent).encode(), name)), value)


@given(st.text(" \n\t-:?[]{},#&*!|>'\"%@`\\a1é") | st.binary(), st.sampled_from(["f.json", "f.yaml"]))
def test_any_content_gives_a_tree_or_a_located_refusal(content, name):
    with suppress(pytest.fail.Exception):
        assert refusal(content, name).line >= 1
