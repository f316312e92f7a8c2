import json
import os
import shlex
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest

RECORDED = Path(__file__).parents[4] / "shared" / "data"
_AMBIENT = ("ASCEND_", "CUDA_", "KUBERNETES_", "container", "PYTHONPATH")


class Machine:
    """A project on a machine whose PATH holds only what a test puts there."""

    def __init__(self, fst):
        self.host = fst
        self.folder = folder = fst.root
        self.bin = folder / "bin"
        self.bin.mkdir()
        self.settings = {"ascend_root": str(folder / "Ascend")}
        self.env = {"PATH": str(self.bin), "CUDA_HOME": str(folder / "cuda")}

    def write(self, name, text):
        return self.host.write(name, text)

    def program(self, name, script):
        path = self.write(f"bin/{name}", f"#!/bin/sh\nPATH={os.defpath}\n{script}\n")
        path.chmod(0o755)
        return path

    def tool(self, name, output, exit_code=0):
        return self.program(name, f"printf %s {shlex.quote(output)}\nexit {exit_code}")

    def cli(self, *arguments):
        return subprocess.run(
            [Path(sys.executable).with_name("fst"), *map(str, arguments)],
            cwd=self.folder,
            env=os.environ | self.env,
            capture_output=True,
            text=True,
            check=False,
        )

    def run(self, *steps):
        """The result of a workflow with these steps."""
        workflow = self.write("flow.json", json.dumps({"schemaVersion": 1, "id": "flow", "steps": steps}))
        self.host.configure("environment", self.settings)
        with mock.patch.dict(os.environ, self.env):
            return self.host.run(workflow).record

    def report(self, *later_steps, **needs):
        result = self.run({"id": "env", "action": "environment:report", "with": needs}, *later_steps)
        assert result["status"] == "succeeded", result
        output = result["steps"][0]["output"]
        output["failed"] = {one["subject"]: one for one in output["findings"] if not one["passed"]}
        output["markdown"] = Path(output["report_path"]).read_text()
        return output


@pytest.fixture(autouse=True)
def nothing_ambient(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    for name in [name for name in os.environ if name.startswith(_AMBIENT)]:
        monkeypatch.delenv(name)


@pytest.fixture
def machine(fst):
    if sys.platform == "win32":
        pytest.skip("the stand-in tools are shell scripts")
    return Machine(fst)


@pytest.fixture
def recorded():
    if not RECORDED.is_dir():
        pytest.skip("the recorded outputs are not beside this checkout")
    return RECORDED
