"""One large project through each interface: 500 workflows, 100 plugins and 10,000 stored runs. Needs Chromium."""

import asyncio
import json
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import scale
from playwright.sync_api import sync_playwright
from timing import ENVIRONMENT, Command, program, report, side_by_side
from tui import opened
from web import serving

from fishtools import open_project

FST = program("fst")
PLUGIN = """
from fishtools_sdk import Plugin
plugin = Plugin("p{}")
@plugin.action
async def work(text: str) -> None: ...
"""


def large_project(folder: Path) -> None:
    scale.listing_runs(folder, 10)
    # Listings cache only the records that have been at rest for a moment.
    time.sleep(2)
    large = [{"id": "read", "action": "std:read_file", "with": {"path": "large.txt"}}]
    large.append(scale.set_step("pass", {"$ref": "steps.read.output.text"}))
    (folder / "large.txt").write_text("word " * 2_000_000)
    for id, steps in {"large": large, **{f"w{at}": [scale.set_step("a", at)] for at in range(498)}}.items():
        (folder / f"workflows/{id}.json").write_text(
            json.dumps({"schemaVersion": 1, "id": id, "steps": steps})
        )
    for at in range(100):
        (folder / f"p{at}.py").write_text(PLUGIN.format(at))
    (folder / "fishtools.yaml").write_text(
        "plugins:\n" + "".join(f"  p{at}: {{ path: p{at}.py }}\n" for at in range(100))
    )
    started = time.perf_counter()
    subprocess.run([FST, "plugin", "list"], cwd=folder, env=ENVIRONMENT, check=True, capture_output=True)
    report("Making 100 source plugins' manifests, once", time.perf_counter() - started, unit="s")


def timed(case: str, work: Callable[[], object]) -> None:
    started = time.perf_counter()
    work()
    report(case, time.perf_counter() - started, unit="s")


def command_line(name: str, start: list[str | Path], folder: Path) -> None:
    cases = {"one step": ["run", "main"], "a 10 MB value": ["run", "large"], "list the runs": ["logs"]}
    timings = side_by_side(*(Command([*start, *words], folder) for words in cases.values()), rounds=3)
    for case, timing in zip(cases, timings, strict=True):
        report(f"{name}: {case}", timing.seconds, unit="s")


def bundle(folder: Path, scratch: Path) -> None:
    subprocess.run(
        [FST, "pack", "main", "large", "--out", scratch], cwd=folder, check=True, capture_output=True
    )
    subprocess.run(["tar", "-xzf", next(scratch.glob("*.tar.gz")), "-C", scratch], check=True)
    workspace = shutil.copytree(folder, scratch / "workspace")
    command_line("Bundle", [next(scratch.glob("*/run.sh")), "--workspace", workspace], folder)


async def python(folder: Path) -> None:
    async with open_project(folder, start_dir=folder) as app:
        for case, workflow in (("", "main"), ("one step", "main"), ("a 10 MB value", "large")):
            started = time.perf_counter()
            assert (await app.run(workflow)).status == "succeeded"
            if case:
                report(f"Python: {case}", time.perf_counter() - started, unit="s")
        timed("Python: list the runs", app.runs)


def terminal(folder: Path) -> None:
    with opened([FST], folder, "Workflows") as (screen, seconds):
        report("Terminal: first screen", seconds, unit="s")
        report("Terminal: one step", screen.answer("/run main\r", "main succeeded"), unit="s")
        report("Terminal: a 10 MB value", screen.answer("/run large\r", "large succeeded"), unit="s")
        report(
            "Terminal: list the runs",
            screen.answer("/logs\r", "0000270"),
            unit="s",
        )


def web(folder: Path) -> None:
    with serving([FST, "web", "--port", "0"], folder) as server, sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()

        def show(url: str, selector: str) -> None:
            page.goto(url)
            page.wait_for_selector(selector)

        timed("Web: first screen", lambda: show(server.link, "a.name"))
        for case, workflow in (("one step", "main"), ("a 10 MB value", "large")):
            timed(
                f"Web: {case}",
                lambda id=workflow: show(
                    f"{server.base}#/runs/{server.start(id)}", f"h1:text('{id}') ~ :text('succeeded')"
                ),
            )
        timed("Web: list the runs", lambda: show(f"{server.base}#/runs", "tbody a[href*='#/runs/']"))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        project = Path(name, "project")
        large_project(project)
        command_line("Command line", [FST], project)
        asyncio.run(python(project))
        terminal(project)
        web(project)
        bundle(project, Path(name))
