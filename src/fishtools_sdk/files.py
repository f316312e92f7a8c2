"""Replacing a file so that a reader, or a crash, sees all of the old one or all of the new."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


def draft_name() -> str:
    return f".fst-{os.urandom(6).hex()}.tmp"


def flush(path: Path) -> None:
    with path.open("r+b") as file:
        os.fsync(file.fileno())


@contextmanager
def drafting(path: Path, mode: int = 0o666, *, private: bool = False) -> Iterator[Path]:
    """An empty draft beside `path` that replaces it if the block ends well. Missing folders are made.

    A new file gets `mode`. One that is replaced keeps its owner and any link to it, and unless `private` its
    permissions. To outlast a power cut, `flush` the draft.
    """
    target = Path(os.path.realpath(path))
    draft = target.with_name(draft_name())
    try:
        old = target.stat()
        # Renaming would get past a file's own write protection.
        os.close(os.open(target, os.O_WRONLY))
    except FileNotFoundError:
        old = None
        target.parent.mkdir(parents=True, exist_ok=True)
    try:
        draft.touch(0o600 if old or private else mode, exist_ok=False)
        # Creating it has applied the umask, which cannot be read without changing it.
        final_mode = 0o600 if private else stat.S_IMODE((old or draft.stat()).st_mode)
        draft.chmod(0o600)
        yield draft
        if old and hasattr(os, "chown"):
            # Apart, since an ordinary user may keep the group but not the owner.
            for owner, group in ((-1, old.st_gid), (old.st_uid, -1)):
                with suppress(OSError):
                    os.chown(draft, owner, group)
        draft.chmod(final_mode)
        draft.replace(target)
    except BaseException:
        with suppress(OSError):
            draft.unlink()
        raise
