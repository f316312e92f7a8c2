schemaVersion: 1
id: compare-folders
title: Verify that a copy of a folder matches the original
description: >-
  Compares the content of every file by checksum, and lists what is missing, extra or changed. Use it after
  moving data between disks or machines.
tags: [data files, integrity, transfer, identical, rsync]

inputs:
  type: object
  required: [original, copy]
  properties:
    original: { type: string, format: path }
    copy: { type: string, format: path }
    exclude: { type: array, items: { type: string }, default: [], description: 'Such as "**/.git".' }

steps:
  - id: sums
    parallel:
      steps:
        - id: original
          action: std:checksum
          with: { path: { $ref: inputs.original }, exclude: { $ref: inputs.exclude } }
        - id: copy
          action: std:checksum
          with: { path: { $ref: inputs.copy }, exclude: { $ref: inputs.exclude } }

  # A disk that is not mounted looks empty, and so does a folder of links.
  - id: empty
    when: { not: { left: { $ref: steps.sums.output.original.files.0 }, op: exists } }
    action: std:fail
    with: { message: { $format: "{inputs.original} holds no regular file to compare" } }

  - id: verdict
    branch:
      condition: { left: { $ref: steps.sums.output.original.digest }, op: ne, right: { $ref: steps.sums.output.copy.digest } }
      then:
        - id: differences
          action: sql:query
          with:
            connection: memory
            sql: |
              SELECT json_extract(value, '$.path') AS path,
                     CASE WHEN count(*) = 2 THEN 'changed' ELSE max(alone) END AS difference
              FROM (SELECT value, 'missing' AS alone FROM json_each(:original)
                    UNION ALL SELECT value, 'extra' FROM json_each(:copy))
              GROUP BY 1 HAVING count(*) = 1 OR count(DISTINCT json_extract(value, '$.digest')) = 2
              ORDER BY 1
            params: { original: { $ref: steps.sums.output.original.files }, copy: { $ref: steps.sums.output.copy.files } }
        - id: show
          action: std:print
          with: { message: "In the copy:", data: { $ref: steps.differences.output.rows } }
        - id: differ
          action: std:fail
          with: { message: { $format: "Files that differ: {steps.differences.output.count}" } }

outputs:
  sha256: { $ref: steps.sums.output.copy.digest }
