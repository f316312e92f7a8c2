"""The systems that a bundle can be made for."""

from __future__ import annotations

import os
import platform
import sys

from attrs import frozen

from ..errors import refusal, suggest

# The version that every bundle runs on.
PYTHON = "3.11"
# The runtime needs the first. A library may need a later one.
GLIBC_VERSIONS = ("2.17", "2.28", "2.31", "2.34", "2.35", "2.36", "2.38", "2.39", "2.40")


@frozen
class Target:
    name: str
    # As `sys.platform`, `platform.system()` and `platform.machine()` give them there.
    platform: str
    system: str
    machine: str
    conda_platform: str
    launcher: str
    # The interpreter and its library are inside runtime/.
    python: str
    standard_library: str
    archive_suffix: str

    @property
    def is_windows(self) -> bool:
        return self.platform == "win32"

    def runs_here(self, glibc: str | None = GLIBC_VERSIONS[0]) -> bool:
        if (sys.platform, platform.machine()) != (self.platform, self.machine):
            return False
        if self.is_windows:
            return True
        try:
            own = os.confstr("CS_GNU_LIBC_VERSION") or ""
        except (ValueError, OSError):
            return False
        return numbers(own.rpartition(" ")[2] or "0") >= numbers(glibc or "0")

    def accepts(self, marker: str, python_version: str = f"{PYTHON}.17") -> bool:
        """Whether a requirement with this marker applies to a bundle for this target."""
        from packaging.markers import Marker

        environment = {
            "implementation_name": "cpython",
            "implementation_version": python_version,
            "os_name": "nt" if self.is_windows else "posix",
            "platform_machine": self.machine,
            "platform_python_implementation": "CPython",
            "platform_release": "",
            "platform_system": self.system,
            "platform_version": "",
            "python_full_version": python_version,
            "python_version": PYTHON,
            "sys_platform": self.platform,
            "extra": "",
        }
        return not marker or Marker(marker).evaluate(environment)


LINUX = Target(
    "linux-x64-glibc",
    "linux",
    "Linux",
    "x86_64",
    "linux-64",
    "run.sh",
    "bin/python3",
    f"lib/python{PYTHON}",
    ".tar.gz",
)
WINDOWS = Target("win32-x64", "win32", "Windows", "AMD64", "win-64", "run.cmd", "python.exe", "Lib", ".zip")
TARGETS = {target.name: target for target in (LINUX, WINDOWS)}
OWN = WINDOWS if sys.platform == "win32" else LINUX


def find_target(name: str) -> Target:
    if name not in TARGETS:
        raise refusal(
            "pack.unknown-target", 'There is no target "{name}"', name=name, hint=suggest("", TARGETS)
        )
    return TARGETS[name]


def numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, version.split(".")))
