"""What the report says, and the files that hold it."""

import itertools
import json
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import attrs

from .accelerators import plural
from .layout import Block, Fields, Heading, Paragraph, Quote, Table, as_markdown
from .npu_checks import VENDOR_NAMES
from .observations import Fact, Finding, Npu, Python, Report, System

FORMAT_VERSION = 1
_SOURCES_SHOWN = 5


def claim_path(folder: Path, call_path: str) -> Path:
    """Creates the Markdown file under a name that no other call, or attempt, has taken."""
    stem = "environment-" + re.sub(r"[^\w-]+", "-", call_path).strip("-")[-50:]
    for number in itertools.count(1):
        path = folder / (f"{stem}.md" if number == 1 else f"{stem}.{number}.md")
        try:
            path.touch(exist_ok=False)
        except FileExistsError:
            continue
        break
    return path


def _masked(value: Any, mask: Callable[[str], str]) -> Any:
    if attrs.has(type(value)):
        return attrs.evolve(
            value, **{name: _masked(item, mask) for name, item in attrs.asdict(value, recurse=False).items()}
        )
    if isinstance(value, list | tuple):
        return type(value)(_masked(item, mask) for item in value)
    return mask(value) if isinstance(value, str) else value


def write(report: Report, workflow: str, run_id: str, mask: Callable[[str], str]) -> None:
    # The report is meant to be sent on, and a tool's or an import's error may quote a secret.
    report = _masked(report, mask)
    data = {"formatVersion": FORMAT_VERSION, "workflow": workflow, "runId": run_id, **attrs.asdict(report)}
    for path, text in (
        (report.json_path, json.dumps(data, indent=2, ensure_ascii=False, default=str) + "\n"),
        (report.report_path, as_markdown(_document(report, workflow, run_id))),
    ):
        path.write_text(text, encoding="utf-8", errors="backslashreplace")


def unmet(report: Report) -> list[Finding]:
    return [finding for finding in report.findings if finding.required and not finding.passed]


def verdict(report: Report) -> str:
    total = sum(finding.required for finding in report.findings)
    if failed := len(unmet(report)):
        return f"This machine is not fit: it fails {failed} of {plural(total, 'requirement')}."
    if not total:
        return "Nothing was required of this machine."
    return f"This machine is fit: it meets {total} of {plural(total, 'requirement')}."


def _document(report: Report, workflow: str, run_id: str) -> Iterator[Block]:
    yield Heading(1, f"Environment report for {report.system.hostname}")
    yield Paragraph(verdict(report))
    yield Fields([("Workflow", workflow), ("Checked", report.checked_at), ("Run", run_id)])
    yield Paragraph("The check only looked: it installed and changed nothing.")
    if required := [finding for finding in report.findings if finding.required]:
        yield Heading(2, "Requirements")
        yield _findings(required, "FAILED")
    if failed := unmet(report):
        yield Heading(2, "What to fix")
        yield from _fixes(failed)
    if advice := [finding for finding in report.findings if not finding.required]:
        yield Heading(2, "Advice")
        yield Paragraph("These come from steps that may not run, or that run elsewhere. They decide nothing.")
        yield _findings(advice, "not met")
        yield from _fixes([finding for finding in advice if not finding.passed])
    yield from machine(report)


def _findings(findings: Sequence[Finding], failure: str) -> Table:
    rows = [
        ("met" if finding.passed else failure, finding.requirement, finding.observed)
        for finding in sorted(findings, key=lambda finding: finding.passed)
    ]
    return Table(("Result", "Requirement", "Observed"), rows)


def shortfalls(report: Report) -> Iterator[str]:
    for first, *rest in _by_cause(unmet(report)):
        more = f" (and {len(rest)} more for the same reason)" if rest else ""
        yield f"  {first.requirement}{more}: {first.observed}\n    {first.fix}"
    if advice := [finding for finding in report.findings if not finding.required and not finding.passed]:
        yield f"Advice, not met: {'; '.join(finding.requirement for finding in advice)}"


def _by_cause(findings: Sequence[Finding]) -> list[list[Finding]]:
    """Findings with one cause, such as all that wait on a missing tool, are told once."""
    by_cause: dict[object, list[Finding]] = {}
    for finding in findings:
        cause = finding if finding.status == "available" else (finding.status, finding.evidence, finding.fix)
        by_cause.setdefault(cause, []).append(finding)
    return list(by_cause.values())


def _fixes(findings: Sequence[Finding]) -> Iterator[Block]:
    for first, *rest in _by_cause(findings):
        sources = list(dict.fromkeys(source for finding in (first, *rest) for source in finding.sources))
        if len(sources) > _SOURCES_SHOWN:
            sources[_SOURCES_SHOWN:] = [f"and {len(sources) - _SOURCES_SHOWN} more"]
        status = "" if first.status == "available" else f" ({first.status.replace('_', ' ')})"
        pairs = [("Observed", first.observed + status), ("Suggested fix", first.fix)]
        if rest:
            pairs.append(("The same goes for", "; ".join(finding.requirement for finding in rest)))
        pairs.append(("Asked by step", ", ".join(sources)))
        yield Heading(3, first.requirement)
        if "\n" in first.evidence:
            yield from (Fields(pairs), Quote(first.evidence))
        else:
            yield Fields([*pairs, ("Evidence", first.evidence)])


def machine(report: Report) -> Iterator[Block]:
    yield from _system(report.system)
    for npu in (report.npu, *report.other_npus):
        yield from _npu(npu)
    yield from _python(report.python)


def _system(system: System) -> Iterator[Block]:
    contained = system.container is not None
    yield Heading(2, "System")
    if contained:
        yield Paragraph(
            f"This is a container ({system.container}). Its host may have more than is seen here."
        )
    yield Fields(
        [
            ("Host name", system.hostname),
            ("User", system.user),
            ("OS", system.os),
            ("Distribution" + " (the image's)" * contained, system.distribution or system.os_version),
            ("Kernel" + " (the host's)" * contained, system.kernel),
            ("Architecture", system.architecture),
            ("glibc", system.glibc or "none"),
            ("CPUs", system.cpus),
            ("Memory", f"{system.memory_mb:,} MB" + " (a control group's limit)" * system.memory_limited),
            (
                "Free disk (start folder)",
                None if system.free_disk_mb is None else f"{system.free_disk_mb:,} MB",
            ),
        ]
    )


def _npu(npu: Npu) -> Iterator[Block]:
    yield Heading(2, f"Accelerators ({VENDOR_NAMES[npu.vendor]})")
    parts: dict[str, Fact] = {
        "Tool": npu.tool,
        "Visible devices": npu.visibility,
        "Driver": npu.driver,
        "Toolkit": npu.toolkit,
    }
    yield Table(
        ("Part", "Status", "Observed"), [(name, fact.status, fact.observed) for name, fact in parts.items()]
    )
    if npu.status not in ("available", "not_found"):
        yield Fields([("Suggested fix", npu.tool.fix)])
    if npu.devices:
        rows = [
            (
                one.card,
                "-" if one.chip is None else one.chip,
                one.name,
                one.health,
                one.memory_used_mb,
                one.memory_total_mb,
            )
            for one in npu.devices
        ]
        yield Table(("Card", "Chip", "Name", "Health", "Used MB", "Total MB"), rows)


def _python(python: Python) -> Iterator[Block]:
    yield Heading(2, "Python")
    if python.status != "available":
        yield Fields([("Status", python.status), ("Observed", python.message)])
    else:
        yield Fields(
            [
                ("Interpreter", python.executable),
                ("Version", f"{python.implementation} {python.version}"),
                ("Prefix", f"{python.prefix}" + " (a virtual environment)" * bool(python.venv)),
                ("pip", python.pip or "none that works"),
            ]
        )
    if len(python.candidates) > 1:
        if rows := [(one.executable, one.version, one.prefix) for one in python.candidates if one.version]:
            yield Table(("On PATH", "Version", "Prefix"), rows)
        if silent := [one.executable for one in python.candidates if not one.version]:
            yield Paragraph(f"On PATH, but failed to start or to answer: {', '.join(silent)}")
    if python.status != "available":
        return
    yield Heading(3, "Packages" if python.detail == "none" else f"Packages ({len(python.packages)})")
    if python.detail == "none":
        yield Paragraph(f"They could not be listed: {python.detail_note}.")
    elif python.detail == "reduced":
        yield Paragraph(f"Less detail: these come from metadata files, as {python.detail_note}.")
    if python.packages:
        yield Table(("Package", "Version"), [(package.name, package.version) for package in python.packages])
