"""Settings that are secret though the plugin's schema does not say so, wherever they are shown, recorded or packed."""

import json

import pytest
from tests.pack.projects import write_files
from tests.support.cli import fst_json, fst_process

from fishtools import Refused, open_project
from fishtools.pack.settings import PackedSettings

pytestmark = pytest.mark.anyio

CODE, PIN, WORD = "first-code-4411", "second-pin-5522", "third-word-6633"
VAULT = """
from pathlib import Path

import attrs
from fishtools_sdk import Plugin, Secret, Step

@attrs.frozen
class Door:
    name: str
    pin: {kind}
    word: Secret

@attrs.frozen
class Settings:
    code: {code} | None = None
    doors: list[Door] = attrs.Factory(list)
    extra: dict[str, str] = attrs.Factory(dict)

plugin = Plugin("vault", config=Settings)

@plugin.action
def tell(config: Settings) -> dict:
    doors = [f"{{door.name}} {{door.pin}} {{door.word}}" for door in config.doors]
    return {{"all": [str(config.code), *doors, *config.extra.values()]}}
"""
TELL = "schemaVersion: 1\nid: main\nsteps: [{id: a, action: 'vault:tell'}]\n"


async def everywhere(root, plugin="vault"):
    """The listing, the form, the packed settings and the record of a run."""
    async with open_project(root) as app:
        draft = app.editor.open_settings(plugin)
        packed = PackedSettings(app.runtime.read_plugins().catalog, [plugin], {})
        shown = [json.dumps(app.plugin_config(plugin)), json.dumps(app.editor.view(draft["draft"]))]
        assert all("***" in text for text in shown)
    shown.append(packed.content.decode())
    if plugin == "vault":
        shown.append(json.dumps(result := fst_json("run", "main", cwd=root)))
        shown += [path.read_text() for path in (root / ".fishtools/runs" / result["runId"]).iterdir()]
    return "\n".join(shown)


@pytest.fixture
async def retyped(tmp_path, request):
    """The secrets were saved by a version of the plugin that is gone."""
    files = {"fishtools.yaml": "plugins: {vault: {path: vault.py}}", "workflows/main.yaml": TELL}
    write_files(tmp_path, files | {"vault.py": VAULT.format(kind="Secret", code="Secret")})
    settings = json.dumps([{"name": "front-door", "pin": PIN, "word": WORD}])
    fst_json("plugin", "config", "vault", f"code={CODE}", f"doors={settings}", cwd=tmp_path)
    write_files(tmp_path, {"vault.py": VAULT.format(kind="str", code=getattr(request, "param", "str"))})
    return tmp_path


@pytest.mark.parametrize("retyped", ["str", "Path"], indirect=True)
async def test_a_saved_secret_stays_one_when_its_plugin_stops_calling_it_so(retyped):
    shown = await everywhere(retyped)
    assert [secret for secret in (CODE, PIN, WORD) if secret in shown] == []
    assert "front-door *** ***" in shown


async def test_it_is_saved_as_a_secret_again_until_it_is_unset(retyped):
    done = fst_process("plugin", "config", "vault", "code=changed-7744", cwd=retyped)
    assert "changed-7744" not in done.stdout + (retyped / "fishtools.yaml").read_text()
    assert "changed-7744" in (retyped / ".fishtools/secrets.json").read_text()
    assert PIN not in done.stdout
    fst_json("plugin", "config", "vault", "--unset", "code", cwd=retyped)
    assert fst_json("plugin", "config", "vault", "code=open", cwd=retyped)["code"] == "open"


async def test_a_file_that_holds_it_is_not_packed(retyped):
    write_files(retyped, {"workflows/main.yaml": f"# {CODE}\n{TELL}"})
    async with open_project(retyped) as app:
        with pytest.raises(Refused, match=r"holds the secret vault\.code"):
            await app.packer.preview({"workflows": ["main"], "web": False}, sizes=False)


async def test_a_setting_that_is_plainly_a_secret_is_treated_as_one(retyped):
    extra = {"api_key": "by-name-8855", "mirror": "https://me:in-url-9966@mirror.test/", "region": "south"}
    fst_json("plugin", "config", "vault", f"extra={json.dumps(extra)}", cwd=retyped)
    shown = await everywhere(retyped)
    assert "by-name-8855" not in shown and "in-url-9966" not in shown
    assert "south" in shown and "https://***@mirror.test/" in shown


@pytest.fixture
def triggered(tmp_path):
    inputs = {"pin": {"type": "string", "writeOnly": True}, "site": {"type": "string"}}
    steps = [{"id": "a", "action": "std:set", "with": {"value": 1}}]
    job = {
        "schemaVersion": 1,
        "id": "job",
        "inputs": {"type": "object", "properties": inputs},
        "steps": steps,
    }
    trigger = {"workflow": "job", "every": "1h", "inputs": {"pin": PIN, "site": "south"}}
    project = {"plugins": {"triggers": {"config": {"triggers": {"hourly": trigger}}}}}
    write_files(tmp_path, {"workflows/job.json": json.dumps(job), "fishtools.yaml": json.dumps(project)})
    return tmp_path


@pytest.mark.parametrize("action", ["std:set", "missing:action"])
async def test_a_triggers_value_for_a_secret_input_is_neither_shown_nor_packed(triggered, action):
    job = triggered / "workflows/job.json"
    job.write_text(job.read_text().replace("std:set", action))
    shown = await everywhere(triggered, "triggers")
    assert PIN not in shown and "site: south" in shown


def test_a_triggers_secret_input_is_saved_apart_as_it_was_typed(triggered):
    fst_json("plugin", "config", "triggers", "triggers.hourly.inputs.pin=0042", cwd=triggered)
    assert "pin" not in (triggered / "fishtools.yaml").read_text()
    assert '"pin": "0042"' in (triggered / ".fishtools/secrets.json").read_text()


def test_a_triggers_inputs_are_packed_as_they_are_spelt(triggered):
    fst_json("plugin", "config", "triggers", "triggers.hourly.inputs.site=08", cwd=triggered)
    packed = PackedSettings(open_project(triggered).runtime.read_plugins().catalog, ["triggers"], {})
    assert b"site: 08\n" in packed.content
