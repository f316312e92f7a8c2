import pytest
from hypothesis import given
from hypothesis import strategies as st
from tests.support import notes
from tests.support.workflows import run, write_workflow

from fishtools.errors import Failure
from fishtools.values import same
from fishtools.workflow.language.conditions import AllOf, AnyOf, Compare, Not
from fishtools.workflow.language.refs import Ref
from fishtools.workflow.language.table import BINDINGS
from fishtools.workflow.language.templates import BINDING_KEYS, resolve


def holds(condition, names):
    return condition.evaluate(names)


keys = st.sampled_from(["a", "b", "$ref", "$format", "default", "名"])
data = st.recursive(
    st.none() | st.booleans() | st.integers() | st.sampled_from(["{run.id}", "inputs.x", ""]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=3),
    max_leaves=10,
)


@given(data, st.data())
def test_reference_gives_exactly_what_stands_at_its_path(value, draws):
    path, found = ["inputs"], value
    while isinstance(found, list | dict) and found and draws.draw(st.booleans()):
        key = draws.draw(st.sampled_from(list(found) if isinstance(found, dict) else range(len(found))))
        path.append(str(key))
        found = found[key]
    names = {"inputs": value}
    assert same(resolve({"x": [Ref(tuple(path), ("unused",))]}, names), {"x": [found]})
    assert resolve(Ref((*path, "absent"), ("fallback",)), names) == "fallback"
    with pytest.raises(Failure, match="has no value"):
        resolve(Ref((*path, "absent")), names)


@pytest.mark.parametrize(
    ("left", "op", "right", "expected"),
    [
        (True, "eq", 1, False),
        ("1", "eq", 1, False),
        (1, "eq", 1.0, True),
        ([True], "ne", [1], True),
        ({"a": 1}, "eq", {"a": 1.0}, True),
        (2, "gt", 1.5, True),
        ("b", "lte", "a", False),
        (None, "lt", 1, False),
        ([1, 2], "contains", True, False),
        ([1, 2], "contains", 2.0, True),
        ("abc", "contains", "b", True),
        ({"a": None}, "contains", "a", True),
        (None, "exists", True, True),
    ],
)
def test_comparisons_are_strict(left, op, right, expected):
    assert holds(Compare(Ref(("inputs",)), op, right), {"inputs": left}) is expected


@pytest.mark.parametrize("op", ["eq", "ne", "gt", "gte", "lt", "lte", "contains", "exists"])
def test_missing_value_makes_every_comparison_false(op):
    missing = Compare(Ref(("inputs", "absent")), op, 1)
    assert not holds(AnyOf((missing,)), {"inputs": {}})
    assert holds(AllOf((Not(missing),)), {"inputs": {}})


def test_ordering_values_of_different_types_fails_rather_than_skips():
    with pytest.raises(Failure, match="cannot compare text with a whole number"):
        holds(Compare("5", "gt", 1), {})


def test_bindings_stand_at_any_depth_and_scalars_follow_the_schema(lab):
    script = lab.write("workflows/脚本 a.py", "")
    result = run(
        lab,
        """
        inputs: { type: object, properties: { n: { type: integer, default: 2 }, data: {} } }
        steps:
          - { id: 第一, action: lab:typed, with: { text: 3.10, count: 007, ok: no, names: [no, 007] } }
          - id: हिन्दी
            when: { left: { $ref: steps.第一.output.text }, op: eq, right: 3.10 }
            action: std:set
            with:
              value:
                - deep: [{ $ref: steps.第一.output.names.1 }, { $ref: inputs.n }]
                - { $format: "{{{inputs.n}}} {steps.第一.output.ok} {steps.第一.status}" }
                - { $file: ./脚本 a.py }
                - { $ref: inputs.data }
                - [3.10, "3.10", no]
        outputs: { first: { $ref: steps.第一.output }, second: { $ref: steps.हिन्दी.output.value } }
        """,
        {"data": {"$ref": "run.id"}},
    )
    assert result.output == {
        "first": {"text": "3.10", "count": 7, "ok": False, "names": ["no", "007"]},
        "second": [
            {"deep": ["007", 2]},
            "{2} false succeeded",
            str(script),
            {"$ref": "run.id"},
            [3.1, "3.10", "no"],
        ],
    }


def test_reading_a_missing_value_names_the_step_and_the_field(lab):
    result = run(
        lab,
        """
        steps:
          - { id: a, action: std:set, with: { value: { x: 1 } } }
          - { id: b, action: std:set, with: { value: { $ref: steps.a.output.value.y } } }
        """,
    )
    assert (result.status, result.error["callPath"]) == ("failed", "b")
    assert 'steps.a.output.value has no field "y"' in result.error["message"]


def test_step_cannot_change_what_another_step_or_attempt_sees(lab):
    notes.failures["b"] = 1
    result = run(
        lab,
        """
        steps:
          - { id: a, action: std:set, with: { value: [1] } }
          - { id: b, action: lab:mutate, with: { value: { $ref: steps.a.output.value } }, retry: { attempts: 2 } }
          - { id: c, action: lab:mutate, with: { value: { $ref: steps.a.output.value } } }
        outputs: { a: { $ref: steps.a.output.value } }
        """,
    )
    assert (notes.calls, result.output) == ([[1], [1], [1]], {"a": [1]})


def test_sub_workflow_has_its_own_inputs_steps_and_outputs(lab):
    write_workflow(
        lab,
        """
        inputs: { type: object, properties: { data: { type: string, format: path }, v: { type: string } } }
        steps: [{ id: a, action: std:set, with: { value: { $ref: inputs } } }]
        outputs: { got: { $ref: steps.a.output.value } }
        """,
        "inner",
    )
    result = run(
        lab,
        """
        steps: [{ id: a, workflow: ./inner.yaml, with: { data: x.csv, v: 3.10 } }]
        outputs: { $ref: steps.a.output.got }
        """,
    )
    assert result.output == {"data": str(lab.root / "x.csv"), "v": "3.10"}
    assert [step["callPath"] for step in result.record["steps"]] == ["a", "a/a"]


def test_runs_know_the_keys_of_the_bindings_in_the_table():
    assert tuple(binding.key for binding in BINDINGS) == BINDING_KEYS
