"""What docs/comparison.md says of go-task, pypyr and Ansible. Each peer is tried if it is on PATH or beside fst."""

import json
import os
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import psutil
from timing import ENVIRONMENT, Command, program, report_ratio, side_by_side

# Three descendants: a plain one, one in the background, and one in a session of its own.
TREE = "sleep 6011 & setsid sleep 6011 & touch started; sleep 6011"


def definition(tool: str, scripts: list[str], *, typo: bool = False) -> tuple[str, Any, list[str]]:
    """A file that runs shell scripts in order, and the arguments to run it. `typo` misspells a key of the last."""
    if tool == "fst":
        steps = [
            {"id": f"s{at}", "action": "std:shell", "with": {"script": text}}
            for at, text in enumerate(scripts)
        ]
        steps[-1] |= {"allowFalure": True} if typo else {}
        return "w.json", {"schemaVersion": 1, "id": "w", "steps": steps}, ["run", "w.json"]
    if tool == "task":
        steps = [{"cmd": f"sh -c '{text}'"} for text in scripts]
        steps[-1] |= {"ignore_eror": True} if typo else {}
        return "Taskfile.yml", {"version": "3", "tasks": {"default": {"cmds": steps}}}, []
    if tool == "pypyr":
        steps = [{"name": "pypyr.steps.shell", "in": {"cmd": text}} for text in scripts]
        steps[-1] |= {"swalow": True} if typo else {}
        return "w.yaml", {"steps": steps}, ["w"]
    steps = [{"shell": text} for text in scripts]
    steps[-1] |= {"ignore_erors": True} if typo else {}
    play = {"hosts": "localhost", "connection": "local", "gather_facts": False, "tasks": steps}
    return "w.yml", [play], ["w.yml"]


def command(executable: str, folder: Path, scripts: list[str], *, typo: bool = False) -> Command:
    name, content, arguments = definition(Path(executable).name, scripts, typo=typo)
    folder.mkdir(parents=True)
    (folder / name).write_text(json.dumps(content))
    return Command([executable, *arguments], folder)


def start(command: Command) -> subprocess.Popen[bytes]:
    quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    return subprocess.Popen(command.argv, cwd=command.cwd, env=ENVIRONMENT, start_new_session=True, **quiet)


def survivors(command: Command, interrupt: bool) -> int:
    """How many descendants are alive 5 s after Ctrl-C, which reaches the whole group, or after SIGTERM."""
    process = start(command)
    while not (command.cwd / "started").exists():
        time.sleep(0.05)
    time.sleep(0.3)
    tree = psutil.Process(process.pid).children(recursive=True)
    sleepers = [child for child in tree if child.name() == "sleep"]
    os.kill(-process.pid if interrupt else process.pid, signal.SIGINT if interrupt else signal.SIGTERM)
    _, alive = psutil.wait_procs(sleepers, timeout=5)
    count = sum(child.status() != psutil.STATUS_ZOMBIE for child in alive)
    for leftover in [child for child in tree if child.is_running()]:
        leftover.kill()
    process.kill()
    process.wait()
    return count


if __name__ == "__main__":
    places = os.pathsep.join([str(program("fst").parent), os.environ["PATH"]])
    tools = [
        found
        for name in ("fst", "task", "pypyr", "ansible-playbook")
        if (found := shutil.which(name, path=places))
    ]
    with tempfile.TemporaryDirectory() as scratch:
        folders = {tool: Path(scratch, Path(tool).name) for tool in tools}
        timings = side_by_side(
            *(command(tool, folders[tool] / "many", ["true"] * 20) for tool in tools), rounds=3
        )
        for tool, timing in zip(tools, timings, strict=True):
            report_ratio(f"20 shell steps / {Path(tool).name}", timings[0].seconds, timing.seconds)
            typo = command(tool, folders[tool] / "typo", ["touch ran", "true"], typo=True)
            code = start(typo).wait()
            print(
                f"  a misspelt key: exit {code}, {'after' if (typo.cwd / 'ran').exists() else 'before'} step 1 ran"
            )
            for name, interrupt in (("Ctrl-C", True), ("SIGTERM", False)):
                print(
                    f"  alive after {name}: {survivors(command(tool, folders[tool] / name, [TREE]), interrupt)} of 3"
                )
