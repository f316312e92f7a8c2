"""Bundles: their size, the time to pack one with warm caches, and a run from one beside the installed tool's."""

import json
import subprocess
import tempfile
from pathlib import Path

from timing import ENVIRONMENT, Command, program, report, report_ratio, side_by_side, time_once

WORKFLOW = """\
schemaVersion: 1
id: hello
steps:
  - { id: greet, action: "std:set", with: { value: 1 } }
"""
BUNDLES = {"read-only": (["--read-only", "--no-web"], 18), "full": ([], 45)}


def main(scratch: Path) -> None:
    project = scratch / "project"
    (project / "workflows").mkdir(parents=True)
    (project / "workflows/hello.yaml").write_text(WORKFLOW)
    runs = [Command([program("fst"), "run", "hello"], project)]
    for name, (options, most) in BUNDLES.items():
        pack = [program("fst"), "pack", "hello", "--name", name, "--out", scratch, *options]
        answer = json.loads(
            subprocess.check_output(
                [*pack, "--json"], cwd=project, env=ENVIRONMENT, stderr=subprocess.DEVNULL
            )
        )
        warm = time_once(Command(pack, project))
        subprocess.run(["tar", "-xzf", answer["archive"], "-C", scratch], check=True)
        root = scratch / f"{name}-linux-x64-glibc"
        unpacked = sum(path.stat().st_size for path in root.rglob("*") if path.is_file())
        report(
            f"{name} bundle, compressed",
            answer["archiveSize"] / 1e6,
            most,
            "MB",
            f"{unpacked / 1e6:.0f} MB unpacked",
        )
        report(
            f"{name} bundle, packed with warm caches",
            warm.seconds,
            15,
            "s",
            f"{warm.megabytes:.0f} MB at its peak",
        )
        runs.append(
            Command([root / "run.sh", "--workspace", scratch / f"{name}-workspace", "run", "hello"], project)
        )
    installed, *bundled = side_by_side(*runs, rounds=21)
    for name, timing in zip(BUNDLES, bundled, strict=True):
        report_ratio(f"one step, {name} bundle / installed", timing.seconds, installed.seconds, 1.1)
        report(
            f"one step, {name} bundle, peak memory",
            timing.megabytes,
            None,
            "MB",
            f"installed: {installed.megabytes:.0f} MB",
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
