import json
import os
import shutil

import pytest

from fishtools.errors import Refused

SHAPES = """
    schemaVersion: 1
    id: shapes
    steps:
      - id: choose
        branch:
          condition: {left: 1, op: eq, right: 1}
          then: [{id: taken, action: std:print, with: {message: "\\e[31mRed"}}]
          else:
            - id: group
              parallel: {steps: [{id: inner, action: std:set, with: {value: 1}}]}
      - {id: each, workflow: ./called.yaml, foreach: {items: [a, b]}}
      - {id: flaky, workflow: ./failing.yaml, retry: {attempts: 2}}
      - {id: unreached, action: std:set, with: {value: 1}}
    finally:
      - {id: tidy, action: std:set, with: {value: {$ref: run.status}}}
"""


@pytest.fixture
def shapes(fst):
    one_step = "schemaVersion: 1\nid: {}\nsteps:\n  - {{id: only, action: {}, with: {{message: Said}}}}\n"
    fst.write("workflows/called.yaml", one_step.format("called", "std:print"))
    fst.write("workflows/failing.yaml", one_step.format("failing", "std:fail"))
    fst.write("workflows/shapes.yaml", SHAPES)
    for path in (fst.root / "workflows").iterdir():
        os.utime(path, (1, 1))
    return fst.run("shapes")


def collect(fst, method, *arguments):
    async def all_of(app):
        return [batch async for batch in getattr(app.watching, method)(*arguments)]

    return fst.wait(all_of)


def ask(fst, method, *arguments):
    async def answer(app):
        return getattr(app.watching, method)(*arguments)

    return fst.wait(answer)


def drawn(batches):
    rows = {}
    for batch in batches:
        emptied = tuple(f"{parent}/" for parent in batch["emptied"])
        rows = {path: row for path, row in rows.items() if not path.startswith(emptied)}
        rows |= {row["callPath"]: row for row in batch["steps"]}
    return rows


def test_every_step_has_its_state_in_its_place(fst, shapes):
    rows = drawn(collect(fst, "progress", shapes.run_id))
    assert {path: (row["parent"], row["status"]) for path, row in rows.items()} == {
        "choose": ("", "succeeded"),
        "choose/taken": ("choose", "succeeded"),
        "choose/group": ("choose", "skipped"),
        "choose/group/inner": ("choose/group", "skipped"),
        "each": ("", "succeeded"),
        "each[0]": ("each", "succeeded"),
        "each[0]/only": ("each[0]", "succeeded"),
        "each[1]": ("each", "succeeded"),
        "each[1]/only": ("each[1]", "succeeded"),
        "flaky": ("", "failed"),
        "flaky/only": ("flaky", "failed"),
        "unreached": ("", "pending"),
        "tidy": ("", "succeeded"),
    }
    assert [path for path, row in rows.items() if not row["parent"]] == [
        "choose",
        "each",
        "flaky",
        "unreached",
        "tidy",
    ]
    assert (rows["flaky"]["attempt"], rows["tidy"]["side"]) == (2, "finally")


def test_each_item_of_a_group_has_the_groups_steps_as_its_rows(fst):
    fst.write(
        "workflows/loop.yaml",
        """
        steps:
          - id: each
            foreach: {items: [a, b]}
            steps:
              - {id: first, std:set: {value: 1}}
              - {id: check, when: 'item == "b"', std:fail: Not b}
              - {id: last, std:set: {value: 2}}
        """,
    )
    os.utime(fst.root / "workflows/loop.yaml", (1, 1))
    rows = drawn(collect(fst, "progress", fst.run("loop").run_id))
    assert [(path, row["parent"], row["status"]) for path, row in rows.items()] == [
        ("each", "", "failed"),
        ("each[0]", "each", "succeeded"),
        ("each[0]/first", "each[0]", "succeeded"),
        ("each[0]/check", "each[0]", "skipped"),
        ("each[0]/last", "each[0]", "succeeded"),
        ("each[1]", "each", "failed"),
        ("each[1]/first", "each[1]", "succeeded"),
        ("each[1]/check", "each[1]", "failed"),
        ("each[1]/last", "each[1]", "pending"),
    ]
    assert (rows["each"]["kind"], rows["each"]["items"]) == ("foreach", 2)


def test_log_tells_each_failure_once_and_has_no_control_codes(fst, shapes):
    logs = [line[1:] for batch in collect(fst, "progress", shapes.run_id) for line in batch["logs"]]
    assert logs == [
        ["choose/taken", "print", "Red"],
        ["each[0]/only", "print", "Said"],
        ["each[1]/only", "print", "Said"],
        ["flaky/only", "error", "Said"],
        ["flaky", "warning", "Attempt 1 of 2 failed: Said"],
        ["flaky/only", "error", "Said"],
    ]


def test_reader_can_join_at_any_seq(fst, shapes, monkeypatch):
    lines = (shapes.run_dir / "events.jsonl").read_bytes().splitlines()
    whole = drawn(collect(fst, "progress", shapes.run_id))
    monkeypatch.setattr("fishtools.watch.tail._BATCH_BYTES", 700)
    for after in range(len(lines) + 1):
        batches = collect(fst, "events", shapes.run_id, after)
        numbered = [pair for first, batch in batches for pair in enumerate(batch, first)]
        assert numbered == [(json.loads(line)["seq"], line) for line in lines[after:]]
    for count, batch in enumerate(batches := collect(fst, "progress", shapes.run_id), 1):
        rejoined = batches[:count] + collect(fst, "progress", shapes.run_id, batch["seq"])
        assert drawn(rejoined) == whole
        assert [line for part in rejoined for line in part["logs"]] == [
            line for part in batches for line in part["logs"]
        ]


def test_steps_reused_inside_an_unfinished_sub_workflow_stay_finished(fst):
    fst.write(
        "workflows/inner.yaml",
        """
        schemaVersion: 1
        id: inner
        steps:
          - id: dag
            parallel:
              steps:
                - {id: slow, action: std:sleep, with: {seconds: 0.05}}
                - {id: quick, action: std:set, with: {value: 1}}
                - {id: last, action: std:set, with: {value: 1}, dependsOn: [slow, quick]}
          - {id: break, action: std:fail, with: {message: Broken}}
        """,
    )
    os.utime(fst.root / "workflows" / "inner.yaml", (1, 1))
    outer = "schemaVersion: 1\nid: outer\nsteps:\n  - {id: sub, workflow: ./inner.yaml}\n"
    os.utime(fst.write("workflows/outer.yaml", outer), (1, 1))
    first = fst.run("outer")
    rows = drawn(collect(fst, "progress", fst.wait(lambda app: app.resume(first.run_id)).run_id))
    assert {path: row["status"] for path, row in rows.items() if not row["reused"]} == {
        "sub": "failed",
        "sub/break": "failed",
    }
    assert {row["status"] for row in rows.values() if row["reused"]} == {"succeeded"}
    assert {path for path, row in rows.items() if row.get("critical")} == {"sub/dag/slow", "sub/dag/last"}


def test_workflow_edited_since_adds_no_steps_to_an_old_run(fst, shapes):
    fst.write(
        "workflows/called.yaml", "schemaVersion: 1\nid: called\nsteps:\n  - {id: new, stop: {reason: x}}\n"
    )
    rows = drawn(collect(fst, "progress", shapes.run_id))
    assert rows.keys() == {step["callPath"] for step in shapes.record["steps"]}


def test_live_run_keeps_its_own_plan_through_an_edit_and_can_be_stopped(fst):
    text = "schemaVersion: 1\nid: w\nsteps:\n  - {id: nap, action: std:sleep, with: {seconds: 600}}\n"
    fst.write("workflows/w.yaml", text + "  - {id: next, stop: {reason: x}}\n")

    async def watch(app):
        run, seen = await app.start("w"), []
        fst.write("workflows/w.yaml", text)
        async for batch in app.watching.progress(run.id):
            seen.append(batch)
            if any(row["status"] == "running" for row in batch["steps"]):
                assert app.watching.summary(run.id)["stoppable"]
                app.watching.stop(run.id)
        return seen

    assert {path: row["status"] for path, row in drawn(fst.wait(watch)).items()} == {
        "nap": "cancelled",
        "next": "pending",
    }
    with pytest.raises(Refused, match="has ended already"):
        ask(fst, "stop", "last")


def test_interrupted_run_ends_before_its_cut_line(fst, shapes):
    events = shapes.run_dir / "events.jsonl"
    lines = events.read_bytes().splitlines(keepends=True)
    events.write_bytes(b"".join(lines[:3]) + lines[3][:20])
    (shapes.run_dir / "result.json").unlink()
    assert [len(batch) for _, batch in collect(fst, "events", shapes.run_id)] == [3]
    assert ask(fst, "summary", shapes.run_id)["status"] == "interrupted"


def test_damaged_record_is_refused(fst, shapes):
    with open(shapes.run_dir / "events.jsonl", "ab") as events:
        events.write(b"not JSON\n")
    with pytest.raises(Refused, match="not an event"):
        collect(fst, "progress", shapes.run_id)


def test_values_are_those_of_the_step_or_of_the_run(fst, shapes):
    tidy, run = (ask(fst, "values", shapes.run_id, step) for step in ("tidy", ""))
    assert (tidy["input"], tidy["output"], tidy["prints"]) == ({"value": "failed"}, {"value": "failed"}, [])
    assert (run["status"], run["error"]["callPath"], len(run["prints"])) == ("failed", "flaky/only", 3)
    shown = ask(fst, "presentation", shapes.run_id, "flaky/only")
    assert ([error["message"] for error in shown["errors"]], shown["input"]["kind"]) == (["Said"], "fields")
    with pytest.raises(Refused, match="has not started"):
        ask(fst, "values", shapes.run_id, "unreached")


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("../outside.txt", "outside the project"),
        ("link.txt", "outside the project"),
        ("//share/file.txt", "outside the project"),
        (".env", "settings or secrets"),
        ("fishtools.yaml", "settings or secrets"),
        ("workflows", "is a folder"),
        ("odd\ud800", "cannot be a file's name" if os.name == "posix" else "does not exist"),
        ("gone.txt", "does not exist now"),
    ],
)
def test_result_that_names_a_file_does_not_make_it_readable(fst, name, cause):
    (fst.root / "link.txt").symlink_to(fst.write("../outside.txt", "private"))
    fst.write(".env", "private")
    run_id = fst.call("std:set", {"value": name}).run_id
    with pytest.raises(Refused, match=cause):
        ask(fst, "file", run_id, name)


def test_file_of_the_project_is_read_only_if_the_run_names_it(fst):
    report = fst.write("out/report.md", "# Title\n")
    fst.write("out/other.md", "private")
    result = fst.call("std:set", {"value": str(report)})
    shutil.copy(report, result.run_dir / "own.md")
    for path in (report, result.run_dir / "own.md"):
        assert ask(fst, "file_view", result.run_id, str(path))["view"]["blocks"][0]["kind"] == "heading"
    with pytest.raises(Refused, match="is not a result of this run"):
        ask(fst, "file", result.run_id, str(report.with_name("other.md")))
