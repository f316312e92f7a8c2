"""A fault of fst's own fails the run, and its clean-up goes on. The faults here are put into the engine."""

import pytest
from tests.support.workflows import run, statuses

from fishtools.workflow.engine.engine import Engine
from fishtools.workflow.language.options.when import When


@pytest.fixture(autouse=True)
def faults(monkeypatch):
    call_action = Engine.call_action

    async def call_or_fault(engine, name, inputs, id, cancel):
        if inputs.get("value") == "fault":
            raise OSError("injected")
        return await call_action(engine, name, inputs, id, cancel)

    async def fault(option, call, proceed):
        raise OSError("injected")

    monkeypatch.setattr(Engine, "call_action", call_or_fault)
    monkeypatch.setattr(When, "around_step", fault)


def done(id, undone_by="fine"):
    return {"id": id, "std:set": 1, "undo": [{"id": f"un{id}", "std:set": undone_by}]}


def ends(result):
    return {path.rpartition("/")[2]: status for path, status in statuses(result).items()}


@pytest.mark.parametrize(
    "faulty", [{"std:set": "fault", "allowFailure": True}, {"std:set": 1, "when": {"all": []}}]
)
def test_fault_inside_an_item_undoes_the_item_and_the_workflow_and_closes_every_step(fst, faulty):
    loop = {"id": "loop", "foreach": [1, 2], "steps": [done("inner"), faulty]}
    result = run(fst, {"steps": [done("outer"), loop], "finally": [{"id": "bye", "std:set": 1}]})
    assert (result.status, result.record["otherErrors"]) == ("failed", [])
    assert "injected" in result.error["message"]
    assert [ends(result)[id] for id in ("uninner", "unouter", "bye")] == ["succeeded"] * 3
    assert "running" not in ends(result).values()
    assert "loop[1]" not in ends(result)


def test_fault_inside_an_undo_leaves_the_older_ones_to_run(fst):
    result = run(fst, {"steps": [done("old"), done("new", "fault"), {"std:read_file": "absent"}]})
    assert result.error["action"] == "std:read_file"
    assert ["injected" in error["message"] for error in result.record["otherErrors"]] == [True]
    assert (ends(result)["unnew"], ends(result)["unold"]) == ("failed", "succeeded")
