import pytest
from tests.support import notes
from tests.support.resuming import cut_at, fail_at, refusal, resume, without_digests
from tests.support.workflows import run, write_workflow

DEPLOY = """
    steps:
      - { id: upload, action: ledger:pay }
      - { id: switch, action: ledger:pay }
      - { id: health, action: ledger:look }
    finally:
      - { id: back, action: ledger:refund, when: { left: { $ref: run.status }, op: ne, right: succeeded } }
    """
FLEET = "steps: [{ id: hosts, workflow: host.yaml, foreach: { items: [a, b, c], concurrency: 3 } }]"
TIDY = "steps: [{ id: a, action: ledger:pay }]\nfinally: [{ id: tidy, action: ledger:pay }]"


def test_resume_is_refused_after_a_finally_that_can_change_things(ledger):
    old = fail_at(ledger, "health", DEPLOY)
    assert refusal(ledger, old, 'finally step "back" ran ledger:refund') == ["--from upload", "--keep"]
    assert notes.calls == []
    assert resume(ledger, old, start_at="upload").status == "succeeded"
    assert notes.calls == ["upload", "switch", "health"]


def test_from_says_nothing_of_the_steps_before_it_and_keep_does(ledger):
    old = fail_at(ledger, "health", DEPLOY)
    assert refusal(ledger, old, '"upload"', start_at="switch") == ["--from upload", "--from switch --keep"]
    resume(ledger, old, start_at="switch", keep=True)
    assert notes.calls == ["switch", "health"]


@pytest.mark.parametrize(
    "step",
    [
        "action: std:print, with: { message: bye }",
        "action: ledger:refund, when: { any: [] }",
        "action: ledger:pay, with: { value: { $ref: steps.b.output.value } }",
    ],
)
def test_finally_that_changed_nothing_is_no_obstacle(ledger, step):
    steps = "steps: [{ id: a, action: ledger:pay }, { id: b, action: ledger:pay }]"
    old = fail_at(ledger, "b", f"{steps}\nfinally: [{{ id: end, {step} }}]")
    assert (resume(ledger, old).status, "a" in notes.calls) == ("succeeded", False)


def test_finally_is_no_obstacle_if_nothing_is_reused(ledger):
    assert resume(ledger, fail_at(ledger, "upload", DEPLOY)).status == "succeeded"


def test_each_host_that_was_rolled_back_is_named_and_the_others_are_kept(ledger):
    write_workflow(ledger, DEPLOY, "host")
    old = fail_at(ledger, "hosts[1]/health", FLEET.replace("concurrency: 3", "concurrency: 1"))
    assert refusal(ledger, old, r"hosts\[1\]/back") == ["--from 'hosts[1]'", "--keep"]
    resume(ledger, old, start_at="hosts[1]")
    assert {path[:8] for path in notes.calls} == {"hosts[1]", "hosts[2]"}


def test_every_from_counts(ledger):
    write_workflow(ledger, DEPLOY, "host")
    old = run(ledger, FLEET)
    notes.calls.clear()
    resume(ledger, old, start_at=["hosts[2]/health", "hosts[0]/switch"])
    assert sorted(notes.calls) == ["hosts[0]/health", "hosts[0]/switch", "hosts[2]/health"]


def test_finally_of_a_sub_workflow_may_have_undone_what_its_caller_made(ledger):
    write_workflow(ledger, DEPLOY, "host")
    body = "steps: [{ id: folder, action: ledger:pay }, { id: sub, workflow: host.yaml }]"
    assert refusal(ledger, fail_at(ledger, "sub/upload", body), '"folder"') == ["--from folder", "--keep"]


def test_finally_of_a_sub_workflow_that_finished_counts_only_if_that_is_entered_again(ledger):
    write_workflow(ledger, TIDY.replace("}]\n", "}, { id: b, action: ledger:look }]\n"), "inner")
    old = fail_at(
        ledger, "end", "steps: [{ id: sub, workflow: inner.yaml }, { id: end, action: ledger:pay }]"
    )
    assert refusal(ledger, old, "sub/tidy", start_at="b") == ["--from sub", "--from sub/b --keep"]
    resume(ledger, old)
    assert notes.calls == ["end"]


def test_finally_that_was_cut_may_have_done_its_work(ledger):
    old = run(ledger, TIDY)
    cut_at(ledger, old, "step.started", "tidy")
    assert refusal(ledger, old, '"tidy"') == ["--from a", "--keep"]


def test_finally_counts_even_if_it_is_gone_from_the_workflow(ledger):
    old = fail_at(ledger, "health", DEPLOY)
    write_workflow(ledger, DEPLOY.partition("    finally")[0])
    assert refusal(ledger, old, '"back"')


def test_finally_is_found_in_a_record_of_the_first_release(ledger):
    old = fail_at(ledger, "health", DEPLOY)
    without_digests(old)
    assert refusal(ledger, old, '"back"')


def test_keep_does_not_cover_the_finally_of_the_resumed_run(ledger):
    old = fail_at(ledger, "health", DEPLOY)
    notes.failures["health"] = 1
    assert refusal(ledger, resume(ledger, old, keep=True), '"back"')
