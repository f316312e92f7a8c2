"""Ctrl-C reaches a step's programs as INT, wherever they run."""

import asyncio
import json
import signal
import subprocess
import sys
import time

import pytest
from tests.servers.driving import interfere, workflow
from tests.support.cli import start_fst, wait_until
from tests.support.processes import processes_in
from tests.support.trainer import TRAINER

TRAIN = [sys.executable, "-c", TRAINER, "."]
TRAPS = "trap 'echo INT' INT; trap 'echo TERM; exit' TERM; touch training; while :; do sleep 0.02; done"


def in_shell(script, *args):
    return {"action": "std:exec", "with": {"argv": ["sh", "-c", script, "sh", *args]}}


def signalled(fst, step, number):
    """What the step printed."""
    host = start_fst("run", workflow(fst, step), "--json", cwd=fst.root)
    wait_until((fst.root / "training").exists)
    host.send_signal(number)
    result = json.loads(host.communicate(timeout=60)[0])
    assert (result["status"], processes_in(fst.root)) == ("cancelled", [])
    with open(f"{result['runDir']}/events.jsonl") as lines:
        return "".join(
            event["message"] for event in map(json.loads, lines) if event.get("stream") == "stdout"
        )


@pytest.mark.parametrize("script", ['exec "$@"', '"$@"; echo next', 'sleep 300 & setsid "$@" | cat'])
def test_ctrl_c_lets_python_save_its_checkpoint_and_waits_for_nothing_else(fst, script):
    fst.write("fishtools.yaml", "timeouts: { grace: 1000 }")
    assert signalled(fst, in_shell(script, *TRAIN), signal.SIGINT) == ""
    assert (fst.root / "checkpoint").exists()


@pytest.mark.parametrize(("number", "heard"), [(signal.SIGINT, "INT\nTERM\n"), (signal.SIGTERM, "TERM\n")])
def test_term_follows_an_unheeded_int_and_is_itself_passed_on_as_term(fst, number, heard):
    fst.write("fishtools.yaml", "timeouts: { grace: 4 }")
    assert signalled(fst, in_shell(TRAPS), number) == heard


def test_stopping_a_run_in_a_workbench_is_an_interrupt(fst):
    async def stop(app):
        run = await app.start(workflow(fst, in_shell('"$@"', *TRAIN)))
        await asyncio.to_thread(wait_until, (fst.root / "training").exists)
        app.watching.stop(run.id)
        await run.wait()

    # Tests that were started in the background ignore INT, and so would their programs.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        fst.wait(stop)
    finally:
        signal.signal(signal.SIGINT, inherited)
    assert (fst.root / "checkpoint").exists()


def test_cancel_from_code_sends_term(fst):
    name = workflow(fst, in_shell(TRAPS))
    result = interfere(fst, name, (fst.root / "training").exists, lambda run: run.cancel())
    assert [event["message"] for event in fst.events(result, "log") if event["stream"] == "stdout"] == [
        "TERM\n"
    ]


def test_ctrl_c_in_a_python_program_that_runs_a_workflow_is_passed_on(fst):
    code = f"""
import asyncio, fishtools, signal
signal.signal(signal.SIGINT, signal.default_int_handler)
async def main():
    async with fishtools.open_project(".") as app:
        await app.call("std:exec", {{"argv": {TRAIN!r}}})
asyncio.run(main())
"""
    with subprocess.Popen([sys.executable, "-c", code], cwd=fst.root, stderr=subprocess.DEVNULL) as host:
        wait_until((fst.root / "training").exists)
        host.send_signal(signal.SIGINT)
    assert (fst.root / "checkpoint").exists()


@pytest.mark.anyio
async def test_interrupt_leaves_no_descendant_and_takes_one_grace_period(new_run, family):
    run = new_run(grace=2)
    call = asyncio.create_task(run.sh("trap : INT\n" + family.background + "while :; do sleep 1; done"))
    await family.complete()
    run.interrupted, began = True, time.monotonic()
    call.cancel()
    await asyncio.wait([call])
    assert family.alive() == []
    assert 2 <= time.monotonic() - began < 3.6
