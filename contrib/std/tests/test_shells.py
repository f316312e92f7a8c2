"""The Windows shell command, run with PowerShell's Linux build."""

import os
import shutil
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tests.support.scripts import script, texts

from fishtools_sdk.scripts import for_powershell
from fishtools_std.shells import powershell_command

pytestmark = pytest.mark.skipif(not shutil.which("pwsh"), reason="needs PowerShell (pwsh)")


def powershell(script, *args, values_file=""):
    argv, variables = powershell_command("pwsh", script, args, values_file)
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


PUT = """function put { foreach ($v in $args) { foreach ($t in $v) {
    '=' + [Convert]::ToHexString([Text.Encoding]::UTF8.GetBytes($t)) } } }
"""
# Each writes the value once.
PLACES = [
    "put §",
    'put "§"',
    "$v = §; put $v # it's §",
    "$v=§; put $v",
    'put ("a""`"§".Substring(3))',
    'put "$(Write-Output §)"',
    'put @"\n§\n"@',
    "§ | ForEach-Object { put $_ }",
    "$h = @{ a = § }; & { put $h.a }",
]


@settings(max_examples=3, deadline=None)
@given(st.lists(texts.filter(lambda text: text != "--%"), min_size=25, max_size=25))
def test_any_text_arrives_unchanged_in_every_place(tmp_path_factory, items):
    places = "\n".join(PLACES) + "\n"
    values = [text for text in items for _ in range(places.count("§"))]
    text, data = for_powershell(script(PUT + places * len(items) + "put § § $args", *values, items, []))
    file = tmp_path_factory.mktemp("values") / "values"
    file.write_bytes(data)
    done = powershell(text, "last", values_file=str(file))
    arrived = [bytes.fromhex(line[1:]).decode() for line in done.stdout.splitlines()]
    assert (arrived, done.stderr) == ([*(text for text in items for _ in PLACES), *items, "last"], "")
    assert not file.exists()


def test_program_gets_each_value_as_one_argument(tmp_path):
    text, data = for_powershell(script("/usr/bin/printf '[%s]' § § §", "*", 'a "b" $c', ["-x", "d e", 1]))
    (tmp_path / "values").write_bytes(data)
    assert powershell(text, values_file=str(tmp_path / "values")).stdout == '[*][a "b" $c][-x][d e][1]'
