"""Generated workflows, run by the engine and by a small sequential model."""

import asyncio
import itertools
import re
from collections import Counter

from hypothesis import given, settings
from hypothesis import strategies as st
from tests.support import notes
from tests.support.workflows import ref, statuses, write_workflow

from fishtools import Refused

CLOSING = {"step.succeeded", "step.failed", "step.cancelled", "step.stopped"}


class Drawer:
    """Draws a workflow and its sub-workflows. With `ender`, one step at most fails or stops the run."""

    def __init__(self, draw, ender):
        self.draw, self.ender = draw, ender
        self.ids = itertools.count()
        self.files = {}

    def chance(self, one_in):
        return self.draw(st.integers(1, one_in)) == one_in

    def value(self, visible):
        return self.draw(
            st.sampled_from([0, 1, *(ref(f"steps.{id}.output", 2) for id in visible), ref("inputs.x")])
        )

    def condition(self, visible):
        choices = [{"left": ref(f"steps.{id}.status"), "op": "eq", "right": "succeeded"} for id in visible]
        return self.draw(st.sampled_from([{"all": []}, {"any": []}, *choices]))

    def workflow(self, id, depth):
        steps = self.sequence([], depth)
        ids = [step["id"] for step in steps]
        body = {"inputs": {"type": "object", "properties": {"x": {"default": 3}}}, "steps": steps}
        body["outputs"] = {id: ref(f"steps.{id}.output", None) for id in ids}
        if self.chance(3):
            body["finally"] = [{"id": "tidy", "action": "lab:work"}]
        self.files[id] = body

    def sequence(self, visible, depth):
        steps = []
        for _ in range(self.draw(st.integers(1, 3))):
            steps.append(self.step([*visible, *(step["id"] for step in steps)], depth))
        return steps

    def graph(self, visible, depth):
        steps, ancestors = [], {}
        for _ in range(self.draw(st.integers(1, 4))):
            parents = [id for id in ancestors if self.chance(3)]
            seen = sorted({*parents, *(id for parent in parents for id in ancestors[parent])})
            steps.append(self.step([*visible, *seen], depth) | {"dependsOn": parents})
            ancestors[steps[-1]["id"]] = seen
        return {"steps": self.draw(st.permutations(steps)), "concurrency": self.draw(st.integers(1, 3))}

    def step(self, visible, depth):
        step = {"id": (id := f"s{next(self.ids)}")}
        kind = self.draw(st.sampled_from(["action", "parallel", "workflow", "branch"][: 4 if depth else 1]))
        if self.chance(5):
            step["when"] = self.condition(visible)
        if self.ender and self.chance(8):
            self.ender = False
            return step | (
                {"stop": {"reason": id}} if self.chance(2) else {"action": "lab:work", "with": {"fail": True}}
            )
        if kind == "parallel":
            return step | {"parallel": self.graph(visible, depth - 1)}
        if kind == "branch":
            sides = {side: self.sequence(visible, depth - 1) for side in ("then", "else")}
            return step | {"branch": {"condition": self.condition(visible), **sides}}
        value = self.value(visible)
        if self.chance(4):
            step["foreach"] = {
                "items": list(range(self.draw(st.integers(0, 3)))),
                "concurrency": self.draw(st.integers(1, 2)),
            }
            value = [value, ref("item")]
        if kind == "workflow":
            self.workflow(id, depth - 1)
            return step | {"workflow": f"{id}.json", "with": {"x": value}}
        step |= {"action": "lab:work", "with": {"value": value, "turns": self.draw(st.integers(0, 6))}}
        if "foreach" in step:
            # Earlier items take longer, so that they end out of order.
            step["foreach"]["items"] = [10 * item for item in reversed(step["foreach"]["items"])]
            step["with"]["turns"] = ref("item")
        if self.chance(5):
            step["with"]["fail"] = step["allowFailure"] = True
            step["retry"] = {"attempts": self.draw(st.integers(1, 3))}
        return step


@st.composite
def workflows(draw, ender=True):
    drawer = Drawer(draw, ender)
    drawer.workflow("main", 3)
    return drawer.files


class Ended(Exception):
    pass


class Model:
    def __init__(self, files):
        self.files, self.statuses, self.limits, self.calls = files, {}, {}, Counter()

    def value(self, template, names):
        if isinstance(template, list):
            return [self.value(item, names) for item in template]
        return (
            names.get(template["$ref"], template.get("default")) if isinstance(template, dict) else template
        )

    def holds(self, condition, names):
        return "all" in condition or ("left" in condition and names[condition["left"]["$ref"]] == "succeeded")

    def workflow(self, id, x, prefix):
        names, body = {"inputs.x": x}, self.files[id]
        self.steps(body["steps"], names, prefix)
        self.steps(body.get("finally", []), names, prefix)
        return {key: self.value(template, names) for key, template in body["outputs"].items()}

    def steps(self, steps, names, prefix):
        outputs = {}
        # Ids rise as steps are drawn, so this order puts parents first.
        for step in sorted(steps, key=lambda step: int(step["id"][1:]) if step["id"] != "tidy" else 0):
            id, status = step["id"], "succeeded"
            if not self.holds(step.get("when", {"all": []}), names):
                status = "skipped"
            elif step.get("allowFailure"):
                items = range(len(step["foreach"]["items"])) if "foreach" in step else None
                paths = [prefix + id] if items is None else [f"{prefix}{id}[{index}]" for index in items]
                self.calls.update(dict.fromkeys(paths, step["retry"]["attempts"]))
                self.statuses |= dict.fromkeys(paths, "failed")
                status = "failed" if paths else "succeeded"
                if items is not None:
                    outputs[id] = names[f"steps.{id}.output"] = [None for _ in items]
            else:
                outputs[id] = names[f"steps.{id}.output"] = self.step(step, names, prefix + id)
            names[f"steps.{id}.status"] = self.statuses[prefix + id] = status
        return outputs

    def step(self, step, names, path):
        if "foreach" in step:
            self.limits[path + "["] = step["foreach"]["concurrency"]
            items = {f"{path}[{index}]": item for index, item in enumerate(step["foreach"]["items"])}
            self.statuses |= dict.fromkeys(items, "succeeded")
            return [self.call(step, names | {"item": item}, at) for at, item in items.items()]
        if "parallel" in step:
            self.limits[path + "/"] = step["parallel"]["concurrency"]
            return self.steps(step["parallel"]["steps"], names, path + "/")
        if "branch" in step:
            side = "then" if self.holds(step["branch"]["condition"], names) else "else"
            return self.steps(step["branch"][side], names, path + "/")
        return self.call(step, names, path)

    def call(self, step, names, path):
        inputs = step.get("with", {})
        if "stop" in step or inputs.get("fail"):
            raise Ended("stopped" if "stop" in step else "failed", step["id"])
        if "workflow" in step:
            return self.workflow(step["id"], self.value(inputs["x"], names), path + "/")
        self.calls[path] += 1
        return {"value": self.value(inputs.get("value"), names)}


def install(lab, files):
    notes.clear()
    for old in (lab.root / "workflows").iterdir():
        old.unlink()
    for id, body in files.items():
        write_workflow(lab, body, id)


def assert_each_start_has_one_end(events):
    started = Counter(event["callPath"] for event in events if event["type"] == "step.started")
    assert started == Counter(event["callPath"] for event in events if event["type"] in CLOSING)
    assert set(started.values()) <= {1}
    assert [event["seq"] for event in events] == list(range(1, len(events) + 1))


def assert_every_finally_ran(files, events):
    started = [event for event in events if event["type"] == "workflow.started"]
    due = [
        f"{event.get('callPath', '')}/tidy".lstrip("/")
        for event in started
        if "finally" in files[event["workflow"]]
    ]
    ran = [
        event["callPath"]
        for event in events
        if event["type"] == "step.succeeded" and event["stepId"] == "tidy"
    ]
    assert sorted(ran) == sorted(due)


def assert_items_start_in_order(events):
    started = Counter()
    for event in events:
        if event["type"] == "step.started" and "index" in event:
            whole = event["callPath"].rpartition("[")[0]
            assert event["index"] == started[whole]
            started[whole] += 1


@settings(max_examples=80)
@given(files=workflows())
def test_engine_agrees_with_the_model_within_its_concurrency(lab, files):
    install(lab, files)
    result, model = lab.run("main"), Model(files)
    try:
        assert (result.output, statuses(result)) == (model.workflow("main", 3, ""), model.statuses)
        assert (result.status, Counter(notes.calls)) == ("succeeded", model.calls)
    except Ended as ended:
        cause = result.reason or result.error["callPath"].rpartition("/")[2]
        assert (result.status, cause) == ended.args
    for prefix, limit in model.limits.items():
        for running in notes.together:
            children = {
                re.split(r"[/\[]", path[len(prefix) :])[0] for path in running if path.startswith(prefix)
            }
            assert len(children) <= limit
    assert_each_start_has_one_end(lab.events(result))
    assert_every_finally_ran(files, lab.events(result))
    assert_items_start_in_order(lab.events(result))


@settings(max_examples=40)
@given(st.data())
def test_failure_or_stop_cancels_every_call_beside_it(lab, data):
    """The calls beside it would take a minute, and each lies some groups and sub-workflows deep."""
    files, ids = {}, (f"s{number}" for number in itertools.count())

    def wrapped(step):
        step, id = step | {"id": next(ids)}, next(ids)
        match data.draw(st.sampled_from(["bare", "bare", "parallel", "branch", "foreach"])):
            case "parallel":
                return wrapped({"parallel": {"steps": [step]}})
            case "branch":
                return wrapped({"branch": {"condition": {"all": []}, "then": [step]}})
            case "foreach":
                files[id] = {"steps": [step]}
                return wrapped({"workflow": f"{id}.json", "foreach": {"items": [1, 2], "concurrency": 2}})
        return step

    stops = data.draw(st.booleans())
    ender = wrapped(
        {"stop": {"reason": "enough"}} if stops else {"action": "lab:work", "with": {"fail": True}}
    )
    slow = [
        wrapped({"action": "lab:work", "with": {"seconds": 60}}) for _ in range(data.draw(st.integers(1, 2)))
    ]
    head_start = {"id": "wait", "action": "lab:work", "with": {"turns": 200}}
    steps = data.draw(st.permutations([*slow, head_start, ender | {"dependsOn": ["wait"]}]))
    install(lab, files | {"main": {"steps": [{"id": "all", "parallel": {"steps": steps}}]}})
    result = lab.wait(lambda app: asyncio.wait_for(app.run("main"), 20))
    assert (result.status, notes.running) == ("stopped" if stops else "failed", set())
    assert [statuses(result)[f"all/{step['id']}"] for step in slow] == ["cancelled"] * len(slow)


@settings(max_examples=80)
@given(st.data())
def test_what_passes_the_check_never_fails_on_the_order_of_a_reference(lab, data):
    ids = [f"s{number}" for number in range(5)]
    earlier_mostly = [st.sampled_from([None, None, *ids[:at], *ids[:at], *ids]) for at in range(5)]
    leaves = []
    for id, targets in zip(ids, earlier_mostly, strict=True):
        target = data.draw(targets)
        inputs = {
            "value": target and ref(f"steps.{target}.output.value"),
            "turns": data.draw(st.integers(0, 5)),
        }
        leaves.append({"id": id, "action": "lab:work", "with": inputs})
    start, end = sorted(data.draw(st.lists(st.integers(0, 5), min_size=2, max_size=2)))
    children = [
        leaf | {"dependsOn": [id for id in ids[start : start + at] if data.draw(st.booleans())]}
        for at, leaf in enumerate(leaves[start:end])
    ]
    install(
        lab,
        {"main": {"steps": [*leaves[:start], {"id": "g", "parallel": {"steps": children}}, *leaves[end:]]}},
    )
    try:
        assert lab.run("main").status == "succeeded"
    except Refused as refusal:
        assert all(
            re.search("has not finished|is inside|reads its sibling", problem.message)
            for problem in refusal.problems
        )


@settings(max_examples=60)
@given(files=workflows(), at=st.integers(1, 40))
def test_cancelling_at_any_point_leaves_nothing_running(lab, files, at):
    install(lab, files)

    async def cancel_at_event(app):
        before = asyncio.all_tasks()
        running = await app.start("main", on_event=lambda event: event["seq"] == at and running.cancel())
        result = await running.wait()
        await asyncio.sleep(0)
        return result, asyncio.all_tasks() - before

    result, tasks = lab.wait(cancel_at_event)
    assert (tasks, notes.running) == (set(), set())
    events = lab.events(result)
    assert_each_start_has_one_end(events)
    assert_every_finally_ran(files, events)
    if any(event["type"] == "step.cancelled" for event in events):
        assert result.status != "succeeded"
