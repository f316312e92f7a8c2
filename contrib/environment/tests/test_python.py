"""The `python` requirements, through fst, against real interpreters and venvs.

Interpreters come from FISHTOOLS_TEST_PYTHONS (paths, joined like PATH), or else from pyenv.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from uv import find_uv_bin

OWN = Path(sys._base_executable)


def ask(python, expression):
    code = f"import platform, sys, sysconfig; print({expression})"
    return subprocess.check_output([python, "-c", code], text=True).strip()


def other_pythons():
    paths = [Path(path) for path in os.environ.get("FISHTOOLS_TEST_PYTHONS", "").split(os.pathsep) if path]
    if not paths and (pyenv := shutil.which("pyenv")):
        root = Path(subprocess.check_output([pyenv, "root"], text=True).strip())
        paths = sorted(root.glob("versions/3.*/bin/python3"))
    return {ask(path, "'%d.%d' % sys.version_info[:2]"): path for path in paths}


PYTHONS = other_pythons() | {"{}.{}".format(*sys.version_info): OWN}


def python_of(series):
    if series not in PYTHONS:
        pytest.skip(f"needs Python {series} in FISHTOOLS_TEST_PYTHONS or pyenv")
    return PYTHONS[series]


class Venv:
    def __init__(self, folder, base=OWN, pip=False):
        # The base's pip serves, which is much quicker than installing one.
        options = ["--without-pip", *["--system-site-packages"] * pip]
        subprocess.run([base, "-m", "venv", *options, folder], check=True)
        self.folder = folder
        self.python = str(folder / "bin" / "python")
        self.site = Path(ask(self.python, "sysconfig.get_path('purelib')"))

    def install(self, name, version, *headers, code=""):
        info = self.site / f"{name}-{version}.dist-info"
        info.mkdir()
        lines = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}", *headers]
        (info / "METADATA").write_text("\n".join(lines) + "\n")
        (self.site / f"{name}.py").write_text(code)


@pytest.fixture
def venv(tmp_path):
    return Venv(tmp_path / "my venv")


def outcomes(report):
    return {one["requirement"]: (one["passed"], one["status"]) for one in report["findings"][1:]}


@pytest.mark.parametrize("pip", [True, False], ids=["pip", "no-pip"])
@pytest.mark.parametrize("series", sorted({"3.6", "3.8", *PYTHONS}))
def test_venv_is_reported_as_its_interpreter_sees_it(machine, series, pip):
    venv = Venv(machine.folder / "venv", python_of(series), pip)
    venv.install("sample_kit", "1.2")
    needs = {"version": series, "packages": ["Sample-Kit>=1"], "imports": ["sample_kit"], "pip": True}
    report = machine.report(python={"interpreter": "venv/bin/python", **needs})
    python = report["python"]
    assert (python["executable"], python["prefix"], python["venv"]) == (venv.python, str(venv.folder), True)
    assert python["version"] == ask(venv.python, "platform.python_version()")
    assert report["failed"].keys() == (set() if pip else {"python.pip"})
    assert python["pip"] == (ask(venv.python, "__import__('pip').__version__") if pip else None)
    modern = pip and [int(part) for part in python["pip"].split(".")[:2]] >= [22, 2]
    assert python["detail"] == ("full" if modern else "reduced")
    assert ("Less detail" in report["markdown"]) is not modern
    if not pip:
        assert [(one["name"], one["version"]) for one in python["packages"]] == [("sample_kit", "1.2")]


@pytest.mark.parametrize("pip", [True, False], ids=["pip", "no-pip"])
def test_packages_are_checked_with_their_markers_and_extras(machine, pip):
    venv = Venv(machine.folder / "venv", python_of("3.8"), pip)
    machine.env["PIP_USER"] = "1"
    extras = [f"Provides-Extra: {extra}" for extra in ("fast", "gui")]
    brought = ['Requires-Dist: speed>=2; extra == "fast"', 'Requires-Dist: window; extra == "gui"']
    venv.install("kit", "2.1.0+cpu", *extras, *brought)
    venv.install("speed", "3.0rc1")
    expected = {
        "kit==2.1.0": (True, "available"),
        "kit>=3": (False, "available"),
        "speed>=2": (True, "available"),
        "kit[fast]": (True, "available"),
        "kit[gui]": (False, "not_found"),
        "kit[nosuch]": (False, "unsupported"),
        "kit @ file:///kit.whl": (False, "unsupported"),
        "absent; python_version >= '3.9'": (True, "available"),
        "absent; python_version < '3.9'": (False, "not_found"),
    }
    report = machine.report(python={"interpreter": venv.python, "packages": list(expected)})
    assert outcomes(report) == {f"Package {text}": outcome for text, outcome in expected.items()}


def test_imports_really_happen_and_one_crash_spares_the_rest(machine, venv):
    machine.settings["python_timeout"] = 4
    machine.env["PYTHONDONTWRITEBYTECODE"] = ""
    modules = {
        "noisy": "import threading; print('{'); threading.Thread(target=threading.Event().wait).start()",
        "needy": "import its_own_dependency",
        "crashing": "import os; os.kill(os.getpid(), 9)",
        "quitting": "raise SystemExit(0)",
        "hanging": "import time; time.sleep(60)",
    }
    for name, code in modules.items():
        venv.install(name, "1", code=code)
    machine.write("beside.py", "")
    others = ["beside", "identify", "fishtools"]
    report = machine.report(python={"interpreter": venv.python, "imports": [*modules, *others]})
    assert outcomes(report) == {
        "Import noisy": (True, "available"),
        **{f"Import {name}": (False, "error") for name in modules if name != "noisy"},
        **{f"Import {name}": (False, "not_found") for name in others},
    }
    assert "its_own_dependency" in report["markdown"]
    assert not (venv.site / "__pycache__").exists()


@pytest.mark.parametrize("uv_on_path", [True, False], ids=["uv", "no-uv"])
def test_suggested_command_installs_the_package_in_a_uv_venv(machine, uv_on_path):
    folder = machine.folder / "my venv"
    subprocess.run([find_uv_bin(), "venv", "--quiet", "--offline", "--python", OWN, folder], check=True)
    if uv_on_path:
        (machine.bin / "uv").symlink_to(find_uv_bin())
    with zipfile.ZipFile(machine.folder / "kit-2-py3-none-any.whl", "w") as wheel:
        wheel.writestr("kit-2.dist-info/METADATA", "Metadata-Version: 2.1\nName: kit\nVersion: 2\n")
        wheel.writestr(
            "kit-2.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
        )
        wheel.writestr("kit-2.dist-info/RECORD", "")
    needs = {"interpreter": str(folder / "bin/python"), "packages": ["kit>=2"]}
    fix = machine.report(python=needs)["failed"]["python.packages"]["fix"]
    assert fix.startswith("Run: uv ") is uv_on_path
    command = f"{fix.removeprefix('Run: ')} --no-index --find-links ."
    subprocess.run(command, shell=True, cwd=machine.folder, env=os.environ | machine.env, check=True)
    assert machine.report(python=needs)["ok"]


def test_python_that_its_system_manages_gets_no_pip_command(machine):
    stdlib = Path(os.__file__).parent
    marked = machine.write(f"system/{stdlib.relative_to(sys.base_prefix)}/EXTERNALLY-MANAGED", "").parent
    for entry in stdlib.iterdir():
        if entry.name != "EXTERNALLY-MANAGED":
            (marked / entry.name).symlink_to(entry)
    machine.program("python3", f'PYTHONHOME="{machine.folder}/system" exec "{OWN}" "$@"')
    report = machine.report(python={"packages": ["absent-kit"]})
    assert "system's package manager" in report["failed"]["python.packages"]["fix"]


def test_broken_pip_still_leaves_the_packages(machine, venv):
    venv.install("pip", "24.0", code="raise SystemExit('pip is broken')")
    report = machine.report(python={"interpreter": venv.python, "pip": ">=22", "packages": ["pip"]})
    assert outcomes(report) == {"pip >=22": (False, "error"), "Package pip": (True, "available")}
    assert report["python"]["detail_note"] == "pip inspect failed: pip is broken"


def test_names_for_one_installation_count_once(machine, venv):
    machine.program("python3.7", "echo 'not installed' >&2; exit 127")
    machine.env["PATH"] += f":{venv.folder}/bin:{machine.folder}/again"
    (machine.folder / "again").symlink_to(venv.folder / "bin")
    report = machine.report(python={})
    assert (report["ok"], report["python"]["executable"]) == (True, venv.python)


def test_several_interpreters_are_listed_and_none_is_picked(machine, venv):
    (machine.bin / "python3").symlink_to(OWN)
    machine.env["PATH"] += f":{venv.folder}/bin"
    report = machine.report(python={"version": ">=3"})
    assert (report["ok"], report["python"]["executable"]) == (False, None)
    paths = [str(machine.bin / "python3"), venv.python]
    assert [one["executable"] for one in report["python"]["candidates"]] == paths
    assert all(path in report["failed"]["python.interpreter"]["observed"] for path in paths)

    assert machine.report()["ok"]
    assert machine.report(python={"interpreter": "python"})["python"]["executable"] == venv.python


def test_interpreter_that_does_not_answer_is_not_passed_over(machine, venv):
    machine.settings["timeout"] = 2
    machine.program("python3", "sleep 60")
    machine.env["PATH"] += f":{venv.folder}/bin"
    assert "2 different interpreters" in machine.report(python={})["python"]["message"]


def test_fsts_own_interpreter_is_never_a_fallback(machine):
    report = machine.report(python={"packages": ["attrs"]})
    assert {(one["passed"], one["status"]) for one in report["findings"]} == {(False, "not_found")}
    if sys.prefix != sys.base_prefix:
        machine.env["PATH"] = str(Path(sys.executable).parent)
        assert "fst's own" in machine.report(python={})["failed"]["python.interpreter"]["observed"]


def test_shim_gives_way_to_the_interpreter_behind_it(machine, venv):
    shim = machine.program("shims/python3", f'exec "{venv.python}" "$@"')
    assert machine.report(python={"interpreter": str(shim)})["python"]["executable"] == venv.python


@pytest.mark.parametrize(
    ("interpreter", "status", "observed"),
    [
        ("./gone/python", "not_found", "does not exist"),
        ("./bin", "not_found", "is a folder"),
        ("broken", "error", "no libpython"),
        ("./plain", "permission_denied", "may not run"),
    ],
)
def test_unusable_interpreter_is_explained(machine, interpreter, status, observed):
    machine.tool("broken", "no libpython", 127)
    machine.write("plain", "")
    finding = machine.report(python={"interpreter": interpreter})["failed"]["python.interpreter"]
    assert finding["status"] == status
    assert observed in finding["observed"]


def test_starter_runs_its_script_with_the_interpreter_that_passed(machine):
    venv = Venv(machine.folder / "venv", python_of("3.6"))
    machine.write("data/one", "12345")
    assert machine.cli("init").returncode == 0
    ended = machine.cli("run", "check-and-run", "-i", f"python={venv.python}", "-i", "folder=data", "--json")
    output = json.loads(ended.stdout)["output"]
    assert (output["files"], output["bytes"], output["python"]) == (1, 5, venv.python)
    assert re.search(r"CPython 3\.6\.", Path(output["report"]).read_text())
