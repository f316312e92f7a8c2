"""Which files a run's reader may have. A path in a result is data, and can name anything."""

from __future__ import annotations

import os
from collections.abc import Collection
from pathlib import Path

from ..errors import Refused, problem, refusal
from ..records.history import unreadable_file
from ..records.presentation import LONGEST_TEXT, present
from ..records.record import EVENTS, MARKDOWN, RESULT
from .results import mentions
from .views import FileView


def resolve(
    path: str,
    run_dir: Path,
    start_dir: Path,
    root: Path,
    settings: Collection[Path],
    *,
    is_named: bool = False,
) -> Path:
    """A file of the run's own folder, or one of the project that the record names. `settings` hold config.

    `is_named` spares the search of the record, for a path that was taken from it.
    """
    own, root = Path(os.path.realpath(run_dir)), Path(os.path.realpath(root))
    base = own if path in (EVENTS, MARKDOWN, RESULT) else start_dir
    # Before any look at the disk, since even that would reach for another machine's share.
    if path.replace("\\", "/").startswith("//"):
        raise _outside(path)
    try:
        real = Path(os.path.realpath(base / path))
    except ValueError:
        raise refusal("result-file.bad-name", "{name} cannot be a file's name", name=ascii(path)) from None
    if not real.is_relative_to(own):
        if not real.is_relative_to(root):
            raise _outside(path)
        hidden = any(part.startswith(".") for part in real.relative_to(root).parts)
        if hidden or real in (Path(os.path.realpath(file)) for file in settings):
            raise Refused(
                problem("result-file.private", "may hold settings or secrets, so it is not handed out").at(
                    path
                )
            )
        if not (is_named or mentions(own / EVENTS, path)):
            raise Refused(problem("result-file.foreign", "is not a result of this run").at(path))
    if os.path.isdir(real):
        raise Refused(problem("result-file.folder", "is a folder").at(path))
    if not os.path.isfile(real):
        raise Refused(problem("result-file.missing", "does not exist now").at(path))
    return real


def carried(path: str, made_in: str, run_dir: Path) -> str:
    """Where a file that the run wrote in its own folder is now, if the record has been moved or copied."""
    inside, folder = path.replace("\\", "/"), made_in.replace("\\", "/") + "/"
    is_moved = inside.startswith(folder) and made_in != str(run_dir)
    return str(run_dir / inside.removeprefix(folder)) if is_moved else path


def _outside(path: str) -> Refused:
    return Refused(
        problem(
            "result-file.outside", "is outside the project", hint="Open it on the machine that made it."
        ).at(path)
    )


def view(file: Path) -> FileView:
    """A file's `name` and `size`, and a `view` of its start if it is text."""
    try:
        with open(file, "rb") as opened:
            start, size = opened.read(LONGEST_TEXT), os.fstat(opened.fileno()).st_size
    except OSError as error:
        raise unreadable_file(file.name, error) from None
    kind = "markdown" if file.suffix.lower() == ".md" else "text"
    shown = None if b"\0" in start else present(start.decode("utf-8-sig", "replace"), {"x-display": kind})
    return {"name": file.name, "size": size, "view": shown, "cut": size > len(start)}
