"""A plugin's declarations as JSON."""

from __future__ import annotations

import inspect
import json
from collections.abc import Callable, Mapping, Sequence
from pathlib import PureWindowsPath
from typing import Any, NotRequired, TypedDict, TypeVar, cast, get_args, get_origin

from ._docstrings import read_docstring
from ._errors import DeclarationError
from ._hints import is_record
from ._plugin import CommandJson, Declared, Environment, Plugin, Source
from ._schemas import JsonSchema, SchemaBuilder
from ._signature import ExecutorBase, Signature, read_signature

FORMAT_VERSION = 1
TARGETS = ("linux-x64-glibc", "linux-arm64-glibc", "win32-x64")
_NO_FIELDS = {"type": "object", "properties": {}, "additionalProperties": False}


T = TypeVar("T")


class PresetJson(TypedDict):
    name: str
    title: str
    path: str
    op: str
    value: object


class EnvironmentJson(TypedDict):
    name: str
    source: Source
    executable: str | None
    bundled: Mapping[str, tuple[str, str]] | None
    alternatives: Sequence[Source]
    version: str | None
    packages: Sequence[str]


class ActionJson(TypedDict):
    title: str
    description: str
    input: JsonSchema
    output: JsonSchema
    injects: list[str]
    presets: Sequence[PresetJson]
    environments: Sequence[EnvironmentJson]
    examples: Sequence[Mapping[str, object]]
    tags: Sequence[str]
    metadata: Mapping[str, object]
    command: bool
    readOnly: NotRequired[bool]
    # For each service that only some calls use, the input that decides.
    injectsWhen: NotRequired[dict[str, str]]


class ServiceJson(TypedDict):
    title: str
    injects: list[str]
    transactional: bool
    scope: str
    autostart: bool | str
    resident: bool
    startTimeout: float | None
    disposeTimeout: float | None
    # The schema of an executor's options.
    executor: NotRequired[JsonSchema]
    # The schema of the options of a service that workflows hold.
    hold: NotRequired[JsonSchema]


class ManifestJson(TypedDict):
    formatVersion: int
    id: str
    version: str
    description: str
    sdk: str
    dependencies: Mapping[str, str]
    resources: Sequence[str]
    templates: Sequence[str]
    platforms: Sequence[str]
    architectures: Sequence[str]
    environments: Sequence[EnvironmentJson]
    metadata: Mapping[str, object]
    config: JsonSchema
    actions: dict[str, ActionJson]
    services: dict[str, ServiceJson]
    commands: dict[str, CommandJson]
    checksConfig: NotRequired[bool]


def describe(plugin: Plugin) -> ManifestJson:
    """The manifest of a plugin. Raises DeclarationError, naming the action or service at fault."""
    actions = _each(plugin, "action", plugin.actions, _action)
    manifest: ManifestJson = {
        "formatVersion": FORMAT_VERSION,
        "id": plugin.id,
        "version": plugin.version,
        "description": plugin.description,
        "sdk": plugin.sdk,
        "dependencies": plugin.dependencies,
        "resources": _paths_inside("resources", plugin.resources),
        "templates": _paths_inside("templates", plugin.templates),
        "platforms": plugin.platforms,
        "architectures": plugin.architectures,
        "environments": _environments(plugin.environments),
        "metadata": plugin.metadata,
        "config": _config(plugin),
        "actions": actions,
        "services": _each(plugin, "service", plugin.services, _service),
        "commands": {name: _command(plugin, name, actions) for name in plugin.commands},
    }
    if plugin.config_check:
        manifest["checksConfig"] = True
    try:
        plain: ManifestJson = json.loads(json.dumps(manifest, allow_nan=False))
    except (TypeError, ValueError) as error:
        raise DeclarationError(f"Plugin {plugin.id}: declarations must be JSON: {error}") from None
    return plain


def _each(
    plugin: Plugin,
    kind: str,
    table: dict[str, Declared],
    build: Callable[[Declared, Signature], T],
) -> dict[str, T]:
    built = {}
    for name, declared in table.items():
        try:
            built[name] = build(declared, read_signature(declared.function, plugin.config))
        except DeclarationError as error:
            code = inspect.unwrap(declared.function).__code__
            raise DeclarationError(
                f'{code.co_filename}:{code.co_firstlineno}  {kind} "{name}" of plugin {plugin.id}: {error}'
            ) from None
    return built


def _config(plugin: Plugin) -> JsonSchema:
    if plugin.config is None:
        return _NO_FIELDS
    if not is_record(plugin.config):
        raise DeclarationError(f"Plugin {plugin.id}: config must be an attrs class, dataclass or TypedDict")
    builder = SchemaBuilder()
    try:
        return builder.finish(builder.of(plugin.config))
    except DeclarationError as error:
        raise DeclarationError(f"Plugin {plugin.id}, config: {error}") from None


def _environments(environments: Sequence[Environment]) -> list[EnvironmentJson]:
    names = [environment.name for environment in environments]
    for environment in environments:
        label = f'the environment "{environment.name}"'  # english
        if names.count(environment.name) > 1:
            raise DeclarationError(f"{label} is declared twice")
        # english
        sources = (environment.source, *_texts(f"alternatives of {label}", environment.alternatives))
        if unknown := [source for source in sources if source not in ("host", "bundled", "tool")]:
            raise DeclarationError(f'{label} has the source "{unknown[0]}"; use host, bundled or tool')
        if "bundled" in sources and not environment.bundled:
            raise DeclarationError(f"{label} needs bundled={{TARGET: (folder, executable)}}")
        _texts(f"packages of {label}", environment.packages)  # english
        for target, place in (environment.bundled or {}).items():
            if target not in TARGETS:
                raise DeclarationError(f'{label} has the target "{target}"; use one of {", ".join(TARGETS)}')
            if isinstance(place, str) or len(place) != 2:
                raise DeclarationError(f"{label} needs (folder, executable) for {target}")
            _paths_inside(label, place)
    return [cast("EnvironmentJson", environment._asdict()) for environment in environments]


def _texts(label: str, texts: Sequence[str]) -> Sequence[str]:
    if isinstance(texts, str) or not all(isinstance(text, str) for text in texts):
        raise DeclarationError(f"{label} must be a list of strings")
    return texts


def _paths_inside(label: str, paths: Sequence[str]) -> Sequence[str]:
    for path in _texts(label, paths):
        # Read the Windows way, which knows both separators, so that it holds on every target.
        parsed = PureWindowsPath(path)
        if parsed.anchor or ".." in parsed.parts:
            raise DeclarationError(f'{label}: "{path}" leaves the plugin. Use a relative path without ".."')
    return paths


def _action(declared: Declared, signature: Signature) -> ActionJson:
    function, options = declared
    if inspect.isasyncgenfunction(function) or inspect.isgeneratorfunction(function):
        raise DeclarationError("an action returns its output; it cannot yield")
    _refuse_roles(signature, {"scope", "hold"} if options.get("command") else {"scope", "hold", "ui"})
    if options.get("hosts"):
        _refuse_roles(signature, {"step"})
        if not inspect.iscoroutinefunction(function):
            raise DeclarationError("a command that hosts is an `async def`, so that it can be cancelled")
    docstring = read_docstring(function)
    inputs = options.get("input") or _input(signature, docstring.fields)
    _match_explicit_input(inputs, signature)
    for marker in signature.injected.values():
        if marker.when and marker.when not in inputs.get("properties", {}):
            raise DeclarationError(f'Inject(when="{marker.when}") does not name an input')
    action: ActionJson = {
        "title": options.get("title") or docstring.title,
        "description": docstring.description,
        "input": inputs,
        "output": options.get("output") or _output(signature.returns),
        "injects": sorted({marker.service for marker in signature.injected.values()}),
        "presets": [preset._asdict() for preset in options.get("presets", ())],
        "environments": _environments(options.get("environments", ())),
        "examples": options.get("examples", ()),
        "tags": options.get("tags", ()),
        "metadata": options.get("metadata") or {},
        "command": options.get("command", False),
    }
    if options.get("read_only"):
        action["readOnly"] = True
    if flags := _conditions(signature):
        action["injectsWhen"] = flags
    return action


def _conditions(signature: Signature) -> dict[str, str]:
    """The input that decides on each service which only some calls use."""
    markers = signature.injected.values()
    always = {marker.service for marker in markers if not marker.when}
    return {marker.service: marker.when for marker in markers if marker.when and marker.service not in always}


def _input(signature: Signature, descriptions: dict[str, str]) -> JsonSchema:
    builder = SchemaBuilder()
    schema = builder.of_fields(signature.inputs, descriptions)
    return builder.finish(schema | {"additionalProperties": signature.takes_any_input})


def _match_explicit_input(schema: JsonSchema, signature: Signature) -> None:
    properties = schema.get("properties", {})
    for field in signature.inputs:
        if field.required and field.name not in properties:
            raise DeclarationError(f'the parameter "{field.name}" is not a property of the input schema')
    unreceived = properties.keys() - {field.name for field in signature.inputs}
    if unreceived and not signature.takes_any_input:
        raise DeclarationError(f'no parameter takes the input "{min(unreceived)}"; add it, or **inputs: Any')


def _output(hint: Any) -> JsonSchema:
    if hint is type(None):
        return _NO_FIELDS
    builder = SchemaBuilder(for_output=True)
    schema = builder.finish(builder.of(hint))
    kinds = schema.get("type", "object")
    if kinds in (["object", "null"], ["null", "object"]):
        # None stands for {}.
        schema.pop("required", None)
    elif kinds != "object":
        raise DeclarationError(
            "the output must be an attrs class, dataclass, TypedDict, pydantic model, dict or None"
        )
    return schema | {"type": "object"}


def _service(declared: Declared, signature: Signature) -> ServiceJson:
    function, options = declared
    if not inspect.isasyncgenfunction(function):
        raise DeclarationError("a provider is an `async def` that yields the service once")
    is_held = "hold" in signature.supplied.values()
    if is_held and options["scope"] != "step":
        raise DeclarationError('a provider that takes a Hold needs scope="step"')
    if signature.inputs and not is_held:
        raise DeclarationError(
            f'the parameter "{signature.inputs[0].name}" is not the config class, a Scope or an Inject. '
            "Only a provider that takes a Hold has options"
        )
    _refuse_roles(signature, {"step", "ui"})
    if options["scope"] not in ("app", "run", "step"):
        raise DeclarationError(f'the scope "{options["scope"]}" is not app, run or step')
    if options["scope"] != "app" and (options["autostart"] or options["resident"]):
        raise DeclarationError("only an app service can be autostart or resident")
    if any(marker.when for marker in signature.injected.values()):
        raise DeclarationError("Inject(when=...) is for actions; a provider has no inputs")
    service: ServiceJson = {
        "title": read_docstring(function).title,
        "injects": sorted({marker.service for marker in signature.injected.values()}),
        # A run service that learns the outcome may undo its work, which `resume` must then repeat.
        "transactional": options["scope"] == "run" and "scope" in signature.supplied.values(),
        "scope": options["scope"],
        "autostart": options["autostart"],
        "resident": options["resident"],
        "startTimeout": options["startTimeout"],
        "disposeTimeout": options["disposeTimeout"],
    }
    if asked := _executor_options(signature.returns):
        service["executor"] = asked
    if is_held:
        service["hold"] = _input(signature, read_docstring(function).fields)
    return service


def _executor_options(returns: Any) -> JsonSchema | None:
    """The schema of an executor's options, from its provider's return hint. None for any other service."""
    yielded = next(iter(get_args(returns)), None)
    bases = getattr(yielded, "__mro__", ()) if get_origin(yielded) is None else ()
    hints = [yielded, *(hint for base in bases for hint in vars(base).get("__orig_bases__", ())), *bases]
    found = next(
        (hint for hint in hints if ExecutorBase in getattr(get_origin(hint) or hint, "__bases__", ())), None
    )
    if found is None:
        return None
    builder, options = SchemaBuilder(), next(iter(get_args(found)), None)
    if options in (None, type(None)):
        return _NO_FIELDS
    return builder.finish(builder.of(options))


def _refuse_roles(signature: Signature, roles: set[str]) -> None:
    for name, role in signature.supplied.items():
        if role in roles:
            raise DeclarationError(
                f'the parameter "{name}" asks for a {role.title()}, which is not given here'
            )


def _command(plugin: Plugin, name: str, actions: Mapping[str, ActionJson]) -> CommandJson:
    command = plugin.commands[name]
    if not command["action"] or command["action"] not in actions:
        raise DeclarationError(
            f'Plugin {plugin.id}: the command "{name}" needs a function, or the name of one of its actions'
        )
    description = command["description"] or actions[command["action"]]["title"]
    return command | {"description": description}
