"""One job from start to end, through each interface in turn."""

import json
import re
import shutil
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect
from tests.pack.rooms import CleanRoom, require
from tests.servers.sshd import Sshd, needs_sshd
from tests.support.cli import fst_json, fst_process, start_fst, wait_until
from tests.support.page import add, browser, choose, field, name_it, pick, press, row, select, type_in
from tests.support.terminal import needs_tmux, terminal_in

from fishtools.pack.archive import unpack
from fishtools.pack.targets import LINUX

__all__ = ["browser"]

LEDGER = '''
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Annotated, TextIO

from fishtools_sdk import Inject, Plugin

plugin = Plugin("ledger", version="VERSION")


@plugin.provides("ledger.book")
async def book() -> AsyncIterator[TextIO]:
    with Path("ledger.txt").open("a", buffering=1) as file:
        print("opened", plugin.version, file=file)
        yield file
        print("closed", plugin.version, file=file)


@plugin.action
async def note(text: str, book: Annotated[TextIO, Inject("ledger.book")]) -> None:
    """Write a line in the ledger."""
    print(text, file=book)
'''
SURVEY = """
import glob, json, os, sys

shards = sorted(glob.glob("*.shard"))
with open(os.environ["FISHTOOLS_RESULT"], "w") as file:
    json.dump({"count": len(shards), "shards": shards, "python": sys.executable}, file)
"""
SHARDS = ["a.shard", "b.shard", "c.shard"]


def write_shards(folder):
    for name in SHARDS:
        (folder / name).write_text(f"rows of {name}")


def outputs(result):
    return {step["callPath"]: step["output"] for step in result["steps"]}


def assert_fanned_out(result):
    assert [call["stdout"] for call in outputs(result)["branch/exec"]] == [
        f"rows of {name}" for name in SHARDS
    ]


def connection_to(server, **files):
    return [f"connections.default.{name}={value}" for name, value in (server.connection | files).items()]


@pytest.fixture
def server(tmp_path):
    with Sshd(tmp_path / "server") as server:
        write_shards(server.home)
        yield server


@pytest.fixture
def project(tmp_path):
    assert fst_process("init", "ops", cwd=tmp_path).returncode == 0
    root = tmp_path.resolve() / "ops"
    (root / "workflows/survey.py").write_text(SURVEY)
    write_shards(root)
    return root


@pytest.fixture
def page(browser, project):
    """The page of an `fst web` that stays up throughout."""
    with start_fst("web", "--port", "0", cwd=project, stderr=None) as host:
        try:
            with browser.new_context(viewport={"width": 1366, "height": 768}) as context:
                page = context.new_page()
                page.goto(re.search(r"http\S+", host.stdout.readline())[0])
                yield page
        finally:
            host.terminate()


def add_plugins(project, server):
    (project / "plugins/ledger.py").write_text(LEDGER.replace("VERSION", "1.0"))
    fst_json("plugin", "add", "plugins/ledger.py", cwd=project)
    fst_json("plugin", "add", "ssh", cwd=project)
    fst_json("plugin", "config", "ssh", *connection_to(server), cwd=project)


def build_in_the_browser(page):
    press(page, "New workflow")
    name_it(page, "rollout", "Create")
    add(page, "environment:check", "check")
    press(page, "Set up: python")
    type_in(page, "with.python.version", ">=3.11")
    type_in(page, "with.python.interpreter", sys.executable)
    pick(page, "with.python.interpreter", "Ask for it at the start")

    add(page, "std:python", "python")
    pick(page, "with.interpreter", "steps.check.output.python.executable")
    pick(page, "with.script", "./survey.py")

    add(page, "branch", "branch")
    pick(page, "branch.condition", "steps.python.output.result.…")
    name_it(page, "count")
    pick(page, "branch.condition.op", "is more than")
    type_in(page, "branch.condition.right", "0")
    select(page, "branch/else")
    add(page, "stop", "stop")
    type_in(page, "stop.reason", "There are no shards")

    select(page, "branch/then")
    add(page, "ssh:exec", "exec")
    press(page, "Set up: For each")
    field(page, "foreach.items").get_by_label("Pick for").first.click()
    page.get_by_role("dialog").get_by_role("combobox").fill("steps.python.output.result.shards")
    choose(page, "steps.python.output.result.shards")
    type_in(page, "foreach.concurrency", "3")
    type_in(page, "with.cwd", "~/")
    press(page, "Add: argv")
    type_in(page, "with.argv.0", "cat")
    press(page, "Add: argv")
    pick(page, "with.argv.1", "item")


def run_in_the_browser(page, project):
    def results():
        return set(project.glob(".fishtools/runs/*/result.json"))

    earlier = results()
    press(page, "Run")
    press(page, "Start")
    (file,) = wait_until(lambda: results() - earlier)
    expect(row(page, "")).to_have_attribute("data-status", "succeeded")
    return json.loads(file.read_bytes())


def edit_in_the_terminal(project):
    with terminal_in(project) as terminal:
        terminal.open()
        terminal.keys("/steps rollout", "Enter", *["Down"] * 4, "a", "ledger:note", "Enter")
        terminal.keys("Enter", "Rolled out", "Enter", "Left", "s")
        terminal.sees("Saved workflows/rollout.yaml")
        terminal.keys("C-c")
        terminal.assert_restored(0)


def break_and_resume(page, project, server):
    (server.home / "b.shard").unlink()
    failed = fst_json("run", "rollout", cwd=project, code=1)
    assert failed["error"]["callPath"] == "branch/exec[1]"
    assert "b.shard: No such file" in fst_process("logs", "last", cwd=project).stdout
    editor = page.url
    page.goto(f"{editor.partition('#')[0]}#/runs/{failed['runId']}")
    expect(page.locator(".notice.error").get_by_text("b.shard: No such file").first).to_be_visible()
    page.goto(editor)

    write_shards(server.home)
    resumed = fst_json("resume", "last", cwd=project)
    assert_fanned_out(resumed)
    assert outputs(resumed)["check"]["checked_at"] == outputs(failed)["check"]["checked_at"]


def swap_under_the_live_host(page, project):
    ledger = project / "ledger.txt"
    ledger.unlink()
    page.reload()
    expect(row(page, "note")).to_be_visible()
    run_in_the_browser(page, project)
    (project / "plugins/ledger2.py").write_text(LEDGER.replace("VERSION", "2.0"))
    refused = fst_process("plugin", "add", "plugins/ledger2.py", cwd=project)
    assert (refused.returncode, "--maintenance" in refused.stderr) == (2, True)
    fst_json("--maintenance", "plugin", "add", "plugins/ledger2.py", cwd=project)
    page.reload()
    run_in_the_browser(page, project)
    assert ledger.read_text() == "opened 1.0\nRolled out\nclosed 1.0\nopened 2.0\nRolled out\n"


class RoomWithLoopback(CleanRoom):
    """It can reach the test's server."""

    def command(self, *argv, **options):
        bwrap, unshare, *rest = super().command(*argv, **options)
        return [bwrap, unshare, "--share-net", *rest]


def run_in_the_clean_room(project, server, folder):
    unpack(Path(fst_json("pack", "rollout", "--no-web", cwd=project)["archive"]), folder)
    room = CleanRoom(*folder.iterdir(), folder / "home")
    unfit = room.json("run", "rollout", code=1)
    assert unfit["error"]["callPath"] == "check"

    # The room has no other Python.
    interpreter = ("-i", f"interpreter={room.PLACE}/runtime/bin/python3")
    assert room.json("run", "rollout", *interpreter)["reason"] == "There are no shards"

    write_shards(room.home)
    for file in (server.key, server.known_hosts):
        shutil.copy(file, room.home)
    room.json("plugin", "config", "ssh", *connection_to(server, key="client_key", known_hosts="known_hosts"))
    assert_fanned_out(RoomWithLoopback(room.bundle, room.home).json("run", "rollout", *interpreter))
    assert (room.home / "ledger.txt").read_text() == "opened 2.0\nRolled out\nclosed 2.0\n"


@needs_sshd
@needs_tmux
@pytest.mark.skipif(not LINUX.runs_here(), reason="the bundle is run on x86-64 Linux")
@pytest.mark.timeout(600)
def test_a_job_is_built_edited_broken_resumed_swapped_packed_and_run_elsewhere(
    project, server, page, tmp_path
):
    require("bwrap")
    add_plugins(project, server)
    build_in_the_browser(page)
    first = run_in_the_browser(page, project)
    assert_fanned_out(first)
    assert outputs(first)["python"]["result"]["python"] == sys.executable
    assert server.logins == 1

    edit_in_the_terminal(project)
    break_and_resume(page, project, server)
    swap_under_the_live_host(page, project)
    run_in_the_clean_room(project, server, tmp_path / "elsewhere")
