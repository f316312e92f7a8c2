"""What the check, the previews and the editors' schema make of `runOn`."""

import json

import fastjsonschema
import pytest
from tests.runs.remote.driving import call, write
from tests.support.cli import fst_process
from tests.support.workflows import problems, ref, write_workflow

from fishtools import Refused
from fishtools.pack.closure import closure_of
from fishtools.workflow.check.editor_schema import workflow_schema

ON = "pipes.child"
EACH = {"foreach": {"items": [1, 2]}}


def check(fst, *steps):
    """The messages of the problems."""
    name = write(fst, *steps)

    async def checked(app):
        try:
            app.check(name)
        except Refused as refusal:
            return [problem.message for problem in refusal.problems]
        return []

    return fst.wait(checked)


@pytest.mark.parametrize(
    ("run_on", "message", "hint"),
    [
        ("pipes.chlid", 'no plugin provides the service "pipes.chlid"', 'Did you mean "pipes.child"?'),
        ("dask.cluster", 'no plugin provides the service "dask.cluster"', "fst plugin add dask"),
        ("far.tally", "the service far.tally (plugin far) is not an executor", "pipes.child"),
        ("{ $ref: run.id }", "must be a literal name", "runOn: NAME"),
        ("", "must be a literal name", "runOn: NAME"),
        ("{ with: {} }", '"runOn" needs "service"', ""),
        ("{ service: pipes.child, name: a }", '"name" is not a key of "runOn"', "with"),
        ("{ service: pipes.child, with: { nmae: a } }", "nmae", 'Did you mean "name"?'),
        ("{ service: pipes.child, with: { times: { $ref: run.id } } }", "must be a whole number", ""),
        ("{ service: pipes.child, with: { name: { $ref: item } } }", "item", ""),
    ],
)
def test_a_bad_run_on_is_refused_with_its_line(piped, run_on, message, hint):
    [problem] = problems(piped, f"steps:\n  - id: a\n    action: far:where\n    runOn: {run_on}\n")
    assert (problem.file, problem.line) == ("workflows/main.yaml", 6)
    assert message in problem.message and hint in problem.hint


def test_only_a_call_can_have_run_on(piped):
    [message] = check(piped, {"parallel": {"steps": []}, "runOn": ON})
    assert '"runOn" does not go with "parallel"' in message


def test_a_run_scoped_service_on_two_machines_is_refused_with_the_line(piped):
    write_workflow(piped, "steps: [{ id: deep, action: far:note }]", "inner")
    body = """
        steps:
          - { id: here, action: far:note }
          - id: there
            workflow: inner.yaml
            runOn: pipes.child
    """
    [problem] = problems(piped, body)
    assert (problem.file, problem.line) == ("workflows/main.yaml", 7)
    assert problem.message == (
        'step "there": the run-scoped service far.notes (plugin far) cannot be shared across machines, '
        'and step "here" uses it too'
    )


@pytest.mark.parametrize(
    ("steps", "why"),
    [
        ([call("far:note", ON), call("far:note", ON)], 'step "s1" uses it too'),
        ([call("far:note", ON) | EACH], "may be called more than once"),
        ([call("far:note", ON) | {"retry": {"attempts": 2}}], "may be called more than once"),
        ([call("once.json") | EACH], "may be called more than once"),
        ([call("once.json"), call("once.json")], "may be called more than once"),
        ([call("far:book", ON)], "follows the outcome of the whole run"),
        ([call("sql:execute", ON, sql="SELECT 1", transaction=True)], "sql.transaction"),
        ([call("far:look_around", ON)], "it needs fishtools.app"),
        ([call("once.json", ON)], 'its step "s0" has a runOn too'),
    ],
)
def test_what_cannot_be_split_between_machines_is_refused(piped, steps, why):
    write(piped, call("far:note", ON), name="once")
    assert why in check(piped, *steps)[0]


def test_a_run_scoped_service_that_one_call_has_to_itself_is_accepted(piped):
    write(piped, call("far:note"), call("far:note") | EACH, name="inner")
    assert check(piped, call("inner.json", ON)) == []
    joined = call("sql:execute", sql="SELECT 1", transaction=True)
    assert check(piped, joined, call("sql:query", ON, sql="SELECT 1") | EACH) == []


def test_the_config_of_a_plugin_that_only_workers_use_is_checked(piped):
    settings = json.loads((piped.root / "fishtools.yaml").read_text())
    settings["plugins"]["far"]["config"] = {"tokne": "x"}
    piped.write("fishtools.yaml", json.dumps(settings))
    assert "tokne" in check(piped, call("far:where", ON))[0]


def test_a_dry_run_shows_the_executor_and_what_its_workers_use(piped):
    name = write(piped, call("far:count", {"service": ON, "with": {"name": ref("run.id")}}))

    async def preview(app):
        return app.dry_run(name)

    shown = piped.wait(preview)
    assert "far:count; on pipes.child {name: run.id}" in shown["plan"][1]
    assert {plugin["id"] for plugin in shown["plugins"]} == {"far", "pipes"}
    assert {service["name"] for service in shown["services"]} == {"far.tally", ON}


def test_the_provider_of_an_executor_joins_a_bundles_closure(piped):
    name = write(piped, call("far:where", ON))

    async def closure(app):
        planned = app.check(name)
        return closure_of(app.runtime.read_plugins().catalog, [planned.plan], planned.services)

    assert piped.wait(closure).plugins.keys() == {"far", "pipes"}


def test_the_editors_schema_knows_both_forms_and_the_options(piped):
    async def schema(app):
        catalog = app.runtime.read_plugins().catalog
        return workflow_schema([catalog.manifests["far"].actions["where"]], catalog.services.values())

    validate = fastjsonschema.compile(piped.wait(schema), use_default=False)

    def judge(run_on):
        validate({"schemaVersion": 1, "id": "a", "steps": [{"id": "a"} | call("far:where", run_on)]})

    for good in (ON, {"service": ON}, {"service": ON, "with": {"name": ref("item")}}):
        judge(good)
    for bad in ({"service": ON, "name": "a"}, {"service": ON, "with": {"nmae": "a"}}):
        with pytest.raises(fastjsonschema.JsonSchemaException):
            judge(bad)


def test_a_run_without_run_on_imports_nothing_for_it(fst):
    write(fst, call("std:set", value=1))
    done = fst_process("run", "job", cwd=fst.root, env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert done.returncode == 0 and "fishtools.workflow.engine.engine" in done.stderr
    for module in ("fishtools.runs.remote", "fishtools_sdk.executors", "fishtools.workflow.placement"):
        assert module not in done.stderr
