"""How soon a tick starts its run, and what `fst serve` takes while idle, with one trigger of each kind."""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

import psutil
from timing import ENVIRONMENT, Command, program, report, side_by_side

IDLE_SECONDS = 15
TICKS = 20
IDLE_TRIGGERS = {
    "nightly": {"workflow": "hello", "cron": "30 2 1 1 *", "timezone": "Europe/Berlin"},
    "hourly": {"workflow": "hello", "every": "1h"},
    "files": {"workflow": "hello", "watch": "inbox"},
    "hook": {"workflow": "hello", "webhook": {"secret": "only-for-this-benchmark"}},
    "next": {"workflow": "later", "after": "hello"},
}
# The least that a Python host can take: an event loop that wakes ten times a second.
BARE_LOOP = "import asyncio\nasync def main():\n while True: await asyncio.sleep(0.1)\nasyncio.run(main())"


def write_project(root: Path, triggers: dict[str, object]) -> None:
    for folder in ("workflows", "inbox"):
        (root / folder).mkdir(exist_ok=True)
    for id in ("hello", "later"):
        steps = [{"id": "set", "action": "std:set", "with": {"value": 1}}]
        (root / f"workflows/{id}.json").write_text(json.dumps({"schemaVersion": 1, "id": id, "steps": steps}))
    config = {"port": 0, "triggers": triggers}
    (root / "fishtools.yaml").write_text(json.dumps({"plugins": {"triggers": {"config": config}}}))


@contextmanager
def running(root: Path, *argv: str | Path) -> Iterator[psutil.Process]:
    process = subprocess.Popen(argv, cwd=root, env=ENVIRONMENT, stdout=subprocess.DEVNULL)
    try:
        yield psutil.Process(process.pid)
        if process.poll() is not None:
            raise SystemExit(f"{argv[0]} exited with {process.returncode}")
    finally:
        process.terminate()
        process.wait()


def tick_delays(root: Path) -> list[float]:
    """The milliseconds from each tick to its run's first event, the host's first run included."""
    write_project(root, {"tick": {"workflow": "hello", "every": "250ms"}})
    with running(root, program("fst"), "serve") as host:
        while len(results := list(root.glob(".fishtools/runs/*/result.json"))) < TICKS:
            if host.status() == psutil.STATUS_ZOMBIE:
                break
            time.sleep(0.5)
    runs = [json.loads(result.read_bytes()) for result in results]
    return [
        (
            datetime.fromisoformat(run["startedAt"]) - datetime.fromisoformat(run["trigger"]["time"])
        ).total_seconds()
        * 1000
        for run in runs
    ]


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        delays = tick_delays(root)
        [process] = side_by_side(Command([program("fst"), "run", "hello"], root), rounds=3)
        peer = f"a whole fst run, as the system's cron would start it: {process.seconds * 1000:.0f} ms"
        report("tick to run, median", statistics.median(delays), 100, "ms", peer)
        report(f"tick to run, worst of {len(delays)}", max(delays), 100, "ms")

        write_project(root, dict(IDLE_TRIGGERS))
        with (
            running(root, program("fst"), "serve") as host,
            running(root, sys.executable, "-c", BARE_LOOP) as bare,
        ):
            time.sleep(4)
            for watched in (host, bare):
                watched.cpu_percent()
            time.sleep(IDLE_SECONDS)
            report(
                "idle host, share of a core",
                host.cpu_percent(),
                1,
                "%",
                f"a bare loop: {bare.cpu_percent():.1f} %",
            )
            ours, least = (watched.memory_info().rss / 1e6 for watched in (host, bare))
            report("idle host, memory", ours, 80, "MB", f"a bare loop: {least:.0f} MB")


if __name__ == "__main__":
    main()
