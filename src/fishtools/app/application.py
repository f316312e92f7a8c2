"""The application object."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, AbstractContextManager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, cast

from attrs import evolve

from ..errors import refusal
from ..files import absolute
from ..install.bundle import is_read_only
from ..manifest import APP_SERVICE
from ..project import Project
from ..runs.inputs import Given
from ..runtime.plugin_set import PluginSet
from ..runtime.runtime import Runtime
from ..workflow.library import Library

if TYPE_CHECKING:
    from fishtools_sdk import Application, Ui

    from ..changes.applying import ChangeApplier
    from ..changes.maintenance import Maintenance
    from ..changes.plugins import Synced
    from ..editor.editor import Editor
    from ..gallery import Gallery
    from ..records.history import History
    from ..records.run_summary import RunSummary
    from ..runs.commands import CommandEntry
    from ..runs.dry_run import DryRun
    from ..runs.facilities import Facilities
    from ..runs.launching import Listener
    from ..runs.long_commands import LongCommand
    from ..runs.packing import Packer
    from ..runs.planning import Planned
    from ..runs.run import Prepared, Run, RunResult
    from ..runtime.autostart import Autostarter
    from ..watch import Watching
    from ..watch.comparing.diff import Diff
    from ..watch.views import Question
    from .doctor import Finding
    from .listings import AddedPlugin, PluginListing, ServiceListing, WorkflowListing

StrPath = str | os.PathLike[str]
Inputs = Mapping[str, Any] | Given | None


def _given(inputs: Inputs) -> Given:
    return inputs if isinstance(inputs, Given) else Given(inputs)


def _with_cache(prepared: Prepared, cache: bool) -> Prepared:
    return prepared if cache else evolve(prepared, origin=evolve(prepared.origin, no_cache=True))


class App:
    """One open project. Requests that are turned down raise Refused; a run that fails is a result."""

    def __init__(
        self,
        path: StrPath | None = None,
        *,
        config: StrPath | None = None,
        runs_dir: StrPath | None = None,
        start_dir: StrPath | None = None,
        autostart: bool = False,
        overrides: Mapping[str, object] | None = None,
        one_shot: bool = False,
    ) -> None:
        self.start_dir = Path(start_dir or ".").resolve()
        folder = absolute(path or ".", self.start_dir)
        if not folder.is_dir():
            raise refusal("project.not-folder", "{folder} is not a folder", folder=folder)
        self.project = Project.find(folder) if path else Project.default(folder)
        self._runs_dir = None if runs_dir is None else absolute(runs_dir, self.start_dir)
        self._overrides = dict(overrides or {})
        config_file = None if config is None else absolute(config, self.start_dir)
        for_plugins: Application = self
        self.runtime: Runtime = Runtime(
            self.project, config_file, {APP_SERVICE: for_plugins, **self._overrides}, one_shot=one_shot
        )
        # A read-only bundle lists, runs and shows records, and refuses edits.
        self.read_only = is_read_only()
        self._autostart = autostart
        self._autostarter: Autostarter | None = None
        self._long_commands: list[LongCommand] = []

    async def __aenter__(self) -> Self:
        if not self.runtime.one_shot and self._autostarter is None:
            from ..runtime.autostart import Autostarter

            self._autostarter = Autostarter(self.runtime, autostart=self._autostart)
            await self._autostarter.autostart()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Cancel the runs in flight, and dispose every service. Raises CleanupFailed if a dispose fails."""
        try:
            if self._long_commands:
                from ..runs.long_commands import stop_all

                await stop_all(self._long_commands)
        finally:
            await self.runtime.close(self._autostarter.stop if self._autostarter else None)

    @property
    def root(self) -> Path:
        return self.project.root

    # Running

    async def start(
        self,
        workflow: StrPath,
        inputs: Inputs = None,
        *,
        on_event: Listener | None = None,
        trigger: Mapping[str, Any] | None = None,
        cache: bool = True,
    ) -> Run:
        """Start a workflow, by id or file. `on_event` gets each event as it is recorded.

        `trigger` says what started the run, for its record: a `name`, and any other JSON data.
        `cache=False` is `--no-cache`.
        """
        from ..runs.launching import prepare_workflow

        name, given = os.fspath(workflow), _given(inputs)
        return await self._launch(
            name,
            lambda plugins: _with_cache(
                prepare_workflow(plugins, name, given, self.start_dir, trigger), cache
            ),
            on_event,
        )

    async def start_call(
        self, action: str, inputs: Inputs = None, *, on_event: Listener | None = None
    ) -> Run:
        from ..runs.launching import prepare_call

        given = _given(inputs)
        return await self._launch(
            action, lambda plugins: prepare_call(plugins, action, given, self.start_dir), on_event
        )

    async def start_resume(
        self,
        run_id: str,
        inputs: Inputs = None,
        *,
        start_at: str | Sequence[str] | None = None,
        keep: bool = False,
        again: bool = False,
        failed: bool = False,
        cache: bool = True,
        on_event: Listener | None = None,
    ) -> Run:
        """`start_at`, `keep`, `again` and `failed` are `--from`, `--keep`, `--again` and `--failed`."""
        from ..runs.resuming.preparing import prepare_resume
        from ..runs.resuming.ways import Way

        way = Way((start_at,) if isinstance(start_at, str) else tuple(start_at or ()), keep, again, failed)
        given, config = _given(inputs), self.runtime.config

        def prepare(plugins: PluginSet) -> Prepared:
            prepared = prepare_resume(plugins, self.history, run_id, way, given, self.start_dir, config)
            return _with_cache(prepared, cache)

        return await self._launch(f"resuming {run_id}", prepare, on_event)

    async def start_command(
        self, name: str, inputs: Inputs = None, *, ui: Ui | None = None, on_event: Listener | None = None
    ) -> Run | LongCommand:
        """Start a plugin's command. Without `ui`, its prompts fail. One that hosts has no record or events."""
        from ..runs.commands import find_command, prepare_command

        given = _given(inputs)

        def prepare(plugins: PluginSet) -> Prepared:
            return prepare_command(plugins, name, given, self.start_dir, ui)

        command = await self.runtime.offload(
            lambda: find_command(self.runtime.runnable_plugins().catalog, name)
        )
        if not command["hosts"]:
            return await self._launch(name, prepare, on_event)
        from ..runs.long_commands import start_long_command

        started = await start_long_command(self.runtime, name, prepare, ui)
        self._long_commands = [*(other for other in self._long_commands if not other.done), started]
        return started

    def check_command(self, name: str, inputs: Inputs = None) -> dict[str, Any]:
        """A command's complete inputs. Raises Refused as starting it would, but imports and starts nothing."""
        from ..runs.commands import prepare_command

        return prepare_command(
            self.runtime.runnable_plugins(), name, _given(inputs), self.start_dir, None
        ).inputs

    async def _launch(
        self, what: str, prepare: Callable[[PluginSet], Prepared], on_event: Listener | None
    ) -> Run:
        from ..runs.launching import launch

        return await launch(self.runtime, what, prepare, self._runs_dir, on_event)

    async def run(
        self,
        workflow: StrPath,
        inputs: Inputs = None,
        *,
        on_event: Listener | None = None,
        cache: bool = True,
    ) -> RunResult:
        return await (await self.start(workflow, inputs, on_event=on_event, cache=cache)).own()

    async def call(
        self, action: str, inputs: Inputs = None, *, on_event: Listener | None = None
    ) -> RunResult:
        """Run one action, as a recorded run."""
        return await (await self.start_call(action, inputs, on_event=on_event)).own()

    async def resume(
        self,
        run_id: str,
        inputs: Inputs = None,
        *,
        start_at: str | Sequence[str] | None = None,
        keep: bool = False,
        again: bool = False,
        failed: bool = False,
        cache: bool = True,
        on_event: Listener | None = None,
    ) -> RunResult:
        """Continue a failed, cancelled or interrupted run. `inputs` gives its secrets again."""
        run = await self.start_resume(
            run_id,
            inputs,
            start_at=start_at,
            keep=keep,
            again=again,
            failed=failed,
            cache=cache,
            on_event=on_event,
        )
        return await run.own()

    def dry_run(self, workflow: StrPath, inputs: Inputs = None, *, cache: bool = True) -> DryRun:
        """Check a workflow and its inputs, and describe what a run would use. Nothing is imported or run."""
        from ..runs.dry_run import dry_run
        from ..runs.launching import prepare_workflow

        plugins = self.runtime.runnable_plugins()
        prepared = prepare_workflow(plugins, os.fspath(workflow), _given(inputs), self.start_dir)
        return dry_run(plugins, _with_cache(prepared, cache))

    # Any live run of the project

    async def stop(self, run_id: str, *, force: bool = False) -> RunSummary:
        """Cancel a run, and wait for its end. `force` skips its grace period and its `finally` steps."""
        control = self.watching.control
        control.request_stop(run := control.live(run_id), force=force)
        return await control.ended(run)

    def questions(self, run_id: str) -> list[Question]:
        return self.watching.questions(run_id)

    async def answer(
        self,
        run_id: str,
        values: Mapping[str, Any] | None = None,
        *,
        step: str | None = None,
        no: bool = False,
    ) -> None:
        """Say yes, with the values of the question's fields, or `no`. `step` chooses among several questions."""
        await self.watching.answer(run_id, step, None if no else values or {})

    def attending(self) -> AbstractContextManager[None]:
        """Somebody will answer the runs that start inside this block, so a login may ask for a password."""
        from ..runs.run import attended_by

        return attended_by(lambda questions, question: None)

    # The catalog

    def check(self, workflow: StrPath, *, config: bool = True) -> Planned:
        """The checked plan of a workflow. Raises Refused with every problem."""
        from ..runs.planning import plan_workflow

        library = Library(self.project)
        path = library.locate(os.fspath(workflow), self.start_dir)
        return plan_workflow(self.runtime.runnable_plugins(), library, path, config=config)

    def check_all(self, workflows: Sequence[StrPath] = ()) -> list[str]:
        """Check these workflows, or all and the settings that start them. Returns the ids, or raises Refused."""
        from ..runs.checking import check_workflows

        return check_workflows(
            self.runtime.read_plugins(), [os.fspath(name) for name in workflows], self.start_dir
        )

    def workflows(self) -> list[WorkflowListing]:
        from .listings import workflow_entries

        return workflow_entries(Library(self.project))

    def plugins(self) -> list[PluginListing]:
        from .listings import plugin_entry

        catalog = self.runtime.read_plugins().catalog
        return [plugin_entry(catalog, id) for id in catalog.ids()]

    def plugin(self, id: str) -> PluginListing:
        from .listings import plugin_entry

        return plugin_entry(self.runtime.read_plugins().catalog, id)

    def commands(self) -> list[CommandEntry]:
        """The plugins' commands: `name`, `description`, `plugin`, `hosts`, `input` (a schema), `available`."""
        from ..runs.commands import command_entries

        return command_entries(self.runtime.runnable_plugins().catalog)

    def autostart_problems(self) -> list[str]:
        """Why each `autostart` service that this host could not start, or has lost, is not up."""
        from .listings import autostart_problems

        self.runtime.states.flush()
        return autostart_problems(self.runtime.runnable_plugins(), self.runtime.presence)

    def plugin_notices(self) -> list[str]:
        """Why a live host does not run the plugins as the files describe them, as when it needs a restart."""
        return self.runtime.plugin_notices()

    def plugin_config(self, plugin: str) -> dict[str, Any]:
        """A plugin's settings, with secrets masked."""
        from .listings import shown_config

        return shown_config(self.runtime.read_plugins(), plugin)

    def services(self) -> list[ServiceListing]:
        """Every declared service, with its state in the live hosts of this project."""
        from .listings import service_entries

        self.runtime.states.flush()
        return service_entries(self.runtime.runnable_plugins().catalog, self.runtime.presence)

    @cached_property
    def history(self) -> History:
        from ..records.history import History

        return History(self.project, self._runs_dir)

    def runs(self) -> list[RunSummary]:
        return self.history.runs()

    def html(self, run_id: str) -> str:
        """A run that has ended, as one page that needs no server."""
        return self.watching.html(run_id)

    def diff(
        self,
        *runs: StrPath,
        workflow: str | None = None,
        statuses: Sequence[str] = (),
        since: str | None = None,
    ) -> Diff:
        """What differs between two runs. The filters choose those that are not named."""
        return self.watching.diff([os.fspath(run) for run in runs], workflow, statuses, since, self.start_dir)

    async def diff_machine(self, since: str | None = None) -> Diff:
        """Look at this machine, and compare it with the report nearest to that time, or else the last."""
        return await self.watching.diff_machine(since, self.call)

    @cached_property
    def watching(self) -> Watching:
        """The events, step states and results of any run."""
        from ..watch import Watching

        return Watching(
            self.runtime, self.history, lambda file: self.check(file, config=False).plan, self.start_dir
        )

    @cached_property
    def editor(self) -> Editor:
        """Drafts of workflows, and forms."""
        from ..editor.editor import Editor

        return Editor(self.runtime, self._changes, self, lambda: self.read_only)

    @cached_property
    def gallery(self) -> Gallery:
        """Templates, and search."""
        from ..gallery import Gallery

        return Gallery(self.project, lambda: self.runtime.runnable_plugins().catalog, lambda: self.read_only)

    @cached_property
    def packer(self) -> Packer:
        from ..runs.packing import Packer

        return Packer(self.runtime, self.start_dir)

    def facilities(self, plugin: str) -> Facilities:
        """State, locks, the ends of runs and places in config, for a service that starts runs by itself."""
        from ..runs.facilities import Facilities

        return Facilities(self.runtime, plugin, self._runs_dir)

    # Changes

    @cached_property
    def maintenance_mode(self) -> Maintenance:
        from ..changes.maintenance import Maintenance

        return Maintenance(self.runtime, lambda: self._autostarter)

    def maintenance(self, timeout: float | None = None) -> AbstractAsyncContextManager[None]:
        """Refuse new runs, wait for running ones and dispose services, in every process of this project."""
        return self.maintenance_mode.held(timeout)

    @cached_property
    def _changes(self) -> ChangeApplier:
        from ..changes.applying import ChangeApplier

        return ChangeApplier(self.runtime, self.maintenance_mode, self._overrides)

    async def add_plugin(
        self,
        source: StrPath,
        *,
        find_links: Sequence[StrPath] = (),
        offline: bool = False,
        index_url: str | None = None,
        libraries: bool = True,
    ) -> AddedPlugin:
        """Add a .py file, a folder, a wheel, a git URL, a requirement or an official plugin.

        One with the same id is replaced. Returns its catalog entry, with `notices` for the user. Without
        `libraries`, a source or official plugin must find its libraries beside Fishtools, as in a test.
        """
        from ..changes.change import Change
        from ..changes.plugins import installer, stage_add
        from .listings import plugin_entry

        uv = installer(find_links, offline, index_url, self.start_dir)

        def stage(change: Change) -> PluginListing:
            id = stage_add(change, os.fspath(source), self.start_dir, uv, libraries=libraries)
            return plugin_entry(change.after, id)

        entry, notices = await self._changes.apply(stage)
        return cast("AddedPlugin", {**entry, "notices": notices})

    async def remove_plugin(self, plugin: str) -> list[str]:
        """Remove a plugin with its config and its own libraries. Returns the workflow files that still use it."""
        from ..changes.plugins import stage_remove
        from .listings import workflows_using

        await self._changes.apply(lambda change: stage_remove(change, plugin))
        return workflows_using(Library(self.project), plugin)

    async def sync_plugins(
        self,
        *,
        locked: bool = False,
        find_links: Sequence[StrPath] = (),
        offline: bool = False,
        index_url: str | None = None,
    ) -> Synced:
        """Install what the lock names, and lock what it lacks. With `locked`, the lock may not change."""
        from ..changes.plugins import installer, stage_sync

        uv = installer(find_links, offline, index_url, self.start_dir)
        report, notices = await self._changes.apply(lambda change: stage_sync(change, uv, locked=locked))
        return {**report, "notices": notices}

    def build_plugin(
        self,
        folder: StrPath,
        out: StrPath | None = None,
        *,
        find_links: Sequence[StrPath] = (),
        offline: bool = False,
        index_url: str | None = None,
    ) -> Path:
        """Build a plugin's wheel, with its manifest inside, by default into its dist/ folder."""
        from ..changes.authoring import build_plugin
        from ..changes.plugins import installer

        source = absolute(folder, self.start_dir)
        target = source / "dist" if out is None else absolute(out, self.start_dir)
        uv = installer(find_links, offline, index_url, self.start_dir)
        return build_plugin(source, target, self.runtime.read_plugins().catalog, uv)

    def doctor(self) -> list[Finding]:
        """Check the tool, the lock and the installed files: each `check`, `ok` or with its `problems`."""
        from .doctor import examine

        return examine(self.runtime.read_plugins)

    async def configure_plugin(
        self,
        plugin: str,
        settings: Mapping[str, Any] | None = None,
        *,
        assignments: Sequence[str] = (),
        unset: Sequence[str] = (),
    ) -> list[str]:
        """Lay settings over a plugin's config, and return the notices for the user.

        `assignments` are NAME=VALUE, and `unset` dotted names.
        """
        from ..changes.settings import stage_config

        _, notices = await self._changes.apply(
            lambda change: stage_config(change, plugin, settings or {}, assignments, unset)
        )
        return notices


def open_project(
    path: StrPath = ".",
    *,
    config: StrPath | None = None,
    runs_dir: StrPath | None = None,
    start_dir: StrPath | None = None,
    autostart: bool = False,
    overrides: Mapping[str, object] | None = None,
) -> App:
    """The project at or above `path`, to use with `async with`.

    Relative paths start at `start_dir`, by default the current folder. `autostart` starts the services that
    are declared so, and `overrides` puts objects in place of services, by name.
    """
    return App(
        path, config=config, runs_dir=runs_dir, start_dir=start_dir, autostart=autostart, overrides=overrides
    )
