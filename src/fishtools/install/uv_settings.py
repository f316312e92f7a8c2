"""The one uv.toml that uv runs with: fst's options, over the user's uv settings, over their pip settings.

Left to itself, uv would read either fst's file or UV_CONFIG_FILE, and never pip's. It would also obey settings
that change the output from which the lock is read.
"""

from __future__ import annotations

import json
import os
import re
import ssl
import sys
import tomllib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.request import url2pathname

from fishtools_sdk.words import phrase

from ..errors import Failure
from .pip_settings import read_pip_settings

# The tables of a uv.toml, of which fst passes on keys that it does not know.
UvSettings = dict[str, Any]

# Settings for the user's own environments, which would unpin or thin out fst's lock, or add to its folders.
_IGNORED = (
    *("upgrade", "upgrade-package", "exclude-dependencies", "compile-bytecode"),
    *("python-preference", "required-version"),
)
_IGNORED_VARIABLES = (
    *("UV_COMPILE_BYTECODE", "UV_MANAGED_PYTHON", "UV_PYTHON_PREFERENCE", "UV_REQUIRE_HASHES"),
    *("UV_PROJECT", "UV_WORKING_DIR", "UV_NO_CONFIG"),
)
# Of the [pip] table, only these count. They say what may be taken, and from where.
_OF_PIP_TABLE = (
    *(
        "index",
        "index-url",
        "extra-index-url",
        "find-links",
        "no-index",
        "index-strategy",
        "keyring-provider",
    ),
    *("exclude-newer", "exclude-newer-package", "prerelease"),
)
_SOURCE_VARIABLES = ("UV_INDEX", "UV_DEFAULT_INDEX", "UV_EXTRA_INDEX_URL", "UV_INDEX_URL", "UV_FIND_LINKS")


def is_on(text: str | None) -> bool:
    return (text or "").lower() in ("1", "true", "t", "yes", "y", "on")


def gather_settings(
    find_links: Sequence[str], index_url: str | None, public_index: Callable[[], str]
) -> UvSettings:
    # With uv's find-links, an index's package of the same name would win by a higher version.
    flat = [{"url": place, "format": "flat"} for place in find_links]
    layers = [_sources({"index-url": index_url, "no-index": False}, Path.cwd())] if index_url else []
    layers += [_from_variables(), *(layer for file in _files() for layer in _from_file(file))]
    settings = _merged(layers)
    if not settings.get("no-index") and not any(index.get("default") for index in settings["index"]):
        # pip's no-index must not turn off an index that uv was given.
        layers.append({"no-index": False} if settings["index"] else {})
        layers.append(pip := _from_pip(read_pip_settings(), public_index))
        # uv has one strategy for all indexes, and this one would let a stranger outbid a private server or folder.
        if not (flat or settings["index"]) and _has_extras_only_on_disk(pip):
            layers.append({"index-strategy": "unsafe-best-match"})
    # The bundled roots serve a system that has none.
    settings = _merged([{"index": flat}, *layers, {"tls-ca-store": ["system", "bundled"]}])
    if settings.get("no-index"):
        # `no-index` turns the flat indexes off too.
        settings["find-links"] = [*find_links, *settings.get("find-links", ())]
    return settings


def inherited_variables() -> dict[str, str]:
    """The environment, less what the settings already hold, and with paths that are right in any folder."""
    env = {
        name: value
        for name, value in os.environ.items()
        if name not in _IGNORED_VARIABLES + _SOURCE_VARIABLES
    }
    if certificate := env.get("SSL_CLIENT_CERT") or read_pip_settings().get("client-cert"):
        env["SSL_CLIENT_CERT"] = os.path.expanduser(certificate)
    paths = ("SSL_CERT_FILE", "SSL_CLIENT_CERT", "UV_CACHE_DIR")
    return env | {name: os.path.abspath(env[name]) for name in paths if env.get(name)}


def certificates_with_pips() -> str | None:
    """The system's certificates and those that pip is told to trust, if it is told of any."""
    env = os.environ
    named = read_pip_settings().get("cert") or env.get("REQUESTS_CA_BUNDLE") or env.get("CURL_CA_BUNDLE")
    if (
        not named
        or named == env.get("SSL_CERT_FILE")
        or not os.path.isfile(file := os.path.expanduser(named))
    ):
        return None
    system = ssl.create_default_context().get_ca_certs(binary_form=True)
    return "\n".join([Path(file).read_text("ascii", "ignore"), *map(ssl.DER_cert_to_PEM_cert, system)])


def _files() -> list[Path]:
    """The settings files that uv reads outside a project, strongest first."""
    env = os.environ
    if chosen := env.get("UV_CONFIG_FILE"):
        return [Path(chosen).expanduser().absolute()]
    if is_on(env.get("UV_NO_CONFIG")):
        return []
    if sys.platform == "win32":
        user, system = env.get("APPDATA", ""), [env.get("PROGRAMDATA", "")]
    else:
        user = env.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
        system = [*(env.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(":"), "/etc"]

    def first_in(folders: list[str]) -> list[Path]:
        files = [Path(folder, "uv", "uv.toml") for folder in folders if folder]
        return [file for file in files if os.path.isfile(file)][:1]

    return first_in([user]) + first_in([] if is_on(env.get("UV_NO_SYSTEM_CONFIG")) else system)


def _from_file(file: Path) -> list[UvSettings]:
    try:
        top = tomllib.loads(file.read_text("utf-8-sig"))
        table = {key: value for key, value in top.pop("pip", {}).items() if key in _OF_PIP_TABLE}
        top = {key: value for key, value in top.items() if key not in _IGNORED}
        return [_sources(table, file.parent), _sources(top, file.parent)]
    except OSError as error:
        reason = error.strerror
    except ValueError as error:
        reason = str(error)
    except (AttributeError, KeyError, TypeError):
        reason = phrase("an index has no url, or a setting is of the wrong type")
    raise Failure(phrase("uv's settings in {file} cannot be read: {reason}", file=file, reason=reason))


def _from_variables() -> UvSettings:
    first, default, extra, url, links = (os.environ.get(name, "").strip() for name in _SOURCE_VARIABLES)

    def index(text: str) -> UvSettings:
        named = re.fullmatch(r"([\w.-]+)=(.+)", text)
        return {"name": named[1], "url": named[2]} if named else {"url": text}

    indexes = [*map(index, first.split()), *([index(default) | {"default": True}] if default else [])]
    found = {"index": indexes, "extra-index-url": extra.split(), "index-url": url}
    return _sources(found | {"find-links": list(filter(None, links.split(",")))}, Path.cwd())


def _from_pip(pip: Mapping[str, str], public_index: Callable[[], str]) -> UvSettings:
    """pip takes the highest version on any index. uv keeps to the first that has the name, so order matters."""

    def places(option: str) -> list[str]:
        found = (_located(text, Path.cwd()) for text in pip.get(option, "").split())
        # pip only warns of a folder that is missing.
        return [place for place in found if _is_remote(place) or os.path.exists(place)]

    urls = [_located(pip["index-url"], Path.cwd())] if "index-url" in pip else []
    if extras := places("extra-index-url"):
        public = public_index()
        private = [url for url in extras if _is_remote(url) and url.rstrip("/") != public]
        # An extra index on disk tends to be a cache, with old versions and one platform's wheels.
        urls = [*private, *(urls or [public]), *(url for url in extras if url not in private)]
    settings: UvSettings = {
        "index": [{"url": url, "default": at == len(urls)} for at, url in enumerate(urls, 1)],
        "find-links": places("find-links"),
        "no-index": is_on(pip.get("no-index")),
        "allow-insecure-host": pip.get("trusted-host", "").split(),
        "keyring-provider": pip.get("keyring-provider") == "subprocess" and "subprocess",
        **dict.fromkeys(("http-proxy", "https-proxy"), pip.get("proxy")),
    }
    return {key: value for key, value in settings.items() if value}


def _has_extras_only_on_disk(pip: UvSettings) -> bool:
    """Such an index may be private or a stale cache, so neither order is right, and the higher version must win."""
    extras = pip.get("index", [])[1:]
    return bool(extras) and not any(_is_remote(index["url"]) for index in extras)


def _is_remote(place: str) -> bool:
    return "://" in place


def _located(place: str, folder: Path) -> str:
    """A server's URL, or an absolute path."""
    if local := re.fullmatch(r"file:(?://(?:localhost)?)?(/(?!/).*)", place):
        return url2pathname(local[1])
    return place if _is_remote(place) else os.path.join(folder, os.path.expanduser(place))


def _sources(settings: UvSettings, folder: Path) -> UvSettings:
    """With every index under `index`, and no path that is relative to `folder`."""
    rest = dict(settings)
    if any(not isinstance(rest.get(key, []), list) for key in ("extra-index-url", "find-links")):
        raise ValueError(phrase("extra-index-url and find-links must be lists"))
    indexes = [*rest.pop("index", []), *({"url": url} for url in rest.pop("extra-index-url", []))]
    indexes += [{"url": url, "default": True}] if (url := rest.pop("index-url", None)) else []
    return rest | {
        "index": [index | {"url": _located(index["url"], folder)} for index in indexes],
        "find-links": [_located(place, folder) for place in rest.get("find-links", [])],
    }


def _merged(layers: Sequence[UvSettings]) -> UvSettings:
    """As uv merges its files: the first value of a setting wins, and lists are joined."""
    merged: UvSettings = {}
    for layer in layers:
        for key, value in layer.items():
            if key not in merged:
                merged[key] = value
            elif key != "tls-ca-store" and isinstance(value, list) and isinstance(merged[key], list):
                merged[key] = merged[key] + value
    # One file may have only one default index, and one of each name.
    indexes: list[UvSettings] = []
    for index in merged["index"]:
        rivals = (
            index.get(key) == other.get(key)
            for other in indexes
            for key in ("name", "default")
            if index.get(key)
        )
        indexes += [] if any(rivals) else [index]
    return merged | {"index": indexes}


def as_toml(settings: UvSettings) -> str:
    def written(value: Any) -> str:
        if isinstance(value, dict):
            return "{" + ", ".join(f"{written(key)} = {written(item)}" for key, item in value.items()) + "}"
        if isinstance(value, list):
            return "[" + ", ".join(map(written, value)) + "]"
        return json.dumps(value, ensure_ascii=False, default=lambda moment: moment.isoformat())

    return "".join(f"{written(key)} = {written(value)}\n" for key, value in settings.items())
