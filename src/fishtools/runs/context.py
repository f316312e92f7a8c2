"""What one run offers to its steps and to its dispatcher."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from fishtools_sdk import WorkflowView

from ..cancellation import Grace
from ..records.masking import Masker
from ..workflow.engine.calls import Recorder
from ..workflow.language.plan import Step

if TYPE_CHECKING:
    from ..host.scope import ServiceScope
    from ..process.loans import Lender
    from ..process.service import Processes


class Log(Recorder, Protocol):
    """What steps need of a run's record, which on a worker is somewhere else."""

    run_id: str
    masker: Masker
    closed: bool
    folder: Path

    def name_of(self, call_path: str) -> str:
        """A call path as screens show it."""


class RunContext(Protocol):
    record: Log
    start_dir: Path
    grace: Grace
    # The variables that the project's `envFile` adds for programs.
    added_variables: dict[str, str]
    loop: asyncio.AbstractEventLoop
    # The loop's thread.
    thread: int
    # Whether the user has interrupted the run, so that its programs get INT before TERM.
    interrupted: bool
    # Only a run that somebody started from a command line has a stdin to lend.
    lender: Lender | None
    on_worker: bool

    @property
    def processes(self) -> Processes: ...

    def step_scope(self) -> ServiceScope: ...

    def hold_folder(self, plugin: str) -> Path: ...

    def run_dir_of(self, call_path: str) -> Path: ...

    def when_recorded(self, call_path: str, callback: Callable[[], object]) -> None: ...

    def view_of(self, call_path: str) -> WorkflowView: ...

    def view_from(self, place: Step | None) -> WorkflowView: ...
