schemaVersion: 1
id: log-digest
title: Summarise the errors in log files
description: >-
  Groups error lines that differ only in numbers and ids, ranks the most frequent, and charts errors by the
  hour. It reads rotated .gz files too.
tags: [reporting, logs, troubleshooting]

inputs:
  type: object
  required: [folder]
  properties:
    folder: { type: string, format: path }
    pattern: { type: string, default: "*.log*" }
    match: { type: string, default: '(?i)\b(error|fatal|critical|panic)\b', description: A regular expression for an error line. }
    top: { type: integer, minimum: 1, default: 10 }
    python: { type: string, default: python3 }

steps:
  - id: find
    action: std:glob
    with: { path: { $ref: inputs.folder }, pattern: { $ref: inputs.pattern } }

  - id: no-logs
    when: { left: { $ref: steps.find.output.count }, op: eq, right: 0 }
    action: std:fail
    with: { message: { $format: "No file in {inputs.folder} matches {inputs.pattern}" } }

  - id: count
    action: std:python
    with:
      interpreter: { $ref: inputs.python }
      script: { $file: ./log-digest/count.py }
      input: { options: { $ref: inputs }, files: { $ref: steps.find.output.files } }

  - id: table
    action: std:table
    with:
      rows: { $ref: steps.count.output.result.top }
      columns: { count: Count, example: Example, place: First seen }

  - id: save
    action: std:write_file
    with:
      path: { $format: "{run.dir}/digest.md" }
      text: { $format: "# {steps.count.output.result.errors} errors\n\n{steps.table.output.text}" }

outputs:
  errors: { $ref: steps.count.output.result.errors }
  most_frequent: { $ref: steps.count.output.result.top }
  first_hour: { $ref: steps.count.output.result.first_hour }
  errors_by_hour: { $ref: steps.count.output.result.by_hour }
  digest: { $ref: steps.save.output.path }
