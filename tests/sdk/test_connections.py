import asyncio

import pytest

from fishtools_sdk.connections import Connections

pytestmark = pytest.mark.anyio


class Network:
    def __init__(self):
        self.opened, self.closed, self.dead = [], [], set()
        self.answer = asyncio.Event()
        self.connections = Connections(self.connect, self.close, lambda link: link not in self.dead)

    async def connect(self, name):
        self.opened.append(link := f"{name}{len(self.opened)}")
        await self.answer.wait()
        if link in self.dead:
            raise ConnectionError(link)
        return link

    async def close(self, link):
        self.closed.append(link)
        if link.startswith("stuck"):
            raise OSError(link)


async def test_callers_share_one_attempt_that_outlives_a_cancelled_one():
    network = Network()
    first, *others = [asyncio.create_task(network.connections.get("a")) for _ in range(3)]
    await asyncio.sleep(0.01)
    first.cancel()
    network.answer.set()
    assert await asyncio.gather(*others) == ["a0", "a0"]
    assert network.opened == ["a0"]


async def test_a_failure_is_not_remembered_and_a_dead_connection_is_replaced():
    network = Network()
    network.answer.set()
    network.dead.add("a0")
    with pytest.raises(ConnectionError):
        await network.connections.get("a")
    assert await network.connections.get("a") == "a1"
    network.dead.add("a1")
    assert await network.connections.get("a") == "a2"
    assert network.closed == ["a1"]


async def test_closing_ends_attempts_and_goes_past_errors():
    network = Network()
    network.answer.set()
    await network.connections.get("stuck")
    await network.connections.get("b")
    network.answer.clear()
    waiter = asyncio.create_task(network.connections.get("slow"))
    await asyncio.sleep(0.01)
    with pytest.raises(OSError, match="stuck"):
        await network.connections.aclose()
    assert network.closed == ["stuck0", "b1"]
    await asyncio.wait([waiter], timeout=5)
    assert waiter.cancelled()
