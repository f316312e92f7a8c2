"""A plugin's config: its defaults, then each layer. A run whose plugins have no settings does not import this."""

from __future__ import annotations

from collections import abc
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from attrs import evolve

from fishtools_sdk.credentials import is_distinctive

from .. import values
from ..documents.nodes import Mapping, Node, Scalar, line_at
from ..errors import Problem, Refused, phrase, problem
from ..manifest import Manifest
from ..project import PROJECT_FILE
from ..schema.marking import ANY_KEY, with_secrets
from ..schema.preparing import Preparer, paths_where, with_defaults
from ..schema.reading import Report, invalid, is_data, untyped
from ..schema.shape import Shape
from ..values import JsonObject
from .layers import Layer, environment, merged
from .variables import VariableReader, is_variable

# On a mapping of a workflow's inputs, it names the setting beside it that gives the workflow.
INPUTS_OF = "x-inputsOf"
VARIABLE_UNSET = "setting.variable-unset"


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


class ConfigReader(VariableReader):
    def __init__(self, report: Report, plugin: str, environ: abc.Mapping[str, str] | None) -> None:
        super().__init__(report, phrase("plugin {plugin}: the setting", plugin=plugin), environ)
        self._inputs: set[values.Path] = set()

    def respelt(self, node: Scalar, value: Any, path: values.Path) -> Any:
        """A workflow's inputs are read again from the document, by that workflow's schema."""
        return value if self._is_input(path) else super().respelt(node, value, path)

    def _is_input(self, path: values.Path) -> bool:
        return any(path[:length] in self._inputs for length in range(len(path)))

    def fault(self, line: int, path: values.Path, fault: Problem) -> None:
        """An input's variable is needed only for a run of its workflow, whose check asks for it."""
        if not (fault.code == VARIABLE_UNSET and self._is_input(path)):
            super().fault(line, path, fault)

    def value(self, node: Node, shape: Shape, path: values.Path) -> Any:
        if shape.keyword(INPUTS_OF) and not is_variable(node):
            self._inputs.add(path)
        return super().value(node, shape, path)


def resolve_config(manifest: Manifest, layers: list[Layer], on_secret: Callable[[Any], None]) -> JsonObject:
    """The complete, valid config. Raises Refused with every problem."""
    shape, problems = with_saved_secrets(manifest, layers), []
    settings: JsonObject = {}
    given = [(layer, layer.plugins[manifest.id]) for layer in layers if manifest.id in layer.plugins]
    overridden: list[Node] = [node for _, node in given]
    for layer, node in given:
        overridden.pop(0)

        def report(fault: Problem, label: str = layer.label) -> None:
            problems.append(fault.at(label, fault.line or None))

        read = ConfigReader(report, manifest.id, environment(layers)).read(
            without_overridden(node, overridden), shape
        )
        settings = merged(settings, Preparer(layer.base, defaults=False).prepare(read, shape))
    if problems:
        raise Refused(*problems)
    settings = dict(Preparer(layers[0].base, on_secret).prepare(settings, shape))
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
            fault=mismatch.at(phrase("the setting")),
            hint=hint,
        )
        raise Refused(evolve(fault.at(label, line or None), path=mismatch.path))
    return settings


def _tell_other_secrets(
    settings: JsonObject, shape: Shape, given: list[tuple[Layer, Node]], on_secret: Callable[[Any], None]
) -> None:
    """The secrets that are plain to see, and the saved ones as saved, even if now a path or overridden."""
    from ..schema.recognising import plain_secrets

    on_secret([text for _, text in plain_secrets(settings, shape) if is_distinctive(text)])
    for layer, node in given:
        if layer.secret_places is not None:
            Preparer(None, on_secret, defaults=False).prepare(untyped(node), shape)


def without_overridden(node: Node, above: list[Node]) -> Node:
    """Drop the variables that a higher layer overrides, so that they need not be set."""
    higher = [other for other in above if isinstance(other, Mapping)]
    if not isinstance(node, Mapping) or not higher:
        return node
    entries = {}
    for key, item in node.entries.items():
        over = [other.entries[key] for other in higher if key in other.entries]
        if not (over and is_variable(item)):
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
