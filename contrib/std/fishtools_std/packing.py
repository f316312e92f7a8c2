"""Making zip and tar archives."""

import os
import stat
import sys
import tarfile
import time
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import cache
from importlib import import_module
from pathlib import Path, PurePosixPath
from typing import Any, BinaryIO

from fishtools_sdk import ActionError, Step
from fishtools_sdk.files import is_stream
from fishtools_sdk.words import listed, phrase

from .disk import file_named, writing
from .gzipping import deflating
from .outputs import Copied
from .trees import (
    chunks,
    exactly,
    members,
    open_source,
    places_in,
    real,
    refuse_dangling,
    regular,
)

Compressor = Callable[[BinaryIO], AbstractContextManager[Any]]

_TAR_COMPRESSION: dict[str, Compressor] = {
    ".tar": nullcontext,
    ".tar.gz": deflating,
    ".tgz": deflating,
    # Python can be built without these two.
    ".tar.xz": lambda file: import_module("lzma").open(file, "wb"),
    ".tar.bz2": lambda file: import_module("bz2").open(file, "wb"),
}
_ZIP_TIMES = ((1980, 1, 1, 0, 0, 0), (2107, 12, 31, 23, 59, 58))

# A file, link or folder: where it is, its name in the archive, and its status.
Member = tuple[str, str, os.stat_result]


def pack(
    source: Path,
    destination: str,
    prefix: str,
    exclude: Sequence[str],
    overwrite: bool,
    links: str,
    step: Step,
) -> Copied:
    path = file_named(destination)
    ending = next((end for end in (".zip", *_TAR_COMPRESSION) if path.name.lower().endswith(end)), None)
    if ending is None:
        raise ActionError(
            phrase(
                "The name of the archive {path} must end in {endings}",
                path=path,
                endings=listed([".zip", *_TAR_COMPRESSION]),
            )
        )
    if (inside := PurePosixPath(prefix.replace("\\", "/"))).is_absolute() or ".." in inside.parts:
        raise ActionError(phrase('The prefix "{prefix}" must be a folder inside the archive', prefix=prefix))
    if os.path.lexists(path) and not overwrite and not is_stream(path):
        raise ActionError(phrase('{path} is there already. Set "overwrite" to replace it', path=path))
    if real(source) == real(path):
        raise ActionError(phrase("Cannot pack {source} into itself", source=source))
    folder, entries = members(source, exclude, step, follow=links == "follow")
    root, itself = real(folder), real(path)
    own_name = itself.relative_to(root).as_posix() if itself.is_relative_to(root) else None
    entries = [entry for entry in entries if entry[0] != own_name]
    refuse_dangling(folder, entries, links)
    in_folder, above = places_in(folder), "".join(f"{part}/" for part in inside.parts)
    packed = [(in_folder(name), above + name, status) for name, status in entries]
    # What others could not read before, they cannot read in the archive.
    is_public = all(
        status.st_mode & stat.S_IROTH for status in (source.stat(), *(each[2] for each in packed))
    )
    with writing(path, private=not is_public) as file:
        if ending == ".zip":
            _write_zip(file, packed, step)
        else:
            _write_tar(file, _TAR_COMPRESSION[ending], packed, step)
        size = file.tell()
    return {"path": str(path), "files": len(regular(entries)), "bytes": size}


def _write_zip(file: BinaryIO, packed: list[Member], step: Step) -> None:
    with zipfile.ZipFile(file, "w") as archive:
        for place, name, status in packed:
            if os.fsencode(name).decode(errors="replace") != name:
                raise ActionError(
                    phrase(
                        "A zip cannot hold the name of {place}, which is not valid text. Use a tar",
                        place=place,
                    )
                )
            moment = min(max(time.localtime(max(status.st_mtime, 0))[:6], _ZIP_TIMES[0]), _ZIP_TIMES[1])
            entry = zipfile.ZipInfo(name + "/" * stat.S_ISDIR(status.st_mode), moment)
            entry.external_attr = (status.st_mode & 0xFFFF) << 16
            if stat.S_ISREG(status.st_mode):
                entry.compress_type, entry.file_size = zipfile.ZIP_DEFLATED, status.st_size
                with open_source(place) as original, archive.open(entry, "w") as stored:
                    stored.writelines(chunks(original, step))
            else:
                archive.writestr(
                    entry, os.fsencode(os.readlink(place)) if stat.S_ISLNK(status.st_mode) else b""
                )


def _write_tar(file: BinaryIO, compress: Compressor, packed: list[Member], step: Step) -> None:
    """tarfile writes the headers. Its `addfile` could not be cancelled, and costs more than a small file."""
    with compress(file) as stream:
        size = 0
        for piece in _tar_pieces(packed, step):
            stream.write(piece)
            size += len(piece)
        ending = 2 * tarfile.BLOCKSIZE
        stream.write(bytes(ending + -(size + ending) % tarfile.RECORDSIZE))


def _tar_pieces(packed: list[Member], step: Step) -> Iterator[bytes]:
    first_names: dict[tuple[int, int], str] = {}
    owners = cache(_owners)
    for place, name, status in packed:
        entry = tarfile.TarInfo(name)
        if not stat.S_ISREG(status.st_mode):
            entry.type = tarfile.DIRTYPE if stat.S_ISDIR(status.st_mode) else tarfile.SYMTYPE
            entry.linkname = os.readlink(place) if entry.issym() else ""
            yield _header(entry, status, owners)
            continue
        with open_source(place, buffering=0) as original:
            # It may have changed since it was listed.
            status = os.fstat(original.fileno())
            is_shared = status.st_nlink > 1 and status.st_ino
            if is_shared and (first := first_names.setdefault((status.st_dev, status.st_ino), name)) != name:
                entry.type, entry.linkname = tarfile.LNKTYPE, first
            else:
                entry.size = status.st_size
            yield _header(entry, status, owners)
            try:
                yield from exactly(entry.size, original, step)
            except EOFError:
                raise ActionError(phrase("{name} shrank while it was being packed", name=place)) from None
        yield bytes(-entry.size % tarfile.BLOCKSIZE)


def _header(
    entry: tarfile.TarInfo, status: os.stat_result, owners: Callable[[int, int], tuple[str, str]]
) -> bytes:
    """tarfile's own `gettarinfo` reads the system's lists of users and groups again for every file."""
    entry.mode, entry.mtime, entry.uid, entry.gid = (
        status.st_mode,
        status.st_mtime,
        status.st_uid,
        status.st_gid,
    )
    entry.uname, entry.gname = owners(status.st_uid, status.st_gid)
    return entry.tobuf(tarfile.PAX_FORMAT)


def _owners(uid: int, gid: int) -> tuple[str, str]:
    user = group = ""
    if sys.platform != "win32":
        import grp
        import pwd

        with suppress(KeyError):
            user = pwd.getpwuid(uid).pw_name
        with suppress(KeyError):
            group = grp.getgrgid(gid).gr_name
    return user, group
