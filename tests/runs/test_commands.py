import anyio
import pytest
from tests.support import desk as desk_module

from fishtools import Refused


@pytest.fixture
def desk(fst):
    fst.add(desk_module.__file__)
    return fst


class Screen:
    def __init__(self):
        self.shown = anyio.Event()

    async def show(self, text):
        self.shown.set()

    async def input(self, prompt, **_):
        self.shown.set()
        await anyio.sleep_forever()


async def started(app, name):
    command = await app.start_command(name, ui=(screen := Screen()))
    await screen.shown.wait()
    return command


def test_command_is_a_recorded_run_whose_secret_answers_are_masked(desk):
    result = desk.command("order", answers=["", "pin-4711", "eel"])
    assert result.output == {"fish": "eel"}
    (shown,) = desk.shown
    assert shown.startswith("Ada (") and shown.endswith(") takes eel") and "pin-4711" not in shown
    assert [event["message"] for event in desk.events(result, "log")] == ["Welcome", shown]
    assert not any("pin-4711" in path.read_text("utf-8") for path in result.run_dir.iterdir())


def test_prompt_fails_where_nobody_can_answer_and_can_be_cancelled_where_somebody_can(desk):
    async def work(app):
        alone = await (await app.start_command("order")).wait()
        assert 'asks "Name", and nobody can answer' in alone.error["message"]
        waiting = await started(app, "order")
        waiting.cancel()
        assert (await waiting.wait()).status == "cancelled"

    desk.wait(work)


def test_commands_leave_with_their_plugin(desk):
    async def work(app):
        listed = [(entry["name"], entry["description"], entry["hosts"]) for entry in app.commands()]
        assert {("twice", "Double a number.", False), ("open", "Keep the desk open.", True)} <= set(listed)
        await app.remove_plugin("desk")
        assert "desk" not in {entry["plugin"] for entry in app.commands()}
        with pytest.raises(Refused, match='No plugin has the command "twice"'):
            await app.start_command("twice")

    desk.wait(work)


def test_hosting_command_is_no_run_and_holds_up_nothing(desk):
    other = desk.write("other.py", "from fishtools_sdk import Plugin\nplugin = Plugin('other')")

    async def work(app):
        command = await started(app, "open")
        await app.add_plugin(other)
        async with app.maintenance(timeout=5):
            await app.remove_plugin("other")
        assert not command.done and app.runs() == []
        assert (await app.call("desk:double", {"number": 4})).output == {"number": 8}
        command.cancel()
        assert (await command.wait()).status == "succeeded"
        assert (desk.root / "bell").read_text() == "down"

    desk.wait(work)


def test_hosting_command_starts_in_maintenance_and_ends_with_the_application(desk):
    async def work(app):
        async with app.maintenance():
            command = await started(app, "open")
        await app.close()
        assert command.done and (desk.root / "bell").read_text() == "down"

    desk.wait(work)


def test_error_is_a_refusal_until_a_hosting_command_has_started(desk):
    with pytest.raises(Refused, match="Port 1 is taken"):
        desk.command("open", {"port": 1})
    assert desk.command("open", {"port": 2}).error["message"] == "The line went dead"


def test_hosting_command_may_inject_only_resident_services(fst):
    with open(desk_module.__file__) as file:
        changed = fst.write("desk.py", file.read().replace('Inject("desk.bell")', 'Inject("desk.lamp")'))
    with pytest.raises(Refused, match=r"only resident services, not desk\.lamp"):
        fst.add(changed)
