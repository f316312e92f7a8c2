"""Unpacking archives that may come from anywhere."""

import lzma
import os
import shutil
import stat
import tarfile
import time
import zipfile
import zlib
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing, suppress
from functools import partial
from pathlib import Path
from typing import IO, Any, NamedTuple

from fishtools_sdk import ActionError, Step
from fishtools_sdk.files import DRAFTS_PREFIX, draft_in
from fishtools_sdk.words import phrase, rewritten

from .disk import cannot, unknown_encoding
from .gzipping import MAGIC, inflating
from .outputs import Copied
from .trees import chunks, exactly, open_source, readers, real, write_new

_DAMAGE = (tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, KeyError, RuntimeError)
_LONGEST_LINK = 4096
_STAMPS_OPEN_FILES = {os.chmod, os.utime} <= os.supports_fd


class _Member(NamedTuple):
    name: str
    # With the kind of thing that it is.
    mode: int
    time: float
    size: int
    # Where a link leads. A regular file that has one is a hard link.
    link: str
    content: Callable[[], Iterator[bytes]]


def unpack(
    path: Path, destination: Path, outside_links: bool, encoding: str, trial: bool, step: Step
) -> Copied:
    target = real(destination)
    try:
        if not trial:
            _refuse_filled(target)
        # A folder that exists is filled, not replaced: it may be a mount point, another user's, or a shell's.
        exists = target.exists()
        target.parent.mkdir(parents=True, exist_ok=True)
        with open_source(path) as file, draft_in(target if exists else target.parent) as draft:
            draft.mkdir()
            draft.chmod(stat.S_IMODE(draft.stat().st_mode) & readers(os.fstat(file.fileno()).st_mode))
            is_zip = file.read(4) in (b"PK\x03\x04", b"PK\x05\x06")
            file.seek(0)
            found = _zip_members(file, encoding, step) if is_zip else _tar_members(file, step)
            with closing(found):
                sizes = _write_members(found, str(draft), outside_links, step)
            if not trial:
                _put_in_place(draft, target)
    except _Unsafe as error:
        raise ActionError(phrase("{path} is not unpacked: {error}", path=path, error=error)) from None
    except UnicodeDecodeError:
        raise ActionError(
            phrase(
                'The names in {path} are not {encoding}; set "encoding", as to gbk or cp437',
                path=path,
                encoding=encoding,
            )
        ) from None
    except (OSError, *_DAMAGE) as error:
        if isinstance(error, OSError) and error.errno:
            raise cannot(phrase("unpack {path} into", path=path), destination, error) from error
        cause = rewritten(str(error), lambda text: text.partition("\n")[0])
        raise ActionError(
            phrase(
                "{path} is damaged, encrypted, or not a zip or tar archive ({cause})", path=path, cause=cause
            )
        ) from None
    except LookupError:
        raise unknown_encoding(encoding) from None
    return {"path": str(destination), "files": len(sizes), "bytes": sum(sizes.values())}


def _refuse_filled(target: Path) -> None:
    if not target.exists():
        return
    # A new disk comes with lost+found.
    if not target.is_dir() or any(
        name != "lost+found" and not name.startswith(DRAFTS_PREFIX) for name in os.listdir(target)
    ):
        raise ActionError(phrase("{target} is there already, and is not an empty folder", target=target))


def _put_in_place(draft: Path, target: Path) -> None:
    if not target.exists():
        draft.rename(target)
        return
    _refuse_filled(target)
    moved = []
    try:
        for name in os.listdir(draft):
            (draft / name).rename(target / name)
            moved.append(name)
    except OSError:
        for name in moved:
            (target / name).rename(draft / name)
        raise


class _Unsafe(Exception):
    pass


def _zip_members(file: IO[bytes], encoding: str, step: Step) -> Generator[_Member, None, None]:
    with zipfile.ZipFile(file, metadata_encoding=encoding) as archive:
        for entry in archive.infolist():
            name, mode, link = entry.filename, entry.external_attr >> 16, ""
            if entry.create_system == 0:
                # Some Windows programs write their own separator.
                name = name.replace("\\", "/")
            if name.endswith("/"):
                mode = stat.S_IFDIR | (stat.S_IMODE(mode) or 0o755)
            elif stat.S_ISLNK(mode):
                with archive.open(entry) as stored:
                    link = os.fsdecode(stored.read(_LONGEST_LINK))
            else:
                mode = stat.S_IFREG | (stat.S_IMODE(mode) or 0o644)
            moment = time.mktime((*entry.date_time, 0, 0, -1))
            yield _Member(
                name, mode, moment, entry.file_size, link, partial(_read, archive.open, entry, step)
            )


def _tar_members(file: IO[bytes], step: Step) -> Generator[_Member, None, None]:
    is_gzip = file.read(len(MAGIC)) == MAGIC
    file.seek(0)
    with ExitStack() as stack:
        source: Any = stack.enter_context(inflating(file)) if is_gzip else file
        archive = stack.enter_context(tarfile.open(fileobj=source, mode="r:" if is_gzip else "r:*"))
        stream: IO[bytes] = archive.fileobj  # type: ignore[assignment]
        for entry in archive:
            if entry.isdev():
                raise _Unsafe(phrase('"{name}" is a device or a pipe', name=entry.name))
            kind = stat.S_IFDIR if entry.isdir() else stat.S_IFLNK if entry.issym() else stat.S_IFREG
            link = entry.linkname if entry.issym() or entry.islnk() else ""
            if entry.issparse():
                content = partial(_read, archive.extractfile, entry, step)
            else:
                content = partial(_stored_whole, stream, entry, step)
            yield _Member(entry.name, kind | entry.mode & 0o777, entry.mtime, entry.size, link, content)
        # tarfile takes a broken header for the end, and stops before the compressor's own checksum.
        padding = [(len(chunk), any(chunk)) for chunk in chunks(stream, step)]
        if stream.tell() < archive.offset + tarfile.BLOCKSIZE or any(is_data for _, is_data in padding):
            raise tarfile.ReadError(phrase("it does not end as a tar does"))


def _read(open_member: Callable[[Any], Any], entry: object, step: Step) -> Iterator[bytes]:
    with open_member(entry) as stored:
        yield from chunks(stored, step)


def _stored_whole(stream: IO[bytes], entry: tarfile.TarInfo, step: Step) -> Iterator[bytes]:
    """The file object of `extractfile` costs more than a small file."""
    stream.seek(entry.offset_data)
    return exactly(entry.size, stream, step)


def _place(root: str, name: str) -> str:
    """As text, since a Path would cost more than a small file."""
    parts = name.replace(os.sep, "/").split("/")
    if name.startswith(("/", os.sep)) or ".." in parts or (os.name == "nt" and ":" in name):
        raise _Unsafe(phrase('"{name}" would be outside the destination', name=name))
    return os.sep.join([root, *[part for part in parts if part not in ("", ".")]])


def _write_members(found: Iterator[_Member], root: str, outside_links: bool, step: Step) -> dict[str, int]:
    sizes: dict[str, int] = {}
    links: dict[str, _Member] = {}
    folders: dict[str, _Member] = {}
    made = {root}
    room = shutil.disk_usage(root).free
    for member in found:
        place = _place(root, member.name)
        folder = place if stat.S_ISDIR(member.mode) else place.rpartition(os.sep)[0]
        if folder not in made:
            os.makedirs(folder, exist_ok=True)
            made.add(folder)
        if stat.S_ISDIR(member.mode):
            folders[place] = member
            continue
        if stat.S_ISLNK(member.mode):
            links[place] = member
            continue
        if member.link:
            if (first := _place(root, member.link)) not in sizes:
                raise _Unsafe(
                    phrase(
                        '"{name}" is a hard link to a file that the archive does not hold', name=member.name
                    )
                )
            if first != place:
                Path(place).unlink(missing_ok=True)
                os.link(first, place)
            sizes[place] = sizes[first]
            continue
        if (room := room - member.size) < 0:
            raise _Unsafe(
                phrase(
                    'the disk has no room for "{name}", of {size:,} bytes', name=member.name, size=member.size
                )
            )
        content, stamp = member.content(), partial(_stamp, member) if _STAMPS_OPEN_FILES else None
        try:
            sizes[place] = write_new(place, content, stamp)
        except FileExistsError:
            # Of two members with one name, the later wins.
            os.unlink(place)
            sizes[place] = write_new(place, content, stamp)
        if not stamp:
            _stamp(member, place)
    # Links come last, so that nothing is written through one.
    for place, member in links.items():
        if os.path.lexists(place):
            raise _Unsafe(phrase('"{name}" is a link, and also a file or folder', name=member.name))
        os.symlink(member.link, place)
    for place, member in () if outside_links else links.items():
        if not real(place).is_relative_to(root):
            raise _Unsafe(
                phrase(
                    'the link "{name}" leads out, to {link}. "outside_links" allows that',
                    name=member.name,
                    link=member.link,
                )
            )
    for place in sorted(folders.keys() - {root}, reverse=True):
        _stamp(folders[place], place)
    return sizes


def _stamp(member: _Member, place: str | int) -> None:
    # As in tarfile's "data" filter: no special bits, and only the owner may write.
    os.chmod(place, member.mode & 0o755 | (0o700 if stat.S_ISDIR(member.mode) else 0o400))
    with suppress(OverflowError, ValueError):
        os.utime(place, (member.time, member.time))
