"""Rewrites pins.json from pyproject.toml: `python -m fishtools.pack.pinning [--upgrade]`, in a checkout.

Versions that still fit are kept, unless `--upgrade` is given.
"""

from __future__ import annotations

import ast
import functools
import json
import re
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Collection
from importlib.metadata import packages_distributions
from pathlib import Path

from packaging.requirements import Requirement
from uv import find_uv_bin

from fishtools_sdk.decoding import parse_python

from ..install import official
from ..install.distributions import normal
from . import pins
from .progress import PackProgress
from .runtime import Conda
from .store import PartStore, user_cache
from .targets import PYTHON, TARGETS

# What a read-only bundle can do without.
_OWN_GROUPS = {"textual": pins.TUI, "uv": pins.INSTALLER, "regex": pins.PATTERNS}
_FOR_A_TARGET = re.compile(
    rf"-((py2\.)?py3-none|cp3\d+-abi3|cp{PYTHON.replace('.', '')}-\w+)"
    r"-(any|win_amd64|.*linux.*_(x86_64|aarch64))\.whl$"
)
# Python's other dependencies serve modules that are left out, or are under the GPL.
_RUNTIME_PACKAGES = {
    *("python", "bzip2", "libexpat", "libffi", "liblzma", "libsqlite", "libuuid", "libzlib", "openssl"),
    *("libgcc", "ca-certificates", "vc14_runtime"),
}
_owners = functools.cache(packages_distributions)


def imported_libraries(folder: Path, besides: Collection[str] = ()) -> set[str]:
    """The installed distributions that the code in a folder imports. `besides` are names of files and folders."""
    modules: set[str] = set()
    for path in folder.rglob("*.py"):
        if not set(path.relative_to(folder).parts) & set(besides):
            for node in ast.walk(parse_python(path.read_bytes())):
                if isinstance(node, ast.Import):
                    modules.update(alias.name for alias in node.names)
                elif isinstance(node, ast.ImportFrom) and not node.level:
                    modules.add(node.module or "")
    owners = _owners()
    return {normal(name) for module in modules for name in owners.get(module.partition(".")[0], ())}


def declared_groups(checkout: Path) -> dict[str, list[str]]:
    """Each group's requirements, as pyproject.toml has them."""
    project = tomllib.loads((checkout / "pyproject.toml").read_text("utf-8"))["project"]
    extras = project["optional-dependencies"]
    groups = {name: extras[name] for name in (*official.BUILT_IN, *official.OPTIONAL) if name in extras}
    # A plain install has the built-in plugins' libraries, which a bundle without those plugins does not need.
    of_plugins = {
        normal(Requirement(text).name) for name in official.BUILT_IN for text in groups.get(name, ())
    }
    of_plugins -= imported_libraries(checkout / "src")
    for text in project["dependencies"]:
        if (name := normal(Requirement(text).name)) not in of_plugins:
            groups.setdefault(_OWN_GROUPS.get(name, pins.CORE), []).append(text)
            continue
        # One plugin's extra must not take a library away from another that has none.
        for plugin in official.BUILT_IN:
            if plugin not in extras and name in imported_libraries(checkout / "contrib" / plugin, ["tests"]):
                groups.setdefault(plugin, []).append(text)
    return groups | {pins.CONDA_CLIENT: ["py-rattler>=0.30,<0.31"]}


def _resolve(requirements: list[str], *options: str | Path) -> str:
    command = [find_uv_bin(), "pip", "compile", "-", "--quiet", "--no-config", "--universal"]
    command += ["--python", sys.executable, "--python-version", PYTHON, "--only-binary", ":all:"]
    return subprocess.check_output([*command, *options], input="\n".join(requirements), text=True)


def _pin_libraries(groups: dict[str, list[str]], preferred: dict[str, pins.Pin]) -> pins.Pins:
    members: dict[str, dict[str, str]] = {group: {} for group in groups}
    libraries: dict[str, pins.Pin] = {}
    with tempfile.TemporaryDirectory() as scratch:
        # All are resolved together first, so that any of the groups can share a bundle.
        together = Path(scratch, "together.txt")
        together.write_text("".join(f"{name}=={pin['version']}\n" for name, pin in preferred.items()))
        _resolve([line for lines in groups.values() for line in lines], "-o", together)
        for group, requirements in groups.items():
            lock = tomllib.loads(_resolve(requirements, "-c", together, "--format", "pylock.toml"))
            for package in lock["packages"]:
                if any(target.accepts(marker := package.get("marker", "")) for target in TARGETS.values()):
                    # The conda client runs on the builder, which can be any machine.
                    hashes = sorted(
                        wheel["hashes"]["sha256"]
                        for wheel in package["wheels"]
                        if group == pins.CONDA_CLIENT or _FOR_A_TARGET.search(wheel["url"])
                    )
                    members[group][package["name"]] = marker
                    libraries[package["name"]] = {"version": package["version"], "hashes": hashes}
    return {"requirements": groups, "groups": members, "libraries": libraries}


def _write(content: pins.Pins) -> None:
    pins.FILE.write_text(json.dumps(content, indent=1, sort_keys=True) + "\n", "utf-8", newline="\n")
    pins.read_pins.cache_clear()


def main(upgrade: bool) -> None:
    old = pins.Pins() if upgrade else pins.read_pins()
    new = old | _pin_libraries(declared_groups(Path.cwd()), old.get("libraries", {}))
    _write(new)
    runtime = dict(new.get("runtime", {}))
    for target in (target for target in TARGETS.values() if target.name not in runtime):
        conda = Conda(PartStore(user_cache()), PackProgress())
        solved = conda.ask("solve", platform=target.conda_platform, spec=f"python {PYTHON}.* *_cpython")
        runtime[target.name] = {name: solved[name] for name in solved.keys() & _RUNTIME_PACKAGES}
    _write(new | {"runtime": runtime})


if __name__ == "__main__":
    main("--upgrade" in sys.argv)
