"""Text for people is written at once, unless it comes faster than they can read."""

import asyncio

import pytest

from fishtools.records.batching import Batching

pytestmark = pytest.mark.anyio


async def test_a_flood_is_written_whole_and_in_order_in_few_writes_and_a_lull_ends_the_batching():
    writes = []
    batching, lines = Batching(writes.append, direct_writes=64), [f"{at}\n" for at in range(5000)]
    for line in lines:
        batching.write(line)
    async with asyncio.timeout(5):
        while "".join(writes) != "".join(lines):
            await asyncio.sleep(0.01)
    assert len(writes) < 500
    await asyncio.sleep(0.2)
    batching.write("late\n")
    assert writes[-1] == "late\n"
