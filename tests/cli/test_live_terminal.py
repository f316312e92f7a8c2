"""The console's live display and interactive programs, in a real terminal."""

import json
import shlex
import sys

import pytest
from tests.support.cli import FST, fst_json, fst_process, wait_until
from tests.support.terminal import needs_tmux, terminal_in

SECRET = "k9Zq-77hunter"
BARS = """
import os, time
from fishtools_sdk import Plugin, Step

plugin = Plugin("bars", version="1.0.0")

@plugin.action
def copy(step: Step) -> None:
    for done in range(41):
        step.progress(done, 80, "model.bin")
    wait_for("speak")
    os.write(2, b"from a C library\\n")
    step.progress(60, 80)
    wait_for("go")

def wait_for(name):
    while not os.path.exists(name):
        time.sleep(0.02)
"""


def shell(script, id="talk", **inputs):
    return {"id": id, "std:shell": {"script": script, **inputs}}


def write(fst, *steps, **keys):
    fst.write("workflows/main.json", json.dumps({"steps": steps, **keys}))


@pytest.fixture
def terminal(fst):
    def start(*arguments, before=""):
        command = f"{before} {shlex.join([*FST, *arguments])}"
        line = f'trap : INT; old=$(stty -g); {command}; echo "exit $?"; [ $old = $(stty -g) ] && echo sane; read _'
        opened.tmux("new-session", "-d", "-x", "90", "-y", "40", "-c", str(fst.root), "sh", "-c", line)
        return opened

    with terminal_in(fst.root) as opened:
        yield start


@needs_tmux
def test_console_shows_each_running_steps_bar_or_last_line_and_wipes_them(fst, terminal):
    fst.add(fst.write("bars.py", BARS))
    wait = "until [ -e go ]; do sleep 0.05; done"
    steps = [
        {"bars:copy": {}},
        shell(f"echo first; echo using $PW; {wait}", "hidden", env={"PW": "${{ inputs.pw }}"}),
        shell(f"printf 'at 1\\rat 2\\rat 3'; {wait}; printf '\\rat 4\\n'", "shown", show=True),
    ]
    write(fst, {"id": "g", "parallel": {"steps": steps}}, inputs={"pw": "secret"})
    screen = terminal("run", "main", "-i", f"pw={SECRET}")
    for text in ("[#######--------] 50% 40/80 model.bin", "s) using ***", "s) at 3"):
        screen.sees(text)
    assert "first" not in screen.screen and "at 2" not in screen.screen
    fst.write("speak", "")
    screen.sees("75% 60/80")
    fst.write("go", "")
    screen.assert_restored(0)
    assert "at 4" in screen.screen and "from a C library" in screen.screen
    assert not any(text in screen.screen for text in ("running", "at 3", "using", "model.bin"))


@needs_tmux
def test_interactive_programs_take_turns_at_the_terminal_and_are_masked_and_recorded(fst, terminal):
    script = 'printf "$1? "; read name < /dev/tty; test -t 0 -a -t 1; echo "hi $name $PW $(stty size)"'
    steps = [
        shell(script, id, args=[id], env={"PW": "${{ inputs.pw }}"}, interactive=True)
        for id in ("one", "two")
    ]
    steps.append(shell("until [ -e go ]; do sleep 0.05; done; echo noise; touch made", "other", show=True))
    write(fst, {"id": "g", "parallel": {"steps": steps}}, inputs={"pw": "secret"})
    screen = terminal("run", "main", "-v", "-i", f"pw={SECRET}")
    screen.sees("one?")
    fst.write("go", "")
    wait_until((fst.root / "made").exists)
    screen.keys("Ada", "Enter")
    screen.sees("one? Ada hi Ada *** 40 90")
    screen.sees("two?")
    screen.keys("Bo", "Enter")
    screen.assert_restored(0)
    assert screen.screen.count("hi Ada") == 1 and "[g/other] noise" in screen.screen
    logged = fst_process("logs", "last", "--step", "g/two", cwd=fst.root).stdout
    [group, *_] = fst_json("logs", "last", cwd=fst.root)["steps"]
    assert logged == group["output"]["two"]["stdout"] == "two? Bo\nhi Bo *** 40 90\n"


@needs_tmux
def test_ctrl_c_is_the_programs_to_handle_and_cancels_the_run_if_it_ends_the_program(fst, terminal):
    python = {"std:exec": {"argv": [sys.executable, "-I", "-q"], "interactive": True}}
    sleep = shell("echo asleep; exec sleep 600", interactive=True)
    write(fst, python, sleep, **{"finally": [{"run": "echo tidied"}]})
    screen = terminal("run", "main")
    screen.sees(">>>")
    screen.keys("import time; print(6 * 7); time.sleep(600)", "Enter")
    screen.sees("42")
    screen.keys("C-c")
    screen.sees("KeyboardInterrupt >>>")
    screen.keys("exit()", "Enter")
    screen.sees("asleep")
    screen.keys("C-c")
    screen.assert_restored(130)
    assert "tidied" in screen.screen and "main cancelled" in screen.screen


@needs_tmux
def test_piped_input_reaches_a_program_that_also_has_the_terminal_and_a_timeout_gives_it_back(fst, terminal):
    script = 'read piped; printf "PIN? "; read pin < /dev/tty; echo "got $piped $pin"'
    write(
        fst, shell(script, interactive=True), shell("sleep 600", "stuck", interactive=True) | {"timeout": 0.2}
    )
    screen = terminal("run", "main", before="echo data |")
    screen.sees("PIN?")
    screen.keys("123", "Enter")
    screen.assert_restored(1)
    assert "got data 123" in screen.screen


def test_without_a_terminal_an_interactive_program_reads_the_pipe_and_keeps_its_streams_apart(fst):
    write(fst, shell("tr a-z A-Z; echo note >&2", interactive=True))
    done = fst_process("run", "main", "--json", cwd=fst.root, input="select 1;\n")
    [step] = json.loads(done.stdout)["steps"]
    assert step["output"] == {"exit_code": 0, "stdout": "SELECT 1;\n", "stderr": "note\n"}
    assert "SELECT 1;\n" in done.stderr


def test_interactive_program_with_no_input_to_read_fails_without_starting(fst):
    write(fst, shell("touch started; cat", interactive=True))
    assert "fst has no input to give it" in fst_json("run", "main", cwd=fst.root, code=1)["error"]["message"]
    assert "nobody can type to it here" in fst.run("main").error["message"]
    assert not (fst.root / "started").exists()


@pytest.mark.parametrize("other", [{"stdin": "text"}, {"detach": True}, {"parse": "json"}], ids=str)
def test_interactive_goes_with_nothing_that_takes_its_streams(fst, other):
    error = fst.call("std:exec", {"argv": ["true"], "interactive": True, **other}).error
    assert f'"{next(iter(other))}"' in error["message"]


@needs_tmux
def test_plugins_own_program_keeps_the_terminal_after_an_interactive_step(fst, terminal):
    source = """
        import os
        from fishtools_sdk import Plugin
        plugin = Plugin("look")

        @plugin.action
        def around() -> dict[str, bool]:
            return {"terminal": os.system("test -t 2") == 0}
    """
    fst.add(fst.write("look.py", source))
    write(
        fst,
        shell("true", interactive=True),
        {"id": "around", "look:around": {}},
        outputs={"seen": "${{ steps.around.output }}"},
    )
    shown = terminal("run", "main")
    shown.sees("exit 0")
    assert "terminal: true" in shown.screen
