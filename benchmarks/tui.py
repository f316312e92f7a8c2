"""The workbench in a pseudo-terminal: its first screen, its keys under load, and a large record.

A key's time runs from writing it to reading the text that it causes. Linux only.
"""

import fcntl
import os
import pty
import re
import select
import statistics
import struct
import subprocess
import sys
import tempfile
import termios
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from timing import ENVIRONMENT, program, report

LINES = 100_000
STEPS = 1000
END = "\x1b[F"

BARE_TEXTUAL = """
from textual.app import App
from textual.widgets import Input, Static

class Bare(App):
    def compose(self):
        yield Static("Actions")
        yield Input()

Bare().run()
"""
CHATTY = f"""
from fishtools_sdk import Plugin, Step

plugin = Plugin("chatty", version="1.0.0")

@plugin.action
async def from_loop(step: Step) -> None:
    for number in range({LINES}):
        await step.print(f"line {{number}}")

@plugin.action
def from_thread() -> None:
    for number in range({LINES}):
        print("line", number)
"""


class Terminal:
    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._read = b""

    def has_shown(self, text: str) -> bool:
        return text.encode() in re.sub(rb"\x1b\[[0-?]*[ -/]*[@-~]", b"", self._read)

    def _take(self, seconds: float) -> bool:
        if ready := bool(select.select([self._descriptor], [], [], max(seconds, 0))[0]):
            self._read += os.read(self._descriptor, 1 << 16)
        return ready

    def rest(self, seconds: float) -> None:
        deadline = time.perf_counter() + seconds
        while time.perf_counter() < deadline:
            self._take(deadline - time.perf_counter())

    def answer(self, keys: str, expected: str) -> float:
        """The seconds from some keys to a text."""
        self._read, started = b"", time.perf_counter()
        os.write(self._descriptor, keys.encode())
        while not self.has_shown(expected):
            if not self._take(60):
                raise SystemExit(f"{expected!r} was never shown after {keys!r}")
        return time.perf_counter() - started


@contextmanager
def opened(
    argv: Sequence[str | Path], folder: Path, first: str = "Actions"
) -> Iterator[tuple[Terminal, float]]:
    """A program at its first screen, and how long that took."""
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
    environment = ENVIRONMENT | {"TERM": "xterm-256color", "COLUMNS": "80", "LINES": "24"}
    started = time.perf_counter()
    process = subprocess.Popen(argv, cwd=folder, env=environment, stdin=theirs, stdout=theirs, stderr=theirs)
    os.close(theirs)
    try:
        terminal = Terminal(ours)
        terminal.answer("", first)
        yield terminal, time.perf_counter() - started
    finally:
        process.kill()
        process.wait()
        os.close(ours)


def fst(folder: Path, *arguments: str) -> str:
    done = subprocess.run(
        [program("fst"), *arguments], cwd=folder, env=ENVIRONMENT, capture_output=True, check=True
    )
    return done.stdout.decode()


def report_keys(case: str, seconds: list[float]) -> None:
    detail = f"slowest of {len(seconds)}; median {statistics.median(seconds) * 1000:.0f} ms"
    report(case, max(seconds) * 1000, 100, "ms", detail)


def first_screen(folder: Path) -> None:
    def once(argv: Sequence[str | Path]) -> float:
        with opened(argv, folder) as (_, seconds):
            return seconds

    rounds = [(once([program("fst")]), once([sys.executable, "-c", BARE_TEXTUAL])) for _ in range(6)][1:]
    ours, bare = map(statistics.median, zip(*rounds, strict=True))
    report("first screen", ours, 0.7, "s", f"{ours / bare:.2f} x a bare Textual app's {bare:.3f} s")


def keys_under_output(folder: Path) -> None:
    (folder / "chatty.py").write_text(CHATTY)
    fst(folder, "plugin", "add", "chatty.py")
    loop = f"i=0; while [ $i -lt {LINES} ]; do echo line $i; i=$((i+1)); done"
    runs = {
        "step.print": "chatty:from_loop",
        "print in a thread": "chatty:from_thread",
        "a process": f"std:shell 'script={loop}'",
    }
    runs_dir = folder / ".fishtools/runs"
    for finished, (case, call) in enumerate(runs.items()):
        with opened([program("fst")], folder) as (terminal, _):
            terminal.answer(f"/run {call}\r", "Runs")
            terminal.answer("\x0f/", "Commands")
            seconds = []
            # Each key is a character that nothing else on the screen has.
            while len(list(runs_dir.glob("*/result.json"))) == finished or len(seconds) < 5:
                key = chr(0x4E00 + len(seconds))
                seconds.append(terminal.answer(key, key))
                terminal.rest(0.03)
            report_keys(f"keys during {LINES:,} lines by {case}", seconds)


def keys_in_a_long_workflow(folder: Path) -> None:
    steps = "".join(
        f"  - id: s{at}\n    action: std:set\n    with:\n      value: {{ $ref: steps.s{at - 1}.output.value }}\n"
        for at in range(1, STEPS)
    )
    head = "schemaVersion: 1\nid: long\nsteps:\n  - { id: s0, action: std:set, with: { value: 1 } }\n"
    (folder / "workflows/long.yaml").write_text(head + steps)
    with opened([program("fst")], folder) as (terminal, _):
        report(f"opening {STEPS:,} steps", terminal.answer("/steps long\r", "s12"), unit="s")
        terminal.answer(END, "finally")
        terminal.rest(1)
        moves, edits = [], []
        for at in range(STEPS - 1, STEPS - 21, -1):
            moves.append(terminal.answer("k", f"← steps.s{at - 1}.output"))
            terminal.rest(0.05)
            edits.append(terminal.answer("d", f"Deleted s{at}."))
            # Long enough, now and then, for the key to arrive while the check is running.
            terminal.rest(0.05 * (at % 8))
            edits.append(terminal.answer("u", f"s{at}  std:set"))
            terminal.rest(0.05)
            terminal.answer("j", "▸")
            terminal.rest(0.05)
        report_keys(f"moving in {STEPS:,} steps", moves)
        report_keys(f"editing in {STEPS:,} steps", edits)


def large_record(folder: Path) -> None:
    fst(folder, "call", "std:set", "-i", "value=1")
    page = max((folder / ".fishtools/runs").iterdir(), key=lambda run: run.stat().st_mtime) / "run.md"
    line = "A line of a long record, 一行很长的记录, with a number: {:>8}\n"
    count = 10_000_000 // len(line.format(0).encode())
    page.write_text("".join(map(line.format, range(count))) + "THE END\n", encoding="utf-8")
    with opened([program("fst")], folder) as (terminal, _):
        terminal.answer("/logs\r", "std:set")
        report("opening a 10 MB run.md", terminal.answer("\r", "A line of"), 1, "s")
        report_keys("going to its end", [terminal.answer(END, "THE END")])


def main() -> None:
    for measure in (first_screen, keys_under_output, keys_in_a_long_workflow, large_record):
        with tempfile.TemporaryDirectory() as name:
            fst(Path(name), "init")
            measure(Path(name))


if __name__ == "__main__":
    main()
