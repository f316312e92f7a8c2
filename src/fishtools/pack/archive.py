"""Writes and unpacks a bundle's .tar.gz or .zip. The same files always give the same archive."""

from __future__ import annotations

import calendar
import hashlib
import os
import re
import shutil
import stat
import struct
import tarfile
import zipfile
import zlib
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import IO, Any

from ..errors import Refused, problem
from .parts import Entry, Files
from .progress import PackProgress
from .targets import Target

_TIME = (2020, 1, 2, 0, 0, 0)
_BLOCK = 1 << 20
_WINDOW = 1 << 15
_GZIP_HEADER = b"\x1f\x8b\x08\0\0\0\0\0\0\x03"
_NOT_ON_WINDOWS = re.compile(r'(?i)[<>:"|?*\\\0-\x1f]|[. ](/|$)|(^|/)(con|prn|aux|nul|com\d|lpt\d)(\.|/|$)')


def refuse_unfit_names(files: Files, target: Target) -> None:
    by_folded: dict[str, str] = {}
    for name in files:
        if re.search("[\ud800-\udfff]", name):
            fault = problem("pack.name-not-utf", "has a name that is not UTF-8", hint="Rename it.")
            raise Refused(fault.at(ascii(name)))
        if target.is_windows and _NOT_ON_WINDOWS.search(name):
            fault = problem(
                "pack.name-on-windows", "has a name that Windows does not allow", hint="Rename it."
            )
            raise Refused(fault.at(name))
        if target.is_windows and (other := by_folded.setdefault(name.lower(), name)) != name:
            fault = problem(
                "pack.name-by-case",
                "would be the same file as {other} on Windows",
                other=other,
                hint="Rename one.",
            )
            raise Refused(fault.at(name))


class _Verified:
    """Reads an entry, and refuses it if it is no longer what the manifest says."""

    def __init__(self, entry: Entry, progress: PackProgress) -> None:
        self._entry = entry
        self._progress = progress
        self._hash = hashlib.sha256()

    def __enter__(self) -> Any:
        self._file = self._entry.open()
        return self

    def read(self, size: int) -> bytes:
        self._progress.check()
        self._hash.update(block := self._file.read(size))
        return block

    def __exit__(self, kind: object, *_: object) -> None:
        self._file.close()
        if kind is None and self._hash.hexdigest() != self._entry.hash:
            fault = problem("pack.file-changed", "changed while it was being packed", hint="Try again.")
            raise Refused(fault.at(str(self._entry.source)))


class _Gzip:
    """One ordinary gzip stream, compressed a block at a time on every core."""

    def __init__(self, file: IO[bytes], pool: ThreadPoolExecutor) -> None:
        self._file = file
        self._pool = pool
        self._blocks: deque[Future[bytes]] = deque()
        self._previous = b""
        self._checksum = self._size = 0
        file.write(_GZIP_HEADER)

    def write(self, block: bytes) -> None:
        self._blocks.append(self._pool.submit(_deflate, block, self._previous))
        self._previous = block[-_WINDOW:]
        self._checksum, self._size = zlib.crc32(block, self._checksum), self._size + len(block)
        if len(self._blocks) > 16:
            self._file.write(self._blocks.popleft().result())

    def finish(self) -> None:
        self._file.writelines(block.result() for block in self._blocks)
        last_block = zlib.compressobj(wbits=-15).flush()
        self._file.write(last_block + struct.pack("<II", self._checksum, self._size % 2**32))


def _deflate(block: bytes, previous: bytes) -> bytes:
    compressor = zlib.compressobj(6, wbits=-15, zdict=previous)
    return compressor.compress(block) + compressor.flush(zlib.Z_SYNC_FLUSH)


def _mode(entry: Entry) -> int:
    return 0o755 if entry.executable or entry.source is None else 0o644


def write_archive(file: IO[bytes], files: Files, target: Target, progress: PackProgress) -> None:
    folders = {name[: match.start()] for name in files for match in re.finditer("/", name)}
    members = dict(sorted((dict.fromkeys(folders, Entry(None)) | files).items()))
    (_write_zip if target.is_windows else _write_tar)(file, members, progress)


def _write_tar(file: IO[bytes], members: Files, progress: PackProgress) -> None:
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        gzip: Any = _Gzip(file, pool)
        with tarfile.open(mode="w|", fileobj=gzip, bufsize=_BLOCK, encoding="utf-8") as archive:
            archive.copybufsize = _BLOCK  # type: ignore[attr-defined]
            for name, entry in members.items():
                member = tarfile.TarInfo(name)
                member.mode, member.mtime, member.size = _mode(entry), calendar.timegm(_TIME), entry.size
                if entry.source is None or entry.link:
                    member.type, member.linkname = (
                        tarfile.SYMTYPE if entry.link else tarfile.DIRTYPE,
                        entry.link or "",
                    )
                    archive.addfile(member)
                else:
                    with _Verified(entry, progress) as content:
                        archive.addfile(member, content)
        gzip.finish()


def _write_zip(file: IO[bytes], members: Files, progress: PackProgress) -> None:
    with zipfile.ZipFile(file, "w") as archive:
        for name, entry in members.items():
            member = zipfile.ZipInfo(name + "/" * (entry.source is None), _TIME)
            member.create_system, member.file_size = 3, entry.size
            member.external_attr = (_mode(entry) | (stat.S_IFDIR if member.is_dir() else stat.S_IFREG)) << 16
            if member.is_dir():
                archive.writestr(member, b"")
            else:
                member.compress_type = zipfile.ZIP_DEFLATED
                with _Verified(entry, progress) as content, archive.open(member, "w") as written:
                    shutil.copyfileobj(content, written, _BLOCK)


def unpack(archive: Path, folder: Path) -> Path:
    """Returns the top folder."""
    try:
        if zipfile.is_zipfile(archive) and not tarfile.is_tarfile(archive):
            shutil.unpack_archive(archive, folder, "zip")
        else:
            with tarfile.open(archive, encoding="utf-8") as members:
                members.extraction_filter = getattr(tarfile, "data_filter", None)
                members.extractall(folder)
        (top,) = folder.iterdir()
    except (tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError, ValueError):
        fault = problem("pack.not-an-archive", "is not a bundle's archive, or is damaged")
        raise Refused(fault.at(str(archive))) from None
    return top
