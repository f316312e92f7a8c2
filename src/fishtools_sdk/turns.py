"""Taking turns at things among processes, for a service that workflows `hold`."""

from __future__ import annotations

import asyncio
import hashlib
import json
import math
import os
import stat
import sys
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, Self

from ._deadlocks import circle_closed_by
from ._errors import ActionError
from ._phrase_json import with_phrases_noted
from ._supplied import TURNS_VARIABLE, Hold
from ._tickets import Ticket, new_path, paths_in, queue_of, read_ticket
from .sharing import lock_file, open_shared, refuse_foreign_links
from .words import clauses, phrase

__all__ = ["Turn", "machine_folder"]

# How often another process's ticket is looked at.
_POLL_SECONDS = 0.01
_UNUSABLE_SECONDS = 2.0
# Programs that clean /tmp go by a file's age.
_TOUCH_SECONDS = 3600
_HOLDERS_NAMED = 3
_ORDER_HINT = phrase("Take them in the same order everywhere")

# By path, this process's turns. They tell each other of changes, so that a long queue is not polled.
_own: dict[str, Turn] = {}


def machine_folder(name: str) -> Path:
    """A folder for the tickets of all users of this machine, whatever their TMPDIR. It is made if need be."""
    top = os.environ.get("PROGRAMDATA", "C:\\ProgramData") if sys.platform == "win32" else "/tmp"
    folder = Path(top, f"fishtools-{name}")
    refuse_foreign_links(folder)
    with suppress(FileExistsError):
        folder.mkdir()
        folder.chmod(0o1777)
    return folder


class Turn:
    """A place in a queue, from `async with` to the end of its block. It is given up if the process dies.

    `what` names the queue, in `folder` and in messages, as in `the lock "backup"`. Turns come in order of arrival.
    Entering a queue from inside its own turn, or waiting in a circle, raises ActionError.
    """

    def __init__(self, hold: Hold, folder: Path, what: str) -> None:
        self._hold = hold
        self._folder = folder
        self._what = what
        self._loop = asyncio.get_running_loop()
        self._changed: asyncio.Future[None] = self._loop.create_future()
        self._ticket = Ticket("")
        self._toucher: asyncio.TimerHandle | None = None

    async def __aenter__(self) -> Self:
        hold = self._hold
        with self._explaining_faults(), ExitStack() as on_failure:
            status = self._folder.stat()
            folder = _real_path(self._folder, status.st_dev, status.st_ino)
            key = hashlib.sha256(self._what.encode(errors="backslashreplace")).hexdigest()[:24]
            self._queue = os.path.join(folder, key)
            within = self._turns_around()
            is_public = bool(status.st_mode & stat.S_IWOTH)
            guard = _open(os.path.join(folder, "guard"), 0o666 if is_public else None)
            try:
                # Under the guard, so that no ticket appears ahead of one that has already looked.
                await _lock(guard)
                self._ahead = paths_in(self._queue)
                self._ticket = Ticket(path := new_path(self._queue, self._ahead))
                self._descriptor = _create(path, 0o644 if is_public else None)
                on_failure.callback(self._leave)
                await _lock(self._descriptor)
                self._say(what=hold.mask(self._what), who=hold.holder, since=time.time(), within=within)
            finally:
                os.close(guard)
            on_failure.pop_all()
        _own[path] = self
        if is_public:
            self._touch()
        return self

    async def __aexit__(self, *_: object) -> None:
        self._leave()

    async def take(
        self,
        among: Sequence[str] = ("",),
        count: int = 1,
        *,
        wait: float | None = None,
        usable: Callable[[list[str]], Awaitable[Sequence[str]]] | None = None,
        unusable: str = "",
    ) -> Sequence[str]:
        """Wait for `count` of the things named in `among`, and give their names. By default there is one thing.

        After `wait` seconds it raises ActionError. `usable` picks, best first, those of the free things that
        can be used now. While they are too few it is asked again every two seconds, and `unusable` says why.
        """
        if not 0 < count <= len(set(among)):
            raise ActionError(
                phrase(
                    "Cannot take {count} of {what}, with {count2} to choose from",
                    count=count,
                    what=self._what,
                    count2=len(set(among)),
                )
            )
        deadline = math.inf if wait is None else self._loop.time() + wait
        with self._explaining_faults():
            self._say(among=list(among), count_wanted=count)
            ahead = self._ahead
            while True:
                free, watched = self._look(ahead)
                # Waiters far back look less often, or a long queue would keep the machine busy.
                reason, pause = "", 0.25 * (1 + len(ahead))
                if len(free) >= count and usable:
                    free, reason, pause = list(await usable(free)), unusable or self._what, _UNUSABLE_SECONDS
                if len(free) >= count:
                    return self._keep(free[:count])
                if not (reason := reason or self._who_has_it(ahead)):
                    continue
                self._refuse_circle()
                if (left := deadline - self._loop.time()) <= 0:
                    raise ActionError(
                        phrase("Gave up after {wait:g} s: {reason}", wait=wait, reason=reason)
                        if wait
                        else phrase("Gave up at once: {reason}", reason=reason)
                    )
                self._hold.waiting(reason)
                await self._next_change(watched, min(pause, left))
                ahead = [path for path in paths_in(self._queue) if path < self._ticket.path]

    @contextmanager
    def _explaining_faults(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise ActionError(
                phrase(
                    "Cannot take {what} in {folder}: {reason}",
                    what=self._what,
                    folder=self._folder,
                    reason=error.strerror,
                )
            ) from error

    def _turns_around(self) -> list[str]:
        try:
            paths = [str(path) for path in json.loads(self._hold.environment.get(TURNS_VARIABLE, "[]"))]
        except (ValueError, TypeError):
            raise ActionError(
                phrase(
                    "The variable {turns_variable} is not as fst sets it. Unset it",
                    turns_variable=TURNS_VARIABLE,
                )
            ) from None
        for path in paths:
            if queue_of(path) == self._queue and (outer := _current(path)):
                raise ActionError(
                    phrase(
                        "Cannot take {what} again: this runs inside the hold of {who}. Keep only one of the two",
                        what=self._what,
                        who=outer.who,
                    )
                )
        return paths

    def _say(self, **fields: Any) -> None:
        line = json.dumps(with_phrases_noted(fields)).encode() + b"\n"
        while line:
            line = line[os.write(self._descriptor, line) :]
        self._ticket = self._ticket._replace(**fields)
        self._tell_change()

    def _tell_change(self) -> None:
        self._changed.set_result(None)
        self._changed = self._loop.create_future()

    def _touch(self) -> None:
        with suppress(OSError):
            os.utime(self._ticket.path)
        self._toucher = self._loop.call_later(_TOUCH_SECONDS, self._touch)

    def _keep(self, names: list[str]) -> list[str]:
        self._say(taken=names)
        self._hold.set_variables({TURNS_VARIABLE: json.dumps([*self._ticket.within, self._ticket.path])})
        self._hold.pass_on(self._descriptor)
        return names

    def _leave(self) -> None:
        _own.pop(self._ticket.path, None)
        if self._toucher:
            self._toucher.cancel()
        os.close(self._descriptor)
        # A program that is left in the background still has the descriptor, so closing is not enough.
        with suppress(OSError):
            os.unlink(self._ticket.path)
        self._tell_change()

    def _look(self, ahead: list[str]) -> tuple[list[str], list[Ticket]]:
        """What the tickets ahead leave to this one, and those of them whose next change may matter."""
        wanted = list(dict.fromkeys(self._ticket.among or ()))
        free, watched = wanted, []
        for path in reversed(ahead):
            if (ticket := _current(path)) is None:
                with suppress(OSError):
                    os.unlink(path)
            elif ticket.taken is None and len(ticket.leaves(wanted)) < self._ticket.count_wanted:
                return [], [ticket]
            elif ticket.leaves(wanted) != wanted:
                watched.append(ticket)
                free = ticket.leaves(free)
        return free, watched

    def _who_has_it(self, ahead: list[str]) -> str:
        """Empty if all have gone meanwhile."""
        wanted = rest = list(self._ticket.among or ())
        holders, first = [], ""
        for ticket in filter(None, map(_current, ahead)):
            if ticket.leaves(wanted) != wanted:
                holders += [ticket.who] if ticket.taken else []
                first = first or ticket.who
                if not (rest := ticket.leaves(rest)):
                    break
        more = (
            phrase("; and {count} more", count=unnamed)
            if (unnamed := len(holders) - _HOLDERS_NAMED) > 0
            else ""
        )
        if holders:
            return phrase(
                "{what}, held by {holders}{more}",
                what=self._what,
                holders=clauses(holders[:_HOLDERS_NAMED]),
                more=more,
            )
        return first and phrase("{what}, behind {who}", what=self._what, who=first)

    def _refuse_circle(self) -> None:
        if others := circle_closed_by(self._ticket):
            waits = clauses(
                phrase("{who} waits for {what}", who=other.who, what=other.what)
                for other in others[:_HOLDERS_NAMED]
            )
            raise ActionError(
                phrase(
                    "Cannot wait for {what}: its holder waits for what is held here ({waits}). {order_hint}",
                    what=self._what,
                    waits=waits,
                    order_hint=_ORDER_HINT,
                )
            )

    async def _next_change(self, watched: list[Ticket], seconds: float) -> None:
        end = self._loop.time() + seconds
        while (
            all(_current(ticket.path) == ticket for ticket in watched)
            and (left := end - self._loop.time()) > 0
        ):
            turns = (_own.get(ticket.path) for ticket in watched)
            told = [turn._changed for turn in turns if turn and turn._loop is self._loop]
            pause = left if len(told) == len(watched) else min(left, _POLL_SECONDS)
            await asyncio.wait([self._changed, *told], timeout=pause, return_when=asyncio.FIRST_COMPLETED)


def _current(path: str) -> Ticket | None:
    return turn._ticket if (turn := _own.get(path)) else read_ticket(path)


@lru_cache(maxsize=16)
def _real_path(folder: Path, *identity: int) -> str:
    """Processes know each other's tickets by path, so all must spell it alike."""
    return os.path.realpath(folder)


def _open(path: str, public_mode: int | None) -> int:
    try:
        # In a folder like /tmp, Linux refuses O_CREAT for another user's file.
        return os.open(path, os.O_RDWR | getattr(os, "O_NOFOLLOW", 0))
    except FileNotFoundError:
        return _create(path, public_mode)


def _create(path: str, public_mode: int | None) -> int:
    descriptor = open_shared(Path(path))
    if public_mode and sys.platform != "win32":
        with suppress(OSError):
            os.fchmod(descriptor, public_mode)
    return descriptor


async def _lock(descriptor: int) -> None:
    """Others have it only for an instant."""
    while not lock_file(descriptor, shared=False):
        await asyncio.sleep(0.001)
