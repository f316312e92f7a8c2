import os
import signal
import sys

import pytest
from tests.support import desk as desk_module
from tests.support.cli import fst_json, fst_process, start_fst, wait_until

from fishtools.cli.main import _COMMANDS
from fishtools.install.declarations import CORE_COMMANDS

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs signals and a pseudo-terminal")


@pytest.fixture
def root(fst):
    fst.add(desk_module.__file__)
    return fst.root


def test_no_plugin_can_take_the_name_of_a_core_command():
    assert set(_COMMANDS) <= set(CORE_COMMANDS)


def test_help_lists_commands_and_a_typo_gets_a_suggestion(root):
    assert "twice Double a number." in " ".join(fst_process("--help", cwd=root).stdout.split())
    typo = fst_process("twise", cwd=root)
    assert typo.returncode == 2 and 'Did you mean "twice"?' in typo.stderr


def test_inputs_are_options_too(root):
    assert fst_process("twice", "--number", "4", cwd=root).stdout == "number: 8\n"
    assert fst_json("twice", "-i", "number=4", "--dry-run", cwd=root)["output"] == {"number": 4}


def test_print_goes_to_stdout_and_a_prompt_fails_without_a_terminal(root):
    done = fst_process("order", cwd=root)
    assert (done.returncode, done.stdout) == (1, "Welcome\n")
    assert 'asks "Name", and nobody can answer' in done.stderr


class Terminal:
    def __init__(self, root, *arguments):
        self.near, self.far = os.openpty()
        os.set_blocking(self.near, False)
        self.screen = ""
        self.process = start_fst(*arguments, cwd=root, stdin=self.far, stderr=self.far)

    def wait_for(self, text):
        def is_there():
            try:
                self.screen += os.read(self.near, 4096).decode()
            except BlockingIOError:
                return text in self.screen

        wait_until(is_there)

    def answer(self, prompt, line):
        self.wait_for(prompt)
        os.write(self.near, f"{line}\n".encode())

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.communicate()
        os.close(self.near)
        os.close(self.far)


@posix_only
def test_prompts_are_answered_in_a_terminal_which_does_not_echo_a_secret(root):
    with Terminal(root, "order") as terminal:
        terminal.answer("Name [Ada]: ", "小鱼")
        terminal.answer("PIN: ", "pin-4711")
        terminal.answer("Choose 1 to 2: ", "9\n2")
        assert terminal.process.wait(60) == 0
        printed = terminal.process.stdout.read()
    assert "小鱼 (" in printed and printed.endswith("takes eel\n")
    assert "pin-4711" not in terminal.screen + printed


@posix_only
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
def test_signal_at_a_secret_prompt_cancels_and_gives_the_echo_back(root, name):
    import termios

    with Terminal(root, "order") as terminal:
        terminal.answer("Name", "")
        terminal.wait_for("PIN: ")
        terminal.process.send_signal(getattr(signal, name))
        assert terminal.process.wait(60) == 130
        assert termios.tcgetattr(terminal.far)[3] & termios.ECHO


@posix_only
@pytest.mark.parametrize(("name", "dark"), [("SIGINT", False), ("SIGTERM", True)])
def test_hosting_command_autostarts_services_and_stops_cleanly_on_a_signal(root, name, dark):
    if dark:
        (root / "dark").touch()
    with start_fst("open", "--port", "8", cwd=root) as host:
        line = host.stdout.readline()
        host.send_signal(getattr(signal, name))
        said = host.communicate(timeout=60)[1]
    assert line.startswith("ring on 8: ") and host.returncode == 0
    assert ("no bulb" in line, "no bulb" in said, (root / "lamp").exists()) == (dark, dark, not dark)
    assert (root / "bell").read_text() == "down" and not (root / ".fishtools/runs").exists()


def test_hosting_command_that_cannot_start_is_refused(root):
    assert fst_process("open", "--port", "many", cwd=root).returncode == 2
    assert not (root / "lamp").exists()
    assert fst_json("open", "--port", "1", cwd=root, code=2)["problems"][0]["message"] == "Port 1 is taken"
