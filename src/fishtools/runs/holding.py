"""Keeps a service for as long as a step or a workflow runs. The core knows nothing of what is held."""

from __future__ import annotations

import getpass
import os
import socket
from collections import ChainMap
from collections.abc import Mapping
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from fishtools_sdk import ActionError
from fishtools_sdk._supplied import TURNS_VARIABLE
from fishtools_sdk.sharing import make_shared_folder, user_id
from fishtools_sdk.words import phrase, term

from ..cache import digest
from ..cancellation import Cancel, Interrupted
from ..errors import Failure
from ..events import CallId, Logged, RunError, StepWaiting
from ..host.scope import ServiceHold, failure_of
from ..runtime.plugin_set import LoadedPlugins
from ..schema.preparing import Preparer
from ..workflow.language.outcome import CANCELLED, Outcome, failed
from ..workflow.language.plan import Work
from .context import RunContext
from .step import Held, current_holds

if TYPE_CHECKING:
    from ..host.activation import Activation


@cache
def _this_process() -> str:
    user = str(user_id())
    # A container may run under a number that has no name.
    with suppress(KeyError, OSError):
        user = getpass.getuser()
    return f"{user}@{socket.gethostname()}, pid {os.getpid()}"


@lru_cache(maxsize=16)
def project_folder(run_dir: Path, plugin: str) -> Path:
    """A plugin's folder for turns, beside the runs of the project. It is made, and shared, once in a run."""
    top = make_shared_folder(run_dir.parent.parent / "holds")
    return make_shared_folder(top / plugin)


def worker_folder(run_dir: Path, plugin: str) -> Path:
    """A plugin's folder for turns on a machine without the project, which is known there by its path at home."""
    from fishtools_sdk.turns import machine_folder

    return machine_folder(digest(f"{run_dir.parent.parent} {plugin}")[:16])


def turns_of(held: Held) -> str:
    return held.variables.get(TURNS_VARIABLE, "")


def run_inside(turns: str) -> None:
    """Note that this task runs inside the turns of another run or machine, and so must not wait for them."""
    current_holds.set(Held({TURNS_VARIABLE: turns} if turns else {}))


class RunHold:
    """The `Hold` that a provider is given. The SDK's protocol describes each member."""

    def __init__(self, calls: RunContext, plugin: str, id: CallId, outer: Held) -> None:
        self._calls = calls
        self._plugin = plugin
        self._id = id
        self._outer = outer
        self._reason = ""
        self.name = ""
        self.variables: dict[str, str] = {}
        self.descriptors: list[int] = []

    @property
    def holder(self) -> str:
        record, path = self._calls.record, self._id.call_path
        place = (
            phrase("step {name}", name=record.name_of(path))
            if path
            else phrase("workflow {name}", name=self._id.workflow)
        )
        return phrase(
            "{place} of run {run_id} ({this_process})",
            place=place,
            run_id=record.run_id,
            this_process=_this_process(),
        )

    @property
    def environment(self) -> Mapping[str, str]:
        return ChainMap(self._outer.variables, self._calls.added_variables, os.environ)

    @property
    def folder(self) -> Path:
        return self._calls.hold_folder(quote(self._plugin, safe=""))

    def mask(self, text: str) -> str:
        return self._calls.record.masker.text(text)

    def waiting(self, reason: str) -> None:
        if reason == self._reason:
            return
        self._reason = reason
        self._calls.record.emit(
            StepWaiting(self._id, reason and term("waiting", "for {reason}", reason=reason))
        )
        if reason and not self._id.call_path:
            # The console has no step's line to show it on.
            self._calls.record.emit(Logged(phrase("Waiting for {reason}", reason=reason), audience="user"))

    def describe(self, text: str) -> None:
        self.name = text

    def set_variables(self, variables: Mapping[str, str]) -> None:
        self.variables.update(variables)

    def pass_on(self, descriptor: int) -> None:
        self.descriptors.append(descriptor)


async def hold(
    calls: RunContext,
    plugins: LoadedPlugins,
    service: str,
    options: Any,
    id: CallId,
    cancel: Cancel,
    work: Work,
) -> Outcome:
    """Start the service, do the work, and dispose the service. If it breaks meanwhile, the work is cancelled."""
    outer, path = current_holds.get() or Held({}), id.call_path or None
    scope = calls.step_scope()
    if scope.is_overridden(service):
        return await work(cancel)
    request = RunHold(calls, plugins.service(service).plugin, id, outer)
    try:
        options, arguments = _checked(calls, plugins, service, options, outer)
        scope.keep(service, arguments, request)
    except Failure as error:
        return failed(error, path, id.action)
    with cancel.child() as own:
        kept = ServiceHold(scope, [service], own)
        try:
            try:
                await kept.ready()
            finally:
                request.waiting("")
            calls.record.emit(
                Logged(phrase("Holds {name}", name=request.name or service), id if path else None)
            )
            variables, asked = outer.variables | request.variables, (*outer.asked, (service, options))
            descriptors = (*outer.descriptors, request.descriptors)
            token = current_holds.set(Held(variables, asked, scope.keepers, descriptors))
            try:
                outcome = await work(own)
            finally:
                current_holds.reset(token)
        except Interrupted:
            outcome = CANCELLED
        except Exception as error:
            # An option inside, such as `timeout`, raises if its binding is wrong. The hold must still end.
            outcome = failed(error, path, id.action)
        finally:
            broken = kept.broken
            request.descriptors.clear()
            kept.release()
    if broken and outcome.status == "cancelled":
        outcome = failed(await _cause_of(broken), path, id.action).after_cleanup(*outcome.errors)
    assert outcome.status != "skipped"
    errors = await scope.close(outcome.status)
    new = [error for error in errors if not any(known.stems_from(error) for known in outcome.errors)]
    return outcome.after_cleanup(*(RunError.of(error, path) for error in new)) if new else outcome


def _checked(
    calls: RunContext, plugins: LoadedPlugins, service: str, given: Any, outer: Held
) -> tuple[Any, dict[str, object]]:
    """The options with their defaults, and as the provider's arguments."""
    shape = plugins.service(service).hold_options
    assert shape
    options = Preparer(calls.start_dir, calls.record.keep_secret).prepare(given, shape)
    if mismatch := shape.mismatch(options):
        raise Failure(phrase("{label}: {text}", label=service, text=mismatch.at(phrase("the option"))))
    if (service, options) in outer.asked:
        raise Failure(
            phrase(
                "Cannot take {service} again: a step or workflow around this one holds it, with the same"
                " options. Keep only one of the two",
                service=service,
            )
        )
    return options, plugins.provider(service).arguments(options)


async def _cause_of(broken: Activation) -> BaseException:
    """A provider that turns a hold down has said why in its own words."""
    failure = await failure_of(broken)
    cause = failure.__cause__
    return cause if isinstance(cause, ActionError) and broken.error and not broken.was_ready else failure
