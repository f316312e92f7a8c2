"""How the files depend on each other, and what a short run pays for. pyproject.toml has the layers."""

import subprocess
import sys
import tomllib

import grimp
from tests.support.manual import REPOSITORY

from fishtools.graphs import order_and_cycles


def test_no_files_import_each_other_in_a_ring():
    packages = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["tool"]["importlinter"][
        "root_packages"
    ]
    graph = grimp.build_graph(*packages, cache_dir=None)
    imports = {module: sorted(graph.find_modules_directly_imported_by(module)) for module in graph.modules}
    assert order_and_cycles(imports)[1] == []


def test_run_with_no_calculation_imports_nothing_for_expressions(fst):
    fst.write("workflows/main.yaml", "steps: [{ id: a, std:set: 1 }, { std:set: { $ref: steps.a.output } }]")
    command = [sys.executable, "-X", "importtime", "-m", "fishtools", "run", "main"]
    for _ in ("cold", "warm"):
        done = subprocess.run(command, cwd=fst.root, capture_output=True, text=True, check=True)
        loaded = [line.split()[-1] for line in done.stderr.splitlines() if line.startswith("import time")]
        assert "fishtools.workflow.engine.engine" in loaded
        assert [name for name in loaded if "expressions" in name or name == "regex"] == []
