"""The workbench in a real terminal."""

from contextlib import suppress

import psutil
import pytest
from tests.support.cli import fst_json, wait_until
from tests.support.open_files import LEAVES_FILES_OPEN, lost_in
from tests.support.own_processes import TOKEN, add_to
from tests.support.terminal import needs_tmux, terminal_in

pytestmark = needs_tmux

RUDE = """
import os
import time

from fishtools_sdk import Plugin

plugin = Plugin("rude", version="1.0.0")


@plugin.action
def scribble() -> None:
    for descriptor in (1, 2):
        os.write(descriptor, b"\\x1b[2J\\x1b[HWRECKED")
    os.system("echo WRECKED")


@plugin.action
async def block() -> None:
    file = open("blocking", "w")
    file.write("noted")
    time.sleep(60)
"""
SLOW = 'steps: [{id: wait, action: "std:sleep", with: {seconds: 600}}]'


@pytest.fixture
def terminal(folder):
    with terminal_in(folder.root) as terminal:
        yield terminal


def add_rude_plugin(folder):
    (folder.root / "rude.py").write_text(RUDE)
    (folder.root / "fishtools.yaml").write_text("plugins: {rude: {path: rude.py}}\n")


def test_a_workflow_built_in_one_burst_of_keys_gives_the_same_result_from_the_command_line(folder, terminal):
    terminal.open()
    terminal.keys(
        *("/new demo", "Enter"),
        *("a", "std:set", "Enter", "Enter", "你好 there", "Enter", "Left"),
        *("a", "std:set", "Enter", "Enter", "set.output.value", "Enter", "Left"),
        *("Home", "Enter", "Down", "a", "said", "Enter", "set2.output.value", "Enter"),
        *("r",),
    )
    terminal.sees("demo succeeded")
    terminal.keys("2")
    terminal.sees("said: 你好 there")
    terminal.keys("C-c")
    terminal.assert_restored(0)
    assert fst_json("logs", "last", cwd=folder.root)["output"] == {"said": "你好 there"}
    assert fst_json("run", "demo", cwd=folder.root)["output"] == {"said": "你好 there"}


def test_writing_to_descriptors_wrecks_nothing_and_sigterm_cancels_runs(folder, terminal):
    add_rude_plugin(folder)
    folder.workflow("slow", SLOW)
    terminal.open()
    terminal.keys("/run rude:scribble", "Enter")
    terminal.sees("rude:scribble succeeded")
    assert "WRECKED" not in terminal.screen
    assert terminal.screen.startswith("Fishtools")
    terminal.keys("/run slow", "Enter")
    terminal.sees("running wait")
    terminal.process.terminate()
    terminal.assert_restored(130)
    assert fst_json("logs", "last", cwd=folder.root)["status"] == "cancelled"


def test_losing_the_terminal_cancels_runs_and_ends_the_process(folder, terminal):
    folder.workflow("slow", SLOW)
    terminal.open()
    terminal.keys("/run slow", "Enter")
    terminal.sees("running wait")
    terminal.tmux("kill-server")
    wait_until(
        lambda: not terminal.process.is_running() or terminal.process.status() == psutil.STATUS_ZOMBIE, 30
    )
    assert fst_json("logs", "last", cwd=folder.root)["status"] == "cancelled"


def test_the_terminal_is_restored_even_when_a_plugin_blocks_the_loop(folder, terminal):
    add_rude_plugin(folder)
    terminal.open()
    terminal.keys("/run rude:block", "Enter")
    wait_until((folder.root / "blocking").exists)
    while "exit" not in terminal.screen:
        with suppress(psutil.NoSuchProcess):
            terminal.process.terminate()
    terminal.assert_restored(130)
    assert (folder.root / "blocking").read_text() == "noted"


def test_what_a_plugin_has_left_is_finalized_when_the_workbench_is_left(folder, terminal):
    (folder.root / "audit.py").write_text(LEAVES_FILES_OPEN)
    (folder.root / "fishtools.yaml").write_text("plugins: {audit: {path: audit.py}}\n")
    terminal.open()
    terminal.keys(f"/run audit:note folder={folder.root}", "Enter")
    terminal.sees("audit:note succeeded")
    terminal.keys("C-c")
    terminal.assert_restored(0)
    assert lost_in(folder.root) == []


def run_and_leave(terminal, action):
    terminal.open()
    terminal.keys(f"/run {action} token={TOKEN}", "Enter")
    terminal.sees(f"{action} succeeded")
    terminal.keys("C-c")


def test_secret_of_a_run_is_masked_in_what_a_plugin_prints_after_the_workbench_is_left(folder, terminal):
    (folder.root / "audit.py").write_text(LEAVES_FILES_OPEN)
    (folder.root / "fishtools.yaml").write_text("plugins: {audit: {path: audit.py}}\n")
    run_and_leave(terminal, "audit:tell_late")
    terminal.assert_restored(0)
    terminal.sees("print ***")
    terminal.sees("write ***")
    assert "tk-93" not in terminal.screen


def test_secret_is_masked_for_a_thread_that_is_writing_as_the_workbench_is_left(folder, terminal):
    add_to(folder.root)
    run_and_leave(terminal, "own:beat")
    terminal.assert_restored(0)
    whole = terminal.tmux("capture-pane", "-p", "-S", "-")
    assert "beat ***" in whole and "tk-93" not in whole


def test_what_a_plugin_has_buffered_is_shown_after_the_workbench_is_left(folder, terminal):
    add_to(folder.root)
    run_and_leave(terminal, "own:keep_back")
    terminal.sees("buffered ***")
