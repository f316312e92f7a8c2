"""Atomic writes and bounded reads."""

from __future__ import annotations

import os
import sys
from contextlib import ExitStack
from pathlib import Path

from fishtools_sdk.files import drafting, flush
from fishtools_sdk.sharing import make_shared_folder, refuse_foreign_links, share

from .errors import Refused, problem
from .values import MAX_BYTES

_FIRST_READ = 64 * 1024


def replace_file(path: Path, content: bytes, *, private: bool = False, durable: bool = True) -> None:
    """Write a file so that a reader, or a crash, sees all of it or none. Its mode and any link to it stay.

    A new file, unless it is `private`, is shared with the owner and the other writers of its folder.
    """
    refuse_foreign_links(path, *path.parents)
    for folder in reversed([folder for folder in path.parents if not folder.exists()]):
        make_shared_folder(folder, 0o777, repair=False)
    is_shared = not (private or os.path.lexists(path) or sys.platform == "win32")
    with ExitStack() as afterwards, drafting(path, private=private) as draft:
        draft.write_bytes(content)
        if durable:
            flush(draft)
        if is_shared:
            afterwards.callback(share, afterwards.enter_context(draft.open("rb")).fileno(), path.parent)


def read_limited(path: Path, label: str) -> bytes:
    """The content of a workflow, input or config file."""
    try:
        with open(path, "rb", buffering=_FIRST_READ) as file:
            # Asking for the whole limit would allocate it, for every small file.
            content = file.read(_FIRST_READ)
            if len(content) == _FIRST_READ:
                content += file.read(MAX_BYTES)
    except (OSError, ValueError) as error:
        raise unreadable(label, getattr(error, "strerror", error)) from None
    if len(content) > MAX_BYTES:
        large = problem(
            "file.too-large", "is over the limit of 16 MiB for a file", hint="Pass large data by path."
        )
        raise Refused(large.at(label))
    return content


def unreadable(label: str, reason: object, hint: str = "") -> Refused:
    return Refused(problem("file.unreadable", "cannot be read: {reason}", reason=reason, hint=hint).at(label))


def too_new(label: str) -> Refused:
    return Refused(
        problem("file.too-new", "was written by a newer Fishtools", hint="Upgrade Fishtools.").at(label)
    )


def shown(path: Path, base: Path) -> str:
    """A path as people should read it: relative to `base` if it is inside."""
    try:
        return path.relative_to(base).as_posix()
    except ValueError:
        return str(path)


def absolute(path: str | os.PathLike[str], base: Path) -> Path:
    """`path` from `base`. Links stay, so an interpreter stays inside its venv."""
    joined = base / os.path.expanduser(path)
    # Dropping `link/..` as text would name another file.
    if ".." in joined.parts:
        last = len(joined.parts) - joined.parts[::-1].index("..")
        return Path(os.path.realpath(Path(*joined.parts[:last])), *joined.parts[last:])
    return joined
