"""The workbench in a browser. Nothing heavy is imported until the server starts."""

from collections.abc import AsyncIterator
from typing import Annotated, Any

from fishtools_sdk import Application, Inject, Plugin, Schema, Ui, __version__

plugin = Plugin("web", version=__version__, description="Build, run and watch workflows in a browser.")


@plugin.provides("web.server", resident=True)
async def server(app: Annotated[Application, Inject("fishtools.app")]) -> AsyncIterator[Any]:
    """The web server."""
    from .server import serving

    async with serving(app) as running:
        yield running


@plugin.command("web", description="Open the workbench in a browser.", hosts=True)
async def web(
    server: Annotated[Any, Inject("web.server")],
    ui: Ui,
    host: str = "127.0.0.1",
    port: Annotated[int, Schema(minimum=0, maximum=65535)] | None = None,
) -> None:
    """Open the workbench in a browser.

    Args:
        host: The address to listen on. Whoever has the link can run code here.
        port: The port to listen on; 0 is any free one. By default 8470, or a free one if that is taken.
    """
    import anyio

    async with server.listening(host, port) as listener:
        await ui.show(listener.announcement)
        await anyio.sleep_forever()
