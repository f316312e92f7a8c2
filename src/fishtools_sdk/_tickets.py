"""Tickets: the files in which processes line up. A ticket is locked for as long as it counts.

Its name is `QUEUE.NUMBER.ID`. It holds lines of JSON, each of which adds fields, and it is only ever appended to.
"""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

from ._phrase_json import with_phrases_restored
from .sharing import lock_file
from .words import phrase

_LONGEST = 1024 * 1024
_TO_READ = os.O_RDONLY | sum(getattr(os, flag, 0) for flag in ("O_NOFOLLOW", "O_NONBLOCK", "O_BINARY"))


class Ticket(NamedTuple):
    path: str
    what: str = phrase("something")
    who: str = phrase("another process")
    since: float = 0
    # The tickets of the holds around it, which last until this one has had its turn.
    within: Sequence[str] = ()
    # It waits for `count` of these. Until it has said so, it may want any.
    among: Sequence[str] | None = None
    count_wanted: int = 1
    taken: Sequence[str] | None = None

    def leaves(self, free: list[str]) -> list[str]:
        """What a later ticket may have. One that still waits keeps its claim on all that it could use."""
        claimed = self.among if self.taken is None else self.taken
        return [] if claimed is None else [name for name in free if name not in claimed]


def queue_of(path: str) -> str:
    return path.rsplit(".", 2)[0]


def paths_in(queue: str) -> list[str]:
    """In order of arrival. Some may be those of dead processes."""
    folder, name = os.path.split(queue)
    try:
        entries = os.listdir(folder)
    except FileNotFoundError:
        return []
    prefix = f"{name}."
    return [queue + entry[len(name) :] for entry in sorted(one for one in entries if one.startswith(prefix))]


def new_path(queue: str, ahead: Sequence[str]) -> str:
    number = int(ahead[-1].rsplit(".", 2)[1]) + 1 if ahead else 0
    return f"{queue}.{number:012}.{os.urandom(8).hex()}"


def read_ticket(path: str) -> Ticket | None:
    """None if it has been given back, or if its process has died."""
    try:
        descriptor = os.open(path, _TO_READ)
    except FileNotFoundError:
        return None
    try:
        if lock_file(descriptor, shared=True):
            return None
        lines = os.read(descriptor, _LONGEST).split(b"\n")[:-1]
    finally:
        os.close(descriptor)
    ticket = Ticket(path)
    for line in lines:
        with suppress(ValueError, TypeError, LookupError, AttributeError):
            ticket = ticket._replace(**with_phrases_restored(json.loads(line)))
    return ticket


def live_tickets(paths: Iterable[str]) -> list[Ticket]:
    """The live tickets that this user can read."""
    found = []
    for path in paths:
        with suppress(PermissionError):
            found.append(read_ticket(path))
    return list(filter(None, found))
