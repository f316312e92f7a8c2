"""Finding files by pattern."""

import errno
import os
import stat
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from operator import itemgetter
from pathlib import Path
from typing import Annotated, Literal, TypedDict

from fishtools_sdk import ActionError, Schema, Step
from fishtools_sdk.files import DRAFTS_PREFIX
from fishtools_sdk.patterns import Patterns
from fishtools_sdk.words import phrase, term

from .declaration import MAX_OUTPUT_BYTES, plugin
from .disk import cannot

# A path below a folder, with forward slashes, and what is there.
Entry = tuple[str, os.stat_result]

_SMALLEST_RECORD = len('{"path":"","name":"","suffix":"","size":0},')
_WINDOWS_JUNCTION = 0xA0000003


class File(TypedDict):
    """One regular file.

    Attributes:
        path: Its path below the folder, with forward slashes.
        name: Its name.
        suffix: Its last extension with the dot, as in `.py`, or empty.
        size: Its size in bytes.
    """

    path: str
    name: str
    suffix: str
    size: int


class Listing(TypedDict):
    """The files that matched.

    Attributes:
        folder: The absolute path of the folder that was searched.
        files: The files, sorted by path.
        count: How many there are.
        bytes: Their total size.
    """

    folder: Annotated[str, Schema(format="path")]
    files: list[File]
    count: int
    bytes: int


@plugin.action(
    read_only=True,
    tags=["find", "search", "wildcard"],
    examples=[{"path": "data", "pattern": "**/*.csv", "exclude": ["**/tmp"]}],
)
def glob(
    path: Path,
    step: Step,
    pattern: str = "**/*",
    exclude: Sequence[str] = (),
    links: Literal["files", "skip"] = "files",
) -> Listing:
    """List the regular files in a folder that match a pattern.

    Hidden files count. Links to folders are not followed. A folder that cannot be read is an error.

    Args:
        path: The folder to search.
        pattern: `*`, `?` and `[abc]` match within one name, `{a,b}` either text, and `**` any number of folders.
        exclude: Patterns of files and whole folders to leave out.
        links: `files` lists a link to a file as that file, and `skip` leaves it out.
    """
    files: list[File] = []
    weight = 0
    for place, status in walk(path, pattern, exclude, step):
        if not stat.S_ISREG(status.st_mode):
            behind = links == "files" and stat.S_ISLNK(status.st_mode) and behind_link(path / place)
            if not behind or not stat.S_ISREG(behind.st_mode):
                continue
            status = behind
        name = place.rpartition("/")[2]
        stem, dot, extension = name.rpartition(".")
        suffix = dot + extension if stem and extension else ""
        files.append({"path": place, "name": name, "suffix": suffix, "size": status.st_size})
        weight += _SMALLEST_RECORD + len(place) + len(name) + len(suffix)
        if weight > MAX_OUTPUT_BYTES:
            raise ActionError(
                phrase(
                    "The list of files in {path} passed the 16 MiB limit for a step's output, at {count:,} files."
                    ' Narrow it with "pattern" or "exclude"',
                    path=path,
                    count=len(files),
                )
            )
    files.sort(key=itemgetter("path"))
    total = sum(map(itemgetter("size"), files))
    return {"folder": str(path), "files": files, "count": len(files), "bytes": total}


def walk(
    root: Path, pattern: str, exclude: Sequence[str], step: Step, *, follow: bool = False
) -> Iterator[Entry]:
    """The files, links and folders below `root` that match, each folder before what it holds.

    With `follow`, a link stands for what it leads to, unless that is nothing.
    """
    pending = [(str(root), "", Patterns([pattern]), Patterns(exclude))]
    while pending:
        folder, prefix, wanted, unwanted = pending.pop()
        is_excluded = unwanted.match if unwanted else None
        takes_all = wanted.match_all
        try:
            with _scanning(folder) as entries:
                for entry in entries:
                    if step.cancelled:
                        raise ActionError(phrase("Listing {root} was cancelled", root=root))
                    name = entry.name
                    if name.startswith(DRAFTS_PREFIX) or (is_excluded and is_excluded(name)):
                        continue
                    is_wanted = takes_all or wanted.match(name)
                    # Nearly all entries are plain files, and the folder's own list tells so.
                    is_file = entry.is_file(follow_symlinks=False)
                    is_followed = follow and not is_file and entry.is_symlink()
                    behind = behind_link(Path(folder, name)) if is_followed else None
                    if not is_file and _is_folder(entry, behind):
                        if behind:
                            _refuse_loop(Path(folder, name), root)
                        if deeper := wanted.inside(name):
                            below = os.path.join(folder, name)
                            pending.append((below, f"{prefix}{name}/", deeper, unwanted.inside(name)))
                    if is_wanted:
                        try:
                            status = behind or entry.stat(follow_symlinks=False)
                        except FileNotFoundError:
                            continue
                        yield prefix + name, status
        except OSError as error:
            vanished_meanwhile = prefix and isinstance(error, FileNotFoundError)
            if not vanished_meanwhile:
                raise cannot(term("after Cannot", "list"), folder, error) from error


@contextmanager
def _scanning(folder: str) -> Iterator[Iterator[os.DirEntry[str]]]:
    """Through a descriptor, the system need not follow the whole path again for each entry's status."""
    with ExitStack() as stack:
        place: str | int = folder
        if os.scandir in os.supports_fd:
            place = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
            stack.callback(os.close, place)
        yield stack.enter_context(os.scandir(place))


def behind_link(link: Path) -> os.stat_result | None:
    """What a link leads to, or None if it is broken."""
    try:
        return link.stat()
    except OSError as error:
        if error.errno in (errno.ENOENT, errno.ENOTDIR, errno.ELOOP):
            return None
        raise cannot(phrase("follow the link"), link, error) from error


def _refuse_loop(link: Path, root: Path) -> None:
    target = os.path.realpath(link)
    passed = (folder for folder in link.parents if folder.is_relative_to(root))
    if any(Path(os.path.realpath(folder)).is_relative_to(target) for folder in passed):
        raise ActionError(
            phrase(
                'Cannot follow {link}: it is a link to a folder that holds it. Add it to "exclude"', link=link
            )
        )


def _is_folder(entry: os.DirEntry[str], behind: os.stat_result | None) -> bool:
    if behind:
        return stat.S_ISDIR(behind.st_mode)
    return entry.is_dir(follow_symlinks=False) and not (
        os.name == "nt"
        and getattr(entry.stat(follow_symlinks=False), "st_reparse_tag", 0) == _WINDOWS_JUNCTION
    )
