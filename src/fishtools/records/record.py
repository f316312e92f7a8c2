"""A run's record: its folder, its pipeline, and the three files in which that ends."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from structlog.typing import Processor

from fishtools_sdk.words import chosen_language, phrase, speaking

from ..errors import Failure
from ..events import Event, Logged, RunEnded
from ..locks import lock_new, open_for_writing
from ..values import to_utf8
from .append_only import BUFFER_BYTES, AppendOnly, drafted
from .batching import Batching
from .event_json import EventJson, Stamp
from .masking import Masker
from .pipeline import EventLog, Folding, Secrecy, Sink, Stamping, Trimming, logger_for
from .pipeline import timestamp as timestamp
from .progress import StepState
from .result import result_of, result_pieces

if TYPE_CHECKING:
    from .run_summary import ResultJson

EVENTS, MARKDOWN, RESULT = "events.jsonl", "run.md", "result.json"


def new_run_id() -> str:
    return f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{os.urandom(4).hex()}"


class Record:
    """Makes the run's folder. events.jsonl stays locked until `close`, which is how others see it live."""

    def __init__(self, run_id: str, runs_dir: Path, masker: Masker) -> None:
        self.run_id = run_id
        self.folder = runs_dir / run_id
        self.masker = masker
        self.keep_secret = masker.add
        # Listeners get each event as JSON. Followers get it typed, with the state of its step.
        self.listeners: list[Callable[[EventJson], None]] = []
        self.followers: list[Callable[[Event, StepState | None], None]] = []
        self.on_broken: Callable[[Failure], None] = lambda error: None
        self.closed = False
        self._language = chosen_language.get()
        self.folder.mkdir(mode=0o700, parents=True)
        self._events = AppendOnly(self.folder / EVENTS, lock_new)
        try:
            self._page = AppendOnly(self.folder / MARKDOWN, open_for_writing)
        except OSError:
            self._events.close()
            raise
        self._page_batches = Batching(self._append_to_page, direct_writes=64)
        self._stamping, self._secrecy, folding = Stamping(masker), Secrecy(masker), Folding(masker.large)
        self.progress = folding.progress
        self._markdown = folding.markdown
        self._recording: list[Processor] = [self._stamping.stamp, folding.fold]
        self.trimming = Trimming(self._show_chunk, lambda event: self._trimmed_log.emit(event))
        self._log = EventLog(run_id, Sink(self._write), [self._secrecy.mask, *self._recording])

    @cached_property
    def _trimming_log(self) -> EventLog:
        """Takes over once something is logged. Until then there is nothing to trim."""
        processors = [self._secrecy.mask, self.trimming.trim, *self._recording]
        return EventLog(self.run_id, Sink(self._write), processors)

    @cached_property
    def _trimmed_log(self) -> EventLog:
        return EventLog(self.run_id, Sink(partial(self._write, is_news=False)), self._recording)

    def hides(self, call_path: str) -> bool:
        """Whether a call is secret, or inside one that is."""
        return self._secrecy.hides(call_path)

    def name_of(self, call_path: str) -> str:
        return self.progress.name_of(call_path)

    def emit(self, event: Event) -> None:
        if type(event) is Logged:
            self._log = self._trimming_log
        # An abandoned call may still be logging.
        if self.closed:
            return
        if chosen_language.get() == self._language:
            return self._log.emit(event)
        # The event comes from a service's task, or from someone else's request.
        with speaking(self._language):
            self._log.emit(event)

    def _write(
        self,
        event: Event,
        step: StepState | None,
        json: EventJson,
        line: bytes,
        page: str,
        is_news: bool = True,
    ) -> None:
        try:
            self._events.append(line)
        except OSError as error:
            self.on_broken(self.failure(error))
        else:
            if page:
                self._page_batches.write(page, json["type"] == "step.succeeded")
        # A step that reports a failure may read run.md next.
        if json["level"] == "error" or type(event) is RunEnded:
            self._page_batches.flush()
        if is_news:
            self._show(event, step)
        for listener in self.listeners:
            try:
                listener(json)
            except Exception:
                self.listeners = self._without(listener, self.listeners)

    def _show(self, event: Event, step: StepState | None) -> None:
        for follower in self.followers:
            try:
                follower(event, step)
            except Exception:
                self.followers = self._without(follower, self.followers)

    def _show_chunk(self, chunk: Logged) -> None:
        self._show(chunk, self.progress.steps.get(chunk.call_path))

    def _without(self, broken: object, screens: list[Any]) -> list[Any]:
        """A broken screen must not cost the run or its record."""
        import logging

        logging.getLogger("fishtools").exception("A listener of run %s failed", self.run_id)
        return [screen for screen in screens if screen is not broken]

    def _append_to_page(self, text: str) -> None:
        try:
            self._page.append(to_utf8(text))
        except OSError as error:
            self.on_broken(self.failure(error))

    @property
    def has_late_secrets(self) -> bool:
        return len(self.masker.secrets) > self._stamping.first_known

    def mask_again(self) -> None:
        """After `seal`, take the secrets that were learnt late out of what was written before."""
        from .remasking import Remasking

        remasking = Remasking(self.folder / EVENTS, self.masker, self._secrecy.masking.once)
        if not remasking.survey():
            return
        try:
            # A reader that has the old files open reads them to their end.
            with self._events.redrafted() as lines, self._page.redrafted() as text:

                def write(_event: Event, _step: object, _json: object, line: bytes, page: str) -> None:
                    lines.write(line)
                    text.write(to_utf8(page))

                self._replay(remasking.events(), Sink(write))
        except OSError:
            # The result and the screens can still do without the secrets.
            self._replay(remasking.events(), Sink(lambda *_: None))
            raise

    def _replay(self, events: Iterable[tuple[Stamp, Event]], sink: Sink) -> None:
        folding = Folding(self.masker.large)
        old_stamp: EventJson = {}
        log = EventLog(
            self.run_id,
            sink,
            [lambda _sink, _level, entry: {**entry, **old_stamp}, folding.fold],
        )
        for stamp, event in events:
            old_stamp.update(stamp)
            log.emit(event)
        own, new = self.progress, folding.progress
        own.started, own.steps, own.ended = new.started, new.steps, new.ended
        self._markdown = folding.markdown

    def failure(self, error: OSError) -> Failure:
        return Failure(
            phrase(
                "Cannot write the run record in {folder}: {reason}", folder=self.folder, reason=error.strerror
            )
        )

    def summary(self) -> ResultJson:
        """result.json's object, once the run's closing event is in."""
        times = self._stamping.first_time, self._stamping.last_time
        return result_of(self.progress, self.run_id, str(self.folder), *times)

    def _put_outcome_on_top(self) -> None:
        """Whoever has the old file open reads the outcome at its end. So does everyone, if the disk is full."""
        top, outcome, foot = map(to_utf8, (self._markdown.top, self._markdown.outcome, self._markdown.foot))
        middle_end = self._page.size - len(outcome) - len(foot)
        with suppress(OSError):
            # A write may have failed on the way.
            if (
                middle_end < len(top)
                or b"".join(self._page.read(middle_end, self._page.size)) != outcome + foot
            ):
                return
            with self._page.redrafted(durable=False) as new:
                new.write(top + outcome)
                new.writelines(self._page.read(len(top), middle_end))
                new.write(foot)

    def write_result(self, summary: ResultJson) -> None:
        """Ends the record. It waits for the disk, and may be called from a thread once `seal` has been."""
        os.fsync(self._events.descriptor)
        self._put_outcome_on_top()
        # result.json gets its descriptor, should a plugin have used up the rest.
        self._page.close()

        def render(_sink: Sink, _level: str, entry: Any) -> tuple[tuple[Any, ...], dict[str, Any]]:
            return (result_pieces(entry["result"], self.masker.large),), {}

        logger_for(Sink(self._put_result), [render]).info("result", result=summary)

    def _put_result(self, pieces: Iterable[bytes]) -> None:
        with drafted(self.folder / RESULT) as draft:
            with open(open_for_writing(draft), "wb", BUFFER_BYTES) as file:
                file.writelines(pieces)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(self.folder / RESULT)

    def seal(self) -> None:
        """Take no more events."""
        self.closed = True
        self._page_batches.flush()

    def close(self) -> None:
        self.seal()
        self._page.close()
        self._events.close()
