"""Conditions on what a program printed, and on how it ended."""

import pytest
from tests.support.workflows import problems, run, statuses


def gate(script, read, op, right, *, options="", inputs=""):
    return f"""
        steps:
          - {{ id: p, action: std:shell, with: {{ script: '{script}', {inputs} }}, {options} }}
          - id: gate
            branch:
              condition: {{ left: {{ $ref: steps.p.output.{read} }}, op: {op}, right: {right} }}
              then: [{{ id: then, action: std:set, with: {{ value: 1 }} }}]
    """


def answer(lab, *arguments, **named):
    result = run(lab, gate(*arguments, **named))
    assert result.error is None
    return "gate/then" in statuses(result)


@pytest.mark.parametrize(("read", "inputs"), [("stdout", ""), ("value", "parse: text")])
@pytest.mark.parametrize("right", ["100", "3.10"])
def test_text_is_not_ordered_against_an_unquoted_number(lab, read, inputs, right):
    [problem] = problems(lab, gate("echo 9", read, "gt", right, inputs=inputs))
    assert f"would order text against the number {right}" in problem.message
    assert "parse: number" in problem.hint


def test_parsed_number_is_ordered_as_a_number(lab):
    assert not answer(lab, "echo 9", "value", "gt", 100, inputs="parse: number")
    assert answer(lab, "echo 101", "value", "gt", 100, inputs="parse: number")


@pytest.mark.parametrize(
    ("printed", "right"), [("9", "100"), ("-1", "-2"), ("3.9", "3.10"), ("1.9.0", "1.10.0")]
)
def test_texts_whose_order_is_not_that_of_their_numbers_fail_the_step(lab, printed, right):
    result = run(lab, gate(f"echo {printed}", "stdout", "gt", f'"{right}"'))
    assert "is not their order as numbers" in result.error["message"]


def test_dates_and_words_are_ordered_as_text(lab):
    assert answer(lab, "echo 2027-01-02", "stdout", "gt", "2026-12-31")
    assert not answer(lab, "echo 09", "stdout", "gt", '"10"')


@pytest.mark.parametrize(
    ("script", "op", "right"),
    [
        ("echo active", "ne", "active"),
        ("echo active", "eq", "active"),
        ("echo b", "gt", "b"),
        ("echo", "ne", '""'),
    ],
)
def test_comparison_that_turns_on_the_final_line_break_fails(lab, script, op, right):
    result = run(lab, gate(script, "stdout", op, right))
    assert (result.error["callPath"], "parse: text" in result.error["message"]) == ("gate", True)


def test_list_that_holds_the_line_without_its_break_fails_too(lab):
    result = run(
        lab,
        """
        steps:
          - { id: p, action: std:shell, with: { script: echo prod } }
          - { id: b, action: lab:work, when: { left: [prod], op: contains, right: { $ref: steps.p.output.stdout } } }
        """,
    )
    assert "parse: text" in result.error["message"]


def test_comparison_that_the_line_break_does_not_decide_has_its_answer(lab):
    assert answer(lab, "echo inactive", "stdout", "ne", "active")
    assert answer(lab, "echo active", "stdout", "contains", "active")
    assert answer(lab, "echo active", "stdout", "eq", r'"active\n"')
    assert answer(lab, "echo active", "value", "eq", "active", inputs="parse: text")
    assert answer(lab, "echo 200", "value", "eq", 200, inputs="parse: text")


def test_value_needs_parse(lab):
    [problem] = problems(lab, gate("echo 9", "value", "eq", 9))
    assert problem.hint == 'The step has that output only with the input "parse".'


@pytest.mark.parametrize(("op", "right"), [("eq", 3), ("ne", 0)])
def test_program_that_fails_on_its_exit_code_keeps_its_output(lab, op, right):
    assert answer(lab, "exit 3", "exit_code", op, right, options="allowFailure: true")


def test_failure_with_no_exit_code_is_not_taken_for_zero(lab):
    options = "allowFailure: true, timeout: 50ms"
    result = run(lab, gate("sleep 5", "exit_code", "ne", 0, options=options))
    assert '"ne" has no answer' in result.error["message"]
    assert (
        '"gt" has no answer'
        in run(lab, gate("sleep 5", "exit_code", "gt", 0, options=options)).error["message"]
    )
    each = "allowFailure: true, foreach: [1]"
    assert (
        '"eq" has no answer'
        in run(lab, gate("exit 3", "0.exit_code", "eq", 3, options=each)).error["message"]
    )
    assert not answer(lab, "sleep 5", "exit_code", "eq", 0, options=options)


def test_output_of_a_failure_reaches_finally_and_the_record_but_is_not_the_runs(lab):
    result = run(
        lab,
        """
        steps: [{ id: p, action: std:shell, with: { script: echo half; exit 3, parse: lines } }]
        finally: [{ id: seen, action: std:set, with: { value: { $ref: steps.p.output.value } } }]
        """,
    )
    failed, seen = result.record["steps"]
    assert (result.status, result.output, result.record["output"]) == ("failed", {}, {})
    assert (failed["output"]["exit_code"], seen["output"]) == (3, {"value": ["half"]})


def test_destination_that_ends_in_a_dot_is_a_folder(lab):
    lab.write("a.txt", "a")
    assert lab.call("std:copy", {"source": "a.txt", "destination": "new/."}).status == "succeeded"
    assert (lab.root / "new/a.txt").read_text() == "a"
