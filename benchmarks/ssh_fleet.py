"""Many hosts: 10 commands on each of 20 beside pyinfra and Ansible, and 500 behind one jump host.

    python benchmarks/ssh_fleet.py [pyinfra] [ansible] [jump]

Every time is that of a whole process, logins included. The peers are found on PATH. The servers are OpenSSH on
127.0.0.1, and the delay is a relay in front of each.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.servers.relay import Relay
from tests.servers.sshd import Sshd
from timing import Command, program, report, report_ratio, side_by_side, time_once

HOSTS = 20
COMMANDS = 10
BEHIND_THE_JUMP_HOST = 500
TARGETS = {"pyinfra": 0.5, "ansible": 0.05}
BARE = """
import asyncio, asyncssh

async def visit(host):
    async with asyncssh.connect(host, config=["ssh_config"]) as connection:
        for command in commands:
            await connection.run(command, check=True)

async def main():
    await asyncio.gather(*map(visit, hosts))

asyncio.run(main())
"""


def with_fst(folder: Path, hosts: list[str], commands: list[str], config: str) -> Command:
    (folder / "ssh_config").write_text(config)
    (folder / "config.json").write_text(json.dumps({"ssh": {"config_file": "ssh_config"}}))
    each = {
        "foreach": {"items": hosts, "concurrency": len(hosts)},
        "defaults": {"ssh": {"connection": "${{ item }}"}},
        "steps": [{"ssh:shell": command} for command in commands],
    }
    (folder / "fleet.json").write_text(json.dumps({"steps": [each]}))
    subprocess.run([program("fst"), "plugin", "add", "ssh"], cwd=folder, check=True, capture_output=True)
    return Command([program("fst"), "run", "fleet.json", "--config", "config.json"], folder)


def with_pyinfra(folder: Path, hosts: list[str], commands: list[str]) -> Command:
    data = {"ssh_config_file": str(folder / "ssh_config")}
    (folder / "inventory.py").write_text(f"hosts = {[(host, data) for host in hosts]}\n")
    operations = "".join(f"server.shell(commands=[{command!r}])\n" for command in commands)
    (folder / "deploy.py").write_text(f"from pyinfra.operations import server\n{operations}")
    return Command(
        [installed("pyinfra"), "-y", "--parallel", str(HOSTS), "inventory.py", "deploy.py"], folder
    )


def with_bare_asyncssh(folder: Path, hosts: list[str], commands: list[str]) -> Command:
    """The least that a session for each command can cost: no check, no record, and no way to end a command."""
    (folder / "bare.py").write_text(f"hosts, commands = {hosts}, {commands}\n{BARE}")
    return Command([sys.executable, "bare.py"], folder)


def with_ansible(folder: Path, hosts: list[str], commands: list[str]) -> Command:
    (folder / "ansible.cfg").write_text(
        f"[defaults]\nforks = {HOSTS}\ninterpreter_python = {sys.executable}\nhome = {folder}/ansible\n"
        f"[ssh_connection]\npipelining = true\ncontrol_path_dir = {folder}/masters\n"
        "ssh_args = -F ssh_config -o ControlMaster=auto -o ControlPersist=15\n"
    )
    play = {"hosts": "all", "gather_facts": False, "tasks": [{"shell": command} for command in commands]}
    (folder / "play.json").write_text(json.dumps([play]))
    return Command([installed("ansible-playbook"), "-i", ",".join(hosts), "play.json"], folder)


def installed(name: str) -> str:
    found = shutil.which(name, path=os.pathsep.join([str(program(name).parent), *os.get_exec_path()]))
    return found or sys.exit(f"This needs {name}: pip install pyinfra ansible-core")


def beside_peers(folder: Path, round_trip: float, peers: list[str]) -> None:
    with ExitStack() as stack:
        servers = {f"web{n}": stack.enter_context(Sshd(folder / f"web{n}")) for n in range(HOSTS)}
        for server in servers.values():
            if round_trip:
                server.port = stack.enter_context(Relay(server.port, round_trip)).port
                server.known_hosts.write_text(f"[127.0.0.1]:{server.port} {server.host_key}\n")
        config = "".join(server.config_block(name) for name, server in servers.items())
        hosts, commands = list(servers), [f"echo {n} >> ~/done" for n in range(COMMANDS)]
        fst = with_fst(folder, hosts, commands, config)
        case, runs = f"{COMMANDS} commands on {HOSTS} hosts, {round_trip * 1000:g} ms, over", 0
        if "pyinfra" in peers:
            others = with_pyinfra(folder, hosts, commands), with_bare_asyncssh(folder, hosts, commands)
            ours, theirs, bare = side_by_side(fst, *others, rounds=5)
            report_ratio(f"{case} pyinfra", ours.seconds, theirs.seconds, TARGETS["pyinfra"])
            report_ratio("  a bare asyncssh script over pyinfra", bare.seconds, theirs.seconds)
            runs += 18
        if "ansible" in peers:
            # Ansible runs once: it is slow, and a second run would find the first one's logins open.
            [ours] = side_by_side(fst, rounds=3)
            theirs = time_once(with_ansible(folder, hosts, commands))
            report_ratio(f"{case} Ansible", ours.seconds, theirs.seconds, TARGETS["ansible"])
            runs += 5
        for server in servers.values():
            assert (server.home / "done").read_text() == "".join(f"{n}\n" for n in range(COMMANDS)) * runs


def behind_a_jump_host(folder: Path) -> None:
    """One server stands for all 500, so that its MaxStartups sees every login."""
    with Sshd(folder / "gate") as gate, Sshd(folder / "inner") as inner:
        config = inner.config_block("web*") + "  ProxyJump gate\n" + gate.config_block("gate")
        hosts = [f"web{n}" for n in range(BEHIND_THE_JUMP_HOST)]
        timing = time_once(with_fst(folder, hosts, ["echo >> ~/done"], config))
        assert (gate.logins, inner.logins, (inner.home / "done").stat().st_size) == (
            1,
            len(hosts),
            len(hosts),
        )
        case = f"{len(hosts)} hosts through one jump host"
        report(f"{case}: memory", timing.megabytes, 300, "MB", f"in {timing.seconds:.1f} s")
        report(f"{case}: dropped", inner.log.read_text().count("past MaxStartups"), 0, "")


def main() -> None:
    cases = sys.argv[1:] or [*TARGETS, "jump"]
    for round_trip in (0, 0.02) if TARGETS.keys() & cases else ():
        with tempfile.TemporaryDirectory() as folder:
            beside_peers(Path(folder), round_trip, cases)
    if "jump" in cases:
        with tempfile.TemporaryDirectory() as folder:
            behind_a_jump_host(Path(folder))


if __name__ == "__main__":
    main()
