"""One run's dealings with one worker, on the coordinator: its reports become the run's events and files."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from ....cancellation import Waker
from ....errors import Failure, message_of
from ....events import RunError
from ....records.masking import StreamMasker
from ....records.progress import CLOSING
from ....records.record import EVENTS, MARKDOWN, RESULT
from ....workflow.language.outcome import Outcome
from ...context import Log
from ..transfer import draft_of, write_piece
from ..wire import Piece
from .link import Link
from .run_files import Loan, RunFiles

_ABOUT: tuple[str, ...] = ("callPath", "stepId", "action", "workflow", "worker")
_ENDINGS = {*CLOSING, *(kind.replace("step.", "workflow.") for kind in CLOSING)}


class Flight:
    """A call that a worker has. `ended` gives its outcome, None if it was handed back, or why it was lost."""

    def __init__(self, path: str, abandon: Callable[[str], None], loan: Loan) -> None:
        self.loan = loan
        self.path = path
        self.abandon = abandon
        self.ended: asyncio.Future[Outcome | Failure | None] = asyncio.get_running_loop().create_future()
        self.heard_cancel = False
        # The steps and workflows inside it that have started and not ended, each with when it did.
        self.unfinished: dict[tuple[str, str], tuple[dict[str, Any], float]] = {}
        self.file_fault: Failure | None = None
        self.draft: Path | None = None
        # The states that it has left work in.
        self.volatile: dict[str, Any] | None = None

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
        # Whether it writes into the run's own folder.
        self.shares_run_dir = False
        self.is_silent = False
        self.sites: set[int] = set()
        # The `$file`s that it has for each site, and the hash of each file in them.
        self.named: set[tuple[int, str]] = set()
        self.files: dict[str, str] = {}
        self._record = record
        self._run_files = run_files
        self._abort = abort
        self._streams: dict[str, dict[str, tuple[StreamMasker, dict[str, Any]]]] = {}
        link.listeners[record.run_id] = self

    def take(self, report: list[Any], data: bytes) -> None:
        match report:
            case ["ended", call, outcome, still_running, volatile]:
                if flight := self.flights.get(call):
                    flight.volatile = volatile and self._on_worker(volatile)
                    self._end(flight, outcome, still_running)
            case ["event", call, kind, fields]:
                self._event(self.flights.get(call), kind, fields)
            case ["secret", secret]:
                self._record.keep_secret(secret)
            case ["file", call, piece] if call in self.flights:
                self._file(call, Piece(*piece), data)
            case ["removed", call, names] if call in self.flights:
                self._run_files.remove(self.flights[call].loan, names)
            case ["cancelling", call] if call in self.flights:
                self.flights[call].heard_cancel = True
            case ["crashed", message]:
                self._abort(Failure(f"On the worker {self.link.name}: {message}"))
            case ["opened", shares_run_dir]:
                self.shares_run_dir = shares_run_dir
                self.opened()
            case ["closed", messages]:
                self.close_errors = [
                    Failure(f"On the worker {self.link.name}: {message}") for message in messages
                ]
                self.closed()

    def lose(self, failure: Callable[[], Failure]) -> None:
        self.opened()
        self.closed()
        for flight in self.flights.values():
            flight.end(failure())

    def leave(self) -> None:
        self.link.listeners.pop(self._record.run_id, None)
        for path in list(self._streams):
            self._flush(path)

    def _end(self, flight: Flight, ended: list[Any] | None, still_running: bool) -> None:
        if ended is None:
            return flight.end(None)
        if still_running:
            flight.abandon(flight.path)
        status, output, error, reason, others = ended
        outcome = Outcome(
            status, output, error and self._signed(error), reason, tuple(map(self._signed, others))
        )
        flight.end(flight.file_fault if flight.file_fault and not error else outcome)

    def _on_worker(self, volatile: dict[str, Any]) -> dict[str, Any]:
        return {id: state | {"worker": self.link.life.id} for id, state in volatile.items()}

    def _signed(self, error: dict[str, Any]) -> RunError:
        return RunError.from_json(error | {"worker": self.link.name})

    def land(self, call: int, status: str, error: RunError | None) -> None:
        """Forget a call, and close what a worker that fell silent left open in the record."""
        flight = self.flights.pop(call)
        if flight.draft:
            with suppress(OSError):
                flight.draft.unlink()
        now = asyncio.get_running_loop().time()
        for (subject, path), (about, since) in reversed(flight.unfinished.items()):
            self._flush(path)
            closing = {"durationMs": round((now - since) * 1000, 3)}
            cause = {"error": RunError(error.message, error.call_path).as_json()} if error else {}
            self._record.emit_json(
                f"{subject}.{status}", about | closing | (cause if subject == "step" else {})
            )
        self._flush(flight.path)

    def _event(self, flight: Flight | None, kind: str, fields: dict[str, Any]) -> None:
        fields["worker"] = self.link.name
        if "volatile" in fields:
            fields["volatile"] = self._on_worker(fields["volatile"])
        path, subject = fields.get("callPath", ""), kind.partition(".")[0]
        if kind == "log":
            if "stream" in fields and self._record.masker.active:
                return self._output(path, fields)
        elif subject != "service":
            if flight is None:
                # The call was given up, and the record has closed its steps.
                return
            if kind.endswith(".started"):
                about = {key: fields[key] for key in _ABOUT if key in fields}
                flight.unfinished[subject, path] = about, asyncio.get_running_loop().time()
            elif kind in _ENDINGS:
                flight.unfinished.pop((subject, path), None)
                self._flush(path)
        self._record.emit_json(kind, fields)

    def _output(self, path: str, fields: dict[str, Any], *, last: bool = False) -> None:
        """A worker knows only the secrets that it needs, so the others may still be cut across chunks."""
        streams = self._streams.setdefault(path, {})
        if fields["stream"] not in streams:
            blank = {key: value for key, value in fields.items() if key != "masked"} | {"message": ""}
            streams[fields["stream"]] = StreamMasker(self._record.masker), blank
        safe, altered = streams[fields["stream"]][0].feed(fields["message"], last=last)
        if safe:
            self._record.emit_json(
                "log", fields | {"message": safe} | ({"masked": ["message"]} if altered else {})
            )

    def _flush(self, path: str) -> None:
        if path in self._streams:
            for _, blank in self._streams[path].values():
                self._output(path, blank, last=True)
            del self._streams[path]

    def _file(self, call: int, piece: Piece, data: bytes) -> None:
        flight = self.flights[call]
        if flight.file_fault:
            return

        def check(draft: Path) -> None:
            if not self._run_files.take_back(flight.path, flight.loan, piece.name, draft):
                kept = draft.replace(draft.with_name(f"{Path(piece.name).name}.call-{call}"))
                raise Failure(
                    f"another call has written that file too, so this one's is kept as {kept.name}. "
                    "Give each call a file of its own"
                )

        try:
            if piece.kind == "link" or (
                Path(piece.name).name.lower() in (EVENTS, MARKDOWN, RESULT) and self._is_at_top(piece)
            ):
                raise Failure("it is a link, or would replace the run's record")
            path = write_piece(self._record.folder, piece, data, call, check)
            flight.draft = None if piece.is_last else draft_of(path, call)
        except (Failure, OSError) as error:
            flight.file_fault = Failure(
                f"Cannot bring back {piece.name} from the worker {self.link.name}: {message_of(error)}"
            )

    def _is_at_top(self, piece: Piece) -> bool:
        return (self._record.folder / piece.name).parent.resolve() == self._record.folder.resolve()
