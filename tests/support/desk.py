"""A plugin with commands of every kind."""

from typing import Annotated

import anyio

from fishtools_sdk import ActionError, Application, Inject, Plugin, Step, Ui

plugin = Plugin("desk", version="1.0.0")


@plugin.action
async def double(number: int = 1, dry_run: bool = False) -> dict[str, int]:
    """Double a number."""
    return {"number": number if dry_run else number * 2}


plugin.command("twice", action="double")


@plugin.command("order")
async def order(ui: Ui, step: Step) -> dict[str, str]:
    """Take an order."""
    await step.print("Welcome")
    name = await ui.input("Name", default="Ada")
    pin = await ui.input("PIN", secret=True)
    fish = await ui.select("Fish", ["cod", "eel"])
    await ui.show(f"{name} ({pin}) takes {fish}")
    return {"fish": fish}


@plugin.provides("desk.bell", resident=True)
async def bell(app: Annotated[Application, Inject("fishtools.app")]):
    (app.root / "bell").write_text("up")
    yield "ring"
    (app.root / "bell").write_text("down")


@plugin.provides("desk.lamp", autostart=True)
async def lamp(app: Annotated[Application, Inject("fishtools.app")]):
    if (app.root / "dark").exists():
        raise ActionError("no bulb")
    (app.root / "lamp").touch()
    yield "light"


@plugin.command("open", hosts=True)
async def open_desk(
    ui: Ui,
    app: Annotated[Application, Inject("fishtools.app")],
    sound: Annotated[str, Inject("desk.bell")],
    port: int = 80,
) -> None:
    """Keep the desk open."""
    if port == 1:
        raise ActionError("Port 1 is taken")
    await ui.show(f"{sound} on {port}: {app.autostart_problems()}")
    if port == 2:
        raise ActionError("The line went dead")
    await anyio.sleep_forever()
