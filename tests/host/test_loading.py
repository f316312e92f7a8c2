import copy
import json
from pathlib import Path

import pytest

from fishtools.errors import Failure
from fishtools.host.importing import Origin, import_plugin
from fishtools.host.loaded import LoadedPlugin
from fishtools.install import official
from fishtools.manifest import Manifest
from fishtools_sdk._manifest import describe
from fishtools_std import plugin as std


@pytest.mark.parametrize("name", [*official.BUILT_IN, *official.OPTIONAL])
def test_official_plugin_ships_the_manifest_of_its_code(name):
    plugin, _ = import_plugin(Origin(official.module_of(name)))
    assert json.loads(official.manifest_text(name)) == describe(plugin)


def test_built_in_action_is_compared_with_its_manifest_before_its_first_call():
    data = copy.deepcopy(describe(std))
    data["actions"]["sleep"]["input"]["required"] = []
    loaded = LoadedPlugin(std, Path(), Manifest.from_json(data), {}, built_in=True)
    assert loaded.function("set").is_instant
    with pytest.raises(Failure, match=r"actions\.sleep\.input\.required"):
        loaded.function("sleep")
    del data["actions"]["sleep"]
    with pytest.raises(Failure, match=r"actions\.sleep is only in the code"):
        LoadedPlugin(std, Path(), Manifest.from_json(data), {}, built_in=True)
