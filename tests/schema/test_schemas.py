import pytest
from hypothesis import given
from hypothesis import strategies as st

from fishtools.documents import parse
from fishtools.schema.meta import read_schema
from fishtools.schema.preparing import with_defaults
from fishtools.schema.scalars import scalar_value
from fishtools.schema.shape import ANY, Shape


def read(text):
    faults = []
    return read_schema(parse(text.encode(), "f.yaml"), faults.append), faults


@pytest.mark.parametrize(
    ("text", "kinds", "value"),
    [
        *((text, "string", text) for text in ("3.10", "007", "no", "true", "null", "1e3", ".inf")),
        ("3.10", ["string", "null"], "3.10"),
        ("null", ["string", "null"], None),
        ("007", "integer", 7),
        ("1e3", "integer", 1000),
        ("3.10", "number", 3.1),
        ("no", "boolean", False),
        ("3.10", None, 3.1),
        ("no", None, "no"),
        ("0o17", None, 15),
        ("1_000", None, "1_000"),
        ("12:30", None, "12:30"),
        ("2027-01-02", None, "2027-01-02"),
    ],
)
def test_unquoted_scalar_takes_the_type_that_is_asked_for(text, kinds, value):
    typed = scalar_value(text, Shape({"type": kinds}) if kinds else ANY)
    assert (typed, type(typed)) == (value, type(value))


def test_defaults_and_choices_in_a_schema_follow_the_same_rule():
    schema, _ = read("properties:\n  v: {type: string, default: 3.10, enum: [3.10, 3.11], title: 2027}")
    assert schema["properties"]["v"] == {
        "type": "string",
        "default": "3.10",
        "enum": ["3.10", "3.11"],
        "title": "2027",
    }


@pytest.mark.parametrize(
    ("keyword", "words"),
    [
        ("minimun: 1", 'Did you mean "minimum"'),
        ("prefixItems: []", "is not known"),
        ("type: strng", "type"),
        ("$ref: 'http://127.0.0.1:1/schema.json'", "inside the schema"),
        ("$ref: '#/$defs/absent'", "points to no schema"),
        ("$ref: '#/properties/a'", "points to itself"),
        ("pattern: '('", "regular expression"),
        ("type: integer, default: many", "whole number"),
        ("type: integer, minimum: 2, default: 1", "default"),
        ("required: true", "list"),
    ],
)
def test_schema_that_the_validator_would_misread_is_refused(keyword, words):
    schema, faults = read(f"x-note: fine\nproperties:\n  a: {{{keyword}}}")
    (fault,) = faults
    assert (schema, fault.line) == (None, 3)
    assert words in f"{fault.message} {fault.hint}"


@pytest.mark.parametrize("names", [("a-b", "a_b"), ("名字", "数量")])
def test_definitions_with_similar_names_keep_their_own_validators(names):
    shape = Shape(
        {
            "$defs": dict(zip(names, ({"type": "string"}, {"type": "integer"}), strict=True)),
            "properties": {key: {"$ref": f"#/$defs/{name}"} for key, name in zip("xy", names, strict=True)},
        }
    )
    assert shape.mismatch({"x": "text", "y": 1}) is None
    assert shape.mismatch({"x": "text", "y": "text"}).path == ("y",)


def test_keywords_beside_a_reference_count():
    shape = Shape({"$defs": {"n": {"type": "integer"}}, "$ref": "#/$defs/n", "minimum": 5})
    assert shape.mismatch(4) and not shape.mismatch(5)


def test_defaults_are_copied_and_never_written_into_the_given_value():
    shape, given = Shape({"properties": {"tags": {"default": []}}}), {}
    assert shape.mismatch(given) is None
    with_defaults(given, shape)["tags"].append(1)
    assert (given, with_defaults(given, shape)) == ({}, {"tags": []})


def test_true_is_neither_a_number_nor_the_choice_one():
    assert Shape({"type": "integer"}).mismatch(True)
    assert Shape({"enum": [1]}).mismatch(True)


def test_date_and_time_may_leave_out_its_zone():
    mismatch = Shape({"type": "string", "format": "date-time"}).mismatch
    for text in ("2030-01-31T09:30:00Z", "2030-01-31T09:30:00.123456", "2030-01-31 09:30+08:00"):
        assert mismatch(text) is None
    for text in ("2030-01-31", "2030-02-31T09:30:00Z", "noon"):
        assert mismatch(text).requirement == "must be a date and time, like 2030-01-31T09:30:00Z"


FIELD_NAMES = st.lists(st.sampled_from("abc"), unique=True)


@given(FIELD_NAMES, FIELD_NAMES, FIELD_NAMES, st.booleans(), st.integers(0, 3))
def test_a_mapping_fits_only_with_its_required_fields(declared, required, present, is_closed, fewest):
    # A schema that nothing can fit is refused when it is read.
    declared = declared + required * is_closed
    record = {
        "properties": {name: {} for name in declared},
        "required": required,
        "additionalProperties": not is_closed,
        "minProperties": fewest,
    }
    fits = set(required) <= set(present) and len(present) >= fewest
    fits &= not is_closed or set(present) <= set(declared)
    assert (Shape({"items": record}).mismatch([dict.fromkeys(present)]) is None) == fits


@pytest.mark.parametrize(
    ("examples", "told"),
    [(["30s", 5, "2h"], "must be written like 30s or 2h"), ([], "must match pattern ^[0-9]+[sh]$")],
)
def test_a_text_that_misses_its_pattern_is_shown_the_examples(examples, told):
    assert Shape({"pattern": "^[0-9]+[sh]$", "examples": examples}).mismatch("1d").requirement == told
