"""One run on a worker: its calls go through the usual engine and host, and its record is the coordinator's."""

from __future__ import annotations

import asyncio
import os
import re
import shutil
from collections.abc import Awaitable, Callable, MutableMapping
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from attrs import evolve, frozen

from fishtools_sdk import WorkflowView
from fishtools_sdk._markers import secret_listener
from fishtools_sdk._supplied import asker
from fishtools_sdk.questions import Answer, NobodyToAsk
from fishtools_sdk.words import phrase, speaking

from ....cancellation import Cancel, settle
from ....errors import Failure
from ....events import Event, RunError
from ....pack.parts import Files
from ....records.masking import Masker
from ....runtime.services import ServiceHost
from ....values import JsonObject, dump
from ....workflow.engine.engine import Engine
from ....workflow.language.outcome import CANCELLED, Outcome, failed
from ....workflow.language.plan import Plan
from ...calls import RunCalls, read_only, record_service
from ...holding import project_folder, run_inside, worker_folder
from ...moved_paths import rewritten, with_paths
from ...step import current_step
from .. import reports
from ..orders import AddSite, OpenRun, PutFile, StartCall, unpack_plan
from ..transfer import FileReceiver, listed, pieces
from ..wire import frame
from .plugins import WorkerPlugins
from .questions import WorkerQuestions

if TYPE_CHECKING:
    from ....host.activation import Activation, ScopeOutcome
    from ...caching.on_worker import WorkerCache

# How long a call waits behind others in its lane, before it is handed back.
_PATIENCE = 0.1
_NO_PLAN = Plan("", {}, (), {}, {}, ())


@frozen(slots=False)
class _LoadedSite:
    order: AddSite
    engine: Engine
    view: WorkflowView


@frozen(slots=False)
class _CallInFlight:
    number: int
    run_dir: Path
    view: WorkflowView


class _TellingMasker(Masker):
    """The coordinator masks all that it records, so it must hear of each secret first."""

    def __init__(self, tell: Callable[[Any], None]) -> None:
        super().__init__()
        self._tell = tell

    def add(self, value: Any) -> None:
        known = len(self.secrets)
        super().add(value)
        if len(self.secrets) > known and not isinstance(value, dict | list):
            self._tell(str.__str__(value) if isinstance(value, str) else value)


class _Calls(RunCalls):
    """Each call that was handed over has a folder and a view of its own, for all the steps inside it."""

    # The coordinator's folder of the run, and whether this machine has it.
    home: tuple[Path, bool]
    on_worker = True

    def when_recorded(self, call_path: str, callback: Callable[[], object]) -> None:
        raise Failure(phrase("A worker cannot know when a call is recorded"))

    def hold_folder(self, plugin: str) -> Path:
        run_dir, is_here = self.home
        return (project_folder if is_here else worker_folder)(run_dir, plugin)

    @cached_property
    def handed_over(self) -> dict[str, _CallInFlight]:
        return {}

    def around(self, call_path: str) -> _CallInFlight | None:
        while call_path and call_path not in self.handed_over:
            call_path = call_path.rpartition("/")[0]
        return self.handed_over.get(call_path)

    def _in_flight(self, call_path: str) -> _CallInFlight:
        if call := self.around(call_path):
            return call
        raise Failure(phrase("The call {call_path} has ended", call_path=call_path))

    def run_dir_of(self, call_path: str) -> Path:
        return self._in_flight(call_path).run_dir

    def view_of(self, call_path: str) -> WorkflowView:
        return self._in_flight(call_path).view


class WorkerRun:
    """Stands in for the run's record. `own` is a private folder, and `write` may be called from any thread."""

    def __init__(
        self,
        order: OpenRun,
        own: Path,
        plugins: WorkerPlugins,
        services: ServiceHost,
        lanes: MutableMapping[str, asyncio.Lock],
        write: Callable[[bytes], None],
    ) -> None:
        self.run_id = order.run
        self.closed = False
        self.services: set[str] = set()
        self.workflows = own / "workflows"
        self._order = order
        self.folder = own
        self._marker = own.parent.name.encode()
        self._plugins = plugins
        self._lanes = lanes
        self._write = write
        self.masker: Masker = _TellingMasker(lambda secret: self.report(reports.SecretMade(secret)))
        self.keep_secret = self.masker.add
        self._start_dir = Path(order.start_dir if _is_folder_here(order.start_dir) else os.getcwd())
        self._shares_run_dir = _is_folder_here(order.run_dir) and os.access(order.run_dir, os.W_OK)
        self._calls = _Calls(
            _NO_PLAN, plugins, self, self._start_dir, services, self._own_service_changed, None
        )
        self._calls.home = Path(order.run_dir), self._shares_run_dir
        self._sites: dict[int, _LoadedSite] = {}
        self._orders: dict[int, AddSite] = {}
        self._running: dict[int, tuple[asyncio.Task[None], Cancel]] = {}
        self._force = Cancel()
        self._cache: WorkerCache | None = None
        self.questions = WorkerQuestions(self.report)
        # Why a file that a call needs could not be written.
        self._fault: Failure | None = None
        self._files = FileReceiver(own.parent)
        self.report(reports.RunOpened(self._shares_run_dir))

    def _call_folder(self, call: int) -> Path:
        return self.folder / f"call-{call}"

    def put(self, order: PutFile, data: bytes) -> None:
        folder = self.workflows if order.call is None else self._call_folder(order.call)
        try:
            self._files.write(folder, order.piece, data)
        except OSError as error:
            self._fault = self._fault or Failure(
                phrase(
                    "The worker cannot write its copy of {name}: {reason}",
                    name=order.piece.name,
                    reason=error.strerror,
                )
            )

    def name_of(self, call_path: str) -> str:
        """The labels of the items around a call stay on the coordinator."""
        return call_path

    def emit(self, event: Event) -> None:
        if not self.closed:
            if self._cache:
                self._cache.follow(event)
            call = self._calls.around(reports.call_path_of(event))
            self.report(reports.EventEmitted(call.number if call else None, event))

    def report(self, report: reports.Report, data: bytes = b"") -> None:
        message = dump(written := reports.report_as_json(self.run_id, report))
        if self._marker in message and isinstance(report, reports.EventEmitted | reports.CallEnded):
            message = dump(rewritten(written, self._as_at_home))
        self._write(frame(message, data))

    @cached_property
    def _own_paths(self) -> re.Pattern[str]:
        return re.compile(re.escape(os.path.join(self.folder, "")) + r"(?:(workflows)|call-\d+)")

    def _as_at_home(self, text: str) -> str:
        """Paths of the copies here become those of the originals."""
        order = self._order
        return self._own_paths.sub(lambda found: order.workflow_root if found[1] else order.run_dir, text)

    def add_site(self, order: AddSite) -> None:
        self._orders[order.site] = order
        self.services.update(order.services)

    def _site(self, number: int) -> _LoadedSite:
        if number not in self._sites:
            order = self._orders[number]
            try:
                self._plugins.load_for(order.closure, order.plugins)
            finally:
                self.masker.add(list(self._plugins.masker.secrets))
            plan = unpack_plan(order.plan, lambda name: str(self.workflows / name))
            engine = Engine(plan, self._calls, self, self._start_dir, {})
            engine.facts = order.facts
            self._force.listen(engine.force.request)
            self._sites[number] = _LoadedSite(order, engine, read_only(order.view))
        return self._sites[number]

    def start(self, order: StartCall) -> None:
        cancel = Cancel()
        with speaking(self._order.language):
            self._running[order.call] = asyncio.create_task(self._serve(order, cancel)), cancel

    def cancel(self, call: int, interrupted: bool) -> None:
        self._calls.interrupted |= interrupted
        if call in self._running:
            self._running[call][1].request()
            self.report(reports.CancelHeard(call))

    def force(self, after: float = 0) -> None:
        """Cancel every call with its `finally` steps, and cut the grace period short."""
        for _, cancel in self._running.values():
            cancel.request()
        self._force.request()
        self._calls.loop.call_later(after, self._calls.grace.end)

    async def _serve(self, order: StartCall, cancel: Cancel) -> None:
        path, lane = order.id.call_path, None
        if order.lane is not None:
            lane = self._lanes[order.lane] = self._lanes.get(order.lane) or asyncio.Lock()
        outcome = None
        if lane is None or await _take_turn(lane):
            try:
                outcome = CANCELLED if cancel.requested else await self._perform(order, cancel)
            except Exception as error:
                outcome = failed(error, path, order.id.action)
            finally:
                if lane:
                    lane.release()
        site = self._sites.get(order.site)
        del self._running[order.call]
        self._calls.handed_over.pop(path, None)
        still_running = bool(site and site.engine.is_still_running(path))
        self.report(reports.CallEnded(order.call, outcome, still_running))

    async def _perform(self, order: StartCall, cancel: Cancel) -> Outcome:
        secret_listener.set(self.keep_secret)
        asker.set(self._ask)
        self._calls.keep_context()
        if order.turns:
            run_inside(order.turns)
        self.masker.add(order.secrets)
        if self._fault:
            raise self._fault
        site, given = self._site(order.site), Files()
        moves = {path: str(self.workflows / name) for path, name in order.files.items()}
        run_dir = Path(self._order.run_dir) if self._shares_run_dir else self._call_folder(order.call)
        if not self._shares_run_dir:
            run_dir.mkdir(parents=True, exist_ok=True)
            if order.names_run_dir:
                moves[self._order.run_dir], given = str(run_dir), listed(run_dir, run_dir)
        inputs, reused, holds = order.inputs, order.reused, order.holds
        if moves:
            inputs = with_paths(inputs, moves)
            holds = [(service, with_paths(options, moves)) for service, options in holds]
            reused = {
                path: evolve(done, output=with_paths(done.output, moves)) for path, done in reused.items()
            }
        self._calls.handed_over[order.id.call_path] = _CallInFlight(order.call, run_dir, site.view)
        run = order.run_facts | {"dir": str(run_dir)}
        take_over = partial(
            site.engine.take_over,
            site.order.body,
            inputs,
            run,
            order.id,
            reused,
            order.secret_sources,
        )
        work: Callable[[], Awaitable[Outcome]] = partial(
            site.engine.holding, holds, order.id, cancel, take_over
        )
        if order.cache:
            cache = site.engine.cache = self._cache = self._cache or self._new_cache()
            work = partial(cache.take_over, order.cache, moves, order.id, cancel, work)
        outcome = await work()
        try:
            if not self._shares_run_dir and (given or not _remove_if_empty(run_dir)):
                await asyncio.to_thread(self._send_back, order.call, run_dir, given)
        except OSError as error:
            failure = Failure(
                phrase(
                    "Cannot send back {filename}: {reason}",
                    filename=error.filename or run_dir,
                    reason=error.strerror,
                )
            )
            return outcome.after_cleanup(RunError.of(failure, order.id.call_path))
        return outcome

    async def _ask(self, message: str, fields: JsonObject, wait: bool) -> Answer:
        step = current_step.get()
        if not (step and (call := self._calls.around(step.call_path))):
            raise NobodyToAsk(
                phrase('Nobody can be asked "{message}" after the step has ended', message=message)
            )
        return await self.questions.ask(call.number, step.id, message, fields, wait)

    def _new_cache(self) -> WorkerCache:
        from ...caching.on_worker import WorkerCache

        order = self._order
        return WorkerCache(self, self._start_dir, self.workflows, order)

    def _send_back(self, call: int, folder: Path, given: Files) -> None:
        try:
            now = listed(folder, folder)
            if removed := given.keys() - now.keys():
                self.report(reports.FilesRemoved(call, list(removed)))
            written = {name: entry for name, entry in now.items() if given.get(name) != entry}
            for piece, data in pieces(written):
                self.report(reports.FileWritten(call, piece), data)
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def uses(self, service: str) -> bool:
        return service in self.services

    def service_changed(self, activation: Activation) -> None:
        record_service(self, activation)

    def _own_service_changed(self, activation: Activation) -> None:
        record_service(self, activation)
        crashed = activation.service.scope == "run" and activation.was_ready and activation.culprit
        if crashed and activation.state == "failed":
            self.report(reports.ServiceCrashed(str(activation.failure)))

    async def close(self, outcome: ScopeOutcome) -> None:
        if self._running:
            self.force(after=1)
            await settle(*(task for task, _ in self._running.values()))
        errors = await self._calls.close(outcome)
        if self._cache:
            await self._cache.close(outcome in ("succeeded", "stopped") and not errors)
        self.closed = True
        self._files.close()
        shutil.rmtree(self.folder, ignore_errors=True)
        self.report(reports.RunClosed([str(error) for error in errors]))


def _is_folder_here(path: str) -> bool:
    return os.path.isabs(path) and os.path.isdir(path) and os.access(path, os.X_OK)


def _remove_if_empty(folder: Path) -> bool:
    try:
        folder.rmdir()
    except OSError as error:
        return isinstance(error, FileNotFoundError)
    return True


async def _take_turn(lane: asyncio.Lock) -> bool:
    try:
        async with asyncio.timeout(_PATIENCE):
            return await lane.acquire()
    except TimeoutError:
        return False
