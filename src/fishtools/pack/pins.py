"""fst's own pins: the exact runtime and libraries that go into every bundle."""

from __future__ import annotations

import functools
import json
from pathlib import Path
from typing import TypedDict

from attrs import frozen

from .targets import Target

FILE = Path(__file__).with_name("pins.json")
# Groups of libraries. Each official plugin that has libraries is a group too, under its name.
CORE, TUI, INSTALLER, CONDA_CLIENT = "fst", "fst:tui", "fst:installer", "fst:conda"
# What the expression functions that take a regular expression import.
PATTERNS = "fst:patterns"
TOOL_GROUPS = (CORE, TUI, INSTALLER, PATTERNS)


@frozen
class PinnedLibrary:
    """One exact distribution. With a local `wheel`, no index is asked for its name."""

    name: str
    version: str
    hashes: tuple[str, ...]
    wheel: Path | None = None

    @property
    def requirement(self) -> str:
        exact = f"{self.name} @ {self.wheel.as_uri()}" if self.wheel else f"{self.name}=={self.version}"
        return " ".join([exact, *(f"--hash=sha256:{known}" for known in self.hashes)])


class Pin(TypedDict):
    version: str
    hashes: list[str]


class Pins(TypedDict, total=False):
    """The content of pins.json."""

    # By group: what pyproject.toml asks for, and the marker of each library that this brings.
    requirements: dict[str, list[str]]
    groups: dict[str, dict[str, str]]
    libraries: dict[str, Pin]
    # By target and conda package: its `version`, `file` and `sha256`.
    runtime: dict[str, dict[str, dict[str, str]]]


@functools.cache
def read_pins() -> Pins:
    pins: Pins = json.loads(FILE.read_bytes())
    return pins


def pinned_libraries(group: str, target: Target) -> list[PinnedLibrary]:
    pins = read_pins()
    return [
        PinnedLibrary(name, pins["libraries"][name]["version"], tuple(pins["libraries"][name]["hashes"]))
        for name, marker in pins["groups"].get(group, {}).items()
        if target.accepts(marker)
    ]


def runtime_packages(target: Target) -> dict[str, dict[str, str]]:
    """Each conda package's `version`, `file` and `sha256`."""
    return read_pins()["runtime"][target.name]
