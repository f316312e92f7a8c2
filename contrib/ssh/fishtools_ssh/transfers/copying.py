"""Making a destination equal to its source: compare, clear old drafts, copy what differs, and set the times."""

import asyncio
from collections.abc import Iterator, Sequence

from fishtools_sdk import Step
from fishtools_sdk.words import term

from ..outputs import Copied
from .blocks import BLOCK, LargeFile
from .drafts import Drafts
from .ends import End, Refused, several, together
from .listing import Item
from .matches import Matches
from .progress import Progress

_FILES_IN_A_LOT = 200
_AT_ONCE = 4


def _is_large(file: Item) -> bool:
    return file.status.size > BLOCK


def _size(files: Sequence[Item]) -> int:
    return sum(file.status.size for file in files)


def _lots(files: Sequence[Item]) -> Iterator[list[Item]]:
    """A large file alone, and small ones together up to about the size of a block."""
    lot: list[Item] = []
    size = 0
    for file in files:
        if _is_large(file):
            yield [file]
            continue
        lot.append(file)
        size += file.status.size
        if size >= BLOCK or len(lot) == _FILES_IN_A_LOT:
            yield lot
            lot, size = [], 0
    if lot:
        yield lot


def _has_other_time(item: Item) -> bool:
    """In whole seconds, which is all that SFTP and some disks keep."""
    return not item.old or item.old.modified // 10**9 != item.status.modified // 10**9


class Copy:
    def __init__(self, source: End, destination: End, drafts: Drafts, matches: Matches, step: Step) -> None:
        self._source = source
        self._destination = destination
        self._drafts = drafts
        self._matches = matches
        self._step = step
        self._compared: dict[str, LargeFile] = {}
        self._sent = 0
        # What files held beyond their stated size, as those of /proc do.
        self._surplus = 0

    async def run(self, items: Sequence[Item], path: str) -> Copied:
        """`items` starts with the root."""
        destination, root = self._destination, items[0]
        files = [item for item in items if not item.status.is_folder]
        folders = [item for item in items if item.status.is_folder]
        # Less is compared about as quickly as it is looked up.
        is_remembered = _size(files) > BLOCK or len(files) > _FILES_IN_A_LOT
        if is_remembered:
            await asyncio.to_thread(self._matches.load)
        same = {file.target for file in await self._unchanged(files)}
        differing = [file for file in files if file.target not in same]

        new_folders = [
            (folder.target, folder.status.mode & 0o777 | 0o700) for folder in folders if not folder.old
        ]
        old_folders = [folder.target for folder in folders if folder.old]
        if not folders:
            old_folders = [parent := destination.paths.dirname(root.target)]
            new_folders = [(parent, 0o777)] if parent and not root.old else []
        uses = {file.target: _is_large(file) and file.target not in same for file in files}
        await together(
            lambda: self._drafts.clear(destination, old_folders, uses),
            lambda: destination.make_folders(new_folders, None if folders else root.target),
        )
        progress = Progress(self._step, term("bytes", "Copied"), _size(differing))
        await several(list(_lots(differing)), lambda lot: self._copy(lot, progress), _AT_ONCE)

        # Removing a folder of drafts changes the time of the folder that holds it.
        await destination.tidy()
        changed = bool(differing or new_folders)
        dated = [item for item in folders if changed or _has_other_time(item)]
        dated += [file for file in files if file.target in same and _has_other_time(file)]
        await destination.set_times([(item.target, item.status.modified) for item in dated])
        if is_remembered:
            await asyncio.to_thread(self._matches.save)
        size = _size(files) + self._surplus
        return {
            "path": path,
            "files": len(files),
            "bytes": size,
            "changed": changed,
            "sent_bytes": self._sent,
        }

    async def _unchanged(self, files: Sequence[Item]) -> list[Item]:
        """Neither size nor time proves that: only the content does, or a match of stamps."""
        known: list[Item] = []
        doubtful: list[Item] = []
        for file in files:
            if file.old and file.old.size == file.status.size:
                is_known = self._matches.holds(file.status.stamp, file.old.stamp)
                (known if is_known else doubtful).append(file)
        progress = Progress(self._step, term("bytes", "Compared"), _size(doubtful))
        lots = await several(list(_lots(doubtful)), lambda lot: self._compare(lot, progress), _AT_ONCE)
        for file in (found := [file for lot in lots for file in lot]):
            self._matches.add(file.status.stamp, file.old and file.old.stamp)
        return known + found

    async def _compare(self, lot: list[Item], progress: Progress) -> list[Item]:
        """The files of a lot that are the same at both ends."""
        try:
            if _is_large(lot[0]):
                large = self._compared[lot[0].target] = LargeFile(self._source, self._destination, lot[0])
                return lot if await large.is_same(progress) else []
            own, other = await together(
                lambda: self._source.digests([(file.source, 0, None) for file in lot]),
                lambda: self._destination.digests([(file.target, 0, None) for file in lot]),
            )
        except Refused:
            # An old file that cannot be read can still be replaced. Any other cause comes up again.
            return [] if len(lot) == 1 else [file for file in lot if await self._compare([file], progress)]
        progress.add(_size(lot))
        return [file for file, one, two in zip(lot, own, other, strict=True) if one == two]

    async def _copy(self, lot: list[Item], progress: Progress) -> None:
        if _is_large(lot[0]):
            large = self._compared.pop(lot[0].target, None) or LargeFile(
                self._source, self._destination, lot[0]
            )
            stamps = [await large.copy(self._drafts, progress)]
            self._sent += large.sent
        else:
            contents = await self._source.read([(file.source, 0, None) for file in lot])
            stamps = await self._destination.put(
                [
                    (file.target, file.status.mode & 0o777, file.status.modified, content)
                    for file, content in zip(lot, contents, strict=True)
                ]
            )
            self._sent += sum(map(len, contents))
            self._surplus += sum(map(len, contents)) - _size(lot)
            progress.add(_size(lot))
        for file, stamp in zip(lot, stamps, strict=True):
            self._matches.add(file.status.stamp, stamp)
