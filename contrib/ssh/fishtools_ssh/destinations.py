"""From a connection's name to where it leads, through the plugin's config and then ssh's."""

import getpass
import os
import re
from typing import Any, NamedTuple, cast

import asyncssh

from fishtools_sdk import ActionError, Secret
from fishtools_sdk.connections import choose

from .settings import Connection, Settings

_DESTINATION = re.compile(
    r"(?:ssh://)?(?:(?P<user>\w[\w.@\\+-]*)@)?"
    r"(?:(?P<host>\w[\w.+-]*)|\[(?P<address>[\w:.%]+)\])(?::(?P<port>\d{1,5}))?"
)
_MAX_JUMPS = 10
# With these, a server that vanished without a word is noticed within half a minute.
_KEEPALIVE = {
    "keepalive_interval": ("ServerAliveInterval", 7),
    "keepalive_count_max": ("ServerAliveCountMax", 3),
}
_NO_KEYS: Any = ([], [], [])


class Destination(NamedTuple):
    name: str
    settings: Connection
    # As user@host:port, for messages.
    address: str
    jump: str | None
    # The arguments of asyncssh.connect.
    options: dict[str, Any]


def resolve(name: str, config: Settings) -> Destination:
    """Where a name leads."""
    try:
        return _follow(name, config)
    except ActionError:
        # As a Secret, the login of a refused user:password@host is taken out of the step's input too.
        if login := re.match(r"(?s)(?:ssh://)?([^:]*:(?!\d+,).+)@", name):
            Secret(login[1])
        raise


def _follow(name: str, config: Settings) -> Destination:
    """The jump hosts are followed too, so that a loop among them is an error."""
    route = [_resolve(name, config)]
    while jump := route[-1].jump:
        names = [destination.name for destination in route]
        if jump in names or len(route) > _MAX_JUMPS:
            raise ActionError(f"The SSH jump hosts form a loop: {' -> '.join([*names, jump])}")
        route.append(_resolve(jump, config))
    return route[0]


def _resolve(name: str, config: Settings) -> Destination:
    # As in ProxyJump, "a,b" is b by way of a.
    before, _, last = ("", "", name) if name in config.connections else map(str.strip, name.rpartition(","))
    if last == "default":
        choose("ssh", config.connections, last)
    settings = config.connections.get(last, Connection())
    target = settings.host or last
    parts = _DESTINATION.fullmatch(target) or _DESTINATION.fullmatch(f"[{target}]")
    if not parts or int(parts["port"] or 0) > 65535 or (parts["address"] and target.count(":") < 2):
        # It is not quoted: people write passwords into destinations.
        raise ActionError("An SSH connection must be a name from the config, or have the form user@host:port")
    host = parts["host"] or parts["address"]
    user = settings.user or parts["user"] or ()
    port = settings.port or int(parts["port"] or 0) or ()
    where = {"host": host, "port": port, "username": user, "config": config.config_file or ()}
    _name_the_local_user()
    try:
        parsed = asyncssh.SSHClientConnectionOptions(**where, client_keys=None)
        ssh = parsed.config
        options = {
            **where,
            "password": settings.password,
            "passphrase": settings.passphrase,
            # RemoteCommand and RequestTTY are for people. They would break SFTP, and merge the streams.
            "command": None,
            "request_pty": False,
            "known_hosts": _trusted_keys(settings, ssh),
            **_identities(settings, ssh),
            **{option: ssh.get(key, default) for option, (key, default) in _KEEPALIVE.items()},
        }
    except (OSError, ValueError) as error:
        raise ActionError(f'Cannot set up the SSH connection "{name}": {error}') from None
    address = f"{parsed.username}@{parsed.host}:{parsed.port}"
    jump = before or settings.jump or cast(str | None, ssh.get("ProxyJump"))
    return Destination(name, settings, address, jump, options)


def _name_the_local_user() -> None:
    """asyncssh insists on a local name, even beside `user`. An id that `docker run --user` gave has none."""
    try:
        getpass.getuser()
    except (KeyError, OSError):
        os.environ["LOGNAME"] = "nobody"


def _existing(ssh: Any, key: str, *usual: str) -> list[str]:
    return [path for path in map(os.path.expanduser, ssh.get(key, usual)) if os.path.exists(path)]


def _trusted_keys(settings: Connection, ssh: Any) -> Any:
    """Never left to asyncssh, for which "UserKnownHostsFile none" means that any key will do."""
    if not settings.verify_host_key:
        return None
    if settings.host_key:
        try:
            return [asyncssh.import_public_key(settings.host_key.strip())], [], []
        except asyncssh.KeyImportError:
            raise ValueError('"host_key" is not a public key of the form "ssh-ed25519 AAAA..."') from None
    if settings.known_hosts:
        files = [str(settings.known_hosts)]
    else:
        files = _existing(ssh, "UserKnownHostsFile", "~/.ssh/known_hosts", "~/.ssh/known_hosts2")
        files += _existing(ssh, "GlobalKnownHostsFile", "/etc/ssh/ssh_known_hosts")
    return asyncssh.read_known_hosts(files) if files else _NO_KEYS


def _identities(settings: Connection, ssh: Any) -> dict[str, Any]:
    if settings.key:
        try:
            keys = asyncssh.load_keypairs([settings.key], settings.passphrase)
        except ValueError as error:
            raise ValueError(f"the key {settings.key} cannot be read: {error}") from None
        # The agent's keys would go first, and could use up the attempts that the server allows.
        return {"client_keys": keys, "agent_path": None}
    if not ssh.get("IdentityFile"):
        return {}
    # Like ssh, pass over files that are missing, and leave encrypted keys to the agent.
    return {"client_keys": _existing(ssh, "IdentityFile"), "ignore_encrypted": True}
