"""Makes result.json from a run's fold."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from ..events import FORMAT_VERSION, UNRUN
from ..large_values import LargeValues
from ..values import dump
from .progress import Progress

if TYPE_CHECKING:
    from .run_summary import OptionalFacts, ResultJson, StepJson


def result_of(progress: Progress, run_id: str, run_dir: str, started_at: str, finished_at: str) -> ResultJson:
    started, ended = progress.started, progress.ended
    assert started and ended
    masked = list(ended.masked or ())
    steps: list[StepJson] = []
    for position, step in enumerate(progress.steps.values()):
        steps.append(
            {
                "callPath": step.call_path,
                "status": step.status,
                "output": step.output,
                "durationMs": step.duration_ms,
            }
        )
        if step.worker:
            steps[-1]["worker"] = step.worker
        if step.label is not None:
            steps[-1]["label"] = step.label
        if step.cached:
            steps[-1]["cached"] = True
        elif step.cache_miss:
            steps[-1]["cacheMiss"] = step.cache_miss
        if step.masked:
            masked += [f"steps.{position}.{path}" for path in step.masked if path.startswith("output")]
    facts: OptionalFacts = {"cause": ended.error.message} if ended.status in UNRUN and ended.error else {}
    if started.origin.project_id:
        facts["projectId"] = started.origin.project_id
    return {
        "formatVersion": FORMAT_VERSION,
        "runId": run_id,
        "runDir": run_dir,
        "project": started.project,
        "workflow": started.workflow,
        "status": ended.status,
        "startedAt": started_at,
        "finishedAt": finished_at,
        "durationMs": ended.duration_ms,
        "resumedFrom": started.origin.resumed_from,
        "trigger": started.origin.trigger,
        **facts,
        "output": ended.output,
        "display": ended.display,
        "reason": ended.reason,
        "error": ended.error.as_json() if ended.error else None,
        "otherErrors": [error.as_json() for error in ended.other_errors],
        "masked": masked,
        "steps": steps,
    }


def result_pieces(result: ResultJson, large: LargeValues) -> Iterator[bytes]:
    """One key a line, so that a listing can stop before the large values."""
    for position, (key, value) in enumerate(result.items()):
        yield (b",\n" if position else b"{\n") + dump(key) + b": "
        if key == "steps" and large.known:
            # Step by step, so that the whole is never in memory.
            for at, step in enumerate(result["steps"]):
                yield b"," if at else b"["
                yield dump({**step, "output": large.spliced(step["output"])})
            yield b"]" if value else b"[]"
        else:
            yield dump(large.spliced(value))
    yield b"\n}\n"
