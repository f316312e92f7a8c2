import sys
from pathlib import Path


def test_secret_that_an_import_quotes_stays_out_of_the_report(fst, monkeypatch):
    fst.write("modules/leaky.py", "raise RuntimeError('cannot log in with s3cret_*token')")
    monkeypatch.setenv("PYTHONPATH", str(fst.root / "modules"))
    workflow = fst.write(
        "workflows/main.yaml",
        f"""
        schemaVersion: 1
        id: main
        inputs: {{ type: object, properties: {{ token: {{ type: string, writeOnly: true }} }} }}
        steps:
          - id: env
            action: environment:report
            with: {{ python: {{ interpreter: '{sys.executable}', imports: [leaky] }} }}
        outputs: {{ $ref: steps.env.output }}
        """,
    )
    output = fst.run(workflow, {"token": "s3cret_*token"}).output
    for key in ("report_path", "json_path"):
        text = Path(output[key]).read_text("utf-8")
        assert "cannot log in with" in text and "s3cret" not in text
