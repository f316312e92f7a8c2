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


@pytest.mark.parametrize("name", [*official.BUILT_IN, *official.OPTIONAL])
def test_official_plugin_ships_the_manifest_of_its_code(name):
    plugin, _ = import_plugin(Origin(official.module_of(name)))
    assert json.loads(official.manifest_text(name)) == describe(plugin)


def test_code_that_differs_from_its_manifest_is_refused():
    std, _ = import_plugin(Origin("fishtools_std"))
    data = copy.deepcopy(describe(std))
    data["actions"]["sleep"]["input"]["required"] = []
    with pytest.raises(Failure, match=r"actions\.sleep\.input\.required"):
        LoadedPlugin(std, Path(), Manifest.from_json(data), {})
    del data["actions"]["sleep"]
    with pytest.raises(Failure, match=r"actions\.sleep is only in the code"):
        LoadedPlugin(std, Path(), Manifest.from_json(data), {})
