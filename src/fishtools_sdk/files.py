"""Replacing a file so that a reader, or a crash, sees all of the old one or all of the new."""

import errno
import os
import stat
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Annotated, NamedTuple

from ._drafts import DRAFTS_PREFIX, FOREIGN_DRAFT_SECONDS, delete, draft_in, work_folder
from ._markers import Schema

__all__ = [
    "DRAFTS_PREFIX",
    "FOREIGN_DRAFT_SECONDS",
    "Destination",
    "Mode",
    "delete",
    "draft_in",
    "drafting",
    "flush",
    "is_stream",
    "names_folder",
    "size_text",
    "work_folder",
]

Destination = Annotated[str, Schema(format="path")]
"""The type of a path input that keeps its final slash, which a Path would lose."""

Mode = Annotated[str, Schema(pattern="^[0-7]{3,4}$")]
"""The type of an input for permissions in octal. It is text, so `0640` needs no quotes and is never decimal."""

_ACCESS_LIST = "system.posix_acl_access"
_MOST_LINKS = 40
# A mount point, or a file in a folder that takes no new ones, as in a read-only container or /proc.
_NOT_REPLACEABLE = (errno.EBUSY, errno.EXDEV, errno.EROFS, errno.EACCES, errno.EPERM, errno.ENOENT)


class Screen(NamedTuple):
    """The descriptors of the command line's own output, and the masking of what is shown there."""

    stdout: int
    stderr: int
    mask: Callable[[str], str]


# Set by the command line, which keeps plugins away from descriptors 1 and 2.
screen: Callable[[], Screen | None] = lambda: None  # noqa: E731


def size_text(count: int) -> str:
    """A number of bytes, by the same rule as on the web page."""
    power = min(4, (len(str(count)) - 1) // 3)
    return f"{count / 1000**power:.1f} {'kMGT'[power - 1]}B" if power else f"{count} B"


def names_folder(path: str | os.PathLike[str]) -> bool:
    """Whether a destination is a folder already, or is written as one, with a final slash."""
    return os.path.basename(path) in ("", ".") or os.path.isdir(path)


def flush(path: Path) -> None:
    """Write a file through to its disk, so that it outlasts a power cut."""
    with path.open("r+b") as file:
        os.fsync(file.fileno())


@contextmanager
def drafting(
    path: Path, mode: int = 0o666, *, private: bool = False, exactly: int | None = None
) -> Iterator[Path]:
    """An empty draft that replaces `path` if the block ends well. Missing folders are made.

    A new file gets `mode`. One that is replaced keeps its owner and any link to it, and unless `private` its
    permissions. With `exactly`, any file gets that mode, whatever the umask. What cannot be replaced, such as
    /dev/stdout, a pipe or a mounted file, gets the draft's content. To outlast a power cut, `flush` the draft.
    """
    exactly = 0o600 if private else exactly
    if is_stream(path):
        from ._in_place import send, temporary_draft

        with temporary_draft() as draft:
            yield draft
            send(draft, path, _descriptor_link(path), *(screen() or ()))
        return
    target = Path(os.path.realpath(path))
    try:
        old = target.stat()
        # Renaming would get past a file's own write protection, unless that is what `exactly` gave it.
        if stat.S_IMODE(old.st_mode) != exactly or not _is_own(old):
            os.close(os.open(target, os.O_WRONLY))
    except FileNotFoundError:
        old = None
        target.parent.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        try:
            draft = stack.enter_context(draft_in(target.parent))
        except OSError as error:
            if not old or error.errno not in _NOT_REPLACEABLE:
                raise
            from ._in_place import temporary_draft

            draft, is_beside = stack.enter_context(temporary_draft()), False
        else:
            draft.touch(mode, exist_ok=False)
            is_beside = True
        # Creating it has applied the umask, which cannot be read without changing it.
        final_mode = stat.S_IMODE((old or draft.stat()).st_mode) if exactly is None else exactly
        draft.chmod(0o600)
        yield draft
        if is_beside:
            if old:
                _take_over(draft, target, old)
            draft.chmod(final_mode)
            try:
                draft.replace(target)
                return
            except OSError as error:
                if not old or error.errno not in _NOT_REPLACEABLE:
                    raise
            draft.chmod(0o600)
        from ._in_place import overwrite

        if exactly is not None:
            target.chmod(exactly)
        overwrite(draft, target)


def _is_own(found: os.stat_result) -> bool:
    return sys.platform != "win32" and found.st_uid == os.geteuid()


def _take_over(draft: Path, target: Path, old: os.stat_result) -> None:
    """Give the draft the owner and the access list of the file that it replaces."""
    if sys.platform == "linux":
        with suppress(OSError):
            os.setxattr(draft, _ACCESS_LIST, os.getxattr(target, _ACCESS_LIST))
    if sys.platform != "win32":
        # Apart, since an ordinary user may keep the group but not the owner.
        for owner, group in ((-1, old.st_gid), (old.st_uid, -1)):
            with suppress(OSError):
                os.chown(draft, owner, group)


def is_stream(path: Path) -> bool:
    """Whether it is a device, a pipe, or an open descriptor such as /dev/stdout, wherever that leads."""
    return bool(_descriptor_link(path)) or (path.exists() and not (path.is_file() or path.is_dir()))


def _descriptor_link(path: Path) -> Path | None:
    """The entry of /proc/PID/fd or /dev/fd that the path leads to."""
    for _ in range(_MOST_LINKS):
        if path.name.isdecimal():
            folder = Path(os.path.realpath(path.parent))
            if folder.name == "fd" and folder.parts[1] in ("proc", "dev"):
                return folder / path.name
        if not path.is_symlink():
            break
        path = path.parent / os.readlink(path)
    return None
