"""Large inputs through the command line, each at a usual size and at ten times that. Give names to run only those."""

import json
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from timing import Command, program, report, side_by_side

FST = program("fst")


def project(folder: Path, **workflows: dict[str, Any]) -> Path:
    (folder / "workflows").mkdir(parents=True)
    (folder / "fishtools.yaml").write_text("formatVersion: 1\n")
    for id, body in workflows.items():
        (folder / f"workflows/{id}.json").write_text(
            json.dumps({"schemaVersion": 1, "id": id, **body}, indent=1)
        )
    return folder


def set_step(id: str, value: Any, **more: Any) -> dict[str, Any]:
    return {"id": id, "action": "std:set", "with": {"value": value}, **more}


def handing_on(count: int) -> list[dict[str, Any]]:
    sources = ["inputs.data", *(f"steps.s{at}.output.value" for at in range(count - 1))]
    return [set_step(f"s{at}", {"$ref": source}) for at, source in enumerate(sources)]


def with_input(folder: Path, data: Any, steps: list[dict[str, Any]], schema: Any = True) -> Command:
    project(folder, main={"inputs": {"properties": {"data": schema}}, "steps": steps})
    (folder / "in.json").write_text(json.dumps({"data": data}))
    return Command([FST, "run", "main", "--input", "in.json"], folder)


def text_value(folder: Path, scale: int) -> Command:
    """1 MB of text through 10 steps"""
    return with_input(folder, "word " * 200_000 * scale, handing_on(10))


def record_value(folder: Path, scale: int) -> Command:
    """1 MB of records through 10 steps"""
    rows = [{"id": at, "name": f"row {at}", "ratio": at / 7} for at in range(16_000 * scale)]
    return with_input(folder, rows, handing_on(10))


def secrets(folder: Path, scale: int) -> Command:
    """100 secrets, with 100 items and 2 MB of output"""
    tokens = [f"tok/{at}+{at * 7919:x}=secret" for at in range(100 * scale)]
    each = set_step("each", {"$ref": "item"}, foreach={"items": {"$ref": "inputs.data"}})
    flood = {"id": "flood", "action": "std:exec", "with": {"argv": ["seq", str(300_000 * scale)]}}
    return with_input(folder, tokens, [each, flood], {"type": "array", "writeOnly": True})


def wide(folder: Path, scale: int) -> Command:
    """A step after 1,000 parallel ones, cold cache"""
    steps = [set_step(f"s{at}", at) for at in range(1000 * scale)]
    reads = [{"$ref": f"steps.{step['id']}.output.value"} for step in steps]
    join = set_step("join", reads, dependsOn=[step["id"] for step in steps])
    project(folder, main={"steps": [{"id": "g", "parallel": {"steps": [*steps, join], "concurrency": 32}}]})
    return Command(
        [FST, "run", "main"], folder, lambda: shutil.rmtree(folder / ".fishtools", ignore_errors=True)
    )


def deep(folder: Path, scale: int) -> Command:
    """10 items, each 60 sub-workflows deep"""
    levels = {f"w{at}": {"steps": [{"id": "down", "workflow": f"w{at + 1}.json"}]} for at in range(60)}
    levels["w0"]["steps"][0]["foreach"] = {"items": list(range(10 * scale))}
    return Command([FST, "run", "w0"], project(folder, **levels, w60={"steps": [set_step("end", 1)]}))


def many_workflows(folder: Path, scale: int) -> Command:
    """One step among 500 workflows"""
    bodies = {f"w{at}": {"title": f"Job {at}", "steps": [set_step("a", at)]} for at in range(500 * scale)}
    return Command([FST, "run", "w1"], project(folder, **bodies))


def checking_all(folder: Path, scale: int) -> Command:
    """Checking 500 workflows"""
    return many_workflows(folder, scale)._replace(argv=[FST, "workflow", "check"])


def listing_runs(folder: Path, scale: int) -> Command:
    """Listing 1,000 stored runs"""
    project(folder, main={"steps": [set_step("a", 1)]})
    subprocess.run([FST, "run", "main"], cwd=folder, check=True, capture_output=True)
    (first,) = (folder / ".fishtools/runs").iterdir()
    for number in range(1000 * scale - 1):
        copy = first.with_name(f"{first.name[:-8]}{number:08x}")
        copy.mkdir()
        for file in first.iterdir():
            (copy / file.name).write_bytes(file.read_bytes().replace(first.name.encode(), copy.name.encode()))
    return Command([FST, "logs"], folder)


def pruning(folder: Path, scale: int) -> Command:
    """One step with keepRuns at 1,000 stored runs"""
    listing_runs(folder, scale)
    (folder / "fishtools.yaml").write_text(f"logs: {{ keepRuns: {1000 * scale} }}\n")
    return Command([FST, "run", "main"], folder)


def resuming(folder: Path, scale: int) -> Command:
    """Resuming after 1,000 steps and 1,000 items"""
    each = set_step("each", {"$ref": "item"}, foreach={"items": list(range(1000 * scale))})
    last = {"id": "last", "action": "std:read_file", "with": {"path": "ticket"}}
    project(folder, main={"steps": [*(set_step(f"s{at}", at) for at in range(1000 * scale)), each, last]})
    failed = subprocess.run([FST, "run", "main", "--json"], cwd=folder, capture_output=True)
    (folder / "ticket").touch()
    return Command([FST, "resume", json.loads(failed.stdout)["runId"], "--again"], folder)


CASES: list[Callable[[Path, int], Command]] = [
    *(text_value, record_value, secrets, wide, deep),
    *(many_workflows, checking_all, listing_runs, pruning, resuming),
]

if __name__ == "__main__":
    for case in CASES:
        if case.__name__ in sys.argv[1:] or not sys.argv[1:]:
            with tempfile.TemporaryDirectory() as scratch:
                usual, tenfold = side_by_side(*(case(Path(scratch, str(n)), n) for n in (1, 10)), rounds=1)
            detail = f"{usual.seconds:.2f} s, then {tenfold.seconds:.2f} s"
            report(case.__doc__ or "", tenfold.seconds / usual.seconds, 10, detail=detail)
