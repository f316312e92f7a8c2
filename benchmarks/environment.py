"""What a full environment check costs beyond its slowest probe. The target is under 1 s.

The slowest probe is a stand-in for npu-smi: once slow, and once hung and deaf to TERM. The time is that of
the whole `fst` command, start-up included, beside the same probe run alone.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

TARGET = 1.0
ROUNDS = 3
PROBE_SECONDS = 2
TABLE = "+-+\n| NPU  Name | Health | HBM-Usage(MB) |\n+=+\n| 0  910B3 | OK | 1 / 9 |\n+=+"
NEEDS = {
    "python": {
        "interpreter": sys.executable,
        "version": ">=3.11",
        "packages": ["attrs>=25", "packaging"],
        "imports": ["ssl", "sqlite3", "attrs"],
        "pip": True,
    },
    "npu": {"vendor": "ascend", "min_chips": 1, "healthy": True, "driver": ">=24", "toolkit": ">=8"},
    "system": {"os": "linux", "glibc": ">=2.17", "min_memory_mb": 1, "min_free_disk_mb": 1},
    "commands": ["sh", "tar"],
}


def measure(folder: Path, script: str, timeout: float, status: str) -> float:
    tool = folder / "npu-smi"
    tool.write_text(f"#!/bin/sh\n{script}\n")
    tool.chmod(0o755)
    (folder / "needs.json").write_text(json.dumps(NEEDS))
    (folder / "config.json").write_text(json.dumps({"environment": {"timeout": timeout}}))
    fst = Path(sys.executable).with_name("fst")
    argv = [
        str(fst),
        "call",
        "environment:report",
        "--input",
        "needs.json",
        "--config",
        "config.json",
        "--json",
    ]
    env = os.environ | {"PATH": f"{folder}{os.pathsep}{os.environ['PATH']}"}
    times = []
    for _ in range(ROUNDS):
        started = time.perf_counter()
        ended = subprocess.run(argv, cwd=folder, env=env, capture_output=True, check=True)
        times.append(time.perf_counter() - started)
        output = json.loads(ended.stdout)["output"]
        assert (output["npu"]["status"], output["python"]["status"]) == (status, "available"), output
    return statistics.median(times)


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        slow = measure(folder, f"sleep {PROBE_SECONDS}\necho '{TABLE}'", 20, "available")
        started = time.perf_counter()
        subprocess.run([folder / "npu-smi"], capture_output=True, check=True)
        alone = time.perf_counter() - started
        hung = measure(folder, "trap '' TERM\nsleep 60", PROBE_SECONDS, "error")
    for label, whole, probe, peer in (
        ("slow npu-smi", slow, alone, "the probe alone"),
        ("hung npu-smi", hung, PROBE_SECONDS, "its timeout"),
    ):
        beyond = whole - probe
        print(
            f"{label}: full check {whole:.2f} s, {peer} {probe:.2f} s ({whole / probe:.2f}x); "
            f"{beyond:.2f} s beyond it, target under {TARGET:g} s: {'met' if beyond < TARGET else 'MISSED'}"
        )


if __name__ == "__main__":
    main()
