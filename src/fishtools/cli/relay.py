"""The process between descriptors 1 and 2 and the thread that masks them. It imports little, to start quickly.

That thread cannot read while a C library writes with the GIL held, so the relay keeps what does not fit. When fst has
ended, in whatever way, the relay masks and shows the rest itself: a crash's last words, and what plugins' processes
go on writing, which a pipe without a reader would kill.
"""

from __future__ import annotations

import os
import select
import signal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

_CHUNK = 2**16
# For so long fst may leave its pipe full before it counts as stuck.
_STUCK_MILLISECONDS = 200
_MOST_KEPT = 256 * 2**20
_MOST_SECRETS = 100_000
# What fst's marks in the pipe are made of: control codes, which are never shown.
MARK_BYTES = bytes([1, *range(0x0E, 0x1B)])
# The first byte of each line from fst. JSON follows.
SECRET, UNSHOWN, HIDING = b"s", b"u", b"h"


class _Notes:
    """What fst has told the relay, still in JSON."""

    def __init__(self) -> None:
        self.secrets: dict[bytes, None] = {}
        self.latest = {UNSHOWN: b'""', HIDING: b"false"}
        self._line = b""

    def take(self, chunk: bytes) -> None:
        *lines, self._line = (self._line + chunk).split(b"\n")
        for line in lines:
            if (kind := line[:1]) == SECRET:
                self.secrets.pop(line[1:], None)
                self.secrets[line[1:]] = None
            else:
                self.latest[kind] = line[1:]
        if len(self.secrets) > 2 * _MOST_SECRETS:
            self.secrets = dict.fromkeys(list(self.secrets)[-_MOST_SECRETS:])


def _ready(readable: list[int], writable: list[int], milliseconds: int | None) -> list[int]:
    poll = select.poll()
    for descriptors, event in ((readable, select.POLLIN), (writable, select.POLLOUT)):
        for descriptor in descriptors:
            poll.register(descriptor, event)
    return [descriptor for descriptor, _ in poll.poll(milliseconds)]


def _pass_to_fst(source: int, onward: int, notes: _Notes) -> bytearray:
    """Until fst closes standard input. Returns what it has not been given."""
    kept, sources, is_stuck = bytearray(), [source], False
    os.set_blocking(onward, False)
    while True:
        # If it is fst's reader who is slow, the writers are to wait for it.
        has_room = not kept or (is_stuck and len(kept) < _MOST_KEPT and _ready([], [2], 0))
        ready = _ready(
            [0, *sources] if has_room else [0],
            [onward] if kept else [],
            _STUCK_MILLISECONDS if kept else None,
        )
        is_stuck = not ready or (is_stuck and onward not in ready)
        if 0 in ready:
            if not (chunk := os.read(0, _CHUNK)):
                return kept
            notes.take(chunk)
        if onward in ready:
            del kept[: os.write(onward, kept[:_CHUNK])]
        if source in ready:
            kept += (chunk := os.read(source, _CHUNK))
            sources = sources if chunk else []


def _masking(notes: _Notes) -> Callable[[bytes, bool], bytes]:
    """Only secrets are worth the imports, which would make a crash's last words come well after the exit."""
    if notes.latest[HIDING] == b"true":
        return lambda chunk, last: b""
    if not notes.secrets:
        return lambda chunk, last: chunk
    import codecs
    import json

    from ..records.masking import Masker, StreamMasker
    from ..records.text import harmless

    secrets = Masker()
    secrets.add([json.loads(secret) for secret in notes.secrets])
    masker, decoder = StreamMasker(secrets), codecs.getincrementaldecoder("utf-8")("replace")
    return lambda chunk, last: harmless(masker.feed(decoder.decode(chunk, last), last=last)[0]).encode()


def _show(chunk: bytes, source: int, mask: Callable[[bytes, bool], bytes]) -> None:
    while True:
        rest = mask(chunk, not chunk)
        try:
            while rest:
                rest = rest[os.write(2, rest) :]
        except BrokenPipeError:
            # The writers are to learn that the reader has left, as they would without the relay.
            return
        except OSError:
            pass
        if not chunk:
            return
        chunk = os.read(source, _CHUNK)


def main(source: int, onward: int, unread: int) -> None:
    """`onward` and `unread` are the two ends of the pipe that fst reads."""
    # It ends when its writers have, and they may have something to say on these.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    kept = _pass_to_fst(source, onward, notes := _Notes())
    os.close(onward)
    with open(unread, "rb") as rest:
        left = bytes.fromhex(notes.latest[UNSHOWN].decode().strip('"')) + rest.read() + kept
    if first := left.translate(None, MARK_BYTES) or os.read(source, _CHUNK):
        _show(first, source, _masking(notes))
    os._exit(0)
