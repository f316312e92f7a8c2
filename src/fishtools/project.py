"""A project's folder and its fishtools.yaml."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from attrs import field, frozen

from fishtools_sdk.sharing import make_shared_folder, user_id
from fishtools_sdk.words import phrase

from .cache import DataCache, digest, make_state_folder
from .errors import Problem, Refused, problem
from .files import read_limited
from .values import seconds

if TYPE_CHECKING:
    from .documents.nodes import Node

PROJECT_FILE = "fishtools.yaml"
LOCK_FILE = "fishtools.lock"
FORMAT_VERSION = 1
_CACHE_MEGABYTES = 256

_DURATION = {"type": "string"}
_TEXT = {"type": "string", "minLength": 1}
_ENVIRONMENT = {
    "type": "object",
    "additionalProperties": False,
    "properties": {"source": {"enum": ["host", "bundled", "tool"]}, "executable": _TEXT},
}
_SCHEMA = {
    "type": "object",
    "additionalProperties": False,
    "properties": {
        "formatVersion": {"type": "integer"},
        "envFile": _TEXT,
        "plugins": {
            "type": "object",
            "additionalProperties": {
                "type": "object",
                "additionalProperties": False,
                "properties": {
                    "path": _TEXT,
                    "package": _TEXT,
                    "config": {"type": "object"},
                    "environments": {"type": "object", "additionalProperties": _ENVIRONMENT},
                },
            },
        },
        "logs": {
            "type": "object",
            "additionalProperties": False,
            "properties": {
                "keepRuns": {"type": ["integer", "null"], "minimum": 1},
                "maxStepOutput": {"type": "string"},
            },
        },
        "cache": {
            "type": "object",
            "additionalProperties": False,
            "properties": {"maxMegabytes": {"type": "number", "exclusiveMinimum": 0, "maximum": 10**9}},
        },
        "timeouts": {
            "type": "object",
            "additionalProperties": False,
            "properties": dict.fromkeys(
                ("grace", "serviceStart", "serviceDispose", "maintenance"), _DURATION
            ),
        },
    },
}


@frozen(slots=False, eq=False, repr=False)
class PluginEntry:
    """A plugin's lines in the project file. Its config stays a document until the plugin's schema reads it."""

    path: str | None
    config: Node | None
    line: int
    package: str | None
    # By name, the `source` and `executable` to use in place of what the plugin declares.
    environments: dict[str, dict[str, str]]


@frozen(slots=False, eq=False, repr=False)
class Timeouts:
    """In seconds. Each field's alias is its key in the project file."""

    grace: float = 10
    service_start: float = field(default=60, alias="serviceStart")
    service_dispose: float = field(default=10, alias="serviceDispose")
    maintenance: float = 300


@frozen(slots=False, eq=False, repr=False)
class Settings:
    plugins: dict[str, PluginEntry]
    keep_runs: int | None = None
    timeouts: Timeouts = Timeouts()
    # A file of variables, as it is written in the project file.
    env_file: str | None = None
    # In bytes.
    max_step_output: int | None = None
    # The most that the results of cached steps may take.
    cache_megabytes: float = _CACHE_MEGABYTES


class Project:
    # Set by the command line, for --workspace and in a bundle.
    chosen: ClassVar[Callable[[], Project] | None] = None

    def __init__(self, root: Path) -> None:
        self.root = root
        self.file = root / PROJECT_FILE
        self.lock_file = root / LOCK_FILE
        self.workflows = root / "workflows"
        self.state = root / ".fishtools"
        self.runs = self.state / "runs"
        self.packages = self.state / "packages"
        # The first user's, and this user's own.
        self.secrets_files = self.state / "secrets.json", self.state / f"secrets-{user_id()}.json"
        self.cache = DataCache(self.state / "cache")

    @classmethod
    def find(cls, start: Path) -> Project:
        """The nearest folder upward with a project file, else `start` itself."""
        start = start.resolve()
        return cls(
            next((folder for folder in (start, *start.parents) if (folder / PROJECT_FILE).exists()), start)
        )

    @classmethod
    def default(cls, start: Path) -> Project:
        return cls.chosen() if cls.chosen else cls.find(start)

    def state_folder(self, name: str = "") -> Path:
        """A folder under .fishtools/, made if need be. Only those who may write in the project can enter it."""
        make_state_folder(self.state)
        return make_shared_folder(self.state / name) if name else self.state

    def identity(self) -> str | None:
        """What stays when the folder is renamed, and differs in a copy, even at the same path on another machine.

        A host name would not do, since a container has a new one at each start.
        """
        try:
            # This file is written once, with the state folder.
            status = os.stat(self.state / ".gitignore")
        except OSError:
            return None
        return f"{status.st_ino:x}-{status.st_mtime_ns:x}"

    @property
    def secrets_file(self) -> Path:
        """Saved secrets are private, so a user who cannot read the first user's gets a file of their own."""
        first, own = self.secrets_files
        is_closed = os.path.exists(first) and not os.access(first, os.R_OK)
        return own if is_closed or os.path.exists(own) else first

    def notices(self) -> list[str]:
        """What a run should say of the project before it starts."""
        if (own := self.secrets_file) == self.secrets_files[0] or own.exists():
            return []
        return [
            phrase(
                "The secrets in .fishtools/secrets.json are another user's, and cannot be read. Save your own"
                ' with "fst plugin config".'
            )
        ]

    def read_file(self) -> bytes:
        return read_limited(self.file, PROJECT_FILE) if self.file.exists() else b""

    def settings(self, content: bytes) -> Settings:
        if not content:
            return Settings({})
        key = digest(content)
        settings: Settings | None = self.cache.get(PROJECT_FILE, key)
        if settings is None:
            settings = parse_settings(content)
            self.cache.put(PROJECT_FILE, key, settings)
        return settings


def _bytes(size: str) -> int:
    """0 for what is no size."""
    if not (match := re.fullmatch(r"(?i)(\d{1,15}(?:\.\d+)?) ?(?:([kmg])(i?))?b", size)):
        return 0
    power = " kmg".index((match[2] or " ").lower())
    return int(float(match[1]) * (1024 if match[3] else 1000) ** power)


def parse_settings(content: bytes) -> Settings:
    from .documents import parse
    from .documents.nodes import line_at, node_at
    from .schema.reading import Reader
    from .schema.shape import Shape

    problems: list[Problem] = []

    class SettingsReader(Reader):
        def value(self, node: Node, shape: Shape, path: Any) -> Any:
            return {} if path[::2] == ("plugins", "config") else super().value(node, shape, path)

    root = parse(content, PROJECT_FILE)
    reader = SettingsReader(lambda fault: problems.append(fault.at(PROJECT_FILE, fault.line)), "key")
    data = reader.read(root, Shape(_SCHEMA))
    if problems:
        raise Refused(*problems)
    if data.get("formatVersion", FORMAT_VERSION) != FORMAT_VERSION:
        hint = phrase("Upgrade Fishtools to open this project.")
        reader.fault(
            line_at(root, ("formatVersion",))[0],
            ("formatVersion",),
            problem("project.format", "{subject} must be {version}", version=FORMAT_VERSION, hint=hint),
        )
    for id, entry in data.get("plugins", {}).items():
        if "path" in entry and "package" in entry:
            reader.fault(
                line_at(root, ("plugins", id))[0],
                ("plugins", id),
                problem("project.two-sources", "{subject} takes a path or a package, not both"),
            )
    cap = data.get("logs", {}).get("maxStepOutput")
    if cap is not None and (cap := _bytes(cap)) < 1000:
        place = ("logs", "maxStepOutput")
        hint = phrase("Write 1kB or more, as in 500kB, 10MB or 1GiB.")
        reader.fault(
            line_at(root, place)[0], place, problem("project.size", "{subject} is not a size", hint=hint)
        )
    timeouts = {}
    for name, text in data.get("timeouts", {}).items():
        if (length := seconds(text)) is None:
            path = ("timeouts", name)
            reader.fault(
                line_at(root, path)[0],
                path,
                problem(
                    "project.duration",
                    "{subject} is not a duration",
                    hint="Write seconds, or 500ms, 30s, 5m, 2h.",
                ),
            )
        else:
            timeouts[name] = length
    if problems:
        raise Refused(*problems)
    plugins = {
        id: PluginEntry(
            entry.get("path"),
            node_at(root, ("plugins", id, "config")),
            line_at(root, ("plugins", id))[0],
            entry.get("package"),
            entry.get("environments", {}),
        )
        for id, entry in data.get("plugins", {}).items()
    }
    return Settings(
        plugins,
        data.get("logs", {}).get("keepRuns"),
        Timeouts(**timeouts),
        data.get("envFile"),
        cap,
        data.get("cache", {}).get("maxMegabytes", _CACHE_MEGABYTES),
    )
