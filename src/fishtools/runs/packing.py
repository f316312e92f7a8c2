"""Packing, for the command line and the UIs. Requests and answers are JSON."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from fishtools_sdk.words import clauses

from ..cancellation import settle
from ..errors import Phrase, Problem, Refused, phrase, problem
from ..install import bundle
from ..pack.building import WrittenArchive, refuse_unfit_folder, write_bundle
from ..pack.contents import Contents, PackPreview
from ..pack.leaks import known_secrets, private_files
from ..pack.progress import OnProgress, PackProgress, PackStage
from ..pack.request import PackRequest, available_targets, read_request
from ..pack.store import PartStore, user_cache
from ..project import Project
from ..runtime.plugin_set import PluginSet
from ..runtime.runtime import Runtime
from ..workflow.check.callees import Callee
from ..workflow.check.checker import Checker
from ..workflow.check.source import Source
from ..workflow.library import Library
from .config_checks import own_problems
from .planning import Planned, plan_workflow

T = TypeVar("T")

_STAGES = ("check", "runtime", "libraries", "archive", "test")


class Packed(PackPreview, WrittenArchive):
    """What was packed, and the archive that holds it."""


def store_for(project: Project) -> PartStore:
    # A bundle writes nowhere but in its workspace.
    return PartStore(project.state_folder("pack") if bundle.running() else user_cache())


class Packer:
    """A request has `workflows`, and may have `target`, `out`, `name`, `with`, `web`, `readOnly`,
    `environments`, `runtime` and `findLinks`, which mean what the options of `fst pack` do."""

    def __init__(self, runtime: Runtime, start_dir: Path) -> None:
        self._runtime = runtime
        self._start_dir = start_dir

    def targets(self) -> list[str]:
        """The targets that can be packed for. The first is the default."""
        return available_targets()

    @property
    def store(self) -> PartStore:
        return store_for(self._runtime.project)

    async def preview(
        self, request: Mapping[str, Any], *, sizes: bool = True, on_progress: OnProgress | None = None
    ) -> PackPreview:
        """What would be packed. Measuring `sizes` may download the runtime and libraries into the cache."""

        def work(progress: PackProgress) -> PackPreview:
            with self._contents(self._read(request), progress) as contents:
                if sizes:
                    contents.fetch(progress, or_notice=True)
                return contents.preview()

        return await in_thread(work, _STAGES[:3], on_progress)

    async def pack(self, request: Mapping[str, Any], *, on_progress: OnProgress | None = None) -> Packed:
        """Write the archive."""

        def work(progress: PackProgress) -> Packed:
            read = self._read(request)
            refuse_unfit_folder(read.out)
            with self._contents(read, progress) as contents:
                contents.fetch(progress)
                return {**contents.preview(), **write_bundle(contents, read.out, self.store, progress)}

        return await in_thread(work, _STAGES, on_progress)

    def _read(self, request: Mapping[str, Any]) -> PackRequest:
        bundle.refuse_if_read_only()
        return read_request(request, self._start_dir)

    def _contents(self, request: PackRequest, progress: PackProgress) -> Contents:
        progress.report("check", phrase("Checking the workflows"))
        plugins, library = self._runtime.read_plugins(), Library(self._runtime.project)
        planned: dict[Path, Planned] = {}
        paths = [library.locate(name, self._start_dir) for name in request.workflows]
        # A packed plugin's settings may name more workflows, and those may call more plugins.
        while True:
            planned |= _plan_all(plugins, library, paths)
            contents = Contents(
                plugins.catalog,
                [each.plan for each in planned.values()],
                [service for each in planned.values() for service in each.services],
                request.options,
                self.store,
                known_secrets(plugins.catalog, plugins.layers),
                [request.out.resolve(), *private_files(plugins.layers)],
            )
            if not (paths := [path for path in contents.workflows_in_settings if path not in planned]):
                break
        if problems := own_problems(plugins, contents.closure.plugins, for_bundle=True):
            raise Refused(*problems)
        return contents


def _plan_all(plugins: PluginSet, library: Library, paths: Sequence[Path]) -> dict[Path, Planned]:
    planned: dict[Path, Planned] = {}
    problems: list[Problem] = []
    for path in dict.fromkeys(paths):
        try:
            # Settings that are missing here can be given on the target.
            planned[path] = plan_workflow(plugins, library, path, config=False)
        except Refused as refusal:
            problems += _with_chains(refusal.problems, plugins, library, path)
    if problems:
        raise Refused(*problems)
    return planned


async def in_thread(
    work: Callable[[PackProgress], T], stages: Sequence[str], on_progress: OnProgress | None
) -> T:
    """A cancelled caller waits until the thread has cleaned up."""
    import anyio

    loop = asyncio.get_running_loop()

    def relay(stage: PackStage) -> None:
        if on_progress:
            loop.call_soon_threadsafe(on_progress, stage)

    progress = PackProgress(stages, relay)
    running = loop.run_in_executor(None, work, progress)
    try:
        await asyncio.wait([running])
    except asyncio.CancelledError:
        progress.stop()
        with anyio.CancelScope(shield=True):
            await settle(running)
        running.exception()
        raise
    return running.result()


class _ChainChecker(Checker):
    """Notes which step of which file first calls each sub-workflow."""

    def __init__(self, library: Library, plugins: PluginSet) -> None:
        super().__init__(library, plugins.catalog)
        self.callers: dict[str, tuple[str, str]] = {}
        self.gaps: dict[tuple[str, int], tuple[str, Phrase]] = {}

    def workflow(self, path: Path, source: Source, line: int) -> Callee | None:
        self.callers.setdefault(self._library.label(path.resolve()), (source.label, source.step))
        return super().workflow(path, source, line)

    def action(self, name: str, source: Source, line: int) -> Any:
        plugin = name.rpartition(":")[0]
        if plugin and plugin not in self._plugins.ids():
            self.gaps[source.label, line] = (
                source.step,
                phrase("plugin {plugin} is not installed", plugin=plugin),
            )
        elif faults := self._plugins.unavailable(plugin):
            self.gaps[source.label, line] = (
                source.step,
                phrase("plugin {plugin} is unavailable: {reasons}", plugin=plugin, reasons=clauses(faults)),
            )
        return super().action(name, source, line)


def _with_chains(
    problems: Sequence[Problem], plugins: PluginSet, library: Library, entry: Path
) -> list[Problem]:
    """Restate each missing plugin with the steps that lead to it from the entry workflow."""
    checker = _ChainChecker(library, plugins)
    checker.check(entry)
    name = next((known["id"] for known in library.entries() if known["path"] == entry), entry.stem)
    restated = []
    for found in problems:
        if gap := checker.gaps.get((found.file or "", found.line or 0)):
            steps: dict[str, str] = {}
            file = found.file or ""
            while file != library.label(entry) and file in checker.callers and file not in steps:
                steps[file] = checker.callers[file][1]
                file = checker.callers[file][0]
            # In a sub-workflow, the file and the line show the step itself.
            chain = " > ".join([name, *reversed([*steps.values()] or [gap[0]])])
            chained = problem(
                "pack.plugin-gap", "{chain} > {gap}", chain=chain, gap=gap[1], hint=found.advice
            )
            found = chained.at(found.file, found.line)
        restated.append(found)
    return restated
