"""From a run's id to a run that goes on with it."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from attrs import evolve

from fishtools_sdk._volatile import is_alive

from ...errors import Refused, phrase, problem, refusal
from ...events import UNRUN
from ...files import absolute
from ...records import renames
from ...records.history import LIVE, History
from ...records.masking import Masker
from ...records.run_summary import workflow_of
from ...records.text import status_word
from ...records.withholding import unsafe_events
from ...runtime.plugin_set import PluginSet
from ...schema.preparing import paths_logged_by_name
from ...values import dotted, same
from ...workflow.library import Library
from ...workflow.resume.run_id import has_read_run_id
from ..facts import ARGS, checked_args, facts_of, local_now
from ..inputs import Given, read_inputs
from ..launching import input_shape
from ..planning import Planned, plan_call, plan_workflow
from ..run import Prepared
from .judging import Judge
from .old_run import OldRun, unmasked
from .repeats import earlier_resume
from .resumption import Resumption
from .ways import ResumeRefused, Way


def prepare_resume(
    plugins: PluginSet,
    history: History,
    run_id: str,
    way: Way,
    given: Given,
    start_dir: Path,
    config: Path | None,
) -> Prepared:
    old = _open(plugins, history, run_id, way, config, is_alive)
    planned = _planned(plugins, old)
    shape, masker = input_shape(plugins, planned), Masker()
    known, secret = unmasked(old.started)
    inputs = read_inputs(
        given, shape, start_dir, masker.add, plugins.catalog.environ, earlier=known, ask_again=secret
    )
    changed = [
        ("inputs", name)
        for name, value in _without(inputs, secret).items()
        if name not in known or not same(value, known[name])
    ]
    args = _args(old, planned, given)
    changed += [ARGS] if args != old.started.origin.args and not _had_secret_args(old) else []
    judge = Judge(plugins, planned, old, changed, config)

    def refuse_repeat() -> None:
        if repeat := earlier_resume(old.folder):
            judge.reuse(way, repeat)

    try:
        reuse = judge.reuse(way, None)
    except ResumeRefused:
        # That it was resumed already is the first thing to know.
        if not way.again:
            refuse_repeat()
        raise
    resumption = Resumption.of(old, reuse, None if way.again else refuse_repeat)
    # Masked values are looked for even if this run has no secret of its own.
    masker.active = masker.active or any(event.masked for event in resumption.events)
    old_id = old.started.origin.kept_run_id or old.id
    origin = evolve(
        judge.definitions,
        local_start=old.started.origin.local_start or local_now(),
        args=args,
        by_name=paths_logged_by_name(inputs, shape),
        no_cache=old.started.origin.no_cache,
        resumed_from=old.id,
        kept_run_id=old_id if has_read_run_id(planned.plan, reuse) else None,
        copied_events=len(resumption.events),
        unsafe_copies=old.started.origin.unsafe_copies or unsafe_events(old.folder) > 0 or None,
        cut_steps=resumption.cut,
    )
    facts = facts_of(planned.plan, plugins.catalog, origin, masker)
    return Prepared(planned, inputs, masker, Path(old.started.start_dir), origin, facts, resumption)


def _had_secret_args(old: OldRun) -> bool:
    return any(place.startswith("args.") for place in old.started.masked or ())


def _args(old: OldRun, planned: Planned, given: Given) -> list[str] | None:
    if given.args is not None:
        return checked_args(planned.plan, given.args)
    if _had_secret_args(old):
        raise refusal(
            "resume.secret-args",
            "The words after -- held a secret, so they must be given again",
            hint=phrase("Write: fst resume {run} -- WORDS", run=old.id),
        )
    return old.started.origin.args


def foresee_resume(
    plugins: PluginSet, history: History, run_id: str, config: Path | None, *, just_ended: bool
) -> tuple[list[str], ResumeRefused | None]:
    """The secret inputs that a plain resume in a new process would need, and the refusal that it would meet.

    Raises Refused if there is no way to resume.
    """
    old = _open(plugins, history, run_id, Way(), config, lambda id: False)
    secrets = list(map(dotted, unmasked(old.started)[1]))
    repeat = None if just_ended else earlier_resume(old.folder)
    try:
        Judge(plugins, _planned(plugins, old), old, (), config).reuse(Way(), repeat)
    except ResumeRefused as refused:
        return secrets, refused
    return secrets, None


def _open(
    plugins: PluginSet,
    history: History,
    run_id: str,
    way: Way,
    config: Path | None,
    is_alive: Callable[[str], bool],
) -> OldRun:
    summary = history.find_own(run_id)
    run_id, status = summary["runId"], summary["status"]
    if status in LIVE:
        raise refusal("resume.still-running", "The run {run} is still running", run=run_id)
    if status in UNRUN:
        raise refusal(
            "resume.never-began",
            "The run {run} was {status}, so there is nothing to resume",
            run=run_id,
            status=status_word(status),
            hint=phrase("Start it with: fst run {workflow}", workflow=summary["workflow"]),
        )
    if workflow_of(summary) is None:
        raise refusal(
            "resume.workflow-deleted",
            "The workflow {workflow} of the run {run} has been deleted",
            workflow=summary["workflow"],
            run=run_id,
        )
    old = OldRun(summary, plugins.catalog.project.root, is_alive)
    if noted := renames.noted(plugins.catalog.project):
        old.follow(noted, summary["startedAt"])
    if status in ("succeeded", "stopped") and not way.start_at and not (way.failed and old.has_failures):
        finished = problem(
            "resume.finished",
            "The run {run} {status}, so there is nothing to resume",
            run=run_id,
            status=status_word(status),
            hint="To repeat a part, give --from STEP.",
        )
        if old.has_failures:
            raise ResumeRefused(
                [finished], [evolve(way, failed=True, purpose=phrase("To repeat what failed in it"))]
            )
        raise Refused(finished)
    started = old.started
    if not os.path.isdir(started.start_dir):
        raise refusal(
            "resume.folder-gone",
            "The run {run} started in {folder}, which is gone",
            run=run_id,
            folder=started.start_dir,
        )
    if old.copied < (started.origin.copied_events or 0):
        hint = phrase("Resume {run} instead.", run=started.origin.resumed_from)
        raise refusal(
            "resume.copy-cut",
            "The run {run} was cut before it had copied what it reuses",
            run=run_id,
            hint=hint,
        )
    # Without its settings, the rest of the run would quietly reach other servers and files.
    if config is None and (used := started.origin.config_file):
        raise refusal(
            "resume.config-missing",
            "The run {run} had settings from {file}",
            run=run_id,
            file=used,
            hint="Give that file again with --config.",
        )
    return old


def _planned(plugins: PluginSet, old: OldRun) -> Planned:
    started, project = old.started, plugins.catalog.project
    if not started.origin.file:
        return plan_call(plugins, started.workflow)
    library, path = Library(project), absolute(started.origin.file, project.root)
    found = library.locate(str(path) if path.exists() else started.workflow, path)
    return plan_workflow(plugins, library, found)


def _without(value: Any, places: list[tuple[str, ...]]) -> Any:
    if type(value) is not dict:
        return value
    return {
        name: _without(item, [place[1:] for place in places if place[:1] == (name,)])
        for name, item in value.items()
        if (name,) not in places
    }
