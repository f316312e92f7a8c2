"""Plugins, their services, and maintenance mode."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from pathlib import Path

from ..answers import BadRequest
from ..calls import Answer, Call, Endpoint, blocking

# An official plugin, a package with its versions, or a repository. Anything else is a path.
_NOT_A_PATH = re.compile(r"[A-Za-z0-9][\w.\[\],-]*(\s*[<>=!~]=?[\w.*+!,<>=~ ]+)?|(git\+)?(https?|ssh)://\S+")


async def plugins(call: Call) -> Sequence[Answer]:
    return await blocking(call.app.plugins)


def _source(text: str, root: Path) -> str:
    if _NOT_A_PATH.fullmatch(text) and not os.path.lexists(root / text):
        return text
    # By its text first, since a look at another machine's share would reach for it.
    path = Path(os.path.abspath(root / text))
    if not (
        path.is_relative_to(root) and Path(os.path.realpath(path)).is_relative_to(os.path.realpath(root))
    ):
        raise BadRequest(f'{text} is outside the project. Copy it in, or use "fst plugin add"', 403)
    if path == root or not os.path.exists(path):
        raise BadRequest(f'There is no plugin at "{text}" in this project', 404)
    return str(path)


async def add(call: Call) -> Answer:
    source = _source(call["source"].strip(), call.app.root)
    async with call.changing():
        return await call.app.add_plugin(source)


async def remove(call: Call) -> Answer:
    async with call.changing():
        return {"usedBy": await call.app.remove_plugin(call["plugin"])}


async def services(call: Call) -> Answer:
    # A changed plugin is described anew by the first to look, which must not be the loop.
    await blocking(call.app.plugins)
    return {"services": call.app.services(), "problems": call.app.autostart_problems()}


async def maintenance(call: Call) -> Answer:
    mode = call.app.maintenance_mode
    await (mode.switch_on() if call["on"] else mode.switch_off())
    return mode.status()


ENDPOINTS = [
    Endpoint("GET", "plugins", plugins),
    Endpoint("POST", "plugins", add, {"source": str, "maintenance?": bool}, changes=True),
    Endpoint("DELETE", "plugins", remove, {"plugin": str, "maintenance?": bool}, changes=True),
    Endpoint("GET", "services", services),
    Endpoint("PUT", "maintenance", maintenance, {"on": bool}, changes=True),
]
