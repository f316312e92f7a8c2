import errno
import json
import os
import stat
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from tests.support import notes
from tests.support.services import until
from tests.support.workflows import run, write_workflow

from fishtools.events import CallId, Logged, RunEnded, RunError, RunOrigin, RunStarted, StepEnded, StepStarted
from fishtools.records.markdown import RunMarkdown
from fishtools.records.progress import Progress

hostile = st.lists(
    st.sampled_from(["`", "```", "````", "~~~", "\n", "\r", " ", "# X", "<X>", "[X](u)", "\x1b[1m", "\x00"])
).map("".join)


def test_page_has_the_traceback_of_a_crash_but_not_of_a_failure_that_an_action_explains(fst):
    source = """
        from typing import Annotated, AsyncIterator
        from fishtools_sdk import ActionError, Inject, Plugin
        plugin = Plugin("p")

        @plugin.action
        def fail(how: str) -> None:
            if how == "crash":
                {}["missing"]
            raise ActionError("The disk is full") from (OSError() if how == "cause" else None)

        @plugin.provides("p.broken")
        async def broken() -> AsyncIterator[None]:
            yield {}["missing"]

        @plugin.action
        def use(broken: Annotated[None, Inject("p.broken")]) -> None: ...
    """
    fst.add(fst.write("p.py", source))
    results = [
        fst.call("p:use"),
        *(fst.call("p:fail", {"how": how}) for how in ("crash", "cause", "explain")),
    ]
    assert all("p.py" in result.error["traceback"] for result in results)
    assert ["p.py" in (result.run_dir / "run.md").read_text() for result in results] == [
        True,
        True,
        False,
        False,
    ]


def test_record_has_the_three_files_and_their_fields(lab):
    write_workflow(lab, "steps: [{ id: say, action: std:print, with: { message: hi } }]", "inner")
    result = run(lab, "steps: [{ id: sub, workflow: inner.yaml }]")
    events = lab.events(result)
    assert [event["type"] for event in events] == [
        *("run.started", "workflow.started", "step.started", "workflow.started", "step.started", "log"),
        *("step.succeeded", "workflow.succeeded", "step.succeeded", "workflow.succeeded", "run.succeeded"),
    ]
    assert all(list(event)[:5] == ["seq", "time", "level", "type", "runId"] for event in events)
    assert events[0].items() >= {"inputs": {}, "startDir": str(lab.root), "formatVersion": 1}.items()
    about = {"callPath": "sub/say", "stepId": "say", "action": "std:print"}
    assert events[4].items() >= about.items() and events[4]["input"]["message"] == "hi"
    assert events[5].items() >= (about | {"message": "hi", "audience": "user"}).items()
    assert json.loads((result.run_dir / "result.json").read_bytes()) == result.record
    assert sorted(os.listdir(result.run_dir)) == ["events.jsonl", "result.json", "run.md"]
    assert stat.S_IMODE(result.run_dir.stat().st_mode) == 0o700
    assert (lab.root / ".fishtools/.gitignore").read_text() == "*\n"


def test_record_can_be_read_while_the_run_goes_on(lab):
    write_workflow(
        lab, "steps: [{ id: done, action: lab:work }, { id: slow, action: lab:work, with: { seconds: 60 } }]"
    )

    async def peek(app):
        running = await app.start("main")
        await until(lambda: "slow" in notes.calls)
        (listed,) = app.runs()
        page = (running.record.folder / "run.md").read_text()
        running.cancel()
        await running.wait()
        return listed["status"], page, app.runs()[0]["status"]

    before, page, after = lab.wait(peek)
    assert (before, after) == ("running", "cancelled")
    assert "`done` **succeeded**" in page and "## `slow`" in page


@settings(max_examples=300)
@given(
    hostile, st.lists(st.tuples(st.sampled_from(["stdout", "stdout", "stderr", "user"]), hostile), max_size=5)
)
def test_logged_text_never_becomes_markup(title, logs):
    progress = Progress()
    page = RunMarkdown(progress)
    call, values = CallId("a", "a", "p:a"), {"x": title}
    error = RunError(title, "a", "p:a", [title], f"Traceback{title}", values)
    events = [
        RunStarted(1, "1", ".", ".", "w", f"t{title}", ".", {}, values, RunOrigin(None)),
        StepStarted(call, "action", "hash", title=title, input=values),
        *(Logged(text, call, **{"audience" if kind == "user" else "stream": kind}) for kind, text in logs),
        StepEnded(call, "failed", 1, values, error=error),
        RunEnded("failed", 1, {}, error=error),
    ]
    stamp = {"seq": 1, "time": "2027-01-02T03:04:05.678Z", "runId": "r"}
    text = "".join(page.render(event, progress.apply(event), stamp) for event in events)
    tokens = MarkdownIt().parse(text)
    inline = {child.type for token in tokens for child in token.children or ()}
    assert inline <= {"text", "code_inline", "strong_open", "strong_close", "softbreak"}
    assert [token.tag for token in tokens if token.type == "heading_open"] == ["h1", "h2", "h2", "h2"]
    assert not any(token.type == "html_block" for token in tokens) and "\x1b" not in text


def test_long_values_are_cut_in_the_page_and_whole_in_the_events(fst):
    result = fst.call("std:exec", {"argv": [sys.executable, "-c", "print('x' * 500_000)"]})
    page = (result.run_dir / "run.md").read_text()
    assert len(page) < 100_000 and "events.jsonl has the rest" in page
    assert "".join(event["message"] for event in fst.events(result, "log")).strip() == "x" * 500_000


def test_stream_past_the_limit_cannot_be_read_not_even_by_default_or_in_a_condition(fst):
    flood = {"id": "a", "action": "std:exec", "with": {"argv": [sys.executable, "-c", "print('x' * 2**22)"]}}
    left = {"$ref": "steps.a.output.stdout", "default": ""}
    guarded = {"id": "b", "when": {"left": left, "op": "contains", "right": "ERROR"}, "stop": {"reason": "x"}}
    assert "4 MiB" in run(fst, {"steps": [flood, guarded]}).error["message"]


def test_page_ends_with_a_table_that_marks_the_critical_path(lab):
    result = run(
        lab,
        """
        steps:
          - id: g
            parallel:
              steps:
                - { id: slow, action: lab:work, with: { seconds: 0.3 } }
                - { id: quick, action: lab:work }
                - { id: join, action: lab:work, dependsOn: [quick, slow] }
        """,
    )
    rows = (result.run_dir / "run.md").read_text().splitlines()[-4:]
    assert [row.split("`")[1] for row in rows if "critical path" in row] == ["g/slow", "g/join"]


@pytest.mark.parametrize("failing_write", [3, 6, 9, 11, 12])
def test_full_disk_fails_the_run_clearly_and_leaves_whole_lines(lab, monkeypatch, failing_write):
    write, count = os.write, 0

    def filling(descriptor, data):
        nonlocal count
        count += data.startswith((b'{"seq', b"\n", b"# "))
        if count >= failing_write and not data.startswith(b'{"pid'):
            write(descriptor, data[:5])
            raise OSError(errno.ENOSPC, "No space left on device")
        return write(descriptor, data)

    monkeypatch.setattr(os, "write", filling)
    result = run(lab, "steps: [{ id: a, action: lab:work, allowFailure: true }, { id: b, action: lab:work }]")
    monkeypatch.undo()
    assert result.status == "failed" and "No space left on device" in result.error["message"]
    assert (result.run_dir / "events.jsonl").read_bytes().endswith(b"}\n")
    assert json.loads((result.run_dir / "result.json").read_bytes())["status"] == "failed"


def test_broken_listener_does_not_cost_the_run(lab):
    assert lab.wait(lambda app: app.call("lab:work", on_event=lambda event: 1 / 0)).status == "succeeded"
