"""The calls that an `undo` has taken back."""

from __future__ import annotations

from collections.abc import Mapping

from ...errors import problem
from ...events import UNDO
from .recorded import Objection, Recorded, holders


class Undone:
    """With `keep`, a finished call whose undo did not finish is taken to stand."""

    def __init__(self, recorded: Mapping[str, Recorded], *, keep: bool) -> None:
        self.calls: set[str] = set()
        # The undone calls and the groups around them, inside their item or workflow.
        self.with_groups: set[str] = set()
        self._in_doubt: set[str] = set()
        for undo in (path for path in recorded if path.endswith(f"/{UNDO}")):
            path = undo.rpartition("/")[0]
            if recorded[undo].status != "succeeded" and path in recorded and recorded[path].finished:
                self._in_doubt.add(path)
                if keep:
                    continue
            self.calls.add(path)
            for holder in reversed(list(holders(path))):
                if holder.endswith("]") or (
                    holder != path and holder in recorded and recorded[holder].owns_undos
                ):
                    break
                self.with_groups.add(holder)

    def objections(self, path: str, file: str, line: int) -> list[Objection]:
        if path not in self._in_doubt:
            return []
        doubt = problem(
            "resume.undo-unfinished",
            'the undo of step "{step}" failed or was cut, so the step\'s work may or may not stand',
            step=path,
        )
        return [Objection(doubt.at(file, line), (path,), is_of_undo=True)]
