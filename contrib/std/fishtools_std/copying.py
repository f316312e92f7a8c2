"""Copying and deleting."""

import os
import stat
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from fishtools_sdk import ActionError, Step
from fishtools_sdk.files import delete, draft_in, is_stream, names_folder

from .disk import cannot, writing
from .hashing import digest_of
from .outputs import Copied
from .trees import chunks, is_inside, members, open_source, readers, real, refuse_dangling, regular


def copy_tree(
    source: Path, given: str, exclude: Sequence[str], overwrite: bool, links: str, step: Step
) -> Copied:
    destination = Path(given)
    folder, entries = members(source, exclude, step, follow=links == "follow")
    if folder == source:
        if is_inside(destination, source):
            raise ActionError(f"Cannot copy {source} into itself")
        destination = real(destination) if destination.is_symlink() else destination
        refuse_dangling(source, entries, links, destination)
        pairs = [(source, destination, source.stat())]
        pairs += [(source / name, destination / name, status) for name, status in entries]
    elif is_stream(destination):
        with open_source(source) as file, writing(destination) as stream:
            stream.writelines(chunks(file, step))
        pairs = []
    else:
        destination = destination / source.name if names_folder(given) else destination
        pairs = [(source, destination, entries[0][1])]
    place = destination
    try:
        needed = []
        for original, place, status in pairs:
            if _is_needed(original, place, status, overwrite, step):
                needed.append((original, place, status))
        for original, place, status in needed:
            _copy_one(original, place, status, step)
        # Last and from the inside out, since a folder may be read-only.
        for _, place, status in reversed(needed):
            if stat.S_ISDIR(status.st_mode):
                _stamp(place, status.st_mode, status)
    except OSError as error:
        raise cannot("write", place, error) from error
    files = regular(entries)
    return {
        "path": str(destination),
        "files": len(files),
        "bytes": sum(status.st_size for _, status in files),
    }


def _is_needed(original: Path, place: Path, status: os.stat_result, overwrite: bool, step: Step) -> bool:
    try:
        there = place.lstat()
    except FileNotFoundError:
        return True
    kind = stat.S_IFMT(status.st_mode)
    # Writing through a link would change a file outside the destination.
    if stat.S_IFMT(there.st_mode) != kind:
        raise ActionError(
            f"Cannot copy {original}: {place} is there already, and is not the same kind of thing"
        )
    if kind == stat.S_IFDIR:
        return False
    if kind == stat.S_IFLNK:
        same = os.readlink(original) == os.readlink(place)
    else:
        same = there.st_size == status.st_size
        same = same and digest_of(original, "sha256", step) == digest_of(place, "sha256", step)
    if not same and not overwrite:
        raise ActionError(
            f'{place} is there already, and differs from {original}. Set "overwrite" to replace it'
        )
    return not same


def _copy_one(original: Path, place: Path, status: os.stat_result, step: Step) -> None:
    if stat.S_ISDIR(status.st_mode):
        place.mkdir(mode=0o700, parents=True)
        # Now as well, since a copy that is repeated after a failure leaves the folders that it finds alone.
        place.chmod(status.st_mode & 0o777 | 0o700)
    elif stat.S_ISLNK(status.st_mode):
        with draft_in(place.parent) as draft:
            draft.symlink_to(os.readlink(original), original.is_dir())
            draft.replace(place)
    else:
        old = stat.S_IMODE(place.stat().st_mode) if place.exists() else None
        mode = status.st_mode if old is None else _mode_when_replacing(old, status.st_mode)
        is_narrowed = old is not None and bool(old & ~mode & 0o077)
        with open_source(original) as file, writing(place, 0o600, private=is_narrowed) as copy:
            copy.writelines(chunks(file, step))
        # A mounted file is written in place, and may be another user's.
        with suppress(*() if old is None else (PermissionError,)):
            _stamp(place, mode, status)


def _mode_when_replacing(old: int, source: int) -> int:
    """The old permissions, closed to those who cannot read the source. A program stays a program."""
    mode = old & readers(source)
    return mode | (source & 0o111 & mode >> 2)


def _stamp(place: Path, mode: int, status: os.stat_result) -> None:
    # Without setuid and setgid, since the copy has another owner.
    place.chmod(mode & 0o777)
    os.utime(place, ns=(status.st_atime_ns, status.st_mtime_ns))


def remove_path(given: str, recursive: bool, step: Step) -> bool:
    if os.path.basename(given) in ("", ".", ".."):
        raise ActionError(
            f'"{given}" is not deleted: it does not end in a name, as when a value in "{{folder}}/{{name}}" '
            'is empty. To delete a folder, end the path with its name, with no "/" after it'
        )
    path = step.start_dir / os.path.expanduser(given)
    try:
        if not stat.S_ISDIR(path.lstat().st_mode):
            path.unlink()
            return True
        kept = (step.start_dir, step.run_dir, Path(os.path.expanduser("~")))
        if any(real(folder).is_relative_to(real(path)) for folder in kept):
            raise ActionError(
                f"{path} is not deleted: it holds the home folder, the start folder or this run"
            )
        if recursive:
            delete(path)
        elif any(path.iterdir()):
            raise ActionError(f'{path} is not empty. Set "recursive" to delete it with all that it holds')
        else:
            path.rmdir()
    except OSError as error:
        if isinstance(error, FileNotFoundError) and not os.path.lexists(path):
            return False
        raise cannot("delete", error.filename or path, error) from error
    return True
