"""The Windows shell command, run with PowerShell's Linux build."""

import os
import shutil
import subprocess

import pytest

from fishtools_std.shells import powershell_command

pytestmark = pytest.mark.skipif(not shutil.which("pwsh"), reason="needs PowerShell (pwsh)")


def powershell(script, *args):
    argv, variables = powershell_command("pwsh", script, args)
    env = os.environ | variables | {"POWERSHELL_TELEMETRY_OPTOUT": "1", "POWERSHELL_UPDATECHECK": "Off"}
    return subprocess.run(argv, env=env, stdin=subprocess.DEVNULL, capture_output=True, encoding="utf-8")


@pytest.mark.parametrize(
    "args", [[], ["one"], ["$(exit 9)", "-x:y", "", "a \"b\" 'c'", "2024-01-02", "中文"]]
)
def test_arguments_stay_text(args):
    done = powershell('foreach ($word in $args) { "[$word]" }', *args)
    assert (done.returncode, done.stdout.splitlines()) == (0, [f"[{word}]" for word in args])


@pytest.mark.parametrize(("failure", "code"), [("Get-Item nowhere", 1), ("sh -c 'exit 3'", 1), ("exit 7", 7)])
def test_script_stops_at_its_first_error(failure, code):
    done = powershell(f"'before'\n{failure}\n'after'")
    assert (done.returncode, done.stdout) == (code, "before\n")
