from pathlib import Path
from typing import Annotated, Literal

import attrs

from fishtools_sdk import Schema, Secret


@attrs.frozen
class Connection:
    """One database. What is left out comes from `url`, then from PGHOST and its kin, as for psql.

    Attributes:
        url: A postgresql:// URL or a libpq connection string.
        host: The server's name or address, or the folder of its socket.
        port: The server's port.
        database: The database's name.
        user: The role to log in as.
        password: The role's password.
        sslmode: How far to insist on TLS. With `ca_file` the default is verify-full, else prefer.
        ca_file: The certificate authority that signed the server's certificate.
        pool_size: The most connections for calls outside transactions. Each run's transaction adds one.
        connect_timeout: The seconds to wait for the server.
    """

    url: Secret | None = None
    host: str | None = None
    port: Annotated[int, Schema(minimum=1, maximum=65535)] | None = None
    database: str | None = None
    user: str | None = None
    password: Secret | None = None
    sslmode: Literal["disable", "allow", "prefer", "require", "verify-ca", "verify-full"] | None = None
    ca_file: Path | None = None
    pool_size: Annotated[int, Schema(minimum=1)] = 8
    connect_timeout: Annotated[int, Schema(minimum=2)] = 10


@attrs.frozen
class Settings:
    """The databases that steps can name.

    Attributes:
        connections: Databases by name. Steps use "default" unless they name another.
    """

    connections: dict[str, Connection] = attrs.Factory(dict)
