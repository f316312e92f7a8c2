title: Merge a folder of CSV files into one
description: >-
  Stacks spreadsheets whose columns differ in order, case or delimiter, and notes the file that each row
  came from. With a key column, it keeps only the last row for each key.
tags: [data files, deduplicate, cleaning]
inputs:
  folder: path
  pattern: { type: string, default: "*.[cC][sS][vV]" }
  output: { type: path, description: The file to write. }
  key: { type: string, default: null, description: A column that identifies a row. Files go in name order. }
  types: { type: object, default: {}, description: "Columns to write in one form, such as {day: date}." }
  encoding: { type: string, default: null, description: "Such as gbk, if they are not UTF-8." }

steps:
  - id: find
    std:glob: { path: "${{ inputs.folder }}", pattern: "${{ inputs.pattern }}" }
  - id: sheets
    foreach: { items: "[file.path for file in steps.find.output.files]", concurrency: 4 }
    steps:
      - id: place
        std:real_path: { path: "${{ inputs.folder }}/${{ item }}", folder: "${{ inputs.output }}" }
      - id: csv
        std:read_csv: ${{ steps.place.output.path }}
        with: { types: "${{ inputs.types }}", encoding: "${{ inputs.encoding }}" }
      - when: steps.place.output.inside and any("source_file" not in row for row in steps.csv.output.rows)
        std:fail: The output would replace ${{ file_name(steps.place.output.path) }}, which is not an earlier merge
  # A link such as latest.csv is the same file again.
  - id: tables
    std:set: >-
      ${{ {same[0].label: same[0].output.csv.rows
      for _, same in group_by(steps.sheets.items, key=lambda sheet: sheet.output.place.path) if not same[0].output.place.inside} }}
  - id: merge
    std:merge: { tables: "${{ steps.tables.output.value }}", key: "${{ inputs.key }}", source: source_file }
  - when: len(steps.merge.output.rows) == 0
    std:fail: No file in ${{ inputs.folder }} that matches ${{ inputs.pattern }} has any rows
  - std:write_csv: { path: "${{ inputs.output }}", rows: "${{ steps.merge.output.rows }}" }

outputs:
  output: ${{ inputs.output }}
  files: '${{ [{"file": file, "rows": len(rows)} for file, rows in steps.tables.output.value.items()] }}'
  duplicates: ${{ steps.merge.output.duplicates }}
