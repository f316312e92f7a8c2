"""`logs.maxStepOutput`: of each call's output, the record keeps the start and the end."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Iterator
from itertools import groupby

from attrs import evolve

from fishtools_sdk.files import size_text
from fishtools_sdk.words import phrase

from ..events import CallId, Logged
from ..values import to_utf8

# A cut moves on to a line's end, if one is this near. Half of a secret that is learnt later could not be masked.
_LINE_END = re.compile(rb"[^\r\n]{0,4096}(?:\r\n|[\r\n])")
_LONGEST_LINE = 4096


class CappedOutput:
    """One call's chunks. The first half of the cap is logged at once, and the last half waits for the call's end."""

    def __init__(self, call: CallId | None, cap: int) -> None:
        self._call = call
        self._half = self._room = cap // 2
        self._is_full = False
        self._tail: deque[tuple[Logged, bytes]] = deque()
        self._tail_size = self._left_out = 0

    def take(self, chunk: Logged) -> Iterator[Logged]:
        """What is logged now."""
        data = to_utf8(chunk.message)
        if not self._is_full:
            line_end = _LINE_END.match(data, max(self._room - 1, 0)) if len(data) >= self._room else None
            if not line_end and len(data) < self._room + _LONGEST_LINE:
                self._room -= len(data)
                yield chunk
                return
            head = data[: line_end.end() if line_end else max(self._room, 0)].decode(errors="ignore")
            data, self._is_full = data[len(head.encode()) :], True
            if head:
                yield evolve(chunk, message=head)
            later = phrase(
                "The output has used half of logs.maxStepOutput. Its end is logged when the step ends."
            )
            yield Logged(later, self._call, level="warning")
        self._tail.append((evolve(chunk, message=""), data))
        self._tail_size += len(data)
        while self._tail_size - len(self._tail[0][1]) > self._half:
            dropped = len(self._tail.popleft()[1])
            self._tail_size -= dropped
            self._left_out += dropped

    def end(self) -> Iterator[Logged]:
        excess = self._tail_size - self._half
        for _, group in groupby(self._tail, lambda held: held[0].stream):
            chunks, pieces = zip(*group, strict=True)
            data = b"".join(pieces)
            if excess > 0:
                line_end = _LINE_END.match(data, excess - 1)
                start = line_end.end() if line_end else excess
                yield self._gap(self._left_out + start)
                data, excess = data[start:], 0
            if data:
                masked = ["message"] if any(chunk.masked for chunk in chunks) else None
                yield evolve(chunks[0], message=data.decode(errors="ignore"), masked=masked)
        self._tail.clear()
        self._tail_size = self._left_out = 0

    def _gap(self, count: int) -> Logged:
        return Logged(
            phrase("{size} of output is left out here.", size=size_text(count)), self._call, level="warning"
        )
