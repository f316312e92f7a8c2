"""50 remote commands in one `fst run`, beside 50 `ssh` calls, against one OpenSSH server on 127.0.0.1.

The target is at most 0.2 times the time of the `ssh` calls, with one login. fst's time is that of the whole
process, start-up and login included.
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.servers.sshd import Sshd

TARGET = 0.2
COMMANDS = 50
ROUNDS = 3
FST = Path(sys.executable).with_name("fst")


def output_of(argv: list[str | Path], folder: Path) -> str:
    ended = subprocess.run(argv, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert ended.returncode == 0, ended.stdout + ended.stderr
    return ended.stdout


def make_project(folder: Path, server: Sshd) -> None:
    (folder / "ssh_config").write_text(server.config_block("bench"))
    (folder / "config.json").write_text(json.dumps({"ssh": {"config_file": "ssh_config"}}))
    steps = [
        {"id": f"s{n}", "action": "ssh:exec", "with": {"connection": "bench", "argv": ["echo", str(n)]}}
        for n in range(COMMANDS)
    ]
    (folder / "remote.json").write_text(json.dumps({"schemaVersion": 1, "id": "remote", "steps": steps}))
    output_of([FST, "plugin", "add", "ssh"], folder)


def with_fst(folder: Path) -> list[str]:
    result = json.loads(output_of([FST, "run", "remote.json", "--config", "config.json", "--json"], folder))
    return [step["output"]["stdout"] for step in result["steps"]]


def with_ssh(folder: Path) -> list[str]:
    return [output_of(["ssh", "-F", "ssh_config", "bench", f"echo {n}"], folder) for n in range(COMMANDS)]


def main() -> None:
    with tempfile.TemporaryDirectory() as name, Sshd(Path(name, "server")) as server:
        folder = Path(name)
        make_project(folder, server)
        with_fst(folder)
        times: dict[object, list[float]] = {with_fst: [], with_ssh: []}
        logins = {}
        for _ in range(ROUNDS):
            for contender in (with_fst, with_ssh):
                before, started = server.logins, time.perf_counter()
                answers = contender(folder)
                times[contender].append(time.perf_counter() - started)
                logins[contender] = server.logins - before
                assert answers == [f"{n}\n" for n in range(COMMANDS)], answers
    ours, theirs = statistics.median(times[with_fst]), statistics.median(times[with_ssh])
    verdict = "met" if ours / theirs <= TARGET and logins[with_fst] == 1 else "MISSED"
    print(
        f"{COMMANDS} remote commands: fst {ours:.2f} s with {logins[with_fst]} login, "
        f"ssh {theirs:.2f} s with {logins[with_ssh]}; ratio {ours / theirs:.3f}, "
        f"target {TARGET} and 1 login: {verdict}"
    )


if __name__ == "__main__":
    main()
