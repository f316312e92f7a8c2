"""Writing a finished draft to what cannot be replaced: a stream, a device or a mounted file."""

import errno
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from ._drafts import draft_in

_CHUNK = 1024 * 1024
_WRITE = os.O_WRONLY | getattr(os, "O_BINARY", 0)


@contextmanager
def temporary_draft() -> Iterator[Path]:
    with draft_in(Path(tempfile.gettempdir())) as draft:
        draft.touch(0o600, exist_ok=False)
        yield draft


def overwrite(draft: Path, target: Path) -> None:
    # The old content is lost from the first byte, so the new must fit. /proc and /sys have no size.
    disk = shutil.disk_usage(target.parent if sys.platform == "win32" else target)
    if disk.total and draft.stat().st_size > disk.free + target.stat().st_size:
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    with draft.open("rb") as content, open(os.open(target, _WRITE | os.O_TRUNC), "wb") as file:
        shutil.copyfileobj(content, file, _CHUNK)


def send(
    draft: Path,
    path: Path,
    link: Path | None,
    stdout: int | None = None,
    stderr: int | None = None,
    mask: Callable[[str], str] | None = None,
) -> None:
    """`link` is the descriptor that `path` leads to, if any. The rest is the command line's `Screen`."""
    number = int(link.name) if link and link.is_relative_to(_own_descriptors()) else None
    with draft.open("rb") as content, _opened(path, number, stdout, stderr) as stream:
        # Masking would damage an archive or an image that is piped on.
        is_text = b"\0" not in content.read(_CHUNK)
        content.seek(0)
        is_shown = stream.isatty() or (number in (1, 2) and is_text)
        # Whole lines, so that a secret is not split before it is masked.
        while chunk := content.read(_CHUNK) + content.readline(16 * _CHUNK):
            if mask and is_shown:
                chunk = mask(chunk.decode(errors="surrogateescape")).encode(errors="surrogateescape")
            stream.write(chunk)
        stream.flush()


def _own_descriptors() -> Path:
    folder = Path(os.path.realpath("/dev/fd"))
    # Each of Linux's threads has a folder of its own, below that of the process.
    return folder.parent if folder.parts[1] == "proc" else folder


@contextmanager
def _opened(path: Path, number: int | None, stdout: int | None, stderr: int | None) -> Iterator[BinaryIO]:
    if number is None:
        descriptor = os.open(path, _WRITE | os.O_APPEND)
    elif number in (1, 2):
        if (real := stdout if number == 1 else stderr) is None:
            # With no command line, it goes where a plugin's prints go.
            yield (sys.stdout if number == 1 else sys.stderr).buffer
            return
        descriptor = os.dup(real)
    elif os.get_inheritable(number):
        # Opening it anew would start at another place in a file, and fail for a socket.
        descriptor = os.dup(number)
    else:
        # It was not passed in, so it is one of fst's own files.
        raise OSError(errno.EBADF, os.strerror(errno.EBADF))
    with open(descriptor, "wb") as stream:
        yield stream
