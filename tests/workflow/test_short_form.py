"""Version 2 files: short steps and inputs, groups, vars and defaults."""

import json
import textwrap

import pytest
from attrs import evolve
from hypothesis import given, settings
from hypothesis import strategies as st
from tests.support import notes
from tests.support.workflows import record_text, statuses

from fishtools import Refused, open_project
from fishtools.runs.inputs import Given


def write(lab, body, name="main"):
    return lab.write(f"workflows/{name}.yaml", textwrap.dedent(body).lstrip("\n"))


def run(lab, body, inputs=None):
    return lab.run(write(lab, body), inputs)


def output(lab, body, inputs=None):
    result = run(lab, body, inputs)
    assert result.error is None
    return result.output


def refusal(lab, body):
    with pytest.raises(Refused) as refused:
        run(lab, body)
    [problem] = refused.value.problems
    return problem


def test_two_lines_are_a_whole_workflow(lab):
    write(lab, "steps:\n  - run: echo hello\n", "greet")
    result = lab.run("greet")
    [step] = result.record["steps"]
    assert (result.record["workflow"], step["callPath"], step["output"]["stdout"]) == (
        "greet",
        "shell.1",
        "hello\n",
    )
    assert lab.events(result, "step.started")[0]["input"]["show"] is True


def test_short_call_takes_its_inputs_or_the_first_of_them(lab):
    assert output(
        lab,
        """
        steps:
          - { id: a, lab:typed: 3.10 }
          - { id: b, lab:typed: { count: 2 }, with: { ok: no } }
          - { id: c, lab:typed: { $ref: steps.a.output.text }, with: { count: 7 } }
          - id: d
            lab:typed:
        outputs:
          all: ${{ [steps.a.output.text, steps.b.output.count, steps.b.output.ok, steps.c.output, steps.d.status] }}
        """,
    ) == {"all": ["3.10", 2, False, {"text": "3.10", "count": 7, "ok": True, "names": []}, "succeeded"]}


def test_short_inputs_are_required_unless_they_have_a_default(lab):
    body = """
        inputs:
          type: string
          folder: path
          token: secret
          sizes: { type: array, items: integer, default: [1] }
          tag: { type: string, default: null }
        steps: []
        outputs: { given: "${{ inputs }}" }
    """
    result = run(lab, body, {"type": "a", "folder": "data", "token": "tok-3141592"})
    expected = {
        "type": "a",
        "folder": str(lab.root / "data"),
        "token": "tok-3141592",
        "sizes": [1],
        "tag": None,
    }
    assert (result.output["given"], "tok-3141592" in record_text(result)) == (expected, False)
    with pytest.raises(Refused, match='the input "folder" is required'):
        run(lab, body, {"type": "a", "token": "x"})


def test_version_1_keeps_its_text_and_takes_the_rest(lab):
    body = """
        schemaVersion: 1
        vars: { n: 2 }
        steps: [{ id: a, std:set: "${{ vars.n }} {{ item }}", when: vars.n > 1 }]
        outputs: { $ref: steps.a.output }
    """
    assert output(lab, body) == {"value": "${{ vars.n }} {{ item }}"}


def test_expression_alone_keeps_its_type_and_in_text_is_written_out(lab):
    assert output(
        lab,
        """
        vars:
          sizes: [1, 2]
          total: ${{ sum(vars.sizes) }}
        steps: []
        outputs:
          total: ${{ vars.total }}
          folded: >
            ${{ [n * 2
                 for n in vars.sizes] }}
          text: ${{ vars.sizes }} make ${{ vars.total }}, ${{ "${{" }}
        """,
    ) == {"total": 3, "folded": [2, 4], "text": "[1, 2] make 3, ${{"}


def test_group_is_repeated_with_its_own_steps_for_each_item(lab):
    result = run(
        lab,
        """
        steps:
          - id: each
            foreach: { items: [9, 0], concurrency: "${{ 1 + 1 }}" }
            steps:
              - { id: first, lab:work: "${{ item }}" }
              - lab:work: { turns: "${{ item }}" }
              - { id: last, lab:work: "${{ steps.first.output.value + index }}", when: item > 0 }
          - id: own
            steps: [{ id: inner, std:set: 5 }]
            outputs: { twice: "${{ steps.inner.output.value * 2 }}" }
        outputs: { each: "${{ steps.each.output }}", own: "${{ steps.own.output }}" }
        """,
    )
    each = [{"first": {"value": 9}, "last": {"value": 9}}, {"first": {"value": 0}}]
    assert result.output == {"each": each, "own": {"twice": 10}}
    assert (statuses(result)["each[1]/last"], statuses(result)["each[0]/work.1"]) == ("skipped", "succeeded")


def test_defaults_go_to_the_actions_that_have_them_and_mappings_merge(lab):
    assert output(
        lab,
        """
        defaults:
          std: { env: { A: top, B: top }, parse: text }
          lab:typed: { count: 3 }
          lab: { count: 1, ok: false }
        steps:
          - { id: a, lab:typed: x }
          - id: g
            defaults: { std:shell: { env: { B: group } } }
            steps:
              - { id: b, run: echo $A $B $C, with: { env: { C: step } } }
          - { id: c, run: echo $A $B }
        outputs:
          all: ${{ [steps.a.output.count, steps.a.output.ok, steps.g.output.b.value, steps.c.output.value] }}
        """,
    ) == {"all": [3, False, "top group step", "top top"]}


def test_default_reads_the_item_of_the_loop_that_it_is_written_in(lab):
    assert output(
        lab,
        """
        steps:
          - id: hosts
            foreach: [web1, web2]
            defaults: { lab:typed: { text: "on ${{ item }}" } }
            steps:
              - { id: files, foreach: [7], lab:typed: { count: "${{ item }}" } }
        outputs:
          calls: ${{ [[c.text, c.count] for host in steps.hosts.output for c in host.files] }}
        """,
    ) == {"calls": [["on web1", 7], ["on web2", 7]]}


def test_errors_and_items_can_be_read_after_a_failure(lab):
    result = run(
        lab,
        """
        steps:
          - { id: good, std:set: 1 }
          - { id: each, foreach: [a, b, c], lab:work: { fail: "${{ item == 'b' }}", value: "${{ index }}" } }
        finally:
          - id: seen
            std:set:
              value:
                - ${{ [[i.label, i.status, i.output, default(i.error.message, "")] for i in steps.each.items] }}
                - ${{ [steps.good.error, steps.each.error.callPath, run.error.message] }}
        """,
    )
    items = [
        ["a", "succeeded", {"value": 0}, ""],
        ["b", "failed", None, "each[1] broke"],
        ["c", "skipped", None, ""],
    ]
    assert result.record["steps"][-1]["output"] == {"value": [items, [None, "each[1]", "each[1] broke"]]}


def test_numbers_of_options_take_bindings_and_are_checked_at_the_call(lab):
    body = """
        inputs: { tries: integer, limit: string }
        steps:
          - lab:work: { fail: true }
            retry: { attempts: "${{ inputs.tries }}" }
            timeout: ${{ inputs.limit }}
    """
    run(lab, body, {"tries": 3, "limit": "5m"})
    assert notes.calls == ["work.1"] * 3
    assert (
        run(lab, body, {"tries": 0, "limit": "5m"}).error["message"]
        == "attempts must be at least 1, but inputs.tries is 0"
    )
    assert "must be a duration" in run(lab, body, {"tries": 1, "limit": "soon"}).error["message"]


def test_condition_of_unknown_type_must_turn_out_a_boolean(lab):
    result = run(lab, "steps: [{ id: a, std:set: yes please }, { lab:work: 1, when: steps.a.output.value }]")
    assert result.error["message"] == "A condition must be true or false, but steps.a.output.value is text"


def test_value_in_a_script_is_data(lab):
    words = ["a b", "$(touch owned)", "'; exit 9 #"]
    found = output(
        lab,
        """
        inputs: { words: { type: array, items: string } }
        steps:
          - id: p
            run: printf '<%s>' ${{ inputs.words }} "(${{ inputs.words[1] }})" ${{ len(inputs.words) }}
        outputs: { text: "${{ steps.p.output.stdout }}" }
        """,
        {"words": words},
    )
    assert found["text"] == "".join(f"<{word}>" for word in [*words, f"({words[1]})", 3])
    assert not (lab.root / "owned").exists()


def test_what_is_computed_from_a_secret_is_secret_and_the_rest_stays_readable(lab):
    result = run(
        lab,
        """
        inputs: { token: secret }
        vars:
          users: [{ name: ada-lovelace, pass: "${{ inputs.token }}" }]
        steps:
          - std:print: ${{ "".join(reversed(list(inputs.token))) }}
          - std:print: ${{ ", ".join(u.name.upper() for u in vars.users) }}
        """,
        {"token": "tok-3141592"},
    )
    assert [event["message"] for event in lab.events(result, "log")] == ["***", "ADA-LOVELACE"]
    assert "2951413" not in record_text(result)


@pytest.mark.parametrize("picked", ["max(ROWS, key=lambda r: r.n)", "sorted(ROWS, key=lambda r: r.n)[0]"])
def test_part_of_a_secret_in_an_item_that_a_key_has_picked_is_secret(lab, picked):
    lab.write("users.json", '[{"n": 1, "password": "tok-3141592"}]')
    part = picked.replace("ROWS", "steps.u.output.value") + ".password[::-1]"
    result = run(
        lab, f"steps: [{{ id: u, std:read_json: users.json }}, {{ std:print: '${{{{ {part} }}}}' }}]"
    )
    assert [event["message"] for event in lab.events(result, "log")] == ["***"]


def test_value_that_reaches_a_secret_field_through_vars_and_groups_is_masked_from_its_source(lab):
    lab.write("password.txt", "correct horse battery")
    shown = []
    path = write(
        lab,
        """
        inputs: { word: string }
        vars: { login: { word: "${{ inputs.word }}", user: somebody } }
        steps:
          - id: g
            foreach: [password.txt]
            steps: [{ id: read, std:read_file: "${{ item }}" }]
            outputs: { text: "${{ steps.read.output.text }}" }
          - lab:use: ${{ steps.g.output[0].text }}
          - lab:use: ${{ vars.login.word }}
          - std:print: ${{ vars.login.user }}
        """,
    )
    lab.wait(lambda app: app.run(path, {"word": "open sesame now"}, on_event=shown.append))
    assert [word in json.dumps(shown) for word in ("horse", "sesame", "somebody")] == [False, False, True]


def test_failed_calculation_shows_the_expression_and_its_values(lab):
    message = run(lab, "inputs: { n: integer }\nsteps: [{ std:set: '${{ 1 / inputs.n }}' }]", {"n": 0}).error[
        "message"
    ]
    assert message.splitlines() == ["${{ 1 / inputs.n }} failed: division by zero", "    inputs.n is 0"]


HEAD = """\
inputs: { name: { type: string, default: x } }
steps:
  - { id: list, std:glob: { path: ., pattern: "*" } }
  - { id: put-back, run: "true" }
"""


@pytest.mark.parametrize(
    ("step", "marked", "words"),
    [
        ("std:set: ${{ [f.nmae for f in steps.list.output.files] }}", "nmae", 'Did you mean "name"?'),
        ('std:set: "a\\tb ${{ inputs.name }} ${{ inputs.nam }}"', "nam }}", 'Did you mean "name"?'),
        ("std:set: ${{ steps.put-back.output }}", "put-back", 'steps["put-back"]'),
        ("{ std:set: 1, when: \"steps['put-back'].output.stdout > 100\" }", "", "text"),
        ("{ std:set: 1, when: inputs.name }", "inputs", "condition"),
        ("{ std:set: 1, when: true && false }", "&&", "and"),
        ("std:set: ${{ lenn(inputs.name) }}", "lenn", "len"),
        ("std:set: ${{ inputs.name.uper() }}", "uper", "upper"),
        ("std:set: ${{ 1 + }}", "", ""),
        ("std:set: ${{ inputs.name", "${{", '"}}"'),
        ("std:sleep: ${{ inputs.name }}", "inputs", "number"),
        ("std:print: hello {{ inputs.name | upper }}", "{{", "${{ inputs.NAME }}"),
        ("run: echo ${inputs.name}", "${", "${{ inputs.NAME }}"),
        ("run: echo '${{ inputs.name }}'", "${{", "double quotes"),
        ("{ std:set: ${{ inputs.name }} }", "{{", "in quotes"),
        ("{ std:set: 1, title: 'a ${{ inputs.name }}' }", "${{", "takes no expression"),
        ("std:set: ${{ steps['glob.1'].output }}", "", "no step"),
        ("std:set: ${{ vars.name }}", "name", "vars"),
    ],
)
def test_bad_expression_is_refused_with_its_line_and_column(lab, step, marked, words):
    line = f"  - {step}"
    problem = refusal(lab, HEAD + line)
    assert (problem.line, words in f"{problem.message} {problem.hint}") == (5, True), problem
    assert line[problem.column - 1 :].startswith(marked), problem


def test_fault_deep_in_a_script_has_its_own_line(lab):
    problem = refusal(lab, HEAD + "  - run: |\n      echo nam\n      echo ${{ inputs.nam }}\n")
    assert problem.place == "workflows/main.yaml:7:23"


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("steps: [{ std:sett: 1 }]", 'Did you mean "std:set"?'),
        ("steps: [{ rnu: make }]", 'Did you mean "run"?'),
        ("steps: [{ run: make, std:set: 1 }]", "has run and std:set"),
        ("steps: [{ std:set: 1, with: { value: 2 } }]", "given twice"),
        ("steps: [{ sql:query: 'SELECT ${{ 1 }}' }]", "literal text only"),
        ("steps: [{ lab:use: '${{ \"hunter2\" }}' }]", "is a secret"),
        ("steps: [{ std:set: { value: { '${{ 1 }}': 2 } } }]", "in its name"),
        ("inputs: { n: int }\nsteps: []", 'Did you mean "integer"?'),
        ("inputs: { n: { default: '${{ run.date }}' } }\nsteps: []", "takes no expression"),
        ("vars: { a: '${{ vars.b }}', b: 1 }\nsteps: []", 'no var "b" at this point'),
        ("vars: { v: 3.10 }\nsteps: [{ run: 'python${{ vars.v }}/bin/x' }]", "not as 3.10"),
        (
            "vars: { v: [3.10] }\nsteps: [{ std:print: 'v${{ item }}', foreach: vars.v + vars.v }]",
            "not as 3.10",
        ),
        ("defaults: { stdd: { cwd: . } }\nsteps: []", 'Did you mean "std"?'),
        ("defaults: { std: { cdw: . } }\nsteps: []", 'Did you mean "cwd"?'),
        (
            "defaults: { std: { cwd: '${{ item }}' } }\nsteps: [{ run: a, foreach: [1] }, { run: b }]",
            "foreach",
        ),
        ("env: { A: b }\nsteps: []", "defaults: { std: { env: { NAME: VALUE } } }"),
        ("steps: [{ run: make, cwd: src }]", "with: { cwd: ... }"),
        ("steps:\n  - std:set: ${{ {'a': 1} }}", "quotes around all of it"),
        ("steps:\n  - run: a\n    foreach: [n for n in range(3)]", "list of texts"),
        ("steps:\n  - run: a\n    foreach: [k for k, v in inputs.items()]", "list of texts"),
        ("vars: { a: 1 }\nsteps: [{ run: a, foreach: [vars.a, b] }]", '"${{ vars.a }}"'),
        ("steps: [{ id: a, run: a }]\noutputs: { text: steps.a.output.stdout }", "plain text here"),
        ("steps:\n  - run:\n      cd src\n      make", '"|"'),
        ("steps:\n  - run: echo build #${{ run.id }}", "in quotes"),
        ("steps:\n  - std:print: Closed issue #12", "in quotes"),
        ("steps:\n  - run: |\n      #!/usr/bin/env bash\n      [[ a ]]", "std:exec"),
        ("steps:\n  - run: a\n    when: ${{ 1 }} > 3", "inside one ${{ }}"),
        ("steps: [{ run: a, foreach: [1], when: item == 1 }]", "judged once"),
        ("steps: [{ run: a, when: inputs.dry-run }]\ninputs: { dry-run: boolean }", 'inputs["dry-run"]'),
        ("steps:\n  - std:print: ${{ [1] + [1] }}", "str([1] + [1])"),
        ("steps:\n  - std:set: ${{ env.get('A') }}", "default(env.NAME"),
        ("steps:\n  - std:set: ${{ match('\\\\bon', 'on') and match('\\bon', 'on') }}", "an r before"),
        ("steps: [{ print: Hello }]", "std:print: Hello"),
        ("steps: [{ run: make, working-directory: src }]", "with: { cwd: ... }"),
        ("steps: [{ std:exec: [sudo, bash, -c, 'rm ${{ run.id }}'] }]", "would be read as code"),
        ("steps: [{ std:exec: [ssh, '${{ run.host }}', 'ls /${{ run.id }}'] }]", "would be read as code"),
        ("steps:\n  - run: [ -f x ] && make", "quotes around all of it"),
        ('steps:\n  - run: make\n    when: "dev" in run.id', "quotes around all of it"),
        ("vars: &shared { a: 1 }\nsteps: []", '"vars"'),
    ],
)
def test_mistake_in_the_short_form_is_refused_once_with_a_remedy(lab, body, words):
    problem = refusal(lab, body)
    assert words in f"{problem.message} {problem.hint}"


def test_untyped_secret_keeps_its_spelling_and_no_refusal_prints_it(lab):
    path = write(lab, "inputs: { pin: { writeOnly: true } }\nsteps: []\noutputs: { $ref: inputs }")
    result = lab.wait(lambda app: app.run(path, Given(assignments=["pin=0042"])))
    assert (result.output, "0042" in json.dumps(result.record["output"])) == ({"pin": "0042"}, False)


@pytest.mark.parametrize(
    ("body", "words"), [("step: [{ run: a }]", '"steps"'), ("steps: [make]", "a mapping")]
)
def test_file_that_is_nearly_a_workflow_gets_the_check_when_run_by_name(lab, body, words):
    write(lab, body)
    with pytest.raises(Refused, match=f"(?s)workflows/main.yaml:1.*{words}"):
        lab.run("main")


def test_value_may_be_an_argument_of_code_or_all_of_it(lab):
    body = """
        vars: { word: "$(id)", code: printf whole }
        steps:
          - { id: a, std:exec: [sh, -c, 'printf %s "$1"', sh, "<${{ vars.word }}>"] }
          - { id: b, std:exec: [sh, -c, "${{ vars.code }}"] }
        outputs: { all: "${{ [steps.a.output.stdout, steps.b.output.stdout] }}" }
    """
    assert output(lab, body) == {"all": ["<$(id)>", "whole"]}


def test_print_takes_a_number_and_stop_a_bare_reason(lab):
    result = run(lab, "steps: [{ std:print: '${{ 1 + 1 }}' }, { std:print: 3.10 }, { stop: 'at ${{ 3 }}' }]")
    assert ([event["message"] for event in lab.events(result, "log")], result.reason) == (
        ["2", "3.10"],
        "at 3",
    )


def test_other_programs_templates_stay_text(lab):
    text = "{{.Names}} {{ json . }} ${HOME} {{ other }}"
    assert output(lab, f"steps: []\noutputs: {{ text: '{text}' }}") == {"text": text}


def test_text_that_only_looks_like_a_slip_is_taken(lab):
    assert output(
        lab,
        """
        vars: { a: 1 }
        steps:
          - run: |
              #!/bin/sh
              true
          - run:
              test 1 # 2
          - run: test 1
              = 1
        outputs:
          texts: [run.sh, inputs.txt, env.yaml, "vars.a", waiting for data in queue]
        """,
    ) == {"texts": ["run.sh", "inputs.txt", "env.yaml", "vars.a", "waiting for data in queue"]}


def test_mappings_merge_with_their_defaults_where_either_is_a_binding(lab):
    assert output(
        lab,
        """
        vars: { top: { A: top, B: top }, own: { C: own }, how: text }
        defaults:
          std: { env: "${{ vars.top }}", parse: "${{ vars.how }}" }
        steps:
          - id: g
            foreach: [x]
            defaults: { std: { env: { B: "${{ item }}" } } }
            steps:
              - { id: a, foreach: [1], run: echo $A $B $C, with: { env: "${{ vars.own }}", parse: text } }
          - { id: b, run: echo $A $B, with: { env: { B: own }, parse: text } }
          - { id: c, run: echo $A $B, with: { env: null, parse: text } }
        outputs:
          all: ${{ [steps.g.output[0].a[0].value, steps.b.output.value, steps.c.output.value] }}
        """,
    ) == {"all": ["top x own", "top own", ""]}


@pytest.mark.parametrize(
    "script",
    [
        "PGPASSWORD=PHRASE true USER",
        'export API_TOKEN="PHRASE"; true USER',
        'true -H "Authorization: Bearer PHRASE" USER',
        'true -H "X-Api-Key: PHRASE" https://USER@host',
        "true postgres://USER:PHRASE@db",
        "true --password=PHRASE USER",
    ],
)
def test_value_that_a_script_uses_as_a_credential_is_masked(lab, script):
    script = script.replace("PHRASE", "${{ inputs.word }}").replace("USER", "${{ inputs.user }}")
    body = f"inputs: {{ word: string, user: string }}\nsteps:\n  - run: |\n      {script}"
    record = record_text(run(lab, body, {"word": "opensesame", "user": "somebody"}))
    assert ("opensesame" in record, "somebody" in record) == (False, True)


def test_dry_run_shows_the_vars(lab):
    path = write(lab, "vars: { day: '${{ run.date }}' }\nsteps: [{ run: make }]")

    async def dry_run(app):
        return app.dry_run(path)

    assert "vars.day  run.date" in lab.wait(dry_run)["plan"][1]


def test_file_that_a_workflow_names_is_data(lab):
    write(lab, "steps: [{ name: checkout, uses: x }]", "ci/pipeline")
    write(lab, "steps: [{ name: a }]", "other/named")
    write(lab, "id: named\nsteps: [{ std:set: { $file: ./ci } }]")
    assert [entry["file"] for entry in open_project(lab.root).workflows()] == [
        "workflows/main.yaml",
        "workflows/other/named.yaml",
    ]
    assert lab.run("named").status == "succeeded"


PATHS = st.sampled_from(["inputs.a", "inputs.list", "run.id", "steps.first.output.text", "vars.v"])


@st.composite
def spellings(draw, depth=2):
    """One value, in the short spelling and in the long one."""
    match draw(st.sampled_from(["literal", "path", "default", "text", "list"][: 5 if depth else 4])):
        case "literal":
            return (value := draw(st.sampled_from([1, "a", True, None]))), value
        case "path":
            return f"${{{{ {(path := draw(PATHS))} }}}}", {"$ref": path}
        case "default":
            return "${{ default(inputs.a, 7) }}", {"$ref": "inputs.a", "default": 7}
        case "text":
            return f"a{{ ${{{{ {(path := draw(PATHS))} }}}}.", {"$format": f"a{{{{ {{{path}}}."}
    pairs = draw(st.lists(spellings(depth - 1), max_size=3))
    return [short for short, _ in pairs], [long for _, long in pairs]


@settings(max_examples=40)
@given(values=st.lists(spellings(), min_size=1, max_size=3), repeats=st.booleans(), script=st.booleans())
def test_short_and_long_spellings_give_one_plan(lab, values, repeats, script):
    first = {"id": "first", "action": "lab:typed"}
    short = {"inputs": {"a": "integer", "list": {"type": "array", "default": []}}, "steps": [first]}
    schema = {"type": "object", "properties": {"a": {"type": "integer"}, "list": short["inputs"]["list"]}}
    long = {"schemaVersion": 1, "id": "main", "inputs": schema | {"required": ["a"]}, "steps": [first]}
    for number, (brief, full) in enumerate(values):
        call = {"std:set": {"value": None} if brief is None else brief}
        short["steps"].append({"id": f"s{number}", **call} | ({"foreach": "inputs.list"} if repeats else {}))
        items = {"foreach": {"items": {"$ref": "inputs.list"}}} if repeats else {}
        long["steps"].append({"id": f"s{number}", "action": "std:set", "with": {"value": full}} | items)
    if script:
        short["steps"].append({"id": "last", "run": "echo hi"})
        long["steps"].append(
            {"id": "last", "action": "std:shell", "with": {"script": "echo hi", "show": True}}
        )

    def checked(body):
        path = lab.write("workflows/main.json", json.dumps(body | {"vars": {"v": 1}}))
        return evolve(open_project(lab.root).check(path).plan.workflow, display=None)

    assert checked(short) == checked(long)
