"""A run's children on Linux: each leads its own session and carries a mark."""

from __future__ import annotations

import asyncio
import os
import subprocess
from contextlib import ExitStack, suppress
from typing import IO, TYPE_CHECKING

from ..cancellation import Grace
from ..forks import is_starting_program
from .exits import exit_of
from .launch import Launch
from .marks import marks_for_a_run, start_marked
from .output import STREAMS, Output
from .pipes import PipeReader, PipeWriter, open_pipe
from .tree import ProcessTree, group_exists
from .watcher import Watcher

if TYPE_CHECKING:
    from .census import Census, Process
    from .leftovers import Leftover

# How long to keep killing. What is left by then is stuck in the kernel, or is another user's.
_KILL_SECONDS = 1.0
# How much of the grace period a process gets to answer INT, before it is sent TERM.
_INTERRUPT_SHARE = 0.8
_CENSUS_INTERVAL = 0.02
_GROUP_CHECK_INTERVAL = 1.0

Redirect = int | IO[bytes]


def _spawn(
    launch: Launch, mark: int | None, stdin: Redirect, stdout: Redirect, stderr: Redirect
) -> subprocess.Popen[bytes]:
    def start(env: dict[str, str]) -> subprocess.Popen[bytes]:
        # A new session has no terminal unless it adopts one, so a password prompt fails where it would have hung.
        return subprocess.Popen(
            launch.argv,
            cwd=launch.cwd,
            env=env,
            stdin=stdin,
            stdout=stdout,
            stderr=stderr,
            start_new_session=True,
            pass_fds=launch.inherited,
            preexec_fn=launch.loan.terminal.adopt if launch.loan and launch.loan.terminal else None,
        )

    token = is_starting_program.set(True)
    try:
        return start_marked(start, launch.env, mark)
    finally:
        is_starting_program.reset(token)


def start_detached(launch: Launch, stdin: Redirect, log: IO[bytes]) -> subprocess.Popen[bytes]:
    return _spawn(launch, None, stdin, log, log)


class PosixChild:
    def __init__(self, launch: Launch, mark: int, output: Output) -> None:
        with ExitStack() as theirs, ExitStack() as ours:

            def pipe(our_end: int) -> tuple[int, int]:
                ends = open_pipe()
                ours.callback(os.close, ends[our_end])
                theirs.callback(os.close, ends[1 - our_end])
                return ends

            stdin = pipe(our_end=1) if launch.stdin else None
            given = launch.loan.stdin if launch.loan else stdin[0] if stdin else subprocess.DEVNULL
            if terminal := launch.loan and launch.loan.terminal:
                sources, sinks = [os.dup(terminal.own_end)], [terminal.program_end] * 2
                ours.callback(os.close, sources[0])
                theirs.callback(terminal.close_program_end)
                output.end(STREAMS[1])
            else:
                stdout, stderr = pipe(our_end=0), pipe(our_end=0)
                sources, sinks = [stdout[0], stderr[0]], [stdout[1], stderr[1]]
            process = _spawn(launch, mark, given, *sinks)
            ours.pop_all()
        self.mark = mark
        self.pid = process.pid
        self.output = output
        self.exited = exit_of(process)
        self._readers = [
            PipeReader(end, stream, output) for end, stream in zip(sources, STREAMS, strict=False)
        ]
        self._writer = PipeWriter(stdin[1], launch.stdin) if stdin else None

    def drain(self) -> None:
        for reader in self._readers:
            reader.drain()

    def close_input(self) -> None:
        if self._writer:
            self._writer.close()

    def close_output(self) -> None:
        for reader in self._readers:
            reader.close()


class PosixChildren:
    def __init__(self, grace: Grace) -> None:
        self._loop = asyncio.get_running_loop()
        self._grace = grace
        self._marks = marks_for_a_run()
        # Each call's path and leader, in the order of their marks.
        self._calls: list[tuple[str, int]] = []
        self._watcher = Watcher(self._marks, grace.seconds)
        # Leaders of the groups that may have members: running calls, and those that left something behind.
        self._running: set[int] = set()
        self._left_behind: set[int] = set()
        self._group_check: asyncio.TimerHandle | None = None
        self._next_census: asyncio.Future[Census] | None = None
        self._rest_until = 0.0

    def start(self, launch: Launch, output: Output, call_path: str) -> PosixChild:
        child = PosixChild(launch, self._marks[len(self._calls)], output)
        self._calls.append((call_path, child.pid))
        self._running.add(child.pid)
        self._watcher.note_groups(self._running, self._left_behind)
        return child

    def release(self, child: PosixChild) -> None:
        """The call is over. Whatever it left running now belongs to the run."""
        child.close_input()
        self._running.discard(child.pid)
        if group_exists(child.pid):
            self._left_behind.add(child.pid)
            self._check_groups_later()
        self._watcher.note_groups(self._running, self._left_behind)

    def _check_groups_later(self) -> None:
        if self._left_behind and not self._group_check:
            self._group_check = self._loop.call_later(_GROUP_CHECK_INTERVAL, self._forget_empty_groups)

    def _forget_empty_groups(self) -> None:
        # In a long run, an empty group's number would come round to a stranger.
        self._left_behind = set(filter(group_exists, self._left_behind))
        self._watcher.note_groups(self._running, self._left_behind)
        self._group_check = None
        self._check_groups_later()

    async def end(self, child: PosixChild, interrupt: bool) -> None:
        await self._end(ProcessTree(range(child.mark, child.mark + 1), [child.pid]), interrupt)

    async def close(self, interrupt: bool) -> list[Leftover]:
        found: list[Process] = []
        if not self._watcher.sees_only_strangers:
            found = await self._end(ProcessTree(self._marks, self._running | self._left_behind), interrupt)
        if self._group_check:
            self._group_check.cancel()
        self._watcher.dismiss()
        return self._with_their_calls(found) if found else []

    def _with_their_calls(self, found: list[Process]) -> list[Leftover]:
        from .leftovers import Leftover

        paths = {leader: path for path, leader in self._calls}
        for process in found:
            for mark in filter(self._marks.__contains__, process.marks):
                paths[process.pid] = self._calls[self._marks.index(mark)][0]
        leftovers = []
        for process in found:
            relatives = (process.pid, process.session, process.parent)
            path = paths[process.pid] = next((paths[pid] for pid in relatives if pid in paths), "?")
            leftovers.append(Leftover(process.pid, process.name, path))
        return leftovers

    async def _end(self, tree: ProcessTree, interrupt: bool) -> list[Process]:
        """Returns the processes that were alive."""
        is_alive, found = tree.refresh(await self._census()), tree.members
        if is_alive:
            await self._stop(tree, interrupt)
        # As a container's first process, fst inherits its children's orphans.
        for zombie in tree.zombies:
            if zombie.parent == os.getpid() and zombie.pid not in self._running:
                with suppress(ChildProcessError):
                    os.waitpid(zombie.pid, os.WNOHANG)
        return found

    async def _stop(self, tree: ProcessTree, interrupt: bool) -> None:
        began = self._loop.time()
        deadline = began + self._grace.seconds
        if interrupt:
            tree.interrupt()
            patience = began + self._grace.seconds * _INTERRUPT_SHARE
            while tree.is_handling_interrupt and self._loop.time() < patience and not self._grace.over.done():
                if not tree.refresh(await self._census()):
                    return
        tree.terminate()
        if not tree.refresh(await self._census()):
            return
        # The second TERM is for a process that left its group between the census and the signal.
        tree.terminate()
        while self._loop.time() < deadline and not self._grace.over.done():
            if not tree.refresh(await self._census()):
                return
        deadline = self._loop.time() + _KILL_SECONDS
        while self._loop.time() < deadline:
            tree.kill()
            if not tree.refresh(await self._census()):
                return

    async def _census(self) -> Census:
        """A census taken after this call. All the trees that are being ended share it."""
        if self._next_census is None:
            self._next_census = self._loop.create_future()
            self._loop.call_at(self._rest_until, self._take_census, self._next_census)
        return await asyncio.shield(self._next_census)

    def _take_census(self, census: asyncio.Future[Census]) -> None:
        self._next_census = None
        began = self._loop.time()
        try:
            census.set_result(self._watcher.census())
        except OSError as error:
            census.set_exception(error)
        now = self._loop.time()
        self._rest_until = now + max(_CENSUS_INTERVAL, now - began)
