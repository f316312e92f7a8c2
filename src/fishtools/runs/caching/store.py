"""The folder that holds the entries. A damaged, foreign or half-written file is only a miss."""

from __future__ import annotations

import hashlib
import json
import os
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from fishtools_sdk.sharing import make_shared_folder, user_id, write_shared

from ...cache import read_own
from ...locks import lock_new
from ...values import dump

_DIGEST_LENGTH = 32
# What a small file takes on a disk.
_BLOCK = 4096


def keyed(key: bytes, value: Any) -> str:
    """A digest of JSON data or bytes. Without the key, no guess at a secret in the value can be checked."""
    data = value if type(value) is bytes else dump(value)
    return hashlib.blake2b(data, key=key, digest_size=_DIGEST_LENGTH // 2).hexdigest()


def user_key(folder: Path, *, make: bool) -> bytes:
    """This user's key to the project's entries, or nothing. Raises OSError if it cannot be made."""
    path = folder / f"key-{user_id()}"

    def read() -> bytes:
        with suppress(OSError):
            return key if len(key := read_own(path)) == _DIGEST_LENGTH else b""
        return b""

    if (key := read()) or not make:
        return key
    lock = lock_new(folder / "key.lock")
    try:
        if not (key := read()):
            write_shared(path, key := os.urandom(_DIGEST_LENGTH), private=True)
        return key
    finally:
        os.close(lock)


class Stored:
    """A file's two JSON values. Few readers need the second, which is the long one."""

    def __init__(self, content: bytes) -> None:
        head, _, self._details = content.partition(b"\n")
        self.head = json.loads(head)

    @cached_property
    def details(self) -> Any:
        return json.loads(self._details)


class ResultStore:
    """`limit` is the most bytes that its files may take. Those that were used longest ago go first."""

    def __init__(self, folder: Path, key: bytes, limit: int) -> None:
        self.folder = folder
        self._key = key
        self._limit = limit
        self._unchecked_bytes = 0

    def digest(self, value: Any) -> str:
        return keyed(self._key, value)

    def running_folder(self) -> Path:
        return make_shared_folder(self.folder / "running")

    def read(self, name: str) -> Stored | None:
        try:
            content = read_own(self.folder / name)
        except OSError:
            return None
        checksum, content = content[:_DIGEST_LENGTH], content[_DIGEST_LENGTH:]
        return Stored(content) if checksum == self._checksum(name, content) else None

    def _checksum(self, name: str, content: bytes) -> bytes:
        return self.digest(name.encode() + hashlib.sha256(content).digest()).encode()

    def write(self, name: str, head: Any, details: Any) -> bool:
        """False if it is larger than the whole limit. Raises OSError."""
        content = dump(head) + b"\n" + dump(details)
        if len(content) + _DIGEST_LENGTH > self._limit:
            return False
        write_shared(self.folder / name, self._checksum(name, content) + content, private=True)
        self._unchecked_bytes += len(content) + _BLOCK
        if self._unchecked_bytes > self._limit // 8:
            self.prune()
        return True

    def note_use(self, name: str) -> None:
        with suppress(OSError):
            os.utime(self.folder / name)

    def remove(self, name: str) -> None:
        (self.folder / name).unlink(missing_ok=True)

    def prune(self) -> None:
        """Get back under the limit, if anything was written since the last time."""
        if not self._unchecked_bytes:
            return
        self._unchecked_bytes, files = 0, []
        with suppress(OSError), os.scandir(self.folder) as entries:
            for entry in entries:
                # Another run may be pruning too.
                with suppress(OSError):
                    if len(entry.name) == _DIGEST_LENGTH and entry.name.isalnum():
                        status = entry.stat()
                        files.append((status.st_mtime_ns, max(status.st_size, _BLOCK), entry.name))
        room = self._limit
        for _, size, name in sorted(files, reverse=True):
            if (room := room - size) < 0:
                with suppress(OSError):
                    self.remove(name)
