"""The workbench in a real terminal."""

import os
import shlex
import shutil
import subprocess
import tempfile
from contextlib import suppress

import psutil
import pytest
from tests.support.cli import FST, fst_json, wait_until

pytestmark = pytest.mark.skipif(not shutil.which("tmux"), reason="needs tmux")

RUDE = """
import os
import time

from fishtools_sdk import Plugin

plugin = Plugin("rude", version="1.0.0")


@plugin.action
def scribble() -> None:
    for descriptor in (1, 2):
        os.write(descriptor, b"\\x1b[2J\\x1b[HWRECKED")
    os.system("echo WRECKED")


@plugin.action
async def block() -> None:
    open("blocking", "w").close()
    time.sleep(60)
"""
SLOW = 'steps: [{id: wait, action: "std:sleep", with: {seconds: 600}}]'


class Terminal:
    def __init__(self, socket, root):
        self._tmux, self._root = ["tmux", "-u", "-f", os.devnull, "-S", socket], root

    def tmux(self, *arguments):
        return subprocess.run([*self._tmux, *arguments], capture_output=True, encoding="utf-8").stdout

    def open(self):
        line = f'before=$(stty -g); {shlex.join(FST)}; echo "exit $?"; [ $before = $(stty -g) ] && echo sane; read _'
        self.tmux("new-session", "-d", "-x", "80", "-y", "24", "-c", str(self._root), "sh", "-c", line)
        self.sees("Actions")
        [self.process] = psutil.Process(int(self.tmux("display", "-p", "#{pane_pid}"))).children()

    @property
    def screen(self):
        return " ".join(self.tmux("capture-pane", "-p").split())

    def sees(self, text):
        try:
            wait_until(lambda: text in self.screen, 30)
        except AssertionError:
            pytest.fail(f"no {text!r} in\n{self.tmux('capture-pane', '-p')}")

    def keys(self, *keys):
        self.tmux("send-keys", *keys)

    def assert_restored(self, code):
        self.sees(f"exit {code} sane")
        assert self.tmux("display", "-p", "#{alternate_on} #{mouse_any_flag} #{cursor_flag}") == "0 0 1\n"


@pytest.fixture
def terminal(folder):
    # A socket's path must be short.
    with tempfile.TemporaryDirectory() as short:
        terminal = Terminal(os.path.join(short, "tmux"), folder.root)
        yield terminal
        terminal.tmux("kill-server")


def add_rude_plugin(folder):
    (folder.root / "rude.py").write_text(RUDE)
    (folder.root / "fishtools.yaml").write_text("plugins: {rude: {path: rude.py}}\n")


def test_a_workflow_built_in_one_burst_of_keys_gives_the_same_result_from_the_command_line(folder, terminal):
    terminal.open()
    terminal.keys(
        *("/new demo", "Enter"),
        *("a", "std:set", "Enter", "Enter", "你好 there", "Enter", "Left"),
        *("a", "std:set", "Enter", "Enter", "set.output.value", "Down", "Enter", "Left"),
        *("Home", "Enter", "Down", "a", "said", "Enter", "set2.output.value", "Down", "Enter"),
        *("r",),
    )
    terminal.sees("demo succeeded")
    terminal.keys("2")
    terminal.sees("said: 你好 there")
    terminal.keys("C-c")
    terminal.assert_restored(0)
    assert fst_json("logs", "last", cwd=folder.root)["output"] == {"said": "你好 there"}
    assert fst_json("run", "demo", cwd=folder.root)["output"] == {"said": "你好 there"}


def test_writing_to_descriptors_wrecks_nothing_and_sigterm_cancels_runs(folder, terminal):
    add_rude_plugin(folder)
    folder.workflow("slow", SLOW)
    terminal.open()
    terminal.keys("/run rude:scribble", "Enter")
    terminal.sees("rude:scribble succeeded")
    assert "WRECKED" not in terminal.screen
    assert terminal.screen.startswith("Fishtools")
    terminal.keys("/run slow", "Enter")
    terminal.sees("running wait")
    terminal.process.terminate()
    terminal.assert_restored(130)
    assert fst_json("logs", "last", cwd=folder.root)["status"] == "cancelled"


def test_losing_the_terminal_cancels_runs_and_ends_the_process(folder, terminal):
    folder.workflow("slow", SLOW)
    terminal.open()
    terminal.keys("/run slow", "Enter")
    terminal.sees("running wait")
    terminal.tmux("kill-server")
    wait_until(
        lambda: not terminal.process.is_running() or terminal.process.status() == psutil.STATUS_ZOMBIE, 30
    )
    assert fst_json("logs", "last", cwd=folder.root)["status"] == "cancelled"


def test_the_terminal_is_restored_even_when_a_plugin_blocks_the_loop(folder, terminal):
    add_rude_plugin(folder)
    terminal.open()
    terminal.keys("/run rude:block", "Enter")
    wait_until((folder.root / "blocking").exists)
    while "exit" not in terminal.screen:
        with suppress(psutil.NoSuchProcess):
            terminal.process.terminate()
    terminal.assert_restored(130)
