"""Files in the short form, under the forms."""

import json
import random
import textwrap

import pytest

from fishtools.errors import Refused

SHORT = """\
# Greets everybody.
inputs:
  names: { type: array, items: string, default: [ada] }  # who
  place: string
vars:
  loud: ${{ inputs.place.upper() }}
defaults:
  std: { parse: text }
steps:
  # The first.
  - run: echo ${{ vars.loud }}  # shout
  - id: each
    foreach: inputs.names
    steps:
      - id: greet
        std:set: Hello ${{ item }} in ${{ inputs.place }}
  - std:print: { message: done }
    when: len(steps.each.output) > 0
outputs:
  said: ${{ [one.greet.value for one in steps.each.output] }}
"""


@pytest.fixture
def draft(bench):
    draft = opened(bench, SHORT)
    assert draft.view()["problems"] == []
    return draft


def opened(bench, text):
    bench.write("short.yaml", text)
    return bench.open("short")


def key(draft, label):
    return next(row["key"] for row in draft.view()["rows"] if row["label"] == label)


def saved(draft):
    draft.save()
    return (draft.bench.root / "workflows/short.yaml").read_text()


def changed(text, *pairs):
    for old, new in zip(pairs[::2], pairs[1::2], strict=True):
        assert old in text
        text = text.replace(old, new)
    return text


def test_short_steps_are_listed_by_the_names_that_a_run_gives_them(draft):
    rows = [row for row in draft.view()["rows"] if row["kind"] != "list"]
    assert [(row["label"], row["summary"], row["detail"], row["notes"]) for row in rows] == [
        ("shell.1", "std:shell", "echo ${{ vars.loud }}", []),
        ("each", "group", "", ["for each of inputs.names"]),
        ("greet", "std:set", "Hello ${{ item }} in ${{ inputs.place }}", []),
        ("print.1", "std:print", "done", ["only if len(steps.each.output) > 0"]),
    ]
    assert draft.view()["id"] == "short"


@pytest.mark.parametrize(
    ("step", "operation", "path", "arguments", "old", "new"),
    [
        ("shell.1", "set", "with.script", {"text": "[ -f x ]"}, "echo ${{ vars.loud }}", '"[ -f x ]"'),
        (
            "shell.1",
            "set",
            "with.script",
            {"text": "ls -l ${{ run.dir }}"},
            "echo ${{ vars.loud }}",
            "ls -l ${{ run.dir }}",
        ),
        (
            "shell.1",
            "set",
            "with.check",
            {"value": False},
            "# shout\n",
            "# shout\n    with:\n      check: false\n",
        ),
        ("shell.1", "set", "id", {"text": "first"}, "- run:", "- id: first\n    run:"),
        (
            "greet",
            "set",
            "with.value",
            {"ref": "item"},
            "Hello ${{ item }} in ${{ inputs.place }}",
            "{ $ref: item }",
        ),
        (
            "greet",
            "set",
            "with.value",
            {"value": {"a": 1}},
            " Hello ${{ item }} in ${{ inputs.place }}",
            "\n          value:\n            a: 1",
        ),
        ("print.1", "set", "with.message", {"text": "over"}, "done", "over"),
        ("print.1", "set", "with.message", {"expression": "run.date"}, "done", '"${{ run.date }}"'),
        (
            "print.1",
            "set",
            "when",
            {"text": "vars.loud != ''"},
            "len(steps.each.output) > 0",
            "vars.loud != ''",
        ),
        (
            "each",
            "set",
            "foreach.items",
            {"text": "sorted(inputs.names)"},
            ": inputs.names",
            ": sorted(inputs.names)",
        ),
        (
            "each",
            "set",
            "foreach.concurrency",
            {"text": "${{ 1 + 1 }}"},
            " inputs.names",
            "\n      items: inputs.names\n      concurrency: ${{ 1 + 1 }}",
        ),
        ("each", "set", "title", {"text": "All"}, "id: each\n", "id: each\n    title: All\n"),
        (
            "",
            "add",
            "inputs.properties",
            {"name": "more"},
            "place: string\n",
            "place: string\n  more: string\n",
        ),
        ("", "set", "inputs.properties.place.$kind", {"value": "path"}, "place: string", "place: path"),
        ("", "set", "inputs.properties.place.$kind", {"value": "secret"}, "place: string", "place: secret"),
        (
            "",
            "set",
            "inputs.properties.place.default",
            {"text": "here"},
            "place: string",
            "place:\n    type: string\n    default: here",
        ),
        (
            "",
            "set",
            "inputs.properties.place.$required",
            {"value": False},
            "place: string",
            "place:\n    type: string\n    default: null",
        ),
        ("", "set", "inputs.properties.names.$required", {"value": True}, ", default: [ada]", ""),
        ("", "set", "defaults.std.parse", {"value": "lines"}, "parse: text", "parse: lines"),
        ("", "set", "title", {"text": "Hi"}, "inputs:\n", "title: Hi\ninputs:\n"),
        ("", "rename", "vars.loud", {"name": "big"}, "loud", "big"),
        ("", "rename", "inputs.properties.names", {"name": "people"}, "names", "people"),
        ("greet", "set", "id", {"text": "hail"}, "greet", "hail"),
        ("each", "set", "id", {"text": "all"}, "each.", "all."),
    ],
)
def test_an_edit_changes_only_what_it_must(draft, step, operation, path, arguments, old, new):
    draft.do(operation, step and key(draft, step), *path.split("."), **arguments)
    assert draft.view()["problems"] == []
    assert saved(draft) == changed(SHORT, old, new, *("id: each", "id: all") * (new == "all."))


def test_a_new_script_is_written_after_run_like_the_others(bench):
    text = "steps:\n  - run: make\n"
    draft = opened(bench, text)
    step = draft.add("std:shell")
    draft.do("set", step, "with", "cwd", text="docs")
    draft.do("set", step, "with", "script", text="make html")
    assert saved(draft) == text + "  - id: shell\n    run: make html\n    with:\n      cwd: docs\n"


def test_a_name_that_is_looked_for_with_in_is_followed(bench):
    text = """\
inputs: { old: { type: string, default: older } }
steps:
  - id: g
    steps: [{ id: was, std:set: was }]
outputs:
  found: >-
    ${{ ["old" in inputs, true and 'was' not in steps.g.output,
    "old" in inputs.old, "was" in steps.g.output.was.value] }}
"""
    draft = opened(bench, text)
    before = bench.run("short").output
    draft.do("rename", "", "inputs", "properties", "old", name="new")
    draft.do("set", "was", "id", text="is_now")
    assert '\n    "old" in inputs.new, "was" in steps.g.output.is_now.value]' in saved(draft)
    assert bench.run("short").output == before == {"found": [True, False, True, True]}


def test_a_step_gets_an_id_only_when_something_comes_to_read_it(draft):
    last = key(draft, "print.1")
    assert "steps.shell.output.value" in draft.labels(last, "with", "message")
    draft.do("move_step", key(draft, "shell.1"), direction="down")
    draft.do("undo")
    assert saved(draft) == SHORT
    draft.pick(last, ("with", "message"), "steps.shell.output.value")
    assert saved(draft) == changed(
        SHORT, "- run:", "- id: shell\n    run:", "done", "{ $ref: steps.shell.output.value }"
    )
    with pytest.raises(Refused, match="needs its id"):
        draft.do("unset", "shell", "id")
    draft.do("set", last, "with", "message", text="done")
    draft.do("unset", "shell", "id")
    assert saved(draft) == SHORT


def test_reading_into_a_group_or_waiting_for_a_sibling_gives_the_ids_on_the_way(bench):
    text = "steps:\n  - parallel:\n      steps:\n        - std:set: 1\n        - std:set: 2\n        - std:set: 3\n"
    draft = opened(bench, text)
    draft.pick(key(draft, "set.3"), ("dependsOn",), "set")
    draft.do("add", "", "outputs", name="n")
    draft.pick("", ("outputs", "n"), "steps.parallel.output.set2.value")
    assert [row["label"] for row in draft.view()["rows"] if row["kind"] == "action"] == [
        "set",
        "set2",
        "set.1",
    ]
    draft.save()
    assert bench.run("short").output == {"n": 2}


def test_a_problem_is_shown_at_the_field_that_has_it(bench):
    draft = opened(
        bench,
        """
        inputs: { n: int }
        vars: { a: "${{ vars.b }}" }
        steps:
          - { id: a, run: "echo ${{ run.dat }}", when: run.date && true, foreach: lenn(run.args) }
          - { id: b, std:write_file: a.txt }
          - { id: c, std:sett: 1 }
          - { id: d, std:set: 1, with: { value: 2 } }
        """,
    )
    for step, path, words in [
        ("", "inputs.properties.n", 'Did you mean "integer"?'),
        ("", "vars.a", 'no var "b"'),
        ("a", "with.script", "date"),
        ("a", "when", 'Write "and"'),
        ("a", "foreach.items", "len"),
        ("b", "with.text", "This is required."),
        ("c", "std:sett", 'Did you mean "std:set"?'),
        ("d", "with.value", "given twice"),
    ]:
        assert words in " ".join(draft.field(step, *path.split("."))["problems"]), (step, path)


def test_an_input_that_a_default_supplies_is_not_missing_and_says_so(bench):
    draft = opened(bench, "steps:\n  - id: g\n    steps: [{ id: w, std:write_file: a.txt }]\n")
    draft.pick("g", ("defaults",), "std:write_file")
    draft.pick("g", ("defaults", "std:write_file"), "text")
    draft.do("set", "g", "defaults", "std:write_file", "text", text="hello")
    field = draft.field("w", "with", "text")
    assert (field["mode"], field["required"], field["default"]) == ("unset", False, "hello (from defaults)")
    assert draft.view()["problems"] == []


def test_each_field_is_offered_the_names_that_it_can_read(draft):
    last = key(draft, "print.1")
    offered = set(draft.labels(last, "with", "message"))
    assert {"vars.loud", "run.date", "project.dir", "steps.each.error.message"} <= offered
    assert "steps.each.items" in draft.labels(last, "foreach", "items")
    assert "item" in draft.labels("greet", "when")
    assert "item" not in draft.labels("each", "when")
    assert "index" in draft.labels("each", "retry", "attempts")
    draft.do("add", "each", "outputs", name="text")
    assert "steps.greet.output.value" in draft.labels("each", "outputs", "text")
    assert not [label for label in draft.labels("", "vars", "loud") if label.startswith(("vars.", "steps."))]
    draft.pick(last, ("with", "message"), "An environment variable…", "HOME")
    assert draft.field(last, "with", "message")["text"] == "env.HOME"


@pytest.mark.parametrize("head", ["", "schemaVersion: 1\n"])
def test_braces_typed_as_text_stay_text(bench, head):
    typed = "a ${{ run.id }} b"
    draft = opened(bench, head + "steps: [{ id: a, std:set: x }]\noutputs: { $ref: steps.a.output }\n")
    draft.do("set", "a", "with", "value", text=typed)
    field = draft.field("a", "with", "value")
    assert (field["mode"], field["text"]) == ("fixed", typed)
    draft.save()
    assert bench.run("short").output == {"value": typed}


def test_version_1_has_bare_expressions_only_and_its_text_does_not_follow_a_name(bench):
    text = """\
        schemaVersion: 1
        steps:
          - { id: a, action: "std:set", with: { value: 1 } }
          - id: b
            action: std:print
            with: { message: "${{ steps.a.output }}" }
            when: steps.a.output.value == 1
        """
    draft = opened(bench, text)
    assert "An expression…" not in draft.labels("b", "with", "message")
    with pytest.raises(Refused, match="takes no expression"):
        draft.do("set", "b", "with", "message", expression="run.id")
    draft.do("set", "a", "id", text="z")
    draft.add("std:sleep")
    expected = changed(textwrap.dedent(text), "id: a,", "id: z,", "when: steps.a", "when: steps.z")
    assert saved(draft) == expected + "  - id: sleep\n    action: std:sleep\n"


def test_a_new_name_with_a_hyphen_is_followed_in_brackets(bench):
    draft = opened(
        bench,
        """
        description: Shows ${{ inputs.word }}
        inputs: { word: { type: string, default: hi } }
        steps:
          - id: g
            foreach: [1]
            steps: [{ id: a, run: "printf %s ${{ inputs.word }} inputs.word", when: { not: inputs.word == "" } }]
          - id: own
            steps: []
            outputs: { a: 7 }
        outputs:
          all: |
            ${{ [f"{inputs.word}!", inputs['word'], inputs.get("word"), "inputs.word", steps.own.output.a,
                 steps.g.output[0].a.stdout, [each.output.a.exit_code for each in steps.g.items]] }}
          ref: { $ref: steps.g.output.0.a.exit_code }
        """,
    )
    before = bench.run("short").output
    draft.do("rename", "", "inputs", "properties", "word", name="the-word")
    draft.do("set", "a", "id", text="put-back")
    draft.do("set", "g", "id", text="2nd")
    assert draft.view()["problems"] == []
    text = saved(draft)
    assert (
        'steps["2nd"].output[0]["put-back"].stdout' in text
        or "steps['2nd'].output[0]['put-back'].stdout" in text
    )
    assert "Shows ${{ inputs.word }}" in text
    assert bench.run("short").output == before


def test_arguments_are_text_however_they_look(bench):
    draft = opened(bench, "steps: [{ id: e, std:exec: [echo] }]\noutputs: { $ref: steps.e.output }\n")
    for text in ("[a]", "{b: 1}", "'c'", "1.10"):
        draft.do("set", "e", *draft.do("add", "e", "with", "argv")["path"], text=text)
    draft.save()
    assert bench.run("short").output["stdout"] == "[a] {b: 1} 'c' 1.10\n"


def test_inputs_that_would_read_as_a_schema_are_written_as_one(bench):
    draft = opened(bench, "inputs: { type: string }\nsteps: [{ std:set: 1 }]\n")
    draft.do("set", "", "inputs", "properties", "type", "$kind", value="mapping")
    draft.save()
    assert [(field["name"], field["type"]) for field in bench.editor.describe("short")["takes"]] == [
        ("type", "mapping")
    ]


def test_a_file_that_loses_its_last_step_is_still_a_workflow(bench):
    draft = opened(bench, "steps:\n  - run: make\n")
    draft.do("remove_step", key(draft, "shell.1"))
    assert saved(draft) == "schemaVersion: 2\nsteps: []\n"


def test_a_workflow_without_an_id_is_copied_and_renamed_by_its_file(bench):
    bench.write("short.yaml", SHORT)
    bench.editor.duplicate("short", "copy")
    bench.editor.rename("copy", "moved")
    assert (bench.root / "workflows/moved.yaml").read_text() == SHORT
    bench.write("caller.yaml", "steps: [{ steps: [{ workflow: ./moved.yaml }] }]")
    bench.editor.rename("moved", "called")
    assert (bench.root / "workflows/moved.yaml").read_text() == changed(
        SHORT, "inputs:\n", "id: called\ninputs:\n"
    )


def test_a_secret_in_a_short_step_is_neither_shown_nor_taken(vault):
    text = """
        defaults: { vault: { key: hunter2 } }
        steps:
          - { id: a, vault:unlock: hunter2 }
          - { id: b, vault:unlock: "${{ 'hunter2' }}" }
          - { id: c, vault:unlock: {} }
          - { id: d, vault:unlock: { key: hunter2 } }
    """
    draft = opened(vault, text)
    options = vault.editor.options(draft.id, "b", ["with", "key"])
    assert "hunter2" not in json.dumps([options, *map(draft.view, ("", "a", "b", "c"))])
    with pytest.raises(Refused, match="secret"):
        draft.do("set", "a", "with", "key", expression="'hunter2'")


LONG = """\
steps:
  - { id: a, action: "std:shell", with: { script: echo a, check: false }, foreach: { items: [1] } }
  - { id: b, action: "std:exec", with: { argv: [ls], cwd: . } }
  - { id: c, action: "std:set", foreach: { items: run.args } }
"""
BRIEF = """\
steps:
  - id: a  # one
    std:shell: echo a
    with: { check: false }
    foreach: [1]
  - { id: b, std:exec: { argv: [ls] }, with: { cwd: . } }
  - id: c
    std:set:
    foreach: run.args
"""


@pytest.mark.parametrize("seed", range(4))
def test_the_same_edits_leave_both_spellings_with_the_same_forms(bench, seed):
    def form(draft, step):
        fields = bench.editor.view(draft.id, step, checked=False)["form"]["fields"]
        return {
            tuple(field["path"]): (field["mode"], field["text"])
            for field in fields
            if field["path"] != ["with"]
        }

    chance = random.Random(seed)
    bench.write("long.yaml", LONG)
    long, short = bench.open("long"), opened(bench, BRIEF)
    edits = [{"op": "unset"}, {"op": "add"}, {"op": "add", "name": "X"}, {"op": "set", "ref": "run.id"}]
    edits += [{"op": "set", "text": "2"}, {"op": "set", "expression": "run.id"}]
    edits += [{"op": "set", "value": value} for value in ({}, {"k": 1}, ["x"], None)]
    for _ in range(60):
        step, edit = chance.choice("abc"), chance.choice(edits)
        wanted = ("script", "argv", "value", "cwd", "env", "items", "concurrency")
        path = chance.choice(
            [path for path in form(long, step) if path[1:2] and path[1] in wanted] or [("foreach", "items")]
        )
        try:
            bench.editor.apply(long.id, edit | {"step": step, "path": path})
        except Refused:
            continue
        bench.editor.apply(short.id, edit | {"step": step, "path": path})
        assert form(short, step) == form(long, step), (edit, path)
        assert "# one" in saved(short)
