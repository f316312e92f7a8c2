"""Plugins made of whatever service graph a test draws, and a world that watches their lives."""

import asyncio
import itertools
from contextlib import asynccontextmanager

import anyio
from tests.support import notes

HEADER = """\
from collections.abc import AsyncIterator
from typing import Annotated, Any
from fishtools_sdk import Inject, Plugin, Scope, Step
from tests.support import notes
plugin = Plugin({id!r}, version={version!r}, dependencies={dependencies!r})
"""
SERVICE = """
@plugin.provides({name!r}, **{options!r})
async def provider(scope: Scope, {parameters}) -> AsyncIterator[Any]:
    async with notes.shared["world"].life({name!r}, plugin.version, scope, [{arguments}]) as instance:
        yield instance
"""
ACTION = """
@plugin.action(name={action!r})
async def use(step: Step, {parameters}hold: bool = False) -> dict[str, Any]:
    return await notes.shared["world"].use([{arguments}], hold)
"""


def _injections(names):
    parameters = "".join(f"need{at}: Annotated[Any, Inject({name!r})], " for at, name in enumerate(names))
    return {"parameters": parameters, "arguments": ", ".join(f"need{at}" for at in range(len(names)))}


def plugin_source(services, actions=None, id="graph", version="1.0", dependencies=None):
    """`services` maps names to `needs` and the options of `provides`. Each gets an action of its name."""
    source = HEADER.format(id=id, version=version, dependencies=dependencies or {})
    for name, declared in services.items():
        options = {key: value for key, value in declared.items() if key != "needs"}
        source += SERVICE.format(name=name, options=options, **_injections(declared.get("needs", ())))
    for action, names in ({name: [name] for name in services} | (actions or {})).items():
        source += ACTION.format(action=action, **_injections(names))
    return source


class Instance:
    def __init__(self, name, version, scope, needs):
        self.name, self.version, self.scope, self.needs = name, version, scope, needs
        self.state = "starting"
        self.consumers = 0
        self.outcome = None
        self.crash = asyncio.Event()
        # Set once the host has had time to notice the crash.
        self.dead = False


class World:
    """`starts` and `disposes` say how a service behaves: "fail", "hang", or an Event to wait for."""

    def __init__(self):
        self.starts, self.disposes = {}, {}
        self.instances, self.log, self.violations, self.errors = [], [], [], []
        self.release = asyncio.Event()
        self.holding = 0
        self.single = set()
        self._numbers = itertools.count()
        notes.shared["world"] = self

    def live(self, name=None):
        return [one for one in self.instances if one.state == "ready" and name in (None, one.name)]

    def error(self, what):
        self.errors.append(f"<{what} {next(self._numbers)}>")
        return RuntimeError(self.errors[-1])

    def _take(self, needs):
        for need in needs:
            need.consumers += 1
            if need.state != "ready" or need.dead:
                self.violations.append(f"{need.name} was handed out while {need.state}, dead: {need.dead}")

    def _let_go(self, needs):
        for need in needs:
            need.consumers -= 1

    async def _behave(self, behaviour, what):
        await asyncio.sleep(0)
        if behaviour == "fail":
            raise self.error(what)
        if behaviour:
            await (asyncio.Event() if behaviour == "hang" else behaviour).wait()

    async def _background(self, instance):
        await instance.crash.wait()
        raise self.error(f"crash of {instance.name}")

    @asynccontextmanager
    async def life(self, name, version, scope, needs):
        if name in self.single and any(one.name == name and one.state != "gone" for one in self.instances):
            self.violations.append(f"two of {name} overlap")
        instance = Instance(name, version, scope, needs)
        self.instances.append(instance)
        self._take(needs)
        try:
            await self._behave(self.starts.get(name), f"start of {name}")
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(self._background, instance)
                instance.state = "ready"
                self.log.append(f"start {name}")
                yield instance
                instance.state, instance.outcome = "disposing", scope.outcome
                self.log.append(f"dispose {name}")
                if instance.consumers:
                    self.violations.append(f"{name} was disposed before its consumers")
                tasks.cancel_scope.cancel()
            await self._behave(self.disposes.get(name), f"dispose of {name}")
        finally:
            if instance.state == "ready":
                self.violations.append(f"{name} was dropped without a dispose")
            instance.state = "gone"
            self._let_go(needs)

    async def use(self, needs, hold):
        self._take(needs)
        self.holding += hold
        try:
            await (self.release.wait() if hold else asyncio.sleep(0))
        finally:
            self.holding -= hold
            self._let_go(needs)
        return {"instances": [self.instances.index(need) for need in needs], "version": needs[0].version}


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.002)
