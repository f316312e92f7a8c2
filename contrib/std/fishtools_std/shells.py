"""The command that runs a script in each platform's shell, with its arguments kept as data."""

import sys
from collections.abc import Sequence

Command = tuple[list[str], dict[str, str | None]]

# PowerShell parses its own command line as code, so the script and its arguments travel in a variable.
_POWERSHELL_START = """
$ErrorActionPreference = 'Stop';
$PSNativeCommandUseErrorActionPreference = $true;
$ProgressPreference = 'SilentlyContinue';
$OutputEncoding = [Console]::OutputEncoding = New-Object Text.UTF8Encoding $false;
$fstCall = [Text.Encoding]::UTF8.GetString([Convert]::FromBase64String($env:FISHTOOLS_SHELL)).Split([char]0);
$env:FISHTOOLS_SHELL = $null;
$fstArguments = @($fstCall | Select-Object -Skip 1);
& ([ScriptBlock]::Create($fstCall[0])) @fstArguments;
exit $LASTEXITCODE
"""


def shell_command(script: str, args: Sequence[str]) -> Command:
    if sys.platform == "win32":
        from shutil import which

        return powershell_command("pwsh" if which("pwsh") else "powershell", script, args)
    return ["/bin/sh", "-e", "-c", "--", script, "sh", *args], {}


def powershell_command(program: str, script: str, args: Sequence[str]) -> Command:
    from base64 import b64encode

    options = ["-NoLogo", "-NoProfile", "-NonInteractive", "-ExecutionPolicy", "Bypass"]
    call = b64encode("\0".join([script, *args]).encode()).decode()
    return [program, *options, "-Command", " ".join(_POWERSHELL_START.split())], {"FISHTOOLS_SHELL": call}
