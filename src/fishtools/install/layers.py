"""The files that give plugins their settings: the project file, its saved secrets and `--config`."""

from __future__ import annotations

import json
import os
from collections import ChainMap, abc
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from attrs import Factory, frozen

from fishtools_sdk.words import phrase

from ..errors import Refused, problem, suggest
from ..files import absolute, too_new, unreadable
from ..project import PROJECT_FILE, Project, Settings
from ..values import JsonObject

if TYPE_CHECKING:
    from ..documents.nodes import Node

SECRETS_LABEL = ".fishtools/secrets.json"
SECRETS_FORMAT_VERSION = 1
# By plugin, the places inside lists that were saved as secret.
SecretPlaces = dict[str, list[list[str | int]]]


@frozen(slots=False, eq=False)
class Layer:
    """Settings by plugin id, from one file."""

    label: str
    base: Path
    plugins: dict[str, Node]
    # Only the saved secrets have these.
    secret_places: SecretPlaces | None = None
    # The saved secrets also bring this machine's `envFile`, and the variables in it.
    env_file: Path | None = None
    variables: dict[str, str] = Factory(dict)


def read_secrets(project: Project) -> dict[str, JsonObject]:
    """Each plugin's saved settings."""
    return _read_part(project, "plugins")


def read_secret_places(project: Project) -> SecretPlaces:
    return _read_part(project, "places")


def _read_part(project: Project, part: str) -> dict[str, Any]:
    try:
        saved = json.loads(project.secrets_file.read_bytes())
        if saved["formatVersion"] != SECRETS_FORMAT_VERSION:
            raise too_new(SECRETS_LABEL)
        return dict(({"places": {}} | saved)[part])
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (OSError, ValueError, KeyError, TypeError) as error:
        reason = getattr(error, "strerror", None) or phrase("it is damaged")
        raise unreadable(SECRETS_LABEL, reason) from None


def project_layers(project: Project, settings: Settings, secrets: dict[str, JsonObject]) -> list[Layer]:
    written = {id: entry.config for id, entry in settings.plugins.items() if entry.config}
    saved, places = {}, {}
    if secrets:
        from ..documents.nodes import node_of

        saved = {id: node_of(settings) for id, settings in secrets.items()}
        places = read_secret_places(project)
    env_file, variables = None, {}
    if settings.env_file:
        from .env_file import read_env_file

        env_file = absolute(settings.env_file, project.root)
        variables = read_env_file(env_file, settings.env_file)
    return [
        Layer(PROJECT_FILE, project.root, written),
        Layer(SECRETS_LABEL, project.root, saved, places, env_file, variables),
    ]


def environment(layers: Iterable[Layer]) -> abc.Mapping[str, str]:
    """The variables that `$env` and `env.NAME` read: this process's, over those of the project's `envFile`."""
    return ChainMap(os.environ, *(layer.variables for layer in layers))


def file_layer(path: Path, label: str, installed: Iterable[str]) -> Layer:
    from ..documents import load
    from ..documents.nodes import Mapping, is_empty

    node = load(path, label)
    if is_empty(node):
        return Layer(label, path.parent, {})
    if not isinstance(node, Mapping):
        fault = problem("config.not-a-mapping", "must be a mapping of plugin ids to their settings")
        raise Refused(fault.at(label, node.line))
    known = list(installed)
    if unknown := [id for id in node.entries if id not in known]:
        raise Refused(
            *(
                problem(
                    "config.unknown-plugin",
                    '"{id}" is not an installed plugin',
                    id=id,
                    hint=suggest(id, known),
                ).at(label, node.key_lines[id])
                for id in unknown
            )
        )
    return Layer(label, path.parent, node.entries)


def merged(lower: Any, upper: Any) -> Any:
    if type(lower) is dict and type(upper) is dict:
        return lower | {key: merged(lower.get(key), value) for key, value in upper.items()}
    return upper
