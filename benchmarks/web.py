"""The web plugin: start-up, the page's size and speed, and what watchers cost a run. Needs Chromium on PATH."""

import json
import re
import selectors
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil
from playwright.sync_api import Page, sync_playwright
from timing import ENVIRONMENT, program, report, report_ratio

PLUGIN = """
import time
import anyio
from fishtools_sdk import Plugin, Step

plugin = Plugin("bench")

@plugin.action
async def flood(step: Step) -> None:
    for number in range(100_000):
        await step.log(f"line {number} of a long and busy job")

@plugin.action
async def stamp(step: Step) -> None:
    for _ in range(40):
        await anyio.sleep(0.107)
        await step.log(str(time.time() * 1000))
"""
BARE_SERVER = """
import socket, uvicorn
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Route
bound = socket.create_server(("127.0.0.1", 0))
print(f"http://127.0.0.1:{bound.getsockname()[1]}/#token=none", flush=True)
site = Starlette(routes=[Route("/api/project", Response("{}"))])
uvicorn.Server(uvicorn.Config(site, log_config=None)).run([bound])
"""
# Time for readers to join before the measured part of a run.
PAUSE = {"id": "pause", "action": "std:sleep", "with": {"seconds": 1}}
STEPS = [{"id": f"s{number}", "action": "std:set", "with": {"value": number}} for number in range(1000)]
WORKFLOWS = {
    "flood": [PAUSE, {"id": "work", "action": "bench:flood"}],
    "stamp": [PAUSE, {"id": "work", "action": "bench:stamp"}],
    "long": STEPS,
    "busy": [PAUSE, {"id": "work", "workflow": "./long.json", "foreach": {"items": list(range(20))}}],
}
RECORD_FRAMES = """() => {
    window.gaps = [];
    let last = performance.now();
    const frame = (now) => { gaps.push(now - last); last = now; requestAnimationFrame(frame); };
    requestAnimationFrame(frame);
}"""
# A timer set from a frame's callback fires once that frame is painted.
RECORD_DELAYS = """() => {
    window.delays = new Map();
    new MutationObserver(() => {
        const sent = Number([...document.querySelectorAll(".log .message")].at(-1)?.textContent);
        if (sent && !delays.has(sent)) setTimeout(() => delays.set(sent, delays.get(sent) ?? Date.now() - sent));
    }).observe(document.body, { childList: true, subtree: true });
}"""
SCROLL = """async (selector) => {
    const list = document.querySelector(selector);
    for (let frame = 0; frame < 60; frame++) {
        list.scrollTop = (list.scrollHeight * frame) / 60;
        await new Promise(requestAnimationFrame);
    }
}"""
PRESS = """async ([key, altKey, selector]) => {
    const text = () => document.querySelector(selector).textContent;
    const [before, start] = [text(), performance.now()];
    document.querySelector(".steps").dispatchEvent(new KeyboardEvent("keydown", { key, altKey }));
    while (text() === before) await new Promise(requestAnimationFrame);
    return performance.now() - start;
}"""


class Server:
    def __init__(self, process: subprocess.Popen[str]) -> None:
        self.process = process
        self.link, self.base, port, self.token = re.search(
            r"((http://127.0.0.1:(\d+)/)#token=(\S+))", process.stdout.readline()
        ).groups()
        self.port = int(port)

    def ask(self, path: str, body: dict | None = None) -> dict:
        request = urllib.request.Request(
            f"{self.base}api/{path}",
            body and json.dumps(body).encode(),
            {"Authorization": f"Bearer {self.token}"},
        )
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
            return json.load(response)

    def start(self, workflow: str) -> str:
        return self.ask("runs", {"workflow": workflow})["runId"]

    def watch(self, run_id: str, stream: str) -> socket.socket:
        reader = socket.create_connection(("127.0.0.1", self.port))
        head = f"GET /api/runs/{run_id}/{stream} HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {self.token}\r\n\r\n"
        reader.sendall(head.encode())
        return reader


@contextmanager
def serving(argv: list, project: Path) -> Iterator[Server]:
    with subprocess.Popen(argv, cwd=project, env=ENVIRONMENT, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield Server(process)
        finally:
            process.terminate()


def start_up(project: Path, ours: list) -> None:
    def once(argv: list) -> float:
        started = time.perf_counter()
        with serving(argv, project) as server:
            server.ask("project")
            return time.perf_counter() - started

    rounds = [(once(ours), once([sys.executable, "-c", BARE_SERVER])) for _ in range(6)][1:]
    own, bare = map(statistics.median, zip(*rounds, strict=True))
    report("fst web, to its first answer", own, 0.7, "s", f"a bare Starlette server: {bare:.3f} s")


def percentile(values: list[float]) -> float:
    return statistics.quantiles(values, n=20, method="inclusive")[-1]


def report_frames(case: str, page: Page) -> None:
    gaps = page.evaluate("gaps.splice(0)")
    report(
        case, percentile(gaps), 50, "ms", f"95th percentile; the longest of {len(gaps)}: {max(gaps):.0f} ms"
    )


def page_speed(server: Server, page: Page) -> None:
    page.goto(server.link)
    page.wait_for_selector("a.name")
    loaded = "performance.getEntries().reduce((sum, entry) => sum + (entry.transferSize ?? 0), 0) / 1000"
    report("first load", page.evaluate(loaded), 200, "kB")

    page.goto(f"{server.base}#/runs/{server.start('stamp')}")
    page.evaluate(RECORD_DELAYS)
    page.wait_for_selector(".view-heading .succeeded")
    delays = page.evaluate("[...delays.values()]")
    report("an event, to the screen", percentile(delays), 100, "ms", f"95th percentile of {len(delays)}")

    page.goto(f"{server.base}#/runs/{server.start('flood')}")
    page.wait_for_selector(".timeline .row")
    page.evaluate(RECORD_FRAMES)
    page.wait_for_selector("text=100,000 lines")
    report_frames("a frame, while 100,000 lines arrive", page)
    page.evaluate(SCROLL, ".log")
    report_frames("a frame, scrolling 100,000 lines", page)

    page.goto(f"{server.base}#/runs/{server.start('long')}")
    page.wait_for_selector(".view-heading .succeeded")
    page.evaluate("gaps.splice(0)")
    page.evaluate(SCROLL, ".timeline")
    report_frames("a frame, scrolling a run of 1,000 steps", page)

    page.goto(f"{server.base}#/workflows/long")
    page.click("[data-step=s0]")
    page.wait_for_selector(".inspector h2:text-is('s0')")
    for case, arguments in (
        ("selecting one of 1,000 steps", ["ArrowDown", False, ".inspector h2"]),
        ("moving one of 1,000 steps", ["ArrowDown", True, ".steps"]),
    ):
        report(case, statistics.median(page.evaluate(PRESS, arguments) for _ in range(5)), 100, "ms")


def watched(server: Server, project: Path, workflow: str, watchers: int) -> tuple[float, float]:
    """The seconds of a run's work, and how many MB the server held at most. The first watcher never reads."""
    run_id, process = server.start(workflow), psutil.Process(server.process.pid)
    result = project / ".fishtools" / "runs" / run_id / "result.json"
    readers = [server.watch(run_id, ("events", "progress")[number % 2]) for number in range(watchers)]
    most = 0
    with selectors.DefaultSelector() as selector:
        for reader in readers[1:]:
            selector.register(reader, selectors.EVENT_READ)
        # For a second more, in which the watchers catch up as fast as they can.
        while not result.exists() or time.time() < result.stat().st_mtime + 1:
            time.sleep(0.01)
            for key, _ in selector.select(0):
                key.fileobj.recv(1 << 20)
            most = max(most, process.memory_info().rss)
    for reader in readers:
        reader.close()
    steps = json.loads(result.read_bytes())["steps"]
    return next(step["durationMs"] for step in steps if step["callPath"] == "work") / 1000, most / 1e6


def watchers(server: Server, project: Path) -> None:
    for workflow, case in (("flood", "100,000 log events"), ("busy", "20,000 steps")):
        rounds = [
            (*watched(server, project, workflow, 0), *watched(server, project, workflow, 50))
            for _ in range(3)
        ]
        alone, _, crowded, _ = map(statistics.median, zip(*rounds, strict=True))
        report_ratio(f"{case}, 50 watchers beside none", crowded, alone, 1.2)
        report(
            "  the server's memory with them",
            max(round[3] for round in rounds),
            None,
            "MB",
            f"before: {rounds[0][1]:.0f} MB",
        )


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        project = Path(folder)
        (project / "workflows").mkdir()
        (project / "bench.py").write_text(PLUGIN)
        (project / "fishtools.yaml").write_text("plugins: {bench: {path: bench.py}}\n")
        for id, steps in WORKFLOWS.items():
            workflow = {"schemaVersion": 1, "id": id, "steps": steps}
            (project / "workflows" / f"{id}.json").write_text(json.dumps(workflow))
        argv = [program("fst"), "web", "--port", "0"]
        start_up(project, argv)
        with serving(argv, project) as server, sync_playwright() as playwright:
            browser = playwright.chromium.launch(
                executable_path=shutil.which("chromium"), args=["--disable-gpu"]
            )
            page_speed(server, browser.new_page(viewport={"width": 1366, "height": 768}))
        with serving(argv, project) as server:
            watchers(server, project)


if __name__ == "__main__":
    main()
