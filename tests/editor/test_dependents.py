"""What uses a workflow, and its runs, when it is changed, renamed or deleted."""

import pytest

from fishtools.errors import Refused
from fishtools.records.run_summary import workflow_of
from fishtools.records.selecting import selected

JOB = "inputs:\n  n: {type: integer, default: 1}\nsteps:\n  - std:print: hi\n"
CALLER = "steps:\n  - id: call\n    workflow: ./job.yaml\n    with: {n: 2}\n"
TRIGGERS = """\
formatVersion: 1
plugins:
  triggers:
    config:
      triggers:
        nightly:
          workflow: job  # by id
          cron: 30 2 1 1 *
        by-file:
          workflow: workflows/job.yaml
          cron: 30 2 1 1 *
        next:
          workflow: other
          after: job
"""
FLAKY = """\
steps:
  - id: first
    run: echo first >> done
  - id: second
    run: echo second >> done
  - id: gate
    run: test -e open
finally:
  - id: tidy
    run: echo tidy >> done
"""


def notices(draft):
    return [notice["message"] for notice in draft.view()["notices"]]


@pytest.fixture
def triggered(bench):
    bench.write("job.yaml", JOB)
    bench.write("other.yaml", JOB)
    (file := bench.root / "fishtools.yaml").write_text(TRIGGERS)
    return file


@pytest.mark.parametrize("by_form", [False, True])
def test_triggers_follow_a_new_id(bench, triggered, by_form):
    expected = TRIGGERS.replace(": job", ": task")
    if by_form:
        draft = bench.open("job")
        draft.do("set", "", "id", text="task")
        draft.save()
    else:
        bench.editor.rename("job", "task")
        expected = expected.replace("job.yaml", "task.yaml")
    assert triggered.read_text() == expected
    assert sorted(bench.app.check_all()) == ["other", "task"]


def test_a_workflow_in_use_is_not_deleted_and_each_use_is_named(bench, triggered):
    bench.new("draft").add(workflow="job")
    with pytest.raises(Refused) as refused:
        bench.editor.delete("job")
    for use in ("unsaved changes of draft", "nightly.workflow", "by-file.workflow", "next.after"):
        assert use in str(refused.value)
    assert (bench.root / "workflows/job.yaml").exists()


def test_a_rename_leaves_the_file_that_an_unsaved_draft_calls(bench):
    bench.write("job.yaml", JOB)
    (caller := bench.new()).add(workflow="job")
    assert bench.editor.rename("job", "task")["name"] == "workflows/job.yaml"
    assert caller.view()["problems"] == []


def test_a_change_of_inputs_names_the_callers_that_it_breaks_and_marks_them_once_saved(bench):
    bench.write("job.yaml", JOB)
    bench.write("caller.yaml", CALLER)
    draft = bench.open("job")
    draft.do("set", "", "inputs", "properties", "n", "description", text="How many")
    assert notices(draft) == []
    draft.do("rename", "", "inputs", "properties", "n", name="count")
    assert bench.editor.faults() == {}
    draft.save()
    [told] = notices(draft)
    assert told.startswith("This change breaks caller,")
    assert list(bench.editor.faults()) == ["workflows/caller.yaml"]


def test_a_draft_has_the_problem_of_a_name_that_the_settings_lack_as_a_run_would(bench):
    source = "import attrs\nfrom typing import Annotated\nfrom fishtools_sdk import Plugin, Schema\n"
    source += "@attrs.frozen\nclass Settings:\n    rooms: dict[str, str] = attrs.Factory(dict)\n"
    source += 'plugin = Plugin("chat", version="1.0.0", config=Settings)\n@plugin.action\n'
    source += 'def say(room: Annotated[str, Schema({"x-namesEntryOf": "rooms"})]) -> None:\n    """Say."""\n'
    (bench.root / "chat.py").write_text(source)
    bench.wait(bench.app.add_plugin("chat.py"))
    draft = bench.new()
    draft.do("set", draft.add("chat:say"), "with", "room", text="ops")
    assert "not among the rooms" in draft.field("say", "with", "room")["problems"][0]


def test_a_new_required_input_names_the_triggers(bench, triggered):
    draft = bench.open("other")
    draft.do("add", "", "inputs", "properties", name="host")
    assert notices(draft) == [
        "The inputs have changed. See that they still suit the setting triggers.triggers.next."
    ]


def test_unsaved_changes_of_a_called_workflow_are_told_to_its_callers_and_their_runs(bench):
    bench.write("job.yaml", JOB)
    bench.write("caller.yaml", CALLER)
    bench.write("top.yaml", "steps:\n  - workflow: ./caller.yaml\n")
    (job := bench.open("job")).add("std:sleep")
    told = ["workflows/job.yaml has unsaved changes. Its saved file is used instead."]
    assert notices(bench.open("top")) == notices(bench.inputs("top")) == notices(bench.inputs("job")) == told
    job.do("undo")
    assert notices(bench.open("top")) == []


def test_a_renamed_workflow_keeps_its_runs_and_resumes_them(bench):
    bench.write("job.yaml", FLAKY)
    failed = bench.run("job")
    bench.editor.rename("job", "task")
    bench.editor.rename("task", "chore")
    bench.new("job")
    [run] = selected(bench.app.runs(), ["chore"], [], None, list)
    assert (run["workflow"], workflow_of(run)) == ("job", "chore")
    assert bench.app.watching.summary(run["runId"])["file"] == "workflows/chore.yaml"
    (bench.root / "open").touch()
    with pytest.raises(Refused, match='the finally step "tidy"'):
        bench.wait(bench.app.resume(failed.run_id))
    assert bench.wait(bench.app.resume(failed.run_id, keep=True)).status == "succeeded"
    assert (bench.root / "done").read_text().split() == ["first", "second", "tidy", "tidy"]
    assert bench.app.diff()["before"]["runId"] == failed.run_id


def test_a_resume_after_a_rename_still_notices_steps_that_changed_places(bench):
    bench.write("job.yaml", FLAKY.partition("finally")[0])
    failed = bench.run("job")
    bench.editor.rename("job", "task")
    draft = bench.open("task")
    draft.do("move_step", "second", direction="up")
    draft.save()
    with pytest.raises(Refused, match="second"):
        bench.wait(bench.app.resume(failed.run_id))


@pytest.mark.parametrize("deleted_by_hand", [False, True])
def test_a_new_workflow_has_none_of_the_runs_of_an_earlier_one_with_its_id(bench, deleted_by_hand):
    file = bench.write("job.yaml", FLAKY)
    old = bench.run("job")
    if deleted_by_hand:
        file.unlink()
        bench.new("job")
    else:
        bench.editor.delete("job")
    bench.write("job.yaml", JOB)
    new = bench.run("job")
    assert [run["runId"] for run in selected(bench.app.runs(), ["job"], [], None, list)] == [new.run_id]
    with pytest.raises(Refused, match="has been deleted"):
        bench.wait(bench.app.resume(old.run_id))


def test_a_deleted_workflow_that_is_restored_has_its_runs_again_and_keeps_them_when_edited(bench):
    file = bench.write("job.yaml", text := FLAKY.partition("finally")[0])
    failed = bench.run("job")
    bench.editor.delete("job")
    assert list(map(workflow_of, bench.app.runs())) == [None]
    file.write_text(text)
    assert list(map(workflow_of, bench.app.runs())) == ["job"]
    file.write_text(text + "# Mended\n")
    (bench.root / "open").touch()
    assert bench.wait(bench.app.resume(failed.run_id)).status == "succeeded"


def test_a_new_workflow_with_the_very_text_of_a_deleted_one_has_none_of_its_runs(bench):
    bench.write("model.yaml", FLAKY)
    bench.editor.duplicate("model", "job")
    bench.run("job")
    bench.editor.delete("job")
    bench.editor.duplicate("model", "job")
    assert list(map(workflow_of, bench.app.runs())) == [None]
