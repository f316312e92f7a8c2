"""What the probes saw, and what follows from it: the actions' output."""

from pathlib import Path
from typing import Literal

import attrs

from .requirements import Vendor

Status = Literal["available", "not_found", "permission_denied", "unsupported", "error"]


@attrs.frozen
class Fact:
    """The outcome of one look at the machine.

    Attributes:
        status: Whether the thing could be seen, and if not, why.
        observed: What was seen, in a few words.
        evidence: The command or file that says so, with its message.
        fix: What to do when it is not available.
        version: Its version, where it has one.
    """

    status: Status
    observed: str
    evidence: str = ""
    fix: str = ""
    version: str | None = None


@attrs.frozen
class Finding:
    """One requirement, set against what was seen.

    Attributes:
        subject: The field that asked, such as "python.packages".
        requirement: What was asked.
        observed: What was seen.
        passed: Whether it is met. What could not be verified is not.
        status: Whether the thing could be seen. A version that is too old is `available`, and not passed.
        evidence: The command or file that says so, with its message.
        fix: A suggestion, when it is not met.
        required: False for advice, which does not affect `ok`.
        sources: The steps that asked.
    """

    subject: str
    requirement: str
    observed: str
    passed: bool
    status: Status
    evidence: str
    fix: str
    required: bool = True
    sources: tuple[str, ...] = ()


def judge(subject: str, requirement: str, fact: Fact, met: bool = True, fix: str = "") -> Finding:
    """A finding passes only on a fact that could be seen. Otherwise the fact's own fix comes first."""
    passed = met and fact.status == "available"
    advice = "" if passed else fact.fix or fix
    return Finding(subject, requirement, fact.observed, passed, fact.status, fact.evidence, advice)


@attrs.frozen
class System:
    """The operating system and the machine, as this process sees them.

    Attributes:
        os: linux, windows or macos.
        distribution: The name of the distribution; in a container, the image's.
        kernel: The kernel's release; in a container, the host's.
        container: The kind of container that fst runs in, or null.
        memory_mb: Total memory, or the control group's limit where that is lower.
        free_disk_mb: Free space where fst was started.
    """

    hostname: str
    user: str
    os: str
    distribution: str | None
    distribution_id: str | None
    os_version: str | None
    architecture: str
    kernel: str
    glibc: str | None
    container: str | None
    cpus: int | None
    memory_mb: int
    memory_limited: bool
    free_disk_mb: int | None = None


@attrs.frozen
class Package:
    """An installed distribution. Only `pip inspect` tells the location and the installer."""

    name: str
    version: str
    location: str | None = None
    installer: str | None = None


@attrs.frozen
class Candidate:
    """A Python on PATH, and why it cannot be used, if so."""

    executable: str
    version: str | None
    prefix: str | None
    problem: str | None


@attrs.frozen
class Python:
    """The target's Python.

    Attributes:
        message: Which interpreter it is, or why there is none.
        executable: The absolute path for later steps, inside its venv. Null unless it is available.
        detail: `full` from `pip inspect`; `reduced` from the packages' metadata files; `none` on failure.
        detail_note: Why the detail is not full.
        pip: pip's version, if it works.
        candidates: What PATH holds, when no interpreter was named.
    """

    status: Status
    message: str
    executable: str | None = None
    version: str | None = None
    implementation: str | None = None
    prefix: str | None = None
    venv: bool | None = None
    pip: str | None = None
    detail: Literal["full", "reduced", "none"] = "none"
    detail_note: str = ""
    packages: tuple[Package, ...] = ()
    candidates: tuple[Candidate, ...] = ()


@attrs.frozen
class Device:
    """One chip. Null means that the tool does not say."""

    card: int
    chip: int | None
    name: str
    health: str | None
    memory_used_mb: int | None
    memory_total_mb: int | None


@attrs.frozen
class Npu:
    """One vendor's accelerators.

    Attributes:
        status: Whether the devices could be listed. `not_found` speaks of the tool, not of the hardware.
        vendor: Null when there is no sign of either vendor and none was asked for.
        devices: One entry per chip. It means nothing unless the status is `available`.
        tool: npu-smi or nvidia-smi.
        visibility: Which of the devices a job started from here can use.
        toolkit: CANN or CUDA.
    """

    status: Status
    message: str
    vendor: Vendor | None
    devices: tuple[Device, ...]
    tool: Fact
    visibility: Fact
    driver: Fact
    toolkit: Fact


@attrs.frozen
class Report:
    """Whether this machine is fit, and why.

    Attributes:
        ok: Whether every required finding passed.
        report_path: The report in Markdown.
        json_path: The same report in JSON.
        npu: The accelerators that the requirements were checked against.
        other_npus: The other vendor's, where there is any sign of them.
    """

    ok: bool
    findings: tuple[Finding, ...]
    report_path: Path
    json_path: Path
    checked_at: str
    system: System
    python: Python
    npu: Npu
    other_npus: tuple[Npu, ...]
