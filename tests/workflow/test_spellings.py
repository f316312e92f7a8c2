"""What is written without quotes keeps its meaning, or is refused."""

import pytest
from tests.support.workflows import problems, run, write_workflow

from fishtools import Refused
from fishtools.runs.inputs import Given

SHOW = "action: std:set, with: { value: { $format: 'python{%s}' } }"
ECHO = """
inputs: { type: object, properties: { v: %s } }
steps: []
outputs: { text: { $format: "python{inputs.v}" } }
"""


def refusal(lab, body):
    [problem] = problems(lab, body)
    return problem


def with_assignment(lab, assignment):
    return lab.wait(lambda app: app.run("main", Given(assignments=[assignment])))


@pytest.mark.parametrize(
    ("written", "read"),
    [
        ("3.10", "3.1"),
        ("08", "8"),
        ("1234e56", "1.234e+59"),
        ("1e-3", "0.001"),
        ("0x1F", "31"),
        ("True", "true"),
    ],
)
def test_item_that_would_be_respelt_in_text_is_refused_until_it_is_quoted(lab, written, read):
    body = "steps:\n  - { id: a, " + SHOW % "item" + ",\n      foreach: { items: [3.9, %s] } }\n"
    body += "outputs: { all: { $ref: steps.a.output } }"
    problem = problems(lab, body % written)[0]
    assert f"would be read as {read}, not as {written}" in problem.message
    assert (problem.line, f'"{written}" in quotes' in problem.hint) == (5, True)
    texts = [item["value"] for item in run(lab, body % f'"{written}"').output["all"]]
    assert texts == ["python3.9", f"python{written}"]


@pytest.mark.parametrize(
    ("steps", "path"),
    [
        ("{ id: a, action: std:set, with: { value: 3.10 } }", "steps.a.output.value"),
        ("{ id: a, action: std:set, with: { value: { v: [1, 3.10] } } }", "steps.a.output.value.v.1"),
        ("{ id: a, action: std:set, with: { value: { v: [1, 3.10] } } }", "steps.a.output.value"),
        (
            "{ id: a, parallel: { steps: [{ id: b, action: std:set, with: { value: 3.10 } }] } }",
            "steps.a.output.b.value",
        ),
        (
            "{ id: a, foreach: { items: [{ v: 3.10 }] }, action: std:set, with: { value: { $ref: item.v } } }",
            "steps.a.output.0.value",
        ),
        (
            "{ id: a, action: std:set, with: { value: { $ref: inputs.v, default: 3.10 } } }",
            "steps.a.output.value",
        ),
        ("{ id: a, workflow: relay.yaml, with: { v: 3.10 } }", "steps.a.output.given"),
        ("{ id: a, workflow: relay.yaml }", "steps.a.output.own"),
        ("{ id: a, workflow: relay.yaml }", "steps.a.output.default"),
    ],
)
def test_scalar_is_followed_to_the_text_that_it_ends_in(lab, steps, path):
    write_workflow(
        lab,
        """
        inputs: { type: object, properties: { v: {}, w: { default: 3.10 } } }
        steps: []
        outputs: { given: { $ref: inputs.v, default: 0 }, own: 3.10, default: { $ref: inputs.w } }
        """,
        "relay",
    )
    head = "inputs: { type: object, properties: { v: {} } }\n"
    assert run(lab, f"{head}steps: [{steps}]").status == "succeeded"
    assert "3.1, not as 3.10" in refusal(lab, f"{head}steps: [{steps}, {{ id: z, {SHOW % path} }}]").message


def test_number_that_stays_a_number_may_be_spelt_in_any_way(lab):
    result = run(
        lab,
        """
        steps:
          - id: a
            foreach: { items: [{ name: small, rate: 1e-3 }, { name: half, rate: 0.50 }] }
            action: std:set
            with: { value: [{ $format: "{item.name}" }, { $ref: item.rate }] }
        outputs: { all: { $ref: steps.a.output } }
        """,
    )
    assert [item["value"] for item in result.output["all"]] == [["small", 0.001], ["half", 0.5]]


def test_untyped_input_that_becomes_text_is_refused_wherever_it_is_written(lab):
    write_workflow(lab, ECHO % "{}")
    with pytest.raises(Refused, match=r'the input "v" would be read as 3\.1, not as 3\.10'):
        with_assignment(lab, "v=3.10")
    assert with_assignment(lab, 'v="3.10"').output == {"text": "python3.10"}
    assert with_assignment(lab, "v=3.9").output == {"text": "python3.9"}
    assert "not as 3.10" in refusal(lab, ECHO % "{ default: 3.10 }").message
    assert "not as 3.10" in refusal(lab, ECHO % "{ enum: [3.9, 3.10] }").message
    write_workflow(lab, ECHO % "{}", "echo")
    for call in ("with: { v: 3.10 }", "foreach: { items: [3.10] }, with: { v: { $ref: item } }"):
        assert "not as 3.10" in refusal(lab, f"steps: [{{ id: a, workflow: echo.yaml, {call} }}]").message


def test_typed_input_is_what_its_schema_says(lab):
    assert (
        run(lab, ECHO % "{ type: string, enum: [3.9, 3.10, 08], default: 3.10 }").output["text"]
        == "python3.10"
    )
    assert run(lab, ECHO % "{ type: number, default: 3.10 }").output["text"] == "python3.1"
    assert run(lab, ECHO % "{ type: [string, integer], default: 007 }").output["text"] == "python007"


@pytest.mark.parametrize("code", ["08540", "+4915112345678", "1234e56"])
def test_code_that_looks_like_a_number_is_refused_even_inside_an_action(lab, code):
    body = "steps: [{ id: a, action: std:write_json, with: { path: a.json, value: { zip: %s } } }]"
    assert f"not as {code}" in refusal(lab, body % code).message


def test_equality_with_an_untyped_value_does_not_turn_on_a_lost_zero(lab):
    body = """
        steps:
          - { id: a, action: std:set, with: { value: %s } }
          - { id: b, action: lab:work, when: { left: { $ref: steps.a.output.value }, op: eq, right: %s } }
    """
    for pair in (('"3.10"', "3.10"), ("3.10", '"3.10"')):
        assert "not as 3.10" in refusal(lab, body % pair).message


def test_data_holds_any_key(lab):
    result = run(
        lab,
        """
        steps: []
        outputs:
          odata: { $filter: a eq 1, $sort: name, $from: here, $fields: all }
          alone: [{ $filter: x }, { $from: x }, { $defs: x }, { $$money: 1 }]
          escaped: { $$ref: { $ref: run.status }, $$env: HOME, $$files: x, $$$ref: y }
          listed: [?x, a?b, { ?k: v }]
        """,
    )
    assert result.output == {
        "odata": {"$filter": "a eq 1", "$sort": "name", "$from": "here", "$fields": "all"},
        "alone": [{"$filter": "x"}, {"$from": "x"}, {"$defs": "x"}, {"$$money": 1}],
        "escaped": {"$ref": "running", "$env": "HOME", "$files": "x", "$$ref": "y"},
        "listed": ["?x", "a?b", {"?k": "v"}],
    }


@pytest.mark.parametrize(
    ("key", "meant"), [("$rfe", "$ref"), ("$Ref", "$ref"), ("$fromat", "$format"), ("$files", "$file")]
)
def test_misspelt_binding_is_still_refused(lab, key, meant):
    problem = refusal(lab, f"steps: []\noutputs: {{ a: {{ {key}: run.id }} }}")
    assert problem.hint == f'Did you mean "{meant}"? For data with that key, write "${key}".'


@pytest.mark.parametrize(
    "choice", ['enum: [1, { $ref: "#/definitions/s" }]', 'const: { $ref: "#/definitions/s" }']
)
def test_ref_inside_an_enum_is_data(lab, choice):
    body = f"""
        inputs:
          type: object
          definitions: {{ s: {{ type: string }} }}
          properties: {{ v: {{ {choice} }} }}
        steps: []
    """
    assert run(lab, body, {"v": {"$ref": "#/definitions/s"}}).status == "succeeded"
    assert 'the input "v"' in problems(lab, body, {"v": "text"})[0].message
