import json

import pytest

from fishtools.errors import Refused


def test_a_form_has_the_schemas_kinds_help_and_defaults(bench):
    draft = bench.new()
    draft.add("std:exec")
    fields = {field["label"]: field for field in draft.view("exec")["form"]["fields"]}
    kinds = {name: fields[name]["kind"] for name in ("argv", "cwd", "env", "stdin", "check")}
    assert kinds == {"argv": "list", "cwd": "path", "env": "object", "stdin": "text", "check": "boolean"}
    assert fields["encoding"]["default"] == "utf-8"
    assert "program" in fields["argv"]["help"]
    assert fields["argv"]["problems"] == ["This is required."]


def test_items_and_entries_are_added_moved_renamed_and_removed(bench):
    draft = bench.new()
    draft.add("std:exec")
    for text in ("007", "echo"):
        draft.do("set", "exec", *draft.do("add", "exec", "with", "argv")["path"], text=text)
    draft.do("move", "exec", "with", "argv", 1, direction="up")
    draft.do("add", "exec", "with", "env", name="A")
    draft.do("rename", "exec", "with", "env", "A", name="B")
    draft.do("unset", "exec", "with", "env", "B")
    draft.save()
    assert (bench.root / "workflows/demo.yaml").read_text().endswith('std:exec: [echo, "007"]\n')


@pytest.mark.parametrize(
    ("typed", "value"),
    [
        ("3", 3),
        ('"3"', "3"),
        ("true", True),
        ("no", "no"),
        ("007", "007"),
        ("a: b #c", "a: b #c"),
        ("[1]", [1]),
    ],
)
def test_text_typed_where_anything_goes_gets_the_expected_type(bench, typed, value):
    draft = bench.new()
    draft.do("add", "", "outputs", name="x")
    draft.do("set", "", "outputs", "x", text=typed)
    draft.save()
    assert bench.run("demo").output == {"x": value}
    if shown := draft.field("", "outputs", "x")["text"]:
        assert not draft.do("set", "", "outputs", "x", text=shown)["dirty"]


def test_only_visible_outputs_that_fit_are_offered(bench):
    draft = bench.new()
    draft.add("std:exec")
    draft.add(kind="parallel")
    sibling = draft.add("std:exec", into="parallel")
    draft.add("std:sleep", into="parallel")
    later = draft.add("std:exec")
    offered = draft.labels("sleep", "with", "seconds")
    assert "steps.exec.output.exit_code" in offered
    assert not [label for label in offered if "stdout" in label or sibling in label or later in label]
    draft.pick("sleep", ("dependsOn",), sibling)
    assert f"steps.{sibling}.output.exit_code" in draft.labels("sleep", "with", "seconds")


def test_a_literal_only_field_is_offered_no_binding(bench):
    draft = bench.new()
    draft.add("std:shell")
    assert draft.labels("shell", "with", "script") == []
    assert draft.field("shell", "with", "script")["multiline"]


def test_a_script_beside_the_workflow_can_be_picked(bench):
    bench.write("fit.py", "")
    draft = bench.new()
    draft.add("std:python")
    draft.pick("python", ("with", "script"), "./fit.py")
    field = draft.field("python", "with", "script")
    assert (field["mode"], field["problems"]) == ("file", [])


def test_the_likeliest_picks_come_first(bench):
    bench.write("fit.py", "")
    draft = bench.new()
    draft.add("environment:check")
    draft.add("std:python")
    offered = draft.labels("python", "with", "script")
    wanted = ("report_path", "python.executable", "npu.tool.fix", "findings.0.subject")
    places = [
        offered.index(label) for label in ("./fit.py", *(f"steps.check.output.{name}" for name in wanted))
    ]
    assert places == sorted(places)


def test_a_condition_can_start_from_a_part_of_a_scripts_result(bench):
    draft = bench.new()
    draft.add("std:python")
    draft.add(kind="stop")
    draft.pick("stop", ("when",), "steps.python.output.result.…", "ready")
    assert draft.field("stop", "when")["shown"] == "steps.python.output.result.ready is true"


def test_conditions_come_from_presets_and_combine(bench):
    draft = bench.new()
    draft.add("environment:report")
    draft.add(kind="stop")
    draft.pick("stop", ("when",), "The machine passed the check")
    draft.pick("stop", ("when",), "The opposite")
    second = draft.pick("stop", ("when",), "Or another condition")["path"]
    assert draft.field("stop", *second)["problems"] == ["Pick a condition."]
    draft.pick("stop", second, "steps.report.status")
    draft.pick("stop", [*second, "right"], "failed")
    assert draft.field("stop", "when")["shown"] == (
        "(not (steps.report.output.ok is true) or steps.report.status is failed)"
    )
    assert draft.view()["problems"] == []


def test_an_input_is_declared_renamed_and_removed(bench):
    draft = bench.new()
    where = draft.pick("", ("inputs", "properties"), "Add an input…", "size")["path"]
    draft.pick("", [*where, "$kind"], "whole number")
    with pytest.raises(Refused, match="whole number"):
        draft.do("set", "", *where, "default", text="big")
    draft.do("add", "", "outputs", name="n")
    draft.pick("", ("outputs", "n"), "inputs.size")
    where = draft.pick("", where, "Rename…", "count")["path"]
    assert draft.field("", *where)["shown"] == "whole number, required"
    draft.save()
    assert bench.run("demo", count=2).output == {"n": 2}
    draft.pick("", where, "Remove")
    assert draft.field("", "outputs", "n")["problems"]


def test_a_step_takes_a_secret_only_from_an_input_and_no_form_shows_it(vault):
    draft = vault.new("unlocking")
    draft.add("vault:unlock")
    for given in ({"text": "hunter2"}, {"value": "hunter2"}, {"format": "hunter2"}):
        with pytest.raises(Refused, match="secret"):
            draft.do("set", "unlock", "with", "key", **given)
    draft.pick("unlock", ("with", "key"), "Ask for it at the start")
    draft.save()
    inputs = vault.inputs("unlocking")
    assert inputs.field("", "key")["problems"] == ["This is required."]
    inputs.do("set", "", "key", text="hunter2")
    assert "hunter2" not in json.dumps([inputs.view(), vault.editor.options(inputs.id, "", ["key"])])

    async def run():
        return await (await vault.editor.start(inputs.id)).wait()

    assert vault.wait(run()).record["steps"][0]["output"]["length"] == 7
    assert inputs.field("", "key")["mode"] == "unset"
    assert not inputs.view()["canUndo"]


def test_a_secret_written_by_hand_is_not_shown(vault):
    vault.write(
        "leaky.yaml",
        """
        schemaVersion: 1
        id: leaky
        inputs: {properties: {pin: {type: string, writeOnly: true, default: hunter2}}}
        steps:
          - {id: a, action: "vault:unlock", with: {key: hunter2}}
          - {id: b, action: "vault:unlock", with: {key: {$ref: inputs.pin, default: hunter2}}}
        """,
    )
    draft = vault.open("leaky")
    shown = [draft.view(step) for step in ("", "a", "b")], vault.editor.describe("leaky")
    assert "hunter2" not in json.dumps(shown)


def test_settings_are_saved_with_secrets_kept_apart(vault):
    settings = vault.settings("vault")
    settings.do("add", "", "servers", name="db")
    settings.do("set", "", "servers", "db", "password", text="hunter2")
    settings.do("set", "", "servers", "db", "port", text="2222")
    settings.pick("", ("token",), "An environment variable…", "PATH")
    settings.save()
    assert "hunter2" not in json.dumps(settings.view()) + (vault.root / "fishtools.yaml").read_text()
    assert settings.field("", "token")["mode"] == "env"
    settings.do("rename", "", "servers", "db", name="main")
    settings.do("unset", "", "token")
    settings.save()
    config = vault.app.runtime.read_plugins().config("vault")
    assert (config["servers"], config["token"]) == ({"main": {"port": 2222, "password": "hunter2"}}, None)


def test_the_palette_and_descriptions_say_what_things_take_and_give(bench):
    bench.new("mine")
    assert {"std:exec", "mine", "branch"} <= {entry["name"] for entry in bench.editor.palette()}
    described = bench.editor.describe("std:exec")
    assert (described["takes"][0]["name"], described["takes"][0]["type"]) == ("argv", "list")
    assert "stdout" in [field["name"] for field in described["gives"]]


def test_run_on_offers_executors_and_a_form_of_their_options(bench):
    (bench.root / "fishtools.yaml").write_text("plugins: {ssh: {}}\n")
    draft = bench.new()
    draft.add("std:sleep")
    draft.do("set", "sleep", "with", "seconds", text="1")
    draft.do("set", "sleep", "foreach", "items", text="[alpha, beta]")
    draft.pick("sleep", ("runOn",), "ssh.host")
    draft.pick("sleep", ("runOn", "with", "connection"), "item")
    view = draft.view()
    assert (view["rows"][1]["notes"][-1], view["problems"]) == ("on ssh.host {connection: item}", [])
