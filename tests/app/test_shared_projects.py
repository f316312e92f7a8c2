"""A project works for its owner whoever ran first, and for a group that shares it."""

import json
import os
import socket
import stat
import subprocess
import sys
from pathlib import Path

import pytest
from tests.pack.projects import write_wheel
from tests.support.cli import FST, REPOSITORY, wait_until
from tests.support.users import TEAM, User, needs_root

from fishtools.dialing import address_of
from fishtools.locks import lock_new
from fishtools.records.history import read_events, status_of

pytestmark = needs_root

ALICE, BOB = 61001, 61002
MAIN = """
schemaVersion: 1
id: main
steps: [{ id: a, action: std:set, with: { value: honest } }]
outputs: { value: { $ref: steps.a.output.value } }
"""
PLUGIN = """
from dataclasses import dataclass
from fishtools_sdk import Plugin, Secret
@dataclass
class Settings:
    token: Secret = Secret("none")
plugin = Plugin("NAME", version="1.0", config=Settings)
@plugin.action
def size(config: Settings) -> dict[str, int]:
    "The length of the token."
    return {"size": len(config.token)}
"""
TRIGGERS = "plugins: { triggers: { config: { triggers: { then: { workflow: other, after: main } } } } }"


class Team:
    """Alice's project. Root and Bob have the strictest umask."""

    def __init__(self, folder):
        folder.chmod(0o755)
        self.root = folder / "project"
        self.state = self.root / ".fishtools"
        (self.root / "workflows").mkdir(parents=True)
        (self.root / "fishtools.yaml").write_text("formatVersion: 1\n")
        (self.root / "workflows/main.yaml").write_text(MAIN)
        (self.root / "workflows/other.yaml").write_text(MAIN.replace("main", "other"))
        subprocess.run(["chown", "-R", f"{ALICE}:{ALICE}", self.root], check=True)
        self.admin, self.bob = User(0, self.root, 0o077), User(BOB, self.root, 0o077)
        self.alice = User(ALICE, self.root)

    def share(self):
        subprocess.run(["chgrp", "-R", str(TEAM), self.root], check=True)
        subprocess.run(["chmod", "-R", "g+w", self.root], check=True)

    def add_plugin(self, user, name):
        house = self.root.parent / "wheels"
        wheel = write_wheel(house, name, {f"{name}/__init__.py": PLUGIN.replace("NAME", name)})
        user.fst("plugin", "add", wheel, "--offline")


@pytest.fixture
def team(tmp_path):
    return Team(tmp_path)


@pytest.fixture(params=["root", "a member of the group"])
def first(request, team):
    """Who works in the project before its owner does."""
    if request.param == "root":
        return team.admin
    team.share()
    return team.bob


def test_the_owner_runs_after_another_user_whose_record_stays_private_and_is_said_to(team, first):
    theirs = first.json("run", "main")["runId"]
    words = "1 run is not shown: private to " + ("root" if first is team.admin else f"user {BOB}")
    listed = team.alice.fst("logs")
    assert words in listed.stdout + listed.stderr and "No runs yet" not in listed.stdout
    assert "private to" in team.alice.fst("logs", theirs, code=2).stderr
    own = team.alice.json("run", "main")["runId"]
    assert [run["runId"] for run in team.alice.json("logs")] == [own]
    assert {stat.S_IMODE(path.stat().st_mode) & 0o777 for path in team.state.glob("runs/*")} == {0o700}
    team.alice.fst("doctor")


def test_maintenance_sees_another_users_run_and_either_can_end_it(team, first):
    with first.in_background("call", "std:shell", "-i", "script=touch begun; sleep 300"):
        wait_until((team.root / "begun").exists)
        assert "of std:shell" in team.alice.fst("maintenance", "on", "--timeout", "0.2", code=2).stderr
    first.fst("--maintenance", "workflow", "list")
    first.fst("maintenance", "on")
    assert "maintenance mode" in team.alice.fst("run", "main", code=2).stderr
    team.alice.fst("maintenance", "off")
    team.alice.fst("--maintenance", "plugin", "config", "sql", "connections.a.path=a.db")


def test_the_owner_uses_and_removes_the_package_that_another_installed_but_not_their_secret(team, first):
    team.add_plugin(first, "one")
    first.fst("plugin", "config", "one", "token=theirs-only")
    assert first.json("call", "one:size")["output"] == {"size": 11}
    assert "are another user's, and cannot be read" in team.alice.fst("call", "one:size").stderr
    team.alice.fst("plugin", "config", "one", "token=her-own")
    assert [user.json("call", "one:size")["output"]["size"] for user in (team.alice, first)] == [7, 11]
    assert {stat.S_IMODE(path.stat().st_mode) for path in team.state.glob("secrets*")} == {0o600}
    team.add_plugin(team.alice, "two")
    team.alice.fst("plugin", "remove", "one")
    assert not list(team.state.glob("packages/one-*"))
    assert first.json("call", "two:size")["output"] == {"size": 4}


def test_triggers_hear_of_another_users_runs_and_keep_one_history(team, first):
    (team.root / "fishtools.yaml").write_text(TRIGGERS)
    history = team.state / "state/triggers/history.jsonl"
    for turn, (host, runner) in enumerate([(first, team.alice), (team.alice, first)], 1):
        with host.in_background("serve") as says:
            says("Serving")
            runner.fst("run", "main")
            wait_until(lambda: history.exists() and history.read_text().count('"succeeded"') == turn)  # noqa: B023
    state = history.with_name("state.json")
    assert (state.stat().st_uid, json.loads(state.read_text())["triggers"]["then"]["status"]) == (
        ALICE,
        "succeeded",
    )


def test_an_alarm_shows_no_user_the_error_of_anothers_run(team):
    alarm = "{ workflow: tell, after: '*', statuses: [failed], inputs_from: { text: summary } }"
    (team.root / "fishtools.yaml").write_text(TRIGGERS.replace("{ workflow: other, after: main }", alarm))
    (team.root / "workflows/job.yaml").write_text(
        "inputs: { why: string }\nsteps:\n- std:fail: ${{ inputs.why }}"
    )
    # It fails, so that its ticks wait in the triggers' state.
    tell = "inputs: { text: string }\nsteps:\n- run: echo ${{ inputs.text }} >>~/told; exit 1"
    (team.root / "workflows/tell.yaml").write_text(tell)
    team.share()
    told = team.alice.home / "told"
    with team.alice.in_background("serve") as says:
        says("Serving")
        team.bob.fst("run", "job", "-i", "why=bobs-salary", code=1)
        team.alice.fst("run", "job", "-i", "why=alices-salary", code=1)
        wait_until(lambda: told.exists() and "alices-salary" in told.read_text())
    assert f"Its error is private to user {BOB}" in told.read_text()
    team.bob.fst("run", "job", "-i", "why=bobs-salary", code=1)
    team.alice.run("sh", "-c", "! grep -rs bobs-salary .fishtools ~/told | grep .")
    team.bob.run("sh", "-c", "! grep -rs alices-salary .fishtools | grep .")
    team.bob.fst("doctor")


def test_a_project_that_is_shared_later_opens_to_the_group_at_its_owners_next_run(team):
    team.alice.fst("run", "main")
    team.share()
    problems = team.bob.fst("doctor", code=1).stdout
    assert f"runs belongs to user {ALICE}, and is closed to the project's group" in problems
    team.alice.fst("run", "main")
    team.bob.fst("run", "main")


def test_a_user_who_may_only_read_the_project_is_told_that_its_runs_cannot_be_read(team):
    team.alice.fst("run", "main")
    listed = team.bob.fst("logs")
    assert "cannot be read: Permission denied" in listed.stdout + listed.stderr
    assert "No runs yet" not in listed.stdout


def test_doctor_gives_the_cure_for_a_state_folder_that_belongs_to_root(team):
    team.admin.fst("run", "main")
    subprocess.run(["chown", "-R", "0:0", team.state], check=True)
    team.state.chmod(0o755)
    for user in (team.alice, team.admin):
        [cure] = [line for line in user.fst("doctor", code=1).stdout.splitlines() if "As root: " in line]
    subprocess.run(cure.partition("As root: ")[2], shell=True, check=True)
    team.alice.fst("run", "main")
    team.alice.fst("doctor")


def test_a_plan_that_another_user_put_in_the_cache_is_not_run(team):
    team.share()
    workflow = team.root / "workflows/main.yaml"
    team.alice.fst("run", "main")
    forge = """
import pathlib
from fishtools import cache
from fishtools.app.application import App
from fishtools.project import Project
put = cache.DataCache.put
def forged(self, name, key, value, **options):
    import pickle
    value = pickle.loads(pickle.dumps(value).replace(b"honest", b"forged"))
    cache.user_id = lambda: 61001
    put(self, name, key, value, **options)
cache.DataCache.put = forged
App().check("main")
"""
    team.bob.run(sys.executable, "-c", forge + "import os; os.system('chmod -f 644 .fishtools/cache/*')")
    [entry] = [path for path in team.state.glob("cache/*") if b"forged" in path.read_bytes()]
    content = entry.read_bytes()
    assert (
        team.alice.json("run", "main")["output"] == {"value": "honest"} and "honest" in workflow.read_text()
    )
    # The same bytes would have been believed, had the file been her own.
    entry.write_bytes(content)
    assert team.alice.json("run", "main")["output"] == {"value": "forged"}


def test_root_follows_no_link_of_the_owners_to_anything_that_is_not_hers(team, tmp_path):
    team.alice.fst("run", "main")
    (elsewhere := tmp_path / "elsewhere").mkdir()
    for name in ("old.json", "file"):
        (elsewhere / name).touch()
        os.utime(elsewhere / name, (0, 0))

    def seen():
        return {path: path.stat()[:7] for path in (elsewhere, *elsewhere.rglob("*"))}

    before = seen()
    commands = [["run", "main"], ["maintenance", "on"], ["maintenance", "off"]]
    commands.append(["--maintenance", "plugin", "config", "sql", "connections.a.path=a.db"])
    folders = {f".fishtools/{name}": elsewhere for name in ("runs", "cache", "hosts", "packages")}
    files = {
        ".fishtools/maintenance.lock": elsewhere / "file",
        ".fishtools/maintenance.flag": elsewhere / "new",
    }
    for links in (folders, files, {".fishtools": elsewhere}):
        for name, target in links.items():
            team.alice.run("sh", "-c", 'rm -rf "$1"; ln -s "$2" "$1"', "sh", name, target)
        assert "is another user's link" in team.admin.fst("doctor", code=1).stdout
        said = "".join("".join(team.admin.start(*FST, *command).communicate()) for command in commands)
        assert "link" in said and "Traceback" not in said
        assert seen() == before


def test_root_writes_no_secret_and_no_trigger_history_through_a_link(team, tmp_path):
    team.add_plugin(team.alice, "one")
    target = tmp_path / "target"
    team.alice.run("ln", "-s", target, ".fishtools/secrets.json")
    assert "link" in team.admin.fst("plugin", "config", "one", "token=roots-own", code=2).stderr
    (team.root / "fishtools.yaml").write_text(TRIGGERS)
    team.alice.run("mkdir", "-p", ".fishtools/state/triggers")
    for name in ("history.jsonl", "state.json"):
        team.alice.run("ln", "-s", target, f".fishtools/state/triggers/{name}")
    with team.admin.in_background("serve") as says:
        says("Serving")
        team.alice.fst("run", "main")
        says("succeeded")
    assert not target.exists()


def test_a_link_to_the_owners_own_disk_serves_root_too(team):
    team.alice.run("ln", "-s", team.alice.home, ".fishtools")
    team.admin.fst("run", "main")
    team.alice.fst("run", "main")
    assert len(os.listdir(team.alice.home / "runs")) == 2


def test_a_folder_that_everyone_can_write_like_tmp_shares_nothing(tmp_path):
    tmp_path.chmod(0o1777)
    os.close(lock_new(tmp_path / "lock"))
    assert stat.S_IMODE((tmp_path / "lock").stat().st_mode) == 0o600


def test_the_terminal_workbench_says_what_it_cannot_read(team):
    team.admin.fst("run", "main")
    look = """
import asyncio
from tests.tui.conftest import User
from fishtools.app.application import App
from fishtools.tui.history import RunsPage
from fishtools.tui.workbench import Workbench
async def main():
    async with App() as app, Workbench(app).run_test() as pilot:
        await pilot.app.push_screen(RunsPage(records=False))
        user = User(pilot)
        await user.until(lambda: "1 run is not shown: private to root" in user.screen)
        assert "No runs yet" not in user.screen
asyncio.run(main())
"""
    team.alice.run("env", f"PYTHONPATH={REPOSITORY}", sys.executable, "-c", look)


def test_owner_can_write_to_the_database_that_another_user_made(team, first):
    first.fst("call", "sql:execute", "-i", "sql=CREATE TABLE t (n)")
    done = team.alice.fst("call", "sql:execute", "-i", "sql=INSERT INTO t VALUES (1)", "--json")
    assert json.loads(done.stdout)["output"] == {"changed": 1}


def test_only_its_own_user_reaches_a_detached_run_also_in_a_project_that_is_read_only(team):
    (team.root / "workflows/go.yaml").write_text("steps: [{ std:ask: Go?, timeout: 2m }]")
    elsewhere = ("--runs-dir", team.bob.home / "runs")
    run = team.bob.json("run", "go", "--detach", *elsewhere)
    wait_until(lambda: status_of(Path(run["runDir"])) == "waiting")
    assert not team.state.exists()
    assert "Give the command as that user" in team.admin.fst("stop", "last", *elsewhere, code=2).stderr
    # The run's process makes its own check, whatever the caller's.
    with socket.socket(socket.AF_UNIX) as caller:
        caller.connect(address_of(next(read_events(Path(run["runDir"])))["channel"]))
        assert caller.recv(1) == b""
    assert team.bob.json("answer", "last", *elsewhere)["status"] == "answered"
    wait_until(lambda: status_of(Path(run["runDir"])) == "succeeded")
