"""A plugin sees the same Python whichever host runs it, and whatever ran before it."""

import json
import os
import signal
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import psutil
import pytest
from tests.support.cli import fst_process, start_fst, wait_until
from tests.support.open_files import LEAVES_FILES_OPEN, are_flushed, lost_in
from tests.support.workflows import write_workflow

from fishtools_sdk import Plugin
from fishtools_sdk._errors import DeclarationError

ARITHMETIC = """
    import asyncio, decimal
    from typing import Annotated
    from fishtools_sdk import Plugin, Schema
    plugin = Plugin("sums")

    @plugin.action(instant={instant})
    {kind} coarse(by: Annotated[float, Schema(multipleOf=0.5)]) -> None:
        decimal.getcontext().prec = 2

    @plugin.action(instant={instant})
    {kind} divide() -> dict[str, str]:
        return {{"result": str(decimal.Decimal(12345) / 1)}}
"""
LEAKS = """
import resource
from fishtools_sdk import Plugin

plugin, held = Plugin("leak"), []

@plugin.action
async def all() -> None:
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))
    while True:
        held.append(open(__file__))
"""
LIBRARIES = """
    import sys
    from pathlib import Path
    from fishtools_sdk import Plugin
    plugin = Plugin("libraries")

    @plugin.action
    async def look(settings: Path) -> dict[str, object]:
        import structlog
        from dependency_injector import providers

        config = providers.Configuration()
        config.from_yaml(settings)
        return {
            "port": config.port(),
            "rich": structlog.dev.default_exception_formatter is structlog.dev.rich_traceback,
            "hidden": [name for name in ("rich", "greenlet", "yaml") if sys.modules.get(name, "") is None],
        }
"""


@pytest.mark.parametrize(("kind", "instant"), [("async def", False), ("def", False), ("def", True)])
def test_decimal_context_of_one_call_does_not_reach_the_next(fst, kind, instant):
    fst.add(fst.write("sums.py", ARITHMETIC.format(kind=kind, instant=instant)))
    # The engine checks `multipleOf` with decimals, so it has a context before the first call.
    steps = "inputs: { type: object, properties: { by: { type: number } }, required: [by] }\n"
    steps += "steps: [{ sums:coarse: { by: { $ref: inputs.by } } }, { id: b, action: sums:divide }]"
    write_workflow(fst, steps + "\noutputs: { result: { $ref: steps.b.output.result } }")
    assert fst.run("main", {"by": 1.5}).output == {"result": "12345"}


def test_decimal_context_of_one_provider_does_not_reach_the_next(fst):
    source = """
        import decimal
        from typing import Annotated
        from fishtools_sdk import Inject, Plugin, Schema
        plugin = Plugin("p")

        @plugin.provides("p.coarse", scope="run")
        async def coarse():
            decimal.getcontext().prec = 2
            yield None

        @plugin.provides("p.quotient", scope="step")
        async def quotient(_: Annotated[None, Inject("p.coarse")]):
            yield str(decimal.Decimal(12345) / 1)

        @plugin.action
        async def divide(
            by: Annotated[float, Schema(multipleOf=0.5)], result: Annotated[str, Inject("p.quotient")]
        ) -> dict[str, str]:
            return {"result": result}
    """
    fst.add(fst.write("p.py", source))
    assert fst.call("p:divide", {"by": 1.5}).output == {"result": "12345"}


def test_instant_action_must_be_a_plain_def():
    async def waits(): ...

    with pytest.raises(DeclarationError, match="plain def"):
        Plugin("p").action(instant=True)(waits)


def test_plugin_gets_the_same_whole_libraries_under_fst_and_under_open_project(fst):
    fst.add(fst.write("libraries.py", LIBRARIES))
    settings = fst.write("settings.yaml", "port: 80")
    whole = {"port": 80, "rich": True, "hidden": []}
    assert fst.call("libraries:look", {"settings": str(settings)}).output == whole
    done = fst_process("call", "libraries:look", "-i", f"settings={settings}", "--json", cwd=fst.root)
    assert json.loads(done.stdout)["output"] == whole


def test_exit_handlers_and_threads_of_whoever_starts_fst_run_though_it_has_imported_no_plugin_of_theirs(fst):
    script = """
import atexit, threading
atexit.register(print, "handler")
threading.Thread(target=lambda: (threading.main_thread().join(), print("thread"))).start()
from fishtools.cli.startup import main
main()
"""
    command = [sys.executable, "-c", script, "plugin", "show", "absent"]
    variables = os.environ | {"PYTHONUNBUFFERED": ""}
    done = subprocess.run(command, cwd=fst.root, env=variables, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (2, "thread\nhandler\n")


def test_files_that_a_plugin_leaves_open_are_flushed_when_fst_ends(fst):
    fst.add(fst.write("audit.py", LEAVES_FILES_OPEN))
    assert fst_process("call", "audit:note", "-i", f"folder={fst.root}", cwd=fst.root).returncode == 0
    assert lost_in(fst.root) == []


def test_forks_of_a_plugin_end_on_a_signal_and_write_nothing_again(fst):
    fst.add(fst.write("audit.py", LEAVES_FILES_OPEN))
    done = fst_process("call", "audit:fork", "-i", f"folder={fst.root}", "--json", cwd=fst.root)
    assert json.loads(done.stdout)["output"] == {"codes": [-signal.SIGTERM] * 20}
    assert (fst.root / "global").read_text() == "once"


def test_what_forks_print_is_shown_and_leaves_the_record_whole(fst):
    fst.add(fst.write("audit.py", LEAVES_FILES_OPEN))
    done = fst_process("call", "audit:keep_pool", "--json", cwd=fst.root)
    assert (done.returncode, done.stderr.count("x")) == (0, 2000)
    lines = Path(json.loads(done.stdout)["runDir"], "events.jsonl").read_text().splitlines()
    assert [json.loads(line)["seq"] for line in lines] == list(range(1, len(lines) + 1))


def test_secret_of_a_run_is_masked_in_what_a_plugin_prints_at_exit(fst):
    fst.add(fst.write("audit.py", LEAVES_FILES_OPEN))
    done = fst_process("call", "audit:tell_late", "-i", "token=tk-93kf82hs7zz", cwd=fst.root)
    assert "print ***" in done.stderr and "write ***" in done.stderr
    assert "tk-93" not in done.stdout + done.stderr


def test_exit_handler_may_wait_for_every_thread(fst):
    fst.add(fst.write("audit.py", LEAVES_FILES_OPEN))
    assert fst_process("call", "audit:join_all_at_exit", cwd=fst.root).returncode == 0


def test_file_that_a_plugin_leaves_open_is_flushed_when_its_code_is_swapped(fst):
    fst.add(source := fst.write("audit.py", LEAVES_FILES_OPEN))
    fst.call("audit:write", {"folder": str(fst.root)})
    assert "global" in lost_in(fst.root)
    source.write_text(LEAVES_FILES_OPEN + "# edited")
    fst.call("std:set", {"value": 1})
    assert are_flushed(fst.root)


@pytest.mark.parametrize("action", ["never_end", "block_at_exit", "block_in_c_at_exit"])
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_signal_flushes_files_and_ends_fst_while_it_waits_for_a_plugin_at_exit(fst, action, number):
    fst.add(fst.write("audit.py", LEAVES_FILES_OPEN))
    process = start_fst("call", f"audit:{action}", "-i", f"folder={fst.root}", cwd=fst.root)
    with process, ExitStack() as stack:
        stack.callback(process.kill)
        wait_until((fst.root / "blocking").exists)
        wait_until(lambda: psutil.Process(process.pid).status() == psutil.STATUS_SLEEPING)
        process.send_signal(number)
        assert process.wait(30) == (128 + number if action == "block_in_c_at_exit" else -number)
    assert are_flushed(fst.root)


@pytest.mark.parametrize(
    "steps",
    [
        "{leak:all: {}}",
        "{std:set: 1, undo: [{id: undone, std:print: undone}]}, {leak:all: {}}",
        "{std:set: 1, undo: [{id: undone, std:print: undone}]}, {foreach: [1, 2], leak:all: {}}",
        "{foreach: [1], steps: [{std:set: 1, undo: [{id: undone, std:print: x}]}, {foreach: [1, 2], leak:all: {}}]}",
    ],
)
def test_clean_up_runs_and_the_failure_is_told_when_a_plugin_has_used_up_the_descriptors(fst, steps):
    fst.add(fst.write("leak.py", LEAKS))
    fst.write("workflows/main.yaml", f"steps: [{steps}]\nfinally: [{{id: bye, std:print: bye}}]")
    for _ in ("cold", "warm"):
        result = json.loads(fst_process("run", "main", "--json", cwd=fst.root).stdout)
        assert "Too many open files" in result["error"]["message"]
        assert (result["error"]["action"], result["otherErrors"]) == ("leak:all", [])
        ends = {step["callPath"].rpartition("/")[2]: step["status"] for step in result["steps"]}
        assert (ends["all.1"], ends["bye"]) == ("failed", "succeeded")
        assert ends.get("undone") == ("succeeded" if "undo" in steps else None)


@pytest.mark.parametrize("action", ["block", "block_in_c"])
def test_file_that_a_blocking_plugin_leaves_open_is_flushed_however_many_signals_come(fst, action):
    fst.add(fst.write("audit.py", LEAVES_FILES_OPEN))
    process = start_fst("call", f"audit:{action}", "-i", f"folder={fst.root}", cwd=fst.root)
    with process, ExitStack() as stack:
        stack.callback(process.kill)
        wait_until((fst.root / "blocking").exists)
        wait_until(lambda: process.terminate() or process.poll() is not None)
    assert process.returncode == 130
    assert are_flushed(fst.root)


def test_run_that_only_starts_programs_does_not_wait_for_the_containers_import(fst):
    source = """
        import sys
        from fishtools_sdk import Plugin, Step
        plugin = Plugin("p")

        @plugin.action
        async def start(step: Step) -> dict[str, bool]:
            await step.run_process([sys.executable, "-c", ""])
            return {"imported": "dependency_injector" in sys.modules}
    """
    fst.add(fst.write("p.py", source))
    done = fst_process("call", "p:start", "--json", cwd=fst.root)
    assert json.loads(done.stdout)["output"] == {"imported": False}
