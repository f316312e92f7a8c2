"""The drafts of uploads. They lie in one hidden folder beside their target, as local ones do.

SFTP has no locks, so each upload holds a ticket on this machine, and its drafts are named after that.
"""

import asyncio
import hashlib
import itertools
import os
import posixpath
import socket
import stat
import tempfile
import time
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import asyncssh

from fishtools_sdk.files import DRAFTS_PREFIX, FOREIGN_DRAFT_SECONDS, work_folder

_CLEAN_UP_SECONDS = 3
_ATTEMPTS = 5


def _mark(*facts: object) -> str:
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:12]


class RemoteDrafts:
    def __init__(self, sftp: asyncssh.SFTPClient, user: str, ticket: Path) -> None:
        self._sftp = sftp
        self._folder_name = DRAFTS_PREFIX + _mark(user)
        self._ticket = ticket
        temporary = ticket.parent.parent.stat()
        self._origin = _mark(socket.gethostname(), temporary.st_dev, temporary.st_ino, ticket.parent.name)
        self._name = f"{self._origin}.{ticket.name}"
        self._numbers = itertools.count()
        self._opening: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        # The folder of drafts for each folder that is written to.
        self._folders: dict[str, str] = {}
        self.unfinished: set[str] = set()

    async def beside(self, target: str) -> str:
        """An unused path. It is removed at the end, unless it is taken out of `unfinished`."""
        parent = posixpath.dirname(target)
        async with self._opening[parent]:
            if parent not in self._folders:
                await self._open(parent)
        draft = f"{self._folders[parent]}/{self._name}.{next(self._numbers)}"
        self.unfinished.add(draft)
        return draft

    async def _open(self, parent: str) -> None:
        name, sftp = self._folder_name, self._sftp
        for attempts_left in reversed(range(_ATTEMPTS)):
            folder = self._folders[parent] = posixpath.join(parent, name)
            try:
                with suppress(asyncssh.SFTPFailure):  # It is there already.
                    await sftp.mkdir(folder, asyncssh.SFTPAttrs(permissions=0o700))
                # This file keeps other uploads from removing the folder, and shows who the user is.
                async with sftp.open(f"{folder}/{self._name}", "xb") as anchor:
                    own, found = await anchor.stat(), await sftp.lstat(folder)
                if stat.S_ISDIR(found.permissions or 0) and found.uid == own.uid:
                    return await self._clear_abandoned(folder)
                await sftp.remove(f"{folder}/{self._name}")
                raise asyncssh.SFTPPermissionDenied(f"{folder} is another user's")
            except asyncssh.SFTPError as error:
                del self._folders[parent]
                if not attempts_left:
                    raise
                # A folder that has gone was removed by another upload, and can be made again.
                if not isinstance(error, asyncssh.SFTPNoSuchFile):
                    name = DRAFTS_PREFIX + os.urandom(6).hex()

    async def _clear_abandoned(self, folder: str) -> None:
        for entry in await self._sftp.readdir(folder):
            origin, _, rest = str(entry.filename).partition(".")
            if origin == self._origin:
                is_abandoned = not (self._ticket.parent / rest.partition(".")[0]).exists()
            else:
                is_abandoned = bool(origin) and (entry.attrs.mtime or 0) < time.time() - FOREIGN_DRAFT_SECONDS
            if is_abandoned:
                with suppress(asyncssh.SFTPError):
                    await self._sftp.remove(f"{folder}/{entry.filename!s}")

    async def remove_all(self) -> None:
        folders = self._folders.values()
        files = [*self.unfinished, *(f"{folder}/{self._name}" for folder in folders)]
        await asyncio.gather(*map(self._sftp.remove, files), return_exceptions=True)
        await asyncio.gather(*map(self._sftp.rmdir, folders), return_exceptions=True)


@asynccontextmanager
async def remote_drafts(sftp: asyncssh.SFTPClient, user: str) -> AsyncIterator[RemoteDrafts]:
    # Taking a ticket clears those of killed processes.
    with work_folder(Path(tempfile.gettempdir())) as ticket:
        drafts = RemoteDrafts(sftp, user, ticket)
        try:
            yield drafts
        except BaseException:
            with suppress(TimeoutError):
                await asyncio.wait_for(drafts.remove_all(), _CLEAN_UP_SECONDS)
            raise
        await drafts.remove_all()
