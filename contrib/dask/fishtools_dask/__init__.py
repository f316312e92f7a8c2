"""Dask: runs steps on the workers of a dask.distributed cluster."""

import asyncio
import importlib
from collections.abc import AsyncIterator

from fishtools_sdk import Executor, Plugin, Scope, __version__

from .settings import Placement, Settings

plugin = Plugin(
    "dask",
    version=__version__,
    description="Run steps on a Dask cluster, with runOn: dask.cluster.",
    config=Settings,
)


# Its own `timeout` setting ends a start sooner. A dispose waits for those of the workers' services.
@plugin.provides("dask.cluster", start_timeout=660, dispose_timeout=60)
async def cluster(config: Settings, scope: Scope) -> AsyncIterator[Executor[Placement]]:
    """The workers of a Dask scheduler, or of a local cluster."""
    # Importing Dask takes long enough to hold up other steps.
    await asyncio.to_thread(importlib.import_module, "distributed")
    from .connecting import connected
    from .coordinator import Cluster

    async with connected(config) as client, Cluster(client, config, scope.fail) as executor:
        yield executor
