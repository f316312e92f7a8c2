"""Running programs, shell scripts and Python scripts."""

import json
import os
import signal
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, NotRequired, cast

from fishtools_sdk import ActionError, Schema, Step
from fishtools_sdk.decoding import parse_json
from fishtools_sdk.files import Destination
from fishtools_sdk.programs import (
    Argument,
    CommandLine,
    LocalScript,
    Parse,
    ParsedOutput,
    Variables,
    arguments,
    command_line,
    finish,
    showing,
    variables,
)
from fishtools_sdk.words import phrase, term

from .declaration import plugin
from .disk import cannot, file_named, read_bytes
from .shells import shell_command
from .tail import StderrTail


class ProgramOutput(ParsedOutput):
    """How a program ended.

    Attributes:
        pid: With `detach`, the id of the process, which is still running.
        log: With `detach`, the file that gets its output.
    """

    pid: NotRequired[int]
    log: NotRequired[Annotated[str, Schema(format="path")]]


class PythonOutput(ParsedOutput):
    """How a Python script ended.

    Attributes:
        result: The JSON that it wrote to the file named in FISHTOOLS_RESULT; null if it wrote none.
    """

    result: Any


@plugin.action(name="exec", examples=[{"argv": ["git", "rev-parse", "HEAD"]}])
async def run_program(
    argv: CommandLine,
    step: Step,
    cwd: Path | None = None,
    env: Variables = None,
    stdin: str | None = None,
    encoding: str = "utf-8",
    detach: bool | str = False,
    check: bool = True,
    parse: Parse = None,
    show: bool = False,
    interactive: bool = False,
) -> ProgramOutput:
    """Run a program, without a shell.

    Args:
        argv: The program and its arguments, one for each item. A list among them is spliced in.
        cwd: The folder to run in. By default, where fst was started.
        env: Variables to add to fst's own; null removes one. Only their names are recorded.
        stdin: Text for its standard input. By default that is empty.
        encoding: The text encoding of its input and output.
        detach: Start it and go on; it outlives the run. Give the file for its output, or true for a file in
            the run's folder.
        check: Whether a non-zero exit fails the step.
        parse: Add `value` to the output: stdout without its final line break, as lines, as a number or as JSON.
        show: Whether to show its output as it comes.
        interactive: Give it fst's own standard input, and the terminal if there is one.
    """
    argv = command_line(argv)
    return await _run(
        step,
        argv[0],
        argv,
        detach,
        check,
        parse,
        show,
        cwd=cwd,
        env=variables(env),
        stdin=stdin,
        encoding=encoding,
        interactive=interactive,
    )


@plugin.action(examples=[{"script": 'du -sk "$1" | cut -f1', "args": ["data"]}])
async def shell(
    script: LocalScript,
    step: Step,
    args: Sequence[Argument] = (),
    cwd: Path | None = None,
    env: Variables = None,
    stdin: str | None = None,
    encoding: str = "utf-8",
    detach: bool | str = False,
    check: bool = True,
    parse: Parse = None,
    show: bool = False,
    creates: Destination | None = None,
    interactive: bool = False,
) -> ProgramOutput:
    """Run a shell script that stops at its first error.

    The shell is `sh -e`, or PowerShell on Windows. A value in the script arrives as data, and never
    becomes code.

    Args:
        script: The script's text.
        args: Its arguments: `$1`, `$2` in sh, and `$args[0]`, `$args[1]` in PowerShell.
        cwd: The folder to run in. By default, where fst was started.
        env: Variables to add to fst's own; null removes one. Only their names are recorded.
        stdin: Text for its standard input. By default that is empty.
        encoding: The text encoding of its input and output.
        detach: Start it and go on; it outlives the run. Give the file for its output, or true for a file in
            the run's folder.
        check: Whether a non-zero exit fails the step.
        parse: Add `value` to the output: stdout without its final line break, as lines, as a number or as JSON.
        show: Whether to show its output as it comes.
        interactive: Give it fst's own standard input, and the terminal if there is one.
        creates: A file that appears whole, and only if the script succeeds. The script writes it at the path in
            FISHTOOLS_DRAFT. If it is new, only you can read it.
    """

    async def run(env: dict[str, str | None]) -> ProgramOutput:
        with shell_command(script, arguments(args), detached=bool(_log_file(detach, step))) as (argv, own):
            options = {"cwd": cwd, "env": env | own, "stdin": stdin, "encoding": encoding}
            return await _run(
                step, phrase("The script"), argv, detach, check, parse, show, interactive, **options
            )

    env = variables(env)
    if creates is None:
        return await run(env=env)
    if not check or _log_file(detach, step):
        raise ActionError(
            phrase('"creates" waits for the script to succeed, so it needs "check" and no "detach"')
        )
    from fishtools_sdk.downloads import staged

    async with staged(file_named(creates), 0o600) as draft:
        # So that a script which writes nothing does not empty the file.
        draft.unlink()
        output = await run(env=env | {"FISHTOOLS_DRAFT": str(draft)})
        if not draft.is_file():
            raise ActionError(
                phrase(
                    "The script wrote no file at the path in FISHTOOLS_DRAFT, so {creates} was not written",
                    creates=creates,
                )
            )
    return output


@plugin.action(borrows=True, examples=[{"script": "fit.py", "input": {"epochs": 3}}])
async def python(
    script: Path,
    step: Step,
    interpreter: Annotated[str, Schema(minLength=1)] = "python3",
    args: Sequence[Argument] = (),
    input: Any = None,
    cwd: Path | None = None,
    env: Variables = None,
    stdin: str | None = None,
    encoding: str = "utf-8",
    check: bool = True,
    parse: Parse = None,
    show: bool = False,
    interactive: bool = False,
) -> PythonOutput:
    """Run a Python script with an interpreter of your choice.

    The script reads its input as JSON from the file named in FISHTOOLS_INPUT, and writes its result as JSON
    to the one named in FISHTOOLS_RESULT.

    Args:
        script: The script's file.
        interpreter: The Python to use: a name on PATH, or a path.
        args: Its command-line arguments.
        input: Any JSON value for the script to read.
        cwd: The folder to run in. By default, where fst was started.
        env: Variables to add to fst's own; null removes one. Only their names are recorded.
        stdin: Text for its standard input. By default that is empty.
        encoding: The text encoding of its input and output.
        check: Whether a non-zero exit fails the step.
        parse: Add `value` to the output: stdout without its final line break, as lines, as a number or as JSON.
        show: Whether to show its output as it comes.
        interactive: Give it fst's own standard input, and the terminal if there is one.
    """
    from .scratch import private_folder

    try:
        script.stat()
    except OSError as error:
        raise cannot(term("after Cannot", "run"), script, error) from error
    program = str(step.start_dir / interpreter) if os.path.dirname(interpreter) else interpreter
    argv = [program, str(script), *arguments(args)]
    with private_folder() as folder:
        input_file, result_file = folder / "input.json", folder / "result.json"
        for file in (input_file, result_file):
            file.touch(0o600)
        # ASCII, so that the script may open it in any encoding.
        input_file.write_text(json.dumps(input), "ascii")
        exchange = {"FISHTOOLS_INPUT": str(input_file), "FISHTOOLS_RESULT": str(result_file)}
        env = {**_python_variables(encoding), **variables(env), **exchange}
        try:
            ran = await _run(
                step,
                script.name,
                argv,
                False,
                check,
                parse,
                show,
                cwd=cwd,
                env=env,
                stdin=stdin,
                encoding=encoding,
                interactive=interactive,
            )
        except ActionError as error:
            if error.output:
                error.output["result"] = _read_result(result_file, script, crashed=True)
            raise
        result = _read_result(result_file, script, crashed=ran["exit_code"] != 0)
        return cast(PythonOutput, {**ran, "result": result})


def _python_variables(encoding: str) -> Mapping[str, str | None]:
    # These two variables say where fst's own Python lives, and would send another one to its library.
    own = ["__PYVENV_LAUNCHER__"] if sys.flags.ignore_environment else ["__PYVENV_LAUNCHER__", "PYTHONHOME"]
    live = {"PYTHONUNBUFFERED": "1", "PYTHONIOENCODING": f"{encoding}:surrogateescape"}
    return {**dict.fromkeys(own), **live}


def _read_result(file: Path, script: Path, *, crashed: bool) -> Any:
    label = phrase("The result of {name}", name=script.name)
    try:
        data = read_bytes(file, label) if file.exists() else b""
        return parse_json(data, label) if data else None
    except ActionError:
        if not crashed:
            raise
        # The script ended while it was writing, which its exit code already says.
        return None


def _log_file(detach: bool | str, step: Step) -> Path | None:
    # Where a string is allowed too, YAML's `no` arrives as text. It must not become a file's name.
    word = str(detach).lower()
    if word in ("false", "no", "off", ""):
        return None
    if word in ("true", "yes", "on"):
        return step.run_dir / f"detached-{os.urandom(4).hex()}.log"
    return step.start_dir / str(detach)


async def _run(
    step: Step,
    name: str,
    argv: Sequence[str],
    detach: bool | str,
    check: bool,
    parse: Parse,
    show: bool,
    interactive: bool,
    **options: Any,
) -> ProgramOutput:
    log = _log_file(detach, step)
    if log and parse:
        raise ActionError(
            phrase('"parse" does not go with "detach": the output of a detached process goes to its file')
        )
    if interactive and parse:
        raise ActionError(
            phrase('"parse" does not go with "interactive": in a terminal, stdout also holds what is typed')
        )
    tail = StderrTail()
    result = await step.run_process(
        argv,
        detach=log,
        on_output=tail.hear if check else None,
        interactive=interactive,
        **showing(show),
        **options,
    )
    code, failure = result.exit_code, None
    if check and code != 0:
        message = phrase("{program} exited with code {code}", program=name, code=code)
        if result.ended == "signalled":
            message = phrase(
                "{program} was ended by signal {number} ({name})",
                program=name,
                number=-code,
                name=signal.strsignal(-code),
            )
        failure = ActionError(message, {"exit_code": code, "stderr": tail.last_lines()})
    output = cast(ProgramOutput, finish(result.as_output(), parse, failure))
    if log and result.pid:
        output["pid"], output["log"] = result.pid, str(log)
    return output
