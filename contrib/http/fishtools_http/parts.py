"""The bytes that a download has so far, which outlast a failed step."""

import asyncio
import hashlib
import os
from collections.abc import AsyncIterator
from contextlib import suppress
from pathlib import Path

from fishtools_sdk.files import flush


def _short_hash(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:16]


class Part:
    """A draft that grows. Between tries it stays in the private folder of drafts, named after its version."""

    def __init__(self, draft: Path, target: Path) -> None:
        self._draft = draft
        self._target = Path(os.path.realpath(target))
        self._prefix = f"download-{_short_hash(self._target.name)}-"
        self.size = 0
        self.digest = hashlib.sha256()

    def _kept_path(self, version: str) -> Path:
        return self._draft.with_name(f"{self._prefix}{_short_hash(version)}.part")

    async def take_up(self, version: str) -> None:
        """Start from what an earlier try kept of this version, and remove what was kept of others."""
        for kept in self._draft.parent.glob(f"{self._prefix}*.part"):
            # Another run may take it first. Renaming lets only one have it.
            with suppress(OSError):
                if kept == self._kept_path(version):
                    kept.replace(self._draft)
                else:
                    kept.unlink()
        self.size = self._draft.stat().st_size
        with self._draft.open("rb") as file:
            while block := await asyncio.to_thread(file.read, 1 << 22):
                self.digest.update(block)

    def keep(self, version: str) -> Path | None:
        """Where it is kept. The draft for a pipe or a device lies in a temporary folder, and is not."""
        if self._draft.parent.parent == self._target.parent:
            with suppress(OSError):
                flush(self._draft)
                return self._draft.replace(self._kept_path(version))
        return None

    def clear(self) -> None:
        os.truncate(self._draft, 0)
        self.size, self.digest = 0, hashlib.sha256()

    def tail(self, length: int) -> bytes:
        with self._draft.open("rb") as file:
            file.seek(self.size - length)
            return file.read()

    async def extend(self, chunks: AsyncIterator[bytes], repeated: bytes = b"") -> bool:
        """Add what follows `repeated` in the chunks. False, with nothing added, if they start otherwise."""
        with self._draft.open("ab") as file:
            async for chunk in chunks:
                if chunk[: len(repeated)] != repeated[: len(chunk)]:
                    return False
                new, repeated = chunk[len(repeated) :], repeated[len(chunk) :]
                self.digest.update(new)
                self.size += file.write(new)
        return not repeated
