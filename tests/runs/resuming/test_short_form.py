"""Resuming workflows that have groups, vars, variables and expressions."""

import json
import subprocess
import sys
import textwrap

import pytest
from tests.support import notes
from tests.support.resuming import refusal, resume

from fishtools import Refused


def write(fst, body):
    return fst.write("workflows/main.yaml", textwrap.dedent(body))


def fail_at(fst, path, body, inputs=None):
    notes.failures[path] = 1
    result = fst.run(write(fst, body), inputs)
    assert result.error["callPath"] == path
    notes.calls.clear()
    return result


ROLL = """
    steps:
      - id: each
        foreach: [1, 2, 3]
        steps:
          - { id: a, ledger:pay: "${{ item * 10 }}" }
          - ledger:pay: ${{ steps.a.output.value + 1 }}
        outputs: { sum: "${{ steps.a.output.value + index }}" }
    outputs: { sums: "${{ [each.sum for each in steps.each.output] }}" }
"""


def test_group_goes_on_inside_the_item_that_failed(ledger):
    result = resume(ledger, fail_at(ledger, "each[1]/pay.1", ROLL))
    assert notes.calls == ["each[1]/pay.1", "each[2]/a", "each[2]/pay.1"]
    assert result.output == {"sums": [10, 21, 32]}


def test_child_that_runs_again_in_one_item_leaves_the_other_items_alone(ledger):
    body = ROLL.replace("foreach: [1, 2, 3]", "foreach: { items: [1, 2, 3], concurrency: 3 }")
    old = fail_at(
        ledger,
        "gate",
        body.replace("    outputs: { sums", "      - { id: gate, ledger:look: 1 }\n    outputs: { sums"),
    )
    assert resume(ledger, old, start_at="each[0]/a").output == {"sums": [10, 21, 32]}
    assert notes.calls == ["each[0]/a", "each[0]/pay.1", "gate"]


USES_VAR = """
    inputs: { n: integer }
    vars: { base: BASE, twice: "${{ vars.base * 2 }}" }
    steps:
      - { id: a, ledger:pay: "${{ vars.twice }}" }
      - { id: gate, ledger:look: 1 }
"""


def test_edited_var_counts_as_an_edit_of_the_steps_that_read_it(ledger):
    old = fail_at(ledger, "gate", USES_VAR.replace("BASE", "1"), {"n": 1})
    write(ledger, USES_VAR.replace("BASE", "2"))
    assert refusal(ledger, old, '"a" has changed') == ["--from a", "--keep"]


def test_changed_input_is_followed_through_vars(ledger):
    old = fail_at(ledger, "gate", USES_VAR.replace("BASE", '"${{ inputs.n }}"'), {"n": 1})
    refusal(ledger, old, 'another value of the input "n"', inputs={"n": 2})


@pytest.mark.parametrize("step", ["ledger:pay: '${{ env.STAGE }}'", "workflow: ./sub.yaml"])
def test_changed_variable_is_refused_and_a_mended_secret_is_not(ledger, monkeypatch, step):
    monkeypatch.setenv("STAGE", "test")
    monkeypatch.setenv("API_TOKEN", "tok-1111111")
    ledger.write(
        "workflows/sub.yaml", "vars: { at: '${{ env.STAGE }}' }\nsteps: [{ ledger:pay: '${{ vars.at }}' }]"
    )
    body = f"steps: [{{ id: a, {step} }}, {{ run: 'test ${{{{ env.API_TOKEN }}}}' }}, {{ id: gate, ledger:look: 1 }}]"
    old = fail_at(ledger, "gate", body)
    monkeypatch.setenv("STAGE", "prod")
    refusal(ledger, old, "another value of env.STAGE")
    monkeypatch.setenv("STAGE", "test")
    monkeypatch.setenv("API_TOKEN", "tok-2222222")
    assert (resume(ledger, old).status, notes.calls) == ("succeeded", ["gate"])


def test_date_and_start_are_kept(ledger):
    old = fail_at(
        ledger,
        "gate",
        "steps: [{ id: gate, ledger:look: 1 }]\noutputs: { at: '${{ [run.date, run.started] }}' }",
    )
    events = old.run_dir / "events.jsonl"
    first, rest = events.read_text().split("\n", 1)
    events.write_text(
        json.dumps(json.loads(first) | {"localStart": "2026-12-31T23:59:00+08:00"}) + f"\n{rest}"
    )
    assert resume(ledger, old).output == {"at": ["2026-12-31", "2026-12-31T23:59:00+08:00"]}


def test_words_are_kept_and_asked_for_again_if_they_held_a_secret(fst):
    write(
        fst,
        "steps: [{ run: 'true ${{ run.args }}' }, { run: test -e go }]\noutputs: { n: '${{ len(run.args) }}' }",
    )

    def command(*words):
        done = subprocess.run(
            [sys.executable, "-m", "fishtools", *words], cwd=fst.root, capture_output=True, text=True
        )
        return done.stdout + done.stderr

    command("run", "main", "--", "a", "b")
    assert "another value of run.args" in command("resume", "last", "--", "c")
    (fst.root / "go").touch()
    assert "n: 2" in command("resume", "last")
    (fst.root / "go").unlink()
    command("run", "main", "--", "--password=hunter2hunter2")
    (fst.root / "go").touch()
    assert "must be given again" in command("resume", "last")
    assert "n: 1" in command("resume", "last", "--", "--password=hunter2hunter2")


def test_items_and_errors_read_the_same_as_in_an_uncut_run(ledger):
    body = """
        steps:
          - { id: each, foreach: [a, b], allowFailure: true, ledger:look: { fail: "${{ item == 'b' }}" } }
          - { id: g, allowFailure: true, steps: [{ run: exit 3 }], outputs: { n: 1 } }
          - { id: gate, ledger:look: 1 }
        outputs: { seen: "${{ [steps.each.items, steps.each.status, steps.g.error] }}" }
    """
    resumed = resume(ledger, fail_at(ledger, "gate", body))
    assert notes.calls == ["gate"]
    assert resumed.output == ledger.run("main").output
    assert resumed.output["seen"][2]["details"]["exit_code"] == 3


def test_outputs_of_a_group_never_read_a_mask(ledger):
    body = """
        inputs: { token: secret }
        steps:
          - id: g
            foreach: [1]
            steps: [{ id: a, ledger:pay: "${{ inputs.token }}" }, { id: gate, ledger:look: 1 }]
            outputs: { n: "${{ len(steps.a.output.value) }}" }
    """
    old = fail_at(ledger, "g[0]/gate", body, {"token": "tok-3141592"})
    with pytest.raises(Refused, match="masked in the record"):
        resume(ledger, old, {"token": "tok-3141592"})


def paying(*amounts):
    return "steps:\n" + "".join(f"  - ledger:pay: {amount}\n" for amount in amounts)


@pytest.mark.parametrize("amounts", [(2, 3), (3, 2, 1), (2, 3, 4), (9, 1, 2, 3), (1, 7)])
def test_keep_never_gives_a_step_without_an_id_the_work_of_another(ledger, amounts):
    old = fail_at(ledger, "pay.3", paying(1, 2, 3))
    write(ledger, paying(*amounts))
    with pytest.raises(Refused, match="has no id") as refused:
        resume(ledger, old, keep=True)
    assert ("--from pay." in str(refused.value), notes.calls) == (True, [])


def test_keep_does_not_take_a_group_without_an_id_for_the_one_that_was_removed(ledger):
    second = "  - steps: [{ id: b, ledger:pay: 2 }]\n"
    old = fail_at(ledger, "group.2/b", "steps:\n  - steps: [{ id: a, ledger:pay: 1 }]\n" + second)
    write(ledger, "steps:\n" + second)
    with pytest.raises(Refused, match="has no id"):
        resume(ledger, old, keep=True)


def test_keep_covers_a_step_without_an_id_that_was_edited_in_its_place(ledger):
    old = fail_at(ledger, "pay.3", paying(1, 2, 3))
    write(ledger, paying(1, 7, 3))
    assert (resume(ledger, old, keep=True).status, notes.calls) == ("succeeded", ["pay.3"])


def test_masked_output_of_a_step_without_an_id_does_not_bar_reading_the_items(ledger):
    body = """
        steps:
          - id: each
            foreach: [1]
            steps: [{ std:set: tok-3141592, secret: true }, { ledger:pay: 1 }]
        outputs: { ends: "${{ [each.status for each in steps.each.items] }}" }
    """
    assert resume(ledger, fail_at(ledger, "each[0]/pay.1", body)).output == {"ends": ["succeeded"]}
