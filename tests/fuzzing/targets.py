"""The parsers that we wrote, as fuzz targets: each may raise only its own located error.

With atheris installed, from the repository's root:

    python -m tests.fuzzing.targets workflow|json|references|npu_smi|scripts|expression -max_total_time=180
"""

import json
import sys
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

from tests.workflow.expressions import fuzzing

STARTERS = Path(__file__).parents[2] / "src/fishtools"
NPU_TABLE = b"""\
+------------------------------------------------------------------------------+
| npu-smi 24.1.0                   Version: 24.1.0                             |
+--------------+---------------+-----------------------------------------------+
| NPU   Name   | Health        | Power(W)  Temp(C)       Hugepages-Usage(page) |
| Chip         | Bus-Id        | AICore(%) Memory-Usage(MB)  HBM-Usage(MB)     |
+==============+===============+===============================================+
| 3     910B2  | OK            | 91.0      41            0    / 0              |
| 0            | 0000:01:00.0  | 0         0    / 0          3100 / 65536      |
+==============+===============+===============================================+
"""


# NUL is the place of a value.
SCRIPTS = [
    b"x=\0; for f in \0; do echo \"a \0 $(cat \0)\" 'b' ${x:-y} $((1 + 2)) `id` >\0; done # \0",
    b"case \0 in (a|\0) cat <<-E | sh -c 'x' \0;; esac\n\t\0\n\tE\n[[ a ]]; a=(b); ssh -p 1 h <(c)",
    b'$x = \0; foreach ($f in \0) { echo "a \0 $(cat \0) `" ${y}" } <# \0 #>\n@"\n\0\n"@ | iex',
]


@cache
def _project():
    from fishtools.install.catalog import Catalog
    from fishtools.project import Project

    folder = tempfile.TemporaryDirectory()
    project = Project(Path(folder.name).resolve())
    return folder, project, Catalog(project, project.settings(b""))


def _check(content, name):
    from fishtools.workflow.check.checker import Checker
    from fishtools.workflow.library import Library

    _, project, catalog = _project()
    checker = Checker(Library(project, {project.workflows / name: content}), catalog)
    plan = checker.check(project.workflows / name)
    assert bool(plan) != bool(checker.problems)
    assert all(problem.file and problem.line for problem in checker.problems), checker.problems
    return plan


def workflow(data):
    _check(data, "w.yaml")


def json_workflow(data):
    _check(data, "w.json")


def references(data):
    from fishtools.errors import Failure
    from fishtools.workflow.language.templates import resolve

    text = data.decode(errors="surrogateescape")
    for key in ("$ref", "$format", "$file"):
        steps = [{"id": "a", "action": "std:glob", "with": {"path": "."}}]
        body = {"schemaVersion": 1, "id": "w", "inputs": {"properties": {"x": {}}}, "steps": steps}
        if plan := _check(json.dumps(body | {"outputs": {"v": {key: text}}}).encode(), "w.json"):
            with suppress(Failure):
                resolve(plan.workflow.outputs, {"inputs": {"x": [{"y": 1}]}, "steps": {}, "run": {}})


def npu_smi(data):
    from fishtools_environment.npu_smi import UnreadableTable, read_devices

    with suppress(UnreadableTable):
        read_devices(data.decode(errors="replace"))


def scripts(data):
    from fishtools_sdk import ActionError
    from fishtools_sdk.scripts import find_holes, for_powershell, for_sh

    parts = data.decode(errors="replace").split("\0")
    for dialect, prepare in (("sh", for_sh), ("powershell", for_powershell)):
        holes = find_holes(parts, dialect)
        assert len(holes) == len(parts) - 1
        refusals = [hole for hole in holes if hole.place == "refused"]
        assert all(hole.reason and hole.problem and hole.hint for hole in refusals)
        try:
            texts = {prepare({"parts": parts, "values": [value] * len(holes)})[0] for value in (1, 22)}
        except ActionError:
            assert refusals
        else:
            assert not refusals
            assert len(texts) == 1


def _workflow_seeds():
    return [path.read_bytes() for path in sorted(STARTERS.rglob("*.yaml"))]


def _json_seeds():
    from fishtools.documents import parse
    from fishtools.schema.reading import untyped

    return [json.dumps(untyped(parse(seed, "w.yaml"))).encode() for seed in _workflow_seeds()]


TARGETS = {
    "workflow": (workflow, _workflow_seeds),
    "json": (json_workflow, _json_seeds),
    "references": (
        references,
        lambda: [b"inputs.x.0.y", b"{{a}} {steps.a.output.files.0.path}", b"./w.json"],
    ),
    "npu_smi": (npu_smi, lambda: [NPU_TABLE]),
    "scripts": (scripts, lambda: SCRIPTS),
    "expression": (fuzzing.expression, lambda: fuzzing.SEEDS),
}

if __name__ == "__main__":
    import atheris

    target, seeds = TARGETS[sys.argv.pop(1)]
    with tempfile.TemporaryDirectory() as corpus:
        with atheris.instrument_imports(include=["fishtools", "fishtools_environment", "fishtools_sdk"]):
            for number, seed in enumerate(seeds()):
                target(seed)
                Path(corpus, str(number)).write_bytes(seed)
        atheris.Setup([*sys.argv, corpus], target)
        atheris.Fuzz()
