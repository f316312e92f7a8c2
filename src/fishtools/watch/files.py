"""Which files a run's reader may have. A path in a result is data, and can name anything."""

from __future__ import annotations

import os
from collections.abc import Collection
from pathlib import Path
from typing import Any

from ..errors import Refused, uncoded
from ..records.presentation import LONGEST_TEXT, present
from ..records.record import EVENTS, MARKDOWN, RESULT
from .results import mentions


def resolve(path: str, run_dir: Path, start_dir: Path, root: Path, settings: Collection[Path]) -> Path:
    """A file of the run's own folder, or one of the project that the record names. `settings` hold config."""
    own, root = Path(os.path.realpath(run_dir)), Path(os.path.realpath(root))
    base = own if path in (EVENTS, MARKDOWN, RESULT) else start_dir
    # Before any look at the disk, since even that would reach for another machine's share.
    if path.replace("\\", "/").startswith("//"):
        raise _outside(path)
    try:
        real = Path(os.path.realpath(base / path))
    except ValueError:
        raise Refused(f"{path!a} cannot be a file's name") from None
    if not real.is_relative_to(own):
        if not real.is_relative_to(root):
            raise _outside(path)
        hidden = any(part.startswith(".") for part in real.relative_to(root).parts)
        if hidden or real in (Path(os.path.realpath(file)) for file in settings):
            raise Refused(uncoded("may hold settings or secrets, so it is not handed out", path))
        if not mentions(own / EVENTS, path):
            raise Refused(uncoded("is not a result of this run", path))
    if not os.path.isfile(real):
        raise Refused(uncoded("is a folder" if os.path.isdir(real) else "does not exist now", path))
    return real


def _outside(path: str) -> Refused:
    return Refused(uncoded("is outside the project", path, hint="Open it on the machine that made it."))


def view(file: Path) -> dict[str, Any]:
    """A file's `name` and `size`, and a `view` of its start if it is text."""
    try:
        with open(file, "rb") as opened:
            start, size = opened.read(LONGEST_TEXT), os.fstat(opened.fileno()).st_size
    except OSError as error:
        raise Refused(uncoded(f"cannot be read: {error.strerror}", file.name)) from None
    hint = {"x-display": "markdown" if file.suffix.lower() == ".md" else "text"}
    shown = None if b"\0" in start else present(start.decode("utf-8-sig", "replace"), hint)
    return {"name": file.name, "size": size, "view": shown, "cut": size > len(start)}
