"""Gives each worker of a run what a call needs and it still lacks."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Coroutine, Hashable
from pathlib import Path
from typing import Any, TypeVar

from attrs import evolve, frozen

from fishtools_sdk.executors import WorkerBundle
from fishtools_sdk.words import language, phrase

from ....events import Logged
from ....pack.progress import PackProgress
from ....runtime.plugin_set import PluginSet
from ....workflow.engine.handover import Handover
from ....workflow.language.kinds.action import CallAction
from ....workflow.language.kinds.workflow import CallWorkflow
from ....workflow.language.options.run_on import RunOn
from ....workflow.language.plan import Plan, Step
from ....workflow.language.templates import Names
from ....workflow.library import Library
from ....workflow.placement import actions_of, held_by, placed_steps, steps_below
from ...context import RunContext
from ...moved_paths import path_pattern
from ..orders import AddSite, OpenRun, StartCall, pack_plan
from ..transfer import texts_in
from . import step_needs
from .link import Link
from .run_files import RunFiles, SentFiles
from .visit import Visit

T = TypeVar("T")

_LONG_WAIT = 2


@frozen(slots=False)
class _OrderedSite:
    needs: step_needs.StepNeeds
    order: AddSite
    # The settings and variables of the step that a worker would not know to be secret, if they are.
    settings: str


class Provisioner:
    def __init__(self, calls: RunContext, plan: Plan, plugins: PluginSet) -> None:
        self._calls = calls
        self._plan = plan
        self._plugins = plugins
        self._record = calls.record
        self._language = language()
        self._root = Library(plugins.catalog.project).root_of(Path(plan.entry))
        self._file_paths = path_pattern(file.path for file in plan.files)
        self.run_files = RunFiles(self._record.folder)
        self._sites: dict[int, _OrderedSite] = {}
        self._jobs: dict[Hashable, asyncio.Task[Any]] = {}

    def opening(self) -> OpenRun:
        record, start_dir = self._record, self._calls.start_dir
        return OpenRun(
            record.run_id,
            str(record.folder),
            str(start_dir),
            str(self._root),
            self._plugins.timeouts,
            self._language,
        )

    async def close(self) -> None:
        for job in self._jobs.values():
            job.cancel()
        await asyncio.gather(*self._jobs.values(), return_exceptions=True)

    async def _once(self, key: Hashable, work: Callable[[], Coroutine[Any, Any, T]]) -> T:
        """Share work among calls. One that is cancelled leaves it to the others, and a retry may try it anew."""
        job = self._jobs.get(key)
        if job is None or (job.done() and job.exception()):
            job = self._jobs[key] = asyncio.create_task(work())
        result: T = await asyncio.shield(job)
        return result

    async def bundle(self, service: str, target: str, notify: Callable[[str], None]) -> WorkerBundle:
        # The packer is slow to import, and only a worker with nothing installed needs it.
        from ...packing import in_thread, store_for
        from .bundles import worker_bundle

        catalog, workflows = self._plugins.catalog, self._plan.workflows

        def pack(progress: PackProgress) -> WorkerBundle:
            sites = (site.step for site in placed_steps(workflows, self._plan.entry)[1])
            served = (step for step in sites if (run_on := RunOn.of(step)) and run_on.service == service)
            steps = [inner for step in served for inner in steps_below(step, workflows)]
            plugins = step_needs.plugins_for(actions_of(steps), catalog, held_by(steps, workflows))
            return worker_bundle(self._plugins, plugins, target, store_for(catalog.project), progress)

        async def announced() -> WorkerBundle:
            timer = asyncio.get_running_loop().call_later(
                _LONG_WAIT, notify, phrase("Packing a bundle for the workers")
            )
            try:
                return await in_thread(pack, (), None)
            finally:
                timer.cancel()

        return await self._once((service, target), announced)

    async def order_for(
        self, call: Handover, number: int, visit: Visit, lane: str | None, *, is_bundled: bool
    ) -> tuple[StartCall, SentFiles]:
        """Send what the call needs. Returns the order that starts it, and what it has of the run's folder."""
        link, run, site = visit.link, self._record.run_id, self._site(call.step, call.facts)
        if site.order.site not in visit.sites:
            await self._send_plugins(link, site.needs, is_bundled)
            await self._send_files(call, visit, site, site.needs.files)
            if site.order.site not in visit.sites:
                visit.sites.add(site.order.site)
                link.post(site.order)
        named: list[Any] = [
            call.inputs,
            [options for _, options in call.holds],
            call.cache.paths if call.cache else [],
        ]
        text = "\0".join(texts_in([*named, *(outcome.output for outcome in call.reused.values())]))
        files = {path: self._name_of(path) for path in self._file_paths.findall(text)}
        await self._send_files(call, visit, site, list(files))
        names_run_dir = not visit.shares_run_dir and (
            str(self._record.folder) in text or bool(site.needs.run_files)
        )
        sent = SentFiles({})
        if names_run_dir:
            sent = self.run_files.lend(call.id.call_path, text, site.needs.run_files)
            await link.post_files(sent.files, run, number)
        told = "\0".join([text, site.settings, *texts_in(call.run)])
        secrets = [str.__str__(secret) for secret in list(self._record.masker.secrets) if secret in told]
        order = StartCall(
            run=run,
            call=number,
            site=site.order.site,
            lane=lane,
            inputs=call.inputs,
            id=call.id,
            run_facts=call.run,
            reused=call.reused,
            secret_sources=call.secret_sources,
            secrets=secrets,
            files=files,
            names_run_dir=names_run_dir,
            holds=call.holds,
            turns=call.turns,
            cache=call.cache,
        )
        return order, sent

    def _name_of(self, path: str) -> str:
        return Path(path).relative_to(self._root).as_posix()

    def _site(self, step: Step, facts: Names) -> _OrderedSite:
        if id(step) not in self._sites:
            assert isinstance(step.body, CallAction | CallWorkflow)
            needs = step_needs.needs_of(step, self._plan, self._plugins.catalog)
            # A worker is told only the variables that its workflows read, since any may be a secret.
            read = {name for workflow in needs.plan.workflows.values() for name in workflow.variables}
            facts = facts | {
                "env": {name: text for name, text in facts.get("env", {}).items() if name in read}
            }
            order = AddSite(
                self._record.run_id,
                len(self._sites),
                evolve(step.body, inputs=None),
                pack_plan(needs.plan, self._name_of),
                self._calls.view_from(step),
                facts,
                needs.closure,
                needs.plugins,
                needs.services,
            )
            settings = (text for id in needs.plugins for text in step_needs.unmarked_texts(self._plugins, id))
            self._sites[id(step)] = _OrderedSite(
                needs, order, "\0".join([*settings, *texts_in(facts["env"])])
            )
        return self._sites[id(step)]

    async def _send_plugins(self, link: Link, needs: step_needs.StepNeeds, is_bundled: bool) -> None:
        async with link.provisioning:
            for plugin in [plugin for plugin in needs.closure if plugin not in link.plugins]:
                files, order = await self._once(
                    (plugin, is_bundled),
                    lambda id=plugin: asyncio.to_thread(  # type: ignore[misc]
                        step_needs.plugin_code, self._plugins, id, is_bundled=is_bundled
                    ),
                )
                await link.post_files(files)
                link.post(order)
                link.plugins.add(plugin)
            # A plugin that is only imported by another gets no config, and so none of its secrets.
            for plugin in [plugin for plugin in needs.plugins if plugin not in link.configured_plugins]:
                link.post(step_needs.plugin_config(self._plugins, plugin))
                link.configured_plugins.add(plugin)

    async def _send_files(self, call: Handover, visit: Visit, site: _OrderedSite, paths: list[str]) -> None:
        """Each step reads them anew, since an earlier step may have written there."""
        for path in paths:
            if (key := (site.order.site, path)) in visit.named:
                continue
            found = await self._once(
                key,
                lambda path=path: asyncio.to_thread(  # type: ignore[misc]
                    step_needs.workflow_files, self._plugins, self._root, path
                ),
            )
            files = found.files
            while found.left_out:
                message = phrase(
                    "{left_out} is not sent to workers: it may hold secrets or run records",
                    left_out=found.left_out.pop(),
                )
                self._record.emit(Logged(message, call.id, audience="user"))
            async with visit.link.provisioning:
                new = {name: entry for name, entry in files.items() if visit.files.get(name) != entry.hash}
                await visit.link.post_files(new, self._record.run_id)
                visit.files |= {name: entry.hash for name, entry in new.items()}
                visit.named.add(key)
