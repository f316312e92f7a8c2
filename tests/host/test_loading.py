import copy
import json
import subprocess
import sys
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


@pytest.mark.parametrize("kind", ["actions", "services"])
def test_each_declaration_of_std_is_found_by_a_process_that_has_imported_no_other(kind, tmp_path):
    """A module that std does not list would be missing from its manifest too, so its source is searched."""
    names = json.loads(official.manifest_text("std"))[kind]
    source = "".join(path.read_text("utf-8") for path in official.folder_of("std").glob("*.py"))
    assert len(names) == source.count("@plugin.action" if kind == "actions" else "@plugin.provides")
    script = f"""
import sys
from fishtools.app.application import App
for name in {list(names)}:
    for module in [module for module in sys.modules if module.startswith("fishtools_std")]:
        del sys.modules[module]
    plugins = App().runtime.read_plugins()
    plugins.load(["std"])
    plugins.loaded["std"].function(name, provider={kind == "services"})
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


def test_code_that_differs_from_its_manifest_is_refused():
    std, _ = import_plugin(Origin("fishtools_std"))
    data = copy.deepcopy(describe(std))
    data["actions"]["sleep"]["input"]["required"] = []
    with pytest.raises(Failure, match=r"actions\.sleep\.input\.required"):
        LoadedPlugin(std, Path(), Manifest.from_json(data), {})
    del data["actions"]["sleep"]
    with pytest.raises(Failure, match=r"actions\.sleep is only in the code"):
        LoadedPlugin(std, Path(), Manifest.from_json(data), {})
