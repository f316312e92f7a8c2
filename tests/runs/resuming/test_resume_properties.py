"""Generated workflows are broken, edited and resumed. Each ends as an uncut run would, or is refused."""

import copy
import itertools
import shutil
from collections import Counter

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from tests.support import notes
from tests.support.resuming import configure, cut_after, resume
from tests.support.workflows import ref, statuses, write_workflow

from fishtools import Refused

UNLESS_SUCCEEDED = {"left": ref("run.status"), "op": "ne", "right": "succeeded"}
# A refusal for one reason would hide a wrong reuse for another, so most examples keep to one theme.
ACTIONS = {
    "volatile": ("load", "load", "pay", "pay", "look"),
    "edits": ("pay", "pay", "look"),
    "finally": ("pay", "pay", "look"),
    "all": ("load", "pay", "look"),
}
FINAL_STEPS = [
    [],
    [{"id": "bye", "action": "ledger:look"}],
    [{"id": "back", "action": "ledger:refund", "when": UNLESS_SUCCEEDED}],
]


class Drawer:
    def __init__(self, draw, theme):
        self.theme = theme
        self.draw, self.ids, self.files, self.leaves = draw, itertools.count(), {}, []

    def pick(self, *choices):
        return self.draw(st.sampled_from(choices))

    def condition(self, visible):
        reading = [{"left": ref(f"steps.{id}.status"), "op": "eq", "right": "succeeded"} for id in visible]
        return self.pick({"all": []}, {"any": []}, *reading)

    def workflow(self, id, depth):
        steps = self.sequence([], depth, least=2)
        self.files[id] = {
            "inputs": {"type": "object", "properties": {"x": {"default": 3}}},
            "steps": steps,
            "finally": self.pick(*FINAL_STEPS[: 3 if self.theme in ("finally", "all") else 2]),
            "outputs": {step["id"]: ref(f"steps.{step['id']}.output", None) for step in steps},
        }

    def sequence(self, visible, depth, least=1):
        steps = []
        for _ in range(self.pick(least, least + 1)):
            steps.append(self.step([*visible, *(step["id"] for step in steps)], depth))
        return steps

    def graph(self, visible, depth):
        steps = []
        for _ in range(self.pick(2, 3)):
            parents = [step["id"] for step in steps if self.pick(False, True)]
            steps.append(self.step([*visible, *parents], depth) | {"dependsOn": parents})
        return {"steps": steps, "concurrency": self.pick(1, 3)}

    def step(self, visible, depth):
        step = {"id": (id := f"s{next(self.ids)}")}
        kind = self.pick(*ACTIONS[self.theme], *(("workflow", "parallel", "branch") if depth else ()))
        if self.pick(False, False, False, False, True):
            step["when"] = self.condition(visible)
        if kind == "parallel":
            return step | {"parallel": self.graph(visible, depth - 1)}
        if kind == "branch":
            sides = {side: self.sequence(visible, depth - 1) for side in ("then", "else")}
            return step | {"branch": {"condition": self.condition(visible), **sides}}
        value = self.pick(*(ref(f"steps.{id}.output", 2) for id in visible), ref("inputs.x"))
        if self.pick(False, False, True):
            step["foreach"] = {"items": self.pick([0, 1], [0, 1, 2], []), "concurrency": self.pick(1, 2)}
            value = [value, ref("item")]
        if kind == "workflow":
            self.workflow(id, depth - 1)
            return step | {"workflow": f"{id}.json", "with": {"x": value}}
        step |= {"action": f"ledger:{kind}", "with": {"value": value}}
        if kind == "pay" and self.pick(False, True):
            step["with"]["file"] = {"$file": "script.txt"}
        if kind == "look" and self.pick(False, False, True):
            step["with"]["fail"] = step["allowFailure"] = True
        self.leaves.append(step)
        return step


@st.composite
def projects(draw):
    drawer = Drawer(draw, draw(st.sampled_from(["volatile", *ACTIONS])))
    drawer.workflow("main", 2)
    drawer.files["main"]["steps"].append({"id": "all", "action": "ledger:loaded"})
    return drawer.files, drawer.leaves if drawer.theme in ("edits", "all") else []


def paid():
    return notes.shared.setdefault("paid", [])


def ending(result, *, last_only):
    """All that a run has brought about. With `last_only`, a call that was asked to repeat counts once."""

    def entries(made):
        return sorted({entry[0]: entry for entry in made}.values() if last_only else made, key=repr)

    loaded = next(step["output"]["value"] for step in result.record["steps"] if step["callPath"] == "all")
    return result.status, result.output, statuses(result), entries(loaded), entries(paid())


def uncut(fst):
    """How a new run of the present files ends in an empty world, and the calls that it makes."""
    fst.close()
    notes.clear()
    result = fst.run("main")
    calls = fst.events(result, "step.succeeded")
    return ending(result, last_only=False), [call["callPath"] for call in calls if "action" in call]


class Story:
    """One run, and those that resume it. `leaves` are the steps that may be edited."""

    def __init__(self, fst, files, leaves, data):
        self.fst, self.files, self.leaves, self.draw = fst, files, leaves, data.draw
        # What had been paid at each event of the last run, to go back to if it is killed there.
        self.moments = []
        self.last_only = False

    def write(self):
        for id, body in self.files.items():
            write_workflow(self.fst, body, id)

    def watch(self, event):
        self.moments[event["seq"] - 1 :] = [copy.deepcopy(paid())]

    def kill(self, result):
        copied = self.fst.events(result)[0].get("copiedEvents", 0)
        at = self.draw(st.sampled_from(range(len(self.moments) - 1, copied + 1, -1)))
        cut_after(result, at)
        paid()[:] = self.moments[at - 1]
        self.fst.close()

    def edit(self, turn):
        what = self.leaves and self.draw(st.sampled_from(["step", "step", "file", "setting", None]))
        if what == "step":
            self.draw(st.sampled_from(self.leaves))["with"]["value"] = f"edit {turn}"
            self.write()
        elif what == "file":
            self.fst.write("workflows/script.txt", f"edit {turn}")
        elif what == "setting":
            configure(self.fst, bank=f"bank {turn}")
        return what

    def resume(self, old, edited):
        """Go on, if need be by the way that does the doubtful steps again."""
        ran = {event.get("action") for event in self.fst.events(old, "step.started")}
        try:
            return resume(self.fst, old, on_event=self.watch)
        except Refused as refusal:
            assert edited or ran & {"ledger:refund", "ledger:load"}, refusal
            redo, _ = refusal.as_json()["ways"]
        self.last_only = True
        return resume(self.fst, old, start_at=redo["from"], on_event=self.watch)


# Shrinking a story would outlast the test's time limit.
@settings(max_examples=80, phases=[Phase.generate])
@given(project=projects(), data=st.data())
def test_resumed_run_ends_like_an_uncut_one_or_is_refused_with_a_way_on(ledger, project, data):
    for folder in ("workflows", ".fishtools/runs"):
        shutil.rmtree(ledger.root / folder, ignore_errors=True)
    story = Story(ledger, *project, data)
    story.write()
    ledger.write("workflows/script.txt", "as it was")
    configure(ledger)
    calls = [path for path in uncut(ledger)[1] if not path.endswith("bye")]
    ledger.close()
    notes.clear()
    old, edited = None, None
    for turn in range(data.draw(st.sampled_from([2, 1, 3])), -1, -1):
        killed = turn and data.draw(st.sampled_from([False, False, True]))
        notes.failures.clear()
        if turn and not killed:
            notes.failures |= {data.draw(st.sampled_from(calls[::-1])): 1, "all": 1}
        if old is None:
            result = ledger.wait(lambda app: app.run("main", on_event=story.watch))
        else:
            result = story.resume(old, edited)
            with pytest.raises(Refused, match=f"already resumed as {result.run_id}"):
                resume(ledger, old)
        events = ledger.events(result)
        opened = Counter(event["callPath"] for event in events if event["type"] == "step.started")
        assert opened == Counter(it["callPath"] for it in events if "stepId" in it and "durationMs" in it)
        assert set(opened.values()) <= {1}
        if killed:
            story.kill(result)
        elif result.status == "succeeded":
            break
        elif data.draw(st.booleans()):
            ledger.close()
        old, edited = result, story.edit(turn)
    assert ending(result, last_only=story.last_only) == uncut(ledger)[0]
