"""The form of inputs that starts with those of a recorded run, to run it again or to resume it."""

from __future__ import annotations

from collections.abc import Mapping
from functools import reduce
from pathlib import Path
from typing import Any

from ..documents.editing import new_node, put
from ..documents.nodes import Node, node_at
from ..errors import Problem, problem, refusal
from ..events import RunStarted
from ..records.history import read_typed_events
from ..runs.inputs import Given
from ..runs.moved_paths import with_folder
from ..runs.resuming.old_run import unmasked
from ..schema.shape import Shape
from ..values import dotted, same
from .answers import Notice, PlacedProblem
from .value_drafts import ARGS, InputsDraft


class RecordedInputs(InputsDraft):
    """What is typed here does not reach the workflow's own form, nor the other way round."""

    def __init__(self, name: str, path: Path | None, run: Mapping[str, Any], root: Path) -> None:
        super().__init__(name, path)
        self.run_id: str = run["runId"]
        started = next(read_typed_events(Path(run["runDir"])))
        assert isinstance(started, RunStarted)
        known, self._masked = unmasked(started)
        self._known, self._start_dir = with_folder([known, started.start_dir], run["project"], str(root))
        self._origin = started.origin
        self._had_secret_args = any(place.startswith("args.") for place in started.masked or ())

    def reshape(self, shape: Shape, *, takes_args: bool = False) -> None:
        with self.lock:
            super().reshape(shape, takes_args=takes_args)
            root = new_node(self._known)
            if takes_args and self._origin.args and not self._had_secret_args:
                root = put(root, ARGS, new_node(self._origin.args))
            self.start_from(root)

    def _problems(self, root: Node) -> list[PlacedProblem]:
        """A value with a secret in it, such as a URL, must not quietly give way to its default."""
        found = super()._problems(root)
        for path in self._masked:
            is_told = any(tuple(other["path"]) == path for other in found)
            is_wanted = self.shape.allows(path[0]) and not reduce(Shape.field, path, self.shape).secret
            if is_wanted and not is_told and node_at(root, path) is None:
                fault = _secret_again(dotted(path))
                found.append(
                    PlacedProblem(step="", path=list(path), code=fault.code, message=fault.message, hint="")
                )
        return found

    def notices(self, start_dir: Path, config: Path | None) -> list[Notice]:
        """What a new run from this form will not have in common with the recorded one."""
        told = [
            problem("rerun.secret", 'A secret is not recorded, so give "{name}" again.', name=dotted(path))
            for path in self._masked
            if reduce(Shape.field, path, self.shape).secret
        ]
        if self._had_secret_args:
            told.append(problem("rerun.secret-args", "The arguments held a secret, so give them again."))
        if (used := self._origin.config_file) and used != str(config):
            told.append(
                problem(
                    "rerun.config", "That run had settings from {file}. This workbench does not.", file=used
                )
            )
        if self._start_dir != str(start_dir):
            told.append(
                problem(
                    "rerun.folder",
                    "That run started in {old}. Run again starts in {new}, and Resume in the old folder.",
                    old=self._start_dir,
                    new=start_dir,
                )
            )
        return [Notice(code=each.code, message=each.message) for each in told]

    def corrections(self) -> Given:
        """Only what differs from the record, since a resumed run has the rest."""
        given, values = self.given(), self.values()
        for name in self._known.keys() - values.keys():
            if name in self.shape.defaults:
                values[name] = self.shape.defaults[name]
            elif self.shape.allows(name, strict=True):
                raise refusal(
                    "resume.input-cleared",
                    'The input "{name}" cannot be taken away from a run that is resumed',
                    name=name,
                    hint="Give it a value, or start a new run.",
                )
        changed = {
            name: value
            for name, value in values.items()
            if name not in self._known or not same(value, self._known[name])
        }
        has_new_args = node_at(self.root, ARGS) is not node_at(self.saved, ARGS)
        return Given(changed, args=given.args if has_new_args else None)


def _secret_again(name: str) -> Problem:
    return problem(
        "input.secret-again", 'the input "{name}" held a secret, so it must be given again', name=name
    )
