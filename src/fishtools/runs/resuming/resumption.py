"""What a resumed run takes over: outcomes for its engine, events for its record, and the files of its steps."""

from __future__ import annotations

import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import attrs

from fishtools_sdk.files import DRAFTS_PREFIX

from ...events import RunError
from ...records.masking import Masked
from ...records.progress import Event
from ...records.record import EVENTS, MARKDOWN, RESULT
from ...workflow.language.outcome import Outcome
from ...workflow.resume.reuse import Reuse
from ..moved_paths import with_folder
from .old_run import OldRun

_ENVELOPE = ("seq", "time", "level", "type", "runId", "transactions", "volatile")
_MOST_NAMED = 20


@attrs.frozen
class Resumption:
    outcomes: dict[str, Outcome]
    # These events are copied into the new record first of all, so that the new run can be resumed in its turn.
    events: list[tuple[str, Event]]
    # The calls that were cut midway, and are not reused.
    cut: list[str]
    # The old run's folder, now and when it ran.
    folder: Path
    old_folder: str
    # Raises Refused if another resume of that run has begun. None if that is allowed.
    refuse_repeat: Callable[[], None] | None

    @classmethod
    def of(cls, old: OldRun, reuse: Reuse, refuse_repeat: Callable[[], None] | None) -> Resumption:
        outcomes = {}
        for path in dict.fromkeys(reuse.calls.values()):
            closing = old.closings[path]
            output = _with_masks(closing.get("output"), set(closing.get("masked", ())))
            status, error = closing["type"].removeprefix("step."), closing.get("error")
            outcomes[path] = Outcome(
                status, output, error and RunError.from_json(error), allowed=status == "failed"
            )
        # What was cut short inside a finished step would have no closing event.
        ended = [path for path in reuse.calls if path in old.closings]
        events = {table[path]["seq"]: table[path] for path in ended for table in (old.openings, old.closings)}
        copies = [(event["type"], _copy(event, old, reuse)) for _, event in sorted(events.items())]
        cut = [path for path in old.cut_midway() if path not in reuse.calls]
        return cls(outcomes, copies, cut, old.folder, old.started["runDir"], refuse_repeat)

    @property
    def notices(self) -> list[str]:
        more = f" and {len(self.cut) - _MOST_NAMED} more" if len(self.cut) > _MOST_NAMED else ""
        named = ", ".join(self.cut[:_MOST_NAMED]) + more
        return [f"Cut midway, so some of their work may have been done: {named}"] if self.cut else []

    def copied_to(self, folder: Path) -> Resumption:
        """Bring along what the steps wrote in `run.dir`, and point their outputs to the copies."""

        def left_behind(parent: str, names: list[str]) -> list[str]:
            own = (EVENTS, MARKDOWN, RESULT) if Path(parent) == self.folder else ()
            return [
                name
                for name in names
                if name in own or name.startswith(DRAFTS_PREFIX) or not _can_copy(Path(parent, name))
            ]

        if not self.outcomes:
            return self
        shutil.copytree(self.folder, folder, symlinks=True, ignore=left_behind, dirs_exist_ok=True)

        def moved(output: Any) -> Any:
            return with_folder(output, self.old_folder, str(folder))

        outcomes = {
            path: attrs.evolve(each, output=moved(each.output)) for path, each in self.outcomes.items()
        }
        events = [
            (kind, fields | {"output": moved(fields["output"])} if "output" in fields else fields)
            for kind, fields in self.events
        ]
        return attrs.evolve(self, outcomes=outcomes, events=events)


def _can_copy(path: Path) -> bool:
    """Sockets and pipes died with their run."""
    return path.is_symlink() or path.is_file() or path.is_dir()


def _copy(event: Event, old: OldRun, reuse: Reuse) -> Event:
    """What `--keep` has let stand is recorded as standing, so that a further resume does not ask again."""
    fields = {key: value for key, value in event.items() if key not in _ENVELOPE} | {"reused": True}
    if "hash" in fields and (step := reuse.steps.get(event["callPath"])):
        fields["hash"] = step.hash
    if living := {id: state for id, state in event.get("volatile", {}).items() if old.is_alive(id)}:
        fields["volatile"] = living
    return fields


def _with_masks(output: Any, masked: set[str], place: str = "output") -> Any:
    """Mark what was masked, so that the new record lists it too wherever it is passed on."""
    if not masked:
        return output
    if type(output) is dict:
        return {key: _with_masks(item, masked, f"{place}.{key}") for key, item in output.items()}
    if type(output) is list:
        return [_with_masks(item, masked, f"{place}.{index}") for index, item in enumerate(output)]
    return Masked(output) if isinstance(output, str) and place in masked else output
