"""What the actions on whole files and folders share."""

import os
import stat
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO

from fishtools_sdk import ActionError, Step

from .disk import cannot
from .listing import Entry, walk

_CHUNK = 1024 * 1024


def members(source: Path, exclude: Sequence[str], step: Step) -> tuple[Path, list[Entry]]:
    """A folder and the files, links and folders below it, sorted. For a file, its folder and itself."""
    try:
        status = source.stat()
    except OSError as error:
        raise cannot("read", source, error) from error
    if stat.S_ISREG(status.st_mode):
        return source.parent, [(source.name, status)]
    # Sockets, pipes and devices hold no data, and reading one could block for ever.
    kinds = (stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK)
    found = (entry for entry in walk(source, "**/*", exclude, step) if stat.S_IFMT(entry[1].st_mode) in kinds)
    return source, sorted(found, key=lambda entry: entry[0])


def regular(entries: Sequence[Entry]) -> list[Entry]:
    return [entry for entry in entries if stat.S_ISREG(entry[1].st_mode)]


def open_source(path: Path) -> IO[bytes]:
    try:
        return path.open("rb")
    except OSError as error:
        raise cannot("read", path, error) from error


def chunks(file: IO[bytes], step: Step) -> Iterator[bytes]:
    while chunk := read_unless_cancelled(file, _CHUNK, step):
        yield chunk


def read_unless_cancelled(file: IO[bytes], size: int, step: Step) -> bytes:
    if step.cancelled:
        raise ActionError("Cancelled")
    return file.read(size)


def real(path: Path) -> Path:
    return Path(os.path.realpath(path))


def delete_tree(folder: Path) -> None:
    import shutil

    # A read-only folder, as archives and caches have, would keep what it holds.
    _allow_changes(folder)
    for parent, folders, files in os.walk(folder):
        for name in folders + files * (os.name == "nt"):
            _allow_changes(Path(parent, name))
    shutil.rmtree(folder)


def _allow_changes(path: Path) -> None:
    mode = path.lstat().st_mode
    if not stat.S_ISLNK(mode) and mode & stat.S_IRWXU != stat.S_IRWXU:
        path.chmod(stat.S_IMODE(mode) | stat.S_IRWXU)
