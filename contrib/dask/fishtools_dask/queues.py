"""Coordinators and workers talk through queues on the scheduler, so neither needs to reach the other.

Each coordinator reads one queue, and each of its workers another. They call the scheduler's handlers behind
distributed.Queue, since that class would need a client on every worker.
"""

import asyncio
from contextlib import suppress
from typing import Any

_PATIENCE = 2


async def drop_queue(client: Any, name: str) -> None:
    """What nobody fetched goes, and the scheduler stops waiting on behalf of a reader that has left."""
    with suppress(OSError, KeyError):
        async with asyncio.timeout(_PATIENCE):
            await client.scheduler.queue_get(name=name, batch=True)
            await client.scheduler.queue_put(name=name, data=None)
        if client.scheduler_comm:
            client.scheduler_comm.send({"op": "queue_release", "name": name})
