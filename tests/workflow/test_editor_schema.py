"""The JSON Schema that editors check workflow files by."""

import fastjsonschema
import pytest

from fishtools import Refused, open_project
from fishtools.changes.scaffolding import editor_schema
from fishtools.documents import parse
from fishtools.schema.reading import untyped


@pytest.fixture(scope="module")
def verdicts(tmp_path_factory):
    """Whether the check accepts a file, and whether the schema does."""
    root = tmp_path_factory.mktemp("schema")
    (root / "workflows").mkdir()
    (root / "fishtools.yaml").write_text("formatVersion: 1\n")
    (root / "workflows/inner.yaml").write_text("inputs: { n: integer }\nsteps: [{ run: make }]")
    catalog = open_project(root).runtime.read_plugins().catalog
    validate = fastjsonschema.compile(editor_schema(catalog), use_default=False)

    def accepts(judge, subject, fault):
        try:
            judge(subject)
        except fault:
            return False
        return True

    def verdicts(text):
        (path := root / "workflows/main.yaml").write_text(text)
        document = untyped(parse(text.encode(), path.name))
        return (
            accepts(open_project(root).check, path, Refused),
            accepts(validate, document, fastjsonschema.JsonSchemaValueException),
        )

    return verdicts


@pytest.mark.parametrize(
    "step",
    [
        "run: echo hello",
        "run: true",
        "run: echo ${{ run.date }}",
        "run: { script: make, check: no }",
        "{ run: make, with: { cwd: '${{ project.dir }}', parse: \"${{ 'text' }}\", env: { A: 1, B: null } } }",
        "std:set: 3.10",
        "std:set: [1, { a: 2 }]",
        "std:set: { $ref: run.id }",
        "std:set: { value: { a: 1 } }",
        "std:print: { $format: '{run.id}' }",
        "std:sleep: ${{ 1 + 1 }}",
        "std:exec: [ls, 1, true, [a], '${{ run.args }}']",
        "std:exec: ${{ run.args }}",
        "{ std:write_file: a.txt, with: { text: b } }",
        "{ std:set: , with: { value: 1 } }",
        "environment:report:",
        "{ run: make, when: len(run.args) > 0, foreach: run.args }",
        "{ run: make, when: true, foreach: [1, 2] }",
        "{ run: make, when: { all: [run.id != '', { not: false }] }, foreach: { $ref: run.args } }",
        "{ run: make, foreach: { items: run.args, concurrency: '${{ 2 }}' } }",
        "{ run: make, timeout: '${{ 2 }}', retry: { attempts: '${{ 2 }}', delay: { $ref: run.id } }, secret: yes }",
        "{ steps: [{ id: a, run: make }], outputs: { a: '${{ steps.a.status }}' }, foreach: '${{ run.args }}' }",
        "{ steps: [{ std:write_file: a.txt }], defaults: { std:write_file: { text: b }, std: { cwd: . } } }",
        "{ steps: , defaults: , outputs: }",
        "branch: { condition: run.id == 'a', then: [{ run: make }] }",
        "parallel: { concurrency: '${{ 2 }}', steps: [{ id: a, run: make }, { run: make, dependsOn: [a] }] }",
        "stop: { reason: 'on ${{ run.date }}' }",
        "{ workflow: ./inner.yaml, with: '${{ {\"n\": 1} }}' }",
    ],
)
def test_a_short_step_that_the_check_accepts_is_not_flagged(verdicts, step):
    assert verdicts(f"steps:\n  - {step}\n") == (True, True)


@pytest.mark.parametrize(
    "keys",
    [
        "inputs: { a: string, b: path, c: secret, type: integer, d: { type: array, items: string, default: [] } }",
        "vars: { a: 1, b: '${{ vars.a }}' }\noutputs: ${{ run }}",
        "defaults: { std: { env: { A: b } }, sql:query: { connection: '${{ run.id }}' } }",
        "schemaVersion: 2\nvars:\ndefaults:\nfinally: [{ run: make }]",
    ],
)
def test_short_keys_of_a_workflow_are_not_flagged(verdicts, keys):
    assert verdicts(f"{keys}\nsteps: [{{ run: make }}]\n") == (True, True)


@pytest.mark.parametrize(
    "text",
    [
        "steps: [{ rnu: make }]",
        "steps: [{ std:prnt: a }]",
        "steps: [{ std:print: { mesage: a } }]",
        "steps: [{ run: make, with: { cdw: . } }]",
        "steps: [{ run: make, std:set: 1 }]",
        "steps: [{ std:sleep: soon }]",
        "steps: [{ steps: [{ run: make, wehn: true }] }]",
        "steps: [{ run: make, foreach: { itmes: [1] } }]",
        "steps: [{ steps: [], defaults: { stdd: {} } }]",
        "steps: []\ndefaults: { std: { cdw: . } }",
        "steps: []\nvras: {}",
    ],
)
def test_a_typo_is_flagged_as_the_check_refuses_it(verdicts, text):
    assert verdicts(text) == (False, False)
