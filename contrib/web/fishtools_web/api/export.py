"""Bundles. They are written to the project's dist folder, and no request can name another place."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncGenerator
from contextlib import suppress
from pathlib import Path

import anyio
from starlette.responses import Response

from ..answers import HEARTBEAT, BadRequest, EventStream, frame
from ..calls import Call, Endpoint, Json

_OPTIONS = {
    "target?": str,
    "name?": str,
    "with?": list,
    "web?": bool,
    "readOnly?": bool,
    "environments?": dict,
}
_REQUEST = {"workflows": list, **_OPTIONS}


async def _request(call: Call) -> Json:
    options = {name: value for name, value in call.arguments.items() if f"{name}?" in _OPTIONS}
    files = [await call.workflow_file(name) for name in call["workflows"]]
    return options | {"workflows": files, "out": str(call.app.root / "dist")}


async def targets(call: Call) -> list[str]:
    return call.app.packer.targets()


async def preview(call: Call) -> Json:
    return dict(await call.app.packer.preview(await _request(call), sizes=bool(call["sizes"])))


async def pack(call: Call) -> Response:
    request = await _request(call)
    # So that what can be refused at once is refused with a status.
    await call.app.packer.preview(request, sizes=False)

    async def frames() -> AsyncGenerator[bytes, None]:
        stages: asyncio.Queue[Json | None] = asyncio.Queue()
        packing = asyncio.create_task(call.app.packer.pack(request, on_progress=stages.put_nowait))
        packing.add_done_callback(lambda _: stages.put_nowait(None))
        try:
            while True:
                told = HEARTBEAT
                with suppress(TimeoutError):
                    if (stage := await asyncio.wait_for(stages.get(), 1)) is None:
                        break
                    told = frame("progress", stage)
                yield told
        finally:
            # The reader may have gone, and then so should the half-made bundle.
            packing.cancel()
            with anyio.CancelScope(shield=True):
                await asyncio.wait([packing])
        bundle = packing.result()
        archive = Path(bundle["archive"])
        call.session.bundles[archive.name] = archive
        yield frame("end", {**bundle, "archive": archive.name})

    return EventStream(frames())


async def download(call: Call) -> Json:
    if (archive := call.session.bundles.get(call["archive"])) is None:
        raise BadRequest(f'This server has not packed "{call["archive"]}"', 404)
    return call.session.downloads.offer(archive)


ENDPOINTS = [
    Endpoint("GET", "export/targets", targets, changes=True),
    Endpoint("POST", "export/preview", preview, {**_REQUEST, "sizes?": bool}, changes=True),
    Endpoint("POST", "export", pack, _REQUEST, changes=True),
    Endpoint("POST", "export/download", download, {"archive": str}, changes=True),
]
