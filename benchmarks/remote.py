"""`runOn`, against a real Dask scheduler with two workers and an OpenSSH server, all on 127.0.0.1.

Each figure is taken in a host whose workers are already up, as the peer's client is connected already. The time
that the first call adds is printed apart.
"""

import asyncio
import json
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).parents[1]))

import psutil
from distributed import Client
from tests.servers.dask import DaskCluster
from tests.servers.sshd import Sshd
from timing import report, report_ratio

from fishtools.testing import Harness

ITEMS = 2000
ROUNDS = 3
BURNER = """
from fishtools_sdk import Plugin

plugin = Plugin("burner")


@plugin.action
def burn(turns: int) -> dict[str, int]:
    return {"sum": sum(number * number for number in range(turns))}
"""


def timed(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def side_by_side(*works: Callable[[], object]) -> list[float]:
    """The median of each, after one round to warm up."""
    rounds = [[timed(work) for work in works] for _ in range(ROUNDS + 1)][1:]
    return [statistics.median(column) for column in zip(*rounds, strict=True)]


def workflow(fst: Harness, name: str, *steps: dict[str, Any]) -> Callable[[], Any]:
    numbered = [{"id": f"s{number}", **step} for number, step in enumerate(steps)]
    fst.write(f"workflows/{name}.json", json.dumps({"schemaVersion": 1, "id": name, "steps": numbered}))

    def run() -> Any:
        result = fst.run(name)
        assert result.status == "succeeded", result.error
        return result

    return run


def each(action: str, field: str, items: list[int], run_on: object) -> dict[str, Any]:
    foreach = {"items": items, "concurrency": min(len(items), 1024)}
    return {"action": action, "with": {field: {"$ref": "item"}}, "foreach": foreach, "runOn": run_on}


def on_dask(fst: Harness, cluster: DaskCluster) -> None:
    first = timed(workflow(fst, "first", each("std:set", "value", [0], "dask.cluster")))
    report("Dask: the first call", first, unit="s")

    turns = [6_000_000] * 12
    alone = {"service": "dask.cluster", "with": {"resources": {"FIRST": 1}}}
    one, two = side_by_side(
        workflow(fst, "one", each("burner:burn", "turns", turns, alone)),
        workflow(fst, "two", each("burner:burn", "turns", turns, "dask.cluster")),
    )
    verdict = (
        f"target at least 1.7 x: {'met' if one / two >= 1.7 else 'MISSED'}; {two:.3f} s beside {one:.3f} s"
    )
    report("Dask: CPU-bound items, two workers over one", one / two, detail=verdict)

    trivial = workflow(fst, "trivial", each("std:set", "value", list(range(ITEMS)), "dask.cluster"))
    with Client(cluster.address, set_as_default=False) as client:
        ours, _, bare = side_by_side(
            trivial,
            # The harness's loop turns only inside a call, and the host needs it to hand back the workers' places.
            lambda: fst.wait(lambda app: asyncio.sleep(1)),
            lambda: client.gather(client.map(abs, range(ITEMS), pure=False)),
        )
    report_ratio(f"Dask: {ITEMS} trivial items over client.map", ours, bare, 1.5)
    report_cost("a quick call", cluster, trivial, ITEMS)

    # Calls this long are not sent ahead, so each is a round trip of its own.
    naps = [{"action": "std:sleep", "with": {"seconds": 0.11}, "runOn": "dask.cluster"}] * 50
    report_cost(
        "a slow call",
        cluster,
        workflow(fst, "naps", *naps),
        len(naps),
        idle=lambda: time.sleep(0.11 * len(naps)),
    )


def report_cost(
    case: str,
    cluster: DaskCluster,
    run: Callable[[], object],
    calls: int,
    idle: Callable[[], object] = lambda: None,
) -> None:
    """Processor time for each call, less what the same time costs without any."""
    processes = {"coordinator": psutil.Process(), "scheduler": cluster.process("scheduler")}

    def spent(work: Callable[[], object]) -> dict[str, float]:
        before = {name: sum(process.cpu_times()[:2]) for name, process in processes.items()}
        work()
        return {name: sum(process.cpu_times()[:2]) - before[name] for name, process in processes.items()}

    busy, resting = spent(run), spent(idle)
    for name in processes:
        cost = (busy[name] - resting[name]) / calls
        detail = f"at most {1 / max(cost, 1e-6):.0f} calls a second, so that many workers with calls of 1 s"
        report(f"Dask: the {name}'s time for {case}", cost * 1000, unit="ms", detail=detail)


def over_ssh(fst: Harness) -> None:
    step = {"action": "std:set", "with": {"value": 1}}
    there = workflow(fst, "there", *[step | {"runOn": "ssh.host"}] * 21)
    here = workflow(fst, "here", *[step] * 21)
    for case in ("with its upload", "with the bundle in place"):
        fst.close()
        report(f"SSH: the first call, {case}", there().record["steps"][0]["durationMs"] / 1000, unit="s")
    seconds, later = [], []
    for _ in range(ROUNDS):
        fst.close()
        pairs = zip(there().record["steps"], here().record["steps"], strict=True)
        added = [remote["durationMs"] - local["durationMs"] for remote, local in pairs]
        seconds.append(added[1])
        later += added[2:]
    report("SSH: what the second call adds", statistics.median(seconds), 50, "ms")
    report("SSH: what each later call adds", statistics.median(later), unit="ms")


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as name,
        Sshd(Path(name, "sshd")) as server,
        DaskCluster(Path(name, "cluster")) as cluster,
    ):
        cluster.start_workers(one=["--resources", "FIRST=1"], two=[])
        fst = Harness(Path(name, "project").resolve())
        fst.write("burner.py", BURNER)
        plugins = {
            "burner": {"path": "burner.py"},
            "dask": {"config": {"address": cluster.address}},
            "ssh": {"config": {"connections": {"default": server.connection}}},
        }
        fst.write("fishtools.yaml", json.dumps({"plugins": plugins}))
        try:
            on_dask(fst, cluster)
            over_ssh(fst)
        finally:
            fst.close()


if __name__ == "__main__":
    main()
