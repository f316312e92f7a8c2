"""Drafts that do not outlive their process for long.

They lie in one hidden folder beside their target, so those of killed processes are found without listing the
target's own folder. Each has a lock file, which is made before it and held for as long as it is in use.
"""

import os
import stat
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

if sys.platform == "win32":
    _USER, _MACHINE = 0, os.environ.get("COMPUTERNAME", "")
else:
    import fcntl

    _USER, _MACHINE = os.geteuid(), os.uname().nodename

DRAFTS_PREFIX = ".fst-drafts-"
"""How the name of a folder of drafts begins. Leave such folders out when you list or copy files."""
FOREIGN_DRAFT_SECONDS = 24 * 3600
"""How old another machine's draft must be to be cleared, since some shared disks keep locks apart."""

_MACHINE_MARK = f"fst{int.from_bytes(os.fsencode(_MACHINE)) % (2**31 - 1):08x}"
_LOCK = ".lock"


@contextmanager
def draft_in(folder: Path) -> Iterator[Path]:
    """A private, unused path on the disk of `folder`, for a file, link or folder that is then renamed into place.

    What is left there is deleted when the block ends or, if the process is killed, by the user's next draft in
    `folder`.
    """
    draft, lock = _claim_draft(folder)
    try:
        _clear_abandoned(draft)
        yield draft
    finally:
        with suppress(OSError):
            delete(draft)
        os.close(lock)
        with suppress(OSError):
            os.unlink(f"{draft}{_LOCK}")
        with suppress(OSError):
            draft.parent.rmdir()


@contextmanager
def work_folder(inside: Path) -> Iterator[Path]:
    """An empty private folder that goes as a `draft_in` does. `inside` is made if it is missing."""
    inside.mkdir(parents=True, exist_ok=True)
    with draft_in(inside) as folder:
        folder.mkdir(0o700)
        yield folder


def _claim_draft(folder: Path) -> tuple[Path, int]:
    suffix = ""
    while True:
        drafts = folder / f"{DRAFTS_PREFIX}{_USER}{suffix}"
        draft = drafts / f"{_MACHINE_MARK}-{os.urandom(6).hex()}"
        with suppress(FileExistsError):
            # On Windows a file would take a private folder's access list along to its place.
            drafts.mkdir(0o777 if sys.platform == "win32" else 0o700)
        try:
            if (lock := _new_lock(drafts, f"{draft}{_LOCK}")) is None:
                suffix = f"-{os.urandom(6).hex()}"
            else:
                return draft, lock
        except (FileNotFoundError, BlockingIOError):
            continue  # Another process removed the empty folder, or took the new lock file for abandoned.


def _new_lock(drafts: Path, path: str) -> int | None:
    """None if `drafts` is someone else's, as it can be where everyone may write."""
    before = drafts.lstat()
    if not stat.S_ISDIR(before.st_mode):
        return None
    try:
        lock = os.open(path, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o600)
    except PermissionError:
        if drafts.name == f"{DRAFTS_PREFIX}{_USER}":
            return None
        with suppress(OSError):
            drafts.rmdir()
        raise
    try:
        if sys.platform != "win32":
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise
            except OSError:
                pass  # The disk has no locks, so no draft on it is ever taken for abandoned.
        # Some disks give all files one owner, so the lock file shows who this user is here.
        if os.lstat(path).st_uid == drafts.lstat().st_uid:
            return lock
        os.unlink(path)
    except BaseException:
        os.close(lock)
        raise
    os.close(lock)
    return None


def _clear_abandoned(own: Path) -> None:
    for name in {name.removesuffix(_LOCK) for name in os.listdir(own.parent)} - {own.name}:
        with suppress(OSError):
            if name.startswith("fst"):
                _unlock_if_abandoned(own.with_name(name + _LOCK))
                delete(own.with_name(name))


def _unlock_if_abandoned(lock: Path) -> None:
    """Raises OSError for a draft that may be in use."""
    with suppress(FileNotFoundError):
        is_foreign = not lock.name.startswith(_MACHINE_MARK)
        if is_foreign and lock.stat().st_mtime > time.time() - FOREIGN_DRAFT_SECONDS:
            raise BlockingIOError
        if sys.platform == "win32":
            lock.unlink()  # Windows refuses while the file is open.
        else:
            with lock.open("r+b") as file:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                lock.unlink()


def delete(path: Path) -> None:
    """Delete a file, a link, or a folder with all that it holds."""
    if not stat.S_ISDIR(path.lstat().st_mode):
        return path.unlink()
    import shutil

    # A read-only folder, as archives and caches have, would keep what it holds.
    _allow_changes(path)
    for parent, folders, files in os.walk(path):
        for name in folders + files * (os.name == "nt"):
            _allow_changes(Path(parent, name))
    shutil.rmtree(path)


def _allow_changes(path: Path) -> None:
    mode = path.lstat().st_mode
    if not stat.S_ISLNK(mode) and mode & stat.S_IRWXU != stat.S_IRWXU:
        path.chmod(stat.S_IMODE(mode) | stat.S_IRWXU)
