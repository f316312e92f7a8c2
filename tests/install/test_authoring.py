import json
import os
import shutil
import subprocess
import sys
import zipfile

import pytest
from tests.support.manual import DOCS, REPOSITORY, fences, follow
from uv import find_uv_bin

from fishtools import Refused
from fishtools.changes.authoring import new_plugin
from fishtools.install.distributions import record_hash
from fishtools_sdk._manifest import describe

TUTORIAL = DOCS / "writing-a-plugin.md"


def test_tutorial_goes_from_an_empty_folder_to_an_installed_wheel(tmp_path):
    assert follow(TUTORIAL, tmp_path) >= 8
    assert "package: wheels/" in (tmp_path / "fishtools.yaml").read_text()


def test_examples_of_the_reference_make_a_valid_plugin():
    names = {}
    for info, text in fences(TUTORIAL):
        if info == ["python"]:
            exec(text, names)
    assert list(describe(names["plugin"])["commands"]) == ["rows", "pick", "watch"]


def test_built_wheel_holds_its_manifest_and_records_it(bench):
    new_plugin("@acme/two-words", bench.root / "source")
    with zipfile.ZipFile(bench.ask(lambda app: app.build_plugin("source", offline=True))) as wheel:
        name = "fishtools_acme_two_words-0.1.0.dist-info/fishtools-manifest.json"
        manifest = bench.root / wheel.extract(name, bench.root)
        record = wheel.read(name.replace("fishtools-manifest.json", "RECORD")).decode()
    assert json.loads(manifest.read_text())["id"] == "@acme/two-words"
    assert f"{name},{record_hash(manifest)}," in record


@pytest.mark.parametrize(
    ("new", "reason"),
    [
        ('version="0.2.0"', "version 0.2.0, and its package 0.1.0"),
        ('version="0.1.0", resources=["data.csv"]', '"data.csv", which is not in the wheel'),
    ],
)
def test_wheel_that_would_mislead_is_not_built(bench, new, reason):
    module = new_plugin("hello", bench.root / "hello")[1]
    module.write_text(module.read_text().replace('version="0.1.0"', new))
    with pytest.raises(Refused, match=reason):
        bench.ask(lambda app: app.build_plugin("hello", offline=True))
    assert not (bench.root / "hello/dist").exists()


@pytest.mark.parametrize("name", ["../up", "two words", "std", "SSH", "sdk", "_", "x" * 101])
def test_new_plugin_needs_a_name_that_can_be_used(tmp_path, name):
    with pytest.raises(Refused):
        new_plugin(name, tmp_path)
    assert not list(tmp_path.iterdir())


def test_new_plugin_overwrites_nothing(tmp_path):
    (tmp_path / "README.md").write_text("mine")
    with pytest.raises(Refused, match="already exists"):
        new_plugin("hello", tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def run(*argv, cwd):
    env = {
        name: value
        for name, value in os.environ.items()
        if name not in ("PYTHONPATH", "PYTHONDONTWRITEBYTECODE")
    }
    done = subprocess.run(argv, cwd=cwd, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def snapshot(tmp_path_factory):
    """The working tree, as a git repository."""
    if not shutil.which("git"):
        pytest.skip("git is not installed")
    folder = tmp_path_factory.mktemp("snapshot")
    for name in ("src", "contrib"):
        shutil.copytree(
            REPOSITORY / name, folder / name, ignore=shutil.ignore_patterns("__pycache__", "tests")
        )
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(REPOSITORY / name, folder)
    run("git", "init", "-q", cwd=folder)
    run("git", "add", ".", cwd=folder)
    run("git", "-c", "user.name=t", "-c", "user.email=t@t", "commit", "-qm", "Snapshot", cwd=folder)
    return folder


@pytest.mark.parametrize("form", ["wheel", "git"])
def test_fishtools_installs_and_does_its_main_job(snapshot, tmp_path, form):
    uv, source = find_uv_bin(), f"git+{snapshot.as_uri()}"
    if form == "wheel":
        run(
            uv,
            "build",
            "-q",
            "--wheel",
            "--python",
            sys.executable,
            "--out-dir",
            tmp_path,
            snapshot,
            cwd=tmp_path,
        )
        (source,) = tmp_path.glob("*.whl")
    run(uv, "venv", "-q", "--python", sys.executable, "venv", cwd=tmp_path)
    run(uv, "pip", "install", "-q", "--python", "venv", source, cwd=tmp_path)
    fst, project = tmp_path / "venv" / ("Scripts" if os.name == "nt" else "bin") / "fst", tmp_path / "project"
    run(fst, "init", project, cwd=tmp_path)
    assert (
        json.loads(run(fst, "run", "inventory", "-i", "folder=.", "--json", cwd=project))["status"]
        == "succeeded"
    )
    if form == "wheel":
        run(fst, "plugin", "new", "hello", cwd=project)
        run(fst, "plugin", "add", "hello", cwd=project)
        assert "Hello, Ada!" in run(fst, "call", "hello:greet", "-i", "name=Ada", cwd=project)
        run(fst, "plugin", "add", "http", cwd=project)
        assert "ok      plugin http" in run(fst, "doctor", cwd=project)
        assert not list((tmp_path / "venv").rglob("httpx"))
