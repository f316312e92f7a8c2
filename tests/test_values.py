"""The copy that makes a plugin's value JSON data."""

import enum
import json
import uuid
from collections import OrderedDict
from dataclasses import dataclass, field
from datetime import date
from pathlib import PurePosixPath

import numpy
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fishtools.values import NotJson, plain, plain_and_json


class Colour(enum.Enum):
    RED = "red"


@dataclass
class Point:
    x: float
    hidden: int = field(default=0, init=False)


# Each value beside what it becomes.
LEAVES = st.sampled_from(
    [
        *((same, same) for same in (None, True, 0, -0.0, 1.5, 2**63, 2**70, "", "null", "\udc80")),
        (float("nan"), "NaN"),
        (float("-inf"), "-Infinity"),
        (Colour.RED, "red"),
        (PurePosixPath("a/b"), "a/b"),
        (date(2030, 1, 31), "2030-01-31"),
        (uuid.UUID(int=1), "00000000-0000-0000-0000-000000000001"),
        (Point(1.0), {"x": 1.0}),
        (Point(float("inf")), {"x": "Infinity"}),
        ({1: 2}, {"1": 2}),
        (numpy.array([1, 2]), [1, 2]),
        (numpy.array([1.5, numpy.nan]), [1.5, "NaN"]),
        (numpy.array([]), []),
    ]
)


def held(pairs):
    lists = st.tuples(st.sampled_from([list, tuple]), st.lists(pairs, max_size=3)).map(
        lambda drawn: (drawn[0](value for value, _ in drawn[1]), [copy for _, copy in drawn[1]])
    )
    return lists | pairs.map(lambda pair: ({"a": pair[0]}, {"a": pair[1]}))


@given(st.recursive(LEAVES, held, max_leaves=6))
def test_a_value_becomes_the_same_whatever_stands_beside_it(pair):
    copy, encoded = plain_and_json(pair[0], json.dumps)
    assert repr(copy) == repr(pair[1]) == repr(json.loads(encoded))


def test_an_ordered_mapping_keeps_the_order_that_it_was_given_last():
    recent = OrderedDict(first=1, second=2)
    recent.move_to_end("first")
    assert list(plain({"recent": recent})["recent"]) == ["second", "first"]


def test_what_is_not_json_is_named_with_its_place():
    with pytest.raises(NotJson) as refused:
        plain({"rows": [Point(1), {2}]})
    assert refused.value.at("output") == "output.rows.1 is a set, which is not JSON"
