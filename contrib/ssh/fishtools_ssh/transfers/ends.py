"""One end of a copy. The same steps serve for both directions, and for each way of reaching a server's files."""

import asyncio
import posixpath
import stat
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import Any, NamedTuple, TypeVar

from fishtools_sdk import ActionError
from fishtools_sdk.words import phrase, term

T = TypeVar("T")
R = TypeVar("R")

# A path, an offset, and a length or None for all the rest.
Range = tuple[str, int, int | None]


class Status(NamedTuple):
    mode: int
    size: int
    # In nanoseconds.
    modified: int
    # The stamp stays the same only for as long as the content is. None if the end cannot promise that.
    stamp: str | None

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.mode)


_VERBS = {
    "read": term("a file", "read"),
    "write": term("a file", "write"),
    "copy": term("a file", "copy"),
    "remove": term("a file", "remove"),
    "make": phrase("make the folder"),
}


class Refused(ActionError):
    """A disk has turned an operation down, while the connection is sound."""


class End(ABC):
    """Most operations take many calls at once, which then cost one round trip."""

    paths: Any = posixpath
    # The end of a sentence, as in ' on "gpu1"'.
    place = ""

    @abstractmethod
    async def perform(self, operation: str, calls: Sequence[Sequence[Any]]) -> Sequence[Any]:
        """As `Disk.each`."""

    async def hashes_in_place(self) -> bool:
        """False if the content must travel to get its digest."""
        return True

    async def _each(
        self, verb: str, operation: str, calls: Sequence[Sequence[Any]], about: str | None = None
    ) -> list[Any]:
        results, cause = await self.perform(operation, calls) if calls else ([], None)
        if cause is not None:
            raise self.refusal(verb, about or calls[len(results)][0], cause)
        return list(results)

    def refusal(self, verb: str, path: str, cause: str) -> Refused:
        return Refused(
            phrase(
                "Cannot {verb} {path}{place}: {cause}",
                verb=_VERBS[verb],
                path=path,
                place=self.place,
                cause=cause,
            )
        )

    async def statuses(self, paths: Iterable[str], verb: str) -> list[Status | None]:
        """Links are followed. None stands for what is missing."""
        found = await self._each(verb, "status", [(path,) for path in paths])
        return [each and Status(*each) for each in found]

    async def children(self, folders: Iterable[str]) -> list[tuple[str, dict[str, Status | None]]]:
        """Each folder's real path, and what it holds by name. None stands for what gives no status."""
        found = await self._each("read", "children", [(folder,) for folder in folders])
        return [(real, {name: each and Status(*each) for name, each in held}) for real, held in found]

    async def real_path(self, path: str) -> str:
        return str(*await self._each("write", "real_path", [(path,)]))

    async def make_folders(self, folders: Sequence[tuple[str, int]], for_file: str | None) -> None:
        """Each with its mode, and with any that are missing above it."""
        await self._each("write" if for_file else "make", "make_folder", folders, for_file)

    async def set_times(self, times: Sequence[tuple[str, int]]) -> None:
        """As far as the disk allows it."""
        await self._each("write", "set_time", times)

    async def read(self, ranges: Sequence[Range]) -> list[bytes]:
        return await self._each("read", "read", ranges)

    async def digests(self, ranges: Sequence[Range]) -> list[str]:
        """SHA-256."""
        return await self._each("read", "digest", ranges)

    async def put(self, files: Sequence[tuple[str, int, int, bytes]]) -> list[str | None]:
        """Write whole files, each with its mode and time, and give their stamps."""
        return await self._each("write", "put", files)

    async def begin(self, target: str, mode: int, ending: str, part: str | None) -> tuple[str, int]:
        """A draft with this ending, which takes over `part`, and the mode that the umask leaves."""
        [(draft, mode)] = await self._each("write", "begin", [(target, mode, ending, part)])
        return draft, mode

    async def write(self, target: str, draft: str, offset: int, content: bytes) -> None:
        await self._each("write", "write", [(draft, offset, content)], target)

    async def copy(self, target: str, draft: str, moves: Iterable[tuple[int, int, int]]) -> None:
        """Fill ranges of a draft from the old file, if this end can: the new offset, the old one and the length."""
        await self._each("write", "copy", [(draft, to, target, *old) for to, *old in moves], target)

    async def finish(self, target: str, draft: str, size: int, mode: int, modified: int) -> str | None:
        """Put a draft in its place, and give its stamp."""
        stamps: list[str | None] = await self._each(
            "write", "finish", [(target, draft, size, mode, modified)]
        )
        return stamps[0]

    async def leftovers(self, folders: Iterable[str]) -> list[dict[str, Status]]:
        """This user's drafts for each folder, by path."""
        found = await self._each("read", "leftovers", [(folder,) for folder in folders])
        return [{path: Status(*status) for path, status in drafts} for drafts in found]

    async def remove(self, drafts: Iterable[str]) -> None:
        await self._each("remove", "remove", [(draft,) for draft in drafts])

    async def tidy(self) -> None:
        """Remove this copy's drafts, except parts, and the folders of drafts that are empty."""
        await self.perform("tidy", [()])


async def several(items: Sequence[T], work: Callable[[T], Awaitable[R]], at_once: int) -> list[R]:
    """The work's result for each item. The first failure ends the rest."""
    pending, results = enumerate(items), {}

    async def take_turns() -> None:
        for index, item in pending:
            results[index] = await work(item)

    try:
        async with asyncio.TaskGroup() as group:
            for _ in items[:at_once]:
                group.create_task(take_turns())
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None
    return [results[index] for index in range(len(items))]


async def together(*works: Callable[[], Awaitable[R]]) -> list[R]:
    return await several(works, lambda work: work(), len(works))


def in_lots(items: Sequence[T], size: int) -> list[Sequence[T]]:
    return [items[start : start + size] for start in range(0, len(items), size)]
