"""Finds what in .fishtools/ would keep this user, or the project's owner, from working."""

from __future__ import annotations

import os
import shlex
import stat
from collections.abc import Iterator
from pathlib import Path

from fishtools_sdk.sharing import owner_of, refuse_foreign_links, user_id

from ..project import Project

# What all users of a project write. Records, cache entries and secrets are each user's own.
_COMMON = ("runs", "cache", "hosts", "packages", "packages/leases", "*.lock", "endings", "endings/*", "state")
_PLUGINS_STATE = ("state/*", "state/*/*")


def access_problems(project: Project) -> Iterator[str]:
    if not os.access(project.root, os.W_OK) and not os.access(project.state, os.W_OK):
        yield f"{project.root} cannot be written, so runs need --runs-dir, and plugins cannot change"
        return
    if not os.path.lexists(project.state):
        return
    inside = (path for pattern in (*_COMMON, *_PLUGINS_STATE) for path in sorted(project.state.glob(pattern)))
    closed: list[Path] = []
    for path in (project.state, *inside):
        try:
            refuse_foreign_links(path)
        except PermissionError as error:
            yield f"{error.strerror}. Remove it"
            continue
        if _is_closed(path, project.root) and not any(map(path.is_relative_to, closed)):
            closed.append(path)
            yield f"{path} belongs to {owner_of(path)}, and {_remedy(path, project.root)}"


def _is_closed(path: Path, root: Path) -> bool:
    if not os.access(path, os.R_OK | os.W_OK):
        return os.path.exists(path)
    # Root can use anything, so it asks for the project's owner.
    status, owner = path.stat(), root.stat().st_uid
    return user_id() == 0 and owner not in (0, status.st_uid) and not status.st_mode & 0o022


def _remedy(path: Path, root: Path) -> str:
    status, name = root.stat(), shlex.quote(str(path))
    if status.st_mode & stat.S_IWGRP:
        return f"is closed to the project's group. As root: chgrp {status.st_gid} {name}; chmod g+rwX {name}"
    return f"is closed to the project's owner. As root: chown -hR {status.st_uid} {name}"
