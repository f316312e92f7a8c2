"""The control channel of this process, by which its user's other processes send it requests."""

from __future__ import annotations

import asyncio
import os
import socket
import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress
from contextvars import Context
from typing import TYPE_CHECKING

from ..dialing import address_of, is_own_user

if TYPE_CHECKING:
    from .requests import ChannelRequest


class ControlChannel:
    """`handlers` serve the requests, by their `kind`."""

    def __init__(self) -> None:
        self.handlers: dict[str, Callable[[ChannelRequest], Awaitable[None]]] = {}
        self._name = f"fishtools-{os.urandom(12).hex()}"
        self._listener: socket.socket | None = None
        self._serving: set[asyncio.Task[None]] = set()

    def open(self) -> str | None:
        """The name to dial, or None where there can be no channel: on Windows, or in a sandbox without sockets."""
        if self._listener is None and sys.platform != "win32":
            with suppress(OSError):
                listener = socket.socket(socket.AF_UNIX)
                listener.bind(address_of(self._name))
                if sys.platform != "linux":
                    os.chmod(address_of(self._name), 0o600)
                listener.listen()
                listener.setblocking(False)
                asyncio.get_running_loop().add_reader(listener.fileno(), self._accept, listener)
                self._listener = listener
        return self._name if self._listener else None

    def _accept(self, listener: socket.socket) -> None:
        from .requests import serve

        with suppress(OSError):
            connection, _ = listener.accept()
            if not is_own_user(connection):
                return connection.close()
            task = asyncio.create_task(serve(connection, self.handlers), context=Context())
            self._serving.add(task)
            task.add_done_callback(self._serving.discard)
            task.add_done_callback(lambda _: connection.close())

    async def close(self) -> None:
        """Requests that are still being served are cancelled."""
        if listener := self._listener:
            self._listener = None
            asyncio.get_running_loop().remove_reader(listener.fileno())
            listener.close()
            if sys.platform != "linux":
                with suppress(OSError):
                    os.unlink(address_of(self._name))
        if self._serving:
            for task in self._serving:
                task.cancel()
            await asyncio.wait(self._serving, timeout=1)
