"""One request that came over the control channel, and how it is served."""

from __future__ import annotations

import asyncio
import json
import os
import socket
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from typing import Any

from fishtools_sdk._phrase_json import with_phrases_noted

from ..cancellation import Waker
from ..dialing import encoded
from ..errors import Refused, refusal

_LONGEST_MESSAGE = 16 * 2**20
_MOST_DESCRIPTORS = 253


class ChannelRequest:
    """`message` is the first that the caller sent. `descriptors` are closed after the handler, unless it takes them."""

    def __init__(self, connection: socket.socket) -> None:
        connection.setblocking(False)
        self.socket = connection
        self.message: dict[str, Any] = {}
        self.descriptors: list[int] = []
        self._unread = bytearray()

    async def send(self, message: Mapping[str, Any]) -> None:
        """Raises OSError if the caller has gone."""
        await asyncio.get_running_loop().sock_sendall(self.socket, encoded(with_phrases_noted(message)))

    async def receive(self) -> dict[str, Any] | None:
        """The caller's next message, or None once it has gone."""
        searched = 0
        while (end := self._unread.find(b"\n", searched)) < 0:
            if (searched := len(self._unread)) > _LONGEST_MESSAGE:
                raise refusal("channel.too-long", "A request to a running fst can have at most 16 MiB")
            if not (chunk := await self._read()):
                return None
            self._unread += chunk
        line, self._unread = self._unread[:end], self._unread[end + 1 :]
        with suppress(ValueError):
            if type(message := json.loads(line)) is dict:
                return message
        raise refusal("channel.not-request", "A request to a running fst must be a JSON object")

    async def _read(self) -> bytes:
        loop = asyncio.get_running_loop()
        while True:
            try:
                chunk, descriptors, _, _ = socket.recv_fds(self.socket, 2**16, _MOST_DESCRIPTORS)
            except ConnectionError:
                return b""
            except BlockingIOError:
                readable, number = Waker(), self.socket.fileno()
                loop.add_reader(number, readable)
                try:
                    await readable.future
                finally:
                    loop.remove_reader(number)
            else:
                for descriptor in descriptors:
                    os.set_inheritable(descriptor, False)
                self.descriptors += descriptors
                return chunk


async def serve(
    connection: socket.socket, handlers: Mapping[str, Callable[[ChannelRequest], Awaitable[None]]]
) -> None:
    """A refusal is sent as `refused`, with the code, message and hint of each problem."""
    request = ChannelRequest(connection)
    try:
        if (message := await request.receive()) is not None:
            request.message, kind = message, str(message.get("kind"))
            if kind not in handlers:
                raise refusal("channel.unknown-kind", 'That process takes no "{kind}" request', kind=kind)
            await handlers[kind](request)
    except Refused as refused:
        problems = [[each.code, each.message, each.hint, each.path] for each in refused.problems]
        with suppress(OSError):
            await request.send({"refused": problems})
    except ConnectionError:
        pass
    finally:
        while request.descriptors:
            os.close(request.descriptors.pop())
