"""ssh's settings, as the arguments of asyncssh.connect."""

import functools
import os
import re
import shlex
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import asyncssh

from .config_files import matches
from .destinations import Destination
from .host_keys import HostKeys
from .ssh_config import SshConfig, at_home, local_user

# asyncssh reads these as ssh does, and passes over algorithms that it lacks.
# english
_PASSED_ON = """
    addressfamily bindaddress casignaturealgorithms compression enablesshkeysign gssapiauthentication
    gssapidelegatecredentials gssapikeyexchange hostbasedacceptedalgorithms hostbasedauthentication
    kbdinteractiveauthentication kexalgorithms macs passwordauthentication pkcs11provider
    preferredauthentications pubkeyacceptedalgorithms pubkeyauthentication requiredrsasize sendenv tcpkeepalive
""".split()  # noqa: SIM905
# ssh's defaults, for where it is not installed.
_CIPHERS = (
    "aes128-gcm@openssh.com,aes256-gcm@openssh.com,chacha20-poly1305@openssh.com,"
    "aes128-ctr,aes192-ctr,aes256-ctr"
)
_KEY_KINDS = (
    "ssh-ed25519,ecdsa-sha2-nistp256,ecdsa-sha2-nistp384,ecdsa-sha2-nistp521,rsa-sha2-512,rsa-sha2-256"
)
_HOST_KEY_KINDS = f"{_KEY_KINDS},".replace(",", "-cert-v01@openssh.com,") + _KEY_KINDS
# With this, a server that vanished without a word is noticed within half a minute.
_KEEPALIVE_SECONDS = 7


def agent_path(ssh: SshConfig) -> str | None:
    named = ssh.get("identityagent") if ssh.values.get("identityagent") else "SSH_AUTH_SOCK"
    if named == "SSH_AUTH_SOCK" or named.startswith("$"):
        # On Windows, asyncssh takes an empty path for the system's agent.
        return os.environ.get(named.removeprefix("$")) or ("" if os.name == "nt" else None)
    return str(at_home(named)) if named else None


def connect_options(destination: Destination, host_keys: HostKeys) -> dict[str, Any]:
    ssh = destination.ssh
    lines = [f"{keyword} {shlex.join(ssh.all(keyword))}" for keyword in _PASSED_ON if ssh.get(keyword)]
    # In Python, AES-GCM is several times faster than ssh's first choice.
    ciphers = sorted(_algorithms(ssh.get("ciphers"), _CIPHERS), key=lambda name: "-gcm" not in name)
    lines += [
        f"ciphers {','.join(ciphers)}",
        f"hostkeyalgorithms {','.join(_host_key_kinds(ssh, host_keys))}",
    ]
    if (limits := ssh.get("rekeylimit")) not in ("", "0 0"):
        lines.append(f"rekeylimit {re.sub('^0 ', 'default ', limits)}")
    forwarded = ssh.get("forwardagent")
    if forwarded.lower() in ("", "no", "false", "yes", "true"):
        forwarded = (ssh.is_on("forwardagent") and agent_path(ssh)) or ""
    return {
        **_shared_options("\n".join(lines)),
        "host": destination.host,
        "port": destination.port,
        "username": destination.user,
        "host_key_alias": host_keys.host,
        # With no key listed, asyncssh asks the client about each.
        "known_hosts": ([], [], []) if host_keys.checked else None,
        "agent_forwarding": forwarded and str(at_home(os.path.expandvars(forwarded))),
        "env": ssh.all("setenv"),
        "keepalive_interval": _keepalive_seconds(ssh),
        "keepalive_count_max": int(ssh.get("serveralivecountmax") or 0) or 3,
    }


def _keepalive_seconds(ssh: SshConfig) -> int:
    """Where nobody set an interval, `ssh -G` prints 0, or on Debian with BatchMode, 300."""
    seconds = ssh.seconds("serveraliveinterval")
    return _KEEPALIVE_SECONDS if seconds in (0, 300 * ssh.is_on("batchmode")) else seconds


@functools.lru_cache(maxsize=32)
def _shared_options(config: str) -> dict[str, Any]:
    """Most hosts share these options, which are slow to make: asyncssh takes each algorithm's name for a pattern."""
    local_user()
    with tempfile.TemporaryDirectory(prefix="fst-ssh-") as folder:
        # english
        Path(folder, "config").write_text(f"{config}\nidentityfile none\n")
        options = asyncssh.SSHClientConnectionOptions(
            config=[Path(folder, "config")],
            x509_trusted_certs=None,
            agent_path=None,
            request_pty=False,
            login_timeout=0,
        )
    lists = ("kex", "encryption", "mac", "pubkey_signature", "hostbased_signature", "ca_signature")
    names = {f"{kind}_algs": [name.decode() for name in getattr(options, f"{kind}_algs")] for kind in lists}
    return {"options": options, **names}


def _algorithms(listed: str, default: str) -> list[str]:
    named, usual = listed.lstrip("+-^").split(","), default.split(",")
    match listed[:1]:
        case "":
            return usual
        case "+":
            return usual + named
        case "^":
            return named + usual
        case "-":
            return [name for name in usual if not matches(name, named)]
    return named


def _host_key_kinds(ssh: SshConfig, host_keys: HostKeys) -> Sequence[str]:
    """A server with several keys must show one that is known."""
    allowed = _algorithms(ssh.get("hostkeyalgorithms"), _HOST_KEY_KINDS)
    known = {name.decode() for key in host_keys.trusted for name in key.sig_algorithms}
    certificates = [name for name in allowed if "-cert" in name]
    keys = sorted((name for name in allowed if "-cert" not in name), key=lambda name: name not in known)
    return certificates + keys if host_keys.authorities else keys or certificates
