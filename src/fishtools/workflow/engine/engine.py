"""Runs a plan, and tells a recorder what happens."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from pathlib import Path
from time import perf_counter
from typing import Any

from fishtools_sdk import ActionError

from ...cancellation import Cancel, Interrupted
from ...errors import Failure
from ...manifest import Action
from ...schema.preparing import Preparer, paths_where
from ...schema.shape import Shape
from ...values import in_words, kind_of
from ..language.bindings import Names, resolve, values_at
from ..language.conditions import holds
from ..language.outcome import CANCELLED, SKIPPED, Error, Outcome, error_at, failed
from ..language.plan import Branch, CallAction, CallWorkflow, Parallel, Plan, Step, Stop, Workflow
from ..language.scheduling import Race, run_graph, run_items
from .calls import Actions, Handover, Recorder, as_output, check_inputs, check_output

# Steps that never await would otherwise keep signals and other runs waiting.
_SECONDS_BETWEEN_PAUSES = 0.005
_LONGEST_DELAY = 86400.0
_KINDS = {
    CallAction: "action",
    CallWorkflow: "workflow",
    Branch: "branch",
    Parallel: "parallel",
    Stop: "stop",
}


class Engine:
    """One run. Request `cancel` to end it, and `force` to end its `finally` steps too."""

    def __init__(
        self, plan: Plan, actions: Actions, record: Recorder, start_dir: Path, reused: dict[str, Outcome]
    ) -> None:
        self._plan = plan
        self._actions = actions
        self._emit = record.emit
        self._keep_secret = record.keep_secret
        self._prepare = Preparer(start_dir, record.keep_secret)
        # A worker starts relative paths from its own folder.
        self._prepare_for_worker = Preparer(None, record.keep_secret)
        self._find_secrets = Preparer(None, record.keep_secret, defaults=False)
        self._reused = reused
        self._input_shapes = {path: Shape(workflow.inputs) for path, workflow in plan.workflows.items()}
        self._abandoned: list[str] = []
        self._next_pause = perf_counter() + _SECONDS_BETWEEN_PAUSES
        self.cancel = Cancel()
        self.force = Cancel()
        self.fatal: Error | None = None

    def abort(self, error: BaseException, *, refining: bool = False) -> None:
        """Fail the run, whatever `retry` and `allowFailure` say. `refining` replaces an earlier, vaguer error."""
        if refining or self.fatal is None:
            self.fatal = error_at(error)
        self.cancel.request()

    def note_secrets(self, workflow: Workflow, source: str, value: Any) -> None:
        for path in workflow.secrets.get(source, ()):
            for secret in values_at(value, path):
                self._keep_secret(secret)

    async def run(self, inputs: dict[str, Any], run_id: str, run_dir: Path) -> Outcome:
        run = {"id": run_id, "dir": str(run_dir), "status": "running"}
        return await self._workflow(self._plan.workflow, inputs, run, "", self.cancel)

    async def take_over(
        self,
        body: CallAction | CallWorkflow,
        inputs: dict[str, Any],
        run: dict[str, str],
        about: dict[str, Any],
        reused: dict[str, Outcome],
        secret_sources: dict[str, list[tuple[str, ...]]],
        cancel: Cancel,
    ) -> Outcome:
        """On a worker, make a call that another engine has opened, and will close."""
        if type(body) is CallAction:
            prepared = self._prepare(inputs, self._actions.action(body.action).input)
            return await self._action(body.action, prepared, about, cancel)
        assert type(body) is CallWorkflow
        workflow, prepared = (
            self._plan.workflows[body.path]._replace(secrets=secret_sources),
            self._prepare(inputs, self._input_shapes[body.path]),
        )
        self.note_secrets(workflow, "", prepared)
        self._reused |= reused
        try:
            return await self._workflow(workflow, prepared, run, about["callPath"], cancel)
        finally:
            self._take_reused(about["callPath"])

    def _take_reused(self, path: str) -> dict[str, Outcome]:
        """Remove the earlier outcomes of the calls inside one."""
        inside = [call for call in self._reused if call.startswith(f"{path}/")]
        return {call: self._reused.pop(call) for call in inside}

    def is_still_running(self, path: str) -> bool:
        return any(f"{call}/".startswith((f"{path}/", f"{path}[")) for call in self._abandoned)

    def _may_fail(self, step: Step, path: str) -> bool:
        """A call that was abandoned would go on working beside the later steps, so no option excuses it."""
        return step.allow_failure and not self.fatal and not self.is_still_running(path)

    def with_fatal(self, outcome: Outcome) -> Outcome:
        if self.fatal is None or any(self.fatal["message"] in error["message"] for error in outcome.errors):
            return outcome
        if outcome.status == "failed":
            return outcome.after_cleanup(self.fatal)
        return Outcome("failed", error=self.fatal, other_errors=outcome.errors)

    async def _workflow(
        self, workflow: Workflow, inputs: dict[str, Any], run: dict[str, str], path: str, cancel: Cancel
    ) -> Outcome:
        about = {"callPath": path, "workflow": workflow.id} if path else {"workflow": workflow.id}
        self._emit("workflow.started", about)
        started = perf_counter()
        names = {"inputs": inputs, "steps": {}, "run": run}
        prefix = path and path + "/"
        outcome = await self._sequence(workflow, workflow.steps, names, prefix, cancel)
        if outcome is None:
            try:
                outcome = Outcome("succeeded", as_output(resolve(workflow.outputs, names)))
            except Failure as error:
                outcome = failed(Failure(f"The outputs of {workflow.id}: {error}"), path or None)
        if workflow.final_steps:
            for step in workflow.steps:
                names["steps"].setdefault(step.id, {"status": "skipped"})
            names["run"] = run | {"status": "failed" if self.fatal else outcome.status}
            ending = await self._sequence(workflow, workflow.final_steps, names, prefix, self.force)
            if ending is not None:
                outcome = ending if outcome.status == "succeeded" else outcome.after_cleanup(*ending.errors)
        if not path:
            outcome = self.with_fatal(outcome)
        self._emit(f"workflow.{outcome.status}", about | {"durationMs": _milliseconds_since(started)})
        return outcome

    async def _sequence(
        self, workflow: Workflow, steps: Sequence[Step], names: Names, prefix: str, cancel: Cancel
    ) -> Outcome | None:
        """Run steps in order. None means that all are done; anything else is what ended the list."""
        for step in steps:
            if (ending := await self._step(workflow, step, names, prefix, cancel)) is not None:
                return ending
        return None

    async def _step(
        self, workflow: Workflow, step: Step, names: Names, prefix: str, cancel: Cancel
    ) -> Outcome | None:
        if cancel.requested:
            return CANCELLED
        path = prefix + step.id
        outcome = self._reused.pop(path, None) if self._reused else None
        if outcome is None:
            outcome = await self._call(workflow, step, names, path, cancel, None)
        status = outcome.status
        if status == "succeeded":
            names["steps"][step.id] = {"status": status, "output": outcome.output}
            return None
        state: dict[str, Any] = {"status": status}
        names["steps"][step.id] = state
        if outcome.output is not None:
            state["output"] = outcome.output
        if status == "failed" and self._may_fail(step, path):
            state["allowed"] = True
            return None
        # The output of a failure is this step's, not that of the steps around it.
        return None if status == "skipped" else outcome._replace(output=None)

    async def _call(
        self, workflow: Workflow, step: Step, names: Names, path: str, cancel: Cancel, index: int | None
    ) -> Outcome:
        """A step, or with `index` one item of it, from its opening event to its closing one."""
        started = perf_counter()
        if started > self._next_pause:
            # Twice, since a timer that is due fires only behind this task's own turn.
            await asyncio.sleep(0)
            await asyncio.sleep(0)
            if cancel.requested:
                return CANCELLED
            started = perf_counter()
            self._next_pause = started + _SECONDS_BETWEEN_PAUSES
        body = step.body
        about: dict[str, Any] = {"callPath": path, "stepId": step.id}
        if type(body) is CallAction:
            about["action"] = body.action
        elif type(body) is CallWorkflow:
            about["workflow"] = self._plan.workflows[body.path].id
        opening = {**about, "kind": _KINDS[type(body)], "hash": step.hash}
        if step.secret:
            opening["secret"] = True
        if index is not None:
            opening["index"] = index
        elif step.title or step.depends_on:
            extras = {"title": step.title, "dependsOn": list(step.depends_on)}
            opening |= {key: value for key, value in extras.items() if value}
        try:
            if step.when is not None and index is None and not holds(step.when, names):
                self._emit("step.skipped", opening)
                return SKIPPED
            given = self._open(step, names, opening, index)
        except Failure as error:
            self._emit("step.started", opening)
            outcome = failed(error, path, about.get("action"))
        else:
            self._emit("step.started", opening)
            if step.foreach and index is None:
                outcome = await self._foreach(workflow, step, given, names, path, cancel)
            elif step.retry or step.timeout or step.run_on:
                outcome = await self._attempts(workflow, step, given, names, about, cancel)
            elif type(body) is CallAction:
                outcome = await self._action(body.action, given, about, cancel)
            else:
                outcome = await self._body(workflow, step, given, names, about, cancel)
        if workflow.secrets and outcome.output is not None:
            self._note_output_secrets(workflow, step, outcome.output, index)
        self._close(step, about, outcome, started, index)
        return outcome

    def _note_output_secrets(self, workflow: Workflow, step: Step, output: Any, index: int | None) -> None:
        if index is None:
            return self.note_secrets(workflow, step.id, output)
        for path in workflow.secrets.get(step.id, ()):
            if not path or path[0] in ("*", str(index)):
                for secret in values_at(output, path[1:]):
                    self._keep_secret(secret)

    def _open(self, step: Step, names: Names, opening: dict[str, Any], index: int | None) -> Any:
        """Resolve what the step works on, and add it to the opening event."""
        if step.foreach and index is None:
            opening["kind"] = "foreach"
            items = resolve(step.foreach.items, names)
            if type(items) is not list:
                raise Failure(
                    f'The foreach items of step "{step.id}" must be a list, not {in_words(kind_of(items))}'
                )
            opening["items"] = len(items)
            return items
        body, prepare = step.body, self._prepare_for_worker if step.run_on else self._prepare
        # Ahead of the match, since class patterns are slow and this is the hot path.
        if type(body) is CallAction:
            action = self._actions.action(body.action)
            inputs = opening["input"] = prepare(resolve(body.inputs, names), action.input)
            if action.logs_names_only:
                opening["byName"] = paths_where(inputs, action.input, lambda shape: shape.logged_by_name)
            check_inputs(inputs, action.input)
            return inputs
        match body:
            case CallWorkflow(path, _, template):
                inputs = opening["input"] = prepare(resolve(template, names), self._input_shapes[path])
                self.note_secrets(self._plan.workflows[path], "", inputs)
                check_inputs(inputs, self._input_shapes[path])
                return inputs
            case Branch(condition, then, otherwise):
                chosen = holds(condition, names)
                opening["branch"] = "then" if chosen else "else"
                return then if chosen else otherwise
            case Stop(reason):
                return str(resolve(reason, names))
        return None

    def _close(
        self, step: Step, about: dict[str, Any], outcome: Outcome, started: float, index: int | None
    ) -> None:
        closing = {**about, "durationMs": _milliseconds_since(started)}
        if outcome.output is not None:
            closing["output"] = outcome.output
            if display := self._display_of(step):
                closing["display"] = {"items": display} if step.foreach and index is None else display
        if outcome.status == "stopped":
            closing["reason"] = outcome.reason
        elif error := outcome.error:
            # The step that failed records the whole error; those around it only point there.
            own = error["callPath"] == about["callPath"]
            closing["error"] = error if own else {"message": error["message"], "callPath": error["callPath"]}
        if outcome.status == "failed" and index is None and self._may_fail(step, about["callPath"]):
            closing["allowed"] = True
        self._emit(f"step.{outcome.status}", closing)

    def _display_of(self, step: Step) -> dict[str, Any] | None:
        body = step.body
        if type(body) is CallAction:
            return self._actions.action(body.action).display
        return self._plan.workflows[body.path].display if type(body) is CallWorkflow else None

    @property
    def display(self) -> dict[str, Any] | None:
        """How to show the run's output. That of a single call is its action's."""
        workflow = self._plan.workflow
        return workflow.display if workflow.file else self._display_of(workflow.steps[0])

    async def _foreach(
        self, workflow: Workflow, step: Step, items: list[Any], names: Names, path: str, cancel: Cancel
    ) -> Outcome:
        async def run_item(index: int) -> Outcome:
            item_path = f"{path}[{index}]"
            if self._reused and item_path in self._reused:
                return self._reused.pop(item_path)
            item_names = {**names, "item": items[index], "index": index}
            return await self._call(workflow, step, item_names, item_path, own, index)

        assert step.foreach
        with cancel.child() as own:
            race = Race(own, len(items), lambda: self._may_fail(step, path))
            outputs = await run_items(step.foreach.concurrency, race, run_item)
        return self._with_output(step, path, self._ending_of(race, "items", step, path), outputs)

    def _ending_of(self, race: Race, noun: str, step: Step, path: str) -> Outcome | None:
        """A stop exits with 0, so it must say what work it has cut short."""
        ending = race.ending(noun)
        cancelled, left_out = race.statuses["cancelled"], race.count - race.statuses.total()
        if ending and ending.status == "stopped" and (cancelled or left_out):
            tally = f"of {race.count} {noun}, {cancelled} cancelled and {left_out} not started"
            fields = {"callPath": path, "stepId": step.id, "level": "warning", "audience": "user"}
            self._emit("log", fields | {"message": f'The stop cut "{path}" short: {tally}'})
        return ending

    def _with_output(self, step: Step, path: str, ending: Outcome | None, output: Any) -> Outcome:
        """A group or a foreach that is allowed to fail keeps what its other calls gave."""
        if ending is None:
            return Outcome("succeeded", output)
        is_kept = ending.status == "failed" and self._may_fail(step, path)
        return ending._replace(output=output) if is_kept else ending

    async def _attempts(
        self, workflow: Workflow, step: Step, given: Any, names: Names, about: dict[str, Any], cancel: Cancel
    ) -> Outcome:
        attempts, delay, backoff = step.retry or (1, 0.0, 1.0)
        path, attempt = about["callPath"], 1
        while True:
            # Each attempt gets its own copy, since the last one may have changed its input.
            copy = Preparer(None, defaults=False)(given, Shape()) if type(given) is dict else given
            outcome = await self._timed(workflow, step, copy, names, about, cancel)
            if outcome.status != "failed" or attempt == attempts or self.is_still_running(path) or self.fatal:
                return outcome
            if cancel.requested:
                return outcome._replace(status="cancelled", output=None)
            wait = max(delay, min((outcome.error or {}).get("retryAfter", 0), _LONGEST_DELAY))
            retrying = {"attempt": attempt, "attempts": attempts, "delayMs": round(wait * 1000)}
            self._emit("step.retrying", about | retrying | {"error": outcome.error})
            self._take_reused(path)
            about.pop("worker", None)
            await cancel.sleep(wait)
            if cancel.requested:
                return CANCELLED
            attempt, delay = attempt + 1, min(delay * backoff, max(delay, _LONGEST_DELAY))

    async def _timed(
        self, workflow: Workflow, step: Step, given: Any, names: Names, about: dict[str, Any], cancel: Cancel
    ) -> Outcome:
        if step.timeout is None:
            return await self._body(workflow, step, given, names, about, cancel)
        timed_out = False

        def expire() -> None:
            nonlocal timed_out
            timed_out = not own.requested
            own.request()

        with cancel.child() as own:
            loop = asyncio.get_running_loop()
            timer = loop.call_later(step.timeout, expire)
            outcome = await self._body(workflow, step, given, names, about, own)
            timer.cancel()
        # Code that blocks the loop cannot be interrupted, so it is found out only when it returns.
        is_late = outcome.status == "succeeded" and loop.time() > timer.when()
        if not is_late and not (timed_out and outcome.status == "cancelled"):
            return outcome
        late = [
            f"It could not be interrupted, and went on for {loop.time() - timer.when():.1f} s more"
        ] * is_late
        message = ". ".join(
            [f"Timed out after {step.timeout:g} s", *late, *(error["message"] for error in outcome.errors)]
        )
        return failed(Failure(message, {"timeout": step.timeout}), about["callPath"], about.get("action"))

    async def _body(
        self, workflow: Workflow, step: Step, given: Any, names: Names, about: dict[str, Any], cancel: Cancel
    ) -> Outcome:
        path = about["callPath"]
        if step.run_on:
            return await self._hand_over(workflow, step, given, names, about, cancel)
        match step.body:
            case CallAction(name):
                return await self._action(name, given, about, cancel)
            case CallWorkflow(key):
                called = self._called(workflow, step, key)
                # A task of its own keeps the stack short, however deep the calls go.
                return await asyncio.create_task(self._workflow(called, given, names["run"], path, cancel))
            case Stop():
                return Outcome("stopped", reason=given)
            case Branch():
                children = given
                _forget(children, names)
                ending = await self._sequence(workflow, children, names, path + "/", cancel)
            case Parallel(children, concurrency):
                _forget(children, names)
                with cancel.child() as own:
                    race = Race(own, len(children), lambda: self._may_fail(step, path))
                    await run_graph(
                        children,
                        concurrency,
                        race,
                        lambda child: self._step(workflow, child, names, path + "/", own),
                    )
                ending = self._ending_of(race, "steps", step, path)
        done = ((child.id, names["steps"].get(child.id, ())) for child in children)
        return self._with_output(
            step, path, ending, {id: state["output"] for id, state in done if "output" in state}
        )

    def _called(self, workflow: Workflow, step: Step, key: str) -> Workflow:
        if step.id not in workflow.secrets:
            return self._plan.workflows[key]
        from ..secret_flow import as_called_by

        return as_called_by(step, workflow, self._plan.workflows[key])

    async def _hand_over(
        self,
        workflow: Workflow,
        step: Step,
        inputs: dict[str, Any],
        names: Names,
        about: dict[str, Any],
        cancel: Cancel,
    ) -> Outcome:
        assert step.run_on
        try:
            options = resolve(step.run_on.options, names)
        except Failure as error:
            return failed(error, about["callPath"], about.get("action"))
        reused, sources = {}, {}
        if type(step.body) is CallWorkflow:
            reused = self._take_reused(about["callPath"])
            sources = self._called(workflow, step, step.body.path).secrets
        run, abandon = names["run"], self._abandoned.append
        return await self._actions.hand_over(
            Handover(
                step, inputs, options, about, run, reused, sources, cancel, self.force, self.abort, abandon
            )
        )

    async def _action(
        self, name: str, inputs: dict[str, Any], about: dict[str, Any], cancel: Cancel
    ) -> Outcome:
        path = about["callPath"]
        action = self._actions.action(name)
        try:
            output = self._output_of(action, await self._actions.call(action, inputs, about, cancel))
        except Interrupted as interruption:
            error = interruption.error
            if interruption.abandoned:
                self._abandoned.append(path)
                error = Failure(
                    "The call did not end within the grace period. It was abandoned, and may still be running"
                )
            return Outcome("cancelled", error=error_at(error, path, name) if error else None)
        except (asyncio.CancelledError, GeneratorExit):
            raise
        except BaseException as error:
            return self._failure_of(action, error, path)
        return Outcome("succeeded", output)

    def _output_of(self, action: Action, returned: Any) -> dict[str, Any]:
        output = as_output(returned)
        if action.returns_secrets:
            self._find_secrets(output, action.output)
        check_output(output, returned, action.output)
        return output

    def _failure_of(self, action: Action, error: BaseException, path: str) -> Outcome:
        outcome = failed(error, path, action.id)
        if not isinstance(error, ActionError) or error.output is None:
            return outcome
        try:
            return outcome._replace(output=self._output_of(action, error.output))
        except Failure as fault:
            assert outcome.error
            message = f"{outcome.error['message']}. Its output is not kept: {fault}"
            return outcome._replace(error=outcome.error | {"message": message})


def _forget(children: Sequence[Step], names: Names) -> None:
    """What an earlier attempt of a group gave must not pass for this one's."""
    for child in children:
        names["steps"].pop(child.id, None)


def _milliseconds_since(started: float) -> float:
    return int((perf_counter() - started) * 1e6) / 1e3
