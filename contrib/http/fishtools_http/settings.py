from pathlib import Path
from typing import Annotated

import attrs

from fishtools_sdk import Schema, Secret


@attrs.frozen
class Connection:
    """One HTTP service, or a way to reach any.

    Attributes:
        base_url: What a relative `url` is added to. With it set, steps can name no other host.
        token: Sent as "Authorization: Bearer".
        user: The user, for basic authentication.
        password: The password, for basic authentication.
        headers: Sent with every request.
        secret_headers: The same, for values to keep secret, such as an API key.
        ca_file: Trust this certificate authority alone.
        verify: Whether to check the server's certificate.
        client_cert: A PEM certificate to present, with its key unless `client_key` names that.
        client_key: The client certificate's key, not encrypted.
        proxy: An HTTP or SOCKS 5 proxy's URL. By default HTTP_PROXY, HTTPS_PROXY, ALL_PROXY and NO_PROXY decide.
        timeout: The seconds to wait for a connection, and for each part of an answer.
    """

    base_url: str | None = None
    token: Secret | None = None
    user: str | None = None
    password: Secret | None = None
    headers: dict[str, str] = attrs.Factory(dict)
    secret_headers: dict[str, Secret] = attrs.Factory(dict)
    ca_file: Path | None = None
    verify: bool = True
    client_cert: Path | None = None
    client_key: Path | None = None
    proxy: Secret | None = None
    timeout: Annotated[float, Schema(exclusiveMinimum=0)] = 30


@attrs.frozen
class Settings:
    """The services that steps can name.

    Attributes:
        connections: Services by name. "default" works without an entry, for any full URL.
    """

    connections: dict[str, Connection] = attrs.Factory(dict)
