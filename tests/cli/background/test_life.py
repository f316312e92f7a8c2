"""How the background host starts and ends, and what reaches it meanwhile."""

import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import urllib.request
from pathlib import Path

import psutil
from tests.support.cli import fst_json, fst_process, start_fst, wait_until
from tests.support.hosting import Host, only_alone
from tests.support.open_files import LEAVES_FILES_OPEN, are_flushed, lost_in

from fishtools.cli.background import channel_of
from fishtools.locks import is_locked

# These tests start and end hosts themselves.
pytestmark = only_alone


def meeting(probed):
    """A run that goes on until someone else is "here"."""
    client = start_fst("call", "probe:meet", "-i", "name=a", "-i", "company=2", cwd=probed.root)
    wait_until(lambda: "here a" in probed.journal)
    return client


def join(probed):
    with (probed.root / "journal.txt").open("a") as file:
        print("here b", file=file)


def test_nothing_starts_a_host_unasked_and_stop_waits_for_its_runs(probed):
    probed.look()
    assert fst_json("host", "status", cwd=probed.root) == {"running": False}
    host = probed.start()
    assert "running already" in fst_process("host", "start", cwd=probed.root).stdout
    client = meeting(probed)
    status = fst_json("host", "status", cwd=probed.root)
    assert (status["pid"], status["services"], len(status["runs"])) == (host.pid, ["probe.model"], 1)
    stopping = start_fst("host", "stop", cwd=probed.root)
    assert "Waiting for" in stopping.stderr.readline()
    join(probed)
    assert "Stopped" in stopping.communicate()[0] and host.has_ended
    client.communicate()
    assert (client.returncode, probed.journal[-1]) == (0, "disposed")


def test_forced_stop_cancels_the_runs(probed, host):
    client = meeting(probed)
    assert "Stopped" in fst_process("host", "stop", "--force", cwd=probed.root).stdout
    client.communicate()
    assert (client.returncode, host.has_ended) == (130, True)


def test_forced_stop_of_a_blocked_host_flushes_its_plugins_files(fst):
    fst.write("fishtools.yaml", "timeouts: {grace: 0, serviceDispose: 0}")
    fst.add(fst.write("audit.py", LEAVES_FILES_OPEN))
    fst.close()
    fst_process("host", "start", cwd=fst.root)
    client = start_fst("call", "audit:block", "-i", f"folder={fst.root}", cwd=fst.root)
    try:
        wait_until((fst.root / "blocking").exists)
    finally:
        told = fst_process("host", "stop", "--force", cwd=fst.root).stdout
    client.communicate()
    assert "Killed" in told and are_flushed(fst.root)


def test_host_ends_when_it_is_idle_or_its_project_has_gone(probed):
    assert "not a duration" in fst_process("host", "start", "--idle", "soon", cwd=probed.root).stderr
    idle = probed.start("--idle", "1s")
    wait_until(lambda: idle.has_ended)
    host = probed.start()
    shutil.rmtree(probed.root)
    wait_until(lambda: host.has_ended)


def test_run_whose_host_is_killed_is_not_made_again_and_the_next_is_made_locally(probed, host):
    client = meeting(probed)
    host.kill()
    assert "background host ended during the run" in client.communicate()[1] and client.returncode == 1
    assert channel_of(probed.root) and probed.look()["pid"] != host.pid
    assert probed.statuses() == ["succeeded", "interrupted"] and probed.journal.count("here a") == 1
    assert probed.start().pid == probed.look()["pid"]


def test_frozen_host_fails_no_command_and_does_not_make_its_run_later(probed, host):
    host.process.suspend()
    assert probed.look()["pid"] != host.pid
    host.process.resume()
    assert probed.look()["pid"] == host.pid
    assert probed.statuses() == ["succeeded"] * 2


def test_host_of_another_version_fails_no_command_and_catches_up(probed, tmp_path):
    (site := tmp_path / "site-packages").mkdir()
    env = {"PYTHONPATH": str(site)}
    probed.hosts.append(host := Host(probed.root, os.environ | env))
    old = channel_of(probed.root)
    (site / "newly_installed.py").touch()
    assert probed.look(env=env)["pid"] != host.pid
    wait_until(lambda: channel_of(probed.root) not in ("", old))
    assert probed.look(env=env)["pid"] == host.pid


def test_call_that_ignores_its_cancellation_ends_with_a_restart_of_the_host(probed, host):
    old, client = channel_of(probed.root), start_fst("call", "probe:never_end", cwd=probed.root)
    wait_until(lambda: "stuck" in probed.journal)
    client.send_signal(signal.SIGINT)
    client.communicate()
    wait_until(lambda: channel_of(probed.root) not in ("", old))
    assert (client.returncode, probed.look()["pid"]) == (130, host.pid)


def test_host_that_restarts_first_writes_what_plugins_have_left_open(probed, fst):
    fst.add(fst.write("audit.py", LEAVES_FILES_OPEN))
    fst.close()
    host = probed.start()
    fst_json("call", "audit:note", "-i", f"folder={probed.root}", cwd=probed.root)
    assert "global" in lost_in(probed.root)
    old, client = channel_of(probed.root), start_fst("call", "probe:never_end", cwd=probed.root)
    wait_until(lambda: "stuck" in probed.journal)
    client.send_signal(signal.SIGINT)
    client.communicate()
    wait_until(lambda: channel_of(probed.root) not in ("", old))
    # Python runs no finalizer of what the abandoned call still holds.
    assert (set(lost_in(probed.root)) - {"finalizer"}, probed.look()["pid"]) == (set(), host.pid)


def test_edited_code_reaches_the_next_run_even_while_another_is_in_flight(probed, host):
    client, source = meeting(probed), probed.root / "probe.py"
    source.write_text(source.read_text().replace('"first"', '"other"'))
    seen = probed.look()
    assert seen["edition"] == "other" and seen["pid"] != host.pid
    join(probed)
    client.communicate()
    seen = probed.look()
    assert (seen["edition"], seen["pid"], probed.journal[-2:]) == ("other", host.pid, ["disposed", "loaded"])


def test_idle_host_gives_way_to_a_change_that_passes_its_check_and_to_maintenance(probed, host):
    probed.look()
    assert fst_process("plugin", "config", "sql", "nonsense=1", cwd=probed.root).returncode == 2
    assert probed.journal == ["loaded"]
    done = fst_process("plugin", "config", "sql", "connections.a.path=a.db", cwd=probed.root)
    assert (done.returncode, probed.journal) == (0, ["loaded", "disposed"]), done.stderr
    query = fst_json("call", "sql:query", "-i", "connection=a", "-i", "sql=select 1 as n", cwd=probed.root)
    assert query["output"]["rows"] == [{"n": 1}] and host.report()["runsMade"] == 2
    client = meeting(probed)
    assert (
        "in use by"
        in fst_process("plugin", "config", "sql", "--unset", "connections", cwd=probed.root).stderr
    )
    join(probed)
    client.communicate()
    assert fst_process("maintenance", "on", cwd=probed.root).returncode == 0
    assert probed.journal[-1] == "disposed"
    assert "maintenance mode" in fst_process("call", "probe:look", cwd=probed.root).stderr


def test_triggers_fire_only_in_a_host_that_was_asked_to(fst, probed):
    fst.write("workflows/tick.yaml", "steps: [{ probe:look: {} }]")
    fst.configure("triggers", {"triggers": {"tick": {"workflow": "tick", "every": "500ms"}}})
    fst.close()
    plain = probed.start()
    probed.look()
    assert plain.report()["services"] == ["probe.model"]
    plain.kill()
    firing = probed.start("--triggers")
    wait_until(lambda: any(run["workflow"] == "tick" for run in fst_json("logs", cwd=fst.root)))
    assert (firing.report()["triggers"], firing.report()["idleSeconds"]) == (True, None)


def test_triggered_run_never_gets_the_surroundings_of_a_command(fst, probed):
    fst.write("workflows/tick.yaml", "steps: [{ run: 'echo $(umask) ${TARGET-none} >> ticks' }]")
    fst.configure("triggers", {"triggers": {"tick": {"workflow": "tick", "every": "200ms"}}})
    fst.close()
    host, ticks = probed.start("--triggers"), fst.root / "ticks"
    wait_until(lambda: ticks.exists() and ticks.read_text())
    two_more = "script=n=$(wc -l < ticks); until [ $(wc -l < ticks) -gt $((n + 1)) ]; do sleep 0.05; done"
    for differing in ({"env": {"TARGET": "prod"}}, {"umask": 0o057}, {}):
        fst_json("call", "std:shell", "-i", two_more, cwd=fst.root, **differing)
    assert len(set(ticks.read_text().splitlines())) == 1
    assert probed.look(cwd=fst.root / "workflows")["pid"] != host.pid
    assert host.report()["runsMade"] == 1
    refused = fst_process("host", "start", "--triggers", "--vary", "TARGET", cwd=fst.root)
    assert refused.returncode == 2 and "--vary does not go with" in refused.stderr


def test_web_page_in_the_host_shares_one_model_with_the_command_line(fst, probed):
    host = probed.start("--web", "--port", "0")
    status = fst_process("host", "status", cwd=fst.root).stdout
    address, port, token = re.search(r"(http://127.0.0.1:(\d+)/)#token=(\S+)", status).groups()
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
    request = urllib.request.Request(f"{address}api/runs", b'{"action": "probe:look"}', headers)
    urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request).close()
    wait_until(lambda: probed.statuses() == ["succeeded"])
    assert (probed.look()["pid"], probed.journal) == (host.pid, ["loaded"])
    assert fst_process("host", "stop", cwd=fst.root).stderr == "" and probed.journal[-1] == "disposed"
    with socket.create_server(("127.0.0.1", int(port))):
        refused = fst_process("host", "start", "--web", "--port", port, cwd=fst.root)
    assert refused.returncode == 2 and port in refused.stderr


def test_other_platform_says_that_commands_run_by_themselves(fst):
    code = (
        "import types; from fishtools.cli import main; from fishtools.cli.background import commands\n"
        "commands.sys = types.SimpleNamespace(platform='darwin'); main.execute(['host', 'start'])"
    )
    done = subprocess.run([sys.executable, "-c", code], cwd=fst.root, capture_output=True, text=True)
    assert "needs Linux" in done.stdout and not channel_of(fst.root)


def test_host_that_is_stopped_finalizes_what_plugins_have_left(probed, fst):
    fst.add(fst.write("audit.py", LEAVES_FILES_OPEN))
    fst.close()
    probed.start()
    fst_json("call", "audit:note", "-i", f"folder={probed.root}", cwd=probed.root)
    assert "Stopped" in fst_process("host", "stop", cwd=probed.root).stdout
    assert lost_in(probed.root) == []


def test_host_whose_exit_hangs_is_still_found_and_can_be_killed(probed, fst):
    fst.add(fst.write("audit.py", LEAVES_FILES_OPEN))
    fst.close()
    host = probed.start()
    fst_json("call", "audit:block_at_exit", "-i", f"folder={probed.root}", cwd=probed.root)
    with start_fst("host", "stop", cwd=probed.root) as stopping:
        try:
            wait_until((probed.root / "blocking").exists)
        finally:
            stopping.kill()
    assert f"process {host.pid}, does not answer" in fst_process("host", "status", cwd=probed.root).stderr
    assert "Killed" in fst_process("host", "stop", "--force", cwd=probed.root).stdout
    assert host.has_ended and are_flushed(probed.root)


def test_pool_that_a_plugin_keeps_holds_up_neither_the_command_nor_the_end_of_the_host(probed, fst):
    fst.add(fst.write("audit.py", LEAVES_FILES_OPEN))
    fst.close()
    host = probed.start()
    result = fst_json("call", "audit:keep_pool", cwd=probed.root)
    forks = host.process.children()
    assert len(forks) >= 2
    wait_until(lambda: not is_locked(Path(result["runDir"], "events.jsonl")))
    assert "Stopped" in fst_process("host", "stop", cwd=probed.root).stdout
    assert [fork for fork in forks if fork.is_running() and fork.status() != psutil.STATUS_ZOMBIE] == []


def test_secret_of_an_ended_run_is_masked_in_what_a_plugin_prints_when_the_host_ends(probed, fst):
    fst.add(fst.write("audit.py", LEAVES_FILES_OPEN))
    fst.close()
    probed.start()
    fst_json("call", "audit:tell_late", "-i", "token=tk-93kf82hs7zz", cwd=probed.root)
    said = fst_process("host", "stop", cwd=probed.root).stderr
    assert "print ***" in said and "write ***" in said and "tk-93" not in said
