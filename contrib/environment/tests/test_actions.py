"""The actions in workflows: their verdicts, their reports and what other actions declare."""

import json
import platform
from pathlib import Path
from types import SimpleNamespace

import pytest

from fishtools_environment.claims import gather
from fishtools_environment.requirements import Needs
from fishtools_sdk import ActionUse, WorkflowView

PLUGIN = """
from fishtools_sdk import Plugin

plugin = Plugin("jobs", version="1.0.0", metadata={"environment": {"commands": ["everywhere"]}})

@plugin.action(metadata={"environment": {"commands": ["trainer"], "system": {"min_memory_mb": 1}}})
async def train() -> None: ...

@plugin.action(metadata={"environment": {"npu": {"min_chips": 8}}})
async def accelerate() -> None: ...

@plugin.action(metadata={"environment": {"npu": {"min_chip": 8}}})
async def misspelt() -> None: ...
"""
NEVER = {"left": 1, "op": "eq", "right": 2}


@pytest.fixture
def jobs(machine):
    machine.host.add(machine.write("jobs.py", PLUGIN))
    machine.tool("everywhere", "")


def test_check_writes_the_whole_report_and_then_fails(machine):
    machine.tool("here", "")
    result = machine.run(
        {"id": "env", "action": "environment:check", "with": {"commands": ["gone", "here"]}},
        {"id": "later", "action": "std:write_file", "with": {"path": "ran", "text": ""}},
    )
    assert result["status"] == "failed"
    assert not (machine.folder / "ran").exists()
    details = result["error"]["details"]
    (failed,) = details["failed"]
    assert (failed["requirement"], failed["status"], failed["passed"]) == ("Command gone", "not_found", False)
    assert details["report_path"] in result["error"]["message"]
    markdown = Path(details["report_path"]).read_text()
    assert all(text in markdown for text in ("not fit", "Command here", failed["fix"], "## System"))
    saved = json.loads(Path(details["json_path"]).read_text())
    assert (saved["ok"], saved["runId"], saved["findings"][0]) == (False, result["runId"], failed)


def test_report_lets_the_workflow_decide(machine):
    unfit = {"left": {"$ref": "steps.env.output.ok"}, "op": "eq", "right": False}
    result = machine.run(
        {"id": "env", "action": "environment:report", "with": {"commands": ["gone"]}},
        {"id": "bail", "when": unfit, "stop": {"reason": "Not here"}},
    )
    assert (result["status"], result["reason"]) == ("stopped", "Not here")


def test_calls_in_one_run_never_share_a_report(machine):
    check = {"id": "env", "action": "environment:check", "with": {"commands": ["gone"]}}
    result = machine.run(
        {"id": "each", "action": "environment:report", "foreach": {"items": [1, 2], "concurrency": 2}},
        check | {"retry": {"attempts": 2}},
    )
    assert len(list(Path(result["runDir"]).glob("environment-*.md"))) == 4
    assert len(list(Path(result["runDir"]).glob("environment-*.json"))) == 4


def test_declarations_of_sub_workflows_are_required_and_listed_once(machine, jobs):
    steps = [{"id": "fit", "action": "jobs:train"}]
    machine.write("inner.json", json.dumps({"schemaVersion": 1, "id": "inner", "steps": steps}))
    report = machine.report({"id": "inner", "workflow": "./inner.json"}, commands=["trainer"])
    assert not report["ok"]
    assert [one["requirement"] for one in report["findings"]] == [
        "Command trainer",
        "Command everywhere",
        "At least 1 MB of memory",
    ]
    assert report["failed"]["commands"]["sources"] == ["env", "inner/fit (jobs:train)"]


def test_declarations_of_conditional_steps_are_advice(machine, jobs):
    report = machine.report({"id": "fast", "action": "jobs:accelerate", "when": NEVER})
    assert report["ok"]
    assert report["failed"]["npu.min_chips"]["required"] is False
    assert "## Advice" in report["markdown"]


def test_declarations_of_steps_that_run_elsewhere_are_advice():
    far = ActionUse("far", "jobs:train", {"environment": {"commands": ["trainer"]}}, {}, False, "cluster")
    step = SimpleNamespace(call_path="env", workflow=WorkflowView("flow", "", (far,)))
    (_, claim), _ = gather(step, Needs())
    assert claim == (Needs(commands=("trainer",)), False, ("far (jobs:train, runs on cluster)",))


def test_step_timeout_ends_the_probes_without_the_grace_period(machine):
    machine.program("npu-smi", "trap '' TERM\nsleep 60")
    result = machine.run({"id": "env", "action": "environment:check", "timeout": 0.5})
    assert result["status"] == "failed"
    assert result["durationMs"] < 10_000


def test_declaration_that_cannot_be_read_fails_and_names_the_field(machine, jobs):
    report = machine.report({"id": "typo", "action": "jobs:misspelt"})
    assert not report["ok"]
    assert 'no field "min_chip"; did you mean "min_chips"?' in report["failed"]["metadata"]["observed"]


def test_inspect_ignores_declarations(machine, jobs):
    result = machine.run({"id": "env", "action": "environment:inspect"}, {"id": "a", "action": "jobs:train"})
    assert result["steps"][0]["output"]["findings"] == []


@pytest.mark.parametrize(
    ("needs", "place"),
    [
        ({"python": {"version": "=>3"}}, 'python.version: "=>3"'),
        ({"python": {"packages": ["torch=2"]}}, 'python.packages: "torch=2"'),
        ({"python": {"imports": ["os; x"]}}, 'python.imports: "os; x"'),
        ({"npu": {"driver": "newest"}}, 'npu.driver: "newest"'),
    ],
)
def test_malformed_requirement_is_refused_with_its_place(machine, needs, place):
    result = machine.run({"id": "env", "action": "environment:report", "with": needs})
    assert place in result["error"]["message"]


def test_system_requirements_pass_and_fail_on_this_machine(machine):
    met = {
        "os": ["windows", "Linux"],
        "architecture": platform.machine(),
        "kernel": ">=2.6",
        "glibc": platform.libc_ver()[1],
        "min_memory_mb": 1,
        "min_free_disk_mb": 1,
        "disk_path": "yet/to/be/made",
    }
    report = machine.report(system=met)
    assert [one["passed"] for one in report["findings"]] == [True] * 6

    unmet = {"os": "windows", "os_version": ">9999", "architecture": "vax", "kernel": "<2", "glibc": ">=9"}
    unmet |= {"min_memory_mb": 10**12, "min_free_disk_mb": 10**12}
    failed = machine.report(system=unmet)["failed"]
    assert failed.keys() == {f"system.{field}" for field in unmet}
    assert all(one["observed"] and one["evidence"] and one["fix"] for one in failed.values())


def test_container_is_named_and_its_kernel_labelled_as_the_hosts(machine):
    machine.env["KUBERNETES_SERVICE_HOST"] = "127.0.0.1"
    markdown = machine.report()["markdown"]
    assert "This is a container (kubernetes)" in markdown
    assert f"**Kernel (the host's):** {platform.release()}" in markdown


def test_inspect_shows_everything_and_does_not_fail(machine):
    machine.tool("npu-smi", "no driver here", 1)
    ended = machine.cli("call", "environment:inspect")
    assert ended.returncode == 0
    shown = (platform.release(), "npu-smi failed: no driver here", "no Python is on PATH", "-i interpreter=")
    assert all(text in ended.stderr for text in shown)


def test_env_command_is_inspect(machine):
    ended = machine.cli("env")
    assert ended.returncode == 0, ended.stderr
    assert platform.release() in ended.stdout


def test_free_space_for_a_missing_folder_says_where_it_was_measured(fst):
    system = {"min_free_disk_mb": 1, "disk_path": "unmounted/data"}
    [finding] = fst.call("environment:report", {"system": system}).output["findings"]
    assert finding["observed"].endswith(f"at {fst.root}; {fst.root / 'unmounted/data'} does not exist")
