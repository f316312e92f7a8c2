"""The `Plugin` object, which collects a plugin's declarations."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, NamedTuple, TypedDict, TypeVar, overload

from ._errors import DeclarationError

T = TypeVar("T")
Function = TypeVar("Function", bound=Callable[..., Any])
Source = Literal["host", "bundled", "tool"]

_PLUGIN_ID = re.compile(r"(@\w[\w.-]*/)?\w[\w.-]*", re.ASCII)
_NAME = re.compile(r"\w[\w.-]*")

_ACTION_OPTIONS = {
    "name",
    "title",
    "input",
    "output",
    "presets",
    "environments",
    "examples",
    "tags",
    "metadata",
    "read_only",
    "instant",
    "borrows",
}


class Preset(NamedTuple):
    """A named condition on an action's output, for editors to offer. `path` is dotted, as in `npu.status`."""

    name: str
    title: str
    path: str
    op: str = "eq"
    value: Any = True


class Environment(NamedTuple):
    """Something that actions run on, such as a Python interpreter.

    `executable` is the program to find on the host. `bundled` maps a target to a folder inside the plugin
    and an executable inside that. `version` and `packages` are carried for other plugins to check.
    """

    name: str
    source: Source = "host"
    executable: str | None = None
    bundled: Mapping[str, tuple[str, str]] | None = None
    alternatives: Sequence[Source] = ()
    version: str | None = None
    packages: Sequence[str] = ()


class Declared(NamedTuple):
    function: Callable[..., Any]
    options: dict[str, Any]


class CommandJson(TypedDict):
    description: str
    action: str | None
    hosts: bool


class Plugin:
    """A plugin's identity and declarations. Its decorators return the function, so a test can call it."""

    def __init__(
        self,
        id: str,
        *,
        version: str = "0.0.0",
        description: str = "",
        config: type | None = None,
        dependencies: Mapping[str, str] | None = None,
        sdk: str = "",
        resources: Sequence[str] = (),
        templates: Sequence[str] = (),
        platforms: Sequence[str] = (),
        architectures: Sequence[str] = (),
        environments: Sequence[Environment] = (),
        metadata: Mapping[str, Any] | None = None,
    ) -> None:
        if not _PLUGIN_ID.fullmatch(id):
            raise DeclarationError(f'"{id}" is not a plugin id: use "name" or "@scope/name"')
        lists = {"resources": resources, "templates": templates}
        for name, texts in (lists | {"platforms": platforms, "architectures": architectures}).items():
            if isinstance(texts, str):
                raise DeclarationError(f"Plugin {id}: write {name} as a list, [{texts!r}]")
        if not isinstance(dependencies or {}, Mapping):
            raise DeclarationError(f'Plugin {id}: write dependencies as {{"other": ">=1"}}')
        self.id = id
        self.version = version
        self.description = description
        self.config = config
        self.dependencies = dict(dependencies or {})
        self.sdk = sdk
        self.resources = tuple(resources)
        self.templates = tuple(templates)
        self.platforms = tuple(platforms)
        self.architectures = tuple(architectures)
        self.environments = tuple(environments)
        self.metadata = dict(metadata or {})
        self.actions: dict[str, Declared] = {}
        self.services: dict[str, Declared] = {}
        self.commands: dict[str, CommandJson] = {}
        self.config_check: Callable[..., Any] | None = None

    @overload
    def action(self, function: Function, /) -> Function: ...

    @overload
    def action(
        self,
        function: None = None,
        /,
        *,
        name: str | None = None,
        title: str | None = None,
        input: Mapping[str, Any] | None = None,
        output: Mapping[str, Any] | None = None,
        presets: Sequence[Preset] = (),
        environments: Sequence[Environment] = (),
        examples: Sequence[Mapping[str, Any]] = (),
        tags: Sequence[str] = (),
        metadata: Mapping[str, Any] | None = None,
        read_only: bool = False,
        instant: bool = False,
        borrows: bool = False,
    ) -> Callable[[Function], Function]: ...

    def action(self, function: Any = None, /, **options: Any) -> Any:
        """Declare an action. Hints and the docstring give its schemas, unless `input` or `output` do.

        `read_only` promises that the action changes nothing, so `resume` knows that it undid no earlier step.
        `instant` promises that a plain function returns at once, so it needs no thread. Nothing can interrupt it.
        `borrows` promises that the action never changes a list or mapping in its inputs, so it needs no copy of them.
        """

        def declare(function: Function) -> Function:
            name = options.get("name") or function.__name__
            if options.get("instant") and inspect.iscoroutinefunction(function):
                raise DeclarationError(f'The action "{name}" is instant, so it must be a plain def')
            self._add(self.actions, "action", name, Declared(function, options))
            return function

        if unknown := options.keys() - _ACTION_OPTIONS:
            raise DeclarationError(f'@plugin.action has no option "{min(unknown)}"')
        if function is not None and not callable(function):
            raise DeclarationError(f"Name an action by keyword: @plugin.action(name={function!r})")
        return declare(function) if function else declare

    def provides(
        self,
        service: str,
        *,
        scope: Literal["app", "run", "step"] = "app",
        autostart: bool | str = False,
        resident: bool = False,
        start_timeout: float | None = None,
        dispose_timeout: float | None = None,
    ) -> Callable[[Function], Function]:
        """Declare a service: an async generator that yields the object once, and then disposes it.

        `autostart` may name a setting. The service then starts by itself only while that is set and not empty.
        """
        options = {
            "scope": scope,
            "autostart": autostart,
            "resident": resident,
            "startTimeout": start_timeout,
            "disposeTimeout": dispose_timeout,
        }

        def declare(function: Function) -> Function:
            self._add(self.services, "service", service, Declared(function, options))
            return function

        return declare

    def command(
        self, name: str, *, description: str = "", action: str | None = None, hosts: bool = False
    ) -> Callable[[Function], Function]:
        """Declare `fst NAME`: name an action of this plugin, or decorate a function that may take a Ui.

        A function that `hosts` is not a run: it keeps the application open until it returns or is cancelled.
        It counts as started at its first `ui.show`; an ActionError before that is a refusal.
        """
        if callable(name):
            raise DeclarationError('Name the command: @plugin.command("NAME")')
        if hosts and action:
            raise DeclarationError(f'The command "{name}" hosts, so it needs a function, not an action')
        command: CommandJson = {"description": description, "action": action, "hosts": hosts}
        self._add(self.commands, "command", name, command)

        def declare(function: Function) -> Function:
            if action:
                raise DeclarationError(f'The command "{name}" takes an action or a function, not both')
            command["action"] = own_action = f"command.{name}"
            options = {"command": True, "hosts": hosts}
            self._add(self.actions, "action", own_action, Declared(function, options))
            return function

        return declare

    def checks_config(self, function: Function, /) -> Function:
        """Declare a check of the settings, for `fst workflow check`, `doctor` and `pack`.

        It is given the config and a `Configured`, and yields a refusal for each fault.
        """
        self.config_check = function
        return function

    def _add(self, table: dict[str, T], kind: str, name: str, declaration: T) -> None:
        if not isinstance(name, str) or not _NAME.fullmatch(name):
            raise DeclarationError(f"Plugin {self.id}: {name!r} is not a valid {kind} name")
        if name in table:
            raise DeclarationError(f'Plugin {self.id} declares the {kind} "{name}" twice')
        table[name] = declaration

    def __repr__(self) -> str:
        return f"Plugin({self.id!r}, version={self.version!r})"
