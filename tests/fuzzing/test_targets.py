"""A seeded sample of what the fuzzer does at length."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tests.documents.test_reading import json_values
from tests.fuzzing.targets import TARGETS, json_workflow

WORDS = [
    "$ref",
    "$format",
    "$file",
    "steps",
    "type",
    "enum",
    "items",
    "default",
    "#",
    "inputs.x",
    "item",
    "all",
    "eq",
]


@pytest.mark.parametrize("name", TARGETS)
def test_mangled_input_gives_only_located_errors(name):
    target, seeds = TARGETS[name]

    @settings(max_examples=60)
    @given(st.sampled_from(seeds()), st.integers(0, 4000), st.integers(0, 30), st.binary(max_size=4))
    def mangle(seed, at, length, insert):
        at %= len(seed)
        target(seed[:at] + insert + seed[at + length :])

    mangle()


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


def test_any_value_in_any_place_of_a_workflow_gives_only_located_errors():
    words = st.sampled_from(WORDS)

    @settings(max_examples=300)
    @given(st.sampled_from(TARGETS["json"][1]()), st.data())
    def transplant(seed, data):
        document = json.loads(seed)
        spots = list(places(document))
        own = st.sampled_from([json.loads(json.dumps(parent[key])) for parent, key in spots])
        for _ in range(data.draw(st.integers(1, 3))):
            parent, key = data.draw(st.sampled_from(spots))
            value = data.draw(own | json_values | words | st.dictionaries(words, own | words, max_size=2))
            parent[data.draw(st.just(key) | words) if isinstance(parent, dict) else key] = json.loads(
                json.dumps(value)
            )
        json_workflow(json.dumps(document).encode())

    transplant()
