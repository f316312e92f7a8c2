"""What the console says of failures. A run that goes well does not import this."""

from __future__ import annotations

from fishtools_sdk.words import tr

from ..events import RunError, StepRetrying
from ..records.failures import explanation, trail
from ..records.progress import Progress
from ..records.run_summary import ResultJson
from ..records.text import duration, harmless
from .streams import Stream


def show_errors(stream: Stream, progress: Progress, result: ResultJson, *, verbose: bool) -> None:
    # Items that fail together mostly do so for one reason.
    distinct: dict[str, RunError] = {}
    for error in map(RunError.from_json, filter(None, (result["error"], *result["otherErrors"]))):
        distinct.setdefault(error.message, error)
    for error in distinct.values():
        place = trail(progress, result["workflow"], error)
        stream.write("\n" + stream.styled(place, fg="red", bold=True) + "\n")
        lines = explanation(progress, error, verbose=verbose).splitlines()
        stream.line("\n".join("  " + line for line in lines))


def retry_note(event: StepRetrying) -> str:
    cause = harmless(event.error.message).partition("\n")[0]
    note = tr(
        "attempt {attempt} of {attempts}: {error}",
        attempt=event.attempt,
        attempts=event.attempts,
        error=cause,
    )
    return tr("{note} (next in {time})", note=note, time=duration(event.delay_ms)) if event.delay_ms else note
