"""One run's dealings with one worker, on the coordinator: its reports become the run's events and files."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from contextvars import copy_context
from pathlib import Path
from typing import assert_never

from attrs import evolve

from fishtools_sdk.words import phrase

from ....cancellation import Waker
from ....errors import Failure, message_of
from ....events import (
    Event,
    Logged,
    QuestionChanged,
    RunEnded,
    RunError,
    RunStarted,
    RunStopping,
    ServiceChanged,
    Status,
    StepEnded,
    StepStarted,
    Traces,
    WorkflowEnded,
    WorkflowStarted,
)
from ....records.masking import StreamMasker
from ....records.record import EVENTS, MARKDOWN, RESULT
from ....workflow.language.outcome import Outcome
from ...context import Log
from .. import reports
from ..transfer import FileReceiver, texts_in
from ..wire import FilePiece
from .link import Link
from .questions import relay
from .run_files import RunFiles, SentFiles


class Flight:
    """A call that a worker has. `ended` gives its outcome, None if it was handed back, or why it was lost."""

    def __init__(
        self, path: str, abandon: Callable[[str], None], sent: SentFiles, files: FileReceiver
    ) -> None:
        self.sent = sent
        self.files = files
        self.path = path
        self.abandon = abandon
        self.ended: asyncio.Future[Outcome | Failure | None] = asyncio.get_running_loop().create_future()
        self.heard_cancel = False
        # The steps and workflows inside the call that have started and not ended, each with the time of its start.
        self.unfinished: dict[tuple[type, str], tuple[StepStarted | WorkflowStarted, float]] = {}
        self.file_fault: Failure | None = None
        self.traces: Traces | None = None
        self.questions: dict[int, asyncio.Task[None]] = {}

    def end(self, how: Outcome | Failure | None) -> None:
        if not self.ended.done():
            self.ended.set_result(how)


class Visit:
    def __init__(
        self, link: Link, record: Log, run_files: RunFiles, abort: Callable[[BaseException], None]
    ) -> None:
        self.link = link
        self.flights: dict[int, Flight] = {}
        self.opened = Waker()
        self.closed = Waker()
        self.close_errors: list[Exception] = []
        # Whether the worker writes into the run's own folder.
        self.shares_run_dir = False
        self.is_silent = False
        self.sites: set[int] = set()
        # The `$file`s that the worker has for each site, and the hash of each file in them.
        self.named: set[tuple[int, str]] = set()
        self.files: dict[str, str] = {}
        self._cached_outputs: list[object] = []
        self._record = record
        self._run_files = run_files
        self._abort = abort
        # Reports arrive outside the run's context, in which its questions are put.
        self._context = copy_context()
        self._streams: dict[str, dict[str, tuple[StreamMasker, Logged]]] = {}
        link.listeners[record.run_id] = self

    def take_off(self, call: int, path: str, abandon: Callable[[str], None], sent: SentFiles) -> Flight:
        # Drafts lie beside the runs' folders, where a later run clears those of a coordinator that was killed.
        self.flights[call] = Flight(path, abandon, sent, FileReceiver(self._record.folder.parent))
        return self.flights[call]

    def take(self, report: reports.Report, data: bytes) -> None:
        match report:
            case reports.EventEmitted(call, event):
                self._event(None if call is None else self.flights.get(call), event)
            case reports.SecretMade(secret):
                self._record.keep_secret(secret)
            case reports.ServiceCrashed(message):
                self._abort(self._failure(message))
            case reports.RunOpened(shares_run_dir):
                self.shares_run_dir = shares_run_dir
                self.opened()
            case reports.RunClosed(messages):
                self.close_errors = [self._failure(message) for message in messages]
                self.closed()
            case _:
                if flight := self.flights.get(report.call):
                    self._take_of_call(flight, report, data)

    def _take_of_call(self, flight: Flight, report: reports.CallReport, data: bytes) -> None:
        match report:
            case reports.CallEnded(_, outcome, still_running):
                self._end(flight, outcome, still_running)
            case reports.FileWritten(call, piece):
                self._file(call, piece, data)
            case reports.FilesRemoved(_, names):
                self._run_files.remove(flight.sent, names)
            case reports.QuestionPut():
                asking = relay(report, self._record.run_id, self.link)
                flight.questions[report.question] = asyncio.create_task(asking, context=self._context.copy())
            case reports.QuestionWithdrawn(_, number):
                flight.questions.pop(number).cancel()
            case reports.CancelHeard():
                flight.heard_cancel = True
            case _:
                assert_never(report)

    def _failure(self, message: str) -> Failure:
        return Failure(phrase("On the worker {name}: {message}", name=self.link.name, message=message))

    def lose(self, failure: Callable[[], Failure]) -> None:
        self.opened()
        self.closed()
        for flight in self.flights.values():
            flight.end(failure())

    def cached_secrets(self) -> tuple[str, ...]:
        """A worker knows only the secrets that it needs. These are in outputs that it made, and may have cached."""
        text = "\0".join(texts_in(self._cached_outputs))
        return tuple(str.__str__(secret) for secret in list(self._record.masker.secrets) if secret in text)

    def _note_cached(self, end: Outcome | StepEnded) -> None:
        if end.cached or end.cache_miss:
            self._cached_outputs.append(end.output)

    def leave(self) -> None:
        self.link.listeners.pop(self._record.run_id, None)
        for path in list(self._streams):
            self._flush(path)

    def _end(self, flight: Flight, outcome: Outcome | None, still_running: bool) -> None:
        if outcome is None:
            return flight.end(None)
        self._note_cached(outcome)
        if still_running:
            flight.abandon(flight.path)
        flight.traces = evolve(self._on_worker(outcome.traces), transactions=None)
        error, others = (
            outcome.error and self._signed(outcome.error),
            tuple(map(self._signed, outcome.other_errors)),
        )
        signed = evolve(outcome, error=error, other_errors=others)
        flight.end(flight.file_fault if flight.file_fault and not error else signed)

    def _on_worker(self, traces: Traces | None) -> Traces:
        """State on a worker lives no longer than the link to it."""
        traces = traces or Traces()
        volatile = {
            id: state | {"worker": self.link.life.id} for id, state in (traces.volatile or {}).items()
        }
        return Traces(self.link.name, traces.transactions, volatile or None)

    def _signed(self, error: RunError) -> RunError:
        return evolve(error, worker=self.link.name)

    def land(self, call: int, status: Status, error: RunError | None) -> None:
        """Forget a call, and close what a worker that fell silent left open in the record."""
        flight, worker = self.flights.pop(call), self.link.name
        flight.files.close()
        for question in flight.questions.values():
            question.cancel()
        now, cause = asyncio.get_running_loop().time(), error and RunError(error.message, error.call_path)
        for (_, path), (started, since) in reversed(flight.unfinished.items()):
            self._flush(path)
            took = round((now - since) * 1000, 3)
            if isinstance(started, StepStarted):
                self._record.emit(StepEnded(started.call, status, took, error=cause, traces=Traces(worker)))
            else:
                self._record.emit(WorkflowEnded(started.workflow, status, took, started.call_path, worker))
        self._flush(flight.path)

    def _event(self, flight: Flight | None, event: Event) -> None:
        if isinstance(event, RunStarted | RunStopping | RunEnded | QuestionChanged):
            raise Failure(phrase("it spoke for the whole run"))
        if isinstance(event, StepEnded):
            self._note_cached(event)
            event = evolve(event, traces=self._on_worker(event.traces))
        else:
            event = evolve(event, worker=self.link.name)
        if isinstance(event, Logged) and event.stream and self._record.masker.active:
            self._output(event)
        elif isinstance(event, Logged | ServiceChanged):
            self._record.emit(event)
        # Without a flight the call was given up, and the record has closed its steps.
        elif flight:
            self._note_progress(flight, event)
            self._record.emit(event)

    def _note_progress(self, flight: Flight, event: Event) -> None:
        path = reports.call_path_of(event)
        match event:
            case StepStarted(status="started") | WorkflowStarted():
                flight.unfinished[type(event), path] = event, asyncio.get_running_loop().time()
            case StepEnded() | WorkflowEnded():
                flight.unfinished.pop(
                    (StepStarted if isinstance(event, StepEnded) else WorkflowStarted, path), None
                )
                self._flush(path)

    def _output(self, chunk: Logged, *, last: bool = False) -> None:
        """A worker knows only the secrets that it needs, so the others may still be cut across chunks."""
        streams, stream = self._streams.setdefault(chunk.call_path, {}), chunk.stream or ""
        if stream not in streams:
            streams[stream] = StreamMasker(self._record.masker), evolve(chunk, message="", masked=None)
        safe, altered = streams[stream][0].feed(chunk.message, last=last)
        if safe:
            self._record.emit(evolve(chunk, message=safe, masked=["message"] if altered else chunk.masked))

    def _flush(self, path: str) -> None:
        if path in self._streams:
            for _, blank in self._streams[path].values():
                self._output(blank, last=True)
            del self._streams[path]

    def _file(self, call: int, piece: FilePiece, data: bytes) -> None:
        flight = self.flights[call]
        if flight.file_fault:
            return

        def check(draft: Path) -> None:
            if not self._run_files.take_back(flight.path, flight.sent, piece.name, draft):
                kept = draft.replace(self._record.folder / f"{piece.name}.call-{call}")
                raise Failure(
                    phrase(
                        "another call has written that file too, so this one's is kept as {name}. Give each call a"
                        " file of its own",
                        name=kept.name,
                    )
                )

        try:
            if piece.kind == "link" or (
                Path(piece.name).name.lower() in (EVENTS, MARKDOWN, RESULT) and self._is_at_top(piece)
            ):
                raise Failure(phrase("it is a link, or would replace the run's record"))
            flight.files.write(self._record.folder, piece, data, check)
        except (Failure, OSError) as error:
            flight.file_fault = Failure(
                phrase(
                    "Cannot bring back {name} from the worker {name2}: {error}",
                    name=piece.name,
                    name2=self.link.name,
                    error=message_of(error),
                )
            )

    def _is_at_top(self, piece: FilePiece) -> bool:
        return (self._record.folder / piece.name).parent.resolve() == self._record.folder.resolve()
