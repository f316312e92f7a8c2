"""The record of a run that was due and never began, so that it is listed and followed like any other."""

from __future__ import annotations

import os
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

from fishtools_sdk import __version__

from ..events import FORMAT_VERSION, RunEnded, RunError, RunOrigin, RunStarted, Unrun
from ..records.history import History
from ..records.masking import Masker
from ..records.record import Record, new_run_id
from ..runtime.runtime import Runtime
from ..values import printable
from .endings import Notes
from .facts import user_name, with_process


def record_unrun(
    runtime: Runtime,
    runs_dir: Path | None,
    workflow: str,
    status: Unrun,
    cause: str,
    trigger: Mapping[str, Any],
) -> str:
    """Returns the record's id. It is no run in flight, so maintenance does not keep it out. Raises OSError."""
    project, plugins, masker = runtime.project, runtime.plugins or runtime.read_plugins(), Masker()
    masker.add(list(plugins.masker.secrets))
    origin = with_process(RunOrigin(None, printable(trigger)), project, None, user_name())
    folder = runs_dir or project.state_folder("runs")
    with closing(Record(new_run_id(), folder, masker)) as record:
        record.emit(
            RunStarted(
                FORMAT_VERSION,
                __version__,
                project=str(project.root),
                run_dir=str(record.folder),
                workflow=workflow,
                title="",
                start_dir=os.fspath(project.root),
                plugins={},
                inputs={},
                origin=origin,
            )
        )
        record.emit(RunEnded(status, 0, {}, error=RunError(cause)))
        record.seal()
        record.write_result(record.summary())
    Notes(project, record, workflow, origin.trigger).end()
    if keep := plugins.catalog.settings.keep_runs:
        History(project, folder).prune(keep, record.run_id)
    return record.run_id
