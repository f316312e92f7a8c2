"""What a bundle asks of the machine that it runs on, and what its user should know."""

from __future__ import annotations

import posixpath
from collections.abc import Iterable, Iterator, Sequence

from attrs import frozen

from ..manifest import Manifest
from ..workflow.language.plan import Plan
from .parts import Part
from .targets import GLIBC_VERSIONS, Target, numbers

_GLIBC_LIBRARIES = ("libc", "libm", "libdl", "libpthread", "librt", "libutil", "libresolv", "ld-linux-x86-64")
_PLATFORM_NAMES = {"linux": ("linux",), "win32": ("win32", "windows", "win")}
_ARCHITECTURE_NAMES = ("x64", "x86_64", "x86-64", "amd64")


@frozen
class Need:
    """Something that the target must provide."""

    # system, environment, secret, variable, setting or path.
    kind: str
    name: str
    message: str


def minimum_system(target: Target, parts: Sequence[Part]) -> dict[str, str]:
    if target.is_windows:
        return {"architecture": "x86-64", "windows": "10"}
    versions = (part.facts.get("glibc") or GLIBC_VERSIONS[0] for part in parts)
    return {"architecture": "x86-64", "glibc": max(GLIBC_VERSIONS[0], *versions, key=numbers)}


def system_needs(target: Target, parts: Sequence[Part]) -> Iterator[Need]:
    if target.is_windows:
        yield Need("system", "windows", "Windows 10 or Server 2016, or later, on x86-64")
        return
    glibc = minimum_system(target, parts)["glibc"]
    newest = [part.name for part in parts if part.facts.get("glibc") == glibc != GLIBC_VERSIONS[0]]
    why = f" (for {', '.join(newest)})" if newest else ""
    yield Need("system", "glibc", f"Linux on x86-64, with /bin/sh and glibc {glibc} or later{why}")
    packed = {posixpath.basename(name) for part in parts for name in part.files or ()}
    users: dict[str, list[str]] = {}
    for part in parts:
        for library in part.facts.get("sharedLibraries", ()):
            if library not in packed and library.partition(".so")[0] not in _GLIBC_LIBRARIES:
                users.setdefault(library, []).append(part.name)
    for library, names in sorted(users.items()):
        yield Need("system", library, f"the shared library {library}, for {', '.join(names)}")


def variable_needs(plans: Iterable[Plan]) -> Iterator[Need]:
    for workflow in (workflow for plan in plans for workflow in plan.workflows.values()):
        for name, line in () if workflow.is_inline else sorted(workflow.variables.items()):
            optional = ", which can do without it" * (line is None)
            yield Need("variable", name, f"the variable {name}, for the workflow {workflow.id}{optional}")


def platform_notices(manifests: Iterable[Manifest], target: Target) -> Iterator[str]:
    for manifest in manifests:
        for key, declared, names in (
            ("platforms", manifest.platforms, _PLATFORM_NAMES[target.platform]),
            ("architectures", manifest.architectures, _ARCHITECTURE_NAMES),
        ):
            if declared and not {name.lower() for name in declared} & {*names, target.name}:
                yield f"the plugin {manifest.id} declares the {key} {', '.join(declared)}; the target is {target.name}"
