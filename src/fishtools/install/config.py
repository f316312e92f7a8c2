"""A plugin's config: its defaults, then the project file, its saved secrets and `--config`."""

from __future__ import annotations

import json
import os
from collections import ChainMap, abc
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from attrs import Factory, frozen

from .. import documents, values
from ..documents.nodes import Mapping, Node, Scalar, is_empty, line_at, node_of
from ..errors import Problem, Refused, phrase, problem, suggest
from ..files import absolute, too_new, unreadable
from ..manifest import Manifest
from ..project import PROJECT_FILE, Project, Settings
from ..schema.marking import ANY_KEY, with_secrets
from ..schema.preparing import Preparer, paths_where, with_defaults
from ..schema.reading import Reader, Report, invalid, is_data, untyped
from ..schema.shape import Shape
from ..values import JsonObject

SECRETS_LABEL = ".fishtools/secrets.json"
SECRETS_FORMAT_VERSION = 1
# On a mapping of a workflow's inputs, it names the setting beside it that gives the workflow.
INPUTS_OF = "x-inputsOf"


@frozen(slots=False)
class Layer:
    """Settings by plugin id, from one file."""

    label: str
    base: Path
    plugins: dict[str, Node]
    # Only the saved secrets have these: by plugin, the places inside lists that were saved as secret.
    secret_places: dict[str, list[list[Any]]] | None = None
    # The saved secrets also bring this machine's `envFile`, and the variables in it.
    env_file: Path | None = None
    variables: dict[str, str] = Factory(dict)


@frozen(slots=False)
class Variable:
    """`{$env: NAME}`, left unread."""

    name: str


def read_secrets(project: Project, part: str = "plugins") -> JsonObject:
    """By plugin, its saved settings, or with "places" the secret places inside those that are lists."""
    try:
        saved = json.loads(project.secrets_file.read_bytes())
        if saved["formatVersion"] != SECRETS_FORMAT_VERSION:
            raise too_new(SECRETS_LABEL)
        return dict(({"places": {}} | saved)[part])
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (OSError, ValueError, KeyError, TypeError) as error:
        reason = getattr(error, "strerror", None) or "it is damaged"
        raise unreadable(SECRETS_LABEL, reason) from None


def project_layers(project: Project, settings: Settings, secrets: JsonObject) -> list[Layer]:
    written = {id: entry.config for id, entry in settings.plugins.items() if entry.config}
    saved = {id: node_of(settings) for id, settings in secrets.items()}
    places = read_secrets(project, "places") if secrets else {}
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
    node = documents.load(path, label)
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


def with_saved_secrets(manifest: Manifest, layers: Iterable[Layer]) -> Shape:
    """A setting that was saved as a secret stays one, whatever a later version of its plugin calls it."""
    shape, places = manifest.config, list[values.Path]()
    for layer in layers:
        if layer.secret_places is not None and manifest.id in layer.plugins:
            noted = layer.secret_places.get(manifest.id, [])
            places += saved_places(untyped(layer.plugins[manifest.id]), shape, noted)
    return with_secrets(shape, (_in_every_entry(place, shape) for place in places))


def saved_places(saved: Any, shape: Shape, noted: Iterable[Sequence[Any]]) -> Iterator[values.Path]:
    """The secrets among saved settings. A list is saved whole, so the secret places inside it are `noted`."""
    marked = paths_where(saved, with_secrets(shape, map(tuple, noted)), lambda shape: shape.secret)
    for path, _, _ in leaves(saved, shape, ()):
        yield from [place for place in marked if place[: len(path)] == path[: len(place)]] or [path]


def _in_every_entry(place: values.Path, shape: Shape) -> values.Path:
    """The password of one host stands for that of any, so it stays secret when its host is renamed."""
    general: list[str | int] = []
    for key in place[:-1]:
        inner = shape.item(key) if isinstance(key, int) else shape.field(key)
        general.append(ANY_KEY if key not in shape.names and inner.names else key)
        shape = inner
    return (*general, *place[-1:])


class ConfigReader(Reader):
    """With `environ` None, variables are left as they are."""

    def __init__(self, report: Report, plugin: str, environ: Any = os.environ) -> None:
        super().__init__(report, f"plugin {plugin}: the setting", partial=True)
        self._environ = environ
        self._inputs: set[values.Path] = set()

    def respelt(self, node: Scalar, value: Any, path: values.Path) -> Any:
        """A workflow's inputs are read again from the document, by that workflow's schema."""
        is_input = any(path[:length] in self._inputs for length in range(len(path)))
        return value if is_input else super().respelt(node, value, path)

    def value(self, node: Node, shape: Shape, path: values.Path) -> Any:
        if not (isinstance(node, Mapping) and "$env" in node.entries):
            if shape.keyword(INPUTS_OF):
                self._inputs.add(path)
            return super().value(node, shape, path)
        name = node.entries["$env"]
        if len(node.entries) > 1 or not isinstance(name, Scalar) or not name.text:
            return self.fault(
                node.line,
                path,
                problem(
                    "setting.variable-form",
                    "{subject} must name just a variable",
                    hint="Write { $env: NAME }.",
                ),
            )
        if self._environ is None:
            return Variable(name.text)
        if name.text not in self._environ:
            return self.fault(
                node.line,
                path,
                problem(
                    "setting.variable-unset",
                    "{subject} reads the variable {name}, which is not set",
                    name=name.text,
                ),
            )
        text = self._environ[name.text]
        # A variable's text is never YAML's null: a password may well be "null", or empty.
        return super().value(
            Scalar(text, "string" not in (shape.types or ["string"]), node.line), shape, path
        )


def merged(lower: Any, upper: Any) -> Any:
    if type(lower) is dict and type(upper) is dict:
        return lower | {key: merged(lower.get(key), value) for key, value in upper.items()}
    return upper


def resolve_config(manifest: Manifest, layers: list[Layer], on_secret: Callable[[Any], None]) -> JsonObject:
    """The complete, valid config. Raises Refused with every problem."""
    shape, problems = with_saved_secrets(manifest, layers), []
    settings: JsonObject = {}
    given = [(layer, layer.plugins[manifest.id]) for layer in layers if manifest.id in layer.plugins]
    if not given and not shape.names:
        return settings
    overridden: list[Node] = [node for _, node in given]
    for layer, node in given:
        overridden.pop(0)

        def report(fault: Problem, label: str = layer.label) -> None:
            problems.append(fault.at(label, fault.line or None))

        read = ConfigReader(report, manifest.id, environment(layers)).read(
            without_overridden(node, overridden), shape
        )
        settings = merged(settings, Preparer(layer.base, defaults=False)(read, shape))
    if problems:
        raise Refused(*problems)
    settings = dict(Preparer(layers[0].base, on_secret)(settings, shape))
    if given:
        _tell_other_secrets(settings, shape, given, on_secret)
    if mismatch := shape.mismatch(settings):
        places = [(layer.label, *line_at(node, mismatch.path)) for layer, node in given]
        label, line, _ = max(reversed(places), key=lambda place: place[2], default=(PROJECT_FILE, 0, False))
        hint = phrase(
            "Set it with: fst plugin config {id} {key}=VALUE",
            id=manifest.id,
            key=values.dotted(mismatch.path),
        )
        fault = problem(
            "config.mismatch",
            "plugin {id}: {fault}",
            id=manifest.id,
            fault=mismatch.at("the setting"),
            hint=hint,
        )
        raise Refused(fault.at(label, line or None))
    return settings


def _tell_other_secrets(
    settings: JsonObject, shape: Shape, given: list[tuple[Layer, Node]], on_secret: Callable[[Any], None]
) -> None:
    """Those that are plain to see, and the saved ones as they were saved, even if now a path or overridden."""
    from fishtools_sdk.credentials import is_distinctive

    from ..schema.recognising import plain_secrets

    on_secret([text for _, text in plain_secrets(settings, shape) if is_distinctive(text)])
    for layer, node in given:
        if layer.secret_places is not None:
            Preparer(None, on_secret, defaults=False)(untyped(node), shape)


def without_overridden(node: Node, above: list[Node]) -> Node:
    """Drop the variables that a higher layer overrides, so that they need not be set."""
    higher = [other for other in above if isinstance(other, Mapping)]
    if not isinstance(node, Mapping) or not higher:
        return node
    entries = {}
    for key, item in node.entries.items():
        over = [other.entries[key] for other in higher if key in other.entries]
        if not (over and isinstance(item, Mapping) and "$env" in item.entries):
            entries[key] = without_overridden(item, over)
    return node._replace(entries=entries)


def read_partial(node: Node, manifest: Manifest, label: str | None) -> tuple[Any, list[Problem]]:
    """Some of a plugin's settings, with variables left unread, and what is wrong with them."""
    problems: list[Problem] = []

    def report(fault: Problem) -> None:
        problems.append(fault.at(label, fault.line or None if label else None))

    reader = ConfigReader(report, manifest.id, None)
    settings = reader.read(node, manifest.config)
    for path, value, shape in () if problems else leaves(settings, manifest.config, ()):
        if is_data(value) and (mismatch := shape.mismatch(with_defaults(value, shape))):
            reader.fault(line_at(node, path)[0], (*path, *mismatch.path), invalid(mismatch.requirement))
    return settings, problems


def leaves(value: Any, shape: Shape, path: values.Path) -> Iterable[tuple[values.Path, Any, Shape]]:
    if type(value) is dict and (value or not path):
        for name, item in value.items():
            yield from leaves(item, shape.field(name), (*path, name))
    elif value != {} or not shape.required:
        yield path, value, shape
