"""Copying a large file block by block. A block that the destination has already does not travel."""

from collections.abc import Sequence
from contextlib import suppress

from fishtools_sdk import ActionError
from fishtools_sdk.words import phrase

from .drafts import Drafts, part_ending
from .ends import End, Refused, in_lots, several, together
from .listing import Item
from .progress import Progress

BLOCK = 1024 * 1024
# How many blocks are hashed by one request, between which a copy can be cancelled.
_LOT = 32
_BLOCKS_AT_ONCE = 6


class LargeFile:
    """A block is named by its offset in the source."""

    def __init__(self, source: End, destination: End, item: Item) -> None:
        self._source = source
        self._destination = destination
        self._item = item
        self._size = item.status.size
        self._blocks = range(0, self._size, BLOCK)
        self._digests: dict[int, str] = {}
        # The blocks that the old file has at the same place, once that is known.
        self._unmoved: set[int] | None = None
        self.sent = 0

    def _length(self, block: int) -> int:
        return min(BLOCK, self._size - block)

    async def _found_in(self, path: str, blocks: Sequence[int], shift: int = 0) -> list[int]:
        """Which of some blocks a file at the destination has, `shift` bytes further on."""
        unknown = [block for block in blocks if block not in self._digests]
        own, other = await together(
            lambda: self._source.digests([(self._item.source, at, self._length(at)) for at in unknown]),
            lambda: self._destination.digests([(path, at + shift, self._length(at)) for at in blocks]),
        )
        self._digests.update(zip(unknown, own, strict=True))
        return [block for block, digest in zip(blocks, other, strict=True) if digest == self._digests[block]]

    def _lots_within(self, blocks: Sequence[int], size: int, shift: int = 0) -> list[Sequence[int]]:
        return in_lots([block for block in blocks if 0 <= block + shift <= size - self._length(block)], _LOT)

    async def is_same(self, progress: Progress) -> bool:
        """For an old file of the same size."""
        self._unmoved = set()
        for lot in in_lots(self._blocks, _LOT):
            self._unmoved.update(await self._found_in(self._item.target, lot))
            progress.add(sum(map(self._length, lot)))
        return len(self._unmoved) == len(self._blocks)

    async def copy(self, drafts: Drafts, progress: Progress) -> str | None:
        """Gives the stamp of the copy."""
        destination, status = self._destination, self._item.status
        target = await destination.real_path(self._item.target)
        part, part_size = await drafts.part_of(destination, target)
        ending = part_ending(destination.paths.basename(target))
        draft, mode = await destination.begin(target, status.mode & 0o777, ending, part)
        missing = dict.fromkeys(self._blocks)

        def have(blocks: Sequence[int]) -> None:
            for block in blocks:
                del missing[block]
            progress.add(sum(map(self._length, blocks)))

        async def send(block: int) -> None:
            [content] = await self._source.read([(self._item.source, block, self._length(block))])
            if len(content) != self._length(block):
                raise self._source.refusal("copy", self._item.source, phrase("it shrank while it was read"))
            await destination.write(target, draft, block, content)
            self.sent += len(content)
            have([block])

        try:
            if (part or self._item.old) and await self._source.hashes_in_place():
                for lot in self._lots_within(self._blocks, part_size):
                    have(await self._found_in(draft, lot))
                for shift in await self._shifts():
                    for lot in self._lots_within(
                        list(missing), self._item.old.size if self._item.old else 0, shift
                    ):
                        have(await self._reuse(target, draft, lot, shift))
            await several(list(missing), send, _BLOCKS_AT_ONCE)
            return await destination.finish(target, draft, self._size, mode, status.modified)
        except Refused:
            # Only a cut is worth continuing, and a full disk wants its room back.
            with suppress(ActionError):
                await destination.remove([draft])
            raise

    async def _shifts(self) -> list[int]:
        """Where to look in the old file: at the same place, and where an insertion or a removal has moved the rest."""
        old = self._item.old
        if old and (self._unmoved is not None or await self._destination.hashes_in_place()):
            return list(dict.fromkeys([0, old.size - self._size]))
        return []

    async def _reuse(self, target: str, draft: str, blocks: Sequence[int], shift: int) -> list[int]:
        """Copy blocks from the old file, and give those that have arrived intact."""
        try:
            if self._unmoved is None:
                found = await self._found_in(target, blocks, shift)
            else:
                found = sorted(self._unmoved.intersection(blocks))
            await self._destination.copy(target, draft, ((at, at + shift, self._length(at)) for at in found))
            return await self._found_in(draft, found)
        except Refused:
            return []  # An old file that cannot be read can still be replaced. Any other cause comes up again.
