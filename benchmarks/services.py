"""Services beside cordis, and a live host under load. Needs Node.js and npm, which fetch cordis.

Give `live`, `cordis` or `growth` for only those rows.
"""

import asyncio
import cProfile
import gc
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import psutil
from timing import Command, is_chosen, program, report, report_ratio, side_by_side

from fishtools import App, open_project

PLUGIN = """
import asyncio
from collections.abc import AsyncIterator
from typing import Annotated, Any
from fishtools_sdk import Inject, Plugin

plugin = Plugin("many", version="{version}")

def declare(name, needs):
    async def provider(**given):
        await asyncio.sleep({seconds})
        yield object()
    plugin.provides(name)(taking(provider, needs))

def taking(function, needs):
    import inspect
    hints = {{f"need{{at}}": Annotated[Any, Inject(name)] for at, name in enumerate(needs)}}
    function.__annotations__ = hints
    parameters = [inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY) for name in hints]
    function.__signature__ = inspect.Signature(parameters)
    return function

names = [f"s{{at}}" for at in range({count})]
for at, name in enumerate(names):
    declare(name, names[max(0, at - 1):at] if {chained} else [])

async def use(**given):
    return {{"version": plugin.version}}

plugin.action(taking(use, names[-1:] if {chained} else names))
"""
CORDIS = """
const { Context } = require("cordis");
const [count, chained] = [Number(process.argv[2]), process.argv[3] === "True"];
(async () => {
  const began = performance.now();
  const root = new Context();
  let ready = 0, disposed = 0;
  const forks = [];
  for (let at = 0; at < count; at++) {
    forks.push(root.plugin({
      name: `s${at}`,
      inject: chained && at ? [`s${at - 1}`] : [],
      apply(context) { context.set(`s${at}`, {}); ready++; context.on("dispose", () => { disposed++; }); },
    }));
  }
  await root.start();
  while (ready < count) await new Promise(setImmediate);
  for (const fork of forks.reverse()) fork.dispose();
  await root.stop();
  if (disposed !== count) throw new Error(`${disposed} of ${count} were disposed`);
  console.log((performance.now() - began) / 1000);
})();
"""


class Cycle(NamedTuple):
    seconds: float
    until_ready: float
    collecting_garbage: float
    calls: int = 0


def write_plugin(
    folder: Path, count: int, *, chained: bool = False, seconds: float = 0, version: int = 1
) -> Path:
    folder.mkdir(exist_ok=True)
    (folder / "many.py").write_text(
        PLUGIN.format(count=count, chained=chained, seconds=seconds, version=version)
    )
    return folder / "many.py"


async def start_and_dispose(folder: Path, count: int, cycles: int = 3, **options: object) -> Cycle:
    """The mean of recorded runs that start every service, with their disposal. Importing is left out."""
    source = write_plugin(folder, count, **options)
    async with open_project(folder) as app:

        async def cycle() -> Cycle:
            collections: list[float] = []
            gc.callbacks.append(lambda *_: collections.append(time.perf_counter()))
            began = time.perf_counter()
            assert (await app.call("many:use")).status == "succeeded"
            started = time.perf_counter()
            async with app.maintenance():
                gc.callbacks.pop()
                collecting = sum(collections[1::2]) - sum(collections[::2])
                return Cycle(time.perf_counter() - began, started - began, collecting)

        await app.add_plugin(source)
        mean = Cycle(*map(fmean, zip(*[await cycle() for _ in range(cycles + 1)][1:], strict=True)))
        with cProfile.Profile() as profile:
            await cycle()
        return mean._replace(calls=sum(entry.callcount for entry in profile.getstats()))


def cordis(folder: Path, count: int, chained: bool) -> float:
    command = ["node", "case.js", str(count), str(chained)]
    return sorted(float(subprocess.check_output(command, cwd=folder)) for _ in range(3))[1]


def footprint() -> tuple[float, int]:
    gc.collect()
    return psutil.Process().memory_info().rss / 2**20, psutil.Process().num_fds()


def report_growth(case: str, before: tuple[float, int]) -> None:
    after = footprint()
    report(f"{case}, memory gained", after[0] - before[0], unit="MB", detail=f"from {before[0]:.0f} MB")
    report(f"{case}, open files gained", after[1] - before[1], 0, unit="")


async def runs(app: App, count: int, at_once: int = 8) -> float:
    async def keep_running() -> None:
        for _ in range(count // at_once):
            assert (await app.run("ten")).status == "succeeded"

    began = time.perf_counter()
    await asyncio.gather(*(keep_running() for _ in range(at_once)))
    return time.perf_counter() - began


async def live_host(folder: Path) -> None:
    source = write_plugin(folder, 1)
    steps = "".join(f"  - {{ id: s{at}, action: many:use }}\n" for at in range(10))
    (folder / "workflows").mkdir()
    (folder / "workflows/ten.yaml").write_text(f"schemaVersion: 1\nid: ten\nsteps:\n{steps}")
    async with open_project(folder) as app:

        async def swap(version: int) -> None:
            write_plugin(folder, 1, version=version)
            async with app.maintenance():
                await app.add_plugin(source)
            assert (await app.call("many:use")).output == {"version": str(version)}

        for version in range(5):
            await swap(version)
        await runs(app, 400)
        before = footprint()
        seconds = await runs(app, 10_000)
        report(
            "A ten-step run in a live host", seconds / 10, 5, "ms", f"{10_000 / seconds:.0f} runs a second"
        )
        report_growth("10,000 runs", before)
        before = footprint()
        for version in range(5, 205):
            await swap(version)
        report_growth("200 swaps", before)


async def beside_cordis(scratch: Path) -> None:
    subprocess.run(["npm", "install", "--silent", "--prefix", scratch, "cordis@3.18.1"], check=True)
    (scratch / "case.js").write_text(CORDIS)
    for chained, kind in ((False, "independent"), (True, "chained")):
        ours = await start_and_dispose(scratch / kind, 1000, chained=chained)
        report_ratio(f"1,000 {kind} services / cordis", ours.seconds, cordis(scratch, 1000, chained), 0.25)
    slow = await start_and_dispose(scratch / "slow", 20, seconds=0.1)
    report("20 services of 100 ms each are ready", slow.until_ready * 1000, 200, "ms")


async def growth(scratch: Path) -> None:
    for chained, kind in ((False, "independent"), (True, "chained")):
        # Both sizes start as many services in all, so that each pays for its share of the rare full collections.
        few, many = [
            await start_and_dispose(scratch / f"{kind}-{count}", count, 50_000 // count, chained=chained)
            for count in (1000, 10_000)
        ]
        report_ratio(f"10,000 {kind} services / 1,000", many.seconds, few.seconds)
        report_ratio(
            "  without Python's garbage collections",
            many.seconds - many.collecting_garbage,
            few.seconds - few.collecting_garbage,
        )
        report("  in function calls", many.calls / few.calls)
        small, large = side_by_side(
            *(Command([program("fst"), "call", "many:use"], scratch / f"{kind}-{n}") for n in (1000, 10_000)),
            rounds=3,
        )
        report_ratio("  as whole processes", large.seconds, small.seconds, 10)


async def main(scratch: Path) -> None:
    # First, or the memory that the large graphs free would hide any growth.
    if is_chosen("live"):
        await live_host(scratch / "live")
    if is_chosen("cordis"):
        await beside_cordis(scratch)
    if is_chosen("growth"):
        await growth(scratch)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(main(Path(folder)))
