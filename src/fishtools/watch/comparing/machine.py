"""The environment plugin's reports in a record, cut down to what they say of the machine."""

from __future__ import annotations

import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path, PureWindowsPath
from typing import NotRequired, TypedDict, TypeGuard

from ...errors import Refused
from ...files import read_limited
from ...records.progress import StepState
from ...values import JsonObject

PLUGIN = "environment"
INSPECT = f"{PLUGIN}:inspect"
_PARTS = ("system", "python", "npu")
# These fields repeat others in words, or tell how the machine was looked at.
_ASIDES = ("message", "evidence", "fix", "candidates", "detail", "detail_note")


class _Accelerators(TypedDict):
    vendor: str | None
    devices: list[JsonObject]


class _Python(TypedDict):
    executable: str | None
    packages: NotRequired[list[dict[str, str]]]


class _Finding(TypedDict):
    requirement: str
    passed: bool


class MachineReport(TypedDict):
    """The keys that a comparison reads by name. It compares the others as they come."""

    system: JsonObject
    python: _Python
    npu: _Accelerators
    other_npus: NotRequired[list[_Accelerators]]
    findings: NotRequired[list[_Finding]]


def is_report(value: object) -> TypeGuard[MachineReport]:
    return type(value) is dict and "checked_at" in value and all(type(value.get(at)) is dict for at in _PARTS)


def report_of(step: StepState, folder: Path) -> MachineReport | None:
    if not (step.action or "").startswith(f"{PLUGIN}:"):
        return None
    report = step.output
    details = step.error and step.error.details
    # A check that fails has no output, but it has left its report in the run's folder.
    if type(details) is dict and type(path := details.get("json_path")) is str:
        with suppress(Refused, OSError, ValueError):
            report = json.loads(read_limited(folder / PureWindowsPath(path).name, path))
    return report if is_report(report) else None


def facts_of(report: MachineReport, *, with_findings: bool) -> JsonObject:
    python = _without_asides(report["python"])
    python.pop("packages", None)
    packages = {package["name"]: package["version"] for package in report["python"].get("packages", ())}
    facts: JsonObject = {"system": report["system"], "python": python, "packages": packages}
    for npu in (report["npu"], *report.get("other_npus", ())):
        devices = {
            f"card {device['card']}" + ("" if device["chip"] is None else f" chip {device['chip']}"): device
            for device in npu["devices"]
        }
        facts[npu["vendor"] or "npu"] = _without_asides(npu) | {"devices": devices}
    if with_findings:
        facts["requirements"] = {
            finding["requirement"]: "met" if finding["passed"] else "not met"  # english
            for finding in report["findings"]
        }
    return facts


def _without_asides(part: Mapping[str, object]) -> JsonObject:
    return {
        name: _without_asides(value) if type(value) is dict else value
        for name, value in part.items()
        if name not in _ASIDES
    }
