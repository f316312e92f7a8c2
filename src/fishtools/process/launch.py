"""What to start, checked once for every platform, and why it could not be started."""

from __future__ import annotations

import errno
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from attrs import frozen

from fishtools_sdk import ActionError
from fishtools_sdk.words import phrase

if TYPE_CHECKING:
    from .loans import Loan


@frozen(slots=False, eq=False, repr=False)
class Launch:
    argv: list[str]
    cwd: Path
    env: dict[str, str]
    stdin: bytes
    loan: Loan | None = None
    # Open files that it inherits, except on Windows.
    inherited: Sequence[int] = ()


def prepare(
    argv: Sequence[str | os.PathLike[str]],
    cwd: Path,
    env: Mapping[str, str | None] | None,
    stdin: str | bytes | None,
    encoding: str | None,
    loan: Loan | None = None,
) -> Launch:
    if isinstance(argv, str | bytes | os.PathLike):
        raise ActionError(phrase("argv is a list of the program and its arguments, not one string"))
    words = [_text(word, partial("argv[{}]".format, index)) for index, word in enumerate(argv)]
    if not words or not words[0]:
        raise ActionError(phrase("argv names no program"))
    return Launch(words, cwd, _environment(cwd, env or {}), _encoded(stdin, encoding or "utf-8"), loan)


def _text(value: object, place: Callable[[], str]) -> str:
    # The value itself stays out of these messages: it may be a secret.
    text = os.fspath(value) if isinstance(value, os.PathLike) else value
    if not isinstance(text, str):
        raise ActionError(
            phrase("{place} must be a string, not {name}", place=place(), name=type(text).__name__)
        )
    if "\0" in text:
        raise ActionError(
            phrase("{place} holds a NUL character, which no program can be given", place=place())
        )
    try:
        os.fsencode(text)
    except UnicodeEncodeError as error:
        raise ActionError(
            phrase(
                "{place} holds a character that {encoding} cannot encode",
                place=place(),
                encoding=error.encoding,
            )
        ) from None
    return text


def _environment(cwd: Path, changes: Mapping[str, str | None]) -> dict[str, str]:
    variables = os.environ.copy()
    if "PWD" in variables:
        variables["PWD"] = str(cwd)
    for name, value in changes.items():
        if not _text(name, lambda: phrase("A variable's name")) or "=" in name:
            raise ActionError(
                phrase(
                    'A variable\'s name cannot be empty or hold "=": "{name}"', name=name.partition("=")[0]
                )
            )
        key = name.upper() if sys.platform == "win32" else name
        if value is None:
            variables.pop(key, None)
        else:
            variables[key] = _text(value, partial(_variable, name))
    return variables


def _variable(name: str) -> str:
    return phrase("The variable {name}", name=name)


def _encoded(stdin: str | bytes | None, encoding: str) -> bytes:
    if not isinstance(stdin, str):
        return stdin or b""
    try:
        return stdin.encode(encoding, "surrogateescape")
    except UnicodeEncodeError as error:
        raise ActionError(
            phrase(
                "stdin cannot be written as {encoding}: see character {start}",
                encoding=encoding,
                start=error.start + 1,
            )
        ) from None
    except LookupError:
        raise ActionError(phrase('"{encoding}" is not a text encoding', encoding=encoding)) from None


def cannot_start(launch: Launch, error: OSError) -> ActionError:
    program = launch.argv[0]
    return ActionError(
        phrase('Cannot run "{program}": {launch}', program=program, launch=_cause(launch, error)),
        {"program": program},
    )


def _cause(launch: Launch, error: OSError) -> str:
    from shutil import which

    program = launch.argv[0]
    if not os.path.isdir(launch.cwd):
        return phrase("there is no folder {cwd} to run it in", cwd=launch.cwd)
    if not os.access(launch.cwd, os.X_OK):
        return phrase("the folder {cwd} cannot be entered", cwd=launch.cwd)
    if error.filename not in (None, program):
        return f"{error.filename}: {error.strerror}"
    by_path = bool(os.path.dirname(program))
    file = launch.cwd / program if by_path else which(program, path=launch.env.get("PATH"))
    match error.errno:
        case errno.ENOENT if file and os.path.isfile(file):
            return _missing_interpreter(Path(file))
        case errno.ENOENT if " " in program.strip():
            return phrase(
                "there is no such program. If that is a command line, give each argument as its own item"
            )
        case errno.ENOENT:
            return (
                phrase("there is no file {file}", file=file)
                if by_path
                else phrase("it was not found on PATH")
            )
        case errno.EACCES if file and os.path.isdir(file):
            return phrase("it is a folder")
        case errno.EACCES:
            return phrase("permission denied; is it marked as executable?")
        case errno.ENOEXEC:
            return phrase("it is not a program for this machine, nor a script that starts with #!")
        case errno.E2BIG:
            return phrase("its arguments and variables are too long; pass large data by stdin or in a file")
    return error.strerror or str(error)


def _missing_interpreter(script: Path) -> str:
    try:
        with script.open("rb") as file:
            line = file.readline(256)
    except OSError:
        line = b""
    if not line.startswith(b"#!"):
        return phrase("the loader that it was built for is not on this machine")
    if line.endswith(b"\r\n"):
        return phrase("its #! line has a Windows line end; save the file with LF line ends")
    return phrase("its interpreter was not found: {line}", line=os.fsdecode(line[2:].strip()))
