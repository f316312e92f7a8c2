import os

import pytest
from tests.support import notes
from tests.support.cli import fst_process
from tests.support.workflows import problems, run, write_workflow

from fishtools import Refused

# Lines 3 to 7 of the file. Each case is then on line 8.
BEFORE = """\
inputs:
  type: object
  properties: { name: { type: string, default: x } }
steps:
  - { id: first, action: lab:typed }
"""
SET = "action: std:set, with: { value: %s }"
WORK = "action: lab:work"
COUNT = "{ $ref: steps.first.output.count }"


def when(condition):
    return f"{WORK}, when: {condition}"


def group(*children, extra=""):
    return f"parallel: {{ {extra}steps: [{', '.join(f'{{ {child} }}' for child in children)}] }}"


@pytest.mark.parametrize(
    ("step", "words"),
    [
        ("acton: lab:work", 'Did you mean "action"?'),
        ("action: std:set, wth: { value: 1 }", 'Did you mean "with"?'),
        (f"{WORK}, needs: [first]", 'Did you mean "dependsOn"?'),
        ("action: lab:wrok", 'Did you mean "lab:work"?'),
        ("action: lba:work", 'Did you mean "lab"?'),
        ("action: ssh:exec", "fst plugin add ssh"),
        ("action: work", 'Did you mean "lab:work"?'),
        ("action: { $ref: inputs.name }", "literal text"),
        ("action: std:set, with: { valeu: 1 }", 'Did you mean "value"?'),
        ("action: std:set", '"value" is required'),
        ("action: lab:typed, with: { count: many }", "must be a whole number, not text"),
        ("action: lab:typed, with: { count: '3' }", "A quoted value is always text"),
        ("action: std:sleep, with: { seconds: -1 }", "seconds"),
        ("action: lab:typed, with: { names: [[a]] }", '"names.0" must be text'),
        (f"action: lab:typed, with: {{ text: {COUNT} }}", "must be text, but"),
        ("action: lab:typed, with: { count: { $format: '{run.id}' } }", "must be a whole number"),
        (SET % "{ $ref: steps.first.output.cuont }", 'Did you mean "steps.first.output.count"?'),
        (SET % "{ $ref: steps.frist.output }", 'Did you mean "steps.first"?'),
        (SET % "{ $ref: steps.first.count }", 'Did you mean "steps.first.output.count"?'),
        (SET % "{ $ref: steps.first.output.names.x }", "index it by number"),
        (SET % "{ $ref: steps.second.output }", "has not finished"),
        (SET % "{ $ref: inputs.nmae }", 'Did you mean "inputs.name"?'),
        (SET % "{ $ref: name }", 'Did you mean "inputs.name"?'),
        (SET % "{ $ref: item }", "foreach"),
        (SET % "{ $format: 'a {inputs.nam}' }", 'Did you mean "inputs.name"?'),
        (SET % "{ $format: 'a { b' }", "Double a brace"),
        (SET % "{ $reff: inputs.name }", 'Did you mean "$ref"?'),
        (SET % "{ $env: HOME }", "{ $ref: env.NAME }"),
        (SET % "{ $file: ./mian.yaml }", 'Did you mean "./main.yaml"?'),
        (SET % "{ $file: ../fishtools.yaml }", "inside the workflow root"),
        (SET % ".nan", "JSON cannot hold"),
        ("action: lab:script, with: { text: { $ref: inputs.name } }", "literal text only"),
        ("action: lab:script, with: { $ref: steps.first.output }", "literal text only"),
        ("action: lab:use, with: { password: hunter2 }", "is a secret"),
        ("action: lab:use, with: { password: { $format: hunter2 } }", "is a secret"),
        ("action: lab:use, with: { password: { $ref: inputs.name, default: hunter2 } }", "is a secret"),
        ("workflow: ./absent.yaml", "does not exist"),
        ("workflow: ./main.yaml", "cycle: workflows/main.yaml -> workflows/main.yaml"),
        (f"{WORK}, stop: {{ reason: x }}", "exactly one of"),
        (f"{WORK}, timeout: 5 minutes", "not a duration"),
        (f"{WORK}, timeout: 0", "above zero"),
        (f"{WORK}, retry: {{ attempts: 0 }}", "attempts"),
        (f"{WORK}, retry: {{ attempts: 2, delay: -1 }}", "not a duration"),
        (f"{WORK}, dependsOn: [first]", 'only for the children of "parallel"'),
        (f"{WORK}, foreach: {{ items: {COUNT} }}", "must be a list"),
        (f"{WORK}, foreach: {{ items: [], concurrency: 1025 }}", "1024"),
        (when(f"{{ left: {COUNT}, op: equals, right: 1 }}"), "not an operator"),
        (when(f"{{ left: {COUNT}, op: '>=', right: 1 }}"), 'Did you mean "gte"?'),
        (when(f"{{ left: {COUNT}, op: eq, right: '1' }}"), "must be"),
        (when(f"{{ left: {COUNT}, op: eq, right: {{ $ref: inputs.name }} }}"), "must be"),
        (when(f"{{ left: {COUNT}, op: contains, right: a }}"), "must be"),
        (when("{ left: { $ref: steps.first.output.ok }, op: eq, right: 1 }"), "true or false"),
        (
            when("{ left: { $ref: steps.first.status }, op: eq, right: succeded }"),
            'Did you mean "succeeded"?',
        ),
        (when("count > 1"), "not something that can be read"),
        (when("[1]"), "not a condition"),
        (group(f"id: a, {WORK}", extra="concurrency: 33, "), "32"),
        (group(f"id: a, {WORK}, dependsOn: [b]", f"id: b, {WORK}, dependsOn: [a]"), "cycle: a -> b -> a"),
        (group(f"id: left, {WORK}", f"id: b, {WORK}, dependsOn: [lfet]"), 'Did you mean "left"?'),
        (
            group(f"id: a, {WORK}", "id: b, " + SET % "{ $ref: steps.a.output }"),
            'Add "a" to the dependsOn of "b"',
        ),
        (
            group("id: b, " + SET % "{ $ref: steps.a.status }", f"id: a, {WORK}"),
            'Add "a" to the dependsOn of "b"',
        ),
        (group(f"id: first, {WORK}"), "used twice"),
        (group(f"id: a b, {WORK}"), "only letters"),
    ],
)
def test_mistake_is_refused_with_its_line_and_a_remedy(lab, step, words):
    found = problems(lab, BEFORE + f"  - {{ id: second, {step} }}\n")
    assert {(problem.file, problem.line) for problem in found} == {("workflows/main.yaml", 8)}
    assert words in str(found[0])
    assert "hunter2" not in str(found)
    assert not (lab.root / ".fishtools/runs").exists()


def test_every_problem_is_reported_at_once_across_files(lab):
    write_workflow(lab, "steps:\n  - { id: a, action: lab:nope }", "inner")
    found = problems(
        lab,
        """
        titel: x
        steps:
          - { id: ok, action: lab:work }
          - id: a
            action: lab:typed
            with:
              count: x
              ok: maybe
          - { id: b, workflow: inner.yaml, with: { extra: 1 } }
        outputs: { x: { $ref: steps.b.output.x } }
        """,
    )
    places = [(problem.file.removeprefix("workflows/"), problem.line) for problem in found]
    assert places == [("inner.yaml", 4), *(("main.yaml", line) for line in (3, 9, 10, 11, 12))]
    assert notes.calls == []


def test_child_of_a_group_is_read_through_the_group(lab):
    steps = f"steps:\n  - {{ id: g, {group(f'id: a, {WORK}')} }}\n"
    (problem,) = problems(lab, steps + "outputs: { x: { $ref: steps.a.output } }")
    assert problem.hint == 'Read it as "steps.g.output.a".'


def test_link_out_of_the_workflow_root_is_refused(lab):
    os.symlink(lab.write("outside.txt", ""), lab.root / "workflows/inside.txt")
    (problem,) = problems(lab, "steps:\n  - { id: a, %s }" % (SET % "{ $file: inside.txt }"))
    assert "inside the workflow root" in problem.message


def test_two_workflows_cannot_share_an_id(lab):
    lab.write("workflows/sub/other.yml", "schemaVersion: 1\nid: main\nsteps: []")
    (problem,) = problems(lab, "steps: []")
    assert "workflows/sub/other.yml" in problem.message


def test_data_files_beside_workflows_are_not_workflows(lab):
    lab.write("workflows/training.json", '{"id": "main", "steps": 100}')
    lab.write("workflows/broken-data.yaml", "a: [")
    assert run(lab, "steps: []").status == "succeeded"
    assert [entry["id"] for entry in lab.wait(_workflows)] == ["main"]


async def _workflows(app):
    return app.workflows()


@pytest.mark.parametrize(("depth", "accepted"), [(64, True), (65, False), (300, False)])
def test_sub_workflows_nest_to_the_limit_even_inside_deep_groups(lab, depth, accepted):
    for level in range(depth + 1):
        step = (
            {"id": "call", "workflow": f"w{level + 1}.json"}
            if level < depth
            else {"id": "end", "action": "lab:work"}
        )
        for layer in range(15):
            step = {"id": f"b{layer}", "branch": {"condition": {"all": []}, "then": [step]}}
        write_workflow(lab, {"steps": [step]}, f"w{level}")
    if accepted:
        assert lab.run("w0").status == "succeeded"
    else:
        with pytest.raises(Refused, match="limit of 64"):
            lab.run("w0")


@pytest.mark.parametrize("names", [[], ["link"], ["workflows/link.yaml"]])
def test_link_that_leads_nowhere_is_refused_under_its_own_name(fst, names):
    fst.write("workflows/sound.yaml", "steps: [{std:set: 1}]")
    (fst.root / "workflows/link.yaml").symlink_to("../gone.yaml")
    done = fst_process("workflow", "check", *names, cwd=fst.root)
    told = "workflows/link.yaml  cannot be read: it is a link to ../gone.yaml, which is not there\n"
    assert (done.returncode, done.stderr) == (2, told)
