"""The control channel, over real sockets."""

import os
from contextlib import closing

import anyio.to_thread
import pytest

from fishtools.dialing import Line
from fishtools.runtime.channel import ControlChannel

pytestmark = pytest.mark.anyio


@pytest.fixture
async def channel():
    channel = ControlChannel()
    yield channel
    await channel.close()


async def exchange(channel, message, descriptors=()):
    name = channel.open()

    def call():
        with closing(Line(name, 30)) as line:
            line.send(message, descriptors)
            return list(iter(line.receive, None))

    return await anyio.to_thread.run_sync(call)


async def test_request_reaches_its_handler_with_its_descriptors_which_are_then_closed(channel):
    async def greet(request):
        os.write(request.descriptors[0], request.message["text"][-5:].encode())
        await request.send({"length": len(request.message["text"])})

    channel.handlers["greet"] = greet
    reader, writer = os.pipe()
    replies = await exchange(channel, {"kind": "greet", "text": "x" * 10**6 + "hello"}, [writer])
    os.close(writer)
    with open(reader) as pipe:
        assert (replies, pipe.read()) == ([{"length": 10**6 + 5}], "hello")


async def test_request_of_an_unknown_kind_is_refused(channel):
    [reply] = await exchange(channel, {"kind": "dance"})
    assert reply["refused"][0][:2] == ["channel.unknown-kind", 'That process takes no "dance" request']


async def test_closed_channel_cannot_be_dialled(channel):
    name = channel.open()
    await channel.close()
    with pytest.raises(ConnectionRefusedError):
        Line(name)
