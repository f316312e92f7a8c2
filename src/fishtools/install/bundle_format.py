"""The JSON files in which a bundle describes itself. Only pack and the type checker import this."""

from __future__ import annotations

from typing import NotRequired, TypedDict


class Facts(TypedDict, total=False):
    """What preparing a part found out."""

    distribution: str
    hashes: list[str]
    requires: list[str]
    # The oldest glibc that it runs on.
    glibc: str | None
    sharedLibraries: list[str]
    # For the runtime: each conda package's version.
    packages: dict[str, str]


class PackedOrigin(TypedDict):
    """The fields of an Origin, with paths from the bundle's top."""

    module: str
    attribute: str
    path: str
    fingerprint: str
    site: str
    modules: list[str]


class PackedPlugin(TypedDict):
    """Where a plugin is, unless it is official, and what packing it again needs."""

    origin: PackedOrigin | None
    libraries: list[str]
    imports: list[str]
    licenses: list[str]
    facts: Facts


class About(TypedDict):
    formatVersion: int
    target: str
    readOnly: bool
    plugins: dict[str, PackedPlugin]
    # The hash of each file that may not be edited in the workspace.
    fixed: dict[str, str]


class PackedEnvironment(TypedDict):
    key: str
    name: str
    plugin: str
    actions: list[str]
    allowed: list[str]
    source: str
    executable: str | None


class PackedNeed(TypedDict):
    kind: str
    name: str
    message: str


class BundleManifest(TypedDict):
    formatVersion: int
    name: str
    target: str
    minimumSystem: dict[str, str]
    readOnly: bool
    entries: list[dict[str, str]]
    fishtools: str | None
    runtime: dict[str, str]
    # The versions of the plugins and of the libraries.
    plugins: dict[str, str]
    libraries: dict[str, str]
    environments: list[PackedEnvironment]
    needs: list[PackedNeed]
    emptyFolders: list[str]
    # Each file's hash.
    files: dict[str, str]
    checksum: NotRequired[str]


class OfferedPart(TypedDict):
    """A runtime or library that another bundle can take."""

    kind: str
    name: str
    version: str
    # Whether each file is executable.
    files: dict[str, bool]
    facts: Facts
