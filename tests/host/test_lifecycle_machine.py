"""Random service graphs, under random interleavings of everything that can happen to a host."""

import asyncio
import logging
import tempfile
from contextlib import AsyncExitStack, suppress
from pathlib import Path

import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test
from tests.support.services import World, plugin_source

from fishtools import Refused, open_project
from fishtools.errors import CleanupFailed
from fishtools.host.activation import Activation

SCOPES = ["app", "run", "step"]
numbers = st.integers(0, 11)
behaviours = st.sampled_from([None, "fail", "hang"])


@st.composite
def graphs(draw):
    scopes = sorted(
        draw(st.lists(st.sampled_from(["app", *SCOPES]), min_size=3, max_size=6)), key=SCOPES.index
    )
    needs = [
        draw(st.sets(st.integers(0, at - 1), min_size=at % 2, max_size=2)) if at else []
        for at in range(len(scopes))
    ]
    return {
        f"s{at}": {"scope": scope, "needs": [f"s{need}" for need in sorted(needs[at])]}
        for at, scope in enumerate(scopes)
    }


class Reports(logging.Handler):
    """Everywhere that an error may be told."""

    def __init__(self):
        super().__init__()
        self.texts = []

    def emit(self, record):
        self.texts.append(record.getMessage())


class Host(RuleBasedStateMachine):
    @initialize(services=graphs())
    def open(self, services):
        self.folder = tempfile.TemporaryDirectory()
        self.root = Path(self.folder.name)
        self.names, self.runs = list(services), []
        self.world, self.reports, self.runner = World(), Reports(), asyncio.Runner()
        self.world.single = {name for name in services if services[name]["scope"] == "app"}
        self.maintenance = None
        logging.getLogger("fishtools").addHandler(self.reports)
        (self.root / "graph.py").write_text(plugin_source(services, {"all": self.names}))
        timeouts = "timeouts: { grace: 5, serviceStart: 60ms, serviceDispose: 60ms }"
        (self.root / "fishtools.yaml").write_text(f"plugins: {{ graph: {{ path: graph.py }} }}\n{timeouts}")
        self.app = self.do(open_project(self.root).__aenter__())

    def do(self, coroutine):
        return self.runner.run(asyncio.wait_for(coroutine, 30))

    def pick(self, options, number):
        return options[number % len(options)]

    async def turns(self, count):
        for _ in range(count):
            await asyncio.sleep(0)

    @rule(number=numbers, hold=st.booleans(), turns=st.sampled_from([40, 0, 2, 5, 9]))
    def start_a_run(self, number, hold, turns):
        async def start():
            action = self.pick(["all", *self.names], number)
            report = self.reports.texts.append
            self.runs.append(
                await self.app.start_call(
                    f"graph:{action}", {"hold": hold}, on_event=lambda event: report(str(event))
                )
            )
            await self.turns(turns)

        if self.maintenance or self.app.runtime.closed:
            with pytest.raises(Refused):
                self.do(start())
        else:
            self.do(start())

    @rule(number=numbers)
    def cancel_a_run(self, number):
        async def cancel():
            self.pick(self.runs, number).cancel_once()

        if self.runs:
            self.do(cancel())

    @rule(number=numbers, start=behaviours, dispose=behaviours)
    def change_how_a_service_behaves(self, number, start, dispose):
        name = self.pick(self.names, number)
        self.world.starts[name], self.world.disposes[name] = start, dispose

    @rule(number=numbers)
    def crash_a_service(self, number):
        async def crash(instance):
            instance.crash.set()
            await self.turns(10)
            instance.dead = True

        if live := self.world.live():
            self.do(crash(self.pick(live, number)))

    @rule()
    def let_runs_finish(self):
        async def finish():
            self.world.release.set()
            for running in self.runs:
                await running.wait()
            self.world.release = asyncio.Event()

        self.do(finish())

    @rule(wait=st.booleans())
    def enter_or_leave_maintenance(self, wait):
        if self.maintenance:
            self.do(self.maintenance.aclose())
            self.maintenance = None
            return
        if wait:
            self.let_runs_finish()
        try:
            stack = AsyncExitStack()
            self.do(stack.enter_async_context(self.app.maintenance(timeout=0.02)))
        except (Refused, CleanupFailed) as error:
            self.reports.texts.append(str(error))
        else:
            self.maintenance = stack
            assert {one.state for one in self.world.instances} <= {"gone"}

    @rule(number=numbers)
    def close_and_reopen(self, number):
        if number > 8:
            self.close()
            self.app = self.do(open_project(self.root).__aenter__())

    def close(self):
        try:
            self.do(self.app.close())
        except CleanupFailed as error:
            self.reports.texts.append(str(error))
        if self.maintenance:
            self.enter_or_leave_maintenance(False)
        self.do(self.turns(3))
        assert {one.state for one in self.world.instances} <= {"gone"}, "a service was not disposed"
        assert not asyncio.all_tasks(self.runner.get_loop()), "a task was left"
        told = "".join(self.reports.texts)
        assert [error for error in self.world.errors if error not in told] == [], "an error was lost"
        self.order_holds()

    @invariant()
    def order_holds(self):
        assert self.world.violations == []

    def teardown(self):
        if hasattr(self, "app"):
            with self.folder, self.runner:
                try:
                    self.close()
                finally:
                    logging.getLogger("fishtools").removeHandler(self.reports)


def explore(examples):
    options = settings(
        max_examples=examples, stateful_step_count=30, phases=[Phase.generate], report_multiple_bugs=False
    )
    run_state_machine_as_test(Host, settings=options)


def test_host_keeps_its_promises():
    explore(40)


async def dispose_at_once(self):
    self._become("stopping")


async def do_not_dispose(self, provider):
    with suppress(BaseExceptionGroup):
        await provider.aclose()


def swallow_errors(original):
    async def dispose(self, provider):
        await original(self, provider)
        self.error = self.dispose_error = None

    return dispose


def leak_a_task(original):
    def publish(self, value):
        self.leaked = asyncio.create_task(asyncio.sleep(3600))
        original(self, value)

    return publish


@pytest.mark.parametrize(
    ("name", "broken", "noticed"),
    [
        ("_outlast_consumers", lambda original: dispose_at_once, "disposed before its consumers"),
        ("_dispose", lambda original: do_not_dispose, "dropped without a dispose"),
        ("_dispose", swallow_errors, "an error was lost"),
        ("_publish", leak_a_task, "a task was left"),
    ],
)
def test_machine_notices_a_broken_host(monkeypatch, name, broken, noticed):
    monkeypatch.setattr(Activation, name, broken(getattr(Activation, name)))
    with pytest.raises(AssertionError, match=noticed):
        explore(40)
