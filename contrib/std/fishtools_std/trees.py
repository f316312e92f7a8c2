"""What the actions on whole files and folders share."""

import filecmp
import io
import os
import stat
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO

from fishtools_sdk import ActionError, Step
from fishtools_sdk.words import phrase, term

from .disk import cannot
from .listing import Entry, behind_link, walk

CHUNK = 1024 * 1024
_NEW_FILE = os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)


def members(
    source: Path, exclude: Sequence[str], step: Step, *, follow: bool = False
) -> tuple[Path, list[Entry]]:
    """A folder and the files, links and folders below it, sorted. For a file, its folder and itself."""
    try:
        status = source.stat()
    except OSError as error:
        raise cannot(term("after Cannot", "read"), source, error) from error
    if stat.S_ISREG(status.st_mode):
        return source.parent, [(source.name, status)]
    # Sockets, pipes and devices hold no data, and reading one could block for ever.
    kinds = (stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK)
    below = walk(source, "**/*", exclude, step, follow=follow)
    found = (entry for entry in below if stat.S_IFMT(entry[1].st_mode) in kinds)
    return source, sorted(found, key=lambda entry: entry[0])


def places_in(folder: Path) -> Callable[[str], str]:
    """What turns an entry's name into its path, as text, since a Path would cost more than a small file."""
    above = os.path.join(folder, "")
    return lambda name: above + name.replace("/", os.sep)


def regular(entries: Sequence[Entry]) -> list[Entry]:
    return [entry for entry in entries if stat.S_ISREG(entry[1].st_mode)]


def open_source(path: str | Path, buffering: int = io.DEFAULT_BUFFER_SIZE) -> IO[bytes]:
    try:
        # With a size given, Python does not ask whether each file is a terminal.
        return open(path, "rb", buffering=buffering)
    except OSError as error:
        raise cannot(term("after Cannot", "read"), path, error) from error


def chunks(file: IO[bytes], step: Step) -> Iterator[bytes]:
    while chunk := read_unless_cancelled(file, CHUNK, step):
        yield chunk


def exactly(size: int, file: IO[bytes], step: Step) -> Iterator[bytes]:
    """Raises EOFError if the file has less."""
    while size > 0:
        if not (chunk := read_unless_cancelled(file, min(size, CHUNK), step)):
            raise EOFError(phrase("it is cut short"))
        size -= len(chunk)
        yield chunk


def read_unless_cancelled(file: IO[bytes], size: int, step: Step) -> bytes:
    if step.cancelled:
        raise ActionError(phrase("Cancelled"))
    return file.read(size)


def write_new(path: str, content: Iterable[bytes], finish: Callable[[int], None] | None = None) -> int:
    """Make a private file, and return its size. `finish` gets its descriptor once all is written.

    For a small file, a file object would cost more than the writing.
    """
    descriptor, size = os.open(path, _NEW_FILE, 0o600), 0
    try:
        for chunk in content:
            size += len(chunk)
            while chunk:
                chunk = chunk[os.write(descriptor, chunk) :]
        if finish:
            finish(descriptor)
    finally:
        os.close(descriptor)
    return size


def real(path: str | Path) -> Path:
    return Path(os.path.realpath(path))


def readers(mode: int) -> int:
    """All the permissions of those who can read a file of this mode. Its content is not shown to anyone else."""
    return 0o7700 | (0o070 if mode & stat.S_IRGRP else 0) | (0o007 if mode & stat.S_IROTH else 0)


def is_inside(path: Path, folder: Path) -> bool:
    """By identity too, since a mount or a disk that ignores case gives one folder two names."""
    path = real(path)
    above = (place for place in (path, *path.parents) if os.path.exists(place))
    return path.is_relative_to(real(folder)) or (os.path.exists(folder) and any(map(folder.samefile, above)))


def _is_same(link: Path, other: str) -> bool:
    return link.samefile(other) or filecmp.cmp(link, other, shallow=False)


def refuse_dangling(folder: Path, entries: Sequence[Entry], links: str, copy: Path | None = None) -> None:
    """Fail on the links that would lead nowhere, or elsewhere, in an archive of these entries or in their `copy`."""
    if links == "keep":
        return
    root, names = real(folder), {".", *(name for name, _ in entries)}
    dangling = []
    for name, status in entries:
        if not stat.S_ISLNK(status.st_mode):
            continue
        target = os.readlink(root / name)
        way = Path(os.path.normpath(os.path.join(os.path.dirname(name), target)))
        stays_inside = not way.anchor and way.parts[:1] != ("..",)
        # The first hop only, since a link that it leads to is judged in its turn.
        hop = (root / name).parent / target
        hop = real(hop) if hop.name == ".." else real(hop.parent) / hop.name
        is_taken = stays_inside and hop.is_relative_to(root) and hop.relative_to(root).as_posix() in names
        reached = os.path.normpath(real(copy) / way) if copy else ""
        if not ((is_taken or os.path.exists(reached)) and behind_link(root / name)):
            dangling.append((name, target))
        elif not stays_inside and not _is_same(root / name, reached):
            raise ActionError(
                phrase(
                    "The link {folder}, to {target}, would lead to something else in the copy: {reached}. Set"
                    ' "links" to "follow" to take what links lead to, or to "keep" to take them as they are',
                    folder=folder / name,
                    target=target,
                    reached=reached,
                )
            )
    if dangling:
        name, target = dangling[0]
        others = phrase(", as would {count:,} more", count=len(dangling) - 1) if dangling[1:] else ""
        follow = phrase('to "follow" to take what links lead to, or ') if behind_link(root / name) else ""
        raise ActionError(
            phrase(
                "The link {link}, to {target}, would dangle in {place}{others}. "
                'Set "links" {follow}to "keep" to take them as they are',
                link=folder / name,
                target=target,
                place=phrase("the copy") if copy else phrase("the archive"),
                others=others,
                follow=follow,
            )
        )
