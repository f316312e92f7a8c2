"""Whole runs beside doit, pypyr and, if it is on PATH, go-task. Give case names to run only those."""

import json
import random
import shutil
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from statistics import median
from time import perf_counter
from typing import Any

from timing import Command, program, report, report_ratio, side_by_side, time_once

DOIT_CHAIN = """
def step(value=0):
    return {"value": value}

def task_chain():
    for index in range(%d):
        task = {"name": str(index), "actions": [step]}
        if index:
            task["getargs"] = {"value": (f"chain:{index - 1}", "value")}
        yield task
"""


def fst(folder: Path, steps: list[str], *options: str, cold: bool = False) -> Command:
    (folder / "workflows").mkdir(parents=True)
    (folder / "fishtools.yaml").write_text("formatVersion: 1\n")
    (folder / "workflows/case.yaml").write_text("steps:\n" + "".join(steps))
    stale = folder / (".fishtools" if cold else ".fishtools/runs")
    return Command(
        [program("fst"), "run", "case", *options], folder, lambda: shutil.rmtree(stale, ignore_errors=True)
    )


def doit(folder: Path, source: str, *options: str) -> Command:
    folder.mkdir(parents=True)
    (folder / "dodo.py").write_text(source)
    # With its state file, doit would skip its tasks.
    return Command(
        [program("doit"), *options], folder, lambda: [path.unlink() for path in folder.glob(".doit.db*")]
    )


def doit_processes(folder: Path, tasks: dict[str, tuple[list[str], list[str]]], *options: str) -> Command:
    """`tasks` maps each name to its argv and its parents."""
    source = f"""
def task_all():
    for name, (argv, parents) in {tasks!r}.items():
        yield {{"name": name, "actions": [argv], "task_dep": [f"all:{{parent}}" for parent in parents]}}
"""
    return doit(folder, source, *options)


def go_task(folder: Path, tasks: dict[str, Any], *options: str) -> list[Command]:
    if not shutil.which("task"):
        return []
    folder.mkdir(parents=True)
    (folder / "Taskfile.yml").write_text(json.dumps({"version": "3", "run": "once", "tasks": tasks}))
    return [Command(["task", *options], folder)]


def chain(count: int) -> list[str]:
    values = ["0", *(f"{{ $ref: steps.s{index}.output.value }}" for index in range(count - 1))]
    return [
        f"  - id: s{at}\n    action: std:set\n    with:\n      value: {value}\n"
        for at, value in enumerate(values)
    ]


def short_chain(count: int, value: str = "${{ steps.s%d.output.value }}") -> list[str]:
    return [f"  - id: s{at}\n    std:set: {value % (at - 1) if at else 0}\n" for at in range(count)]


def pypyr(folder: Path, count: int) -> Command:
    folder.mkdir(parents=True)
    values = ["0", *(f"'{{s{index}}}'" for index in range(count - 1))]
    steps = (
        f"  - name: pypyr.steps.set\n    in:\n      set:\n        s{at}: {value}\n"
        for at, value in enumerate(values)
    )
    (folder / "case.yaml").write_text("steps:\n" + "".join(steps))
    return Command([program("pypyr"), "case"], folder)


def process_step(id: str, argv: list[str], extra: str = "", indent: str = "  ") -> str:
    return f"{indent}- {{ id: {id}, action: std:exec, with: {{ argv: {json.dumps(argv)} }}{extra} }}\n"


def steps(folder: Path) -> None:
    for count, of_doit, of_pypyr in ((1, 1.5, None), (1000, 0.9, 0.35), (10_000, 0.4, None)):
        here, name = folder / str(count), f"{count:,} step{'s' * (count > 1)}"
        # go-task has no outputs to hand on, so its steps are its shell's built-in `true`.
        task = go_task(here / "task", {"default": {"cmds": ["true"] * count}})
        commands = [
            fst(here / "fst", chain(count)),
            doit(here / "doit", DOIT_CHAIN % count),
            pypyr(here / "pypyr", count),
        ]
        ours, theirs, third, *fourth = side_by_side(*commands, *task, rounds=5 if count > 1000 else 21)
        report_ratio(f"{name} / doit", ours.seconds, theirs.seconds, of_doit)
        report_ratio(f"{name} / pypyr", ours.seconds, third.seconds, of_pypyr)
        for timing in fourth:
            report_ratio(f"{name} / go-task", ours.seconds, timing.seconds)
    detail = f"{ours.megabytes:.0f} MB beside {theirs.megabytes:.0f} MB"
    report("10,000 steps, memory / doit", ours.megabytes / theirs.megabytes, 1, detail=detail)


def cold(folder: Path) -> None:
    small, large = (fst(folder / str(count), chain(count), cold=True) for count in (1000, 10_000))
    short = fst(folder / "short", short_chain(1000), cold=True)
    ours, brief, theirs, tenfold = side_by_side(small, short, pypyr(folder / "pypyr", 1000), large, rounds=9)
    report_ratio("1,000 short steps, cold cache / pypyr", brief.seconds, theirs.seconds, 1)
    report_ratio("1,000 long steps, cold cache / pypyr", ours.seconds, theirs.seconds, 1.5)
    report_ratio("10,000 steps / 1,000, cold cache", tenfold.seconds, ours.seconds, 10)


def expressions(folder: Path) -> None:
    computed = fst(folder / "computed", short_chain(1000, "${{ steps.s%d.output.value + 1 }}"))
    ours, plain = side_by_side(computed, fst(folder / "plain", chain(1000)), rounds=21)
    report_ratio("1,000 steps with an expression / with $ref", ours.seconds, plain.seconds, 1.15)
    draw = random.Random(7)
    rows = [{"kind": draw.choice("abc"), "size": draw.randrange(1000)} for _ in range(100_000)]
    (folder / "rows.json").write_text(json.dumps(rows))
    total = 'sum(r.size for r in steps.load.output.value if r.kind == "a" and r.size > 100)'
    # The first expression of a run also pays for an import, which the case above has counted.
    values = ("sum([1])", total)
    load = f"  - {{ id: load, std:read_json: {folder / 'rows.json'} }}\n"
    command = fst(folder / "sum", [load, *(f"  - std:set: ${{{{ {value} }}}}\n" for value in values)])
    ours_each, python_each = [], []
    for _ in range(9):
        time_once(command)
        ours_each.append(recorded(command)["steps"][-1]["durationMs"] / 1000)
        rows, started = json.loads((folder / "rows.json").read_bytes()), perf_counter()
        sum(r["size"] for r in rows if r["kind"] == "a" and r["size"] > 100)
        python_each.append(perf_counter() - started)
    report_ratio("Filter and sum of 100,000 / plain Python", median(ours_each), median(python_each), 3)


def processes(folder: Path) -> None:
    true = shutil.which("true") or "true"
    ours = fst(folder / "fst", [process_step(f"p{index}", [true]) for index in range(200)])
    theirs = doit_processes(
        folder / "doit", {f"p{at}": ([true], [f"p{at - 1}"] if at else []) for at in range(200)}
    )
    timings = side_by_side(ours, theirs, *go_task(folder / "task", {"default": {"cmds": [true] * 200}}))
    for peer, timing, target in zip(("doit", "go-task"), timings[1:], (1.4, None), strict=False):
        report_ratio(f"200 processes / {peer}", timings[0].seconds, timing.seconds, target)


def output(folder: Path) -> None:
    argv = ["seq", "200000"]
    theirs = doit_processes(folder / "doit", {"lines": (argv, [])}, "-v", "2")
    ours, peer = side_by_side(fst(folder / "fst", [process_step("lines", argv)]), theirs, rounds=31)
    report_ratio("200,000 lines logged / doit showing them", ours.seconds, peer.seconds, 0.5)
    flood = process_step(
        "flood", ["sh", "-c", "yes 'a line of output, of a usual length' | head -c 1000000000"]
    )
    (timing,) = side_by_side(fst(folder / "flood", [flood]), rounds=1)
    report("1 GB of output, memory", timing.megabytes, 100, "MB", f"in {timing.seconds:.1f} s")


def layered(layers: int, width: int) -> dict[str, tuple[float, list[str]]]:
    """Each node's seconds and its two parents."""
    draw = random.Random(4)
    return {
        f"n{layer}x{place}": (
            draw.randint(5, 50) / 1000,
            [f"n{layer - 1}x{parent}" for parent in draw.sample(range(width), 2)] if layer else [],
        )
        for layer in range(layers)
        for place in range(width)
    }


GROUP = "  - id: dag\n    parallel:\n      concurrency: 10\n      steps:\n"


def dag_commands(folder: Path) -> list[Command]:
    nodes, sleep = layered(20, 10), shutil.which("sleep") or "sleep"
    tasks = {id: ([sleep, str(seconds)], parents) for id, (seconds, parents) in nodes.items()}
    children = [
        process_step(id, argv, f", dependsOn: {json.dumps(parents)}", " " * 8)
        for id, (argv, parents) in tasks.items()
    ]
    ours = fst(folder / "fst", [GROUP, *children])
    for_task = {id: {"cmds": [" ".join(argv)], "deps": parents} for id, (argv, parents) in tasks.items()}
    task = go_task(folder / "task", for_task | {"default": {"deps": list(tasks)}}, "-C", "10")
    return [ours, doit_processes(folder / "doit", tasks, "-n", "10", "-P", "thread"), *task]


def dag(folder: Path) -> None:
    nodes, (ours, *peers) = layered(20, 10), dag_commands(folder)
    timings = side_by_side(ours, *peers)
    for peer, timing, target in zip(("doit", "go-task"), timings[1:], (1.05, None), strict=False):
        report_ratio(f"200-node DAG of sleeps / {peer}", timings[0].seconds, timing.seconds, target)
    ends: dict[str, float] = {}
    for id, (seconds, parents) in nodes.items():
        ends[id] = seconds + max((ends[parent] for parent in parents), default=0)
    report_ratio(
        "The run itself / its critical path", recorded(ours)["durationMs"] / 1000, max(ends.values()), 1.1
    )


def recorded(command: Command) -> Any:
    return json.loads(next(command.cwd.glob(".fishtools/runs/*/result.json")).read_bytes())


def large_dag(folder: Path) -> None:
    def command(layers: int) -> Command:
        children = [
            f"        - {{ id: {id}, action: std:set, with: {{ value: 1 }}, dependsOn: {json.dumps(parents)} }}\n"
            for id, (_, parents) in layered(layers, 10).items()
        ]
        return fst(folder / str(layers), [GROUP, *children], cold=True)

    small, large = side_by_side(command(100), command(1000), rounds=2)
    report_ratio("10,000-node DAG / 1,000, checked and run", large.seconds, small.seconds, 10)


def foreach(folder: Path) -> None:
    count = 100_000
    (folder / "items.json").write_text(json.dumps(list(range(count))))
    load = f"  - {{ id: load, action: std:read_json, with: {{ path: {folder / 'items.json'} }} }}\n"
    items = "foreach: { items: { $ref: steps.load.output.value } }"
    each = f"  - {{ id: each, action: std:set, with: {{ value: {{ $ref: item }} }}, {items} }}\n"
    (timing,) = side_by_side(fst(folder / "fst", [load, each]), rounds=3)
    report("foreach over 100,000, whole process, an item", timing.seconds / count * 1e6, 60, "µs")
    report("foreach over 100,000, memory", timing.megabytes, 300, "MB")


CASES: list[Callable[[Path], None]] = [steps, cold, expressions, processes, output, dag, large_dag, foreach]

if __name__ == "__main__":
    for case in CASES:
        if case.__name__ in sys.argv[1:] or not sys.argv[1:]:
            with tempfile.TemporaryDirectory() as scratch:
                case(Path(scratch))
