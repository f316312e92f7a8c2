schemaVersion: 1
id: inventory-report
title: Write the report of an inventory

inputs:
  type: object
  required: [folder, files, bytes, types]
  properties:
    folder: { type: string }
    files: { type: integer }
    bytes: { type: integer }
    types: { type: array, items: { type: object } }

steps:
  - id: summary
    action: std:table
    with:
      rows:
        - Folder: { $ref: inputs.folder }
          Files: { $ref: inputs.files }
          Bytes: { $ref: inputs.bytes }

  - id: types
    action: std:table
    with:
      rows: { $ref: inputs.types }
      columns: { type: Type, files: Files, bytes: Bytes }

  - id: save
    action: std:write_file
    with:
      path: { $format: "{run.dir}/inventory.md" }
      text:
        $format: |
          # Inventory

          {steps.summary.output.text}
          ## Largest file types

          {steps.types.output.text}

outputs:
  path: { $ref: steps.save.output.path }
