"""Whole runs through the background host, beside doit and go-task, and one remote command beside `ssh`.

Give case names to run only those.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import running
from running import chain, doit, doit_processes, fst, go_task, process_step
from timing import ENVIRONMENT, Command, program, report_ratio, side_by_side

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.servers.sshd import Sshd


def command_in(folder: Path, *words: str) -> str:
    done = subprocess.run(
        [program("fst"), *words], cwd=folder, env=ENVIRONMENT, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@contextmanager
def host_in(folder: Path) -> Iterator[None]:
    command_in(folder, "host", "start")
    try:
        yield
        status = json.loads(command_in(folder, "host", "status", "--json"))
        assert status["runsMade"] and not status["runsDeclined"], status
    finally:
        command_in(folder, "host", "stop")


def compare(
    case: str, target: float, ours: Command, theirs: Command, task: list[Command], rounds: int
) -> None:
    with host_in(ours.cwd):
        hosted, *peers = side_by_side(ours, theirs, *task, rounds=rounds)
    for peer, timing, at_most in zip(("doit", "go-task"), peers, (target, None), strict=False):
        report_ratio(f"{case} / {peer}", hosted.seconds, timing.seconds, at_most)


def steps(folder: Path) -> None:
    for count, target, rounds in ((1, 0.5, 21), (1000, 0.45, 9), (10_000, 0.25, 15)):
        here = folder / str(count)
        task = go_task(here / "task", {"default": {"cmds": ["true"] * count}})
        ours, theirs = fst(here / "fst", chain(count)), doit(here / "doit", running.DOIT_CHAIN % count)
        compare(f"{count:,} step{'s' * (count > 1)}", target, ours, theirs, task, rounds)


def processes(folder: Path) -> None:
    true = shutil.which("true") or "true"
    ours = fst(folder / "fst", [process_step(f"p{index}", [true]) for index in range(200)])
    theirs = doit_processes(
        folder / "doit", {f"p{at}": ([true], [f"p{at - 1}"] if at else []) for at in range(200)}
    )
    compare(
        "200 processes", 0.9, ours, theirs, go_task(folder / "task", {"default": {"cmds": [true] * 200}}), 31
    )


def dag(folder: Path) -> None:
    ours, theirs, *task = running.dag_commands(folder)
    compare("200-node DAG of sleeps", 0.97, ours, theirs, task, 5)


def output(folder: Path) -> None:
    argv = ["seq", "200000"]
    ours = fst(folder / "fst", [process_step("lines", argv)])
    theirs = doit_processes(folder / "doit", {"lines": (argv, [])}, "-v", "2")
    task = go_task(folder / "task", {"default": {"cmds": [" ".join(argv)]}})
    compare("200,000 lines", 0.25, ours, theirs, task, 9)


def remote(folder: Path) -> None:
    with Sshd(folder / "server") as server:
        (folder / "ssh_config").write_text(server.config_block("bench"))
        command_in(folder, "plugin", "add", "ssh")
        command_in(folder, "plugin", "config", "ssh", "config_file=ssh_config")
        ours = Command(
            [program("fst"), "call", "ssh:exec", "-i", "connection=bench", "-i", "argv=[echo, hi]"], folder
        )
        theirs, rounds = Command(["ssh", "-F", "ssh_config", "bench", "echo hi"], folder), 15
        with host_in(folder):
            hosted, plain = side_by_side(ours, theirs, rounds=rounds)
        # One for each call of ssh, its warm-up included, and one for the host.
        assert server.logins == rounds + 2, server.logins
    report_ratio("One remote command / ssh", hosted.seconds, plain.seconds, 0.5)


CASES: list[Callable[[Path], None]] = [steps, processes, dag, output, remote]

if __name__ == "__main__":
    for case in CASES:
        if case.__name__ in sys.argv[1:] or not sys.argv[1:]:
            with tempfile.TemporaryDirectory() as scratch:
                case(Path(scratch))
