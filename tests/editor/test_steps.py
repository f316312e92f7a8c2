import json

import pytest

from fishtools.errors import Refused
from fishtools.records.history import read_events


def two_steps(bench):
    draft = bench.new()
    draft.add("std:set")
    draft.do("set", "set", "with", "value", text="hello")
    draft.add("std:print")
    draft.pick("print", ("with", "message"), "steps.set.output.value")
    return draft


def test_a_workflow_built_by_picking_is_tidy_yaml_and_runs(bench):
    draft = two_steps(bench)
    draft.pick("set", ("with", "value"), "Ask for it at the start")
    draft.pick("", ("outputs",), "Add an output…", "said")
    draft.pick("", ("outputs", "said"), "steps.set.output.value")
    assert draft.view()["problems"] == []
    draft.save()
    assert (bench.root / "workflows/demo.yaml").read_text() == (
        "schemaVersion: 2\nid: demo\n"
        "inputs:\n  value:\n    description: Any JSON value.\n    default: hello\n"
        "steps:\n"
        "  - id: set\n    std:set: { $ref: inputs.value }\n"
        "  - id: print\n    std:print: { $ref: steps.set.output.value }\n"
        "outputs:\n  said: { $ref: steps.set.output.value }\n"
    )
    assert bench.run("demo").output == {"said": "hello"}


@pytest.mark.parametrize("edit", [{"op": "remove_step"}, {"op": "move_step", "direction": "down"}])
def test_losing_a_source_marks_the_field_and_blocks_the_run(bench, edit):
    draft = two_steps(bench)
    draft.do(step="set", **edit)
    field = draft.field("print", "with", "message")
    assert field["text"] == "steps.set.output.value"
    assert '"set"' in field["problems"][0]
    assert [row["key"] for row in draft.view()["rows"] if row["problems"]] == ["print"]
    draft.save()
    with pytest.raises(Refused, match='"set"'):
        bench.inputs("demo")
    draft.do("undo")
    assert draft.view()["problems"] == []


def test_a_new_step_never_takes_the_id_that_a_broken_field_reads(bench):
    draft = two_steps(bench)
    draft.do("remove_step", "set")
    assert draft.add("std:set", after="/steps") == "set2"
    assert draft.field("print", "with", "message")["problems"]


def test_references_follow_a_renamed_step_into_groups_and_text(bench):
    draft = two_steps(bench)
    draft.do("wrap_step", "set", kind="parallel")
    draft.add("std:sleep", into="parallel")
    draft.do("set", "sleep", "with", "seconds", text="0")
    draft.pick("sleep", ("dependsOn",), "set")
    draft.do("set", "print", "with", "message", format="{{steps.set}} {steps.parallel.output.set.value}")
    assert draft.do("set", "set", "id", text="名字")["step"] == "名字"
    assert (
        draft.field("print", "with", "message")["text"] == "{{steps.set}} {steps.parallel.output.名字.value}"
    )
    assert draft.view()["problems"] == []


def test_moving_down_and_up_passes_through_every_list(bench):
    draft = bench.new()
    step = draft.add("std:set")
    draft.add(kind="branch")
    parents = []
    for direction in ["down"] * 5 + ["up"] * 5:
        draft.do("move_step", step, direction=direction)
        parents.append(dict(draft.order())[step])
    assert parents == [
        *("branch/then", "branch/else", "/steps", "/finally", "/finally"),
        *("/steps", "branch/else", "branch/then", "/steps", "/steps"),
    ]
    assert draft.order()[0] == ("set", "/steps")


def test_a_group_cannot_go_inside_itself(bench):
    draft = bench.new()
    draft.add(kind="parallel")
    with pytest.raises(Refused, match="into itself"):
        draft.do("move_step", "parallel", into="parallel/steps")


def test_every_kind_of_step_and_option_can_be_built_and_run(bench):
    inner = bench.new("inner")
    inner.add("std:set")
    inner.pick("set", ("with", "value"), "Ask for it at the start")
    inner.do("add", "", "outputs", name="got")
    inner.pick("", ("outputs", "got"), "steps.set.output.value")
    inner.save()
    draft = bench.new()
    draft.add(workflow="inner")
    draft.pick("inner", ("foreach",), "Fill in its fields")
    draft.do("set", "inner", "foreach", "items", text="[3, 4]")
    draft.pick("inner", ("with", "value"), "item")
    draft.pick("inner", ("retry",), "Fill in its fields")
    draft.do("set", "inner", "timeout", text="30s")
    draft.add(kind="branch")
    draft.pick("branch", ("branch", "condition"), "steps.inner.output.0.got")
    draft.pick("branch", ("branch", "condition", "op"), "is")
    draft.do("set", "branch", "branch", "condition", "right", text="3")
    draft.add(kind="stop", into="branch/then")
    draft.add("std:fail", into="/finally")
    draft.do("set", "fail", "with", "message", text="no")
    draft.pick("fail", ("allowFailure",), "true")
    draft.pick("fail", ("secret",), "true")
    assert draft.view()["problems"] == []
    draft.save()
    result = bench.run("demo")
    assert (result.status, result.reason) == ("stopped", "Nothing more to do")
    assert [event["stepId"] for event in read_events(result.run_dir) if event.get("secret")] == ["fail"]


def test_steps_without_a_usable_id_can_still_be_fixed(bench):
    bench.write("w.yaml", "schemaVersion: 1\nid: w\nsteps:\n  - stop: {reason: x}\n    wehn: 1\n")
    draft = bench.open("w")
    [(key, _)] = draft.order()
    assert "Did you mean" in draft.field(key, "wehn")["problems"][0]
    draft.do("unset", key, "wehn")
    draft.do("set", key, "id", text="end")
    assert draft.view()["problems"] == []


def test_undo_and_redo_also_pass_a_save(bench):
    draft = two_steps(bench)
    assert not draft.save()["dirty"]
    assert draft.do("undo")["dirty"]
    assert not draft.do("redo")["dirty"]


@pytest.mark.parametrize(
    ("operation", "cause"),
    [
        ([], "must be a mapping"),
        ({"op": "explode"}, "not an operation"),
        ({"op": "add_step"}, "exactly one of"),
        ({"op": "add_step", "action": "std:prnt"}, "std:print"),
        ({"op": "add_step", "workflow": "../../etc/passwd"}, "no workflow"),
        ({"op": "add_step", "kind": ["stop"]}, "must be one of"),
        ({"op": "add_step", "kind": "stop", "into": "set"}, "holds no steps"),
        ({"op": "remove_step", "step": "/steps"}, "not a step"),
        ({"op": "set", "step": "set", "path": "with", "text": "x"}, "must be a list"),
        ({"op": "set", "step": "set", "path": ["action"], "text": "x"}, "no field"),
        ({"op": "set", "step": "set", "path": ["id"], "text": "print"}, "Another step"),
        ({"op": "set", "step": "set", "path": ["timeout"], "text": "soon"}, "not a duration"),
        ({"op": "set", "step": "set", "path": ["retry", "attempts"], "text": "0"}, "bigger than"),
        ({"op": "set", "step": "set", "path": ["with", "value"], "file": "../../x"}, "inside the workflow"),
        ({"op": "set", "step": "set", "path": ["with", "value"], "value": float("nan")}, "JSON"),
        (
            {"op": "set", "step": "set", "path": ["with", "value"], "value": json.loads("[" * 99 + "]" * 99)},
            "limit",
        ),
        ({"op": "ask", "step": "set", "path": ["title"]}, "cannot be bound"),
    ],
)
def test_a_bad_operation_names_its_cause_and_changes_nothing(bench, operation, cause):
    draft = two_steps(bench)
    before = draft.view()
    with pytest.raises(Refused, match=cause):
        bench.editor.apply(draft.id, operation)
    assert draft.view() == before
