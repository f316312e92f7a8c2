from pathlib import Path
from typing import Annotated, TypedDict

import attrs

from fishtools_sdk import Schema

Amounts = dict[str, Annotated[float, Schema(minimum=0)]]


@attrs.frozen
class Tls:
    """The files for a scheduler that asks for TLS.

    Attributes:
        ca_file: The certificate of the authority that signed the scheduler's.
        cert: This client's certificate.
        key: Its private key, unless that is in `cert`.
    """

    ca_file: Path
    cert: Path
    key: Path | None = None


@attrs.frozen
class Local:
    """The cluster that is started on this machine when there is no address.

    Attributes:
        workers: How many calls run at once, each in a process of its own. By default, one for each core.
        resources: What each worker offers to steps that ask for resources.
    """

    workers: Annotated[int, Schema(minimum=1, maximum=1024)] | None = None
    resources: Amounts = attrs.Factory(dict)


@attrs.frozen
class Settings:
    """Which cluster to use.

    Attributes:
        address: The scheduler, as in tcp://head:8786 or tls://head:8786. Without it, a local cluster is started.
        timeout: The seconds to wait for the scheduler, and for a scheduler or worker that has fallen silent.
        worker_timeout: The seconds that a call waits while the cluster has no worker that could take it.
    """

    address: Annotated[str, Schema(minLength=1)] | None = None
    tls: Tls | None = None
    timeout: Annotated[float, Schema(minimum=1, maximum=600)] = 20
    worker_timeout: Annotated[float, Schema(minimum=0)] = 120
    local: Local = attrs.Factory(Local)


class Placement(TypedDict, total=False):
    """What a step asks of a worker.

    Attributes:
        resources: The amounts that each call holds, such as {GPU: 1}, of what workers offer with --resources.
    """

    resources: Amounts
