schemaVersion: 1
id: merge-csv
title: Merge a folder of CSV files into one
description: >-
  Stacks spreadsheets whose columns differ in order, case or delimiter, and notes the file that each row
  came from. With a key column, it keeps only the last row for each key.
tags: [data files, deduplicate, cleaning]

inputs:
  type: object
  required: [folder, output]
  properties:
    folder: { type: string, format: path }
    pattern: { type: string, default: "*.[cC][sS][vV]" }
    output: { type: string, format: path, description: The file to write. }
    key: { type: string, description: A column that identifies a row. Files are taken in the order of their names. }
    types:
      type: object
      default: {}
      description: 'Columns to write in one form, such as {amount: number, day: date}.'
    encoding: { type: string, description: "Such as gbk, if they are not UTF-8." }
    python: { type: string, default: python3 }

steps:
  - id: find
    action: std:glob
    with: { path: { $ref: inputs.folder }, pattern: { $ref: inputs.pattern } }

  - id: read
    action: std:read_csv
    foreach: { items: { $ref: steps.find.output.files }, concurrency: 4 }
    with:
      path: { $format: "{steps.find.output.folder}/{item.path}" }
      types: { $ref: inputs.types }
      encoding: { $ref: inputs.encoding, default: null }

  - id: merge
    action: std:python
    with:
      interpreter: { $ref: inputs.python }
      script: { $file: ./merge-csv/merge.py }
      input:
        options: { $ref: inputs }
        files: { $ref: steps.find.output.files }
        sheets: { $ref: steps.read.output }

  - id: write
    action: std:write_csv
    with: { path: { $ref: inputs.output }, rows: { $ref: steps.merge.output.result.rows } }

outputs:
  output: { $ref: steps.write.output.path }
  files: { $ref: steps.merge.output.result.files }
  duplicates: { $ref: steps.merge.output.result.duplicates }
