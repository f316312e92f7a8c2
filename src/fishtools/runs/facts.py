"""What every workflow of a run can read beside its own values: `env`, `project` and the facts under `run`."""

from __future__ import annotations

import getpass
import os
import socket
from collections.abc import Mapping, Sequence
from datetime import datetime
from pathlib import Path

from attrs import evolve

from fishtools_sdk.credentials import is_secret_name, named_secrets, without_credentials

from ..cache import digest
from ..errors import Phrase, Refused, closest, did_you_mean, phrase, problem, refusal
from ..events import RunOrigin
from ..install.catalog import Catalog
from ..project import Project
from ..records.masking import Masker
from ..workflow.language.plan import Plan
from ..workflow.language.refs import refs_in
from ..workflow.language.templates import Names

ARGS = ("run", "args")


def local_now() -> str:
    return datetime.now().astimezone().isoformat(timespec="seconds")


def facts_of(plan: Plan, catalog: Catalog, origin: RunOrigin, masker: Masker) -> Names:
    """Raises Refused if a variable is needed and unset."""
    variables = _variables(plan, catalog)
    masker.add([text for _, text in named_secrets(variables)])
    masker.add([variables[name] for name in _secret_variables(plan) if name in variables])
    started = origin.local_start or local_now()
    run = {"date": started[:10], "started": started, "user": user_name(), "host": socket.gethostname()}
    return {
        "run": run | {"args": origin.args or []},
        "env": variables,
        "project": {"dir": str(catalog.project.root)},
    }


def user_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        # A container may run under a number that has no name.
        return str(os.getuid())


def with_process(origin: RunOrigin, project: Project, channel: str | None, user: str) -> RunOrigin:
    """Adds who starts the run, where, and from which commit."""
    commit = None
    for folder in (project.root, *project.root.parents):
        if os.path.exists(dot_git := os.path.join(folder, ".git")):
            from .commit import head_commit

            commit = head_commit(Path(dot_git))
            break
    host, pid, id = socket.gethostname(), os.getpid(), project.identity()
    return evolve(origin, user=user, host=host, pid=pid, commit=commit, channel=channel, project_id=id)


def _variables(plan: Plan, catalog: Catalog) -> dict[str, str]:
    """Only those that the plan reads, since they go to workers too."""
    found, problems = {}, []
    for workflow in plan.workflows.values():
        for name, line in workflow.variables.items():
            if name in catalog.environ:
                found[name] = catalog.environ[name]
            elif line is not None and not workflow.is_inline:
                unset = problem(
                    "env.unset",
                    "env.{name} is read, but that variable is not set",
                    name=name,
                    hint=_unset_hint(name, catalog.environ),
                )
                problems.append(unset.at(workflow.file, line))
    if problems:
        raise Refused(*problems)
    return found


def _unset_hint(name: str, environ: Mapping[str, str]) -> Phrase:
    if meant := closest(name, environ):
        return did_you_mean(meant)
    return phrase('Set it, put it in the project\'s envFile, or write default(env.{name}, "...").', name=name)


def _secret_variables(plan: Plan) -> set[str]:
    return {path[0] for workflow in plan.workflows.values() for path in workflow.secrets.get("$env", ())}


def variable_digests(plan: Plan, catalog: Catalog) -> dict[str, str]:
    """By these `resume` tells a changed variable. A secret has none, as it could be guessed from its digest."""
    names = {name for workflow in plan.workflows.values() for name in workflow.variables}
    return {
        name: digest(without_credentials(catalog.environ[name]))[:16] if name in catalog.environ else ""
        for name in sorted(names - _secret_variables(plan))
        if not is_secret_name(name)
    }


def reads_args(plan: Plan) -> bool:
    parts = [workflow.templates() for workflow in plan.workflows.values()]
    return any(ref.path[:2] == ARGS[: len(ref.path)] for ref in refs_in(parts))


def checked_args(plan: Plan, args: Sequence[str] | None) -> list[str] | None:
    """Words that no step reads would be dropped without a sign."""
    if not args:
        return None
    if not reads_args(plan):
        raise refusal(
            "args.unread",
            "{workflow} does not read run.args, so it takes nothing after --",
            workflow=plan.workflow.id,
            hint="Give an input with -i NAME=VALUE, before the --.",
        )
    return list(args)
