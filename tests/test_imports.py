"""How the files depend on each other, and what a short run pays for. pyproject.toml has the layers."""

import re
import subprocess
import sys
import tomllib
from collections import Counter

import grimp
import pytest
from tests.support.manual import REPOSITORY

from fishtools.graphs import order_and_cycles

# psutil is not listed, since a stranger's new process makes a run search: tests/process/test_leftovers.py has it.
HEAVY_LIBRARIES = [
    *("ahocorasick", "anyio", "cattrs", "dependency_injector", "dotenv", "markdown_it", "packaging"),
    *("regex", "rich.console", "starlette", "strictyaml", "textual"),
]
OTHER_ROOMS = [
    f"fishtools.{room}"
    for room in ("app.listings", "changes", "editor", "gallery", "install.lock", "pack", "tui", "watch")
]
THE_CHECK = ["fishtools.workflow.check", "fishtools.workflow.expressions"]
THE_ENGINE = ["fishtools.workflow.engine", "fishtools.runs.launching"]


def imported_by(fst, *arguments):
    """Not from -X importtime, which leaves out what importlib is asked for."""
    listing = fst.root / "modules"
    script = f"""
import atexit, pathlib, runpy, sys
atexit.register(lambda: pathlib.Path({str(listing)!r}).write_text(" ".join(sys.modules)))
runpy.run_module("fishtools", run_name="__main__")
"""
    subprocess.run([sys.executable, "-c", script, *arguments], cwd=fst.root, capture_output=True, check=True)
    return listing.read_text().split()


def among(modules, packages):
    return [name for name in modules if any(f"{name}.".startswith(f"{package}.") for package in packages)]


def test_no_files_import_each_other_in_a_ring():
    packages = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["tool"]["importlinter"][
        "root_packages"
    ]
    graph = grimp.build_graph(*packages, cache_dir=None)
    imports = {module: sorted(graph.find_modules_directly_imported_by(module)) for module in graph.modules}
    assert order_and_cycles(imports)[1] == []


def test_no_name_means_two_classes_of_the_core_and_the_sdk():
    """The SDK's protocols are left out: their names are fixed, and most are those of the classes that fulfil them."""
    files = [
        path
        for path in (REPOSITORY / "src").rglob("*.py")
        if path.name not in ("_application.py", "_supplied.py")
    ]
    names = Counter(re.findall(r"(?m)^class ([A-Z]\w+)", "".join(path.read_text("utf-8") for path in files)))
    assert names["Engine"] == 1
    assert [name for name, count in names.items() if count > 1] == []


def test_run_with_no_calculation_imports_nothing_for_expressions(fst):
    fst.write("workflows/main.yaml", "steps: [{ id: a, std:set: 1 }, { std:set: { $ref: steps.a.output } }]")
    for _ in ("cold", "warm"):
        loaded = imported_by(fst, "run", "main")
        assert "fishtools.workflow.engine.engine" in loaded
        assert [name for name in loaded if "expressions" in name or name == "regex"] == []


@pytest.mark.parametrize(
    "step", ["std:set: 1", "run: echo hi", "std:exec: { argv: [echo, hi] }", "run: echo hi, lock: a"]
)
def test_warm_run_of_one_step_imports_no_heavy_library_and_no_other_room(fst, step):
    fst.write("workflows/main.yaml", f"steps: [{{ {step} }}]")
    assert among(imported_by(fst, "run", "main"), THE_CHECK)
    warm = imported_by(fst, "run", "main")
    assert among(warm, THE_ENGINE)
    assert among(warm, [*HEAVY_LIBRARIES, *OTHER_ROOMS, *THE_CHECK, "fishtools.runs.remote"]) == []


def test_run_imports_only_the_part_of_std_that_it_calls(fst):
    fst.write("workflows/main.yaml", "steps: [{ std:set: 1 }, { run: echo hi }]")
    assert among(imported_by(fst, "run", "main"), ["fishtools.documents.nodes"])
    warm = imported_by(fst, "run", "main")
    assert among(warm, ["fishtools_std.programs"])
    unused = ["fishtools_std.files", "fishtools_std.sheets", "fishtools_sdk._application"]
    assert among(warm, [*unused, "fishtools.documents.nodes"]) == []


@pytest.mark.parametrize("command", [["logs"], ["workflow", "check"]], ids=" ".join)
def test_command_that_only_reads_imports_neither_the_engine_nor_another_room(fst, command):
    fst.write("workflows/main.yaml", "steps: [{ std:set: 1 }]")
    fst.run("main")
    loaded = imported_by(fst, *command)
    assert "fishtools.app.application" in loaded
    assert among(loaded, [*HEAVY_LIBRARIES, *OTHER_ROOMS, *THE_CHECK, *THE_ENGINE]) == []


def test_help_imports_no_heavy_library_and_nothing_of_the_check(fst):
    # The first reads the project file, which is cached from then on.
    imported_by(fst, "--help")
    loaded = imported_by(fst, "--help")
    assert "fishtools.cli.commands" in loaded
    assert among(loaded, [*HEAVY_LIBRARIES, *THE_CHECK, "fishtools.editor.editor"]) == []
