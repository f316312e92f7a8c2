"""Adding a wheel, and what 100 installed plugins cost a one-step run and the catalog."""

import asyncio
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from timing import Command, program, report, report_ratio, side_by_side

from fishtools import open_project
from fishtools.changes.authoring import new_plugin

sys.path.append(str(Path(__file__).parents[1]))
from tests.support.wheels import plugin_wheel

PLUGINS = 100
WORKFLOW = "schemaVersion: 1\nid: one\nsteps:\n  - {id: set, action: 'std:set', with: {value: 1}}\n"
FST = program("fst")


def new_project(root: Path) -> Path:
    shutil.rmtree(root, ignore_errors=True)
    (root / "workflows").mkdir(parents=True)
    (root / "fishtools.yaml").write_text("formatVersion: 1\n")
    (root / "workflows/one.yaml").write_text(WORKFLOW)
    return root


async def add_all(root: Path, sources: list[Path]) -> None:
    async with open_project(root) as app:
        for source in sources:
            await app.add_plugin(source)


def main(scratch: Path) -> None:
    imports = scratch / "imports"
    notes_import = f"open({str(imports)!r}, 'a').write('x')"
    wheels = [plugin_wheel(scratch / "wheels", f"p{number}", more=notes_import) for number in range(PLUGINS)]
    folders = [scratch / f"sources/p{number}" for number in range(PLUGINS)]
    for folder in folders:
        module = new_plugin(folder.name, folder)[1]
        module.write_text(module.read_text() + notes_import)

    empty = scratch / "empty"
    adding = Command([FST, "plugin", "add", wheels[0]], empty, lambda: new_project(empty))
    target = scratch / "target"
    uv_alone = Command(
        [program("uv"), "pip", "install", "--python", sys.executable, "--target", target, wheels[0]],
        scratch,
        lambda: shutil.rmtree(target, ignore_errors=True),
    )
    ours, peer = side_by_side(adding, uv_alone, rounds=5)
    report("add a local wheel", ours.seconds, 1.5, "s", f"uv alone, with no check: {peer.seconds:.3f} s")

    roots = {"wheels": new_project(scratch / "packaged"), "source folders": new_project(scratch / "live")}
    for root, sources in zip(roots.values(), (wheels, folders), strict=True):
        asyncio.run(add_all(root, sources))
    imports.write_text("")
    runs = [Command([FST, "run", "one"], root) for root in (new_project(empty), *roots.values())]
    none, *many = side_by_side(*runs, rounds=21)
    for (kind, root), timing in zip(roots.items(), many, strict=True):
        report_ratio(f"one step with {PLUGINS} {kind}, beside none", timing.seconds, none.seconds, 1.1)
        listed = subprocess.run([FST, "plugin", "list"], cwd=root, check=True, capture_output=True, text=True)
        assert f"p{PLUGINS - 1} " in listed.stdout and "unavailable" not in listed.stdout
    report("plugins imported by those runs and by list", len(imports.read_text()), 0, "")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
