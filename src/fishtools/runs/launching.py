"""From a request to a run in flight: admit, check, load, open the record."""

from __future__ import annotations

import json
import os
from collections.abc import Awaitable, Callable, Mapping
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from attrs import evolve

from fishtools_sdk import Ui

from ..cache import digest
from ..errors import refusal
from ..events import RunOrigin
from ..records.event_json import EventJson
from ..records.masking import Masker
from ..records.record import Record, new_run_id
from ..runtime.plugin_set import PluginSet
from ..runtime.runtime import Runtime, closed_refusal
from ..runtime.services import keep_load_secrets
from ..schema.preparing import paths_logged_by_name
from ..schema.shape import Shape
from ..values import printable
from ..workflow.language.templates import as_source
from ..workflow.library import Library
from ..workflow.resume.step_order import step_orders
from .facts import checked_args, facts_of, local_now, variable_digests, with_process
from .inputs import Given, read_inputs
from .planning import Planned, plan_call, plan_workflow
from .run import Prepared, Run

if TYPE_CHECKING:
    from ..runtime.requests import ChannelRequest
    from ..workflow.language.plan import Plan
    from .endings import Notes
    from .resuming.resumption import Resumption
    from .step import RunStep

Listener = Callable[[EventJson], None]


def input_shape(plugins: PluginSet, planned: Planned) -> Shape:
    """A single call takes its action's inputs."""
    workflow = planned.plan.workflow
    if workflow.file:
        return Shape(workflow.inputs)
    plugin, _, name = workflow.id.rpartition(":")
    return plugins.catalog.manifests[plugin].actions[name].input


def with_definitions(origin: RunOrigin, plugins: PluginSet, planned: Planned) -> RunOrigin:
    """Adds what `resume` compares beside each step's own hash."""
    plan, catalog = planned.plan, plugins.catalog
    final_steps: dict[str, list[str]] = {}
    outputs, files, settings = {}, None, {}
    for key, workflow in plan.workflows.items():
        for step in workflow.final_steps:
            final_steps.setdefault(workflow.id, []).append(step.id)
        if key != plan.entry:
            written = as_source(workflow.with_vars(workflow.outputs))
            outputs[workflow.file] = digest(json.dumps(written, sort_keys=True))[:16]
    if plan.files:
        from .file_digests import file_digests

        files = file_digests(plan, catalog.project.root)
    for plugin in catalog.needs(plan.actions, plan.executors)[0] if plan.executors else planned.plugins:
        if plugins.has_settings(plugin):
            from .setting_digests import setting_digests

            settings[plugin] = setting_digests(plugins, plugin)
    if plan.caches:
        from ..workflow.resume.cached_calls import inner_hashes

        origin = evolve(origin, inner_hashes=inner_hashes(plan))
    return evolve(
        origin,
        final_steps=final_steps,
        step_orders=step_orders(plan),
        output_hashes=outputs or None,
        file_hashes=files,
        setting_hashes=settings or None,
        variable_hashes=variable_digests(plan, catalog) or None,
    )


def _prepared(plugins: PluginSet, planned: Planned, given: Given, start_dir: Path) -> Prepared:
    masker, shape = Masker(), input_shape(plugins, planned)
    inputs = read_inputs(given, shape, start_dir, masker.add, plugins.catalog.environ, copy=masker.large.own)
    origin = RunOrigin(
        planned.plan.workflow.file or None,
        local_start=local_now(),
        args=checked_args(planned.plan, given.args),
        by_name=paths_logged_by_name(inputs, shape),
    )
    facts = facts_of(planned.plan, plugins.catalog, origin, masker)
    return Prepared(planned, inputs, masker, start_dir, origin, facts)


def prepare_workflow(
    plugins: PluginSet, name: str, given: Given, start_dir: Path, trigger: Mapping[str, Any] | None = None
) -> Prepared:
    if trigger is not None and not isinstance(trigger.get("name"), str):
        raise refusal("trigger.no-name", 'A run\'s trigger needs a "name"')
    library = Library(plugins.catalog.project)
    prepared = _prepared(
        plugins, plan_workflow(plugins, library, library.locate(name, start_dir)), given, start_dir
    )
    if trigger is not None:
        return evolve(prepared, origin=evolve(prepared.origin, trigger=printable(trigger)))
    return prepared


def prepare_call(
    plugins: PluginSet, action: str, given: Given, start_dir: Path, ui: Callable[[RunStep], Ui] | None = None
) -> Prepared:
    planned = plan_call(plugins, action, command=ui is not None)
    return evolve(_prepared(plugins, planned, given, start_dir), ui=ui)


async def launch(
    runtime: Runtime,
    what: str,
    prepare: Callable[[PluginSet], Prepared],
    runs_dir: Path | None,
    on_event: Listener | None,
) -> Run:
    run_id = new_run_id()
    plugins = await runtime.admit(run_id, what)
    held, channel = ExitStack(), _open_channel(runtime)

    def prepare_and_load() -> Prepared:
        prepared = prepare(plugins)
        plugins.load(prepared.planned.plugins)
        plugins.import_code_of(prepared.planned.plan.actions, prepared.planned.services)
        keep_load_secrets(plugins)
        origin = prepared.origin
        if not prepared.resumption:
            origin = with_definitions(origin, plugins, prepared.planned)
        origin = with_process(origin, runtime.project, channel, prepared.facts["run"]["user"])
        config_file = str(runtime.config) if runtime.config else None
        return evolve(prepared, origin=evolve(origin, config_file=config_file))

    async def before_result() -> list[Exception]:
        # A host that ends with its run puts the disposal of its services into that run's record.
        return await runtime.dispose(residents=True) if runtime.one_shot else []

    async def after(run: Run) -> None:
        try:
            held.close()
            if resumption := prepared.resumption:
                await runtime.offload(lambda: resumption.give_up_copies(record.folder, record.progress))
            if told := notes or _begin_notes(runtime, prepared, record):
                told.end()
            if keep := plugins.catalog.settings.keep_runs:
                from ..records.history import History

                history = History(runtime.project, run.record.folder.parent)
                await runtime.offload(lambda: history.prune(keep, run.id))
        finally:
            runtime.dismiss(run.id)

    try:
        prepared = await runtime.offload(prepare_and_load)
        if prepared.resumption and (refuse_repeat := prepared.resumption.refuse_repeat):
            from .resuming.repeats import claim

            lock = await claim(prepared.resumption.folder, lambda: runtime.offload(refuse_repeat))
            held.callback(os.close, lock)
        if runtime.closed:
            raise closed_refusal()
        prepared.masker.add(list(plugins.masker.secrets))
        record = _open_record(runtime, run_id, runs_dir, prepared.masker)
        if prepared.resumption:
            prepared = evolve(prepared, resumption=await _copy_files(runtime, prepared.resumption, record))
    except BaseException:
        held.close()
        runtime.dismiss(run_id)
        raise
    record.trimming.cap = plugins.catalog.settings.max_step_output
    record.trimming.is_read = partial(_may_read, prepared.planned.plan)
    record.listeners += [on_event] if on_event else []
    runtime.on_new_masker(record.masker)
    notes = _begin_notes(runtime, prepared, record)
    run = runtime.runs[run_id] = Run(
        prepared,
        plugins,
        record,
        runtime.services,
        runtime.states.note,
        before_result,
        after,
        runtime.notices + (prepared.resumption.notices if prepared.resumption else []),
        runtime.offload,
    )
    return run


def _open_channel(runtime: Runtime) -> str | None:
    def serve(request: ChannelRequest) -> Awaitable[None]:
        from . import control

        return control.serve(runtime, request)

    runtime.channel.handlers |= {"stop": serve, "answer": serve}
    return runtime.channel.open()


async def _copy_files(runtime: Runtime, resumption: Resumption, record: Record) -> Resumption:
    try:
        copied = await runtime.offload(lambda: resumption.copied_to(record.folder))
        if runtime.closed:
            raise closed_refusal()
        # A service may have made a secret meanwhile.
        record.masker.add(list(runtime.plugins.masker.secrets) if runtime.plugins else [])
        return copied
    except BaseException as error:
        import shutil

        record.close()
        shutil.rmtree(record.folder, ignore_errors=True)
        if not isinstance(error, OSError):
            raise
        why = error.args[0][0][2] if isinstance(error, shutil.Error) else error
        raise refusal(
            "resume.copy-failed",
            "Cannot copy the files in {folder} for the new run: {why}",
            folder=resumption.folder,
            why=why,
        ) from None


def _may_read(plan: Plan, call_path: str, stream: str) -> bool:
    from ..workflow.stream_reads import may_read

    return may_read(plan, call_path, stream)


def _begin_notes(runtime: Runtime, prepared: Prepared, record: Record) -> Notes | None:
    """In a project where no plugin has ever listened for the ends of runs, this costs one look."""
    if not os.path.exists(runtime.project.state / "endings"):
        return None
    from .endings import Notes

    return Notes(runtime.project, record, prepared.planned.plan.workflow.id, prepared.origin.trigger)


def _open_record(runtime: Runtime, run_id: str, runs_dir: Path | None, masker: Masker) -> Record:
    try:
        return Record(run_id, runs_dir or runtime.project.state_folder("runs"), masker)
    except OSError as error:
        raise refusal(
            "record.cannot-open",
            "Cannot write a run record in {folder}: {why}",
            folder=runs_dir or runtime.project.runs,
            why=error.strerror,
            hint="Give another folder with --runs-dir.",
        ) from None
