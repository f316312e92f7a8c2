"""`read_records` measures rows in batches, and no batch may change what a row becomes."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fishtools_sdk.records import read_records

BECOMES = [
    *((value, value) for value in (None, "null", 1, 2**70, 0.5, "\udc80", [None, 1], {"a": None})),
    (math.nan, "NaN"),
    (-math.inf, "-Infinity"),
    ([math.inf, None], ["Infinity", None]),
    (b"\0\xff", {"base64": "AP8="}),
]


@given(st.lists(st.tuples(st.sampled_from(BECOMES), st.sampled_from(BECOMES)), max_size=12))
def test_each_value_becomes_the_same_json_whatever_stands_beside_it(rows):
    records = read_records(["a", "b"], [(a[0], b[0]) for a, b in rows])
    assert records["rows"] == [{"a": a[1], "b": b[1]} for a, b in rows]


def test_a_row_of_another_length_is_refused():
    with pytest.raises(ValueError, match="as many values"):
        read_records(["a"], [(1,), (1, 2)])
