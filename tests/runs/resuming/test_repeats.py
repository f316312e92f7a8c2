import asyncio

from tests.support import notes
from tests.support.cli import start_fst
from tests.support.resuming import cut_after, cut_at, fail_at, refusal, resume
from tests.support.workflows import run

PAY = (
    "steps: [{ id: a, action: ledger:look }, { id: b, action: ledger:look }, { id: pay, action: ledger:pay }]"
)


def test_run_is_resumed_once_unless_again_is_given(ledger):
    old = fail_at(ledger, "b", PAY)
    first = resume(ledger, old)
    assert refusal(ledger, old, f"already resumed as {first.run_id}, which succeeded") == ["--again"]
    assert notes.calls.count("pay") == 1
    resume(ledger, old, again=True)
    assert notes.calls.count("pay") == 2


def test_refusal_leads_to_the_last_run_of_a_chain(ledger):
    old = last = fail_at(ledger, "b", PAY)
    for _ in range(2):
        notes.failures["b"] = 1
        last = resume(ledger, last)
    assert refusal(ledger, old, f"To go on from there, resume {last.run_id}")


def test_of_resumes_at_once_in_one_host_only_one_runs(ledger):
    old = fail_at(ledger, "b", PAY)

    async def together(app):
        return await asyncio.gather(*(app.resume(old.run_id) for _ in range(4)), return_exceptions=True)

    results = ledger.wait(together)
    (first,) = (result for result in results if not isinstance(result, Exception))
    assert all(first.run_id in str(result) for result in results if result is not first)
    assert notes.calls.count("pay") == 1


def test_of_resumes_at_once_in_several_processes_only_one_runs(fst):
    old = run(fst, "steps: [{ id: a, action: std:read_file, with: { path: gate } }]")
    fst.write("gate", "")
    processes = [start_fst("resume", old.run_id, cwd=fst.root) for _ in range(3)]
    assert sum("already resumed" in process.communicate()[1] for process in processes) == 2
    assert sorted(process.returncode for process in processes) == [0, 2, 2]


def test_resume_that_died_before_it_began_does_not_count(ledger):
    old = fail_at(ledger, "b", PAY)
    cut_after(resume(ledger, old), 2)
    assert resume(ledger, old).status == "succeeded"


def test_resumed_run_names_the_steps_that_were_cut_midway(ledger):
    old = run(ledger, PAY)
    cut_at(ledger, old, "step.started", "pay")
    started, warning, *_ = ledger.events(resume(ledger, old))
    assert started["cutSteps"] == ["pay"]
    assert (warning["audience"], warning["message"].rpartition(": ")[2]) == ("user", "pay")
