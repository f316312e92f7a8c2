"""Finds the executable of each environment that an action declares."""

from __future__ import annotations

import shutil
import sys

from fishtools_sdk import ResolvedEnvironment

from ..errors import Failure
from ..host.loaded import LoadedPlugin
from ..manifest import Action

TARGET = "win32-x64" if sys.platform == "win32" else "linux-x64-glibc"


def resolve_environments(plugin: LoadedPlugin, action: Action) -> dict[str, ResolvedEnvironment]:
    resolved = {}
    for declared in (*plugin.manifest.data["environments"], *action.data["environments"]):
        name, source = declared["name"], declared["source"]
        if source == "tool":
            executable: str | None = sys.executable
        elif source == "bundled":
            place = (declared["bundled"] or {}).get(TARGET)
            executable = place and shutil.which(plugin.folder.joinpath(*place))
        else:
            executable = shutil.which(declared["executable"] or name)
        if not executable:
            raise Failure(
                f'The {source} environment "{name}" of {action.id} has no executable on this machine'
            )
        resolved[name] = ResolvedEnvironment(name, source, str(executable))
    return resolved
