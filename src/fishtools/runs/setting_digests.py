"""Digests of plugins' settings, by which `resume` tells that a step would now reach another place.

No secret goes into them: it could be guessed from its digest, and a mended password is no change.
"""

from __future__ import annotations

import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from fishtools_sdk.credentials import is_secret_name, without_credentials

from ..cache import digest
from ..graphs import reachable
from ..install.config import with_saved_secrets
from ..runtime.plugin_set import PluginSet
from ..schema.shape import Shape

_CONNECTION = "connections."
_ADDRESS = r"([\w+]+)://([\w.,%\[\]:-]*)(/[\w.%/-]*)?(?:[?#].*)?"
_PLACE_OPTION = r"(?i)(?:^|[\s;?&])(host|hostaddr|server|port|dbname|database|service) ?= ?('[^']*'|[^\s;&]+)"


def setting_digests(plugins: PluginSet, plugin: str) -> dict[str, str]:
    """One for each setting, and for each named connection."""
    shape = with_saved_secrets(plugins.catalog.manifests[plugin], plugins.layers)
    entry = plugins.catalog.settings.plugins.get(plugin)
    given = plugins.loaded_config[plugin] if plugin in plugins.loaded else plugins.config(plugin)
    settings = _public(given, shape, plugins.catalog.project.root) or {}
    if entry and entry.environments:
        settings["environments"] = entry.environments
    if type(connections := settings.get("connections")) is dict:
        del settings["connections"]
        for name in connections:
            # A connection may lead through another, as through a jump host.
            route = reachable([name], lambda each: _names_in(connections[each], connections))
            settings[_CONNECTION + name] = [connections[each] for each in route]
    return {name: digest(json.dumps(value, sort_keys=True))[:16] for name, value in settings.items()}


def changed_settings(old: Mapping[str, str], new: Mapping[str, str]) -> list[str]:
    return [name for name in {**old, **new} if old.get(name) != new.get(name)]


def used_by(changed: list[str], connection: Any) -> list[str]:
    """A call that names a connection has used none of the others."""
    if type(connection) is not str:
        return changed
    return [name for name in changed if not name.startswith(_CONNECTION) or name == _CONNECTION + connection]


def _names_in(connection: Any, known: Mapping[str, Any]) -> list[str]:
    texts = [value for value in connection.values() if type(value) is str] if type(connection) is dict else []
    return [name for text in texts for name in text.split(",") if name in known]


def _public(value: Any, shape: Shape, root: Path, secret: bool = False) -> Any:
    """A setting without its secrets, and without the project's own place. None if nothing is left."""
    secret = secret or shape.secret or shape.logged_by_name
    if type(value) is dict:
        fields = (
            (name, _public(item, shape.field(name), root, secret or _is_named_secret(name, item)))
            for name, item in value.items()
        )
        kept = {name: item for name, item in fields if item is not None}
        return kept if kept or not secret else None
    if type(value) is list:
        items = [_public(item, shape.item(index), root, secret) for index, item in enumerate(value)]
        return [item for item in items if item is not None] or None
    if not isinstance(value, str):
        return None if secret else value
    text = without_credentials(value).replace("://***@", "://")
    return _place_in(text) if secret else text.removeprefix(f"{root}{os.sep}")


def _is_named_secret(name: str, value: Any) -> bool:
    return not isinstance(value, dict) and is_secret_name(name)


def _place_in(secret: str) -> list[str] | None:
    """The server and the database that a secret URL or connection string names."""
    place = [f"{name}={value}" for name, value in re.findall(_PLACE_OPTION, secret)]
    # What is left before an @ is a user with no password.
    if address := re.fullmatch(_ADDRESS, re.sub(r"://[^/?]*@", "://", secret, count=1)):
        # The path of a web address may be the very secret, as a webhook's is.
        place += [address[1], address[2], "" if address[1].startswith(("http", "ws")) else address[3] or ""]
    return place or None
