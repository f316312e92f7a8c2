import pytest

pytestmark = pytest.mark.anyio

PLUGIN = """
from collections.abc import AsyncIterator
from typing import Annotated

import attrs
from fishtools_sdk import Inject, Plugin, Secret, Ui


@attrs.frozen
class Settings:
    token: Secret | None = None


plugin = Plugin("noisy", version="1.0.0", config=Settings)


@plugin.provides("noisy.line")
async def line(config: Settings) -> AsyncIterator[object]:
    print("dialling with", config.token)
    yield object()


@plugin.action
async def chat(line: Annotated[object, Inject("noisy.line")]) -> None:
    print("\\x1b[2Jchatter")


@plugin.command("quiz", description="Ask two things")
async def quiz(ui: Ui) -> None:
    name = await ui.input("Who is there?")
    colour = await ui.select("Which colour?", ["red", "blue"])
    await ui.show(f"{name} likes {colour}")
"""


async def test_a_plugin_is_added_configured_used_and_removed(folder):
    (folder.root / "noisy.py").write_text(PLUGIN)
    async with folder.opened() as user:
        await user.enter("/plugins")
        await user.press("a", *"noisy.py", "enter")
        await user.sees("Added noisy 1.0.0", "/quiz")
        await user.press("enter", "enter", *"hunter2")
        assert "hunter2" not in user.screen
        await user.press("enter", "s")
        await user.sees("Saved.", "token ***")

        await user.press("escape", "escape")
        await user.enter("/quiz")
        await user.sees("Who is there?")
        await user.enter("Ada")
        await user.sees("Which colour?")
        await user.press("down", "enter")
        await user.sees("Ada likes blue")

        await user.enter("/run noisy:chat")
        await user.sees("noisy:chat succeeded")
        assert "chatter" not in user.screen
        await user.press("ctrl+o")
        await user.sees("│ chatter", "dialling with ***")
        await user.enter("/services")
        await user.sees("noisy.line ready")

        await user.press("escape")
        await user.enter("/plugins")
        await user.press("end", "d", "y")
        await user.sees("In use by")
        await user.press("y")
        await user.sees("Removed noisy")
        await user.press("escape", *"/qui")
        await user.sees("/quit")
        assert "/quiz" not in user.screen


async def test_a_command_added_from_outside_is_found_at_once(folder):
    (folder.root / "noisy.py").write_text(PLUGIN)
    async with folder.opened() as user:
        await user.sees("Actions")
        (folder.root / "fishtools.yaml").write_text(
            "plugins: {noisy: {path: noisy.py, config: {token: hunter2}}}"
        )
        await user.enter("/quiz")
        await user.sees("Who is there?")


async def test_maintenance_mode_is_toggled_and_refuses_runs(folder):
    async with folder.opened() as user:
        await user.enter("/plugins")
        await user.press("m")
        await user.sees("Maintenance mode is on")
        await user.press("escape")
        await user.enter("/run std:set value=1")
        await user.sees("Leave maintenance mode on the Plugins screen")
        await user.enter("/plugins")
        await user.press("m")
        await user.sees("Maintenance mode is off")
        assert not user.project.maintenance_mode.status()["on"]


async def test_triggers_show_their_next_and_last_runs(folder):
    folder.workflow("beat", 'steps: [{id: a, action: "std:set", with: {value: 1}}]')
    triggers = '{tick: {workflow: beat, every: 1s}, yearly: {workflow: beat, cron: "0 0 1 7 *"}}'
    (folder.root / "fishtools.yaml").write_text(
        f"plugins: {{triggers: {{config: {{triggers: {triggers}}}}}}}"
    )
    async with folder.opened(size=(120, 24)) as user:
        await user.enter("/triggers")
        await user.sees("next last", "tick beat", "succeeded", "yearly beat")
        await user.press("down")
        await user.sees("-07-01 00:00:00")
        await user.press("up", "enter")
        await user.sees("by tick")


FITTING = """
from fishtools_sdk import Environment, Plugin

plugin = Plugin("ml", version="1.0.0")


@plugin.action(environments=[Environment("python", "host", "python3", alternatives=["tool"])])
def fit() -> None:
    pass
"""


async def test_pack_shows_what_goes_in_and_switches_an_environments_source(folder):
    (folder.root / "ml.py").write_text(FITTING)
    (folder.root / "fishtools.yaml").write_text("plugins: {ml: {path: ml.py}}")
    folder.workflow("one", 'steps: [{id: a, action: "ml:fit"}]')
    async with folder.opened(size=(120, 40)) as user:
        # Measuring sizes needs downloads.
        preview = user.project.packer.preview
        user.project.packer.preview = lambda request, sizes: preview(request, sizes=False)
        await user.enter("/pack")
        await user.sees("Tick the workflows")
        await user.press("p")
        await user.until(lambda: user.screen.count("Tick the workflows") == 2)
        await user.press("space")
        await user.sees("[x] one", "ml 1.0.0", "workflows/one.yaml", "python host", "python3")
        await user.press("end", "enter", "down", "enter")
        await user.sees("python tool")
        await user.stops_seeing("python3")
        await user.press("home", "down", "enter")
        await user.sees("linux-arm64-glibc")
        await user.press("down", "enter")
        await user.sees("Linux on ARM64")
