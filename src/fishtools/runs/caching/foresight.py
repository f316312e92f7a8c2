"""What `--dry-run` says of each cached step: the plan is gone through as far as is known without running it."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Literal, TypedDict, cast

from attrs import evolve

from fishtools_sdk.words import phrase

from ...cancellation import Cancel
from ...errors import Failure
from ...events import CallId, Event
from ...manifest import Action
from ...records.masking import Masker
from ...runtime.plugin_set import PluginSet
from ...workflow.engine.calls import Actions
from ...workflow.engine.engine import Engine
from ...workflow.language.kinds.action import CallAction
from ...workflow.language.kinds.workflow import CallWorkflow
from ...workflow.language.options.cache import Cache
from ...workflow.language.options.foreach import Foreach
from ...workflow.language.options.run_on import RunOn
from ...workflow.language.options.secret import SecretOutput
from ...workflow.language.options.when import When
from ...workflow.language.outcome import Outcome
from ...workflow.language.plan import Attempt, Begin, Call, Step, Wanted, Work, Workflow, walk
from ...workflow.language.refs import refs_in
from ...workflow.language.templates import Names
from ...workflow.placement import actions_of, workflows_below
from ...workflow.resume.recorded import holders
from ..run import Prepared
from .entries import Lookup, MissingSource
from .requests import Requests
from .run_cache import LaunchFacts, files_of, opened

# The other options would wait, or take something.
_HARMLESS = (When, Foreach, Cache, SecretOutput)
# Stand for the id and the folder that the run would get.
_RUN_ID, _RUN_DIR = "<run.id>", "<run.dir>"


class Foreseen(TypedDict):
    callPath: str
    verdict: Literal["reuse", "run", "unknown"]
    why: str


class _Unrecorded:
    """Stands in for the record and for the host."""

    def __init__(self, plugins: PluginSet, masker: Masker) -> None:
        self._plugins = plugins
        self.masker = masker
        self.keep_secret = masker.add

    def action(self, name: str) -> Action:
        plugin, _, own = name.rpartition(":")
        return self._plugins.manifest(plugin).actions[own]

    def emit(self, event: Event) -> None:
        """Nothing is recorded."""


class _Rehearsal(Engine):
    """Calls no action. A step that would have to run gives nothing, and what reads it cannot be foreseen."""

    def __init__(self, plugins: PluginSet, prepared: Prepared) -> None:
        plan = prepared.planned.plan
        unrecorded = _Unrecorded(plugins, prepared.masker)
        super().__init__(plan, cast(Actions, unrecorded), unrecorded, prepared.start_dir, {})
        self.facts, self.cache = prepared.facts, self
        launch = LaunchFacts(plan, prepared.start_dir, bool(prepared.origin.no_cache))
        self._machine, self._basis = opened(plugins, launch, for_run=False)
        self._requests, self._files = Requests(), files_of(plan)
        self.foreseen: dict[str, Foreseen] = {}
        # The calls whose output is not known, and the first that would run and could change a file.
        self._unknown: set[str] = set()
        self._writer = ""

    def _say(self, path: str, verdict: Literal["reuse", "run", "unknown"], why: str) -> None:
        self.foreseen[path] = Foreseen(callPath=path, verdict=verdict, why=why)

    def _below(self, step: Step) -> list[Step]:
        called = workflows_below(step, self.plan.workflows).values()
        return [*walk([step]), *(inner for each in called for inner in walk(each.own_steps))]

    def _would_run(self, step: Step, path: str) -> None:
        self._unknown.update(holders(path))
        if not self._writer and not all(self.action(id).read_only for id in actions_of(self._below(step))):
            self._writer = path

    def _give_up(self, step: Step, path: str, why: str) -> None:
        pending = [(step, path)]
        while pending:
            each, place = pending.pop()
            if Cache.of(each):
                self._say(place, "unknown", why)
            elif any(map(Cache.of, self._below(each))):
                called = self.plan.workflows[each.body.path] if isinstance(each.body, CallWorkflow) else None
                inside = called.own_steps if called else each.children()
                pending += [(child, f"{place}/{child.id}") for child in reversed(inside)]
        self._would_run(step, path)

    async def step(
        self, workflow: Workflow, step: Step, names: Names, prefix: str, cancel: Cancel
    ) -> Outcome | None:
        path = prefix + step.id
        templates = [inner.templates() for inner in (walk([step]) if Cache.of(step) else [step])]
        read = [ref.path[1] for ref in refs_in(templates) if ref.path[:1] == ("steps",)]
        unknown = next((id for id in read if names["steps"].get(id) == {}), None)
        if not any(map(Cache.of, self._below(step))):
            self._would_run(step, path)
        elif unknown or RunOn.of(step):
            why = (
                phrase("it depends on the result of {unknown}", unknown=unknown)
                if unknown
                else phrase("its worker decides")
            )
            self._give_up(step, path, why)
        else:
            harmless = evolve(step, options=tuple(it for it in step.options if isinstance(it, _HARMLESS)))
            if await super().step(workflow, harmless, names, prefix, cancel):
                self._unknown.update(holders(path))
        if path in self._unknown:
            names["steps"][step.id] = {}
        return None

    async def recorded(self, call: Call, begin: Begin, work: Attempt, kind: str = "") -> Outcome:
        """A call that fails for want of a value must not keep the other items from being looked at."""
        outcome = await super().recorded(call, begin, work, kind)
        if not outcome.error:
            return outcome
        if Cache.of(call.step):
            self._say(call.path, "unknown", outcome.error.message)
        self._would_run(call.step, call.path)
        return Outcome("succeeded", {})

    async def through(self, call: Call, given: Any, proceed: Attempt) -> Outcome:
        # The definition that counts has all of the step's options.
        step = self._requests.holders_of(call)[-1]
        earlier = self._writer
        try:
            request = self._requests.request(evolve(call, step=step), given, self._basis, self._files)
            lookup = Lookup(self._machine, request, bool)
            why = lookup.why_run()
        except MissingSource as error:
            why = phrase('it fails, as "{pattern}" matches no file', pattern=error.pattern)
            if earlier:
                why = phrase("{reason}, unless a step before it makes one", reason=why)
            self._say(call.path, "unknown", why)
        except (Failure, OSError) as error:
            self._say(call.path, "unknown", str(error))
        else:
            if not why and lookup.stored:
                files = request.files
                is_open = earlier and (files.sources or files.generates or files.carried)
                self._say(
                    call.path, "reuse", phrase("unless a step before it changes its files") if is_open else ""
                )
                return Outcome("succeeded", lookup.stored.head["output"])
            self._say(call.path, "run", why)
            if not isinstance(step.body, CallAction):
                await proceed(call, given)
        self._would_run(step, call.path)
        return Outcome("succeeded", {})

    def holding(self, wanted: Wanted, id: CallId, cancel: Cancel, work: Work) -> Awaitable[Outcome]:
        return work(cancel)

    async def order_for(self, call: Call, inputs: Any, placement: Any) -> None:
        """Nothing is handed to a worker."""


def foresee(plugins: PluginSet, prepared: Prepared) -> list[Foreseen]:
    async def rehearse() -> list[Foreseen]:
        rehearsal = _Rehearsal(plugins, prepared)
        await rehearsal.run(prepared.inputs, _RUN_ID, Path(_RUN_DIR))
        return list(rehearsal.foreseen.values())

    # The caller's thread may have a loop already.
    with ThreadPoolExecutor(1) as pool:
        foreseen = pool.submit(asyncio.run, rehearse()).result()
    return [each | {"why": prepared.masker.text(each["why"])} for each in foreseen]
