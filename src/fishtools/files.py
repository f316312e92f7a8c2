"""Atomic writes and bounded reads."""

from __future__ import annotations

import os
from pathlib import Path

from fishtools_sdk.files import drafting, flush

from .errors import Problem, Refused
from .values import MAX_BYTES


def replace_file(path: Path, content: bytes, *, private: bool = False, durable: bool = True) -> None:
    """Write a file so that a reader, or a crash, sees all of it or none. Its mode and any link to it stay."""
    with drafting(path, private=private) as draft:
        draft.write_bytes(content)
        if durable:
            flush(draft)


def read_limited(path: Path, label: str) -> bytes:
    """The content of a workflow, input or config file."""
    try:
        with open(path, "rb") as file:
            # Asking for the whole limit would allocate it, for every small file.
            content = file.read(65536)
            if len(content) == 65536:
                content += file.read(MAX_BYTES)
    except (OSError, ValueError) as error:
        raise Refused(Problem(f"cannot be read: {getattr(error, 'strerror', error)}", label)) from None
    if len(content) > MAX_BYTES:
        raise Refused(
            Problem("is over the limit of 16 MiB for a file", label, hint="Pass large data by path.")
        )
    return content


def shown(path: Path, base: Path) -> str:
    """A path as people should read it: relative to `base` if it is inside."""
    return path.relative_to(base).as_posix() if path.is_relative_to(base) else str(path)


def absolute(path: str | os.PathLike[str], base: Path) -> Path:
    """`path` from `base`. Links stay, so an interpreter stays inside its venv."""
    joined = base / os.path.expanduser(path)
    # Dropping `link/..` as text would name another file.
    if ".." in joined.parts:
        last = len(joined.parts) - joined.parts[::-1].index("..")
        return Path(os.path.realpath(Path(*joined.parts[:last])), *joined.parts[last:])
    return joined
